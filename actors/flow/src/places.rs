//! The parts of a page that the words after `in` stand for: a row, a card, a dialog or a section.

use std::ops::Range;

use super::target::{ROWS, is_control, is_named};
use super::text_search::{folded, says_words};
use super::tree::Tree;

/// What ends the section below a heading, besides the next heading.
const FURNITURE: [&str; 5] = ["navigation", "contentinfo", "complementary", "dialog", "alertdialog"];
const CONTENT: [&str; 5] = ["list", "table", "grid", "paragraph", "form"];
/// The roles that hold a word or two, and no part of a page.
const PHRASES: [&str; 10] = [
    "",
    "heading",
    "paragraph",
    "img",
    "term",
    "definition",
    "cell",
    "gridcell",
    "columnheader",
    "rowheader",
];

/// The parts that `words` may mean, in groups from the likeliest: those that are named so, those below such a
/// heading, and those around such a text. Only if no name or text is just these words do some of its words count.
pub fn parts(tree: &Tree, words: &str) -> [Vec<Range<usize>>; 3] {
    let words = folded(words);
    let whole = parts_saying(tree, &|text| is_named(&words, text));
    if whole.iter().any(|group| !group.is_empty()) {
        return whole;
    }
    parts_saying(tree, &|text| says_words(&folded(text), &words))
}

fn parts_saying(tree: &Tree, says: &dyn Fn(&str) -> bool) -> [Vec<Range<usize>>; 3] {
    let (mut named, mut headed, mut around) = (Vec::new(), Vec::new(), Vec::new());
    let shows = |at: usize| !tree.text(at).contains('\n') && says(tree.text(at));
    for at in tree.whole() {
        let has_name = says(&tree.nodes[at].name);
        if has_name && is_container(tree.role(at)) {
            named.push(tree.part(at));
        } else if has_name || shows(at) && !tree.children(at).any(shows) {
            match tree.lineage(at).find(|&above| tree.role(above) == "heading") {
                Some(heading) => headed.push(section(tree, heading)),
                None => around.push(tree.part(box_around(tree, at))),
            }
        }
    }
    [named, headed, around]
}

pub fn is_container(role: &str) -> bool {
    !is_control(role) && !PHRASES.contains(&role)
}

/// Whether `above` holds more than node `at` does, other than boxes around that.
fn holds_more(tree: &Tree, above: usize, at: usize) -> bool {
    tree.lineage(at).skip(1).take_while(|&it| it >= above).any(|it| tree.children(it).nth(1).is_some())
}

/// Whether `above` is a row or a card of which node `at` is a part.
fn is_unit(tree: &Tree, above: usize, at: usize) -> bool {
    let role = tree.role(above);
    let is_card = role.is_empty() && tree.nodes[above].is("repeated") && holds_more(tree, above, at);
    is_card || ROWS.contains(&role) || role.ends_with("dialog") || role == "alert"
}

fn box_around(tree: &Tree, at: usize) -> usize {
    let holds_row = |above: usize| tree.part(above).any(|it| tree.role(it) == "row");
    // A cell may be laid out as cards, but is still part of its row.
    let row = tree.row_of(at).filter(|&row| !tree.children(row).any(holds_row));
    let unit = || tree.lineage(at).find(|&above| is_unit(tree, above, at));
    let smallest = || tree.lineage(at).find(|&above| holds_more(tree, above, at));
    let is_page = |above: &usize| tree.part(*above) == tree.whole();
    let own = tree.lineage(at).find(|&above| tree.is_element(above)).unwrap_or(at);
    row.or_else(unit).or_else(|| smallest().filter(|it| !is_page(it))).unwrap_or(own)
}

fn section(tree: &Tree, heading: usize) -> Range<usize> {
    let level = |at: usize| tree.nodes[at].states.iter().find_map(|state| state.strip_prefix("level="));
    let has_content = |above: usize| {
        let below = tree.part(heading).end..tree.part(above).end;
        below.clone().any(|at| CONTENT.contains(&tree.role(at))) || tree.text_of(&below).lines().count() > 2
    };
    let is_box = |above: usize| is_container(tree.role(above)) && tree.role(above) != "banner";
    let bound =
        tree.lineage(heading).skip(1).find(|&it| is_box(it) || is_unit(tree, it, heading) || has_content(it));
    let bound = bound.map_or(tree.whole(), |bound| tree.part(bound));
    let is_next = |at: usize| tree.role(at) == "heading" && level(at) <= level(heading);
    let is_whole_page = bound == tree.whole();
    let ends = |&at: &usize| is_next(at) || is_whole_page && FURNITURE.contains(&tree.role(at));
    let end = (tree.part(heading).end..bound.end).find(ends).unwrap_or(bound.end);
    let is_title =
        !is_whole_page && end == bound.end && (bound.start..heading).all(|it| tree.role(it) != "heading");
    if is_title { bound } else { heading..end }
}
