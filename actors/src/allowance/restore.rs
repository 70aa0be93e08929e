//! Keeps a restore from bringing back what was spent or revoked since the backup.

use std::io;

use tabherd_config::ThreadId;
use tabherd_providers::store::{Entries, Record, Records, StoreFolder};

use super::Standing;
use super::grant::Spent;

/// Drops the backup's standing allowances, since nothing says which of them were revoked.
pub(crate) fn drop_standing(entries: &mut Entries) {
    entries.retain(|key, _| key.split('/').next() != Some(Standing::KIND));
}

/// Carries the counts of `--allow-times` over from the store that is replaced.
pub(crate) fn keep_counts(entries: &mut Entries, present: &StoreFolder) -> io::Result<()> {
    entries.extend(present.entries(&format!("{}/", Spent::KIND)).map_err(io::Error::other)?);
    Ok(())
}

/// Uses up a thread's `--allow-times`, for when its count is lost.
pub(crate) fn spend_all(entries: &mut Entries, thread: ThreadId) -> io::Result<()> {
    let key = format!("{}/{thread}", Spent::KIND);
    let value = Records::encode(&key, &Spent(u32::MAX)).map_err(io::Error::other)?;
    entries.insert(key, value);
    Ok(())
}
