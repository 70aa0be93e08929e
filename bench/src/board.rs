//! The task board at its largest, as a worker's client sees it.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};
use tabherd_tests::Daemon;

use crate::measure::{Samples, print_figure, resident_mib};

#[derive(clap::Args)]
pub struct Board {
    /// Tasks on the board
    #[arg(long, default_value_t = 10_000)]
    tasks: usize,
    /// Tasks to claim and finish
    #[arg(long, default_value_t = 200)]
    claims: usize,
}

/// Every third one waits for the one before.
fn task(number: usize) -> Value {
    json!({
        "id": format!("k{number}"),
        "title": format!("Check the order form of shop {number}"),
        "priority": number % 4,
        "depends_on": Vec::from_iter(number.is_multiple_of(3).then(|| format!("k{}", number - 1))),
        "history": ["2026-01-05T09:30:00Z lead (th1) created it"],
    })
}

impl Board {
    pub async fn run(self) {
        let daemon = Daemon::start().await;
        let file = daemon.home().join("projects/default/tasks.json");
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, json!({"tasks": (1..=self.tasks).map(task).collect::<Vec<_>>()}).to_string())
            .unwrap();
        let agent = daemon.stdio_agent(&["--can", "tasks"]).await;
        let [mut first, mut claims, mut finishes, mut lists] = std::array::from_fn(|_| Samples::default());
        first.time(agent.call("tasks_list", json!({}))).await.ok();
        for _ in 0..self.claims {
            let claimed = claims.time(agent.call("tasks_next", json!({}))).await.ok();
            let done = json!({"task": claimed.header("task"), "status": "done"});
            finishes.time(agent.call("tasks_update", done)).await.ok();
            lists.time(agent.call("tasks_list", json!({}))).await.ok();
        }
        let bytes = fs::read(&file).unwrap();
        assert_eq!(String::from_utf8_lossy(&bytes).matches("finished it").count(), self.claims);
        let disk = Samples::of(20, async |round| {
            let mut copy = fs::File::create(daemon.scratch().join(format!("copy{round}"))).unwrap();
            copy.write_all(&bytes).and_then(|()| copy.sync_all()).unwrap();
        });
        claims.print(&format!("tasks_next among {} tasks", self.tasks));
        finishes.print("tasks_update");
        lists.print("tasks_list");
        disk.await.print("writing and syncing that file alone");
        print_figure("the first call, which parses it", first.median(), "ms");
        print_figure("tasks.json", bytes.len() as f64 / f64::from(1 << 20), "MiB");
        print_figure("the daemon", resident_mib(daemon.pid()), "MiB");
    }
}
