//! `browser_record`.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::Reply;
use tabherd_actors::tab::Show;
use tabherd_config::{Capability, ToolError};
use tabherd_providers::browser::ScreenshotArea;

use super::{On, invalid};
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
    on: On,
}

async fn record(context: Context, Record { action, on }: Record) -> Result<Reply, ToolError> {
    let (services, thread) = (context.services.clone(), context.caller.id);
    let not_recording = || invalid("Nothing is being recorded. A restart of Tabherd loses a recording.");
    let mut note = match action {
        Switch::Start if services.recordings.start(thread) => {
            "recording; each action adds a frame".to_owned()
        }
        Switch::Start => "already recording".to_owned(),
        Switch::Stop if services.recordings.is_on(thread) => String::new(),
        Switch::Stop => return Err(not_recording()),
    };
    // The first or the last frame. A recording is the thread's, and needs no tab to start or stop.
    let wants_image = on.include_image == Some(true);
    let page = on
        .look(context, Show::Screenshot(ScreenshotArea::Viewport))
        .await
        .ok()
        .filter(|page| !page.is_error());
    if action == Switch::Stop {
        let film = services.recordings.stop(thread).ok_or_else(not_recording)?;
        let frames = film.frames();
        let path = services.outputs.save(thread, "recording.gif", film.encode_gif().await?).await?.path;
        note = format!("the recording has {frames} frames\nrecording: {}", path.display());
    }
    Ok(match page {
        Some(Reply { text, image, .. }) => {
            Reply { image: image.filter(|_| wants_image), ..Reply::text(format!("{text}\nnote: {note}")) }
        }
        None => Reply::text(format!("note: {note}")),
    })
}
