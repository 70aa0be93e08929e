//! The apps on a person's desktop, through their accessibility trees.
//!
//! A [`Desktop`] only reports and obeys: what may be seen and done is decided above it, the same for
//! every platform. A [`helper`] program can be one.

mod helper;
#[cfg(target_os = "linux")]
mod linux;

use std::sync::Arc;

use async_trait::async_trait;
use tabherd_config::settings::ComputerSettings;
use tabherd_config::{ErrorCode, Scrubber, ToolError};
use tabherd_protocol::desktop::{Act, App, Node, Window};

pub type DesktopResult<T> = Result<T, DesktopError>;

/// One platform's desktop. It must never move the pointer, send a key, use the clipboard or raise a window.
#[async_trait]
pub trait Desktop: Send + Sync {
    async fn apps(&self) -> DesktopResult<Vec<App>>;

    /// The app's open windows.
    async fn windows(&self, app: &str) -> DesktopResult<Vec<Window>>;

    /// What a person could see in the window. A password is not read.
    async fn inspect(&self, app: &str, window: &str) -> DesktopResult<Node>;

    async fn act(&self, app: &str, node: &str, act: &Act) -> DesktopResult<()>;
}

/// The helper if one is named, else this platform's own. Nothing is started before its first use.
pub fn open(settings: &ComputerSettings) -> DesktopResult<Arc<dyn Desktop>> {
    match &settings.helper {
        Some(program) => Ok(Arc::new(helper::Helper::new(program, &settings.pass_env))),
        #[cfg(target_os = "linux")]
        None => Ok(Arc::new(linux::AtSpi::default())),
        #[cfg(not(target_os = "linux"))]
        None => Err(DesktopError::Unsupported(
            "Tabherd itself works the desktop only on Linux. Here the operator must name a program in \
             computer.helper"
                .to_owned(),
        )),
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DesktopError {
    /// The app, window or control is no longer there.
    Gone,
    /// It was not done, and cannot be.
    Unsupported(String),
    /// The control does not take that value.
    Invalid(String),
    /// No answer came, so an action may or may not have been done.
    Silent(String),
}

impl DesktopError {
    /// The error for the agent. An app or a helper may have written the reason.
    pub fn explain(self, scrubber: &Scrubber) -> ToolError {
        let (code, reason, next) = match self {
            Self::Gone => (ErrorCode::StaleRef, "That has closed or gone".to_owned(), " Inspect again."),
            Self::Unsupported(reason) => (ErrorCode::Unsupported, reason, ""),
            Self::Invalid(reason) => (ErrorCode::InvalidArgument, reason, ""),
            Self::Silent(reason) => (ErrorCode::Unresponsive, reason, " Inspect again in a moment."),
        };
        code.because(format!("{}.{next}", scrubber.excerpt(reason.trim_end_matches('.'), 1000)))
    }
}
