//! The rarer kinds of storage: private files, caches, keys and named buckets, and the storage of frames.

use axum::http::header::CONTENT_TYPE;
use rustix::process::Signal;
use tabherd_tests::{Daemon, GRANTED, LOCAL, Site, Tester};

use crate::checkpoints::{end_all, wait_for};
use crate::storage::{DATABASE, both_browsers, park, restart, run, serve_script, serve_who};

#[tokio::test]
async fn a_key_that_cannot_be_saved_is_named_though_its_site_sends_the_tab_elsewhere() {
    let ada = Tester::start().await;
    let key = "await crypto.subtle.generateKey({name: 'AES-GCM', length: 128}, false, ['encrypt'])";
    run(&ada, &format!("await put('key', {key}); finish()")).await;
    end_all(ada.daemon.browsers(), Signal::KILL).await;
    let away = format!("<script>location.replace('{}')</script>", ada.site.other_origin());
    ada.goto(&away).await.shows("Not found").shows("1 IndexedDB value of").shows("CryptoKey");
}

const FILES: &str = "
const root = await navigator.storage.getDirectory();
async function write(folder, name, data) {
  const stream = await (await folder.getFileHandle(name, {create: true})).createWritable();
  await stream.write(data);
  await stream.close();
}";

/// Serves `/files`, which shows each private file with the start of its text.
fn serve_files(site: &Site) -> String {
    let list = "async function list(folder) {
          const each = async ([name, it]) => `${name}=${it.kind == 'file' ? await (await it.getFile()).slice(0, 9).text() : `(${await list(it)})`}`;
          return (await Promise.all((await Array.fromAsync(folder)).map(each))).sort().join(' ');
        }
        navigator.storage.getDirectory().then(list).then(files => shown.textContent = `Files: ${files}.`)";
    site.page_at("/files", &format!("<p id=shown></p><script>{list}</script>"))
}

#[tokio::test]
async fn private_files_come_back_as_they_were_last_left() {
    both_browsers(async |mut daemon, ada| {
        let site = daemon.site.clone();
        let files = serve_files(&site);
        site.page_at("/finished", "Finished");
        let in_place = "navigator.storage.getDirectory().then(async root => {
            const file = await (await root.getFileHandle('user')).createSyncAccessHandle();
            file.write(new TextEncoder().encode('bob')); postMessage(0) })";
        serve_script(&site, "/worker.js", in_place);
        let away = site.other_origin();
        for (script, expected) in [
            (
                "await write(root, 'user', 'ada'); await write(await root.getDirectoryHandle('out', {create: true}), 'é', 'draft'); finish()",
                "out=(é=draft) user=ada",
            ),
            ("new Worker('/worker.js').onmessage = finish", "out=(é=draft) user=bob"),
            (&format!("await root.removeEntry('user'); location = '{away}/finished'"), "out=(é=draft)"),
        ] {
            run(&ada, &format!("{FILES};{script}")).await;
            restart(&mut daemon).await;
            ada.navigate(&files).await.lacks("did not come back");
            wait_for(&ada, &format!("Files: {expected}.")).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_private_file_past_the_limit_is_dropped_with_its_journal_and_a_note() {
    let ada = Tester::start().await;
    let small = "await write(root, 'user', 'ada'); await write(root, 'db', 'old'); finish()";
    run(&ada, &format!("{FILES};{small}")).await;
    run(&ada, &format!("{FILES}; await write(root, 'db-wal', new Uint8Array(17 << 20)); finish()")).await;
    park(&ada.daemon).await;
    ada.navigate(&serve_files(&ada.site)).await.shows("1 OPFS item of").shows("did not come back");
    wait_for(&ada, "Files: user=ada.").await;
}

#[tokio::test]
async fn a_sign_in_that_a_service_worker_keeps_in_a_cache_comes_back_until_it_is_ended() {
    both_browsers(async |mut daemon, _| {
        let (ada, site) = (daemon.agent("eve", GRANTED).await, daemon.site.clone());
        let who = site.page_at("/who", "No worker.");
        site.route("/app.css", async |_| ([(CONTENT_TYPE, "text/css")], "p {}"));
        let worker = "export {}; oninstall = e => e.waitUntil(caches.open('assets').then(it => it.add('/app.css')));
            onfetch = e => { if (e.request.url.endsWith('/who')) e.respondWith(caches.match('/user').then(it => it ?? new Response('Nobody.'))) }";
        serve_script(&site, "/service.js", worker);
        for (script, shown) in [
            (
                "await (await caches.open('me')).put('/user', new Response('Ada.'));
                navigator.serviceWorker.register('/service.js', {type: 'module'}); await navigator.serviceWorker.ready",
                "Ada.",
            ),
            ("await (await caches.open('me')).delete('/user')", "Nobody."),
            ("await (await navigator.serviceWorker.ready).unregister()", "No worker."),
        ] {
            run(&ada, &format!("{script}; finish()")).await;
            restart(&mut daemon).await;
            ada.navigate(&who).await.shows(shown).lacks("did not come back");
        }
    })
    .await;
}

#[tokio::test]
async fn a_key_that_can_be_exported_comes_back() {
    let ada = Tester::start().await;
    let key = "await crypto.subtle.importKey('raw', new Uint8Array(16).fill(7), {name: 'HMAC', hash: 'SHA-256'}, true, ['sign'])";
    run(&ada, &format!("await put('keys', {{main: {key}}}); finish()")).await;
    end_all(ada.daemon.browsers(), Signal::KILL).await;
    let check = "const bytes = await crypto.subtle.exportKey('raw', (await get('keys')).main);
        if (new Uint8Array(bytes)[15] == 7) finish()";
    run(&ada, check).await;
}

#[tokio::test]
async fn another_site_s_frame_gets_back_what_it_stored_under_that_site_only() {
    both_browsers(async |mut daemon, ada| {
        let site = daemon.site.clone();
        serve_who(&site);
        let (who, widget) = (site.other_origin() + "/who", site.other_origin() + "/widget");
        site.route("/out", async |_| [("clear-site-data", "\"storage\"")]);
        let sign_in = "localStorage.user = sessionStorage.user = 'ada'; put('user', 'ada')";
        for (script, shown) in [
            (sign_in, "Database ada, local ada, session ada."),
            ("fetch('/out')", "Database nobody, local nobody, session nobody."),
        ] {
            site.page_at(
                "/widget",
                &format!("<script>{DATABASE};{script}.then(() => parent.postMessage(0, '*'))</script>"),
            );
            run(&ada, &format!("onmessage = finish; shown.innerHTML = '<iframe src={widget}></iframe>'"))
                .await;
            restart(&mut daemon).await;
            ada.goto(&format!("<iframe src={who}></iframe>")).await.lacks("did not come back");
            wait_for(&ada, shown).await;
            ada.navigate(&who).await.ok();
            wait_for(&ada, "Database nobody, local nobody, session nobody.").await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_site_s_own_frame_inside_another_site_s_gets_back_what_it_stored_there_only() {
    both_browsers(async |mut daemon, ada| {
        let site = daemon.site.clone();
        let (who, outer) = (serve_who(&site), site.other_origin() + "/outer");
        site.route("/out", async |_| [("clear-site-data", "\"storage\"")]);
        let nested = format!("<iframe src={outer}></iframe>");
        run(&ada, "localStorage.user = 'top'; finish()").await;
        for (script, shown) in [
            (
                "localStorage.user = sessionStorage.user = 'ada'; put('user', 'ada')",
                "Database ada, local ada, session ada.",
            ),
            ("fetch('/out')", "Database nobody, local nobody, session nobody."),
        ] {
            let inner = format!("<script>{DATABASE};{script}.then(() => top.postMessage(0, '*'))</script>");
            site.page_at("/outer", &format!("<iframe src={}></iframe>", site.page(&inner)));
            run(&ada, &format!("onmessage = finish; shown.innerHTML = '{nested}'")).await;
            restart(&mut daemon).await;
            site.page_at("/outer", &format!("<iframe src={who}></iframe>"));
            ada.goto(&nested).await.lacks("did not come back");
            wait_for(&ada, shown).await;
            ada.navigate(&who).await.ok();
            wait_for(&ada, "Database nobody, local top, session nobody.").await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_named_bucket_comes_back_as_it_was_last_left() {
    let mut daemon = Daemon::start().await;
    let ada = daemon.agent("ada", LOCAL).await;
    let open = format!(
        "{FILES}; const bucket = await navigator.storageBuckets.open('drafts'), folder = await bucket.getDirectory();
        const opening = bucket.indexedDB.open('app');
        opening.onupgradeneeded = () => opening.result.createObjectStore('kv');
        const database = await done(opening), cache = await bucket.caches.open('mail');
        const store = () => database.transaction('kv', 'readwrite').objectStore('kv');
        const set = user => done(store().put(user, 'user').transaction)"
    );
    let read = "[await done(store().get('user')), await (await cache.match('/draft'))?.text(),
        await (await (await folder.getFileHandle('note', {create: true})).getFile()).text(), (await indexedDB.databases()).length]";
    let reader = format!(
        "<p id=shown></p><script type=module>{DATABASE};{open};shown.textContent = `Has ${{{read}}}.`</script>"
    );
    for (script, shown) in [
        (
            "await set('ada'); await cache.put('/draft', new Response('hello')); await write(folder, 'note', 'one')",
            "Has ada,hello,one,0.",
        ),
        ("await set('bob')", "Has bob,hello,one,0."),
        ("await write(folder, 'note', 'two')", "Has bob,hello,two,0."),
        ("database.close(); await navigator.storageBuckets.delete('drafts')", "Has ,,,0."),
    ] {
        run(&ada, &format!("{open};{script}; finish()")).await;
        restart(&mut daemon).await;
        ada.goto(&reader).await.lacks("did not come back");
        wait_for(&ada, shown).await;
    }
}

#[tokio::test]
async fn a_file_that_a_service_worker_writes_with_no_page_of_its_origin_open_comes_back() {
    let mut daemon = Daemon::start().await;
    let (ada, site) = (daemon.agent("ada", LOCAL).await, daemon.site.clone());
    let (files, away) = (serve_files(&site), site.other_origin() + "/away");
    site.page_at("/away", "Away");
    let worker = format!(
        "onmessage = e => e.waitUntil((async () => {{ {FILES};
          while (await (await fetch('/signal', {{cache: 'no-store'}})).text() != 'go') await new Promise(next => setTimeout(next, 50));
          await new Response('bob').body.pipeTo(await (await root.getFileHandle('user')).createWritable());
          await fetch('/written') }})())"
    );
    serve_script(&site, "/service.js", &worker);
    site.route("/signal", async |_| "wait");
    let start = "navigator.serviceWorker.register('/service.js'); (await navigator.serviceWorker.ready).active.postMessage(0)";
    run(
        &ada,
        &format!(
            "{FILES}; await write(root, 'user', 'ada'); await write(root, 'kept', 'tea'); {start}; finish()"
        ),
    )
    .await;
    ada.navigate(&away).await.shows("Away");
    site.route("/signal", async |_| "go");
    site.wait_for("/written").await;
    ada.snapshot().await.ok();
    restart(&mut daemon).await;
    ada.navigate(&files).await.lacks("did not come back");
    wait_for(&ada, "Files: kept=tea user=bob.").await;
}
