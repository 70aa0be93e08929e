//! Whether a name leads off the public internet.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tabherd_config::{Origin, Resolved, is_private_address};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};
use url::Host;

/// About as long as the browser keeps its own answer.
const CACHE_TTL: Duration = Duration::from_secs(60);
/// How long a navigation waits for a look-up. Behind a proxy the resolver may never answer at all.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
/// For a request of our own, which cannot be sent without the answer.
const OWN_REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CACHED: usize = 1024;
/// Each look-up holds a thread that cannot be interrupted.
const MAX_CONCURRENT: usize = 32;

type LookUp = dyn Fn(String) -> BoxFuture<'static, Vec<IpAddr>> + Send + Sync;
type Answer = Shared<BoxFuture<'static, Option<Resolved>>>;

#[derive(Clone)]
pub struct Dns {
    look_up: Arc<LookUp>,
    answers: Arc<Mutex<HashMap<String, (Instant, Answer)>>>,
}

impl Dns {
    /// Asks the system's resolver, as the browser does.
    pub fn system() -> Self {
        let threads = Arc::new(Semaphore::new(MAX_CONCURRENT));
        Self::with(move |name| {
            let threads = threads.clone();
            async move {
                let permit = threads.acquire_owned().await;
                let found = tokio::task::spawn_blocking(move || {
                    let _permit = permit;
                    (name, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect()
                });
                found.await.unwrap_or_default()
            }
            .boxed()
        })
    }

    fn with(look_up: impl Fn(String) -> BoxFuture<'static, Vec<IpAddr>> + Send + Sync + 'static) -> Self {
        Self { look_up: Arc::new(look_up), answers: Arc::default() }
    }

    /// Private if any of its addresses is. `None` if the resolver has not answered in time; a late answer serves the next caller.
    pub async fn resolve(&self, name: &str) -> Option<Resolved> {
        let (asked, answer) = self.answer(name);
        timeout_at(asked + LOOKUP_TIMEOUT, answer).await.ok().flatten()
    }

    /// Where `origin` leads at this moment, for a caller that will connect to just those addresses. `None` if the
    /// resolver has not answered in time.
    pub async fn addresses(&self, origin: &Origin) -> Option<Vec<IpAddr>> {
        match origin.host() {
            Host::Ipv4(address) => Some(vec![(*address).into()]),
            Host::Ipv6(address) => Some(vec![(*address).into()]),
            // As in browsers, no resolver has a say in these.
            Host::Domain(_) if origin.is_loopback() => {
                Some(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
            }
            Host::Domain(name) => within(OWN_REQUEST_TIMEOUT, (self.look_up)(name.clone())).await,
        }
    }

    fn answer(&self, name: &str) -> (Instant, Answer) {
        let mut answers = self.answers.lock();
        if let Some(cached) = answers.get(name).filter(|(asked, _)| asked.elapsed() < CACHE_TTL) {
            return cached.clone();
        }
        if answers.len() >= MAX_CACHED {
            let oldest = answers.iter().min_by_key(|(_, (asked, _))| *asked).map(|(name, _)| name.clone());
            answers.remove(&oldest.unwrap_or_default());
        }
        // A task, so that a caller who gives up leaves no half-made answer to run out of time.
        let (asked, addresses) = (Instant::now(), (self.look_up)(name.to_owned()));
        let task = tokio::spawn(async move {
            let is_private = within(CACHE_TTL, addresses).await?.into_iter().any(is_private_address);
            Some(if is_private { Resolved::Private } else { Resolved::Public })
        });
        let answer = task.map(|ended| ended.ok().flatten()).boxed().shared();
        answers.insert(name.to_owned(), (asked, answer.clone()));
        (asked, answer)
    }
}

/// `None` if it takes longer, or fails late, which is the resolver's own time-out.
async fn within(limit: Duration, look_up: BoxFuture<'static, Vec<IpAddr>>) -> Option<Vec<IpAddr>> {
    let asked = Instant::now();
    let found = timeout(limit, look_up).await.ok();
    found.filter(|addresses| !addresses.is_empty() || asked.elapsed() < LOOKUP_TIMEOUT)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// Each name is the list of its own addresses.
    fn fake() -> (Dns, Arc<AtomicUsize>) {
        let asked = Arc::new(AtomicUsize::new(0));
        let count = asked.clone();
        let dns = Dns::with(move |name| {
            count.fetch_add(1, Ordering::SeqCst);
            if name == "silent" {
                return std::future::pending().boxed();
            }
            std::future::ready(name.split(' ').flat_map(str::parse).collect()).boxed()
        });
        (dns, asked)
    }

    #[tokio::test(start_paused = true)]
    async fn one_private_address_makes_a_name_private() {
        let (dns, _) = fake();
        assert_eq!(dns.resolve("203.0.113.7 10.0.0.1").await, Some(Resolved::Private));
        assert_eq!(dns.resolve("silent").await, None);
        for name in ["203.0.113.7", "unknown"] {
            assert_eq!(dns.resolve(name).await, Some(Resolved::Public), "{name}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn answers_are_shared_expire_and_are_bounded() {
        let (dns, asked) = fake();
        tokio::join!(dns.resolve("silent"), dns.resolve("silent"));
        assert_eq!(asked.load(Ordering::SeqCst), 1);
        tokio::time::advance(CACHE_TTL).await;
        dns.resolve("silent").await;
        assert_eq!(asked.load(Ordering::SeqCst), 2);
        for number in 0..MAX_CACHED + 10 {
            dns.resolve(&number.to_string()).await;
        }
        assert_eq!(dns.answers.lock().len(), MAX_CACHED);
    }
}
