//! The chaos run on three nodes, which are killed and paused while NATS is restarted.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::http::Method;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rustix::process::Signal;

use crate::chaos::Crowd;
use crate::{Aftermath, Chaos, Daemon, LOCAL, Nats, Shop, Site, Victim, eventually, kill};

/// Past the time after which the other nodes take over.
const LONG_PAUSE: Duration = Duration::from_secs(10);
/// Past the time for which a lease lasts.
const LONG_OUTAGE: Duration = Duration::from_secs(7);
/// A call that finds no node is told so, and nothing is done.
const TOLERATED_ERRORS: &[&str] = &["outcome_unknown", "stale_ref", "no answer", "busy"];

impl Chaos {
    /// Each kill is seen through before the next, so the run may take longer than its duration.
    pub async fn run_in_cluster(&self) -> Aftermath {
        let mut nats = Nats::start().await;
        let mut nodes: [Daemon; 3] = nats.nodes(&[]).await;
        let (site, mut agents) = (nodes[0].site.clone(), Vec::new());
        let shop = Shop::with_pulse(&site);
        for number in 0..self.agents {
            let name = format!("customer{number}");
            let credential = nodes[0].token(&name, LOCAL).await;
            agents.push((name, nodes[(number + 1) % 3].reach(&credential).await));
        }
        let crowd = Crowd::enter(&shop, agents, TOLERATED_ERRORS).await;

        let (mut dice, start) = (StdRng::seed_from_u64(self.seed), tokio::time::Instant::now());
        let victims = [Victim::PausedNode, Victim::Nats, Victim::Node, Victim::Browser, Victim::LongOutage];
        for (turn, victim) in victims.into_iter().cycle().take(self.kills).enumerate() {
            let share = (turn as f64 + dice.random::<f64>()) / self.kills as f64;
            tokio::time::sleep_until(start + self.duration.mul_f64(share)).await;
            // A node without a browser has nothing to lose.
            let first = dice.random_range(0..3);
            let busy = || (first..first + 3).map(|at| at % 3).find(|&at| !nodes[at].browsers().is_empty());
            let mut chosen = None;
            eventually("a node runs a browser", async || {
                chosen = busy();
                chosen.is_some()
            })
            .await;
            let node = &mut nodes[chosen.unwrap()];
            crowd.aftermath.lock().kills.push((Instant::now(), victim));
            match victim {
                Victim::PausedNode => {
                    kill(node.pid(), Signal::STOP);
                    tokio::time::sleep(LONG_PAUSE).await;
                    kill(node.pid(), Signal::CONT);
                }
                Victim::Nats | Victim::LongOutage => {
                    nats.crash().await;
                    tokio::time::sleep(LONG_OUTAGE * u32::from(victim == Victim::LongOutage)).await;
                    nats.serve("").await;
                }
                Victim::Node => {
                    node.crash().await;
                    node.serve().await;
                }
                _ => node.browsers().iter().for_each(|browser| _ = browser.signal(Signal::KILL)),
            }
            crowd.all_order().await;
        }
        let mut aftermath = crowd.leave(&shop).await;
        aftermath.faults.extend(in_two_places(&site));
        aftermath
    }
}

/// Each node's browser gives the node's name. An agent comes to a node by loading its page there, and
/// from then on nothing may be heard from its page on any other.
fn in_two_places(site: &Site) -> Vec<String> {
    let (mut places, mut faults) = (HashMap::new(), Vec::new());
    let requests = site.requests();
    for seen in requests.iter().filter(|seen| !seen.header("cookie").is_empty()) {
        let (customer, node) = (seen.header("cookie"), seen.header("user-agent"));
        if seen.method == Method::GET && seen.uri.path() == "/shop" {
            places.insert(customer, node);
        } else if let Some(place) = places.get(customer).filter(|place| **place != node) {
            faults.push(format!("{customer} was on {place}, and {node} sent {} {}", seen.method, seen.uri));
        }
    }
    faults
}
