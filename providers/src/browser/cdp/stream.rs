//! Reads one of the protocol's streams, by which a large file comes in pieces.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::json;

use super::{Session, error_of};
use crate::browser::PageResult;

const PIECE_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Piece {
    #[serde(default)]
    base64_encoded: bool,
    data: String,
    eof: bool,
}

/// Reads to the end, or until it has more than `limit` bytes. The caller sets the deadline.
pub async fn read_stream(session: &Session, handle: &str, limit: u64) -> PageResult<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() as u64 <= limit {
        let Piece { base64_encoded, data, eof } =
            session.send_named("IO.read", &json!({ "handle": handle, "size": PIECE_BYTES })).await?;
        let decode =
            move || if base64_encoded { BASE64_STANDARD.decode(data) } else { Ok(data.into_bytes()) };
        bytes.extend(crate::blocking(decode).await.map_err(|error| error_of(&error.to_string()))?);
        if eof {
            break;
        }
    }
    session.post_named("IO.close", &json!({ "handle": handle }));
    Ok(bytes)
}
