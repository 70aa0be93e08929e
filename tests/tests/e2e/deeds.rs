//! One input and all that it causes ask once, by whatever way and however late its writes leave.

use std::sync::{Arc, Mutex};

use axum::extract::ws::{Message, WebSocketUpgrade};
use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, PUBLIC_NAMES, Reply, eventually};

use crate::writes::{TIME_TO_ESCAPE, harmless};

fn written(daemon: &Daemon) -> usize {
    daemon.site.hits("/write").len()
}

/// Waits for a gate, which must come before the write, and allows it.
async fn allow_late(daemon: &Daemon) {
    let before = written(daemon);
    let gate = daemon.late_gate().await;
    assert_eq!(written(daemon), before);
    daemon.cli(&["approvals", "allow", &gate]).await;
    eventually("it is sent", async || written(daemon) == before + 1).await;
}

async fn open(html: &str) -> (Daemon, Agent, Reply) {
    let (daemon, ada, _) = harmless("").await;
    let page = ada.goto(html).await;
    (daemon, ada, page)
}

#[tokio::test]
async fn a_write_many_seconds_after_its_click_is_held() {
    let (daemon, ada, page) = harmless("setTimeout(write, 6500)").await;
    ada.click(&page.ref_of("Next")).await.ok();
    allow_late(&daemon).await;
}

#[tokio::test]
async fn the_next_action_waits_behind_a_write_that_the_agent_has_not_heard_of() {
    let (daemon, ada, page) = harmless("setTimeout(write, 1200)").await;
    ada.click(&page.ref_of("Next")).await.ok();
    let gate = daemon.late_gate().await;
    let refused = ada.fill(&page.ref_of("Note"), "too early").await.refused("approval_pending");
    assert_eq!(refused.shows("was not done").header("approval"), gate);
    allow_late(&daemon).await;
    assert!(!ada.snapshot().await.text.contains("too early"));
}

#[tokio::test]
async fn a_call_that_fails_leaves_the_gate_open() {
    let (daemon, ada, page) = harmless("write()").await;
    let pending = ada.click(&page.ref_of("Next")).await;
    assert!(ada.click("e999").await.text.starts_with("error["));
    daemon.allow(&ada, pending, "request").await.ok();
    assert_eq!(written(&daemon), 1);
}

#[tokio::test]
async fn a_yes_covers_further_autosaves_of_that_field_alone() {
    let field = |name| {
        format!("<input aria-label={name} oninput=\"fetch('/write', {{method: 'PUT', body: value}})\">")
    };
    let (daemon, ada, page) = open(&(field("Title") + &field("Price"))).await;
    daemon.allow(&ada, ada.fill(&page.ref_of("Title"), "Tea").await, "request").await.ok();
    ada.fill(&page.ref_of("Title"), "Green tea").await.ok();
    let saved = written(&daemon);
    assert!(saved >= 2);
    daemon.deny(&ada, ada.fill(&page.ref_of("Price"), "0").await, "request").await;
    assert_eq!(written(&daemon), saved);
    daemon.allow(&ada, ada.fill(&page.ref_of("Price"), "12.50").await, "request").await.ok();
    ada.call("browser_navigate", json!({"url": format!("{}#next", page.header("url"))})).await.ok();
    ada.fill(&page.ref_of("Price"), "13.50").await.refused("approval_pending");
}

#[tokio::test]
async fn a_stricter_request_asks_again() {
    let (daemon, ada, page) = harmless("await write('a=1', 'PUT'); await write('', 'DELETE')").await;
    let second = daemon.allow(&ada, ada.click(&page.ref_of("Next")).await, "request").await;
    daemon.deny(&ada, second, "request").await;
    assert_eq!(
        daemon.site.hits("/write").iter().map(|hit| hit.method.to_string()).collect::<Vec<_>>(),
        ["PUT"]
    );
}

#[tokio::test]
async fn a_yes_covers_the_confirmation_that_its_click_opens() {
    let delete = "fetch('/write', {method: 'DELETE'})";
    let (daemon, ada, page) =
        open(&format!("<button onclick=\"confirm('Sure?') && {delete}\">Delete</button>")).await;
    daemon.allow(&ada, ada.click(&page.ref_of("Delete")).await, "action").await.ok();
    ada.call("browser_dialog", json!({"accept": true})).await.ok();
    daemon.site.wait_for("/write").await;

    let html = format!(
        "<button onclick=d.showModal()>Delete</button><dialog id=d>Delete it? <button onclick=\"{delete}\">Yes</button></dialog>"
    );
    let page = ada.goto(&html).await;
    let yes = daemon.allow(&ada, ada.click(&page.ref_of("Delete")).await, "action").await.ref_of("Yes");
    ada.click(&yes).await.ok();
    ada.click(&yes).await.refused("approval_pending");
    assert_eq!(written(&daemon), 2);
}

#[tokio::test]
async fn a_write_as_the_page_unloads_is_held() {
    let (daemon, ada, page) =
        harmless("addEventListener('pagehide', () => navigator.sendBeacon('/write', 'draft=1'))").await;
    ada.click(&page.ref_of("Next")).await.ok();
    ada.call("browser_navigate", json!({"url": daemon.site.page("<h1>Elsewhere</h1>")})).await;
    allow_late(&daemon).await;
}

#[tokio::test]
async fn a_write_as_the_tab_closes_is_not_sent() {
    let (daemon, ada, page) =
        harmless("addEventListener('pagehide', () => navigator.sendBeacon('/write', 'draft=1'))").await;
    ada.click(&page.ref_of("Next")).await.ok();
    ada.call("browser_close", json!({})).await.ok();
    tokio::time::sleep(TIME_TO_ESCAPE).await;
    assert_eq!(written(&daemon), 0);
}

#[tokio::test]
async fn an_address_with_a_command_and_a_nonce_asks_however_it_is_reached() {
    let address = "/write?action=activate&id=5&_nonce=709cf14885";
    let (daemon, ada, page) = harmless(&format!("location = '{address}'")).await;
    daemon.deny(&ada, ada.click(&page.ref_of("Next")).await, "request").await;
    let typed = ada.call("browser_navigate", json!({"url": daemon.site.origin() + address})).await;
    assert_eq!(written(&daemon), 0);
    daemon.allow(&ada, typed, "request").await.ok();
    ada.call("browser_navigate", json!({"go": "reload"})).await;
    assert_eq!(written(&daemon), 1);
}

#[tokio::test]
async fn a_service_worker_runs_and_its_own_writes_are_held() {
    let (daemon, ada, _) = harmless("").await;
    let html = "<button onclick=\"navigator.serviceWorker.controller.postMessage('go')\">Next</button>
        <script>navigator.serviceWorker.oncontrollerchange = () => report('controlled');
        navigator.serviceWorker.register('/worker.js')</script>";
    let page = ada.goto(html).await;
    daemon.site.expect(&["controlled"]).await;
    ada.click(&page.ref_of("Next")).await;
    allow_late(&daemon).await;
}

/// Gives its address, and the messages that it has had.
async fn socket_server() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, messages) =
        (format!("ws://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let kept = messages.clone();
    let upgrade = async move |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async move |mut socket| {
            while let Some(Ok(Message::Text(text))) = socket.recv().await {
                kept.lock().unwrap().push(text.to_string());
            }
        })
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(upgrade)).into_future());
    (address, messages)
}

#[tokio::test]
async fn socket_messages_are_held_in_order_while_heartbeats_pass() {
    let (address, messages) = socket_server().await;
    let (daemon, ada, page) = open(&format!(
        "<button onclick=\"line.send('first'); line.send('second')\">Next</button>
        <script>const line = new WebSocket('{address}'); setInterval(() => line.readyState == 1 && line.send('ping'), 50)</script>"
    ))
    .await;
    let count = || messages.lock().unwrap().len();
    let others = || messages.lock().unwrap().iter().filter(|it| *it != "ping").cloned().collect::<Vec<_>>();
    eventually("it is connected", async || count() > 0).await;
    daemon.deny(&ada, ada.click(&page.ref_of("Next")).await, "request").await;
    let pending = ada.click(&page.ref_of("Next")).await;
    let beats = count();
    eventually("heartbeats go on", async || count() > beats + 2).await;
    assert!(others().is_empty());
    daemon.allow(&ada, pending, "request").await.ok();
    eventually("both arrive", async || others() == ["first", "second"]).await;
}

#[tokio::test]
async fn the_audit_log_has_each_write_with_its_shape_and_what_allowed_it() {
    let (daemon, ada, page) = harmless("write('title=Private+words')").await;
    let pending = ada.click(&page.ref_of("Next")).await;
    let gate = pending.header("approval").to_owned();
    daemon.allow(&ada, pending, "request").await.ok();
    let log = daemon.cli(&["audit", "--json", "--what", "POST"]).await;
    let entry: serde_json::Value = serde_json::from_str(log.trim()).unwrap();
    assert_eq!(entry["subject"], format!("POST {}/write (title)", daemon.site.origin()));
    assert_eq!([&entry["event"], &entry["by"], &entry["approval"]], ["write", "approval", &gate]);
    assert!(!log.contains("Private"));
}

#[tokio::test]
async fn a_download_asks_only_on_a_site_that_is_not_granted() {
    let html = "<a download=plan.csv href='data:text/csv,a,b'>Plan</a>";
    let daemon = Daemon::with_settings(&[PUBLIC_NAMES]).await;
    let ada = daemon.agent("ada", GRANTED).await;
    let clicked = ada.click(&ada.goto(html).await.ref_of("Plan")).await.ok();
    assert!(clicked.text.contains("downloaded") || ada.snapshot().await.text.contains("downloaded"));

    daemon.site.page_at("/files", html);
    let link = format!("<a href={}/files>Files</a>", daemon.site.origin_named("files.example.com"));
    let plan = ada.click(&ada.goto(&link).await.ref_of("Files")).await.ref_of("Plan");
    ada.click(&plan).await;
    let gate = daemon.late_gate().await;
    assert_eq!(daemon.list("approvals").await[0]["kind"], "download");
    daemon.cli(&["approvals", "allow", &gate]).await;
    ada.call("approval_wait", json!({"approval": gate})).await.ok().shows("downloaded");
}
