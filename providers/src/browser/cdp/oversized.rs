//! Shrinks a CDP message that is too large to hold, by dropping its long strings.

/// Strings past this are dropped. No address or header is as long.
const MAX_STRING_BYTES: usize = 4 << 20;

/// JSON in which each long string has become `null`.
#[derive(Default)]
pub struct Oversized {
    json: Vec<u8>,
    /// Where the string that is being read began.
    string: Option<usize>,
    escaped: bool,
    dropping: bool,
}

impl Oversized {
    /// Keeps no more than `limit` bytes in all.
    pub fn push(&mut self, bytes: &[u8], limit: usize) {
        for &byte in bytes {
            let is_quote = byte == b'"' && !self.escaped;
            self.escaped = byte == b'\\' && !self.escaped;
            if !self.dropping && self.json.len() < limit {
                self.json.push(byte);
            }
            match self.string {
                None if is_quote => self.string = Some(self.json.len() - 1),
                Some(_) if is_quote => (self.string, self.dropping) = (None, false),
                Some(start) if self.json.len() - start > MAX_STRING_BYTES => {
                    self.json.truncate(start);
                    self.json.extend(b"null");
                    self.dropping = true;
                }
                _ => {}
            }
        }
    }

    /// Gives an event in its shortened form, since it may be a paused request with a huge body. An answer with a
    /// part missing would mislead, so it becomes an error.
    pub fn into_message(self) -> Vec<u8> {
        // The browser writes an answer's id first.
        match self.json.split(|&byte| byte == b',').next().filter(|id| id.starts_with(br#"{"id":"#)) {
            Some(id) => [id, br#","error":{"message":"its answer is over 64 MiB"}}"#].concat(),
            None => self.json,
        }
    }
}
