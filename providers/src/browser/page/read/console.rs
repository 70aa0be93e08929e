//! Console messages and failed requests, kept until they are asked for.

use std::collections::VecDeque;
use std::time::SystemTime;

use chromiumoxide_cdp::cdp::js_protocol::runtime::DiscardConsoleEntriesParams;
use serde::Deserialize;
use serde_json::Value;
use tabherd_config::mask_named_secrets;
use tabherd_config::text::cut;

use crate::browser::cdp::{Event, Session};
use crate::browser::page::{Page, Shared};

const MAX_ENTRIES: usize = 200;
const MAX_ENTRY_BYTES: usize = 600;
/// How much of an address is redacted, which is far more than is shown.
const MAX_ADDRESS_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Logs {
    entries: VecDeque<String>,
    dropped: usize,
    received: usize,
    /// Older messages, which the browser repeats to a new session, are not kept. In milliseconds since 1970.
    since: f64,
}

impl Logs {
    /// Forgets all that the page has logged so far.
    pub fn forget(&mut self) {
        let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64;
        *self = Self { since, ..Self::default() };
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    #[serde(rename = "type")]
    level: String,
    args: Vec<Argument>,
    timestamp: f64,
    exception_details: Option<Thrown>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Thrown {
    text: String,
    exception: Argument,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Argument {
    value: Value,
    description: Option<String>,
    subtype: String,
    preview: Preview,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Preview {
    properties: Vec<Property>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Property {
    name: String,
    value: String,
}

impl Argument {
    fn text(&self) -> String {
        // The browser cuts long values in a preview, which could leave half a secret for no scrubber to find.
        let whole = |property: &Property| {
            if property.value.contains('…') { "…".to_owned() } else { property.value.clone() }
        };
        let properties = self.preview.properties.iter();
        match (&self.value, &*self.subtype) {
            (Value::String(text), _) => text.clone(),
            (_, "array") => format!("[{}]", properties.map(whole).collect::<Vec<_>>().join(", ")),
            (_, "") if properties.len() > 0 => {
                let pairs: Vec<String> =
                    properties.map(|property| format!("{}: {}", property.name, whole(property))).collect();
                format!("{{{}}}", pairs.join(", "))
            }
            (value, _) => self.description.clone().unwrap_or_else(|| value.to_string()),
        }
    }
}

/// Fills in the first argument's `%s` and the like from the others, as a console does.
fn formatted(arguments: &[Argument]) -> String {
    let mut texts = arguments.iter().map(Argument::text);
    let template = texts.next().unwrap_or_default();
    let mut parts = template.split('%');
    let mut line = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part
            .strip_prefix(['s', 'd', 'i', 'f', 'o', 'O', 'c'])
            .and_then(|rest| Some((texts.next()?, rest)))
        {
            Some((_style, rest)) if part.starts_with('c') => line += rest,
            Some((value, rest)) => line.extend([&*value, rest]),
            None => line.extend(["%", part]),
        }
    }
    texts.fold(line, |line, text| line + " " + &text)
}

impl Shared {
    pub(crate) fn on_console(&self, session: &Session, event: Event<'_>) -> Option<()> {
        let message: Message = event.read()?;
        let is_old = message.timestamp < self.state().logs.since;
        match message.exception_details {
            _ if is_old => {}
            Some(thrown) => self.log("error", &format!("{} {}", thrown.text, thrown.exception.text())),
            None => self.log(&message.level, &formatted(&message.args)),
        }
        // The browser keeps every logged object alive for us until it is told not to.
        let logs = &mut self.state().logs;
        logs.received += 1;
        if logs.received.is_multiple_of(MAX_ENTRIES) {
            session.post(DiscardConsoleEntriesParams {});
        }
        Some(())
    }

    pub(crate) fn log_failure(&self, what: &str) {
        if !what.ends_with("/favicon.ico") {
            self.log("request failed", &mask_named_secrets(cut(what, MAX_ADDRESS_BYTES)));
        }
    }

    fn log(&self, level: &str, words: &str) {
        if self.logs_for_person() {
            return;
        }
        let entry = format!("- {level}: {}", self.interceptor().scrubber().excerpt(words, MAX_ENTRY_BYTES));
        let logs = &mut self.state().logs;
        logs.entries.push_back(entry);
        if logs.entries.len() > MAX_ENTRIES {
            logs.entries.pop_front();
            logs.dropped += 1;
        }
    }
}

impl Page {
    /// The oldest entries that fit in `budget` bytes, one on each line, and how many are left.
    pub fn take_logs(&self, budget: usize) -> (String, usize) {
        let typed = self.typed_secrets();
        let logs = &mut self.0.state().logs;
        let mut text = match std::mem::take(&mut logs.dropped) {
            0 => String::new(),
            dropped => format!("- unread: {dropped} older messages were dropped\n"),
        };
        while let Some(entry) = logs.entries.pop_front_if(|entry| text.len() + entry.len() < budget) {
            text.extend([&*typed.mask(&entry), "\n"]);
        }
        (text, logs.entries.len())
    }
}
