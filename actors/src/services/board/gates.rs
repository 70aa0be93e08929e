//! Task gates. They are part of the board and have no actor, so they never time out and outlast their
//! thread and the daemon. They hold no call: a yes only makes the task ready.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use itertools::Itertools;
use sha2::{Digest, Sha256};
use tabherd_config::text::excerpt;
use tabherd_config::{AgentName, Effect, ErrorCode, ErrorDetail, GateId, ProjectName, ThreadId, ToolError};
use tabherd_protocol::Note;
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tabherd_providers::store::StoreError;
use tokio::time::{Instant, timeout_at};

use super::document::{Board, Consent, Task, TaskId};
use super::entry::SharedTask;
use super::{Author, BoardFile};
use crate::Services;
use crate::gate::{self, Answer, Decider, Decision, GateEvent, report};

/// How soon those who wait learn of an edit by hand, or of an answer on another node.
pub const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Tells which gate ids are good. An id is good for one task as it read when the id was given, among
/// the ids of one store, so a task that is edited, copied or brought from elsewhere gets another.
struct GateIdCheck(Sha256);

impl GateIdCheck {
    async fn of(BoardFile { services, project }: BoardFile<'_>) -> Result<Self, StoreError> {
        const KEY: &str = "board/salt";
        let store = services.records.store();
        loop {
            if let Some(salt) = store.get(KEY).await? {
                return Ok(Self(Sha256::new_with_prefix(salt).chain_update(project.as_str())));
            }
            store.compare_and_swap(KEY, None, Some(rand::random::<[u8; 16]>().to_vec())).await?;
        }
    }

    fn mark(&self, task: &Task, gate: GateId) -> String {
        let shown = serde_json::json!([gate, task.id, task.terms()]).to_string();
        self.0.clone().chain_update(shown).finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn lacks_id(&self, task: &Task) -> bool {
        let is_good = |id| task.approval.as_ref().is_some_and(|gate| gate.mark == self.mark(task, id));
        task.is_asking() && !task.gate_id().is_some_and(is_good)
    }
}

/// Puts before a person each task that asks and has no good id.
pub(super) async fn open(file: BoardFile<'_>, board: &Board) -> Result<(), ToolError> {
    let BoardFile { services, project } = file;
    if !board.tasks.iter().any(|task| task.is_asking()) {
        return Ok(());
    }
    let marker = GateIdCheck::of(file).await?;
    let (mut ids, mut planned) = (Vec::new(), Vec::new());
    for task in board.tasks.iter().filter(|task| marker.lacks_id(task)) {
        let (id, mut task) = (GateId(services.gates.ids.next().await?), Task::clone(task));
        task.approval.get_or_insert_default().id = Some(id);
        ids.push(id);
        planned.extend(view(file, &task));
    }
    if ids.is_empty() {
        return Ok(());
    }
    join_all(planned.iter().map(|view| report::owe_opening(&services.gates, view))).await;
    let opened = services.project_files.change(project, |board: &mut Board| {
        let lacking = board.tasks.iter_mut().filter(|task| marker.lacks_id(task)).map(SharedTask::edit);
        let opened = lacking.zip(&ids).filter_map(|(task, &id)| {
            let mark = marker.mark(task, id);
            let gate = task.approval.get_or_insert_default();
            (gate.id, gate.mark) = (Some(id), mark);
            view(file, task)
        });
        Ok(opened.collect::<Vec<_>>())
    });
    let opened = opened.await;
    let made = opened.as_deref().unwrap_or_default();
    made.iter().for_each(|view| report::opened(&services.gates, view));
    // Another reader of the board may have come first.
    for view in planned.iter().filter(|view| made.iter().all(|made| made.id != view.id)) {
        report::cancel_owed(&services.gates, view).await;
    }
    opened.map(drop)
}

/// Sends the events of task gates that a crash has left owed.
pub(crate) async fn resend_owed(services: &Services) {
    if services.settings.values().webhooks.is_empty() {
        return;
    }
    // A board that cannot be read may have any gate.
    let Ok(boards) = open_on_all_boards(services).await.into_iter().collect::<Result<Vec<_>, _>>() else {
        return;
    };
    let is_open = |_, id| Some(boards.iter().flat_map(|(_, gates)| gates).any(|gate| gate.id == id));
    report::resend_owed(&services.gates, true, is_open).await;
}

/// Audits the gates that were open on the board `before` an edit, and are not `after` it.
pub(super) fn report_withdrawn(file: BoardFile, before: &Board, after: &Board) {
    let standing: HashSet<_> = after.tasks.iter().filter_map(|task| task.gate_id()).collect();
    let gone =
        |task: &&SharedTask| task.is_asking() && task.gate_id().is_some_and(|id| !standing.contains(&id));
    for view in before.tasks.iter().filter(gone).filter_map(|task| view(file, task)) {
        report::resolved(
            &file.services.gates,
            &view,
            &GateEvent::Withdraw("its task was changed or deleted"),
        );
    }
}

fn view(BoardFile { services, project }: BoardFile, task: &Task) -> Option<GateView> {
    let clean = |text: &str| services.scrubber.excerpt(text, gate::MAX_DETAIL_BYTES);
    let after = task.depends_on.iter().join(", ");
    let values = [("description", clean(&task.description)), ("depends on", after)];
    let values: Vec<_> = (values.into_iter().filter(|(_, value)| !value.is_empty()))
        .map(|(name, value)| [name.to_owned(), value])
        .collect();
    let archived = if task.archived { "archived " } else { "" };
    let subject = format!("start the {archived}task {} of {project}: \"{}\"", task.id, clean(&task.title));
    let asker = task.approval.as_ref()?.asked_by.as_ref();
    Some(GateView {
        id: task.gate_id()?,
        kind: GateKind::Task,
        effect: Effect::Other,
        repeatable: false,
        task: None,
        reason: None,
        agent: asker.map_or_else(|| AgentName::of_project(project), |asker| asker.agent.clone()),
        thread: asker.map_or(ThreadId(0), |asker| asker.thread),
        tab: None,
        url: format!("{}/#/tasks/{project}/{}", services.address.public_url(), task.id),
        summary: gate::Summary::with_values(subject.clone(), &values).to_string(),
        headline: subject.clone(),
        form: None,
        summary_has_values: true,
        subject,
        values,
        changes: Vec::new(),
        picture: None,
        reads_only: None,
        expires: None,
    })
}

/// The open gates of each project's board, or why that cannot be read.
pub(crate) async fn open_on_all_boards(
    services: &Services,
) -> Vec<Result<(ProjectName, Vec<GateView>), ToolError>> {
    let projects = match services.project_files.projects::<Board>().await {
        Ok(projects) => projects,
        Err(error) => return vec![Err(error.into())],
    };
    let each = projects.into_iter().map(async |project| {
        let file = services.board(&project);
        let board = file.read().await?;
        let open =
            board.tasks().filter(|task| task.is_asking()).filter_map(|task| view(file, task)).collect();
        Ok((project, open))
    });
    join_all(each).await
}

/// Answers a task's gate, and returns once that is stored.
pub(crate) async fn decide(
    file: BoardFile<'_>,
    gate: &GateView,
    decision: Decision,
) -> Result<(), ToolError> {
    let BoardFile { services, project } = file;
    let (id, decision) = (gate.id, decision.checked(gate, &services.scrubber)?);
    let state = if decision.answer == Answer::Allow { Consent::Allowed } else { Consent::Denied };
    let marker = GateIdCheck::of(file).await?;
    let event = GateEvent::Decide(decision.clone(), Decider::Operator);
    report::owe_closing(&services.gates, gate, &event).await;
    let answered = services.project_files.change(project, |board: &mut Board| {
        let is_it = |task: &Task| task.is_asking() && task.gate_id() == Some(id) && !marker.lacks_id(task);
        let gone = || ErrorCode::NotFound.because(format!("{id} has just closed, and takes no answer"));
        let task = board.tasks.iter_mut().find(|task| is_it(task)).ok_or_else(gone)?.edit();
        let stored = task.approval.get_or_insert_default();
        (stored.state, stored.note) = (state, decision.note.clone());
        let words = decision.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        task.record(Author::Operator, format_args!("{} it{words}", decision.answer.verdict()));
        Ok(())
    });
    if let Err(error) = answered.await {
        report::cancel_owed(&services.gates, gate).await;
        return Err(error);
    }
    report::resolved(&services.gates, gate, &event);
    services.audit.flush().await;
    Ok(())
}

/// The board once that task needs no yes, or has one. Otherwise `denied`, or at `until` `approval_pending`.
pub async fn wait(file: BoardFile<'_>, id: &TaskId, until: Instant) -> Result<Arc<Board>, ToolError> {
    let mut changes = file.services.project_files.subscribe();
    loop {
        let board = file.read().await?;
        let task = board.task(id)?;
        if !task.is_held() {
            return Ok(board);
        }
        if !task.is_asking() {
            let no = format!("The person said no to {id}. Do not do it another way.");
            let mut no = ErrorCode::Denied.because(no).with(ErrorDetail::Task(id.to_string()));
            let note = task.approval.as_ref().and_then(|gate| gate.note.as_deref());
            let note = note.map(|note| Note::FromPerson(excerpt(note, gate::MAX_NOTE_BYTES)));
            no.details.extend(note.map(|note| ErrorDetail::Note(note.to_string())));
            return Err(no);
        }
        if let Some(gate) = task.gate_id().filter(|_| Instant::now() >= until) {
            let pending = ErrorCode::ApprovalPending.because(format!(
                "No one has answered for {id} yet, and its gate never times out. Call tasks_wait again, or do \
                 other work meanwhile."
            ));
            let pending = pending.with(ErrorDetail::Task(id.to_string()));
            return Err(report::awaiting(&file.services.gates, gate, pending));
        }
        drop(timeout_at(until.min(Instant::now() + POLL_INTERVAL), changes.changed()).await);
    }
}
