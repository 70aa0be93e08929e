//! The long form of the tests' chaos run.

use std::process::ExitCode;

use tabherd_tests::Victim;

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
        for (label, cause) in [
            ("a tab's recovery, after any kill", None),
            ("  of a renderer", Some(Victim::Renderer)),
            ("  of the browser", Some(Victim::Browser)),
            ("  of the daemon", Some(Victim::Daemon)),
        ] {
            let chosen =
                aftermath.recoveries.iter().filter(|(victim, _)| cause.is_none_or(|cause| cause == *victim));
            Samples(chosen.map(|(_, took)| took.as_secs_f64() * 1000.0).collect()).print(label);
        }
        let kinds = "(orders doubled or missing, sign-ins lost, wrong pages, other errors)";
        print_figure("faults", aftermath.faults.len() as f64, kinds);
        aftermath.faults.iter().for_each(|fault| println!("\n{fault}"));
        if aftermath.faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
