//! What every store must do, tried on the local one and on a real NATS server.

use std::rc::Rc;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, try_join_all};
use serde::{Deserialize, Serialize};

use super::*;
use crate::nats::tests::Server;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Note(String);

impl Record for Note {
    const KIND: &'static str = "note";
}

fn open(folder: &tempfile::TempDir) -> Records {
    Records::new(Arc::new(LocalStore::open(folder.path()).unwrap()))
}

/// Runs `check` on each kind of store. It is given a way to open that store afresh, as after a restart.
async fn on_each_store(check: impl AsyncFn(&dyn Fn() -> LocalBoxFuture<'static, Records>)) {
    let (folder, server) = (Rc::new(tempfile::tempdir().unwrap()), Rc::new(Server::start()));
    check(&|| std::future::ready(open(&folder)).boxed_local()).await;
    let join = |server: Rc<Server>| async move { Records::new(server.member().await.store.clone()) };
    check(&|| join(server.clone()).boxed_local()).await;
}

#[tokio::test]
async fn what_was_acknowledged_is_there_after_reopening() {
    on_each_store(async |open| {
        let records = open().await;
        let note = Note("kept".into());
        try_join_all((0..300).map(|n| records.put(format!("a/{n:03}"), &note))).await.unwrap();
        records.put("b/0", &note).await.unwrap();
        records.delete::<Note>("a/000").await.unwrap();
        records.delete::<Note>("never").await.unwrap();
        drop(records);

        let records = open().await;
        let listed = records.list::<Note>("a/").await.unwrap();
        assert_eq!((listed.len(), listed[0].0.as_str()), (299, "a/001"));
        assert_eq!(records.store().keys("note/b").await.unwrap(), ["note/b/0"]);
        assert_eq!(records.get("b/0").await, Ok(Some(note)));
        assert_eq!(records.get::<Note>("a/000").await, Ok(None));
    })
    .await;
}

#[tokio::test]
async fn keys_are_any_text_and_values_any_size() {
    on_each_store(async |open| {
        let (records, long) = (open().await, format!("login/https://a.example {}", "é".repeat(3000)));
        let mut entries = vec![
            (long, b"long".to_vec()),
            ("login/https://a.example:8443 *.>\r\n".to_owned(), Vec::new()),
            ("profile/ada/https://a.example".to_owned(), (0..1_200_000u32).map(|at| at as u8).collect()),
            ("profile/adam/cookies".to_owned(), b"\n".to_vec()),
        ];
        let store = records.store();
        try_join_all(entries.iter().map(|(key, value)| store.put(key, value.clone()))).await.unwrap();
        assert!(store.list("profile/ada/").await.unwrap() == entries[2..3]);
        assert_eq!(store.list("login/https://a.example ").await.unwrap(), entries[..1]);
        entries[2].1 = b"small again".into();
        store.put(&entries[2].0, entries[2].1.clone()).await.unwrap();
        let all = store.list("").await.unwrap().into_iter().filter(|(key, _)| !key.starts_with("node/"));
        assert_eq!(all.collect::<Vec<_>>(), entries);
    })
    .await;
}

#[tokio::test]
async fn one_of_many_swaps_wins() {
    on_each_store(async |open| {
        let store = open().await.store().clone();
        // Also over a key that has been deleted.
        for _ in 0..2 {
            let swaps = (0..8).map(|n| store.compare_and_swap("lease", None, Some(vec![n])));
            assert_eq!(try_join_all(swaps).await.unwrap().iter().filter(|&&won| won).count(), 1);
            assert_eq!(store.compare_and_swap("lease", Some(vec![9]), None).await, Ok(false));
            assert_eq!(
                store.compare_and_swap("lease", store.get("lease").await.unwrap(), None).await,
                Ok(true)
            );
        }
    })
    .await;
}

#[tokio::test]
async fn no_update_of_many_is_lost() {
    on_each_store(async |open| {
        let records = open().await;
        let longer = |note: Option<Note>| Some(Note(note.map_or(String::new(), |note| note.0) + "x"));
        try_join_all((0..8).map(|_| records.update("shared", longer))).await.unwrap();
        assert_eq!(records.get("shared").await, Ok(Some(Note("x".repeat(8)))));
    })
    .await;
}

#[tokio::test]
async fn a_sequence_never_repeats_across_restarts() {
    on_each_store(async |open| {
        let mut numbers = Vec::new();
        for _ in 0..2 {
            let sequence = Sequence::new(open().await.store().clone(), "tab");
            for _ in 0..60 {
                numbers.push(sequence.next().await.unwrap());
            }
        }
        assert_eq!(numbers[0], 1);
        assert!(numbers.is_sorted_by(|a, b| a < b), "{numbers:?}");
    })
    .await;
}

#[tokio::test]
async fn a_newer_record_is_refused_and_a_damaged_one_is_left_out() {
    on_each_store(async |open| {
        let records = open().await;
        records.store().put("note/damaged", b"\x01{".to_vec()).await.unwrap();
        assert_eq!(records.list::<Note>("").await, Ok(Vec::new()));
        records.store().put("note/newer", b"\x02\"text\"".to_vec()).await.unwrap();
        assert!(matches!(records.get::<Note>("newer").await, Err(StoreError::Newer(_))));
    })
    .await;
}

#[test]
fn a_newer_folder_is_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("format"), "3\n").unwrap();
    assert!(matches!(LocalStore::open(folder.path()), Err(StoreError::Newer(_))));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
