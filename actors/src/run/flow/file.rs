//! A flow's file among its project's, and the turns that runs take to teach or mend it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tabherd_config::text::folded;
use tabherd_config::{MASK, ProjectName, SavedName, ToolError, invalid};
use tabherd_flow::file::entry::FileError;
use tabherd_flow::saved_flow::Flow;
use tabherd_protocol::api::runs::NewRun;
use tabherd_providers::project_files::{FileName, MAX_FLOW_BYTES, Revision};
use tokio::sync::OwnedMutexGuard;

use crate::infra::Infra;
use crate::run::brief;

/// How long a run waits for another's model. That run may be waiting for a person.
const TURN_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(derive_more::Display)]
#[display("{name}")]
pub struct FlowFile<'a> {
    infra: &'a Infra,
    order: &'a NewRun,
    name: FileName,
    /// The file as it was last read or written.
    seen: Option<(Revision, Vec<u8>)>,
}

impl<'a> FlowFile<'a> {
    /// `None` if the run has no flow.
    pub fn of(infra: &'a Infra, project: &ProjectName, order: &'a NewRun) -> Result<Option<Self>, ToolError> {
        let Some(name) = &order.flow else { return Ok(None) };
        let name: SavedName = name.parse().map_err(|error| invalid(format!("`flow`: {error}.")))?;
        let name = FileName::of_flow(project, &name);
        Ok(Some(Self { infra, order, name, seen: None }))
    }

    /// `None` if there is none for the run's goal, or the run is to work it out anew.
    pub async fn load(&mut self) -> Result<Option<Flow>, ToolError> {
        self.seen = self.infra.project_files.backend.load(&self.name, MAX_FLOW_BYTES).await?;
        let Some((_, bytes)) = self.seen.as_ref().filter(|_| !self.order.relearn) else { return Ok(None) };
        let refusal = |FileError { line, message }| {
            invalid(format!("{self}, line {line}: {message}. Mend the file or delete it. Nothing was done."))
        };
        let text = std::str::from_utf8(bytes)
            .map_err(|_| refusal(FileError { line: 1, message: "this is not UTF-8".into() }))?;
        let flow = Flow::parse(text).map_err(refusal)?;
        let is_same = |goal: &String| {
            folded(&brief::variables(self.order).unwrap_or_default().fill(goal))
                == folded(&brief::goal(self.order))
        };
        if !flow.goal.as_ref().is_none_or(is_same) {
            return Ok(None);
        }
        let given: Vec<&str> = self.order.vars.keys().map(String::as_str).collect();
        Flow::check_variables(text, &given).map_err(refusal).map(|()| Some(flow))
    }

    /// Why [`Self::load`] gave none.
    pub fn absence(&self) -> String {
        match self.seen {
            Some(_) => format!("{self} is for another goal."),
            None => format!("There is no {self}."),
        }
    }

    /// Writes the flow, unless someone else has since it was read. What it replaces is kept beside it.
    pub async fn store(&mut self, flow: &Flow) -> Result<(), String> {
        let (text, files) = (flow.render(), &self.infra.project_files.backend);
        if text.contains(MASK) || self.infra.scrubber.unscoped().finds_any_in(&text) {
            return Err("it would hold a secret".to_owned());
        }
        if text.len() > MAX_FLOW_BYTES {
            return Err(format!("it would be over {} KiB", MAX_FLOW_BYTES >> 10));
        }
        Flow::parse(&text).map_err(|error| format!("no step can be written for it ({})", error.message))?;
        let storing = async {
            if let Some((_, bytes)) = &self.seen {
                let former = self.name.former();
                files.replace(&former, files.revision(&former).await?, bytes.clone()).await?;
            }
            files
                .replace(&self.name, self.seen.as_ref().map(|(revision, _)| *revision), text.clone().into())
                .await
        };
        let revision = storing.await.map_err(|error| error.to_string())?;
        self.seen = Some((revision.ok_or("someone else has changed its file meanwhile")?, text.into()));
        Ok(())
    }
}

/// Lets one run at a time ask the model about a flow, so that the others can use what it learns.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<FileName, Weak<tokio::sync::Mutex<()>>>>);

impl Turns {
    /// Takes the turn if it is free. Otherwise waits for it to end, and gives none: a flow that cannot be saved
    /// must not hold all its runs in a line.
    pub async fn wait(&self, file: &FlowFile<'_>) -> Option<OwnedMutexGuard<()>> {
        let turn = {
            let mut all = self.0.lock();
            all.retain(|_, turn| turn.strong_count() > 0);
            let turn = all.get(&file.name).and_then(Weak::upgrade).unwrap_or_default();
            all.insert(file.name.clone(), Arc::downgrade(&turn));
            turn
        };
        let taken = turn.clone().try_lock_owned().ok();
        if taken.is_none() {
            drop(tokio::time::timeout(TURN_TIMEOUT, turn.lock()).await);
        }
        taken
    }
}
