//! `tabherd mcp`, and the daemon that it starts.

use futures::future::join_all;
use rustix::process::Signal;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, Revision, eventually, kill};

/// Only a daemon that took the token knows the thread's tools.
async fn assert_is_served(agent: &Agent) {
    agent.call("no_such_tool", json!({})).await.shows("Its tools are");
}

#[tokio::test]
async fn many_at_once_share_one_daemon_and_end_their_own_threads() {
    let daemon = Daemon::not_started().await;
    let mut agents = join_all((0..8).map(|_| daemon.stdio_agent(&[]))).await;
    assert_eq!(daemon.list("token").await.len(), 8);
    agents.pop().unwrap().close().await;
    eventually("its thread ends", async || daemon.list("token").await.len() == 7).await;
    join_all(agents.iter().map(assert_is_served)).await;
}

#[tokio::test]
async fn the_call_after_a_kill_or_a_stop_is_served_by_a_new_daemon() {
    let mut daemon = Daemon::start().await;
    let url = daemon.url();
    let agents = join_all(
        Revision::ALL.map(|revision| Agent::over_stdio(&daemon, daemon.command(&["mcp"]), revision)),
    )
    .await;
    let threads = daemon.list("token").await;
    daemon.crash().await;
    for _ in 0..5 {
        join_all(agents.iter().map(assert_is_served)).await;
        assert_eq!(daemon.url(), url);
        // Not waited for: the next calls find the daemon dying.
        kill(daemon.pid(), Signal::KILL);
    }
    assert_is_served(&agents[0]).await;
    daemon.cli(&["stop"]).await;
    join_all(agents.iter().map(assert_is_served)).await;
    assert_eq!(daemon.list("token").await, threads);
}

#[tokio::test]
async fn with_a_token_it_serves_that_thread_from_another_state_folder() {
    let (mut daemon, elsewhere) = (Daemon::start().await, Daemon::not_started().await);
    let ada = daemon.token("ada", &[]).await;
    let mut command = elsewhere.command(&["mcp"]);
    command.env("TABHERD_TOKEN", &ada.token).env("TABHERD_URL", &ada.url);
    let agent = Agent::over_stdio(&elsewhere, command, Revision::default()).await;
    daemon.crash().await;
    daemon.serve().await;
    assert_is_served(&agent).await;
    assert_eq!(daemon.list("token").await.len(), 1);
    assert!(elsewhere.refused(&["status"]).await.contains("no daemon is running"));

    daemon.cli(&["token", "revoke", &ada.id]).await;
    daemon.crash().await;
    daemon.serve().await;
    agent.call("no_such_tool", json!({})).await.refused("not_allowed").shows("revoked");
}

#[tokio::test]
async fn a_daemon_that_cannot_start_says_why_through_the_bridge() {
    let daemon = Daemon::not_started().await;
    let state = daemon.home().join("state");
    std::fs::create_dir(&state).unwrap();
    std::fs::write(state.join("format"), "99").unwrap();
    assert!(daemon.refused(&["mcp"]).await.contains("written by a newer Tabherd"));
    assert_eq!(std::fs::read_dir(state).unwrap().count(), 1);
}
