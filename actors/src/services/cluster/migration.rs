//! Moves one machine's state into a cluster that has none. Ids would collide in any other.

use std::path::Path;

use futures::{StreamExt, TryStreamExt};
use tabherd_protocol::api::nodes::NodeInfo;
use tabherd_providers::nats::{Member, NODES, Nats};
use tabherd_providers::seal;
use tabherd_providers::store::{Record, Records, Store, StoreError};

use super::placement;
use crate::caller::ThreadRecord;

/// A key that exists while a migration is under way, so that half of one is never served.
const UNFINISHED: &str = "import/unfinished";
/// The keys that an empty cluster has once it has been started.
const IGNORED_PREFIXES: [&str; 4] = [NODES, "placement/", "sequence/", super::SWITCHES];
const MAX_CONCURRENT_WRITES: usize = 32;

fn refused(reason: impl ToString) -> StoreError {
    StoreError::Cluster(reason.to_string())
}

pub(super) async fn refuse_if_unfinished(store: &dyn Store) -> Result<(), StoreError> {
    match store.get(UNFINISHED).await? {
        None => Ok(()),
        Some(_) => Err(refused("`tabherd migrate` has not finished; if it was cut short, run it again")),
    }
}

/// Gives how many records it copied. The machine's own state stays as it is.
pub async fn import(
    nats: &Nats,
    about: NodeInfo,
    home: &Path,
    from: &dyn Store,
) -> Result<usize, StoreError> {
    let member =
        Member::join(nats, super::encode_info(&NodeInfo { draining: true, ..about.clone() })).await?;
    let copied = copy(&member, &about, home, from).await;
    member.leave().await;
    copied
}

async fn copy(member: &Member, about: &NodeInfo, home: &Path, from: &dyn Store) -> Result<usize, StoreError> {
    let (store, key) = (&member.store, seal::machine_key(home).await.map_err(refused)?);
    let mark = Some(about.home.clone().into_bytes());
    let not_alone = || refused("a node is running; stop all of them first");
    if !member.is_alone().await? {
        return Err(not_alone());
    }
    let held = store.keys("").await?;
    let mut held = held.iter().filter(|key| !IGNORED_PREFIXES.iter().any(|kind| key.starts_with(kind)));
    if store.get(UNFINISHED).await? != mark {
        if held.next().is_some() || !store.compare_and_swap(UNFINISHED, None, mark).await? {
            return Err(refused(
                "it has tokens, profiles or other state already, and only an empty one takes more",
            ));
        }
        // One that joined before the mark was there is listed by now.
        if !member.is_alone().await? {
            return store.delete(UNFINISHED).await.and(Err(not_alone()));
        }
    }
    store.replace_inner_key(&key).await?;

    let keys = from.keys("").await?;
    let writes = futures::stream::iter(&keys).map(|key| async move {
        let Some(mut value) = from.get(key).await? else { return Ok(()) };
        if key.split('/').next() == Some(ThreadRecord::KIND) {
            let mut record: ThreadRecord = Records::decode(key, &value)?;
            placement::pin(&mut record.info.grants, &about.machine);
            record.info.held_at = record.info.holder.map(|_| about.home.clone());
            value = Records::encode(key, &record)?;
        }
        store.put(key, value).await
    });
    writes.buffer_unordered(MAX_CONCURRENT_WRITES).try_collect::<()>().await?;
    let files = store.import_project_files(home).await?;
    store.delete(UNFINISHED).await.map(|()| keys.len() + files)
}
