//! The `tabherd` binary: sets up the process, and runs one command.

use std::process::ExitCode;

use tabherd::CommandLine;
use tabherd_client::output;

fn main() -> ExitCode {
    let command = CommandLine::read();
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
        Err(error) if error.is::<output::ReaderLeft>() => ExitCode::SUCCESS,
        Err(error) => {
            output::remark(format!("tabherd: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
