//! Threads that are made by `token create` and by `exec`.

use rustix::process::Signal;
use serde_json::json;
use tabherd_tests::{Credential, Daemon, eventually, kill};

use crate::protocol::status_for;

#[tokio::test]
async fn a_token_is_listed_and_never_kept() {
    let daemon = Daemon::start().await;
    let ada =
        daemon.token("ada", &["--site", "example.com", "--project", "shop", "--can", "browser,script"]).await;
    let listed = &daemon.list("token").await[0];
    assert_eq!((&listed["id"], &listed["agent"]), (&json!(ada.id), &json!("ada")));
    assert_eq!(listed["grants"]["can"], json!(["browser", "script"]));
    assert!(daemon.cli(&["token", "list"]).await.contains("ada    shop     browser,script  example.com"));
    assert!(!listed.to_string().contains(&ada.token) && daemon.files_holding(&ada.token).is_empty());
}

#[tokio::test]
async fn tokens_and_revocations_outlast_a_crash() {
    let mut daemon = Daemon::start().await;
    let (kept, revoked) = (daemon.token("ada", &[]).await, daemon.token("bob", &[]).await);
    daemon.cli(&["token", "revoke", &revoked.id]).await;
    assert_eq!(status_for(&revoked).await, 401);
    daemon.crash().await;
    daemon.serve().await;
    assert_eq!([status_for(&kept).await, status_for(&revoked).await], [200, 401]);
    let later = daemon.token("cy", &[]).await;
    assert!(later.id != kept.id && later.id != revoked.id);
}

#[tokio::test]
async fn a_token_expires_and_its_thread_is_cleared_away() {
    let daemon = Daemon::start().await;
    let (brief, lasting) =
        (daemon.token("ada", &["--expires", "1ms"]).await, daemon.token("bob", &["--expires", "1h"]).await);
    eventually("its actor ends", async || !daemon.cli(&["status"]).await.contains("ada")).await;
    assert_eq!([status_for(&brief).await, status_for(&lasting).await], [401, 200]);
}

#[tokio::test]
async fn a_wrong_grant_is_refused_by_name() {
    let daemon = Daemon::start().await;
    for (arguments, names) in [
        (&["token", "create", "a/b"][..], "not an agent name"),
        (&["token", "create", "ada", "--can", "browse"], "not a capability"),
        (&["token", "create", "ada", "--can", "http"], "tokens.allow_workspace"),
        (&["token", "create", "ada", "--test-site", "*"], "--test-site"),
        (&["token", "create", "ada", "--expires", "5"], "not a duration"),
        (&["token", "create", "ada", "--folder", "/no/such/folder"], "--folder"),
        (&["token", "revoke", "th99"], "there is no token th99"),
    ] {
        let refusal = daemon.refused(arguments).await;
        assert!(refusal.contains(names), "{refusal}");
    }
    assert!(daemon.list("token").await.is_empty());
    daemon.cli(&["settings", "set", "tokens.allow_workspace", "true"]).await;
    daemon.token("ada", &["--can", "http"]).await;
}

#[tokio::test]
async fn exec_lends_a_token_for_as_long_as_its_command_runs() {
    let daemon = Daemon::start().await;
    let program = daemon.command(&[]).as_std().get_program().to_str().unwrap().to_owned();
    let script = r#""$0" call no_such_tool a=1; echo "$? $TABHERD_URL $TABHERD_TOKEN"; exit 7"#;
    let finished = daemon.try_cli(&["exec", "--", "sh", "-c", script, &program], "").await;
    assert!(finished.code == Some(7) && finished.stdout.starts_with("error[not_allowed]"), "{finished:?}");
    let last_line: Vec<&str> = finished.stdout.lines().last().unwrap().split(' ').collect();
    let ["1", url, token] = last_line[..] else { panic!("{finished:?}") };
    assert_eq!(
        status_for(&Credential { id: String::new(), token: token.to_owned(), url: url.to_owned() }).await,
        401
    );

    assert_eq!(daemon.try_cli(&["exec", "--", "no-such-program"], "").await.code, Some(127));
    assert!(daemon.refused(&["call", "browser_tabs"]).await.contains("TABHERD_TOKEN is not set"));
    assert!(daemon.list("token").await.is_empty());
}

#[tokio::test]
async fn a_thread_ends_with_its_killed_process_and_not_with_the_daemon() {
    let mut daemon = Daemon::start().await;
    let (_survivor, early, late) = tokio::join!(
        daemon.stdio_agent(&["--agent", "survivor"]),
        daemon.stdio_agent(&["--agent", "early"]),
        daemon.stdio_agent(&["--agent", "late"]),
    );
    daemon.crash().await;
    kill(early.bridge.unwrap(), Signal::KILL);
    daemon.serve().await;
    kill(late.bridge.unwrap(), Signal::KILL);
    eventually("two threads end", async || daemon.list("token").await.len() < 2).await;
    assert_eq!(daemon.list("token").await[0]["agent"], "survivor");
}
