//! What every command that talks to the daemon needs: finding or starting it, its API, a thread's
//! MCP endpoint, and printing what they say.

pub mod home;
mod http;
pub mod launch;
mod operator;
pub mod output;
mod signals;
mod thread;

pub use self::http::REQUEST_TIMEOUT;
pub use self::operator::Operator;
pub use self::signals::asked_to_exit;
pub use self::thread::{Endpoint, HeldThread};
