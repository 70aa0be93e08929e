//! Which tabs stay live when there is not room for all.

use futures::future::join_all;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, eventually};

async fn agent_with_a_tab(daemon: &Daemon, name: &str) -> Agent {
    let agent = daemon.agent(name, GRANTED).await;
    agent
        .goto(&format!(
            r#"<h1>Page of {name}</h1><button onclick="report('{name}')">Wave</button><button>Pay</button>"#
        ))
        .await;
    agent
}

#[tokio::test]
async fn past_the_limit_the_least_recently_used_tab_is_parked() {
    let daemon = Daemon::with_settings(&[("browser.max_live_tabs", "2")]).await;
    let (ada, bob) = (agent_with_a_tab(&daemon, "ada").await, agent_with_a_tab(&daemon, "bob").await);
    ada.snapshot().await.ok();
    agent_with_a_tab(&daemon, "cy").await;
    assert_eq!(daemon.tab_states().await, ["live", "parked", "live"]);
    bob.snapshot().await.shows("parked").shows("Page of bob");
    assert_eq!(daemon.tab_states().await, ["parked", "live", "live"]);
}

#[tokio::test]
async fn short_of_memory_all_but_one_are_parked_and_each_still_works() {
    let daemon = Daemon::start().await;
    let agents = [agent_with_a_tab(&daemon, "ada").await, agent_with_a_tab(&daemon, "bob").await];
    let hungry = daemon.agent("hungry", GRANTED).await;
    hungry.goto("<script>kept = new Uint8Array(400 << 20).fill(1)</script>").await;
    daemon.cli(&["settings", "set", "browser.max_memory_mib", "256"]).await;
    daemon.wait_for_tabs(&["parked", "parked", "live"]).await;
    for reply in join_all(agents.iter().map(Agent::snapshot)).await {
        reply.shows("Page of");
    }
}

#[tokio::test]
async fn neither_a_gate_nor_a_person_s_tab_is_parked() {
    let daemon = Daemon::start().await;
    let (ada, bob) = (agent_with_a_tab(&daemon, "ada").await, agent_with_a_tab(&daemon, "bob").await);
    let pending = ada.click(&ada.snapshot().await.ref_of("Pay")).await;
    daemon.cli(&["tabs", "take-over", bob.snapshot().await.header("tab")]).await;
    agent_with_a_tab(&daemon, "cy").await;
    daemon.cli(&["settings", "set", "browser.idle_close", "1s"]).await;
    daemon.wait_for_tabs(&["live", "human", "parked"]).await;
    daemon.cli(&["settings", "set", "browser.idle_close", "15m"]).await;
    daemon.allow(&ada, pending, "action").await.ok().lacks("reopened");
    daemon.cli(&["tabs", "resume", "t2"]).await;
    bob.snapshot().await.ok().lacks("reopened");
}

#[tokio::test]
async fn with_no_idle_tab_calls_queue_in_order_and_in_the_end_are_told_to_retry() {
    let daemon = Daemon::with_settings(&[("browser.max_live_tabs", "1")]).await;
    let ada = agent_with_a_tab(&daemon, "ada").await;
    let pending = ada.click(&ada.snapshot().await.ref_of("Pay")).await;
    let late = daemon.agent("late", GRANTED).await;
    late.navigate(&daemon.site.origin()).await.refused("busy").shows("Retry");

    let queue = ["first", "second", "third"].into_iter().enumerate().map(async |(place, name)| {
        let agent = daemon.agent(name, GRANTED).await;
        eventually("the one before it waits", async || daemon.list("tabs").await.len() > place).await;
        agent.goto(&format!("<script>report('{name}')</script>")).await;
    });
    let make_room = async {
        eventually("all three wait", async || daemon.list("tabs").await.len() == 4).await;
        daemon.deny(&ada, pending, "action").await;
    };
    tokio::join!(join_all(queue), make_room);
    daemon.site.expect(&["first", "second", "third"]).await;
    ada.call("browser_snapshot", json!({})).await.shows("Page of ada");
}
