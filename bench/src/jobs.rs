//! Small and large jobs under `--site`, through each interface that an agent can call.

use futures::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};
use tabherd_tests::{Agent, Daemon, GRANTED, pdf_of_pages};

use crate::apps::App;
use crate::measure::{Samples, print_figure, print_heads, print_row, shared_out_mib, timed};
use crate::{Outcome, pages};

#[derive(clap::Args)]
pub struct Jobs {
    /// Each time is the median of these
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Agents on one Gitea
    #[arg(long, default_value_t = 16)]
    crowd: usize,
}

enum Interface {
    Mcp(Agent),
    /// `tabherd call` with this token.
    Shell(String),
}

/// One agent, and the median of each job that it has timed.
struct Stopwatch<'a> {
    daemon: &'a Daemon,
    interface: Interface,
    rounds: usize,
    rows: Vec<(String, f64)>,
}

impl Jobs {
    pub async fn run(self) -> Outcome {
        let (lab, mut columns) = (App::jupyterlab().await?, Vec::new());
        let names = ["stdio", "HTTP", "tabherd call"];
        for name in names {
            let daemon = Daemon::start().await;
            let interface = match name {
                "stdio" => Interface::Mcp(daemon.stdio_agent(GRANTED).await),
                "HTTP" => Interface::Mcp(daemon.agent("ada", GRANTED).await),
                _ => Interface::Shell(daemon.token("ada", GRANTED).await.token),
            };
            let mut stopwatch =
                Stopwatch { daemon: &daemon, interface, rounds: self.rounds, rows: Vec::new() };
            stopwatch.documents().await;
            stopwatch.downloads().await;
            stopwatch.heavy_app(&lab).await;
            columns.push(stopwatch.rows);
        }
        print_heads(names);
        for (row, (label, _)) in columns[0].iter().enumerate() {
            print_row(&format!("{label}, ms"), columns.iter().map(|column| column[row].1));
        }
        self.time_crowd(&App::gitea(60).await?).await;
        Ok(())
    }

    async fn time_crowd(&self, gitea: &App) {
        let (daemon, mut agents) = (Daemon::start().await, Vec::new());
        for number in 0..self.crowd {
            agents.push(daemon.agent(&format!("agent{number}"), GRANTED).await);
        }
        let issues = format!("{}/bench/harbour/issues", gitea.origin);
        for visit in ["first", "second"] {
            let (_, took) = timed(join_all(agents.iter().map(async |agent| {
                let list = agent.navigate(&issues).await;
                agent.click(&list.ref_of("link \"Crane 57 is")).await.shows("D57")
            })))
            .await;
            let label = format!("{} agents open a Gitea issue, {visit} time", self.crowd);
            print_figure(&label, took / self.crowd as f64, "ms for each");
        }
        print_figure("their browsers", shared_out_mib(&daemon.processes()), "MiB (PSS)");
    }
}

impl Stopwatch<'_> {
    async fn call(&self, tool: &str, arguments: &Value, shown: &str) -> String {
        let text = match &self.interface {
            Interface::Mcp(agent) => agent.call(tool, arguments.clone()).await.text,
            Interface::Shell(token) => {
                let mut call = self.daemon.command(&["call", tool, &arguments.to_string()]);
                String::from_utf8(call.env("TABHERD_TOKEN", token).output().await.unwrap().stdout).unwrap()
            }
        };
        assert!(text.contains(shown), "{tool} did not show {shown}: {text}");
        text
    }

    /// Times `call` after each `prepare`.
    async fn time(
        &mut self,
        label: &str,
        prepare: impl AsyncFn(&Self),
        (tool, arguments, shown): (&str, Value, &str),
    ) {
        let mut samples = Samples::default();
        for _ in 0..self.rounds {
            prepare(self).await;
            samples.time(self.call(tool, &arguments, shown)).await;
        }
        self.rows.push((label.to_owned(), samples.median()));
    }

    async fn documents(&mut self) {
        let site = &self.daemon.site;
        let text = [200, 20_000].map(|n| (format!("{n} entries"), site.page(&pages::glossary(n)), "Term 0"));
        let pdfs = [20, 2000].map(|count| {
            let line =
                |n| format!("Entry {n} tells of cranes, tides and berths, in about as many words as fit.\n");
            let mut sheets: Vec<String> =
                (0..count).map(|sheet| (sheet * 40..).take(40).map(line).collect()).collect();
            sheets[count - 1] += "The end";
            let answer = ([("content-type", "application/pdf")], pdf_of_pages(&sheets));
            let url = site.route(&format!("/{count}.pdf"), move |_| std::future::ready(answer.clone()));
            (format!("{count} PDF pages"), url, "Entry 0")
        });
        for (name, url, start) in text.into_iter().chain(pdfs) {
            let address = json!({"url": url});
            let open = async |it: &Self| drop(it.call("browser_navigate", &address, start).await);
            self.time(&format!("open {name}"), async |_| {}, ("browser_navigate", address.clone(), start))
                .await;
            self.time("  read its start", async |_| {}, ("browser_read", json!({}), start)).await;
            self.time("  find its end", open, ("browser_find", json!({"text": "The end"}), "The end")).await;
        }
    }

    async fn downloads(&mut self) {
        for mib in [1, 90] {
            let answer =
                move |_| async move { ([("content-disposition", "attachment")], vec![7_u8; mib << 20]) };
            let url = self.daemon.site.route(&format!("/{mib}.bin"), answer);
            let download = ("browser_navigate", json!({"url": url}), "downloaded");
            self.time(&format!("download {mib} MiB"), async |_| {}, download).await;
        }
    }

    async fn heavy_app(&mut self, lab: &App) {
        let open = ("browser_navigate", json!({"url": format!("{}/lab", lab.origin)}), "JupyterLab");
        self.time("open JupyterLab", async |_| {}, open).await;
        let look = ("browser_snapshot", json!({}), "JupyterLab");
        self.time("  wake it", async |it| it.daemon.park().await, look.clone()).await;
        let kill = async |it: &Self| {
            it.daemon.browsers().iter().for_each(|browser| _ = browser.signal(Signal::KILL));
        };
        self.time("  recover it from a crash", kill, look).await;
    }
}
