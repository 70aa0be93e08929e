//! Starting, watching and stopping the daemon.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use futures::future::try_join_all;
use rustix::process::Signal;
use serde_json::{Value, json};
use tabherd_tests::{Daemon, Process, eventually, http_client};

#[tokio::test]
async fn a_second_daemon_says_why_not() {
    let (daemon, other) = (Daemon::start().await, Daemon::not_started().await);
    let refusal = daemon.refused(&["serve", "--listen", "127.0.0.1:0"]).await;
    assert!(refusal.contains(&format!("already running at {}", daemon.url())), "{refusal}");
    let refusal = other.refused(&["serve", "--listen", &daemon.url().replace("http://", "")]).await;
    assert!(refusal.contains("cannot listen on"), "{refusal}");
    assert_eq!(daemon.json(&["status"]).await["pid"], daemon.pid());
}

#[tokio::test]
async fn a_signal_or_a_command_stops_it_cleanly_with_clients_connected() {
    let mut daemon = Daemon::start().await;
    for signal in [Signal::TERM, Signal::INT] {
        let _clients = (daemon.agent("ada", &[]).await, daemon.stdio_agent(&[]).await);
        assert_eq!(daemon.end_with(signal).await, Some(0));
        assert!(!daemon.home().join("daemon.json").exists());
        daemon.serve().await;
    }
    assert_eq!(daemon.cli(&["stop"]).await, "Stopped.\n");
    assert_eq!(daemon.cli(&["stop"]).await, "No daemon is running.\n");
}

#[tokio::test]
async fn status_metrics_and_the_log_tell_what_goes_on() {
    let daemon = Daemon::start().await;
    let agent = daemon.agent("ada", &[]).await;
    agent.call("no_such_tool", json!({})).await;
    let status = daemon.cli(&["status"]).await;
    assert!(
        status.contains("\nsupervisor\n  settings\n") && status.contains("\n  thread th1 ada\n"),
        "{status}"
    );

    let get = async |path| http_client().get(format!("{}{path}", daemon.url())).send().await.unwrap();
    assert_eq!(get("/healthz").await.status(), 200);
    let metrics = get("/metrics").await.text().await.unwrap();
    for line in ["tabherd_threads 1", r#"tabherd_calls_total{tool="unknown",outcome="not_allowed"} 1"#] {
        assert!(metrics.lines().any(|found| found == line), "{metrics}");
    }

    let log = fs::read_to_string(daemon.home().join("logs/daemon.log")).unwrap();
    let mut events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert!(events.any(|event| event["message"] == "thread started" && event["agent"] == "ada"), "{log}");
}

#[tokio::test]
async fn doctor_names_each_fault() {
    let daemon = Daemon::start().await;
    let faults = async || {
        let findings: Vec<Value> =
            serde_json::from_str(&daemon.try_cli(&["doctor", "--json"], "").await.stdout).unwrap();
        findings
            .into_iter()
            .filter(|finding| finding["ok"] == false)
            .map(|fault| fault["check"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(faults().await, [""; 0]);
    daemon.cli(&["stop"]).await;
    fs::set_permissions(daemon.home().join("operator.key"), fs::Permissions::from_mode(0o644)).unwrap();
    fs::write(daemon.settings_file(), "[browser]\nmax_tabs = 0").unwrap();
    assert_eq!(faults().await, ["permissions", "settings"]);
    assert_eq!(daemon.try_cli(&["doctor"], "").await.code, Some(1));
}

#[tokio::test]
async fn it_answers_and_stops_while_no_one_reads_its_stderr() {
    let daemon = Daemon::not_started().await;
    let mut command = daemon.command(&["serve", "--listen", "127.0.0.1:0"]);
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    eventually("it starts", async || daemon.home().join("daemon.json").exists()).await;
    let key = fs::read_to_string(daemon.home().join("operator.key")).unwrap();
    let (client, url) = (http_client(), format!("{}/api/tokens", daemon.url()));
    // Each is a line of over 100 bytes, and a pipe holds 64 KiB.
    for _ in 0..10 {
        let create = || client.post(&url).bearer_auth(&key).json(&json!({"agent": "a".repeat(64)}));
        let created = try_join_all((0..80).map(|_| create().timeout(Duration::from_secs(60)).send())).await;
        assert!(created.unwrap().iter().all(|response| response.status().is_success()));
    }
    daemon.cli(&["stop"]).await;
    eventually("it exits", async || process.try_wait().unwrap().is_some()).await;
}

#[tokio::test]
async fn one_that_a_client_started_is_not_among_that_client_s_descendants() {
    let daemon = Daemon::not_started().await;
    let _agent = daemon.stdio_agent(&[]).await;
    let ours = Process::below(std::process::id());
    assert!(ours.iter().any(|process| process.command.ends_with("mcp")));
    assert!(ours.iter().all(|process| process.pid != daemon.pid()));
}
