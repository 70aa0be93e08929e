//! The long form of the tests' chaos run.

use std::process::ExitCode;

use tabherd_tests::{Recovery, Victim};

use crate::measure::{Samples, print_figure};

#[derive(clap::Args)]
pub struct Chaos {
    #[arg(long, default_value_t = 16)]
    agents: usize,
    /// Of a renderer, a browser and the daemon in turn
    #[arg(long, default_value_t = 102)]
    kills: usize,
    #[arg(long, default_value = "5m")]
    duration: humantime::Duration,
    /// Settles when each kill comes
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

impl Chaos {
    pub async fn run(self) -> ExitCode {
        let Self { agents, kills, duration, seed } = self;
        let aftermath = tabherd_tests::Chaos { agents, kills, duration: duration.into(), seed }.run().await;
        print_figure("kills", aftermath.kills.len() as f64, "");
        print_figure("orders acknowledged", aftermath.acknowledged.len() as f64, "");
        for (code, count) in &aftermath.errors {
            print_figure(&format!("calls that got {code}"), *count as f64, "");
        }
        let print = |label, chosen: fn(&Recovery) -> bool| {
            let chosen = aftermath.recoveries.iter().filter(|recovery| chosen(recovery));
            Samples(chosen.map(|recovery| recovery.took.as_secs_f64() * 1000.0).collect()).print(label);
        };
        print("a tab's recovery, after any kill", |_| true);
        print("  of a renderer", |recovery| recovery.cause == Victim::Renderer);
        print("  of the browser", |recovery| recovery.cause == Victim::Browser);
        print("  of the daemon", |recovery| recovery.cause == Victim::Daemon);
        print("  with no further kill meanwhile", |recovery| !recovery.set_back);
        let kinds = "(orders doubled or missing, sign-ins lost, wrong pages, other errors)";
        print_figure("faults", aftermath.faults.len() as f64, kinds);
        aftermath.faults.iter().for_each(|fault| println!("\n{fault}"));
        if aftermath.faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
