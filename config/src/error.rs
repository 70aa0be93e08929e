//! What a failed tool call says: a code that programs branch on, then the fact and the next step.

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::GateId;

/// The kinds of failure that an agent can be told of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum ErrorCode {
    /// An argument is wrong or missing, a field dropped or cut the value, or a list has no such option.
    /// Mend the call.
    InvalidArgument,
    /// It was not granted, is switched off, or was revoked during the call. Only the operator can change
    /// that.
    NotAllowed,
    /// There is no such tab, task or approval. Another thread's gets the same answer.
    NotFound,
    /// The thread has `browser.max_tabs` open, which the reply lists. Close one.
    TabLimit,
    /// The element is gone, or is no longer what the agent saw or the person approved. Take a new snapshot.
    StaleRef,
    /// Something covers the element, and the reply names it. Close that first.
    Obscured,
    /// The control is disabled, or is read-only and was to be filled.
    Disabled,
    /// A dialog waits. Answer it with `browser_dialog`.
    DialogOpen,
    /// The address is not http or https, or is one that no grant can open, such as the daemon's own.
    SiteBlocked,
    /// The action, or a request that it caused, is held for a person. Call `approval_wait` with the id on
    /// the `approval:` line.
    ApprovalPending,
    /// The person said no or did not answer in time, or the request was withdrawn. What was held
    /// was not done. If that was a request of the page's, the action that caused it was.
    Denied,
    /// A password or one-time code is wanted outside a test site. Use `browser_login` or `browser_handoff`.
    NeedsHuman,
    /// A person has taken the tab over, or stopped the thread. Retrying does not resume it.
    HumanControl,
    /// A wait ran out. The reply says whether anything may have been done.
    Timeout,
    /// The page hung and was closed. The next call reopens it.
    Unresponsive,
    /// The page did not load, and the reply says why.
    NavigationFailed,
    /// A crash came after the input was sent. It is never sent again: look at the page before repeating it.
    OutcomeUnknown,
    /// A rate or a queue is at its limit, and nothing was done. The reply says when to retry.
    Busy,
    /// That is not possible here, and the reply says what is.
    Unsupported,
}

impl ErrorCode {
    /// An error of this kind. The message gives the fact, then what to do next.
    pub fn because(self, message: impl Into<String>) -> ToolError {
        ToolError { code: self, message: message.into(), details: Vec::new() }
    }
}

/// An [`ErrorCode::InvalidArgument`].
pub fn invalid(message: impl Into<String>) -> ToolError {
    ErrorCode::InvalidArgument.because(message)
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("error[{code}]: {message}")]
pub struct ToolError {
    pub code: ErrorCode,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<ErrorDetail>,
}

/// What an error says besides its message. In a reply, the first three become lines of their own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorDetail {
    /// The id of a task on the board.
    Task(String),
    /// The gate that holds the call.
    Approval(GateId),
    Note(String),
    /// The end of the message, which only a model can act on.
    Advice(String),
    /// The end of the fact, which names a command, a flag or an argument.
    Hint(String),
    /// A field kept another value than it was given, and the message may quote that.
    OtherValueKept,
    /// The call was denied by a person, and not by a timeout or a withdrawal.
    PersonSaidNo,
}

impl ToolError {
    pub fn with(mut self, detail: ErrorDetail) -> Self {
        self.details.push(detail);
        self
    }

    /// A fault that only the operator can mend. They read it without the advice to tell them.
    pub fn for_the_operator(fact: impl Into<String>) -> Self {
        ErrorCode::Unsupported.because(fact).advise("Tell the operator.")
    }

    /// Ends the message with advice that only a model can act on, such as to take a snapshot.
    pub fn advise(mut self, advice: &str) -> Self {
        self.message.extend([" ", advice]);
        self.with(ErrorDetail::Advice(advice.to_owned()))
    }

    /// Ends the message with a command, a flag or an argument, which the console leaves out.
    pub fn hint(mut self, hint: &str) -> Self {
        self.message += hint;
        self.with(ErrorDetail::Hint(hint.to_owned()))
    }

    /// What a person is told at the console.
    pub fn plain(&self) -> &str {
        let plain = self.details.iter().find_map(|detail| match detail {
            ErrorDetail::Hint(hint) => self.fact().strip_suffix(hint),
            _ => None,
        });
        plain.unwrap_or(self.fact())
    }

    /// The message without that advice.
    pub fn fact(&self) -> &str {
        let without_advice = self.details.iter().find_map(|detail| match detail {
            ErrorDetail::Advice(advice) => self.message.strip_suffix(advice),
            _ => None,
        });
        without_advice.unwrap_or(&self.message).trim_end()
    }
}
