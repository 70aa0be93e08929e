//! HTTP requests that agents send themselves: one exchange at a time, so that each redirect can be
//! judged before it is followed.

mod body;
mod request;
mod saved;
mod template;

use std::error::Error;
use std::net::{IpAddr, SocketAddr};

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Client, ClientBuilder};
use tabherd_config::settings::BrowserSettings;
use tabherd_config::{ErrorCode, Origin, ToolError};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

pub use self::body::Content;
pub use self::request::Request;
pub use self::saved::{Collection, Environment, SavedRequests, check_secret};
pub use self::template::{Template, Variables};
use crate::blocking;

/// Limits concurrent requests, each of which may hold a whole response in memory.
static EXCHANGES: Semaphore = Semaphore::const_new(32);

pub struct Response {
    pub status: reqwest::StatusCode,
    pub headers: HeaderMap,
    pub content: Content,
    pub ending: BodyEnd,
}

/// How a body came to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyEnd {
    Whole,
    /// It went on past [`Response::MAX_BODY_BYTES`].
    TooLarge,
    OutOfTime,
    BrokenOff,
}

impl Response {
    pub const MAX_BODY_BYTES: usize = 8 << 20;

    /// Where it redirects to, as it is written.
    pub fn location(&self) -> Option<String> {
        location(self.status, &self.headers)
    }
}

fn location(status: reqwest::StatusCode, headers: &HeaderMap) -> Option<String> {
    let location = headers.get("location").filter(|_| matches!(status.as_u16(), 301..=303 | 307 | 308))?;
    Some(String::from_utf8_lossy(location.as_bytes()).into_owned())
}

/// Unless a proxy carries it, the request goes to one of `addresses`, whatever its name has come to
/// resolve to since those were judged.
pub async fn send(
    request: &Request,
    addresses: &[IpAddr],
    network: &BrowserSettings,
    deadline: Instant,
) -> Result<Response, ToolError> {
    let Ok(_turn) = timeout_at(deadline, EXCHANGES.acquire()).await else {
        return Err(ErrorCode::Busy.because("Too many requests are running. It was not sent. Retry shortly."));
    };
    let failed = |error: reqwest::Error| failure(error, request, addresses, network);
    let builder = client(request, addresses, network).map_err(failed)?;
    // It reads the system's certificates.
    let client = blocking(|| builder.build()).await.map_err(failed)?;
    let mut sending =
        client.request(request.method.clone(), request.url.clone()).headers(request.headers.clone());
    // Servers refuse a write that does not state its length.
    match &request.body {
        Some(body) => sending = sending.header("content-length", body.len()).body(body.clone()),
        None if ["POST", "PUT", "PATCH"].contains(&request.method.as_str()) => {
            sending = sending.header("content-length", 0);
        }
        None => {}
    }
    let Ok(answer) = timeout_at(deadline, sending.send()).await else {
        return Err(unanswered(request, ErrorCode::Timeout, "No answer came in time (http.timeout)."));
    };
    let mut answer = answer.map_err(failed)?;
    let (status, headers) = (answer.status(), answer.headers().clone());
    let mut bytes = Vec::new();
    let ending = loop {
        match timeout_at(deadline, answer.chunk()).await {
            Ok(Ok(Some(_))) if location(status, &headers).is_some() => break BodyEnd::Whole,
            Ok(Ok(Some(chunk))) if bytes.len() + chunk.len() <= Response::MAX_BODY_BYTES => {
                bytes.extend(chunk)
            }
            Ok(Ok(Some(_))) => break BodyEnd::TooLarge,
            Ok(Ok(None)) => break BodyEnd::Whole,
            Ok(Err(_)) => break BodyEnd::BrokenOff,
            Err(_) => break BodyEnd::OutOfTime,
        }
    };
    Ok(blocking(move || {
        let (content, ending) = body::read(bytes, ending, &headers);
        Response { status, headers, content, ending }
    })
    .await)
}

/// A client that takes the browser's way to `origin`. Without a proxy in the settings, the
/// environment's counts.
pub(crate) fn client_for(
    origin: Option<&Origin>,
    proxy: Option<&str>,
    bypass: &[String],
) -> reqwest::Result<ClientBuilder> {
    // An error only says that one is installed already.
    #[expect(deprecated, reason = "the post-quantum provider needs a C build that takes minutes")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let client = Client::builder();
    Ok(match proxy {
        _ if origin.is_some_and(Origin::is_loopback) => client.no_proxy(),
        Some(proxy) => {
            let direct = reqwest::NoProxy::from_string(&bypass.join(",").replace("*.", "."));
            client.proxy(reqwest::Proxy::all(proxy)?.no_proxy(direct))
        }
        None => client,
    })
}

/// What went wrong at the bottom, and never the address, which may hold a secret.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().unwrap_or(&error).to_string()
}

fn client(
    request: &Request,
    addresses: &[IpAddr],
    network: &BrowserSettings,
) -> reqwest::Result<ClientBuilder> {
    let origin = request.origin();
    let mut client = client_for(Some(&origin), network.proxy.as_deref(), &network.proxy_bypass)?
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .no_gzip()
        .user_agent(concat!("Tabherd/", env!("CARGO_PKG_VERSION")))
        .default_headers(HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("*/*"))]));
    if let Some(name) = request.url.domain() {
        let addresses: Vec<_> =
            addresses.iter().map(|&address| SocketAddr::new(address, origin.port())).collect();
        client = client.resolve_to_addrs(name, &addresses);
    }
    if origin.is_https() && network.insecure_origins.contains(&origin) {
        client = client.tls_danger_accept_invalid_certs(true);
    } else if !origin.is_https() && !network.proxy.as_ref().is_some_and(|proxy| proxy.starts_with("https")) {
        client = client.tls_certs_only([]);
    }
    Ok(client)
}

fn failure(
    error: reqwest::Error,
    request: &Request,
    addresses: &[IpAddr],
    network: &BrowserSettings,
) -> ToolError {
    let may_have_left = !error.is_connect() && !error.is_builder();
    let cause = root_cause(error);
    if may_have_left {
        return unanswered(request, ErrorCode::NavigationFailed, &format!("The answer broke off: {cause}."));
    }
    let origin = request.origin();
    let reason = match network.proxy.as_ref().filter(|_| !origin.is_loopback()) {
        _ if cause.contains("certificate") => {
            "its certificate does not verify. The operator can name it in browser.insecure_origins".to_owned()
        }
        Some(proxy) if proxy.starts_with("socks") => {
            format!("{cause}. Only the browser can use a SOCKS proxy")
        }
        Some(_) => format!("{cause}, perhaps at the proxy in browser.proxy"),
        None if addresses.is_empty() => "its name does not resolve".to_owned(),
        None => cause,
    };
    ErrorCode::NavigationFailed.because(format!("Nothing was sent to {origin}: {reason}."))
}

fn unanswered(request: &Request, code: ErrorCode, fact: &str) -> ToolError {
    if request.only_reads() {
        return code.because(fact);
    }
    ErrorCode::OutcomeUnknown.because(format!("{fact} Check whether it took effect before repeating it."))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;

    /// Answers with its name and the request's first line.
    async fn server(name: &'static str) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (mut client, mut line) = (BufReader::new(client), String::new());
                client.read_line(&mut line).await.unwrap();
                client.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{name}: {line}").as_bytes()).await.unwrap();
            }
        });
        address
    }

    #[tokio::test]
    async fn a_request_goes_to_the_proxy_or_else_to_the_judged_address_alone() {
        let (site, proxy) = (server("site").await, server("proxy").await);
        let (proxy, proxy_bypass) = (Some(format!("http://{proxy}")), vec!["*.example.org".to_owned()]);
        let network = BrowserSettings { proxy, proxy_bypass, ..BrowserSettings::default() };
        for (host, addresses, expected) in [
            ("shop.example.com", &[][..], "proxy: GET http://shop.example.com:"),
            ("shop.example.org", &[site.ip()], "site: GET / "),
            ("localhost", &[site.ip()], "site: GET / "),
            ("localhost", &[], "does not resolve"),
        ] {
            let request =
                Request::new("GET", &format!("http://{host}:{}", site.port()), Vec::new(), None).unwrap();
            let outcome =
                match send(&request, addresses, &network, Instant::now() + Duration::from_secs(60)).await {
                    Ok(response) => format!("{:?}", response.content),
                    Err(error) => error.message,
                };
            assert!(outcome.contains(expected), "{host}: {outcome}");
        }
    }
}
