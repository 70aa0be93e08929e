//! Measures how much one noisy page slows another agent.

use std::process::{ExitCode, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tabherd_tests::{Agent, Api, Daemon, GRANTED, eventually, http_client, socket_server};
use tokio::process::Child;

use crate::measure::{Samples, print_heads, print_row};
use crate::overhead::revocations;

/// Each click starts from an idle page. It is no multiple of a display frame, so clicks fall on all parts of one.
const PAUSE: Duration = Duration::from_millis(37);
const MAX_SLOWDOWN: f64 = 2.0;
const MAX_REVOCATION_MS: f64 = 50.0;

enum Noise {
    /// A page runs this, again and again, with so many milliseconds between.
    Script(&'static str, u32),
    /// A page runs this 20 times a second, with 200 kB of JSON in `body`. That is within what is judged.
    Writes(&'static str),
    StalledStderr,
}

const NOISES: [(&str, Noise); 8] = [
    (
        "60,000 storage keys, every 2 s",
        Noise::Script("for (let i = 0; i < 60000; i++) localStorage['k' + i] = turn", 2000),
    ),
    ("5 MB of storage, 10 a second", Noise::Script("localStorage.all = String(turn % 10).repeat(5e6)", 100)),
    (
        "1 MB console lines, 10 a second",
        Noise::Script(r"console.log('a%20&amp;\\u0041\n'.repeat(62500))", 100),
    ),
    ("10 kB console lines, 200 a second", Noise::Script(r"console.log('a%20&amp;\\u0041\n'.repeat(625))", 5)),
    (
        "a page that grows to 2 GiB",
        Noise::Script("turn < 41 && kept.push(new Uint8Array(50 << 20).fill(1))", 100),
    ),
    ("200 kB POSTs, 20 a second", Noise::Writes("fetch('/sink', {method: 'POST', body})")),
    ("200 kB socket messages, 20 a second", Noise::Writes("line.readyState == 1 && line.send(body)")),
    ("a stalled stderr", Noise::StalledStderr),
];

#[derive(clap::Args)]
pub struct Neighbours {
    /// Clicks without each noise, and as many beside it
    #[arg(long, default_value_t = 200)]
    clicks: usize,
    #[arg(long, default_value_t = 10)]
    revocations: usize,
    /// Only the noises whose name holds this
    #[arg(default_value = "")]
    only: String,
}

impl Neighbours {
    pub async fn run(self) -> ExitCode {
        print_heads([
            "click, ms",
            "beside it, ms",
            "ratio",
            "revocation, ms",
            "slowest, ms",
            "worst lag, ms",
        ]);
        let mut holds = true;
        for (label, noise) in NOISES.iter().filter(|(label, _)| label.contains(&self.only)) {
            let (daemon, _process) = start().await;
            let neighbour = daemon.agent("ada", GRANTED).await;
            let quiet = self.clicks(&neighbour).await;
            let noisy = daemon.agent("noisy", GRANTED).await;
            // The saved password is hunted for in all that this page says.
            daemon.save_login(&daemon.site.origin(), "correct horse battery", &[]).await;
            make(noise, &daemon, &noisy).await;
            let (beside, revoked) =
                (self.clicks(&neighbour).await, revocations(&daemon, self.revocations).await);
            let ratio = beside / quiet;
            print_row(
                label,
                [quiet, beside, ratio, revoked.median(), revoked.max(), worst_lag_ms(&daemon).await],
            );
            holds &= ratio <= MAX_SLOWDOWN && revoked.median() < MAX_REVOCATION_MS;
        }
        if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    async fn clicks(&self, agent: &Agent) -> f64 {
        let html = "<button onclick=\"tally.textContent = `Counted ${++count}.`\">Count</button><p id=tally></p><script>count = 0</script>";
        let (button, mut samples) = (agent.goto(html).await.ref_of("Count"), Samples::default());
        for count in 1..=self.clicks {
            tokio::time::sleep(PAUSE).await;
            samples.time(agent.click(&button)).await.shows(&format!("Counted {count}.")).lacks("reopened");
        }
        samples.median()
    }
}

/// Nothing reads its stderr.
async fn start() -> (Daemon, Child) {
    let daemon = Daemon::not_started().await;
    daemon.cli(&["settings", "set", "browser.max_memory_mib", "1024"]).await;
    let process =
        daemon.command(&["serve", "--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the daemon answers", async || daemon.home().join("daemon.json").exists()).await;
    (daemon, process)
}

async fn make(noise: &Noise, daemon: &Daemon, agent: &Agent) {
    match noise {
        Noise::Script(script, every) => repeat(agent, "", script, *every).await,
        Noise::Writes(send) => {
            let arrived = Arc::new(AtomicBool::new(false));
            let (by_socket, by_post) = (arrived.clone(), arrived.clone());
            let socket = socket_server(move |_| by_socket.store(true, Ordering::Relaxed)).await;
            daemon.site.route("/sink", move |_| {
                by_post.store(true, Ordering::Relaxed);
                std::future::ready(())
            });
            let setup = format!(
                "const line = new WebSocket('{socket}');
                const rows = Array.from({{length: 2000}}, (_, id) => ({{id, note: 'some words, '.repeat(6)}}))"
            );
            repeat(agent, &setup, &format!("const body = JSON.stringify({{turn, rows}}); {send}"), 50).await;
            eventually("the writes arrive", async || arrived.load(Ordering::Relaxed)).await;
        }
        // Each leaves a line in the log, and together they fill a pipe twice over.
        Noise::StalledStderr => {
            let (api, token) = (Api::of(daemon), json!({"agent": "a".repeat(64)}));
            for _ in 0..1000 {
                let request = api.request(Method::POST, "/tokens").timeout(Duration::from_secs(10));
                request.json(&token).send().await.expect("the daemon answers").error_for_status().unwrap();
            }
        }
    }
}

async fn repeat(agent: &Agent, setup: &str, script: &str, every_ms: u32) {
    // Longer than any call waits for, so that the noise starts after the reply.
    let html = format!(
        "<script>{setup}; let turn = 0, kept = []; const go = () => {{ turn++; {script} }};
        setTimeout(() => {{ report('started'); go(); setInterval(go, {every_ms}) }}, 600)</script>"
    );
    agent.goto(&html).await;
    agent.site.expect(&["started"]).await;
}

/// The upper bound of the highest bucket of the daemon's own metric that has a sample.
async fn worst_lag_ms(daemon: &Daemon) -> f64 {
    let metrics =
        http_client().get(format!("{}/metrics", daemon.url())).send().await.unwrap().text().await.unwrap();
    let buckets: Vec<_> = metrics
        .lines()
        .filter_map(|line| {
            line.strip_prefix("tabherd_main_thread_lag_seconds_bucket{le=\"")?.split_once("\"} ")
        })
        .collect();
    let full = buckets.iter().find(|(_, count)| Some(count) == buckets.last().map(|(_, all)| all));
    full.and_then(|(bound, _)| bound.parse::<f64>().ok()).map_or(f64::NAN, |seconds| seconds * 1000.0)
}
