//! Tells others what happens to a gate, a task's included: the audit log, the metrics, the operator
//! and the agent.

use serde_json::{Value, json};
use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, ErrorDetail, GateId, ThreadId, ToolError};
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tabherd_providers::audit::{Entry, Event};

use super::request::MAX_SUMMARY_BYTES;
use super::{Decider, GateEvent, Gates};
use crate::notices::{EventType, Notice, Storing};

/// How much of the summary the agent is told. It knows what it asked for, and pays for each byte.
const MAX_PENDING_BYTES: usize = 160;

/// The start of the subjects that the events of calls' gates are owed as, and those of tasks' gates.
const CALLS: &str = "gate/";
const TASKS: &str = "task/";
const OPENED: &str = "opened";
const CLOSED: &str = "closed";

fn subject(gate: &GateView, what: &str) -> String {
    let kind = if gate.kind == GateKind::Task { TASKS } else { CALLS };
    format!("{kind}{}/{}/{what}", gate.thread, gate.id)
}

/// To be called before a gate is stored. After a crash, webhooks then hear that it opened, and that it was withdrawn.
pub async fn owe_opening(gates: &Gates, gate: &GateView) {
    let (notices, opened) = (&gates.infra.notices, subject(gate, OPENED));
    tokio::join!(
        biased;
        notices.owe(EventType::ApprovalOpened, &opened, || opening(gates, gate)),
        owe_closing(gates, gate, &GateEvent::Interrupt),
    );
}

/// Sets how webhooks hear that a gate closed, if a crash comes before [`resolved`].
pub async fn owe_closing(gates: &Gates, gate: &GateView, event: &GateEvent) {
    if let Some(entry) = closing_entry(gate, event) {
        gates.infra.notices.owe(EventType::ApprovalClosed, &subject(gate, CLOSED), || closing(&entry)).await;
    }
}

/// For a gate that was not opened after all, or that someone else has closed.
pub async fn cancel_owed(gates: &Gates, gate: &GateView) {
    for what in [OPENED, CLOSED] {
        gates.infra.notices.cancel(&subject(gate, what)).await;
    }
}

/// Sends the events that a crash has left owed, of tasks' gates or of calls'. `is_open` says whether a gate still
/// is, or `None` if its events are not this caller's to send.
pub async fn resend_owed(gates: &Gates, of_tasks: bool, is_open: impl Fn(ThreadId, GateId) -> Option<bool>) {
    let (notices, kind) = (&gates.infra.notices, if of_tasks { TASKS } else { CALLS });
    let is_due = |name: &str| {
        let mut parts = name.split('/');
        let is_open = is_open(parts.next()?.parse().ok()?, parts.next()?.parse().ok()?)?;
        Some(!is_open || parts.next()? == OPENED)
    };
    let mut owed = notices.owed(kind).await.unwrap_or_default();
    owed.retain(|name| is_due(name) == Some(true));
    owed.sort_by_key(|name| name.ends_with(CLOSED));
    notices.resend(owed.iter().map(|name| format!("{kind}{name}")).collect());
}

fn opening(gates: &Gates, gate: &GateView) -> Value {
    let mut data = json!(gate);
    data["console_url"] = console_url(gates, gate.id).into();
    data
}

fn closing(Entry { approval, agent, thread, what, verdict, by, note, .. }: &Entry) -> Value {
    json!({"id": approval, "kind": what, "agent": agent, "thread": thread, "verdict": verdict, "by": by, "note": note})
}

/// Audits a new gate, and notifies the operator.
pub fn opened(gates: &Gates, gate: &GateView) {
    opened_quietly(gates, gate);
    let (id, console) = (gate.id, console_url(gates, gate.id));
    let schedule = gate.task.as_ref().and_then(|task| task.schedule.as_ref());
    let who = schedule.map_or(gate.agent.to_string(), |name| format!("the schedule {name}"));
    let (need, answer) = match gate.kind {
        GateKind::Question => ("has a question", format!("answer {id} TEXT")),
        _ => ("needs your approval", format!("allow {id}")),
    };
    let mut lines = vec![
        excerpt(&gate.summary, MAX_SUMMARY_BYTES),
        gate.url.clone(),
        format!("Answer with: tabherd approvals {answer}, or: tabherd approvals deny {id}"),
        format!("Or in the console: {console}"),
    ];
    lines.retain(|line| !line.is_empty());
    gates.infra.notices.notify(Notice { title: format!("Tabherd: {who} {need}"), lines });
    gates
        .infra
        .notices
        .publish(EventType::ApprovalOpened, Some(subject(gate, OPENED)), || opening(gates, gate));
}

/// Audits a new gate that an earlier one's yes answers.
pub(super) fn opened_quietly(gates: &Gates, gate: &GateView) {
    gates.infra.metrics.count_gate("opened");
    gates.infra.audit.record(entry(gate, "opened"));
}

/// Audits the event that an open gate has taken, and announces it. The held call has an entry of its own.
pub fn resolved(gates: &Gates, gate: &GateView, event: &GateEvent) -> Storing {
    let Some(entry) = closing_entry(gate, event) else { return Storing::default() };
    let storing = match event {
        GateEvent::Decide(_, Decider::Gate(_)) => Storing::default(),
        _ => gates
            .infra
            .notices
            .publish(EventType::ApprovalClosed, Some(subject(gate, CLOSED)), || closing(&entry)),
    };
    gates.infra.metrics.count_gate(verdict_of(event));
    // The answer to a question is typed text, such as a code.
    let is_answer = gate.kind == GateKind::Question && matches!(event, GateEvent::Decide(..));
    gates.infra.audit.record(Entry { note: entry.note.filter(|_| !is_answer), ..entry });
    storing
}

fn verdict_of(event: &GateEvent) -> &'static str {
    match event {
        GateEvent::Decide(decision, _) => decision.answer.verdict(),
        GateEvent::TimeOut => "timed_out",
        _ => "withdrawn",
    }
}

/// `None` for an event that closes no open gate.
fn closing_entry(gate: &GateView, event: &GateEvent) -> Option<Entry> {
    let (by, note) = match event {
        GateEvent::Decide(decision, by) => {
            let by = match by {
                Decider::Operator => "operator".to_owned(),
                Decider::Client(_) => "client".to_owned(),
                Decider::Gate(earlier) => earlier.to_string(),
            };
            (Some(by), decision.note.as_deref())
        }
        GateEvent::Withdraw(reason) => (None, Some(*reason)),
        GateEvent::TimeOut | GateEvent::Interrupt => (None, None),
        GateEvent::Finish(_) => return None,
    };
    Some(Entry { by, note: note.map(str::to_owned), ..entry(gate, verdict_of(event)) })
}

/// The summary stays out, since it shows what was typed into a form, and so does a model's question.
fn entry(gate: &GateView, verdict: &str) -> Entry {
    let subject = if gate.kind == GateKind::Question { "get an answer" } else { gate.subject.as_str() };
    Entry {
        subject: Some(subject.to_owned()),
        effect: Some(gate.effect),
        tab: gate.tab,
        url: Some(gate.url.clone()).filter(|url| !url.is_empty()),
        approval: Some(gate.id),
        ..Entry::new(Event::Gate, &gate.agent, gate.thread, &gate.kind.to_string(), verdict)
    }
}

/// The `approval_pending` error that a held call is answered with.
pub(super) fn pending(gates: &Gates, gate: &GateView) -> ToolError {
    let GateView { id, summary, kind, tab, .. } = gate;
    let summary = excerpt(summary.trim_end_matches('.'), MAX_PENDING_BYTES);
    let is_withdrawable = tab.is_some() && *kind != GateKind::Request;
    let rule = if is_withdrawable { "; another action in this tab withdraws it" } else { "" };
    let fact = match kind {
        GateKind::Handoff => "A person has been asked to take over",
        GateKind::Question => "A person has been asked",
        _ => "Held for a person's approval",
    };
    let held = ErrorCode::ApprovalPending.because(format!("{fact}: {summary}. Call approval_wait{rule}."));
    awaiting(gates, *id, held)
}

/// Adds to `error` the gate that holds its call, and where a person answers that.
pub fn awaiting(gates: &Gates, id: GateId, error: ToolError) -> ToolError {
    error.with(ErrorDetail::Approval(id)).with(ErrorDetail::Note(format!(
        "only a person may answer, at {} or with `tabherd approvals watch`",
        console_url(gates, id)
    )))
}

/// The gate's page in the console. The address alone lets no one in.
fn console_url(gates: &Gates, id: GateId) -> String {
    format!("{}/#/approvals/{id}", gates.infra.address.public_url())
}
