//! Patterns and origins are stored as text, so each must read back as itself.
#![no_main]

use tabherd_config::{Origin, Resolved, SitePattern};

libfuzzer_sys::fuzz_target!(|written: &str| {
    if let Some(origin) = Origin::of_address(written) {
        assert_eq!(origin.to_string().parse(), Ok(origin));
    }
    if let Ok(pattern) = written.parse::<SitePattern>() {
        assert_eq!(pattern.to_string().parse().as_ref(), Ok(&pattern));
        assert!(pattern.sample().is_none_or(|origin| pattern.matches(&origin, Resolved::Public)));
        let _either = pattern.check_test_site();
    }
});
