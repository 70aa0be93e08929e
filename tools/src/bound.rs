//! The last guard on a reply's size. Tools page their own output; this catches the rest, such as a
//! reply that masking made longer.

use tabherd_actors::Reply;
use tabherd_config::text::cut;

const CUT: &str = "\nnote: this reply was cut to fit its size limit";
const PAGE_END: &str = "\n</page>";
/// Room for the closing line and the header lines that follow it.
const LONGEST_TAIL: usize = 1000;

/// Cuts between lines where it can, and never leaves untrusted text without its closing line.
pub(crate) fn fit(text: &mut String) {
    if text.len() <= Reply::MOST_BYTES {
        return;
    }
    let tail = text.rfind(PAGE_END).map(|at| &text[at..]).filter(|tail| tail.len() <= LONGEST_TAIL);
    let tail = tail.unwrap_or(PAGE_END).to_owned();
    let head = cut(text, Reply::MOST_BYTES - tail.len() - CUT.len());
    let kept = head.rfind('\n').filter(|&end| end > head.len() / 2).unwrap_or(head.len());
    text.truncate(kept);
    if text.lines().rfind(|&line| line == "<page>" || line == "</page>") == Some("<page>") {
        text.push_str(&tail);
    }
    text.push_str(CUT);
}

/// As many of the numbered lines as fit beside `spare` bytes, and the cursor of the first that does not.
pub(crate) fn paged(
    header: String,
    lines: impl Iterator<Item = (usize, String)>,
    spare: usize,
    cursor: impl Fn(usize) -> String,
) -> Reply {
    let mut text = header + "\n<page>\n";
    for (at, line) in lines {
        if text.len() + line.len() + spare > Reply::MOST_BYTES {
            return Reply::text(format!("{text}</page>\nmore: {}", cursor(at)));
        }
        text += &line;
        text.push('\n');
    }
    Reply::text(text + "</page>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_page_keeps_its_closing_lines() {
        let mut text = format!("tab: t1\n<page>\n{}</page>\nmore: c2", "- text: é\n".repeat(4000));
        fit(&mut text);
        assert!(text.len() <= Reply::MOST_BYTES);
        assert!(text.ends_with(&format!("- text: é\n</page>\nmore: c2{CUT}")), "{text}");
    }

    #[test]
    fn one_long_line_is_cut_between_characters() {
        let mut text = "é".repeat(Reply::MOST_BYTES);
        fit(&mut text);
        assert!(text.len() <= Reply::MOST_BYTES && text.ends_with(&format!("é{CUT}")));
    }
}
