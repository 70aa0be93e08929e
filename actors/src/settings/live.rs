//! The settings in force, readable from anywhere without a message.

use std::path::{Path, PathBuf};
use std::sync::Arc;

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
        let fact = match (&self.broken, self.values.switch_against(capability, project)) {
            (Some(cause), _) if has_switch => format!("Tabherd's settings cannot be used ({cause})"),
            (None, Some(switch)) => format!("`{capability}` is switched off ({switch} is false)"),
            _ => return Ok(()),
        };
        Err(ErrorCode::NotAllowed.because(format!("{fact}. Only the operator can change that.")))
    }

    /// Whether the operator has turned it off. A broken file denies too, but must destroy nothing.
    pub fn is_switched_off(&self, capability: Capability, project: &ProjectName) -> bool {
        self.broken.is_none() && self.values.switch_against(capability, project).is_some()
    }
}

pub struct LiveSettings {
    path: PathBuf,
    in_force: watch::Sender<InForce>,
}

impl LiveSettings {
    pub(crate) fn load(path: PathBuf) -> Self {
        let settings =
            Self { in_force: watch::Sender::new(InForce { values: Arc::default(), broken: None }), path };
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
        let next = match read {
            Ok(values) => InForce { values: Arc::new(values), broken: None },
            Err(cause) => InForce { values: self.values(), broken: Some(cause) },
        };
        if *self.in_force.borrow() != next {
            match &next.broken {
                Some(cause) => tracing::warn!(%cause, "every switch is off until the settings are mended"),
                None => tracing::info!("settings applied"),
            }
            self.in_force.send_replace(next);
        }
    }
}
