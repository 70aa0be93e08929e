//! Changes that a person has allowed ahead of time: by the grant `--allow`, or by a yes with `--for`.
//!
//! Counts are taken in the store, by compare-and-swap, before the change is made. So parallel threads
//! cannot overspend one, and a crash can at worst waste a use.

mod grant;
pub(crate) mod restore;
mod standing;

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tabherd_config::{Effect, GateId, Origin, Scrubber, ThreadId};
use tabherd_protocol::api::approvals::{AllowanceView, GateView};
use tabherd_providers::audit::{Audit, Entry, Event};
use tabherd_providers::store::{Records, StoreError};

pub(crate) use self::standing::{Standing, Term};
use crate::caller::Caller;

/// A change that needs a person's yes, in the terms that allowances are matched by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub effect: Effect,
    pub origin: Option<Origin>,
    /// Identifies the control, by its role and name.
    pub control: String,
    /// The shape of the held request. `None` before the input is made.
    pub shape: Option<String>,
}

impl Change {
    /// A change with no control and no shape. No allowance can match it, so it asks each time.
    pub fn unique() -> Self {
        Self { effect: Effect::Other, origin: None, control: String::new(), shape: None }
    }

    pub fn unique_deletion() -> Self {
        Self { effect: Effect::Delete, ..Self::unique() }
    }

    /// Whether a yes to it may have `--for`.
    pub(crate) fn is_repeatable(&self) -> bool {
        !self.effect.always_asks() && (!self.control.is_empty() || self.shape.is_some())
    }
}

/// What let a change go ahead unasked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Allowance {
    Grant,
    /// It has the id of the gate that the person answered.
    Standing(GateId),
}

impl Allowance {
    /// What the audit log calls it, and the gate that made it.
    pub fn source(self) -> (&'static str, Option<GateId>) {
        match self {
            Self::Grant => ("grant", None),
            Self::Standing(gate) => ("standing", Some(gate)),
        }
    }
}

pub struct Allowances {
    records: Records,
    scrubber: Scrubber,
    audit: Audit,
    /// A copy of the stored standing allowances, since each request of a page is checked against them.
    standing: Mutex<BTreeMap<GateId, Standing>>,
    writing: tokio::sync::Mutex<()>,
    /// True in a cluster, where replication keeps `standing` up to date through [`Self::follow`], for
    /// this node's writes too.
    is_replicated: bool,
}

impl Allowances {
    pub(crate) fn new(records: Records, scrubber: Scrubber, audit: Audit, is_replicated: bool) -> Self {
        Self {
            records,
            scrubber,
            audit,
            standing: Mutex::default(),
            writing: Default::default(),
            is_replicated,
        }
    }

    pub(crate) async fn load(&self) -> Result<(), StoreError> {
        for (_, standing) in self.records.list::<Standing>("").await? {
            self.follow(standing.view.id, Some(standing));
        }
        Ok(())
    }

    /// Sets the copy of one standing allowance to what the store has.
    pub(crate) fn follow(&self, id: GateId, stored: Option<Standing>) {
        match stored {
            Some(standing) => self.standing.lock().insert(id, standing),
            None => self.standing.lock().remove(&id),
        };
    }

    /// Takes one use of whatever allows `change`, in place of asking. `granted` says that its site is
    /// granted or trusted. A use that cannot be stored is not made.
    pub async fn spend(&self, caller: &Caller, change: &Change, granted: bool) -> Option<Allowance> {
        if !caller.is_valid() || caller.grants.read_only || change.effect.always_asks() {
            return None;
        }
        let spent = async {
            if granted && grant::spend(&self.records, &self.audit, caller, change.effect).await? {
                return Ok(Some(Allowance::Grant));
            }
            self.spend_standing(caller, &self.scrubbed(change)).await
        };
        spent.await.inspect_err(|error| tracing::warn!(%error, "an allowance cannot be counted")).ok()?
    }

    async fn spend_standing(
        &self,
        caller: &Caller,
        change: &Change,
    ) -> Result<Option<Allowance>, StoreError> {
        for id in self.ids(|standing| standing.view.thread == caller.id && standing.allows(change)) {
            let spend = |it: Option<Standing>| it.map(|it| if it.allows(change) { it.spent() } else { it });
            if let Some(before) = self.update(id, spend).await?.filter(|before| before.allows(change)) {
                if before.view.left == Some(1) {
                    self.record(&before.view, "spent_out", None, None);
                }
                return Ok(Some(Allowance::Standing(id)));
            }
        }
        Ok(None)
    }

    /// Whether a deed that `allowance` was spent on may still send a request of that shape.
    pub fn covers(&self, caller: &Caller, allowance: Allowance, shape: &str) -> bool {
        let Allowance::Standing(id) = allowance else { return caller.is_valid() };
        let shape = self.scrubber.scrub(shape);
        let covers = |standing: &Standing| standing.view.thread == caller.id && standing.covers(&shape);
        caller.is_valid() && self.standing.lock().get(&id).is_some_and(covers)
    }

    /// Notes that the deed which was allowed at that gate has sent a request of this shape.
    pub async fn add_shape(&self, caller: &Caller, gate: GateId, shape: &str) {
        let shape = self.scrubber.scrub(shape);
        let is_new = |standing: &Standing| standing.view.thread == caller.id && !standing.covers(&shape);
        let made_here = self.ids(|it| it.carried_to.unwrap_or(it.view.id) == gate && is_new(it));
        if let Some(&id) = made_here.first()
            && let Err(error) = self.update(id, |stored| Some(stored?.with_shape(&shape))).await
        {
            tracing::warn!(gate = %id, %error, "an allowance lacks a request, which will ask again");
        }
    }

    /// Stands in for the allowance of a yes to a parked gate, for as long as that yes can be carried over. It allows
    /// nothing, and can be listed and revoked.
    pub(crate) async fn reserve(
        &self,
        gate: &GateView,
        term: Term,
        timeout: Duration,
    ) -> Result<(), StoreError> {
        let change = Change { effect: gate.effect, ..Change::unique() };
        let standing = Standing::new(gate.id, gate, change, Term { duration: timeout, ..term });
        self.update(gate.id, |_| Some(standing.clone())).await.map(drop)
    }

    /// Makes the standing allowance that a yes with `--for` gives. `id` is that of the gate which the person answered.
    /// If that is an earlier one, nothing is made once its [reservation](Self::reserve) has been revoked.
    pub(crate) async fn make(
        &self,
        id: GateId,
        gate: &GateView,
        change: &Change,
        term: Term,
    ) -> Result<(), StoreError> {
        for expired in self.ids(Standing::has_expired) {
            self.update(expired, |_| None).await?;
        }
        let standing = Standing::new(id, gate, self.scrubbed(change), term);
        let is_wanted = |reserved: &Option<Standing>| id == gate.id || reserved.is_some();
        if is_wanted(&self.update(id, |reserved| is_wanted(&reserved).then(|| standing.clone())).await?) {
            self.record(&standing.view, "made", Some("operator"), Some(&term.to_string()));
        }
        Ok(())
    }

    /// The standing allowances that have time and uses left, oldest first.
    pub fn list(&self) -> Vec<AllowanceView> {
        self.standing.lock().values().filter(|it| it.is_usable()).map(|it| it.view.clone()).collect()
    }

    /// Ends a standing allowance for the operator, and says whether there was one.
    pub async fn revoke(&self, id: GateId) -> Result<bool, StoreError> {
        let revoked = self.update(id, |_| None).await?.filter(|standing| !standing.has_expired());
        Ok(revoked.inspect(|it| self.record(&it.view, "revoked", Some("operator"), None)).is_some())
    }

    /// Ends the standing allowances that a thread has in pages.
    pub(crate) async fn browser_switched_off(&self, thread: ThreadId) {
        let ids = self.ids(|standing| standing.view.thread == thread && standing.in_browser);
        self.end(ids, "the browser was switched off").await;
    }

    async fn end(&self, ids: Vec<GateId>, reason: &str) {
        for id in ids {
            match self.update(id, |_| None).await {
                Ok(Some(ended)) if ended.is_usable() => {
                    self.record(&ended.view, "revoked", None, Some(reason))
                }
                Ok(_) => {}
                Err(error) => {
                    self.follow(id, None);
                    tracing::warn!(gate = %id, %error, "an ended allowance stays on record");
                }
            }
        }
    }

    /// Deletes what is kept for a thread that has ended.
    pub(crate) async fn forget(&self, thread: &Caller) {
        self.end(self.ids(|standing| standing.view.thread == thread.id), "its thread ended").await;
        if let Err(error) = grant::forget(&self.records, thread).await {
            tracing::warn!(thread = %thread.id, %error, "an ended thread's count stays on record");
        }
    }

    fn ids(&self, wanted: impl Fn(&Standing) -> bool) -> Vec<GateId> {
        self.standing.lock().values().filter(|it| wanted(it)).map(|it| it.view.id).collect()
    }

    /// Changes a standing allowance in the store and in the copy, and gives what it was before.
    async fn update(
        &self,
        id: GateId,
        change: impl Fn(Option<Standing>) -> Option<Standing>,
    ) -> Result<Option<Standing>, StoreError> {
        let _writing = self.writing.lock().await;
        let before = self.records.replace(id, &change).await?;
        if !self.is_replicated {
            self.follow(id, change(before.clone()));
        }
        Ok(before)
    }

    /// A change as it may be stored, since its text comes from a page.
    fn scrubbed(&self, change: &Change) -> Change {
        let scrub = |text: &str| self.scrubber.scrub(text).into_owned();
        Change {
            control: scrub(&change.control),
            shape: change.shape.as_deref().map(scrub),
            ..change.clone()
        }
    }

    fn record(&self, allowance: &AllowanceView, verdict: &str, by: Option<&str>, note: Option<&str>) {
        self.audit.record(Entry {
            subject: Some(allowance.subject.clone()),
            url: Some(allowance.site.clone()),
            effect: Some(allowance.effect),
            approval: Some(allowance.id),
            by: by.map(str::to_owned),
            note: note.map(str::to_owned),
            ..Entry::new(Event::Allowance, &allowance.agent, allowance.thread, "allowance", verdict)
        });
    }
}
