//! Settings, grants, ids, error codes and the scrubber.

mod debug_address;
mod duration;
mod effect;
pub mod encoding;
mod error;
mod grants;
mod ids;
mod keys;
mod origin;
pub mod private_files;
mod process_lock;
mod program;
mod scrub;
pub mod settings;
mod site;
pub mod text;
mod viewport;
pub mod wildcard;

pub use debug_address::DebugAddress;
pub use duration::{format_duration, parse_duration};
pub use effect::Effect;
pub use error::{ErrorCode, ErrorDetail, ToolError, invalid};
pub use grants::{Capability, Grants};
pub use ids::{
    AgentName, EnvironmentName, GateId, InvalidValue, ModelName, ProjectName, RunId, SavedName, TabId,
    ThreadId,
};
pub use keys::{Chord, Modifiers};
pub use origin::{Origin, OriginError, Resolved, is_private_address};
pub use process_lock::ProcessLock;
pub use program::this_program;
pub use scrub::{MASK, Recipient, Scrubber, is_named_secret, is_secret_name, mask_named_secrets};
pub use settings::Settings;
pub use site::{SitePattern, SitePatternError};
pub use viewport::Viewport;

/// Property tests see the same cases on every run, so a failure always repeats.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
