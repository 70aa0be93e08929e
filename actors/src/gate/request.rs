//! Opening a gate, for a tab or for a tool without one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tabherd_config::text::exact;
use tabherd_config::{Capability, ErrorCode, GateId, Origin, Scrubber, TabId, ToolError};
use tabherd_protocol::api::approvals::{FieldChange, GateKind, GateView};
use tempfile::TempPath;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::actor::{Decide, Gate};
use super::handle::{GateHandle, GateRef};
use super::parking::{self, Retry, StoredGate};
use super::record::{self, GateRecord};
use super::stage::Stage;
use super::{Decider, Gates, Summary, report};
use crate::allowance::Change;
use crate::caller::Caller;
use crate::{Call, Payload};

pub(super) const MAX_SUMMARY_BYTES: usize = 4000;
const MAX_URL_BYTES: usize = 2000;
/// The argument in which an agent may say why it makes a call.
const REASON: &str = "reason";
const MAX_REASON_BYTES: usize = 500;
/// The most that is shown of a [`ApprovalRequest`]. A tool that a cut would make misleading refuses to ask
/// about more.
pub(crate) const MAX_DETAIL_BYTES: usize = 32 << 10;

/// A gate to be opened. Its text may come straight from a page: [`open`] scrubs it, makes it one line
/// and cuts it.
pub struct NewGate {
    /// Switching this off withdraws the gate.
    pub capability: Capability,
    pub kind: GateKind,
    pub url: String,
    pub tab: Option<TabId>,
    /// What is asked about, for the audit log: the summary without anything that was typed.
    pub subject: String,
    /// What is held, in words that both the person and the agent can act on.
    pub summary: Summary,
    /// The names and values of all that would be sent, for showing as a table.
    pub values: Vec<[String; 2]>,
    /// The fields that the agent changed.
    pub changes: Vec<FieldChange>,
    /// A JPEG.
    pub picture: Option<Vec<u8>>,
    /// What would change, if it is about a change.
    pub change: Option<Change>,
    /// The shape of a held request that may only read.
    pub reads_only: Option<String>,
    /// The call that a yes makes again, once.
    pub call: Call,
    /// What the opener gets back in that call's [`GateApproval`](crate::GateApproval).
    pub payload: Option<Payload>,
    /// Whether the gate stays open without its handle. A call that is repeated meanwhile gets the same
    /// gate, so that an impatient agent does not have one thing allowed twice.
    pub detached: bool,
    /// Counts only for the gate of an unattended run, which may outlast its opener.
    pub retry: Retry,
}

/// The short form of a [`NewGate`], for a tool without a tab.
pub struct ApprovalRequest {
    pub capability: Capability,
    pub kind: GateKind,
    /// Where it would happen: an address, a database, an app.
    pub url: String,
    /// What would be done, such as `write to the database "shop"`.
    pub subject: String,
    /// Names and values, shown after the subject.
    pub values: Vec<[String; 2]>,
    /// `None` if it changes nothing, as in using an app or reading an address.
    pub change: Option<Change>,
}

impl ApprovalRequest {
    pub fn into_gate(self, call: Call, payload: Payload) -> NewGate {
        let Self { capability, kind, url, subject, values, change } = self;
        // What is shown may be cut short, so the arguments count too.
        let given = call.arguments.iter().filter(|(name, _)| *name != REASON);
        let terms = given.map(|(name, value)| format!("{name}={value}")).collect();
        // A request may be held at a redirect, and a ref on the desktop is gone after a restart.
        let is_safe = matches!(kind, GateKind::Question | GateKind::Database);
        NewGate {
            retry: Retry { terms, is_safe, ..Retry::default() },
            capability,
            kind,
            url,
            tab: None,
            summary: Summary::with_values(subject.clone(), &values),
            subject,
            values,
            changes: Vec::new(),
            picture: None,
            change,
            reads_only: None,
            call,
            payload: Some(payload),
            detached: true,
        }
    }
}

/// Opens a gate, and returns once it is stored and listed.
pub async fn open(gates: &Arc<Gates>, caller: &Caller, new: NewGate) -> Result<GateHandle, ToolError> {
    // A read-only thread may still sign in, or it could read nothing behind a login.
    if caller.grants.read_only && new.change.is_some() && new.kind != GateKind::Login {
        return Err(new.read_only_refusal(&gates.infra.scrubber));
    }
    let detached = new.detached;
    let handle = |gate: GateRef| GateHandle { pending: report::pending(gates, &gate.view), gate, detached };
    let arguments: Vec<_> = new.call.arguments.iter().filter(|(name, _)| *name != REASON).collect();
    let asked = (caller.id, &new.call.tool, arguments, &new.url, new.summary.to_string());
    let fingerprint = detached.then(|| gates.fingerprint(asked));
    if let Some(gate) = fingerprint.and_then(|fingerprint| gates.duplicate(fingerprint)) {
        return Ok(handle(gate));
    }
    let id = GateId(gates.ids.next().await?);
    if !caller.is_valid() {
        return Err(Caller::revocation());
    }
    let timeout = gates.timeout_of(caller.id);
    let deadline = SystemTime::now() + timeout;
    let mut view = GateView {
        expires: Some(humantime::format_rfc3339_seconds(deadline).to_string()),
        task: gates.task_of(caller.id),
        ..new.view(id, caller, &gates.infra.scrubber)
    };
    let carried = parking::take_carried_yes(gates, &view, &new.retry)?;
    let is_stored = carried.is_none() && gates.waits_unattended(caller.id);
    let record = match new.kind {
        _ if is_stored => GateRecord::Stored,
        GateKind::Request => GateRecord::OpenRequest,
        _ => GateRecord::Open,
    };
    let picture = save_picture(&gates.infra.home, id, new.picture.clone()).await;
    view.picture = picture.as_deref().map(Path::to_owned);
    if carried.is_none() {
        report::owe_opening(gates, &view).await;
    }
    if is_stored {
        let (view, Call { tool, arguments, .. }, retry) = (view.clone(), new.call.clone(), new.retry.clone());
        let (capability, picture) = (new.capability, new.picture.as_deref().map(StoredGate::encode_picture));
        let stored = StoredGate { view, capability, tool, arguments, retry, deadline, picture };
        stored.store(&gates.infra.sealed).await?;
    }
    gates.infra.records.put(record::key(caller.id, id), &record).await?;
    if let Err(refusal) = gates.check_room(caller.id, detached) {
        // No actor will prune it, and an agent may keep asking.
        gates.infra.records.delete::<GateRecord>(record::key(caller.id, id)).await?;
        report::cancel_owed(gates, &view).await;
        return Err(refusal);
    }
    if carried.is_some() {
        report::opened_quietly(gates, &view)
    } else {
        report::opened(gates, &view)
    }
    let gate = Gate {
        gates: gates.clone(),
        caller: caller.clone(),
        view: Arc::new(view),
        stage: watch::Sender::new(Stage::Open),
        capability: new.capability,
        change: new.change,
        call: new.call,
        payload: new.payload,
        deadline: Instant::now() + timeout,
        parking: is_stored.then(|| (new.retry, CancellationToken::new())),
        _picture: picture,
    };
    let gate = gate.list(fingerprint);
    if let Some(yes) = carried {
        gate.actor.tell(Decide(yes.decision, Decider::Gate(yes.gate.id)));
    }
    Ok(handle(gate))
}

impl NewGate {
    fn read_only_refusal(&self, scrubber: &Scrubber) -> ToolError {
        let subject = scrubber.scoped(Origin::of_address(&self.url)).excerpt(&self.subject, MAX_REASON_BYTES);
        let fate = if self.kind == GateKind::Request { "The request was stopped" } else { "It was not done" };
        ErrorCode::NotAllowed.because(format!(
            "This thread is read-only, and that is a change: {subject}. {fate}. Do not try it another way."
        ))
    }

    fn view(&self, id: GateId, caller: &Caller, scrubber: &Scrubber) -> GateView {
        let scrubber = scrubber.scoped(Origin::of_address(&self.url));
        let clean = |text: &str, limit| scrubber.excerpt(&caller.secrets().scrub(text), limit);
        let max_summary = if self.detached { MAX_DETAIL_BYTES } else { MAX_SUMMARY_BYTES };
        let summary = self.summary.to_string();
        let needs_quotes = |text: &str| !text.is_empty() && exact(text) != text;
        // A tool without a tab quotes its values itself.
        let value = |text: &String| match self.tab {
            Some(_) if needs_quotes(text.trim()) => clean(&exact(&scrubber.scrub(text)), MAX_DETAIL_BYTES),
            _ => clean(text, MAX_DETAIL_BYTES),
        };
        let change = |FieldChange { name, old, new }: &FieldChange| FieldChange {
            name: value(name),
            old: value(old),
            new: value(new),
        };
        // A hand-off's reason is its summary.
        let reason = self.call.arguments.get(REASON).filter(|_| self.kind != GateKind::Handoff);
        let reason = reason.and_then(|it| it.as_str()).map(str::trim).filter(|it| !it.is_empty());
        GateView {
            id,
            kind: self.kind,
            effect: self.change.as_ref().map(|change| change.effect).unwrap_or_default(),
            // `--ask-always` means what it says.
            repeatable: self.kind != GateKind::Input
                && self.change.as_ref().is_some_and(Change::is_repeatable),
            task: None,
            reason: reason.map(|reason| clean(reason, MAX_REASON_BYTES)),
            agent: caller.agent.clone(),
            thread: caller.id,
            tab: self.tab,
            url: clean(&self.url, MAX_URL_BYTES),
            subject: clean(&self.subject, MAX_URL_BYTES),
            summary_has_values: self.summary.values.is_some() && summary.len() <= max_summary,
            summary: clean(&summary, max_summary),
            headline: clean(&self.summary.headline, max_summary),
            form: self.summary.form.as_ref().map(|form| clean(form, max_summary)),
            values: self.values.iter().map(|pair| pair.each_ref().map(value)).collect(),
            changes: self.changes.iter().map(change).collect(),
            picture: None,
            reads_only: self.reads_only.as_ref().map(|address| clean(address, MAX_URL_BYTES)),
            expires: None,
        }
    }
}

/// Removes the pictures that a crash left. A gate that is opened again writes its own anew.
pub(crate) fn clear_pictures(home: &Path) {
    drop(std::fs::remove_dir_all(pictures(home)));
}

fn pictures(home: &Path) -> PathBuf {
    home.join("approvals")
}

/// Writes a gate's picture to a file. A failure is only logged: the gate is still worth asking.
pub(super) async fn save_picture(home: &Path, id: GateId, jpeg: Option<Vec<u8>>) -> Option<TempPath> {
    let (jpeg, folder) = (jpeg?, pictures(home));
    let kept = tokio::task::spawn_blocking(move || {
        std::fs::create_dir_all(&folder)?;
        let name = id.to_string();
        let mut file =
            tempfile::Builder::new().prefix(&name).rand_bytes(0).suffix(".jpg").tempfile_in(folder)?;
        std::io::Write::write_all(&mut file, &jpeg).map(|()| file.into_temp_path())
    });
    kept.await.ok()?.inspect_err(|error| tracing::warn!(gate = %id, %error, "a picture cannot be kept")).ok()
}
