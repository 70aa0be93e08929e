//! Settings, grants, ids, error codes and the scrubber.

mod error;
mod origin;
mod scrub;
mod site;
pub mod text;

pub use error::{ErrorCode, ToolError};
pub use origin::{Origin, OriginError, Resolved, is_private_address};
pub use scrub::{MASK, Scrubber};
pub use site::{SitePattern, SitePatternError};

/// Property tests see the same cases on every run, so a failure always repeats.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
