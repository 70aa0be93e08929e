//! The tools that deal with secrets, files, scripts and people.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::tab::Step;
use tabherd_config::{Capability, ToolError};

use super::actions::{Action, tool};
use crate::Tool;
use crate::arguments::invalid;

pub(super) fn tools() -> [Tool; 4] {
    let mut evaluate = tool::<Evaluate>(
        "browser_evaluate",
        "Run a JavaScript expression in a test site's page. It is awaited, and its value returned as JSON.",
    );
    evaluate.capabilities = vec![Capability::Script];
    [
        tool::<Upload>(
            "browser_upload",
            "Give a file from a granted folder, or a download, to a file field or its button.",
        ),
        tool::<Login>(
            "browser_login",
            "Type a saved login into the page's sign-in fields, without submitting. Call it on each page of a sign-in.",
        ),
        tool::<HandOff>("browser_handoff", "Ask a person to take the tab, for a code or a captcha."),
        evaluate,
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Upload {
    r#ref: String,
    path: String,
}

impl Action for Upload {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        Ok(vec![Step::Upload { field: self.r#ref.parse()?, path: self.path }])
    }
}

#[derive(Deserialize, JsonSchema)]
struct Login {
    /// Only if several are saved.
    username: Option<String>,
}

impl Action for Login {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        Ok(vec![Step::Login { username: self.username.filter(|name| !name.is_empty()) }])
    }
}

#[derive(Deserialize, JsonSchema)]
struct HandOff {
    reason: String,
}

impl Action for HandOff {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        if self.reason.trim().is_empty() {
            return Err(invalid("`reason` is empty. Say what the person should do."));
        }
        Ok(vec![Step::HandOff { reason: self.reason }])
    }
}

#[derive(Deserialize, JsonSchema)]
struct Evaluate {
    script: String,
}

impl Action for Evaluate {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        Ok(vec![Step::Evaluate(self.script)])
    }
}
