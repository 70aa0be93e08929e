//! Where an address, a redirect, a link, a frame or a popup may take a tab.

use axum::response::Redirect;
use serde_json::json;
use tabherd_tests::{Daemon, LOCAL, PUBLIC_NAMES, Site, eventually};

fn redirect(site: &Site, path: &str, to: String) -> String {
    site.route(path, move |_| std::future::ready(Redirect::temporary(&to)))
}

#[tokio::test]
async fn no_page_leads_to_a_private_address_that_was_not_granted() {
    let (daemon, intranet) = (Daemon::start().await, Site::start().await);
    let ada = daemon.agent("ada", &["--site", &daemon.site.origin()]).await;
    let inside = intranet.page("<h1>Payroll</h1>");
    redirect(&daemon.site, "/hop", inside.clone());
    daemon.site.page_at("/refresh", &format!("<meta http-equiv=refresh content='0;url={inside}'>"));
    let page = format!(
        r#"<a href={inside}>Link</a> <a href=/hop>Redirect</a> <a href={inside} target=_blank>Window</a>
        <a href=/hop target=_blank>Detour</a>
        <button onclick="location = '{inside}'">Script</button>
        <button onclick="window.open().location = '{inside}'">Blank</button>
        <button onclick="frame('{inside}')">Frame</button> <button onclick="frame('/refresh')">Refresh</button>
        <script>const frame = src => document.body.append(Object.assign(document.createElement('iframe'), {{src}}))</script>"#
    );
    let page = ada.goto(&page).await;
    for way in ["Link", "Redirect", "Window", "Detour", "Script", "Blank", "Frame", "Refresh"] {
        let mut told = ada.click(&page.ref_of(way)).await.ok().text;
        eventually(&format!("{way} is blocked with a note"), async || {
            told += &ada.snapshot().await.shows("Detour").lacks("Payroll").text;
            told.lines().any(|line| line.starts_with("note: blocked") && line.contains(&inside))
        })
        .await;
    }
    assert!(intranet.requests().is_empty());
    daemon.allow(&ada, ada.navigate(&inside).await, "site").await.shows("Payroll");
}

#[tokio::test]
async fn a_prefetched_page_is_ruled_on_before_it_is_read() {
    let (daemon, intranet) = (Daemon::start().await, Site::start().await);
    let ada = daemon.agent("ada", &["--site", &daemon.site.origin()]).await;
    let inside = intranet.page_at("/inside", "<h1>Payroll</h1>");
    let rules = json!({"prefetch": [{"source": "list", "urls": [inside]}]});
    let page =
        ada.goto(&format!("<script type=speculationrules>{rules}</script><a href={inside}>Onward</a>")).await;
    intranet.wait_for("/inside").await;
    ada.click(&page.ref_of("Onward")).await.ok().shows("note: blocked").lacks("Payroll");
    assert_eq!(ada.snapshot().await.shows("Onward").header("url"), page.header("url"));
}

#[tokio::test]
async fn the_redirect_of_a_typed_address_is_held_before_it_leaves() {
    let (daemon, other) = (Daemon::start().await, Site::start().await);
    let ada = daemon.agent("ada", &["--site", &daemon.site.origin()]).await;
    let hop = redirect(&daemon.site, "/hop", other.page("<h1>Arrived</h1>"));
    ada.goto("<h1>Start</h1>").await;
    daemon.deny(&ada, ada.navigate(&hop).await, "site").await;
    ada.snapshot().await.shows("Start");
    let pending = ada.navigate(&hop).await;
    assert!(other.requests().is_empty());
    daemon.allow(&ada, pending, "site").await.shows("Arrived");
    assert_eq!(daemon.site.hits("/hop").len(), 2);
}

#[tokio::test]
async fn a_link_to_a_public_site_is_followed_unless_that_is_off_or_the_profile_is_signed_in_there() {
    let daemon = Daemon::with_settings(&[PUBLIC_NAMES]).await;
    let ada = daemon.agent("ada", &["--site", &daemon.site.origin()]).await;
    let (news, bank) =
        (daemon.site.origin_named("news.example.com"), daemon.site.origin_named("bank.example.net"));
    daemon.site.page_at("/front", "<h1>Front page</h1>");
    let links = format!("<a href={news}/front>News</a> <a href={bank}/front>Bank</a>");
    let follow = async |name| ada.click(&ada.goto(&links).await.ref_of(name)).await.ok();
    let state = daemon.scratch().join("state.json");
    let cookie = json!({"name": "session", "value": "1", "domain": "bank.example.net"});
    std::fs::write(&state, json!({"cookies": [cookie]}).to_string()).unwrap();
    daemon.cli(&["agents", "import", "ada", state.to_str().unwrap()]).await;

    follow("News").await.shows("Front page");
    follow("Bank").await.shows("signed in there");
    daemon.cli(&["settings", "set", "browser.follow_links", "false"]).await;
    follow("News").await.shows("blocked the way");
    assert_eq!(daemon.site.hits("/front").len(), 1);
}

#[tokio::test]
async fn an_action_in_a_frame_is_judged_by_the_frame_s_origin() {
    let daemon = Daemon::start().await;
    let (tested, real) = (daemon.site.origin(), daemon.site.other_origin());
    let ada = daemon.agent("ada", &["--test-site", &tested, "--site", &real]).await;
    daemon.site.page_at("/widget", r#"<button onclick="report('paid')">Pay</button>"#);
    let page = ada.with_frames(ada.goto(&format!("<iframe src={real}/widget></iframe>")), &["Pay"]).await;
    let pending = ada.click(&page.ref_of("Pay")).await;
    assert_eq!(daemon.gate(&pending, "action").await["url"], format!("{real}/widget"));
    daemon.allow(&ada, pending, "action").await.ok();
    daemon.site.expect(&["paid"]).await;
}

#[tokio::test]
async fn no_grant_opens_the_daemon_or_what_is_not_a_web_page() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", LOCAL).await;
    let (own, file) = (format!("{}/healthz", daemon.url()), daemon.scratch().join("note.txt"));
    std::fs::write(&file, "private").unwrap();
    let hop = redirect(&daemon.site, "/hop", own.clone());
    for url in
        [own, hop, format!("file://{}", file.display()), "data:text/html,hello".into(), "javascript:1".into()]
    {
        ada.navigate(&url).await.refused("site_blocked");
    }
    assert_eq!(daemon.list("approvals").await.len(), 0);
}
