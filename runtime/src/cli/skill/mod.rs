//! `skill`: short instructions that teach a coding agent to use Tabherd.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use tabherd_client::output;
use tabherd_config::private_files::if_there;

const SKILLS: [(&str, &str); 2] =
    [("tabherd-browser", include_str!("browser.md")), ("tabherd-computer", include_str!("computer.md"))];
/// The line that marks a skill as ours. Only a file with it is replaced or removed.
const MARK: &str = "<!-- Written by `tabherd skill install`. Delete this line to keep your own changes. -->";
const SHARED: &str = ".agents";
const PROJECT_FOLDERS: [&str; 5] = [".claude", ".codex", ".cursor", ".gemini", ".opencode"];
const HOME_FOLDERS: [&str; 6] = [".claude", ".codex", ".copilot", ".cursor", ".gemini", ".config/opencode"];

#[derive(clap::Subcommand)]
pub enum Skill {
    /// Write the skills to .agents/skills, and to the agents' own folders that exist
    Install(Scope),
    /// Remove the copies that `install` wrote
    Remove(Scope),
}

#[derive(clap::Args)]
pub struct Scope {
    /// Under your home folder, for every project, instead of the current folder
    #[arg(long)]
    global: bool,
}

impl Scope {
    /// Each skill's file in each folder, with what belongs in it.
    fn copies(&self) -> Result<Vec<(PathBuf, &'static str)>> {
        let (root, providers) = match self.global {
            true => (std::env::home_dir().context("there is no home folder")?, &HOME_FOLDERS[..]),
            false => (PathBuf::new(), &PROJECT_FOLDERS[..]),
        };
        let existing = providers.iter().map(|name| root.join(name)).filter(|folder| folder.is_dir());
        let in_folder = |folder: PathBuf| {
            SKILLS.map(|(name, text)| (folder.join("skills").join(name).join("SKILL.md"), text))
        };
        Ok([root.join(SHARED)].into_iter().chain(existing).flat_map(in_folder).collect())
    }
}

impl Skill {
    pub fn run(self) -> Result<()> {
        let (Self::Install(scope) | Self::Remove(scope)) = &self;
        let mut said = Vec::new();
        for (file, text) in scope.copies()? {
            let done =
                match (&self, is_ours(&file).with_context(|| format!("cannot read {}", file.display()))?) {
                    (_, Some(false)) => Ok("Left alone, since it is yours:"),
                    (Self::Install(_), _) => write(&file, text).map(|()| "Wrote"),
                    (Self::Remove(_), Some(true)) => remove(&file).map(|()| "Removed"),
                    (Self::Remove(_), None) => continue,
                };
            let done = done.with_context(|| format!("cannot change {}", file.display()))?;
            said.push(format!("{done} {}", file.display()));
        }
        output::say(if said.is_empty() {
            "No skills are installed here.".to_owned()
        } else {
            said.join("\n")
        })
    }
}

/// Whether the file has [`MARK`]. `None` if there is no such file.
fn is_ours(file: &Path) -> io::Result<Option<bool>> {
    Ok(if_there(fs::read(file))?.map(|bytes| String::from_utf8_lossy(&bytes).contains(MARK)))
}

fn write(file: &Path, text: &str) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(file, format!("{text}\n{MARK}\n"))
}

fn remove(file: &Path) -> io::Result<()> {
    fs::remove_file(file)?;
    // Only empty folders go, and never an agent's own.
    let shared = file.ancestors().nth(3).filter(|folder| folder.ends_with(SHARED));
    for folder in file.ancestors().skip(1).take(2).chain(shared) {
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}
