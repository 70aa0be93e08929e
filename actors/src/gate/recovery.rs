//! Closes the gates that a crash left open, in their records and in the audit log.

use std::sync::Arc;

use futures::future::join_all;
use tabherd_config::GateId;
use tabherd_providers::audit::{Entry, Event, Query};
use tabherd_providers::store::StoreError;

use super::Gates;
use super::record::GateRecord;
use crate::caller::Caller;

/// Closes the stored gates of `threads`. Call it before they take calls on this machine, when none has an actor.
pub(crate) async fn close_interrupted(gates: &Arc<Gates>, threads: &[Caller]) {
    for closed in join_all(threads.iter().map(|thread| close_records(gates, thread))).await {
        if let Err(error) = closed {
            tracing::warn!(%error, "an interrupted gate has no closing line in the audit log");
        }
    }
}

async fn close_records(gates: &Arc<Gates>, thread: &Caller) -> Result<(), StoreError> {
    for (key, stored) in gates.infra.records.list::<GateRecord>(format!("{}/", thread.id)).await? {
        let Some(id) = key.rsplit('/').next().and_then(|number| number.parse().ok()) else { continue };
        let (verdict, closed) = match stored {
            GateRecord::Open | GateRecord::OpenRequest => {
                ("withdrawn", GateRecord::Refused { text: stored.reply().to_string() })
            }
            GateRecord::Running => ("outcome_unknown", GateRecord::Interrupted),
            _ => continue,
        };
        gates.infra.records.put(key, &closed).await?;
        // Searching the log can take seconds, which the thread need not wait for.
        tokio::spawn(audit(gates.clone(), thread.clone(), GateId(id), verdict));
    }
    Ok(())
}

/// Writes the closing entry. A record holds no text from a page, so that is copied from the gate's last entry.
async fn audit(gates: Arc<Gates>, thread: Caller, id: GateId, verdict: &'static str) {
    let (event, approval) = (Some(Event::Gate), Some(id));
    let query = Query { event, thread: Some(thread.id), approval, limit: Some(1), ..Query::default() };
    let last = gates.infra.audit.find(query).await.ok().and_then(|mut found| found.pop());
    // A daemon that is stopped in good order writes the line itself.
    if last.as_ref().is_some_and(|last| last.verdict != "opened" && !last.verdict.starts_with("allowed")) {
        return;
    }
    gates.infra.audit.record(Entry {
        approval,
        verdict: verdict.to_owned(),
        by: None,
        note: Some("Tabherd restarted".to_owned()),
        ..last.unwrap_or_else(|| Entry::new(Event::Gate, &thread.agent, thread.id, "unknown", verdict))
    });
}
