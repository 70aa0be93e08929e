//! Finds a text in a page, in the way that a tester means it.

use tabherd_config::text::folded;
use tabherd_protocol::SnapshotNode;
use tabherd_protocol::snapshot::descendants;

use super::pattern::matches_pattern;
use super::target::{TEXT_FIELDS, holds_words};

const MAX_ALERTS: usize = 3;

/// How a text was found, from the weakest match to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TextMatch {
    None,
    /// As "published" is in "unpublished".
    InWord,
    /// Only where it may just have been typed.
    InField,
    Plain,
}

pub fn find_text(nodes: &[SnapshotNode], text: &str) -> TextMatch {
    let wanted = folded(text);
    let pattern = wanted.contains('*').then(|| format!("*{wanted}*"));
    let within = |words: &str, best| match (folded(words), &pattern) {
        (words, Some(pattern)) if matches_pattern(pattern, &words) => best,
        (words, None) if holds_words(&words, &wanted) => best,
        (words, None) if words.contains(&wanted) => TextMatch::InWord,
        _ => TextMatch::None,
    };
    let matches = nodes.iter().filter(|node| node.role != "options").map(|node| {
        let is_typed = TEXT_FIELDS.contains(&&*node.role) && !node.is("readonly") && !node.is("disabled");
        // A snapshot writes a line break as an escape.
        let value = node.value.replace("\\n", " ");
        let value = within(&value, if is_typed { TextMatch::InField } else { TextMatch::Plain });
        value.max(within(&node.name, TextMatch::Plain))
    });
    matches.max().unwrap_or(TextMatch::None)
}

/// The page's alerts, as the end of a sentence. They often say why a check fails.
pub fn alerts(nodes: &[SnapshotNode]) -> String {
    let announcing = (0..nodes.len()).filter(|&at| matches!(&*nodes[at].role, "alert" | "status"));
    let said = announcing.flat_map(|at| std::iter::once(&nodes[at]).chain(descendants(nodes, at)));
    let said: Vec<&str> =
        said.map(|node| &*node.value).filter(|text| !text.is_empty()).take(MAX_ALERTS).collect();
    if said.is_empty() { String::new() } else { format!(", and says \"{}\"", said.join(" ")) }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_text_counts_as_whole_words_outside_fields() {
        let page = SnapshotNode::parse_all(
            "<page>\n- alert\n  - text: Page unpublished\n- text: 11 matches\\nof 20\n- textbox \"Name\": Ada\n\
             - textbox \"Code\" [readonly]: X7\n- text: 注文しました\n</page>",
        );
        for (text, expected) in [
            ("page  Unpublished", TextMatch::Plain),
            ("published", TextMatch::InWord),
            ("1 match", TextMatch::InWord),
            ("of 20", TextMatch::Plain),
            ("Page *lished", TextMatch::Plain),
            ("Ada", TextMatch::InField),
            ("X7", TextMatch::Plain),
            ("注文", TextMatch::Plain),
            ("Saved", TextMatch::None),
        ] {
            assert_eq!(find_text(&page, text), expected, "{text}");
        }
        assert_eq!(alerts(&page), ", and says \"Page unpublished\"");
    }
}
