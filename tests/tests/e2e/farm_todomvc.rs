//! The docs' suite for TodoMVC, on the app as it is published, with harmless changes, and with breaks.

use std::fs;

use tabherd_tests::{Daemon, Edit, Finished, NODE_MODULES, serve_todomvc};

use crate::farm::{ended, run};

pub const SUITE: &str = include_str!("../../../docs/todomvc.toml");

/// Each break, a word of the scenario that catches it, and what that says.
const BREAKS: [(Edit, &str, &str); 10] = [
    (("store.js", "todos.push(", "todos.unshift("), "in order", "Number 1 is \"Call Ada\""),
    (("controller.js", "Count', todos.active", "Count', todos.total"), "Counts", "\"1 item left\""),
    (("template.js", "'<strong>' +", "'<strong>-' +"), "Counts", "\"3 items left\""),
    (("model.js", "title.trim()", "title.trim().toLowerCase()"), "in order", "Number 1 is \"buy milk\""),
    (("base.css", "text-decoration: line-through;", ""), "Strikes", "text-decoration-line is \"none\""),
    (("store.js", "if (!localStorage[name])", "if (true)"), "reload", "The count is 0"),
    (("model.js", "title.trim()", "title"), "Trims", "  Buy milk  "),
    (("view.js", "this.dataset.iscanceled = true;", ""), "Edits", "Feed the dog"),
    (("view.js", "input.focus();", ""), "Edits", "not focused"),
    (("controller.js", "todos.completed === todos.total", "todos.completed > 0"), "at once", "It is checked"),
];

const HARMLESS: [Edit; 7] = [
    ("index.html", "<h1>todos</h1>", "<h1>My list</h1><p>New: it is faster.</p>"),
    ("index.html", "Double-click to edit a todo", "Edit a todo by a double click"),
    ("template.js", "<div class=\"view\">", "<div class=\"view card\"><span class=\"grip\"></span>"),
    ("template.js", "<label>{{title}}</label>", "<label>\\n  <span>{{title}}</span>\\n</label>"),
    ("template.js", "'Clear completed (' + completedTodos + ')'", "'Clear completed'"),
    ("base.css", "color: #a9a9a9;", "color: #357; font-family: serif;"),
    (
        "view.js",
        "that.$todoItemCounter.innerHTML = that.template.itemCounter(parameter);",
        "setTimeout(() => that.$todoItemCounter.innerHTML = that.template.itemCounter(parameter), 40);",
    ),
];

async fn suite(daemon: &Daemon, edits: &[Edit], timeout: &str, filter: &str) -> Finished {
    let app = format!("app={}", serve_todomvc(&daemon.site, NODE_MODULES.as_ref(), edits));
    fs::write(daemon.scratch().join("todomvc.toml"), format!("timeout = '{timeout}'\n{SUITE}")).unwrap();
    run(daemon, &["todomvc.toml", "--var", &app, "--name", filter, "--screenshots", "never"]).await
}

#[tokio::test]
async fn the_suite_passes_on_the_app_and_over_harmless_changes() {
    let daemon = Daemon::start().await;
    for edits in [&[][..], &HARMLESS] {
        ended(&suite(&daemon, edits, "30s", "").await, 0, "\n10 passed in");
    }
}

#[tokio::test]
async fn the_suite_catches_ten_breaks() {
    let daemon = Daemon::start().await;
    for (edit, scenario, says) in BREAKS {
        ended(&suite(&daemon, &[edit], "300ms", scenario).await, 1, says);
    }
}
