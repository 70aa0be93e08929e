//! A page's outline as a tree, with the text of each of its parts.

use std::ops::Range;

use itertools::Itertools;
use tabherd_protocol::outline::Outline;

use super::text_search::{STRIKE, is_only_struck};

/// Nodes are known by their index, and a part of the page is a range of those.
#[derive(Debug, Default, derive_more::Deref)]
pub struct Tree {
    #[deref]
    outline: Outline,
    /// The CSS selectors that the nodes are marked for.
    pub selectors: Vec<String>,
    parents: Vec<Option<usize>>,
    /// The index after each node's last descendant.
    ends: Vec<usize>,
    text: String,
    /// Where each node starts in `text`, and then where that ends.
    offsets: Vec<usize>,
}

impl Tree {
    pub fn new(outline: Outline, selectors: Vec<String>) -> Self {
        let nodes = &outline.nodes;
        let mut tree = Self { selectors, ends: vec![nodes.len(); nodes.len()], ..Self::default() };
        let mut open: Vec<usize> = Vec::new();
        for (at, node) in nodes.iter().enumerate() {
            while let Some(closed) = open.pop_if(|above| nodes[*above].depth >= node.depth) {
                tree.ends[closed] = at;
            }
            tree.parents.push(open.last().copied());
            tree.offsets.push(tree.text.len());
            tree.text += &node.text;
            open.push(at);
        }
        tree.offsets.push(tree.text.len());
        Self { outline, ..tree }
    }

    pub fn whole(&self) -> Range<usize> {
        0..self.nodes.len()
    }

    /// Node `at` and all that it holds.
    pub fn part(&self, at: usize) -> Range<usize> {
        at..self.ends[at]
    }

    pub fn is_element(&self, at: usize) -> bool {
        self.nodes[at].text.is_empty()
    }

    pub fn role(&self, at: usize) -> &str {
        &self.nodes[at].role
    }

    pub fn parent(&self, at: usize) -> Option<usize> {
        self.parents[at]
    }

    /// Node `at`, and then those that hold it.
    pub fn lineage(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&at| self.parent(at))
    }

    pub fn children(&self, at: usize) -> impl Iterator<Item = usize> {
        let inside = move |child: usize| (child < self.ends[at]).then_some(child);
        std::iter::successors(inside(at + 1), move |&child| inside(self.ends[child]))
    }

    /// The text of a part, with a line for each block. What fields hold is not in it.
    pub fn text_of(&self, part: &Range<usize>) -> &str {
        self.text[self.offsets[part.start]..self.offsets[part.end]].trim()
    }

    /// As [`Self::text_of`], with marks around what is struck out.
    pub fn marked_text_of(&self, part: &Range<usize>) -> String {
        let marked = part.clone().map(|at| {
            let text = &self.nodes[at].text;
            let (gap, words) = text.split_at(text.len() - text.trim_start().len());
            let is_struck =
                !words.is_empty() && self.parent(at).is_some_and(|it| self.nodes[it].is("struck"));
            if is_struck { format!("{gap}{STRIKE}{words}{STRIKE}") } else { text.clone() }
        });
        // A price may be in several pieces.
        marked.collect::<String>().replace(&STRIKE.repeat(2), "").replace(&format!("{STRIKE} {STRIKE}"), " ")
    }

    /// An element's text on one line, with those marks.
    pub fn marked(&self, at: usize) -> String {
        self.marked_text_of(&self.part(at)).split_whitespace().join(" ")
    }

    /// Whether an element has a pattern's price or number only struck out.
    pub fn strikes_out(&self, at: usize, pattern: &str) -> bool {
        is_only_struck(pattern, &self.marked(at))
    }

    pub fn text(&self, at: usize) -> &str {
        self.text_of(&self.part(at))
    }

    /// What an element shows, on one line: a field's value, or else its text, or else its name.
    pub fn shown(&self, at: usize) -> String {
        let node = &self.nodes[at];
        let text = Some(self.text(at)).filter(|text| !text.is_empty());
        let only_field = || self.part(at).filter_map(|it| self.nodes[it].value.as_deref()).exactly_one().ok();
        node.value.as_deref().or(text).or_else(only_field).unwrap_or(&node.name).split_whitespace().join(" ")
    }

    /// The cells of a row.
    pub fn cells(&self, row: usize) -> impl Iterator<Item = usize> {
        self.part(row).filter(move |&at| self.nodes[at].span.is_some() && self.row_of(at) == Some(row))
    }

    pub fn row_of(&self, at: usize) -> Option<usize> {
        self.lineage(at).find(|&above| self.role(above) == "row")
    }

    pub fn table_of(&self, at: usize) -> Option<usize> {
        self.lineage(at).find(|&above| matches!(self.role(above), "table" | "grid" | "treegrid"))
    }

    /// The rows of a table, without those of the tables inside it.
    pub fn rows(&self, table: usize) -> impl Iterator<Item = usize> {
        self.part(table).filter(move |&at| self.role(at) == "row" && self.table_of(at) == Some(table))
    }

    /// The rows that give a table's columns their titles: its leading rows of headers; or else those of the table
    /// before it, if that is only a head that stays put; or else its first row.
    pub fn header_rows(&self, table: usize) -> Vec<usize> {
        let is_header = |&row: &usize| {
            let mut roles =
                self.cells(row).filter(|&cell| !self.text(cell).is_empty()).map(|it| self.role(it));
            roles.next().is_some_and(|first| first == "columnheader") && roles.all(|it| it == "columnheader")
        };
        let own: Vec<usize> = self.rows(table).take_while(is_header).collect();
        if !own.is_empty() {
            return own;
        }
        let before = (0..table).rfind(|&at| self.role(at) == "row").and_then(|row| self.table_of(row));
        match before.filter(|&head| self.rows(head).all(|row| is_header(&row))) {
            Some(head) => self.rows(head).collect(),
            None => self.rows(table).take(1).collect(),
        }
    }

    /// The headers above a cell, from the top. They go by where they are drawn, so spans and hidden columns
    /// cannot shift them.
    pub fn headers_of(&self, cell: usize) -> Vec<usize> {
        let rows = self.table_of(cell).map(|table| self.header_rows(table)).unwrap_or_default();
        let Some([left, right]) = self.nodes[cell].span else { return Vec::new() };
        if self.row_of(cell).is_none_or(|row| rows.contains(&row)) {
            return Vec::new();
        }
        let above = |row: usize| {
            let covering = self.cells(row).filter_map(|header| {
                let [from, to] = self.nodes[header].span?;
                let shared = right.min(to) - left.max(from);
                (shared * 10 >= (right - left) * 8)
                    .then_some((header, (from - left).abs() + (to - right).abs()))
            });
            covering.min_set_by_key(|&(_, distance)| distance).into_iter().exactly_one().ok()
        };
        rows.into_iter().filter_map(above).map(|(header, _)| header).collect()
    }
}
