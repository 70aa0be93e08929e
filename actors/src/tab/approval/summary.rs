//! What a person is told when asked, written from the live page and never from the agent's words.

use std::time::Duration;

use similar::TextDiff;
use tabherd_config::{MASK, Scrubber, text};
use tabherd_protocol::api::approvals::{FieldChange, GateKind};
use tabherd_providers::browser::{Request, RequestKind, Target};

use super::{Question, Subject, values};
use crate::gate::Summary;

pub(super) const MAX_VERB_BYTES: usize = 1500;
const MAX_REQUESTS: usize = 5;
/// The most of one value, and of all that are listed together. The rest is in the gate's values.
const MAX_VALUE_BYTES: usize = 1000;
const MAX_LIST_BYTES: usize = 1800;
const MAX_REQUEST_FIELDS: usize = 10;
/// Longer text is shown by the passages that differ.
const MAX_UNDIFFED_BYTES: usize = 120;
/// The words and spaces that are shown on either side of a difference.
const DIFF_CONTEXT: usize = 8;
const DIFF_TIMEOUT: Duration = Duration::from_millis(50);

/// Starts with the effect and the row or dialog, and goes on with the input and what the agent changed.
pub(super) fn of(question: &Question, changes: &[FieldChange], scrubber: &Scrubber) -> Summary {
    let Question { kind, origin, subject, verb, change, cause, .. } = question;
    let short = |text: &str, limit| scrubber.excerpt(text, limit);
    let site = origin.as_ref().map_or("a page without an origin".to_owned(), ToString::to_string);
    let verb = short(verb, MAX_VERB_BYTES);
    let changed = listed(changes.iter().flat_map(differences), "more changes");
    let changed = if changes.is_empty() { changed } else { format!("{changed}; ") };
    let mut summary = Summary::default();
    let deed = match subject {
        Subject::Element(target) => {
            summary.form = form(target, changes, scrubber).filter(|_| *kind == GateKind::Action);
            let details = details(target, changes, scrubber);
            format!("{changed}{verb} {} on {site}{details}", short(&target.description, 200))
        }
        Subject::Address(url) => format!("{verb} {}", short(url.as_str(), 500)),
        Subject::Dialog(dialog) => {
            format!("{verb} the {} \"{}\" on {site}", dialog.kind, short(&dialog.message, 600))
        }
        Subject::Login { username, .. } => format!("{verb} {} on {site}", short(username, 200)),
        Subject::Download(name) => format!("{verb} \"{}\" from {site}", short(name, 200)),
        Subject::HandOff => format!("the agent's reason, on {site}: \"{verb}\""),
        Subject::Requests(requests) => {
            let mut each: Vec<_> = requests.iter().map(|it| sent(it, cause.as_deref(), scrubber)).collect();
            if let ([only], false) = (&mut each[..], kind.trusts_site()) {
                summary.values = only.values.take();
            }
            let each = each.iter().map(Summary::to_string);
            format!("{changed}{verb} {}", listed(each, "more requests"))
        }
    };
    let target = if let Subject::Element(target) = subject { Some(&**target) } else { cause.as_deref() };
    let effect = change.as_ref().map(|change| change.effect.to_string());
    let lead: Vec<String> = effect.into_iter().chain(target.and_then(|it| place(it, scrubber))).collect();
    let deed = if lead.is_empty() { deed } else { format!("{}: {deed}", lead.join(", ")) };
    let headline =
        if kind.trusts_site() { format!("{deed}; a yes trusts {site} for this agent") } else { deed };
    Summary { headline, ..summary }
}

/// What is asked about, for the audit log: as [`of`], but without anything that was typed or chosen.
pub(super) fn subject(Question { subject, verb, .. }: &Question, scrubber: &Scrubber) -> String {
    let short = |text: &str| scrubber.excerpt(text, 300);
    // A verb quotes its values.
    let verb = verb.split('"').next().unwrap_or_default().trim_end();
    short(&match subject {
        Subject::Element(target) => format!("{verb} {}", target.description),
        Subject::Address(url) => format!("{verb} {url}"),
        Subject::Dialog(dialog) => format!("{verb} the {} \"{}\"", dialog.kind, dialog.message),
        Subject::Login { username, .. } => format!("{verb} {username}"),
        Subject::Download(name) => format!("{verb} \"{name}\""),
        Subject::HandOff => "hand the tab to a person".to_owned(),
        Subject::Requests(requests) => {
            let each = requests.iter().take(MAX_REQUESTS).map(|it| format!("send {} {}", it.method, it.url));
            each.collect::<Vec<_>>().join(" and ")
        }
    })
}

fn place(target: &Target, scrubber: &Scrubber) -> Option<String> {
    let quoted = |place, text: &str| format!("{place} \"{}\"", scrubber.excerpt(text, 240));
    let row = Some(&target.row).filter(|row| !row.is_empty()).map(|row| quoted("in the row", row));
    let dialog = target.control.dialog.as_ref().filter(|text| !text.is_empty());
    let question = || target.control.question.as_ref().map(|text| quoted("under", text));
    row.or(dialog.map(|text| quoted("in the dialog", text))).or_else(question)
}

/// Joins as many as fit, and counts the rest.
fn listed(items: impl Iterator<Item = String>, rest: &str) -> String {
    let (mut shown, mut bytes, mut left_out) = (Vec::new(), 0, 0);
    for item in items {
        bytes += item.len();
        if shown.is_empty() || bytes <= MAX_LIST_BYTES { shown.push(item) } else { left_out += 1 }
    }
    shown.extend((left_out > 0).then(|| format!("and {left_out} {rest}")));
    shown.join(", ")
}

/// A change as `Name: "old" → "new"`, or one such for each passage of a long text that differs.
fn differences(FieldChange { name, old, new }: &FieldChange) -> Vec<String> {
    let shown = |old: &str, new: &str| {
        let (old, new) = (text::excerpt(old, MAX_VALUE_BYTES / 3), text::excerpt(new, MAX_VALUE_BYTES));
        match (&*old, &*new) {
            ("false", "true") => format!("{name}: ticked"),
            ("true", "false") => format!("{name}: unticked"),
            (_, MASK) => format!("{name} = {MASK}"),
            ("", _) => format!("{name} = \"{new}\""),
            _ => format!("{name}: \"{old}\" → \"{new}\""),
        }
    };
    if old.len() <= MAX_UNDIFFED_BYTES || old == new {
        return vec![shown(old, new)];
    }
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_words(old.as_str(), new.as_str());
    let passage = |words: Vec<&str>, range: std::ops::Range<usize>| {
        let dots = |is_cut| if is_cut { "…" } else { "" };
        format!("{}{}{}", dots(range.start > 0), words[range.clone()].concat(), dots(range.end < words.len()))
    };
    let groups = diff.grouped_ops(DIFF_CONTEXT);
    let difference = |group: &Vec<similar::DiffOp>| {
        let (first, last) = (group.first()?, group.last()?);
        let old = passage(diff.iter_old_slices().collect(), first.old_range().start..last.old_range().end);
        let new = passage(diff.iter_new_slices().collect(), first.new_range().start..last.new_range().end);
        Some(shown(&old, &new))
    };
    groups.iter().filter_map(difference).collect()
}

/// Where the input leads, or what its field holds besides `changes`.
fn details(target: &Target, changes: &[FieldChange], scrubber: &Scrubber) -> String {
    let short = |text: &str, limit| scrubber.excerpt(text, limit);
    let Target { control, text, typed, .. } = target;
    match (&control.href, &control.form) {
        (Some(href), _) => format!(", leading to {}", short(href, 300)),
        _ if control.terminal => {
            let line = format!(", whose line reads \"{}\"", short(text, MAX_VALUE_BYTES));
            let keys = format!(", after typing \"{}\"", short(typed, MAX_VALUE_BYTES));
            match text.ends_with(typed.trim_end()) {
                true if text.is_empty() => String::new(),
                true => line,
                false if text.is_empty() => keys,
                false => line + &keys,
            }
        }
        (_, None) if !text.is_empty() && changes.is_empty() => {
            format!(", which holds \"{}\"", short(text, MAX_VALUE_BYTES))
        }
        _ => String::new(),
    }
}

/// Where the input's form goes, and what it sends besides `changes`.
fn form(Target { control, .. }: &Target, changes: &[FieldChange], scrubber: &Scrubber) -> Option<String> {
    let form = control.form.as_ref().filter(|_| control.href.is_none() && !control.terminal)?;
    let filled = changes.iter().filter(|change| !matches!(&*change.new, "" | "false")).count();
    let with = match values::filled_fields(form).count().saturating_sub(filled) {
        0 => String::new(),
        1 => " with 1 untouched field".to_owned(),
        untouched => format!(" with {untouched} untouched fields"),
    };
    let (method, action) =
        (scrubber.excerpt(&form.method.to_uppercase(), 10), scrubber.excerpt(&form.action, 200));
    Some(format!("its form goes by {method} to {action}{with}"))
}

/// A request with its most telling values: sentences first, then words, then numbers.
fn sent(request: &Request, cause: Option<&Target>, scrubber: &Scrubber) -> Summary {
    let short = |text: &str, limit| scrubber.excerpt(text, limit);
    let mut fields = values::of_request(request, cause);
    if fields.len() > MAX_REQUEST_FIELDS {
        fields.sort_by_key(|[_, value]| {
            (value == MASK, !value.contains(' '), !value.contains(char::is_alphabetic))
        });
    }
    let pair =
        |[name, value]: &[String; 2]| format!("{} = {}", short(name, 60), short(value, MAX_VALUE_BYTES));
    let pairs = listed(fields.iter().take(MAX_REQUEST_FIELDS).map(pair), "long values");
    let method =
        if request.method == "GET" { String::new() } else { format!("{} ", short(&request.method, 10)) };
    // A socket's query was for opening it.
    let is_message = matches!(request.kind, RequestKind::Message { .. });
    let address = if is_message { &request.url[..url::Position::AfterPath] } else { request.url.as_str() };
    let request = format!("{method}{}", short(address, 300));
    let whole = Summary::with_values(request.clone(), &fields);
    match fields.len().saturating_sub(MAX_REQUEST_FIELDS) {
        // No value was cut or left out.
        0 if whole.values.as_ref().is_none_or(|all| *all == pairs) => whole,
        0 => format!("{request} with {pairs}").into(),
        more => format!("{request} with {pairs}, and {more} more fields").into(),
    }
}
