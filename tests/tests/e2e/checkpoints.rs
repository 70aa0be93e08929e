//! What an agent finds again after its page is lost, in each way that it can be.

use axum::response::Redirect;
use rustix::process::Signal;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, LOCAL, Process, Shop, eventually};

/// Remember stores a word in every place that there is, and each load shows what it finds there.
pub const MEMORY: &str = r#"<body style=height:5000px><div style=position:fixed>
<button onclick=remember()>Remember</button> <button onclick=forget()>Forget</button><p id=shown></p></div><script>
const done = request => new Promise(resolve => request.onsuccess = request.oncomplete = () => resolve(request.result));
const opening = indexedDB.open('notes');
opening.onupgradeneeded = () => opening.result.createObjectStore('words');
const opened = done(opening);
const words = async () => (await opened).transaction('words', 'readwrite').objectStore('words');
async function remember() {
  document.cookie = 'script=plum';
  [localStorage.word, sessionStorage.word] = ['pear', 'fig'];
  const store = await words();
  store.put({word: 'lime', at: new Date(0)}, 1);
  await done(store.transaction);
  show();
}
async function forget() {
  document.cookie = 'script=; max-age=0';
  localStorage.removeItem('word');
  sessionStorage.clear();
  await done((await words()).clear().transaction);
  show();
}
async function show() {
  const record = await done((await words()).get(1));
  const found = [document.cookie, localStorage.word, record?.word, record?.at.getFullYear() > 0, sessionStorage.word];
  shown.textContent = `Found: ${found.filter(Boolean).join(' ') || 'nothing'}. At ${scrollY} of ${innerWidth}.`;
}
(onscroll = show)();
</script>"#;

pub const IN_PROFILE: &str = "Found: script=plum pear lime true";

pub async fn wait_for(agent: &Agent, text: &str) {
    let waited = agent.call("browser_wait", json!({"text": text, "timeout_ms": 20_000})).await;
    assert!(!waited.is_error, "{}\n{}", waited.text, agent.snapshot().await.text);
}

pub async fn remember(agent: &Agent, url: &str) {
    agent.click(&agent.navigate(url).await.ref_of("Remember")).await.ok();
    wait_for(agent, IN_PROFILE).await;
}

/// Returns once they are gone, so that the next call cannot meet one that is still dying.
pub async fn end_all(processes: Vec<Process>, signal: Signal) {
    assert!(processes.iter().filter(|process| process.signal(signal)).count() > 0);
    eventually("they have exited", async || Process::left_of(&processes).is_empty()).await;
}

async fn everything_comes_back_after(loss: impl AsyncFnOnce(&mut Daemon)) {
    let mut daemon = Daemon::start().await;
    let (ada, shop) = (daemon.agent("ada", LOCAL).await, Shop::on(&daemon.site));
    shop.sign_in(&ada, "ada").await;
    daemon.site.page_at("/memory", MEMORY);
    // The shop's origin is not needed for the tab to reopen, so it has to be restored on the way there.
    remember(&ada, &format!("{}/memory", daemon.site.other_origin())).await;
    ada.call("browser_resize", json!({"viewport": "700x500"})).await.ok();
    ada.call("browser_scroll", json!({"direction": "down", "amount": 900})).await.ok();
    let before = ada.snapshot().await;

    loss(&mut daemon).await;
    let after = ada.snapshot().await.ok().shows("this tab was reopened");
    assert_eq!([after.header("tab"), after.header("url")], [before.header("tab"), before.header("url")]);
    wait_for(&ada, &format!("{IN_PROFILE} fig. At 900 of 700.")).await;
    ada.click(&before.ref_of("Forget")).await.refused("stale_ref");
    ada.navigate(&shop.url()).await.shows("Welcome, ada.");
    assert!(daemon.files_holding("plum").is_empty() && daemon.files_holding("pear").is_empty());
}

#[tokio::test]
async fn after_a_killed_renderer() {
    everything_comes_back_after(async |daemon| end_all(daemon.renderers(), Signal::KILL).await).await;
}

#[tokio::test]
async fn after_a_killed_browser() {
    everything_comes_back_after(async |daemon| end_all(daemon.browsers(), Signal::KILL).await).await;
}

#[tokio::test]
async fn after_a_browser_that_was_told_to_end() {
    everything_comes_back_after(async |daemon| end_all(daemon.browsers(), Signal::TERM).await).await;
}

#[tokio::test]
async fn after_a_frozen_browser() {
    everything_comes_back_after(async |daemon| assert!(daemon.browsers()[0].signal(Signal::STOP))).await;
}

#[tokio::test]
async fn after_a_killed_daemon() {
    everything_comes_back_after(async |daemon| {
        daemon.crash().await;
        daemon.serve().await;
    })
    .await;
}

#[tokio::test]
async fn after_parking() {
    everything_comes_back_after(async |daemon| {
        daemon.cli(&["settings", "set", "browser.idle_close", "1s"]).await;
        daemon.wait_for_tabs(&["parked"]).await;
        eventually("the browser exits", async || daemon.processes().is_empty()).await;
        daemon.cli(&["settings", "set", "browser.idle_close", "15m"]).await;
    })
    .await;
}

#[tokio::test]
async fn what_was_removed_stays_removed() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", LOCAL).await;
    remember(&ada, &daemon.site.page(MEMORY)).await;
    ada.click(&ada.snapshot().await.ref_of("Forget")).await.ok();
    wait_for(&ada, "Found: nothing").await;
    end_all(daemon.browsers(), Signal::KILL).await;
    ada.snapshot().await.shows("this tab was reopened");
    wait_for(&ada, "Found: nothing").await;
}

#[tokio::test]
async fn local_storage_is_put_back_once_wherever_the_way_back_leads() {
    let daemon = Daemon::start().await;
    let (ada, site) = (daemon.agent("ada", LOCAL).await, &daemon.site);
    let (home, away) = (site.origin(), site.other_origin());
    let count = "localStorage.visits = +(localStorage.visits ?? 0) + 1";
    let shown = "document.write(`Visit ${localStorage.visits}.`)";
    site.page_at("/bounce", &format!("<script>location.replace('{home}/last')</script>"));
    site.page_at("/last", &format!("<script>{shown}</script>"));
    site.page_at("/start", &format!("<script>{count}; {shown}</script>"));
    ada.navigate(&format!("{home}/start")).await.shows("Visit 1.");

    // It moves on before anything can be taken out of it.
    site.page_at("/start", &format!("<script>{count}; location.replace('/last')</script>"));
    end_all(daemon.browsers(), Signal::KILL).await;
    ada.snapshot().await.shows("Visit 2.");

    // The first document is another origin's, as at a single sign-on.
    site.page_at("/start", "Start");
    ada.navigate(&format!("{home}/start")).await.ok();
    site.route("/start", move |_| std::future::ready(Redirect::to(&format!("{away}/bounce"))));
    end_all(daemon.browsers(), Signal::KILL).await;
    ada.snapshot().await.shows("Visit 2.");
}
