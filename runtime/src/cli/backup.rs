//! `backup` and `restore`. An archive is a tar file: a format number, the state folder's lasting
//! files, the projects' files, and the store's entries as of one moment.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::{StreamExt, TryStreamExt};
use tabherd_actors::settings::file;
use tabherd_config::ProjectName;
use tabherd_providers::project_files::FOLDER as PROJECTS;
use tabherd_providers::store::{SledStore, Store};

use super::output;
use crate::api::state::{self, Entry};
use crate::client::Operator;
use crate::home::{self, Home};

const FORMAT: u32 = 1;
const FORMAT_ENTRY: &str = "tabherd-backup";
const STORE_ENTRY: &str = "store.json";
const FILES_ENTRY: &str = "files";
/// Enough for many writes to share each flush.
const WRITES_AT_ONCE: usize = 128;

/// Of the files directly in the state folder: settings and keys, but nothing of one daemon's run.
fn is_lasting(name: &str) -> bool {
    !(name.starts_with('.')
        || name.ends_with(".lock")
        || [home::ANNOUNCEMENT, home::OPERATOR_KEY].contains(&name))
}

/// Of the paths within `projects/`: a project's JSON files, but no draft of one.
fn is_project_file(name: &str) -> bool {
    name.split_once('/').is_some_and(|(project, file)| {
        project.parse::<ProjectName>().is_ok() && file.ends_with(".json") && !file.contains('/')
    })
}

/// Their paths within `projects`.
fn project_files(projects: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    if !projects.is_dir() {
        return Ok(names);
    }
    for project in fs::read_dir(projects)? {
        let project = project?;
        if project.path().is_dir() {
            for file in fs::read_dir(project.path())? {
                names.push(format!("{}/{}", project.file_name().display(), file?.file_name().display()));
            }
        }
    }
    names.retain(|name| is_project_file(name) && projects.join(name).is_file());
    Ok(names)
}

#[derive(clap::Args)]
pub struct Backup {
    /// The archive to write; it must not exist yet
    file: PathBuf,
}

impl Backup {
    pub async fn run(self, home: &Home) -> Result<()> {
        let is_node = file::read(&home.settings_file()).is_ok_and(|settings| settings.cluster.is_given());
        ensure!(!is_node, "a cluster's state is in NATS; docs/cluster.md says how to back it up");
        ensure!(home.join(home::STATE).exists(), "there is no state in {} yet", home.path().display());
        let entries: Vec<Entry> = match Operator::find(home).await? {
            Some(operator) => operator.get("/state").await?,
            None => {
                let _lock = home.lock()?;
                state::export(&SledStore::open(&home.join(home::STATE))?).await?
            }
        };
        let shown = self.file.display();
        write_archive(&self.file, home, &entries).with_context(|| format!("cannot write {shown}"))?;
        output::say(format!(
            "Wrote {shown}. It holds sign-ins and may hold their key: keep it as safe as a password."
        ))
    }
}

fn write_archive(file: &Path, home: &Home, entries: &[Entry]) -> io::Result<()> {
    let file = std::path::absolute(file)?;
    let mut archive = tar::Builder::new(tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?);
    let mut append = |name: &str, contents: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, name, contents)
    };
    append(FORMAT_ENTRY, FORMAT.to_string().as_bytes())?;
    for found in fs::read_dir(home.path())? {
        let path = found?.path();
        let name = path.file_name().and_then(|name| name.to_str());
        if let Some(name) = name.filter(|name| is_lasting(name) && path.is_file() && !is_archive(&path)) {
            append(&format!("{FILES_ENTRY}/{name}"), &fs::read(&path)?)?;
        }
    }
    let projects = home.join(PROJECTS);
    for name in project_files(&projects)? {
        append(&format!("{PROJECTS}/{name}"), &fs::read(projects.join(&name))?)?;
    }
    // It comes last, so that an archive which was cut anywhere cannot pass for a whole one.
    append(STORE_ENTRY, &serde_json::to_vec(entries)?)?;
    let draft = archive.into_inner()?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(file).map(drop).map_err(|refused| refused.error)
}

/// Backups that are kept in the state folder would otherwise each hold all the earlier ones.
fn is_archive(path: &Path) -> bool {
    let mut start = [0; FORMAT_ENTRY.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == FORMAT_ENTRY.as_bytes()
}

#[derive(clap::Args)]
pub struct Restore {
    /// An archive that `tabherd backup` wrote
    file: PathBuf,
    /// Replace the state that is there
    #[arg(long)]
    force: bool,
}

impl Restore {
    pub async fn run(self, home: &Home) -> Result<()> {
        let _lock = home.lock()?;
        let (state, shown) = (home.join(home::STATE), self.file.display());
        ensure!(
            self.force || !(state.exists() || home.join(PROJECTS).exists()),
            "{} has state already; --force replaces it",
            home.path().display()
        );

        // Nothing that is there is touched until the whole archive has proved usable.
        let staging = tempfile::tempdir_in(home.path())?;
        let files = staging.path().join(FILES_ENTRY);
        let entries = unpack(&self.file, &files).with_context(|| format!("cannot restore from {shown}"))?;
        let store = SledStore::open(&staging.path().join(home::STATE))?;
        let writes = futures::stream::iter(entries).map(async |(key, value)| store.put(&key, value).await);
        writes.buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await?;
        drop(store);

        if state.exists() {
            fs::rename(&state, staging.path().join("replaced"))?;
        }
        fs::rename(staging.path().join(home::STATE), &state)?;
        if home.join(PROJECTS).exists() {
            fs::rename(home.join(PROJECTS), staging.path().join(PROJECTS))?;
        }
        for file in fs::read_dir(files)? {
            let file = file?;
            fs::rename(file.path(), home.join(file.file_name()))?;
        }
        output::say(format!("Restored {shown}. Tokens are as they were then: check `tabherd token list`."))
    }
}

/// Writes the archive's files into `files`, and gives the store's entries.
fn unpack(archive: &Path, files: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    const NOT_OURS: &str = "it is not a Tabherd backup";
    const DAMAGED: &str = "it is damaged or cut short";
    let mut members = tar::Archive::new(File::open(archive)?);
    ensure!(is_archive(archive), NOT_OURS);
    fs::create_dir(files)?;
    for member in members.entries()? {
        let mut member = member.context(DAMAGED)?;
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        match name.split_once('/') {
            None if name == FORMAT_ENTRY => {
                let format: u32 = serde_json::from_reader(member).context(DAMAGED)?;
                ensure!(format <= FORMAT, "it was written by a newer Tabherd; upgrade Tabherd to use it");
            }
            None if name == STORE_ENTRY => {
                let entries: Vec<Entry> =
                    serde_json::from_reader(io::BufReader::new(member)).context(DAMAGED)?;
                let decoded =
                    entries.into_iter().map(|entry| Ok((entry.key, STANDARD.decode(entry.base64)?)));
                return decoded.collect::<Result<_>>().context(DAMAGED);
            }
            Some((FILES_ENTRY, name)) if is_lasting(name) && !name.contains('/') => {
                extract(&mut member, &files.join(name))?;
            }
            Some((PROJECTS, file)) if is_project_file(file) => extract(&mut member, &files.join(&name))?,
            _ => bail!(NOT_OURS),
        }
    }
    bail!(DAMAGED)
}

fn extract(member: &mut impl Read, to: &Path) -> Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(member, &mut file)?;
    file.persist(to)?;
    Ok(())
}
