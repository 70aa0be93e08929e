//! `approvals watch`: one prompt at a time, for as long as there is input.

use std::collections::BTreeSet;
use std::io::{self, BufRead, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use tabherd_actors::gate::{Answer, Decision};
use tabherd_client::home::Home;
use tabherd_client::{Operator, output};
use tabherd_config::{AgentName, GateId};
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tokio::sync::mpsc;

use super::decide;
use super::describe::{Fields, describe};

/// How long a prompt is shown before an answer counts.
/// An agent can withdraw a request and make another while a finger is on its way to Enter. No one
/// reads a request this fast, so an earlier answer was meant for something else.
const MIN_ANSWER_DELAY: Duration = Duration::from_millis(750);
/// A pipe that sends this many early lines for one request has no person behind it.
const MAX_EARLY_LINES: usize = 100;
/// The time for the reading thread to take a half-typed line from the terminal.
const STDIN_HANDOVER_DELAY: Duration = Duration::from_millis(30);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(1);

struct Line {
    text: String,
    /// When its first character was read.
    begun: Instant,
}

enum Choice {
    Decision(Decision),
    Skip,
    ViewAll,
}

struct Watch<'a> {
    operator: Operator,
    home: &'a Home,
    open: Vec<GateView>,
}

pub(super) async fn run(operator: Operator, home: &Home) -> Result<()> {
    output::remark("Waiting for requests. Ctrl-C ends this and answers nothing.");
    prompt(operator, home, None).await
}

/// Prompts for each open gate. With an agent named, only for its gates, and on stderr beside a run's steps.
pub async fn prompt(operator: Operator, home: &Home, only: Option<AgentName>) -> Result<()> {
    let say = |text: &str| match only {
        Some(_) => {
            output::remark(text);
            Ok(())
        }
        None => output::say(text),
    };
    let is_wanted = |gate: &&GateView| only.as_ref().is_none_or(|agent| gate.agent == *agent);
    let at_terminal = io::stdin().is_terminal();
    let mut lines = typed_lines();
    let mut watch = Watch { operator, home, open: Vec::new() };
    let mut skipped = BTreeSet::new();
    loop {
        skipped.retain(|id| watch.is_open(*id));
        let Some(gate) =
            watch.open.iter().filter(is_wanted).find(|gate| !skipped.contains(&gate.id)).cloned()
        else {
            tokio::select! {
                () = watch.refresh() => continue,
                line = lines.recv(), if at_terminal => if line.is_none() { return Ok(()) } else { continue },
            }
        };
        if at_terminal {
            take_half_typed_line()?;
        }
        let reads_only = if gate.reads_only.is_some() { "r(eads only), " } else { "" };
        let for_a_while = if gate.repeatable { "f(or) DUR [TIMES], " } else { "" };
        let view = if gate.values.is_empty() { "" } else { "v(iew all), " };
        let (question, parse): (_, fn(&str) -> _) = match gate.kind {
            GateKind::Question => ("Type your answer; an empty line skips it".to_owned(), parse_words),
            _ => (
                format!("Allow? y(es), n(o), {for_a_while}{reads_only}{view}s(kip); a note may follow"),
                parse,
            ),
        };
        say(&format!("\n{}\n{question}", describe(&gate, Fields::Changed)))?;
        let (mut shown, mut early_lines) = (Instant::now(), 0);
        while watch.is_open(gate.id) && !skipped.contains(&gate.id) {
            let line = tokio::select! {
                line = lines.recv() => line,
                () = watch.refresh() => {
                    if !watch.is_open(gate.id) {
                        say(&format!("{} has closed.", gate.id))?;
                    }
                    continue;
                }
            };
            let Some(line) = line else { return Ok(()) };
            match parse(&line.text) {
                _ if line.begun < shown + MIN_ANSWER_DELAY => {
                    early_lines += 1;
                    ensure!(
                        at_terminal || early_lines < MAX_EARLY_LINES,
                        "the input answers before a request can be read; a script uses `tabherd approvals allow ID`"
                    );
                    say("That was begun before this request could be read. Read it, then answer again.")?;
                    // So that a key which is held down or hammered never gets through.
                    shown = Instant::now();
                }
                None => say(&format!("That is no answer. {question}"))?,
                Some(Choice::ViewAll) => say(&format!("{}\n{question}", describe(&gate, Fields::All)))?,
                Some(Choice::Skip) => {
                    skipped.insert(gate.id);
                    let verb = if gate.kind == GateKind::Question { "answer" } else { "allow" };
                    say(&format!("{0} still waits: `tabherd approvals {verb} {0}` or `deny {0}`.", gate.id))?;
                }
                Some(Choice::Decision(decision)) => match decide(&watch.operator, gate.id, decision).await {
                    Ok(()) => watch.open.retain(|open| open.id != gate.id),
                    Err(error) => output::remark(format!("{error:#}")),
                },
            }
        }
    }
}

impl Watch<'_> {
    fn is_open(&self, id: GateId) -> bool {
        self.open.iter().any(|gate| gate.id == id)
    }

    /// Waits for a change. It rides out a restart of the daemon, and starts none.
    async fn refresh(&mut self) {
        let known: Vec<_> = self.open.iter().map(|gate| gate.id).collect();
        if let Ok(open) = self.operator.post("/approvals/watch", &known).await {
            self.open = open;
            return;
        }
        tokio::time::sleep(RECONNECT_INTERVAL).await;
        self.open.clear();
        if let Ok(Some(operator)) = Operator::find(self.home).await {
            self.operator = operator;
        }
    }
}

/// Has the terminal pass on a line that still lacks its Enter, so that the whole line counts as begun
/// before the next prompt. If it were dropped, its end would be taken for an answer.
fn take_half_typed_line() -> io::Result<()> {
    let by_line = tcgetattr(io::stdin())?;
    let mut by_key = by_line.clone();
    by_key.local_modes.remove(LocalModes::ICANON);
    tcsetattr(io::stdin(), OptionalActions::Now, &by_key)?;
    std::thread::sleep(STDIN_HANDOVER_DELAY);
    Ok(tcsetattr(io::stdin(), OptionalActions::Now, &by_line)?)
}

/// Reads stdin on a thread of its own, since Tokio's stdin would hold up the exit until one more line came.
fn typed_lines() -> mpsc::Receiver<Line> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        let next = || {
            input.fill_buf().ok().filter(|waiting| !waiting.is_empty())?;
            let (begun, mut text) = (Instant::now(), Vec::new());
            input.read_until(b'\n', &mut text).ok()?;
            Some(Line { text: String::from_utf8_lossy(&text).into_owned(), begun })
        };
        std::iter::from_fn(next).try_for_each(|line| sender.blocking_send(line))
    });
    lines
}

/// Reads the answer to a question.
fn parse_words(line: &str) -> Option<Choice> {
    let answer = Choice::Decision(Decision::once(Answer::Allow, Some(line.trim().to_owned())));
    Some(if line.trim().is_empty() { Choice::Skip } else { answer })
}

fn parse(line: &str) -> Option<Choice> {
    let (word, mut rest) = first_word(line);
    let (mut duration, mut times) = (None, None);
    let answer = match word.to_lowercase().as_str() {
        "y" | "yes" => Answer::Allow,
        "f" | "for" => {
            let (written, after) = first_word(rest);
            (duration, rest) = (Some(written.to_owned()), after);
            // A mistyped count must not pass for a note, and leave the allowance without one.
            if after.starts_with(|it: char| it.is_ascii_digit() || it == '-') {
                let (count, after) = first_word(after);
                (times, rest) = (Some(count.parse().ok()?), after);
            }
            Answer::Allow
        }
        "n" | "no" => Answer::Deny,
        "r" => Answer::ReadsOnly,
        "s" | "skip" => return Some(Choice::Skip),
        "v" | "view" => return Some(Choice::ViewAll),
        _ => return None,
    };
    let note = (!rest.is_empty()).then(|| rest.to_owned());
    Some(Choice::Decision(Decision { answer, note, duration, times }))
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
