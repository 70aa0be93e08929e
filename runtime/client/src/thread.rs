//! Acting as one thread: by a token that this process was given, or one that it holds itself.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, RequestBuilder, StatusCode, Upgraded, header};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tabherd_config::{ErrorCode, ProcessLock, ToolError};
use tabherd_protocol::api::runs::RunFile;
use tabherd_protocol::api::threads::{Credential, NewThread};
use tabherd_protocol::mcp::PIPE_PROTOCOL;
use tokio::time::Instant;
use url::Url;

use crate::home::Home;
use crate::http::{REQUEST_TIMEOUT, http_client, refusal};
use crate::operator::{Operator, answer};

/// How long a daemon that someone else restarts is waited for.
const RESTART_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);
/// The backoff while no daemon runs: a restart is noticed soon, and days of waiting cost next to nothing.
const MIN_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(2);

/// A thread that ends with this process, however the process ends.
pub struct HeldThread {
    pub credential: Credential,
    home: Home,
    holder: ProcessLock,
    _lock: File,
}

impl HeldThread {
    pub async fn start(home: &Home, new: NewThread) -> Result<Self> {
        let operator = Operator::connect(home).await?;
        let (holder, lock) = ProcessLock::acquire(home.path()).context("cannot write to the state folder")?;
        let created = operator.post("/tokens", &NewThread { holder: Some(holder), ..new }).await;
        let credential = created.inspect_err(|_| holder.remove(home.path()))?;
        Ok(Self { credential, home: home.clone(), holder, _lock: lock })
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint { token: self.credential.token.clone(), location: Location::Home(self.home.clone()) }
    }

    /// Ends it now. Should that fail, the daemon ends it on finding the holder gone.
    pub async fn end(self) {
        self.holder.remove(self.home.path());
        if let Ok(Some(operator)) = Operator::find(&self.home).await {
            let _ = operator.delete::<()>(&format!("/tokens/{}", self.credential.id)).await;
        }
    }
}

pub struct Endpoint {
    token: SecretString,
    location: Location,
}

enum Location {
    /// The daemon of this state folder, which is started again if need be.
    Home(Home),
    Elsewhere(Url),
}

impl Endpoint {
    /// The thread in `TABHERD_TOKEN`, at `TABHERD_URL` or else on this state folder.
    pub fn from_environment(home: &Home) -> Result<Option<Self>> {
        let variable = |name| {
            std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let Some(token) = variable("TABHERD_TOKEN") else { return Ok(None) };
        let own = home.daemon_info().map(|daemon| format!("{}/mcp", daemon.url));
        let location = match variable("TABHERD_URL").filter(|url| Some(url) != own.as_ref()) {
            None => Location::Home(home.clone()),
            Some(text) => {
                let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let mut url =
                    url.context("TABHERD_URL is not an address such as http://127.0.0.1:7420/mcp")?;
                if url.path() == "/" {
                    url.set_path("/mcp");
                }
                Location::Elsewhere(url)
            }
        };
        Ok(Some(Self { token: token.into(), location }))
    }

    async fn locate(&self) -> Result<(Client, String)> {
        match &self.location {
            Location::Home(home) => Operator::connect(home).await.map(mcp_of),
            Location::Elsewhere(url) => Ok((http_client(url.as_str())?, url.to_string())),
        }
    }

    fn authorized(&self, request: RequestBuilder) -> RequestBuilder {
        request.bearer_auth(self.token.expose_secret())
    }

    /// Sends one JSON-RPC request, once.
    pub async fn post(&self, message: &Value) -> Result<Value> {
        let (http, url) = self.locate().await?;
        let response =
            match self.authorized(http.post(&url)).json(message).timeout(REQUEST_TIMEOUT).send().await {
                Ok(response) => response,
                Err(error) if error.is_connect() || error.is_builder() => {
                    return Err(error).context(format!("cannot reach {url}"));
                }
                Err(_) => bail!(Self::lost_call()),
            };
        if !response.status().is_success() {
            bail!(refusal(response).await);
        }
        response.json().await.map_err(|_| Self::lost_call().into())
    }

    /// Sends files to the thread, and gives the names that it has them under.
    pub async fn put_files(&self, paths: &[PathBuf]) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for path in paths {
            let file =
                self.put_file(path).await.with_context(|| format!("cannot send {}", path.display()))?;
            ensure!(!names.contains(&file.name), "two of the files are named {}; rename one", file.name);
            names.push(file.name);
        }
        Ok(names)
    }

    async fn put_file(&self, path: &Path) -> Result<RunFile> {
        let size = tokio::fs::metadata(path).await?.len();
        ensure!(size <= RunFile::MAX_BYTES, "it is over {} MiB", RunFile::MAX_BYTES >> 20);
        let (bytes, (http, mcp)) = (tokio::fs::read(path).await?, self.locate().await?);
        let url = Url::parse(&mcp)?
            .join(&RunFile::url_of(&path.file_name().unwrap_or_default().to_string_lossy()))?;
        answer(self.authorized(http.put(url)).body(bytes).timeout(REQUEST_TIMEOUT)).await
    }

    pub fn lost_call() -> ToolError {
        let fact = "The connection to Tabherd broke during the call, which will not be sent again";
        ErrorCode::OutcomeUnknown
            .because(format!("{fact}. Check whether it took effect before repeating it."))
    }

    /// A connection that carries lines of JSON-RPC. Opening one has no effect, so it is retried.
    pub async fn open_pipe(&self) -> Result<Upgraded, ToolError> {
        let give_up = Instant::now() + RESTART_TIMEOUT;
        loop {
            let (http, url) = self.locate().await.map_err(|error| not_done(format!("{error:#}")))?;
            let cause = match self.upgrade(&http, &url).await {
                Ok(answer) => return answer,
                Err(cause) => cause,
            };
            if Instant::now() >= give_up {
                return Err(not_done(format!("{url} cannot be reached ({})", cause.root_cause())));
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    /// Opens a pipe once someone else has started the daemon. `None` if that refuses the token.
    pub async fn wait_for_pipe(&self) -> Option<Upgraded> {
        let mut pause = MIN_BACKOFF;
        loop {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(MAX_BACKOFF);
            let running = match &self.location {
                Location::Home(home) => Operator::find(home).await.ok().flatten().map(mcp_of),
                Location::Elsewhere(_) => self.locate().await.ok(),
            };
            let Some((http, url)) = running else { continue };
            match self.upgrade(&http, &url).await {
                Ok(Ok(pipe)) => return Some(pipe),
                Ok(Err(error)) if error.code == ErrorCode::NotAllowed => return None,
                _ => {}
            }
        }
    }

    /// Upgrades a connection to a pipe. The outer error is for no answer, and the inner for a refusal.
    async fn upgrade(&self, http: &Client, url: &str) -> Result<Result<Upgraded, ToolError>> {
        let request =
            http.get(url).header(header::CONNECTION, "upgrade").header(header::UPGRADE, PIPE_PROTOCOL);
        let response = tokio::time::timeout(RESTART_TIMEOUT, self.authorized(request).send()).await??;
        Ok(match response.status() {
            StatusCode::UNAUTHORIZED => {
                Err(ErrorCode::NotAllowed.because(format!("Tabherd refuses: {}.", refusal(response).await)))
            }
            status if status.is_success() => {
                Err(not_done(format!("{url} is not Tabherd, or a proxy drops the Upgrade header")))
            }
            status if status.is_client_error() => Err(not_done(refusal(response).await)),
            _ => Ok(response.upgrade().await?),
        })
    }
}

fn mcp_of(operator: Operator) -> (Client, String) {
    (operator.http, format!("{}/mcp", operator.daemon.url))
}

fn not_done(cause: impl std::fmt::Display) -> ToolError {
    ErrorCode::Busy.because(format!("Nothing was done: {cause}. Retry later."))
}
