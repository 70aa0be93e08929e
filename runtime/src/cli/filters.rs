//! `filters`: the lists that block ads, trackers and cookie banners.

use anyhow::{Result, ensure};
use itertools::Itertools;
use tabherd_client::Operator;
use tabherd_client::output::{self, Format};
use tabherd_config::text::one_line;
use tabherd_providers::filters::{ListState, ListStatus};

#[derive(clap::Subcommand)]
pub enum Filters {
    /// Download the current edition of each list, and use it
    ///
    /// It fails if one cannot be had, and keeps the older copy of that.
    Update(Format),
}

impl Filters {
    pub async fn run(self, operator: Operator) -> Result<()> {
        let Self::Update(format) = self;
        let lists: Vec<ListStatus> = operator.post("/filters/update", &()).await?;
        format.print(&lists, |lists| match lists.is_empty() {
            true => output::say("The setting filters.lists names no list."),
            false => output::say(lists.iter().map(describe).join("\n")),
        })?;
        let failed = lists.iter().filter(|list| list.problem.is_some()).count();
        ensure!(failed == 0, "{failed} of {} lists could not be updated", lists.len());
        Ok(())
    }
}

pub fn describe(ListStatus { list, state, rules, problem }: &ListStatus) -> String {
    let state = match state {
        ListState::Unused => "waits for the first public site".to_owned(),
        ListState::Loading => "loading".to_owned(),
        ListState::Ready => format!("in use (rules: {rules})"),
        ListState::Failed => "not in use".to_owned(),
    };
    let problem = problem.as_ref().map(|problem| format!("; {problem}")).unwrap_or_default();
    one_line(&format!("{list}: {state}{problem}")).into_owned()
}
