//! What every command that talks to the daemon needs: finding or starting it, its API, a thread's
//! MCP endpoint, and printing what they say.

pub mod home;
pub mod launch;
pub mod output;
mod thread;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Client, Method, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tabherd_protocol::api::{Health, Refusal};

pub use self::thread::{Endpoint, HeldThread};
use crate::home::{Announcement, Home};

/// Longer than any call, and than anything else that the daemon waits for.
pub const ANSWER_DEADLINE: Duration = Duration::from_secs(55);
/// A daemon that is starting or stopping is done well within this.
const SETTLE_DEADLINE: Duration = Duration::from_secs(20);
/// Only those two brief states are polled.
const POLL_EVERY: Duration = Duration::from_millis(5);

/// The operator's API of the daemon that runs on one state folder.
pub struct Operator {
    http: Client,
    key: SecretString,
    pub daemon: Announcement,
}

impl Operator {
    /// `None` if no daemon runs. One that is starting or stopping is waited for.
    pub async fn find(home: &Home) -> Result<Option<Self>> {
        let settled = async {
            while home.is_locked() {
                if let Some(daemon) = home.announcement() {
                    let http = http_client(&daemon.url)?;
                    if is_answering(&http, &daemon).await {
                        return Ok(Some(Self { http, key: home.operator_key()?, daemon }));
                    }
                }
                tokio::time::sleep(POLL_EVERY).await;
            }
            Ok(None)
        };
        tokio::time::timeout(SETTLE_DEADLINE, settled).await.map_err(|_| {
            let pid = home.announcement().map(|daemon| format!(" (pid {})", daemon.pid)).unwrap_or_default();
            anyhow!(
                "the daemon{pid} holds {} but does not answer; its log is in logs/ there",
                home.path().display()
            )
        })?
    }

    /// Starts a daemon if none runs.
    pub async fn connect(home: &Home) -> Result<Self> {
        match Self::find(home).await? {
            Some(operator) => Ok(operator),
            None => launch::find_or_start(home).await,
        }
    }

    /// Asks the daemon to stop, and waits until it has.
    pub async fn stop(self, home: &Home) -> Result<()> {
        self.post::<()>("/stop", &()).await?;
        let gone = async {
            // Another process's announcement means that a client has started a new one already.
            while home.is_locked() && home.announcement().is_none_or(|daemon| daemon == self.daemon) {
                tokio::time::sleep(POLL_EVERY).await;
            }
        };
        let stopped = tokio::time::timeout(SETTLE_DEADLINE, gone).await;
        stopped.map_err(|_| {
            anyhow!("the daemon (pid {}) was asked to stop and is still running", self.daemon.pid)
        })
    }

    /// `path` follows `/api`.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        answer(self.request(Method::GET, path)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        answer(self.request(Method::POST, path).json(body)).await
    }

    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        answer(self.request(Method::DELETE, path)).await
    }

    pub async fn download(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.request(Method::GET, path).send().await?.error_for_status()?.bytes().await?.into())
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}/api{path}", self.daemon.url);
        self.http.request(method, url).bearer_auth(self.key.expose_secret()).timeout(ANSWER_DEADLINE)
    }
}

/// Asked before any key is sent, since a killed daemon's port may be another program's by now.
async fn is_answering(http: &Client, daemon: &Announcement) -> bool {
    // Whatever its status: a node that is cut off can still say so, and be stopped.
    let health = async { http.get(format!("{}/healthz", daemon.url)).send().await?.json::<Health>().await };
    health.await.is_ok_and(|health| health.pid == daemon.pid)
}

fn http_client(url: &str) -> Result<Client> {
    let builder =
        Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(Duration::from_secs(5));
    // Loading the system's root certificates takes longer than the rest of a start. And a proxy
    // from the environment would be sent the token in the clear.
    let builder = if url.starts_with("https:") { builder } else { builder.no_proxy().tls_certs_only([]) };
    builder.build().context("cannot set up an HTTP client")
}

async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let response = request.send().await.context("the daemon did not answer")?;
    if !response.status().is_success() {
        bail!(refusal(response).await);
    }
    response.json().await.context("the daemon's answer cannot be read; is it another version of Tabherd?")
}

async fn refusal(response: Response) -> String {
    let status = response.status();
    let text = response.text().await.unwrap_or_default();
    match serde_json::from_str::<Refusal>(&text) {
        Ok(refusal) => refusal.error,
        Err(_) => format!("HTTP {status}: {}", tabherd_config::text::excerpt(&text, 300)),
    }
}
