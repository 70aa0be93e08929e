//! What every command that talks to the daemon needs: finding or starting it, its API, a thread's
//! MCP endpoint, and printing what they say.

pub mod home;
mod http;
pub mod launch;
mod operator;
pub mod output;
mod thread;

pub use self::http::ANSWER_DEADLINE;
pub use self::operator::Operator;
pub use self::thread::{Endpoint, HeldThread};
