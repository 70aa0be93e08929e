//! The daemon's log: JSON lines in the state folder, and a copy on stderr. Both are scrubbed.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result};
use serde_json::{Map, Value};
use tabherd_client::home::{self, Home};
use tabherd_config::Scrubber;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry, fmt};

use super::rotation::RotatingFile;
use super::stderr::QueuedStderr;

/// The log filter, which silences three libraries.
/// rmcp logs each client's mistake with its text, which is the client's business. sqlx would log
/// whatever an agent has a database say, and the NATS client each attempt to reconnect.
const DEFAULT_FILTER: &str = "warn,tabherd=info,rmcp=off,sqlx=off,async_nats=off";
const MAX_FILE_BYTES: u64 = 5 << 20;
const MAX_OLD_FILES: usize = 3;

static STDERR: OnceLock<QueuedStderr> = OnceLock::new();

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

pub(super) fn start(home: &Home, on_stderr: Option<LogFormat>, scrubber: &Scrubber) -> Result<()> {
    let wanted = std::env::var("TABHERD_LOG").ok().filter(|filter| !filter.is_empty());
    let filter: Targets = (wanted.as_deref().unwrap_or(DEFAULT_FILTER).parse())
        .context("TABHERD_LOG is not a filter such as `debug` or `warn,tabherd=debug`")?;
    let path = home.join(home::LOGS).join("daemon.log");
    let file = RotatingFile::open(&path, MAX_FILE_BYTES, MAX_OLD_FILES)
        .with_context(|| format!("cannot open {}", path.display()))?;
    let mut layers = vec![layer(LogFormat::Json, file, scrubber)];
    if let Some(format) = on_stderr {
        let stderr = QueuedStderr::start()?;
        layers.push(layer(format, STDERR.get_or_init(|| stderr).clone(), scrubber));
    }
    tracing_subscriber::registry().with(layers).with(filter).try_init()?;
    // The default hook would write past the scrubber.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(%panic, backtrace = %std::backtrace::Backtrace::capture(), "a panic");
    }));
    Ok(())
}

/// Lets the last lines reach stderr before the exit. False if no one reads it.
pub(super) fn drain() -> bool {
    STDERR.get().is_none_or(QueuedStderr::drain)
}

fn layer(
    format: LogFormat,
    to: impl Write + Send + 'static,
    scrubber: &Scrubber,
) -> Box<dyn Layer<Registry> + Send + Sync> {
    // A full disk or a closed terminal is no reason for more output.
    let scrubbed = Scrubbed { to, format, scrubber: scrubber.unscoped() };
    let layer = fmt::layer().log_internal_errors(false).with_writer(Mutex::new(scrubbed));
    match format {
        LogFormat::Json => layer.json().flatten_event(true).with_current_span(false).boxed(),
        LogFormat::Text => layer.with_target(false).with_ansi(io::stderr().is_terminal()).boxed(),
    }
}

/// A writer that redacts secrets, short ones too, since an error may quote any site. It relies on being
/// given one whole event for each write.
struct Scrubbed<W> {
    to: W,
    format: LogFormat,
    scrubber: Scrubber,
}

impl<W> Scrubbed<W> {
    /// Spares the time and JSON's own syntax, where a secret such as `2027` would spoil each line and give itself away.
    fn scrub(&self, event: &str) -> String {
        if let LogFormat::Json = self.format
            && let Ok(mut fields) = serde_json::from_str::<Map<String, Value>>(event)
        {
            for (name, value) in &mut fields {
                if let (Value::String(text), false) =
                    (value, matches!(&**name, "timestamp" | "level" | "target"))
                {
                    self.scrubber.scrub_in_place(text);
                }
            }
            return format!("{}\n", Value::Object(fields));
        }
        let (time, rest) = event.split_at(event.find(' ').unwrap_or_default());
        format!("{time}{}", self.scrubber.scrub(rest))
    }
}

impl<W: Write> Write for Scrubbed<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let clean = self.scrub(&String::from_utf8_lossy(event));
        self.to.write_all(clean.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_never_reaches_the_log() {
        let scrubber = Scrubber::default();
        scrubber.add(&"tr0ub4dor \"horse\"".into());
        let file = tempfile::NamedTempFile::new().unwrap();
        let subscriber = Registry::default().with(layer(LogFormat::Json, file.reopen().unwrap(), &scrubber));
        tracing::subscriber::with_default(subscriber, || {
            tracing::info!(title = "Hi tr0ub4dor \"horse\"", "opened")
        });
        let event: serde_json::Value = serde_json::from_reader(file).unwrap();
        assert_eq!((&event["message"], &event["title"]), (&"opened".into(), &"Hi [secret]".into()));
    }

    #[test]
    fn a_short_secret_is_masked_in_what_is_said_and_not_in_the_time() {
        let (scrubber, year) =
            (Scrubber::default(), &humantime::format_rfc3339(std::time::SystemTime::now()).to_string()[..4]);
        scrubber.add_for(&year.into(), tabherd_config::Recipient::named("a database"));
        for format in [LogFormat::Json, LogFormat::Text] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let subscriber = Registry::default().with(layer(format, file.reopen().unwrap(), &scrubber));
            tracing::subscriber::with_default(subscriber, || {
                tracing::warn!(reason = format!("bad pin {year}"), "refused")
            });
            let line = io::read_to_string(file).unwrap();
            assert!(line.contains("bad pin [secret]") && line.contains(&format!("{year}-")), "{line}");
        }
    }
}
