//! From a response's bytes to text, where it is text.

use std::io::Read;

use encoding_rs::UTF_8;
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap};

use super::{BodyEnd, Response};
use crate::charset::{detect, named};

/// Where browsers stop looking for a document's own word on its encoding.
const CHARSET_SNIFF_BYTES: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub enum Content {
    Text(String),
    Binary(Vec<u8>),
}

pub(super) fn read(bytes: Vec<u8>, ending: BodyEnd, headers: &HeaderMap) -> (Content, BodyEnd) {
    let header =
        |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase();
    // None is asked for, and some servers compress all the same.
    let (bytes, ending) = match header(CONTENT_ENCODING).trim() {
        _ if bytes.is_empty() => (bytes, ending),
        "gzip" | "x-gzip" => decompress(MultiGzDecoder::new(&bytes[..]), ending),
        // Some leave out zlib's header, whose first half-byte is always this.
        "deflate" if bytes[0] & 0xf == 8 => decompress(ZlibDecoder::new(&bytes[..]), ending),
        "deflate" => decompress(DeflateDecoder::new(&bytes[..]), ending),
        packing if ["br", "zstd", "compress"].contains(&packing) || packing.contains(',') => {
            return (Content::Binary(bytes), ending);
        }
        // Others name a charset there.
        _ => (bytes, ending),
    };
    (text(&bytes, &header(CONTENT_TYPE)).map_or(Content::Binary(bytes), Content::Text), ending)
}

fn decompress(packed: impl Read, ending: BodyEnd) -> (Vec<u8>, BodyEnd) {
    let mut bytes = Vec::new();
    let ending = match packed.take(Response::MAX_BODY_BYTES as u64 + 1).read_to_end(&mut bytes) {
        Ok(length) if length > Response::MAX_BODY_BYTES => BodyEnd::TooLarge,
        Err(_) if ending == BodyEnd::Whole => BodyEnd::BrokenOff,
        _ => ending,
    };
    (bytes, ending)
}

fn text(bytes: &[u8], content_type: &str) -> Option<String> {
    let kind = content_type.split(';').next().unwrap_or_default().trim();
    let is_markup = kind.ends_with("html") || kind.ends_with("xml");
    let is_text =
        is_markup || kind.starts_with("text/") || kind.ends_with("json") || kind.ends_with("javascript");
    // A body that was cut may end inside a character.
    let is_utf8 =
        str::from_utf8(bytes).err().is_none_or(|error| error.error_len().is_none() && bytes.len() > 4096);
    let start = || String::from_utf8_lossy(&bytes[..bytes.len().min(CHARSET_SNIFF_BYTES)]).to_lowercase();
    let in_markup = || named(&start(), "charset=").or_else(|| named(&start(), "encoding="));
    let encoding = match named(content_type, "charset=").filter(|_| is_text) {
        Some(named) => named,
        None if kind.ends_with("json") || is_utf8 && kind != "application/pdf" => UTF_8,
        None if is_text => is_markup.then(in_markup).flatten().unwrap_or_else(|| detect(bytes)),
        None => return None,
    };
    // A byte order mark overrules any of these.
    Some(encoding.decode(bytes).0.into_owned()).filter(|text| !text.contains('\0'))
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn text_is_read_in_its_own_encoding_and_the_rest_is_binary() {
        for (content_type, bytes, expected) in [
            ("", "café".as_bytes(), Some("café")),
            ("text/plain; charset=\"iso-8859-1\"", b"caf\xe9", Some("café")),
            ("text/csv", b"caf\xe9", Some("café")),
            ("text/plain", b"\xff\xfeh\0i\0", Some("hi")),
            ("text/html", b"<meta charset=shift_jis>\x93\xfa", Some("<meta charset=shift_jis>日")),
            ("application/json", b"\"caf\xc3\xa9\xff\"", Some("\"café\u{fffd}\"")),
            ("image/png", b"\x89PNG", None),
            ("application/octet-stream", b"a\0b", None),
        ] {
            assert_eq!(text(bytes, content_type).as_deref(), expected, "{content_type}");
        }
    }

    #[test]
    fn a_body_is_read_as_browsers_read_its_content_encoding() {
        for (packing, bytes) in [
            ("deflate", &b"\x78\x9c\xcb\xc8\x04\x00\x01\x3b\x00\xd2"[..]),
            ("deflate", b"\xcb\xc8\x04\x00"),
            ("UTF-8", b"hi"),
        ] {
            let headers = HeaderMap::from_iter([(CONTENT_ENCODING, packing.parse().unwrap())]);
            assert_eq!(
                read(bytes.to_vec(), BodyEnd::Whole, &headers),
                (Content::Text("hi".into()), BodyEnd::Whole)
            );
        }
    }

    #[test]
    fn a_packed_body_is_unpacked_only_up_to_the_limit() {
        let headers = HeaderMap::from_iter([(CONTENT_ENCODING, "gzip".parse().unwrap())]);
        let mut packed = Vec::new();
        GzEncoder::new(&[b'a'; 1 << 16][..], Compression::fast()).read_to_end(&mut packed).unwrap();
        assert_eq!(
            read(packed.clone(), BodyEnd::Whole, &headers),
            (Content::Text("a".repeat(1 << 16)), BodyEnd::Whole)
        );
        assert_eq!(read(packed.repeat(200), BodyEnd::Whole, &headers).1, BodyEnd::TooLarge);
    }
}
