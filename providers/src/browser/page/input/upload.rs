//! Gives files to a page: through the chooser that a click opens, or by dropping them.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::dom::{
    BackendNodeId, DescribeNodeParams, SetFileInputFilesParams,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tabherd_config::ErrorCode;
use tempfile::TempDir;
use tokio::time::Instant;

use super::target::unless_gone;
use crate::browser::cdp::{Event, Session};
use crate::browser::{Button, Page, PageError, PageEvent, PageResult, Point, Shared, Target};
use crate::uploads::{Folder, Upload};

/// How long a click may take to open a file chooser.
const CHOOSER_TIMEOUT: Duration = Duration::from_secs(2);
/// The protocol's bit for a drag that copies.
const COPY_OPERATION: u8 = 1;

#[derive(Default)]
pub struct UploadState {
    expects_chooser: bool,
    chooser: Option<Chooser>,
    /// One that a person has opened, and in which document.
    for_person: Option<(Chooser, u64)>,
    /// The copies of the folders and files that the page was given, which it may read for as long as it lives.
    copies: Vec<TempDir>,
}

impl UploadState {
    /// Whether the chooser that waits for a person takes several files. `None` if none waits.
    pub fn asks_person(&self, document: u64) -> Option<bool> {
        self.for_person
            .as_ref()
            .filter(|(_, opened_in)| *opened_in == document)
            .map(|(it, _)| it.takes_several)
    }
}

#[derive(Clone)]
struct Chooser {
    session: Session,
    field: BackendNodeId,
    takes_several: bool,
}

/// How a page got its files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Chosen,
    /// The field takes no folder, and got the files that are in it.
    Unpacked,
    Dropped,
}

impl Shared {
    pub(crate) fn on_file_chooser(&self, session: &Session, event: Event<'_>) -> Option<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Opened {
            backend_node_id: Option<BackendNodeId>,
            mode: String,
        }
        let Opened { backend_node_id, mode } = event.read()?;
        let (is_with_agent, takes_several) = (self.interceptor().is_with_agent(), mode == "selectMultiple");
        let chooser = backend_node_id.map(|field| Chooser { session: session.clone(), field, takes_several });
        if !is_with_agent {
            self.update(|state| state.uploads.for_person = chooser.zip(Some(state.location.document)));
        } else if chooser.is_some() && self.state().uploads.expects_chooser {
            self.update(|state| state.uploads.chooser = chooser);
        } else {
            self.report(PageEvent::FileChooser);
        }
        Some(())
    }
}

fn invalid(why: String) -> PageError {
    ErrorCode::InvalidArgument.because(why).into()
}

impl Page {
    /// Gives `uploads` to the target. What can be pressed is clicked first, and anything else is dropped on first.
    pub async fn upload(&self, target: &Target, uploads: &[Upload]) -> PageResult<Delivery> {
        let clicks_first: bool = self.0.call(target.document, "opensChooser", json!({})).await?;
        let delivery = if !clicks_first && self.drop_files(target, uploads).await? {
            Delivery::Dropped
        } else if let Some(chooser) = self.open_chooser(target).await? {
            self.choose_files(target, chooser, uploads).await?
        } else if clicks_first && self.drop_files(target, uploads).await? {
            Delivery::Dropped
        } else {
            return Err(invalid(format!(
                "{} was clicked, but asked for no file and took no drop. It may have opened a menu. Use the ref of the file field, its button or a drop zone.",
                target.description
            )));
        };
        // The page reads the file in the background, where its hook sees nothing.
        self.draw_frames(3).await?;
        Ok(delivery)
    }

    /// Gives the chooser that a person has opened their files, as names and contents. Without any it is cancelled.
    pub async fn answer_chooser(&self, files: Vec<(String, Vec<u8>)>) -> PageResult<()> {
        let waiting = self
            .0
            .update(|state| state.uploads.for_person.take().filter(|it| it.1 == state.location.document));
        if files.is_empty() {
            return Ok(());
        }
        let (chooser, _) =
            waiting.ok_or_else(|| invalid("The page no longer asks for a file.".to_owned()))?;
        if self.takes_folder(&chooser).await? || files.len() > 1 && !chooser.takes_several {
            return Err(invalid("That field takes a folder or a single file, so it got nothing.".to_owned()));
        }
        let mut paths = Vec::new();
        for (name, content) in files {
            let name = Path::new(&name).file_name().unwrap_or("file".as_ref()).to_owned();
            let write =
                move |holder: &Path| std::fs::write(holder.join(&name), content).map(|()| holder.join(name));
            paths.push(self.make_copy(write).await?);
        }
        self.set_files(&chooser, &paths).await
    }

    async fn takes_folder(&self, chooser: &Chooser) -> PageResult<bool> {
        let describe = DescribeNodeParams::builder().backend_node_id(chooser.field).build();
        let described: Value = self.0.answer(chooser.session.send_for(describe)).await?;
        // Names and values take turns.
        let mut attributes = described["node"]["attributes"].as_array().into_iter().flatten().step_by(2);
        Ok(attributes.any(|name| name == "webkitdirectory"))
    }

    async fn set_files(&self, chooser: &Chooser, paths: &[PathBuf]) -> PageResult<()> {
        let mut files = Vec::new();
        for path in paths {
            files.push(self.readable_path(path).await?);
        }
        let give = SetFileInputFilesParams {
            backend_node_id: Some(chooser.field),
            ..SetFileInputFilesParams::new(files)
        };
        self.0.answer(chooser.session.send(give)).await.map(drop)
    }

    async fn open_chooser(&self, target: &Target) -> PageResult<Option<Chooser>> {
        self.0.update(|state| (state.uploads.expects_chooser, state.uploads.chooser) = (true, None));
        let opened = async {
            self.click(target, Button::Left, 1).await?;
            self.0.until(Instant::now() + CHOOSER_TIMEOUT, |state| state.uploads.chooser.clone()).await
        };
        let opened = opened.await;
        let mut state = self.0.state();
        state.uploads.expects_chooser = false;
        let own_frame = state.frames.holding(target.document).map(|frame| &frame.session.id);
        Ok(opened?.filter(|chooser| Some(&chooser.session.id) == own_frame))
    }

    async fn choose_files(
        &self,
        target: &Target,
        chooser: Chooser,
        uploads: &[Upload],
    ) -> PageResult<Delivery> {
        let (name, takes_folder) = (&target.description, self.takes_folder(&chooser).await?);
        let (paths, delivery) = match (takes_folder, uploads) {
            (true, [Upload::Folder(folder)]) => (vec![self.copy_folder(folder).await?], Delivery::Chosen),
            (true, _) => {
                return Err(invalid(format!("{name} takes one folder, so it got nothing. Give a folder as `path`.")));
            }
            (false, _) => loose_files(uploads).ok_or_else(|| {
                invalid(format!(
                    "{name} takes files, not a folder with subfolders, so it got nothing. Use a folder field or a drop zone, or name the files."
                ))
            })?,
        };
        if paths.len() > 1 && !chooser.takes_several {
            return Err(invalid(format!(
                "{name} takes one file at a time, so it got none. Give one `path`."
            )));
        }
        if takes_folder {
            self.0.adopt(target.document, chooser.field, "watchFileField", 0).await?;
        }
        self.set_files(&chooser, &paths).await?;
        if takes_folder {
            // The browser lists a folder after it has answered.
            unless_gone(self.0.run(target.document, "untilFilesChosen", json!({})).await)?;
        }
        Ok(delivery)
    }

    /// Says whether the page took them.
    async fn drop_files(&self, target: &Target, uploads: &[Upload]) -> PageResult<bool> {
        let point = match self.0.call::<Option<Point>>(target.document, "expectDrop", json!({})).await {
            Ok(Some(point)) => self.through_frames(target.document, point).await?,
            Ok(None) | Err(PageError::DocumentGone) => return Ok(false),
            Err(error) => return Err(error),
        };
        let mut files = Vec::new();
        for upload in uploads {
            let path = match upload {
                Upload::File(file) => file.clone(),
                Upload::Folder(folder) => self.copy_folder(folder).await?,
            };
            files.push(self.readable_path(&path).await?);
        }
        let data = json!({ "items": [], "files": files, "dragOperationsMask": COPY_OPERATION });
        self.0.before_input();
        // Many pages answer the first events with an overlay, which then takes the drop.
        for kind in ["dragEnter", "dragOver", "dragOver", "dragOver"] {
            self.drag_event(kind, point, &data).await?;
            self.draw_frames(2).await?;
        }
        // The browser would open a file that the page has not asked for.
        if !self.0.call::<bool>(target.document, "acceptsDrop", json!({})).await? {
            self.drag_event("dragCancel", point, &data).await?;
            return Ok(false);
        }
        self.0.state().input.sent.add();
        self.drag_event("drop", point, &data).await?;
        match self.0.call(target.document, "tookDrop", json!({})).await {
            Err(PageError::DocumentGone) => Ok(true),
            took => took,
        }
    }

    /// The path by which the browser can read a file, which may be that of a copy.
    async fn readable_path(&self, path: &Path) -> PageResult<String> {
        let mut path = path.to_owned();
        if !self.0.context.browser.can_read(&path) {
            let copy = move |holder: &Path| {
                let copy = holder.join(path.file_name().unwrap_or_default());
                std::fs::copy(path, &copy).map(|_| copy)
            };
            path = self.make_copy(copy).await?;
        }
        Ok(path.to_string_lossy().into_owned())
    }

    async fn copy_folder(&self, folder: &Folder) -> PageResult<PathBuf> {
        let folder = folder.clone();
        self.make_copy(move |holder| folder.copy_into(holder)).await
    }

    /// Has `write` put something into a folder that lasts as long as the page.
    async fn make_copy(
        &self,
        write: impl FnOnce(&Path) -> io::Result<PathBuf> + Send + 'static,
    ) -> PageResult<PathBuf> {
        let parent = self.0.context.browser.scratch_folder();
        let copying = crate::blocking(move || {
            let holder = tempfile::tempdir_in(parent)?;
            io::Result::Ok((write(holder.path())?, holder))
        });
        let (path, holder) = copying.await.map_err(|error| {
            ErrorCode::Unsupported
                .because(format!("The files could not be copied, so the page got nothing: {error}."))
        })?;
        self.0.state().uploads.copies.push(holder);
        Ok(path)
    }
}

/// The files, with each folder's in its place. `None` if that would lose a subfolder.
fn loose_files(uploads: &[Upload]) -> Option<(Vec<PathBuf>, Delivery)> {
    let (mut paths, mut delivery) = (Vec::new(), Delivery::Chosen);
    for upload in uploads {
        match upload {
            Upload::File(file) => paths.push(file.clone()),
            Upload::Folder(Folder { path, files, .. }) if files.iter().all(|it| it.iter().count() == 1) => {
                paths.extend(files.iter().map(|file| path.join(file)));
                delivery = Delivery::Unpacked;
            }
            Upload::Folder(_) => return None,
        }
    }
    Some((paths, delivery))
}
