//! `browser_record`: a GIF of a thread's actions.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::tab::Show;
use tabherd_config::{Capability, ToolError};
use tabherd_protocol::{Header, Note, Reply};
use tabherd_providers::browser::ScreenshotArea;

use super::CommonArgs;
use crate::arguments::invalid;
use crate::{Context, Tool};

pub(super) fn tools() -> [Tool; 1] {
    [Tool::new("browser_record", Capability::Browser, "Record your actions as a GIF.", record)]
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Switch {
    Start,
    Stop,
}

#[derive(Deserialize, JsonSchema)]
struct Record {
    action: Switch,
    #[serde(flatten)]
    common: CommonArgs,
}

async fn record(context: Context, Record { action, common }: Record) -> Result<Reply, ToolError> {
    let thread = context.caller.id;
    let not_recording = || invalid("Nothing is being recorded. A restart of Tabherd loses a recording.");
    let mut headers = match action {
        Switch::Start if context.recordings().start(thread) => vec![Header::Note(Note::RecordingStarted)],
        Switch::Start => vec![Header::note("already recording")],
        Switch::Stop if context.recordings().is_on(thread) => Vec::new(),
        Switch::Stop => return Err(not_recording()),
    };
    // The first or the last frame. A recording is the thread's, and needs no tab to start or stop.
    let wants_image = common.include_image == Some(true);
    let page = common
        .look(context.clone(), Show::Screenshot(ScreenshotArea::Viewport))
        .await
        .ok()
        .filter(|page| page.error.is_none());
    if action == Switch::Stop {
        let film = context.recordings().stop(thread).ok_or_else(not_recording)?;
        let frames = film.frames();
        let path = context.outputs().save(thread, "recording.gif", film.encode_gif().await?).await?.path;
        headers.push(Header::note(format!("the recording has {frames} frames")));
        headers.push(Header::Recording(path.display().to_string()));
    }
    let page = page.unwrap_or_default().with(headers);
    Ok(Reply { image: page.image.filter(|_| wants_image), ..page })
}
