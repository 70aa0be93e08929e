//! A GET request that needed a yes is sent once for it.

use axum::response::Redirect;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, Reply};

const LINK: &str = r#"<a href="/pay?id=7&token=abc123def456">Pay invoice</a>"#;

/// Opens a page with `html`, and has a click on "Pay invoice" allowed.
async fn pay(daemon: &Daemon, html: &str) -> (Agent, Reply) {
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada.with_frames(ada.goto(&format!("<h1>Invoices</h1>{html}")), &["Pay invoice"]).await;
    let paid = daemon.allow(&ada, ada.click(&page.ref_of("Pay invoice")).await, "action").await.ok();
    (ada, paid)
}

async fn go(agent: &Agent, way: &str) -> Reply {
    agent.call("browser_navigate", json!({"go": way})).await
}

#[tokio::test]
async fn a_tab_is_reopened_at_the_page_before_an_approved_get() {
    let mut daemon = Daemon::start().await;
    daemon.site.page_at("/pay", "<h1>Sent</h1>");
    daemon
        .site
        .route("/old", async |seen| Redirect::permanent(&format!("/pay?{}", seen.uri.query().unwrap())));
    let ways = [
        LINK,
        "<form action=/pay><input name=to value=bob><input name=sum value=50><button>Pay invoice</button></form>",
        r#"<button onclick="location = '/pay'">Pay invoice</button>"#,
        r#"<a href="/old?id=8">Pay invoice</a>"#,
        r#"<a href="/pay?id=9" onclick="fetch('/count', {method: 'POST'})">Pay invoice</a>"#,
    ];
    let mut agents = Vec::new();
    for html in ways {
        let (ada, paid) = pay(&daemon, html).await;
        paid.shows("Sent");
        agents.push(ada);
    }
    daemon.crash().await;
    daemon.serve().await;
    for ada in &agents {
        ada.snapshot().await.shows("Invoices").shows("without sending its approved request again");
    }
    assert_eq!(daemon.site.hits("/pay").len(), ways.len());
}

#[tokio::test]
async fn a_popup_is_not_reopened_at_its_approved_get() {
    let daemon = Daemon::start().await;
    daemon.site.page_at("/pay", "<h1>Sent</h1>");
    let (ada, paid) = pay(&daemon, &LINK.replace("<a ", "<a target=_blank ")).await;
    paid.shows("opened tab t2");
    daemon.park().await;
    ada.call("browser_snapshot", json!({"tab": "t2"})).await.shows("Invoices");
    assert_eq!(daemon.site.hits("/pay").len(), 1);
}

#[tokio::test]
async fn the_page_that_shows_a_result_is_reopened_as_any_other() {
    let daemon = Daemon::start().await;
    daemon.site.page_at("/list", "<h1>Paid</h1>");
    daemon.site.route("/pay", async |_| Redirect::to("/list?paid=7"));
    let posting = r#"<button onclick="fetch('/post', {method: 'POST'}).then(() => location = '/list?id=7')">Pay invoice</button>"#;
    let agents = [pay(&daemon, LINK).await.0, pay(&daemon, posting).await.0];
    daemon.park().await;
    for ada in &agents {
        ada.snapshot().await.shows("Paid").lacks("approved request");
    }
    assert_eq!(daemon.site.hits("/pay").len(), 1);
}

#[tokio::test]
async fn neither_reload_nor_back_nor_forward_repeats_an_approved_get() {
    let daemon = Daemon::start().await;
    daemon.site.page_at("/pay", "<h1>Sent</h1><a href=/help>Help</a>");
    daemon.site.page_at("/help", "<h1>Questions</h1>");
    let (ada, paid) = pay(&daemon, LINK).await;
    ada.click(&paid.ref_of("Help")).await.shows("Questions");
    go(&ada, "back").await.shows("Invoices").shows("skipped");
    go(&ada, "forward").await.shows("Questions").shows("skipped");
    assert_eq!(daemon.site.hits("/pay").len(), 1);

    let page = go(&ada, "back").await;
    daemon.allow(&ada, ada.click(&page.ref_of("Pay invoice")).await, "action").await.shows("Sent");
    go(&ada, "reload").await.shows("Invoices").shows("was not sent again");
    assert_eq!(daemon.site.hits("/pay").len(), 2);
}

#[tokio::test]
async fn repeating_an_approved_get_by_script_or_by_address_asks_again() {
    let daemon = Daemon::start().await;
    let refresh = r#"<h1>Sent</h1><button onclick="location.reload()">Refresh</button>"#;
    daemon.site.page_at("/pay", refresh);
    let (ada, paid) = pay(&daemon, LINK).await;
    let pending = ada.click(&paid.ref_of("Refresh")).await.shows("allowed once already");
    daemon.deny(&ada, pending, "request").await;
    daemon.deny(&ada, ada.navigate(paid.header("url")).await, "request").await;
    assert_eq!(daemon.site.hits("/pay").len(), 1);
    daemon.allow(&ada, ada.navigate(paid.header("url")).await, "request").await.shows("Sent");
    assert_eq!(daemon.site.hits("/pay").len(), 2);
}

#[tokio::test]
async fn going_back_in_a_frame_does_not_repeat_its_approved_get() {
    let daemon = Daemon::start().await;
    daemon.site.page_at("/pay", "<h1>Sent</h1><a href=/help>Help</a>");
    daemon.site.page_at("/help", "<h1>Questions</h1>");
    let (ada, paid) = pay(&daemon, &format!("<iframe src={}></iframe>", daemon.site.page(LINK))).await;
    ada.click(&paid.ref_of("Help")).await.shows("Questions");
    daemon.deny(&ada, go(&ada, "back").await, "request").await;
    assert_eq!(daemon.site.hits("/pay").len(), 1);
}
