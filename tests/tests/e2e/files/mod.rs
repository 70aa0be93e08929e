//! Files that go to a page and come from one, and the other things that a page asks of the browser itself.

mod clipboard;
mod downloads;
mod passkeys;
mod reading;
mod saving;
mod uploads;

use std::path::PathBuf;

use serde_json::json;
use tabherd_tests::{Agent, Daemon, Reply, eventually, full_browser};

const PASSWORD: &str = "correct hörse 42";

/// A daemon with the default browser, and one with the full one.
async fn on_both_browsers() -> [Daemon; 2] {
    let full = json!(full_browser()).to_string();
    [Daemon::start().await, Daemon::with_settings(&[("browser.executable", &full)]).await]
}

/// Waits until `first` and the replies after it have named `count` downloads.
async fn downloads(agent: &Agent, first: Reply, count: usize) -> Vec<PathBuf> {
    let named = |reply: Reply| -> Vec<PathBuf> {
        reply
            .ok()
            .headers("note")
            .iter()
            .filter_map(|note| Some(note.strip_prefix("downloaded ")?.into()))
            .collect()
    };
    let mut files = named(first);
    eventually("the downloads are named", async || {
        if files.len() < count {
            files.extend(named(agent.snapshot().await));
        }
        files.len() >= count
    })
    .await;
    files
}

async fn read_file(agent: &Agent, file: impl Into<PathBuf>) -> Reply {
    agent.call("browser_read", json!({"file": file.into()})).await
}

/// Has the agent download `bytes` under that name.
async fn download(agent: &Agent, name: &str, bytes: Vec<u8>) -> PathBuf {
    let disposition = [("content-disposition", format!("attachment; filename={name}"))];
    agent.site.route("/file", move |_| std::future::ready((disposition.clone(), bytes.clone())));
    let link = agent.goto("<a href=/file>Fetch</a>").await.ref_of("Fetch");
    downloads(agent, agent.click(&link).await, 1).await.remove(0)
}

pub fn small_pdf(text: &str) -> String {
    tabherd_tests::pdf_of_pages(&[text.to_owned()])
}
