//! Saved logins, the audit log and filter lists, as the command line manages them.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tabherd_tests::Daemon;

const PASSWORD: &str = " c0rrect & horse";
const SEED: &str = "JBSWY3DPEHPK3PXP";
const ADD: [&str; 8] =
    ["logins", "add", "--site", "https://app.example", "--username", "ada", "--agent", "ada"];

#[tokio::test]
async fn a_saved_login_is_sealed_and_masked_from_the_first_reply_after_a_crash() {
    let mut daemon = Daemon::start().await;
    let added =
        daemon.try_cli(&[&ADD[..], &["bob", "--totp"]].concat(), &format!("{PASSWORD}\r\n{SEED}\n")).await;
    assert_eq!(added.code, Some(0), "{added:?}");
    let ada = daemon.agent("ada", &[]).await;
    daemon.crash().await;
    daemon.serve().await;

    ada.call(&format!("{PASSWORD}/{SEED}"), json!({})).await.shows("`[secret]/[secret]`");
    let login =
        json!({"site": "https://app.example", "username": "ada", "agents": ["ada", "bob"], "asks": true});
    assert_eq!(daemon.list("logins").await, [login]);
    for secret in [PASSWORD.trim(), SEED] {
        assert_eq!(daemon.files_holding(secret), [""; 0].map(std::path::PathBuf::from));
    }
    assert_eq!(daemon.home().join("seal.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let remove = ["logins", "remove", "--site", "https://app.example"];
    daemon.cli(&remove).await;
    assert!(daemon.refused(&remove).await.contains("No login is saved"));
}

#[tokio::test]
async fn bad_input_is_told_its_cause() {
    let daemon = Daemon::start().await;
    for (arguments, cause) in [
        (&ADD[..], "no password was given"),
        (&["logins", "remove", "--site", "app.example"], "is not an origin"),
        (&["approvals", "allow", "g99"], "not an open approval"),
        (&["approvals", "deny", "99"], "is not an approval id"),
        (&["audit", "--since", "yesterday"], "--since"),
        (&["settings", "set", "filters.lists", r#"["list.txt"]"#], "an absolute path"),
    ] {
        let refusal = daemon.refused(arguments).await;
        assert!(refusal.contains(cause), "{arguments:?}: {refusal}");
    }
}

#[tokio::test]
async fn the_audit_log_lasts_and_can_be_narrowed() {
    let mut daemon = Daemon::start().await;
    for name in ["ada", "bob"] {
        daemon
            .agent(name, &[])
            .await
            .call("approval_wait", json!({"approval": "g7"}))
            .await
            .refused("not_found");
    }
    daemon.end_with(rustix::process::Signal::TERM).await;
    daemon.serve().await;
    assert_eq!(daemon.cli(&["audit", "--json", "--since", "1h"]).await.lines().count(), 4);
    let entry: Value = daemon.json(&["audit", "--agent", "bob", "--what", "approval_wait"]).await;
    assert_eq!(
        json!([entry["what"], entry["verdict"], entry["approval"]]),
        json!(["approval_wait", "not_found", "g7"])
    );
    assert!(daemon.cli(&["audit", "--verdict", "denied"]).await.contains("No record matches"));
}

#[tokio::test]
async fn filter_lists_are_fetched_only_when_asked_and_a_failure_shows_in_status() {
    let daemon = Daemon::start().await;
    let list = daemon.site.route("/list.txt", async |_| "||ads.example^\n");
    let pinned = format!("{list}#sha256={}", "0".repeat(64));
    daemon.cli(&["settings", "set", "filters.lists", &json!([list, pinned]).to_string()]).await;
    assert!(daemon.cli(&["status"]).await.contains("waits for the first public site"));
    assert!(daemon.site.requests().is_empty());

    assert!(daemon.refused(&["filters", "update"]).await.contains("1 of 2 lists"));
    let status = daemon.cli(&["status"]).await;
    assert!(status.contains("in use (rules: 1)") && status.contains("not in use; its SHA-256"), "{status}");
}
