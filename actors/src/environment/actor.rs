//! Places contexts on browsers, and checks idleness and memory on a timer.

use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tabherd_providers::browser::{Chromium, LaunchOptions, PageError, PageLoss};
use tokio::time::Instant;

use super::browser::{self, Browser, Launch, NewContext};
use super::memory::Usage;
use super::messages::Vacate;
use super::pool::LiveTabPool;
use super::{Admit, PlaceAgent, Placed, Start};
use crate::framework::{Handle, Managed};
use crate::settings::LiveSettings;

/// How often idleness and memory are looked at, while there is a browser at all.
const SLOWEST_ROUND: Duration = Duration::from_secs(5);
/// The same while calls are queueing, or memory is short.
const QUICKEST_ROUND: Duration = Duration::from_millis(100);
/// The most agents that come back from a crash to one browser. Its cause may well come back with
/// them, and then costs fewer of them their pages.
const CONTEXTS_AFTER_CRASH: usize = 8;

pub struct Environment {
    me: Handle<Self>,
    settings: Arc<LiveSettings>,
    browsers: Vec<Placement>,
    launched: u64,
    room: LiveTabPool,
    round: Option<SpawnHandle>,
}

struct Placement {
    actor: Handle<Browser>,
    launch: Launch,
    options: LaunchOptions,
    /// Each context holds a clone.
    seats: Arc<()>,
    empty_since: Option<Instant>,
}

impl Placement {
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
        Self { me, settings, browsers: Vec::new(), launched: 0, room: LiveTabPool::default(), round: None }
    }

    /// The fullest browser that has room, so that the others can run empty and exit.
    fn browser_with_room(&mut self, start: Start) -> &mut Placement {
        let settings = &self.settings.values().browser;
        let options = LaunchOptions::from(settings);
        let most = match start {
            Start::Ordinary => settings.contexts_per_process,
            Start::AfterCrash => settings.contexts_per_process.min(CONTEXTS_AFTER_CRASH),
        };
        self.browsers.retain(|browser| !browser.is_gone());
        let fitting = self.browsers.iter().enumerate();
        let fitting = fitting.filter(|(_, browser)| browser.options == options && browser.contexts() < most);
        let index = fitting
            .max_by_key(|(_, browser)| browser.contexts())
            .map(|(index, _)| index)
            .unwrap_or_else(|| {
                self.launched += 1;
                let launch = browser::launch(options.clone());
                let shared = launch.clone();
                let actor = self.me.spawn(self.launched, move |_| Browser { launch: shared.clone() });
                self.browsers.push(Placement {
                    actor,
                    launch,
                    options,
                    seats: Arc::default(),
                    empty_since: None,
                });
                self.browsers.len() - 1
            });
        &mut self.browsers[index]
    }

    fn plan_round(&mut self, ctx: &mut Context<Self>) {
        if let Some(planned) = self.round.take() {
            ctx.cancel_future(planned);
        }
        if self.browsers.is_empty() && self.room.is_empty() {
            return;
        }
        let settings = self.settings.values();
        let pause = match self.room.is_pressed() {
            true => QUICKEST_ROUND,
            false => (settings.browser.idle_close / 4).clamp(QUICKEST_ROUND, SLOWEST_ROUND),
        };
        let measured = tokio::time::sleep(pause).into_actor(self).then(|(), environment, _| {
            let launched = environment.browsers.iter().filter_map(|browser| browser.launch.peek());
            let groups = launched.filter_map(|launched| launched.as_ref().ok()?.process_group()).collect();
            let measuring = environment.room.measure(groups, &environment.settings.values().browser);
            async { Some(measuring?.await) }.into_actor(environment)
        });
        self.round = Some(ctx.spawn(measured.map(|used, environment, ctx| {
            environment.round = None;
            environment.do_round(used);
            environment.plan_round(ctx);
        })));
    }

    fn do_round(&mut self, memory_used: Option<Usage>) {
        let settings = &self.settings.values().browser;
        if let Some(used) = memory_used {
            self.room.note_memory(used, settings);
        }
        self.room.park_idle(settings.idle_close);
        self.room.balance(settings, &self.me);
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
    type Result = ResponseFuture<Result<Placed, PageError>>;

    fn handle(&mut self, PlaceAgent(start): PlaceAgent, ctx: &mut Context<Self>) -> Self::Result {
        let browser = self.browser_with_room(start);
        browser.empty_since = None;
        let (seat, launch, made) =
            (browser.seats.clone(), browser.launch.clone(), browser.actor.send(NewContext));
        if self.round.is_none() {
            self.plan_round(ctx);
        }
        Box::pin(async move {
            launch.await?;
            let context = made.await.map_err(|_| PageError::Lost(PageLoss::BrowserGone))??;
            Ok(Placed { context, seat })
        })
    }
}

impl Handler<Admit> for Environment {
    type Result = ();

    fn handle(&mut self, admit: Admit, ctx: &mut Context<Self>) {
        let was_pressed = self.room.is_pressed();
        self.room.request(admit, &self.me);
        self.room.balance(&self.settings.values().browser, &self.me);
        if self.round.is_none() || self.room.is_pressed() && !was_pressed {
            self.plan_round(ctx);
        }
    }
}

impl Handler<Vacate> for Environment {
    type Result = ();

    fn handle(&mut self, Vacate(number): Vacate, _: &mut Context<Self>) {
        self.room.vacate(number, &self.settings.values().browser, &self.me);
    }
}
