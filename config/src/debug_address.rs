//! Where a running browser takes DevTools connections.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{InvalidValue, Origin};

/// `http://127.0.0.1:9222`, or the browser's `ws://` address. A bare port is on this machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct DebugAddress(Url);

impl DebugAddress {
    pub fn is_websocket(&self) -> bool {
        self.0.scheme().starts_with("ws")
    }

    /// The same address with `http` or `https`, as a WebSocket's first request has it.
    pub fn over_http(&self) -> Url {
        let mut url = self.0.clone();
        let _both_are_special =
            url.set_scheme(if matches!(url.scheme(), "wss" | "https") { "https" } else { "http" });
        url
    }

    /// Whether a page at `origin` would be talking to the debugging port, under any of its names.
    pub fn is_at(&self, origin: &Origin) -> bool {
        Origin::of(&self.over_http()).is_some_and(|own| {
            own.port() == origin.port()
                && (own.host() == origin.host() || own.is_loopback() && origin.is_loopback())
        })
    }
}

impl FromStr for DebugAddress {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let whole = match text.trim() {
            port if port.parse::<u16>().is_ok() => format!("http://127.0.0.1:{port}"),
            host if !host.contains("://") => format!("http://{host}"),
            url => url.to_owned(),
        };
        let url =
            Url::parse(&whole).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "ws" | "wss"));
        let shown = text.split('?').next().unwrap_or_default();
        url.map(Self)
            .ok_or_else(|| InvalidValue::new(shown, "a debugging address, such as http://127.0.0.1:9222"))
    }
}

/// Without the path and the query, where a hosted browser has its key.
impl fmt::Display for DebugAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
    }
}

impl TryFrom<String> for DebugAddress {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        text.parse()
    }
}

impl From<DebugAddress> for String {
    fn from(address: DebugAddress) -> Self {
        address.0.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_usual_forms_and_shows_no_key() {
        for (written, shown) in [
            ("9222", "http://127.0.0.1:9222"),
            ("localhost:9222", "http://localhost:9222"),
            ("wss://browsers.example/s/7?key=secret", "wss://browsers.example"),
        ] {
            assert_eq!(written.parse::<DebugAddress>().unwrap().to_string(), shown);
        }
        assert!("file:///etc/passwd".parse::<DebugAddress>().is_err());
    }
}
