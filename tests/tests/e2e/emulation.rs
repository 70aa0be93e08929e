//! What a tab emulates: a device, a colour scheme, a locale, a time zone, a place, and being offline.

use std::sync::Arc;
use std::time::Duration;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use serde_json::{Value, json};
use tabherd_tests::{Agent, Daemon, GRANTED, LOCAL, Reply, Site, Tester};
use tokio::sync::Notify;

use crate::checkpoints::wait_for;
use crate::storage::both_browsers;

/// Keeps showing what the document finds, after its frame's name.
const PROBE: &str = "<p id=found></p><script>
const is = query => matchMedia(`(${query})`).matches;
const show = () => found.textContent = [(name || 'Top') + ' has', is('pointer: coarse') ? 'touch' : is('hover: hover') && 'mouse',
  is('prefers-color-scheme: dark') ? 'dark' : 'light', navigator.language, (1.5).toLocaleString(),
  Intl.DateTimeFormat().resolvedOptions().timeZone == 'Asia/Tokyo' ? 'Tokyo' : 'home', /Android.*Mobile/.test(navigator.userAgent) ? 'phone' : 'desk'].join(' ');
show(); setInterval(show, 50)</script>";
const PLAIN: &str = "has mouse light en-US 1.5 home desk";
const EMULATED: &str = "has touch dark de-DE 1,5 Tokyo phone";

async fn emulate(agent: &Agent, arguments: Value) -> Reply {
    agent.call("browser_emulate", arguments).await
}

#[tokio::test]
async fn it_reaches_every_frame_and_lasts_for_that_tab_alone() {
    both_browsers(async |mut daemon, ada| {
        let site = daemon.site.clone();
        let probe = site.page_at("/probe", PROBE);
        let frame = format!("<iframe name=Frame src={}/probe></iframe>", site.other_origin());
        let url = site.page_at("/top", &format!("{PROBE}{frame}<a href=/probe target=Popup>More</a>"));
        let everywhere = async |found: &str| {
            wait_for(&ada, &format!("Top {found}")).await;
            wait_for(&ada, &format!("Frame {found}")).await;
        };
        let all =
            json!({"device": "mobile", "color_scheme": "dark", "locale": "de_de", "timezone": "asia/tokyo"});
        let tab = emulate(&ada, all).await.ok().shows("de-DE, Asia/Tokyo").header("tab").to_owned();
        ada.navigate(&url).await.ok();
        everywhere(EMULATED).await;
        let sent = &site.hits("/top")[0];
        assert!(
            sent.header("accept-language").starts_with("de-DE")
                && sent.header("user-agent").contains("HeadlessChrome")
        );
        ada.call("browser_screenshot", json!({"full_page": true})).await.ok();
        everywhere(EMULATED).await;

        ada.call("browser_open", json!({"url": probe})).await.shows(PLAIN);
        ada.call("browser_close", json!({})).await.ok();
        daemon.park().await;
        everywhere(EMULATED).await;
        daemon.crash().await;
        daemon.serve().await;
        everywhere(EMULATED).await;

        let none = json!({"device": "desktop", "color_scheme": "none", "locale": "none", "timezone": "none"});
        emulate(&ada, none).await.ok().shows("emulates nothing").shows(&tab);
        wait_for(&ada, &format!("Top {PLAIN}")).await;
        emulate(&ada, json!({"color_scheme": "dark"})).await.ok();
        ada.click(&ada.snapshot().await.ref_of("More")).await.ok();
        daemon.wait_for_tabs(&["live", "live"]).await;
        let popup = daemon.list("tabs").await.into_iter().find(|it| it["id"] != *tab).unwrap();
        ada.call("browser_wait", json!({"tab": popup["id"], "text": "Popup has"})).await.ok();
        ada.call("browser_snapshot", json!({"tab": popup["id"]})).await.shows("Popup has mouse dark");
    })
    .await;
}

#[tokio::test]
async fn a_page_finds_its_window_no_smaller_than_its_viewport() {
    let agent = Tester::start().await;
    let page =
        "<script>document.write(`Fits: ${outerWidth >= innerWidth && outerHeight >= innerHeight}`)</script>";
    agent.goto(page).await.shows("Fits: true");
}

#[tokio::test]
async fn a_bad_value_is_named_and_changes_nothing() {
    let ada = Tester::start().await;
    ada.goto(PROBE).await;
    for (name, value) in [
        ("device", "toaster"),
        ("locale", "not a locale"),
        ("locale", "xx-YY"),
        ("timezone", "Mars/Olympus"),
        ("timezone", "+01:00"),
        ("location", "91,0"),
        ("location", "NaN,0"),
    ] {
        emulate(&ada, json!({name: value, "color_scheme": "dark"}))
            .await
            .refused("invalid_argument")
            .shows(name);
    }
    ada.snapshot().await.shows(PLAIN);
}

#[tokio::test]
async fn a_place_is_known_only_to_its_tab() {
    both_browsers(async |daemon, ada| {
        let url = daemon.site.page(
            "<body><script>navigator.geolocation.getCurrentPosition(({coords}) => document.body.append(`At ${coords.latitude} ${coords.longitude}`),
            () => document.body.append('Nowhere'))</script>",
        );
        emulate(&ada, json!({"location": "48.86, -2.35"})).await.ok();
        ada.navigate(&url).await.ok();
        wait_for(&ada, "At 48.86 -2.35").await;
        daemon.park().await;
        wait_for(&ada, "At 48.86 -2.35").await;
        ada.call("browser_open", json!({"url": url})).await.ok();
        wait_for(&ada, "Nowhere").await;
    })
    .await;
}

#[tokio::test]
async fn offline_nothing_reaches_the_server_by_any_worker() {
    both_browsers(async |daemon, ada| {
        let site = daemon.site.clone();
        let worker = "onactivate = () => clients.claim(); onfetch = e => { if (e.request.url.endsWith('ping')) e.respondWith(fetch(e.request)) };
            onmessage = () => fetch('/ping').then(() => postMessage('reached'), () => postMessage('failed'));
            self.registration || fetch('/started')";
        // A reopened page's workers get only so long, so its load waits for its worker.
        let started = Arc::new(Notify::new());
        let awaited = started.clone();
        site.route("/started", move |_| {
            started.notify_one();
            std::future::ready(())
        });
        site.route("/rest.js", move |_| awaited.clone().notified_owned());
        site.route("/worker.js", move |_| std::future::ready(([(CONTENT_TYPE, "text/javascript")], worker)));
        ada.goto(
            "<button onclick=go()>Go</button><p id=shown></p><script>let turn = 0; const worker = new Worker('/worker.js');
            navigator.serviceWorker.register('/worker.js'); navigator.serviceWorker.oncontrollerchange = () => shown.textContent = 'Ready';
            async function go() {
              const own = await fetch('/ping').then(() => 'reached', () => 'failed');
              worker.onmessage = ({data}) => shown.textContent = `Try ${++turn} ${own} ${data}`; worker.postMessage(0);
            }</script><script src=/rest.js></script>",
        )
        .await;
        let tries = async |outcome: &str| {
            ada.click(&ada.snapshot().await.ref_of("Go")).await.ok();
            wait_for(&ada, outcome).await;
        };
        wait_for(&ada, "Ready").await;
        emulate(&ada, json!({"offline": true})).await.ok();
        tries("Try 1 failed failed").await;
        daemon.park().await;
        ada.snapshot().await.ok().shows("offline again");
        tries("Try 1 failed failed").await;
        assert!(site.hits("/ping").is_empty());
        emulate(&ada, json!({"offline": false})).await.ok();
        tries("Try 2 reached reached").await;

        emulate(&ada, json!({"offline": true})).await.ok();
        let elsewhere = Site::start().await.page("Arrived");
        ada.navigate(&elsewhere).await.refused("navigation_failed").shows("offline");
        emulate(&ada, json!({"offline": false})).await.ok().shows("Arrived");
    })
    .await;
}

#[tokio::test]
async fn a_reopened_page_goes_offline_only_once_its_worker_has_its_code() {
    let ada = Tester::start().await;
    for (path, code) in [("/worker.js", "import '/part.js'"), ("/part.js", "postMessage('At work')")] {
        ada.site.route(path, move |_| async move {
            tokio::time::sleep(Duration::from_millis(200)).await;
            ([(CONTENT_TYPE, "text/javascript"), (CACHE_CONTROL, "no-store")], code)
        });
    }
    let start = "new Worker('/worker.js', {type: 'module'}).onmessage = ({data}) => shown.textContent = data";
    ada.goto(&format!("<p id=shown></p><script>{start}</script>")).await;
    wait_for(&ada, "At work").await;
    emulate(&ada, json!({"offline": true})).await.ok();
    ada.daemon.park().await;
    ada.snapshot().await.ok().shows("offline again");
    wait_for(&ada, "At work").await;
}

#[tokio::test]
async fn what_a_page_sends_once_it_is_back_online_asks() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    ada.goto("<script>ononline = () => fetch('/orders', {method: 'POST', body: 'queued=1'})</script>").await;
    emulate(&ada, json!({"offline": true})).await.ok();
    emulate(&ada, json!({"offline": false})).await;
    daemon.late_gate().await;
    assert!(daemon.site.hits("/orders").is_empty());
}

#[tokio::test]
async fn the_mobile_size_is_a_touch_screen_and_the_user_agent_is_the_operator_s() {
    let daemon = Daemon::with_settings(&[("browser.user_agent", "ExampleBot/1.0 (+mail)")]).await;
    let ada = daemon.agent("ada", LOCAL).await;
    let url = daemon.site.page_at("/probe", PROBE);
    ada.call("browser_open", json!({"url": url, "viewport": "mobile"})).await.shows("Top has touch");
    assert_eq!(daemon.site.hits("/probe")[0].header("user-agent"), "ExampleBot/1.0 (+mail)");
    daemon.park().await;
    ada.snapshot().await.shows("Top has touch");
    ada.call("browser_resize", json!({"viewport": "360x640"})).await.ok();
    wait_for(&ada, "Top has mouse").await;
}

#[tokio::test]
async fn on_a_touch_screen_a_click_is_one_tap() {
    both_browsers(async |daemon, ada| {
        emulate(&ada, json!({"device": "tablet"})).await.ok();
        let button = "<button ontouchend=\"report('touch')\" onclick=\"report('click')\" ondblclick=\"report('double')\">Add</button>";
        daemon.site.page_at("/frame", "<label><input type=checkbox> Agree</label><a href=/next target=_top>Next</a>");
        daemon.site.page_at("/next", "Arrived");
        let html = format!("{button}<p style=height:3000px></p><iframe src={}/frame></iframe>", daemon.site.other_origin());
        let page = ada.with_frames(ada.goto(&html), &["Next"]).await;
        for _ in 0..2 {
            ada.click(&page.ref_of("Add")).await.ok();
        }
        ada.click(&page.ref_of("Agree")).await.ok().shows("[checked]");
        assert_eq!(daemon.site.reports(), ["touch", "click", "touch", "click"]);
        ada.click(&page.ref_of("Next")).await.ok().shows("Arrived");
    })
    .await;
}

#[tokio::test]
async fn a_phone_lays_out_a_page_without_a_viewport_tag_wide_and_taps_still_land() {
    both_browsers(async |_, ada| {
        emulate(&ada, json!({"device": "mobile"})).await.ok();
        let body = "<body style=margin:0 onclick=out.textContent=`${event.target.id}@${document.documentElement.clientWidth}`>
            <p id=out>None</p><button id=far style=position:absolute;left:800px;top:800px;width:160px;height:160px>Far</button>";
        let page = ada.goto(body).await;
        ada.click(&page.ref_of("Far")).await.shows("far@980");
        // A screenshot has the screen's pixels.
        ada.goto(body).await;
        ada.call("browser_click", json!({"at": "323,323"})).await.shows("far@980");
        let page = ada.goto(&format!("<meta name=viewport content='width=device-width,initial-scale=1'>{body}")).await;
        ada.click(&page.ref_of("Far")).await.shows("far@360");
    })
    .await;
}
