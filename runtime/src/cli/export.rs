//! `export`: a thread's or a run's steps as a test.

use anyhow::Result;
use tabherd_client::{Operator, output};
use tabherd_protocol::api::exports::{self, Exportable, NewExport};

#[derive(clap::Args)]
pub struct Export {
    /// A thread, such as th3, or a run; without one, the threads that have steps are listed
    #[arg(value_parser = id)]
    id: Option<String>,
    /// What to print
    #[arg(long, value_name = "KIND", default_value = "farm", requires = "id")]
    format: Kind,
    /// The test's name
    #[arg(long, value_name = "TEXT", requires = "id")]
    name: Option<String>,
    #[command(flatten)]
    output: output::Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Farm,
    Playwright,
}

fn id(text: &str) -> Result<String, &'static str> {
    let is_id = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_id.then(|| text.to_owned()).ok_or("give the id of a thread, such as th3, or of a run, such as r3")
}

impl Export {
    pub async fn run(self, operator: Operator) -> Result<()> {
        let Some(id) = self.id else { return self.output.print(operator.get("/exports").await?, list) };
        let export: exports::Export =
            operator.post(&format!("/exports/{id}"), &NewExport { name: self.name }).await?;
        self.output.print(export, |export| {
            export.left_out.iter().for_each(|what| output::remark(format!("Left out: {what}")));
            if !export.variables.is_empty() {
                output::remark(format!("The test takes its secrets from {}.", export.variables.join(", ")));
            }
            output::say(match self.format {
                Kind::Farm => export.farm.trim_end(),
                Kind::Playwright => export.playwright.trim_end(),
            })
        })
    }
}

fn list(threads: Vec<Exportable>) -> Result<()> {
    let rows = threads.into_iter().map(|Exportable { id, agent, steps, page, has_ended, .. }| {
        let state = if has_ended { "ended" } else { "active" };
        [id.to_string(), agent.to_string(), state.to_owned(), steps.to_string(), page]
    });
    output::table(
        ["ID", "AGENT", "STATE", "STEPS", "LAST PAGE"],
        rows,
        "No thread has taken a step in a page.",
    )
}
