//! A tool call, and the way in for actors that make calls themselves.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use serde_json::{Map, Value};
use tabherd_config::{ErrorCode, GateId, TabId, ToolError};
use tabherd_protocol::Reply;
use tabherd_providers::browser::InputCount;
use tabherd_providers::models::ToolSpec;

use crate::caller::Caller;

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub tool: String,
    pub arguments: Map<String, Value>,
    /// Present only when a gate runs the call that it held. No client can set it.
    pub approval: Option<GateApproval>,
    /// The key under which its client asks for the progress of the run that it waits for.
    pub progress_key: Option<u64>,
}

impl Call {
    pub fn new(tool: impl Into<String>, arguments: Map<String, Value>) -> Self {
        Self { tool: tool.into(), arguments, approval: None, progress_key: None }
    }

    /// Such a call is not one of the agent's steps.
    pub fn only_waits(&self) -> bool {
        ["approval_wait", "task_status", "tasks_wait"].contains(&&*self.tool)
    }
}

/// Whether one call has reached the outside world yet, for whoever cuts it short. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct SideEffects {
    /// What it has sent to a page.
    pub inputs: InputCount,
    assumed: Arc<AtomicBool>,
}

impl SideEffects {
    /// For work that does not report the moment at which it takes effect.
    pub fn assume(&self) {
        self.assumed.store(true, Ordering::Relaxed);
    }

    /// Adds to the error that ended the call whether it may have taken effect.
    pub fn disclose(&self, error: ToolError) -> ToolError {
        let fact = match (self.inputs.get(), self.assumed.load(Ordering::Relaxed)) {
            (0, false) => return error,
            (0, true) => "The call was under way",
            _ => "The input had already been sent",
        };
        error.code.because(format!(
            "{} {fact}, and may have taken effect: check before repeating it.",
            error.message
        ))
    }
}

/// A person's yes to one held call.
#[derive(Debug, Clone, PartialEq)]
pub struct GateApproval {
    pub gate: GateId,
    /// The tab that asked.
    pub tab: Option<TabId>,
    /// The person also vouches that the held request's address only reads.
    pub reads_only: bool,
    pub payload: Option<Payload>,
}

/// What the opener of a gate leaves with it, and gets back with the yes.
#[derive(Debug, Clone)]
pub struct Payload(Arc<dyn Any + Send + Sync>);

impl Payload {
    pub fn new(value: impl Any + Send + Sync) -> Self {
        Self(Arc::new(value))
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.downcast_ref()
    }
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// What a thread can use at one moment, as a model is told of it.
#[derive(Debug, Clone, Default)]
pub struct Toolset {
    pub instructions: String,
    pub tools: Vec<ToolSpec>,
    /// The names of those that change nothing.
    pub read_only: Vec<&'static str>,
}

/// The one path that every call takes. The `tools` crate implements it, so that a call made by a
/// gate or a run passes the same checks as a client's. Dropping the future cancels the call.
#[async_trait]
pub trait CallPath: Send + Sync {
    async fn call(&self, caller: &Caller, call: Call) -> Reply;

    fn toolset(&self, caller: &Caller) -> Toolset;
}

/// The actors' end of the [`CallPath`]. The path is built after them, and holds them, so it is held weakly.
#[derive(Default)]
pub struct CallRouter(OnceLock<Weak<dyn CallPath>>);

impl CallRouter {
    /// Only the first path counts.
    pub fn connect(&self, path: Weak<dyn CallPath>) {
        self.0.get_or_init(|| path);
    }

    pub(crate) fn toolset(&self, caller: &Caller) -> Toolset {
        self.0.get().and_then(Weak::upgrade).map(|path| path.toolset(caller)).unwrap_or_default()
    }

    /// Makes a call as `caller`, with every check that a client's call gets.
    pub async fn call(&self, caller: &Caller, call: Call) -> Reply {
        match self.0.get().and_then(Weak::upgrade) {
            Some(path) => path.call(caller, call).await,
            None => ErrorCode::Busy.because("Tabherd is stopping. Nothing was done.").into(),
        }
    }
}
