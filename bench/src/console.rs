//! The real console in a real browser, which shares the machine with the daemon and its agents.

use futures::future::join_all;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, LOCAL, Person};

use crate::measure::{Samples, print_figure, timed};

/// Each key turns it from red to blue, or back.
const FLIPPING: &str = "<body style='background: red'><script>
onkeydown = () => document.body.style.background = document.body.style.background == 'red' ? 'blue' : 'red'</script>";

/// From a key in the console to the display frame after its canvas has changed.
const TIME_A_KEY: &str = "(async () => {
  const red = () => document.querySelector('canvas').getContext('2d').getImageData(3, 3, 1, 1).data[0] > 128;
  const [before, start] = [red(), performance.now()];
  document.querySelector('textarea').dispatchEvent(new KeyboardEvent('keydown', { key: 'x' }));
  do await new Promise(requestAnimationFrame); while (red() === before);
  return performance.now() - start;
})()";

const PICTURES_FETCHED: &str =
    "performance.getEntriesByType('resource').filter(entry => entry.name.endsWith('/thumbnail')).length";

#[derive(clap::Args)]
pub struct Console {
    /// Keys that are timed
    #[arg(long, default_value_t = 100)]
    keys: usize,
    /// Agents on the wall, each working as fast as it can
    #[arg(long, default_value_t = 16)]
    agents: usize,
    /// How often they are timed with the wall and without it, in turn
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Pages that each agent opens, fills in and clicks on in a round
    #[arg(long, default_value_t = 8)]
    pages: usize,
}

impl Console {
    pub async fn run(self) {
        let daemon = Daemon::with_settings(&[("browser.max_live_tabs", "1000")]).await;
        let person = Person::at(&daemon).await;
        self.time_keys(&daemon, &person).await;
        self.time_the_wall(&daemon, &person).await;
    }

    async fn time_keys(&self, daemon: &Daemon, person: &Person) {
        let agent = daemon.agent("watched", LOCAL).await;
        person.open(&format!("tabs/{}", agent.goto(FLIPPING).await.header("tab"))).await;
        person.click("button \"Take over\"").await;
        person.sees_colour(0).await;
        let mut times = Samples::default();
        for _ in 0..self.keys {
            times.0.push(number(person, TIME_A_KEY).await);
        }
        times.print("from a key to its picture");
        daemon.cli(&["token", "revoke", &agent.credential.unwrap().id]).await;
    }

    async fn time_the_wall(&self, daemon: &Daemon, person: &Person) {
        let mut agents = Vec::new();
        for number in 0..self.agents {
            agents.push(daemon.agent(&format!("agent{number}"), LOCAL).await);
        }
        let rows = "<li>A row of an ordinary page, with <a href=#>a link</a></li>".repeat(40);
        let page = daemon.site.page(&format!(
            "<input aria-label=Name><button onclick=\"this.append('d')\">Save</button><ul>{rows}</ul>"
        ));
        let round = async || timed(join_all(agents.iter().map(|agent| self.work(agent, &page)))).await.1;
        round().await;
        // Large enough to have sixteen cards in view.
        person.browser.call("browser_resize", json!({"viewport": "2560x1440"})).await.ok();
        let (mut alone, mut watched, mut pictures) = (Samples::default(), Samples::default(), 0.0);
        for _ in 0..self.rounds {
            person.browser.navigate(&page).await.ok();
            alone.0.push(round().await);
            person.open("wall").await;
            person.sees("agent0").await;
            watched.0.push(round().await);
            pictures += number(person, PICTURES_FETCHED).await;
        }
        alone.print(&format!("a round of {} agents, unwatched", self.agents));
        watched.print("the same, with the wall open");
        print_figure("slowdown", (watched.median() / alone.median() - 1.0) * 100.0, "%");
        print_figure(
            "pictures that the wall got",
            pictures * 1000.0 / watched.0.iter().sum::<f64>(),
            "a second",
        );
    }

    async fn work(&self, agent: &Agent, url: &str) {
        for _ in 0..self.pages {
            let page = agent.navigate(url).await.ok();
            agent.fill(&page.ref_of("Name"), "Ada").await.ok();
            agent.click(&page.ref_of("Save")).await.shows("Saved");
        }
    }
}

async fn number(person: &Person, script: &str) -> f64 {
    let reply = person.evaluate(script).await;
    reply
        .text
        .lines()
        .find_map(|line| line.parse().ok())
        .unwrap_or_else(|| panic!("no number in {}", reply.text))
}
