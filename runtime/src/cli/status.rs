//! `status` and `stop`. Neither starts a daemon.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use tabherd_actors::framework::{ActorView, Phase};
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_config::text::one_line;

use crate::api::status::Status;

/// How many sibling actors of one kind are listed. The rest are only counted, unless they had trouble.
const MAX_SIBLINGS: usize = 10;

pub async fn run(home: &Home, format: &Format) -> Result<()> {
    let folder = home.path().display();
    let none = || format!("no daemon is running on {folder}; `tabherd mcp` or `tabherd serve` starts one");
    format.print(Operator::find(home).await?.with_context(none)?.get("/status").await?, show)
}

fn show(status: Status) -> Result<()> {
    let uptime = humantime::format_duration(Duration::from_secs(status.uptime_seconds));
    let mut lines = vec![
        format!("Tabherd {}, pid {}, up {uptime}", status.version, status.pid),
        format!("mcp:     {}/mcp", status.url),
        format!("state:   {}", status.home.display()),
        format!("threads: {}", status.threads),
    ];
    lines.extend((status.schedules > 0).then(|| format!("schedules: {}", status.schedules)));
    lines.extend(status.filters.iter().map(|list| format!("filters: {}", super::filters::describe(list))));
    lines.extend(status.problems.iter().map(|problem| format!("problem: {}", one_line(problem))));
    lines.push(String::new());
    draw(&status.actors, 0, &mut lines);
    output::say(lines.join("\n"))
}

fn is_untroubled(actor: &ActorView) -> bool {
    actor.phase == Phase::Running && actor.restarts == 0 && actor.children.iter().all(is_untroubled)
}

fn draw(actors: &[ActorView], depth: usize, lines: &mut Vec<String>) {
    let indent = "  ".repeat(depth);
    let mut untroubled = BTreeMap::<&str, usize>::new();
    for actor in actors {
        if is_untroubled(actor) {
            let seen = untroubled.entry(&actor.kind).or_default();
            *seen += 1;
            if *seen > MAX_SIBLINGS {
                continue;
            }
        }
        let mut line = format!("{indent}{} {}", actor.kind, one_line(&actor.name)).trim_end().to_owned();
        if actor.phase != Phase::Running {
            line += &format!(" ({:?})", actor.phase).to_lowercase();
        }
        if let Some(failure) = &actor.last_failure {
            line += &format!(", restarts: {}, last because {}", actor.restarts, one_line(failure));
        }
        lines.push(line);
        draw(&actor.children, depth + 1, lines);
    }
    for (kind, seen) in untroubled.into_iter().filter(|&(_, seen)| seen > MAX_SIBLINGS) {
        lines.push(format!("{indent}{kind} … {} more", seen - MAX_SIBLINGS));
    }
}

pub async fn stop(home: &Home) -> Result<()> {
    let Some(operator) = Operator::find(home).await? else { return output::say("No daemon is running.") };
    // A daemon that cannot say must still stop, and a cluster's schedules go on at its other nodes.
    let had_schedules = !crate::storage::is_node(home)
        && operator.get::<Status>("/status").await.is_ok_and(|status| status.schedules > 0);
    operator.stop(home).await?;
    if had_schedules {
        output::remark("No schedule runs until a daemon starts again. Each then makes up one missed run.");
    }
    output::say("Stopped.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_is_counted_and_trouble_is_shown() {
        let thread = |n: u32| ActorView {
            kind: "thread".to_owned(),
            name: format!("th{n}"),
            phase: Phase::Running,
            restarts: u32::from(n == 30),
            last_failure: (n == 30).then(|| "it panicked: a\nb".to_owned()),
            children: Vec::new(),
        };
        let mut lines = Vec::new();
        draw(&(1..=30).map(thread).collect::<Vec<_>>(), 0, &mut lines);
        assert_eq!(
            lines[9..],
            ["thread th10", "thread th30, restarts: 1, last because it panicked: a b", "thread … 19 more"]
        );
    }
}
