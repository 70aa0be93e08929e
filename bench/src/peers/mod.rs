//! The same steps through Tabherd, its peers and the bare protocol, on one browser binary. A step
//! ends when the agent has the resulting page, and counts only if that is the right one.

mod bare;
mod client;
mod own_pages;
mod real_apps;
mod servers;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::Signal;
use tabherd_tests::Process;

pub use self::own_pages::Peers;
pub use self::real_apps::RealApps;
use self::servers::{Product, Stage};
use crate::Outcome;
use crate::apps::App;
use crate::measure::{print_heads, print_row};

type Figures = HashMap<&'static str, f64>;

#[derive(clap::Args)]
struct Contest {
    /// Only these [default: all]
    #[arg(long, value_delimiter = ',')]
    on: Vec<Product>,
    /// The browser for all of them
    #[arg(long, default_value = "chromium-headless-shell", value_parser = |name: &str| which::which(name))]
    browser: PathBuf,
}

impl Contest {
    async fn stage(&self, product: Product) -> Outcome<Stage> {
        Stage::set(product, &self.browser).await
    }

    /// Measures each product in turn, and prints `rows`. One that fails keeps its figures so far.
    async fn run(
        &self,
        rows: &[&str],
        apps: &[App],
        measure: impl AsyncFn(Product, &mut Figures) -> Outcome,
    ) {
        // One of the peers detaches its server, which is then still counted and cleared away.
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).unwrap();
        let products = if self.on.is_empty() { &Product::ALL[..] } else { &self.on };
        let mut columns = Vec::new();
        for &product in products {
            let mut figures = Figures::new();
            if let Err(error) = measure(product, &mut figures).await {
                eprintln!("{} did not finish: {:.400}", product.name(), error.to_string());
                clear_away(apps).await;
            }
            columns.push((product, figures));
        }
        print_heads(products.iter().map(|product| product.name()).chain(["to best peer"]));
        for row in rows {
            let cells = columns
                .iter()
                .map(|(product, figures)| (*product, figures.get(row).copied().unwrap_or(f64::NAN)));
            let least = |among: fn(Product) -> bool| {
                cells
                    .clone()
                    .filter(|(product, _)| among(*product))
                    .map(|(_, cell)| cell)
                    .fold(f64::NAN, f64::min)
            };
            let ratio = least(|product| product == Product::Tabherd) / least(Product::is_peer);
            print_row(row, cells.map(|(_, cell)| cell).chain([ratio]));
        }
    }
}

/// Every process that this one has started, other than those of `apps`.
fn contestants(apps: &[App]) -> Vec<Process> {
    let spared: Vec<u32> = apps.iter().flat_map(App::pids).collect();
    Process::below(std::process::id()).into_iter().filter(|process| !spared.contains(&process.pid)).collect()
}

/// Ends the contestants, so that none weighs on the next measurement.
async fn clear_away(apps: &[App]) {
    while contestants(apps).iter().filter(|process| process.signal(Signal::KILL)).count() > 0 {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
