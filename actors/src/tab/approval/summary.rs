//! What a person is told when asked, written from the live page and never from the agent's words.

use tabherd_config::{MASK, Scrubber};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_protocol::control::{Field, Form};
use tabherd_providers::browser::{Request, Target};

use super::{Question, Subject};
use crate::tab::intercept::for_policy;

const MAX_FIELDS: usize = 24;
const MAX_REQUESTS: usize = 5;
const SECRET_NAMES: [&str; 8] = ["pass", "pwd", "secret", "token", "csrf", "otp", "nonce", "cvv"];

pub(super) fn of(Question { kind, origin, subject, verb, .. }: &Question, scrubber: &Scrubber) -> String {
    let short = |text: &str, limit| scrubber.excerpt(text, limit);
    let site = origin.as_ref().map_or("a page without an origin".to_owned(), ToString::to_string);
    let verb = short(verb, 600);
    let deed = match subject {
        Subject::Element(target) => format!(
            "{verb} {} on {site}{}",
            short(&target.description, 200),
            surroundings(target, *kind, &short)
        ),
        Subject::Address(url) => format!("{verb} {}", short(url.as_str(), 500)),
        Subject::Dialog(dialog) => {
            format!("{verb} the {} \"{}\" on {site}", dialog.kind, short(&dialog.message, 600))
        }
        Subject::Login { username, .. } => format!("{verb} {} on {site}", short(username, 200)),
        Subject::Download(name) => format!("{verb} \"{}\" from {site}", short(name, 200)),
        Subject::HandOff => format!("the agent's reason, on {site}: \"{verb}\""),
        Subject::Requests(requests) => {
            let listed: Vec<String> =
                requests.iter().take(MAX_REQUESTS).map(|request| sent(request, &short)).collect();
            let more = requests.len().saturating_sub(MAX_REQUESTS);
            format!(
                "{verb} {}{}",
                listed.join("; "),
                if more > 0 { format!("; and {more} more") } else { String::new() }
            )
        }
    };
    if kind.trusts_site() { format!("{deed}; a yes trusts {site} for this agent") } else { deed }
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

/// The values that [`of`] lists for a form or a single request.
pub(super) fn values(question: &Question, scrubber: &Scrubber) -> Vec<[String; 2]> {
    let short = |text: &str, limit| scrubber.excerpt(text, limit);
    match &question.subject {
        Subject::Element(target) if question.kind == GateKind::Action => {
            target.control.form.as_ref().map(|form| field_values(form, &short).0).unwrap_or_default()
        }
        Subject::Requests(requests) if requests.len() == 1 => body_values(&requests[0], &short),
        _ => Vec::new(),
    }
}

fn listed(values: &[[String; 2]]) -> String {
    let pairs: Vec<String> = values.iter().map(|pair| pair.join(" = ")).collect();
    if pairs.is_empty() { String::new() } else { format!(" with {}", pairs.join(", ")) }
}

type Shorten<'a> = dyn Fn(&str, usize) -> String + 'a;

fn surroundings(target: &Target, kind: GateKind, short: &Shorten<'_>) -> String {
    let mut text = String::new();
    if !target.row.is_empty() {
        text += &format!(", in the row \"{}\"", short(&target.row, 200));
    }
    if let Some(href) = &target.control.href {
        text += &format!(", leading to {}", short(href, 300));
    }
    match &target.control.form {
        Some(form) if kind == GateKind::Action => text + &form_values(form, short),
        None if target.control.text_entry && !target.text.is_empty() => {
            text + &format!(", which holds \"{}\"", short(&target.text, 600))
        }
        _ => text,
    }
}

/// Also says how many more there are.
fn field_values(form: &Form, short: &Shorten<'_>) -> (Vec<[String; 2]>, usize) {
    let unticked = |field: &&Field| field.kind == "checkbox" && field.value == "false";
    let filled: Vec<&Field> = form
        .fields
        .iter()
        .filter(|field| (field.secret || !field.value.is_empty()) && !unticked(field))
        .collect();
    let values = filled
        .iter()
        .take(MAX_FIELDS)
        .map(|field| {
            let masked = field.secret
                || field.hidden
                    && (is_secret_name(&field.label) || field.value.len() > 24 && !field.value.contains(' '));
            let value = if masked { MASK.to_owned() } else { format!("\"{}\"", short(&field.value, 100)) };
            let hidden = if field.hidden { " (hidden)" } else { "" };
            [short(field.label.trim_end_matches(':'), 40) + hidden, value]
        })
        .collect();
    (values, filled.len().saturating_sub(MAX_FIELDS))
}

fn form_values(form: &Form, short: &Shorten<'_>) -> String {
    let (values, more) = field_values(form, short);
    let with = listed(&values) + &if more > 0 { format!(", and {more} more") } else { String::new() };
    format!(
        "; its form goes by {} to {}{with}",
        short(&form.method.to_uppercase(), 10),
        short(&form.action, 200)
    )
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_NAMES.iter().any(|secret| name.contains(secret))
}

/// The agent reads the summary too, so of a body only plain, short values are shown.
fn body_values(request: &Request, short: &Shorten<'_>) -> Vec<[String; 2]> {
    let body = request.body.as_deref().unwrap_or_default();
    let pairs: Vec<(String, String)> = match serde_json::from_str::<serde_json::Map<_, _>>(body) {
        Ok(object) => object
            .into_iter()
            .map(|(name, value)| {
                (name, if value.is_object() || value.is_array() { "…".to_owned() } else { value.to_string() })
            })
            .collect(),
        Err(_) if body.contains('\n') && !body.starts_with("--") => Vec::new(),
        Err(_) => for_policy(request).fields(),
    };
    pairs
        .iter()
        .take(12)
        .map(|(name, value)| {
            let masked = is_secret_name(name) || value.len() > 24 && !value.contains(' ');
            [short(name, 40), if masked { MASK.to_owned() } else { short(value, 80) }]
        })
        .collect()
}

fn sent(request: &Request, short: &Shorten<'_>) -> String {
    let with = listed(&body_values(request, short));
    let method =
        if request.method == "GET" { String::new() } else { format!("{} ", short(&request.method, 10)) };
    format!("{method}{}{with}", short(request.url.as_str(), 300))
}
