//! Reading pages and acting on them. Each test is one kind of page that is easy to get wrong.

mod acting;
mod changes;
mod dialogs;
mod documents;
mod editors;
mod fields;
mod frames;
mod grids;
mod lists;
mod names;
mod pictures;
mod pointer;
mod reading;
mod refs;
mod repeats;
mod settling;
mod sight;
mod toasts;
mod typography;
mod virtual_lists;

use serde_json::json;
use tabherd_tests::{Agent, Reply};

/// A button that shows `Pressed!` once it has been.
const BUTTON: &str = "<button onclick=this.after(`Pressed`+`!`)>Press</button>";

async fn press_the_button(agent: &Agent, page: &Reply) {
    agent.click(&page.ref_of(r#"button "Press""#)).await.shows("Pressed!");
}

async fn hover(agent: &Agent, target: &str) -> Reply {
    agent.call("browser_hover", json!({ "ref": target })).await.ok()
}

async fn select(agent: &Agent, list: &str, values: &[&str]) -> Reply {
    agent.call("browser_select", json!({ "ref": list, "values": values })).await
}

async fn find(agent: &Agent, text: &str) -> Reply {
    agent.call("browser_find", json!({ "text": text })).await.ok()
}

async fn read(agent: &Agent) -> Reply {
    agent.call("browser_read", json!({})).await.ok()
}

/// What is between the `<page>` lines, with the refs' numbers left out.
fn outline(reply: &Reply) -> String {
    let inside = reply.text.lines().skip_while(|&line| line != "<page>").skip(1);
    let lines = inside.take_while(|&line| line != "</page>").map(|line| match line.split_once("[ref=e") {
        Some((before, after)) => format!("{before}[ref{}\n", after.trim_start_matches(char::is_numeric)),
        None => format!("{line}\n"),
    });
    lines.collect()
}
