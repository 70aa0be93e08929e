//! What the audit log says of the operator's deeds and of gates.

use serde_json::{Value, json};
use tabherd_tests::{Daemon, GRANTED, eventually};

async fn records(daemon: &Daemon, event: &str) -> Vec<Value> {
    let log = daemon.cli(&["audit", "--json"]).await;
    let records = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    records.filter(|record| record["event"] == event).collect()
}

#[tokio::test]
async fn the_operator_s_deeds_are_recorded_without_their_secrets() {
    let mut daemon = Daemon::start().await;
    let token = daemon.token("ada", GRANTED).await;
    daemon.cli(&["token", "revoke", &token.id]).await;
    daemon.save_login(&daemon.site.origin(), "correct horse", &[]).await;
    daemon.cli(&["logins", "remove", "--site", &daemon.site.origin()]).await;
    daemon
        .cli(&["settings", "set", "approvals.notify_command", r#"["curl", "https://hook.example/horse"]"#])
        .await;
    daemon.cli(&["backup", daemon.scratch().join("backup.tar").to_str().unwrap()]).await;
    records(&daemon, "operator").await;
    daemon.crash().await;
    daemon.cli(&["restore", "--force", daemon.scratch().join("backup.tar").to_str().unwrap()]).await;
    daemon.cli(&["settings", "set", "browser.max_tabs", "5"]).await;
    daemon.serve().await;
    let deeds: Vec<_> =
        records(&daemon, "operator").await.iter().map(|record| record["what"].clone()).collect();
    assert_eq!(
        deeds,
        [
            "create-token",
            "revoke-token",
            "add-login",
            "remove-login",
            "set-setting",
            "backup",
            "restore",
            "set-setting"
        ]
    );
    let table = daemon.cli(&["audit"]).await;
    assert!(
        table.contains("browser.max_tabs: from 3 to 5") && table.contains("ada@mail: for ada"),
        "{table}"
    );
    assert!(!table.contains("horse") && !table.contains(&token.token), "{table}");
}

#[tokio::test]
async fn a_gate_names_its_subject_and_is_closed_once_after_a_crash() {
    let mut daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada
        .goto("<form method=post><input name=card value=typed-value><button>Pay now</button></form>")
        .await;
    ada.click(&page.ref_of("Pay now")).await.refused("approval_pending");
    for expected in [1, 2, 2] {
        eventually("the log has its lines", async || records(&daemon, "gate").await.len() == expected).await;
        daemon.crash().await;
        daemon.serve().await;
    }
    let lines = records(&daemon, "gate").await;
    let said: Vec<_> =
        lines.iter().map(|line| json!([line["verdict"], line["subject"], line["by"]])).collect();
    assert_eq!(
        said,
        ["opened", "withdrawn"].map(|verdict| json!([verdict, "click button \"Pay now\"", null]))
    );
    assert!(!daemon.cli(&["audit", "--json"]).await.contains("typed-value"));
}

#[tokio::test]
async fn a_task_that_is_changed_while_it_asks_withdraws_its_gate() {
    let daemon = Daemon::with_settings(&[("tokens.allow_workspace", "true")]).await;
    let ada = daemon.agent("ada", &["--can", "tasks"]).await;
    let task = ada.call("tasks_create", json!({"title": "Ship", "needs_approval": true})).await;
    ada.call("tasks_update", json!({"task": task.header("task"), "title": "Ship it all"})).await;
    let mut verdicts: Vec<_> =
        records(&daemon, "gate").await.iter().map(|line| line["verdict"].to_string()).collect();
    verdicts.sort();
    assert_eq!(verdicts.concat(), r#""opened""opened""withdrawn""#);
}
