//! Soak test: checks that threads which have ended leak nothing.

use std::time::Duration;

use futures::future::join_all;
use tabherd_tests::{Daemon, LOCAL, Shop, eventually};

use crate::measure::{descriptors, print_heads, print_row, resident_mib, shared_out_mib};

const GAUGES: [&str; 5] =
    ["daemon, MiB resident", "daemon's descriptors", "actors", "browser processes", "browser, MiB (PSS)"];

#[derive(clap::Args)]
pub struct Soak {
    #[arg(long, default_value_t = 1000)]
    threads: usize,
    /// Threads that run at a time
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..))]
    at_once: u8,
}

impl Soak {
    pub async fn run(self) {
        let daemon = Daemon::start().await;
        let shop = Shop::on(&daemon.site);
        // Its tab keeps the browser running, so that what leaks there shows too.
        let resident = daemon.agent("resident", LOCAL).await;
        shop.sign_in(&resident, "resident").await;
        let mut readings = Vec::new();
        // The first tenth fills the caches, and is not counted.
        for threads in [self.threads / 10, self.threads / 2, self.threads - self.threads / 2] {
            let lanes = (0..usize::from(self.at_once)).map(async |lane| {
                for number in (lane..threads).step_by(self.at_once.into()) {
                    come_and_go(&daemon, &shop, number, &format!("lane{lane}")).await;
                }
            });
            join_all(lanes).await;
            resident.snapshot().await.ok();
            readings.push(read_gauges(&daemon).await);
        }
        print_heads([
            "warmed up".to_owned(),
            format!("after {}", self.threads / 2),
            format!("after {}", self.threads),
        ]);
        for (index, gauge) in GAUGES.iter().enumerate() {
            print_row(gauge, readings.iter().map(|reading| reading[index]));
        }
    }
}

/// One in three keeps its profile and comes over HTTP; the others are throwaways over stdio.
async fn come_and_go(daemon: &Daemon, shop: &Shop, number: usize, name: &str) {
    let agent = match number % 3 {
        0 => daemon.agent(name, LOCAL).await,
        _ => daemon.stdio_agent(LOCAL).await,
    };
    let page = shop.sign_in(&agent, name).await;
    agent.click(&page.ref_of("Count")).await.shows("Counted 1.");
    let credential = agent.credential.clone();
    agent.close().await;
    if let Some(credential) = credential {
        daemon.cli(&["token", "revoke", &credential.id]).await;
    }
}

async fn read_gauges(daemon: &Daemon) -> [f64; GAUGES.len()] {
    eventually("the threads have ended", async || daemon.list("token").await.len() == 1).await;
    // Renderers exit a moment after their pages close.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let actors = daemon.json(&["status"]).await["actors"].to_string().matches("\"kind\"").count();
    let (pid, processes) = (daemon.pid(), daemon.processes());
    [resident_mib(pid), descriptors(pid), actors as f64, processes.len() as f64, shared_out_mib(&processes)]
}
