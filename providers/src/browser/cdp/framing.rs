//! Turns the bytes on the pipe into messages: JSON texts, each ended by a zero byte.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use super::oversized::Oversized;

/// The limit on a message, far above what a screenshot or a checkpoint needs. Only a huge request body or string
/// gets here.
pub const MAX_MESSAGE_BYTES: u64 = 64 << 20;

/// Reads the next message into `message`, abridged if it is too large. False at the end.
pub async fn next_message(pipe: &mut (impl AsyncBufRead + Unpin), message: &mut Vec<u8>) -> io::Result<bool> {
    let mut abridged: Option<Oversized> = None;
    loop {
        message.clear();
        message.shrink_to(1 << 18);
        if (&mut *pipe).take(MAX_MESSAGE_BYTES).read_until(0, message).await? == 0 {
            return Ok(false);
        }
        let complete = message.pop_if(|last| *last == 0).is_some();
        if !complete || abridged.is_some() {
            let (mut so_far, part) = (abridged.take().unwrap_or_default(), std::mem::take(message));
            let abridge = move || {
                so_far.push(&part, MAX_MESSAGE_BYTES as usize);
                so_far
            };
            abridged = Some(tokio::task::spawn_blocking(abridge).await?);
        }
        if complete {
            abridged.into_iter().for_each(|abridged| *message = abridged.into_message());
            return Ok(true);
        }
    }
}

/// JavaScript strings can hold half an emoji, which JSON can escape but Rust cannot hold.
pub fn replace_lone_surrogates(json: &mut [u8]) {
    let unit = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(skip) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += skip;
        at += match unit(json, at) {
            Some(0xD800..=0xDBFF) if matches!(unit(json, at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                json[at + 2..at + 6].copy_from_slice(b"fffd");
                6
            }
            _ => 2,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_halves_are_replaced() {
        for (json, text) in [
            (r#""a\ud83d\ude00""#, "a😀"),
            (r#""cut \ud83d""#, "cut \u{fffd}"),
            (r#""\ude00\ud83d\ud83d\ude00""#, "\u{fffd}\u{fffd}😀"),
            (r#""\\ud83d""#, "\\ud83d"),
        ] {
            let mut bytes = json.as_bytes().to_vec();
            replace_lone_surrogates(&mut bytes);
            assert_eq!(serde_json::from_slice::<String>(&bytes).unwrap(), text);
        }
    }

    #[tokio::test]
    async fn an_oversized_message_costs_only_itself() {
        let huge = || tokio::io::repeat(b'x').take(MAX_MESSAGE_BYTES + 5);
        let event = (&br#"{"a":"\"","b":"\""#[..]).chain(huge()).chain(&br#"\\","c":1}"#[..]);
        let sent = (&b"1\0"[..]).chain(event).chain(&b"\0{\"id\":7,\"a\":\""[..]).chain(huge());
        let mut pipe = tokio::io::BufReader::new(sent.chain(&b"\"}\x002\0cut"[..]));
        let (mut message, mut seen) = (Vec::new(), Vec::new());
        while next_message(&mut pipe, &mut message).await.unwrap() {
            seen.push(String::from_utf8(message.clone()).unwrap());
        }
        let refusal = r#"{"id":7,"error":{"message":"its answer is over 64 MiB"}}"#;
        assert_eq!(seen, ["1", r#"{"a":"\"","b":null,"c":1}"#, refusal, "2"]);
    }
}
