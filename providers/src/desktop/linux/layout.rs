//! Infers reading order and labels from the layout. A GTK grid lists its children in any order, and many apps tie
//! no label to a field.

use tabherd_protocol::desktop::Node;

/// In pixels, within the window.
#[derive(Debug, Clone, Copy)]
pub(super) struct Area {
    pub left: i64,
    pub top: i64,
    pub width: i64,
    pub height: i64,
}

impl Area {
    /// `None` unless it stands where a label of `field` would. Less is nearer, and left beats above.
    fn distance_as_label(self, field: Self) -> Option<(bool, i64)> {
        let Self { left, top, width, height } = self;
        let is_left =
            left < field.left && (field.top..=field.top + field.height).contains(&(top + height / 2));
        let overlaps = left < field.left + field.width && field.left < left + width;
        let is_above = overlaps && (0..=height).contains(&(field.top - top - height));
        (is_left || is_above).then_some((!is_left, field.left - left))
    }
}

/// Row by row, and each row from the left. If the place of any is unknown, they stay as they are.
pub(super) fn sort<T>(items: &mut [T], area: impl Fn(&T) -> Option<Area>) {
    if items.iter().any(|item| area(item).is_none()) {
        return;
    }
    items.sort_by_key(|item| area(item).map(|it| it.top));
    let mut rest = items;
    while let Some(first) = rest.first().and_then(&area) {
        let is_beside = |item: &&T| area(item).is_some_and(|it| it.top < first.top + first.height);
        let (row, below) = rest.split_at_mut(rest.iter().take_while(is_beside).count().max(1));
        row.sort_by_key(|item| area(item).map(|it| it.left));
        rest = below;
    }
}

/// Gives each field that nothing names the nearest text among its siblings.
pub(super) fn hint_from_neighbours(mut siblings: Vec<(&mut Node, Area)>) {
    const FIELDS: [&str; 5] = ["textbox", "password", "combobox", "spinbutton", "slider"];
    let labels = siblings.iter().filter(|(node, _)| node.role == "text" && !node.name.trim().is_empty());
    let labels: Vec<_> = labels.map(|(node, area)| (node.name.clone(), *area)).collect();
    for (node, field) in &mut siblings {
        if FIELDS.contains(&&*node.role) && node.name.is_empty() && node.hint.is_empty() {
            let near =
                labels.iter().filter_map(|(words, area)| Some((area.distance_as_label(*field)?, words)));
            node.hint = near.min().map(|(_, words)| words.clone()).unwrap_or_default();
        }
    }
}
