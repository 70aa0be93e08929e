//! The tools that read a page: snapshot, find, read, screenshot and logs.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::tab::Show;
use tabherd_config::{Capability, ToolError};
use tabherd_protocol::Reply;
use tabherd_providers::browser::{Reading, Ref, ScreenshotArea};

use super::{CommonArgs, files, optional_ref};
use crate::arguments::invalid;
use crate::{Context, Tool};

pub(super) fn tools() -> [Tool; 5] {
    let browser = Capability::Browser;
    [
        Tool::new(
            "browser_snapshot",
            browser,
            "Show the page, or the part under `ref`, as a tree with refs.",
            |context, part: Part| part.read(context, Reading::Tree),
        ),
        Tool::new(
            "browser_find",
            browser,
            "Find `text` anywhere in the page, however long. Gives context and refs, for plain text too.",
            find,
        ),
        Tool::new(
            "browser_read",
            browser,
            "Read the page or `ref` as Markdown, or a downloaded `file`.",
            read,
        ),
        Tool::new(
            "browser_screenshot",
            browser,
            "Picture the screen, the full page, or `ref` alone or in a `ring`.",
            screenshot,
        ),
        Tool::new(
            "browser_logs",
            browser,
            "New console messages and failures; or list `requests`; or show a `request`.",
            logs,
        ),
    ]
    .map(|tool| tool.read_only())
}

#[derive(Deserialize, JsonSchema)]
struct Part {
    r#ref: Option<String>,
    /// The `more` value of a reply that was cut.
    cursor: Option<String>,
    #[serde(flatten)]
    common: CommonArgs,
}

impl Part {
    async fn read(self, context: Context, reading: fn(Option<Ref>) -> Reading) -> Result<Reply, ToolError> {
        let show = match self.cursor {
            Some(cursor) => Show::More(cursor),
            None => Show::Read(reading(optional_ref(self.r#ref.as_deref())?)),
        };
        self.common.look(context, show).await
    }
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    #[serde(flatten)]
    part: Part,
    file: Option<String>,
}

async fn read(context: Context, Read { part, file }: Read) -> Result<Reply, ToolError> {
    match files::named(file.as_deref(), part.cursor.as_deref())? {
        Some(_) if part.r#ref.as_ref().is_some_and(|it| !it.is_empty()) => {
            Err(invalid("Give either `ref` or `file`."))
        }
        Some((file, from)) => files::read(&context, file, from).await,
        None => part.read(context, Reading::Markdown).await,
    }
}

#[derive(Deserialize, JsonSchema)]
struct Find {
    text: String,
    cursor: Option<String>,
    #[serde(flatten)]
    common: CommonArgs,
}

async fn find(context: Context, Find { text, cursor, common }: Find) -> Result<Reply, ToolError> {
    if text.trim().is_empty() || text.len() > 1000 {
        return Err(invalid("`text` must have 1 to 1000 bytes."));
    }
    common.look(context, cursor.map_or(Show::Read(Reading::Search(text)), Show::More)).await
}

#[derive(Deserialize, JsonSchema)]
struct Screenshot {
    r#ref: Option<String>,
    full_page: Option<bool>,
    ring: Option<bool>,
    #[serde(flatten)]
    common: CommonArgs,
}

async fn screenshot(
    context: Context,
    Screenshot { r#ref, full_page, ring, common }: Screenshot,
) -> Result<Reply, ToolError> {
    let shot = match (optional_ref(r#ref.as_deref())?, full_page == Some(true)) {
        (Some(_), true) => return Err(invalid("Give either `ref` or `full_page`.")),
        (Some(element), false) if ring == Some(true) => ScreenshotArea::Around(element),
        (Some(element), false) => ScreenshotArea::Element(element),
        (None, true) => ScreenshotArea::FullPage,
        (None, false) => ScreenshotArea::Viewport,
    };
    common.look(context, Show::Screenshot(shot)).await
}

#[derive(Deserialize, JsonSchema)]
struct Logs {
    requests: Option<bool>,
    request: Option<String>,
    #[serde(flatten)]
    common: CommonArgs,
}

async fn logs(context: Context, Logs { requests, request, common }: Logs) -> Result<Reply, ToolError> {
    let show = match request.as_deref().unwrap_or_default().trim() {
        "" if requests == Some(true) => Show::Requests,
        "" => Show::Logs,
        which => Show::Request(which.to_owned()),
    };
    common.look(context, show).await
}
