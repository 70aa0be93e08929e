//! A page as the browser tools print it, read back into nodes.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Node {
    pub depth: usize,
    pub role: String,
    pub name: String,
    /// Such as `checked` or `placeholder=Search`.
    pub states: Vec<String>,
    pub reference: Option<String>,
    pub value: String,
}

impl Node {
    pub fn parse(line: &str) -> Option<Self> {
        let unindented = line.trim_start_matches(' ');
        let mut node = Self { depth: (line.len() - unindented.len()) / 2, ..Self::default() };
        let rest = unindented.strip_prefix("- ")?;
        let (role, mut rest) = rest.split_at(rest.find([' ', ':']).unwrap_or(rest.len()));
        node.role = role.to_owned();
        if let Some(quoted) = rest.strip_prefix(" \"") {
            let unescaped = |&(at, _): &(usize, &str)| !quoted[..at].ends_with('\\');
            let end = quoted.match_indices('"').find(unescaped).map(|(at, _)| at).or(quoted.rfind('"'))?;
            (node.name, rest) = (quoted[..end].replace("\\\"", "\""), &quoted[end + 1..]);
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
        let pairs = self.states.iter().filter_map(|state| state.split_once('='));
        let telling =
            pairs.filter(|(key, _)| !["level", "type", "range", "under", "checked", "sorted"].contains(key));
        telling.map(|(_, hint)| hint)
    }
}

/// The lines between a reply's `<page>` marks.
pub fn page_lines(reply: &str) -> impl Iterator<Item = &str> {
    reply.lines().skip_while(|&line| line != "<page>").skip(1).take_while(|&line| line != "</page>")
}

/// The cursor of a reply that was cut. Unlike the other headers, it follows the page.
pub fn more(reply: &str) -> Option<&str> {
    reply.lines().skip_while(|&line| line != "</page>").find_map(|line| line.strip_prefix("more: "))
}

pub fn nodes(reply: &str) -> Vec<Node> {
    page_lines(reply).filter_map(Node::parse).collect()
}

/// The nodes that hold node `at`, the innermost first.
pub fn ancestors(nodes: &[Node], at: usize) -> impl Iterator<Item = usize> {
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

pub fn descendants(nodes: &[Node], at: usize) -> &[Node] {
    let below = &nodes[at + 1..];
    &below[..below.iter().take_while(|node| node.depth > nodes[at].depth).count()]
}

/// Text as it is compared: without case or differences in spacing.
pub fn folded(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Whether all of `text` fits `pattern`, in which `*` stands for anything.
pub fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between
        .and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_back() {
        let line = r#"    - textbox "Say \"hi\": [a]" [required] [near="Your name"] [ref=e3]: x [y]: z"#;
        let expected = Node {
            depth: 2,
            role: "textbox".to_owned(),
            name: "Say \"hi\": [a]".to_owned(),
            states: vec!["required".to_owned(), "near=Your name".to_owned()],
            reference: Some("e3".to_owned()),
            value: "x [y]: z".to_owned(),
        };
        assert_eq!(Node::parse(line), Some(expected));
    }

    #[test]
    fn a_pattern_covers_the_whole_text() {
        assert!(fits("/orders/*", "/orders/7") && fits("*b*d", "abcd") && fits("a", "a"));
        assert!(!fits("/orders", "/login?next=/orders") && !fits("ab*ba", "aba"));
    }
}
