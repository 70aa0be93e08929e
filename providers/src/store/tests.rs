use std::sync::Arc;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Note(String);

impl Record for Note {
    const KIND: &'static str = "note";
}

fn open(folder: &tempfile::TempDir) -> Records {
    Records::new(Arc::new(SledStore::open(folder.path()).unwrap()))
}

#[tokio::test]
async fn what_was_acknowledged_is_there_after_reopening() {
    let folder = tempfile::tempdir().unwrap();
    let records = open(&folder);
    let note = Note("kept".into());
    try_join_all((0..600).map(|n| records.put(format!("a/{n:03}"), &note))).await.unwrap();
    records.put("b/0", &note).await.unwrap();
    records.delete::<Note>("a/000").await.unwrap();
    drop(records);

    let records = open(&folder);
    let listed = records.list::<Note>("a/").await.unwrap();
    assert_eq!((listed.len(), listed[0].0.as_str()), (599, "a/001"));
    assert_eq!(records.store().keys("note/b").await.unwrap(), ["note/b/0"]);
    assert_eq!(records.get("b/0").await, Ok(Some(note)));
    assert_eq!(records.get::<Note>("a/000").await, Ok(None));
}

#[tokio::test]
async fn one_of_many_swaps_wins() {
    let folder = tempfile::tempdir().unwrap();
    let records = open(&folder);
    let swaps = (0..8).map(|n| records.store().compare_and_swap("lease", None, Some(vec![n])));
    assert_eq!(try_join_all(swaps).await.unwrap().iter().filter(|&&won| won).count(), 1);
}

#[tokio::test]
async fn a_sequence_never_repeats_across_restarts() {
    let folder = tempfile::tempdir().unwrap();
    let mut numbers = Vec::new();
    for _ in 0..2 {
        let sequence = Sequence::new(open(&folder).store().clone(), "tab");
        for _ in 0..60 {
            numbers.push(sequence.next().await.unwrap());
        }
    }
    assert_eq!(numbers[0], 1);
    assert!(numbers.is_sorted_by(|a, b| a < b), "{numbers:?}");
}

#[tokio::test]
async fn a_newer_record_is_refused_and_a_damaged_one_is_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let records = open(&folder);
    records.store().put("note/damaged", b"\x01{".to_vec()).await.unwrap();
    assert_eq!(records.list::<Note>("").await, Ok(Vec::new()));
    records.store().put("note/newer", b"\x02\"text\"".to_vec()).await.unwrap();
    assert!(matches!(records.get::<Note>("newer").await, Err(StoreError::Newer(_))));
}

#[test]
fn a_newer_folder_is_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("format"), "2\n").unwrap();
    assert!(matches!(SledStore::open(folder.path()), Err(StoreError::Newer(_))));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
