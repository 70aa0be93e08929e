use super::*;

async fn with_program(provider: &str, command: Value) -> Daemon {
    let command = command.to_string();
    Daemon::with_settings(&[("models.coder.provider", provider), ("models.coder.command", &command)]).await
}

#[tokio::test]
async fn an_acp_agent_gets_the_tools_and_none_of_its_own() {
    let agent = include_str!("../../../fixtures/acp-agent.js");
    let daemon = with_program("acp", json!(["node", "--input-type=module", "-e", agent])).await;
    let goal = json!({"goal": "Read the heading", "url": daemon.site.page("<h1>Harbour</h1>")});
    let boss = boss(&daemon, LOCAL).await;
    let report = delegated(&boss, "browser_use", goal.clone(), "done").await;
    let report =
        report.shows("default: shell reject_once, browser allow_once, Harbour").shows("1. Open 127.0.0.1");
    assert_eq!([report.header("steps"), report.header("sites")], ["1", &daemon.site.origin()]);
    report.shows("off in Claude Code, Codex, OpenCode; trusted by Gemini CLI");

    daemon.cli(&["settings", "set", "models.coder.allow_own_tools", "true"]).await;
    daemon.cli(&["settings", "set", "models.coder.folder", daemon.scratch().to_str().unwrap()]).await;
    let report = delegated(&boss, "browser_use", goal, "done").await;
    report.shows("auto: shell allow_once").shows("off in none; trusted by none");
    for (goal, fact) in [("Guess", "never connected"), ("Keep silent", "without an answer")] {
        delegated(&boss, "browser_use", json!({"goal": goal}), "failed").await.shows(fact);
    }
}

#[tokio::test]
async fn a_commands_steps_are_counted_at_the_server() {
    let script =
        "grep -c socks; for n in 1 2 3; do tabherd call browser_tabs; done 2>&1; echo $TABHERD_TOKEN";
    let daemon = with_program("command", json!(["sh", "-c", script])).await;
    let goal = json!({"goal": "Count socks", "max_steps": 2});
    let report = delegated(&boss(&daemon, &[]).await, "browser_use", goal, "step_limit").await;
    let report = report.shows("\n  1\n").shows("used all its steps").shows("[secret]").lacks("tabherd_");
    assert_eq!(report.header("steps"), "2");
}

#[tokio::test]
async fn a_program_that_fails_says_why() {
    let daemon = with_program("acp", json!(["sh", "-c", "echo not signed in >&2; exit 3"])).await;
    let boss = boss(&daemon, &[]).await;
    for (provider, fact) in [("acp", "over ACP"), ("command", "exit status: 3")] {
        daemon.cli(&["settings", "set", "models.coder.provider", provider]).await;
        delegated(&boss, "browser_use", json!({"goal": "Go"}), "failed")
            .await
            .shows(fact)
            .shows("not signed in");
    }
}

#[tokio::test]
async fn cancelling_ends_what_the_program_started() {
    let scratch = tempfile::tempdir().unwrap();
    let socket = scratch.path().join("socket");
    let script = "require('child_process').spawn('node', ['-e', process.argv[1], process.argv[2]])";
    let holder = "require('net').createServer().listen(process.argv[1])";
    let daemon = with_program("command", json!(["node", "-e", script, holder, socket])).await;
    let boss = boss(&daemon, &[]).await;
    let task = start(&boss, "browser_use", json!({"goal": "Wait"})).await;
    let listens = || std::os::unix::net::UnixStream::connect(&socket).is_ok();
    eventually("its own child listens", async || listens()).await;
    boss.call("task_cancel", task).await.ok();
    eventually("its own child is gone", async || !listens()).await;
}

#[tokio::test]
async fn a_program_s_result_is_the_json_that_its_answer_ends_with() {
    let script = r#"grep -q '"minimum"' && printf 'Counted.\n```json\n{\n "count": 2\n}\n```\n'"#;
    let daemon = with_program("command", json!(["sh", "-c", script])).await;
    let boss = boss(&daemon, &[]).await;
    for (least, status, shown) in [(1, "done", "Result:\n  {\"count\":2}"), (3, "failed", "at /count")] {
        let schema = json!({"properties": {"count": {"minimum": least}}}).to_string();
        delegated(&boss, "browser_use", json!({"goal": "Count", "schema": schema}), status)
            .await
            .shows(shown);
    }
}
