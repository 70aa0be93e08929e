//! The ways in which a person learns of a gate and answers it.

use std::process::Stdio;
use std::time::Duration;

use rmcp::model::{ElicitResult, ElicitationAction};
use serde_json::json;
use tabherd_tests::{Agent, Daemon, Prompted, Reply, Revision, eventually};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

/// Opens a gate by going to a site that was not granted.
async fn ask(agent: &Agent) -> String {
    let url = agent.site.page("<h1>Hello</h1>");
    agent.navigate(&url).await.refused("approval_pending").header("approval").to_owned()
}

async fn wait(agent: &Agent, gate: &str) -> Reply {
    agent.call("approval_wait", json!({"approval": gate})).await
}

/// Takes as long as a person does to read a prompt.
pub async fn read() {
    tokio::time::sleep(Duration::from_millis(1500)).await;
}

fn accepting(content: serde_json::Value) -> Prompted {
    Prompted::answering(ElicitResult::new(ElicitationAction::Accept).with_content(content))
}

#[tokio::test]
async fn the_operator_is_notified_and_a_note_reaches_the_agent() {
    let daemon = Daemon::start().await;
    let notice = daemon.scratch().join("notice");
    daemon.cli(&["settings", "set", "approvals.notify_command", &json!(["tee", notice]).to_string()]).await;
    let ada = daemon.agent("ada", &[]).await;
    let gate = ask(&ada).await;
    let command = format!("tabherd approvals allow {gate}");
    eventually("the notice is sent", async || {
        std::fs::read_to_string(&notice).is_ok_and(|it| it.contains(&command))
    })
    .await;
    assert!(daemon.cli(&["approvals", "list"]).await.contains(&daemon.site.origin()));
    ada.call("approval_wait", json!({"approval": gate, "timeout_ms": 0})).await.refused("approval_pending");

    assert!(daemon.refused(&["approvals", "allow", &gate, "--reads-only"]).await.contains("held POST"));
    daemon.cli(&["approvals", "allow", &gate, "--note", "Only look"]).await;
    wait(&ada, &gate).await.ok().shows("Hello").shows("Only look");
    assert!(daemon.refused(&["approvals", "deny", &gate]).await.contains("already been allowed"));
    assert!(daemon.cli(&["audit", "--approval", &gate]).await.contains("allowed by operator"));
}

#[tokio::test]
async fn a_killed_daemon_s_gate_is_withdrawn() {
    let mut daemon = Daemon::start().await;
    let ada = daemon.agent("ada", &[]).await;
    let gate = ask(&ada).await;
    daemon.crash().await;
    daemon.serve().await;
    daemon.refused(&["approvals", "allow", &gate]).await;
    wait(&ada, &gate).await.refused("denied").shows("restarted");
    assert!(daemon.site.requests().is_empty());
}

#[tokio::test]
async fn watch_prompts_for_each_gate_as_it_comes() {
    let daemon = Daemon::start().await;
    let mut command = daemon.command(&["approvals", "watch"]);
    let mut watch =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut keys, mut screen) =
        (watch.stdin.take().unwrap(), BufReader::new(watch.stdout.take().unwrap()).lines());
    for (name, typed, shown) in [("ada", "maybe\nn Not now\n", "Not now"), ("bob", "y\n", "Hello")] {
        let agent = daemon.agent(name, &[]).await;
        let gate = ask(&agent).await;
        while !screen.next_line().await.unwrap().unwrap().starts_with(&format!("{gate}: {name} asks")) {}
        read().await;
        keys.write_all(typed.as_bytes()).await.unwrap();
        wait(&agent, &gate).await.shows(shown);
    }
}

#[tokio::test]
async fn a_yes_that_waits_in_a_pipe_answers_nothing() {
    let daemon = Daemon::start().await;
    ask(&daemon.agent("ada", &[]).await).await;
    assert!(daemon.try_cli(&["approvals", "watch"], "y\ny\n").await.stdout.contains("answer again"));
    let endless = daemon.try_cli(&["approvals", "watch"], &"y\n".repeat(1000)).await;
    assert!(endless.code == Some(1) && endless.stderr.contains("approvals allow ID"), "{endless:?}");
    assert_eq!(daemon.list("approvals").await.len(), 1);
}

#[tokio::test]
async fn with_ask_in_client_the_client_s_prompt_decides() {
    let daemon = Daemon::start().await;
    for (number, revision) in Revision::ALL.into_iter().enumerate() {
        let person = accepting(json!({"allow": true, "note": "Go on"}));
        let credential = daemon.token(&format!("ada{number}"), &["--ask-in-client"]).await;
        let over_http = Agent::over_http_with(&daemon, credential, revision, Some(person.clone())).await;
        let bridge = daemon.command(&["mcp", "--ask-in-client", "--agent", &format!("bob{number}")]);
        let over_stdio = Agent::over_stdio_with(&daemon, bridge, revision, Some(person.clone())).await;
        for agent in [over_http, over_stdio] {
            wait(&agent, &ask(&agent).await).await.ok().shows("Hello").shows("Go on");
        }
        assert_eq!(person.prompts().len(), 2, "{revision:?}");
    }
    assert!(daemon.cli(&["audit", "--verdict", "allowed"]).await.contains("by client"));

    let credential = daemon.token("cy", &["--ask-in-client"]).await;
    let careless =
        Agent::over_http_with(&daemon, credential, Revision::default(), Some(accepting(json!({})))).await;
    wait(&careless, &ask(&careless).await).await.refused("denied");
}

#[tokio::test]
async fn without_it_no_prompt_is_sent_and_no_two_waits_need_be_alike() {
    let daemon = Daemon::start().await;
    for revision in Revision::ALL {
        let person = accepting(json!({"allow": true}));
        let agent =
            Agent::over_http_with(&daemon, daemon.token("ada", &[]).await, revision, Some(person.clone()))
                .await;
        let gate = ask(&agent).await;
        for (asked, next) in [(20, "timeout_ms=19:"), (1, "timeout_ms=45000:")] {
            let reply = agent.call("approval_wait", json!({"approval": gate, "timeout_ms": asked})).await;
            reply.refused("approval_pending").shows(next);
        }
        daemon.cli(&["approvals", "deny", &gate]).await;
        wait(&agent, &gate).await.refused("denied").lacks("timeout_ms");
        assert!(person.prompts().is_empty(), "{:?}", person.prompts());
    }
    assert!(daemon.site.requests().is_empty());
}

#[tokio::test]
async fn at_a_terminal_a_line_that_was_begun_for_one_request_does_not_answer_the_next() {
    let daemon = Daemon::start().await;
    let (ada, bob) = (daemon.agent("ada", &[]).await, daemon.agent("bob", &[]).await);
    let gates = [ask(&ada).await, ask(&bob).await];
    let mut shell = daemon.shell();
    shell.args(["-c", "exec python3 -c 'import pty; pty.spawn([\"tabherd\", \"approvals\", \"watch\"])'"]);
    let mut watch = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keys, mut screen) =
        (watch.stdin.take().unwrap(), BufReader::new(watch.stdout.take().unwrap()).lines());
    let mut sees = async |text: &str| {
        let shown = async { while !screen.next_line().await.unwrap().unwrap().contains(text) {} };
        tokio::time::timeout(Duration::from_secs(60), shown).await.expect(text);
    };
    sees("ada asks").await;
    read().await;
    keys.write_all(b"n I would only say ").await.unwrap();
    read().await;
    daemon.cli(&["approvals", "deny", &gates[0]]).await;
    sees("bob asks").await;
    read().await;
    keys.write_all(b"yes to less\n").await.unwrap();
    sees("answer again").await;
    assert_eq!(daemon.list("approvals").await.len(), 1);
    read().await;
    keys.write_all(b"y\n").await.unwrap();
    wait(&bob, &gates[1]).await.ok().shows("Hello");
}
