//! The key that a gate names is the key that is pressed.
#![no_main]

use tabherd_config::Chord;

libfuzzer_sys::fuzz_target!(|written: &str| {
    if let Ok(chord) = written.parse::<Chord>() {
        let again: Chord = chord.to_string().parse().unwrap();
        assert_eq!(again.is_shortcut(), chord.is_shortcut());
        assert!(again.to_string().eq_ignore_ascii_case(&chord.to_string()));
    }
});
