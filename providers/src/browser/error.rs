//! The ways in which work on a page can end early.

use tabherd_config::ToolError;

pub type PageResult<T> = Result<T, PageError>;

/// Why a page is no longer usable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PageLoss {
    /// Its renderer died.
    Crashed,
    /// The whole browser died.
    BrowserGone,
    /// It stopped answering.
    Hung,
    /// It closed itself, or was closed.
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq, derive_more::From)]
pub enum PageError {
    Lost(PageLoss),
    /// The page cannot go on until a dialog is answered or a held request is decided.
    Waiting,
    /// The document went away, as it does in a navigation.
    DocumentGone,
    #[from]
    Refused(ToolError),
}
