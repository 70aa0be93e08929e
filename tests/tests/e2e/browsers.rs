//! Finding a browser, and starting it on the machines that people have.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::json;
use tabherd_tests::{Daemon, LOCAL, full_browser};

fn script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn real_browser() -> String {
    format!("PATH=/usr/bin:/bin exec '{}' \"$@\"", full_browser().display())
}

#[tokio::test]
async fn doctor_passes_over_a_browser_that_cannot_start_and_names_a_policy() {
    let mut daemon = Daemon::not_started().await;
    let [bin, cache, long] = ["bin", "cache", &"long".repeat(30)].map(|name| daemon.scratch().join(name));
    let managed = bin.join("chromium-headless-shell");
    let cached =
        cache.join("chromium_headless_shell-1200/chrome-headless-shell-linux64/chrome-headless-shell");
    script(
        &managed,
        "echo 'DevTools remote debugging is disallowed by the system admin.' >&2; printf '%s\\n' a b c d >&2",
    );
    script(&cached, &real_browser());
    fs::create_dir(&long).unwrap();
    for (name, folder) in [("PATH", &bin), ("PLAYWRIGHT_BROWSERS_PATH", &cache), ("TMPDIR", &long)] {
        daemon.environment.push((name, folder.display().to_string()));
    }
    let report = daemon.try_cli(&["doctor"], "").await.stdout;
    assert!(report.contains(&format!("{} starts and opens a page", cached.display())), "{report}");

    daemon.cli(&["settings", "set", "browser.executable", managed.to_str().unwrap()]).await;
    let report = daemon.try_cli(&["doctor"], "").await.stdout;
    assert!(report.contains("the managed policy RemoteDebuggingAllowed"), "{report}");
}

#[tokio::test]
async fn a_snap_gets_its_profile_and_its_uploads_where_it_can_read_them() {
    let mut daemon = Daemon::not_started().await;
    let [home, snap, chromium, shared] =
        ["ada", "snap", "chromium", "shared"].map(|name| daemon.scratch().join(name));
    script(&snap, &real_browser());
    symlink(snap, &chromium).unwrap();
    fs::create_dir(&shared).unwrap();
    fs::write(shared.join("order.txt"), "two kettles").unwrap();
    daemon.environment.push(("HOME", home.display().to_string()));
    daemon.cli(&["settings", "set", "browser.executable", chromium.to_str().unwrap()]).await;
    daemon.serve().await;

    let agent = daemon.agent("ada", &[LOCAL, &["--folder", shared.to_str().unwrap()]].concat()).await;
    let field = "<input type=file aria-label=Order onchange='files[0].text().then(report)'>";
    let page = agent.goto(field).await;
    agent
        .call("browser_upload", json!({"ref": page.ref_of("Order"), "path": shared.join("order.txt")}))
        .await
        .ok();
    daemon.site.expect(&["two kettles"]).await;

    let folder = fs::read_dir(home.join("snap/chromium/common")).unwrap().next().unwrap().unwrap().path();
    assert!(daemon.browsers()[0].command.contains(&format!("--user-data-dir={}", folder.display())));
    assert!(fs::read_dir(folder).unwrap().flatten().any(|holder| holder.path().join("order.txt").exists()));
}
