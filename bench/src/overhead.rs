//! Measures the daemon's own overhead.

use std::time::Duration;

use futures::future::join_all;
use reqwest::Method;
use serde_json::json;
use tabherd_tests::{Api, Daemon, GRANTED, LOCAL};

use crate::measure::{Samples, main_thread_ms, print_figure, resident_mib};
use crate::pages;

/// Keeps a thread under its limit of calls a second.
const CALL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Overhead {
    /// Calls of each kind
    #[arg(long, default_value_t = 500)]
    calls: usize,
    /// Threads with a live tab while one is revoked
    #[arg(long, default_value_t = 100)]
    threads: usize,
    #[arg(long, default_value_t = 20)]
    revocations: usize,
}

impl Overhead {
    pub async fn run(self) {
        let daemon =
            Daemon::with_settings(&[("browser.max_live_tabs", &(self.threads + 2).to_string())]).await;
        let at_rest = async |label| {
            tokio::time::sleep(Duration::from_secs(2)).await;
            print_figure(label, resident_mib(daemon.pid()), "MiB resident, without browsers");
        };
        at_rest("idle daemon, just started").await;
        self.time_calls(&daemon).await;
        at_rest("idle daemon, after those calls").await;
        time_main_thread(&daemon).await;
        self.time_revocations(&daemon).await;
        at_rest(&format!("idle daemon, {} live tabs", self.threads)).await;
    }

    /// Neither tool sends the browser anything, so the whole round trip is Tabherd's and the client's.
    async fn time_calls(&self, daemon: &Daemon) {
        for (transport, agent) in
            [("HTTP", daemon.agent("ada", LOCAL).await), ("stdio", daemon.stdio_agent(LOCAL).await)]
        {
            agent.goto("<h1>Here</h1>").await;
            for tool in ["browser_tabs", "browser_logs"] {
                let mut samples = Samples::default();
                for _ in 0..self.calls {
                    samples.time(agent.call(tool, json!({}))).await.ok();
                    tokio::time::sleep(CALL_INTERVAL).await;
                }
                samples.print(&format!("{tool} over {transport}"));
            }
            agent.call("browser_close", json!({})).await.ok();
        }
    }

    async fn time_revocations(&self, daemon: &Daemon) {
        let mut others = Vec::new();
        for number in 0..self.threads {
            others.push(daemon.agent(&format!("other{number}"), LOCAL).await);
            others[number].goto("<h1>Here</h1>").await;
        }
        let samples = revocations(daemon, self.revocations).await;
        samples.print(&format!("revocation beside {} live threads", self.threads));
    }
}

/// How many calls a second the daemon's one thread could carry, by the processor time that each takes there.
async fn time_main_thread(daemon: &Daemon) {
    let (mut agents, rounds) = (Vec::new(), 100);
    for number in 0..8 {
        let agent = daemon.agent(&format!("busy{number}"), GRANTED).await;
        let button = agent.goto(&pages::booking()).await.ref_of("Count");
        agents.push((agent, button));
    }
    for (tool, has_target) in [("browser_tabs", false), ("browser_snapshot", false), ("browser_click", true)]
    {
        let before = main_thread_ms(daemon.pid());
        join_all(agents.iter().map(async |(agent, button)| {
            for _ in 0..rounds {
                agent.call(tool, if has_target { json!({"ref": button}) } else { json!({}) }).await.ok();
                tokio::time::sleep(CALL_INTERVAL).await;
            }
        }))
        .await;
        let each = (main_thread_ms(daemon.pid()) - before) / (agents.len() * rounds) as f64;
        print_figure(&format!("the main thread's capacity for {tool}"), 1000.0 / each, "calls a second");
    }
    join_all(agents.iter().map(|(agent, _)| agent.call("browser_close", json!({})))).await;
}

/// From the operator's request until a call in flight has been refused.
pub async fn revocations(daemon: &Daemon, rounds: usize) -> Samples {
    let (api, mut samples) = (Api::of(daemon), Samples::default());
    for _ in 0..rounds {
        let agent = daemon.agent("revoked", LOCAL).await;
        let thread = &agent.credential.as_ref().unwrap().id;
        let path = format!("/slow-{thread}");
        let slow = daemon.site.hanging(&path);
        let mut call = std::pin::pin!(agent.navigate(&slow));
        tokio::select! {
            reply = &mut call => panic!("the call ended by itself: {}", reply.text),
            () = daemon.site.wait_for(&path) => {}
        }
        let request = api.request(Method::DELETE, &format!("/tokens/{thread}"));
        let (revoked, cut) = tokio::join!(request.send(), samples.time(call));
        revoked.unwrap().error_for_status().unwrap();
        cut.refused("not_allowed");
    }
    samples
}
