//! A tool is a value: what it is called, who may call it, what it takes and what it does.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tabherd_config::{Capability, Settings, ToolError};
use tabherd_protocol::Reply;

use crate::{Context, arguments, schema};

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
type Handler = dyn Fn(Context<()>) -> BoxFuture<'static, Result<Reply, ToolError>> + Send + Sync;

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
    /// Whether the tool list has it. One that is only for programs would cost every model its tokens.
    pub(crate) listed: bool,
    /// Whether only a thread that a run is working in has it.
    pub only_in_runs: bool,
    pub schema: Arc<Map<String, Value>>,
    handler: Box<Handler>,
}

impl Tool {
    /// Defines a tool. The arguments are a struct, whose fields' doc comments become their descriptions. By the
    /// time `handler` runs they have been checked against its schema.
    pub fn new<Family, A, F>(
        name: &'static str,
        capability: Capability,
        description: &'static str,
        handler: impl Fn(Context<Family>, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<Reply, ToolError>> + Send + 'static,
    {
        let schema = Arc::new(schema::of::<A>());
        let expected = schema.clone();
        let handler = Box::new(move |context: Context<()>| {
            match arguments::parse(&expected, &context.call.arguments) {
                Ok(arguments) => handler(context.for_family(), arguments).boxed(),
                Err(error) => std::future::ready(Err(error)).boxed(),
            }
        });
        Self {
            name,
            description,
            impact: Impact::Destructive,
            capabilities: vec![capability],
            switch: None,
            held_by_stop: true,
            listed: true,
            only_in_runs: false,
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

    pub fn unlisted(self) -> Self {
        Self { listed: false, ..self }
    }

    pub fn only_in_runs(self) -> Self {
        Self { only_in_runs: true, ..self }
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

    pub(crate) fn run(&self, context: Context<()>) -> BoxFuture<'static, Result<Reply, ToolError>> {
        (self.handler)(context)
    }
}
