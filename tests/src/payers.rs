//! The supervised half of the chaos run. Agents pay invoices on a granted site, while a person allows,
//! denies, takes over, stops and lets them be parked. Each yes must send one request at most.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{Agent, Api, Daemon, GRANTED, Reply, Site, WAIT_TIMEOUT};

/// It pays by script, by a form and by a GET form. The answer to each is this page again.
const PAYMENT_PAGE: &str = r#"<form action=/pay><label>Invoice <input name=invoice></label><input type=hidden name=token value=a1b2c3d4e5>
<button>Pay by GET</button><button formmethod=post>Pay by POST</button>
<button type=button onclick="fetch('/pay', {method: 'POST', body: new URLSearchParams(new FormData(form))})">Pay by script</button>
</form>"#;
const PAYMENT_METHODS: [&str; 3] = ["Pay by GET", "Pay by POST", "Pay by script"];
/// A payment takes this long, so that it can be interrupted.
const PAYMENT_DELAY: Duration = Duration::from_millis(100);
const TOLERATED_ERRORS: &[&str] =
    &["outcome_unknown", "stale_ref", "human_control", "denied", "approval_pending"];

/// What the person did and the agents were told.
#[derive(Default)]
pub struct Payments {
    /// How often each thing happened, by its name.
    pub events: BTreeMap<&'static str, usize>,
    pub faults: Vec<String>,
    /// For each invoice, the fewest and the most requests that the replies allow.
    bounds: BTreeMap<String, (usize, usize)>,
}

impl Payments {
    fn count(&mut self, event: &'static str) {
        *self.events.entry(event).or_default() += 1;
    }

    pub(crate) fn add(&mut self, other: Self) {
        other.events.into_iter().for_each(|(event, count)| *self.events.entry(event).or_default() += count);
        self.faults.extend(other.faults);
        self.bounds.extend(other.bounds);
    }

    /// Holds the replies against the requests that reached the site.
    pub(crate) fn audit(&mut self, site: &Site) {
        let mut arrived = BTreeMap::<String, usize>::new();
        for seen in site.hits("/pay") {
            let form =
                if seen.method == Method::POST { &seen.body } else { seen.uri.query().unwrap_or_default() };
            for (_, invoice) in
                url::form_urlencoded::parse(form.as_bytes()).filter(|(name, _)| name == "invoice")
            {
                *arrived.entry(invoice.into_owned()).or_default() += 1;
                self.count("payments that arrived");
            }
        }
        arrived.keys().for_each(|invoice| _ = self.bounds.entry(invoice.clone()).or_default());
        for (invoice, &(least, most)) in &self.bounds {
            let times = arrived.get(invoice).copied().unwrap_or_default();
            if !(least..=most).contains(&times) {
                self.faults.push(format!(
                    "\"{invoice}\" was paid {times} times, and the replies say {least} to {most}"
                ));
            }
        }
    }
}

pub(crate) struct Payer {
    agent: Agent,
    api: Api,
    name: String,
    tab: String,
}

impl Payer {
    pub async fn enter(daemon: &Daemon, name: String) -> Self {
        daemon.site.route("/pay", async |_| {
            sleep(PAYMENT_DELAY).await;
            Site::html(PAYMENT_PAGE)
        });
        let agent = daemon.reach(&daemon.token(&name, GRANTED).await).await;
        let tab =
            agent.navigate(&daemon.site.page_at("/till", PAYMENT_PAGE)).await.ok().header("tab").to_owned();
        Self { agent, api: Api::of(daemon), name, tab }
    }

    pub async fn run(self, seed: u64, over: CancellationToken) -> Payments {
        let (mut paying, meddling) = tokio::join!(self.pay(seed, &over), self.meddle(!seed, &over));
        paying.add(meddling);
        paying
    }

    /// Whether the daemon accepted it, if it answered.
    async fn operate(&self, path: &str, body: Value) -> Option<bool> {
        let response = self.api.request(Method::POST, path).json(&body).send().await.ok()?;
        (!response.status().is_server_error()).then(|| response.status().is_success())
    }

    async fn meddle(&self, seed: u64, over: &CancellationToken) -> Payments {
        let (mut dice, mut payments) = (StdRng::seed_from_u64(seed), Payments::default());
        let thread = format!("/threads/{}", self.agent.credential.as_ref().unwrap().id);
        let holder = format!("/tabs/{}/holder", self.tab);
        while over
            .run_until_cancelled(sleep(Duration::from_millis(dice.random_range(0..2500))))
            .await
            .is_some()
        {
            let (event, hold, free) = match dice.random() {
                true => ("take-overs", holder.clone(), holder.clone()),
                false => ("stops", format!("{thread}/stop"), format!("{thread}/resume")),
            };
            self.operate(&hold, json!("person")).await;
            payments.count(event);
            sleep(Duration::from_millis(dice.random_range(0..200))).await;
            let since = Instant::now();
            while self.operate(&free, json!("agent")).await != Some(true) {
                assert!(since.elapsed() < WAIT_TIMEOUT, "{} cannot be resumed", self.name);
                sleep(Duration::from_millis(50)).await;
            }
        }
        payments
    }

    async fn pay(&self, seed: u64, over: &CancellationToken) -> Payments {
        let (mut dice, mut payments) = (StdRng::seed_from_u64(seed), Payments::default());
        let (mut number, mut way) = (0, PAYMENT_METHODS[0]);
        while !over.is_cancelled() && payments.faults.len() < 20 {
            // The very same click again is what a yes that was not used up would let through.
            if dice.random() {
                (number, way) = (number + 1, PAYMENT_METHODS[dice.random_range(0..PAYMENT_METHODS.len())]);
            }
            let invoice = format!("{}-{number}", self.name);
            if let Some(pending) = self.ask_to_pay(&invoice, way, &mut payments).await {
                self.decide(&pending, &invoice, &mut dice, &mut payments).await;
            }
            // Long enough to be parked.
            let pause = if dice.random_ratio(1, 8) { 1600 } else { 20 };
            sleep(Duration::from_millis(pause)).await;
        }
        payments
    }

    async fn call(&self, tool: &str, arguments: Value, payments: &mut Payments) -> Option<Reply> {
        let reply = self.agent.try_call(tool, arguments).await.ok()?;
        if reply.code().is_some_and(|code| !TOLERATED_ERRORS.contains(&code)) {
            payments.faults.push(format!("{} {tool}: {}", self.name, reply.text));
        }
        if reply.text.contains("parked while idle") {
            payments.count("parkings");
        }
        Some(reply)
    }

    async fn ask_to_pay(&self, invoice: &str, way: &str, payments: &mut Payments) -> Option<Reply> {
        let page = self.call("browser_snapshot", json!({}), payments).await?;
        let (field, button) = (page.refs_of("Invoice").pop()?, page.refs_of(way).pop()?);
        if !page.text.lines().any(|line| line.ends_with(&format!(": {invoice}"))) {
            let filled = self.call("browser_fill", json!({"ref": field, "text": invoice}), payments).await?;
            (!filled.is_error).then_some(())?;
        }
        let clicked = self.call("browser_click", json!({"ref": button}), payments).await?;
        if !clicked.is_error {
            payments.faults.push(format!("{invoice} was clicked without a yes:\n{}", clicked.text));
        }
        (clicked.code() == Some("approval_pending")).then_some(clicked)
    }

    async fn decide(&self, pending: &Reply, invoice: &str, dice: &mut StdRng, payments: &mut Payments) {
        let (gate, allows) = (pending.header("approval"), dice.random_ratio(3, 4));
        sleep(Duration::from_millis(dice.random_range(0..50))).await;
        let answer = json!({"answer": if allows { "allow" } else { "deny" }});
        let accepted = self.operate(&format!("/approvals/{gate}"), answer).await;
        if !allows || accepted == Some(false) {
            return payments.count(if allows { "yeses that came too late" } else { "noes" });
        }
        payments.count("yeses");
        let wait = json!({"approval": gate, "timeout_ms": 20_000});
        let reply = self.call("approval_wait", wait, payments).await;
        let was_cut = |reply: &Reply| reply.text.contains("may have taken effect");
        if reply.as_ref().is_some_and(was_cut) {
            payments.count("payments that were cut after their click");
        }
        let is_unknown = |reply: &Reply| {
            was_cut(reply) || matches!(reply.code(), Some("outcome_unknown" | "approval_pending"))
        };
        let (least, most) = payments.bounds.entry(invoice.to_owned()).or_default();
        *least += usize::from(reply.as_ref().is_some_and(|reply| !reply.is_error));
        *most += usize::from(reply.is_none_or(|reply| !reply.is_error || is_unknown(&reply)));
    }
}
