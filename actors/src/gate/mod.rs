//! Gates: requests for a person's decision.
//!
//! A tab [`open`]s one and replies with its [`OpenGate::pending`]. The operator [`decide`]s. On a
//! yes the gate's actor makes the held call again, once, with an [`Approval`](crate::Approval)
//! attached, and keeps the reply for whoever [`wait`]s. A tool without a tab [`ask`]s instead.

mod actor;
mod question;
mod record;
mod recovery;
mod stage;
mod table;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tabherd_config::text::excerpt;
use tabherd_config::{Capability, ErrorCode, ErrorDetail, GateId, Origin, TabId, ThreadId, ToolError};
use tabherd_protocol::Reply;
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

pub(crate) use self::actor::{Duty, announce};
use self::question::Asker;
pub(crate) use self::question::summary;
pub use self::question::{Question, ask};
use self::record::Stored;
pub(crate) use self::recovery::close_interrupted;
pub use self::stage::{Answer, Decision, Outcome};
use self::stage::{Command, Stage};
pub use self::table::Gates;
use self::table::Shared;
pub(crate) use self::table::report;
use crate::Call;
use crate::caller::Caller;

const LONGEST_SUMMARY: usize = 4000;
const LONGEST_URL: usize = 2000;
pub const LONGEST_NOTE: usize = 1000;

/// The text may come straight from a page: it is scrubbed, made one line and cut here.
pub struct NewGate {
    pub kind: GateKind,
    pub url: String,
    pub tab: Option<TabId>,
    /// What is asked about, for the audit log: the summary without anything that was typed.
    pub subject: String,
    /// What is held, in words that both the person and the agent can act on.
    pub summary: String,
    /// The names and values that the summary lists, for showing as a table.
    pub values: Vec<[String; 2]>,
    /// A JPEG.
    pub picture: Option<Vec<u8>>,
    /// For a held request, its [`reads_only_address`](tabherd_policy::Request::reads_only_address).
    pub reads_only: Option<String>,
    /// Is made again on a yes.
    pub call: Call,
}

/// Who gave an answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decider {
    /// Someone with the operator's key.
    Operator,
    /// The prompt of a thread's own MCP client, which counts only under `--ask-in-client`.
    Client(ThreadId),
}

/// The opener's hold on a gate. Dropping it withdraws the gate, so none outlives its tab.
#[must_use = "dropping it withdraws the gate"]
pub struct OpenGate {
    gate: Arc<Shared>,
    gates: Arc<Gates>,
}

impl OpenGate {
    pub fn id(&self) -> GateId {
        self.gate.view.id
    }

    /// The `approval_pending` error to reply with.
    pub fn pending(&self) -> ToolError {
        pending(&self.gates, &self.gate)
    }

    /// `reason` ends the sentence "It was withdrawn, since …". False if it was no longer open: then
    /// either [`Self::outcome`] says why, or a yes has won and the held call is on its way.
    pub fn withdraw(&self, reason: &'static str) -> bool {
        self.gate.apply(&self.gates, Command::Withdraw(reason), None)
    }

    /// `None` while it is open, and while its call runs.
    pub fn outcome(&self) -> Option<Outcome> {
        self.gate.ending().map(|(outcome, _)| outcome)
    }

    /// Resolves with [`Self::outcome`]. After [`Outcome::Ran`] too, let go of whatever is still held:
    /// the call may have been refused before it reached the tab.
    pub fn closed(&self) -> impl Future<Output = Outcome> + Send + use<> {
        let gate = self.gate.clone();
        async move { gate.closed().await.0 }
    }
}

impl Drop for OpenGate {
    fn drop(&mut self) {
        self.withdraw("its tab has moved on or closed");
    }
}

/// Returns once the gate is on record and listed.
pub async fn open(gates: &Arc<Gates>, caller: &Caller, new: NewGate) -> Result<OpenGate, ToolError> {
    Ok(OpenGate { gate: open_for(gates, caller, new, None).await?, gates: gates.clone() })
}

async fn open_for(
    gates: &Arc<Gates>,
    caller: &Caller,
    new: NewGate,
    asker: Option<Asker>,
) -> Result<Arc<Shared>, ToolError> {
    let id = GateId(gates.ids.next().await?);
    if !caller.is_valid() {
        return Err(Caller::revocation());
    }
    let stored = if new.kind == GateKind::Request { Stored::OpenRequest } else { Stored::Open };
    gates.records.put(record::id(caller.id, id), &stored).await?;
    let picture = match new.picture {
        Some(jpeg) => keep_picture(&gates.home, id, jpeg).await,
        None => None,
    };
    let lasts = gates.settings.values().approvals.timeout;
    let scrubber = gates.scrubber.scoped(Origin::of_address(&new.url));
    let clean = |text: &str, limit| scrubber.excerpt(text, limit);
    let (longest_summary, longest_value) =
        if asker.is_some() { (Question::LONGEST, Question::LONGEST) } else { (LONGEST_SUMMARY, LONGEST_URL) };
    let view = GateView {
        id,
        kind: new.kind,
        agent: caller.agent.clone(),
        thread: caller.id,
        tab: new.tab,
        url: clean(&new.url, LONGEST_URL),
        subject: clean(&new.subject, LONGEST_URL),
        summary: clean(&new.summary, longest_summary),
        values: new
            .values
            .iter()
            .map(|pair| pair.each_ref().map(|text| clean(text, longest_value)))
            .collect(),
        picture: picture.as_ref().map(|picture| picture.to_path_buf()),
        reads_only: new.reads_only.map(|address| clean(&address, LONGEST_URL)),
        expires: Some(humantime::format_rfc3339_seconds(SystemTime::now() + lasts).to_string()),
    };
    let gate = Arc::new(Shared {
        view,
        capability: asker.as_ref().map_or(Capability::Browser, |asker| asker.capability),
        fingerprint: asker.as_ref().map(|asker| asker.fingerprint),
        stage: watch::Sender::new(Stage::Open),
        stored: watch::Sender::default(),
        prompted: false.into(),
    });
    if let Err(refusal) = gates.insert(&gate) {
        // No duty will prune it, and an agent may keep asking.
        gates.records.delete::<Stored>(record::id(caller.id, id)).await?;
        return Err(refusal);
    }
    gate.report(gates, &Stage::Open, None, None);
    // From here on the duty removes it.
    drop(picture.map(tempfile::TempPath::keep));
    (gates.parents)(caller.id).tell(Duty {
        gate: gate.clone(),
        gates: gates.clone(),
        caller: caller.clone(),
        call: new.call,
        held: asker.map(|asker| asker.held),
        deadline: Instant::now() + lasts,
    });
    Ok(gate)
}

/// Returns once the answer is on record. The held call runs after that, whether or not anyone waits.
pub async fn decide(gates: &Gates, id: GateId, decision: Decision, by: Decider) -> Result<(), ToolError> {
    let not_open = || {
        ErrorCode::NotFound
            .because(format!("{id} is not an open approval; `tabherd approvals list` shows those"))
    };
    let gate = gates.get(id).ok_or_else(not_open)?;
    let too_late = || {
        let fate = match gate.ending() {
            None | Some((Outcome::Ran, _)) => "has already been allowed",
            Some((Outcome::Denied, _)) => "has already been denied",
            Some((Outcome::TimedOut, _)) => "has timed out",
            Some((Outcome::Withdrawn, _)) => "was withdrawn",
        };
        ErrorCode::NotFound.because(format!("{id} {fate}, and takes no answer"))
    };
    let caller = gates.threads.get(gate.view.thread).ok_or_else(not_open)?;
    let by = match by {
        Decider::Operator => "operator",
        Decider::Client(thread) if thread == caller.id && caller.grants.ask_in_client => "client",
        Decider::Client(_) => return Err(not_open()),
    };
    if !gate.is_open() {
        return Err(too_late());
    }
    if decision.answer == Answer::ReadsOnly && gate.view.reads_only.is_none() {
        let rule = "--reads-only is for a held POST request that does not itself say that it writes";
        return Err(ErrorCode::InvalidArgument.because(format!("{rule}, and {id} is not one")));
    }
    if decision.answer != Answer::Deny {
        // Otherwise a half-saved settings file would use up the yes.
        gates.settings.in_force().allows(gate.capability, &caller.grants.project)?;
    }
    let note = clean_note(gates, decision.note)?;
    if !gate.apply(gates, Command::Decide(Decision { note, ..decision }), Some(by)) {
        return Err(too_late());
    }
    let mut stored = gate.stored.subscribe();
    let stored = stored.wait_for(Option::is_some).await.ok().and_then(|stored| stored.clone());
    stored.unwrap_or(Ok(()))
}

/// Withdraws the thread's open gates. `reason` ends the sentence "It was withdrawn, since …".
pub(crate) fn withdraw_all(gates: &Gates, thread: ThreadId, reason: &'static str) {
    let own = gates.list().into_iter().filter(|view| view.thread == thread);
    for gate in own.filter_map(|view| gates.get(view.id)) {
        gate.apply(gates, Command::Withdraw(reason), None);
    }
}

/// What a person wrote with an answer, as one scrubbed line.
pub(crate) fn clean_note(gates: &Gates, note: Option<String>) -> Result<Option<String>, ToolError> {
    if note.as_ref().is_some_and(|note| note.len() > LONGEST_NOTE) {
        return Err(ErrorCode::InvalidArgument.because(format!("a note has at most {LONGEST_NOTE} bytes")));
    }
    let note = note.filter(|note| !note.trim().is_empty());
    Ok(note.map(|note| gates.scrubber.excerpt(note.trim(), LONGEST_NOTE)))
}

/// The held call's reply, a refusal, or at `until` that it is still pending.
pub async fn wait(gates: &Gates, caller: &Caller, id: GateId, until: Instant) -> Result<Reply, ToolError> {
    let Some(gate) = gates.get(id).filter(|gate| gate.view.thread == caller.id) else {
        let stored = gates.records.get::<Stored>(record::id(caller.id, id)).await?;
        let unknown = "This thread has no such approval. Use the id on the `approval:` line of a reply.";
        return stored.map(Stored::reply).ok_or_else(|| ErrorCode::NotFound.because(unknown));
    };
    match timeout_at(until, gate.closed()).await {
        Ok((_, reply)) => Ok(Reply::clone(&reply)),
        Err(_) if gate.is_open() => Err(pending(gates, &gate)),
        Err(_) => Err(ErrorCode::ApprovalPending
            .because("It was allowed and is being done. Call approval_wait again.")
            .with(ErrorDetail::Approval(id))),
    }
}

/// Resolves once a gate of `caller`'s has been allowed, so that its call may have taken effect.
pub async fn allowed(gates: &Gates, caller: &Caller, id: GateId) {
    if let Some(gate) = gates.get(id).filter(|gate| gate.view.thread == caller.id) {
        gate.no_longer_open().await;
        if gate.ending().is_none_or(|(outcome, _)| outcome == Outcome::Ran) {
            return;
        }
    }
    std::future::pending().await
}

/// Clears away what is kept of an ended thread's gates.
pub(crate) async fn forget(gates: &Gates, thread: ThreadId) {
    if let Err(error) = record::prune(&gates.records, thread, 0).await {
        tracing::warn!(%thread, %error, "an ended thread's gates stay on record");
    }
    gates.forget(thread);
}

/// Removes the pictures that a crash left. No gate is open across a start.
pub(crate) fn clear_pictures(home: &Path) {
    drop(std::fs::remove_dir_all(pictures(home)));
}

fn pictures(home: &Path) -> PathBuf {
    home.join("approvals")
}

/// A gate without its picture is still worth asking.
async fn keep_picture(home: &Path, id: GateId, jpeg: Vec<u8>) -> Option<tempfile::TempPath> {
    let folder = pictures(home);
    let kept = tokio::task::spawn_blocking(move || {
        std::fs::create_dir_all(&folder)?;
        let name = id.to_string();
        let mut file =
            tempfile::Builder::new().prefix(&name).rand_bytes(0).suffix(".jpg").tempfile_in(folder)?;
        std::io::Write::write_all(&mut file, &jpeg).map(|()| file.into_temp_path())
    });
    kept.await.ok()?.inspect_err(|error| tracing::warn!(gate = %id, %error, "a picture cannot be kept")).ok()
}

/// Where a person answers it. The address alone lets no one in.
fn console_address(gates: &Gates, id: GateId) -> String {
    format!("{}/#/approvals/{id}", gates.address.public_url())
}

fn pending(gates: &Gates, gate: &Shared) -> ToolError {
    let GateView { id, summary, kind, tab, .. } = &gate.view;
    let summary = excerpt(summary.trim_end_matches('.'), LONGEST_SUMMARY);
    let rule = if tab.is_some() { "; another action in this tab withdraws the request" } else { "" };
    let fact = match kind {
        GateKind::Handoff => "A person has been asked to take over",
        _ => "Held for a person's approval",
    };
    awaiting(
        gates,
        *id,
        ErrorCode::ApprovalPending.because(format!("{fact}: {summary}. Call approval_wait{rule}.")),
    )
}

/// Adds to `error` the gate that holds its call, and where a person answers that.
pub(crate) fn awaiting(gates: &Gates, id: GateId, error: ToolError) -> ToolError {
    error.with(ErrorDetail::Approval(id)).with(ErrorDetail::Note(format!(
        "only a person may answer, in the console at {} (`tabherd console` signs them in) or with \
         `tabherd approvals watch`",
        console_address(gates, id)
    )))
}
