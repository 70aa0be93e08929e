//! A client of the operator's API, which finds or starts the daemon.

use std::fs::TryLockError;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Client, Method, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tabherd_protocol::api::Health;

use crate::home::{self, DaemonInfo, Home};
use crate::http::{REQUEST_TIMEOUT, http_client, refusal};
use crate::launch::launch;

/// The wait for a daemon that is starting or stopping.
const START_STOP_TIMEOUT: Duration = Duration::from_secs(20);
/// How often such a daemon is polled. Both states are brief.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The operator's API of the daemon that runs on one state folder.
pub struct Operator {
    pub(crate) http: Client,
    key: SecretString,
    pub daemon: DaemonInfo,
}

impl Operator {
    /// Connects to the running daemon, if there is one. One that is starting or stopping is waited for.
    pub async fn find(home: &Home) -> Result<Option<Self>> {
        let settled = async {
            while home.is_locked() {
                if let Some(daemon) = home.daemon_info() {
                    let http = http_client(&daemon.url)?;
                    if is_answering(&http, &daemon).await {
                        return Ok(Some(Self { http, key: home.operator_key()?, daemon }));
                    }
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            Ok(None)
        };
        tokio::time::timeout(START_STOP_TIMEOUT, settled).await.map_err(|_| {
            let pid = home.daemon_info().map(|daemon| format!(" (pid {})", daemon.pid)).unwrap_or_default();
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
            None => find_or_start(home).await,
        }
    }

    /// Asks the daemon to stop, and waits until it has.
    pub async fn stop(self, home: &Home) -> Result<()> {
        self.post::<()>("/stop", &()).await?;
        let gone = async {
            // Another process's `daemon.json` means that a client has started a new one already.
            while home.is_locked() && home.daemon_info().is_none_or(|daemon| daemon == self.daemon) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        let stopped = tokio::time::timeout(START_STOP_TIMEOUT, gone).await;
        stopped.map_err(|_| {
            anyhow!("the daemon (pid {}) was asked to stop and is still running", self.daemon.pid)
        })
    }

    /// Sends a GET. Here and below, `path` is what follows `/api`.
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
        self.http.request(method, url).bearer_auth(self.key.expose_secret()).timeout(REQUEST_TIMEOUT)
    }
}

/// Starts a daemon under a lock, so that of many clients at once one starts it and the rest find it.
async fn find_or_start(home: &Home) -> Result<Operator> {
    home.prepare()?;
    let started = tokio::time::timeout(START_STOP_TIMEOUT, async {
        let turn = home.open_lock("start.lock")?;
        while let Err(TryLockError::WouldBlock) = turn.try_lock() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        if let Some(operator) = Operator::find(home).await? {
            return Ok(operator);
        }
        // It also fails if `tabherd serve` has just taken the folder, and that daemon will do.
        let launched = launch(home).await;
        match Operator::find(home).await? {
            Some(operator) => Ok(operator),
            None => launched
                .and_then(|()| bail!("the daemon exited at once; see {}", home.join(home::LOGS).display())),
        }
    });
    started.await.with_context(|| {
        format!("the daemon did not start in time; see {}", home.join(home::LOGS).display())
    })?
}

/// Whether that daemon answers. It is asked before any key is sent, since a killed daemon's port may be
/// another program's by now.
async fn is_answering(http: &Client, daemon: &DaemonInfo) -> bool {
    // Whatever its status: a node that is cut off can still say so, and be stopped.
    let health = async { http.get(format!("{}/healthz", daemon.url)).send().await?.json::<Health>().await };
    health.await.is_ok_and(|health| health.pid == daemon.pid)
}

pub(crate) async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let response = request.send().await.context("the daemon did not answer")?;
    if !response.status().is_success() {
        bail!(refusal(response).await);
    }
    response.json().await.context("the daemon's answer cannot be read; is it another version of Tabherd?")
}
