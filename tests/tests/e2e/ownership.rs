//! Whose a tab is, how many a thread may have, and how much it may ask for.

use futures::future::join_all;
use serde_json::json;
use tabherd_tests::{Daemon, LOCAL, Shop, Tester};

#[tokio::test]
async fn another_thread_s_tab_is_as_unknown_as_one_that_never_was() {
    let ada = Tester::start().await;
    let page = ada.goto(r#"<button onclick="report('clicked')">Private</button>"#).await;
    // Even a second thread of the same agent has tabs of its own.
    for name in ["bob", "ada"] {
        let other = ada.daemon.agent(name, LOCAL).await;
        other.goto("<h1>Mine</h1>").await;
        for (tool, key, mut arguments) in [
            ("browser_snapshot", "tab", json!({})),
            ("browser_screenshot", "tab", json!({})),
            ("browser_close", "tab", json!({})),
            ("browser_click", "tab", json!({"ref": page.ref_of("Private")})),
            ("browser_tabs", "select", json!({})),
        ] {
            arguments[key] = json!("t999");
            let unknown = other.call(tool, arguments.clone()).await.refused("not_found");
            arguments[key] = json!(page.header("tab"));
            assert_eq!(other.call(tool, arguments).await.text, unknown.text);
        }
        other.call("browser_tabs", json!({})).await.ok().lacks(page.header("url"));
    }
    ada.snapshot().await.shows("Private");
    assert_eq!(ada.site.reports(), [""; 0]);
}

#[tokio::test]
async fn sign_ins_belong_to_the_agent() {
    let ada = Tester::start().await;
    let shop = Shop::on(&ada.site);
    shop.sign_in(&ada, "ada").await;
    ada.daemon.agent("ada", LOCAL).await.navigate(&shop.url()).await.shows("Welcome, ada.");
    ada.daemon.agent("bob", LOCAL).await.navigate(&shop.url()).await.shows("Signed out");
}

#[tokio::test]
async fn the_tab_limit_holds_in_a_race_and_closing_makes_room() {
    let ada = Tester::start().await;
    let open = json!({"url": ada.site.page("<h1>One of many</h1>")});
    let replies = join_all((0..8).map(|_| ada.call("browser_open", open.clone()))).await;
    let (refused, opened): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.is_error);
    assert_eq!(opened.len(), 3);
    refused.into_iter().for_each(|reply| drop(reply.refused("tab_limit").shows(opened[0].header("tab"))));
    ada.call("browser_close", json!({"tab": opened[0].header("tab")})).await.ok();
    ada.call("browser_open", open).await.ok();
}

#[tokio::test]
async fn one_popup_may_pass_the_limit_and_the_next_is_closed() {
    let daemon = Daemon::with_settings(&[("browser.max_tabs", "1")]).await;
    let ada = daemon.agent("ada", LOCAL).await;
    daemon.site.page_at("/popup", "<h1>Popup</h1>");
    let link = ada.goto("<a href=/popup target=_blank>More</a>").await.ref_of("More");
    ada.click(&link).await.shows("opened tab");
    ada.click(&link).await.shows("no room for another tab");
    assert_eq!(daemon.tab_states().await, ["live", "live"]);
}

#[tokio::test]
async fn a_project_s_switch_ends_its_calls_gates_and_tabs_and_no_other_s() {
    let bob = Tester::start().await;
    let (daemon, slow) = (&bob.daemon, bob.site.hanging("/slow"));
    let ada = daemon.agent("ada2", &["--project", "shop", "--site", "local"]).await;
    bob.goto("<h1>Still here</h1>").await;
    let pending = ada.click(&ada.goto("<button>Pay</button>").await.ref_of("Pay")).await;
    daemon.gate(&pending, "action").await;
    let switch_off = async {
        daemon.site.wait_for("/slow").await;
        daemon.cli(&["settings", "set", "projects.shop.browser", "false"]).await;
    };
    tokio::join!(ada.call("browser_open", json!({"url": slow})), switch_off).0.refused("not_allowed");
    daemon.wait_for_tabs(&["live"]).await;
    daemon.refused(&["approvals", "allow", pending.header("approval")]).await;
    bob.snapshot().await.shows("Still here");

    daemon.cli(&["settings", "set", "projects.shop.browser", "true"]).await;
    ada.goto("<h1>Back</h1>").await;
}

#[tokio::test]
async fn broken_settings_refuse_calls_and_close_nothing() {
    let ada = Tester::start().await;
    let field = ada.goto("<input aria-label=Draft>").await.ref_of("Draft");
    ada.fill(&field, "unsaved").await.ok();
    let settings = std::fs::read(ada.daemon.settings_file()).unwrap();
    std::fs::write(ada.daemon.settings_file(), "[browser").unwrap();
    tabherd_tests::eventually("calls are refused", async || {
        ada.snapshot().await.code() == Some("not_allowed")
    })
    .await;
    std::fs::write(ada.daemon.settings_file(), settings).unwrap();
    tabherd_tests::eventually("calls work again", async || !ada.snapshot().await.is_error).await;
    ada.snapshot().await.shows("unsaved");
}

#[tokio::test]
async fn a_thread_with_too_many_calls_in_flight_is_told_and_costs_others_nothing() {
    let bob = Tester::start().await;
    let ada = bob.daemon.stdio_agent(LOCAL).await;
    ada.goto("<h1>Here</h1>").await;
    let waits =
        (0..300).map(|_| Box::pin(ada.call("browser_wait", json!({"text": "Never", "timeout_ms": 45_000}))));
    let (first, _, _in_flight) = futures::future::select_all(waits).await;
    first.refused("busy").shows("Retry");
    bob.goto("<h1>Served</h1>").await.shows("Served");
}
