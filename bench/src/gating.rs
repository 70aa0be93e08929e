//! Measures the policy and the filter lists on a site that is not a test site.

use std::time::Duration;

use serde_json::json;
use tabherd_tests::{Daemon, GRANTED, LOCAL, PUBLIC_NAMES, eventually};

use crate::measure::{Samples, print_figure};
use crate::pages;

/// Fetches from a host one request after another, and shows the median time and how many failed.
const FETCHER: &str = "<p id=result></p><script>
onload = () => setTimeout(async () => {
  const [times, asked] = [[], new URLSearchParams(location.search)];
  let failed = 0;
  for (let n = 0; n < asked.get('count'); n++) {
    const start = performance.now();
    await fetch(`//${asked.get('host')}:${location.port}/item?id=${n}`, {mode: 'no-cors'}).catch(() => failed++);
    times.push(performance.now() - start);
  }
  result.textContent = `Finished ${times.sort((a, b) => a - b)[times.length >> 1]} ${failed} .`;
}, 1000);
</script>";

#[derive(clap::Args)]
pub struct Gating {
    /// Clicks on each kind of site
    #[arg(long, default_value_t = 200)]
    clicks: usize,
    /// Requests in each series
    #[arg(long, default_value_t = 500)]
    requests: usize,
    /// Rules in the filter list
    #[arg(long, default_value_t = 120_000)]
    rules: usize,
}

impl Gating {
    pub async fn run(self) {
        let daemon = Daemon::with_settings(&[PUBLIC_NAMES]).await;
        self.time_clicks(&daemon).await;
        self.time_requests(&daemon).await;
    }

    /// The two take turns, so that a change in the machine's load falls on both.
    async fn time_clicks(&self, daemon: &Daemon) {
        let mut sides = Vec::new();
        for (name, grants) in [("test", LOCAL), ("granted", GRANTED)] {
            let agent = daemon.agent(name, grants).await;
            let button = agent.goto(&pages::booking()).await.ref_of("Count");
            sides.push((name, agent, button, Samples::default()));
        }
        for round in 0..self.clicks {
            for (_, agent, button, samples) in &mut sides {
                // Back to back, the two would share one frame of the display, and split it by chance.
                tokio::time::sleep(Duration::from_millis(40 + round as u64 % 17)).await;
                samples.time(agent.click(button)).await.shows(&pages::counted(round));
            }
        }
        sides.iter().for_each(|(name, .., samples)| samples.print(&format!("click on a {name} site")));
        print_figure(
            "gating adds to a click",
            (sides[1].3.median() / sides[0].3.median() - 1.0) * 100.0,
            "%",
        );
    }

    /// One daemon has the list and one has not, so that here too the sides can take turns.
    async fn time_requests(&self, plain: &Daemon) {
        const ROUNDS: usize = 5;
        let listed = Daemon::with_settings(&[PUBLIC_NAMES]).await;
        let list = listed.scratch().join("list.txt");
        std::fs::write(&list, (0..self.rules).map(rule).collect::<String>()).unwrap();
        listed.cli(&["settings", "set", "filters.lists", &json!([list]).to_string()]).await;
        listed.cli(&["filters", "update"]).await;
        eventually("the list is in use", async || listed.cli(&["status"]).await.contains("in use (rules"))
            .await;

        let (count, past) = (self.requests / ROUNDS, format!("the same, past {} rules", self.rules));
        let mut sides = [
            ("request on a test site", plain, "--test-site", "cdn.example.net", 0),
            ("request on a granted site, no list", plain, "--site", "cdn.example.net", 0),
            (&past, &listed, "--site", "cdn.example.net", 0),
            ("a request that the list blocks", &listed, "--site", "ads0.example.org", count),
        ]
        .map(|side| (side, Samples::default()));
        for _ in 0..ROUNDS {
            for ((label, daemon, grant, host, failures), medians) in &mut sides {
                let (median, failed) = time_series(daemon, grant, host, count).await;
                assert_eq!(failed, *failures as f64, "{label}");
                medians.0.push(median);
            }
        }
        let [unwatched, watched, filtered, _] = sides.map(|((label, ..), medians)| {
            print_figure(label, medians.median(), "ms median, timed by the page");
            medians.median()
        });
        print_figure("watching adds to a request", watched - unwatched, "ms");
        print_figure("the list adds to a request", filtered - watched, "ms");
    }
}

/// The median time of a page's requests to `host`, and how many of them failed.
async fn time_series(daemon: &Daemon, grant: &str, host: &str, count: usize) -> (f64, f64) {
    daemon.site.page_at("/fetcher", FETCHER);
    daemon.site.route("/item", async |_| "item");
    let origin = daemon.site.origin_named("news.example.com");
    let agent = daemon.agent("reader", &[grant, &origin]).await;
    let mut page = agent.navigate(&format!("{origin}/fetcher?count={count}&host={host}")).await.ok().text;
    // Looking often would slow the page.
    while !page.contains("Finished") {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        page = agent.snapshot().await.ok().text;
    }
    agent.call("browser_close", json!({})).await.ok();
    let mut figures = page.split("Finished ").nth(1).unwrap().split(' ').map(|word| word.parse().unwrap());
    (figures.next().unwrap(), figures.next().unwrap())
}

/// The kinds of rule that public lists are made of.
fn rule(number: usize) -> String {
    match number % 10 {
        0..=4 => format!("||ads{number}.example.org^\n"),
        5 => format!("||cdn.example.net/pixel{number}/*$third-party\n"),
        6 => format!("/banner{number}/*/creative^\n"),
        7 => format!("@@||ads{number}.example.org/consent.js$script,domain=site{number}.example.com\n"),
        8 => format!("##.sponsor-{number}\n"),
        _ => format!("site{number}.example.com###promo\n"),
    }
}
