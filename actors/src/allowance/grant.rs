//! The grant `--allow`, and the count that `--allow-times` caps. A thread shares that with all its descendants.

use serde::{Deserialize, Serialize};
use tabherd_config::{Effect, ThreadId};
use tabherd_providers::audit::{Audit, Entry, Event};
use tabherd_providers::store::{Record, Records, StoreError};

use crate::caller::{Caller, ThreadRecord};

/// How many changes `--allow` has let through. It is kept under the thread that the operator made.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Spent(pub u32);

impl Record for Spent {
    const KIND: &'static str = "spent";
}

/// Takes one use of the caller's `--allow`, and says whether it had one for that effect.
pub(super) async fn spend(
    records: &Records,
    audit: &Audit,
    caller: &Caller,
    effect: Effect,
) -> Result<bool, StoreError> {
    if !caller.grants.allow.contains(&effect) {
        return Ok(false);
    }
    let Some(cap) = caller.grants.allow_times.map(u32::from) else { return Ok(true) };
    let Some(root) = root_of(records, caller).await? else { return Ok(false) };
    let count = |spent: Option<Spent>| Some(Spent(spent.unwrap_or_default().0.saturating_add(1).min(cap)));
    let Spent(before) = records.replace(root, count).await?.unwrap_or_default();
    if before == cap - 1 {
        let spent_out = Entry::new(Event::Allowance, &caller.agent, root, "allowance", "spent_out");
        audit.record(Entry { subject: Some(format!("--allow-times {cap}")), ..spent_out });
    }
    Ok(before < cap)
}

pub(super) async fn forget(records: &Records, thread: &Caller) -> Result<(), StoreError> {
    if thread.grants.allow_times.is_some() { records.delete::<Spent>(thread.id).await } else { Ok(()) }
}

/// The thread that keeps the caller's count. `None` if it, or one on the way to it, has ended.
async fn root_of(records: &Records, caller: &Caller) -> Result<Option<ThreadId>, StoreError> {
    let (mut root, mut parent) = (caller.id, caller.parent.or(caller.spends_from));
    while let Some(id) = parent {
        let Some(record) = records.get::<ThreadRecord>(id).await? else { return Ok(None) };
        (root, parent) = (id, record.info.parent.or(record.info.spends_from));
    }
    Ok(Some(root))
}
