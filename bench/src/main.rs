//! Benchmarks of the built binary. Each drives it as its users do, and prints its figures.

mod apps;
mod board;
mod chaos;
mod cluster;
mod console;
mod database;
mod delegation;
mod farm;
mod flows;
mod gating;
mod growth;
mod install;
mod jobs;
mod measure;
mod neighbours;
mod overhead;
mod pages;
mod peers;
mod scale;
mod soak;

use std::path::Path;
use std::process::{Command, ExitCode};

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Benchmarks the binary in TABHERD_BIN, or else target/release/tabherd.
#[derive(Parser)]
#[command(name = "tabherd-bench")]
enum Benchmark {
    /// What Tabherd adds to a call, how soon a revocation holds, and its memory at rest
    Overhead(overhead::Overhead),
    /// What the policy adds to a click, and the filter lists to a request
    Gating(gating::Gating),
    /// What Tabherd adds to each step of a delegated run
    Delegation(delegation::Delegation),
    /// Orders placed while renderers, browsers and the daemon are killed; fails if one goes wrong
    Chaos(chaos::Chaos),
    /// An agent's clicks, and revocations, beside noisy pages; fails if those slow them too much
    Neighbours(neighbours::Neighbours),
    /// What three nodes add to a call, and how soon a revocation or an agent reaches another
    Cluster(cluster::Cluster),
    /// Memory, descriptors and processes before and after many threads
    Soak(soak::Soak),
    /// Many signed-in agents, few of them live
    Scale(scale::Scale),
    /// Time and memory on a page, and on one ten times its size
    Growth(growth::Growth),
    /// Small and large jobs through each interface, and many agents on one app
    Jobs(jobs::Jobs),
    /// The daemon's memory during queries over a large table, on each engine
    Database(database::Databases),
    /// Real apps, side by side with other browser servers for agents and with the bare protocol
    Apps(peers::RealApps),
    /// The same on small and huge pages, and with a crowd of agents
    Peers(peers::Peers),
    /// From a key to its picture in the console, and what a wall of live cards costs the agents
    Console(console::Console),
    /// Scenarios on a real app, side by side with the same in Playwright Test
    Farm(farm::Farm),
    /// Look-ups in a real app by a flow; fails if one is wrong, asks the model again, or costs too much
    Flows(flows::Flows),
    /// Claiming and finishing tasks on a large board, each stored before it is answered
    Board(board::Board),
}

#[tokio::main]
async fn main() -> ExitCode {
    let benchmark = Benchmark::parse();
    let Some(binary) = std::env::var_os("TABHERD_BIN") else { return run_on_release_build() };
    if !Path::new(&binary).is_file() {
        eprintln!("{} is missing: run `cargo build --release`, or set TABHERD_BIN", binary.display());
        return ExitCode::FAILURE;
    }
    // Each agent keeps a connection open, and the usual soft limit is 1,024.
    let files = getrlimit(Resource::Nofile);
    let _kept_as_it_was = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    match benchmark {
        Benchmark::Overhead(it) => it.run().await,
        Benchmark::Gating(it) => it.run().await,
        Benchmark::Delegation(it) => it.run().await,
        Benchmark::Chaos(it) => return it.run().await,
        Benchmark::Neighbours(it) => return it.run().await,
        Benchmark::Cluster(it) => it.run().await,
        Benchmark::Soak(it) => it.run().await,
        Benchmark::Scale(it) => it.run().await,
        Benchmark::Growth(it) => it.run().await,
        Benchmark::Database(it) => it.run().await,
        Benchmark::Farm(it) => it.run().await,
        Benchmark::Flows(it) => return it.run().await.expect("the app starts"),
        Benchmark::Board(it) => it.run().await,
        Benchmark::Console(it) => it.run().await,
        Benchmark::Apps(it) => it.run().await.expect("the apps start"),
        Benchmark::Jobs(it) => it.run().await.expect("the apps start"),
        Benchmark::Peers(it) => it.run().await,
    }
    ExitCode::SUCCESS
}

/// The support library reads the variable, and a process cannot safely set its own.
fn run_on_release_build() -> ExitCode {
    let this = std::env::current_exe().expect("the benchmark knows its own path");
    let binary = this.ancestors().nth(2).unwrap_or(Path::new("target")).join("release/tabherd");
    let status = Command::new(&this).args(std::env::args_os().skip(1)).env("TABHERD_BIN", binary).status();
    if status.is_ok_and(|status| status.success()) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
