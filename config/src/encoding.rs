//! Tells text from other files by its bytes, and which encoding it has.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How much of a file shows whether it is UTF-16 without a byte order mark.
const UTF16_SNIFF_BYTES: usize = 1024;

/// The encoding of a file that starts with `bytes`, or `None` if it is not text. Windows-1252 stands for
/// every legacy encoding.
pub fn sniff(bytes: &[u8]) -> Option<&'static Encoding> {
    let zeros =
        |first| bytes.iter().take(UTF16_SNIFF_BYTES).skip(first).step_by(2).filter(|&&it| it == 0).count();
    // Commas, digits and spaces have a high byte of zero, whatever the language.
    let is_high = |high: usize, low: usize| high * 8 > bytes.len().min(UTF16_SNIFF_BYTES) && low * 10 < high;
    match Encoding::for_bom(bytes) {
        Some((marked, _)) => Some(marked),
        None if is_high(zeros(1), zeros(0)) => Some(UTF_16LE),
        None if is_high(zeros(0), zeros(1)) => Some(UTF_16BE),
        None if is_utf8(bytes) => Some(UTF_8),
        None if bytes.starts_with(b"%PDF-") || is_binary(bytes) => None,
        None => Some(if is_mostly_utf8(bytes) { UTF_8 } else { WINDOWS_1252 }),
    }
}

/// Its last character may be cut.
pub fn is_utf8(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).err().is_none_or(|error| error.error_len().is_none())
}

fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let balance = |chunk: std::str::Utf8Chunk<'_>| {
        chunk.valid().chars().filter(|c| !c.is_ascii()).count().cast_signed()
            - chunk.invalid().len().cast_signed()
    };
    bytes.utf8_chunks().map(balance).sum::<isize>() > 0
}

/// Whether it has more control characters than text does. Compressed data has one in twelve bytes.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().filter(|byte| matches!(byte, 0 | 2..=6 | 0x0e..=0x19)).count() * 100 > bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_told_by_its_bytes() {
        for (bytes, expected) in [
            (&b""[..], Some(UTF_8)),
            (b"caf\xe9;12\r\n", Some(WINDOWS_1252)),
            (b"\xc3\xa9t\xc3\xa9 \xff!", Some(UTF_8)),
            (b"\xff\xfe\xe5\x65", Some(UTF_16LE)),
            (b"a\0,\0b\0", Some(UTF_16LE)),
            (b"\0a\0,\0b", Some(UTF_16BE)),
            (b"%PDF-1.4\n%\xe2\xe3\n", None),
            (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", None),
        ] {
            assert_eq!(sniff(bytes), expected, "{bytes:?}");
        }
    }
}
