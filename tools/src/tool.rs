//! A tool is a value: what it is called, who may call it, what it takes and what it does.

use std::any::Any;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tabherd_actors::caller::Caller;
use tabherd_actors::framework::Handle;
use tabherd_actors::gate::{self, ApprovalRequest};
use tabherd_actors::services::board::BoardFile;
use tabherd_actors::thread::Thread;
use tabherd_actors::{Call, Payload, Services, SideEffects};
use tabherd_config::text::{cut, exact, quoted};
use tabherd_config::{Capability, ErrorCode, Scrubber, Settings, ToolError};
use tabherd_protocol::Reply;
use tabherd_providers::audit::{Entry, Event};
use tokio::time::Instant;

use crate::{arguments, schema};

/// What a handler knows of the call besides its arguments.
#[derive(Clone)]
pub struct Context {
    pub services: Arc<Services>,
    pub caller: Caller,
    /// The scrubber that redacts the reply. A handler widens its scope to wherever it gets text from.
    pub scrubber: Scrubber,
    /// The call as it was made, for a gate to hold.
    pub call: Call,
    pub side_effects: SideEffects,
    /// The time at which the handler is dropped. A wait should end before then, with a reply of its own.
    pub deadline: Instant,
}

impl Context {
    /// The caller's own Thread actor, through which alone its tabs are reached.
    pub fn thread(&self) -> Handle<Thread> {
        self.services.thread_actors.get(self.caller.id)
    }

    pub fn board(&self) -> BoardFile<'_> {
        self.services.board(&self.caller.grants.project)
    }

    /// Requires a person's approval. It succeeds only in the call that their yes makes, and only if `subject`
    /// is still what they were asked about. Otherwise it asks, and gives `approval_pending`, unless
    /// a standing allowance covers it.
    ///
    /// A yes to a subject of another type is a yes to another question, and does not count.
    pub async fn confirm<T>(&self, question: ApprovalRequest, subject: T) -> Result<(), ToolError>
    where
        T: Any + PartialEq + Send + Sync,
    {
        match self.allowed::<T>() {
            Some(shown) if *shown == subject => Ok(()),
            Some(_) => Err(ErrorCode::StaleRef.because(
                "What was allowed has changed since the person saw it, so nothing was done. Look again.",
            )),
            None if self.spend_allowance(&question, false).await => Ok(()),
            None => Err(self.ask(question, subject).await),
        }
    }

    /// Takes one use of what a person has allowed ahead in place of asking `question`, and says whether
    /// there was one. `granted` says that its site is granted or trusted.
    pub async fn spend_allowance(&self, question: &ApprovalRequest, granted: bool) -> bool {
        let Some(change) = &question.change else { return false };
        let Some(allowance) = self.services.allowances.spend(&self.caller, change, granted).await else {
            return false;
        };
        let (by, approval) = allowance.source();
        self.services.audit.record(Entry {
            subject: Some(change.control.clone()),
            url: Some(question.url.clone()),
            effect: Some(change.effect),
            approval,
            by: Some(by.to_owned()),
            ..Entry::new(Event::Write, &self.caller.agent, self.caller.id, &self.call.tool, "sent")
        });
        true
    }

    /// Opens a gate, and gives the error to reply with. On a yes this call is made again, once, and
    /// finds `payload` through [`Self::allowed`].
    pub async fn ask(&self, question: ApprovalRequest, payload: impl Any + Send + Sync) -> ToolError {
        let new = question.into_gate(self.call.clone(), Payload::new(payload));
        gate::open(&self.services.gates, &self.caller, new)
            .await
            .map_or_else(|error| error, |gate| gate.pending())
    }

    /// Shows `text` exactly, scrubbed and on one line. Of more than about `room` bytes, it shows the
    /// start and the size.
    pub fn quote(&self, text: &str, room: usize) -> String {
        let clean = self.scrubber.scrub(text);
        let mut start = cut(&clean, room);
        while exact(start).len() > room.max(2) {
            start = cut(start, start.len() / 2);
        }
        if start.len() < clean.len() {
            format!("{}… ({} bytes)", quoted(start), text.len())
        } else {
            exact(start).into()
        }
    }

    /// What the person said yes to, if that is why this call is made.
    pub fn allowed<T: Any>(&self) -> Option<&T> {
        self.call.approval.as_ref()?.payload.as_ref()?.get()
    }
}

/// What a tool may change, as MCP's annotations tell clients. They decide by it whether to ask their user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Impact {
    /// Changes nothing.
    ReadOnly,
    /// Changes something, and destroys nothing.
    Additive,
    /// May do anything. It is what a client assumes, so it is not spelled out.
    Destructive,
}

type IsOn = fn(&Settings) -> bool;
type Handler = dyn Fn(Context) -> BoxFuture<'static, Result<Reply, ToolError>> + Send + Sync;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub impact: Impact,
    /// The capabilities that grant it. Any one is enough.
    pub capabilities: Vec<Capability>,
    /// A setting that must be on as well, and its key.
    pub(crate) switch: Option<(&'static str, IsOn)>,
    /// Whether stopping a thread refuses it. False for the tools that report on the thread's work, or end it.
    pub(crate) held_by_stop: bool,
    pub schema: Arc<Map<String, Value>>,
    handler: Box<Handler>,
}

impl Tool {
    /// Defines a tool. The arguments are a struct, whose fields' doc comments become their descriptions. By the
    /// time `handler` runs they have been checked against its schema.
    pub fn new<A, F>(
        name: &'static str,
        capability: Capability,
        description: &'static str,
        handler: impl Fn(Context, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<Reply, ToolError>> + Send + 'static,
    {
        let schema = Arc::new(schema::of::<A>());
        let expected = schema.clone();
        let handler =
            Box::new(move |context: Context| match arguments::parse(&expected, &context.call.arguments) {
                Ok(arguments) => handler(context, arguments).boxed(),
                Err(error) => std::future::ready(Err(error)).boxed(),
            });
        Self {
            name,
            description,
            impact: Impact::Destructive,
            capabilities: vec![capability],
            switch: None,
            held_by_stop: true,
            schema,
            handler,
        }
    }

    pub fn read_only(self) -> Self {
        Self { impact: Impact::ReadOnly, ..self }
    }

    pub fn additive(self) -> Self {
        Self { impact: Impact::Additive, ..self }
    }

    pub fn only_if(self, key: &'static str, is_on: IsOn) -> Self {
        Self { switch: Some((key, is_on)), ..self }
    }

    pub fn even_when_stopped(self) -> Self {
        Self { held_by_stop: false, ..self }
    }

    /// Whether it may take effect at a moment that it does not report. A page counts its inputs.
    pub(crate) fn has_untracked_effects(&self) -> bool {
        let in_a_page =
            matches!(self.capabilities[0], Capability::Browser | Capability::Script | Capability::Vision);
        self.impact != Impact::ReadOnly && !in_a_page
    }

    /// Lets further capabilities use it.
    pub fn also_for(mut self, capabilities: impl IntoIterator<Item = Capability>) -> Self {
        self.capabilities.extend(capabilities);
        self
    }

    pub(crate) fn run(&self, context: Context) -> BoxFuture<'static, Result<Reply, ToolError>> {
        (self.handler)(context)
    }
}
