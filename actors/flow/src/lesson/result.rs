//! Ties a whole result, with its objects and lists, to the pages that a run has seen.

use itertools::Itertools;
use serde_json::Value;

use super::tie::{Search, section};
use super::wording::{Wording, is_common};
use crate::reading::page::{FRAME_AREAS, Line, Page, TEST_ID};
use crate::reading::place::{Place, Scope};
use crate::reading::{List, Read, Source, is_same, pointer_to, shared_words, words_of};

/// How many of a list's items are tried as the example for a field. In the first, two fields may be equal.
const MAX_EXAMPLES: usize = 4;
const ITEMS: [&str; 5] = ["row", "listitem", "article", "group", TEST_ID];

/// The values that are read one by one, by their pointers.
pub fn leaves<'v>(pointer: &str, value: &'v Value) -> Vec<(String, &'v Value)> {
    match value.as_object().filter(|fields| !fields.is_empty()) {
        Some(fields) => {
            fields.iter().flat_map(|(key, value)| leaves(&pointer_to(pointer, key), value)).collect()
        }
        None => vec![(pointer.to_owned(), value)],
    }
}

/// A read of one value, and the index of the page that it is made on. Of pages that name it equally well, the
/// last counts.
pub fn read(wording: &Wording, pages: &[Option<Page>], pointer: &str, value: &Value) -> (usize, Read) {
    let key = words_of(pointer.rsplit('/').next().unwrap_or_default());
    // There is nothing to copy of a value that is missing.
    let is_judged = wording.provenance.is_copied(pointer) == Some(false)
        && !value.is_null()
        && value.as_array().is_none_or(|items| !items.is_empty());
    let found = pages.iter().enumerate().filter(|_| !is_judged).filter_map(|(at, page)| {
        let scope = Scope::new(page.as_ref()?, wording.variables);
        let ties =
            scope.page.parts().map(|lines| tie(wording, &scope.part(lines), key.clone(), value, false));
        // Test ids come second, since they cost a replay one more call.
        let (naming, source) = ties.into_iter().flatten().min_by_key(|(_, source)| source.is_none())?;
        Some(((naming, source.is_some()), at, source))
    });
    let best = found.max_by_key(|(rank, ..)| *rank);
    let is_telling = match value {
        Value::String(text) => !is_common(text),
        Value::Number(number) => !is_common(&number.to_string()),
        _ => false,
    };
    let echoed = wording.values().find(|(name, given)| *value == **given && words_of(name) == key);
    let (at, source) = match (best, echoed) {
        (Some((_, at, Some(source))), _) => (at, source),
        (_, Some((name, _))) => (pages.len() - 1, Source::Variable(name.to_owned())),
        // It was worked out or reworded, and would be tied only by chance.
        (None, _) if is_telling || is_judged => (pages.len() - 1, Source::Model),
        _ => (pages.len() - 1, Source::Unknown),
    };
    (at, Read { pointer: pointer.to_owned(), source })
}

fn tie(
    wording: &Wording,
    scope: &Scope,
    key: Vec<String>,
    value: &Value,
    in_list: bool,
) -> Option<(usize, Option<Source>)> {
    match value {
        Value::Array(items) => {
            list(wording, scope, &key, items, in_list).map(|list| (0, Some(Source::List(list.into()))))
        }
        _ => Search { wording, scope, key, value, in_list }.tie(),
    }
}

/// The list of the page whose items are exactly these. Some of a list's items were chosen, and are not tied.
fn list(wording: &Wording, scope: &Scope, key: &[String], items: &[Value], in_list: bool) -> Option<List> {
    let first = items.first()?;
    shapes(wording, scope, items.len(), in_list).into_iter().find_map(|mut list| {
        let parts = list.items(scope).filter(|parts| parts.len() == items.len())?;
        let parts: Vec<Scope> = parts.into_iter().map(|lines| scope.part(lines)).collect();
        for (pointer, _) in leaves("", first) {
            let own = words_of(pointer.rsplit('/').next().unwrap_or_default());
            let key = if own.is_empty() { key } else { &own };
            let examples = parts.iter().zip(items).take(MAX_EXAMPLES);
            let sources = examples.filter_map(|(part, item)| tie(wording, part, key.to_vec(), item.pointer(&pointer)?, true)?.1);
            let gives_all = |read: &Read| {
                parts.iter().zip(items).all(|(part, item)| {
                    read.value(part).zip(item.pointer(&pointer)).is_some_and(|(read, own)| is_same(&read, own))
                })
            };
            let field = sources.map(|source| Read { pointer: pointer.clone(), source }).find(gives_all)?;
            list.fields.push(field);
        }
        let is_plain = |read: &Read| {
            matches!(&read.source, Source::Text { kind, places } if !kind.is_number() && places[0].text.is_none())
        };
        // Any line of text would pass for an item.
        let is_vague = list.each.role.as_deref() == Some("text") && list.fields.iter().all(is_plain);
        let has_all_fields = items.iter().all(|item| leaves("", item).len() == list.fields.len());
        (has_all_fields && !is_vague).then_some(list)
    })
}

/// The ways in which the page's lines may make up `count` items, without their fields.
fn shapes(wording: &Wording, scope: &Scope, count: usize, in_list: bool) -> Vec<List> {
    let (page, despite) = (scope.page, scope.page.pagers());
    let first_words = |line: usize| {
        page.texts[page.lines[line].texts.clone()].iter().map(|text| &*text.words).find(|it| !it.is_empty())
    };
    let test_id = |line: &Line| (line.node.role == TEST_ID).then(|| line.node.name.clone());
    let content = scope.lines.clone().filter(|&at| {
        at > 1 && !page.lines[at].area.as_deref().is_some_and(|area| FRAME_AREAS.contains(&area))
    });
    let groups = content.into_group_map_by(|&at| {
        let line = &page.lines[at];
        (line.parent, line.heading, line.level, &line.node.role, test_id(line))
    });
    let mut shapes = Vec::new();
    for peers in groups.into_values().filter(|peers| peers.len() >= count).sorted() {
        let (first, is_table) = (&page.lines[peers[0]], page.lines[peers[0]].node.role == "row");
        let each = Place {
            role: Some(first.node.role.clone()),
            label: test_id(first),
            area: first.area.clone(),
            level: (!in_list).then_some(first.level),
            under: section(wording, page, peers[0]).filter(|_| !in_list),
            ..Place::default()
        };
        let plain = List { each, lines: None, until: None, despite: despite.clone(), fields: Vec::new() };
        if is_table && peers.len() > count {
            let column = first_words(peers[0]).map(|title| wording.label(title));
            let footer = peers.get(count + 1).and_then(|&row| first_words(row));
            let until = footer
                .filter(|it| shared_words(&words_of("total subtotal sum"), it) > 0)
                .map(|it| wording.template(it));
            shapes.push(List { each: Place { column, ..plain.each.clone() }, until, ..plain.clone() });
        }
        // Anything on a page would pass for a list of one.
        if peers.len() == count && (count > 1 || ITEMS.contains(&&*first.node.role)) {
            shapes.push(plain.clone());
        }
        if let Some(second) = peers.get(peers.len() / count).filter(|_| !is_table) {
            shapes.push(List { lines: Some(second - peers[0]), ..plain });
        }
    }
    shapes
}
