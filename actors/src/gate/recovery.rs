//! Sees to the gates that a restart left open: it opens an unattended run's again, and closes the rest in
//! their records and in the audit log.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use futures::future::join_all;
use tabherd_config::{GateId, ToolError};
use tabherd_protocol::api::approvals::GateView;
use tabherd_providers::audit::{Entry, Event, Query};
use tabherd_providers::store::StoreError;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::actor::Gate;
use super::parking::StoredGate;
use super::record::{self, GateRecord};
use super::request::save_picture;
use super::stage::Stage;
use super::{Gates, report};
use crate::Call;
use crate::caller::Caller;
use crate::infra::Infra;

/// Closes the stored gates of `threads`. Call it before they take calls on this machine, when none has an actor.
pub(crate) async fn close_interrupted(gates: &Arc<Gates>, threads: &[Caller]) {
    let mut still_open = Vec::new();
    for closed in join_all(threads.iter().map(|thread| close_records(gates, thread))).await {
        match closed {
            Ok(open) => still_open.extend(open),
            Err(error) => tracing::warn!(%error, "an interrupted gate has no closing line in the audit log"),
        }
    }
    let is_open = |thread, id| threads.iter().any(|it| it.id == thread).then(|| still_open.contains(&id));
    report::resend_owed(gates, false, is_open).await;
}

/// Opens the stored gates of a run's thread again, parked. Call it before the run goes on.
pub(crate) async fn reopen(gates: &Arc<Gates>, thread: &Caller) -> Result<(), ToolError> {
    let Infra { sealed, records, home, .. } = &*gates.infra;
    for id in StoredGate::ids(sealed, thread.id).await?.into_iter().filter(|&id| !gates.knows(id)) {
        let is_open = matches!(records.get(record::key(thread.id, id)).await?, Some(GateRecord::Stored));
        let Some(stored) = StoredGate::load(sealed, thread.id, id).await?.filter(|_| is_open) else {
            StoredGate::delete(sealed, thread.id, id).await;
            continue;
        };
        // Its run ended just before a crash, and this is a later one.
        if stored.view.task.as_ref().map(|task| task.id) != gates.task_of(thread.id).map(|task| task.id) {
            discard(gates, thread, id).await;
            continue;
        }
        let (picture, parked) = (save_picture(home, id, stored.picture()).await, CancellationToken::new());
        parked.cancel();
        let gate = Gate {
            gates: gates.clone(),
            caller: thread.clone(),
            view: Arc::new(GateView { picture: picture.as_deref().map(Path::to_owned), ..stored.view }),
            stage: watch::Sender::new(Stage::Open),
            capability: stored.capability,
            change: None,
            call: Call::new(stored.tool, stored.arguments),
            payload: None,
            deadline: Instant::now() + stored.deadline.duration_since(SystemTime::now()).unwrap_or_default(),
            parking: Some((stored.retry, parked)),
            _picture: picture,
        };
        gate.list(None);
    }
    Ok(())
}

/// Closes the stored gates of a thread that ended before its run could open them again.
pub(super) async fn close_stored(gates: &Gates, thread: &Caller) {
    for id in StoredGate::ids(&gates.infra.sealed, thread.id).await.unwrap_or_default() {
        discard(gates, thread, id).await;
    }
}

async fn discard(gates: &Gates, thread: &Caller, id: GateId) {
    // One with an actor reports its own end.
    if !gates.knows(id) {
        tokio::spawn(audit(gates.infra.clone(), thread.clone(), id, "withdrawn"));
        report::resend_owed(gates, false, |_, owed| (owed == id).then_some(false)).await;
    }
    StoredGate::delete(&gates.infra.sealed, thread.id, id).await;
}

/// Gives the gates that stay open, since they are stored whole.
async fn close_records(gates: &Arc<Gates>, thread: &Caller) -> Result<Vec<GateId>, StoreError> {
    let mut still_open = Vec::new();
    for (key, stored) in gates.infra.records.list::<GateRecord>(format!("{}/", thread.id)).await? {
        let Some(id) = key.rsplit('/').next().and_then(|number| number.parse().ok()) else { continue };
        let (verdict, closed) = match stored {
            GateRecord::Open | GateRecord::OpenRequest => {
                ("withdrawn", GateRecord::Refused { text: stored.reply().to_string() })
            }
            GateRecord::Running => ("outcome_unknown", GateRecord::Interrupted),
            GateRecord::Stored => {
                still_open.push(GateId(id));
                continue;
            }
            _ => continue,
        };
        gates.infra.records.put(key, &closed).await?;
        // Searching the log can take seconds, which the thread need not wait for.
        tokio::spawn(audit(gates.infra.clone(), thread.clone(), GateId(id), verdict));
    }
    Ok(still_open)
}

/// Writes the closing entry. A record holds no text from a page, so that is copied from the gate's last entry.
async fn audit(infra: Arc<Infra>, thread: Caller, id: GateId, verdict: &'static str) {
    let (event, approval) = (Some(Event::Gate), Some(id));
    let query = Query { event, thread: Some(thread.id), approval, limit: Some(1), ..Query::default() };
    let last = infra.audit.find(query).await.ok().and_then(|mut found| found.pop());
    // A daemon that is stopped in good order writes the line itself.
    if last.as_ref().is_some_and(|last| last.verdict != "opened" && !last.verdict.starts_with("allowed")) {
        return;
    }
    let entry = Entry {
        approval,
        verdict: verdict.to_owned(),
        by: None,
        note: Some("Tabherd restarted".to_owned()),
        ..last.unwrap_or_else(|| Entry::new(Event::Gate, &thread.agent, thread.id, "unknown", verdict))
    };
    infra.audit.record(entry);
}
