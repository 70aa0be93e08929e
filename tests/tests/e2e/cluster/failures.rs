use std::time::Duration;

use rustix::process::Signal;
use tabherd_tests::{Chaos, Model, Move, Process, Site, kill};

use super::*;

/// Posts to `/order`, and finishes with the reply that it got.
async fn buyer(site: &Site) -> Model {
    let url = site.page("<form method=post action=/order><button>Buy</button></form>");
    Model::start(move |turn, last| match turn {
        0 => Move::call("browser_navigate", json!({"url": url})),
        1 => Move::call("browser_click", json!({"ref": last.ref_of("Buy")})),
        _ => Move::finish(&last.text),
    })
    .await
}

#[tokio::test]
async fn a_run_goes_on_from_its_journal_when_its_node_dies() {
    let site = Site::start().await;
    site.hanging("/order");
    let model = buyer(&site).await;
    let (nats, address) = (Nats::start().await, model.base_url());
    let [mut a, b] =
        nats.nodes(&[("models.default.model", "scripted"), ("models.default.base_url", &address)]).await;
    let boss = b.reach(&a.token("boss", &[LOCAL, &["--can", "browser_use"]].concat()).await).await;
    let task =
        boss.call("browser_use", json!({"goal": "Buy", "wait_ms": 0})).await.ok().header("task").to_owned();
    site.wait_for("/order").await;
    assert_eq!(get(&b, "/runs").await.json::<Value>().await.unwrap()[0]["id"], *task);
    assert_eq!(b.host_of("boss").await, "n0");
    a.crash().await;

    let run = post(&b, &format!("/runs/{task}/follow"), json!({"seen": 9})).await["run"].take();
    assert!(run["status"] == "done" && run["summary"].as_str().unwrap().contains("outcome_unknown"), "{run}");
    assert_eq!(boss.call("task_status", json!({"task": task})).await.ok().header("steps"), "3");
    assert_eq!(site.hits("/order").len(), 1);
}

#[tokio::test]
async fn a_drain_lets_a_run_s_click_end_and_its_report_outlasts_the_nodes() {
    let (site, (answer, answered)) = (Site::start().await, tokio::sync::watch::channel(false));
    site.route("/order", move |_| {
        let mut answered = answered.clone();
        async move { answered.wait_for(|&it| it).await.map(|_| Site::html("<h1>Ordered</h1>")).unwrap() }
    });
    let model = buyer(&site).await;
    let (nats, address) = (Nats::start().await, model.base_url());
    let [a, mut b] =
        nats.nodes(&[("models.default.model", "scripted"), ("models.default.base_url", &address)]).await;
    let token = a.token("boss", &[LOCAL, &["--can", "browser_use"]].concat()).await;
    let started = b.reach(&token).await.call("browser_use", json!({"goal": "Buy", "wait_ms": 0})).await.ok();
    site.wait_for("/order").await;
    let answering = async {
        eventually("it drains", async || b.json(&["nodes"]).await.to_string().contains("\"draining\":true"))
            .await;
        answer.send_replace(true);
    };
    tokio::join!(a.cli(&["drain"]), answering);
    let follow = format!("/runs/{}/follow", started.header("task"));
    let run = post(&b, &follow, json!({"seen": 9})).await["run"].take();
    assert!(run["summary"].as_str().unwrap().contains("Ordered"), "{run}");

    b.cli(&["token", "revoke", &token.id]).await;
    eventually("its agent is let go", async || b.host_of("boss").await.is_empty()).await;
    a.cli(&["stop"]).await;
    b.end_with(Signal::TERM).await;
    b.serve().await;
    assert_eq!(get(&b, "/runs").await.json::<Value>().await.unwrap()[0]["summary"], run["summary"]);
}

#[tokio::test]
async fn a_node_that_wakes_after_its_lease_sends_no_input_and_lets_no_request_go() {
    let nats = Nats::start().await;
    let [a, b] = nats.nodes(&[]).await;
    let (first, second) = (a.token("ada", GRANTED).await, a.token("ada", GRANTED).await);
    let (writer, clicker) = (a.reach(&first).await, a.reach(&second).await);
    let page = writer.goto("<button onclick=\"fetch('/write', {method: 'POST'})\">Next</button>").await;
    let pending = writer.click(&page.ref_of("Next")).await.refused("approval_pending");
    let button = clicker.goto("<button onclick=\"report('clicked')\">Look</button>").await.ref_of("Look");
    let (forwarded, browsers) = (b.reach(&second).await, a.browsers());

    kill(a.pid(), Signal::STOP);
    let yes =
        Api::of(&a).request(reqwest::Method::POST, &format!("/approvals/{}", pending.header("approval")));
    let taking_over = async {
        eventually("the other node takes over", async || b.host_of("ada").await == "n1").await;
        let left = Process::left_of(&browsers);
        kill(a.pid(), Signal::CONT);
        assert_eq!(left, []);
    };
    let (yes, direct, forwarded, ()) = tokio::join!(
        yes.json(&json!({"answer": "allow"})).send(),
        clicker.try_call("browser_click", json!({"ref": button})),
        forwarded.click(&button),
        taking_over,
    );
    assert!(!yes.unwrap().status().is_success() && direct.map_or(true, |reply| reply.is_error));
    forwarded.refused("outcome_unknown");

    eventually("it joins again", async || a.is_healthy().await).await;
    writer.wait_for_gate(&pending).await.refused("denied");
    clicker.snapshot().await.ok().shows("this tab was reopened");
    assert!(a.site.hits("/write").is_empty() && a.site.reports().is_empty() && a.browsers().is_empty());
}

#[tokio::test]
async fn a_node_that_is_cut_off_does_nothing_until_it_is_back() {
    let mut nats = Nats::start().await;
    let [node] = nats.nodes(&[]).await;
    let (ada, shop) = (node.reach(&node.token("ada", LOCAL).await).await, Shop::on(&node.site));
    shop.sign_in(&ada, "ada").await;
    nats.crash().await;
    eventually("its browser is closed", async || node.browsers().is_empty()).await;
    assert!(!node.is_healthy().await && ada.try_call("browser_snapshot", json!({})).await.is_err());
    assert!(
        node.cli(&["status"]).await.contains("lost touch")
            && node.refused(&["token", "list"]).await.contains("lost touch")
    );
    nats.serve("").await;
    eventually("it joins again", async || node.is_healthy().await).await;
    ada.snapshot().await.ok().shows(&Shop::welcome("ada"));
}

#[tokio::test]
async fn orders_stay_right_while_a_node_is_paused_and_nats_restarts() {
    let aftermath = Chaos { agents: 3, payers: 0, kills: 2, duration: Duration::from_secs(2), seed: 7 }
        .run_in_cluster()
        .await;
    assert!(aftermath.faults.is_empty(), "{}", aftermath.faults.join("\n\n"));
    assert!(aftermath.acknowledged.len() >= 6 && !aftermath.recoveries.is_empty());
}
