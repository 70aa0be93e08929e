//! Carries revocations and used ids from the present state into a backup that is to replace it.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use tabherd_config::ThreadId;
use tabherd_providers::store::{Entries, Records, Sequence, StoreFolder};

use super::{Ledger, Line, reservations, thread_in, thread_keys, tokens};
use crate::allowance;

/// Ids skip this many where nothing is left that says how far they had got.
const UNKNOWN_IDS: u64 = 1_000_000;

/// The store that a restore replaces.
pub enum Present {
    /// There is none, or the backup is another state folder's.
    Unrelated(Option<StoreFolder>),
    Intact(StoreFolder),
    /// It is damaged or gone.
    Lost,
}

/// The backup's tokens that do not come back.
#[derive(Debug, Default)]
pub struct Reconciled {
    pub revoked: Vec<ThreadId>,
    /// Nothing says whether these were revoked, so they are now.
    pub doubtful: Vec<ThreadId>,
}

/// Changes the backup's `entries`, and the ledger among its files in `unpacked`. `home` is only read.
pub fn reconcile(
    entries: &mut Entries,
    unpacked: &Path,
    home: &Path,
    present: &Present,
) -> io::Result<Reconciled> {
    let mut stored = Entries::new();
    if let Present::Intact(store) | Present::Unrelated(Some(store)) = present {
        for prefix in [&thread_keys(), Sequence::KEYS] {
            stored.extend(store.entries(prefix).map_err(io::Error::other)?);
        }
    }
    allowance::restore::drop_standing(entries);
    if let Present::Intact(store) = present {
        allowance::restore::keep_counts(entries, store)?;
    }
    let (mut ledger, archived) = (Ledger::read(home)?, Ledger::read(unpacked)?);
    let is_unknown = matches!(present, Present::Lost) && !ledger.has_begun();
    let mut known: HashSet<Line> = ledger.lines.iter().cloned().collect();
    known.extend(tokens(&stored).map(Line::Valid));
    // Otherwise a revocation may be on no record, and only tokens that are known to be valid come back.
    let knows_all_revocations = matches!(present, Present::Unrelated(_))
        || archived.lines.iter().any(|line| matches!(line, Line::Began(_)) && known.contains(line));

    let mut threads: Vec<_> =
        entries.iter().filter_map(|(key, value)| Some((key.clone(), thread_in(key, value)?))).collect();
    // A parent is older than its children.
    threads.sort_by_key(|(_, thread)| thread.info.id);
    let (mut ended, mut reconciled) = (HashSet::new(), Reconciled::default());
    for (key, mut thread) in threads {
        let Some(token) = thread.token.take() else {
            ended.insert(thread.info.id);
            continue;
        };
        if matches!(present, Present::Lost) && thread.info.grants.allow_times.is_some() {
            allowance::restore::spend_all(entries, thread.info.id)?;
        }
        let is_revoked = known.contains(&Line::Revoked(token.clone()))
            || thread.info.parent.is_some_and(|parent| ended.contains(&parent));
        if !is_revoked && (knows_all_revocations || known.contains(&Line::Valid(token.clone()))) {
            continue;
        }
        if is_unknown && !is_revoked { &mut reconciled.doubtful } else { &mut reconciled.revoked }
            .push(thread.info.id);
        ended.insert(thread.info.id);
        ledger.lines.push(Line::Revoked(token));
        // Without its token, the next start clears away what the thread left.
        let value = Records::encode(&key, &thread).map_err(io::Error::other)?;
        entries.insert(key, value);
    }

    ledger.lines.extend(archived.lines);
    ledger.lines.extend(reservations(&stored).chain(reservations(entries)));
    for (key, end) in ledger.reserved() {
        entries.insert(key, (end + if is_unknown { UNKNOWN_IDS } else { 0 }).to_be_bytes().into());
    }
    ledger.lines.retain(|line| !matches!(line, Line::Reserved(..)));
    ledger.lines.extend(reservations(entries));
    ledger.begin(tokens(&stored).chain(tokens(entries)));
    ledger.write(unpacked).map(|()| reconciled)
}
