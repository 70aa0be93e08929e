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
            "Give granted files, a folder or downloads to a file field, button or drop zone.",
        ),
        tool::<Login>(
            "browser_login",
            "Type a saved login into the page's sign-in fields; submit also signs in. Call it on each page of a sign-in.",
        ),
        tool::<HandOff>("browser_handoff", "Ask a person to take the tab, for a code or a captcha."),
        evaluate,
    ]
}

/// A person must be able to read all their names.
const MAX_UPLOADED_FILES: usize = 20;

#[derive(Deserialize, JsonSchema)]
struct Upload {
    r#ref: String,
    path: Option<String>,
    paths: Option<Vec<String>>,
}

impl Action for Upload {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        let path = self.path.filter(|path| !path.is_empty());
        let paths: Vec<String> = path.into_iter().chain(self.paths.unwrap_or_default()).collect();
        if !(1..=MAX_UPLOADED_FILES).contains(&paths.len()) {
            return Err(invalid(format!(
                "Give one file or folder as `path`, or up to {MAX_UPLOADED_FILES} as `paths`."
            )));
        }
        Ok(vec![Step::Upload { field: self.r#ref.parse()?, paths }])
    }
}

#[derive(Deserialize, JsonSchema)]
struct Login {
    /// Only if several are saved.
    username: Option<String>,
    submit: Option<bool>,
}

impl Action for Login {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        Ok(vec![Step::Login {
            username: self.username.filter(|name| !name.is_empty()),
            submit: self.submit == Some(true),
        }])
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
