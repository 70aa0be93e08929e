//! The project files of a cluster. One that is large lies in the object store, like any large value.

use std::path::Path;

use async_trait::async_trait;
use tabherd_config::ProjectName;

use super::{NatsStore, failed};
use crate::database::for_a_cluster;
use crate::project_files::{FOLDER, FileBackend, FileError, FileName, Revision, list, split_path};
use crate::store::{Store, StoreError};

const PREFIX: &str = "project/";

fn key(file: &str, project: impl std::fmt::Display) -> String {
    format!("{PREFIX}{file}/{project}")
}

fn unavailable(what: impl ToString) -> impl FnOnce(StoreError) -> FileError {
    move |error| FileError::Unavailable { what: what.to_string(), reason: error.to_string() }
}

impl NatsStore {
    /// Copies the project files of the state folder `home`, and gives their number.
    pub async fn import_project_files(&self, home: &Path) -> Result<usize, StoreError> {
        let folder = home.join(FOLDER);
        let unreadable = |path: &Path, error| failed(format!("{}: {error}", path.display()));
        let paths = list(&folder).map_err(|error| unreadable(&folder, error))?;
        for (path, (project, file)) in
            paths.iter().filter_map(|path| Some((folder.join(path), split_path(path)?)))
        {
            let bytes = std::fs::read(&path).map_err(|error| unreadable(&path, error))?;
            self.put(&key(file, project), for_a_cluster(file, bytes, &crate::machine::name())).await?;
        }
        Ok(paths.len())
    }
}

#[async_trait]
impl FileBackend for NatsStore {
    async fn revision(&self, name: &FileName) -> Result<Option<Revision>, FileError> {
        let slot = self.rest.slot(&key(&name.file, &name.project)).await.map_err(unavailable(name))?;
        Ok((!slot.is_empty()).then_some(Revision(slot.revision)))
    }

    async fn load(
        &self,
        name: &FileName,
        max_bytes: usize,
    ) -> Result<Option<(Revision, Vec<u8>)>, FileError> {
        let key = key(&name.file, &name.project);
        let loading = async { self.rest.value(&key, self.rest.slot(&key).await?).await };
        match loading.await.map_err(unavailable(name))? {
            (_, Some(bytes)) if bytes.len() > max_bytes => {
                Err(FileError::TooLarge { name: name.clone(), max_bytes })
            }
            (slot, bytes) => Ok(bytes.map(|bytes| (Revision(slot.revision), bytes))),
        }
    }

    async fn replace(
        &self,
        name: &FileName,
        expected: Option<Revision>,
        bytes: Vec<u8>,
    ) -> Result<Option<Revision>, FileError> {
        let key = key(&name.file, &name.project);
        let slot = self.rest.slot(&key).await.map_err(unavailable(name))?;
        if expected != (!slot.is_empty()).then_some(Revision(slot.revision)) {
            return Ok(None);
        }
        Ok(self.rest.replace(&key, &slot, Some(bytes)).await.map_err(unavailable(name))?.map(Revision))
    }

    async fn remove(&self, name: &FileName) -> Result<(), FileError> {
        self.delete(&key(&name.file, &name.project)).await.map_err(unavailable(name))
    }

    async fn names(&self) -> Result<Vec<FileName>, FileError> {
        let keys = self.keys(PREFIX).await.map_err(unavailable(FOLDER))?;
        let parts = keys.iter().filter_map(|key| key[PREFIX.len()..].rsplit_once('/'));
        Ok(parts.filter_map(|(file, project)| FileName::at(&format!("{project}/{file}"))).collect())
    }

    async fn projects(&self, file: &'static str) -> Result<Vec<ProjectName>, FileError> {
        let prefix = key(file, "");
        let keys = self.keys(&prefix).await.map_err(unavailable(file))?;
        Ok(keys.iter().filter_map(|key| key[prefix.len()..].parse().ok()).collect())
    }
}
