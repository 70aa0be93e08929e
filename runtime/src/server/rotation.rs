//! A log file with a bound in bytes: when `NAME` is full it becomes `NAME.1`, and the oldest goes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tabherd_config::private_files::if_there;

pub(super) struct RotatingFile {
    path: PathBuf,
    max_bytes: u64,
    old_files: usize,
    file: File,
    written: u64,
}

impl RotatingFile {
    pub fn open(path: &Path, max_bytes: u64, old_files: usize) -> io::Result<Self> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let file = File::options().create(true).append(true).open(path)?;
        Ok(Self { path: path.to_owned(), max_bytes, old_files, written: file.metadata()?.len(), file })
    }

    fn rotate(&mut self) -> io::Result<()> {
        let name = |age: usize| {
            if age == 0 { self.path.clone() } else { self.path.with_added_extension(age.to_string()) }
        };
        for age in (0..self.old_files).rev() {
            if_there(fs::rename(name(age), name(age + 1)))?;
        }
        *self = Self::open(&self.path, self.max_bytes, self.old_files)?;
        Ok(())
    }
}

impl Write for RotatingFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.written > 0 && self.written + line.len() as u64 > self.max_bytes {
            self.rotate()?;
        }
        self.file.write_all(line)?;
        self.written += line.len() as u64;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_newest_whole_lines_within_its_bound() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = RotatingFile::open(&folder.path().join("a.log"), 5, 2).unwrap();
        for line in 0..9 {
            log.write_all(format!("{line}\n").as_bytes()).unwrap();
        }
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(["a.log.2", "a.log.1", "a.log"].map(read), ["4\n5\n", "6\n7\n", "8\n"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }
}
