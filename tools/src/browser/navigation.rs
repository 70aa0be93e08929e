//! The tools that navigate, and that open, list and close tabs.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::tab::{ListTabs, Show, Step, TabStatus};
use tabherd_actors::thread::{SharedTab, Which};
use tabherd_config::text::excerpt;
use tabherd_config::{Capability, ToolError};
use tabherd_protocol::{Header, Reply, View, ViewKind};
use tabherd_providers::browser::Direction;

use super::emulation::size;
use super::{CommonArgs, address, find_tab, perform, perform_in, tab_id};
use crate::arguments::invalid;
use crate::{Context, Tool};

pub(super) fn tools() -> [Tool; 4] {
    let browser = Capability::Browser;
    [
        Tool::new(
            "browser_navigate",
            browser,
            "Go to `url`, or `go` back, forward or reload. Shows the page.",
            navigate,
        )
        .additive(),
        Tool::new("browser_open", browser, "Open a new current tab.", open).additive(),
        Tool::new("browser_tabs", browser, "List your tabs. `select` makes one current.", tabs)
            .read_only()
            .even_when_stopped(),
        Tool::new("browser_close", browser, "Close a tab.", close),
    ]
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Go {
    Back,
    Forward,
    Reload,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Navigate {
    url: Option<String>,
    go: Option<Go>,
    #[serde(flatten)]
    common: CommonArgs,
}

impl Navigate {
    pub fn step(&self) -> Result<Step, ToolError> {
        match (&self.url, self.go) {
            (Some(url), None) => Ok(Step::Navigate(address(url)?)),
            (None, Some(Go::Back)) => Ok(Step::Go(Direction::Back)),
            (None, Some(Go::Forward)) => Ok(Step::Go(Direction::Forward)),
            (None, Some(Go::Reload)) => Ok(Step::Reload),
            _ => Err(invalid("Give either `url` or `go`.")),
        }
    }
}

async fn navigate(context: Context, navigate: Navigate) -> Result<Reply, ToolError> {
    let which =
        navigate.common.which(if navigate.url.is_some() { Which::CurrentOrFirst } else { Which::Current })?;
    perform(context, which, vec![navigate.step()?], Show::Result, navigate.common.include_image).await
}

#[derive(Deserialize, JsonSchema)]
struct Open {
    url: String,
    /// With the sign-ins that a person shares.
    shared_project: Option<bool>,
    /// Lasts for this tab.
    include_image: Option<bool>,
    /// As for browser_resize.
    viewport: Option<String>,
}

async fn open(
    context: Context,
    Open { url, shared_project, include_image, viewport }: Open,
) -> Result<Reply, ToolError> {
    let (url, viewport) = (address(&url)?, viewport.as_deref().map(size).transpose()?);
    if shared_project == Some(true) && viewport.is_some() {
        return Err(invalid("A shared tab keeps its size. Leave `viewport` out."));
    }
    if shared_project != Some(true) || context.call.approval.is_some() {
        return perform(
            context,
            Which::New { include_image, viewport },
            vec![Step::Navigate(url)],
            Show::Result,
            None,
        )
        .await;
    }
    let (tab, steps) = match context.open_shared(&url, include_image).await? {
        SharedTab::Lent(tab) => (tab, Vec::new()),
        SharedTab::New(tab) => (tab, vec![Step::Navigate(url)]),
    };
    perform_in(&tab, context, steps, Show::Result, None).await
}

#[derive(Deserialize, JsonSchema)]
struct Tabs {
    select: Option<String>,
}

async fn tabs(context: Context, Tabs { select }: Tabs) -> Result<Reply, ToolError> {
    if let Some(id) = select {
        find_tab(&context, Which::Selected(tab_id(&id)?)).await?.store().await?;
    }
    list(&context, None).await
}

async fn list(context: &Context, note: Option<Header>) -> Result<Reply, ToolError> {
    let tabs = context.thread().send(ListTabs).await??;
    let Some(current) = tabs.iter().find(|tab| tab.current) else {
        return Ok(Reply::new(note).with([Header::note("no tab is open")]));
    };
    let lines = tabs.iter().map(|tab| {
        let mark = if tab.current { " [current]" } else { "" };
        match tab.state {
            // What a person does in a tab is not the agent's to see.
            TabStatus::Human | TabStatus::Stopped => format!("- {}{mark} [{}]", tab.id, tab.state),
            _ => format!("- {}{mark} \"{}\" {}", tab.id, excerpt(&tab.title, 100), excerpt(&tab.url, 500)),
        }
    });
    let view = View { kind: Some(ViewKind::Tabs), ..View::of_lines(lines) };
    Ok(Reply::new([Header::Tab(current.id)]).with(note).with_view(view))
}

async fn close(context: Context, common: CommonArgs) -> Result<Reply, ToolError> {
    let tab = find_tab(&context, common.which(Which::Current)?).await?;
    tab.close().await?;
    list(&context, Some(Header::note(format!("closed tab {}", tab.id)))).await
}
