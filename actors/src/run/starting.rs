//! How a run comes to have an actor: when a thread starts it, and when either restarts.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use actix::prelude::*;
use tabherd_config::{Capability, ErrorCode, RunId, ToolError};
use tabherd_protocol::api::runs::{Narrowing, NewRun, Progress, RunView, Status};

use super::actor::Run;
use super::checked;
use super::journal::{Charter, Journal, Terms};
use super::narrowing::{Parent, narrow};
use super::table::Shared;
use crate::Services;
use crate::framework::Handle;
use crate::profile::TrustScope;
use crate::supervisor::{NewChild, Revoke, Supervisor};
use crate::thread::{Caller, Thread};

/// Bounds the queue, and the tabs that runs at their limit keep.
const MOST_IN_A_THREAD: usize = 32;

pub(super) struct StartRun(pub NewRun);

impl Message for StartRun {
    type Result = Result<Arc<Shared>, ToolError>;
}

impl Handler<StartRun> for Thread {
    /// Atomic, so that the limits hold in a race.
    type Result = AtomicResponse<Self, Result<Arc<Shared>, ToolError>>;

    fn handle(&mut self, StartRun(order): StartRun, _: &mut Context<Self>) -> Self::Result {
        let (services, owner, supervisor) =
            (self.services.clone(), self.caller.clone(), self.supervisor.clone());
        let starts_on_a_page = self.has_tabs();
        let enrolled = async move { enrol(&services, &owner, &supervisor, order, starts_on_a_page).await };
        AtomicResponse::new(Box::pin(enrolled.into_actor(self).map_ok(|run, thread, _| {
            resume(thread);
            run
        })))
    }
}

async fn enrol(
    services: &Services,
    owner: &Caller,
    supervisor: &Handle<Supervisor>,
    order: NewRun,
    starts_on_a_page: bool,
) -> Result<Arc<Shared>, ToolError> {
    let (max_steps, settings) = (checked(&order.goal, order.max_steps)?, services.settings.in_force());
    if let Some(cause) = &settings.broken {
        return Err(ErrorCode::NotAllowed.because(format!("Tabherd's settings cannot be used ({cause}).")));
    }
    let (name, model) = settings.values.model(order.model.as_deref())?;
    let (is_program, limits) = (model.provider.is_program(), &settings.values.runs);
    if !is_program {
        services.models.model(name, model)?;
    }
    let above = owner.run.and_then(|id| services.runs.get(id));
    let depth = services.runs.depth_of(owner) + 1;
    if depth > limits.max_depth {
        return Err(
            ErrorCode::NotAllowed.because("A run here would pass runs.max_depth. Do the work yourself.")
        );
    }
    if let Some(fact) = above.as_ref().and_then(|above| services.runs.exhausted(above.terms.root, limits)) {
        return Err(ErrorCode::NotAllowed.because(fact));
    }
    let asked = order.child.clone().or_else(|| is_program.then(Narrowing::default));
    check_room(services, owner, asked.is_none())?;

    let trust =
        [TrustScope::of(owner), TrustScope::inherited(owner)].map(|truster| services.trust.get(&truster));
    let parent = Parent {
        grants: &owner.grants,
        fences: &owner.fences,
        trusted: trust.iter().flat_map(|trust| &trust.sites).collect(),
        may_delegate: depth < limits.max_depth,
    };
    let narrowed = asked.map(|asked| narrow(&parent, &asked)).transpose()?;
    let grants = narrowed.as_ref().map_or(&owner.grants, |(grants, _)| grants);
    if order.url.is_some() && !grants.can.contains(&Capability::Browser) {
        return Err(ErrorCode::NotAllowed.because("A run needs `browser` to open its start address."));
    }
    if grants.can.iter().any(|capability| capability.uses_browser()) {
        settings.allows(Capability::Browser, &grants.project)?;
    }
    let starts_on_a_page =
        starts_on_a_page && narrowed.is_none() && grants.can.contains(&Capability::Browser);

    let id = RunId(services.run_ids.next().await?);
    let (thread, token) = match narrowed {
        Some((grants, fences)) => {
            let child = NewChild { parent: owner.clone(), run: id, grants, fences };
            let (child, token) = supervisor.send(child).await??;
            (child.id, is_program.then_some(token))
        }
        None => (owner.id, None),
    };
    let run = RunView {
        id,
        agent: owner.agent.clone(),
        owner: owner.id,
        thread,
        parent: owner.run,
        goal: services.scrubber.excerpt(&order.goal, 300),
        model: name.to_owned(),
        status: Status::Queued,
        steps: 0,
        max_steps,
        tokens: 0,
        summary: String::new(),
        url: None,
        sites: Vec::new(),
        screenshot: None,
        recording: None,
        can_continue: false,
        started: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
    };
    let (root, context_bytes) = (above.map_or(id, |above| above.terms.root), model.context_kib << 10);
    let terms = Terms { order, root, depth, is_program, context_bytes, starts_on_a_page };
    let charter = Charter { terms, progress: Progress { run, actions: Vec::new() } };
    if let Err(error) = charter.store(services).await {
        if thread != owner.id {
            drop(supervisor.send(Revoke(thread)).await);
        }
        return Err(error);
    }
    let run = Shared::new(charter);
    *run.token.lock() = token;
    services.runs.insert(run.clone());
    Ok(run)
}

fn check_room(services: &Services, owner: &Caller, in_own_tabs: bool) -> Result<(), ToolError> {
    let unclosed = services.runs.unclosed_of(owner.id);
    if unclosed.len() >= MOST_IN_A_THREAD {
        let fact = format!("This thread has {MOST_IN_A_THREAD} tasks under way or at their limit");
        return Err(ErrorCode::Busy.because(format!("{fact}. Retry when one has ended, or cancel one.")));
    }
    match unclosed.iter().find(|run| in_own_tabs && run.see(|run| run.thread) == owner.id) {
        Some(run) => Err(ErrorCode::Busy.because(format!("{} is using this thread's tabs.", run.id))),
        None => Ok(()),
    }
}

/// Gives each of the thread's runs that can go on an actor, unless it has one.
pub(crate) fn resume(thread: &Thread) {
    for run in thread.services.runs.unclosed_of(thread.caller.id) {
        if run.actor.lock().as_ref().is_some_and(|actor| !actor.has_ended()) {
            continue;
        }
        let (services, owner) = (thread.services.clone(), thread.caller.clone());
        let (shared, supervisor) = (run.clone(), thread.supervisor.clone());
        let actor = thread.me.spawn(run.id, move |me| {
            Run::new(&me, shared.clone(), services.clone(), owner.clone(), supervisor.clone())
        });
        *run.actor.lock() = Some(actor);
    }
}

struct Resume;

impl Message for Resume {
    type Result = ();
}

impl Handler<Resume> for Thread {
    type Result = ();

    fn handle(&mut self, _: Resume, _: &mut Context<Self>) {
        resume(self);
    }
}

/// Takes up the stored runs for which `is_here` holds, and ends each of `threads` that is a child which a
/// crash left without its run.
pub(crate) async fn load(
    services: &Services,
    supervisor: &Handle<Supervisor>,
    threads: Vec<Caller>,
    is_here: impl Fn(&RunView) -> bool,
) -> Result<(), ToolError> {
    for mut charter in Charter::all(services).await? {
        let run = &mut charter.progress.run;
        let id = run.id;
        if services.runs.get(id).is_some() || !is_here(run) {
            continue;
        }
        if services.threads.get(run.owner).is_none() && !run.is_closed() {
            (run.status, run.can_continue) = (Status::Cancelled, false);
            run.summary = "The thread that started it has ended.".to_owned();
            charter.store(services).await?;
            Journal::new(id).delete(services).await?;
        }
        services.runs.insert(Shared::new(charter));
    }
    for thread in threads {
        if thread.run.is_some_and(|id| services.runs.get(id).is_none_or(|run| run.is_closed())) {
            drop(supervisor.send(Revoke(thread.id)).await);
        } else {
            thread.actor().tell(Resume);
        }
    }
    Ok(())
}
