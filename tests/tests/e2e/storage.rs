//! Cookies and storage that are written where a page's own script does not see it, or in bulk.

use std::fs;

use axum::http::header::{CONTENT_TYPE, SET_COOKIE};
use axum::response::Redirect;
use rustix::process::Signal;
use serde_json::{Value, json};
use tabherd_tests::{Agent, Daemon, LOCAL, Process, Site, Tester, eventually, full_browser};

use crate::checkpoints::{end_all, wait_for};

pub const DATABASE: &str = "
const done = request => new Promise(resolve => request.onsuccess = request.oncomplete = () => resolve(request.result));
async function table(name, mode) {
  const opening = indexedDB.open(name);
  opening.onupgradeneeded = () => opening.result.createObjectStore('kv');
  const database = await done(opening);
  database.onversionchange = () => database.close();
  return database.transaction('kv', mode).objectStore('kv');
}
async function put(key, value, name = 'app') {
  const store = await table(name, 'readwrite');
  store.put(value, key);
  await done(store.transaction);
}
const get = async key => done((await table('app')).get(key));";

/// Serves `/who`, which shows the user that each kind of storage names.
pub fn serve_who(site: &Site) -> String {
    let who = "get('user').then(user => shown.textContent =
        `Database ${user ?? 'nobody'}, local ${localStorage.user ?? 'nobody'}, session ${sessionStorage.user ?? 'nobody'}.`)";
    site.page_at("/who", &format!("<p id=shown></p><script>{DATABASE};{who}</script>"))
}

pub fn serve_script(site: &Site, path: &str, script: &str) {
    let script = format!("{DATABASE};{script}");
    site.route(path, move |_| std::future::ready(([(CONTENT_TYPE, "text/javascript")], script.clone())));
}

/// Clicks a button that runs `script`, and waits until the tab shows "Finished", as `finish()` makes it.
pub async fn run(agent: &Agent, script: &str) {
    let page = format!(
        "<button onclick=go()>Go</button><p id=shown></p><script>{DATABASE};
        const finish = () => shown.textContent = 'Finished'; async function go() {{ {script} }}</script>"
    );
    agent.click(&agent.goto(&page).await.ref_of("Go")).await.ok();
    wait_for(agent, "Finished").await;
}

pub async fn park(daemon: &Daemon) {
    daemon.cli(&["settings", "set", "browser.idle_close", "1s"]).await;
    eventually("the browser exits", async || daemon.processes().is_empty()).await;
    daemon.cli(&["settings", "set", "browser.idle_close", "15m"]).await;
}

pub async fn restart(daemon: &mut Daemon) {
    daemon.crash().await;
    daemon.serve().await;
}

pub async fn both_browsers(test: impl AsyncFn(Daemon, Agent)) {
    let full = full_browser();
    for settings in [&[][..], &[("browser.executable", full.to_str().unwrap())]] {
        let daemon = Daemon::with_settings(settings).await;
        let ada = daemon.agent("ada", LOCAL).await;
        test(daemon, ada).await;
    }
}

#[tokio::test]
async fn a_cookie_is_stored_whoever_sets_it() {
    both_browsers(async |mut daemon, ada| {
        let site = daemon.site.clone();
        site.route("/set", async |seen| [(SET_COOKIE, format!("{}=1; HttpOnly", seen.uri.query().unwrap()))]);
        let cookies = site.route("/cookies", async |seen| Site::html(seen.header("cookie")));
        site.page_at("/finished", "Finished");
        serve_script(&site, "/dedicated.js", "fetch('/set?dedicated').then(() => postMessage(0))");
        serve_script(
            &site,
            "/shared.js",
            "onconnect = e => fetch('/set?shared').then(() => e.ports[0].postMessage(0))",
        );
        serve_script(&site, "/service.js", "oninstall = e => e.waitUntil(fetch('/set?service'))");
        serve_script(&site, "/store.js", "oninstall = e => e.waitUntil(cookieStore.set('store', '1'))");
        let register = |path| {
            format!("(await navigator.serviceWorker.register('{path}')).installing.onstatechange = finish")
        };
        for (name, script) in [
            ("dedicated", "new Worker('/dedicated.js').onmessage = finish"),
            ("shared", "new SharedWorker('/shared.js').port.onmessage = finish"),
            ("service", &register("/service.js")),
            ("store", &register("/store.js")),
            ("leaving", "document.cookie = 'leaving=1'; location = '/finished'"),
        ] {
            run(&ada, script).await;
            restart(&mut daemon).await;
            ada.navigate(&cookies).await.shows(&format!("{name}=1"));
        }
    })
    .await;
}

#[tokio::test]
async fn a_cookie_is_stored_that_comes_after_its_page_has_gone() {
    both_browsers(async |mut daemon, ada| {
        let site = daemon.site.clone();
        let gate = site.clone();
        site.route("/late", move |seen| {
            let site = gate.clone();
            async move {
                while site.hits("/finished").is_empty() {
tokio::time::sleep(std::time::Duration::from_millis(20)).await;
}
                [(SET_COOKIE, format!("{}=1", seen.uri.query().unwrap()))]
            }
        });
        let both = "setInterval(() => /beacon/.test(document.cookie) && /kept/.test(document.cookie) && (document.body.textContent = 'Finished'), 20)";
        site.page_at("/finished", &format!("<body><script>{both}</script>"));
        run(&ada, "navigator.sendBeacon('/late?beacon'); fetch('/late?kept', {keepalive: true}); location = '/finished'").await;
        restart(&mut daemon).await;
        ada.goto("<script>document.write(document.cookie)</script>").await.shows("beacon=1").shows("kept=1");
    })
    .await;
}

#[tokio::test]
async fn a_database_is_stored_though_its_writer_has_gone() {
    both_browsers(async |mut daemon, ada| {
        let site = daemon.site.clone();
        let (who, away) = (serve_who(&site), site.other_origin());
        site.page_at("/finished", "Finished");
        serve_script(&site, "/worker.js", "put('user', 'worker').then(() => (postMessage(0), close()))");
        let writer = "put('user', name).then(() => ((opener ?? parent).postMessage(0), close()))";
        site.page_at("/writer", &format!("<script>{DATABASE};{writer}</script>"));
        let frame = "const frame = Object.assign(document.createElement('iframe'), {name: 'frame', src: '/writer'});
            onmessage = () => (frame.remove(), finish()); document.body.append(frame)";
        for (user, script) in [
            ("leaver", &*format!("await put('user', 'leaver'); location = '{away}/finished'")),
            ("worker", "new Worker('/worker.js').onmessage = finish"),
            ("frame", frame),
        ] {
            run(&ada, script).await;
            restart(&mut daemon).await;
            ada.navigate(&who).await.lacks("did not come back");
            wait_for(&ada, &format!("Database {user},")).await;
        }
        let opener = "<button onclick=\"window.open('/writer', 'popup')\">Go</button><script>onmessage = () => report('written')</script>";
        ada.click(&ada.goto(opener).await.ref_of("Go")).await.ok();
        site.expect(&["written"]).await;
        park(&daemon).await;
        ada.navigate(&who).await.ok();
        wait_for(&ada, "Database popup,").await;
    })
    .await;
}

#[tokio::test]
async fn a_sign_out_is_not_undone() {
    both_browsers(async |mut daemon, ada| {
        let site = daemon.site.clone();
        let (who, finished) = (serve_who(&site), format!("{}/finished", site.other_origin()));
        site.page_at("/finished", "Finished");
        let to = finished.clone();
        site.route("/out", move |_| {
            std::future::ready(([("clear-site-data", "\"storage\"")], Redirect::to(&to)))
        });
        let by_hand =
            "localStorage.clear(); sessionStorage.clear(); await done(indexedDB.deleteDatabase('app'))";
        for sign_out in [
            "location = '/out'",
            "await fetch('/out', {redirect: 'manual'}); finish()",
            &format!("{by_hand}; location = '{finished}'"),
        ] {
            run(&ada, "localStorage.user = sessionStorage.user = 'ada'; await put('user', 'ada'); finish()")
                .await;
            run(&ada, sign_out).await;
            restart(&mut daemon).await;
            ada.navigate(&who).await.lacks("did not come back");
            wait_for(&ada, "Database nobody, local nobody, session nobody.").await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_sign_out_in_the_answer_to_a_worker_is_not_undone() {
    both_browsers(async |mut daemon, ada| {
        let site = daemon.site.clone();
        let who = serve_who(&site);
        site.route("/out", async |_| [("clear-site-data", "\"storage\"")]);
        serve_script(&site, "/dedicated.js", "fetch('/out').then(() => postMessage(0))");
        serve_script(
            &site,
            "/shared.js",
            "onconnect = e => fetch('/out').then(() => e.ports[0].postMessage(0))",
        );
        serve_script(&site, "/service.js", "onmessage = e => e.waitUntil(fetch('/out'))");
        // The sign-out ends this worker too, so it cannot answer.
        let by_service_worker = "navigator.serviceWorker.register('/service.js'); (await navigator.serviceWorker.ready).active.postMessage(0);
            setInterval(async () => (await indexedDB.databases()).length || finish(), 50)";
        for sign_out in [
            "new Worker('/dedicated.js').onmessage = finish",
            "new SharedWorker('/shared.js').port.onmessage = finish",
            by_service_worker,
        ] {
            // With nothing in local storage, no event of that tells of the sign-out.
            run(&ada, "await put('user', 'ada'); finish()").await;
            run(&ada, sign_out).await;
            restart(&mut daemon).await;
            ada.navigate(&who).await.lacks("did not come back");
            wait_for(&ada, "Database nobody,").await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_worker_s_sign_out_holds_at_an_origin_that_no_page_shows() {
    let (mut daemon, accounts) = (Daemon::start().await, Site::start().await);
    let (ada, site) = (daemon.agent("ada", LOCAL).await, daemon.site.clone());
    let (who, sign_in) = (serve_who(&accounts), accounts.page("<script>localStorage.user = 'ada'</script>"));
    let out = accounts.route("/out", async |_| [("clear-site-data", "\"storage\"")]);
    let leave = format!("fetch('{out}', {{mode: 'no-cors', credentials: 'include'}})");
    serve_script(&site, "/dedicated.js", &format!("{leave}.then(() => postMessage(0))"));
    serve_script(
        &site,
        "/service.js",
        "onactivate = () => clients.claim(); onfetch = e => e.respondWith(fetch(e.request))",
    );
    let through_service_worker = format!(
        "navigator.serviceWorker.oncontrollerchange = () => {leave}.then(finish); navigator.serviceWorker.register('/service.js')"
    );
    serve_script(
        &site,
        "/shared.js",
        &format!("onconnect = e => {leave}.then(() => e.ports[0].postMessage(0))"),
    );
    let tell_pages =
        "clients.matchAll({includeUncontrolled: true}).then(all => all.forEach(it => it.postMessage(0)))";
    serve_script(
        &site,
        "/own/service.js",
        &format!("oninstall = e => e.waitUntil({leave}.then(() => {tell_pages}))"),
    );
    for sign_out in [
        "new Worker('/dedicated.js').onmessage = finish",
        "new SharedWorker('/shared.js').port.onmessage = finish",
        "navigator.serviceWorker.onmessage = finish; navigator.serviceWorker.register('/own/service.js')",
        &through_service_worker,
    ] {
        // In a tab of its own, whose renderer is gone by then.
        ada.goto("Home").await;
        ada.call("browser_open", json!({"url": sign_in})).await.ok();
        ada.call("browser_close", json!({})).await.ok();
        // The next browser has nothing of that origin, and so no event of its own about it.
        restart(&mut daemon).await;
        run(&ada, sign_out).await;
        restart(&mut daemon).await;
        ada.navigate(&who).await.ok();
        wait_for(&ada, "local nobody,").await;
    }
}

/// A file size limit fails the store's writes as a full disk does, and takes no privilege.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_save_that_a_full_disk_cut_short_is_made_up() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let mut daemon = Daemon::start().await;
    let ada = daemon.agent("ada", LOCAL).await;
    let shown = "document.write(`Cookie ${document.cookie}, local ${localStorage.user}, session ${sessionStorage.user}.`)";
    daemon.site.page_at("/account", &format!("<script>{shown}</script>"));
    let sign_in = "document.cookie = 'user=ada'; localStorage.user = sessionStorage.user = 'ada'; history.pushState(0, '', '/account')";
    let page = ada.goto(&format!("<button onclick=\"{sign_in}\">Go</button>")).await;

    let stored_bytes = || fs::metadata(daemon.home().join("state/pages")).unwrap().len();
    let (pid, usual, before) =
        (Pid::from_raw(daemon.pid() as i32), getrlimit(Resource::Fsize), stored_bytes());
    // Room for the start of one record.
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(before + 10), ..usual }).unwrap();
    ada.click(&page.ref_of("Go")).await.refused("unsupported").shows("The action was carried out, but");
    prlimit(pid, Resource::Fsize, usual).unwrap();

    // No call follows, so the daemon has to try again by itself.
    let is_stored = |key: &str| {
        let log = fs::read(daemon.home().join("state/pages")).unwrap();
        String::from_utf8_lossy(&log[before as usize..]).contains(key)
    };
    let keys = ["ada/cookies", "ada/http://", "tab/"];
    eventually("all of it is stored", async || keys.into_iter().all(is_stored)).await;
    restart(&mut daemon).await;
    ada.snapshot().await.shows("Cookie user=ada, local ada, session ada.");
}

#[tokio::test]
async fn a_database_that_outgrows_the_limit_is_dropped_with_a_note_and_alone() {
    let ada = Tester::start().await;
    let who = serve_who(&ada.site);
    run(&ada, "await put('user', 'ada'); await put('cache', 'x'.repeat(5 << 20), 'other'); finish()").await;
    park(&ada.daemon).await;
    ada.navigate(&who).await.shows("1 IndexedDB database of");
    wait_for(&ada, "Database ada,").await;

    run(&ada, "await put('cache', 'x'.repeat(5 << 20)); await put('user', 'bob'); finish()").await;
    end_all(ada.daemon.browsers(), Signal::KILL).await;
    ada.navigate(&ada.site.other_origin()).await.lacks("IndexedDB");
    ada.navigate(&who).await.shows("IndexedDB database").shows("did not come back");
    wait_for(&ada, "Database nobody,").await;
}

#[tokio::test]
async fn a_database_that_changed_and_was_not_read_is_not_put_back() {
    let ada = Tester::start().await;
    let who = serve_who(&ada.site);
    run(&ada, "await put('user', 'ada'); finish()").await;
    // The page is stuck from its write on, so nothing can be read through it.
    let stuck = "setTimeout(async () => { await put('user', 'bob'); report('written'); for (;;); }, 1500)";
    ada.goto(&format!("<script>{DATABASE};{stuck}</script>")).await;
    ada.site.expect(&["written"]).await;
    end_all(ada.daemon.browsers(), Signal::KILL).await;
    ada.navigate(&who).await.shows("1 IndexedDB database of");
    wait_for(&ada, "Database nobody,").await;
}

#[tokio::test]
async fn a_database_that_is_written_without_a_pause_survives_parking() {
    let ada = Tester::start().await;
    let who = serve_who(&ada.site);
    run(&ada, "await put('user', 'ada'); finish(); for (let beat = 0; ; beat++) await put('beat', beat)")
        .await;
    park(&ada.daemon).await;
    ada.navigate(&who).await.lacks("did not come back");
    wait_for(&ada, "Database ada,").await;
}

#[tokio::test]
async fn a_sign_in_is_stored_beside_a_flood_of_writes() {
    let mut daemon = Daemon::start().await;
    let ada = daemon.agent("ada", LOCAL).await;
    let who = serve_who(&daemon.site);
    let flood = |user| {
        format!(
            "let round = 0; const write = () => localStorage.big = sessionStorage.big = String(round++ % 10).repeat(1 << 20);
            for (let i = 0; i < 4; i++) write();
            setInterval(write, 100);
            setTimeout(() => {{ localStorage.user = sessionStorage.user = '{user}'; finish() }}, 300)"
        )
    };
    run(&ada, &flood("ada")).await;
    restart(&mut daemon).await;
    ada.navigate(&who).await.ok();
    wait_for(&ada, "local ada, session ada.").await;
    run(&ada, &flood("bob")).await;
    park(&daemon).await;
    ada.navigate(&who).await.lacks("local storage item");
    wait_for(&ada, "local bob, session bob.").await;
}

#[tokio::test]
async fn a_page_that_floods_its_storage_is_throttled_beside_another_agent_and_loses_nothing() {
    let daemon = Daemon::start().await;
    let (ada, bob) = (daemon.agent("ada", LOCAL).await, daemon.agent("bob", LOCAL).await);
    bob.goto("<h1>Quiet</h1>").await.ok();
    let quiet = daemon.renderers();
    let html = "<button onclick=\"localStorage.user = 'ada'; this.after('Saved')\">Save</button><script>
        let round = 0; setInterval(() => localStorage.big = String(round++ % 10).repeat(1 << 20), 100)</script>";
    let save = ada.goto(html).await.ref_of("Save");
    let stopped = || daemon.renderers().into_iter().find(Process::is_stopped);
    eventually("its renderer is stopped", async || {
        stopped().inspect(|process| assert!(!quiet.contains(process))).is_some()
    })
    .await;
    ada.click(&save).await.shows("Saved").lacks("reopened");
    park(&daemon).await;
    ada.navigate(&serve_who(&daemon.site)).await.lacks("local storage item");
    wait_for(&ada, "local ada,").await;
}

#[tokio::test]
async fn many_keys_all_come_back() {
    let mut daemon = Daemon::start().await;
    let ada = daemon.agent("ada", LOCAL).await;
    // With pauses, or a busy machine would have the page pass for hung.
    let write = "localStorage['k' + i] = i; if (i % 2000 == 0) await new Promise(next => setTimeout(next))";
    run(&ada, &format!("for (let i = 0; i < 60000; i++) {{ {write} }} finish()")).await;
    restart(&mut daemon).await;
    ada.goto("<script>document.write(`${localStorage.length} keys to ${localStorage.k59999}`)</script>")
        .await
        .shows("60000 keys to 59999");
}

fn state_file(ada: &Tester, mut origin: Value) -> String {
    let file = ada.daemon.scratch().join("state.json");
    origin["origin"] = ada.site.origin().into();
    fs::write(&file, json!({"origins": [origin]}).to_string()).unwrap();
    file.to_str().unwrap().to_owned()
}

#[tokio::test]
async fn an_import_past_the_quota_is_refused_and_one_that_just_fits_comes_back() {
    let ada = Tester::start().await;
    let item =
        |name: &str, units: usize| json!({"localStorage": [{"name": name, "value": "é".repeat(units - 1)}]});
    ada.daemon.cli(&["agents", "import", "ada", &state_file(&ada, item("a", 5 << 20))]).await;
    let refusal = ada.daemon.refused(&["agents", "import", "ada", &state_file(&ada, item("b", 2))]).await;
    assert!(refusal.contains("quota") && refusal.contains(&ada.site.origin()), "{refusal}");
    let page = "<script>document.write('Has ' + Object.keys(localStorage) + '.')</script>";
    ada.goto(page).await.shows("Has a.").lacks("did not come back");
}

#[tokio::test]
async fn a_site_opens_with_a_note_when_the_browser_refuses_its_database() {
    let ada = Tester::start().await;
    let table = json!({"name": "kv", "indexes": [], "records": [{"value": "a record without its key"}]});
    let origin = json!({
        "localStorage": [{"name": "user", "value": "ada"}],
        "indexedDB": [{"name": "app", "version": 1, "stores": [table]}],
    });
    ada.daemon.cli(&["agents", "import", "ada", &state_file(&ada, origin)]).await;
    ada.navigate(&serve_who(&ada.site)).await.ok().shows("the browser did not take it");
    wait_for(&ada, "Database nobody, local ada,").await;
}
