//! Chooses which files are deleted when the outputs are full.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tabherd_config::{RunId, ThreadId};

use super::Limits;
use super::disk::{files_under, thread_of};

/// Until then a file may still be waiting for whoever asked for it.
const MIN_AGE: Duration = Duration::from_hours(24);

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    files: usize,
    bytes: u64,
}

impl Usage {
    pub fn with(self, size: u64) -> Self {
        Self { files: self.files + 1, bytes: self.bytes + size }
    }

    pub fn fits(self, limits: Limits) -> bool {
        self.files <= limits.files && self.bytes <= limits.total_bytes
    }

    /// Counts one more file, and says whether all so far are within half the limits.
    fn add_within_half(&mut self, size: u64, limits: Limits) -> bool {
        *self = self.with(size);
        Self { files: self.files * 2, bytes: self.bytes * 2 }.fits(limits)
    }
}

/// The kinds of file that may be deleted, in that order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Expendable {
    Old,
    /// The screenshot or the recording that every run leaves unasked.
    RunPicture,
    /// Old, but among the newest of the lasting threads.
    Lasting,
    /// Recent, but beyond half the room in the hands of one other thread, which must not keep everyone else out.
    Excess,
}

/// The files that must go for one more of `size` to fit, and the usage after that. `None` if too few may go.
pub(super) fn surplus(
    root: &Path,
    limits: Limits,
    writer: ThreadId,
    size: u64,
    is_lasting: impl Fn(ThreadId) -> bool,
) -> Option<(Vec<PathBuf>, Usage)> {
    let (mut used, mut of_lasting) = (Usage::default().with(size), Usage::default());
    let (mut by_thread, mut candidates) = (HashMap::<_, Usage>::new(), Vec::new());
    for (made, path, bytes) in files_under(root).into_iter().rev() {
        used = used.with(bytes);
        let thread = thread_of(&path);
        let is_spared = thread.is_some_and(&is_lasting) && of_lasting.add_within_half(bytes, limits);
        let is_modest = by_thread.entry(thread).or_default().add_within_half(bytes, limits);
        let kind = match made.elapsed().is_ok_and(|age| age > MIN_AGE) {
            true if !is_spared => Expendable::Old,
            _ if is_run_picture(&path) => Expendable::RunPicture,
            true => Expendable::Lasting,
            false if is_modest || thread == Some(writer) => continue,
            false => Expendable::Excess,
        };
        candidates.push((kind, made, path, bytes));
    }
    candidates.sort();
    // A hundredth more goes where that is cheap, so that the next files need no scan.
    let roomy = Limits { files: limits.files - limits.files / 100, ..limits };
    let (is_full, mut surplus) = (!used.fits(limits), Vec::new());
    for (kind, _, path, bytes) in candidates {
        if used.fits(if is_full && kind <= Expendable::RunPicture { roomy } else { limits }) {
            break;
        }
        used = Usage { files: used.files - 1, bytes: used.bytes - bytes };
        surplus.push(path);
    }
    used.fits(limits).then_some((surplus, used))
}

fn is_run_picture(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()?.split_once('.'));
    name.is_some_and(|(stem, ending)| stem.parse::<RunId>().is_ok() && matches!(ending, "jpg" | "gif"))
}
