//! Compares a page's text with a tester's pattern.

/// Whether all of `text` fits `pattern`, in which `*` stands for anything.
pub fn matches_pattern(pattern: &str, text: &str) -> bool {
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
    fn a_pattern_covers_the_whole_text() {
        assert!(
            matches_pattern("/orders/*", "/orders/7")
                && matches_pattern("*b*d", "abcd")
                && matches_pattern("a", "a")
        );
        assert!(!matches_pattern("/orders", "/login?next=/orders") && !matches_pattern("ab*ba", "aba"));
    }
}
