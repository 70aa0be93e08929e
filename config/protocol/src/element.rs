//! Finds what a ref stood for in the views that an agent was shown.

use crate::api::runs::Element;
use crate::{SnapshotNode, View, ViewKind};

/// Bounds what one element adds to a record.
const VIEWS_OF_A_PAGE: usize = 24;

impl Element {
    /// The element as it was last shown. The latest view comes first. Every action asks for this, so lines are
    /// searched, and only the element's own is parsed.
    pub fn find<'v>(views: impl Iterator<Item = &'v View> + Clone, reference: &str) -> Option<Self> {
        let end = format!("{reference}]");
        let found = views
            .clone()
            .filter(|view| view.text.contains(&end))
            .find_map(|it| Self::in_text(&it.unfolded(), reference))?;
        let page = latest_page(views);
        let mark = format!("[ref={end}");
        // The line up to its states, which is its role and its name.
        let start = found.line.split(" [").next().unwrap_or_default();
        let is_namesake = |line: &str| line.trim_start().starts_with(start) && !line.contains(&mark);
        let must_be_told_apart = page.contains(&mark) && page.lines().any(is_namesake);
        Some(Self { among: must_be_told_apart.then_some(page), ..found })
    }

    /// The element in some lines of a snapshot.
    pub fn in_text(text: &str, reference: &str) -> Option<Self> {
        let (lines, mark): (Vec<&str>, _) = (text.lines().collect(), format!("[ref={reference}]"));
        let marked = lines.iter().enumerate().filter(|(_, line)| line.contains(&mark));
        let mut parsed = marked.filter_map(|(at, line)| Some((at, SnapshotNode::parse(line)?)));
        let (at, node) = parsed.find(|(_, node)| node.reference.as_deref() == Some(reference))?;
        let mut above = lines[..at].iter().rev().filter(|line| !line.starts_with(&"  ".repeat(node.depth)));
        let within = above.next().map(|line| line.trim_start().to_owned());
        let line = lines[at].trim_start().to_owned();
        Some(Self {
            r#ref: reference.to_owned(),
            role: node.role,
            name: node.name,
            line,
            within,
            among: None,
        })
    }
}

/// The last whole tree, and the views since.
fn latest_page<'v>(views: impl Iterator<Item = &'v View>) -> String {
    let mut texts = Vec::new();
    for view in views.take(VIEWS_OF_A_PAGE) {
        texts.push(view.unfolded());
        if view.kind == Some(ViewKind::Page) {
            break;
        }
    }
    texts.into_iter().rev().collect()
}
