//! Where secrets are masked and where they are not, and which programs get them.

use std::fs;

use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, Site, eventually};

const SUMS: &str = "912345,11234.50";
const KEY: &str = "sk-made-up-1234567890";
const TESTER: &[&str] = &["--test-site", "local", "--can", "browser,tasks,http"];

/// The reply to a download of [`SUMS`] from `site`, and what the file holds.
async fn download(agent: &Agent, site: &Site) -> (String, String) {
    site.route("/sums", async |_| ([("content-disposition", "attachment; filename=sums.csv")], SUMS));
    let page = agent.navigate(&site.page("<a href=/sums>Export</a>")).await.ok();
    let reply = agent.until_shown(agent.click(&page.ref_of("Export")).await.ok(), "downloaded ").await;
    let path = reply.headers("note").into_iter().find_map(|note| note.strip_prefix("downloaded ")).unwrap();
    (reply.text.clone(), fs::read_to_string(path).unwrap())
}

#[tokio::test]
async fn a_short_password_is_masked_only_where_it_can_have_gone() {
    let (mut daemon, other) =
        (Daemon::with_settings(&[("tokens.allow_workspace", "true")]).await, Site::start().await);
    daemon.save_login(&daemon.site.origin(), "1234", &["--no-ask"]).await;
    let (ada, bob) = (daemon.agent("ada", TESTER).await, daemon.agent("bob", TESTER).await);
    let (own, elsewhere) = (daemon.site.page("<title>912345</title>Sum 912345"), other.page("Sum 912345"));
    for agent in [&ada, &bob] {
        agent.navigate(&elsewhere).await.shows("Sum 912345");
        agent.call("http_send", json!({"url": elsewhere})).await.shows("Sum 912345");
        agent.call("http_send", json!({"url": own})).await.shows("Sum 9[secret]5");
    }
    let framing = other.page(&format!("<iframe src={own}></iframe>"));
    bob.with_frames(bob.navigate(&framing), &["Sum 9[secret]5"]).await;
    bob.navigate(&own).await.shows("Sum 9[secret]5").lacks("912345");
    bob.call("browser_tabs", json!({})).await.lacks("912345");
    let (note, file) = download(&bob, &daemon.site).await;
    assert!(note.contains("redacted") && file == "9[secret]5,1[secret].50", "{note} {file}");
    let (note, file) = download(&bob, &other).await;
    assert!(!note.contains("redacted") && file == SUMS, "{note} {file}");

    // Once it has been typed, the site can pass it to any other that the profile opens.
    ada.goto("<input name=user><input type=password>").await;
    ada.call("browser_login", json!({})).await.ok();
    ada.call("tasks_create", json!({"title": "Invoice 912345"})).await.ok();
    ada.call("tasks_list", json!({})).await.shows("Invoice 912345");
    daemon.crash().await;
    daemon.serve().await;
    daemon.agent("ada", TESTER).await.navigate(&elsewhere).await.shows("Sum 9[secret]5");
}

#[tokio::test]
async fn a_removed_password_stays_masked_after_a_restart() {
    let mut daemon = Daemon::start().await;
    daemon.save_login(&daemon.site.origin(), "correct-horse", &["--no-ask"]).await;
    let ada = daemon.agent("ada", GRANTED).await;
    ada.goto(
        "<input name=user><input type=password oninput=\"history.replaceState(null, '', '?' + (sessionStorage.said = value))\">
        <script>document.write(document.title = 'Said ' + sessionStorage.said)</script>",
    )
    .await;
    ada.call("browser_login", json!({})).await.ok();
    daemon.cli(&["logins", "remove", "--site", &daemon.site.origin()]).await;
    daemon.crash().await;
    daemon.serve().await;
    let tabs = daemon.cli(&["tabs", "list", "--json"]).await;
    assert!(tabs.contains("?[secret]") && !tabs.contains("horse"), "{tabs}");
    ada.snapshot().await.shows("Said [secret]").lacks("horse");
    assert!(daemon.list("logins").await.is_empty() && daemon.files_holding("horse").is_empty());
}

#[tokio::test]
async fn a_login_or_a_connection_is_replaced_only_when_asked() {
    let daemon = Daemon::start().await;
    let (site, file) = (daemon.site.origin(), |name| daemon.scratch().join(name).display().to_string());
    daemon.save_login(&site, "the first", &[]).await;
    let add = ["logins", "add", "--site", &site, "--username", "ada@mail", "--agent", "ada"];
    let refused = daemon.try_cli(&add, "the second").await;
    assert!(refused.code == Some(1) && refused.stderr.contains("--replace"), "{refused:?}");
    daemon.save_login(&site, "the second", &["--replace"]).await;

    for _ in 0..2 {
        daemon.cli(&["connections", "add", "shop", &file("one.db"), "--writable"]).await;
    }
    assert!(
        daemon
            .refused(&["connections", "add", "shop", &file("two.db"), "--writable"])
            .await
            .contains("--replace")
    );
    assert!(daemon.cli(&["connections", "list"]).await.contains("one.db"));
    daemon.cli(&["connections", "add", "shop", &file("two.db"), "--writable", "--replace"]).await;
}

#[tokio::test]
async fn a_program_gets_only_the_keys_that_it_names_and_reports_none() {
    let mut daemon = Daemon::not_started().await;
    let noted = daemon.scratch().join("environment");
    let report = json!(["sh", "-c", "echo \"<$LOCAL_LLM> <$OPENAI_API_KEY> <$COPY> <$PLAIN>\""]).to_string();
    let notify = json!(["sh", "-c", "env > $0.part && mv $0.part $0", noted]).to_string();
    for (key, value) in [
        ("tokens.allow_workspace", "true"),
        ("approvals.notify_command", &notify),
        ("models.local.api_key_env", "LOCAL_LLM"),
        ("models.child.provider", "command"),
        ("models.child.command", &report),
    ] {
        daemon.cli(&["settings", "set", key, value]).await;
    }
    let variables = [("LOCAL_LLM", KEY), ("COPY", KEY), ("OPENAI_API_KEY", "sk-short"), ("PLAIN", "kept")];
    daemon.environment = variables.map(|(name, value)| (name, value.to_owned())).into();
    daemon.serve().await;
    let ada = daemon.agent("ada", &["--can", "browser,delegate"]).await;
    let delegate = async || ada.call("delegate_task", json!({"task": "Report", "model": "child"})).await;
    delegate().await.shows("<> <> <> <kept>");
    daemon.cli(&["settings", "set", "models.child.pass_env", r#"["LOCAL_LLM", "OPENAI_API_KEY"]"#]).await;
    delegate().await.shows("<[secret]> <[secret]> <> <kept>");

    ada.navigate(&daemon.site.page("Hello")).await.refused("approval_pending");
    eventually("the command has run", async || noted.exists()).await;
    let environment = fs::read_to_string(&noted).unwrap();
    assert!(environment.contains("PLAIN=kept") && !environment.contains("=sk-"));
}
