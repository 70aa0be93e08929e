//! Middleware that refuses requests: from foreign web pages, without the operator's credentials, or to
//! a node without a lease.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use tabherd_actors::caller::TokenHash;
use tabherd_config::settings::ServerSettings;

use crate::auth::{NEEDS_KEY, OperatorAuth, bearer};
use crate::cluster::LEASE_LOST;
use crate::daemon::State;
use crate::devices;
use crate::error::ApiError;

/// The bearer of a WebSocket. A page cannot set a header there, so it is offered as a second protocol.
fn socket_bearer(headers: &HeaderMap) -> Option<&str> {
    Some(headers.get(header::SEC_WEBSOCKET_PROTOCOL)?.to_str().ok()?.split_once(',')?.1.trim())
}

pub(super) async fn require_operator(
    daemon: State,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let refusal = || ApiError::new(StatusCode::UNAUTHORIZED, NEEDS_KEY);
    let token = bearer(request.headers()).or_else(|| socket_bearer(request.headers())).ok_or_else(refusal)?;
    let auth = match TokenHash::of(token) {
        hash if hash == daemon.operator_key => OperatorAuth::Key,
        hash if token.starts_with(devices::TOKEN_PREFIX) => OperatorAuth::Device(Some(hash)),
        hash => OperatorAuth::Session(hash),
    };
    if !auth.is_valid(&daemon.console_tokens, &daemon.services.records).await? {
        return Err(refusal());
    }
    if auth.is_device() && !devices::may_use(request.method(), request.uri().path()) {
        let fact = "a paired device can only answer requests and stop agents";
        return Err(ApiError::new(StatusCode::FORBIDDEN, fact));
    }
    request.extensions_mut().insert(auth);
    Ok(next.run(request).await)
}

pub(super) async fn check_host_and_origin(
    daemon: State,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    match refusal(request.headers(), &daemon.allowed_hosts, &daemon.services.settings.values().server) {
        Some(reason) => Err(ApiError::new(StatusCode::FORBIDDEN, reason)),
        None => Ok(next.run(request).await),
    }
}

/// Lets a node without a lease answer only about itself, since what else it knows may be out of date.
pub(super) async fn require_lease(daemon: State, request: Request, next: Next) -> Result<Response, ApiError> {
    let is_about_itself =
        ["/healthz", "/metrics", "/api/status", "/api/stop"].contains(&request.uri().path());
    match daemon.services.has_lost_lease() && !is_about_itself {
        true => Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, LEASE_LOST)),
        false => Ok(next.run(request).await),
    }
}

/// Why the `Host` or `Origin` is refused, if it is. This guards against DNS rebinding and CSRF.
/// A page can point a name of its own at this machine, but can pass off neither `localhost` nor an
/// IP address as its own. The port is not compared, since tunnels and containers change it.
fn refusal(headers: &HeaderMap, allowed_hosts: &[String], server: &ServerSettings) -> Option<&'static str> {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let known = host.filter(|host| {
        let name = host.host();
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || server.is_known_as(name)
            || allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    });
    let Some(host) = known else {
        return Some("the daemon does not go by this Host; server.allowed_hosts in the settings adds a name");
    };
    let origin = headers.get(header::ORIGIN)?.to_str().unwrap_or_default();
    let own = matches!(origin.split_once("://"), Some(("http" | "https", authority)) if host == authority);
    // A proxy may put its own Host on what the console sends.
    let public = server.public_url.as_ref().is_some_and(|url| url.to_string() == origin);
    (!own && !public).then_some("requests from other sites' pages are refused")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_names_and_pages_pass() {
        let server =
            ServerSettings { public_url: "https://proxy.example".parse().ok(), ..Default::default() };
        for (host, origin, passes) in [
            ("127.0.0.1:7420", None, true),
            ("[::1]:7420", None, true),
            ("LOCALHOST:9000", Some("http://localhost:9000"), true),
            ("herd.example", Some("https://herd.example"), true),
            ("proxy.example", Some("https://proxy.example"), true),
            ("127.0.0.1:7420", Some("https://proxy.example"), true),
            ("127.0.0.1:7420", Some("https://proxy.example:8443"), false),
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
                refusal(&headers, &["herd.example".to_owned()], &server).is_none(),
                passes,
                "{host} {origin:?}"
            );
        }
    }
}
