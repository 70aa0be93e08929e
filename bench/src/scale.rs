//! Many signed-in agents with a tab each, most of them parked.

use futures::StreamExt;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, LOCAL, Shop};

use crate::measure::{Samples, print_heads, print_row, resident_mib, shared_out_mib};
use crate::pages;

const GAUGES: [&str; 6] = [
    "live tabs",
    "daemon, MiB resident",
    "daemon and browsers, MiB (PSS)",
    "waking a parked tab, ms",
    "a click in a live tab, ms",
    "a call without the browser, ms",
];
const ROUNDS: usize = 100;

#[derive(clap::Args)]
pub struct Scale {
    /// It is measured at a tenth of these too
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(10..))]
    agents: u32,
    /// The limit on live tabs
    #[arg(long, default_value_t = 50)]
    live: usize,
}

fn name(number: usize) -> String {
    format!("agent{number}")
}

impl Scale {
    pub async fn run(self) {
        let daemon = Daemon::with_settings(&[("browser.max_live_tabs", &self.live.to_string())]).await;
        let (shop, sizes) = (Shop::on(&daemon.site), [self.agents as usize / 10, self.agents as usize]);
        let (mut agents, mut readings) = (Vec::new(), Vec::new());
        for size in sizes {
            let joining = futures::stream::iter(agents.len()..size).map(async |number| {
                let agent = daemon.agent(&name(number), LOCAL).await;
                shop.sign_in(&agent, &name(number)).await;
                agent
            });
            agents.extend(joining.buffered(3).collect::<Vec<_>>().await);
            readings.push(read_gauges(&daemon, &agents).await);
        }
        print_heads(sizes.map(|size| format!("{size} agents")));
        for (index, gauge) in GAUGES.iter().enumerate() {
            print_row(gauge, readings.iter().map(|reading| reading[index]));
        }
    }
}

/// Times are medians.
async fn read_gauges(daemon: &Daemon, agents: &[Agent]) -> [f64; GAUGES.len()] {
    let (tabs, mut wakes) = (daemon.list("tabs").await, Samples::default());
    let is_parked = |number| tabs.iter().any(|tab| tab["agent"] == *name(number) && tab["state"] == "parked");
    let parked: Vec<usize> = (0..agents.len()).filter(|&number| is_parked(number)).collect();
    for &number in parked.iter().step_by(parked.len().div_ceil(30).max(1)) {
        wakes.time(agents[number].snapshot()).await.shows("parked").shows(&Shop::welcome(&name(number)));
    }
    let agent = &agents[agents.len() - 1];
    let button = agent.snapshot().await.ref_of("Count");
    let clicks =
        Samples::of(ROUNDS, async |round| agent.click(&button).await.shows(&pages::counted(round))).await;
    let calls = Samples::of(ROUNDS, async |_| agent.call("browser_tabs", json!({})).await.ok()).await;
    let live = daemon.tab_states().await.iter().filter(|state| *state == "live").count();
    let own = resident_mib(daemon.pid());
    [
        live as f64,
        own,
        own + shared_out_mib(&daemon.processes()),
        wakes.median(),
        clicks.median(),
        calls.median(),
    ]
}
