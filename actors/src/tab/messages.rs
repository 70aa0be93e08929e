//! What a Tab's actor can be told. Each message becomes a job in the tab's queue.

use std::time::Duration;

use tabherd_config::ToolError;
use tokio::sync::oneshot;

use super::{Loan, ManualInput, ManualResult, PageTransfer, TabRequest, TabResponse};
use crate::framework::messages;

pub(super) enum TabMessage {
    /// An agent's call. It is dropped, wherever it has got to, once `done` is.
    Execute {
        request: Box<TabRequest>,
        done: oneshot::Sender<TabResponse>,
        span: tracing::Span,
    },
    /// A person's input.
    Operate {
        input: ManualInput,
        done: oneshot::Sender<Result<ManualResult, ToolError>>,
    },
    /// Something has happened to the page, or to its gate, that no call may be there to see to.
    ProcessPageEvents {
        after: Duration,
    },
    Park,
    Evict,
    /// Asks for its page. There is no answer if it has none to give.
    Lend(oneshot::Sender<(PageTransfer, Loan)>),
    /// Gives back the page that was lent.
    Return(Box<PageTransfer>, Loan),
}

messages! { TabMessage => () }
