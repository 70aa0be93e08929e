//! Numbers as pages write them: `1,234.50`, `1.234,50`, `1 234`.

use std::ops::Range;

use serde_json::Number;

/// The end of the number that starts at `at`, if one does and it is no part of a word or of a longer number.
pub fn end_of(text: &str, at: usize) -> Option<usize> {
    let (before, rest) = text.split_at(at);
    let is_digit = |c: char| c.is_ascii_digit();
    let unsigned = rest.strip_prefix(['-', '−']).unwrap_or(rest);
    let joins = |before: &str| before.ends_with(|c: char| c.is_ascii_alphanumeric());
    let is_inside = joins(before)
        || before.strip_suffix(['.', ',']).is_some_and(|before| before.ends_with(is_digit))
        || before.strip_suffix(['-', '−']).is_some_and(|before| !joins(before));
    if is_inside || !unsigned.starts_with(is_digit) {
        return None;
    }
    let mut rest = unsigned.trim_start_matches(is_digit);
    while let Some(group) = rest.strip_prefix(['.', ',', '\'', '’', ' ']) {
        let after = group.trim_start_matches(is_digit);
        match group.len() - after.len() {
            3 => rest = after,
            1.. if rest.starts_with(['.', ',']) => rest = after,
            _ => break,
        }
    }
    Some(text.len() - rest.len())
}

pub fn all_in(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (at, _) in text.char_indices() {
        if found.last().is_none_or(|last| last.end <= at) {
            found.extend(end_of(text, at).map(|end| at..end));
        }
    }
    found
}

/// Parses a number. Unless its decimal mark is known, `1,234` is refused as ambiguous.
pub fn parse(written: &str, decimal: Option<char>) -> Option<Number> {
    let Some(mark) = decimal else {
        return match (parse(written, Some('.')), parse(written, Some(','))) {
            (Some(one), Some(other)) => (one == other).then_some(one),
            (one, other) => one.or(other),
        };
    };
    let unsigned = written.strip_prefix(['-', '−']).unwrap_or(written);
    let sign = if unsigned.len() < written.len() { "-" } else { "" };
    let (whole, fraction) = unsigned.split_once(mark).map_or((unsigned, None), |(a, b)| (a, Some(b)));
    let groups: Vec<&str> = whole.split(['.', ',', '\'', '’', ' ']).collect();
    let is_grouped = match &groups[..] {
        // India groups by two above the thousands.
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
                && last.len() == 3
        }
        _ => true,
    };
    let digits = is_grouped.then(|| format!("{sign}{}", groups.concat()))?;
    match fraction {
        Some(fraction) => Number::from_f64(format!("{digits}.{fraction}").parse().ok()?),
        None => digits.parse::<i64>().ok().map(Number::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_whole_or_not_at_all() {
        let text = "item7 costs -1 234,50 on 10.0.0.1, or 3-5";
        let found: Vec<&str> = all_in(text).into_iter().map(|range| &text[range]).collect();
        assert_eq!(found, ["-1 234,50", "10.0.0.1", "3", "5"]);
        for (written, decimal, expected) in [
            ("-1 234,50", None, Some(-1234.5)),
            ("1,234.5", None, Some(1234.5)),
            ("0.125", None, Some(0.125)),
            ("1,234", None, None),
            ("1,234", Some('.'), Some(1234.0)),
            ("12,50", Some('.'), None),
            ("10.0.0.1", None, None),
        ] {
            assert_eq!(parse(written, decimal).and_then(|it| it.as_f64()), expected, "{written}");
        }
    }
}
