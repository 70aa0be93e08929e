//! Finds the encoding of a text that is not Unicode: as its source names it, or else by its bytes.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

/// How much of a text is judged, from shortly before its first byte that is not ASCII.
const MAX_DETECTED_BYTES: usize = 128 << 10;

pub type Charset = &'static Encoding;

/// The encoding whose label follows `key`, such as `charset=`, in a header or in markup.
pub(crate) fn named(text: &str, key: &str) -> Option<Charset> {
    let label = text.split_once(key)?.1.trim_start_matches(['"', '\'', ' ']);
    Encoding::for_label_no_replacement(label.split(['"', '\'', ' ', ';', '>', '/']).next()?.as_bytes())
}

/// The likeliest legacy encoding.
pub(crate) fn detect(bytes: &[u8]) -> Charset {
    let rest = &bytes[Encoding::ascii_valid_up_to(bytes).saturating_sub(100)..];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&rest[..rest.len().min(MAX_DETECTED_BYTES)], rest.len() <= MAX_DETECTED_BYTES);
    detector.guess(None, Utf8Detection::Deny)
}
