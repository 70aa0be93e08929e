//! Searches the audit log.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::private_files::if_there;
use tabherd_config::{AgentName, GateId, ThreadId};

use super::{Audit, Entry, Event, segments, timestamp};
use crate::nats::AuditStream;

/// The end of the year 9999, in milliseconds. RFC 3339 has no later time.
const MAX_TIME: u64 = 253_402_300_799_999;

/// An entry is found if it meets every condition given.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    pub event: Option<Event>,
    pub agent: Option<AgentName>,
    pub thread: Option<ThreadId>,
    pub what: Option<String>,
    pub verdict: Option<String>,
    pub approval: Option<GateId>,
    /// Part of the address.
    pub site: Option<String>,
    pub within_seconds: Option<u64>,
    /// From this time on, in milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<u64>,
    /// Before this time, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub like: Option<Like>,
    /// Only this many of the newest.
    pub limit: Option<usize>,
}

/// Conditions as a person types them: case does not count, and a space stands for `_` and `-` too.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Like {
    /// Part of the agent's name.
    agent: String,
    /// The start of the verdict, so that `allowed` finds `allowed_as_read` and not `not_allowed`.
    verdict: String,
    /// Words that each stand somewhere in the entry.
    text: String,
}

impl Like {
    fn test(&self) -> impl Fn(&Entry) -> bool + use<> {
        let fold = |text: &str| text.trim().to_lowercase().replace(['_', '-'], " ");
        let [agent, verdict, text] = [&self.agent, &self.verdict, &self.text].map(|given| fold(given));
        let mentions = move |entry: &Entry| {
            if text.is_empty() {
                return true;
            }
            let fields = serde_json::json!(entry);
            let values = fields.as_object().into_iter().flatten().filter(|(name, _)| *name != "time");
            let all = fold(&values.filter_map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(" "));
            text.split_whitespace().all(|word| all.contains(word))
        };
        move |entry| {
            fold(entry.agent.as_ref().map_or("", AgentName::as_str)).contains(&agent)
                && fold(&entry.verdict).starts_with(&verdict)
                && mentions(entry)
        }
    }
}

fn time_at(millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis.min(MAX_TIME))
}

impl Query {
    fn since(&self) -> Option<SystemTime> {
        let within = self
            .within_seconds
            .and_then(|seconds| SystemTime::now().checked_sub(Duration::from_secs(seconds)));
        within.max(self.from.map(time_at))
    }

    fn max_results(&self) -> usize {
        self.limit.unwrap_or(usize::MAX).min(Audit::MAX_RESULTS)
    }

    fn test(&self) -> impl Fn(&Entry) -> bool {
        let since = self.since().map(timestamp).unwrap_or_default();
        let (until, like) = (self.until.map(time_at).map(timestamp), self.like.as_ref().map(Like::test));
        move |entry| {
            entry.time >= since
                && until.as_ref().is_none_or(|until| entry.time < *until)
                && self.event.is_none_or(|event| event == entry.event)
                && (self.agent.is_none() || self.agent == entry.agent)
                && (self.thread.is_none() || self.thread == entry.thread)
                && (self.approval.is_none() || self.approval == entry.approval)
                && self.what.as_ref().is_none_or(|what| *what == entry.what)
                && self.verdict.as_ref().is_none_or(|verdict| *verdict == entry.verdict)
                && self
                    .site
                    .as_ref()
                    .is_none_or(|site| entry.url.as_ref().is_some_and(|url| url.contains(site)))
                && like.as_ref().is_none_or(|like| like(entry))
        }
    }
}

pub(super) async fn find_shared(shared: &AuditStream, query: &Query) -> io::Result<Vec<Entry>> {
    /// Within what the command line waits for an answer.
    const SEARCH_TIMEOUT: Duration = Duration::from_secs(40);
    /// Each node's batches are in order, but not those of different nodes.
    const OVERLAP: usize = 32;
    let (meets, mut found, mut spare) = (query.test(), Vec::new(), OVERLAP);
    let reading = shared.read_back(query.since(), |lines| {
        let entries =
            lines.split(|&byte| byte == b'\n').rev().filter_map(|line| serde_json::from_slice(line).ok());
        found.extend(entries.filter(&meets));
        spare -= usize::from(found.len() >= query.max_results());
        spare > 0
    });
    let too_long = |_| io::Error::other("the search takes too long; narrow it with --since");
    tokio::time::timeout(SEARCH_TIMEOUT, reading).await.map_err(too_long)?.map_err(io::Error::other)?;
    found.reverse();
    found.sort_by(|a: &Entry, b| a.time.cmp(&b.time));
    Ok(found.split_off(found.len().saturating_sub(query.max_results())))
}

pub(super) fn find(folder: &Path, query: &Query) -> io::Result<Vec<Entry>> {
    let (meets, limit) = (query.test(), query.max_results());
    let (mut found, since) = (VecDeque::new(), query.since());
    for (_, path) in segments::numbered(folder).into_iter().rev() {
        let room = limit - found.len();
        if room == 0 {
            break;
        }
        let Some(file) = if_there(File::open(path))? else { break };
        // It and those before it were last written before the time that is asked for. A file's clock is coarse.
        if since > Some(file.metadata()?.modified()? + Duration::from_secs(2)) {
            break;
        }
        let mut newest = VecDeque::new();
        for line in BufReader::new(file).split(b'\n') {
            // A crash can leave half a line.
            newest.extend(serde_json::from_slice(&line?).ok().filter(&meets));
            if newest.len() > room {
                newest.pop_front();
            }
        }
        newest.append(&mut found);
        found = newest;
    }
    Ok(found.into())
}
