//! Signing in to the console, and out of it, and pairing devices.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::{Extension, Json};
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tabherd_actors::caller::TokenHash;

use super::{Api, ApiResult};
use crate::auth::{ExpiringTokens, OperatorAuth, OperatorKey};
use crate::body::Body;
use crate::daemon::{Daemon, State};
use crate::devices::{self, Device};
use crate::error::ApiError;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub url: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Pass {
    pub pass: String,
}

#[derive(Deserialize, JsonSchema)]
struct Entrance {
    pass: String,
    /// What a device that pairs is listed as.
    #[serde(default)]
    name: String,
}

pub fn routes(api: &mut Api) {
    api.post("/console/links", link, "Make a link to the console that works once");
    api.post("/console/pairings", pairing, "Make a link that pairs one device");
    api.get("/devices", list_devices, "List the paired devices");
    api.delete("/devices/{id}", revoke_device, "Sign a paired device out for good");
    api.post("/console/codes", code, "Make a code that shows one saved password");
    api.delete("/console/session", leave, "End the session that this is sent with");
}

/// The one request that takes no bearer, since it is how a browser gets one.
pub fn open_routes(api: &mut Api) {
    api.post("/console/sessions", enter, "Trade the last part of a link for a session");
}

async fn link(daemon: State, _: OperatorKey) -> Json<Link> {
    link_from(&daemon, &daemon.console_tokens.links)
}

async fn pairing(daemon: State, _: OperatorKey) -> Json<Link> {
    link_from(&daemon, &daemon.console_tokens.pairings)
}

fn link_from(daemon: &Daemon, passes: &ExpiringTokens) -> Json<Link> {
    // A fragment is sent to no server, so no proxy's log has it.
    let url = format!("{}/#/enter/{}", daemon.services.address.public_url(), passes.issue().expose_secret());
    Json(Link { url })
}

async fn list_devices(daemon: State) -> ApiResult<Vec<Device>> {
    Ok(Json(devices::list(&daemon.services.records).await?))
}

async fn revoke_device(daemon: State, Path(id): Path<String>) -> ApiResult<()> {
    let unknown = || {
        ApiError::not_found(format!("{id} is no paired device")).hint("; `tabherd devices list` shows those")
    };
    let device = devices::revoke(&daemon.services.records, &id).await?.ok_or_else(unknown)?;
    daemon.record_subject("revoke-device", format!("{id} {}", device.name));
    Ok(Json(()))
}

async fn code(daemon: State, _: OperatorKey) -> ApiResult<Pass> {
    Ok(Json(Pass { pass: daemon.console_tokens.codes.issue().expose_secret().to_owned() }))
}

async fn enter(daemon: State, Body(Entrance { pass, name }): Body<Entrance>) -> ApiResult<Pass> {
    if daemon.console_tokens.pairings.consume(&TokenHash::of(&pass)) {
        let (device, token) = devices::pair(&daemon.services.records, &name).await?;
        daemon.record_subject("pair-device", format!("{} {}", device.id, device.name));
        return Ok(Json(Pass { pass: token.expose_secret().to_owned() }));
    }
    if !daemon.console_tokens.links.consume(&TokenHash::of(&pass)) {
        let fact = "this link has been used or has expired";
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, fact).hint("; `tabherd console` makes another"));
    }
    daemon.record_subject("console-sign-in", "");
    Ok(Json(Pass { pass: daemon.console_tokens.sessions.issue().expose_secret().to_owned() }))
}

async fn leave(daemon: State, Extension(auth): Extension<OperatorAuth>) -> ApiResult<()> {
    match auth {
        OperatorAuth::Session(session) => {
            daemon.console_tokens.sessions.consume(&session);
            daemon.record_subject("console-sign-out", "");
        }
        OperatorAuth::Device(Some(token)) => {
            if let Some(device) = devices::find(&daemon.services.records, &token).await? {
                return revoke_device(daemon, Path(device.id)).await;
            }
        }
        _ => {}
    }
    Ok(Json(()))
}
