//! Navigation by address, reload and history. These only start it; `settle` waits for it to finish.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::page::{
    GetNavigationHistoryParams, NavigateParams, NavigateToHistoryEntryParams, ReloadParams,
    StopLoadingParams, TransitionType,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tabherd_config::{ErrorCode, ToolError};
use tokio::time::{Instant, timeout};
use url::Url;

use crate::browser::chromium::BLANK;
use crate::browser::page::frames::MAIN;
use crate::browser::{Page, PageError, PageResult, Shared, State};

/// How long a server may take to start answering. It leaves room to settle within a call's 50 s.
pub const NAVIGATION_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a popup may take to request its address, and then to get the answer.
const POPUP_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a popup without an address is given to get one. One that its opener writes into never does.
const BLANK_POPUP_TIMEOUT: Duration = Duration::from_millis(300);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Back,
    Forward,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct History {
    current_index: usize,
    entries: Vec<HistoryEntry>,
}

#[derive(Deserialize)]
struct HistoryEntry {
    id: i64,
    url: String,
}

impl State {
    /// Why the tab shows the browser's error page, if it does.
    pub(crate) fn load_failure(&self) -> Option<String> {
        let code = self.frames.main()?.failure.as_ref().filter(|_| self.location.status.is_none())?;
        Some(explain(code.trim_start_matches("net::")))
    }
}

impl Shared {
    pub(crate) fn abort_loading(&self) -> PageError {
        self.session.post(StopLoadingParams {});
        let posted = self.update(|state| {
            state.frames.forget_navigations();
            state.network.is_posting()
        });
        let waited = NAVIGATION_TIMEOUT.as_secs();
        let error = match posted {
            true => ErrorCode::OutcomeUnknown.because(format!(
                "The form was sent, but the server gave no answer in {waited} s. Check whether it took effect before sending it again."
            )),
            false => ErrorCode::Timeout.because(format!("The server gave no answer in {waited} s. Try again later.")),
        };
        error.into()
    }
}

impl Page {
    pub async fn navigate(&self, url: &Url) -> PageResult<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Started {
            error_text: Option<String>,
            loader_id: Option<String>,
        }
        self.expect_document(url.fragment().is_some() && self.location().url != BLANK).await?;
        self.0.update(|state| {
            state.network.certificate_refused = None;
            (state.network.typed_navigation, state.network.requested_before) =
                (true, state.network.documents_requested)
        });
        let go = NavigateParams {
            transition_type: Some(TransitionType::Typed),
            ..NavigateParams::new(url.as_str())
        };
        let started =
            timeout(NAVIGATION_TIMEOUT, self.0.answer(self.0.session.send_for::<Started, _>(go))).await;
        let started = started.unwrap_or_else(|_| Err(self.0.abort_loading()))?;
        self.0.update(|state| {
            state.network.typed_navigation = false;
            // No document follows a download, an empty answer, a block or a move within the page.
            if started.loader_id.is_none() || started.error_text.as_deref() == Some("net::ERR_ABORTED") {
                state.frames.numbered_mut(MAIN).into_iter().for_each(|main| main.navigation = None);
            }
        });
        let certificate_refused = self.0.state().network.certificate_refused.take();
        match certificate_refused.filter(|_| started.error_text.is_some()) {
            Some(url) => Err(ErrorCode::NavigationFailed
                .because(format!("{url} did not load: {}", explain("ERR_CERT")))
                .into()),
            None => Ok(()),
        }
    }

    /// Loads the page again. One that answered a POST is asked for by GET instead.
    pub async fn reload(&self) -> PageResult<()> {
        let location = self.location();
        if let Some(mut url) = Url::parse(&location.url).ok().filter(|_| location.posted) {
            url.set_fragment(None);
            return self.navigate(&url).await;
        }
        self.expect_document(false).await?;
        self.0.answer(self.0.session.send_for::<IgnoredAny, _>(ReloadParams::default())).await.map(drop)
    }

    /// Goes to the nearest entry of the history whose address is not to be skipped.
    pub async fn traverse(&self, direction: Direction, skip: impl Fn(&str) -> bool) -> PageResult<()> {
        let History { current_index, entries } =
            self.0.answer(self.0.session.send_for(GetNavigationHistoryParams {})).await?;
        let wanted = |entry: &&HistoryEntry| !skip(&entry.url);
        let (entry, which) = match direction {
            Direction::Back => (entries.iter().take(current_index).rfind(wanted), "earlier"),
            Direction::Forward => (entries.iter().skip(current_index + 1).find(wanted), "later"),
        };
        let entry = entry.filter(|entry| entry.url != BLANK).ok_or_else(|| {
            ErrorCode::NavigationFailed.because(format!("This tab has no {which} page. Navigate by address."))
        })?;
        self.expect_document(true).await?;
        self.0.answer(self.0.session.send(NavigateToHistoryEntryParams::new(entry.id))).await.map(drop)
    }

    /// Prepares for a navigation. With `may_stay` the document may live on, and what it does next is waited for.
    async fn expect_document(&self, may_stay: bool) -> PageResult<()> {
        match may_stay && self.load_failure().is_none() {
            true => self.begin().await?,
            false => self.0.update(|state| state.settle.begin()),
        }
        self.0.update(|state| {
            state
                .frames
                .numbered_mut(MAIN)
                .into_iter()
                .for_each(|main| main.expect_navigation(Duration::ZERO));
        });
        Ok(())
    }

    /// The error for a tab that shows the browser's error page. An HTTP status is no failure.
    pub fn load_failure(&self) -> Option<ToolError> {
        let state = self.0.state();
        let why = state.load_failure()?;
        Some(ErrorCode::NavigationFailed.because(format!("{} did not load: {why}", state.location.url)))
    }

    /// Waits for a popup's first document. False if it was blocked, or became a download.
    pub async fn first_document(&self) -> PageResult<bool> {
        let begun = |state: &State| {
            (state.network.documents_requested > 0
                || state.location.url != BLANK
                || state.downloads.has_begun)
                .then_some(())
        };
        let allowed =
            if self.0.state().network.opened_with_address { POPUP_TIMEOUT } else { BLANK_POPUP_TIMEOUT };
        if self.0.until(Instant::now() + allowed, begun).await?.is_none() {
            return Ok(true);
        }
        let ended = |state: &State| {
            (state.location.url != BLANK
                || state.network.documents_abandoned > 0
                || state.downloads.has_begun)
                .then(|| state.location.url != BLANK)
        };
        Ok(self.0.until(Instant::now() + POPUP_TIMEOUT, ended).await?.unwrap_or(true))
    }

    /// Whether the last navigation by address got as far as a request.
    pub fn has_requested_document(&self) -> bool {
        let network = &self.0.state().network;
        network.documents_requested > network.requested_before
    }

    /// Updates the title, which comes with every answer of the page script. A busy page keeps its old one.
    pub async fn refresh_title(&self) {
        drop(timeout(Duration::from_millis(300), self.draw_frames(0)).await);
    }

    /// Where the tab is, or is on its way to.
    pub fn destination(&self) -> String {
        let state = self.0.state();
        state
            .network
            .last_document
            .clone()
            .filter(|_| state.location.url == BLANK)
            .unwrap_or_else(|| state.location.url.clone())
    }
}

fn explain(code: &str) -> String {
    let plain = match code {
        "ERR_CONNECTION_REFUSED" => "the connection was refused. Check the port, and that the server runs",
        "ERR_NAME_NOT_RESOLVED" => "no such host is known. Check the address",
        "ERR_CONNECTION_RESET" | "ERR_CONNECTION_CLOSED" | "ERR_EMPTY_RESPONSE" => {
            "the server closed the connection"
        }
        "ERR_INTERNET_DISCONNECTED" => {
            "there is no network. If browser_emulate set `offline`, set it to false"
        }
        "ERR_TOO_MANY_REDIRECTS" => "it redirects in a circle",
        "ERR_UNSAFE_PORT" => "browsers do not connect to that port",
        "ERR_SSL_PROTOCOL_ERROR" => "the server does not speak https there. Try http://",
        "ERR_CACHE_MISS" => "it was the answer to a form, which is not sent again. Navigate by address",
        _ if code.starts_with("ERR_CERT") => {
            "its certificate does not verify. The operator can name it in browser.insecure_origins"
        }
        _ if code.contains("PROXY") || code.contains("TUNNEL") => "the proxy in browser.proxy failed",
        _ => return format!("{code}."),
    };
    format!("{plain} ({code}).")
}
