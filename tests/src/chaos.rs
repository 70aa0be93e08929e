//! Agents place numbered orders while their renderers, browsers and daemon are killed at random.
//! Others pay under a person's supervision meanwhile. The shop's books are then held against what the agents were told.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::payers::Payer;
use crate::{Agent, Daemon, LOCAL, Payments, Reply, Shop, WAIT_TIMEOUT, eventually};

/// What a crash may cost a call. Any other error is a fault.
const TOLERATED_ERRORS: &[&str] = &["outcome_unknown", "stale_ref", "no answer"];

pub struct Chaos {
    pub agents: usize,
    /// Further agents, on a granted site.
    pub payers: usize,
    pub kills: usize,
    pub duration: Duration,
    pub seed: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Victim {
    Renderer,
    Browser,
    Daemon,
    Node,
    /// It is stopped for longer than its lease lasts.
    PausedNode,
    /// It is started again at once.
    Nats,
    /// NATS is away for longer than a lease lasts.
    LongOutage,
}

/// From the first kill that hit a page since its agent last saw it, to seeing it again.
pub struct Recovery {
    pub cause: Victim,
    pub took: Duration,
    /// Another kill hit it meanwhile.
    pub set_back: bool,
}

#[derive(Default)]
pub struct Aftermath {
    pub kills: Vec<(Instant, Victim)>,
    /// Each is a customer and a number.
    pub acknowledged: Vec<(String, String)>,
    pub recoveries: Vec<Recovery>,
    /// How many calls failed, by their error's code.
    pub errors: BTreeMap<String, usize>,
    pub payments: Payments,
    /// Every promise that was broken.
    pub faults: Vec<String>,
}

/// The customers, who order until they are told to leave.
pub(crate) struct Crowd {
    pub aftermath: Arc<Mutex<Aftermath>>,
    over: Arc<AtomicBool>,
    shopping: Vec<(String, JoinHandle<()>)>,
}

impl Crowd {
    pub async fn enter(shop: &Shop, agents: Vec<(String, Agent)>, excused: &'static [&str]) -> Self {
        let (aftermath, over) =
            (Arc::new(Mutex::new(Aftermath::default())), Arc::new(AtomicBool::new(false)));
        let mut customers = Vec::new();
        for (name, agent) in agents {
            let tab = shop.sign_in(&agent, &name).await.header("tab").to_owned();
            let (aftermath, last_seen) = (aftermath.clone(), Instant::now());
            customers.push(Customer { agent, name, tab, aftermath, excused, last_seen, lost: None });
        }
        let start = |customer: Customer| (customer.name.clone(), tokio::spawn(customer.shop(over.clone())));
        let shopping = customers.into_iter().map(start).collect();
        Self { aftermath, over, shopping }
    }

    /// Waits until each has had another order acknowledged, or has given up.
    pub async fn all_order(&self) {
        let before = self.aftermath.lock().acknowledged.len();
        let has_ordered =
            |name| self.aftermath.lock().acknowledged[before..].iter().any(|(who, _)| who == name);
        while !self.shopping.iter().all(|(name, shopping)| has_ordered(name) || shopping.is_finished()) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    pub async fn leave(self, shop: &Shop) -> Aftermath {
        self.over.store(true, Ordering::Relaxed);
        join_all(self.shopping.into_iter().map(|(_, shopping)| shopping))
            .await
            .into_iter()
            .for_each(Result::unwrap);

        let (mut aftermath, orders) = (std::mem::take(&mut *self.aftermath.lock()), shop.orders());
        let twice = orders.iter().filter(|(_, times)| **times > 1);
        aftermath.faults.extend(twice.map(|(order, times)| format!("{order:?} was placed {times} times")));
        let missing = aftermath.acknowledged.iter().filter(|order| !orders.contains_key(order));
        aftermath.faults.extend(missing.map(|order| format!("{order:?} was acknowledged and is missing")));
        aftermath
    }
}

impl Chaos {
    pub async fn run(&self) -> Aftermath {
        let mut daemon = Daemon::start().await;
        let (shop, mut agents) = (Shop::on(&daemon.site), Vec::new());
        for name in (0..self.agents).map(|number| format!("customer{number}")) {
            let agent = daemon.reach(&daemon.token(&name, LOCAL).await).await;
            agents.push((name, agent));
        }
        let crowd = Crowd::enter(&shop, agents, TOLERATED_ERRORS).await;
        let (over, mut paying) = (CancellationToken::new(), Vec::new());
        for number in 0..self.payers {
            let payer = Payer::enter(&daemon, format!("payer{number}")).await;
            paying.push(tokio::spawn(payer.run(self.seed * 1000 + number as u64, over.clone())));
        }
        if self.payers > 0 {
            daemon.cli(&["settings", "set", "browser.idle_close", "1s"]).await;
        }
        self.kill(&mut daemon, &crowd.aftermath).await;
        over.cancel();
        let mut aftermath = crowd.leave(&shop).await;
        join_all(paying).await.into_iter().for_each(|paid| aftermath.payments.add(paid.unwrap()));
        aftermath.payments.audit(&daemon.site);
        aftermath.faults.append(&mut aftermath.payments.faults);
        aftermath
    }

    async fn kill(&self, daemon: &mut Daemon, aftermath: &Mutex<Aftermath>) {
        let (mut dice, start) = (StdRng::seed_from_u64(self.seed), tokio::time::Instant::now());
        let mut times: Vec<Duration> =
            (0..self.kills).map(|_| self.duration.mul_f64(dice.random())).collect();
        times.sort();
        let mut victims = [Victim::Renderer, Victim::Browser, Victim::Daemon].into_iter().cycle();
        for (time, victim) in times.into_iter().zip(&mut victims) {
            tokio::time::sleep_until(start + time).await;
            if victim == Victim::Daemon {
                aftermath.lock().kills.push((Instant::now(), victim));
                daemon.crash().await;
                daemon.serve().await;
                continue;
            }
            let mut dice = StdRng::seed_from_u64(dice.random());
            eventually("there is a process to kill", async || {
                let running = if victim == Victim::Browser { daemon.browsers() } else { daemon.renderers() };
                let killed = running.choose(&mut dice).is_some_and(|process| process.signal(Signal::KILL));
                aftermath.lock().kills.extend(killed.then(|| (Instant::now(), victim)));
                killed
            })
            .await;
        }
        tokio::time::sleep_until(start + self.duration).await;
    }
}

struct Customer {
    agent: Agent,
    name: String,
    tab: String,
    aftermath: Arc<Mutex<Aftermath>>,
    excused: &'static [&'static str],
    /// When the last call that worked was made.
    last_seen: Instant,
    /// The note that its page was reopened, until it has seen the page.
    lost: Option<String>,
}

impl Customer {
    /// Goes on until one order has been placed after the last kill.
    async fn shop(mut self, over: Arc<AtomicBool>) {
        let mut acknowledged = 0;
        for number in 1.. {
            let is_last = over.load(Ordering::Relaxed);
            if self.order(number, acknowledged).await.is_some() {
                acknowledged = number;
                self.aftermath.lock().acknowledged.push((self.name.clone(), number.to_string()));
                if is_last {
                    return;
                }
            } else if self.last_seen.elapsed() > WAIT_TIMEOUT || self.aftermath.lock().faults.len() > 20 {
                return self.fault("gave up".to_owned());
            }
        }
    }

    async fn order(&mut self, number: u64, acknowledged: u64) -> Option<()> {
        let page = self.call("browser_snapshot", json!({})).await?;
        self.check(&page, acknowledged..=number - 1)?;
        self.call("browser_fill", json!({"ref": page.ref_of("Number"), "text": number.to_string()})).await?;
        let placed = self.call("browser_click", json!({"ref": page.ref_of("Place order")})).await?;
        self.check(&placed, number..=number)
    }

    fn check(&self, page: &Reply, expected: std::ops::RangeInclusive<u64>) -> Option<()> {
        let after =
            page.text.split_once("After order ").and_then(|(_, rest)| rest.split_once('.')?.0.parse().ok());
        let fault = if page.header("tab") != self.tab || !after.is_some_and(|after| expected.contains(&after))
        {
            "got a wrong page"
        } else if !page.text.contains(&Shop::welcome(&self.name)) {
            "lost its sign-in"
        } else {
            return Some(());
        };
        self.fault(format!("{fault}, expecting order {expected:?}:\n{}", page.text));
        None
    }

    fn fault(&self, fault: String) {
        self.aftermath.lock().faults.push(format!("{} {fault}", self.name));
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> Option<Reply> {
        let made = Instant::now();
        let reply = self.agent.try_call(tool, arguments).await.ok();
        let mut lines = reply.iter().flat_map(|reply| reply.text.lines());
        let note = lines
            .find(|line| line.contains("this tab was reopened") && !line.contains("parked"))
            .map(str::to_owned);
        self.lost = self.lost.take().or(note);
        if let Some(code) = reply.as_ref().map_or(Some("no answer"), Reply::code) {
            *self.aftermath.lock().errors.entry(code.to_owned()).or_default() += 1;
            match &reply {
                Some(reply) if !self.excused.contains(&code) => self.fault(format!("{tool}: {}", reply.text)),
                Some(_) => {}
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
            return None;
        }
        let since = std::mem::replace(&mut self.last_seen, made);
        if let Some(note) = self.lost.take() {
            let Aftermath { kills, recoveries, .. } = &mut *self.aftermath.lock();
            // A killed renderer is nearly always another agent's.
            let hit = |victim| victim != Victim::Renderer || note.contains("its page crashed");
            let mut hits = kills.iter().filter(|&&(time, victim)| time > since && hit(victim));
            if let Some(&(time, cause)) = hits.next().or(kills.last()) {
                recoveries.push(Recovery { cause, took: time.elapsed(), set_back: hits.next().is_some() });
            }
        }
        reply
    }
}
