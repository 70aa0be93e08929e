//! Loads the scenarios at the paths on the command line, or finds every mistake in them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tabherd_flow::file::{self, ExternalValues};
use tabherd_flow::saved_steps::{self, SavedSteps};
use tabherd_flow::scenario::Scenario;
use tabherd_flow::variables::{TextKind, names_as, names_in};

use super::options::Options;

/// The limit on nested folders. It is deeper than any suite, and ends a cycle of links.
const MAX_DEPTH: usize = 16;

/// Loads scenarios, their saved steps, and a hash of the files that the scenarios come from. Each error is a line
/// that starts with its place.
pub fn load(options: &Options) -> Result<(Vec<Scenario>, SavedSteps, String), Vec<String>> {
    let given: BTreeMap<String, String> = options.var.iter().cloned().collect();
    let unused = RefCell::new(Vec::from_iter(given.keys()));
    let hash = RefCell::new(Sha256::new());
    let read_file = |path: &Path| {
        let bytes = std::fs::read(path)?;
        // Checkouts differ in their line endings.
        hash.borrow_mut().update(bytes.iter().copied().filter(|&byte| byte != b'\r').collect::<Vec<u8>>());
        let text = String::from_utf8_lossy(&bytes);
        unused.borrow_mut().retain(|&name| {
            !names_in(&text).chain(names_as(&text, TextKind::Script)).any(|used| used == name)
        });
        Ok(bytes)
    };
    let outside = ExternalValues {
        given: &given,
        environment: &|name| std::env::var(name).ok(),
        read_file: &read_file,
    };
    let (mut scenarios, mut saved, mut errors) = (Vec::new(), SavedSteps::default(), Vec::new());
    let mut files = Vec::new();
    for path in &options.files {
        if let Err(error) = collect_files(path, 0, &mut files) {
            errors.push(format!("{}: cannot be read: {error}", path.display()));
        }
    }
    let mut seen = BTreeSet::new();
    for path in files.iter().filter(|path| seen.insert(path.canonicalize().unwrap_or(path.to_path_buf()))) {
        let place = path.display();
        let text = read_file(path).and_then(|bytes| io::read_to_string(&bytes[..]));
        match text.map(|text| file::read(path, &text, &outside)) {
            Ok(Ok(read)) => {
                errors.extend(saved.load(path, &read).err().map(|error| format!("{error:#}")));
                scenarios.extend(read);
            }
            Ok(Err(found)) => {
                errors.extend(found.iter().map(|it| format!("{place}:{}: {}", it.line, it.message)))
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                errors.push(format!("{place}: this is not UTF-8, as TOML must be; save it as UTF-8"));
            }
            Err(error) => errors.push(format!("{place}: cannot be read: {error}")),
        }
    }
    // A misspelt one would leave the tests running against the file's own address.
    errors.extend(
        unused.borrow().iter().map(|name| format!("tabherd: --var {name}: no file uses ${{{name}}}")),
    );
    if errors.is_empty() {
        Ok((scenarios, saved, format!("{:x}", hash.take().finalize())))
    } else {
        Err(errors)
    }
}

/// Collects scenario files, in the same order on every machine, as shards need. A shell's `*.toml` also names
/// saved steps.
fn collect_files(path: &Path, depth: usize, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name.ends_with(saved_steps::SUFFIX) || depth > 0 && (name.starts_with('.') || depth > MAX_DEPTH) {
        return Ok(());
    }
    if path.is_dir() {
        let entries = std::fs::read_dir(path)?.map(|entry| entry.map(|entry| entry.path()));
        return entries
            .collect::<io::Result<BTreeSet<_>>>()?
            .iter()
            .try_for_each(|it| collect_files(it, depth + 1, files));
    }
    if depth == 0 || name.ends_with(".toml") {
        files.push(path.to_owned());
    }
    Ok(())
}
