//! The operator's credentials, and the console's sign-in. The key makes a link, which is traded once for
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
use smart_default::SmartDefault;
use tabherd_actors::caller::{Caller, ThreadTable, TokenHash, new_secret};
use tabherd_providers::store::{Records, StoreError};

use crate::devices;
use crate::error::ApiError;

pub const NEEDS_KEY: &str = "this takes the operator's key, from operator.key in the state folder";
/// How many tokens of one kind are valid at once. The oldest gives way.
const MAX_TOKENS: usize = 64;

/// How a request to the operator's API was authenticated.
#[derive(Clone)]
pub enum OperatorAuth {
    Key,
    Session(TokenHash),
    /// A console session at another node, which closes the connection when the session ends.
    Relayed,
    /// A paired device. It is `None` if the device is at another node, as for `Relayed`.
    Device(Option<TokenHash>),
}

impl OperatorAuth {
    pub async fn is_valid(&self, tokens: &ConsoleTokens, records: &Records) -> Result<bool, StoreError> {
        Ok(match self {
            Self::Key | Self::Relayed | Self::Device(None) => true,
            Self::Session(session) => tokens.sessions.contains(session),
            Self::Device(Some(token)) => devices::find(records, token).await?.is_some(),
        })
    }

    pub fn is_device(&self) -> bool {
        matches!(self, Self::Device(_))
    }
}

/// An extractor that refuses a console session. It guards what gives secrets away, or would let a
/// console that was left open outlast its session.
pub struct OperatorKey;

impl<S: Sync> FromRequestParts<S> for OperatorKey {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match request.extensions.get() {
            Some(OperatorAuth::Key) => Ok(Self),
            _ => Err(ApiError::new(StatusCode::FORBIDDEN, NEEDS_KEY)),
        }
    }
}

impl OperationInput for OperatorKey {
    fn operation_input(_: &mut GenContext, operation: &mut Operation) {
        operation.description = Some("Takes the operator's key, not a console session.".to_owned());
    }
}

/// A set of tokens that expire.
pub struct ExpiringTokens {
    prefix: &'static str,
    lifetime: Duration,
    /// Each hash with its expiry by the wall clock, since timers stand still while the machine sleeps.
    valid: Mutex<VecDeque<(TokenHash, SystemTime)>>,
}

impl ExpiringTokens {
    fn new(prefix: &'static str, lifetime: Duration) -> Self {
        Self { prefix, lifetime, valid: Mutex::default() }
    }

    pub fn issue(&self) -> SecretString {
        let (token, mut valid) = (new_secret(self.prefix), self.valid.lock());
        valid.truncate(MAX_TOKENS - 1);
        valid.push_front((TokenHash::of(token.expose_secret()), SystemTime::now() + self.lifetime));
        token
    }

    pub fn contains(&self, token: &TokenHash) -> bool {
        self.valid.lock().iter().any(|(known, until)| known == token && SystemTime::now() < *until)
    }

    /// Invalidates the token, and says whether it was valid.
    pub fn consume(&self, token: &TokenHash) -> bool {
        let held = self.contains(token);
        self.valid.lock().retain(|(known, _)| known != token);
        held
    }
}

#[derive(SmartDefault)]
pub struct ConsoleTokens {
    #[default(ExpiringTokens::new("link", Duration::from_mins(10)))]
    pub links: ExpiringTokens,
    /// Links that each pair a device.
    #[default(ExpiringTokens::new("pair", Duration::from_mins(10)))]
    pub pairings: ExpiringTokens,
    #[default(ExpiringTokens::new("tabherd_console", Duration::from_hours(24)))]
    pub sessions: ExpiringTokens,
    /// Codes that each reveal one saved password. A session cannot make one, so an open console shows none.
    #[default(ExpiringTokens::new("code", Duration::from_mins(2)))]
    pub codes: ExpiringTokens,
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The thread whose token a request bears, on whichever node it lives.
pub fn thread(threads: &ThreadTable, headers: &HeaderMap) -> Result<Caller, ApiError> {
    let reason = "the token is missing, unknown, expired or revoked; `tabherd token create` makes one";
    let caller = bearer(headers).and_then(|token| threads.authenticate(token));
    caller.ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_ends_when_spent_expired_or_crowded_out() {
        let issue = |tokens: &ExpiringTokens| TokenHash::of(tokens.issue().expose_secret());
        let tokens = ExpiringTokens::new("test", Duration::from_hours(1));
        let (spent, oldest) = (issue(&tokens), issue(&tokens));
        assert!(tokens.consume(&spent) && !tokens.consume(&spent) && tokens.contains(&oldest));
        let newer: Vec<_> = (0..MAX_TOKENS).map(|_| issue(&tokens)).collect();
        assert!(!tokens.contains(&oldest) && newer.iter().all(|token| tokens.contains(token)));
        let brief = ExpiringTokens::new("test", Duration::ZERO);
        assert!(!brief.consume(&issue(&brief)));
    }
}
