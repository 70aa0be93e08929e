//! Screenshots and recordings for the report, unless they may show a secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tabherd_flow::Caller;
use tabherd_protocol::{Header, Image};

use super::connection::Session;

/// Ends the recording. The error says why there is none.
pub async fn recording(session: &mut Session) -> Result<Image, String> {
    let reply = session.call("browser_record", json!({"action": "stop"})).await.map_err(|it| it.message)?;
    let Some(Header::Recording(path)) = reply.headers.last() else {
        return Err("nothing was recorded".to_owned());
    };
    let gif = match tokio::fs::read(path).await {
        Ok(gif) => gif,
        // In a cluster the path may be another machine's.
        Err(error) => {
            let name = path.rsplit('/').next().unwrap_or(path);
            let there = format!("/outputs/{}/{name}", session.caller.thread.credential.id);
            let fetched = async { session.caller.farm.operator().await?.download(&there).await };
            fetched.await.map_err(|_| format!("cannot read {path}: {error}"))?
        }
    };
    // The report has it from here on.
    let _ = tokio::fs::remove_file(path).await;
    if session.showed_secret {
        return Err("it may show a secret".to_owned());
    }
    Ok(Image { mime: "image/gif".into(), base64: BASE64_STANDARD.encode(gif) })
}

/// Takes a screenshot, with a ring around the element of the ref `marked`. The error says why there is none.
pub async fn picture(session: &mut Session, marked: Option<&str>) -> Result<Image, String> {
    if !session.secrets.is_empty() {
        let before = std::mem::take(&mut session.showed_secret);
        session.forget_page();
        let read = session.nodes().await;
        let shows = session.showed_secret;
        session.showed_secret |= before;
        read.map_err(|failure| failure.message)?;
        if shows {
            return Err("the page shows a secret".to_owned());
        }
    }
    let reply = session
        .caller
        .call("browser_screenshot", json!({"ref": marked, "ring": true}))
        .await
        .map_err(|it| it.message)?;
    reply.image.ok_or_else(|| reply.error.map(|error| error.to_string()).unwrap_or_default())
}
