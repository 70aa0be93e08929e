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
    pdf_of_pages(&[text.to_owned()])
}

/// A PDF with a line on each page. The pages inherit their size and font.
pub fn pdf_of_pages(texts: &[String]) -> String {
    let kids: Vec<String> = (0..texts.len()).map(|page| format!("{} 0 R", 4 + 2 * page)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!(
            "<</Type/Pages/Kids[{}]/Count {}/MediaBox[0 0 200 100]/Resources<</Font<</F 3 0 R>>>>>>",
            kids.join(" "),
            kids.len()
        ),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".to_owned(),
    ];
    for text in texts {
        let content = format!("BT /F 12 Tf 20 50 Td ({text}) Tj ET");
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let size = objects.len() + 1;
    let (mut file, mut offsets) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (index, object) in objects.iter().enumerate() {
        offsets += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    format!(
        "{file}xref\n0 {size}\n{offsets}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF",
        file.len()
    )
}
