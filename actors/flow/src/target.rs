//! An element as a tester names it, and finding it in a page.
//!
//! A name must match as a whole, so that "Delete" never presses "Delete all", and a step that fits
//! several elements is an error rather than a guess.

use std::fmt;

use itertools::Itertools;
use tabherd_config::wildcard::matches_pattern;
use tabherd_protocol::SnapshotNode;
use tabherd_protocol::snapshot::{ancestors, descendants};

use super::text_search::{folded, qualifies_number, says_words};
use super::variables::{Rewrite, TextKind};
use super::verb::Verb;

pub const FIELDS: [&str; 5] = ["textbox", "searchbox", "combobox", "spinbutton", "slider"];
const CHECKABLE: [&str; 5] = ["checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio"];
const LISTS: [&str; 3] = ["combobox", "listbox", "radiogroup"];
const CLICKABLE: [&str; 8] =
    ["button", "link", "tab", "menuitem", "option", "treeitem", "clickable", "hoverable"];
/// The roles whose children belong together.
pub const ROWS: [&str; 4] = ["row", "listitem", "group", "article"];
const OTHER_ROLES: &str = "heading img dialog alertdialog alert status log tooltip navigation main banner \
    contentinfo complementary search table grid treegrid tablist tabpanel menu menubar tree toolbar form region \
    list figure cell gridcell columnheader rowheader progressbar meter iframe canvas video audio blockquote \
    paragraph separator term definition";
const MAX_LISTED: usize = 4;

fn controls() -> impl Iterator<Item = &'static str> {
    [&FIELDS[..], &CHECKABLE, &LISTS, &CLICKABLE].into_iter().flatten().copied()
}

pub fn is_control(role: &str) -> bool {
    controls().any(|control| control == role)
}

/// The roles that an action is usually for.
pub fn suited_roles(verb: Verb) -> &'static [&'static str] {
    match verb {
        Verb::Fill => &FIELDS,
        Verb::Check | Verb::Uncheck => &CHECKABLE,
        Verb::Select => &LISTS,
        _ => &CLICKABLE,
    }
}

pub fn roles() -> Vec<&'static str> {
    controls().chain(ROWS).chain(OTHER_ROLES.split(' ')).collect()
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Target {
    pub role: Option<String>,
    pub name: Option<String>,
    pub test_id: Option<String>,
    pub css: Option<String>,
    /// The text of a cell in the same row. It needs a `column`.
    pub row: Option<String>,
    /// The header above it.
    pub column: Option<String>,
    pub within: Option<Scope>,
    /// Which of several matches, counted from 1.
    pub nth: Option<usize>,
}

/// The part of a page that `in` names.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Scope {
    /// Words of a row, a dialog or a section.
    #[display("\"{_0}\"")]
    Words(String),
    Element(Box<Target>),
}

impl Scope {
    pub fn target(&self) -> Option<&Target> {
        if let Self::Element(target) = self { Some(target) } else { None }
    }

    pub fn rewrite(&self, rewrite: Rewrite) -> Self {
        match self {
            Self::Words(words) => Self::Words(rewrite(words, TextKind::Name)),
            Self::Element(target) => Self::Element(Box::new(target.rewrite(rewrite))),
        }
    }
}

/// Why a target does not match exactly one element.
#[derive(Debug, PartialEq)]
pub enum FindError {
    None(String),
    Several(String),
}

impl Target {
    /// Reads `button "Save"`, `button Save`, `button` or `Save`. The role may be one that does not exist.
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        let (first, rest) = text.split_once(' ').map_or((text, ""), |(first, rest)| (first, rest.trim()));
        let unquoted = |text: &'_ str| {
            let inside = |(open, close)| text.strip_prefix(open)?.strip_suffix(close).map(str::to_owned);
            [('"', '"'), ('\'', '\''), ('“', '”')].into_iter().find_map(inside)
        };
        let (role, name) = match unquoted(rest) {
            Some(name) if first.bytes().all(|byte| byte.is_ascii_lowercase()) => (Some(first), name),
            None if is_control(first) || roles().contains(&text) => (Some(first), rest.to_owned()),
            _ => (None, unquoted(text).unwrap_or_else(|| text.to_owned())),
        };
        Self {
            role: role.map(str::to_owned),
            name: Some(name).filter(|name| !name.is_empty()),
            ..Self::default()
        }
    }

    /// What [`Self::parse`] reads back.
    pub fn written(&self) -> String {
        let name = self.name.as_deref().unwrap_or_default();
        self.role.as_ref().map_or_else(|| format!("\"{name}\""), |role| format!("{role} \"{name}\""))
    }

    pub fn rewrite(&self, rewrite: Rewrite) -> Self {
        let name = |text: &Option<String>| text.as_deref().map(|text| rewrite(text, TextKind::Name));
        Self {
            role: self.role.clone(),
            name: name(&self.name),
            test_id: name(&self.test_id),
            css: self.css.as_deref().map(|css| rewrite(css, TextKind::Selector)),
            row: name(&self.row),
            column: name(&self.column),
            within: self.within.as_ref().map(|within| within.rewrite(rewrite)),
            nth: self.nth,
        }
    }

    /// What it says of the element itself, by the keys of its table.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let Self { role, name, test_id, css, row, column, .. } = self;
        let parts = [
            ("role", role),
            ("name", name),
            ("test_id", test_id),
            ("css", css),
            ("row", row),
            ("column", column),
        ];
        parts.into_iter().filter_map(|(key, part)| Some((key, part.as_ref()?)))
    }

    pub fn has_only_name(&self) -> bool {
        self.parts().all(|(key, _)| key == "name")
    }

    /// Whether a snapshot says all that it goes by.
    pub fn is_in_snapshots(&self) -> bool {
        self.parts().all(|(key, _)| key == "role" || key == "name")
            && !matches!(self.within, Some(Scope::Element(_)))
    }

    /// Whether it may mean plain text or a box. A click by name does not: the button may be missing.
    pub fn may_lack_ref(&self, verb: Verb) -> bool {
        use Verb::{DoubleClick, Drag, Hover, RightClick, Scroll};
        self.role
            .as_deref()
            .map_or(matches!(verb, DoubleClick | Drag | Hover | RightClick | Scroll), |it| !is_control(it))
    }

    /// Its CSS selector, and those of the elements that it is in.
    pub fn selectors(&self) -> impl Iterator<Item = &String> {
        std::iter::successors(Some(self), |target| target.within.as_ref()?.target())
            .filter_map(|it| it.css.as_ref())
    }

    /// The words of its `in`.
    pub fn place(&self) -> Option<&str> {
        if let Some(Scope::Words(words)) = &self.within { Some(words) } else { None }
    }

    fn naming(node: &SnapshotNode) -> Self {
        let name = Some(&*node.name).filter(|name| !name.is_empty()).or_else(|| node.hints().next());
        Self { role: Some(node.role.clone()), name: name.map(str::to_owned), ..Self::default() }
    }

    /// The simplest target that finds node `at` and no other.
    pub fn of(nodes: &[SnapshotNode], at: usize, verb: Verb) -> Self {
        let (node, plain) = (&nodes[at], Self::naming(&nodes[at]));
        // Words without digits are less likely to be ids, prices or dates.
        let mut places = surroundings(nodes, at);
        places.retain(|place| *place != node.name);
        places.sort_by_key(|place| place.contains(|c: char| c.is_ascii_digit()));
        let placed =
            places.into_iter().map(|place| Self { within: Some(Scope::Words(place)), ..plain.clone() });
        // A title outlasts a class.
        let titled = title_of(nodes, at).filter(|_| node.states.iter().any(|it| it.starts_with("class=")));
        let titled = titled.map(|title| Self { name: Some(title.name.clone()), ..plain.clone() });
        let unique = titled
            .into_iter()
            .chain([plain.clone()])
            .chain(placed)
            .find(|it| it.matches(nodes, Some(verb)) == [at]);
        unique.unwrap_or_else(|| {
            let position = plain.matches(nodes, Some(verb)).iter().position(|&found| found == at);
            Self { nth: position.map(|position| position + 1), ..plain }
        })
    }

    /// Finds the one element that matches. `verb` is what it is wanted for; without one, any node will do.
    pub fn find<'n>(
        &self,
        nodes: &'n [SnapshotNode],
        verb: Option<Verb>,
    ) -> Result<&'n SnapshotNode, FindError> {
        // `search` and `menu` are roles, and also what a control may be named.
        let word = self.role.clone().filter(|role| self.name.is_none() && !is_control(role));
        let named =
            word.map(|word| Self { role: None, name: Some(word), ..self.clone() }.matches(nodes, verb));
        let found = named.filter(|found| !found.is_empty()).unwrap_or_else(|| self.matches(nodes, verb));
        match (self.nth, &found[..]) {
            (_, []) => Err(FindError::None(format!("The page has no {self}.{}", self.nearest(nodes)))),
            (None, &[only]) => Ok(&nodes[only]),
            (Some(nth), _) => found.get(nth - 1).map(|&at| &nodes[at]).ok_or_else(|| {
                FindError::None(format!("The page has no {self}: only {} match.", found.len()))
            }),
            (None, _) => {
                let choices =
                    found.iter().take(MAX_LISTED).map(|&at| Self::of(nodes, at, verb.unwrap_or(Verb::Click)));
                let fact = format!("{} elements match {self}: {}", found.len(), choices.format(", "));
                Err(FindError::Several(format!("{fact}. Tell them apart with `in` or `nth`.")))
            }
        }
    }

    pub fn matches(&self, nodes: &[SnapshotNode], verb: Option<Verb>) -> Vec<usize> {
        let usable = |&at: &usize| {
            let node = &nodes[at];
            self.role.as_ref().is_none_or(|role| *role == node.role)
                && (verb.is_none() || node.reference.is_some())
        };
        let mut found: Vec<usize> = (0..nodes.len()).filter(usable).collect();
        let name = self.name.as_deref().map(folded);
        let closeness = |at: usize| {
            let Some(name) = &name else { return Some(0) };
            let titled = || title_of(nodes, at).filter(|_| verb != Some(Verb::Click));
            closeness(name, &nodes[at]).or_else(|| closeness(name, titled()?).map(|_| 3))
        };
        found.retain(|&at| closeness(at).is_some());
        if let Some(within) = self.place().map(folded) {
            keep_best(&mut found, |at| placed(&within, nodes, at));
        }
        keep_best(&mut found, |at| {
            let blocked = !ancestors(nodes, at).any(|above| nodes[above].is("modal"));
            Some((
                blocked,
                verb.is_some_and(|verb| !suited_roles(verb).contains(&&*nodes[at].role)),
                closeness(at),
            ))
        });
        found
    }

    /// A sentence about what the tester may have meant.
    fn nearest(&self, nodes: &[SnapshotNode]) -> String {
        let wanted = folded(self.name.as_deref().unwrap_or_default());
        let likeness = |node: &SnapshotNode| {
            let name = folded(&node.name);
            let overlaps = !name.is_empty() && (name.contains(&wanted) || wanted.contains(&name));
            let same_role = self.role.as_ref() == Some(&node.role);
            strsim::sorensen_dice(&name, &wanted) + f64::from(u8::from(overlaps) + u8::from(same_role)) / 2.0
        };
        let mut near: Vec<(f64, usize)> = (0..nodes.len())
            .filter(|&at| nodes[at].reference.is_some())
            .map(|at| (likeness(&nodes[at]), at))
            .collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        if let Some(within) = self.place() {
            let place = folded(within);
            near.retain(|&(_, at)| placed(&place, nodes, at).is_some());
            if near.is_empty() {
                return format!(" Nothing is in a row, dialog or section that says \"{within}\".");
            }
        }
        let names = near.iter().map(|&(_, at)| Self::naming(&nodes[at]).to_string());
        let names = names.dedup().take(MAX_LISTED).join(", ");
        let is_part = |&(_, at): &(f64, usize)| {
            let name = folded(&nodes[at].name);
            !wanted.is_empty() && name != wanted && name.contains(&wanted)
        };
        let advice =
            if near.iter().any(is_part) { " Write a name whole, or with * for the rest." } else { "" };
        if names.is_empty() { names } else { format!(" The nearest are: {names}.{advice}") }
    }
}

/// Keeps the items of the lowest rank, and none that has no rank.
pub fn keep_best<T: Copy, R: Ord + Copy>(found: &mut Vec<T>, rank: impl Fn(T) -> Option<R>) {
    let ranked = found.iter().filter_map(|&at| Some((rank(at)?, at)));
    *found = ranked.min_set_by_key(|&(rank, _)| rank).into_iter().map(|(_, at)| at).collect();
}

/// Whether a text is the name `wanted`, which is folded. A label's colon or star, or an icon before it, need not
/// be written. A number's sign must, on either side.
pub fn is_named(wanted: &str, text: &str) -> bool {
    let text = folded(text);
    let (bare, start) =
        (text.trim_matches(|c: char| !c.is_alphanumeric()), text.split(char::is_alphanumeric).next());
    let end = text.rsplit(char::is_alphanumeric).next().unwrap_or_default();
    let is_signed = bare.starts_with(|c: char| c.is_ascii_digit())
        && start.is_some_and(|it| it.contains(['-', '–', '(', '.', '<', '>', '≤', '≥']))
        || bare.ends_with(|c: char| c.is_ascii_digit()) && (qualifies_number(end) || end == "-");
    matches_pattern(wanted, &text) && !text.is_empty()
        || !is_signed && !bare.is_empty() && matches_pattern(wanted, bare)
}

/// Ranks how well a name matches; lower is closer.
fn closeness(wanted: &str, node: &SnapshotNode) -> Option<u8> {
    let same = |text: &str| is_named(wanted, text);
    if folded(&node.name) == wanted {
        return Some(0);
    }
    let drawn = !FIELDS.contains(&&*node.role) && node.role != "options" && same(&node.value);
    same(&node.name).then_some(1).or_else(|| (drawn || node.hints().any(same)).then_some(2))
}

/// Ranks how well a place matches; lower is closer. Either a whole text around node `at` says `within`, or
/// some of its words do.
fn placed(within: &str, nodes: &[SnapshotNode], at: usize) -> Option<u8> {
    let places: Vec<String> = surroundings(nodes, at).iter().map(|place| folded(place)).collect();
    let whole = places.iter().any(|place| matches_pattern(within, place));
    whole.then_some(0).or_else(|| places.iter().any(|place| says_words(place, within)).then_some(1))
}

/// What stands for the label of a field that has none, such as a rich-text editor: the heading right
/// above it, or the section that it is in.
fn title_of(nodes: &[SnapshotNode], at: usize) -> Option<&SnapshotNode> {
    if !nodes[at].name.is_empty() || !FIELDS.contains(&&*nodes[at].role) {
        return None;
    }
    let is_field = |node: &SnapshotNode| FIELDS.contains(&&*node.role);
    let before = nodes[..at].iter().rfind(|node| node.role == "heading" || is_field(node));
    let section = || ancestors(nodes, at).map(|above| &nodes[above]).find(|above| !above.name.is_empty());
    before.filter(|node| !is_field(node)).or_else(section)
}

/// The texts that say where node `at` is, the nearest first.
fn surroundings(nodes: &[SnapshotNode], at: usize) -> Vec<String> {
    let words = |node: &SnapshotNode| {
        let value = if FIELDS.contains(&&*node.role) || node.role == "options" { "" } else { &node.value };
        value.split(" | ").chain([&*node.name]).map(str::to_owned).collect::<Vec<_>>()
    };
    let row = ancestors(nodes, at).next().filter(|&above| ROWS.contains(&&*nodes[above].role));
    let fellows = row.map_or(&[][..], |row| descendants(nodes, row));
    let mut places: Vec<String> =
        row.map(|row| &nodes[row]).into_iter().chain(fellows).flat_map(words).collect();
    for above in ancestors(nodes, at).map(|above| &nodes[above]) {
        places.extend(words(above));
        places.push(above.role.clone());
        places.extend((!above.name.is_empty()).then(|| format!("{} \"{}\"", above.role, above.name)));
    }
    if !fellows.iter().any(|node| node.role == "heading") {
        places.extend(nodes[..at].iter().rfind(|node| node.role == "heading").map(|node| node.name.clone()));
    }
    places.retain(|place| !place.trim().is_empty());
    places
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |(key, text): (&str, &String)| match key {
            "role" => text.clone(),
            "name" => format!("\"{text}\""),
            _ => format!("{key} \"{text}\""),
        };
        write!(f, "{}", self.parts().map(part).format(" "))?;
        self.within.iter().try_for_each(|within| write!(f, " in {within}"))?;
        self.nth.iter().try_for_each(|nth| write!(f, " (nth = {nth})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = r#"<page>
- navigation "Top"
  - link "Help" [ref=e1]
- heading "Mugs" [level=1]
- textbox "Search:" [ref=e2]: Delete
- button "Search" [ref=e3]
- table
  - row: Mug XL | 12
    - button "Delete" [ref=e4]
  - row: Mug | 1
    - button "Delete" [ref=e5]
- button "Delete all" [ref=e6]
- button [icon=cart] [ref=e7]
- link "Help" [ref=e8]
- link "Help" [ref=e9]
- region "Body"
  - heading "Body *" [ref=e10]
  - textbox [class=editor] [ref=e11]
</page>"#;

    fn found(verb: Verb, written: &str, within: Option<&str>) -> Result<String, FindError> {
        let target =
            Target { within: within.map(|it| Scope::Words(it.to_owned())), ..Target::parse(written) };
        target.find(&SnapshotNode::parse_all(PAGE), Some(verb)).map(|node| node.reference.clone().unwrap())
    }

    #[test]
    fn elements_are_found_as_testers_name_them() {
        for (verb, written, within, reference) in [
            (Verb::Fill, "search", None, "e2"),
            (Verb::Click, "Search", None, "e3"),
            (Verb::Click, "button 'Delete'", Some("Mug"), "e5"),
            (Verb::Click, "button Delete", Some("XL"), "e4"),
            (Verb::Click, "button", Some("1"), "e5"),
            (Verb::Click, "Delete a*", None, "e6"),
            (Verb::Click, "cart", None, "e7"),
            (Verb::Fill, "Body", None, "e11"),
            (Verb::Click, "Help", Some("navigation"), "e1"),
        ] {
            assert_eq!(found(verb, written, within).as_deref(), Ok(reference), "{written}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        let Err(FindError::Several(advice)) = found(Verb::Click, "Delete", None) else { panic!() };
        assert!(advice.contains(r#"button "Delete" in "Mug XL", button "Delete" in "Mug""#), "{advice}");
        let Err(FindError::None(advice)) = found(Verb::Click, "all", None) else { panic!() };
        assert!(advice.contains(r#"The nearest are: button "Delete all""#), "{advice}");
        let Err(FindError::None(advice)) = found(Verb::Click, "Delete", Some("Tray")) else { panic!() };
        assert!(advice.ends_with(r#"that says "Tray"."#), "{advice}");
    }

    #[test]
    fn every_element_gets_a_target_that_finds_it_again() {
        let nodes = SnapshotNode::parse_all(PAGE);
        for (at, node) in nodes.iter().enumerate().filter(|(_, node)| node.reference.is_some()) {
            assert_eq!(Target::of(&nodes, at, Verb::Click).find(&nodes, Some(Verb::Click)), Ok(node));
        }
    }
}
