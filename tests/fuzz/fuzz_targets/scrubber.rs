//! No text around a secret keeps it from being found.
#![no_main]

use std::sync::LazyLock;

use tabherd_config::Scrubber;

const SECRET: &str = "hé%41&amp;\\n+9";

static SCRUBBER: LazyLock<Scrubber> = LazyLock::new(|| {
    let scrubber = Scrubber::default();
    scrubber.add(&SECRET.into());
    scrubber
});

libfuzzer_sys::fuzz_target!(|around: &str| {
    assert!(!SCRUBBER.scrub(&around.replace('~', SECRET)).contains(SECRET));
});
