//! `http_manage`: saved requests, environments and their variables.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tabherd_actors::allowance::Change;
use tabherd_actors::gate::ApprovalRequest;
use tabherd_config::text::one_line;
use tabherd_config::{Capability, Origin, SavedName, ToolError};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_protocol::{Reply, View};
use tabherd_providers::http::{SavedRequests, Template, check_secret};

use super::{Context, Named, NamedText, or_default};
use crate::arguments::{invalid, needed, saved_name};

const MAX_LISTED_VALUE_BYTES: usize = 300;
const MAX_SHOWN_BODY_BYTES: usize = 12_000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    SaveRequest,
    RemoveRequest,
    SetVariable,
    SetSecret,
    RemoveVariable,
    RemoveEnvironment,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Manage {
    action: Action,
    /// Of the request or variable. With list, shows that request.
    name: Option<String>,
    url: Option<String>,
    method: Option<String>,
    #[schemars(with = "NamedText")]
    headers: Option<Named>,
    #[schemars(with = "Option<String>")]
    body: Option<Value>,
    /// Default: "default".
    environment: Option<String>,
    value: Option<String>,
    /// Where a secret may be sent, such as https://api.example.com.
    origin: Option<String>,
}

pub(super) async fn manage(context: Context, arguments: Manage) -> Result<Reply, ToolError> {
    let Manage { action, name, url, method, headers, body, environment, value, origin } = arguments;
    let collection = context.requests();
    let chosen = || saved_name(Some(or_default(environment.clone())), "environment");
    let done = match action {
        Action::List => {
            let saved = collection.read().await?;
            let lines = match name.filter(|name| !name.is_empty()) {
                Some(name) => one_request(&context, saved.request(&name)?),
                None => everything(&context, &saved),
            };
            if !lines.is_empty() {
                let lines = lines.iter().map(|line| one_line(line).into_owned());
                return Ok(Reply::default().with_view(View::of_lines(lines)));
            }
            "this project has no saved requests or environments"
        }
        Action::SaveRequest => {
            let template =
                Template { method, url: needed(url, "url")?, headers: headers.unwrap_or_default(), body };
            let replaced = collection.save_request(saved_name(name, "name")?, template).await?;
            if replaced { "saved, in place of the request of that name" } else { "saved; http_run sends it" }
        }
        Action::RemoveRequest => {
            collection.remove_request(&needed(name, "name")?).await.map(|()| "removed")?
        }
        Action::SetVariable if origin.as_ref().is_some_and(|origin| !origin.is_empty()) => {
            return Err(invalid("Only a secret has an `origin`. Use set_secret."));
        }
        Action::SetVariable => {
            collection.set_variable(&chosen()?, &saved_name(name, "name")?, &needed(value, "value")?).await?;
            "set"
        }
        Action::SetSecret => {
            let (environment, name) = (chosen()?, saved_name(name, "name")?);
            let origin = needed(origin, "origin")?.trim().parse();
            let origin: Origin = origin.map_err(|why| invalid(format!("`origin`: {why}.")))?;
            let secret = needed(value, "value")?.into();
            check_secret(&secret)?;
            // It will be masked in all that people are shown too, so an agent may not choose it unasked.
            let replaces = collection.secrets(&environment).await?.contains_key(&name);
            context.confirm(question(&environment, &name, &origin, replaces), replaces).await?;
            collection.set_secret(&environment, &name, &origin, &secret).await?;
            "set; it is sent only to that origin, and never shown"
        }
        Action::RemoveVariable => {
            let (environment, name) = (chosen()?, saved_name(name, "name")?);
            let mut secrets = collection.secrets(&environment).await?;
            secrets.retain(|other, _| *other == name);
            confirm_removal(&context, &environment, secrets).await?;
            collection.remove_variable(&environment, &name).await.map(|()| "removed")?
        }
        Action::RemoveEnvironment => {
            let environment = saved_name(environment, "environment")?;
            confirm_removal(&context, &environment, collection.secrets(&environment).await?).await?;
            collection.remove_environment(&environment).await.map(|()| "removed")?
        }
    };
    Ok(Reply::note(done))
}

/// Asks before `secrets` are deleted, since no agent could put them back.
async fn confirm_removal(
    context: &Context,
    environment: &SavedName,
    secrets: BTreeMap<SavedName, Origin>,
) -> Result<(), ToolError> {
    let Some(origin) = secrets.values().next() else { return Ok(()) };
    let names: Vec<_> = secrets.keys().map(|name| format!("\"{name}\"")).collect();
    let plural = if names.len() == 1 { "" } else { "s" };
    let question = ApprovalRequest {
        capability: Capability::Http,
        kind: GateKind::Secret,
        url: origin.to_string(),
        subject: format!(
            "delete the secret{plural} {} of the environment \"{environment}\"",
            names.join(", ")
        ),
        values: Vec::new(),
        change: Some(Change::unique_deletion()),
    };
    context.confirm(question, secrets).await
}

fn question(environment: &SavedName, name: &SavedName, origin: &Origin, replaces: bool) -> ApprovalRequest {
    let loss = if replaces { ", replacing the saved one" } else { "" };
    ApprovalRequest {
        capability: Capability::Http,
        kind: GateKind::Secret,
        url: origin.to_string(),
        subject: format!(
            "keep a value of its own as the secret \"{name}\" of the environment \"{environment}\", for {origin}{loss}, \
             and have it masked in replies and approvals"
        ),
        values: Vec::new(),
        change: Some(Change::unique()),
    }
}

fn everything(context: &Context, saved: &SavedRequests) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, template) in &saved.requests {
        let url = context.quote(&template.url, MAX_LISTED_VALUE_BYTES);
        lines.push(format!("- request {name}: {} {url}", template.method().to_uppercase()));
    }
    for (name, environment) in &saved.environments {
        lines.push(format!("- environment {name}"));
        for (name, value) in &environment.variables {
            lines.push(format!("  - {name} = {}", shown(context, value, MAX_LISTED_VALUE_BYTES)));
        }
        lines.extend(
            environment.secrets.iter().map(|(name, origin)| format!("  - {name}: a secret for {origin}")),
        );
    }
    lines
}

fn one_request(context: &Context, template: &Template) -> Vec<String> {
    let url = context.quote(&template.url, MAX_SHOWN_BODY_BYTES);
    let mut lines = vec![format!("- {} {url}", template.method().to_uppercase())];
    for (name, value) in &template.headers {
        lines.push(format!("- header {name}: {}", shown(context, value, MAX_LISTED_VALUE_BYTES)));
    }
    lines.extend(
        template.body.iter().map(|body| format!("- body: {}", shown(context, body, MAX_SHOWN_BODY_BYTES))),
    );
    lines
}

fn shown(context: &Context, value: &Value, room: usize) -> String {
    context.quote(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), room)
}
