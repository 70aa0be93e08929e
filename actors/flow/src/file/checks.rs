//! Reads the checks of an `expect`, and writes one so that it reads back the same.

use itertools::Itertools;
use toml_edit::{Array, InlineTable, Value};

use super::entry::{Content, Entry, FileResult, advice};
use super::targets::{self, Use};
use crate::check::{Area, Check, Condition, Count, MIXED, STATES, Sent, request_line};
use crate::places::is_container;
use crate::target::Scope;

/// The keys that are checks by themselves.
pub const CHECKS: [&str; 18] = [
    "status",
    "text",
    "no_text",
    "url",
    "title",
    "element",
    "no_element",
    "no_console_errors",
    "dialog",
    "no_dialog",
    "download",
    "request",
    "no_request",
    "storage",
    "no_storage",
    "session_storage",
    "no_session_storage",
    "script",
];
/// The keys that say more of the `element` beside them.
pub const CONDITIONS: [&str; 9] =
    ["count", "texts", "value", "state", "class", "no_class", "attribute", "no_attribute", "style"];
pub const PLACING: [&str; 2] = ["in", "nth"];
pub const DOWNLOAD_KEYS: [&str; 2] = ["name", "text"];
/// `no_request` takes all but the last.
pub const SENT_KEYS: [&str; 4] = ["to", "status", "body", "count"];
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

pub fn states() -> Vec<&'static str> {
    STATES.into_iter().flatten().chain([MIXED]).collect()
}

/// The value of an `expect`: a text to see, a table of checks, or a list of either.
pub fn read(expect: &Entry) -> FileResult<Vec<Check>> {
    let mut all = Vec::new();
    for entry in expect.filled_list()? {
        if entry.fields().is_empty() {
            all.push(Check::Text(pattern(entry)?, None));
        }
        entry.only("`expect`", &[&CHECKS[..], &CONDITIONS, &PLACING].concat())?;
        for field in entry.fields() {
            all.extend(read_key(field, entry)?);
        }
    }
    Ok(all)
}

fn read_key(field: &Entry, table: &Entry) -> FileResult<Vec<Check>> {
    let (key, has) = (&*field.key, |key| table.get(key).is_some());
    let area = if key.contains("session") { Area::Session } else { Area::Local };
    Ok(match key {
        "text" | "no_text" => {
            let scope = text_scope(key, table)?;
            let check = if key == "text" { Check::Text } else { Check::NoText };
            each(field, |entry| Ok(check(pattern(entry)?, scope.clone())))?
        }
        "url" => vec![Check::Url(single_stars(&pattern(field)?))],
        "title" => vec![Check::Title(pattern(field)?)],
        "status" => vec![Check::Status(status(field)?)],
        "element" => vec![element(field, table)?],
        "no_element" => each(field, |it| targets::read(it, Some(table), Use::Absence).map(Check::NoElement))?,
        "no_console_errors" => Vec::from_iter(field.parsed::<bool>()?.then_some(Check::NoConsoleErrors)),
        "no_dialog" if field.parsed::<bool>()? => vec![Check::NoDialog],
        "no_dialog" => {
            return Err(field.error("that checks nothing; to expect a dialog, write `dialog = \"its text\"`"));
        }
        "dialog" => each(field, |entry| pattern(entry).map(Check::Dialog))?,
        "download" => each(field, download)?,
        "request" => each(field, |entry| {
            Ok(Check::Request {
                sent: sent(entry, &SENT_KEYS)?,
                count: entry.get("count").map(count).transpose()?,
            })
        })?,
        "no_request" => each(field, |entry| sent(entry, &SENT_KEYS[..3]).map(Check::NoRequest))?,
        "storage" | "session_storage" => {
            let check = |(key, value)| Check::Storage { area, key, value: Some(value) };
            field.pairs()?.into_iter().map(check).collect()
        }
        "no_storage" | "no_session_storage" => {
            each(field, |entry| Ok(Check::Storage { area, key: entry.words()?.to_owned(), value: None }))?
        }
        "script" => vec![Check::Script(field.words()?.to_owned())],
        _ if has("element") => Vec::new(),
        "in" | "nth" if has("no_element") => Vec::new(),
        "in" if has("text") || has("no_text") => Vec::new(),
        _ => return Err(field.error(format!("`{key}` needs an `element` beside it"))),
    })
}

fn each<T>(field: &Entry, read: impl Fn(&Entry) -> FileResult<T>) -> FileResult<Vec<T>> {
    field.filled_list()?.iter().map(read).collect()
}

fn pattern(entry: &Entry) -> FileResult<String> {
    match entry.words()? {
        any if any.trim() == "*" => {
            Err(entry.error(format!("`{}` would match anything; write \\* for a star", entry.key)))
        }
        text => Ok(text.to_owned()),
    }
}

/// Where a table's `text` or `no_text` is looked for: in its element, or else where its `in` says. A named control
/// or phrase does not confine `no_text`, which would then hold whatever the page shows.
fn text_scope(key: &str, table: &Entry) -> FileResult<Option<Scope>> {
    match table.get("element").map(|element| targets::read(element, Some(table), Use::Check)).transpose()? {
        Some(target)
            if key == "text" || target.name.is_none() || target.role.as_deref().is_some_and(is_container) =>
        {
            Ok(Some(Scope::Element(Box::new(target))))
        }
        _ => table.get("in").map(|within| targets::scope(within, Use::Check)).transpose(),
    }
}

pub fn status(entry: &Entry) -> FileResult<u16> {
    let status = entry.text()?.parse().ok().filter(|status| (200..600).contains(status));
    status.ok_or_else(|| entry.error("`status` must be a number from 200 to 599"))
}

fn count(entry: &Entry) -> FileResult<String> {
    if !entry.text()?.contains("${") {
        entry.parsed::<Count>()?;
    }
    Ok(entry.text()?.to_owned())
}

/// In an address, `**` is another tool's way to write `*`, and no run of stars that it holds.
pub fn single_stars(pattern: &str) -> String {
    pattern.chars().dedup_by(|a, b| *a == '*' && *b == '*').collect()
}

/// Reads `POST /orders`, or only the address.
pub fn method_and_url(entry: &Entry) -> FileResult<(Option<String>, String)> {
    let written = &single_stars(entry.words()?.trim());
    match written.split_once(' ').filter(|(first, _)| first.bytes().all(|it| it.is_ascii_alphabetic())) {
        None => Ok((None, written.to_owned())),
        Some((method, url)) if METHODS.contains(&&*method.to_uppercase()) => {
            Ok((Some(method.to_uppercase()), url.trim().to_owned()))
        }
        Some((method, _)) => {
            Err(entry.error(format!("there is no method `{method}`; use one of: {}", METHODS.join(", "))))
        }
    }
}

/// The entry itself if it is a text, or else the one key that its table must have.
fn main_part<'e>(entry: &'e Entry, keys: &[&str]) -> FileResult<&'e Entry> {
    if !matches!(entry.content, Content::Table(_)) {
        return Ok(entry);
    }
    entry.only(&format!("`{}`", entry.key), keys)?;
    entry.get(keys[0]).ok_or_else(|| entry.error(format!("`{}` needs `{}`", entry.key, keys[0])))
}

fn sent(entry: &Entry, keys: &[&str]) -> FileResult<Sent> {
    let main = main_part(entry, keys)?;
    let (method, url) = match method_and_url(main)? {
        (None, method) if METHODS.contains(&&*method) => (Some(method), "/*".to_owned()),
        both => both,
    };
    let (status, body) =
        (entry.get("status").map(status).transpose()?, entry.get("body").map(pattern).transpose()?);
    Ok(Sent { method, url, status, body })
}

fn download(entry: &Entry) -> FileResult<Check> {
    let name = main_part(entry, &DOWNLOAD_KEYS)?.words()?.to_owned();
    Ok(Check::Download { name, text: entry.get("text").map(pattern).transpose()? })
}

fn element(element: &Entry, table: &Entry) -> FileResult<Check> {
    let mut conditions = Vec::new();
    for field in CONDITIONS.iter().filter_map(|key| table.get(key)) {
        let words =
            |condition: fn(String) -> Condition| each(field, |it| Ok(condition(it.words()?.to_owned())));
        let pairs = |condition: fn(String, String) -> Condition| {
            FileResult::Ok(field.pairs()?.into_iter().map(|(name, value)| condition(name, value)).collect())
        };
        conditions.extend(match &*field.key {
            "count" => vec![Condition::Count(count(field)?)],
            "texts" => {
                let texts = field.list().iter().map(|text| text.text().map(str::to_owned));
                vec![Condition::Texts(texts.collect::<FileResult<_>>()?)]
            }
            "value" => vec![Condition::Value(field.text()?.to_owned())],
            "state" => each(field, state)?,
            "class" => words(Condition::Class)?,
            "no_class" => words(Condition::NoClass)?,
            "no_attribute" => words(Condition::NoAttribute)?,
            "attribute" => pairs(Condition::Attribute)?,
            _ => pairs(Condition::Style)?,
        });
    }
    if let Some(class) = ["class", "no_class"]
        .iter()
        .filter_map(|key| table.get(key))
        .flat_map(Entry::list)
        .find(|it| it.text().is_ok_and(|it| it.starts_with('.')))
    {
        return Err(class.error("write a class without its dot"));
    }
    let may_be_absent = |condition: &Condition| match condition {
        Condition::Count(count) => count.parse().ok().is_none_or(|Count(range)| range.contains(&0)),
        Condition::Texts(texts) => texts.is_empty(),
        _ => false,
    };
    let purpose = if conditions.iter().any(may_be_absent) { Use::Absence } else { Use::Check };
    Ok(Check::Element { target: targets::read(element, Some(table), purpose)?, conditions })
}

fn state(entry: &Entry) -> FileResult<Condition> {
    match entry.text()? {
        state if states().contains(&state) => Ok(Condition::State(state.to_owned())),
        state => Err(entry.error(format!("there is no state `{state}`; {}", advice(state, &states())))),
    }
}

pub fn write(check: &Check) -> InlineTable {
    let one = |key: &str, value: Value| InlineTable::from_iter([(key, value)]);
    let scoped = |key, text: &String, scope: &Option<Scope>| {
        let within = scope.iter().map(|scope| ("in", targets::scope_value(scope)));
        [(key, Value::from(text))].into_iter().chain(within).collect()
    };
    match check {
        Check::Text(text, scope) => scoped("text", text, scope),
        Check::NoText(text, scope) => scoped("no_text", text, scope),
        Check::Url(text) => one("url", text.into()),
        Check::Title(text) => one("title", text.into()),
        Check::Status(status) => one("status", i64::from(*status).into()),
        Check::Element { target, conditions } => {
            let mut table = InlineTable::new();
            targets::write(&mut table, "element", target);
            conditions.iter().for_each(|condition| write_condition(&mut table, condition));
            table
        }
        Check::NoElement(target) => {
            let mut table = InlineTable::new();
            targets::write(&mut table, "no_element", target);
            table
        }
        Check::NoConsoleErrors => one("no_console_errors", true.into()),
        Check::Dialog(text) => one("dialog", text.into()),
        Check::NoDialog => one("no_dialog", true.into()),
        Check::Download { name, text } => {
            let parts = [("name", name)].into_iter().chain(text.iter().map(|text| ("text", text)));
            one("download", InlineTable::from_iter(parts).into())
        }
        Check::Request { sent, count } => one("request", write_sent(sent, count.as_ref())),
        Check::NoRequest(sent) => one("no_request", write_sent(sent, None)),
        Check::Storage { area, key, value } => {
            let name = if *area == Area::Local { "storage" } else { "session_storage" };
            match value {
                Some(value) => one(name, one(key, value.into()).into()),
                None => one(&format!("no_{name}"), key.into()),
            }
        }
        Check::Script(script) => one("script", script.into()),
    }
}

fn write_sent(Sent { method, url, status, body }: &Sent, count: Option<&String>) -> Value {
    let mut table = InlineTable::from_iter([("to", request_line(method.as_deref(), url))]);
    table.extend(status.map(|status| ("status", i64::from(status))));
    table.extend(body.iter().map(|body| ("body", body)).chain(count.map(|count| ("count", count))));
    table.into()
}

fn write_condition(table: &mut InlineTable, condition: &Condition) {
    let (key, text) = match condition {
        Condition::Count(count) => return drop(table.insert("count", count.into())),
        Condition::Texts(texts) => return drop(table.insert("texts", Array::from_iter(texts).into())),
        Condition::Value(value) => return drop(table.insert("value", value.into())),
        Condition::Attribute(name, value) | Condition::Style(name, value) => {
            let key = if matches!(condition, Condition::Style(..)) { "style" } else { "attribute" };
            let pairs = table.get_or_insert(key, InlineTable::new()).as_inline_table_mut();
            return pairs.into_iter().for_each(|pairs| pairs.extend([(name, value)]));
        }
        Condition::State(state) => ("state", state),
        Condition::Class(class) => ("class", class),
        Condition::NoClass(class) => ("no_class", class),
        Condition::NoAttribute(name) => ("no_attribute", name),
    };
    table.get_or_insert(key, Array::new()).as_array_mut().into_iter().for_each(|list| list.push(text));
}
