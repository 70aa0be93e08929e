//! Follows the response headers that change cookies and storage: `Set-Cookie` and `Clear-Site-Data`.
//!
//! The browser reports them without their address, and the renderer reports the request. Either may come first.

use std::collections::{HashMap, VecDeque};

use serde::Deserialize;
use tabherd_config::Origin;

use crate::browser::state::Partition;
use crate::browser::{Shared, StorageKey};

/// How many of its latest requests a page can match headers to.
const MAX_REQUESTS: usize = 2000;

/// A response's headers as they came, which only `responseReceivedExtraInfo` has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RawHeaders {
    request_id: String,
    headers: HashMap<String, String>,
    cookie_partition_key: Option<Partition>,
}

#[derive(Default)]
struct StorageHeaders {
    set_cookie: Option<String>,
    clears_storage: bool,
    partition: Option<Partition>,
}

/// One request with its redirects.
#[derive(Default)]
struct Exchange {
    /// The origin of each hop, and how many of them have had their headers.
    hops: Vec<Origin>,
    matched: usize,
    /// Headers that are ahead of their hop.
    waiting: VecDeque<StorageHeaders>,
    /// No hop will follow, so further headers are the last one's, as after a request for a password.
    is_answered: bool,
}

impl Exchange {
    fn take_matches(&mut self) -> Vec<(Origin, StorageHeaders)> {
        let mut matches = Vec::new();
        while let Some(origin) = self.hops.get(self.matched).or(self.hops.last().filter(|_| self.is_answered))
            && let Some(headers) = self.waiting.pop_front()
        {
            matches.push((origin.clone(), headers));
            self.matched += 1;
        }
        matches
    }
}

#[derive(Default)]
pub struct Exchanges {
    by_request: HashMap<String, Exchange>,
    oldest_first: VecDeque<String>,
}

impl Exchanges {
    fn entry(&mut self, request: &str) -> &mut Exchange {
        if !self.by_request.contains_key(request) {
            if self.oldest_first.len() == MAX_REQUESTS {
                self.oldest_first.pop_front().and_then(|oldest| self.by_request.remove(&oldest));
            }
            self.oldest_first.push_back(request.to_owned());
        }
        self.by_request.entry(request.to_owned()).or_default()
    }
}

impl Shared {
    /// Takes in that `request` has been sent or redirected to `origin`.
    pub(crate) fn on_hop(&self, request: &str, origin: Origin) {
        self.update_exchange(request, |exchange| exchange.hops.push(origin));
    }

    pub(crate) fn on_last_hop(&self, request: &str) {
        self.update_exchange(request, |exchange| exchange.is_answered = true);
    }

    pub(crate) fn on_headers(&self, RawHeaders { request_id, headers, cookie_partition_key }: RawHeaders) {
        let header = |name: &str| Some(headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name))?.1);
        let (set_cookie, clears) = (header("set-cookie").cloned(), header("clear-site-data"));
        if clears.is_some() || set_cookie.is_some() {
            self.changes().mark_cookies();
        }
        set_cookie.iter().for_each(|lines| self.state().request_log.set_cookies(&request_id, lines));
        let clears_storage =
            clears.is_some_and(|types| types.contains("\"storage\"") || types.contains("\"*\""));
        let headers = StorageHeaders { set_cookie, clears_storage, partition: cookie_partition_key };
        self.update_exchange(&request_id, |exchange| exchange.waiting.push_back(headers));
    }

    fn update_exchange(&self, request: &str, change: impl FnOnce(&mut Exchange)) {
        let matches = {
            let mut state = self.state();
            let exchange = state.storage.exchanges.entry(request);
            change(exchange);
            exchange.take_matches()
        };
        for (origin, headers) in matches {
            self.apply_headers(request, origin, headers);
        }
    }

    fn apply_headers(&self, request: &str, origin: Origin, headers: StorageHeaders) {
        let StorageHeaders { set_cookie, clears_storage, partition } = headers;
        if set_cookie.is_none() && !clears_storage {
            return;
        }
        // Under another site, a response reaches only what is kept apart for that site.
        let top = partition.filter(|it| it.has_cross_site_ancestor);
        let key = match top.and_then(|it| Origin::of_address(&it.top_level_site)) {
            Some(top) => StorageKey::partitioned(origin.clone(), &top),
            None => origin.clone().into(),
        };
        for line in set_cookie.iter().filter(|_| key.top_site.is_none()).flat_map(|lines| lines.lines()) {
            self.changes().note_set_cookie(origin.clone(), line.to_owned());
        }
        // The browser heeds only a secure origin.
        if clears_storage && (origin.is_https() || origin.is_loopback()) {
            self.state().network.note_cleared(request, key.clone());
            self.on_clear_site_data(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_go_to_their_hop_in_whichever_order_they_come() {
        // A hop is its host, `h` is a response's headers, and `.` the final answer.
        for (events, hosts) in
            [("ahbh.", "ab"), ("hahb.", "ab"), ("hhab.", "ab"), ("ab.hh", "ab"), ("ahh.", "aa")]
        {
            let (mut exchange, mut found) = (Exchange::default(), String::new());
            for event in events.chars() {
                match event {
                    'h' => exchange.waiting.push_back(StorageHeaders::default()),
                    '.' => exchange.is_answered = true,
                    host => exchange.hops.push(format!("https://{host}").parse().unwrap()),
                }
                found.extend(exchange.take_matches().iter().map(|(origin, _)| origin.host().to_string()));
            }
            assert_eq!(found, hosts, "{events}");
        }
    }
}
