//! The Settings actor.
//!
//! Owns the watch on `settings.toml`, and is the only one to write the file or publish to
//! [`LiveSettings`]. Supervised by the Supervisor. A restart loses nothing: it reads the file again.

mod actor;
pub mod file;
mod live;

pub(crate) use self::actor::SettingsActor;
pub use self::live::{InForce, LiveSettings};
use crate::framework::messages;

/// Changes one key in the file. Answered once the change is in force.
pub struct SetSetting {
    pub key: String,
    pub value: String,
}

messages! { SetSetting => Result<(), file::FileError> }
