//! A state folder that has lost its store or its key, or has a wrong byte.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use tabherd_tests::Daemon;

use crate::protocol::status_for;

/// All but the files that a command makes as it tries to start a daemon.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(contents(&path));
        } else if !path.ends_with("start.lock") && !path.ends_with("stderr.log") {
            files.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    files
}

#[tokio::test]
async fn each_loss_is_refused_with_the_way_out_and_changes_nothing() {
    let mut daemon = Daemon::start().await;
    let (ada, eve) = (daemon.token("ada", &[]).await, daemon.token("eve", &[]).await);
    daemon.save_login("https://app.example", "c0rrect horse", &[]).await;
    daemon.cli(&["token", "revoke", &eve.id]).await;
    daemon.end_with(Signal::TERM).await;
    let (home, good) = (daemon.home(), contents(&daemon.home()));
    let records = &good[&home.join("state/records")];
    let mut wrong = records.clone();
    wrong[records.windows(6).position(|found| found == b"login/").unwrap() + 60] ^= 1;
    type NewContents<'a> = (&'a str, Option<&'a [u8]>);
    let losses: [&[NewContents]; 9] = [
        &[("state/records", Some(&wrong))],
        &[("state/records", Some(&records[..records.len() - 1]))],
        &[("state/records", Some(b""))],
        &[("state/pages", None)],
        &[("state/records", None), ("state/pages", None), ("state/format", None)],
        &[("key.json", None), ("seal.key", None)],
        &[("seal.key", None)],
        &[("seal.key", Some(&[b'0'; 64]))],
        &[("key.json", Some(b""))],
    ];
    for (number, loss) in losses.into_iter().enumerate() {
        for (name, left) in loss {
            left.map_or_else(|| fs::remove_file(home.join(name)), |left| fs::write(home.join(name), left))
                .unwrap();
        }
        let before = contents(&home);
        let mut refusals = vec![
            daemon.refused(&["serve", "--listen", "127.0.0.1:0"]).await,
            daemon.refused(&["token", "list"]).await,
        ];
        if number % 5 == 0 {
            refusals.push(daemon.try_cli(&["doctor"], "").await.stdout);
        }
        assert!(
            refusals.iter().all(|said| said.contains("`tabherd restore --force")),
            "{number}: {refusals:?}"
        );
        assert!(contents(&home) == before, "{number}");
        good.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    }
    daemon.serve().await;
    assert_eq!([status_for(&ada).await, status_for(&eve).await], [200, 401]);

    // Starting afresh, as the refusal has it, repeats no id.
    daemon.crash().await;
    for name in ["state", "key.json", "seal.key"] {
        fs::rename(home.join(name), daemon.scratch().join(name)).unwrap();
    }
    daemon.serve().await;
    assert_eq!(daemon.token("ada", &[]).await.id, "th51");
}
