//! What Tabherd adds to a delegated step. The model answers at once, so the time from one of its
//! requests to the next is the tool's and ours: the journal, the prompt and the exchange.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};
use tabherd_tests::{LOCAL, Model, Move, Tester};

use crate::measure::{Samples, print_figure};

/// A run's default length.
const STEPS: usize = 24;
/// The first control of a fresh tab.
const FIELD: &str = "e1";

#[derive(clap::Args)]
pub struct Delegation {
    /// Runs of each kind
    #[arg(long, default_value_t = 10)]
    runs: usize,
}

/// Its arguments differ at each step, or the run would be ended for repeating itself.
fn arguments(tool: &str, step: usize) -> Value {
    match tool {
        "browser_fill" => json!({"ref": FIELD, "text": format!("Ada {step}")}),
        _ => json!({"tab": format!("t{}", 1_000_000 + step)}),
    }
}

/// Enough to fill a reply, so that every prompt carries a whole page.
fn page() -> String {
    let rows: String =
        (0..300).map(|row| format!("<p><a href=/{row}>Order {row} of the spring sale</a>")).collect();
    format!("<input aria-label=Name>{rows}")
}

impl Delegation {
    pub async fn run(self) {
        // For a tab that is not there, these take the whole path of a call and never reach the browser.
        self.time_steps("browser_snapshot").await.print("own time, a step that reads");
        self.time_steps("browser_close").await.print("own time, a step that acts");
        let (delegated, direct) = (self.time_steps("browser_fill").await, self.time_direct_fills().await);
        delegated.print("browser_fill, delegated");
        direct.print("browser_fill, called over MCP");
        print_figure("the difference", delegated.median() - direct.median(), "ms");
    }

    async fn time_steps(&self, tool: &'static str) -> Samples {
        let asked = Arc::new(Mutex::new(Vec::new()));
        let noted = asked.clone();
        let model = Model::start(move |step, last| {
            assert_eq!(last.is_error, step > 0 && tool != "browser_fill", "{}", last.text);
            noted.lock().unwrap().push(Instant::now());
            Move::call(tool, arguments(tool, step))
        })
        .await;
        let daemon = model.daemon_with(&[("models.default.requests_per_minute", "1000000")]).await;
        let boss = daemon.agent("boss", &[&["--can", "browser_use"], LOCAL].concat()).await;
        let (goal, mut samples) =
            (json!({"goal": "Go on", "url": daemon.site.page(&page())}), Samples::default());
        for _ in 0..self.runs {
            let report = boss.call("browser_use", goal.clone()).await.shows("status: step_limit");
            boss.call("task_cancel", json!({"task": report.header("task")})).await.ok();
            let times = std::mem::take(&mut *asked.lock().unwrap());
            samples.0.extend(times.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1000.0));
        }
        samples
    }

    async fn time_direct_fills(&self) -> Samples {
        let (agent, mut samples) = (Tester::start().await, Samples::default());
        agent.goto(&page()).await;
        for step in 0..self.runs * STEPS {
            samples.time(agent.call("browser_fill", arguments("browser_fill", step))).await.ok();
        }
        samples
    }
}
