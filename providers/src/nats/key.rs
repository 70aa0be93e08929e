//! The key that makes a node one of the cluster: it seals every value and hides every name.

use data_encoding::HEXLOWER;
use ring::hmac;

use super::failed;
use crate::blocking;
use crate::seal::SealKey;
use crate::store::StoreError;

const MIN_KEY_BYTES: usize = 32;

#[derive(Clone)]
pub(super) struct ClusterKey {
    pub sealing: SealKey,
    naming: hmac::Key,
}

impl ClusterKey {
    pub fn new(file: &[u8]) -> Result<Self, StoreError> {
        if file.len() < MIN_KEY_BYTES {
            let advice = "`head -c 32 /dev/urandom > FILE` makes one";
            return Err(failed(format!("cluster.key_file has under {MIN_KEY_BYTES} bytes; {advice}")));
        }
        // A key that is text may have been saved by another editor on each machine.
        let bytes = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file).trim_ascii();
        let derived =
            |purpose: &str| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, bytes), purpose.as_bytes());
        Ok(Self {
            sealing: SealKey::from_hex(&HEXLOWER.encode(derived("sealing").as_ref())).map_err(failed)?,
            naming: hmac::Key::new(hmac::HMAC_SHA256, derived("naming").as_ref()),
        })
    }

    /// One token of a subject, whatever `name` holds.
    pub fn token(&self, name: &str) -> String {
        HEXLOWER.encode(&hmac::sign(&self.naming, name.as_bytes()).as_ref()[..12])
    }

    pub async fn seal_large(&self, context: &str, plain: impl AsRef<[u8]> + Send + 'static) -> Vec<u8> {
        let (key, context) = (self.sealing.clone(), context.to_owned());
        blocking(move || key.seal(&context, plain.as_ref())).await
    }

    pub async fn open_large(&self, context: &str, sealed: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        let (key, context) = (self.sealing.clone(), context.to_owned());
        blocking(move || key.open(&context, &sealed)).await.map_err(failed)
    }
}
