//! Gets one list's text: from its file, from the copy on disk, or from its address.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};
use tabherd_config::private_files;
use tabherd_config::settings::FilterList;

use super::LoadSettings;
use crate::blocking;
use crate::http::{client_for, root_cause};

/// Eight times the largest list in common use.
const MAX_LIST_BYTES: usize = 16 << 20;
/// `filters update` waits for it, within the time that the command line gives the daemon.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(40);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edition {
    /// The copy on disk, else the pinned one.
    Cached,
    Current,
}

/// A failed update gives both: the older text, and why it is not newer.
pub(super) struct Fetched {
    pub text: Option<String>,
    pub problem: Option<String>,
}

pub(super) async fn fetch(
    list: &FilterList,
    edition: Edition,
    wanted: &LoadSettings,
    folder: &Path,
) -> Fetched {
    let (name, address, sha256) = match list {
        FilterList::File(path) => {
            let text = read(path.clone()).await;
            return Fetched { problem: text.as_ref().err().cloned(), text: text.ok() };
        }
        FilterList::Remote { name, current: Some(address), .. } if edition == Edition::Current => {
            (name, address, None)
        }
        FilterList::Remote { name, address, sha256, .. } => (name, address, sha256.as_deref()),
    };
    let copy = folder.join(format!("{}.txt", &hash(name)[..16]));
    let kept = read(copy.clone()).await.ok();
    if kept.is_some() && edition == Edition::Cached {
        return Fetched { text: kept, problem: None };
    }
    let (downloaded, sha256) = (download(address, wanted).await, sha256.map(str::to_owned));
    blocking(move || match downloaded.and_then(|bytes| checked(bytes, sha256.as_deref())) {
        Ok(text) => {
            let problem = private_files::write(&copy, text.as_bytes()).err();
            Fetched {
                text: Some(text),
                problem: problem.map(|error| format!("no copy could be kept: {error}")),
            }
        }
        Err(problem) => Fetched { text: kept, problem: Some(problem) },
    })
    .await
}

async fn read(path: PathBuf) -> Result<String, String> {
    blocking(move || {
        // Opening a pipe would block for ever.
        if !path.metadata().map_err(|error| error.to_string())?.is_file() {
            return Err("it is not a regular file".to_owned());
        }
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(MAX_LIST_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| error.to_string()).and_then(|_| checked(bytes, None))
    })
    .await
}

async fn download(address: &str, wanted: &LoadSettings) -> Result<Vec<u8>, String> {
    let exchange = async {
        let origin = tabherd_config::Origin::of_address(address);
        let client = client_for(origin.as_ref(), wanted.proxy.as_deref(), &wanted.proxy_bypass)?
            .timeout(DOWNLOAD_TIMEOUT);
        let mut response =
            blocking(|| client.build()).await?.get(address).send().await?.error_for_status()?;
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_LIST_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    };
    exchange.await.map_err(|error| format!("the download failed: {}", root_cause(error)))
}

fn checked(bytes: Vec<u8>, sha256: Option<&str>) -> Result<String, String> {
    if bytes.len() > MAX_LIST_BYTES {
        return Err(format!("it is over {} MiB", MAX_LIST_BYTES >> 20));
    }
    if sha256.is_some_and(|expected| expected != hash(&bytes)) {
        return Err(format!("its SHA-256 is {}, not the pinned one", hash(&bytes)));
    }
    // A hotel's sign-in page arrives with status 200 too.
    let text = String::from_utf8(bytes).ok().filter(|text| !text.trim_start().starts_with('<'));
    text.ok_or("it is not a filter list".to_owned())
}

fn hash(bytes: impl AsRef<[u8]>) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}
