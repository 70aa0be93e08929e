use std::fs;
use std::path::PathBuf;

use serde::Deserialize;

use super::*;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Notes {
    notes: Vec<String>,
}

impl Document for Notes {
    const FILE: &'static str = "notes.json";
    const MAX_BYTES: usize = 2048;
}

struct Home {
    folder: tempfile::TempDir,
    files: ProjectFiles,
    path: PathBuf,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("projects/default/notes.json");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        Self { files: ProjectFiles::new(Arc::new(LocalBackend::new(folder.path()))), folder, path }
    }

    async fn notes(&self) -> Vec<String> {
        self.files.read::<Notes>(&ProjectName::default()).await.unwrap().notes.clone()
    }
}

async fn add(files: &ProjectFiles, note: &str) -> Result<(), ToolError> {
    let edit = |notes: &mut Notes| {
        notes.notes.push(note.to_owned());
        Ok(())
    };
    files.extend(&ProjectName::default(), edit).await
}

#[tokio::test]
async fn an_edit_of_the_same_size_at_the_same_moment_is_picked_up() {
    let home = Home::new();
    add(&home.files, "a").await.unwrap();
    assert_eq!(fs::read_to_string(&home.path).unwrap(), "{\n  \"notes\": [\n    \"a\"\n  ]\n}\n");
    for (old, new) in [("\"a", "\"b"), ("\"b", "\"c")] {
        fs::write(&home.path, fs::read_to_string(&home.path).unwrap().replace(old, new)).unwrap();
        assert_eq!(home.notes().await, [&new[1..]]);
    }
    assert_eq!(home.files.projects::<Notes>().await.unwrap(), [ProjectName::default()]);
}

#[tokio::test]
async fn an_edit_in_the_middle_of_a_change_is_kept() {
    for is_new in [true, false] {
        let home = Home::new();
        if !is_new {
            add(&home.files, "old").await.unwrap();
        }
        let mut by_hand = Some(r#"{"notes": ["by hand"]}"#);
        let edit = |notes: &mut Notes| {
            if let Some(text) = by_hand.take() {
                fs::write(&home.path, text).unwrap();
            }
            notes.notes.push("ours".to_owned());
            Ok(())
        };
        home.files.change(&ProjectName::default(), edit).await.unwrap();
        assert_eq!(home.notes().await, ["by hand", "ours"]);
    }
}

#[tokio::test]
async fn two_writers_on_one_shelf_lose_nothing() {
    let home = Home::new();
    let backend = Arc::new(LocalBackend::new(home.folder.path()));
    let writers = [ProjectFiles::new(backend.clone()), ProjectFiles::new(backend)];
    futures::future::try_join_all((0..16).map(|n| add(&writers[n % 2], "x"))).await.unwrap();
    assert_eq!(home.notes().await.len(), 16);
}

#[tokio::test]
async fn a_broken_file_is_named_with_its_line_and_left_alone() {
    let home = Home::new();
    for (bytes, expected) in [
        (&b"{\n\"notes\": [\n\"a\",\n]}"[..], "line 4: trailing comma."),
        (b"{\n\"nots\": []}", "line 2: unknown field `nots`"),
        (b"{\"notes\": \"hunter2\"}", "line 1: found a string, expected a sequence."),
        (b"{\"notes\":\n[\"caf\xe9\"]}", "line 2: it is not saved as UTF-8"),
        (b"\n[]", "line 2: it must start"),
        (b"", "line 1: it is empty"),
    ] {
        fs::write(&home.path, bytes).unwrap();
        let message = add(&home.files, "lost").await.unwrap_err().message;
        assert!(message.starts_with(&format!("projects/default/notes.json, {expected}")), "{message}");
        assert_eq!(fs::read(&home.path).unwrap(), bytes);
    }
}

#[tokio::test]
async fn files_are_read_as_editors_save_them_and_links_stay() {
    let home = Home::new();
    let text = "\u{feff}{\r\n\"notes\": [\"é\"]}\r\n";
    let target = home.folder.path().join("elsewhere.json");
    std::os::unix::fs::symlink(&target, &home.path).unwrap();
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        fs::write(&target, bytes).unwrap();
        add(&home.files, "b").await.unwrap();
        assert_eq!(home.notes().await, ["é", "b"]);
        assert!(home.path.is_symlink());
    }
}

#[tokio::test]
async fn the_limit_holds_both_ways() {
    let home = Home::new();
    assert!(add(&home.files, &"x".repeat(1900)).await.unwrap_err().message.contains("no room"));
    assert!(!home.path.exists());
    fs::write(&home.path, " ".repeat(2049)).unwrap();
    assert!(add(&home.files, "x").await.unwrap_err().message.contains("over its limit of 2 KiB"));
}
