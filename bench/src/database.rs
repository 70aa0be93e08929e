//! The daemon's memory while it queries a large table.

use std::fs;

use serde_json::json;
use tabherd_tests::{Daemon, Database, Engine};

use crate::measure::{print_heads, print_row, resident_mib, timed};

const QUERIES: [(&str, &str); 3] = [
    ("select every row", "select * from orders"),
    ("sort every row", "select * from orders order by note desc"),
    ("sum every row", "select count(*), sum(id) from orders"),
];

#[derive(clap::Args)]
pub struct Databases {
    /// Of about 100 bytes each
    #[arg(long, default_value_t = 1_000_000)]
    rows: u64,
}

impl Databases {
    pub async fn run(self) {
        let mut figures = Vec::new();
        for engine in [Engine::Sqlite, Engine::Postgres, Engine::MariaDb] {
            figures.push(self.measure(engine).await);
        }
        print_heads(["SQLite", "PostgreSQL", "MariaDB"]);
        let labels = QUERIES.iter().map(|(label, _)| format!("{label}, ms"));
        for (at, label) in labels
            .chain(["daemon before, MiB resident", "daemon at its peak, MiB resident"].map(str::to_owned))
            .enumerate()
        {
            print_row(&label, figures.iter().map(|figures| figures[at]));
        }
    }

    async fn measure(&self, engine: Engine) -> Vec<f64> {
        let (database, daemon) = tokio::join!(Database::start(engine), Daemon::start());
        let (note, numbers) = ("x".repeat(90), database.numbers(self.rows));
        database
            .sql(&format!("create table orders as select n as id, '{note}' as note from {numbers}"))
            .await;
        let before = resident_mib(daemon.pid());
        daemon.cli(&["connections", "add", "shop", &database.url()]).await;
        let agent = daemon.stdio_agent(&["--can", "database"]).await;
        let mut figures = Vec::new();
        for (_, sql) in QUERIES {
            let (reply, took) =
                timed(agent.call("database_query", json!({"connection": "shop", "sql": sql}))).await;
            reply.ok();
            figures.push(took);
        }
        figures.extend([before, peak_mib(daemon.pid()).unwrap_or(f64::NAN)]);
        figures
    }
}

fn peak_mib(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}
