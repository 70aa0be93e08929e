//! The farm's steps for a whole suite: captures, set-up, mocks, clean-up, races and the app's server.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use tabherd_tests::{Daemon, ExampleShop, ReservedPort, Site};

use crate::farm::{ended, farm};
use crate::farm_checks::judge;

#[tokio::test]
async fn values_are_captured_and_stay_text() {
    let daemon = Daemon::start().await;
    daemon.site.page_at("/", "<p data-testid=said>Ticket A&amp;B #7 is open</p><a href=/next/42>More</a>");
    daemon
        .site
        .page_at("/show", "<script>document.write(new URLSearchParams(location.search).get('id'))</script>");
    daemon.site.route("/api", async |_| r#"{"items": [{"id": 31}], "token": "abcdef123"}"#);
    let lines = r#"
        + agents = ["a", "b"], steps = [{ capture = "id", from.test_id = "said", pattern = "Ticket * is open" }, { as = "b", open = "/show?id=${id}" }], expect = "A&B #7"
        + steps = [{ capture = "to", from = "More", attribute = "href" }, { use = "say", with.what = "`${to}'" }]
        + steps = [{ request = "POST /api", json = { n = 1, who = "\"${unique}" } }, { capture = "id", from.json = "items.0.id" }, { open = "/show?id=${id}" }], expect = "31"
        - steps = [{ request = "/api" }, { capture = "token", from.json = "token" }], expect = "${token}" => show "[secret]"
        - steps = [{ request = "DELETE /nowhere" }] => status 404
        - steps = [{ capture = "id", from.test_id = "said", pattern = "Order *" }] => nothing to capture"#;
    judge(&daemon, "[define.say]\nparams = 'what'\nsteps = [{ script = 'report(vars.what)' }]", lines, &[])
        .await;
    assert_eq!(daemon.site.reports(), ["`/next/42'"]);
}

#[tokio::test]
async fn a_test_site_takes_mocks_and_a_clock_and_no_other_site_does() {
    let daemon = Daemon::start().await;
    daemon.site.route("/price", async |_| r#"{"sum": 1}"#);
    daemon.site.page_at(
        "/",
        "<p id=p></p><script>
           document.write(new Date().toLocaleString('sv'), ' ', innerWidth, matchMedia('(prefers-color-scheme: dark)').matches ? ' dark' : '');
           fetch('/price').then(it => it.json()).then(it => p.append(`Sum ${it.sum}`), () => p.append('Down'))</script>",
    );
    let lines = r#"
        + steps = [{ mock = "GET /price", json.sum = 9 }, { expect = "Sum 9" }, { unmock = "/price" }, { go = "reload" }], expect = "Sum 1"
        + steps = [{ mock = "/price", abort = true }], expect = "Down"
        + viewport = "700x500", steps = [{ emulate = { timezone = "Asia/Tokyo", color_scheme = "dark" } }, { clock = 2031-02-03T04:05:06Z }], expect = "2031-02-03 13:05:06 700 dark""#;
    judge(&daemon, "", lines, &[]).await;

    let lines = r#"
        - steps = [{ mock = "/price", json.sum = 9 }], expect = "Sum 9" => only on test sites
        - steps = [{ clock = 2031-02-03T04:05:06Z }], expect = "2031" => only on test sites
        - steps = [{ script = "report(1)" }] => only on test sites
        - steps = [{ request = "POST /price" }] => --test-site"#;
    judge(&daemon, "", lines, &["--site", "local"]).await;
    assert!(daemon.site.reports().is_empty());
}

#[tokio::test]
async fn rows_upload_their_files_and_after_is_taken_even_on_failure() {
    let daemon = Daemon::start().await;
    daemon.site.page_at(
        "/",
        "<input type=file multiple aria-label=Files onchange='p.append([...files].map(it => it.name))'><p id=p></p>
         <button onclick='report(`cleared`)'>Clear</button>",
    );
    for (name, text) in [
        ("a.txt", "a"),
        ("b.txt", "b"),
        ("rows.csv", "\u{feff}second;sees\r\nb.txt;a.txt,b.txt\r\nb.txt;c\r\n"),
    ] {
        fs::write(daemon.scratch().join(name), text).unwrap();
    }
    let text = r#"timeout = "1s"
        rows = "rows.csv"
        steps = [{ upload = "Files", file = ["a.txt", "${second}"] }]
        expect = { element = "paragraph", texts = "${sees}" }
        after = [{ click = "Missing" }, { click = "Clear" }]"#;
    let finished = farm(&daemon, text, &["--folder", "."]).await;
    ended(&finished, 1, "shop.toml:6: click \"Missing\"");
    ended(&finished, 1, "shop.toml:5: expect paragraph with texts [\"c\"]");
    assert_eq!(daemon.site.reports(), ["cleared"; 2]);
}

#[tokio::test]
async fn buyers_race_for_the_last_item() {
    let daemon = Daemon::start().await;
    for (path, stock) in [("/one", 1), ("/two", 2)] {
        // Nobody is answered until all have asked, so they must ask at the same time.
        let (sold, all) = (AtomicUsize::new(0), std::sync::Arc::new(tokio::sync::Barrier::new(3)));
        daemon.site.route(path, move |_| {
            let (is_served, all) = (sold.fetch_add(1, Ordering::Relaxed) < stock, all.clone());
            async move {
                all.wait().await;
                Site::html(if is_served { "Yours" } else { "Sold out" })
            }
        });
    }
    daemon.site.page_at("/", "<a href=/one>Mug</a> <a href=/two>Tray</a>");
    let race = |item| {
        format!(
            "timeout = '1s'\nagents = 3
             steps = [{{ together = [{{ click = '{item}' }}, {{ expect = 'Yours' }}], succeed = 1, otherwise = 'Sold out' }}]"
        )
    };
    ended(&farm(&daemon, &race("Mug"), &[]).await, 0, "1 passed");
    ended(&farm(&daemon, &race("Tray"), &[]).await, 1, "2 of 3 succeeded");
    ended(&farm(&daemon, &race("Vase"), &[]).await, 1, "has no \"Vase\"");
}

#[tokio::test]
async fn the_apps_server_is_started_and_ended() {
    let daemon = Daemon::start().await;
    let port = ReservedPort::pick();
    let text = format!("[[scenario]]\nurl = 'http://127.0.0.1:{port}'\nexpect = 'Teapot'");
    let serve = format!("python3 '{}/shop.py' {port} & wait", ExampleShop::FOLDER);
    ended(&farm(&daemon, &text, &["--start", &serve]).await, 0, "1 passed");
    assert!(std::net::TcpStream::connect(("127.0.0.1", port.number())).is_err());
    ended(&farm(&daemon, &text, &["--start", "echo no database; exit 3"]).await, 1, "no database");
    ended(&farm(&daemon, "expect = 'a'", &["--start", "true"]).await, 1, "answers already");
}
