//! The state folder, and how the daemon and its clients find each other through it.

use std::fs::{self, File, Permissions, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use tabherd_config::{Settings, private_files};

pub const DAEMON_INFO_FILE: &str = "daemon.json";
pub const OPERATOR_KEY: &str = "operator.key";
/// The store's folder.
pub const STATE: &str = "state";
pub const LOGS: &str = "logs";
const DAEMON_LOCK: &str = "daemon.lock";

/// The contents of `daemon.json`, which a daemon writes once it answers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DaemonInfo {
    pub url: String,
    pub pid: u32,
}

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// `$TABHERD_HOME`, or a folder among the platform's application data. It may not exist yet.
    pub fn locate() -> Result<Self> {
        let path = match std::env::var_os("TABHERD_HOME").filter(|path| !path.is_empty()) {
            Some(path) => std::path::absolute(path).context("TABHERD_HOME cannot be resolved")?,
            None => {
                let folders = directories::ProjectDirs::from("", "", "tabherd");
                folders.context("this account has no home folder; set TABHERD_HOME")?.data_dir().to_owned()
            }
        };
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    pub fn settings_file(&self) -> PathBuf {
        self.join(Settings::FILE_NAME)
    }

    /// Makes the folder if need be, and closes it to other accounts.
    pub fn prepare(&self) -> Result<()> {
        private_files::create_folder(&self.0)
            .and_then(|()| fs::set_permissions(&self.0, Permissions::from_mode(0o700)))
            .with_context(|| format!("cannot use {} as the state folder", self.0.display()))
    }

    /// Locks the state folder, until the file is dropped or the process dies.
    pub fn lock(&self) -> Result<File> {
        self.prepare()?;
        let file = self.open_lock(DAEMON_LOCK)?;
        // A client that looks whether a daemon runs holds the lock too, for an instant.
        for _ in 0..100 {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(3)),
                Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the state folder"),
            }
        }
        let which =
            self.daemon_info().map(|it| format!(" at {} (pid {})", it.url, it.pid)).unwrap_or_default();
        bail!("a daemon is already running{which} on {}; `tabherd stop` ends it", self.0.display())
    }

    pub fn is_locked(&self) -> bool {
        let file = File::open(self.join(DAEMON_LOCK));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn open_lock(&self, name: &str) -> Result<File> {
        let path = self.join(name);
        let file = File::options().create(true).append(true).open(&path);
        file.with_context(|| format!("cannot open {}", path.display()))
    }

    /// Reads `daemon.json`. The file outlasts a killed daemon, so it counts only while [`Self::is_locked`].
    pub fn daemon_info(&self) -> Option<DaemonInfo> {
        serde_json::from_slice(&fs::read(self.join(DAEMON_INFO_FILE)).ok()?).ok()
    }

    pub fn write_daemon_info(&self, daemon_info: &DaemonInfo) -> Result<()> {
        self.write(DAEMON_INFO_FILE, format!("{}\n", serde_json::to_string(daemon_info)?).as_bytes())
    }

    pub fn remove_daemon_info(&self) {
        // One that stays behind does no harm, as after a kill.
        let _ = fs::remove_file(self.join(DAEMON_INFO_FILE));
    }

    pub fn operator_key(&self) -> Result<SecretString> {
        let path = self.join(OPERATOR_KEY);
        let key = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(key.trim().into())
    }

    /// Writes a file atomically, with mode 0600.
    pub fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        let path = self.join(name);
        private_files::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))
    }
}
