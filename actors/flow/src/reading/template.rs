//! The patterns that say what a text of a page looks like, such as `${name}: <value> EUR for <n> kg`.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::number;
use crate::variables::Variables;

/// Stands for the part that is read.
pub const VALUE: &str = "<value>";
/// Stands for any number. `*` stands for anything.
pub const NUMBER: &str = "<n>";

enum Piece {
    /// In lower case.
    Literal(String),
    Number,
    Anything,
}

/// A template whose variables are filled in. Their values match only themselves, whatever signs they hold.
pub struct Template {
    before: Vec<Piece>,
    /// What follows the value, if there is one.
    after: Vec<Piece>,
}

impl Template {
    pub fn new(written: &str, variables: &Variables) -> Self {
        let literal = |text| Piece::Literal(variables.fill(text).to_ascii_lowercase());
        let pieces = |written| {
            let mut pieces = Vec::new();
            for (at, part) in str::split(written, '*').enumerate() {
                pieces.extend((at > 0).then_some(Piece::Anything));
                for (at, text) in part.split(NUMBER).enumerate() {
                    pieces.extend((at > 0).then_some(Piece::Number).into_iter().chain([literal(text)]));
                }
            }
            pieces
        };
        let (before, after) = written.split_once(VALUE).unwrap_or((written, ""));
        Self { before: pieces(before), after: pieces(after) }
    }

    /// Whether all of `text` fits a template without a value.
    pub fn fits(&self, text: &str) -> bool {
        ends(&self.before, &text.to_ascii_lowercase(), 0).contains(&text.len())
    }

    /// As [`Self::fits`]. The signs at the ends of a label, such as a colon or a sorted column's arrow, need not fit.
    pub fn names(&self, label: &str) -> bool {
        self.fits(label) || self.fits(bare(label))
    }

    /// The value in `text`, if it fits in exactly one way.
    pub fn capture<'t>(&self, text: &'t str, is_number: bool) -> Option<&'t str> {
        let lower = text.to_ascii_lowercase();
        let spans = ends(&self.before, &lower, 0).into_iter().flat_map(|start| {
            let stops: Vec<usize> = match is_number {
                true => number::end_of(text, start).into_iter().collect(),
                false => (start..=text.len()).filter(|&at| text.is_char_boundary(at)).collect(),
            };
            stops.into_iter().map(move |stop| start..stop)
        });
        let fitting = spans.filter(|span| ends(&self.after, &lower, span.end).contains(&text.len()));
        fitting.exactly_one().ok().map(|span| &text[span])
    }
}

/// A label without the signs at its ends.
pub fn bare(label: &str) -> &str {
    label.trim_matches(|c: char| c.is_whitespace() || ":*▲▼↑↓".contains(c))
}

/// Each place at which `pieces` can end if they begin at `start`.
fn ends(pieces: &[Piece], text: &str, start: usize) -> BTreeSet<usize> {
    pieces.iter().fold(BTreeSet::from([start]), |starts, piece| match piece {
        Piece::Literal(words) => starts
            .into_iter()
            .filter(|&at| text[at..].starts_with(words))
            .map(|at| at + words.len())
            .collect(),
        Piece::Number => starts.into_iter().filter_map(|at| number::end_of(text, at)).collect(),
        Piece::Anything => {
            let rest = starts.first().into_iter().flat_map(|&first| first..=text.len());
            rest.filter(|&at| text.is_char_boundary(at)).collect()
        }
    })
}
