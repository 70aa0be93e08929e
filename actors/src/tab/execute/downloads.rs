//! Keeps what a page has downloaded among the thread's files.

use tabherd_config::Origin;
use tempfile::{NamedTempFile, TempPath};

use crate::tab::lifecycle::LivePage;
use crate::tab::{Controller, TabRef};

const MAX_UNAPPROVED: usize = 8;

/// A finished download. Dropping it deletes the file.
pub struct Download {
    pub name: String,
    pub file: TempPath,
    /// The origins of the file's address and of the frame that asked for it.
    pub sources: Vec<Origin>,
}

impl Download {
    /// For a file that the page has given in another way.
    pub(super) async fn of_bytes(
        name: String,
        bytes: Vec<u8>,
        sources: Vec<Origin>,
    ) -> std::io::Result<Self> {
        let file = NamedTempFile::new()?.into_temp_path();
        tokio::fs::write(&file, bytes).await?;
        Ok(Self { name, file, sources })
    }

    pub fn site(&self) -> Option<&Origin> {
        self.sources.last()
    }

    /// Keeps it at once if its site is granted, and leaves it for a gate otherwise.
    pub(super) async fn receive(self, tab: &TabRef, page: &LivePage) {
        if tab.policy().is_granted(self.site()) || tab.controller() == Controller::Person {
            return self.keep(tab).await;
        }
        let mut unapproved = page.unapproved_downloads.borrow_mut();
        if unapproved.len() < MAX_UNAPPROVED {
            unapproved.push_back(self);
        } else {
            tab.note(format!("the download \"{}\" was not kept: {MAX_UNAPPROVED} wait already", self.name));
        }
    }

    pub(super) async fn keep(self, tab: &TabRef) {
        let Self { name, file, sources } = self;
        let outputs = tab.services.outputs.scrubbed_by(tab.scrubber_for_file(sources));
        match outputs.adopt(tab.caller.id, &name, file.to_path_buf()).await {
            Ok(kept) => {
                tab.note(format!("downloaded {}", kept.path.display()));
                kept.redaction_note().into_iter().for_each(|note| tab.note(note));
            }
            Err(error) => tab.note(format!("the download \"{name}\" was not kept: {}", error.message)),
        }
    }
}
