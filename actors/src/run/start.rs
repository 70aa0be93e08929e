//! How a run comes to have an actor: when a thread starts it, and when either restarts.

use std::sync::Arc;

use secrecy::SecretString;
use tabherd_config::{Capability, ErrorCode, Grants, RunId, SitePattern, ToolError, invalid};
use tabherd_protocol::api::runs::{FlowStatus, Narrowing, NewRun, Progress, RunView, Status, Usage};

use super::actor::Run;
use super::child_grants::{Parent, narrow};
use super::journal::{Journal, RunRecord, RunSpec};
use super::registry::RunState;
use super::{RunRef, Runs, brief, check, files, flow, follow_up, message};
use crate::activity::now_millis;
use crate::caller::{Caller, Revoke};
use crate::framework::{Handle, Managed, Recipient, messages};
use crate::trust::TrustScope;

/// Bounds the queue, and the tabs that runs at their limit keep.
const MAX_PER_THREAD: usize = 32;

/// Asks a Thread for a run of its own.
pub(crate) struct StartRun {
    pub order: NewRun,
    /// The run of the thread's that it is a follow-up to.
    pub follows: Option<RunRef>,
}

/// Asks a Thread to [`resume`] its runs.
pub(crate) struct Resume;

/// A thread for a run to work in. The grants have been narrowed already.
pub(crate) struct NewChild {
    pub parent: Caller,
    pub run: RunId,
    pub grants: Grants,
    pub fences: Vec<Vec<SitePattern>>,
    /// Those of the run that it follows.
    pub tabs: follow_up::Tabs,
}

messages! {
    StartRun => Result<RunRef, ToolError>,
    Resume => (),
    NewChild => Result<(Caller, SecretString), ToolError>,
}

/// Starts and ends the child threads that runs work in.
#[derive(Clone)]
pub(crate) struct ChildThreads {
    pub start: Recipient<NewChild>,
    pub revoke: Recipient<Revoke>,
}

pub(crate) async fn register(
    runs: &Runs,
    owner: &Caller,
    children: &ChildThreads,
    StartRun { mut order, follows }: StartRun,
    starts_on_a_page: bool,
) -> Result<RunRef, ToolError> {
    let (former, sealed, outputs) = (follows.map(|run| run.0), &runs.infra.sealed, &runs.infra.outputs);
    let (max_steps, settings) = (check(&mut order).await?, runs.infra.settings.in_force());
    order.memory.take_if(|_| owner.schedule.is_none());
    let mut tabs = follow_up::Tabs::new();
    if let Some(former) = &former {
        tabs = follow_up::tabs_of(former, sealed).await?;
        order = follow_up::order(former, order, outputs).await;
    }
    let inputs = files::find_inputs(outputs, owner.id, &mut order.files).await?;
    if let Some(cause) = &settings.broken {
        return Err(ErrorCode::NotAllowed.because(format!("Tabherd's settings cannot be used ({cause}).")));
    }
    let flow = flow::check(&runs.infra, &owner.grants.project, &order).await?;
    let model = settings.values.model(order.model.as_deref()).and_then(|(name, model)| {
        if !model.provider.is_program() {
            runs.infra.models.model(name, model)?;
        }
        Ok((name, model.provider.is_program(), model.context_kib << 10))
    });
    let (name, is_program, context_bytes) = match (model, flow.as_ref().map(|flow| flow.status)) {
        (Ok((_, true, _)), Some(_)) => return Err(invalid("A flow needs a model, not a coding agent.")),
        // A replay misses its model only if it comes to need it.
        (Err(_), Some(FlowStatus::Replayed)) if order.model.is_none() => ("default", false, usize::MAX),
        (model, _) => model?,
    };
    let withheld = owner.secrets().exposed();
    if is_program && !withheld.is_empty() {
        return Err(invalid("Secrets cannot be kept from a coding agent. Use a model."));
    }
    let limits = &settings.values.runs;
    let above = owner.run.and_then(|id| runs.get(id));
    let depth = runs.depth_of(owner) + 1;
    if depth > limits.max_depth {
        return Err(
            ErrorCode::NotAllowed.because("A run here would pass runs.max_depth. Do the work yourself.")
        );
    }
    if let Some(fact) = above.as_ref().and_then(|above| runs.exhausted(above.terms.root, limits)) {
        return Err(ErrorCode::NotAllowed.because(fact));
    }
    let asked = order.child.clone().or_else(|| is_program.then(Narrowing::default));
    check_room(runs, owner, asked.is_none())?;

    let trust =
        [TrustScope::of(owner), TrustScope::inherited(owner)].map(|scope| runs.infra.trust.get(&scope));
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

    let id = RunId(runs.ids.next().await?);
    let (thread, token) = match narrowed {
        Some((grants, fences)) => {
            let child = NewChild { parent: owner.clone(), run: id, grants, fences, tabs };
            let (child, token) = children.start.send(child).await??;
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
        goal: runs.infra.scrubber.excerpt(&brief::shown_goal(&order), 300),
        schedule: owner.schedule.as_ref().filter(|_| order.memory.is_some()).map(|it| it.name.clone()),
        messages: Vec::new(),
        model: name.to_owned(),
        status: Status::Queued,
        steps: 0,
        max_steps,
        tokens: 0,
        usage: Usage::default(),
        summary: String::new(),
        result: None,
        vars: brief::shown_vars(&order.vars)
            .iter()
            .map(|(name, value)| (name.clone(), runs.infra.scrubber.scrub(value).into()))
            .collect(),
        flow,
        files: Vec::new(),
        notes: Vec::new(),
        url: None,
        sites: Vec::new(),
        screenshot: None,
        recording: None,
        can_continue: false,
        ended_at_gate: false,
        started: now_millis(),
        ended: None,
    };
    let root = above.map_or(id, |above| above.terms.root);
    let first_order = former.as_ref().map(|former| Box::new(former.terms.first_order().clone()));
    let terms =
        RunSpec { order, root, depth, is_program, context_bytes, starts_on_a_page, first_order, withheld };
    let record = RunRecord { terms, progress: Progress { run, actions: Vec::new() } };
    let stored = async {
        for input in inputs.into_iter().filter(|_| thread != owner.id) {
            outputs.copy(input, thread).await?;
        }
        if let Some(former) = &former {
            follow_up::inherit_journal(former, Journal::new(id), &record.terms.order, max_steps, sealed)
                .await?;
        }
        record.store(sealed).await
    };
    if let Err(error) = stored.await {
        if thread != owner.id {
            drop(children.revoke.send(Revoke(thread)).await);
        }
        return Err(error);
    }
    if let Some(former) = former {
        former.forget_history(sealed).await;
    }
    let run = RunState::new(record, false);
    *run.token.lock() = token;
    runs.insert(run.clone());
    Ok(RunRef(run))
}

fn check_room(runs: &Runs, owner: &Caller, in_own_tabs: bool) -> Result<(), ToolError> {
    let unclosed = runs.unclosed_of(owner.id);
    if unclosed.len() >= MAX_PER_THREAD {
        let fact = format!("This thread has {MAX_PER_THREAD} tasks under way or at their limit");
        return Err(ErrorCode::Busy.because(format!("{fact}. Retry when one has ended, or cancel one.")));
    }
    match unclosed.iter().find(|run| in_own_tabs && run.view_with(|run| run.thread) == owner.id) {
        Some(run) => Err(ErrorCode::Busy.because(format!("{} is using this thread's tabs.", run.id))),
        None => Ok(()),
    }
}

/// Gives each of the thread's runs that can go on an actor, unless it has one.
pub(crate) fn resume(
    runs: &Arc<Runs>,
    thread: &Handle<impl Managed>,
    owner: &Caller,
    children: &ChildThreads,
) {
    for run in runs.unclosed_of(owner.id) {
        if run.actor.borrow().as_ref().is_some_and(|actor| !actor.has_ended()) {
            continue;
        }
        let (runs, owner) = (runs.clone(), owner.clone());
        let (shared, revoke) = (run.clone(), children.revoke.clone());
        let actor = thread.spawn(run.id, move |me| {
            Run::new(&me, shared.clone(), runs.clone(), owner.clone(), revoke.clone())
        });
        run.actor.send_replace(Some(actor));
    }
}

/// Takes up the stored runs for which `is_here` holds, and ends each of `threads` that is a child which a
/// crash left without its run.
pub(crate) async fn load(
    runs: &Runs,
    revoke: &Recipient<Revoke>,
    threads: Vec<Caller>,
    is_here: impl Fn(&RunView) -> bool,
) -> Result<(), ToolError> {
    // A run that goes on may need a saved key.
    runs.infra.vault.load_scrubber().await?;
    let owed = runs.infra.notices.owed(message::ENDS).await?;
    for mut record in RunRecord::all(&runs.infra.sealed).await? {
        let run = &mut record.progress.run;
        let id = run.id;
        if runs.get(id).is_some() || !is_here(run) {
            continue;
        }
        if runs.threads.get(run.owner).is_none() && !run.is_closed() {
            (run.status, run.can_continue) = (Status::Cancelled, false);
            run.summary = "The thread that started it has ended.".to_owned();
            message::owe_end(&runs.infra, run).await;
            record.store(&runs.infra.sealed).await?;
            message::publish_end(&runs.infra, &record.progress.run);
            Journal::new(id).delete(&runs.infra.sealed).await;
        } else if run.status.is_over() && owed.contains(&id.to_string()) {
            message::publish_end(&runs.infra, run);
        }
        runs.insert(RunState::new(record, true));
    }
    for thread in threads {
        if thread.run.is_some_and(|id| runs.get(id).is_none_or(|run| run.is_closed())) {
            drop(revoke.send(Revoke(thread.id)).await);
        } else {
            (runs.resume)(thread.id).tell(Resume);
            thread.runs_loaded().cancel();
        }
    }
    Ok(())
}
