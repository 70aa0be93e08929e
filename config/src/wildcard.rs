//! A tester's patterns, in which `*` stands for anything. `\*` and a run of stars stand for themselves.

use url::{Position, Url};

/// The literal parts of a pattern, with a star between each two.
pub fn parts(pattern: &str) -> Vec<String> {
    let (mut parts, mut part, mut rest) = (Vec::new(), String::new(), pattern);
    while let Some(at) = rest.find('*') {
        let (before, stars) = (&rest[..at], rest[at..].len() - rest[at..].trim_start_matches('*').len());
        let (literal, taken) = match before.strip_suffix('\\') {
            Some(before) => (Some(before), 1),
            None => ((stars > 1).then_some(before), stars),
        };
        match literal {
            Some(before) => part.extend([before, &rest[at..at + taken]]),
            None => parts.push(std::mem::take(&mut part) + before),
        }
        rest = &rest[at + taken..];
    }
    parts.push(part + rest);
    parts
}

/// The pattern that only `text` fits.
pub fn escaped(text: &str) -> String {
    text.replace('*', "\\*")
}

/// What each star stands for, if all of `text` fits `pattern`.
pub fn captures<'t>(pattern: &str, text: &'t str) -> Option<Vec<&'t str>> {
    let parts = parts(pattern);
    let [first, middle @ .., last] = &parts[..] else { return (parts[0] == text).then(Vec::new) };
    let (mut rest, mut found) = (text.strip_prefix(first)?.strip_suffix(last)?, Vec::new());
    for part in middle {
        let (before, after) = rest.split_once(part)?;
        found.push(before);
        rest = after;
    }
    found.push(rest);
    Some(found)
}

/// Whether all of `text` fits `pattern`.
pub fn matches_pattern(pattern: &str, text: &str) -> bool {
    if pattern.contains('*') { captures(pattern, text).is_some() } else { pattern == text }
}

/// Whether an address matches a pattern. A path or a whole address must match to its end, or `/orders` would
/// pass on `/login?next=/orders`. The query and the fragment count only if the pattern has them.
pub fn is_at(pattern: &str, address: &str) -> bool {
    let Ok(url) = Url::parse(address) else { return false };
    let start = match pattern {
        _ if pattern.starts_with('/') => Position::BeforePath,
        _ if pattern.starts_with("http://") || pattern.starts_with("https://") => Position::BeforeScheme,
        _ => return matches_pattern(&format!("*{}*", pattern.trim_matches('*')), address),
    };
    let end = match pattern {
        _ if pattern.contains('#') => Position::AfterFragment,
        _ if pattern.contains('?') => Position::AfterQuery,
        _ => Position::AfterPath,
    };
    let part = &url[start..end];
    let decoded = percent_encoding::percent_decode_str(part).decode_utf8_lossy();
    [part, &decoded].iter().any(|part| {
        matches_pattern(pattern, part)
            || matches_pattern(pattern.trim_end_matches('/'), part.trim_end_matches('/'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_the_whole_text() {
        assert!(matches_pattern("/orders/*", "/orders/7") && matches_pattern("*b*d", "abcd"));
        assert!(!matches_pattern("/orders", "/login?next=/orders") && !matches_pattern("ab*ba", "aba"));
        assert_eq!(captures("Order * of *", "Order 7 of 9"), Some(vec!["7", "9"]));
    }

    #[test]
    fn stars_can_stand_for_themselves() {
        assert!(matches_pattern("****1234", "****1234") && !matches_pattern("****1234", "42421234"));
        let pattern = format!("{}*", escaped("5**"));
        assert!(matches_pattern(&pattern, "5** hotel") && !matches_pattern(&pattern, "50 hotels"));
    }

    #[test]
    fn an_address_must_fit_to_its_end() {
        for (pattern, path, expected) in [
            ("/orders", "/orders/?page=2#top", true),
            ("/orders", "/login?next=/orders", false),
            ("/orders", "/orders/7", false),
            ("/orders/*", "/orders/7", true),
            ("/", "/orders", false),
            ("/?q=thé", "/?q=th%C3%A9", true),
            ("/#/done", "/#/all", false),
            ("http://shop.test", "/", true),
            ("page=2", "/orders?page=2", true),
        ] {
            assert_eq!(is_at(pattern, &format!("http://shop.test{path}")), expected, "{pattern} at {path}");
        }
    }
}
