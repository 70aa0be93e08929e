//! Giving a page files and folders, under the upload gate.

use tabherd_policy::Action;
use tabherd_providers::browser::{Delivery, Purpose, Ref};
use tabherd_providers::uploads::{Folder, Upload};

use super::StepRunner;
use crate::tab::approval::Halt;

/// How many of a folder's files a person is shown by name.
const MAX_NAMED_FILES: usize = 10;

pub(super) async fn upload(runner: &mut StepRunner<'_>, field: Ref, paths: &[String]) -> Result<(), Halt> {
    let (tab, page) = (runner.tab, runner.page);
    let mut uploads = Vec::new();
    for path in paths {
        uploads.push(tab.services.uploads(&tab.caller).resolve(path).await?);
    }
    let target = page.resolve_ref(field, Purpose::Click).await?;
    let names = uploads.iter().map(describe).collect::<Vec<_>>().join(", ");
    runner.authorize_input(&target, Action::Upload, &format!("upload {names} through")).await?;
    tab.note(match page.upload(&target, &uploads).await? {
        Delivery::Chosen => format!("gave the page {names}"),
        Delivery::Unpacked => format!("the field takes no folder, so it got the loose files of {names}"),
        Delivery::Dropped => format!("the page took the drop of {names}"),
    });
    page.settle().await?;
    Ok(())
}

fn describe(upload: &Upload) -> String {
    let Folder { path, files, left_out } = match upload {
        Upload::File(file) => return file.display().to_string(),
        Upload::Folder(folder) => folder,
    };
    let mut names: Vec<String> =
        files.iter().take(MAX_NAMED_FILES).map(|file| file.display().to_string()).collect();
    names.extend(
        (files.len() > names.len()).then(|| format!("and {} more files", files.len() - MAX_NAMED_FILES)),
    );
    let rest =
        if *left_out > 0 { format!("; dot files and links left out: {left_out}") } else { String::new() };
    format!("the folder {} ({}{rest})", path.display(), names.join(", "))
}
