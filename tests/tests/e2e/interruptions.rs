//! A call that is cut short says whether its input went out, and its yes ends with it.

use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, LOCAL, Reply, eventually};

const PAY: &str = r#"<button onclick="fetch('/pay', {method: 'POST'})">Pay now</button>"#;
const SENT: &str = "The input had already been sent";

#[derive(Debug, Clone, Copy)]
enum Cut {
    TakeOver,
    Stop,
    Close,
    SignOut,
    Revoke,
    Switch,
}

impl Cut {
    async fn make(self, daemon: &Daemon, agent: &Agent, page: &Reply) -> &'static str {
        let (tab, thread) = (page.header("tab"), &*agent.credential.as_ref().unwrap().id);
        let (command, code): (&[&str], _) = match self {
            Self::TakeOver => (&["tabs", "take-over", tab], "human_control"),
            Self::Stop => (&["threads", "stop", thread], "human_control"),
            Self::SignOut => (&["agents", "sign-out", "ada"], "outcome_unknown"),
            Self::Revoke => (&["token", "revoke", thread], "not_allowed"),
            Self::Switch => (&["settings", "set", "browser.enabled", "false"], "not_allowed"),
            Self::Close => {
                agent.call("browser_close", json!({})).await.ok();
                return "not_found";
            }
        };
        daemon.cli(command).await;
        code
    }
}

async fn payments_reach(daemon: &Daemon, count: usize) {
    eventually("the payment arrives", async || daemon.site.hits("/pay").len() == count).await;
}

#[tokio::test]
async fn a_call_that_is_cut_says_whether_its_input_was_sent() {
    let daemon = Daemon::start().await;
    let cuts = [Cut::TakeOver, Cut::Stop, Cut::Close, Cut::SignOut, Cut::Revoke, Cut::Switch];
    for (before, cut) in cuts.into_iter().enumerate() {
        let ada = daemon.agent("ada", LOCAL).await;
        let page = ada.goto(PAY).await;
        let pay = page.ref_of("Pay now");
        let steps =
            json!({"steps": [{"action": "click", "ref": pay}, {"action": "wait", "timeout_ms": 40_000}]});
        let queued = async {
            payments_reach(&daemon, before + 1).await;
            let cutting = async {
                // By the time that a later call has answered, the click is in the tab's queue.
                ada.call("browser_tabs", json!({})).await;
                cut.make(&daemon, &ada, &page).await
            };
            tokio::join!(ada.click(&pay), cutting)
        };
        let (running, (queued, code)) = tokio::join!(ada.call("browser_batch", steps), queued);
        running.refused(code).shows(SENT);
        queued.refused(code).lacks("taken effect");
    }
    assert_eq!(daemon.site.hits("/pay").len(), cuts.len());
}

#[tokio::test]
async fn a_yes_ends_when_its_click_is_interrupted() {
    let daemon = Daemon::start().await;
    daemon.site.hanging("/pay");
    for (before, how) in ["take-over", "stop"].into_iter().enumerate() {
        let ada = daemon.agent("ada", GRANTED).await;
        let page = ada.goto(PAY).await;
        let pending = ada.click(&page.ref_of("Pay now")).await;
        daemon.cli(&["approvals", "allow", pending.header("approval")]).await;
        payments_reach(&daemon, before + 1).await;
        daemon.cli(&["tabs", how, page.header("tab")]).await;
        ada.wait_for_gate(&pending).await.refused("human_control").shows(SENT);
        daemon.cli(&["tabs", "resume", page.header("tab")]).await;
        daemon.gate(&ada.click(&page.ref_of("Pay now")).await, "action").await;
    }
    assert_eq!(daemon.site.hits("/pay").len(), 2);
}

#[tokio::test]
async fn a_wait_for_an_allowed_call_that_is_cut_says_that_it_may_have_run() {
    let daemon = Daemon::start().await;
    daemon.site.hanging("/pay");
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada.goto(PAY).await;
    let pending = ada.click(&page.ref_of("Pay now")).await;
    let revoking = async {
        daemon.cli(&["approvals", "allow", pending.header("approval")]).await;
        payments_reach(&daemon, 1).await;
        Cut::Revoke.make(&daemon, &ada, &page).await;
    };
    tokio::join!(ada.wait_for_gate(&pending), revoking)
        .0
        .refused("not_allowed")
        .shows("may have taken effect");
}

#[tokio::test]
async fn a_request_that_is_cut_says_that_it_may_have_been_made() {
    let daemon = Daemon::with_settings(&[("tokens.allow_workspace", "true")]).await;
    let ada = daemon.agent("ada", &["--can", "http", "--test-site", "local"]).await;
    let request = json!({"method": "POST", "url": daemon.site.hanging("/pay")});
    let stopping = async {
        payments_reach(&daemon, 1).await;
        daemon.cli(&["threads", "stop", &ada.credential.as_ref().unwrap().id]).await;
    };
    let (reply, ()) = tokio::join!(ada.call("http_send", request.clone()), stopping);
    reply.refused("human_control").shows("may have taken effect");
    ada.call("http_send", request).await.refused("human_control").lacks("taken effect");
    assert_eq!(daemon.site.hits("/pay").len(), 1);
}

#[tokio::test]
async fn a_person_is_told_when_a_yes_is_to_more_than_one_click() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let twice = json!({"ref": ada.goto(PAY).await.ref_of("Pay now"), "count": 2});
    ada.call("browser_click", twice).await.refused("approval_pending").shows("click 2 times");
}
