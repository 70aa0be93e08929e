//! The second check of a deed: a write that is caused by input with a harmless name.

use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, Reply, eventually, full_browser};
use tokio::sync::Notify;

use crate::checkpoints::end_all;

/// A write that may outlive its page.
const OUTLIVING: &str = "fetch('/write', {method: 'POST', keepalive: true})";
/// How long a write that must never arrive is watched for.
pub const TIME_TO_ESCAPE: Duration = Duration::from_secs(1);

/// A page on a granted site whose button, named so that it does not ask, runs `script`.
pub async fn harmless(script: &str) -> (Daemon, Agent, Reply) {
    harmless_on(Daemon::start().await, script).await
}

async fn harmless_on(daemon: Daemon, script: &str) -> (Daemon, Agent, Reply) {
    let ada = daemon.agent("ada", GRANTED).await;
    daemon.site.route("/write", async |_| "written");
    let worker = async |_| ([("content-type", "text/javascript")], WORKER);
    daemon.site.route("/worker.js", worker);
    let page = format!(
        "<button id=next>Next</button> <input aria-label=Note> <form method=post action=/write></form><script>
        const write = (body = 'a=1', method = 'POST') => fetch('/write', {{method, body}});
        next.onclick = async () => {{ {script} }};
        </script>"
    );
    let page = ada.goto(&page).await;
    (daemon, ada, page)
}

/// Serves as a dedicated worker and as a service worker.
const WORKER: &str = "onmessage = () => fetch('/write', {method: 'POST', body: 'a=1'});
onactivate = event => event.waitUntil(clients.claim());
onfetch = event => event.respondWith(fetch(event.request));";

#[tokio::test]
async fn each_way_of_writing_is_held_and_a_yes_sends_it_once() {
    for script in [
        "write()",
        "write('', 'DELETE')",
        "const request = new XMLHttpRequest(); request.open('PUT', '/write'); request.send()",
        "document.forms[0].submit()",
        OUTLIVING,
        "navigator.sendBeacon('/write', 'done=1')",
        "new Image().src = '/write?action=delete&_nonce=709cf14885&' + Math.random()",
        "document.head.appendChild(document.createElement('script')).src = '/write?action=delete&_nonce=709cf14885'",
        r#"write(JSON.stringify({query: 'mutation { remove(id: 1) }'}))"#,
    ] {
        let (daemon, ada, page) = harmless(script).await;
        daemon.deny(&ada, ada.click(&page.ref_of("Next")).await, "request").await;
        let pending = ada.click(&page.ref_of("Next")).await;
        assert!(daemon.site.hits("/write").is_empty(), "{script}");
        daemon.allow(&ada, pending, "request").await.ok();
        daemon.site.wait_for("/write").await;
        assert_eq!(daemon.site.hits("/write").len(), 1, "{script}");
    }
}

#[tokio::test]
async fn searches_queries_and_the_page_s_own_writes_pass() {
    let script = "await fetch('/search', {method: 'POST', body: 'q=tea'}); await fetch('/api', {method: 'POST', body: JSON.stringify({query: '{ me { name } }'})})";
    let (daemon, ada, page) = harmless(script).await;
    ada.click(&page.ref_of("Next")).await.ok();
    eventually("both arrive", async || {
        daemon.site.hits("/search").len() + daemon.site.hits("/api").len() == 2
    })
    .await;
    let page = ada
        .goto(
            "<button>Next</button><script>setInterval(() => fetch('/pulse', {method: 'POST'}), 20)</script>",
        )
        .await;
    daemon.site.wait_for("/pulse").await;
    ada.click(&page.ref_of("Next")).await.ok();
}

async fn is_held_sooner_or_later(daemon: &Daemon, ada: &Agent, page: &Reply) {
    ada.click(&page.ref_of("Next")).await;
    let written = || daemon.site.hits("/write").len();
    eventually("it is held", async || written() > 0 || !daemon.list("approvals").await.is_empty()).await;
    assert_eq!(written(), 0);
    daemon.cli(&["approvals", "allow", &daemon.late_gate().await]).await;
    daemon.site.wait_for("/write").await;
}

#[tokio::test]
async fn a_write_after_the_reply_has_left_is_held() {
    let (daemon, ada, page) = harmless("setTimeout(write, 1200)").await;
    is_held_sooner_or_later(&daemon, &ada, &page).await;
}

#[tokio::test]
async fn a_form_sent_into_a_new_window_is_held() {
    let (daemon, ada, page) =
        harmless("document.forms[0].target = '_blank'; document.forms[0].submit()").await;
    is_held_sooner_or_later(&daemon, &ada, &page).await;
}

#[tokio::test]
async fn a_write_by_a_worker_is_held() {
    let (daemon, ada, page) = harmless("new Worker('/worker.js').postMessage('go')").await;
    is_held_sooner_or_later(&daemon, &ada, &page).await;
}

#[tokio::test]
async fn a_write_through_a_service_worker_is_held() {
    let (daemon, ada, page) = harmless("write()").await;
    ada.goto("<script>navigator.serviceWorker.register('/worker.js'); navigator.serviceWorker.ready.then(() => report('ready'))</script>").await;
    daemon.site.expect(&["ready"]).await;
    // No request for this tab's document is seen, since the worker makes it.
    let page = ada.call("browser_open", json!({"url": page.header("url")})).await.ok();
    is_held_sooner_or_later(&daemon, &ada, &page).await;
}

#[tokio::test]
async fn one_operation_of_a_multipart_form_vouches_for_no_other() {
    let script = "const form = new FormData(); form.append('action', (window.actions ??= ['tally', 'tally', 'settle']).shift()); fetch('/rpc', {method: 'POST', body: form})";
    let (daemon, ada, page) = harmless(script).await;
    let pending = ada.click(&page.ref_of("Next")).await;
    daemon.cli(&["approvals", "allow", pending.header("approval"), "--reads-only"]).await;
    ada.call("approval_wait", json!({"approval": pending.header("approval")})).await.ok();
    ada.click(&page.ref_of("Next")).await.ok();
    ada.click(&page.ref_of("Next")).await.refused("approval_pending");
    assert_eq!(daemon.site.hits("/rpc").len(), 2);
}

#[tokio::test]
async fn a_page_s_way_onward_waits_behind_its_held_write() {
    for (write, allowed) in [("write()", true), (OUTLIVING, true), (OUTLIVING, false)] {
        let (daemon, ada, page) = harmless(&format!("{write}; location = '/onward'")).await;
        daemon.site.page_at("/onward", "<h1>Step two</h1>");
        let pending = ada.click(&page.ref_of("Next")).await;
        assert!(daemon.site.hits("/onward").is_empty());
        match allowed {
            true => daemon.allow(&ada, pending, "request").await.ok().shows("Step two"),
            false => daemon.deny(&ada, pending, "request").await,
        };
        daemon.site.wait_for("/onward").await;
        ada.call("browser_close", json!({})).await.ok();
        tokio::time::sleep(TIME_TO_ESCAPE).await;
        assert_eq!(daemon.site.hits("/write").len(), usize::from(allowed), "{write}");
    }
}

#[tokio::test]
async fn a_diagram_s_shape_asks_for_what_it_sends_and_not_for_its_label() {
    let (daemon, ada, _) = harmless("").await;
    let shape = |x: u32, label: &str, script: &str| {
        format!(
            "<g onclick=\"{script}\"><rect x={x} width=120 height=60 fill=wheat /><text x={x} y=30>{label}</text></g>"
        )
    };
    let shapes = shape(0, "Pay supplier", "note.append('Selected')")
        + &shape(150, "Send reminder", "fetch('/write', {method: 'POST'})");
    let page = ada.goto(&format!("<svg width=400 height=80>{shapes}</svg><p id=note></p>")).await;
    ada.click(&page.ref_of("Pay supplier")).await.ok().shows("Selected");
    let pending = ada.click(&page.ref_of("Send reminder")).await;
    daemon.deny(&ada, pending, "request").await;
    assert!(daemon.site.hits("/write").is_empty());
}

/// A page with a button that runs `click` in a frame of another site. A message from there has the page run `leaving`.
fn frame_that_leaves(daemon: &Daemon, button: &str, click: &str, leaving: &str) -> String {
    daemon.site.page_at("/inner", &format!("<button onclick=\"{click}\">{button}</button>"));
    format!(
        "<iframe id=frame src={}/inner></iframe>
        <script>onmessage = async () => {{ {leaving}; report('left') }}</script>",
        daemon.site.other_origin()
    )
}

/// Clicks a button in a frame of another site, which runs `writing` and has its page run `leaving`.
/// A request for `/replied` is answered once the click is.
async fn click_in_a_frame(button: &str, writing: &str, leaving: &str) -> (Daemon, Agent, Reply) {
    let (daemon, ada, _) = harmless("").await;
    let replied = Arc::new(Notify::new());
    let told = replied.clone();
    daemon.site.route("/replied", move |_| told.clone().notified_owned());
    let page =
        frame_that_leaves(&daemon, button, &format!("{writing}; parent.postMessage('done', '*')"), leaving);
    let clicked = ada.click(&ada.with_frames(ada.goto(&page), &[button]).await.ref_of(button)).await;
    replied.notify_one();
    (daemon, ada, clicked)
}

#[tokio::test]
async fn a_held_write_stays_held_when_its_frame_leaves() {
    let by_a_worker = "new Worker('/worker.js').postMessage('go')";
    for (writing, leaving, allowed) in [
        (OUTLIVING, "frame.remove()", false),
        (OUTLIVING, "frame.remove()", true),
        (OUTLIVING, "frame.src = '/gone'", false),
        (by_a_worker, "frame.src = '/gone'", false),
    ] {
        let once_held = format!("await fetch('/replied'); {leaving}");
        let (daemon, ada, pending) = click_in_a_frame("Next", writing, &once_held).await;
        daemon.site.expect(&["left"]).await;
        match allowed {
            true => daemon.allow(&ada, pending, "request").await.ok(),
            false => daemon.deny(&ada, pending, "request").await,
        };
        tokio::time::sleep(TIME_TO_ESCAPE).await;
        assert_eq!(daemon.site.hits("/write").len(), usize::from(allowed), "{writing}; {leaving}");
    }
}

#[tokio::test]
async fn a_write_is_never_sent_unasked_by_a_frame_that_leaves_in_the_same_moment() {
    let (daemon, ada, _) = harmless("").await;
    let command = "fetch('/write?action=delete&nonce=5f2c9d81a7', {keepalive: true})";
    for (round, leaving) in ["frame.remove()", "frame.src = '/gone'"].into_iter().enumerate() {
        // Each turn of the loop is one more chance for a write to be under way as its frame ends.
        let writing = format!("for (let i = 0; i < 20; i++) {{ {OUTLIVING}; {command} }}");
        let page = frame_that_leaves(
            &daemon,
            "Next",
            &format!("parent.postMessage('done', '*'); {writing}"),
            leaving,
        );
        ada.click(&ada.with_frames(ada.goto(&page), &["Next"]).await.ref_of("Next")).await;
        daemon.site.expect(&vec!["left"; round + 1]).await;
        ada.call("browser_close", json!({})).await.ok();
    }
    tokio::time::sleep(TIME_TO_ESCAPE).await;
    assert!(daemon.site.hits("/write").is_empty());
}

#[tokio::test]
async fn an_allowed_action_s_write_is_sent_though_its_frame_leaves() {
    let (daemon, ada, pending) = click_in_a_frame("Pay", OUTLIVING, "frame.remove()").await;
    daemon.allow(&ada, pending, "action").await.ok();
    daemon.site.wait_for("/write").await;
}

#[tokio::test]
async fn a_held_write_goes_with_a_popup_that_closes_itself() {
    let (daemon, ada, page) = harmless("open('/popup')").await;
    daemon.site.page_at("/popup", &format!("<button onclick=\"{OUTLIVING}; window.close()\">Done</button>"));
    ada.click(&page.ref_of("Next")).await.ok();
    let tabs = daemon.list("tabs").await;
    let popup = &tabs.iter().find(|tab| tab["id"] != page.header("tab")).unwrap()["id"];
    let done = ada.call("browser_snapshot", json!({"tab": popup})).await.ref_of("Done");
    ada.call("browser_click", json!({"tab": popup, "ref": done})).await;
    eventually("it has closed", async || daemon.list("tabs").await.len() == 1).await;
    tokio::time::sleep(TIME_TO_ESCAPE).await;
    assert!(daemon.site.hits("/write").is_empty());
}

/// The full browser sends a write that may outlive its page as soon as nothing holds it any more.
async fn a_held_write_is_not_sent_at(end: impl AsyncFnOnce(&mut Daemon, &Agent)) {
    let daemon = Daemon::with_settings(&[("browser.executable", full_browser().to_str().unwrap())]).await;
    let (mut daemon, ada, page) = harmless_on(daemon, OUTLIVING).await;
    daemon.gate(&ada.click(&page.ref_of("Next")).await, "request").await;
    end(&mut daemon, &ada).await;
    tokio::time::sleep(TIME_TO_ESCAPE).await;
    assert!(daemon.site.hits("/write").is_empty());
}

#[tokio::test]
async fn a_held_write_goes_with_its_tab() {
    a_held_write_is_not_sent_at(async |_, ada| drop(ada.call("browser_close", json!({})).await.ok())).await;
    a_held_write_is_not_sent_at(async |daemon, _| end_all(daemon.renderers(), Signal::KILL).await).await;
}

#[tokio::test]
async fn a_held_write_goes_with_its_agent_s_access() {
    a_held_write_is_not_sent_at(async |daemon, ada| {
        daemon.cli(&["token", "revoke", &ada.credential.as_ref().unwrap().id]).await;
    })
    .await;
    a_held_write_is_not_sent_at(async |daemon, _| drop(daemon.cli(&["agents", "sign-out", "ada"]).await))
        .await;
}

#[tokio::test]
async fn a_held_write_goes_with_a_daemon_that_stops() {
    a_held_write_is_not_sent_at(async |daemon, _| assert_eq!(daemon.end_with(Signal::TERM).await, Some(0)))
        .await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_held_write_stays_held_for_as_long_as_a_browser_outlives_its_daemon() {
    a_held_write_is_not_sent_at(async |daemon, _| {
        let processes = daemon.processes();
        let undertaker = processes.iter().find(|process| process.command.contains("read -r")).unwrap();
        // While its input is open it does not end the browser, as on a machine that is slow to run it.
        let input = std::fs::File::options().write(true).open(format!("/proc/{}/fd/0", undertaker.pid));
        daemon.crash().await;
        tokio::time::sleep(TIME_TO_ESCAPE).await;
        drop(input.unwrap());
        eventually("the browser has ended", async || tabherd_tests::Process::left_of(&processes).is_empty())
            .await;
    })
    .await;
}

#[tokio::test]
async fn a_refused_write_stays_refused_however_often_the_page_tries() {
    let retrying = "for (let n = 0; !await write(`try=${n}`).catch(() => report('failed')); n++)
        await new Promise(wake => setTimeout(wake, 700))";
    let (daemon, ada, page) = harmless(retrying).await;
    daemon.deny(&ada, ada.click(&page.ref_of("Next")).await, "request").await;
    ada.fill(&page.ref_of("Note"), "meanwhile").await.ok();
    eventually("the page has tried ten times", async || {
        assert!(daemon.site.hits("/write").is_empty());
        daemon.site.reports().len() >= 10
    })
    .await;
    assert_eq!(daemon.list("approvals").await.len(), 0);
}

#[tokio::test]
async fn reads_only_is_remembered_for_that_shape_until_the_site_is_forgotten() {
    let (daemon, ada, page) = harmless(
        "await fetch('/rpc', {body: 'a=1', method: document.querySelector('input').value || 'POST'})",
    )
    .await;
    let (next, note) = (page.ref_of("Next"), page.ref_of("Note"));
    let pending = ada.click(&next).await;
    daemon.cli(&["approvals", "allow", pending.header("approval"), "--reads-only"]).await;
    ada.wait_for_gate(&pending).await.ok();
    ada.click(&next).await.ok();
    assert_eq!(daemon.site.hits("/rpc").len(), 2);
    ada.fill(&note, "DELETE").await.ok();
    assert_eq!(daemon.gate(&ada.click(&next).await, "request").await["reads_only"], json!(null));
    ada.fill(&note, "POST").await.ok();
    daemon.cli(&["agents", "forget", "ada", &daemon.site.origin()]).await;
    daemon.gate(&ada.click(&next).await, "request").await;
}

#[tokio::test]
async fn one_yes_covers_an_action_and_the_writes_that_it_causes() {
    let (daemon, ada, page) =
        harmless("next.textContent = 'Save'; next.onclick = () => write().then(() => write('b=2'))").await;
    let save = ada.click(&page.ref_of("Next")).await.ref_of("Save");
    daemon.allow(&ada, ada.click(&save).await, "action").await.ok();
    assert_eq!(daemon.site.hits("/write").len(), 2);
}

#[tokio::test]
async fn the_gate_and_its_refusal_say_that_the_click_was_made() {
    let (daemon, ada, page) = harmless("write()").await;
    let pending = ada.click(&page.ref_of("Next")).await;
    let summary = daemon.gate(&pending, "request").await["summary"].clone();
    assert!(summary.as_str().unwrap().contains(r#"click button "Next", which was done"#), "{summary}");
    daemon.deny(&ada, pending, "request").await.shows("The action before it was made");
}
