//! A window's tree as the lines of a snapshot, and the refs in them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;
use tabherd_config::Scrubber;
use tabherd_policy::desktop::Target;
use tabherd_protocol::desktop::{Ability, Node, Window};
use tabherd_providers::browser::Line;

pub struct AppSnapshot {
    numbers: Arc<AtomicU64>,
    /// By the window's id, as each was last read.
    windows: HashMap<String, WindowSnapshot>,
    /// The lines of the last reply, and a number that tells its cursors from older ones.
    pub listing: (u64, Vec<String>),
    /// Whether a terminal has been seen in the app.
    pub has_terminal: bool,
}

#[derive(Default)]
struct WindowSnapshot {
    refs: HashMap<Target, u64>,
    lines: Vec<String>,
}

/// The nodes of a window that get a ref.
pub fn targets_in<'n>(window: &str, root: &'n Node) -> Vec<(Target, &'n Node)> {
    let (mut found, mut next) = (Vec::new(), vec![(root, Arc::<str>::from(""), false)]);
    while let Some((node, mut context, mut in_dialog)) = next.pop() {
        in_dialog |= matches!(&*node.role, "dialog" | "alertdialog");
        if matches!(&*node.role, "row" | "listitem" | "treeitem" | "alertdialog") {
            context = words_in(node).into();
        }
        // One that takes no action has a ref too, so that the agent learns why it cannot be worked.
        let is_control = matches!(&*node.role, "combobox" | "checkbox" | "radio" | "canvas" | "terminal");
        if !node.id.is_empty() && (!node.can.is_empty() || is_control) {
            let (window, id, role) = (window.to_owned(), node.id.clone(), node.role.clone());
            let context = context.to_string();
            found.push((Target { window, id, role, name: name_of(node), context, in_dialog }, node));
        }
        next.extend(node.children.iter().rev().map(|child| (child, context.clone(), in_dialog)));
    }
    found
}

/// What it and all below it say, without what was typed.
fn words_in(node: &Node) -> String {
    const MAX_CONTEXT_BYTES: usize = 500;
    let mut words: Vec<&str> = Vec::new();
    for node in node.all().filter(|node| node.role != "button") {
        let value = matches!(&*node.role, "text" | "cell").then_some(&*node.value);
        words.extend(
            [Some(&*node.name), value].into_iter().flatten().map(str::trim).filter(|it| !it.is_empty()),
        );
    }
    words.dedup();
    // Cut between the parts, so that no secret is cut in two before it is scrubbed.
    let mut length = 0;
    words.retain(|part| {
        length += part.len();
        length - part.len() < MAX_CONTEXT_BYTES
    });
    words.join(" | ")
}

/// A button or a row is often named only by the labels and icons in it.
fn name_of(node: &Node) -> String {
    let is_named_by_content =
        matches!(&*node.role, "button" | "listitem" | "menuitem" | "option" | "tab" | "cell");
    match &*node.name {
        "" if is_named_by_content && node.value.is_empty() => {
            let said = node.all().filter(|inner| matches!(&*inner.role, "text" | "cell" | "img"));
            let said = said.map(|inner| if inner.name.is_empty() { &*inner.value } else { &*inner.name });
            said.filter(|words| !words.is_empty()).take(3).join(" ")
        }
        name => name.trim().to_owned(),
    }
}

impl AppSnapshot {
    pub(super) fn new(numbers: Arc<AtomicU64>) -> Self {
        Self { numbers, windows: HashMap::new(), listing: (0, Vec::new()), has_terminal: false }
    }

    pub fn target(&self, number: u64) -> Option<Target> {
        let mut all = self.windows.values().flat_map(|shown| &shown.refs);
        all.find(|(_, own)| **own == number).map(|(target, _)| target.clone())
    }

    pub fn keep_only(&mut self, open: &[Window]) {
        self.windows.retain(|id, _| open.iter().any(|window| window.id == *id));
    }

    /// The whole window.
    pub fn show(&mut self, window: &str, root: &Node, scrubber: &Scrubber) {
        self.read(window, root, scrubber);
        self.list(self.windows[window].lines.clone());
    }

    /// Only the lines that are new since it was last read. Gives how many of the old ones are gone.
    pub fn show_changes(&mut self, window: &str, root: &Node, scrubber: &Scrubber) -> usize {
        let old = self.read(window, root, scrubber);
        let now = &self.windows[window].lines;
        let (before, after): (HashSet<_>, HashSet<_>) = (old.iter().collect(), now.iter().collect());
        let new: Vec<_> = now.iter().filter(|line| !before.contains(line)).cloned().collect();
        let gone = before.difference(&after).count().saturating_sub(new.len());
        self.list(new);
        gone
    }

    fn list(&mut self, lines: Vec<String>) {
        self.listing = (self.listing.0 + 1, lines);
    }

    /// Gives the lines that it had before.
    fn read(&mut self, window: &str, root: &Node, scrubber: &Scrubber) -> Vec<String> {
        let old = self.windows.remove(window).unwrap_or_default();
        let (mut shown, mut by_id) = (WindowSnapshot::default(), HashMap::new());
        for (target, node) in targets_in(window, root) {
            let new = || self.numbers.fetch_add(1, Ordering::Relaxed) + 1;
            let number = old.refs.get(&target).copied().unwrap_or_else(new);
            by_id.insert(&*node.id, *shown.refs.entry(target).or_insert(number));
        }
        let mut printer = Printer { refs: by_id, scrubber, lines: &mut shown.lines, menus: Vec::new() };
        printer.print(root, 0, "");
        while let Some(menus) = printer.menus.pop() {
            printer.print(menus, 1, "");
        }
        self.windows.insert(window.to_owned(), shown);
        old.lines
    }
}

struct Printer<'a> {
    refs: HashMap<&'a str, u64>,
    scrubber: &'a Scrubber,
    lines: &'a mut Vec<String>,
    /// They come last, since they can fill a reply before the window's content starts.
    menus: Vec<&'a Node>,
}

impl<'a> Printer<'a> {
    /// `said` is the name of the nearest line above, which a label in it need not repeat.
    fn print(&mut self, node: &'a Node, depth: usize, said: &str) {
        let (mut name, reference) = (name_of(node), self.refs.get(&*node.id).copied());
        let mut value = if node.is_secret() { String::new() } else { node.value.clone() };
        if node.role == "text" && value.is_empty() {
            value = std::mem::take(&mut name);
        }
        let words = format!("{name}{value}");
        let is_mute = match &*node.role {
            "text" | "img" | "cell" => said.contains(words.trim()),
            "group" => words.is_empty(),
            "menu" | "list" => words.is_empty() && node.children.iter().all(|child| child.role == "option"),
            _ => false,
        };
        let is_printed = reference.is_some() || !is_mute;
        if is_printed {
            let is_secret = node.is_secret();
            let mut states: Vec<_> = node.states.iter().filter(|state| is_word(state)).cloned().collect();
            states.extend(is_secret.then(|| "password".to_owned()));
            states.extend((name.is_empty() && !node.hint.is_empty()).then(|| format!("near={}", node.hint)));
            let only_toggles = node.role == "cell" && node.can.contains(&Ability::Toggle) && name.is_empty();
            let role = match &*node.role {
                _ if is_secret => "textbox",
                _ if only_toggles && value.is_empty() => "checkbox",
                role if is_word(role) => role,
                _ => "group",
            };
            let mut line = Line::new(depth, role, name.clone(), states, reference, value);
            line.scrub(self.scrubber);
            self.lines.extend(line.print(None));
        }
        let (depth, said) = if is_printed { (depth + 1, &*name) } else { (depth, said) };
        let controls = node.children.iter().filter(|child| !child.can.is_empty() || child.role == "combobox");
        let labels: HashSet<&str> = controls.map(|control| &*control.name).collect();
        for child in node.children.iter().filter(|_| !node.is_secret()) {
            if child.role == "menubar" {
                self.menus.push(child);
            } else if child.role != "text" || child.name.is_empty() || !labels.contains(&*child.name) {
                self.print(child, depth, said);
            }
        }
        if node.cut {
            self.lines.extend(Line::unread(depth, "the rest of this is more than is read").print(None));
        }
    }
}

/// Roles and states are printed as they are, and a helper may pass on an app's own.
fn is_word(text: &str) -> bool {
    (1..=24).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_lowercase())
}
