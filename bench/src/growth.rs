//! How time and memory grow with the page.

use serde_json::json;
use tabherd_tests::Tester;

use crate::measure::{Samples, print_heads, print_row, resident_mib, shared_out_mib};
use crate::pages;

const GAUGES: [&str; 7] = [
    "open, ms",
    "snapshot, ms",
    "read as Markdown, ms",
    "find its last words, ms",
    "click, ms",
    "browser above an empty page, MiB",
    "daemon, MiB resident",
];

#[derive(clap::Args)]
pub struct Growth {
    /// Entries of five elements on the smaller page
    #[arg(long, default_value_t = 2000)]
    entries: usize,
    /// Each time is the median of these
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
}

impl Growth {
    pub async fn run(self) {
        let sizes = [self.entries, self.entries * 10];
        let (small, large) = (self.read_gauges(sizes[0]).await, self.read_gauges(sizes[1]).await);
        print_heads(sizes.map(|size| format!("{size} entries")).into_iter().chain(["ratio".to_owned()]));
        for (index, gauge) in GAUGES.iter().enumerate() {
            print_row(gauge, [small[index], large[index], large[index] / small[index]]);
        }
    }

    async fn read_gauges(&self, entries: usize) -> [f64; GAUGES.len()] {
        let (agent, rounds) = (Tester::start().await, usize::from(self.rounds));
        agent.goto(&pages::glossary(0)).await;
        let empty = shared_out_mib(&agent.daemon.processes());
        let url = agent.site.page(&pages::glossary(entries));
        let time = async |tool, arguments: serde_json::Value, shown| {
            Samples::of(rounds, async |_| agent.call(tool, arguments.clone()).await.ok().shows(shown))
                .await
                .median()
        };
        let button = agent.navigate(&url).await.ref_of("Count");
        let snapshot = time("browser_snapshot", json!({}), "Term 0").await;
        let read = time("browser_read", json!({}), "Term 0").await;
        let find = time("browser_find", json!({"text": "The end"}), "The end").await;
        let click = time("browser_click", json!({"ref": button}), "Counted").await;
        // Before the page is opened again, since documents that are gone are freed only later.
        let browser = shared_out_mib(&agent.daemon.processes()) - empty;
        let open = time("browser_navigate", json!({"url": url}), "Term 0").await;
        [open, snapshot, read, find, click, browser, resident_mib(agent.daemon.pid())]
    }
}
