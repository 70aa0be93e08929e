//! Prints the page's requests: as a list, or one with its headers and bodies. Secrets are masked before anything is cut.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use tabherd_config::text::{cut, excerpt, one_line};
use tabherd_config::{ErrorCode, MASK, Origin, Scrubber, is_secret_name, mask_named_secrets};
use tabherd_protocol::ListedRequest;
use tabherd_protocol::outline::KeptRequests;

use super::typed_secrets::TypedSecrets;
use super::unanswered::{Awaited, lacks_answer, open_requests};
use crate::blocking;
use crate::browser::page::network::log::LoggedRequest;
use crate::browser::page::script_calls::script_failure;
use crate::browser::{Page, PageResult};
use crate::vault::MIN_PASSWORD_CHARS;

const MAX_ROUTINE_LISTED: usize = 20;
const MAX_LISTED_URL_BYTES: usize = 200;
const MAX_LINE_BYTES: usize = 1000;
const MAX_HEADERS_BYTES: usize = 2500;
const MAX_REQUEST_BODY_BYTES: usize = 5000;
/// How much of a body is redacted. It is far more than is shown, so a secret that this cuts in two is never shown.
const MAX_REDACTED_BYTES: usize = 256 << 10;
/// A shorter value of a cookie, such as `true`, stands in innocent text. It is masked only after its name.
const MIN_CREDENTIAL_BYTES: usize = 8;
/// How much of the cookies and tokens is looked for in every encoding, which takes far more memory than they do.
const MAX_SCRUBBED_CREDENTIAL_BYTES: usize = 64 << 10;
/// A worker or a frame that has ended never answers.
const BODY_TIMEOUT: Duration = Duration::from_secs(3);

enum Body {
    Text(String),
    /// Why it is not shown.
    Absent(&'static str),
}

/// Masks what the tab's scrubber knows, what was typed into secret fields, and the values of cookies and of
/// headers such as `Authorization`, wherever a server repeats them.
struct Redactor {
    typed: TypedSecrets,
    scrubbers: [Scrubber; 2],
    /// Those past [`MAX_SCRUBBED_CREDENTIAL_BYTES`], which are found only as they are. The longest come first.
    surplus: Vec<String>,
}

impl Redactor {
    /// The `credentials` that matter most come first.
    fn new(known: Scrubber, typed: TypedSecrets, credentials: impl Iterator<Item = String>) -> Self {
        let own = Scrubber::default();
        let (mut seen, mut surplus, mut room) = (BTreeSet::new(), Vec::new(), MAX_SCRUBBED_CREDENTIAL_BYTES);
        for value in credentials.filter(|value| seen.insert(value.clone())) {
            match room.checked_sub(value.len()) {
                Some(left) => {
                    room = left;
                    own.add(&SecretString::from(value));
                }
                None => surplus.push(value),
            }
        }
        surplus.sort_by_key(|value| Reverse(value.len()));
        Self { typed, scrubbers: [known, own], surplus }
    }

    fn redact(&self, text: &str) -> String {
        let mut text = cut(text, MAX_REDACTED_BYTES).to_owned();
        self.scrubbers.iter().for_each(|scrubber| scrubber.scrub_in_place(&mut text));
        let text = self.typed.mask(&text);
        let text = self.surplus.iter().fold(text, |text, value| text.replace(value, MASK));
        mask_named_secrets(&text).into_owned()
    }

    fn summary(&self, request: &LoggedRequest, url_bytes: usize) -> String {
        let LoggedRequest { number, method, kind, status, error, .. } = request;
        let outcome = match (status, error.as_deref().unwrap_or_default()) {
            (Some(status), "" | "net::ERR_ABORTED") => status.to_string(),
            (Some(status), error) => format!("{status} {error}"),
            (None, "") => "unanswered".to_owned(),
            (None, error) => error.to_owned(),
        };
        let url = excerpt(&self.redact(&request.url), url_bytes);
        format!("- r{number} {} {url} {outcome} ({})\n", one_line(method), kind.to_lowercase())
    }

    fn headers(&self, side: &str, headers: BTreeMap<String, String>) -> String {
        let mut text = format!("- {side} headers:\n");
        for (name, value) in headers {
            let value = if is_secret_name(&name) && value != "true" { MASK } else { &value };
            let line = excerpt(&self.redact(&format!("{}: {value}", name.to_lowercase())), MAX_LINE_BYTES);
            if text.len() + line.len() > MAX_HEADERS_BYTES {
                return text + "- more headers are left out\n";
            }
            text += &format!("  {line}\n");
        }
        text
    }

    fn body(&self, side: &str, body: Body, budget: usize) -> String {
        let whole = match body {
            Body::Text(whole) if whole.is_empty() => return String::new(),
            Body::Text(whole) => whole,
            Body::Absent(why) => return format!("- {side} body: {why}\n"),
        };
        let lines: String =
            self.redact(&whole).lines().flat_map(|line| ["  ".into(), one_line(line), "\n".into()]).collect();
        if lines.len() <= budget && whole.len() <= MAX_REDACTED_BYTES {
            return format!("- {side} body:\n{lines}");
        }
        format!("- {side} body, the start of {} bytes:\n{}…\n", whole.len(), cut(&lines, budget))
    }
}

fn cookie_secret(name: &str, value: &str) -> Option<String> {
    match value.trim_matches('"') {
        trivial if trivial.len() < MIN_PASSWORD_CHARS => None,
        short if short.len() < MIN_CREDENTIAL_BYTES => Some(format!("{name}={value}")),
        long => Some(long.to_owned()),
    }
}

fn set_cookies(request: &LoggedRequest) -> impl Iterator<Item = (&str, &str)> {
    request.set_cookies.lines().filter_map(|line| line.split(';').next()?.split_once('='))
}

fn credentials_in(request: &LoggedRequest) -> impl Iterator<Item = String> {
    let secret = request.headers.iter().filter(|(name, _)| is_secret_name(name));
    let tokens = secret
        .filter_map(|(_, value)| value.rsplit(' ').next())
        .filter(|it| it.len() >= MIN_CREDENTIAL_BYTES);
    tokens
        .map(str::to_owned)
        .chain(set_cookies(request).filter_map(|(name, value)| cookie_secret(name, value)))
}

pub(super) fn response_headers(request: &LoggedRequest) -> BTreeMap<String, String> {
    let parsed = request.response_headers.as_ref().and_then(|json| serde_json::from_str(json.get()).ok());
    let mut headers: BTreeMap<_, _> = parsed.unwrap_or_default();
    headers.extend(set_cookies(request).map(|(name, _)| (format!("set-cookie {name}"), String::new())));
    headers
}

async fn fetch_body(request: &LoggedRequest, method: &str) -> Body {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Fetched {
        #[serde(alias = "postData")]
        body: String,
        #[serde(default)]
        base64_encoded: bool,
    }
    let Some(id) = &request.id else { return Body::Absent("not kept after a redirect") };
    let fetching = request.session.send_named::<Fetched>(method, &json!({ "requestId": id }));
    match tokio::time::timeout(BODY_TIMEOUT, fetching).await {
        Ok(Ok(Fetched { base64_encoded: true, body })) if !body.is_empty() => Body::Absent("not text"),
        Ok(Ok(Fetched { body, .. })) => Body::Text(body),
        _ if request.error.is_none() => Body::Absent("not complete, or not read by the page"),
        _ => Body::Absent(
            "not kept: it is empty or over 1 MiB, its page has been left, or newer ones took its place",
        ),
    }
}

impl Page {
    async fn logged_requests(&self) -> PageResult<(Vec<LoggedRequest>, Redactor)> {
        let requests = Vec::from(self.0.state().request_log.requests.clone());
        let typed = self.typed_secrets();
        let origins: BTreeSet<_> =
            requests.iter().filter_map(|request| Origin::of_address(&request.url)).collect();
        let known = self.0.interceptor().scrubber().scoped(origins.iter().cloned());
        known.include_scope_of(self.0.interceptor().scrubber());
        let mut cookies = self.0.context.cookies().await?;
        let hosts: Vec<_> = origins.iter().map(|origin| origin.host().to_string()).collect();
        cookies
            .retain(|cookie| hosts.iter().any(|host| host.ends_with(cookie.domain.trim_start_matches('.'))));
        Ok(blocking(move || {
            let values = cookies.iter().filter_map(|cookie| cookie_secret(&cookie.name, &cookie.value));
            let redactor =
                Redactor::new(known, typed, values.chain(requests.iter().rev().flat_map(credentials_in)));
            (requests, redactor)
        })
        .await)
    }

    /// The latest requests that fit in `budget` bytes, one on each line. Routine ones are left out first.
    pub async fn list_requests(&self, budget: usize) -> PageResult<String> {
        let (mut requests, redactor) = self.logged_requests().await?;
        let count = self.0.state().request_log.count;
        Ok(blocking(move || {
            requests.sort_by_key(|request| (request.is_routine(), Reverse(request.number)));
            let wanted = requests.partition_point(|request| !request.is_routine()) + MAX_ROUTINE_LISTED;
            let (mut lines, mut bytes) = (BTreeMap::new(), 0);
            for request in requests.iter().take(wanted) {
                let line = redactor.summary(request, MAX_LISTED_URL_BYTES);
                bytes += line.len();
                if bytes > budget {
                    break;
                }
                lines.insert(request.number, line);
            }
            let left_out = count - lines.len() as u64;
            let head = (left_out > 0)
                .then(|| format!("- unread: {left_out} older requests, scripts and pictures first\n"));
            head.into_iter().chain(lines.into_values()).collect()
        })
        .await)
    }

    /// The [`KeptRequests`], as JSON.
    pub async fn kept_requests(&self) -> PageResult<String> {
        let open = open_requests(&self.0.state());
        let (requests, redactor) = self.logged_requests().await?;
        let (last_dropped, last_dropped_write, lacking) = {
            let state = self.0.state();
            let lacking: Vec<bool> = requests.iter().map(|request| lacks_answer(&state, request)).collect();
            (state.request_log.last_dropped, state.request_log.last_dropped_write, lacking)
        };
        let json = blocking(move || {
            let listed = |(it, lacks_answer): (LoggedRequest, bool)| ListedRequest {
                number: it.number,
                url: redactor.redact(&it.url),
                method: it.method,
                status: it.status,
                lacks_answer,
            };
            let requests = requests.into_iter().zip(lacking).map(listed).collect();
            let unanswered = open.iter().filter(|(awaited, _)| *awaited == Awaited::Answer);
            let unanswered = unanswered.map(|(_, address)| redactor.redact(address)).collect();
            serde_json::to_string(&KeptRequests { requests, unanswered, last_dropped, last_dropped_write })
        });
        json.await.map_err(script_failure)
    }

    /// The request with that id, or else the latest whose address holds `which`, in about `budget` bytes.
    pub async fn show_request(&self, which: &str, budget: usize) -> PageResult<String> {
        let ((requests, redactor), which) = (self.logged_requests().await?, which.to_owned());
        let (found, redactor) = blocking(move || {
            let number = which.strip_prefix('r').unwrap_or(&which).parse::<u64>().ok();
            // By the redacted address, or a secret in it could be guessed piece by piece.
            let is_meant = |it: &LoggedRequest| {
                number.map_or_else(|| redactor.redact(&it.url).contains(&which), |n| n == it.number)
            };
            (requests.into_iter().rfind(is_meant), redactor)
        })
        .await;
        let request = found.ok_or_else(|| {
            ErrorCode::NotFound.because(
                "This tab has kept no such `request`. List them with `requests`, and give an id such as r3.",
            )
        })?;
        let sent = match &request.body {
            Some(body) => Body::Text(body.clone()),
            None => fetch_body(&request, "Network.getRequestPostData").await,
        };
        let received = match request.status {
            Some(_) if request.id.is_some() => fetch_body(&request, "Network.getResponseBody").await,
            _ => Body::Text(String::new()),
        };
        Ok(blocking(move || {
            let mut text = redactor.summary(&request, MAX_LINE_BYTES);
            text += &redactor.headers("request", request.headers.clone().into_iter().collect());
            text += &redactor.body("request", sent, MAX_REQUEST_BODY_BYTES);
            if request.status.is_some() {
                text += &redactor.headers("response", response_headers(&request));
            }
            let room = budget.saturating_sub(text.len());
            text + &redactor.body("response", received, room)
        })
        .await)
    }
}
