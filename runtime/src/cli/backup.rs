//! `backup` and `restore`. An archive is a tar file: a format number, the store's entries as of one
//! moment, and the state folder's lasting files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::{StreamExt, TryStreamExt};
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

#[derive(clap::Args)]
pub struct Backup {
    /// The archive to write; it must not exist yet
    file: PathBuf,
}

impl Backup {
    pub async fn run(self, home: &Home) -> Result<()> {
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
    let lasting: Vec<PathBuf> =
        fs::read_dir(home.path())?.map(|found| Ok(found?.path())).collect::<io::Result<_>>()?;
    let mut archive = tar::Builder::new(tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?);
    for (name, contents) in
        [(FORMAT_ENTRY, FORMAT.to_string().into_bytes()), (STORE_ENTRY, serde_json::to_vec(entries)?)]
    {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, name, contents.as_slice())?;
    }
    for path in lasting.iter().filter(|path| path.is_file()) {
        if let Some(name) = path.file_name().and_then(|name| name.to_str()).filter(|name| is_lasting(name)) {
            archive.append_path_with_name(path, Path::new(FILES_ENTRY).join(name))?;
        }
    }
    let draft = archive.into_inner()?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(file).map(drop).map_err(|refused| refused.error)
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
            self.force || !state.exists(),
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
    let mut archive = tar::Archive::new(File::open(archive)?);
    let mut members = archive.entries()?;
    let mut next = |name: &str| {
        let member = members.next()?.ok().filter(|member| *member.path_bytes() == *name.as_bytes())?;
        io::read_to_string(member).ok()
    };
    let format: u32 = next(FORMAT_ENTRY).and_then(|text| text.parse().ok()).context(NOT_OURS)?;
    ensure!(format <= FORMAT, "it was written by a newer Tabherd; upgrade Tabherd to use it");
    let entries: Vec<Entry> =
        serde_json::from_str(&next(STORE_ENTRY).context(NOT_OURS)?).context("it is damaged")?;

    fs::create_dir(files)?;
    for member in members {
        let mut member = member.context("it is damaged")?;
        let path = member.path()?.into_owned();
        let name = path.file_name().and_then(|name| name.to_str()).filter(|name| is_lasting(name));
        let Some(name) = name.filter(|_| path.parent() == Some(Path::new(FILES_ENTRY))) else {
            bail!(NOT_OURS)
        };
        let mut file = tempfile::NamedTempFile::new_in(files)?;
        ensure!(
            io::copy(&mut member.by_ref(), &mut file)? == member.size(),
            "it is damaged: {name} is cut short"
        );
        file.persist(files.join(name))?;
    }
    entries
        .into_iter()
        .map(|entry| Ok((entry.key, STANDARD.decode(entry.base64).context("it is damaged")?)))
        .collect()
}
