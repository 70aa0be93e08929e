//! Writes the lines of a snapshot that repeat themselves in a shorter form, and back.
//!
//! Nothing is lost: a folded menu keeps each name and ref, so it needs no earlier reply and no further call.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use crate::snapshot::{SnapshotNode, ancestors};

const MENUS: [&str; 5] = ["navigation", "banner", "contentinfo", "menubar", "toolbar"];
/// What an action opens, which is the point of its reply.
const POPUPS: [&str; 3] = ["menu", "dialog", "alertdialog"];
const CONTROLS: [&str; 6] = ["link", "button", "tab", "menuitem", "cell", "gridcell"];
/// Fewer controls than this are left on their own lines.
pub const MIN_FOLDED_CONTROLS: usize = 4;
const RECORDS: [&str; 4] = ["row", "listitem", "group", "article"];
/// The controls of a table or a list are folded if this many of its rows have them, and a row has two in a run.
const MIN_FOLDED_ROWS: usize = 10;
const MIN_FOLDED_ROW_CONTROLS: usize = 2;
const MIN_FOLDED_OPTIONS_BYTES: usize = 60;

/// The role and name of each control in a page's menus and toolbars.
#[derive(Debug, Default)]
pub struct Menus(HashSet<(String, String)>);

impl Menus {
    pub fn of(snapshot: &str) -> Self {
        let nodes = SnapshotNode::parse_all(snapshot);
        let controls = (0..nodes.len()).filter(|&at| is_plain_menu_control(&nodes, at));
        Self(controls.map(|at| (nodes[at].role.clone(), nodes[at].name.clone())).collect())
    }

    /// Puts each run of these controls on one line, and gives each list of options once. With `folds_rows`, the
    /// controls that each row of a table has again are put on one line too.
    pub fn fold(&self, snapshot: &str, folds_rows: bool) -> String {
        let lines: Vec<&str> = snapshot.lines().collect();
        let nodes: Vec<_> = lines.iter().map(|line| SnapshotNode::parse(line).unwrap_or_default()).collect();
        let is_known = |at: usize| {
            self.0.contains(&(nodes[at].role.clone(), nodes[at].name.clone()))
                && is_plain_menu_control(&nodes, at)
        };
        let repeated = if folds_rows { repeated_in_rows(&nodes) } else { HashSet::new() };
        let mut first_lists: HashMap<&str, &str> = HashMap::new();
        let (mut folded, mut at) = (String::new(), 0);
        while let Some(node) = nodes.get(at) {
            let indent = "  ".repeat(node.depth);
            let run = (at..nodes.len())
                .take_while(|&next| (nodes[next].depth, &nodes[next].role) == (node.depth, &node.role))
                .take_while(|&next| is_known(next) || repeated.contains(&next))
                .count();
            if run >= if repeated.contains(&at) { MIN_FOLDED_ROW_CONTROLS } else { MIN_FOLDED_CONTROLS } {
                let entry = |it: &SnapshotNode| Some(format!("{} [{}]", it.name, it.reference.as_ref()?));
                let entries: Vec<String> = nodes[at..at + run].iter().filter_map(entry).collect();
                let _ = writeln!(folded, "{indent}- same {}s: {}", node.role, entries.join(", "));
                at += run;
                continue;
            }
            let list = list_of(&nodes, at).filter(|_| node.value.len() >= MIN_FOLDED_OPTIONS_BYTES);
            let first = list.map(|list| *first_lists.entry(&node.value).or_insert(list));
            let _ = match first.filter(|_| first != list) {
                Some(first) => writeln!(folded, "{indent}- same options: as for [{first}]"),
                None => writeln!(folded, "{}", lines[at]),
            };
            at += 1;
        }
        folded
    }
}

/// The controls that many rows have, each but for its first time.
fn repeated_in_rows(nodes: &[SnapshotNode]) -> HashSet<usize> {
    let is_in_row = |at| ancestors(nodes, at).any(|above| RECORDS.contains(&&*nodes[above].role));
    let mut namesakes: HashMap<_, Vec<usize>> = HashMap::new();
    for at in (0..nodes.len()).filter(|&at| is_plain_control(nodes, at) && is_in_row(at)) {
        let SnapshotNode { role, name, .. } = &nodes[at];
        // A cell's name is in its row's line.
        namesakes.entry((role, (!role.ends_with("cell")).then_some(name))).or_default().push(at);
    }
    let common = namesakes.into_values().filter(|all| all.len() >= MIN_FOLDED_ROWS);
    common.flat_map(|all| all.into_iter().skip(1)).collect()
}

fn is_plain_menu_control(nodes: &[SnapshotNode], at: usize) -> bool {
    let is_within = |roles: &[&str]| ancestors(nodes, at).any(|above| roles.contains(&&*nodes[above].role));
    is_plain_control(nodes, at) && is_within(&MENUS) && !is_within(&POPUPS)
}

/// Whether node `at` is all said by its name and ref. A bracket in the name could pass for a ref.
fn is_plain_control(nodes: &[SnapshotNode], at: usize) -> bool {
    let node = &nodes[at];
    CONTROLS.contains(&&*node.role)
        && node.reference.is_some()
        && node.states.is_empty()
        && node.value.is_empty()
        && !node.name.is_empty()
        && !node.name.contains(['[', ']', '"', '\\'])
        && nodes.get(at + 1).is_none_or(|next| next.depth <= node.depth)
}

/// The ref of the list whose options node `at` is.
fn list_of(nodes: &[SnapshotNode], at: usize) -> Option<&str> {
    nodes[..at].last().filter(|_| nodes[at].role == "options")?.reference.as_deref()
}

/// A snapshot as it was before [`Menus::fold`].
pub(crate) fn unfold(snapshot: &str) -> String {
    let mut unfolded = String::new();
    let mut options: HashMap<&str, &str> = HashMap::new();
    let mut last_ref = "";
    for line in snapshot.lines() {
        let (indent, rest) = line.split_at(line.len() - line.trim_start_matches(' ').len());
        match rest.strip_prefix("- same ").and_then(|rest| rest.strip_suffix(']')?.split_once("s: ")) {
            Some(("option", list)) => {
                let first = options.get(list.trim_start_matches("as for ["));
                let _ = writeln!(unfolded, "{indent}{}", first.unwrap_or(&rest));
            }
            Some((role, entries)) => {
                for (name, reference) in entries.split("], ").filter_map(|entry| entry.split_once(" [")) {
                    let _ = writeln!(unfolded, "{indent}- {role} \"{name}\" [ref={reference}]");
                }
            }
            None => unfolded.extend([line, "\n"]),
        }
        if rest.starts_with("- options: ") {
            options.entry(last_ref).or_insert(rest);
        }
        last_ref = rest.split_once(" [ref=").and_then(|(_, rest)| rest.split(']').next()).unwrap_or_default();
    }
    unfolded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_folded_unfolds_to_the_same_lines() {
        let page = r#"- navigation
  - link "Home" [current] [ref=e1]
  - link "Ships: all" [ref=e2]
  - link "Docks, piers" [ref=e3]
  - link "Tides" [ref=e4]
  - link "Crew" [ref=e5]
  - link "Pay [e9], Help" [ref=e6]
- combobox "From" [ref=e7]: Oslo
  - options: Oslo | Bergen | Stavanger | Trondheim | Kristiansand | Hammerfest
- combobox "To" [ref=e8]: Bergen
  - options: Oslo | Bergen | Stavanger | Trondheim | Kristiansand | Hammerfest
"#;
        let folded = Menus::of(page).fold(page, true);
        assert!(
            folded.contains("  - same links: Ships: all [e2], Docks, piers [e3], Tides [e4], Crew [e5]\n")
        );
        assert!(folded.ends_with("  - same options: as for [e7]\n"));
        assert_eq!(unfold(&folded), page);
        assert!(!Menus::default().fold(page, true).contains("same links"));
    }
}
