//! `backup` and `restore`.

use std::fs;

use serde_json::json;
use tabherd_tests::{Credential, Daemon, Model, Move};

use crate::damage::contents;
use crate::protocol::status_for;

#[tokio::test]
async fn a_running_daemon_is_backed_up_and_restored_elsewhere() {
    let (daemon, mut other) =
        (Daemon::with_settings(&[("browser.max_tabs", "7")]).await, Daemon::not_started().await);
    let ada = daemon.token("ada", &[]).await;
    let archive = daemon.scratch().join("backup.tar").to_str().unwrap().to_owned();
    fs::create_dir_all(daemon.home().join("projects/shop")).unwrap();
    fs::write(daemon.home().join("projects/shop/tasks.json"), "{}").unwrap();
    daemon.cli(&["backup", &archive]).await;
    assert!(daemon.refused(&["backup", &archive]).await.contains("exists"));
    assert!(daemon.refused(&["restore", &archive, "--force"]).await.contains("already running"));

    other.cli(&["restore", &archive]).await;
    assert_eq!(fs::read(other.home().join("projects/shop/tasks.json")).unwrap(), b"{}");
    other.serve().await;
    assert_eq!(status_for(&Credential { url: format!("{}/mcp", other.url()), ..ada }).await, 200);
    assert_eq!(other.cli(&["settings", "get", "browser.max_tabs"]).await, "7\n");
}

#[tokio::test]
async fn only_a_whole_archive_and_force_replace_the_state() {
    let mut daemon = Daemon::start().await;
    let [archive, cut, foreign] =
        ["whole", "cut", "foreign"].map(|name| format!("{}/{name}", daemon.scratch().display()));
    daemon.token("ada", &[]).await;
    daemon.crash().await;
    daemon.cli(&["backup", &archive]).await;
    daemon.serve().await;
    daemon.token("bob", &[]).await;
    daemon.crash().await;

    let whole = fs::read(&archive).unwrap();
    fs::write(&foreign, "something else").unwrap();
    assert!(daemon.refused(&["restore", &archive]).await.contains("--force"));
    assert!(daemon.refused(&["restore", &foreign, "--force"]).await.contains("not a Tabherd backup"));
    // An archive is made of 512-byte blocks, and its last two are padding.
    for end in (1024..whole.len() - 1536).step_by(512) {
        fs::write(&cut, &whole[..end]).unwrap();
        assert!(daemon.refused(&["restore", &cut, "--force"]).await.contains("damaged"), "cut at {end}");
    }
    daemon.serve().await;
    assert_eq!(daemon.list("token").await.len(), 2);

    daemon.crash().await;
    daemon.cli(&["restore", &archive, "--force"]).await;
    daemon.serve().await;
    assert_eq!(daemon.list("token").await.len(), 1);
}

#[tokio::test]
async fn a_wrong_byte_in_an_archive_replaces_nothing_and_a_restore_keeps_what_it_replaces() {
    let mut daemon = Daemon::start().await;
    let [archive, bad] = ["good", "bad"].map(|name| format!("{}/{name}", daemon.scratch().display()));
    daemon.save_login("https://app.example", "c0rrect horse", &[]).await;
    daemon.cli(&["backup", &archive]).await;
    daemon.cli(&["settings", "set", "browser.max_tabs", "7"]).await;
    daemon.crash().await;
    let (good, before) = (fs::read(&archive).unwrap(), contents(&daemon.home()));
    // Zeros are padding.
    for at in (0..good.len()).filter(|&at| good[at] != 0).step_by(53) {
        let mut wrong = good.clone();
        wrong[at] ^= 1;
        fs::write(&bad, wrong).unwrap();
        daemon.refused(&["restore", "--force", &bad]).await;
    }
    assert!(contents(&daemon.home()) == before);

    let said = daemon.cli(&["restore", "--force", &archive]).await;
    let kept = fs::read_dir(daemon.home().join("replaced")).unwrap().next().unwrap().unwrap().path();
    assert!(said.contains(kept.to_str().unwrap()), "{said}");
    for name in ["state/records", "seal.key", "key.json", "settings.toml"] {
        assert_eq!(fs::read(kept.join(name)).unwrap(), before[&daemon.home().join(name)], "{name}");
    }
}

#[tokio::test]
async fn a_restore_undoes_no_revocation_and_repeats_no_id_whatever_is_left_of_the_present() {
    for lost in [&[][..], &["state/records"], &["ledger.log"], &["state/records", "ledger.log"]] {
        let mut daemon = Daemon::start().await;
        let archive = format!("{}/backup", daemon.scratch().display());
        let (ada, eve) = (daemon.token("ada", &[]).await, daemon.token("eve", &[]).await);
        daemon.cli(&["backup", &archive]).await;
        daemon.cli(&["token", "revoke", &eve.id]).await;
        daemon.crash().await;
        daemon.serve().await;
        let later = daemon.token("bob", &[]).await;
        daemon.crash().await;
        for name in lost {
            let mut bytes = fs::read(daemon.home().join(name)).unwrap();
            let near_the_end = bytes.len() - 70;
            bytes[near_the_end] ^= 1;
            fs::write(daemon.home().join(name), bytes).unwrap();
        }
        // The second finds no trace of the revocation in the store.
        for round in 0..2 {
            let said = daemon.cli(&["restore", "--force", &archive]).await;
            assert_eq!(said.contains("No record is left"), lost.len() == 2 && round == 0, "{said}");
            daemon.serve().await;
            assert_eq!(status_for(&eve).await, 401, "{lost:?}");
            assert_eq!(status_for(&ada).await, if lost.len() == 2 { 401 } else { 200 }, "{lost:?}");
            let number = |token: &Credential| token.id[2..].parse::<u64>().unwrap();
            assert!(number(&daemon.token("new", &[]).await) > number(&later));
            daemon.crash().await;
        }
    }
}

#[tokio::test]
async fn the_child_of_a_revoked_token_stays_revoked_and_a_newer_backup_follows_an_older() {
    let mut daemon = Model::start(|_, _| Move::Hang).await.daemon().await;
    let [older, newer] = ["older", "newer"].map(|name| format!("{}/{name}", daemon.scratch().display()));
    let boss = daemon.agent("boss", &["--can", "browser_use"]).await;
    boss.call("browser_use", json!({"goal": "Wait", "wait_ms": 0})).await.ok();
    daemon.cli(&["backup", &older]).await;
    let ada = daemon.token("ada", &[]).await;
    daemon.cli(&["backup", &newer]).await;
    daemon.cli(&["token", "revoke", "th1"]).await;
    daemon.crash().await;
    assert!(daemon.cli(&["restore", "--force", &older]).await.contains("stay revoked: th1, th2."));
    daemon.cli(&["restore", "--force", &newer]).await;
    daemon.serve().await;
    assert_eq!(
        daemon.list("token").await.iter().map(|token| &token["id"]).collect::<Vec<_>>(),
        [&json!(ada.id)]
    );
}
