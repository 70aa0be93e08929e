//! Which files a thread may offer to a page.

use std::path::{Component, Path, PathBuf};

use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, ToolError};

use crate::blocking;

#[derive(Debug, Clone)]
pub struct Uploads {
    /// The folders granted with `--folder`, links resolved.
    pub granted: Vec<PathBuf>,
    /// The thread's own outputs.
    pub outputs: PathBuf,
    /// Tabherd's state, which stays closed even inside a granted folder.
    pub home: PathBuf,
}

impl Uploads {
    /// The real path of the file that `path` names. A relative one is tried in each allowed folder.
    pub async fn resolve(self, path: &str) -> Result<PathBuf, ToolError> {
        let path = PathBuf::from(path);
        blocking(move || self.resolve_now(&path)).await
    }

    fn resolve_now(&self, path: &Path) -> Result<PathBuf, ToolError> {
        let real = |folder: &Path| folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let (outputs, home) = (real(&self.outputs), real(&self.home));
        let allowed = |file: &Path| {
            is_plainly_inside(file, &outputs)
                || !file.starts_with(&home)
                    && self.granted.iter().any(|folder| is_plainly_inside(file, folder))
        };
        let candidates: Vec<_> =
            self.granted.iter().chain([&outputs]).map(|folder| folder.join(path)).collect();
        let shown = excerpt(&path.to_string_lossy(), 300);
        match candidates.iter().find_map(|candidate| candidate.canonicalize().ok()) {
            Some(file) if allowed(&file) && file.is_file() => return Ok(file),
            Some(other) if allowed(&other) => {
                return Err(ErrorCode::InvalidArgument.because(format!("{shown} is not a regular file.")));
            }
            // Only where the agent may look is it told that nothing is there.
            None if would_be(&candidates[0]).is_some_and(|file| allowed(&file)) => {
                return Err(ErrorCode::InvalidArgument.because(format!("There is no file {shown}.")));
            }
            _ => {}
        }
        let folders: Vec<_> =
            self.granted.iter().chain([&outputs]).map(|folder| folder.to_string_lossy()).collect();
        Err(ErrorCode::NotAllowed.because(format!(
            "{shown} may not be uploaded. A file must really be inside {}, and not be a dot file. \
             The operator grants a folder with --folder.",
            excerpt(&folders.join(" or "), 1000)
        )))
    }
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
    use std::fs;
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
            assert_eq!(resolve(path).await, Ok(root.join("share/cv.txt")), "{path}");
        }
        assert_eq!(resolve("shot.jpg").await, Ok(root.join("share/state/th1/shot.jpg")));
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
