//! Keeps what a page has downloaded among the thread's files, and a person's downloads among the operator's.

use tabherd_config::Origin;
use tabherd_protocol::Note;
use tabherd_providers::charset::Charset;
use tabherd_providers::outputs::OPERATOR;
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
    pub charset: Option<Charset>,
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
        Ok(Self { name, file, sources, charset: None })
    }

    pub fn site(&self) -> Option<&Origin> {
        self.sources.last()
    }

    /// Keeps it at once if its site is granted, and leaves it for a gate otherwise.
    pub(super) async fn receive(self, tab: &TabRef, page: &LivePage) {
        if tab.policy().is_granted(self.site()) {
            self.keep(tab).await
        } else if tab.controller() == Controller::Person {
            self.receive_for_person(tab, page).await
        } else {
            self.leave_for_gate(tab, page)
        }
    }

    /// Keeps it for the operator, since it may be private, as recovery codes are. A hand-off may have been made for
    /// it, so then the agent gets it too on a yes.
    pub(super) async fn receive_for_person(self, tab: &TabRef, page: &LivePage) {
        let outputs = tab.services.outputs.scrubbed_by(tab.scrubber_for_file(self.sources.clone()));
        let is_offered = !tab.was_taken_over();
        let keeping = async {
            let bytes = tokio::fs::read(&self.file).await.map_err(|error| error.to_string())?;
            outputs.save(OPERATOR, &self.name, bytes).await.map_err(|error| error.message)
        };
        let note = match keeping.await {
            Ok(kept) => format!("downloaded {}, which is among the console's outputs", kept.path.display()),
            Err(reason) => format!("the download \"{}\" was not kept: {reason}", self.name),
        };
        if is_offered {
            self.leave_for_gate(tab, page);
        } else {
            tab.note("a person downloaded a file, which only the operator can read");
        }
        tab.note_for_person(note);
    }

    fn leave_for_gate(self, tab: &TabRef, page: &LivePage) {
        let mut unapproved = page.unapproved_downloads.borrow_mut();
        if unapproved.len() < MAX_UNAPPROVED {
            unapproved.push_back(self);
        } else {
            tab.note(format!("the download \"{}\" was not kept: {MAX_UNAPPROVED} wait already", self.name));
        }
    }

    pub(super) async fn keep(self, tab: &TabRef) {
        let Self { name, file, sources, charset } = self;
        let outputs = tab.services.outputs.scrubbed_by(tab.scrubber_for_file(sources));
        match outputs.adopt(tab.caller.id, &name, file.to_path_buf(), charset).await {
            Ok(kept) => {
                tab.note(Note::Downloaded(kept.path.display().to_string()));
                kept.redaction_note().into_iter().for_each(|note| tab.note(note));
            }
            Err(error) => tab.note(format!("the download \"{name}\" was not kept: {}", error.message)),
        }
    }
}
