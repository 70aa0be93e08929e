//! A snapshot as the texts that a value could be read from, each with what says what it is.

use std::ops::Range;

use itertools::Itertools;
use tabherd_config::text::{cut, spaced};
use tabherd_protocol::SnapshotNode;

use crate::tree::Tree;

const FIELDS: [&str; 7] =
    ["textbox", "searchbox", "combobox", "spinbutton", "slider", "progressbar", "meter"];
const TICK_BOXES: [&str; 3] = ["checkbox", "radio", "switch"];
/// What surrounds the content on each page of a site.
pub const FRAME_AREAS: [&str; 5] = ["navigation", "banner", "contentinfo", "complementary", "search"];
pub const MESSAGE_AREAS: [&str; 4] = ["dialog", "alertdialog", "alert", "status"];
/// The roles whose name is no text of the page.
const CONTAINERS: [&str; 13] = [
    "main", "table", "grid", "treegrid", "tablist", "tabpanel", "menu", "toolbar", "form", "region", "list",
    "iframe", "options",
];
/// The roles whose children belong together.
const RECORDS: [&str; 7] = ["row", "listitem", "group", "article", "link", "clickable", "heading"];

/// The role of an element that has a test id, which is its name, and the area that those are listed in.
pub const TEST_ID: &str = "test_id";
pub const TEST_ID_AREA: &str = "test ids";

/// One node of the snapshot. Numbers are indices into [`Page::lines`].
#[derive(Debug, Clone, Default)]
pub struct Line {
    pub node: SnapshotNode,
    pub parent: Option<usize>,
    /// The first line that is not inside it.
    pub end: usize,
    pub area: Option<String>,
    /// The heading that it stands under.
    pub heading: Option<usize>,
    /// A heading's own level, and otherwise that of its heading. 0 without one.
    pub level: usize,
    /// For a table's later rows, its first.
    pub header: Option<usize>,
    pub texts: Range<usize>,
}

#[derive(Debug, Clone, Default)]
pub struct Text {
    pub line: usize,
    pub role: String,
    pub words: String,
    /// A field's name. Any other text can be labelled by the one before it.
    pub name: Option<String>,
    /// Its place in its row, from 0.
    pub cell: Option<usize>,
}

#[derive(Debug, Clone, Default)]
pub struct Page {
    pub lines: Vec<Line>,
    pub texts: Vec<Text>,
}

impl Page {
    /// The address and the title become lines with the roles `url` and `title`.
    pub fn new(nodes: Vec<SnapshotNode>, url: &str, title: &str) -> Self {
        let own = [("url", url), ("title", title)].map(|(role, value)| SnapshotNode {
            role: role.into(),
            value: value.into(),
            ..Default::default()
        });
        let (mut page, mut open, mut headings) = (Self::default(), Vec::<usize>::new(), Vec::<usize>::new());
        for (at, node) in own.into_iter().chain(nodes).enumerate() {
            let lines = &mut page.lines;
            open.retain(|&above| lines[above].node.depth < node.depth);
            open.iter().for_each(|&above| lines[above].end = at + 1);
            let own_level = (node.role == "heading").then(|| {
                node.states.iter().find_map(|state| state.strip_prefix("level=")?.parse().ok()).unwrap_or(2)
            });
            headings.retain(|&above| {
                node.role != TEST_ID_AREA
                    && lines[above].node.depth <= node.depth
                    && own_level.is_none_or(|own| lines[above].level < own)
            });
            let (parent, heading) = (open.last().copied(), headings.last().copied());
            let is_area = FRAME_AREAS.contains(&&*node.role)
                || MESSAGE_AREAS.contains(&&*node.role)
                || node.role == TEST_ID_AREA;
            let first_row = |table: usize| (table + 1..at).find(|&row| lines[row].node.role == "row");
            let line = Line {
                parent,
                end: at + 1,
                area: is_area.then(|| node.role.clone()).or_else(|| lines[parent?].area.clone()),
                heading,
                level: own_level.or(heading.map(|heading| lines[heading].level)).unwrap_or(0),
                header: parent.filter(|_| node.role == "row").and_then(first_row),
                texts: page.texts.len()..page.texts.len(),
                node,
            };
            let is_in_a_cell =
                parent.is_some_and(|row| lines[row].node.role == "row" && !lines[row].texts.is_empty());
            page.texts
                .extend(texts_of(&line.node, is_in_a_cell).into_iter().map(|text| Text { line: at, ..text }));
            lines.push(Line { texts: line.texts.start..page.texts.len(), ..line });
            open.push(at);
            headings.extend(own_level.map(|_| at));
        }
        page
    }

    pub fn all(&self) -> Range<usize> {
        0..self.lines.len()
    }

    /// The lines of the snapshot, and those of the test ids.
    pub fn parts(&self) -> [Range<usize>; 2] {
        let start =
            self.lines.iter().position(|line| line.node.role == TEST_ID_AREA).unwrap_or(self.lines.len());
        [0..start, start..self.lines.len()]
    }

    /// What its content says, a line for each of the snapshot's.
    pub fn words(&self, max_bytes: usize) -> String {
        let lines = self
            .lines
            .iter()
            .skip(2)
            .filter(|line| line.area.as_deref().is_none_or(|it| MESSAGE_AREAS.contains(&it)));
        let said = lines.filter(|line| !line.texts.is_empty()).map(|line| {
            let texts = self.texts[line.texts.clone()].iter();
            format!(
                "- {}\n",
                spaced(&texts.flat_map(|text| text.name.iter().chain([&text.words])).join(" | "))
            )
        });
        cut(&said.collect::<String>(), max_bytes).trim_end().to_owned()
    }

    pub fn texts_in(&self, lines: &Range<usize>) -> Range<usize> {
        let start = |line: usize| self.lines.get(line).map_or(self.texts.len(), |line| line.texts.start);
        start(lines.start)..start(lines.end)
    }

    pub fn line_of(&self, text: usize) -> &Line {
        &self.lines[self.texts[text].line]
    }

    /// A field's name, the cell to the left, or the line before.
    pub fn label(&self, at: usize) -> Option<&str> {
        let (text, before) = (&self.texts[at], at.checked_sub(1)?);
        let is_beside = match text.cell {
            Some(cell) => cell > 0,
            None => {
                let other = &self.texts[before];
                other.line > 1 && other.cell.is_none() && self.line_of(before).area == self.line_of(at).area
            }
        };
        text.name.as_deref().or(is_beside.then_some(&self.texts[before].words))
    }

    /// The title of a cell's column. A row of one cell, such as "No data", is in none.
    pub fn column(&self, at: usize) -> Option<&str> {
        let line = self.line_of(at);
        let titles = &self.texts[self.lines[line.header?].texts.clone()];
        let title = titles.get(self.texts[at].cell?).filter(|_| line.texts.len() > 1 || titles.len() == 1)?;
        Some(&*title.words).filter(|title| !title.is_empty())
    }

    /// Whether a line is the one row below its table's first.
    pub fn is_only_row(&self, line: usize) -> bool {
        let header = self.lines[line].header;
        header.is_some() && self.lines.iter().filter(|other| other.header == header).count() == 1
    }

    /// The texts of the row, list item or card that a line is in.
    pub fn record(&self, line: usize) -> Range<usize> {
        let holds = |&at: &usize| {
            let line = &self.lines[at];
            RECORDS.contains(&&*line.node.role) && (line.node.role == "row" || line.end > at + 1)
        };
        let record = [Some(line), self.lines[line].parent].into_iter().flatten().find(holds);
        record.map_or(0..0, |at| self.texts_in(&(at..self.lines[at].end)))
    }

    /// The first line of the row or list item that a line is, or is directly in. A snapshot nests the rest of an item
    /// under its first text or link.
    pub fn item_of(&self, line: usize) -> Option<usize> {
        let is_an_item = |&at: &usize| {
            let line = &self.lines[at];
            ["row", "listitem", "article"].contains(&&*line.node.role)
                || line.end > at + 1 && !line.texts.is_empty() && line.area.is_none()
        };
        [Some(line), self.lines[line].parent].into_iter().flatten().find(is_an_item)
    }

    /// The text on the next line if it is of the same kind, and so may be the rest of this one.
    pub fn next(&self, at: usize) -> Option<&str> {
        let (text, next) = (&self.texts[at], self.texts.get(at + 1)?);
        let is_alike = next.role == text.role && self.line_of(at + 1).parent == self.line_of(at).parent;
        (is_alike && text.cell.is_none()).then_some(&next.words)
    }

    /// The controls that may lead to more of a list, each as its role and name, such as `link next` or `button 2`.
    pub fn pagers(&self) -> Vec<String> {
        const MORE: [&str; 7] = ["next", "next page", "older", "more", "load more", "show more", "show all"];
        let nodes = self.lines.iter().skip(2).map(|line| &line.node);
        let is_usable = |node: &SnapshotNode| node.reference.is_some() && !node.is("disabled");
        let named = nodes.clone().filter_map(|node| {
            let name = node.name.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
            (is_usable(node) && MORE.contains(&&*name)).then(|| format!("{} {name}", node.role))
        });
        let worded = nodes
            .filter(|it| it.name.contains(char::is_alphanumeric) || it.value.contains(char::is_alphanumeric));
        let numbered = worded.tuple_windows().filter_map(|(one, next)| {
            let number = page_number(next).filter(|number| (2..=3).contains(number))?;
            let is_a_control = is_usable(next) && ["link", "button", "clickable"].contains(&&*next.role);
            (is_a_control && page_number(one) == Some(number - 1)).then(|| format!("{} {number}", next.role))
        });
        named.chain(numbered).collect()
    }

    /// Whether some rows of a list are not drawn.
    pub fn is_partial(&self) -> bool {
        self.lines.iter().enumerate().any(|(at, Line { node, end, .. })| {
            let rows = node.states.iter().find_map(|state| state.strip_prefix("rows="));
            let drawn = || self.lines[at + 1..*end].iter().filter(|line| line.parent == Some(at)).count();
            node.role == "unread"
                || rows.is_some_and(|rows| !rows.parse().is_ok_and(|rows: usize| rows <= drawn()))
        })
    }
}

/// The number of a pager's entry, such as `2` or `Go to page 2`.
fn page_number(node: &SnapshotNode) -> Option<u32> {
    let words = format!("{} {}", node.name, node.value).to_lowercase();
    let names_a_page = words.contains("page");
    words.trim_matches(|c: char| !c.is_ascii_digit() && (names_a_page || !c.is_alphabetic())).parse().ok()
}

/// The elements that have test ids, under their headings, as nodes to follow the snapshot's.
pub fn with_test_ids(tree: &Tree) -> Vec<SnapshotNode> {
    // One with a number is likely to be a single record's.
    let id_of = |at: usize| tree.nodes[at].test_id.as_ref().filter(|id| !id.contains(char::is_numeric));
    let listed = tree.whole().filter(|&at| id_of(at).is_some() || tree.role(at) == "heading").map(|at| {
        let depth = 1 + tree.lineage(at).filter(|&above| above != at && id_of(above).is_some()).count();
        let (role, name, value) = match id_of(at) {
            Some(id) if tree.part(at).skip(1).any(|inner| id_of(inner).is_some()) => {
                (TEST_ID, id.clone(), String::new())
            }
            Some(id) => (TEST_ID, id.clone(), spaced(&tree.shown(at))),
            None => ("heading", spaced(tree.text(at)), String::new()),
        };
        SnapshotNode {
            depth,
            role: role.into(),
            name,
            value,
            states: tree.nodes[at].states.clone(),
            reference: None,
        }
    });
    [SnapshotNode { role: TEST_ID_AREA.into(), ..SnapshotNode::default() }]
        .into_iter()
        .chain(listed)
        .collect()
}

fn texts_of(node: &SnapshotNode, is_in_a_cell: bool) -> Vec<Text> {
    let text = |words: String| Text { role: node.role.clone(), words, ..Text::default() };
    let name =
        || Some(spaced(Some(&*node.name).filter(|it| !it.is_empty()).or(node.hints().next()).unwrap_or("")));
    match &*node.role {
        "row" if !node.value.is_empty() => {
            let unescaped = node.value.replace("\\|", "\0");
            let cells = unescaped.split('|').map(|cell| text(spaced(&cell.replace('\0', "|"))));
            cells.enumerate().map(|(at, cell)| Text { role: "cell".into(), cell: Some(at), ..cell }).collect()
        }
        role if FIELDS.contains(&role) => {
            vec![Text { name: name(), ..text(node.value.replace("\\n", "\n")) }]
        }
        TEST_ID if node.value.is_empty() => Vec::new(),
        TEST_ID => vec![Text { name: name(), ..text(node.value.clone()) }],
        role if TICK_BOXES.contains(&role) => {
            vec![Text {
                name: name(),
                ..text(if node.is("checked") { "checked" } else { "unchecked" }.into())
            }]
        }
        role if is_in_a_cell || CONTAINERS.contains(&role) || FRAME_AREAS.contains(&role) => Vec::new(),
        _ => [&node.name, &node.value]
            .into_iter()
            .filter(|it| !it.is_empty())
            .map(|it| text(spaced(it)))
            .collect(),
    }
}
