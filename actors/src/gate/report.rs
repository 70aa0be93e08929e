//! Tells others what happens to a gate, a task's included: the audit log, the metrics, the operator
//! and the agent.

use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, ErrorDetail, GateId, ToolError};
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tabherd_providers::audit::{Entry, Event};
use tabherd_providers::notify::{self, Notice};

use super::request::MAX_SUMMARY_BYTES;
use super::{Decider, GateEvent, Gates};

/// How much of the summary the agent is told. It knows what it asked for, and pays for each byte.
const MAX_PENDING_BYTES: usize = 160;

/// Audits a new gate, and notifies the operator.
pub fn opened(gates: &Gates, gate: &GateView) {
    audit(gates, gate, "opened", None, None);
    let answer = format!("Answer with: tabherd approvals allow {0}, or: tabherd approvals deny {0}", gate.id);
    let console = format!("Or in the console: {}", console_url(gates, gate.id));
    let notice = Notice {
        title: format!("Tabherd: {} needs your approval", gate.agent),
        lines: vec![excerpt(&gate.summary, MAX_SUMMARY_BYTES), gate.url.clone(), answer, console],
    };
    let settings = gates.infra.settings.values();
    tokio::spawn(async move { notify::send(&settings.approvals, &notice).await });
}

/// Audits the event that an open gate has taken. The held call has an entry of its own.
pub fn resolved(gates: &Gates, gate: &GateView, event: &GateEvent) {
    let (verdict, by, note) = match event {
        GateEvent::Decide(decision, by) => {
            let by = if *by == Decider::Operator { "operator" } else { "client" };
            (decision.answer.verdict(), Some(by), decision.note.as_deref())
        }
        GateEvent::TimeOut => ("timed_out", None, None),
        GateEvent::Withdraw(reason) => ("withdrawn", None, Some(*reason)),
        GateEvent::Interrupt => ("withdrawn", None, None),
        GateEvent::Finish(_) => return,
    };
    audit(gates, gate, verdict, by, note);
}

fn audit(gates: &Gates, gate: &GateView, verdict: &'static str, by: Option<&str>, note: Option<&str>) {
    gates.infra.metrics.count_gate(verdict);
    // The summary stays out: it shows what was typed into a form.
    gates.infra.audit.record(Entry {
        subject: Some(gate.subject.clone()),
        effect: Some(gate.effect),
        tab: gate.tab,
        url: Some(gate.url.clone()),
        approval: Some(gate.id),
        by: by.map(str::to_owned),
        note: note.map(str::to_owned),
        ..Entry::new(Event::Gate, &gate.agent, gate.thread, &gate.kind.to_string(), verdict)
    });
}

/// The `approval_pending` error that a held call is answered with.
pub(super) fn pending(gates: &Gates, gate: &GateView) -> ToolError {
    let GateView { id, summary, kind, tab, .. } = gate;
    let summary = excerpt(summary.trim_end_matches('.'), MAX_PENDING_BYTES);
    let is_withdrawable = tab.is_some() && *kind != GateKind::Request;
    let rule = if is_withdrawable { "; another action in this tab withdraws it" } else { "" };
    let fact = match kind {
        GateKind::Handoff => "A person has been asked to take over",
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
