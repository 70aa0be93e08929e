//! What commands print. Nothing that a page or an agent wrote reaches the terminal as a control code.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use tabherd_config::text::one_line;
use tabwriter::TabWriter;

/// The error for a closed stdout, as after `head`. It is no failure.
#[derive(Debug, thiserror::Error)]
#[error("stdout was closed")]
pub struct ReaderLeft;

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `value` as JSON if that was asked for, and otherwise has `for_people` print it.
    pub fn print<T: Serialize>(&self, value: T, for_people: impl FnOnce(T) -> Result<()>) -> Result<()> {
        if self.json { json(&value) } else { for_people(value) }
    }
}

/// Removes control characters, but for line breaks and tabs.
pub fn printable(text: &str) -> String {
    text.chars().filter(|&c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

pub fn say(text: impl AsRef<str>) -> Result<()> {
    writeln!(io::stdout(), "{}", printable(text.as_ref())).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => ReaderLeft.into(),
        _ => anyhow::Error::new(error).context("cannot write to stdout"),
    })
}

/// Prints a line on stderr, so that it stays out of pipes.
pub fn remark(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", printable(text.as_ref()));
}

pub fn json(value: &impl Serialize) -> Result<()> {
    // JSON leaves these control characters as they are, and `say` would drop them from the data.
    let escaped =
        |c: char| if matches!(c, '\u{7f}'..='\u{9f}') { format!("\\u{:04x}", c as u32) } else { c.into() };
    say(serde_json::to_string_pretty(value)?.chars().map(escaped).collect::<String>())
}

/// Prints a table, or `none` if there are no rows.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    none: &str,
) -> Result<()> {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() {
        return say(none);
    }
    let mut table = TabWriter::new(Vec::new());
    for row in [headings.map(str::to_owned)].into_iter().chain(rows) {
        writeln!(table, "{}", row.each_ref().map(|cell| one_line(cell)).join("\t"))?;
    }
    say(String::from_utf8(table.into_inner()?)?.trim_end())
}
