//! The settings file, changed by command and by hand.

use std::fs;

use tabherd_tests::{Daemon, eventually};

async fn problems(daemon: &Daemon) -> String {
    daemon.json(&["status"]).await["problems"].to_string()
}

#[tokio::test]
async fn the_first_start_writes_comments_and_set_keeps_them() {
    let mut daemon = Daemon::not_started().await;
    fs::remove_file(daemon.settings_file()).unwrap();
    daemon.serve().await;
    let before = fs::read_to_string(daemon.settings_file()).unwrap();
    assert!(before.starts_with("# "));
    daemon.cli(&["settings", "set", "browser.max_tabs", "5"]).await;
    assert!(
        daemon.refused(&["settings", "set", "browser.max_tabs", "many"]).await.contains("browser.max_tabs")
    );
    assert!(daemon.refused(&["settings", "get", "browser.max_tab"]).await.contains("unknown key"));
    assert_eq!(daemon.cli(&["settings", "get", "browser.max_tabs"]).await, "5\n");
    assert_eq!(
        fs::read_to_string(daemon.settings_file()).unwrap(),
        before.replace("max_tabs = 3", "max_tabs = 5")
    );
}

#[tokio::test]
async fn a_broken_file_is_named_and_costs_no_token() {
    let daemon = Daemon::start().await;
    daemon.token("ada", &[]).await;
    let (file, good) = (daemon.settings_file(), fs::read(daemon.settings_file()).unwrap());
    for (broken, cause) in [
        (Some(&b"[browser]\nenabeld = true"[..]), "line 2: browser.enabeld"),
        (Some(b"\n# caf\xe9"), "line 2: this is not UTF-8"),
        (Some(b""), "the file is empty"),
        (None, "the file is gone"),
    ] {
        broken.map_or_else(|| fs::remove_file(&file), |bytes| fs::write(&file, bytes)).unwrap();
        eventually(cause, async || problems(&daemon).await.contains(cause)).await;
        fs::write(&file, &good).unwrap();
        eventually("it is mended", async || problems(&daemon).await == "[]").await;
    }
    assert_eq!(daemon.list("token").await.len(), 1);
}

#[tokio::test]
async fn a_linked_file_is_watched_and_stays_a_link() {
    let mut daemon = Daemon::not_started().await;
    let real = daemon.scratch().join("dotfile.toml");
    fs::rename(daemon.settings_file(), &real).unwrap();
    std::os::unix::fs::symlink(&real, daemon.settings_file()).unwrap();
    daemon.serve().await;
    daemon.cli(&["settings", "set", "browser.max_tabs", "5"]).await;
    assert!(
        daemon.settings_file().is_symlink() && fs::read_to_string(&real).unwrap().contains("max_tabs = 5")
    );
    fs::write(&real, "[browser").unwrap();
    eventually("the edit is seen", async || problems(&daemon).await.contains("line 1")).await;
}
