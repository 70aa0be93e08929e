//! From the file's text to `Settings`, or to the line and key that are wrong.

use std::fmt;
use std::str::FromStr;

use toml_edit::{Document, TableLike};

use super::Settings;

const MAX_PASSES: usize = 32;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SettingsError {
    pub line: Option<usize>,
    pub key: Option<String>,
    pub reason: String,
}

impl SettingsError {
    pub(super) fn about(key: &str, reason: impl Into<String>) -> Self {
        Self { line: None, key: Some(key.to_owned()), reason: reason.into() }
    }

    /// The reason without the parser's account of what it found, for a person who has just typed that.
    pub fn plain_reason(&self) -> String {
        self.reason
            .rsplit_once("expected ")
            .map_or(self.reason.clone(), |(_, wanted)| format!("it takes {wanted}"))
    }

    /// A mistake in the TOML `text`.
    pub fn at(text: &str, span: Option<std::ops::Range<usize>>, message: &str) -> Self {
        let line = span.map(|span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1);
        let mut reason = message.trim().replace("unknown field", "unknown key");
        // Text pasted from a web page or a chat has these, and looks right.
        let pasted = |c: &char| matches!(c, '\u{a0}' | '\u{200b}' | '“' | '”' | '‘' | '’');
        if let Some(found) = line.and_then(|line| text.lines().nth(line - 1)?.chars().find(pasted)) {
            reason +=
                &format!(" (the line has U+{:04X}, which is not a plain space or quote)", u32::from(found));
        }
        Self { line, key: None, reason }
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if let Some(key) = &self.key {
            write!(f, "{}: ", key.escape_debug())?;
        }
        self.reason.chars().try_for_each(|c| match c {
            c if c.is_control() => write!(f, "{}", c.escape_debug()),
            c => write!(f, "{c}"),
        })
    }
}

impl std::error::Error for SettingsError {}

/// Without a BOM, and with its keys and providers in lower case. Lines and comments stay as they are.
pub(super) fn normalized(text: &str) -> String {
    /// The tables whose keys are names that the operator chose.
    const NAMED_TABLES: [&str; 3] = ["projects", "models", "webhooks"];
    fn fold(table: &dyn TableLike, owner: &str, text: &mut String) {
        for (key, item) in table.iter().filter_map(|(key, _)| table.get_key_value(key)) {
            let is_name = NAMED_TABLES.contains(&owner);
            let name = if is_name { String::new() } else { key.to_lowercase() };
            let spans = [key.span().filter(|_| !is_name), item.span().filter(|_| name == "provider")];
            spans.into_iter().flatten().for_each(|span| text[span].make_ascii_lowercase());
            item.as_table_like().into_iter().for_each(|inner| fold(inner, &name, text));
        }
    }
    let mut text = text.strip_prefix('\u{feff}').unwrap_or(text).to_owned();
    // A key that opens several tables, or several dotted keys, is found only where it first stands.
    for _ in 0..MAX_PASSES {
        let Ok(document) = Document::parse(text.clone()) else { break };
        fold(document.as_table(), "", &mut text);
        if text == document.raw() {
            break;
        }
    }
    text
}

impl FromStr for Settings {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let text = &normalized(text);
        // A file is empty halfway through many editors' saves. Reading that as "all defaults"
        // would turn switches on that the operator has turned off.
        if text.trim().is_empty() {
            return Err(SettingsError { line: None, key: None, reason: "the file is empty".to_owned() });
        }
        let document = toml_edit::de::Deserializer::parse(&**text)
            .map_err(|error| SettingsError::at(text, error.span(), error.message()))?;
        serde_path_to_error::deserialize(document).map_err(|error| SettingsError {
            key: error.path().iter().next().map(|_| error.path().to_string()),
            ..SettingsError::at(text, error.inner().span(), error.inner().message())
        })
    }
}
