//! A page snapshot as the browser tools print it, parsed back into a flat list of nodes with depths.

/// A snapshot is indented no further, so what lies deeper has lost its place.
pub const MAX_DEPTH: usize = 12;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SnapshotNode {
    pub depth: usize,
    pub role: String,
    pub name: String,
    /// Such as `checked` or `placeholder=Search`.
    pub states: Vec<String>,
    pub reference: Option<String>,
    pub value: String,
}

impl SnapshotNode {
    pub fn parse_all(snapshot: &str) -> Vec<Self> {
        snapshot.lines().filter_map(Self::parse).collect()
    }

    pub fn parse(line: &str) -> Option<Self> {
        let unindented = line.trim_start_matches(' ');
        let mut node = Self { depth: (line.len() - unindented.len()) / 2, ..Self::default() };
        let rest = unindented.strip_prefix("- ")?;
        let (role, mut rest) = rest.split_at(rest.find([' ', ':']).unwrap_or(rest.len()));
        node.role = role.to_owned();
        if let Some(quoted) = rest.strip_prefix(" \"") {
            let unescaped = |&(at, _): &(usize, &str)| last_backslashes(&quoted[..at]).is_multiple_of(2);
            let end = quoted.match_indices('"').find(unescaped).map(|(at, _)| at).or(quoted.rfind('"'))?;
            let plain = |part: &'_ str| part[..part.len() - last_backslashes(part).div_ceil(2)].to_owned();
            node.name = quoted[..end].split('"').map(plain).collect::<Vec<_>>().join("\"");
            rest = &quoted[end + 1..];
        }
        while let Some((state, after)) = rest.strip_prefix(" [").and_then(|rest| rest.split_once(']')) {
            match state.strip_prefix("ref=") {
                Some(reference) => node.reference = Some(reference.to_owned()),
                None => node.states.push(state.replace('"', "")),
            }
            rest = after;
        }
        node.value = rest.strip_prefix(": ").unwrap_or_default().to_owned();
        Some(node)
    }

    pub fn is(&self, state: &str) -> bool {
        self.states.iter().any(|own| own == state)
    }

    /// What the page offers in place of a name.
    pub fn hints(&self) -> impl Iterator<Item = &str> {
        hints(&self.states)
    }
}

fn last_backslashes(text: &str) -> usize {
    text.len() - text.trim_end_matches('\\').len()
}

/// A name in quotes, as [`SnapshotNode::parse`] reads it. Only the backslashes right before a quote are doubled.
pub fn quoted_name(name: &str) -> String {
    let parts = name.split('"').map(|part| format!("{part}{}", "\\".repeat(last_backslashes(part))));
    format!("\"{}\"", parts.collect::<Vec<_>>().join("\\\""))
}

/// The parts of `states` that stand in for a name.
pub fn hints(states: &[String]) -> impl Iterator<Item = &str> {
    const MEASURES: [&str; 8] = ["level", "type", "range", "under", "checked", "sorted", "rows", "columns"];
    let pairs = states.iter().filter_map(|state| state.split_once('='));
    pairs.filter(|(key, _)| !MEASURES.contains(key)).map(|(_, hint)| hint)
}

/// The nodes that hold node `at`, the innermost first.
pub fn ancestors(nodes: &[SnapshotNode], at: usize) -> impl Iterator<Item = usize> {
    let mut depth = nodes[at].depth;
    (0..at)
        .rev()
        .map_while(move |above| {
            let holds = nodes[above].depth < depth;
            let more = depth > 0;
            depth = depth.min(nodes[above].depth);
            more.then_some(holds.then_some(above))
        })
        .flatten()
}

pub fn descendants(nodes: &[SnapshotNode], at: usize) -> &[SnapshotNode] {
    let below = &nodes[at + 1..];
    &below[..below.iter().take_while(|node| node.depth > nodes[at].depth).count()]
}

/// `text` without its `[ref=…]` marks.
pub fn without_refs(text: &str) -> String {
    let mut parts = text.split(" [ref=");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| text + part.split_once(']').map_or("", |(_, rest)| rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_back() {
        let line = r#"    - textbox "Say \"hi\": [a]" [required] [near="Your name"] [ref=e3]: x [y]: z"#;
        let expected = SnapshotNode {
            depth: 2,
            role: "textbox".to_owned(),
            name: "Say \"hi\": [a]".to_owned(),
            states: vec!["required".to_owned(), "near=Your name".to_owned()],
            reference: Some("e3".to_owned()),
            value: "x [y]: z".to_owned(),
        };
        assert_eq!(SnapshotNode::parse(line), Some(expected));
        for name in [r"C:\", r"C:\a\\", r#"a\"b"#] {
            let line = format!("- textbox {} [near=\"a b\"]", quoted_name(name));
            assert_eq!(SnapshotNode::parse(&line).unwrap().name, name);
        }
    }
}
