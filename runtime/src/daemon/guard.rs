//! Who gets past the door: no web page, and to the operator's API only the operator.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use tabherd_actors::supervisor::TokenHash;

use super::Daemon;
use crate::api::ApiError;

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub(super) async fn only_operator(
    State(daemon): State<Arc<Daemon>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if bearer(request.headers()).is_some_and(|key| TokenHash::of(key) == daemon.operator_key) {
        return Ok(next.run(request).await);
    }
    Err(ApiError::new(
        StatusCode::UNAUTHORIZED,
        "this takes the operator's key, from operator.key in the state folder",
    ))
}

pub(super) async fn no_strangers(
    State(daemon): State<Arc<Daemon>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    match refusal(request.headers(), &daemon.allowed_hosts) {
        Some(reason) => Err(ApiError::new(StatusCode::FORBIDDEN, reason)),
        None => Ok(next.run(request).await),
    }
}

/// A page can point a name of its own at this machine, but can pass off neither `localhost` nor an
/// IP address as its own. The port is not compared, since tunnels and containers change it.
fn refusal(headers: &HeaderMap, allowed_hosts: &[String]) -> Option<&'static str> {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let known = host.filter(|host| {
        let name = host.host();
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    });
    let Some(host) = known else {
        return Some("the daemon does not go by this Host; `tabherd serve --allow-host NAME` adds a name");
    };
    let origin = headers.get(header::ORIGIN)?.to_str().unwrap_or_default();
    let own = matches!(origin.split_once("://"), Some(("http" | "https", authority)) if host == authority);
    (!own).then_some("requests from other sites' pages are refused")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_names_and_pages_pass() {
        for (host, origin, passes) in [
            ("127.0.0.1:7420", None, true),
            ("[::1]:7420", None, true),
            ("LOCALHOST:9000", Some("http://localhost:9000"), true),
            ("herd.example", Some("https://herd.example"), true),
            ("other.example:7420", None, false),
            ("127.0.0.1.other.example", None, false),
            ("", None, false),
            ("127.0.0.1:7420", Some("http://127.0.0.1:3000"), false),
            ("127.0.0.1:7420", Some("null"), false),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(header::HOST, host.parse().unwrap());
            headers.extend(origin.map(|origin| (header::ORIGIN, origin.parse().unwrap())));
            assert_eq!(
                refusal(&headers, &["herd.example".to_owned()]).is_none(),
                passes,
                "{host} {origin:?}"
            );
        }
    }
}
