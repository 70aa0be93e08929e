//! What the local store makes of wrong bytes, lost files and power cuts.

use std::fs;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::log::Log;
use super::*;

fn read(folder: &Path) -> Result<Entries, StoreError> {
    StoreFolder::inspect(folder)?.entries("")
}

/// Both logs, with overwritten and deleted keys.
async fn filled() -> (tempfile::TempDir, Entries) {
    let folder = tempfile::tempdir().unwrap();
    let store = LocalStore::open(folder.path()).unwrap();
    for round in 0..12u8 {
        for kind in ["thread", "tab"] {
            store.put(&format!("{kind}/{}", round % 8), vec![round; 30]).await.unwrap();
            store.delete(&format!("{kind}/{}", round / 4)).await.unwrap();
        }
    }
    let entries = store.list("").await.unwrap().into_iter().collect();
    (folder, entries)
}

#[tokio::test]
async fn a_wrong_byte_or_a_cut_anywhere_is_harmless_or_detected() {
    let (folder, entries) = filled().await;
    let mut random = StdRng::seed_from_u64(7);
    for name in ["format", "records", "pages"] {
        let path = folder.path().join(name);
        let (good, mut detected) = (fs::read(&path).unwrap(), 0);
        for at in 0..good.len() {
            let mut wrong = good.clone();
            wrong[at] ^= random.random_range(1..=255);
            for bad in [&wrong[..], &good[..at]] {
                fs::write(&path, bad).unwrap();
                match read(folder.path()) {
                    Ok(found) => assert_eq!(found, entries, "{name} at {at}"),
                    Err(_) => detected += 1,
                }
                assert_eq!(fs::read(&path).unwrap(), bad);
            }
        }
        assert!(detected >= good.len(), "{name}");
        fs::remove_file(&path).unwrap();
        assert_eq!(read(folder.path()).ok(), (name == "format").then(|| entries.clone()));
        fs::write(&path, good).unwrap();
    }
    fs::copy(folder.path().join("pages"), folder.path().join("records")).unwrap();
    assert!(matches!(read(folder.path()), Err(StoreError::Damaged { .. })));
}

/// Of what was written since the last sync, any sector may be missing, and the file may end anywhere.
#[test]
fn a_power_cut_keeps_what_was_synced_and_raises_no_alarm() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(7));
    let (path, log) = (folder.path().join("log"), Log::create(folder.path(), "log").unwrap());
    let write = |number: u8| log.write(format!("{number:02}"), Some(&[number + 1; 700])).unwrap();
    (0..5).for_each(write);
    let old_headers = fs::read(&path).unwrap()[..1024].to_vec();
    log.sync().unwrap();
    let synced = fs::read(&path).unwrap().len();
    (5..12).for_each(write);
    let whole = fs::read(&path).unwrap();
    for _ in 0..100 {
        let mut left = whole[..random.random_range(synced..=whole.len())].to_vec();
        left[synced..].chunks_mut(512).filter(|_| random.random_bool(0.2)).for_each(|lost| lost.fill(0));
        match random.random_range(0..3) {
            0 => left[..1024].copy_from_slice(&old_headers),
            1 => random.fill(&mut left[..512]),
            _ => {}
        }
        fs::write(&path, left).unwrap();
        let log = Log::open(folder.path(), "log").unwrap();
        log.recover().unwrap();
        log.write("next".into(), Some(b"")).unwrap();
        let log = Log::open(folder.path(), "log").unwrap();
        let mut found: Vec<_> = log.snapshot("").entries().map(Result::unwrap).collect();
        assert_eq!(found.pop().unwrap().0, "next");
        assert!(found.len() >= 5);
        assert!(found.iter().zip(1..).all(|((_, value), number)| *value == [number; 700]));
    }
}

#[test]
fn compaction_loses_no_write_that_comes_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let (log, mut expected) = (Log::create(folder.path(), "log").unwrap(), Entries::new());
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for number in 0..3000u32 {
                let (key, value) = ((number % 31).to_string(), number.to_be_bytes().repeat(2000));
                let value = (number % 7 > 0).then_some(value);
                log.write(key.clone(), value.as_deref()).unwrap();
                assert!(log.get(&key).unwrap() == value);
                expected.remove(&key);
                expected.extend(value.map(|value| (key, value)));
            }
        });
        while !writer.is_finished() {
            log.compact_if_due();
            std::thread::yield_now();
        }
    });
    log.compact_if_due();
    assert!(fs::metadata(folder.path().join("log")).unwrap().len() < 2 << 20);
    let log = Log::open(folder.path(), "log").unwrap();
    assert!(log.snapshot("").entries().collect::<Result<Entries, _>>().unwrap() == expected);
}

/// With values that sled keeps in blobs, and enough of them for it to reuse segments.
fn written_by_sled(rounds: u32) -> (tempfile::TempDir, Entries) {
    let (folder, mut entries) = (tempfile::tempdir().unwrap(), Entries::new());
    fs::write(folder.path().join("format"), "1\n").unwrap();
    let db = sled::Config::new().path(folder.path().join("db")).flush_every_ms(None).open().unwrap();
    for round in 0..rounds {
        let key = format!("{}/{}", ["thread", "tab"][round as usize % 2], round % 50);
        let value = round.to_be_bytes().repeat(if round == 300 { 50_000 } else { 1 + round as usize });
        db.insert(&key, &value[..]).and_then(|_| db.flush()).unwrap();
        entries.insert(key, value);
    }
    (folder, entries)
}

#[tokio::test]
async fn a_sled_database_is_migrated_whole_also_after_an_attempt_that_was_cut_short() {
    let (folder, entries) = written_by_sled(1200);
    fs::write(folder.path().join("records"), [1; 5000]).unwrap();
    assert!(read(folder.path()).unwrap() == entries);
    for _ in 0..2 {
        let store = LocalStore::open(folder.path()).unwrap();
        assert!(store.list("").await.unwrap().into_iter().eq(entries.clone()));
        assert!(!folder.path().join("db").exists());
    }
}

#[test]
fn a_damaged_sled_database_is_not_rolled_back() {
    let (folder, _) = written_by_sled(40);
    let (path, mut random) = (folder.path().join("db/db"), StdRng::seed_from_u64(7));
    let good = fs::read(&path).unwrap();
    // Damage to the very last write cannot be told from a crash.
    let before_last = good.iter().rposition(|&byte| byte != 0).unwrap() - 250;
    for _ in 0..100 {
        let (mut bad, at) = (good.clone(), random.random_range(0..before_last));
        bad[at] ^= random.random_range(1..=255);
        fs::write(&path, bad).unwrap();
        assert!(matches!(read(folder.path()), Err(StoreError::Damaged { .. })), "at {at}");
    }
    fs::write(&path, "").unwrap();
    assert!(matches!(read(folder.path()), Err(StoreError::Damaged { .. })));
}
