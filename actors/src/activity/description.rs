//! Describes a call in plain words. Of its arguments only those are quoted that cannot be a typed secret.

use serde_json::{Map, Value};
use tabherd_config::text::cut;

/// How much is scrubbed. It is far more than is shown, so a secret that this cuts in two is never shown.
const MAX_QUOTE_BYTES: usize = 2000;

pub(super) struct Description {
    start: String,
    /// The words for the element if the tab does not name it. `None` if the call is not about one.
    default_target: Option<&'static str>,
    /// It quotes words of the agent's own, which the audit log must not keep.
    pub quotes_text: bool,
}

impl Description {
    pub fn of(tool: &str, arguments: &Map<String, Value>) -> Self {
        let given = |name: &str| Some(cut(arguments.get(name)?.as_str()?, MAX_QUOTE_BYTES));
        let plain = |words: &str| Self { start: words.to_owned(), default_target: None, quotes_text: false };
        let targeted =
            |words: &str, default_target| Self { default_target: Some(default_target), ..plain(words) };
        let quoting = |words: &str| Self { quotes_text: true, ..plain(words) };
        let address = || without_query(given("url").unwrap_or("a page"));
        let task = || format!("task {}", given("task").unwrap_or_default());
        let press = |key: Option<&str>| {
            // A single character may be part of a password.
            let named = key.filter(|key| key.rsplit('+').next().is_some_and(is_named_key));
            targeted(&format!("Press {} on", named.unwrap_or("a key")), "the page")
        };
        let action = if tool == "browser_action" { given("action").unwrap_or_default() } else { "" };
        match (tool.strip_prefix("browser_").unwrap_or(tool), action) {
            ("navigate", _) => match given("go") {
                Some("back") => plain("Go back"),
                Some("forward") => plain("Go forward"),
                Some("reload") => plain("Reload the page"),
                _ => plain(&format!("Open {}", address())),
            },
            ("open", _) | (_, "launch") => plain(&format!("Open {} in a new tab", address())),
            ("tabs", _) if given("select").is_some() => plain("Switch to another tab"),
            ("tabs", _) => plain("List its tabs"),
            ("close", _) | (_, "close") => plain("Close the tab"),
            ("snapshot", _) => plain("Look at the page"),
            ("read", _) if given("file").is_some() => plain("Read a file"),
            ("save", _) => plain("Save the page"),
            ("read", _) => plain("Read the page"),
            ("find", _) => quoting(&format!("Look for \"{}\"", given("text").unwrap_or_default())),
            ("click", _) | (_, "click") => targeted("Click", "an element"),
            ("person_tell", _) => {
                quoting(&format!("Tell the person: {}", given("message").unwrap_or_default()))
            }
            ("person_ask", _) => {
                quoting(&format!("Ask the person: {}", given("question").unwrap_or_default()))
            }
            ("hover", _) => plain("Point at an element"),
            ("fill" | "type", _) | (_, "type") => targeted("Type into", "a field"),
            ("select", _) => targeted("Choose in", "a list"),
            ("press", _) => press(given("key")),
            (_, "press") => press(given("text")),
            ("scroll", _) => plain(&format!("Scroll {}", given("direction").unwrap_or("the page"))),
            (_, "scroll_down") => plain("Scroll down"),
            (_, "scroll_up") => plain("Scroll up"),
            ("drag", _) => targeted("Drag onto", "an element"),
            ("batch", _) => {
                let steps = arguments.get("steps").and_then(Value::as_array).map_or(0, Vec::len);
                targeted(
                    &format!("Take {steps} step{}, up to", if steps == 1 { "" } else { "s" }),
                    "the last",
                )
            }
            ("wait", _) => plain("Wait for the page"),
            ("dialog", _) | (_, "accept" | "dismiss") => plain("Answer a dialog"),
            ("screenshot", _) => plain("Take a screenshot"),
            ("logs", _) => plain("Read the page's log"),
            ("resize", _) => plain("Resize the window"),
            ("emulate", _) => plain("Change what the tab emulates"),
            ("record", _) if given("action") == Some("stop") => plain("Stop recording"),
            ("record", _) => plain("Start recording"),
            ("upload", _) => targeted("Upload a file through", "a field"),
            ("login", _) => plain("Use a saved login"),
            ("handoff", _) => plain("Ask a person to take over"),
            ("connect", _) => plain("Ask about another browser"),
            ("evaluate", _) => plain("Run a script in the page"),
            ("use" | "delegate_task", _) => plain("Delegate a task"),
            ("task_cancel", _) => plain("Cancel a task"),
            ("computer_use", _) => plain(match given("action").unwrap_or_default() {
                "list_apps" => "List the desktop's apps",
                "inspect" => "Look at an app",
                "fill" => "Fill a field in an app",
                "release" => "Let go of an app",
                _ => "Work a control in an app",
            }),
            ("tasks_create", _) => plain("Add a task to the board"),
            ("tasks_next", _) => plain("Ask for the next task"),
            ("tasks_list" | "tasks_get", _) => plain("Look at the board"),
            ("tasks_update", _) if given("status") == Some("done") => plain(&format!("Finish {}", task())),
            ("tasks_update", _) => plain(&format!("Change {}", task())),
            ("tasks_comment", _) => plain(&format!("Comment on {}", task())),
            ("tasks_archive", _) => plain(&format!("Archive {}", task())),
            ("database_manage_connections", _) => plain("Manage database connections"),
            ("database_describe" | "database_preview" | "database_query", _) => {
                plain(&format!("Query the database \"{}\"", given("connection").unwrap_or_default()))
            }
            ("http_send", _) => plain(&format!("Send a request to {}", address())),
            ("http_run", _) => {
                plain(&format!("Send the request \"{}\"", given("request").unwrap_or_default()))
            }
            ("http_manage", _) => plain("Manage saved requests"),
            _ => plain(&format!("Call {tool}")),
        }
    }

    /// `target` is a role and a name, such as `button "Pay"`.
    pub fn about(&self, target: Option<&str>) -> String {
        match self.default_target {
            Some(default_target) => format!("{} {}", self.start, target.unwrap_or(default_target)),
            None => self.start.clone(),
        }
    }
}

fn is_named_key(key: &str) -> bool {
    ["Enter", "Tab", "Escape", "Backspace", "Delete", "Home", "End"].contains(&key)
        || ["Arrow", "Page"].iter().any(|start| {
            key.strip_prefix(start).is_some_and(|way| ["Up", "Down", "Left", "Right"].contains(&way))
        })
}

/// An address without its query, fragment and user name, which is where addresses carry their secrets.
pub(super) fn without_query(address: &str) -> &str {
    let address = address.trim().split(['?', '#']).next().unwrap_or_default();
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = address.split('/').next().unwrap_or_default();
    address[authority.rfind('@').map_or(0, |at| at + 1)..].trim_end_matches('/')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn says_what_was_done_and_never_what_was_typed() {
        let field = Some("textbox \"PIN\"");
        for (tool, arguments, target, expected) in [
            ("browser_navigate", json!({"url": "https://u:pw@a.example/x?key=1"}), None, "Open a.example/x"),
            ("browser_fill", json!({"ref": "e1", "text": "1234"}), field, "Type into textbox \"PIN\""),
            ("browser_action", json!({"action": "type", "text": "1234"}), None, "Type into a field"),
            ("browser_press", json!({"key": "Shift+x"}), field, "Press a key on textbox \"PIN\""),
            ("browser_press", json!({"key": "hunter2"}), None, "Press a key on the page"),
            ("browser_press", json!({"key": "Enter"}), None, "Press Enter on the page"),
            ("browser_read", json!({}), field, "Read the page"),
            ("other_tool", json!({"body": "1234"}), None, "Call other_tool"),
        ] {
            assert_eq!(Description::of(tool, arguments.as_object().unwrap()).about(target), expected);
        }
    }
}
