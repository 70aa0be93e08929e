//! The settings in force, readable from anywhere without a message.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tabherd_config::{Capability, ErrorCode, ProjectName, Settings, ToolError};
use tokio::sync::watch;

use super::file::{self, FileError};

#[derive(Debug, Clone, PartialEq)]
pub struct InForce {
    /// The last valid settings. Limits and timeouts keep these values while the file is broken.
    pub values: Arc<Settings>,
    /// Why the file cannot be used. While it cannot, every switch denies.
    pub broken: Option<FileError>,
}

impl InForce {
    pub fn allows(&self, capability: Capability, project: &ProjectName) -> Result<(), ToolError> {
        let has_switch = capability.uses_browser() || capability == Capability::Computer;
        let fact = match (&self.broken, self.values.disabling_switch(capability, project)) {
            (Some(cause), _) if has_switch => format!("Tabherd's settings cannot be used ({cause})"),
            (None, Some(switch)) => format!("`{capability}` is switched off ({switch} is false)"),
            _ => return Ok(()),
        };
        Err(ErrorCode::NotAllowed.because(format!("{fact}. Only the operator can change that.")))
    }

    /// Whether the operator has turned it off. A broken file denies too, but must destroy nothing.
    pub fn is_switched_off(&self, capability: Capability, project: &ProjectName) -> bool {
        self.broken.is_none() && self.values.disabling_switch(capability, project).is_some()
    }
}

pub struct LiveSettings {
    path: PathBuf,
    in_force: watch::Sender<InForce>,
    /// What the file last said, and the switches that the cluster has turned off whatever it says.
    sources: Mutex<(Settings, BTreeSet<String>)>,
}

impl LiveSettings {
    pub(crate) fn load(path: PathBuf) -> Self {
        let in_force = watch::Sender::new(InForce { values: Arc::default(), broken: None });
        let settings = Self { path, in_force, sources: Mutex::default() };
        settings.publish(file::create_if_absent(&settings.path).and_then(|()| file::read(&settings.path)));
        settings
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The last valid settings. Whether something is permitted is a question for [`Self::in_force`].
    pub fn values(&self) -> Arc<Settings> {
        self.in_force.borrow().values.clone()
    }

    pub fn in_force(&self) -> InForce {
        self.in_force.borrow().clone()
    }

    /// Is told of every change from now on.
    pub fn subscribe(&self) -> watch::Receiver<InForce> {
        self.in_force.subscribe()
    }

    pub(super) fn publish(&self, read: Result<Settings, FileError>) {
        let broken = read.map(|values| self.sources.lock().0 = values).err();
        self.combine(broken);
    }

    pub(crate) fn follow_switch(&self, key: &str, on: bool) {
        if on {
            self.sources.lock().1.remove(key)
        } else {
            self.sources.lock().1.insert(key.to_owned())
        };
        self.combine(self.in_force().broken);
    }

    fn combine(&self, broken: Option<FileError>) {
        let (mut values, switched_off) = self.sources.lock().clone();
        for key in switched_off {
            values.switch(&key).into_iter().for_each(|switch| *switch = false);
        }
        let next = InForce { values: Arc::new(values), broken };
        if *self.in_force.borrow() != next {
            match &next.broken {
                Some(cause) => tracing::warn!(%cause, "every switch is off until the settings are mended"),
                None => tracing::info!("settings applied"),
            }
            self.in_force.send_replace(next);
        }
    }
}
