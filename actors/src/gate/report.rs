//! Tells others what happens to a gate, a task's included: the audit log, the metrics, the operator
//! and the agent.

use serde_json::json;
use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, ErrorDetail, GateId, ToolError};
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tabherd_providers::audit::{Entry, Event};

use super::request::MAX_SUMMARY_BYTES;
use super::{Decider, GateEvent, Gates};
use crate::infra::Infra;
use crate::notices::{EventType, Notice};

/// How much of the summary the agent is told. It knows what it asked for, and pays for each byte.
const MAX_PENDING_BYTES: usize = 160;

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
    let words = Notice { title: format!("Tabherd: {who} {need}"), lines };
    gates.infra.notices.publish(EventType::ApprovalOpened, Some(words), || {
        let mut data = json!(gate);
        data["console_url"] = console.into();
        data
    });
}

/// Audits a new gate that an earlier one's yes answers.
pub(super) fn opened_quietly(gates: &Gates, gate: &GateView) {
    gates.infra.metrics.count_gate("opened");
    gates.infra.audit.record(entry(gate, "opened"));
}

/// Audits the event that an open gate has taken, and announces it. The held call has an entry of its own.
pub fn resolved(gates: &Gates, gate: &GateView, event: &GateEvent) {
    let (verdict, by, note) = match event {
        GateEvent::Decide(decision, by) => {
            let by = match by {
                Decider::Operator => "operator".to_owned(),
                Decider::Client(_) => "client".to_owned(),
                Decider::Gate(earlier) => earlier.to_string(),
            };
            (decision.answer.verdict(), Some(by), decision.note.as_deref())
        }
        GateEvent::TimeOut => ("timed_out", None, None),
        GateEvent::Withdraw(reason) => ("withdrawn", None, Some(*reason)),
        GateEvent::Interrupt => ("withdrawn", None, None),
        GateEvent::Finish(_) => return,
    };
    let entry = Entry { by, note: note.map(str::to_owned), ..entry(gate, verdict) };
    if !matches!(event, GateEvent::Decide(_, Decider::Gate(_))) {
        closed(&gates.infra, &entry);
    }
    gates.infra.metrics.count_gate(verdict);
    // The answer to a question is typed text, such as a code.
    let is_answer = gate.kind == GateKind::Question && matches!(event, GateEvent::Decide(..));
    gates.infra.audit.record(Entry { note: entry.note.filter(|_| !is_answer), ..entry });
}

/// Tells webhooks of a gate's closing entry.
pub(super) fn closed(infra: &Infra, Entry { approval, agent, thread, what, verdict, by, note, .. }: &Entry) {
    infra.notices.publish(EventType::ApprovalClosed, None, || {
        json!({"id": approval, "kind": what, "agent": agent, "thread": thread, "verdict": verdict, "by": by, "note": note})
    });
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
