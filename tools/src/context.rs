//! What a handler can reach. Every family of tools can ask a person, and has the parts of the daemon that are
//! listed for it here and no others. Where a part is a project's or a thread's, it is the caller's own.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use tabherd_actors::caller::Caller;
use tabherd_actors::framework::Handle;
use tabherd_actors::gate::{self, ApprovalRequest, GateHandle, Gates, NewGate};
use tabherd_actors::infra::{Address, Policies};
use tabherd_actors::recording::Recordings;
use tabherd_actors::run::Runs;
use tabherd_actors::services::board::BoardFile;
use tabherd_actors::services::desktop::{OpenDesktop, open_desktop};
use tabherd_actors::settings::LiveSettings;
use tabherd_actors::thread::{SharedTab, Thread, open_shared};
use tabherd_actors::trust::{Trust, TrustScope};
use tabherd_actors::{Call, Payload, Services, SideEffects};
use tabherd_config::text::{cut, exact, quoted};
use tabherd_config::{ErrorCode, Scrubber, ToolError};
use tabherd_protocol::api::approvals::GateView;
use tabherd_protocol::api::runs::RunView;
use tabherd_providers::audit::{Entry, Event};
use tabherd_providers::database::Connections;
use tabherd_providers::dns::Dns;
use tabherd_providers::http::Collection;
use tabherd_providers::models::Models;
use tabherd_providers::outputs::Outputs;
use tokio::time::Instant;
use url::Url;

/// What a handler knows of the call besides its arguments. Most tools are the browser's, so that family is the default.
#[derive(Clone)]
pub struct Context<Family = Browser> {
    services: Arc<Services>,
    family: PhantomData<fn() -> Family>,
    pub caller: Caller,
    /// The scrubber that redacts the reply. A handler widens its scope to wherever it gets text from.
    pub scrubber: Scrubber,
    /// The call as it was made, for a gate to hold.
    pub call: Call,
    pub side_effects: SideEffects,
    /// The time at which the handler is dropped. A wait should end before then, with a reply of its own.
    pub deadline: Instant,
}

impl<Family> Context<Family> {
    pub(crate) fn new(
        services: Arc<Services>,
        caller: Caller,
        scrubber: Scrubber,
        call: Call,
        deadline: Instant,
    ) -> Self {
        let side_effects = SideEffects::default();
        Self { services, family: PhantomData, caller, scrubber, call, side_effects, deadline }
    }

    pub fn settings(&self) -> &LiveSettings {
        &self.services.settings
    }

    pub fn address(&self) -> &Address {
        &self.services.address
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

    pub async fn open_gate(&self, new: NewGate) -> Result<GateHandle, ToolError> {
        gate::open(&self.services.gates, &self.caller, new).await
    }

    /// Opens a gate, and gives the error to reply with. On a yes this call is made again, once, and
    /// finds `payload` through [`Self::allowed`].
    pub async fn ask(&self, question: ApprovalRequest, payload: impl Any + Send + Sync) -> ToolError {
        let new = question.into_gate(self.call.clone(), Payload::new(payload));
        self.open_gate(new).await.map_or_else(|error| error, |gate| gate.pending())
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

impl Context<()> {
    pub(crate) fn for_family<Family>(self) -> Context<Family> {
        let Self { services, caller, scrubber, call, side_effects, deadline, .. } = self;
        Context { services, family: PhantomData, caller, scrubber, call, side_effects, deadline }
    }
}

#[derive(Clone)]
pub enum Browser {}

impl Context<Browser> {
    /// The same, for a further step that the person's yes was not about.
    pub fn without_approval(&self) -> Self {
        Self { call: Call { approval: None, ..self.call.clone() }, ..self.clone() }
    }

    /// The caller's own Thread actor, through which alone its tabs are reached.
    pub fn thread(&self) -> Handle<Thread> {
        self.services.thread_actors.get(self.caller.id)
    }

    pub async fn open_shared(&self, url: &Url, include_image: Option<bool>) -> Result<SharedTab, ToolError> {
        let Services { threads, thread_actors, .. } = &*self.services;
        open_shared(threads, thread_actors, &self.caller, url, include_image).await
    }

    pub fn recordings(&self) -> &Recordings {
        &self.services.recordings
    }

    pub fn outputs(&self) -> &Outputs {
        &self.services.outputs
    }
}

pub enum Computer {}

impl Context<Computer> {
    pub fn desktop(&self) -> Result<Arc<OpenDesktop>, ToolError> {
        open_desktop(&self.services)
    }
}

pub enum Database {}

impl Context<Database> {
    pub fn connections(&self) -> Connections<'_> {
        self.services.connections(&self.caller.grants.project)
    }
}

pub enum Delegation {}

impl Context<Delegation> {
    pub fn runs(&self) -> &Runs {
        &self.services.runs
    }

    pub fn models(&self) -> &Models {
        &self.services.models
    }

    pub fn trust(&self) -> Arc<Trust> {
        self.services.trust.get(&TrustScope::of(&self.caller))
    }

    /// The gate at which a run waits, if it does.
    pub fn gate_of(&self, run: &RunView) -> Option<GateView> {
        self.services.gates.list().into_iter().find(|gate| gate.thread == run.thread)
    }
}

pub enum Http {}

impl Context<Http> {
    pub fn requests(&self) -> Collection<'_> {
        self.services.requests(&self.caller.grants.project)
    }

    pub fn policies(&self) -> &Policies {
        &self.services.policies
    }

    pub fn dns(&self) -> &Dns {
        &self.services.dns
    }

    pub fn outputs(&self) -> Outputs {
        self.services.outputs.scrubbed_by(self.scrubber.clone())
    }
}

/// The task board's tools, and `approval_wait`, since a gate may be a task's.
pub enum Tasks {}

impl Context<Tasks> {
    pub fn board(&self) -> BoardFile<'_> {
        self.services.board(&self.caller.grants.project)
    }

    pub fn gates(&self) -> &Gates {
        &self.services.gates
    }
}
