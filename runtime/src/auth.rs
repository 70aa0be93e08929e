//! How a person gets into the console. The operator's key makes a link, the link is traded once for
//! a session, and the session is sent as a bearer. Only hashes are kept, and only in memory.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use aide::OperationInput;
use aide::generate::GenContext;
use aide::openapi::Operation;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tabherd_actors::caller::{TokenHash, new_secret};

use crate::error::ApiError;

pub const NEEDS_KEY: &str = "this takes the operator's key, from operator.key in the state folder";
/// Of each kind. The oldest gives way.
const MOST: usize = 64;

/// How a request to the operator's API got in.
#[derive(Clone)]
pub enum Admitted {
    Key,
    Session(TokenHash),
    /// By a session at another node, which sees to its end.
    Relayed,
}

impl Admitted {
    pub fn is_valid(&self, tokens: &Entrance) -> bool {
        match self {
            Self::Key | Self::Relayed => true,
            Self::Session(session) => tokens.sessions.holds(session),
        }
    }
}

/// An extractor that refuses a console session. It guards what gives secrets away, or would let a
/// console that was left open outlast its session.
pub struct OperatorKey;

impl<S: Sync> FromRequestParts<S> for OperatorKey {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match request.extensions.get() {
            Some(Admitted::Key) => Ok(Self),
            _ => Err(ApiError::new(StatusCode::FORBIDDEN, NEEDS_KEY)),
        }
    }
}

impl OperationInput for OperatorKey {
    fn operation_input(_: &mut GenContext, operation: &mut Operation) {
        operation.description = Some("Takes the operator's key, not a console session.".to_owned());
    }
}

/// Secrets that last for a while.
pub struct Passes {
    prefix: &'static str,
    lasts: Duration,
    /// By the wall clock, since timers stand still while the machine sleeps.
    valid: Mutex<VecDeque<(TokenHash, SystemTime)>>,
}

impl Passes {
    fn new(prefix: &'static str, lasts: Duration) -> Self {
        Self { prefix, lasts, valid: Mutex::default() }
    }

    pub fn issue(&self) -> SecretString {
        let (pass, mut valid) = (new_secret(self.prefix), self.valid.lock());
        valid.truncate(MOST - 1);
        valid.push_front((TokenHash::of(pass.expose_secret()), SystemTime::now() + self.lasts));
        pass
    }

    pub fn holds(&self, pass: &TokenHash) -> bool {
        self.valid.lock().iter().any(|(known, until)| known == pass && SystemTime::now() < *until)
    }

    /// Says whether it was valid. It no longer is.
    pub fn spend(&self, pass: &TokenHash) -> bool {
        let held = self.holds(pass);
        self.valid.lock().retain(|(known, _)| known != pass);
        held
    }
}

pub struct Entrance {
    pub links: Passes,
    pub sessions: Passes,
    /// Each shows one saved password. A session cannot make one, so an open console shows none.
    pub codes: Passes,
}

impl Default for Entrance {
    fn default() -> Self {
        Self {
            links: Passes::new("link", Duration::from_mins(10)),
            sessions: Passes::new("tabherd_console", Duration::from_hours(24)),
            codes: Passes::new("code", Duration::from_mins(2)),
        }
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_ends_when_spent_expired_or_crowded_out() {
        let issue = |passes: &Passes| TokenHash::of(passes.issue().expose_secret());
        let passes = Passes::new("test", Duration::from_hours(1));
        let (spent, oldest) = (issue(&passes), issue(&passes));
        assert!(passes.spend(&spent) && !passes.spend(&spent) && passes.holds(&oldest));
        let newer: Vec<_> = (0..MOST).map(|_| issue(&passes)).collect();
        assert!(!passes.holds(&oldest) && newer.iter().all(|pass| passes.holds(pass)));
        let brief = Passes::new("test", Duration::ZERO);
        assert!(!brief.spend(&issue(&brief)));
    }
}
