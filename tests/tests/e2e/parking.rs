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
    let mut agents = Vec::new();
    for name in ["ada", "bob", "cy"] {
        let agent = daemon.agent(name, GRANTED).await;
        agent
            .goto("<h1>Page of some size</h1><script>kept = new Uint8Array(130 << 20).fill(1)</script>")
            .await;
        agents.push(agent);
    }
    daemon.cli(&["settings", "set", "browser.max_memory_mib", "128"]).await;
    daemon.wait_for_tabs(&["parked", "parked", "live"]).await;
    for reply in join_all(agents.iter().map(Agent::snapshot)).await {
        reply.shows("Page of");
    }
}

#[tokio::test]
async fn a_page_that_takes_too_much_memory_is_closed_and_not_its_neighbour() {
    let daemon = Daemon::with_settings(&[("browser.max_memory_mib", "700")]).await;
    let (ada, hungry) = (agent_with_a_tab(&daemon, "ada").await, daemon.agent("hungry", GRANTED).await);
    let grow = "kept = new Uint8Array(800 << 20).fill(1)";
    let in_a_worker = format!("worker = new Worker(window.URL.createObjectURL(new Blob(['{grow}'])))");
    let in_a_loop = format!("setTimeout(() => {{ {grow}; for (;;); }}, 600)");
    let no_requests = r#"<meta http-equiv=content-security-policy content="connect-src 'none'">"#;
    for script in [grow, &in_a_worker, &in_a_loop] {
        let page = hungry.goto(&format!("{no_requests}<button onclick=\"{script}\">Grow</button>")).await;
        hungry.click(&page.ref_of("Grow")).await;
        eventually("the page is closed", async || {
            ada.snapshot().await.ok().lacks("reopened");
            daemon.tab_states().await == ["live", "parked"]
        })
        .await;
        hungry.snapshot().await.shows("took too much memory").shows("Grow");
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
