//! Valid settings stay valid under an edit that is accepted, and no text causes a panic.
#![no_main]

use tabherd_config::Settings;

libfuzzer_sys::fuzz_target!(|written: &str| {
    let _either = written.parse::<Settings>().map_err(|error| error.to_string());
    let (key, value) = written.split_once('=').unwrap_or((written, ""));
    if let Ok(edited) = Settings::edit("[browser]\nenabled = false\n", key, value) {
        let settings: Settings = edited.parse().unwrap();
        assert!(key == "browser.enabled" || !settings.browser.enabled);
    }
});
