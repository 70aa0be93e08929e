//! Masks the secrets in a text file of any size and encoding, and leaves all its other bytes as they are.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::finder::{Finder, find};
use super::{MASK, max_match_bytes};
use crate::encoding::{is_binary, is_utf8, sniff};

/// How much of a file is searched at a time. It is even, so that no UTF-16 unit is halved.
pub(super) const CHUNK_BYTES: usize = 1 << 20;

pub(super) fn copy(finders: &[Arc<Finder>], mut source: impl Read, mut sink: impl Write) -> io::Result<bool> {
    let (mut buffer, mut known, mut is_changed) = (Vec::new(), None, false);
    let margin = 2 * max_match_bytes(finders);
    loop {
        let wanted = CHUNK_BYTES + margin;
        let is_last = source.by_ref().take(wanted as u64).read_to_end(&mut buffer)? < wanted;
        known = known.or_else(|| sniff(&buffer));
        let encoding = known.ok_or(io::ErrorKind::InvalidData)?;
        let (found, mask) = match is_utf16(encoding) {
            true => (find_in_utf16(finders, &buffer, encoding), utf16(MASK, encoding)),
            false if is_utf8(&buffer) || !is_binary(&buffer) => (find(finders, &buffer), MASK.into()),
            false => return Err(io::ErrorKind::InvalidData.into()),
        };
        // A secret that starts in the margin may go on in the next chunk, so the margin is read again.
        let (sure, mut done) = (if is_last { buffer.len() } else { buffer.len() - margin }, 0);
        let mut clean = Vec::with_capacity(buffer.len());
        for range in found.into_iter().take_while(|range| range.start < sure) {
            clean.extend_from_slice(&buffer[done..range.start.max(done)]);
            clean.extend_from_slice(&mask);
            (done, is_changed) = (range.end, true);
        }
        let mut end = sure.max(done);
        // The next chunk is judged by itself, so it starts with a whole character.
        while !is_utf16(encoding) && end < buffer.len().min(sure + 3) && buffer[end] & 0xc0 == 0x80 {
            end += 1;
        }
        clean.extend_from_slice(&buffer[done..end]);
        sink.write_all(&clean)?;
        if is_last {
            return Ok(is_changed);
        }
        buffer.drain(..end);
    }
}

fn is_utf16(encoding: &Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

fn utf16(text: &str, encoding: &Encoding) -> Vec<u8> {
    text.encode_utf16()
        .flat_map(if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes })
        .collect()
}

fn find_in_utf16(finders: &[Arc<Finder>], bytes: &[u8], encoding: &'static Encoding) -> Vec<Range<usize>> {
    // Half a surrogate pair becomes one replacement character, so the units can be counted back.
    let text = encoding.decode_without_bom_handling(&bytes[..bytes.len() & !1]).0;
    let (mut read, mut units) = (0, 0);
    let mut source_of = |at: usize| {
        units += text[read..at.max(read)].encode_utf16().count();
        read = at.max(read);
        2 * units
    };
    let in_bytes = |range: Range<usize>| {
        source_of(text.floor_char_boundary(range.start))..source_of(text.ceil_char_boundary(range.end))
    };
    find(finders, text.as_bytes()).into_iter().map(in_bytes).collect()
}
