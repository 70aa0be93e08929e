//! JSON as people read and save it.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tabherd_config::text::excerpt;

use super::{FileError, FileName};

const MAX_REASON_BYTES: usize = 300;

pub(super) fn write(document: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(document).expect("a document's keys are text");
    bytes.push(b'\n');
    bytes
}

pub(super) fn read<D: DeserializeOwned>(name: FileName, bytes: &[u8]) -> Result<D, FileError> {
    let broken = |line, reason: &str| FileError::Broken {
        name: name.clone(),
        line,
        reason: excerpt(reason, MAX_REASON_BYTES),
    };
    let line_of = |text: &str, at: usize| text[..at].matches('\n').count() + 1;
    // It goes by a byte order mark, where there is one.
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        return Err(broken(line_of(&text, at), "it is not saved as UTF-8"));
    }
    match text.find(|c: char| !c.is_whitespace()) {
        None => Err(broken(1, "it is empty; to start afresh, write {} or remove it")),
        // serde would take a list for the fields in their order.
        Some(at) if text[at..].starts_with('[') => Err(broken(line_of(&text, at), "it must start with `{`")),
        Some(_) => serde_json::from_str(&text).map_err(|error| broken(error.line(), &reason(&error))),
    }
}

/// The reason for a parse error, without the text that serde quotes, which may be a password.
fn reason(error: &serde_json::Error) -> String {
    let whole = error.to_string();
    let reason = whole.rsplit_once(" at line ").map_or(whole.as_str(), |(reason, _)| reason);
    match reason.strip_prefix("invalid type: string ").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, expected)) => format!("found a string, expected {expected}"),
        None => reason.to_owned(),
    }
}
