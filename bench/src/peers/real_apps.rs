//! The same steps on real apps, through Tabherd under `--site`, its peers and the bare protocol.

use std::time::Duration;

use super::client::{Client, Step};
use super::servers::Product;
use super::{Contest, Figures, bare, clear_away, contestants};
use crate::Outcome;
use crate::apps::App;
use crate::measure::{Samples, shared_out_mib};

const MEAN: &str = "geometric mean, ms";
const BYTES: &str = "mean of the replies, bytes";
const MEMORY: &str = "memory, MiB (PSS)";
/// A model takes at least this long over a page, which comes to rest meanwhile.
const THINKING_TIME: Duration = Duration::from_millis(1500);

#[derive(clap::Args)]
pub struct RealApps {
    #[command(flatten)]
    contest: Contest,
    /// Each step's time is the median of these, after one that fills the caches
    #[arg(long, default_value_t = 5)]
    rounds: usize,
}

struct Visit {
    row: &'static str,
    url: String,
    /// Words that the page shows only once its content is there.
    shows: &'static str,
    /// The row for following a link on it, the link's words, and those that then appear.
    link: Option<[&'static str; 3]>,
}

impl RealApps {
    pub async fn run(self) -> Outcome {
        let apps = [
            App::gitea(60).await?,
            App::mailpit(120).await?,
            App::ag_grid().await?,
            App::datasette(5000).await?,
            App::jupyterlab().await?,
        ];
        let [gitea, mailpit, grid, datasette, lab] = &apps;
        let visit = |row, app: &App, path, shows, link| Visit {
            row,
            url: format!("{}{path}", app.origin),
            shows,
            link,
        };
        let (issue, mail) =
            (["open an issue, ms", "Crane 57 is", "D57"], ["open a mail, ms", "Berth 119 is", "Headers"]);
        let visits = [
            visit("Gitea's issues, ms", gitea, "/bench/harbour/issues", "Crane 60 is", Some(issue)),
            visit("Mailpit's inbox, ms", mailpit, "/", "Berth 120 is", Some(mail)),
            visit("AG Grid, ms", grid, "/", "Parcel 9", None),
            visit(
                "a Datasette table, ms",
                datasette,
                "/port/ships",
                "Ship 9",
                Some(["sort it, ms", "tons", "sorted by"]),
            ),
            visit("JupyterLab, ms", lab, "/lab", "tides.txt", None),
        ];
        let elsewhere = format!("{}/api/healthz", gitea.origin);
        let rows =
            visits.iter().flat_map(|visit| [Some(visit.row), visit.link.map(|[row, ..]| row)]).flatten();
        let rows: Vec<_> = rows.chain([MEAN, BYTES, MEMORY]).collect();
        let measure = async |product, figures: &mut Figures| {
            let mut stage = self.contest.stage(product).await?;
            let client = stage.start_one(bare::LOOK_AT_ANY_PAGE).await?;
            let mut sizes = Vec::new();
            for visit in &visits {
                sizes.extend(self.time(&client, visit, &elsewhere, figures).await?);
            }
            figures.insert(MEAN, geometric_mean(&figures.values().copied().collect::<Vec<_>>()));
            figures.insert(MEMORY, shared_out_mib(&contestants(&apps)));
            figures.extend((product != Product::BareCdp).then(|| (BYTES, geometric_mean(&sizes))));
            clear_away(&apps).await;
            Ok(())
        };
        self.contest.run(&rows, &apps, measure).await;
        Ok(())
    }

    /// Gives the size of the page that ended each step.
    async fn time(
        &self,
        client: &Client,
        visit: &Visit,
        elsewhere: &str,
        figures: &mut Figures,
    ) -> Outcome<Vec<f64>> {
        let (mut opens, mut clicks, mut sizes) = (Samples::default(), Samples::default(), Vec::new());
        for _ in 0..=self.rounds {
            client.take(Step::Open(elsewhere), "").await?;
            let page = opens.time(client.take(Step::Open(&visit.url), visit.shows)).await?;
            sizes = vec![page.last_bytes as f64];
            if let Some([_, words, then]) = visit.link {
                tokio::time::sleep(THINKING_TIME).await;
                let click = client.take(Step::Click(page.link_named(words)?), then);
                sizes.push(clicks.time(click).await?.last_bytes as f64);
            }
        }
        let warm = |samples: Samples| Samples(samples.0[1..].to_vec()).median();
        figures.insert(visit.row, warm(opens));
        figures.extend(visit.link.map(|[row, ..]| (row, warm(clicks))));
        Ok(sizes)
    }
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
