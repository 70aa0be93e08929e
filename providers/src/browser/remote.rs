//! A browser that is already running and belongs to a person, reached at its debugging address.
//!
//! Only the tabs that an agent opens or borrows are ever attached to.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::target::{
    AttachToTargetParams, CreateTargetParams, GetTargetsParams, SetDiscoverTargetsParams,
};
use futures::{SinkExt, StreamExt};
use reqwest::{StatusCode, Upgraded, header};
use serde::Deserialize;
use tabherd_config::{DebugAddress, ErrorCode, ToolError, Viewport};
use tokio::io::{AsyncWriteExt, BufReader, DuplexStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use url::Url;

use super::cdp::{Connection, MAX_MESSAGE_BYTES, next_message};
use super::chromium::BLANK;
use super::page::{FirstDocument, Ownership};
use super::{BrowserContext, Chromium, Page, PageResult, RequestInterceptor};
use crate::http::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for a person to notice that Chrome asks whether to let us in.
const CONSENT_TIMEOUT: Duration = Duration::from_mins(10);
/// Where a Chrome takes connections whose debugging was turned on in `chrome://inspect`. It serves nothing else.
const CONSENT_PATH: &str = "/devtools/browser";

/// One of the person's own tabs.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UserTab {
    target_id: String,
    #[serde(rename = "type")]
    kind: String,
    pub url: String,
    pub title: String,
}

impl UserTab {
    pub fn is_still(&self, seen: &Self) -> bool {
        (&self.target_id, &self.url) == (&seen.target_id, &seen.url)
    }
}

impl Chromium {
    pub async fn connect(address: &DebugAddress) -> Result<Arc<Self>, ToolError> {
        let socket = tokio::time::timeout(CONSENT_TIMEOUT, open_socket(address)).await;
        let socket = socket.unwrap_or_else(|_| Err("it gave no answer".to_owned())).map_err(|why| {
            let advice = "Turn remote debugging on at chrome://inspect/#remote-debugging, and press Allow when the browser asks";
            ErrorCode::NavigationFailed
                .because(format!("Connecting to a browser at {address} failed: {why}. {advice}."))
        })?;
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        tokio::spawn(relay(socket, theirs));
        let (messages, commands) = tokio::io::split(ours);
        let browser = Self::with_session(Connection::over(messages, commands), None);
        browser.session.post(SetDiscoverTargetsParams::new(true));
        Ok(browser)
    }
}

/// The HTTP client makes the connection, so that TLS and TCP_NODELAY are as everywhere else.
async fn open_socket(address: &DebugAddress) -> Result<WebSocketStream<Upgraded>, String> {
    #[derive(Deserialize)]
    struct Version {
        #[serde(rename = "webSocketDebuggerUrl")]
        socket: Url,
    }
    let builder =
        reqwest::Client::builder().no_proxy().http1_only().redirect(reqwest::redirect::Policy::none());
    let builder = builder.connect_timeout(CONNECT_TIMEOUT);
    let client = crate::blocking(|| builder.build()).await.map_err(root_cause)?;
    let mut url = address.over_http();
    if !address.is_websocket() {
        url.set_path("/json/version");
        let asked = client.get(url.clone()).timeout(CONNECT_TIMEOUT).send().await.map_err(root_cause)?;
        if asked.status() == StatusCode::NOT_FOUND {
            url.set_path(CONSENT_PATH);
        } else {
            let version = asked.error_for_status().map_err(root_cause)?.json::<Version>().await;
            // Only the path: the answer must not lead to a host that nobody approved.
            url.set_path(
                version.map_err(|_| "what answers there is not a browser".to_owned())?.socket.path(),
            );
        }
    }
    let request = client.get(url).header(header::CONNECTION, "Upgrade").header(header::UPGRADE, "websocket");
    let request =
        request.header(header::SEC_WEBSOCKET_VERSION, "13").header(header::SEC_WEBSOCKET_KEY, generate_key());
    let response = request.send().await.map_err(root_cause)?;
    match response.status() {
        StatusCode::SWITCHING_PROTOCOLS => {}
        StatusCode::FORBIDDEN => return Err("it refused the connection".to_owned()),
        other => return Err(format!("it answered {other}")),
    }
    let largest = Some(MAX_MESSAGE_BYTES as usize);
    let config = WebSocketConfig::default().max_frame_size(largest).max_message_size(largest);
    Ok(WebSocketStream::from_raw_socket(
        response.upgrade().await.map_err(root_cause)?,
        Role::Client,
        Some(config),
    )
    .await)
}

/// Makes a WebSocket look like the pipe of a browser of our own.
async fn relay(socket: WebSocketStream<Upgraded>, pipe: DuplexStream) {
    let (mut to_browser, mut from_browser) = socket.split();
    let (commands, mut messages) = tokio::io::split(pipe);
    let outward = async {
        let (mut commands, mut command) = (BufReader::new(commands), Vec::new());
        while next_message(&mut commands, &mut command).await.ok()? {
            to_browser.send(Message::text(str::from_utf8(&command).ok()?)).await.ok()?;
        }
        to_browser.close().await.ok()
    };
    let inward = async {
        loop {
            if let Message::Text(text) = from_browser.next().await?.ok()? {
                messages.write_all(&[text.as_bytes(), b"\0"].concat()).await.ok()?;
            }
        }
    };
    let _ended: Option<()> = tokio::select! { ended = outward => ended, ended = inward => ended };
}

impl BrowserContext {
    /// Opens a new tab behind the person's own.
    pub(super) async fn visit(
        self: &Arc<Self>,
        interceptor: Arc<dyn RequestInterceptor>,
        viewport: Viewport,
    ) -> PageResult<Page> {
        let create = CreateTargetParams { background: Some(true), ..CreateTargetParams::new(BLANK) };
        let created = self.browser.or_kill_if_frozen(self.browser.session.send(create)).await?;
        self.enter(created.target_id.into(), Ownership::Guest, interceptor, viewport).await
    }

    /// The web pages that the person has open, and no agent on this connection has.
    pub async fn user_tabs(&self) -> PageResult<Vec<UserTab>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Listed {
            target_infos: Vec<UserTab>,
        }
        let list = self.browser.session.send_for(GetTargetsParams::default());
        let Listed { target_infos: mut tabs } = self.browser.or_kill_if_frozen(list).await?;
        let ours = self.browser.targets.lock();
        tabs.retain(|tab| {
            tab.kind == "page" && tab.url.starts_with("http") && !ours.pages.contains_key(&tab.target_id)
        });
        Ok(tabs)
    }

    /// Attaches to one of the person's tabs, as it is.
    pub async fn borrow(
        self: &Arc<Self>,
        tab: &UserTab,
        interceptor: Arc<dyn RequestInterceptor>,
    ) -> PageResult<Page> {
        self.enter(tab.target_id.clone(), Ownership::Borrowed, interceptor, Viewport::LARGE).await
    }

    async fn enter(
        self: &Arc<Self>,
        target: String,
        ownership: Ownership,
        interceptor: Arc<dyn RequestInterceptor>,
        viewport: Viewport,
    ) -> PageResult<Page> {
        let attach =
            AttachToTargetParams { flatten: Some(true), ..AttachToTargetParams::new(target.clone()) };
        let session = self.browser.or_kill_if_frozen(self.browser.session.send(attach)).await?.session_id;
        let page = Page::attach(
            self.clone(),
            target,
            session.as_ref(),
            interceptor,
            viewport.into(),
            ownership,
            FirstDocument::Used,
        );
        page.until_prepared().await?;
        Ok(page)
    }
}
