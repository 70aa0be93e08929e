//! `backup` and `restore`.

use std::fs;

use tabherd_tests::{Credential, Daemon};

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
