//! A person takes a tab, or is handed one.

use serde_json::json;
use tabherd_tests::{Daemon, GRANTED, Tester, eventually};

#[tokio::test]
async fn a_take_over_drops_queued_calls_and_lasts_until_it_is_resumed() {
    let mut daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada.goto(r#"<button onclick="report('clicked')">Private</button>"#).await;
    let (tab, button) = (page.header("tab"), page.ref_of("Private"));
    let click = json!({"action": "click", "ref": button});
    let steps = json!({"steps": [click, {"action": "wait", "timeout_ms": 40_000}, click]});
    let queued = async {
        daemon.site.expect(&["clicked"]).await;
        let take_over = async {
            // By the time that a later call has answered, the click is in the tab's queue.
            ada.call("browser_tabs", json!({})).await;
            daemon.cli(&["tabs", "take-over", tab]).await;
        };
        tokio::join!(ada.click(&button), take_over).0
    };
    let replies = tokio::join!(ada.call("browser_batch", steps), queued);
    replies.0.refused("human_control");
    replies.1.refused("human_control");
    for tool in ["browser_snapshot", "browser_screenshot", "browser_logs", "browser_close"] {
        ada.call(tool, json!({})).await.refused("human_control").lacks("Private");
    }

    daemon.crash().await;
    daemon.serve().await;
    ada.snapshot().await.refused("human_control");
    daemon.cli(&["tabs", "resume", tab]).await;
    ada.snapshot().await.shows("Private").shows("a person had this tab");
    daemon.site.expect(&["clicked"]).await;
}

#[tokio::test]
async fn stop_holds_all_of_a_thread_s_browsing_and_withdraws_its_gate() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let first = ada.goto("<h1>First</h1>").await;
    let open = json!({"url": daemon.site.page("<button>Pay</button>")});
    let pending = ada.click(&ada.call("browser_open", open.clone()).await.ref_of("Pay")).await;
    daemon.cli(&["tabs", "stop", first.header("tab")]).await;
    assert_eq!(daemon.tab_states().await, ["stopped", "stopped"]);
    ada.call("browser_open", open).await.refused("human_control");
    ada.wait_for_gate(&pending).await.refused("denied");
    daemon.cli(&["tabs", "resume", first.header("tab")]).await;
    ada.snapshot().await.shows("Pay");
}

#[tokio::test]
async fn a_stop_needs_no_tab_and_outlasts_tabs_and_crashes() {
    let mut daemon = Daemon::start().await;
    let (ada, bob) = (daemon.agent("ada", GRANTED).await, daemon.agent("bob", GRANTED).await);
    let (thread, url) = (&*ada.credential.as_ref().unwrap().id, daemon.site.page("<h1>Hello</h1>"));
    daemon.cli(&["threads", "stop", thread]).await;
    ada.navigate(&url).await.refused("human_control");
    bob.navigate(&url).await.ok();
    daemon.cli(&["threads", "resume", thread]).await;

    daemon.cli(&["tabs", "stop", ada.navigate(&url).await.ok().header("tab")]).await;
    for enabled in ["false", "true"] {
        daemon.cli(&["settings", "set", "browser.enabled", enabled]).await;
    }
    daemon.crash().await;
    daemon.serve().await;
    ada.call("browser_tabs", json!({})).await.shows("no tab is open");
    ada.navigate(&url).await.refused("human_control");
    let stopped: Vec<_> =
        daemon.list("threads").await.iter().map(|thread| thread["stopped"].clone()).collect();
    assert_eq!(stopped, [true, false]);
    daemon.cli(&["threads", "resume", thread]).await;
    ada.navigate(&url).await.shows("Hello");
    assert!(daemon.refused(&["threads", "stop", "th99"]).await.contains("th99"));
}

#[tokio::test]
async fn a_hand_off_gives_the_tab_away_until_its_gate_closes() {
    let ada = Tester::start().await;
    ada.goto("<h1>Prove that you are a person</h1>").await;
    let hand_off = async || ada.call("browser_handoff", json!({"reason": "There is a puzzle"})).await;
    let pending = hand_off().await;
    assert!(ada.daemon.gate(&pending, "handoff").await["summary"].to_string().contains("There is a puzzle"));
    assert_eq!(ada.daemon.tab_states().await, ["human"]);
    ada.snapshot().await.refused("human_control");
    ada.daemon.allow(&ada, pending, "handoff").await.ok();
    ada.snapshot().await.shows("Prove");

    ada.daemon.deny(&ada, hand_off().await, "handoff").await;
    eventually("the tab is back", async || !ada.snapshot().await.is_error).await;
}
