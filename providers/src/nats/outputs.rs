//! Copies of the files that threads make or download, so that they outlast their node.

use std::time::Duration;

use async_nats::jetstream::object_store::{GetErrorKind, InfoErrorKind, ObjectMetadata, ObjectStore};
use async_nats::jetstream::stream::{Config, DiscardPolicy};
use data_encoding::BASE64;
use futures::TryStreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tabherd_config::ThreadId;
use tokio::io::AsyncReadExt;

use super::{ClusterKey, Nats, REQUEST_TIMEOUT, RETRY_TIMEOUT, failed, retry};
use crate::store::StoreError;

const BUCKET: &str = "tabherd_outputs";

#[derive(Clone)]
pub struct SharedOutputs {
    objects: ObjectStore,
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
        Ok(Self { objects: nats.objects(BUCKET, limits).await?.0, key: nats.key.clone() })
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
    ) -> Result<(), StoreError> {
        let name = self.name(thread, file);
        let sealed = self.key.seal_large(&name, bytes).await;
        let about = self.key.sealing.seal(BUCKET, &serde_json::to_vec(output).map_err(failed)?);
        let about = ObjectMetadata { name, description: Some(BASE64.encode(&about)), ..Default::default() };
        let put = || async { self.objects.put(about.clone(), &mut &sealed[..]).await };
        in_time(retry(RETRY_TIMEOUT, put)).await.map(drop)
    }

    /// What a file was stored with, if there is one.
    pub(crate) async fn about<T: DeserializeOwned>(
        &self,
        thread: ThreadId,
        file: &str,
    ) -> Result<Option<T>, StoreError> {
        let look = || async {
            match self.objects.info(self.name(thread, file)).await {
                Err(error) if error.kind() == InfoErrorKind::NotFound => Ok(None),
                found => found.map(|info| info.description),
            }
        };
        Ok(retry(REQUEST_TIMEOUT, look).await?.and_then(|description| self.open_description(&description)))
    }

    fn open_description<T: DeserializeOwned>(&self, description: &str) -> Option<T> {
        let sealed = BASE64.decode(description.as_bytes()).ok()?;
        serde_json::from_slice(&self.key.sealing.open(BUCKET, &sealed).ok()?).ok()
    }

    pub async fn get(&self, thread: ThreadId, file: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let (name, mut sealed) = (self.name(thread, file), Vec::new());
        let mut object = match self.objects.get(&name).await {
            Err(error) if error.kind() == GetErrorKind::NotFound => return Ok(None),
            object => object.map_err(failed)?,
        };
        in_time(async { object.read_to_end(&mut sealed).await.map_err(failed) }).await?;
        self.key.open_large(&name, sealed).await.map(Some)
    }

    /// The newest `count`, newest first.
    pub async fn list<T: DeserializeOwned>(&self, count: usize) -> Result<Vec<T>, StoreError> {
        let listing = async {
            self.objects.list().await.map_err(failed)?.try_collect::<Vec<_>>().await.map_err(failed)
        };
        let described = in_time(listing)
            .await?
            .into_iter()
            .rev()
            .filter_map(|object| self.open_description(&object.description?));
        Ok(described.take(count).collect())
    }
}
