//! Removes what a write of a large value leaves behind when it is cut short: chunks of no object, and
//! objects of no key.

use std::collections::HashSet;

use async_nats::jetstream::object_store::ObjectInfo;
use async_nats::jetstream::stream::LastRawMessageErrorKind;
use futures::TryStreamExt;

use super::bucket::{Bucket, LARGE_VALUES, ValueLocation};
use super::failed;
use crate::store::StoreError;

/// The subjects that nothing named at the last sweep. A write on its way looks the same, so only
/// the next sweep removes them, and must come later than any write can last.
#[derive(Default)]
pub struct Orphans(HashSet<String>);

impl Bucket {
    pub(super) async fn sweep(&self, earlier: Orphans) -> Result<Orphans, StoreError> {
        let (stream, prefix) = (&self.objects.1, format!("$O.{LARGE_VALUES}."));
        let listed = stream.info_with_subjects(format!("{prefix}>")).await.map_err(failed)?;
        let mut orphans: HashSet<_> =
            listed.map_ok(|(subject, _)| subject).try_collect().await.map_err(failed)?;
        let objects: Vec<_> =
            orphans.iter().filter(|it| it[prefix.len()..].starts_with("M.")).cloned().collect();
        for subject in objects {
            let about = match stream.get_last_raw_message_by_subject(&subject).await {
                Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => continue,
                about => about.map_err(failed)?,
            };
            let object: ObjectInfo = serde_json::from_slice(&about.payload).map_err(failed)?;
            if self.is_named(&object).await? {
                orphans.remove(&subject);
                orphans.remove(&format!("{prefix}C.{}", object.nuid));
            }
        }
        for subject in orphans.intersection(&earlier.0) {
            stream.purge().filter(subject).await.map_err(failed)?;
        }
        Ok(Orphans(orphans))
    }

    /// An object's description is the subject of the key that it was written for.
    async fn is_named(&self, object: &ObjectInfo) -> Result<bool, StoreError> {
        let Some(subject) = &object.description else { return Ok(true) };
        let Some(entry) = self.entry(subject).await? else { return Ok(false) };
        Ok(self.open(&entry)?.1.location == ValueLocation::Object(object.name.clone()))
    }
}
