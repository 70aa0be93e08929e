//! Chooses what a page must show for a replay to take it for the right one.

use super::tie::naming_place;
use super::wording::{Wording, has_digits, has_variable, is_common, literal, mark};
use crate::reading::page::{MESSAGE_AREAS, Page};
use crate::reading::place::Place;
use crate::reading::{Read, Source, shared_words, words_of};

/// How much of a message says that an action worked. The rest is likely to be about the record.
const OUTCOME_WORDS: usize = 3;

fn content(page: &Page) -> impl Iterator<Item = usize> {
    let is_content = |area: &str| MESSAGE_AREAS.contains(&area);
    (0..page.texts.len())
        .filter(move |&at| page.texts[at].line > 1 && page.line_of(at).area.as_deref().is_none_or(is_content))
}

/// For each variable that is `wanted`, the text that best shows that the page is about its value.
pub fn names(
    wording: &Wording,
    page: &Page,
    wanted: impl Fn(&str) -> bool,
    only_headings: bool,
) -> Vec<Place> {
    let mut places = Vec::new();
    for (name, value) in wording.values().filter(|(name, _)| wanted(name)) {
        let showing = content(page).filter(|&at| page.texts[at].words.contains(&value)).filter_map(|at| {
            let place = naming_place(wording, page, at)?;
            let (template, is_heading) = (place.text.as_deref()?, page.texts[at].role == "heading");
            let beside = [page.label(at), page.column(at), Some(&literal(template))]
                .map(|it| it.unwrap_or_default().to_owned());
            let is_named = shared_words(&words_of(name), &beside.join(" ")) > 0;
            let counts = is_heading
                || !only_headings && template.ends_with(&mark(name)) && (is_named || !is_common(&value));
            let rank = (!is_heading, template != mark(name), !is_named);
            (counts && template.contains(&mark(name))).then_some((rank, place))
        });
        let best = showing.min_by_key(|(rank, _)| *rank).map(|(_, place)| place);
        places.extend(best.filter(|place| !places.contains(place)));
    }
    places
}

/// What the page of these reads must show. `None` if nothing would tell it from a page that says "Not found".
pub fn for_reads(wording: &Wording, page: &Page, reads: &[Read]) -> Option<Vec<Place>> {
    let templates: Vec<String> = reads.iter().flat_map(Read::templates).collect();
    let mut places = names(wording, page, |name| !templates.iter().any(|it| it.contains(&mark(name))), false);
    let is_described = |read: &Read| match &read.source {
        Source::Text { places, .. } => {
            places.iter().any(|it| it.label.is_some() || it.column.is_some() || it.text.is_some())
        }
        Source::List(list) => {
            list.each.column.is_some() || list.each.under.is_some() || list.fields.len() > 1
        }
        _ => false,
    };
    let is_read_here = |read: &Read| matches!(read.source, Source::Text { .. } | Source::List(_));
    if !reads.iter().any(is_read_here) || reads.iter().any(is_described) {
        return Some(places);
    }
    places.extend(fixture(wording, page));
    (!places.is_empty() || templates.iter().any(|it| has_variable(it))).then_some(places)
}

/// A label, a button or a column's title below the first heading, which other records' pages have too.
fn fixture(wording: &Wording, page: &Page) -> Option<Place> {
    content(page).filter(|&at| page.line_of(at).level > 0).find_map(|at| {
        let (text, line) = (&page.texts[at], page.line_of(at));
        let is_title = text.cell == Some(0) && line.header.is_none();
        let words = match text.words.split_once(':') {
            _ if text.name.is_some() => return None,
            Some((label, _)) => format!("{label}:*"),
            None if is_title || text.role == "button" || text.role == "heading" && line.heading.is_some() => {
                text.words.clone()
            }
            None => return None,
        };
        let is_fixed = !words.is_empty() && !has_digits(&words) && wording.template(&words) == words;
        is_fixed.then(|| Place {
            role: Some(text.role.clone()),
            text: Some(words),
            area: line.area.clone(),
            ..Place::default()
        })
    })
}

/// What the last action brought onto the page, which says that it worked.
pub fn outcome(wording: &Wording, before: &Page, page: &Page) -> Option<Place> {
    let old: std::collections::HashSet<&str> = before.texts.iter().map(|text| &*text.words).collect();
    let new =
        content(page).filter(|&at| page.texts[at].name.is_none() && !old.contains(&*page.texts[at].words));
    let described = new.map(|at| (at, wording.template(&page.texts[at].words)));
    let telling =
        described.filter(|(_, template)| has_variable(template) || !words_of(&literal(template)).is_empty());
    let (at, template) = telling.min_by_key(|(at, template)| {
        let is_a_message = matches!(page.line_of(*at).area.as_deref(), Some("alert" | "status"));
        (!is_a_message, page.texts[*at].role != "heading", !has_variable(template))
    })?;
    let words: Vec<&str> =
        template.split(' ').map(|it| if has_digits(&literal(it)) { "*" } else { it }).collect();
    let text = match words.len() > OUTCOME_WORDS && !has_variable(&template) {
        true => format!("{} *", words[..OUTCOME_WORDS].join(" ")),
        false => words.join(" "),
    };
    let (role, area) = (Some(page.texts[at].role.clone()), page.line_of(at).area.clone());
    Some(Place { role, text: Some(text), area, ..Place::default() })
}
