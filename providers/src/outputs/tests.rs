use std::time::{Duration, UNIX_EPOCH};

use super::*;

#[tokio::test]
async fn files_keep_apart_and_the_oldest_make_room() {
    let root = tempfile::tempdir().unwrap();
    let limits = Limits { file_bytes: 4, total_bytes: 8, files: 3 };
    let outputs = Outputs::new(root.path().to_owned(), limits, Scrubber::default());
    let mut paths = Vec::new();
    for (age, (thread, size)) in [(1, 4), (2, 4), (2, 1), (2, 1), (2, 1)].into_iter().enumerate() {
        let path = outputs.save(ThreadId(thread), "a.tar.gz", vec![0; size]).await.unwrap().path;
        File::open(&path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(age as u64)).unwrap();
        paths.push(path);
    }
    assert!(paths[2].ends_with("th2/a-2.tar.gz") && !outputs.folder(ThreadId(1)).exists());
    let sizes = fs::read_dir(outputs.folder(ThreadId(2)))
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap().len());
    assert_eq!(sizes.collect::<Vec<_>>(), [1, 1, 1]);
    let error = outputs.save(ThreadId(1), "big", vec![0; 5]).await.unwrap_err();
    assert!(error.message.contains("the limit is 4"), "{error}");
}

#[tokio::test]
async fn a_lasting_threads_newest_files_go_last() {
    let root = tempfile::tempdir().unwrap();
    let limits = Limits { files: 4, ..Limits::DEFAULT };
    let outputs = Outputs::new(root.path().to_owned(), limits, Scrubber::default())
        .sparing(|thread| thread == ThreadId(1));
    let mut paths = Vec::new();
    for (age, thread) in [1, 1, 1, 2, 2, 2].into_iter().enumerate() {
        let path = outputs.save(ThreadId(thread), &format!("{age}.txt"), vec![0]).await.unwrap().path;
        File::open(&path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(age as u64)).unwrap();
        paths.push(path);
    }
    let kept: Vec<_> = paths.iter().map(|path| path.exists()).collect();
    assert_eq!(kept, [false, true, true, false, true, true]);
}

#[tokio::test]
async fn uploads_have_a_quota_that_a_thread_s_other_files_do_not_use() {
    let root = tempfile::tempdir().unwrap();
    let limits = Limits { file_bytes: 8, total_bytes: 32, files: 8 };
    let outputs = Outputs::new(root.path().to_owned(), limits, Scrubber::default());
    outputs.save(ThreadId(1), "download", vec![0; 8]).await.unwrap();
    let uploads = [(1, "a", 6), (1, "b", 3), (1, "a", 5), (1, "b", 3), (1, "c", 0), (2, "c", 8)];
    let mut kept = Vec::new();
    for (thread, name, size) in uploads {
        kept.push(outputs.put(ThreadId(thread), name, vec![0u8; size]).await.is_ok());
    }
    assert_eq!(kept, [true, false, true, true, false, true]);
}

#[tokio::test]
async fn a_download_is_moved_in_without_its_secrets() {
    let (root, scrubber) = (tempfile::tempdir().unwrap(), Scrubber::default());
    scrubber.add(&"hunter22".into());
    let download = root.path().join("partial");
    fs::write(&download, "ada,hunter22").unwrap();
    let outputs = Outputs::new(root.path().join("outputs"), Limits::DEFAULT, scrubber);
    let SavedOutput { path, is_redacted } =
        outputs.adopt(ThreadId(1), "hunter22.csv", download.clone(), None).await.unwrap();
    assert!(is_redacted);
    assert!(path.ends_with("th1/secret_.csv") && !download.exists(), "{path:?}");
    assert_eq!(fs::read_to_string(path).unwrap(), "ada,[secret]");
    let binary = outputs.save(ThreadId(1), "a.bin", b"hunter22\xff\0\0".into()).await.unwrap();
    assert!(!binary.is_redacted && fs::read(binary.path).unwrap() == b"hunter22\xff\0\0");
}

#[tokio::test]
async fn a_recent_file_is_never_dropped_for_its_own_thread_or_a_modest_one() {
    let root = tempfile::tempdir().unwrap();
    let outputs =
        Outputs::new(root.path().to_owned(), Limits { files: 4, ..Limits::DEFAULT }, Scrubber::default());
    let save = async |thread, name| outputs.save(ThreadId(thread), name, vec![0]).await.map(|kept| kept.path);
    let mut paths = Vec::new();
    for (age, name) in ["a.pdf", "b.pdf", "c.pdf", "r7.jpg"].into_iter().enumerate() {
        let path = save(1, name).await.unwrap();
        let made = SystemTime::now() - Duration::from_mins(10 - age as u64);
        File::open(&path).unwrap().set_modified(made).unwrap();
        paths.push(path);
    }
    let kept = || paths.iter().map(|path| path.exists()).collect::<Vec<_>>();
    save(1, "d.pdf").await.unwrap();
    assert!(save(1, "e.pdf").await.unwrap_err().message.contains("are full"));
    assert_eq!(kept(), [true, true, true, false]);
    // What one thread holds beyond half the room cannot keep the others out.
    for name in ["x.pdf", "y.pdf"] {
        save(2, name).await.unwrap();
    }
    save(3, "z.pdf").await.unwrap_err();
    assert_eq!(kept(), [false, false, true, false]);
}
