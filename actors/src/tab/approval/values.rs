//! The values that a gate is about, with secrets masked. The agent reads them too.

use tabherd_config::text::cut;
use tabherd_config::{MASK, Scrubber, is_secret_name, text};
use tabherd_protocol::api::approvals::{FieldChange, GateKind};
use tabherd_protocol::control::{Field, Form};
use tabherd_providers::browser::{ChangedField, Request, Target};

use super::{Question, Subject};
use crate::gate::MAX_DETAIL_BYTES;
use crate::tab::intercept::for_policy;

/// Bounds what one gate keeps. Values past it are cut short.
const MAX_TOTAL_BYTES: usize = 256 << 10;
const MAX_NAME_BYTES: usize = 120;

/// Every field of the form or the requests, in full.
pub(super) fn of(question: &Question, scrubber: &Scrubber) -> Vec<[String; 2]> {
    let values = match &question.subject {
        Subject::Element(target) if question.kind == GateKind::Action => of_target(target),
        Subject::Requests(requests) => {
            requests.iter().flat_map(|request| of_request(request, question.cause.as_deref())).collect()
        }
        _ => Vec::new(),
    };
    let is_cut = question.verb.len() > super::summary::MAX_VERB_BYTES;
    let input = is_cut.then(|| ["Input".to_owned(), question.verb.clone()]);
    let mut room = MAX_TOTAL_BYTES;
    let clean = |[name, value]: [String; 2]| {
        let value = scrubbed(scrubber, &value, room.clamp(MAX_NAME_BYTES, MAX_DETAIL_BYTES));
        room = room.saturating_sub(value.len());
        [scrubber.excerpt(&name, MAX_NAME_BYTES), value]
    };
    input.into_iter().chain(values).map(clean).collect()
}

/// The fields that the agent has changed, those that it could see first. `typed` is what it has typed of late.
pub(super) fn changes(question: &Question, typed: &[String], scrubber: &Scrubber) -> Vec<FieldChange> {
    let mut changed = match (&question.subject, question.cause.as_deref()) {
        (Subject::Element(target), _) if question.kind == GateKind::Action => changed_around(target, typed),
        (Subject::Requests(_), Some(cause)) if !cause.control.text_entry && cause.kind.is_none() => {
            changed_around(cause, typed)
        }
        // A field was read before its input, so only what is really sent is still true.
        (Subject::Requests(requests), Some(cause)) => {
            let fields = requests.iter().flat_map(|request| for_policy(request).fields());
            let sent: Vec<String> = fields.map(|(_, value)| text::folded(&value)).collect();
            cause.changes.iter().filter(|field| sent.contains(&text::folded(&field.new))).cloned().collect()
        }
        _ => Vec::new(),
    };
    changed.retain(|field| !(field.hidden && looks_secret(&field.name, &field.new)));
    changed.sort_by_key(|field| field.hidden);
    let clean = |field: &ChangedField| FieldChange {
        name: scrubber.excerpt(name_of(&field.name), MAX_NAME_BYTES),
        old: scrubbed(scrubber, &field.old, MAX_DETAIL_BYTES),
        new: scrubbed(scrubber, if field.secret { MASK } else { &field.new }, MAX_DETAIL_BYTES),
    };
    changed.iter().map(clean).collect()
}

/// A preview or a later page of a form comes with the agent's text already in its fields.
fn changed_around(target: &Target, typed: &[String]) -> Vec<ChangedField> {
    const MIN_TYPED_CHARS: usize = 8;
    let is_carried_over = |field: &&Field| {
        typed.iter().any(|text| text.len() >= MIN_TYPED_CHARS && field.value.contains(text.trim()))
            && !target.changes.iter().any(|known| known.new == field.value)
    };
    let change = |Field { label, value, hidden, .. }: &Field| ChangedField {
        name: label.clone(),
        old: String::new(),
        new: value.clone(),
        secret: false,
        hidden: *hidden,
    };
    let fields = target.control.form.iter().flat_map(|form| &form.fields);
    target.changes.iter().cloned().chain(fields.filter(is_carried_over).map(change)).collect()
}

/// A value with its line breaks, which decide for instance where a comment in code ends.
fn scrubbed(scrubber: &Scrubber, value: &str, limit: usize) -> String {
    let clean = scrubber.scrub(value);
    let start = cut(&clean, limit);
    format!("{start}{}", if start.len() < clean.len() { "…" } else { "" })
}

fn name_of(label: &str) -> &str {
    if label.is_empty() { "Text" } else { label.trim_end_matches(':') }
}

fn of_target(target: &Target) -> Vec<[String; 2]> {
    let Some(form) = &target.control.form else {
        let held = [("Holds", &target.text), ("Typed", &target.typed)];
        let held = held.into_iter().filter(|(_, text)| !text.is_empty());
        return held.map(|(name, text)| [name.to_owned(), text.clone()]).collect();
    };
    let value = |field: &Field| {
        let masked = field.secret || field.hidden && looks_secret(&field.label, &field.value);
        let name = name_of(&field.label).to_owned() + if field.hidden { " (hidden)" } else { "" };
        [name, if masked { MASK.to_owned() } else { field.value.clone() }]
    };
    filled_fields(form).map(value).collect()
}

pub(super) fn filled_fields(form: &Form) -> impl Iterator<Item = &Field> {
    let is_unticked = |field: &Field| field.kind == "checkbox" && field.value == "false";
    form.fields.iter().filter(move |field| (field.secret || !field.value.is_empty()) && !is_unticked(field))
}

/// `cause` is the target of the input that caused it.
pub(super) fn of_request(request: &Request, cause: Option<&Target>) -> Vec<[String; 2]> {
    let is_agents = |value: &str| {
        cause.is_some_and(|cause| cause.changes.iter().any(|field| !field.hidden && field.new == value))
    };
    let value = |(name, value): (String, String)| {
        let masked = looks_secret(&name, &value) && !is_agents(&value);
        [name_of(&name).to_owned(), if masked { MASK.to_owned() } else { value }]
    };
    for_policy(request).fields().into_iter().filter(|(_, value)| !value.is_empty()).map(value).collect()
}

/// By its name, or by a run of characters that is too long for a word.
fn looks_secret(name: &str, value: &str) -> bool {
    const MIN_TOKEN_CHARS: usize = 20;
    let is_token = |run: &str| run.len() >= MIN_TOKEN_CHARS;
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric() && !"+-_=%".contains(c));
    is_secret_name(name) || !value.contains(' ') && runs.any(is_token)
}
