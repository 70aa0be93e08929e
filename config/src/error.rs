//! What a failed tool call says: a code that programs branch on, then the fact and the next step.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kinds of failure that an agent can be told of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    InvalidArgument,
    NotAllowed,
    NotFound,
    TabLimit,
    StaleRef,
    Obscured,
    Disabled,
    DialogOpen,
    SiteBlocked,
    ApprovalPending,
    Denied,
    NeedsHuman,
    HumanControl,
    Timeout,
    Unresponsive,
    NavigationFailed,
    OutcomeUnknown,
    Busy,
    Unsupported,
}

impl ErrorCode {
    /// An error of this kind. The message gives the fact, then what to do next.
    pub fn because(self, message: impl Into<String>) -> ToolError {
        ToolError { code: self, message: message.into() }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("error[{code}]: {message}")]
pub struct ToolError {
    pub code: ErrorCode,
    pub message: String,
}
