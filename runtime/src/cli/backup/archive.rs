//! A backup's archive. It is a tar file of a format number, the state folder's lasting files, the
//! projects' files, the store's entries as of one moment, and the checksums of all those.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use tabherd_client::home::{self, Home};
use tabherd_config::private_files;
use tabherd_providers::project_files::{self, FOLDER as PROJECTS};
use tabherd_providers::store::Entries;

use crate::api::backup::StoreEntry;

const FORMAT: u32 = 2;
const FORMAT_ENTRY: &str = "tabherd-backup";
const STORE_ENTRY: &str = "store.json";
const FILES_ENTRY: &str = "files";
/// The file of checksums, as `sha256sum` writes them. Format 1 has none.
const CHECKSUMS_ENTRY: &str = "SHA256SUMS";
pub(super) const DAMAGED: &str = "it is damaged or cut short";
const NOT_OURS: &str = "it is not a Tabherd backup";

/// Whether a file directly in the state folder is backed up: settings and keys, but no lock or address.
fn is_lasting(name: &str) -> bool {
    !(name.starts_with('.')
        || name.ends_with(".lock")
        || [home::DAEMON_INFO_FILE, home::OPERATOR_KEY].contains(&name))
}

fn checksum_line(name: &str, contents: &[u8]) -> String {
    format!("{:x}  {name}\n", Sha256::digest(contents))
}

pub(super) fn write(file: &Path, home: &Home, entries: &[StoreEntry]) -> io::Result<()> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file);
    let mut members = vec![(FORMAT_ENTRY.to_owned(), FORMAT.to_string().into_bytes())];
    for found in fs::read_dir(home.path())? {
        let path = found?.path();
        let name = path.file_name().and_then(|name| name.to_str());
        if let Some(name) = name.filter(|name| is_lasting(name) && path.is_file() && !is_archive(&path)) {
            members.push((format!("{FILES_ENTRY}/{name}"), fs::read(&path)?));
        }
    }
    let projects = home.join(PROJECTS);
    for name in project_files::list(&projects)? {
        members.push((format!("{PROJECTS}/{name}"), fs::read(projects.join(&name))?));
    }
    members.push((STORE_ENTRY.to_owned(), serde_json::to_vec(entries)?));
    let checksums: String = members.iter().map(|(name, contents)| checksum_line(name, contents)).collect();
    members.push((CHECKSUMS_ENTRY.to_owned(), checksums.into_bytes()));

    let mut archive = tar::Builder::new(tempfile::NamedTempFile::new_in(folder)?);
    for (name, contents) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, name, &contents[..])?;
    }
    let draft = archive.into_inner()?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(&file)?;
    private_files::sync_folder(folder)
}

/// Whether a file is a backup. Those in the state folder are left out, or each would hold all the earlier.
fn is_archive(path: &Path) -> bool {
    let mut start = [0; FORMAT_ENTRY.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == FORMAT_ENTRY.as_bytes()
}

pub(super) struct Unpacked {
    pub entries: Entries,
    pub has_checksums: bool,
}

/// Writes the archive's files into `folder`, as they lie in a state folder.
pub(super) fn unpack(archive: &Path, folder: &Path) -> Result<Unpacked> {
    let mut members = tar::Archive::new(File::open(archive)?);
    ensure!(is_archive(archive), NOT_OURS);
    let (mut format, mut store, mut checksums, mut has_checksums) = (0, None, String::new(), false);
    for member in members.entries()? {
        let mut member = member.context(DAMAGED)?;
        let (name, mut contents) = (String::from_utf8_lossy(&member.path_bytes()).into_owned(), Vec::new());
        member.read_to_end(&mut contents).context(DAMAGED)?;
        ensure!(contents.len() as u64 == member.size() && !has_checksums, DAMAGED);
        let checksum = checksum_line(&name, &contents);
        match name.split_once('/') {
            None if name == FORMAT_ENTRY => {
                format = serde_json::from_slice(&contents).context(DAMAGED)?;
                ensure!(format <= FORMAT, "it was written by a newer Tabherd; upgrade Tabherd to use it");
            }
            None if name == STORE_ENTRY => store = Some(contents),
            None if name == CHECKSUMS_ENTRY => {
                ensure!(contents == checksums.as_bytes(), "{DAMAGED}: it does not match its checksums");
                has_checksums = true;
            }
            Some((FILES_ENTRY, name)) if is_lasting(name) && !name.contains('/') => {
                private_files::write(&folder.join(name), &contents)?;
            }
            Some((PROJECTS, file)) if project_files::split_path(file).is_some() => {
                private_files::write(&folder.join(&name), &contents)?
            }
            _ => bail!("{DAMAGED}: no backup has a part named {name:?}"),
        }
        checksums += &checksum;
    }
    ensure!(has_checksums || format == 1, DAMAGED);
    let listed: Vec<StoreEntry> = serde_json::from_slice(&store.context(DAMAGED)?).context(DAMAGED)?;
    ensure!(listed.is_sorted_by(|one, next| one.key < next.key), "{DAMAGED}: its records are out of order");
    let decoded = listed.into_iter().map(|entry| Ok((entry.key, STANDARD.decode(entry.base64)?)));
    Ok(Unpacked { entries: decoded.collect::<Result<_>>().context(DAMAGED)?, has_checksums })
}
