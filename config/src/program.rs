//! Finds the running binary, to start it again as a daemon or a helper process.

use std::io;
use std::path::PathBuf;

/// The `tabherd` binary. Linux marks the path of a running program once an upgrade has replaced the file.
pub fn this_program() -> io::Result<PathBuf> {
    let lost = |error| io::Error::other(format!("cannot find the tabherd program: {error}"));
    let path = std::env::current_exe().map_err(lost)?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), Into::into))
}
