//! The record of a call, for the audit log, the metrics and the console.

use tabherd_actors::activity::CallInFlight;
use tabherd_actors::caller::Caller;
use tabherd_actors::{Call, Services};
use tabherd_config::Scrubber;
use tabherd_config::text::cut;
use tabherd_protocol::Reply;
use tabherd_providers::audit::{Entry, Event};
use tokio::time::Instant;

/// The limit on an address or name in a queued record. The log keeps far less, so a secret that this cuts in
/// two is not written.
const MAX_URL_BYTES: usize = 8192;

/// A call's record. It is written on drop, so a call that its client cancels has one too.
pub(crate) struct CallRecord<'a> {
    services: &'a Services,
    tool: &'static str,
    started: Instant,
    entry: Entry,
    in_flight: Option<CallInFlight<'a>>,
}

impl<'a> CallRecord<'a> {
    /// Starts the record. Of the arguments it keeps only the call's target: the rest may be a typed secret.
    pub fn start(services: &'a Services, caller: &'a Caller, tool: &'static str, call: &Call) -> Self {
        let argument = |name| call.arguments.get(name)?.as_str();
        let bounded = |text| cut(text, MAX_URL_BYTES).to_owned();
        let approved = call.approval.as_ref().map(|yes| yes.gate);
        let entry = Entry {
            tab: argument("tab").and_then(|id| id.parse().ok()),
            url: argument("url").map(bounded),
            note: argument("connection").or_else(|| argument("request")).map(bounded),
            approval: approved.or_else(|| argument("approval")?.parse().ok()),
            ..Entry::new(Event::Call, &caller.agent, caller.id, tool, "cancelled")
        };
        let in_flight = CallInFlight::start(&services.activity, caller, tool, call);
        Self { services, tool, started: Instant::now(), entry, in_flight }
    }

    pub fn end(mut self, reply: &Reply, scrubber: &Scrubber) {
        let entry = &mut self.entry;
        entry.subject = self.in_flight.take().and_then(|in_flight| in_flight.end(reply, scrubber));
        entry.verdict = reply.code().map_or("ok".to_owned(), |code| code.to_string());
        entry.tab = entry.tab.or(reply.tab());
        entry.approval = entry.approval.or(reply.approval());
        entry.url = entry.url.take().or_else(|| reply.url().map(str::to_owned));
    }
}

impl Drop for CallRecord<'_> {
    fn drop(&mut self) {
        let (entry, took) = (std::mem::take(&mut self.entry), self.started.elapsed());
        tracing::debug!(tool = self.tool, outcome = entry.verdict, ?took, "call ended");
        self.services.metrics.count_call(self.tool, entry.verdict.clone(), took);
        self.services.audit.record(Entry { millis: took.as_millis().try_into().ok(), ..entry });
    }
}
