//! `backup` and `restore`.

mod archive;
mod format1;
mod restore;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tabherd_client::home::Home;
use tabherd_client::{Operator, output};
use tabherd_providers::seal;

pub use self::restore::Restore;
use crate::api::backup::StoreEntry;
use crate::storage;

#[derive(clap::Args)]
pub struct Backup {
    /// The archive to write; it must not exist yet
    file: PathBuf,
}

impl Backup {
    pub async fn run(self, home: &Home) -> Result<()> {
        ensure!(
            !storage::is_node(home),
            "a cluster's state is in NATS; docs/cluster.md says how to back it up"
        );
        let entries: Vec<StoreEntry> = match Operator::find(home).await? {
            Some(operator) => operator.get("/state").await?,
            None => {
                let _lock = home.lock()?;
                let store = storage::inspect(home)?;
                ensure!(store.has_store(), "there is no state in {} yet", home.path().display());
                super::audit::record_offline(home, "backup", self.file.display()).await;
                store.entries("")?.into_iter().map(StoreEntry::from).collect()
            }
        };
        seal::check_files(home.path(), entries.iter().any(|entry| storage::is_sealed(&entry.key)))
            .context("a backup made now could not be restored")?;
        let shown = self.file.display();
        archive::write(&self.file, home, &entries).with_context(|| format!("cannot write {shown}"))?;
        output::say(format!(
            "Wrote {shown}. It holds sign-ins and may hold their key: keep it as safe as a password."
        ))
    }
}
