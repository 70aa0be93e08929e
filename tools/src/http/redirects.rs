//! Sends a request and follows its redirects. Each is authorized before it leaves, and a yes resumes the
//! chain where it was held, so that nothing is sent twice.

use std::net::IpAddr;

use tabherd_actors::allowance::Change;
use tabherd_actors::gate::ApprovalRequest;
use tabherd_config::text::excerpt;
use tabherd_config::{Capability, Effect, ErrorCode, Resolved, Scrubber, ToolError, is_private_address};
use tabherd_policy::{Action, Verdict};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_protocol::{Header, Reply};
use tabherd_providers::http::{self, Request};
use tokio::time::Instant;

use super::{Context, reply};

const MAX_REDIRECTS: usize = 10;
/// How much of a request a person is shown. With the longest address, it fits in a question.
const MAX_SHOWN_BODY_BYTES: usize = 12_000;
const MAX_SHOWN_HEADER_BYTES: usize = 8000;

#[derive(Clone)]
pub(super) struct RedirectChain {
    pub request: Request,
    /// The method and address of each request that has been sent and answered with a redirect.
    pub sent: Vec<String>,
    /// Whether headers were dropped at a redirect to another origin.
    pub lost_headers: bool,
    /// A scrubber whose scope is every site that the request has been addressed to.
    scrubber: Scrubber,
}

pub(super) async fn start(context: &Context, request: Request) -> Result<Reply, ToolError> {
    let scrubber = context.scrubber.clone();
    let chain = RedirectChain { request, sent: Vec::new(), lost_headers: false, scrubber };
    follow(context, chain, Permission::None).await
}

pub(super) async fn resume(context: &Context, held: &RedirectChain) -> Result<Reply, ToolError> {
    follow(context, held.clone(), Permission::Given).await
}

/// Whether a person has allowed the next request.
#[derive(Clone, Copy, PartialEq)]
enum Permission {
    None,
    Given,
}

async fn follow(
    context: &Context,
    mut chain: RedirectChain,
    mut permission: Permission,
) -> Result<Reply, ToolError> {
    let (settings, scrubber) = (context.settings().values(), &context.scrubber);
    let deadline = Instant::now() + settings.http.timeout;
    let ended = loop {
        let request = &chain.request;
        chain.scrubber.include(&request.origin());
        scrubber.include_scope_of(&chain.scrubber);
        let addresses = match authorize(context, request, request.only_reads(), permission).await {
            Ok(Some(addresses)) => addresses,
            Ok(None) => {
                let question = question(context, &chain);
                let granted = matches!(authorize(context, request, true, permission).await, Ok(Some(_)));
                if !context.spend_allowance(&question, granted).await {
                    return Err(context.ask(question, chain).await);
                }
                permission = Permission::Given;
                continue;
            }
            Err(refusal) => break refusal,
        };
        let response = match http::send(request, &addresses, &settings.browser, deadline).await {
            Ok(response) => response,
            Err(error) => break error,
        };
        let Some(location) = response.location() else {
            return Ok(reply::build(context, &chain, response).await);
        };
        chain.sent.push(format!("{} {}", request.method, scrubber.excerpt(request.url.as_str(), 300)));
        if chain.sent.len() > MAX_REDIRECTS {
            break ErrorCode::NavigationFailed
                .because(format!("It redirects more than {MAX_REDIRECTS} times."));
        }
        let next = match request.redirected(response.status, &location, scrubber) {
            Ok(next) => next,
            Err(refusal) => break refusal,
        };
        let is_lost = |name| name != "content-type" && !next.headers.contains_key(name);
        chain.lost_headers |= request.headers.keys().any(is_lost);
        (chain.request, permission) = (next, Permission::None);
    };
    let sent = chain.sent.first();
    let note = sent.map(|first| format!("before that, {first} was sent, and answered with a redirect"));
    let error = ended.code.because(scrubber.excerpt(&ended.message, 2000));
    Ok(Reply::from(error).with(note.map(Header::note)))
}

/// The addresses to send it to, or `None` if a person must be asked.
async fn authorize(
    context: &Context,
    request: &Request,
    only_reads: bool,
    permission: Permission,
) -> Result<Option<Vec<IpAddr>>, ToolError> {
    let (origin, action) = (request.origin(), Action::Fetch { only_reads });
    let verdict =
        |resolved| context.policies().with(&context.caller, |it| it.decide(Some(&origin), resolved, action));
    let may = |resolved| match verdict(resolved) {
        Verdict::Refuse(refusal) => Err(refusal),
        verdict => Ok(verdict == Verdict::Allow || permission == Permission::Given),
    };
    // Looking a name up tells its owner of it, so that too waits for a yes.
    if !may(Resolved::Public)? && !may(Resolved::Private)? {
        return Ok(None);
    }
    let Some(addresses) = context.dns().addresses(&origin).await else {
        // Only a proxy can send it now, and to any address.
        let is_public = context.settings().values().browser.presumes_public(&origin);
        return Ok((may(Resolved::Public)? && (is_public || may(Resolved::Private)?)).then(Vec::new));
    };
    context.address().check_resolved(&origin, &addresses)?;
    let is_private = origin.name_to_resolve().is_some() && addresses.iter().copied().any(is_private_address);
    Ok(may(if is_private { Resolved::Private } else { Resolved::Public })?.then_some(addresses))
}

fn question(context: &Context, RedirectChain { request, sent, .. }: &RedirectChain) -> ApprovalRequest {
    let Request { method, url, headers, body } = request;
    let each = MAX_SHOWN_HEADER_BYTES / headers.len().max(1);
    let headers = headers.iter().map(|(name, value)| {
        let value = match Request::is_credential(name) {
            true => "(not shown)".to_owned(),
            false => context.quote(&String::from_utf8_lossy(value.as_bytes()), each),
        };
        [excerpt(name.as_str(), 40), value]
    });
    let body = body.iter().map(|body| ["body".to_owned(), context.quote(body, MAX_SHOWN_BODY_BYTES)]);
    let subject = match sent.last() {
        Some(sent) => format!("send {method} {url}, to which {sent} has redirected"),
        None => format!("send {method} {url}"),
    };
    ApprovalRequest {
        capability: Capability::Http,
        kind: GateKind::Http,
        url: context.scrubber.scrub(url.as_str()).into_owned(),
        subject: context.scrubber.scrub(&subject).into_owned(),
        values: headers.chain(body).collect(),
        change: (!request.only_reads()).then(|| change(request)),
    }
}

/// The change that a request makes. No control says what it does, so it is at least `other`.
fn change(request: &Request) -> Change {
    let Request { method, url, headers, body } = request;
    let text = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
    let headers = headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect();
    let (method, body) = (method.as_str(), Some(body.as_deref().unwrap_or_default()));
    let write = tabherd_policy::Request { method, url, headers: &headers, body, resource_type: "Fetch" }
        .as_write(&[]);
    let least = if method == "DELETE" { Effect::Delete } else { Effect::Other };
    Change {
        effect: write.as_ref().and_then(|write| write.suspected_effect).map_or(least, |it| it.max(least)),
        origin: Some(request.origin()),
        control: format!("an HTTP {method} request"),
        shape: Some(write.map_or_else(|| format!("{method} {url}"), |write| write.shape)),
    }
}
