//! The long form of the tests' chaos run.

use std::process::ExitCode;

use tabherd_tests::{Recovery, Victim};

use crate::measure::{Samples, print_figure};

#[derive(clap::Args)]
pub struct Chaos {
    #[arg(long, default_value_t = 16)]
    agents: usize,
    /// Further agents, whose payments are allowed, denied, taken over, stopped and parked
    #[arg(long, default_value_t = 4, conflicts_with = "cluster")]
    payers: usize,
    /// Of a renderer, a browser and the daemon in turn
    #[arg(long, default_value_t = 102)]
    kills: usize,
    #[arg(long, default_value = "5m")]
    duration: humantime::Duration,
    /// Settles when each kill comes
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// On three nodes, which are paused and killed while NATS is restarted; try --kills 25
    #[arg(long)]
    cluster: bool,
}

impl Chaos {
    pub async fn run(self) -> ExitCode {
        let Self { agents, payers, kills, duration, seed, cluster } = self;
        let chaos = tabherd_tests::Chaos { agents, payers, kills, duration: duration.into(), seed };
        let aftermath = if cluster { chaos.run_in_cluster().await } else { chaos.run().await };
        print_figure("kills", aftermath.kills.len() as f64, "");
        print_figure("orders acknowledged", aftermath.acknowledged.len() as f64, "");
        for (code, count) in &aftermath.errors {
            print_figure(&format!("calls that got {code}"), *count as f64, "");
        }
        for (event, count) in &aftermath.payments.events {
            print_figure(event, *count as f64, "");
        }
        let print = |label, chosen: fn(&Recovery) -> bool| {
            let chosen = aftermath.recoveries.iter().filter(|recovery| chosen(recovery));
            let samples = Samples(chosen.map(|recovery| recovery.took.as_secs_f64() * 1000.0).collect());
            if !samples.0.is_empty() {
                samples.print(label);
            }
        };
        print("a tab's recovery, after any kill", |_| true);
        print("  of a renderer", |recovery| recovery.cause == Victim::Renderer);
        print("  of the browser", |recovery| recovery.cause == Victim::Browser);
        print("  of the daemon", |recovery| recovery.cause == Victim::Daemon);
        print("  of a node", |recovery| recovery.cause == Victim::Node);
        print("  after a pause of a node", |recovery| recovery.cause == Victim::PausedNode);
        print("  after a restart of NATS", |recovery| recovery.cause == Victim::Nats);
        print("  after 7 s without NATS", |recovery| recovery.cause == Victim::LongOutage);
        print("  with no further kill meanwhile", |recovery| !recovery.set_back);
        let kinds = "(orders or payments doubled or missing, sign-ins lost, wrong pages, other errors)";
        print_figure("faults", aftermath.faults.len() as f64, kinds);
        aftermath.faults.iter().for_each(|fault| println!("\n{fault}"));
        if aftermath.faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
