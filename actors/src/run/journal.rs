//! A run in the store, sealed, since it holds pages and what was typed into them.
//!
//! The record is written when the run starts and when it ends. The journal gains an entry for each
//! step, and goes once the run can neither go on nor be followed.

use std::time::Duration;

use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tabherd_config::{RunId, ToolError};
use tabherd_protocol::api::runs::{Action, NewRun, Progress};

use super::machine::Event;
use crate::sealed::Sealed;

const RECORD_PREFIX: &str = "run/";

/// What is fixed when a run starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct RunSpec {
    pub order: NewRun,
    /// The topmost run above it, or itself. Limits on totals count by it.
    pub root: RunId,
    /// 1 for a run that no run started.
    pub depth: usize,
    pub is_program: bool,
    pub context_bytes: usize,
    /// The owner's tab is open already, and the model is shown it.
    pub starts_on_a_page: bool,
    /// Of a follow-up, the request that its conversation began with.
    #[serde(default)]
    pub first_order: Option<Box<NewRun>>,
    /// Its owner's secrets, which the model is not shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
}

impl RunSpec {
    /// The request that its conversation began with.
    pub fn first_order(&self) -> &NewRun {
        self.first_order.as_deref().unwrap_or(&self.order)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct RunRecord {
    pub terms: RunSpec,
    pub progress: Progress,
}

impl RunRecord {
    pub async fn store(&self, sealed: &Sealed) -> Result<(), ToolError> {
        sealed.put(&format!("{RECORD_PREFIX}{}", self.progress.run.id), self).await
    }

    /// Reads every run's record, and skips those that cannot be read.
    pub async fn all(sealed: &Sealed) -> Result<Vec<Self>, ToolError> {
        let mut records = Vec::new();
        let read = |name: String| async move { (sealed.get(&format!("{RECORD_PREFIX}{name}")).await, name) };
        let mut reads = futures::stream::iter(sealed.names(RECORD_PREFIX).await?).map(read).buffered(32);
        while let Some((record, name)) = reads.next().await {
            match record {
                Ok(record) => records.extend(record),
                Err(error) => tracing::error!(run = name, reason = error.message, "skipping a run"),
            }
        }
        Ok(records)
    }

    pub async fn delete(sealed: &Sealed, id: RunId) -> Result<(), ToolError> {
        sealed.store.delete(&super::steps::key(id)).await?;
        Ok(sealed.store.delete(&format!("{RECORD_PREFIX}{id}")).await?)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub events: Vec<Event>,
    pub actions: Vec<Action>,
    /// How much of the run's time limit was used by then.
    pub used: Duration,
}

/// The default one stores nothing, for a conversation that no restart takes up.
#[derive(Default)]
pub(super) struct Journal {
    prefix: String,
    written: usize,
    /// Applied, and not yet stored.
    pub unwritten: Entry,
    /// On its way to the store. A write that is dropped halfway is made again, and the same.
    writing: Option<Entry>,
    is_stored: bool,
}

impl Journal {
    pub fn new(id: RunId) -> Self {
        Self { prefix: format!("journal/{id}/"), is_stored: true, ..Self::default() }
    }

    pub async fn read(&mut self, sealed: &Sealed) -> Result<Vec<Entry>, ToolError> {
        let mut entries = Vec::new();
        while let Some(entry) = sealed.get(&self.next_key()).await? {
            entries.push(entry);
            self.written += 1;
        }
        Ok(entries)
    }

    pub async fn flush(&mut self, sealed: &Sealed, used: Duration) -> Result<(), ToolError> {
        if !self.is_stored {
            return Ok(());
        }
        while self.writing.is_some()
            || !self.unwritten.events.is_empty()
            || !self.unwritten.actions.is_empty()
        {
            let key = self.next_key();
            let entry =
                self.writing.get_or_insert_with(|| Entry { used, ..std::mem::take(&mut self.unwritten) });
            sealed.put(&key, entry).await?;
            (self.writing, self.written) = (None, self.written + 1);
        }
        Ok(())
    }

    pub async fn delete(&self, sealed: &Sealed) {
        if let Err(error) = sealed.delete_all(&self.prefix).await {
            tracing::warn!(reason = error.message, "a journal stays on record");
        }
    }

    /// Where the tabs of a run that has ended are kept, so that they go with its journal.
    pub fn tabs_key(&self) -> String {
        format!("{}tabs", self.prefix)
    }

    fn next_key(&self) -> String {
        format!("{}{:06}", self.prefix, self.written)
    }
}
