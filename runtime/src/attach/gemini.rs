//! Attaches Tabherd to Gemini CLI.
//!
//! Gemini CLI has no flag for an MCP server, and reads further settings files only if root owns
//! them. So it gets a home of links to the real one, with one more extension in it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use tabherd_client::home::Home;
use tabherd_client::output;

use super::FORWARDED_ENV_VARS;

pub const HOME: &str = "GEMINI_CLI_HOME";
/// The path of our extension in the overlay. Whatever lies beside it is a link.
const EXTENSION_PATH: [&str; 3] = [".gemini", "extensions", "tabherd"];

pub struct Overlay {
    folder: PathBuf,
    real: PathBuf,
}

impl Overlay {
    pub fn new(home: &Home, bridge: &str) -> Result<Self> {
        let real = std::env::var_os(HOME).filter(|path| !path.is_empty()).map(PathBuf::from);
        let real = std::path::absolute(real.or_else(std::env::home_dir).context("there is no home folder")?)?;
        let folder = tempfile::Builder::new().prefix("gemini-").tempdir_in(home.path())?.keep();
        let overlay = Self { folder, real };
        let (mut inside, mut outside) = (overlay.folder.clone(), overlay.real.clone());
        for ours in EXTENSION_PATH {
            for entry in fs::read_dir(&outside).into_iter().flatten() {
                let entry = entry?;
                if entry.file_name() != ours {
                    symlink(entry.path(), inside.join(entry.file_name()))?;
                }
            }
            inside.push(ours);
            outside.push(ours);
            fs::create_dir(&inside)?;
        }
        let passed: Map<String, Value> =
            FORWARDED_ENV_VARS.iter().map(|&name| (name.to_owned(), format!("${name}").into())).collect();
        let extension = json!({
            "name": "tabherd",
            "version": env!("CARGO_PKG_VERSION"),
            "mcpServers": {"tabherd": {"command": bridge, "args": ["mcp"], "env": passed}},
        });
        fs::write(inside.join("gemini-extension.json"), extension.to_string())?;
        Ok(overlay)
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Moves to the real home what Gemini CLI wrote beside the links, such as a first sign-in.
    fn hand_back(&self) -> io::Result<()> {
        let (mut inside, mut outside) = (self.folder.clone(), self.real.clone());
        for ours in EXTENSION_PATH {
            for entry in fs::read_dir(&inside)? {
                let entry = entry?;
                if entry.file_name() != ours && !entry.file_type()?.is_symlink() {
                    fs::create_dir_all(&outside)?;
                    move_over(&entry.path(), &outside.join(entry.file_name()))?;
                }
            }
            inside.push(ours);
            outside.push(ours);
        }
        fs::remove_dir_all(&self.folder)
    }
}

/// Moves by copying, since the two may be on different file systems and the real file may be a link.
fn move_over(from: &Path, to: &Path) -> io::Result<()> {
    if !from.symlink_metadata()?.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        move_over(&from.join(&name), &to.join(&name))
    })
}

impl Drop for Overlay {
    fn drop(&mut self) {
        if let Err(error) = self.hand_back() {
            output::remark(format!(
                "tabherd: what Gemini CLI wrote stays in {}: {error}",
                self.folder.display()
            ));
        }
    }
}
