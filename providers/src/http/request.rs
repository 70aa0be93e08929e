//! A request that is ready to send, and what is left of it after a redirect.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, Origin, Scrubber, ToolError, invalid};
use url::{ParseError, Url};

const MAX_URL_BYTES: usize = 8192;
const MAX_HEADER_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
const MAX_BODY_BYTES: usize = 1 << 20;

/// Headers that belong to the connection. A pasted request often has them, so they are left out.
const CONNECTION_HEADERS: [&str; 5] = ["accept-encoding", "connection", "content-length", "keep-alive", "te"];
/// Headers with which a request would reach, or be read as, something other than what was judged.
const FORBIDDEN_HEADERS: [&str; 4] = ["host", "proxy-authorization", "transfer-encoding", "upgrade"];
/// The headers that follow a redirect to another origin. Any other may hold a credential.
const CROSS_ORIGIN_HEADERS: [&str; 5] = ["accept", "accept-language", "content-type", "range", "user-agent"];
/// Frameworks take the method from these.
const METHOD_OVERRIDE_HEADERS: [&str; 3] = ["x-http-method", "x-http-method-override", "x-method-override"];

/// A request with its variables filled in, so it may hold secrets.
#[derive(Clone, PartialEq)]
pub struct Request {
    pub method: Method,
    /// Is http(s), and has no user, password or fragment.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
}

impl Request {
    pub(super) fn new(
        method: &str,
        url: &str,
        headers: Vec<(&str, String)>,
        body: Option<String>,
    ) -> Result<Self, ToolError> {
        let mut request =
            Self { method: method_of(method)?, url: address(url)?, headers: HeaderMap::new(), body };
        if request.body.as_ref().is_some_and(|body| body.len() > MAX_BODY_BYTES) {
            return Err(invalid(format!("A body has at most {} MiB.", MAX_BODY_BYTES >> 20)));
        }
        let size: usize = headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        if size > MAX_HEADER_BYTES || headers.len() > MAX_HEADERS {
            return Err(invalid(format!(
                "There may be {MAX_HEADERS} headers, of {MAX_HEADER_BYTES} bytes together."
            )));
        }
        for (name, value) in headers {
            let name = header_name(name)?;
            let value = HeaderValue::from_bytes(value.trim_matches(' ').as_bytes()).map_err(|_| {
                invalid(format!("The header `{name}` must be one line, without control characters."))
            })?;
            if !CONNECTION_HEADERS.contains(&name.as_str()) {
                request.headers.append(name, value);
            }
        }
        let (user, password) = (request.url.username(), request.url.password());
        if !user.is_empty() || password.is_some() {
            let pair: Vec<u8> =
                percent_decode_str(&format!("{user}:{}", password.unwrap_or_default())).collect();
            let basic = format!("Basic {}", BASE64_STANDARD.encode(pair));
            request.headers.entry(AUTHORIZATION).or_insert(basic.parse().expect("base64 is plain text"));
        }
        request.url = bare(request.url);
        Ok(request)
    }

    /// Whether a header of that name holds a key, a password or a session, as far as names tell.
    pub fn is_credential(name: &HeaderName) -> bool {
        let name = name.as_str();
        ["authorization", "cookie"].contains(&name)
            || ["api-key", "apikey", "-token", "-secret", "password"].iter().any(|end| name.ends_with(end))
    }

    pub fn origin(&self) -> Origin {
        Origin::of(&self.url).expect("only http(s) addresses are taken")
    }

    pub fn only_reads(&self) -> bool {
        let is_overridden = METHOD_OVERRIDE_HEADERS.iter().any(|&name| self.headers.contains_key(name))
            || self.url.query_pairs().any(|(name, _)| name == "_method");
        matches!(self.method, Method::GET | Method::HEAD) && !is_overridden
    }

    /// The request that follows a redirect, by the rules that browsers use. No credential goes to
    /// another origin, in whichever part it stands.
    pub fn redirected(
        &self,
        status: StatusCode,
        location: &str,
        scrubber: &Scrubber,
    ) -> Result<Self, ToolError> {
        let url =
            self.url.join(location).ok().filter(|url| is_web(url) && url.as_str().len() <= MAX_URL_BYTES);
        let url =
            url.ok_or_else(|| ErrorCode::SiteBlocked.because("It redirects to no usable http(s) address."))?;
        let mut next = Self { url: bare(url), ..self.clone() };
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            (next.method, next.body) = (Method::GET, None);
            next.headers.remove(CONTENT_TYPE);
        }
        if next.origin() != self.origin() {
            let stays = |(name, value): &(&HeaderName, &HeaderValue)| {
                CROSS_ORIGIN_HEADERS.contains(&name.as_str())
                    && !scrubber.finds_any_in(&String::from_utf8_lossy(value.as_bytes()))
            };
            next.headers = next
                .headers
                .iter()
                .filter(stays)
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect();
            if scrubber.finds_any_in(next.url.as_str())
                || next.body.as_deref().is_some_and(|body| scrubber.finds_any_in(body))
            {
                return Err(ErrorCode::NotAllowed.because(format!(
                    "Its redirect would take a secret to {}, and is not followed.",
                    next.origin()
                )));
            }
        }
        Ok(next)
    }
}

pub(super) fn method_of(text: &str) -> Result<Method, ToolError> {
    let method = Method::from_bytes(text.trim().to_ascii_uppercase().as_bytes()).ok();
    // One opens a tunnel, and the other repeats a request's credentials.
    let is_usable = |method: &Method| !matches!(*method, Method::CONNECT | Method::TRACE) && text.len() <= 20;
    let rule = "The method must be one such as GET, POST, PUT, PATCH or DELETE, and not CONNECT or TRACE.";
    method.filter(is_usable).ok_or_else(|| invalid(rule))
}

pub(super) fn header_name(text: &str) -> Result<HeaderName, ToolError> {
    match HeaderName::from_bytes(text.trim().as_bytes()) {
        Ok(name) if FORBIDDEN_HEADERS.contains(&name.as_str()) => {
            Err(invalid(format!("The header `{name}` cannot be set.")))
        }
        Ok(name) => Ok(name),
        // What follows a colon or a space may be a credential.
        Err(_) => {
            let start = excerpt(text.split([':', ' ']).next().unwrap_or_default(), 40);
            Err(invalid(format!(
                "The header name that starts `{start}` has a character that names cannot have."
            )))
        }
    }
}

pub(super) fn address(text: &str) -> Result<Url, ToolError> {
    // The parser would drop a line break without a word.
    if text.trim().contains(char::is_control) {
        return Err(invalid("The address must be one line."));
    }
    match Url::parse(text) {
        Ok(url) if url.as_str().len() > MAX_URL_BYTES => {
            Err(invalid(format!("An address has at most {MAX_URL_BYTES} bytes.")))
        }
        Ok(url) if is_web(&url) => Ok(url),
        Ok(_) => Err(ErrorCode::SiteBlocked.because("The address must start with http:// or https://.")),
        Err(ParseError::RelativeUrlWithoutBase) => {
            Err(invalid("The address must start with http:// or https://."))
        }
        Err(error) => Err(invalid(format!("The address is not usable: {error}."))),
    }
}

fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

fn bare(mut url: Url) -> Url {
    // Both fail only for an address without a host.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    url
}
