//! `restore`: proves an archive usable in a folder of its own, and only then changes the state folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use tabherd_actors::ledger::{self, Present, Reconciled};
use tabherd_client::home::{self, Home};
use tabherd_client::output;
use tabherd_config::ThreadId;
use tabherd_config::private_files::{create_folder, sync_folder};
use tabherd_providers::project_files::FOLDER as PROJECTS;
use tabherd_providers::seal::{self, KEY_FILE, KEY_RECORD};
use tabherd_providers::store::{StoreError, StoreFolder};

use super::archive::{self, DAMAGED, Unpacked};
use super::format1;
use crate::{devices, storage};

/// Holds a folder for each restore, with what that replaced.
const REPLACED: &str = "replaced";

#[derive(clap::Args)]
pub struct Restore {
    /// An archive that `tabherd backup` wrote
    file: PathBuf,
    /// Replace the state that is there
    #[arg(long)]
    force: bool,
}

impl Restore {
    pub async fn run(self, folder: &Home) -> Result<()> {
        let _lock = folder.lock()?;
        let (home, shown) = (folder.path(), self.file.display());
        ensure!(
            self.force || !(home.join(home::STATE).exists() || home.join(PROJECTS).exists()),
            "{} has state already; --force replaces it",
            home.display()
        );
        let staging = tempfile::tempdir_in(home)?;
        let Reconciled { revoked, doubtful } = stage(&self.file, staging.path(), home)
            .with_context(|| format!("cannot restore from {shown}"))?;
        let kept = unused_folder(&home.join(REPLACED));
        install(staging.path(), home, &kept).with_context(|| {
            format!("the restore stopped halfway, so run it again; what it replaced is in {}", kept.display())
        })?;
        crate::cli::audit::record_offline(folder, "restore", &shown).await;

        output::say(format!("Restored {shown}."))?;
        if kept.exists() {
            output::say(format!("What it replaced is in {}.", kept.display()))?;
        }
        let list = |ids: &[ThreadId]| ids.iter().join(", ");
        if !revoked.is_empty() {
            output::say(format!(
                "These tokens have ended since the backup, and stay revoked: {}.",
                list(&revoked)
            ))?;
        }
        if !doubtful.is_empty() {
            output::say(format!(
                "No record is left of which tokens were revoked since the backup, so these are revoked now: {}. \
                 `tabherd token create` makes new ones, and their agents keep their profiles.",
                list(&doubtful)
            ))?;
        }
        output::say("`tabherd token list` shows the tokens that work.")
    }
}

/// Builds the restored state folder in `staging`.
fn stage(file: &Path, staging: &Path, home: &Path) -> Result<Reconciled> {
    let Unpacked { mut entries, has_checksums } = archive::unpack(file, staging)?;
    let present = present(home, staging)?;
    // Key files that the archive lacks stay as they are, so it is those that have to fit.
    for name in [KEY_RECORD, KEY_FILE] {
        if !staging.join(name).exists() && home.join(name).exists() {
            copy(&home.join(name), &staging.join(name))?;
        }
    }
    let has_sealed_data = entries.keys().any(|key| storage::is_sealed(key));
    let key = seal::check_files(staging, has_sealed_data).map_err(|error| {
        anyhow::anyhow!("{DAMAGED}: {}", error.to_string().replace(&format!("{}/", staging.display()), ""))
    })?;
    if !has_checksums {
        format1::check(staging, &entries, key.as_ref())?;
    }
    devices::drop_from(&mut entries);
    let reconciled = ledger::reconcile(&mut entries, staging, home, &present)?;
    StoreFolder::create(&staging.join(home::STATE), &entries)?;
    Ok(reconciled)
}

fn present(home: &Path, unpacked: &Path) -> Result<Present> {
    let store = match storage::inspect_store(home) {
        Ok(store) if !store.has_store() && !home.join(ledger::FILE).exists() => {
            return Ok(Present::Unrelated(None));
        }
        Ok(store) => Some(store).filter(StoreFolder::has_store),
        // A wrong byte in the format's number reads as a newer one.
        Err(StoreError::Damaged { .. } | StoreError::Newer(_)) => None,
        Err(error) => return Err(error).context("the present state is needed for its revocations"),
    };
    // A fingerprint that is itself damaged proves nothing.
    let own = seal::recorded_fingerprint(home).filter(|_| seal::check_files(home, true).is_ok());
    let is_foreign =
        own.zip(seal::recorded_fingerprint(unpacked)).is_some_and(|(own, archived)| own != archived);
    Ok(match store {
        _ if is_foreign => Present::Unrelated(store),
        Some(store) => Present::Intact(store),
        None => Present::Lost,
    })
}

fn unused_folder(within: &Path) -> PathBuf {
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    within.join(time.replace(':', "-"))
}

/// Moves the staged state into place.
/// The old store is removed first and the new one comes last. So after a crash in between no daemon starts, on a store with
/// another's key or on none.
fn install(staging: &Path, home: &Path, kept: &Path) -> io::Result<()> {
    let names: Vec<_> =
        fs::read_dir(staging)?.map(|file| Ok(file?.file_name())).collect::<io::Result<_>>()?;
    let files = || names.iter().filter(|name| staging.join(name).is_file());
    for name in files().filter(|name| home.join(name).exists()) {
        create_folder(kept)?;
        copy(&home.join(name), &kept.join(name))?;
    }
    let put_in_place =
        |name: &Path| fs::rename(staging.join(name), home.join(name)).and_then(|()| sync_folder(home));
    // It has what the store knew of revocations, for a second attempt.
    put_in_place(ledger::FILE.as_ref())?;
    for name in [home::STATE, PROJECTS].into_iter().filter(|name| home.join(name).exists()) {
        create_folder(kept)?;
        fs::rename(home.join(name), kept.join(name))?;
    }
    if kept.exists() {
        sync_folder(kept)?;
        sync_folder(home)?;
    }
    files().try_for_each(|name| put_in_place(name.as_ref()))?;
    let mut folders = [PROJECTS, home::STATE].into_iter().filter(|name| staging.join(name).exists());
    folders.try_for_each(|name| put_in_place(name.as_ref()))
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to).and_then(|_| File::open(to)?.sync_all())
}
