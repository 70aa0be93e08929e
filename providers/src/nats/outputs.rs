//! Copies of the files that threads make or download, so that they outlast their node.

use std::time::Duration;

use async_nats::jetstream::object_store::{
    GetErrorKind, InfoErrorKind, ObjectInfo, ObjectMetadata, ObjectStore,
};
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};
use data_encoding::{BASE64, BASE64URL};
use futures::TryStreamExt;
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tabherd_config::ThreadId;
use tokio::io::AsyncReadExt;

use super::{ClusterKey, Nats, REQUEST_TIMEOUT, RETRY_TIMEOUT, failed, retry};
use crate::store::StoreError;

const BUCKET: &str = "tabherd_outputs";
/// For the files of lasting threads, which never expire, and which no other thread's push out.
const LASTING_BUCKET: &str = "tabherd_lasting_outputs";
const BUCKETS: [&str; 2] = [BUCKET, LASTING_BUCKET];

#[derive(Clone)]
pub struct SharedOutputs {
    /// Those of [`BUCKETS`].
    buckets: [(ObjectStore, Stream); 2],
    key: ClusterKey,
}

async fn in_time<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    tokio::time::timeout(RETRY_TIMEOUT, work).await.map_err(|_| failed("NATS does not answer"))?
}

impl SharedOutputs {
    pub async fn open(nats: &Nats, max_bytes: u64) -> Result<Self, StoreError> {
        let limits = Config {
            max_bytes: max_bytes.cast_signed(),
            max_age: Duration::from_hours(7 * 24),
            discard: DiscardPolicy::Old,
            ..Config::default()
        };
        let lasting = Config { max_bytes: limits.max_bytes / 2, max_age: Duration::ZERO, ..limits.clone() };
        let buckets = tokio::try_join!(nats.objects(BUCKET, limits), nats.objects(LASTING_BUCKET, lasting))?;
        Ok(Self { buckets: buckets.into(), key: nats.key.clone() })
    }

    fn name(&self, thread: ThreadId, file: &str) -> String {
        self.key.token(&format!("{thread}/{file}"))
    }

    /// Stores a file, and `output` as what [`Self::list`] gives for it.
    pub(crate) async fn put(
        &self,
        thread: ThreadId,
        file: &str,
        output: &impl Serialize,
        bytes: Vec<u8>,
        is_lasting: bool,
    ) -> Result<(), StoreError> {
        let name = self.name(thread, file);
        let sealed = self.key.seal_large(&name, bytes).await;
        let about = self.key.sealing.seal(BUCKET, &serde_json::to_vec(output).map_err(failed)?);
        let about = ObjectMetadata { name, description: Some(BASE64.encode(&about)), ..Default::default() };
        let (objects, _) = &self.buckets[usize::from(is_lasting)];
        let put = || async { objects.put(about.clone(), &mut &sealed[..]).await };
        in_time(retry(RETRY_TIMEOUT, put)).await.map(drop)
    }

    /// What a file was stored with, if there is one.
    pub(crate) async fn about<T: DeserializeOwned>(
        &self,
        thread: ThreadId,
        file: &str,
    ) -> Result<Option<T>, StoreError> {
        let found = self.find(&self.name(thread, file)).await?;
        Ok(found.and_then(|(_, info)| self.open_description(&info.description?)))
    }

    /// The index of the bucket that has the object, and what that knows of it.
    async fn find(&self, name: &str) -> Result<Option<(usize, ObjectInfo)>, StoreError> {
        let looks = self.buckets.iter().map(|(objects, _)| {
            retry(REQUEST_TIMEOUT, move || async move {
                match objects.info(name).await {
                    Err(error) if error.kind() == InfoErrorKind::NotFound => Ok(None),
                    found => found.map(|info| Some(info).filter(|info| !info.deleted)),
                }
            })
        });
        Ok(try_join_all(looks).await?.into_iter().enumerate().find_map(|(at, info)| Some((at, info?))))
    }

    pub(crate) async fn remove(&self, thread: ThreadId, file: &str) -> Result<(), StoreError> {
        let name = self.name(thread, file);
        let Some((at, _)) = self.find(&name).await? else { return Ok(()) };
        let (objects, stream) = &self.buckets[at];
        // A deletion leaves a marker, which each listing would read.
        let marker = format!("$O.{}.M.{}", BUCKETS[at], BASE64URL.encode(name.as_bytes()));
        in_time(async {
            objects.delete(&name).await.map_err(failed)?;
            stream.purge().filter(marker).await.map(drop).map_err(failed)
        })
        .await
    }

    fn open_description<T: DeserializeOwned>(&self, description: &str) -> Option<T> {
        let sealed = BASE64.decode(description.as_bytes()).ok()?;
        serde_json::from_slice(&self.key.sealing.open(BUCKET, &sealed).ok()?).ok()
    }

    pub async fn get(&self, thread: ThreadId, file: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let (name, mut sealed) = (self.name(thread, file), Vec::new());
        let Some((at, _)) = self.find(&name).await? else { return Ok(None) };
        let mut object = match self.buckets[at].0.get(&name).await {
            Err(error) if error.kind() == GetErrorKind::NotFound => return Ok(None),
            object => object.map_err(failed)?,
        };
        in_time(async { object.read_to_end(&mut sealed).await.map_err(failed) }).await?;
        self.key.open_large(&name, sealed).await.map(Some)
    }

    /// The newest `count`, newest first.
    pub async fn list<T: DeserializeOwned>(&self, count: usize) -> Result<Vec<T>, StoreError> {
        let listings = self.buckets.iter().map(|(objects, _)| async move {
            objects.list().await.map_err(failed)?.try_collect::<Vec<_>>().await.map_err(failed)
        });
        let mut all = in_time(try_join_all(listings)).await?.concat();
        all.sort_by_key(|object| object.modified);
        let described =
            all.into_iter().rev().filter_map(|object| self.open_description(&object.description?));
        Ok(described.take(count).collect())
    }
}
