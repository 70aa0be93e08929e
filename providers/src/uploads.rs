//! Which files a thread may offer to a page.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, ToolError, invalid};

use crate::blocking;

/// The limits on a folder, which is copied before a page gets it. Its subfolders count as entries.
const MAX_FOLDER_ENTRIES: usize = 2000;
const MAX_FOLDER_BYTES: u64 = 500 << 20;

#[derive(Debug, Clone)]
pub struct Uploads {
    /// The folders granted with `--folder`, links resolved.
    pub granted: Vec<PathBuf>,
    /// The thread's own outputs.
    pub outputs: PathBuf,
    /// Tabherd's state, which stays closed even inside a granted folder.
    pub home: PathBuf,
}

/// What a page may be given, by its real path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Upload {
    File(PathBuf),
    Folder(Folder),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Folder {
    pub path: PathBuf,
    /// Relative to it, in order.
    pub files: Vec<PathBuf>,
    /// How many dot files, links and the like are not among them.
    pub left_out: usize,
}

impl Folder {
    /// Makes a folder of the same name in `parent`, with only its `files`. A browser would hand over all the rest.
    pub(crate) fn copy_into(&self, parent: &Path) -> io::Result<PathBuf> {
        let copy = parent.join(self.path.file_name().unwrap_or("folder".as_ref()));
        for file in &self.files {
            let (from, to) = (self.path.join(file), copy.join(file));
            fs::create_dir_all(to.parent().unwrap_or(&copy))?;
            fs::copy(&from, &to)?;
            File::open(to)?.set_modified(from.metadata()?.modified()?)?;
        }
        Ok(copy)
    }
}

impl Uploads {
    /// The file or folder that `path` names. A relative one is tried in each allowed folder.
    pub async fn resolve(self, path: &str) -> Result<Upload, ToolError> {
        let path = PathBuf::from(path);
        blocking(move || {
            let real = |folder: &Path| folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
            Self { outputs: real(&self.outputs), home: real(&self.home), ..self }.resolve_now(&path)
        })
        .await
    }

    fn allows(&self, file: &Path) -> bool {
        is_plainly_inside(file, &self.outputs)
            || !file.starts_with(&self.home)
                && self.granted.iter().any(|folder| is_plainly_inside(file, folder))
    }

    fn resolve_now(&self, path: &Path) -> Result<Upload, ToolError> {
        let folders = || self.granted.iter().chain([&self.outputs]);
        let candidates: Vec<_> = folders().map(|folder| folder.join(path)).collect();
        let shown = excerpt(&path.to_string_lossy(), 300);
        let invalid = |why: String| Err(invalid(why));
        let own = self.outputs.join(path);
        match candidates.iter().find_map(|candidate| candidate.canonicalize().ok()) {
            _ if path.as_os_str().is_empty() => return invalid("A path is empty.".to_owned()),
            Some(file) if self.allows(&file) && file.is_file() => {
                if path.parent() == Some("".as_ref()) && are_different_files(&file, &own) {
                    let (file, own) = (file.display(), own.display());
                    return invalid(format!("{shown} could be {file} or {own}. Give the whole path."));
                }
                return Ok(Upload::File(file));
            }
            Some(folder) if self.allows(&folder) && folder.is_dir() => {
                return self
                    .list(folder)
                    .map(Upload::Folder)
                    .or_else(|why| invalid(format!("The folder {shown} {why}.")));
            }
            Some(other) if self.allows(&other) => return invalid(format!("{shown} is not a regular file.")),
            // Only where the agent may look is it told that nothing is there.
            None if would_be(&candidates[0]).is_some_and(|file| self.allows(&file)) => {
                return invalid(format!("There is no file {shown}."));
            }
            _ => {}
        }
        let folders: Vec<_> = folders().map(|folder| folder.to_string_lossy()).collect();
        Err(ErrorCode::NotAllowed.because(format!(
            "{shown} may not be uploaded. A file must really be inside {}, and not be a dot file. \
             The operator grants a folder with --folder.",
            excerpt(&folders.join(" or "), 1000)
        )))
    }

    /// The error is the end of a sentence about the folder.
    fn list(&self, path: PathBuf) -> Result<Folder, String> {
        let unreadable = |error: io::Error| format!("cannot be read whole: {error}");
        let (mut files, mut unlisted) = (Vec::new(), vec![PathBuf::new()]);
        let (mut entries, mut bytes, mut left_out) = (0, 0, 0);
        while let Some(inner) = unlisted.pop() {
            for entry in fs::read_dir(path.join(&inner)).map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                let (facts, name) = (entry.metadata().map_err(unreadable)?, inner.join(entry.file_name()));
                match self.allows(&entry.path()) {
                    true if facts.is_dir() => unlisted.push(name),
                    true if facts.is_file() => {
                        files.push(name);
                        bytes += facts.len();
                    }
                    _ => left_out += 1,
                }
                entries += 1;
                if entries > MAX_FOLDER_ENTRIES || bytes > MAX_FOLDER_BYTES {
                    let mib = MAX_FOLDER_BYTES >> 20;
                    return Err(format!(
                        "has over {MAX_FOLDER_ENTRIES} entries or {mib} MiB. Upload it in parts"
                    ));
                }
            }
        }
        if files.is_empty() {
            return Err("has no file that may be uploaded".to_owned());
        }
        files.sort();
        Ok(Folder { path, files, left_out })
    }
}

fn are_different_files(one: &Path, other: &Path) -> bool {
    let size = |file: &Path| file.metadata().ok().map(|facts| facts.len());
    one != other
        && other.is_file()
        && (size(one) != size(other) || fs::read(one).ok() != fs::read(other).ok())
}

/// Where a file that is missing would really be.
pub(crate) fn would_be(missing: &Path) -> Option<PathBuf> {
    let present = missing.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    Some(present.canonicalize().ok()?.join(missing.strip_prefix(present).ok()?))
}

fn is_plainly_inside(file: &Path, folder: &Path) -> bool {
    let plain = |part| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
    file.strip_prefix(folder).is_ok_and(|rest| rest.components().all(plain))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[tokio::test]
    async fn only_plain_files_really_inside_are_offered() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        let files = "share/cv.txt share/.env share/.git/config share-not/a share/state/key share/state/th1/shot.jpg \
                     share/state/th2/shot.jpg";
        for file in files.split_whitespace().map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        for (link, target) in
            [("out", "../share-not"), ("env", ".env"), ("alias", "cv.txt"), ("lost", "../gone")]
        {
            symlink(target, root.join("share").join(link)).unwrap();
        }
        let home = root.join("share/state");
        let uploads = Uploads { granted: vec![root.join("share")], outputs: home.join("th1"), home };
        let resolve = async |path: &str| uploads.clone().resolve(path).await.map_err(|error| error.code);

        for path in ["cv.txt", "alias", root.join("share/cv.txt").to_str().unwrap()] {
            assert_eq!(resolve(path).await, Ok(Upload::File(root.join("share/cv.txt"))), "{path}");
        }
        assert_eq!(resolve("shot.jpg").await, Ok(Upload::File(root.join("share/state/th1/shot.jpg"))));
        let whole = Folder { path: root.join("share"), files: vec!["cv.txt".into()], left_out: 7 };
        assert_eq!(resolve(".").await, Ok(Upload::Folder(whole)));
        fs::write(root.join("share/shot.jpg"), "another").unwrap();
        assert_eq!(resolve("shot.jpg").await, Err(ErrorCode::InvalidArgument));
        for path in ".env env .git/config out/a ../share-not/a ../share-not/gone state/key state/th2/shot.jpg"
            .split(' ')
        {
            assert_eq!(resolve(path).await, Err(ErrorCode::NotAllowed), "{path}");
        }
        for path in ["out/gone", "lost"] {
            assert_eq!(resolve(path).await, Err(ErrorCode::NotAllowed), "{path}");
        }
        for path in ["missing.txt", "", "nul\0"] {
            assert_eq!(resolve(path).await, Err(ErrorCode::InvalidArgument), "{path}");
        }
    }
}
