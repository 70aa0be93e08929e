//! Why a step failed.

use tabherd_config::{ErrorCode, ErrorDetail, ToolError};

#[derive(Debug, Clone)]
pub struct Failure {
    pub message: String,
    pub cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The page lacks what the step needs, and nothing was done.
    NotThere,
    Refused(ErrorCode),
    /// A field kept another value than it was given, which the message may quote.
    OtherValueKept,
    Other,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), cause: Cause::Other }
    }

    pub fn not_there(message: impl Into<String>) -> Self {
        Self { cause: Cause::NotThere, ..Self::new(message) }
    }

    /// Takes a script's error for a page that may yet come round.
    pub(crate) fn while_waiting(self) -> Self {
        if self.cause == Cause::Refused(ErrorCode::InvalidArgument) {
            Self::not_there(self.message)
        } else {
            self
        }
    }

    /// Whether nothing was done, and the page may yet come round.
    pub fn is_retryable(&self) -> bool {
        use ErrorCode::{Busy, Disabled, Obscured, StaleRef};
        matches!(self.cause, Cause::NotThere | Cause::Refused(StaleRef | Obscured | Disabled | Busy))
    }

    /// Whether another attempt would only meet, or go against, the same decision.
    pub fn is_final(&self) -> bool {
        use ErrorCode::{ApprovalPending, Denied, HumanControl, NeedsHuman, NotAllowed};
        matches!(
            self.cause,
            Cause::Refused(ApprovalPending | Denied | HumanControl | NeedsHuman | NotAllowed)
        )
    }
}

impl From<ToolError> for Failure {
    /// Words the error for a tester, who has no use for advice to a model.
    fn from(error: ToolError) -> Self {
        let message = match error.code {
            ErrorCode::DialogOpen => {
                "A dialog is waiting. Answer it with { dialog = \"accept\" } or \"dismiss\".".to_owned()
            }
            ErrorCode::NeedsHuman => {
                "Passwords are typed only on a test site. Grant this one with --test-site.".to_owned()
            }
            _ => format!("{}.", error.fact().trim_end_matches('.')),
        };
        let kept_another = error.details.contains(&ErrorDetail::OtherValueKept);
        Self { message, cause: if kept_another { Cause::OtherValueKept } else { Cause::Refused(error.code) } }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::new(format!("{error:#}"))
    }
}
