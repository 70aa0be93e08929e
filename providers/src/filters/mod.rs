//! Blocks ads, trackers and cookie banners by filter lists. Until it is woken it holds nothing.

mod fetch;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use adblock::Engine;
use adblock::lists::{FilterSet, ParseOptions};
use adblock::request::Request;
use futures::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::Settings;
use tabherd_config::settings::FilterList;
use tokio::sync::watch;
use tokio::time::Instant;

use self::fetch::{Edition, fetch};
use crate::blocking;

/// An offline machine should not try again on every page.
const RETRY_AFTER: Duration = Duration::from_secs(10 * 60);
/// Matching takes time in step with an address's length, and rules look at its start.
const MAX_MATCHED_URL_BYTES: usize = 2048;

/// One list, as `tabherd status` shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListStatus {
    pub list: String,
    pub state: ListState,
    pub rules: usize,
    /// Why it failed, or why an older copy is in use.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ListState {
    /// No public site has been opened yet.
    Unused,
    Loading,
    Ready,
    Failed,
}

/// The settings that a load depends on.
#[derive(Clone, Default, PartialEq)]
struct LoadSettings {
    lists: Vec<FilterList>,
    proxy: Option<String>,
    proxy_bypass: Vec<String>,
}

impl LoadSettings {
    fn of(settings: &Settings) -> Self {
        let (proxy, proxy_bypass) = (settings.browser.proxy.clone(), settings.browser.proxy_bypass.clone());
        Self { lists: settings.filters.lists.clone(), proxy, proxy_bypass }
    }

    fn all(&self, state: ListState) -> Vec<ListStatus> {
        self.lists
            .iter()
            .map(|list| ListStatus { list: list.to_string(), state, rules: 0, problem: None })
            .collect()
    }
}

#[derive(Default)]
struct State {
    wanted: LoadSettings,
    /// Counts loads, so that a slow one cannot replace a later one.
    load: u64,
    engine: Option<Arc<Engine>>,
    lists: Vec<ListStatus>,
    retry_at: Option<Instant>,
}

#[derive(Clone)]
pub struct Filters {
    folder: PathBuf,
    state: watch::Sender<State>,
}

impl Filters {
    /// Downloaded lists are kept in `folder`.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, state: watch::Sender::default() }
    }

    /// Makes sure that the lists are loading, whenever a public site is opened. It starts a load in the background
    /// the first time, after the settings have changed, and some while after a failure.
    pub fn wake(&self, settings: &Settings) {
        let wanted = LoadSettings::of(settings);
        let due = {
            let state = self.state.borrow();
            state.wanted != wanted || state.retry_at.is_some_and(|time| time <= Instant::now())
        };
        if due {
            self.start(wanted, Edition::Cached);
        }
    }

    /// Resolves when no load is under way. Downloads have a deadline, so it does.
    pub async fn settled(&self) {
        let loading = |state: &State| state.lists.iter().any(|list| list.state == ListState::Loading);
        drop(self.state.subscribe().wait_for(|state| !loading(state)).await);
    }

    /// Takes the current edition of each list. One that fails keeps its older copy.
    pub async fn update(&self, settings: &Settings) -> Vec<ListStatus> {
        self.start(LoadSettings::of(settings), Edition::Current);
        self.settled().await;
        self.status(settings)
    }

    pub fn status(&self, settings: &Settings) -> Vec<ListStatus> {
        let (wanted, state) = (LoadSettings::of(settings), self.state.borrow());
        if state.wanted == wanted { state.lists.clone() } else { wanted.all(ListState::Unused) }
    }

    /// Whether any rules are loaded. While none are, requests need not be intercepted for them.
    pub fn is_active(&self) -> bool {
        self.state.borrow().engine.is_some()
    }

    /// `resource_type` is as the DevTools protocol names it. A `Document` is taken to be a frame's:
    /// do not ask about a tab's own page.
    pub fn blocks(&self, url: &str, source_url: &str, resource_type: &str) -> bool {
        let Some(engine) = self.engine() else { return false };
        let kind = match resource_type {
            "Document" => "subdocument".to_owned(),
            "Fetch" | "EventSource" => "xhr".to_owned(),
            other => other.to_ascii_lowercase(),
        };
        Request::new(tabherd_config::text::cut(url, MAX_MATCHED_URL_BYTES), source_url, &kind, "get")
            .is_ok_and(|request| engine.check_network_request(&request).should_block())
    }

    /// The style sheet that hides banners and ads on a page, as far as its address tells.
    pub fn hiding_css(&self, url: &str) -> String {
        self.engine()
            .map_or_else(String::new, |engine| css(engine.url_cosmetic_resources(url).hide_selectors))
    }

    /// The rest of it: the rules for any site that name one of these classes or ids. There are tens of
    /// thousands of those, too many to give to every page.
    pub fn hiding_css_for_names(&self, url: &str, classes: &[String], ids: &[String]) -> String {
        let Some(engine) = self.engine() else { return String::new() };
        let page = engine.url_cosmetic_resources(url);
        if page.generichide {
            return String::new();
        }
        css(engine.hidden_class_id_selectors(classes, ids, &page.exceptions))
    }

    fn engine(&self) -> Option<Arc<Engine>> {
        self.state.borrow().engine.clone()
    }

    fn start(&self, wanted: LoadSettings, edition: Edition) {
        let mut load = 0;
        self.state.send_modify(|state| {
            load = state.load + 1;
            let engine = state.engine.take().filter(|_| !wanted.lists.is_empty());
            *state = State {
                lists: wanted.all(ListState::Loading),
                wanted: wanted.clone(),
                load,
                engine,
                retry_at: None,
            };
        });
        let filters = self.clone();
        tokio::spawn(async move {
            let (engine, lists) = filters.load(&wanted, edition).await;
            let failed = lists.iter().any(|list| list.state == ListState::Failed);
            let retry_at = failed.then(|| Instant::now() + RETRY_AFTER);
            filters.state.send_modify(|state| {
                if state.load == load {
                    *state = State { wanted, load, engine, lists, retry_at };
                }
            });
        });
    }

    async fn load(&self, wanted: &LoadSettings, edition: Edition) -> (Option<Arc<Engine>>, Vec<ListStatus>) {
        let fetched =
            join_all(wanted.lists.iter().map(|list| fetch(list, edition, wanted, &self.folder))).await;
        let mut lists = wanted.all(ListState::Failed);
        blocking(move || {
            let mut rules = FilterSet::new(false);
            for (status, fetched) in lists.iter_mut().zip(fetched) {
                if let Some(problem) = &fetched.problem {
                    tracing::warn!(list = status.list, problem, "a filter list could not be had");
                }
                status.problem = fetched.problem;
                if let Some(text) = fetched.text {
                    status.state = ListState::Ready;
                    status.rules =
                        text.lines().filter(|line| !line.is_empty() && !line.starts_with(['!', '['])).count();
                    rules.add_filter_list(text, ParseOptions::default());
                }
            }
            let any = lists.iter().any(|list| list.rules > 0);
            (any.then(|| Arc::new(Engine::new_with_filter_set(rules))), lists)
        })
        .await
    }
}

/// Builds the style sheet, with a rule for each selector, since one that the browser rejects voids its whole rule.
/// A list may only hide: a selector that could open a block, a comment or an import is left out.
fn css(selectors: impl IntoIterator<Item = String>) -> String {
    let plain = |selector: &String| {
        !selector.contains(['{', '}']) && !selector.contains("/*") && !selector.trim_start().starts_with('@')
    };
    selectors.into_iter().filter(plain).map(|selector| selector + "{display:none!important}\n").collect()
}
