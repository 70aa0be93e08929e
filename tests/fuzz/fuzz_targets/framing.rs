//! The browser's messages are split where they end, and mending one leaves valid JSON as it is.
#![no_main]

// By path, since the rest of its crate takes minutes to instrument.
#[path = "../../../providers/src/browser/cdp/framing.rs"]
mod framing;
#[path = "../../../providers/src/browser/cdp/oversized.rs"]
mod oversized;

use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut pipe, mut message) = (tokio::io::BufReader::with_capacity(7, bytes), Vec::new());
    for sent in bytes.split_inclusive(|&byte| byte == 0).filter_map(|sent| sent.strip_suffix(&[0])) {
        assert!(futures::executor::block_on(framing::next_message(&mut pipe, &mut message)).unwrap());
        framing::replace_lone_surrogates(&mut message);
        assert_eq!(message.len(), sent.len());
        if serde_json::from_slice::<Value>(sent).is_ok() {
            assert_eq!(message, sent);
        }
        let refusal = serde_json::from_slice::<Value>(&message).err().map(|error| error.to_string());
        assert!(!refusal.is_some_and(|refusal| refusal.contains("surrogate")));
    }
    assert!(!futures::executor::block_on(framing::next_message(&mut pipe, &mut message)).unwrap());
});
