//! Support for the end-to-end tests, which drive the built binary with a real MCP client and a real
//! browser. A page test starts like this:
//!
//! ```text
//! let agent = Tester::start().await;
//! let page = agent.goto(r#"<button onclick="report('saved')">Save</button>"#).await;
//! agent.click(&page.ref_of(r#"button "Save""#)).await.ok();
//! agent.site.expect(&["saved"]).await;
//! ```

mod agent;
mod api;
mod chaos;
mod cluster;
mod cluster_chaos;
mod daemon;
mod databases;
mod desktop;
mod example;
mod model;
mod operator;
mod payers;
mod pdf;
mod person;
mod port;
mod processes;
mod prompted;
mod reply;
mod shop;
mod site;
mod todomvc;

use std::ops::Deref;
use std::panic::Location;
use std::time::Duration;

pub use agent::{Agent, Revision};
pub use api::{Api, ThreadApi};
pub use chaos::{Aftermath, Chaos, Recovery, Victim};
pub use cluster::Nats;
pub use daemon::{Credential, Daemon, Finished, http_client, kill};
pub use databases::{Database, Engine};
pub use desktop::Desktop;
pub use example::ExampleShop;
pub use model::{Model, Move};
pub use payers::Payments;
pub use pdf::pdf_of_pages;
pub use person::{LIVE_PAGE, MIDDLE, Person};
pub use port::ReservedPort;
pub use processes::{Process, full_browser};
pub use prompted::Prompted;
pub use reply::Reply;
pub use shop::Shop;
pub use site::{Seen, Site, socket_server};
pub use todomvc::{Edit, serve_todomvc};

/// What `npm ci` has installed.
pub const NODE_MODULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../node_modules");

/// Grants under which nothing on the test site asks.
pub const LOCAL: &[&str] = &["--test-site", "local"];

/// Grants under which the test site is like any site of the operator's: consequential actions ask.
pub const GRANTED: &[&str] = &["--site", "local"];

/// A setting under which the names that are reserved for examples lead to loopback, and pass for public.
pub const PUBLIC_NAMES: (&str, &str) = (
    "browser.args",
    r#"["--host-resolver-rules=MAP *.example.com 127.0.0.1, MAP *.example.net 127.0.0.1, MAP *.example.org 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]"#,
);

/// Only a test that fails waits this long, so it can be generous to a busy machine.
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Asks until the answer is yes. `what` says what was waited for, should it never be.
#[track_caller]
pub fn eventually(what: &str, holds: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    let place = Location::caller();
    async move { assert!(comes_true(holds).await, "this never happened: {what} ({place})") }
}

/// Asks until the answer is yes, and says whether it came to that.
async fn comes_true(mut holds: impl AsyncFnMut() -> bool) -> bool {
    let asking = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(WAIT_TIMEOUT, asking).await.is_ok()
}

/// One agent with [`LOCAL`] grants on a daemon of its own.
pub struct Tester {
    agent: Agent,
    pub daemon: Daemon,
}

impl Tester {
    pub async fn start() -> Self {
        let daemon = Daemon::start().await;
        Self { agent: daemon.agent("ada", LOCAL).await, daemon }
    }
}

impl Deref for Tester {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}
