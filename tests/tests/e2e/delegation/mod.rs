//! Delegated runs, with a scripted model and a real browser.

mod api;
mod command;
mod conversation;
mod dialects;
mod example;
mod limits;
mod models;
mod programs;
mod project_keys;
mod recording;
mod restarts;
mod results;

use serde_json::{Value, json};
use tabherd_tests::{Agent, Daemon, LOCAL, Model, Move, Reply, Site, ThreadApi, eventually};

async fn boss(daemon: &Daemon, sites: &[&str]) -> Agent {
    daemon.agent("boss", &[&["--can", "browser_use"], sites].concat()).await
}

/// A page with a button that buys, and a receipt behind it.
async fn shop() -> (Site, String) {
    let site = Site::start().await;
    site.page_at("/order", "<h1>Receipt 4711</h1>");
    let url = site.page("<form method=post action=/order><button>Buy</button></form>");
    (site, url)
}

fn buy(url: &str, turn: usize, last: &Reply) -> Move {
    match turn {
        0 => Move::call("browser_navigate", json!({"url": url})),
        1 => Move::call("browser_click", json!({"ref": last.ref_of("Buy")})),
        _ => Move::call("finish", json!({"success": last.text.contains("4711"), "summary": last.text})),
    }
}

async fn buyer(url: &str) -> Model {
    let url = url.to_owned();
    Model::start(move |turn, last| buy(&url, turn, &last)).await
}

/// Starts a run, and gives the arguments that name it.
async fn start(boss: &Agent, tool: &str, mut arguments: Value) -> Value {
    arguments["wait_ms"] = 0.into();
    json!({"task": boss.call(tool, arguments).await.ok().header("task")})
}

async fn until(boss: &Agent, task: &Value, status: &str) -> Reply {
    let look = async || boss.call("task_status", task.clone()).await.ok();
    eventually(status, async || {
        let report = look().await;
        let is_under_way = ["queued", "running", "waiting"].contains(&report.header("status"));
        assert!(is_under_way || report.header("status") == status, "{}", report.text);
        report.header("status") == status
    })
    .await;
    look().await
}

async fn delegated(boss: &Agent, tool: &str, arguments: Value, status: &str) -> Reply {
    until(boss, &start(boss, tool, arguments).await, status).await
}

fn finish_with(result: Value) -> Move {
    Move::call("finish", json!({"success": true, "summary": "Found it", "result": result}))
}

async fn open_gate(daemon: &Daemon) -> Value {
    eventually("a gate opens", async || !daemon.list("approvals").await.is_empty()).await;
    daemon.list("approvals").await.remove(0)
}

#[tokio::test]
async fn a_stop_holds_a_thread_s_children_too() {
    let (site, url) = shop().await;
    let daemon = buyer(&url).await.daemon().await;
    let boss = boss(&daemon, &["--site", "local"]).await;
    let task = start(&boss, "browser_use", json!({"goal": "Buy"})).await;
    open_gate(&daemon).await;
    daemon.cli(&["threads", "stop", &boss.credential.as_ref().unwrap().id]).await;
    until(&boss, &task, "failed").await.shows("the operator stopped its thread");
    boss.call("browser_use", json!({"goal": "Buy"})).await.refused("human_control");
    assert!(site.hits("/order").is_empty());
}

#[tokio::test]
async fn the_parent_gets_a_report_that_its_child_cannot_forge() {
    let (site, url) = shop().await;
    let daemon = buyer(&url).await.daemon().await;
    let boss = boss(&daemon, LOCAL).await;
    assert_eq!(boss.tool_names().await, ["browser_use", "task_status", "task_cancel"]);
    let report = delegated(&boss, "browser_use", json!({"goal": "Buy"}), "done").await;
    // The summary is a whole reply, with header lines and a closing mark of its own.
    let report = report.shows("Receipt 4711").shows("2. Click button \"Buy\"");
    assert_eq!(report.headers("url"), [format!("{}/order", site.origin())]);
    assert_eq!(report.text.matches("</page>").count(), 1);
    assert_eq!([report.header("steps"), report.header("tokens")], ["3", "330"]);
    assert!(std::fs::read(report.header("screenshot")).unwrap().starts_with(&[0xff, 0xd8]));
    assert_eq!(daemon.list("token").await.len(), 1);
    eventually("the child's tab closes", async || daemon.list("tabs").await.is_empty()).await;
    let stranger = daemon.agent("other", &["--can", "browser_use"]).await;
    stranger.call("task_status", json!({"task": report.header("task")})).await.refused("not_found");
}

#[tokio::test]
async fn waiting_at_a_gate_costs_no_step_and_a_no_reaches_the_model() {
    let (site, url) = shop().await;
    let model = buyer(&url).await;
    let daemon = model.daemon().await;
    let boss = boss(&daemon, &["--site", &site.origin()]).await;
    for (answer, status) in [("deny", "failed"), ("allow", "done")] {
        let task = start(&boss, "browser_use", json!({"goal": "Buy"})).await;
        until(&boss, &task, "waiting").await.shows("a person has been asked");
        assert!(site.hits("/order").is_empty());
        daemon.cli(&["approvals", answer, open_gate(&daemon).await["id"].as_str().unwrap()]).await;
        let report = until(&boss, &task, status).await.shows("2. Click button");
        assert_eq!(report.header("steps"), "3");
        assert_eq!(report.text.contains("Refused:\n  2. Click button \"Buy\" (denied): "), answer == "deny");
    }
    assert_eq!((model.asked().len(), site.hits("/order").len()), (6, 1));
}

#[tokio::test]
async fn a_child_with_fewer_sites_loses_the_trusted_ones_too() {
    let (trusted, url) = shop().await;
    let model = Model::start(|turn, last| match turn {
        0 => Move::call("browser_navigate", json!({"url": last.text})),
        _ => Move::finish(&last.text),
    })
    .await;
    let daemon = model.daemon().await;
    let own = daemon.site.origin();
    let boss =
        daemon.stdio_agent(&["--agent", "boss", "--can", "delegate,browser", "--test-site", &own]).await;
    let gate = boss.navigate(&url).await.refused("approval_pending").header("approval").to_owned();
    daemon.cli(&["approvals", "allow", &gate]).await;
    boss.call("approval_wait", json!({"approval": gate})).await.ok();

    delegated(&boss, "delegate_task", json!({"task": url}), "done").await.shows("Buy");
    let inside = json!({"task": url, "sites": [trusted.origin()]});
    delegated(&boss, "delegate_task", inside, "done").await.shows("Buy");
    let task = start(&boss, "delegate_task", json!({"task": url, "sites": [own]})).await;
    let gate = open_gate(&daemon).await;
    assert_eq!((&gate["kind"], trusted.requests().len()), (&json!("site"), 3));
    daemon.cli(&["approvals", "allow", gate["id"].as_str().unwrap()]).await;
    until(&boss, &task, "done").await.shows("Buy");
    boss.call("delegate_task", json!({"task": "Roam", "sites": ["local"]})).await.refused("not_allowed");
}

#[tokio::test]
async fn a_run_waits_for_a_person_who_takes_its_tab() {
    let model = Model::start(|turn, last| match turn {
        0 => Move::call("browser_wait", json!({"text": "never", "timeout_ms": 45_000})),
        _ => Move::finish(&last.text),
    })
    .await;
    let daemon = model.daemon().await;
    let boss = boss(&daemon, LOCAL).await;
    let task = start(&boss, "browser_use", json!({"goal": "Wait", "url": daemon.site.page("Hello")})).await;
    eventually("the model is asked", async || model.asked().len() == 1).await;
    let tab = daemon.list("tabs").await[0]["id"].as_str().unwrap().to_owned();
    daemon.cli(&["tabs", "take-over", &tab]).await;
    until(&boss, &task, "waiting").await;
    assert_eq!(model.asked().len(), 1);
    daemon.cli(&["tabs", "resume", &tab]).await;
    until(&boss, &task, "done").await.shows("human_control");
    assert!(model.asked()[1].to_string().contains("given the tab back"));
}

#[tokio::test]
async fn a_run_waits_for_a_write_that_is_held_after_its_last_click() {
    let site = Site::start().await;
    let url =
        site.page("<div role=button onclick=\"setTimeout(fetch, 1500, '/w', {method: 'POST'})\">Thing</div>");
    let held = std::sync::Arc::new(tokio::sync::Notify::new());
    let word = held.clone();
    let model = Model::start(move |turn, last| match turn {
        0 => Move::call("browser_click", json!({"ref": last.ref_of("Thing")})),
        // On a slow machine the write comes before the click's reply.
        _ if last.is_error => Move::finish(&last.text),
        _ => Move::After(word.clone(), Box::new(Move::finish("Clicked"))),
    })
    .await;
    let daemon = model.daemon().await;
    let boss = boss(&daemon, &["--site", &site.origin()]).await;
    let task = start(&boss, "browser_use", json!({"goal": "Click", "url": url})).await;
    let gate = open_gate(&daemon).await;
    held.notify_one();
    eventually("the model has answered all that it was asked", async || {
        until(&boss, &task, "waiting").await.header("steps") == model.asked().len().to_string()
    })
    .await;
    daemon.cli(&["approvals", "deny", gate["id"].as_str().unwrap()]).await;
    until(&boss, &task, "done").await.shows("error[denied]");
    assert!(site.hits("/w").is_empty());
}
