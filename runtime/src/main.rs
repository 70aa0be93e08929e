//! The `tabherd` binary: the daemon, and the commands that talk to it.

mod api;
mod attach;
mod bridge;
mod cli;
mod client;
mod cluster;
mod console;
mod daemon;
mod demo;
mod farm;
mod home;
mod mcp;
mod storage;

use std::io::{self, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    let command = cli::CommandLine::read();
    for name in tabherd_providers::database::PG_ENV_VARS.iter().filter(|_| command.is_daemon()) {
        #[expect(unsafe_code, reason = "the environment has no safe way to change")]
        // SAFETY: there is no other thread yet.
        unsafe {
            std::env::remove_var(name);
        }
    }
    // An error only means that a provider is installed already.
    #[expect(deprecated, reason = "the post-quantum provider needs a C build that takes minutes")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    match actix::System::new().block_on(command.run()) {
        Ok(code) => code,
        Err(error) if error.is::<cli::output::ReaderLeft>() => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "tabherd: {}", cli::output::printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}
