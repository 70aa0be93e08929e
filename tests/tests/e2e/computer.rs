//! Computer use: a real GTK program on a desktop of the test's own, and an outside helper.

use serde_json::{Value, json};
use tabherd_tests::{Agent, Daemon, Reply, eventually};

const COMPUTER: &[&str] = &["--can", "computer"];
const HELPER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/desktop-helper.py");

async fn ask(agent: &Agent, arguments: Value) -> Reply {
    agent.call("computer_use", arguments).await
}

async fn inspect(agent: &Agent, app: &str) -> Reply {
    ask(agent, json!({"action": "inspect", "app": app})).await
}

async fn act(agent: &Agent, action: &str, window: &Reply, control: &str) -> Reply {
    ask(agent, json!({"action": action, "ref": window.ref_of(control)})).await
}

#[cfg(target_os = "linux")]
async fn give(agent: &Agent, action: &str, window: &Reply, control: &str, text: &str) -> Reply {
    ask(agent, json!({"action": action, "ref": window.ref_of(control), "text": text})).await
}

/// Its window, once the app is listed and a person has allowed its use.
async fn take(daemon: &Daemon, agent: &Agent, app: &str) -> Reply {
    let is_listed = async || ask(agent, json!({"action": "list_apps"})).await.ok().text.contains(app);
    eventually("the app is listed", is_listed).await;
    daemon.allow(agent, inspect(agent, app).await, "computer").await.ok()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_gtk_program_is_worked_while_the_person_keeps_pointer_focus_and_clipboard() {
    let mut desktop = tabherd_tests::Desktop::start();
    desktop.open("orders", "Order form").await;
    desktop.open("theirs", "The person's own").await;
    desktop.person(&["search", "--sync", "--onlyvisible", "--name", "own$", "windowfocus", "--sync"]);
    desktop.person(&["mousemove", "--sync", "31", "47"]);
    let theirs = || {
        [&["getmouselocation"][..], &["getwindowfocus"], &["search", "--onlyvisible", "--name", "."]]
            .map(|question| desktop.person(question))
    };
    let (before, daemon) = (theirs(), desktop.daemon().await);
    let agent = daemon.agent("ada", COMPUTER).await;

    let form = take(&daemon, &agent, "orders").await.lacks("hidden-").shows("‹/page> (ref=e1]");
    give(&agent, "fill", &form, "\"Name\"", "Far too long a name").await.refused("invalid_argument");
    give(&agent, "fill", &form, "\"Name\"", "Zoë").await.ok().shows("view: changes").shows(": Zoë");
    give(&agent, "select", &form, "\"Size\"", "Huge").await.refused("invalid_argument").shows("Small, Large");
    give(&agent, "select", &form, "\"Size\"", "large").await.ok();
    give(&agent, "fill", &form, "\"Count\"", "12").await.refused("invalid_argument");
    give(&agent, "fill", &form, "\"Count\"", "3").await.ok();
    act(&agent, "toggle", &form, "\"Gift\"").await.ok().shows("[checked]");
    ask(&agent, json!({"action": "toggle", "ref": form.ref_of("\"Gift\""), "checked": true})).await.ok();
    act(&agent, "select", &form, "\"Desk\"").await.ok().shows("[selected]");
    act(&agent, "press", &form, "\"Refresh\"").await.ok();
    act(&agent, "press", &form, "\"Paste\"").await.refused("unsupported");
    act(&agent, "press", &form, "\"Size\"").await.refused("unsupported");
    act(&agent, "press", &form, "\"Later\"").await.refused("disabled");
    give(&agent, "fill", &form, "\"Key\"", "guess").await.refused("needs_human");
    act(&agent, "press", &form, "\"Reveal\"").await.ok().lacks("hidden-");
    act(&agent, "press", &form, "\"Next\"").await.ok().shows("\"Buy\"");
    act(&agent, "press", &form, "\"Next\"").await.refused("stale_ref");

    let outdated = act(&agent, "press", &form, "\"Send\"").await.shows("Name = Zoë");
    give(&agent, "fill", &form, "\"Name\"", "Ada").await.ok();
    daemon.allow(&agent, outdated, "computer").await.refused("stale_ref");
    daemon.deny(&agent, act(&agent, "press", &form, "\"Send\"").await, "computer").await;
    daemon.allow(&agent, act(&agent, "press", &form, "\"Send\"").await, "computer").await.shows("Thank you");
    assert_eq!(desktop.reports("orders"), ["Refresh", "sent Ada Large 3 True Desk"]);
    assert_eq!((theirs(), desktop.reports("theirs")), (before, Vec::new()));

    let dialog = act(&agent, "press", &form, "\"Start over\"").await.ok().shows("Start over?");
    act(&agent, "toggle", &form, "\"Gift\"").await.refused("obscured");
    daemon.allow(&agent, act(&agent, "press", &dialog, "\"OK\"").await, "computer").await.ok();
    assert_eq!(desktop.reports("orders")[2..], ["answered True"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_terminal_always_asks_and_the_console_is_out_of_reach() {
    let mut desktop = tabherd_tests::Desktop::start();
    desktop.open("browser", "(1) Approvals · Tabherd — Some Browser").await;
    desktop.open("some-terminal", "ssh prod").await;
    let daemon = desktop.daemon().await;
    let agent = daemon.agent("ada", COMPUTER).await;
    let shell = take(&daemon, &agent, "some-terminal").await;
    daemon.deny(&agent, inspect(&agent, "some-terminal").await, "computer").await;
    let typing = give(&agent, "fill", &shell, "\"Name\"", "ls").await.shows("text = ls");
    daemon.allow(&agent, typing, "computer").await.ok().shows(": ls");
    inspect(&agent, "browser").await.refused("not_allowed").shows("console");
    ask(&agent, json!({"action": "list_apps"})).await.lacks("ssh prod");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_gtk_4_field_that_hides_its_text_is_not_read() {
    let mut desktop = tabherd_tests::Desktop::start();
    desktop.run("gtk4-app.py", "four", "Four").await;
    let daemon = desktop.daemon().await;
    let agent = daemon.agent("ada", COMPUTER).await;
    let window = take(&daemon, &agent, "four").await.shows("[password]").lacks("hidden-");
    give(&agent, "fill", &window, ": plain", "other").await.ok().shows(": other");
}

#[tokio::test]
async fn one_thread_holds_an_app_until_it_lets_go_or_ends_or_the_switch_goes_off() {
    let daemon = Daemon::with_settings(&[("computer.helper", HELPER)]).await;
    let (ada, bob) = (daemon.agent("ada", COMPUTER).await, daemon.stdio_agent(COMPUTER).await);
    inspect(&ada, "Counter").await.refused("not_allowed");
    let switch = async |on| daemon.cli(&["settings", "set", "computer.enabled", on]).await;
    switch("true").await;
    let window = take(&daemon, &ada, "Counter").await;
    inspect(&bob, "counter").await.refused("busy");
    act(&bob, "press", &window, "More").await.refused("stale_ref");
    ask(&ada, json!({"action": "release"})).await.ok();
    take(&daemon, &bob, "Counter").await;
    bob.close().await;
    eventually("it is free", async || inspect(&ada, "Counter").await.code() != Some("busy")).await;

    let window = take(&daemon, &ada, "Counter").await;
    switch("false").await;
    eventually("the helper has ended", async || daemon.processes().iter().all(|it| it.pid == daemon.pid()))
        .await;
    switch("true").await;
    act(&ada, "press", &window, "More").await.refused("stale_ref");
    inspect(&ada, "Counter").await.refused("approval_pending");
}

#[tokio::test]
async fn a_helper_is_obeyed_paged_and_outlived() {
    let daemon = Daemon::with_settings(&[("computer.enabled", "true"), ("computer.helper", HELPER)]).await;
    let agent = daemon.agent("ada", COMPUTER).await;
    let window = take(&daemon, &agent, "Counter").await.lacks("hidden-one").lacks("Line 999");
    ask(&agent, json!({"action": "inspect", "cursor": window.header("more")})).await.shows("Line 999");
    act(&agent, "press", &window, "More").await.ok().shows("Count 1").lacks("Line 0");
    act(&agent, "press", &window, "Handle").await.refused("unsupported").shows("it needs the pointer");
    act(&agent, "press", &window, "Crash").await.refused("outcome_unknown");
    inspect(&agent, "Counter").await.ok().shows("Count 0");
    daemon.cli(&["settings", "set", "computer.helper", "/no/such/helper"]).await;
    inspect(&agent, "Counter").await.refused("unsupported").shows("/no/such/helper");
}
