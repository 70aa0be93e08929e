//! Settings, grants, ids, error codes and the scrubber.

mod error;

pub use error::{ErrorCode, ToolError};
