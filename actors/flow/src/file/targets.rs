//! Reads an element as a file names it, and writes one so that it reads back the same.

use toml_edit::{InlineTable, Value};

use super::entry::{Content, Entry, FileResult, advice};
use crate::target::{Scope, Target, roles};

pub const TARGET_KEYS: [&str; 8] = ["role", "name", "test_id", "css", "row", "column", "in", "nth"];
const TAGS: &str = "a article aside body button details dialog div footer form h1 h2 h3 h4 h5 h6 header iframe img \
    input label li main nav ol option p section select span svg table tbody td textarea th thead tr ul";
/// The tags that are also words which a page may show.
const WORDS: [&str; 11] =
    ["a", "article", "body", "details", "footer", "header", "input", "label", "p", "section", "select"];

/// Words for kinds of element that are no role. As a name they would match nothing, and so always be absent.
const KINDS: &str = "caption card code document dropdown error feed field icon image item loader message modal \
    note notification overlay popover popup rowgroup snackbar spinner text timer toast warning";

/// What a target is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// It fails if it finds nothing, so a name such as `#general` can be tried.
    Action,
    Check,
    Absence,
}

/// Whether a name is more likely a selector of another tool.
fn looks_like_css(name: &str, purpose: Use) -> bool {
    let starts_word = |text: &str| text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let is_class = |text: &str| text.strip_prefix(['.', '#']).is_some_and(starts_word);
    let is_attribute = |text: &str| {
        text.strip_prefix('[')
            .is_some_and(|it| it.contains(']') && (it.contains('=') || it.starts_with("data-")))
    };
    let (tag, rest) = name.split_at(name.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(name.len()));
    let is_tag = |word: &str| TAGS.split(' ').any(|tag| tag == word);
    let is_word = WORDS.contains(&tag);
    let goes_on = rest.trim_start().starts_with('>')
        || is_attribute(rest)
        || rest.strip_prefix(':').is_some_and(starts_word);
    let is_path = is_class(rest.trim_start()) || rest.split_whitespace().all(is_tag);
    is_attribute(name)
        || ["//", "css=", "xpath=", "text=", "role="].iter().any(|start| name.starts_with(start))
        || is_class(name) && purpose != Use::Action
        || is_tag(tag)
            && (goes_on || is_path && (purpose == Use::Absence || purpose == Use::Check && !is_word))
}

/// Reads a target. `in` and `nth` may stand in the element's own table, or `beside` it.
pub fn read(entry: &Entry, beside: Option<&Entry>, purpose: Use) -> FileResult<Target> {
    let mut target = match &entry.content {
        Content::Table(_) => {
            entry.only("an element", &TARGET_KEYS)?;
            let part = |key| entry.get(key).map(|part| part.words().map(str::to_owned)).transpose();
            let (role, name, test_id, css) = (part("role")?, part("name")?, part("test_id")?, part("css")?);
            Target {
                role,
                name,
                test_id,
                css,
                row: part("row")?,
                column: part("column")?,
                ..Target::default()
            }
        }
        _ => parsed(entry, purpose)?,
    };
    let placing = |key| entry.get(key).or_else(|| beside?.get(key));
    target.within = placing("in").map(|within| scope(within, purpose)).transpose()?;
    target.nth = placing("nth").map(|nth| nth.number(100_000)).transpose()?;
    match &target {
        Target { row: Some(_), column: None, .. } => {
            Err(entry.error("`row` needs a `column`; for the row itself, write 'row \"…\"'"))
        }
        Target { role: None, name: None, test_id: None, css: None, column: None, .. } => {
            Err(entry.error("an element needs a role, a name, a `test_id`, a `css` selector or a `column`"))
        }
        Target { role: Some(role), .. } if !roles().contains(&&**role) => {
            Err(entry.error(format!("there is no role `{role}`; {}", advice(role, &roles()))))
        }
        _ => Ok(target),
    }
}

fn parsed(entry: &Entry, purpose: Use) -> FileResult<Target> {
    let written = entry.words()?.trim();
    let target = Target::parse(written);
    let (first, rest) = written.split_once(' ').unwrap_or((written, ""));
    let (word, is_absent_name) = (first.to_lowercase(), target.role.is_none() && purpose == Use::Absence);
    if is_absent_name && roles().contains(&&*word) && (rest.is_empty() || rest.starts_with(['"', '\'', '“']))
    {
        let ways = format!("write `{word}` for the role, or '\"{written}\"' for the name");
        return Err(entry.error(format!("`{first}` could be a role or a name; {ways}")));
    }
    if is_absent_name && KINDS.split_whitespace().any(|kind| kind.eq_ignore_ascii_case(written)) {
        let ways = format!(
            "use one such as alert, dialog or img, a `css` selector, or '\"{written}\"' for the name"
        );
        return Err(entry.error(format!("there is no role `{written}`; {ways}")));
    }
    if target.role.is_some() || !looks_like_css(written, purpose) {
        return Ok(target);
    }
    let ways = format!("write {{ css = '{written}' }}, or '\"{written}\"' if the page says just that");
    Err(entry.error(format!("\"{written}\" looks like a selector, and not like a name; {ways}")))
}

/// Reads the value of `in`.
pub fn scope(entry: &Entry, purpose: Use) -> FileResult<Scope> {
    match &entry.content {
        Content::Table(_) => Ok(Scope::Element(Box::new(read(entry, None, purpose)?))),
        // A place that is not there always fails.
        _ => parsed(entry, Use::Action).and(Ok(Scope::Words(entry.words()?.to_owned()))),
    }
}

/// Writes a target under `key`, with its place beside it.
pub fn write(table: &mut InlineTable, key: &str, target: &Target) {
    let unplaced = Target { within: None, nth: None, ..target.clone() };
    table.insert(key, if unplaced.is_in_snapshots() { target.written().into() } else { as_table(&unplaced) });
    write_place(table, target);
}

/// A target as one table, with its place in it.
pub fn as_table(target: &Target) -> Value {
    let mut table: InlineTable = target.parts().collect();
    write_place(&mut table, target);
    table.into()
}

pub fn scope_value(scope: &Scope) -> Value {
    match scope {
        Scope::Words(words) => words.into(),
        Scope::Element(target) => as_table(target),
    }
}

fn write_place(table: &mut InlineTable, target: &Target) {
    table.extend(target.within.iter().map(|within| ("in", scope_value(within))));
    table.extend(target.nth.map(|nth| ("nth", Value::from(nth as i64))));
}
