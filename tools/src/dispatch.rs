//! The dispatcher, through which every call goes, whether from a client, a gate or a run:
//! thread → capability and switch → limits → handler → redact → truncate → record.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{FutureExt, Stream};
use tabherd_actors::caller::Caller;
use tabherd_actors::{Call, CallPath, Services, Toolset};
use tabherd_config::{ErrorCode, Scrubber, ToolError};
use tabherd_protocol::Reply;
use tabherd_providers::models::ToolSpec;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::record::CallRecord;
use crate::registry::check_access;
use crate::{Context, Impact, Registry, Tool};

/// The deadline of a call. It leaves the reply time to travel before the 50 s that callers are promised,
/// itself short of the 60 s at which MCP clients commonly give up.
const CALL_TIMEOUT: Duration = Duration::from_secs(49);

pub struct Dispatcher {
    services: Arc<Services>,
    registry: Registry,
    in_flight: TaskTracker,
    /// Ends the calls in flight, once [`Self::drain`] has waited for them long enough.
    abort: CancellationToken,
}

impl Dispatcher {
    /// Creates the dispatcher, and routes the calls that actors make through it.
    pub fn new(services: Arc<Services>, registry: Registry) -> Arc<Self> {
        let dispatcher = Arc::new(Self {
            services,
            registry,
            in_flight: TaskTracker::new(),
            abort: CancellationToken::new(),
        });
        dispatcher.services.calls.connect(Arc::<Self>::downgrade(&dispatcher));
        dispatcher
    }

    /// The tools that `caller` can use at this moment.
    pub fn tools(&self, caller: &Caller) -> Vec<&Tool> {
        let mut tools = self.registry.usable(caller, &self.services.settings.in_force());
        tools.retain(|tool| self.is_offered(tool, caller));
        tools
    }

    fn is_offered(&self, tool: &Tool, caller: &Caller) -> bool {
        !tool.only_in_runs || self.services.runs.is_working_in(caller.id)
    }

    pub fn instructions(&self, caller: &Caller) -> String {
        self.registry.instructions(caller, &self.services.settings.in_force())
    }

    /// Yields each time the answer of [`Self::tools`] changes, and ends with the thread.
    pub fn tool_changes(self: &Arc<Self>, caller: &Caller) -> impl Stream<Item = ()> + Send + use<> {
        let names = |this: &Self, caller: &Caller| {
            this.tools(caller).iter().map(|tool| tool.name).collect::<Vec<_>>()
        };
        let start = (self.clone(), caller.clone(), self.services.settings.subscribe(), names(self, caller));
        futures::stream::unfold(start, move |(this, caller, mut settings, before)| async move {
            while caller.is_valid() {
                tokio::select! {
                    () = caller.revoked() => {}
                    changed = settings.changed() => changed.ok()?,
                }
                let now = names(&this, &caller);
                if now != before {
                    return Some(((), (this, caller, settings, now)));
                }
            }
            None
        })
    }

    /// Refuses new calls, gives those in flight `grace` to finish, and then aborts them.
    pub async fn drain(&self, grace: Duration) {
        self.in_flight.close();
        if tokio::time::timeout(grace, self.in_flight.wait()).await.is_err() {
            self.abort.cancel();
            self.in_flight.wait().await;
        }
    }

    async fn run(
        &self,
        tool: &Tool,
        caller: &Caller,
        call: Call,
        scrubber: Scrubber,
    ) -> Result<Reply, ToolError> {
        check_access(tool, caller, &self.services.settings.in_force())?;
        if tool.held_by_stop && caller.is_stopped() {
            return Err(Caller::stop_refusal());
        }
        if self.in_flight.is_closed() {
            return Err(
                ErrorCode::Busy.because("Tabherd is stopping. Nothing was done. Retry in a few seconds.")
            );
        }
        let _in_flight = self.in_flight.token();
        // A held call was admitted when it was made, and a person's yes must not be lost to a limit.
        let _admitted = call.approval.is_none().then(|| caller.admit_call()).transpose()?;
        if caller.run.is_some() && call.approval.is_none() && !call.only_waits() {
            self.services.runs.admit_step(caller).await?;
        }

        let deadline = Instant::now() + CALL_TIMEOUT;
        let context = Context::new(self.services.clone(), caller.clone(), scrubber, call, deadline);
        let side_effects = context.side_effects.clone();
        if tool.has_untracked_effects() {
            side_effects.assume();
        }
        let handled = AssertUnwindSafe(async { tool.run(context).await }).catch_unwind();
        let next = match tool.impact {
            Impact::ReadOnly => "Try again.",
            Impact::Additive | Impact::Destructive => "Check whether it took effect before repeating it.",
        };
        let interrupted = |code: ErrorCode, fact: &str| Err(code.because(format!("{fact} {next}")));
        tokio::select! {
            biased;
            () = self.services.lease_lost() => {
                interrupted(ErrorCode::OutcomeUnknown, "This node lost touch with its cluster during the call.")
            }
            () = caller.revoked() => Err(side_effects.disclose(Caller::revocation())),
            () = caller.stopped(), if tool.held_by_stop => Err(side_effects.disclose(Caller::stop_refusal())),
            refusal = self.switched_off(tool, caller) => Err(side_effects.disclose(refusal)),
            handled = handled => handled.unwrap_or_else(|_| {
                interrupted(ErrorCode::OutcomeUnknown, "The call failed inside Tabherd, whose log has the cause.")
            }),
            () = sleep_until(deadline) => interrupted(ErrorCode::Timeout, "The call ran out of time."),
            () = self.abort.cancelled() => interrupted(ErrorCode::OutcomeUnknown, "Tabherd was stopped during the call."),
        }
    }

    /// Resolves when the operator switches the tool off. A file that is merely broken, as it is
    /// halfway through some saves, refuses new calls and lets running ones finish.
    async fn switched_off(&self, tool: &Tool, caller: &Caller) -> ToolError {
        let mut settings = self.services.settings.subscribe();
        while settings.changed().await.is_ok() {
            let settings = settings.borrow_and_update();
            if let (None, Err(refusal)) = (&settings.broken, check_access(tool, caller, &settings)) {
                return refusal;
            }
        }
        std::future::pending().await
    }

    fn no_such_tool(&self, name: &str, caller: &Caller) -> ToolError {
        let names: Vec<&str> = self.tools(caller).iter().map(|tool| tool.name).collect();
        let usable = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        let name = self.services.scrubber.excerpt(name, 60);
        ErrorCode::NotAllowed.because(format!("This thread has no tool `{name}`. Its tools are: {usable}."))
    }
}

#[async_trait]
impl CallPath for Dispatcher {
    async fn call(&self, caller: &Caller, call: Call) -> Reply {
        let tool = self.registry.find(&call.tool).filter(|tool| self.is_offered(tool, caller));
        let name = tool.map_or("unknown", |tool| tool.name);
        let span = tracing::info_span!("call", thread = %caller.id, tool = name, tab = tracing::field::Empty);
        let record = CallRecord::start(&self.services, caller, name, &call);
        let scrubber = self.services.scrubber.scoped([]);
        let result = match tool {
            Some(tool) => self.run(tool, caller, call, scrubber.clone()).instrument(span).await,
            None => Err(self.no_such_tool(&call.tool, caller)),
        };
        let mut reply = result.unwrap_or_else(Reply::from);
        reply.redact(&scrubber);
        reply.truncate();
        record.end(&reply, &scrubber);
        reply
    }

    fn toolset(&self, caller: &Caller) -> Toolset {
        let tools = self.tools(caller);
        let spec = |tool: &&Tool| ToolSpec {
            name: tool.name,
            description: tool.description,
            schema: tool.schema.clone(),
        };
        Toolset {
            instructions: self.instructions(caller),
            read_only: tools
                .iter()
                .filter(|tool| tool.impact == Impact::ReadOnly)
                .map(|tool| tool.name)
                .collect(),
            tools: tools.iter().map(spec).collect(),
        }
    }
}

#[cfg(test)]
mod tests;
