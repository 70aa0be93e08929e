//! Ties a thread to a process, such as `tabherd mcp`.
//!
//! The process locks a file for as long as it lives. Unlike a connection, the lock lasts through a
//! restart of the daemon; unlike a process id, it is never taken over by a stranger; and the
//! system lets go of it however the process dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessLock(u64);

impl ProcessLock {
    /// Makes this process a holder until the file is dropped.
    pub fn acquire(home: &Path) -> io::Result<(Self, File)> {
        let holder = Self(rand::random());
        fs::create_dir_all(home.join("holders"))?;
        let file = File::create_new(holder.path(home))?;
        file.lock()?;
        Ok((holder, file))
    }

    /// Trouble of our own, such as having no descriptor to spare, does not count as its death.
    pub fn is_gone(self, home: &Path) -> bool {
        match File::open(self.path(home)) {
            Ok(file) => {
                !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock | TryLockError::Error(_)))
            }
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
    }

    pub fn remove(self, home: &Path) {
        // A file that stays behind is empty, and nothing refers to it.
        let _ = fs::remove_file(self.path(home));
    }

    fn path(self, home: &Path) -> PathBuf {
        home.join("holders").join(format!("{:016x}", self.0))
    }
}
