//! One thread, reached through the official MCP client. Each action is one tool call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, ClientConfig, ElicitRequestParams, ElicitResult, ProgressNotificationParam,
    ProtocolVersion,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientHandler, ErrorData, Peer, RoleClient};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{Credential, Daemon, Prompted, Reply, Site, WAIT_TIMEOUT, comes_true, http_client};

/// How long Tabherd lets a reply wait for the frames of its page.
const FRAME_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Revision {
    June2025,
    #[default]
    November2025,
    July2026,
}

impl Revision {
    pub const ALL: [Self; 3] = [Self::June2025, Self::November2025, Self::July2026];

    pub fn version(self) -> ProtocolVersion {
        match self {
            Self::June2025 => ProtocolVersion::V_2025_06_18,
            Self::November2025 => ProtocolVersion::V_2025_11_25,
            Self::July2026 => ProtocolVersion::V_2026_07_28,
        }
    }
}

struct Listener {
    revision: Revision,
    list_changes: Arc<AtomicUsize>,
    progress: Mutex<Vec<String>>,
    person: Option<Prompted>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default().with_protocol_version(self.revision.version());
        config.capabilities.elicitation = self.person.is_some().then(Default::default);
        config
    }

    async fn create_elicitation(
        &self,
        prompt: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(self.person.as_ref().expect("only a client that offers prompts gets one").is_shown(&prompt))
    }

    async fn on_progress(&self, news: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.progress.lock().extend(news.message);
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changes.fetch_add(1, Ordering::Relaxed);
    }
}

pub struct Agent {
    client: RunningService<RoleClient, Listener>,
    pub site: Site,
    /// Of an agent over HTTP.
    pub credential: Option<Credential>,
    /// The process of an agent over stdio.
    pub bridge: Option<u32>,
}

impl Agent {
    pub async fn over_http(daemon: &Daemon, credential: Credential, revision: Revision) -> Self {
        Self::over_http_with(daemon, credential, revision, None).await
    }

    pub async fn over_http_with(
        daemon: &Daemon,
        credential: Credential,
        revision: Revision,
        person: Option<Prompted>,
    ) -> Self {
        let config =
            StreamableHttpClientTransportConfig::with_uri(&*credential.url).auth_header(&credential.token);
        let transport = StreamableHttpClientTransport::with_client(http_client(), config);
        Self { credential: Some(credential), ..Self::over(daemon, transport, revision, person).await }
    }

    pub async fn over_stdio(daemon: &Daemon, command: Command, revision: Revision) -> Self {
        Self::over_stdio_with(daemon, command, revision, None).await
    }

    pub async fn over_stdio_with(
        daemon: &Daemon,
        command: Command,
        revision: Revision,
        person: Option<Prompted>,
    ) -> Self {
        let transport = TokioChildProcess::new(command).unwrap();
        Self { bridge: transport.id(), ..Self::over(daemon, transport, revision, person).await }
    }

    async fn over<E, A>(
        daemon: &Daemon,
        transport: impl IntoTransport<RoleClient, E, A>,
        revision: Revision,
        person: Option<Prompted>,
    ) -> Self
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let lifecycle = match revision {
            Revision::July2026 => {
                ClientLifecycleMode::Discover { preferred_versions: vec![revision.version()] }
            }
            _ => ClientLifecycleMode::Initialize,
        };
        let connecting =
            Listener { revision, list_changes: Arc::default(), progress: Mutex::default(), person }
                .serve_with_lifecycle(transport, lifecycle);
        let client =
            tokio::time::timeout(WAIT_TIMEOUT, connecting).await.expect("the server answers").unwrap();
        Self { client, site: daemon.site.clone(), credential: None, bridge: None }
    }

    /// The client itself, for tests of the protocol.
    pub fn peer(&self) -> &Peer<RoleClient> {
        self.client.peer()
    }

    /// Ends the connection as a client that exits does.
    pub async fn close(self) {
        self.client.cancel().await.unwrap();
    }

    /// How often it was told, without having subscribed, that its tool list changed.
    pub fn list_changes(&self) -> usize {
        self.client.service().list_changes.load(Ordering::Relaxed)
    }

    /// The messages of the progress notifications so far.
    pub fn progress(&self) -> Vec<String> {
        self.client.service().progress.lock().clone()
    }

    pub fn instructions(&self) -> String {
        self.peer().peer_info().and_then(|server| server.instructions.clone()).unwrap_or_default()
    }

    pub async fn tool_names(&self) -> Vec<String> {
        self.peer().list_all_tools().await.unwrap().into_iter().map(|tool| tool.name.into_owned()).collect()
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.try_call(tool, arguments).await.unwrap_or_else(|error| panic!("{tool}: {error}"))
    }

    /// For when the daemon may not be there to answer.
    pub async fn try_call(&self, tool: &str, arguments: Value) -> Result<Reply, rmcp::ServiceError> {
        let Value::Object(arguments) = arguments else { panic!("arguments are an object") };
        let calling =
            self.client.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let result = tokio::time::timeout(WAIT_TIMEOUT, calling)
            .await
            .unwrap_or_else(|_| panic!("{tool} never answered"));
        result.map(Reply::of)
    }

    /// Puts `html` on the site as a new page, and opens it, which must succeed.
    pub async fn goto(&self, html: &str) -> Reply {
        self.navigate(&self.site.page(html)).await.ok()
    }

    pub async fn navigate(&self, url: &str) -> Reply {
        self.call("browser_navigate", json!({"url": url})).await
    }

    pub async fn snapshot(&self) -> Reply {
        self.call("browser_snapshot", json!({})).await
    }

    /// The first reply that shows `text`, of `reply` and the snapshots after it.
    pub async fn until_shown(&self, mut reply: Reply, text: &str) -> Reply {
        if !reply.text.contains(text) {
            comes_true(async || {
                reply = self.snapshot().await;
                reply.text.contains(text)
            })
            .await;
        }
        reply.shows(text)
    }

    /// The reply to `call`, which must show `texts` from its page's frames. If it has waited for them as long as
    /// a reply may, a snapshot that shows them takes its place.
    pub async fn with_frames(&self, call: impl Future<Output = Reply>, texts: &[&str]) -> Reply {
        let started = Instant::now();
        let mut reply = call.await.ok();
        let has_given_up = started.elapsed() >= FRAME_TIMEOUT;
        for text in texts {
            reply = if has_given_up { self.until_shown(reply, text).await } else { reply.shows(text) };
        }
        reply
    }

    pub async fn click(&self, target: &str) -> Reply {
        self.call("browser_click", json!({"ref": target})).await
    }

    pub async fn fill(&self, target: &str, text: &str) -> Reply {
        self.call("browser_fill", json!({"ref": target, "text": text})).await
    }

    pub async fn press(&self, key: &str) -> Reply {
        self.call("browser_press", json!({"key": key})).await
    }
}
