//! Places contexts on browsers, and checks idleness and memory on a timer.

use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use itertools::Itertools;
use tabherd_providers::browser::{BrowserContext, Chromium, LaunchOptions, PageError};
use tokio::time::Instant;

use super::browser::{self, Browser, Launch};
use super::memory::Usage;
use super::messages::Vacate;
use super::pool::LiveTabPool;
use super::{Admit, PlaceAgent, PlacedContext, Start};
use crate::framework::{Handle, Managed};
use crate::settings::LiveSettings;

/// How often idleness and memory are looked at, while there is a browser at all.
const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// The same while calls are queueing, or memory is short.
const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// The most agents that come back from a crash to one browser. Its cause may well come back with
/// them, and then costs fewer of them their pages.
const MAX_CONTEXTS_AFTER_CRASH: usize = 8;

pub struct Environment {
    me: Handle<Self>,
    settings: Arc<LiveSettings>,
    browsers: Vec<RunningBrowser>,
    launched: u64,
    pool: LiveTabPool,
    next_check: Option<SpawnHandle>,
}

struct RunningBrowser {
    actor: Handle<Browser>,
    launch: Launch,
    options: LaunchOptions,
    /// Each context holds a clone.
    seats: Arc<()>,
    empty_since: Option<Instant>,
}

impl RunningBrowser {
    fn contexts(&self) -> usize {
        Arc::strong_count(&self.seats) - 1
    }

    fn is_gone(&self) -> bool {
        let failed = |launched: &Result<Arc<_>, _>| {
            launched.as_ref().map_or(true, |chromium: &Arc<Chromium>| chromium.has_exited())
        };
        self.actor.has_ended() || self.launch.peek().is_some_and(failed)
    }
}

impl Environment {
    pub(crate) fn new(me: Handle<Self>, settings: Arc<LiveSettings>) -> Self {
        Self {
            me,
            settings,
            browsers: Vec::new(),
            launched: 0,
            pool: LiveTabPool::default(),
            next_check: None,
        }
    }

    /// The fullest browser that has room, so that the others can run empty and exit.
    fn browser_with_room(&mut self, start: Start) -> &mut RunningBrowser {
        let settings = &self.settings.values().browser;
        let options = LaunchOptions::from(settings);
        let max_contexts = match start {
            Start::Ordinary => settings.contexts_per_process,
            Start::AfterCrash => settings.contexts_per_process.min(MAX_CONTEXTS_AFTER_CRASH),
        };
        self.browsers.retain(|browser| !browser.is_gone());
        let fits = |browser: &RunningBrowser| browser.options == options && browser.contexts() < max_contexts;
        let fullest = self.browsers.iter().positions(fits).max_by_key(|&at| self.browsers[at].contexts());
        let index = fullest.unwrap_or(self.browsers.len());
        if fullest.is_none() {
            self.launched += 1;
            let launch = browser::launch(options.clone());
            let shared = launch.clone();
            let actor = self.me.spawn(self.launched, move |_| Browser { launch: shared.clone() });
            self.browsers.push(RunningBrowser {
                actor,
                launch,
                options,
                seats: Arc::default(),
                empty_since: None,
            });
        }
        &mut self.browsers[index]
    }

    fn schedule_check(&mut self, ctx: &mut Context<Self>) {
        if let Some(planned) = self.next_check.take() {
            ctx.cancel_future(planned);
        }
        if self.browsers.is_empty() && self.pool.is_empty() {
            return;
        }
        let settings = self.settings.values();
        let pause = match self.pool.is_under_pressure() {
            true => MIN_CHECK_INTERVAL,
            false => (settings.browser.idle_close / 4).clamp(MIN_CHECK_INTERVAL, MAX_CHECK_INTERVAL),
        };
        let measured = tokio::time::sleep(pause).into_actor(self).then(|(), environment, _| {
            let launched = environment.browsers.iter().filter_map(|browser| browser.launch.peek());
            let groups = launched.filter_map(|launched| launched.as_ref().ok()?.process_group()).collect();
            let measuring = environment.pool.measure(groups, &environment.settings.values().browser);
            async { Some(measuring?.await) }.into_actor(environment)
        });
        self.next_check = Some(ctx.spawn(measured.map(|used, environment, ctx| {
            environment.next_check = None;
            environment.check(used);
            environment.schedule_check(ctx);
        })));
    }

    fn check(&mut self, memory_used: Option<Usage>) {
        let settings = &self.settings.values().browser;
        if let Some(used) = memory_used {
            self.pool.note_memory(used, settings);
        }
        self.pool.park_idle(settings.idle_close);
        self.pool.balance(settings, &self.me);
        let now = Instant::now();
        self.browsers.retain_mut(|browser| {
            browser.empty_since = (browser.contexts() == 0).then(|| browser.empty_since.unwrap_or(now));
            let outdated = browser.options != LaunchOptions::from(settings);
            let unneeded =
                browser.empty_since.is_some_and(|since| outdated || now - since >= settings.idle_close);
            if unneeded {
                browser.actor.stop();
            }
            !unneeded && !browser.is_gone()
        });
    }
}

impl Actor for Environment {
    type Context = Context<Self>;
}

impl Managed for Environment {
    const KIND: &'static str = "environment";
    /// Tabs and profiles need their browser to make their last checkpoints.
    const STOP_ORDER: u8 = 2;
}

impl Handler<PlaceAgent> for Environment {
    type Result = ResponseFuture<Result<PlacedContext, PageError>>;

    fn handle(&mut self, PlaceAgent(start): PlaceAgent, ctx: &mut Context<Self>) -> Self::Result {
        let browser = self.browser_with_room(start);
        browser.empty_since = None;
        let (seat, launch) = (browser.seats.clone(), browser.launch.clone());
        if self.next_check.is_none() {
            self.schedule_check(ctx);
        }
        Box::pin(
            async move { Ok(PlacedContext { context: BrowserContext::new(launch.await?).await?, seat }) },
        )
    }
}

impl Handler<Admit> for Environment {
    type Result = ();

    fn handle(&mut self, admit: Admit, ctx: &mut Context<Self>) {
        let was_under_pressure = self.pool.is_under_pressure();
        self.pool.request(admit, &self.me);
        self.pool.balance(&self.settings.values().browser, &self.me);
        if self.next_check.is_none() || self.pool.is_under_pressure() && !was_under_pressure {
            self.schedule_check(ctx);
        }
    }
}

impl Handler<Vacate> for Environment {
    type Result = ();

    fn handle(&mut self, Vacate(number): Vacate, _: &mut Context<Self>) {
        self.pool.vacate(number, &self.settings.values().browser, &self.me);
    }
}
