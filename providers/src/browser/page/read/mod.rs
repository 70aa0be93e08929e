//! Reads a page: as a snapshot, a picture, a live stream, its console and requests, or by a script.

mod closed_roots;
pub mod console;
pub mod evaluate;
pub mod lines;
mod outline;
pub mod print;
pub mod requests;
pub mod screencast;
pub mod screenshot;
pub mod snapshot;
pub mod stylesheets;
pub mod toasts;
pub mod typed_secrets;
mod unanswered;
