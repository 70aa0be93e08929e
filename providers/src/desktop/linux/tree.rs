//! Walks one window's accessible objects, within a budget.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use atspi::{Role, State};
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use parking_lot::Mutex;
use tabherd_protocol::desktop::{Ability, Node};
use tokio::sync::Semaphore;

use super::layout::{self, Area};
use super::object::{Interfaces, Object, Reference, States, optional};
use super::roles;
use crate::desktop::{DesktopError, DesktopResult};

const MAX_NODES: usize = 5000;
const MAX_CHILDREN: i32 = 1500;
const MAX_DEPTH: usize = 60;
const MAX_TEXT_CHARS: i32 = 100_000;
/// An action reads a window before and after, and all must fit in one call.
const WALK_TIMEOUT: Duration = Duration::from_secs(10);
/// Concurrent reads: enough to keep an app busy. Every call that waits sees each answer on the bus.
const MAX_CONCURRENT: usize = 8;
const LABELLED_BY: u32 = 2;

pub(super) struct Walk<'a> {
    /// The ids of fields that have been seen to hide their text. One that is then revealed stays unread.
    secrets: &'a Mutex<HashSet<String>>,
    /// It leaves out what is hidden, and need not say that the rest is showing.
    is_gtk4: bool,
    read: AtomicUsize,
    until: Instant,
    permits: Semaphore,
}

/// What an object's ancestors mean for it.
#[derive(Clone, Copy, Default)]
struct Ancestry {
    depth: usize,
    /// It counts although it is not on the screen: it is scrolled away, or in a closed menu.
    within_reach: bool,
    in_combo: bool,
    /// An ancestor can be told to select it.
    in_selection: bool,
    in_cell: bool,
    /// Its order among its siblings is that of the screen, and not that of a list.
    is_laid_out: bool,
}

struct Found {
    object: Object,
    node: Node,
    role: Role,
    interfaces: Interfaces,
    area: Option<Area>,
    children: Vec<Object>,
}

impl<'a> Walk<'a> {
    pub async fn window(window: Object, secrets: &'a Mutex<HashSet<String>>) -> DesktopResult<Node> {
        let app = Object::root(&window.bus, &window.owner);
        let version: String = optional(app.get("Application", "Version").await)?.unwrap_or_default();
        let toolkit: String = optional(app.get("Application", "ToolkitName").await)?.unwrap_or_default();
        let walk = Self {
            secrets,
            is_gtk4: toolkit.eq_ignore_ascii_case("gtk") && version.starts_with("4."),
            read: AtomicUsize::new(0),
            until: Instant::now() + WALK_TIMEOUT,
            permits: Semaphore::new(MAX_CONCURRENT),
        };
        walk.level(vec![window], Ancestry::default()).await?.0.pop().ok_or(DesktopError::Gone)
    }

    /// Siblings, and whether the budget left some out. All are named before any is read, since a
    /// field's label may be the one beside it.
    fn level(
        &self,
        objects: Vec<Object>,
        ancestry: Ancestry,
    ) -> BoxFuture<'_, DesktopResult<(Vec<Node>, bool)>> {
        async move {
            let before = self.read.fetch_add(objects.len(), Ordering::Relaxed);
            let room = if ancestry.depth > MAX_DEPTH { 0 } else { MAX_NODES.saturating_sub(before) };
            let is_cut = objects.len() > room;
            let each = objects.into_iter().take(room).map(|object| self.find(object, ancestry));
            let mut found: Vec<Found> = try_join_all(each).await?.into_iter().flatten().collect();
            let is_cut = is_cut || Instant::now() > self.until;
            layout::sort(&mut found, |it| it.area);
            layout::hint_from_neighbours(
                found.iter_mut().filter_map(|it| Some((&mut it.node, it.area?))).collect(),
            );
            let nodes = try_join_all(found.into_iter().map(|found| self.complete(found, ancestry))).await?;
            Ok((nodes, is_cut))
        }
        .boxed()
    }

    /// `None` for what is hidden, decoration, or gone meanwhile.
    async fn find(&self, object: Object, ancestry: Ancestry) -> DesktopResult<Option<Found>> {
        let _turn = self.permits.acquire().await;
        if Instant::now() > self.until {
            return Ok(None);
        }
        Ok(optional(self.describe(object, ancestry).await)?.flatten())
    }

    async fn describe(&self, object: Object, ancestry: Ancestry) -> DesktopResult<Option<Found>> {
        let (role, states) = tokio::try_join!(object.role(), object.states())?;
        let counts_unseen = ancestry.within_reach || self.is_gtk4;
        let is_seen = states.has(State::Showing) || (counts_unseen && states.has(State::Visible));
        // A closed combo box's list is not even visible.
        let is_seen = is_seen || (ancestry.in_combo && matches!(role, Role::Menu | Role::List));
        let Some(word) = roles::name(role).filter(|_| is_seen && !states.has(State::Defunct)) else {
            return Ok(None);
        };
        let (name, hint, interfaces, (children, cut)) = tokio::try_join!(
            object.words("Name"),
            object.words("Description"),
            object.interfaces(),
            object.children(MAX_CHILDREN)
        )?;
        let area = if ancestry.is_laid_out { object.area().await? } else { None };
        // A page that has never been shown has no size.
        if self.is_gtk4 && area.is_some_and(|area| area.width == 0 && area.height == 0) {
            return Ok(None);
        }
        let meant = |name: String| if self.is_gtk4 { without_filler(&name, word) } else { name };
        let name = meant(name);
        let word = if ancestry.in_combo && matches!(word, "menuitem" | "listitem") { "option" } else { word };
        let mut node = Node { id: object.id(), role: word.to_owned(), name, hint, cut, ..Node::default() };
        node.states = roles::states(role, states);
        node.can = abilities(&object, &node, role, states, &interfaces, ancestry).await?;
        if node.role == "textbox" && !node.can.contains(&Ability::Fill) {
            node.states.push("readonly".to_owned());
        }
        let is_field =
            matches!(word, "textbox" | "password" | "combobox" | "spinbutton" | "slider" | "table");
        if word == "combobox" {
            node.value = chosen(&object).await?;
            // GTK gives that as its name too.
            if node.name == node.value {
                node.name.clear();
            }
        }
        if node.name.is_empty() && (is_field || !node.can.is_empty()) && !ancestry.in_cell && word != "cell" {
            node.name = meant(label(&object).await?);
        }
        // What is on another tab is visible by its own account.
        let is_behind = role == Role::PageTab && !self.is_gtk4 && !states.has(State::Selected);
        Ok(Some(Found {
            object,
            node,
            role,
            interfaces,
            area,
            children: if is_behind { Vec::new() } else { children },
        }))
    }

    async fn complete(&self, found: Found, ancestry: Ancestry) -> DesktopResult<Node> {
        let Found { object, mut node, role, interfaces, children, .. } = found;
        let turn = self.permits.acquire().await;
        let may_hide = self.is_gtk4 && node.role == "textbox" && !node.is("multiline");
        let was_secret = self.secrets.lock().contains(&node.id);
        if node.is_secret() || was_secret || (may_hide && draws_bullets(&object).await?) {
            self.secrets.lock().insert(node.id.clone());
            return Ok(Node { role: "password".to_owned(), value: String::new(), ..node });
        }
        if Instant::now() < self.until {
            read_value(&object, &mut node, &interfaces).await?;
        }
        let columns = match node.role == "table" {
            true => optional(object.get::<i32>("Table", "NColumns").await)?.unwrap_or(0),
            false => 0,
        };
        drop(turn);
        let below = Ancestry {
            depth: ancestry.depth + 1,
            within_reach: ancestry.within_reach
                || matches!(role, Role::ScrollPane | Role::Menu | Role::ComboBox),
            in_combo: ancestry.in_combo || role == Role::ComboBox,
            in_selection: interfaces.has("Selection") || (ancestry.in_combo && ancestry.in_selection),
            in_cell: role == Role::TableCell,
            is_laid_out: matches!(&*node.role, "group" | "window" | "dialog" | "alertdialog"),
        };
        let (children, is_cut) = self.level(children, below).await?;
        node.cut |= is_cut;
        node.children = in_rows(children, columns.try_into().unwrap_or(0));
        Ok(node)
    }
}

async fn abilities(
    object: &Object,
    node: &Node,
    role: Role,
    states: States,
    interfaces: &Interfaces,
    ancestry: Ancestry,
) -> DesktopResult<Vec<Ability>> {
    let has_actions = interfaces.has("Action") && !matches!(&*node.role, "text" | "option");
    let actions = if has_actions { object.actions().await? } else { Vec::new() };
    let by_action = |ability| roles::action(role, states, ability, &actions).is_some();
    let takes_text = interfaces.has("EditableText") && states.has(State::Editable);
    let takes_number = interfaces.has("Value") && matches!(&*node.role, "slider" | "spinbutton");
    let is_item = matches!(&*node.role, "option" | "tab" | "listitem" | "treeitem" | "row" | "cell" | "img");
    let abilities = [
        // The parts of a cell all stand for that cell.
        (Ability::Press, by_action(Ability::Press) && !(ancestry.in_cell && role == Role::TableCell)),
        (Ability::Fill, takes_text || takes_number),
        (Ability::Select, is_item && ancestry.in_selection),
        (Ability::Toggle, by_action(Ability::Toggle)),
    ];
    Ok(abilities.into_iter().filter_map(|(ability, has)| has.then_some(ability)).collect())
}

async fn label(object: &Object) -> DesktopResult<String> {
    let relations: Option<Vec<(u32, Vec<Reference>)>> =
        optional(object.call("Accessible", "GetRelationSet", &()).await)?;
    let labels =
        relations.into_iter().flatten().filter(|(kind, _)| *kind == LABELLED_BY).flat_map(|(_, by)| by);
    match labels.filter_map(|label| object.follow(label)).next() {
        Some(label) => label.words("Name").await,
        None => Ok(String::new()),
    }
}

/// GTK 4 reports a field that hides its text as any other, and gives that text away. What it draws
/// tells them apart.
async fn draws_bullets(object: &Object) -> DesktopResult<bool> {
    const CHARACTER: u32 = 0;
    let first: Option<(String, i32, i32)> =
        optional(object.call("Text", "GetTextAtOffset", &(0i32, CHARACTER)).await)?;
    Ok(first.is_some_and(|(drawn, ..)| drawn.starts_with(['●', '•', '∙', '✱', '✺', '*'])))
}

/// The option that a combo box shows.
async fn chosen(object: &Object) -> DesktopResult<String> {
    let option = optional(object.call("Selection", "GetSelectedChild", &0i32).await)?;
    match option.and_then(|option| object.follow(option)) {
        Some(option) => option.words("Name").await,
        None => Ok(String::new()),
    }
}

/// Early GTK 4 names what has no name after its class, and a button after its label twice.
fn without_filler(name: &str, word: &str) -> String {
    let name = match name.split_at_checked(name.len() / 2) {
        Some((first, second)) if second.strip_prefix(' ') == Some(first) => first,
        _ => name.trim(),
    };
    let is_class = name.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && (["Gtk", "Adw"].iter().any(|start| name.starts_with(start))
            || (word == "group" && name.bytes().filter(u8::is_ascii_uppercase).count() > 1));
    if is_class || (word == "tab" && name == "Tab") { String::new() } else { name.to_owned() }
}

async fn read_value(object: &Object, node: &mut Node, interfaces: &Interfaces) -> DesktopResult<()> {
    let shows_text = matches!(&*node.role, "textbox" | "terminal")
        || (node.name.is_empty()
            && matches!(&*node.role, "text" | "heading" | "cell" | "listitem" | "group"));
    if interfaces.has("Value") && matches!(&*node.role, "slider" | "spinbutton" | "progressbar") {
        let number: Option<f64> = optional(object.get("Value", "CurrentValue").await)?;
        node.value = number.map(|number| number.to_string()).unwrap_or_default();
    } else if interfaces.has("Text") && shows_text {
        let count: i32 = optional(object.get("Text", "CharacterCount").await)?.unwrap_or(0);
        // Of a terminal, the end is what counts.
        let start = if node.role == "terminal" { count.saturating_sub(MAX_TEXT_CHARS).max(0) } else { 0 };
        let range = (start, count.min(start + MAX_TEXT_CHARS));
        let text: Option<String> = optional(object.call("Text", "GetText", &range).await)?;
        // That character stands for a child, which is read by itself.
        node.value = text.unwrap_or_default().replace('\u{fffc}', "").trim_end_matches('\n').to_owned();
        node.cut |= count > MAX_TEXT_CHARS;
    }
    Ok(())
}

/// GTK lists a table's cells one after another.
fn in_rows(children: Vec<Node>, columns: usize) -> Vec<Node> {
    if columns < 2 {
        return children;
    }
    let (cells, mut rows): (Vec<_>, Vec<_>) = children.into_iter().partition(|child| child.role == "cell");
    let row = |cells: &[Node]| Node { role: "row".to_owned(), children: cells.to_vec(), ..Node::default() };
    rows.extend(cells.chunks(columns).map(row));
    rows
}
