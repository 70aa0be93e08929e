//! What `exec` gives the coding agents, and `skill`. A script stands where each agent would, and
//! prints what it was given.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use tabherd_tests::Daemon;

/// Runs `tabherd ARGUMENTS` in `folder`, which is also the home folder.
async fn run_in(daemon: &Daemon, folder: &Path, arguments: &[&str]) -> String {
    let mut command = daemon.command(arguments);
    command
        .current_dir(folder)
        .env("HOME", folder)
        .env_remove("GEMINI_CLI_HOME")
        .env_remove("OPENCODE_CONFIG_CONTENT");
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The lines that `script` prints under the name `program`, none of which has the token.
async fn exec(daemon: &Daemon, program: &str, script: &str) -> Vec<String> {
    let path = daemon.scratch().join(program);
    fs::write(&path, format!("#!/bin/sh\necho \"$TABHERD_TOKEN\"\n{script}")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    let printed = run_in(daemon, daemon.scratch(), &["exec", "--", path.to_str().unwrap(), "a prompt"]).await;
    let (token, rest) = printed.split_once('\n').unwrap();
    assert!(!token.is_empty() && !rest.contains(token), "{printed}");
    rest.lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn each_coding_agent_is_told_to_start_the_bridge() {
    let daemon = Daemon::start().await;
    let bridge = fs::canonicalize(daemon.command(&[]).as_std().get_program()).unwrap();
    let (arguments, parsed) =
        (r#"printf '%s\n' "$@""#, |text: &str| serde_json::from_str::<Value>(text).unwrap());

    let claude = exec(&daemon, "claude", arguments).await;
    let servers = parsed(claude[0].strip_prefix("--mcp-config=").unwrap());
    assert_eq!(servers, json!({"mcpServers": {"tabherd": {"command": bridge, "args": ["mcp"]}}}));
    assert_eq!(claude[1..], ["--allowedTools=mcp__tabherd", "a prompt"]);

    let codex = exec(&daemon, "codex", arguments).await.join(" ");
    assert!(codex.starts_with(&format!("-c mcp_servers.tabherd.command={bridge:?} -c ")), "{codex}");
    assert!(codex.contains(r#"env_vars=["TABHERD_TOKEN""#) && codex.ends_with("] a prompt"), "{codex}");
    assert!(codex.contains(r#"default_tools_approval_mode="approve""#) && codex.contains("DBUS_"), "{codex}");

    let opencode = exec(&daemon, "opencode", r#"echo "$OPENCODE_CONFIG_CONTENT""#).await;
    assert_eq!(parsed(&opencode[0])["mcp"]["tabherd"]["command"], json!([bridge, "mcp"]));
    assert_eq!(exec(&daemon, "other", arguments).await, ["a prompt"]);
}

#[tokio::test]
async fn gemini_sees_its_own_home_and_keeps_what_it_writes() {
    let daemon = Daemon::start().await;
    let own = daemon.scratch().join(".gemini");
    fs::create_dir_all(own.join("extensions/theirs")).unwrap();
    fs::write(own.join("settings.json"), "their settings\n").unwrap();
    let script = r#"cd "$GEMINI_CLI_HOME/.gemini"; pwd; cat settings.json; ls extensions; echo key > sign-in
        cat extensions/tabherd/gemini-extension.json"#;
    let seen = exec(&daemon, "gemini", script).await;
    assert_eq!(seen[1..4], ["their settings", "tabherd", "theirs"]);
    assert!(seen[4].contains(r#""TABHERD_TOKEN":"$TABHERD_TOKEN""#), "{seen:?}");
    assert_eq!(fs::read_to_string(own.join("sign-in")).unwrap(), "key\n");
    assert_eq!(fs::read_to_string(own.join("settings.json")).unwrap(), "their settings\n");
    assert!(own.join("extensions/theirs").is_dir());
    assert!(!own.join("extensions/tabherd").exists() && !Path::new(&seen[0]).exists());
}

#[tokio::test]
async fn skills_go_where_agents_look_and_only_our_copies_are_removed() {
    let daemon = Daemon::not_started().await;
    let project = daemon.scratch().join("project");
    let theirs = project.join(".claude/skills/tabherd-computer/SKILL.md");
    fs::create_dir_all(theirs.parent().unwrap()).unwrap();
    fs::write(&theirs, "their own").unwrap();

    assert!(run_in(&daemon, &project, &["skill", "install"]).await.contains("Left alone"));
    for folder in [".agents", ".claude"] {
        let skill = fs::read_to_string(project.join(folder).join("skills/tabherd-browser/SKILL.md")).unwrap();
        assert!(skill.starts_with("---\nname: tabherd-browser\n"));
    }
    assert!(!project.join(".codex").exists());

    run_in(&daemon, &project, &["skill", "remove"]).await;
    assert!(!project.join(".agents").exists() && !project.join(".claude/skills/tabherd-browser").exists());
    assert_eq!(fs::read_to_string(theirs).unwrap(), "their own");
}
