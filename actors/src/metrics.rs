//! What the daemon counts, in Prometheus's format. Labels come from fixed sets, never from input.

use std::convert::Infallible;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use tabherd_protocol::api::runs::Usage;
use tokio::time::{Instant, sleep_until};

/// A stall that is longer than this is always seen.
const LAG_SAMPLE_INTERVAL: Duration = Duration::from_millis(100);

type Label = [(&'static str, &'static str); 1];

pub struct Metrics {
    registry: Registry,
    calls: Family<[(&'static str, String); 2], Counter>,
    call_times: Family<Label, Histogram, fn() -> Histogram>,
    restarts: Family<Label, Counter>,
    gates: Family<Label, Counter>,
    model_tokens: Family<Label, Counter>,
    tabs: Family<Label, Gauge>,
    threads: Gauge,
    lag: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("tabherd"),
            calls: Family::default(),
            // From a millisecond to past the longest call.
            call_times: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 17))),
            restarts: Family::default(),
            gates: Family::default(),
            model_tokens: Family::default(),
            tabs: Family::default(),
            threads: Gauge::default(),
            lag: Histogram::new(exponential_buckets(0.002, 2.0, 13)),
        };
        let registry = &mut metrics.registry;
        registry.register("calls", "Tool calls, by tool and outcome", metrics.calls.clone());
        registry.register_with_unit(
            "call",
            "How long tool calls took",
            Unit::Seconds,
            metrics.call_times.clone(),
        );
        registry.register("restarts", "Restarts, by what was restarted", metrics.restarts.clone());
        registry.register("gates", "Requests for a decision, by what became of them", metrics.gates.clone());
        registry.register(
            "model_tokens",
            "Tokens of runs, by kind; input includes cached",
            metrics.model_tokens.clone(),
        );
        registry.register("tabs", "Tabs, by state", metrics.tabs.clone());
        registry.register("threads", "Threads that hold a valid token", metrics.threads.clone());
        registry.register_with_unit(
            "main_thread_lag",
            "How late the main thread ran a timer",
            Unit::Seconds,
            metrics.lag.clone(),
        );
        metrics
    }
}

impl Metrics {
    pub fn count_call(&self, tool: &'static str, outcome: String, took: Duration) {
        self.calls.get_or_create(&[("tool", tool.to_owned()), ("outcome", outcome)]).inc();
        self.call_times.get_or_create(&[("tool", tool)]).observe(took.as_secs_f64());
    }

    pub fn count_restart(&self, kind: &'static str) {
        self.restarts.get_or_create(&[("kind", kind)]).inc();
    }

    pub fn count_gate(&self, outcome: &'static str) {
        self.gates.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn count_usage(&self, Usage { input_tokens, output_tokens, cached_tokens }: Usage) {
        for (kind, count) in [("input", input_tokens), ("output", output_tokens), ("cached", cached_tokens)] {
            self.model_tokens.get_or_create(&[("kind", kind)]).inc_by(count);
        }
    }

    /// Counts one tab in `state` for as long as the result is kept.
    pub fn count_tab(&self, state: &'static str) -> Counted {
        Counted::new(self.tabs.get_or_create_owned(&[("state", state)]))
    }

    pub(crate) fn count_thread(&self) -> Counted {
        Counted::new(self.threads.clone())
    }

    /// Samples the lag of the thread that it runs on, for as long as it is polled.
    pub async fn sample_lag(&self) -> Infallible {
        loop {
            let due = Instant::now() + LAG_SAMPLE_INTERVAL;
            sleep_until(due).await;
            self.lag.observe(due.elapsed().as_secs_f64());
        }
    }

    /// In the OpenMetrics text format.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text)
    }
}

/// One unit of a gauge. It is given back on drop, so a panic cannot leave the gauge wrong.
pub struct Counted(Gauge);

impl Counted {
    fn new(gauge: Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
