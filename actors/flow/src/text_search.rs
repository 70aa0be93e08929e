//! Finds a text in a page, in the way that a tester means it: "50.00" is not in "-50.00", nor "saved" in "not saved".

use std::ops::Range;

use itertools::Itertools;
use tabherd_config::wildcard;
use tabherd_protocol::SnapshotNode;

/// An outline has this space between the groups of one number's digits.
const DIGIT_SPACE: char = '\u{202f}';
/// What stands for that while a text is searched. It is as long as a space, and is none.
const DIGIT_MARK: char = '\u{1f}';
/// What stands on both sides of a text that is struck out, as in a snapshot.
pub const STRIKE: &str = "~~";
const CURRENCY_WORDS: [&str; 11] = ["usd", "eur", "gbp", "chf", "kr", "zł", "kč", "lei", "руб", "円", "元"];
const NEGATIONS: [&str; 3] = ["not ", "n't ", "non-"];
const TEXT_FIELDS: [&str; 3] = ["textbox", "searchbox", "spinbutton"];

/// How a text was found, from the weakest match to the strongest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TextMatch {
    #[default]
    None,
    /// As "published" is in "unpublished", or as a price that is struck out.
    InWord,
    /// Only where it may just have been typed.
    InField,
    Plain,
}

/// Folds a text for comparison, with straight quotes and hyphens for minus signs, as keyboards have them.
pub fn folded(text: &str) -> String {
    tabherd_config::text::folded(text)
        .replace(['‘', '’'], "'")
        .replace(['“', '”'], "\"")
        .replace("− ", "-")
        .replace('−', "-")
}

/// Looks for a pattern in a text. A star stays within one line.
pub fn find(pattern: &str, text: &str) -> TextMatch {
    let parts = wildcard::parts(&folded(pattern));
    let within = |text: &str| {
        let marked = folded(&text.replace(DIGIT_SPACE, &DIGIT_MARK.to_string()));
        let (marked, struck) =
            if pattern.contains(STRIKE) { (marked, Vec::new()) } else { without_strikes(&marked) };
        let best = occurrences(&parts, &marked.replace(DIGIT_MARK, " "))
            .map(|(found, is_open)| !is_struck(&marked, &found, &struck) && is_whole(&marked, found, is_open))
            .find_or_first(|&is_whole| is_whole);
        best.map_or(TextMatch::None, |is_whole| if is_whole { TextMatch::Plain } else { TextMatch::InWord })
    };
    if parts.len() == 1 { within(text) } else { text.lines().map(within).max().unwrap_or_default() }
}

/// Whether a line has a pattern's price or number struck out, and nowhere else.
pub fn is_only_struck(pattern: &str, line: &str) -> bool {
    if pattern.contains(STRIKE) || !line.contains(STRIKE) {
        return false;
    }
    let (parts, (plain, struck)) = (wildcard::parts(&folded(pattern)), without_strikes(&folded(line)));
    occurrences(&parts, &plain).any(|(found, _)| is_struck(&plain, &found, &struck))
        && find(pattern, line) != TextMatch::Plain
}

/// Whether what follows a number changes its meaning, as in `50%` and `99+`.
pub fn qualifies_number(after: &str) -> bool {
    after.trim_start().starts_with(['%', '‰'])
        || after.strip_prefix('+').is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// Whether a text ends in a word that denies what follows.
fn ends_in_denial(before: &str) -> bool {
    NEGATIONS.iter().any(|not| {
        before
            .strip_suffix(not)
            .is_some_and(|rest| *not == "n't " || !joins(rest, not) || rest.ends_with("can"))
    })
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

fn is_currency(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '₠'..='₿')
}

/// A folded text without its marks, and where it has a struck price or number. Struck words, such as a task that is
/// done, still mean what they say.
fn without_strikes(text: &str) -> (String, Vec<Range<usize>>) {
    let is_amount = |piece: &str| {
        let mut words = piece.split(|c: char| !c.is_alphabetic());
        piece.contains(is_currency) || words.all(|word| word.is_empty() || CURRENCY_WORDS.contains(&word))
    };
    let pieces = text.split(STRIKE).collect_vec();
    let (mut plain, mut amounts, mut is_inside) = (String::new(), Vec::new(), false);
    for (at, &piece) in pieces.iter().enumerate() {
        // A page's own tildes may lack their pair.
        is_inside = !is_inside && (1..pieces.len() - 1).contains(&at) && piece.trim() == piece;
        if is_inside && is_amount(piece) {
            amounts.push(plain.len()..plain.len() + piece.len());
        }
        plain += piece;
    }
    (plain, amounts)
}

/// Whether a match has digits, and all of them are struck out.
fn is_struck(text: &str, found: &Range<usize>, struck: &[Range<usize>]) -> bool {
    let words = &text[found.clone()];
    words.contains(is_digit)
        && words
            .match_indices(is_digit)
            .all(|(at, _)| struck.iter().any(|it| it.contains(&(found.start + at))))
}

/// Where the parts occur in their order, and whether a star leaves the start and the end open.
fn occurrences<'t>(
    parts: &'t [String],
    text: &'t str,
) -> impl Iterator<Item = (Range<usize>, [bool; 2])> + 't {
    let is_open = [parts[0].is_empty(), parts[parts.len() - 1].is_empty()];
    let literal = parts.iter().filter(|part| !part.is_empty()).collect_vec();
    let starts = literal.first().map(|&first| text.match_indices(first)).into_iter().flatten();
    starts.flat_map(move |(start, first)| {
        let mut end = start + first.len();
        let [_, middle @ .., last] = &literal[..] else { return vec![(start..end, is_open)] };
        for part in middle {
            let Some(at) = text[end..].find(*part) else { return Vec::new() };
            end += at + part.len();
        }
        text[end..].match_indices(*last).map(|(at, _)| (start..end + at + last.len(), is_open)).collect()
    })
}

/// Whether what stands before and after a match leaves its meaning as it is.
fn is_whole(text: &str, found: Range<usize>, [open_start, open_end]: [bool; 2]) -> bool {
    let (before, words, after) = (&text[..found.start], &text[found.clone()], &text[found.end..]);
    let groups = |c: char| matches!(c, '.' | ',' | ':' | '/' | '\'' | '-' | DIGIT_MARK);
    let lead = before.trim_end_matches(is_currency);
    // A dash with a space after it only parts two texts, unless a colon has done that.
    let is_signed = lead.ends_with(['-', '–']) || lead.ends_with(": - ") || lead.ends_with(": – ");
    let is_amount = words.trim_start_matches(is_currency).starts_with(is_digit);
    let tail = after.trim_start_matches(' ');
    let follows_digits = before.strip_suffix(groups).is_some_and(|it| it.ends_with(is_digit));
    let is_fraction = before.strip_suffix('.').is_some_and(|it| !it.ends_with(char::is_alphabetic));
    let cuts_start = joins(before, words)
        || is_amount && (is_signed || follows_digits || is_fraction)
        || ends_in_denial(before);
    let cuts_end = joins(words, after)
        || words.ends_with(is_digit) && qualifies_number(after)
        || words.ends_with(is_digit) && after.strip_prefix(groups).is_some_and(|it| it.starts_with(is_digit));
    // Accountants write a negative amount as `(1.50)` or `1.50-`.
    let figures = words.trim_end_matches(is_currency).trim_end();
    let has_cents =
        figures.rsplit_once(['.', ',']).is_some_and(|(_, it)| it.len() == 2 && it.chars().all(is_digit));
    let has_late_sign = after.strip_prefix('-').is_some_and(|it| it.is_empty() || it.starts_with(' '));
    let is_bracketed =
        is_amount && lead.ends_with('(') && tail.trim_start_matches(is_currency).starts_with(')');
    let cuts_end = cuts_end || has_cents && (has_late_sign || is_bracketed);
    (open_start || !cuts_start) && (open_end || !cuts_end)
}

/// Whether two texts meet in the middle of a word. Thai, Chinese and the like have no spaces to tell by.
fn joins(before: &str, after: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() && !matches!(c, '\u{e00}'..='\u{1cff}' | '\u{2e80}'..);
    before.ends_with(is_letter) && after.starts_with(is_letter)
}

/// Whether `text` has these whole words, so that "Order 1" is not found in "Order 12".
pub fn holds_words(text: &str, words: &str) -> bool {
    let words = words.replace("\\*", "*");
    text.match_indices(&words).any(|(at, _)| stands_alone(text, at, words.len()))
}

/// As [`holds_words`], for the words of a place: "paid" is not in "not paid".
pub fn says_words(text: &str, words: &str) -> bool {
    holds_words(text, words) && !text.split(&words.replace("\\*", "*")).next().is_some_and(ends_in_denial)
}

pub fn stands_alone(text: &str, at: usize, length: usize) -> bool {
    let (before, words, after) = (&text[..at], &text[at..at + length], &text[at + length..]);
    !joins(before, words) && !joins(words, after)
}

/// Looks for a pattern in what an element holds.
pub fn find_in_value(pattern: &str, role: &str, states: &[String], value: &str) -> TextMatch {
    let is_typed =
        TEXT_FIELDS.contains(&role) && !states.iter().any(|it| it == "readonly" || it == "disabled");
    find(pattern, value).min(if is_typed { TextMatch::InField } else { TextMatch::Plain })
}

/// Looks for a pattern in a snapshot. The name of a region is for screen readers, and does not count.
pub fn find_in_snapshot(pattern: &str, nodes: &[SnapshotNode]) -> TextMatch {
    let matches = nodes.iter().filter(|node| !matches!(&*node.role, "options" | "unread")).map(|node| {
        let is_region =
            node.reference.is_none() && !matches!(&*node.role, "heading" | "img") || node.is("scrollable");
        // A snapshot writes a line break as an escape.
        let value = find_in_value(pattern, &node.role, &node.states, &node.value.replace("\\n", " "));
        if is_region { value } else { value.max(find(pattern, &node.name)) }
    });
    matches.max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::TextMatch::*;
    use super::*;

    #[test]
    fn a_text_counts_as_whole_words_and_whole_numbers() {
        for (pattern, text, expected) in [
            ("page  Unpublished", "Page unpublished", Plain),
            ("published", "Page unpublished", InWord),
            ("Page *lished", "Page unpublished", Plain),
            ("Page *lished", "Page one\nunpublished", None),
            ("1 match", "11 matches", InWord),
            ("матч", "рематч", InWord),
            ("注文", "注文しました", Plain),
            ("Saved", "Not saved", InWord),
            ("saved", "Knot saved", Plain),
            ("50.00", "-50.00 and −$50.00", InWord),
            ("$50.00", "-$50.00", InWord),
            ("-50.00", "Balance: −50.00.", Plain),
            ("50.00", "(50.00), 50.00- and − 50.00", InWord),
            ("$9.00", "($9.00), −$9.00 and Sum: - $9.00", InWord),
            ("9,00", "(9,00 €)", InWord),
            ("$9.00", "Sum - $9.00", Plain),
            ("50", "50% or 50 %", InWord),
            ("50%", "50% off", Plain),
            ("99", "99+ new", InWord),
            ("Price $20", "Price ~~$20~~ $15", InWord),
            ("44", "~~44 kr~~ 33 kr", InWord),
            ("$15", "~~$20~~$15~~$30~~", Plain),
            ("$20 $15", "~~$20~~ $15", Plain),
            ("~~$20~~", "~~$20~~ $15", Plain),
            ("Buy 2 figs", "~~Buy 2 figs~~", Plain),
            ("3", "Inbox (3)", Plain),
            ("$1", "$1,100.50", InWord),
            ("100.50", "$1,100.50", InWord),
            ("Total * 50", "Total due 50.75", InWord),
            ("100 €", "1\u{202f}100 €", InWord),
            ("1 100 €", "1\u{202f}100 €", Plain),
            ("100", "2 100", Plain),
            ("5", "No.5, of 15", Plain),
            ("****1234", "4242 1234", None),
        ] {
            assert_eq!(find(pattern, text), expected, "{pattern} in {text}");
        }
    }

    #[test]
    fn what_was_typed_or_only_names_a_region_is_not_shown() {
        let page = SnapshotNode::parse_all(
            "- textbox \"Name\" [ref=e1]: Ada\n- textbox \"Code\" [readonly] [ref=e2]: X7\n- navigation \"Top\"",
        );
        assert_eq!(
            ["Ada", "X7", "Name", "Top"].map(|it| find_in_snapshot(it, &page)),
            [InField, Plain, Plain, None]
        );
    }
}
