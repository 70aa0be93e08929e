//! Background work: schedules, a run's messages and questions, long waits at a gate, and webhooks.

mod cluster;
mod waiting;
mod webhooks;

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Signal;
use serde_json::{Value, json};
use tabherd_tests::{Daemon, ExampleShop, GRANTED, LOCAL, Model, Move, Site, eventually};
use tokio::sync::Notify;

/// Adds a schedule called `job`.
async fn add(daemon: &Daemon, every: &str, flags: &[&str]) {
    daemon.cli(&[&["schedules", "add", "job", "Do the chores", "--every", every], flags].concat()).await;
}

async fn job(daemon: &Daemon) -> Value {
    daemon.json(&["schedules", "show", "job"]).await
}

async fn until(daemon: &Daemon, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let mut seen = Value::Null;
    eventually(what, async || {
        seen = job(daemon).await;
        holds(&seen)
    })
    .await;
    seen
}

/// Starts a run of `job`, and gives its id.
async fn start(daemon: &Daemon) -> Value {
    let started = daemon.json(&["schedules", "run", "job"]).await;
    [&started["run"], &started["last"]["id"]].into_iter().find(|id| id.is_string()).unwrap().clone()
}

async fn ended(daemon: &Daemon, run: &Value) -> Value {
    until(daemon, "the run ends", |job| job["last"]["id"] == *run).await["last"].take()
}

#[tokio::test]
async fn the_daily_statement_goes_as_the_manual_says() {
    let model = Model::start(|_, last| match &last.text {
        text if text.contains("statement-") && !text.contains("The browser starts here") => {
            Move::finish(text)
        }
        text if text.contains("link \"Download statement\"") => {
            Move::call("browser_click", json!({"ref": last.ref_of("link \"Download statement\"")}))
        }
        _ => Move::call("browser_login", json!({"submit": true})),
    });
    let (model, shop) = (model.await, ExampleShop::start().await);
    let daemon = model.daemon().await;
    let page = include_str!("../../../../docs/schedules.md");
    let section = page.split("\n## ").find(|section| section.starts_with("A daily statement")).unwrap();
    let typed = section.split("```").filter_map(|block| block.strip_prefix("sh\n")).flat_map(str::lines);
    let script: Vec<_> = typed.filter(|line| !line.contains("shop.py")).collect();
    let script = script.join("\n").replace("http://127.0.0.1:8765", &shop.url);
    let done = daemon.shell().args(["-ec", &script]).stderr(Stdio::piped()).output().await.unwrap();
    assert!(done.status.success(), "{done:?}");

    let mut seen = Value::Null;
    for _ in 0..2 {
        let last = async || daemon.json(&["schedules", "show", "statement"]).await["last"].take();
        eventually("a run ends", async || last().await["id"] != seen).await;
        let last = last().await;
        assert_eq!(last["status"], "done", "{last}");
        let statement = std::fs::read_to_string(last["files"][0]["path"].as_str().unwrap()).unwrap();
        assert!(statement.starts_with("day,orders\n"), "{statement}");
        if std::mem::replace(&mut seen, last["id"].clone()).is_null() {
            daemon.cli(&["schedules", "run", "statement"]).await;
        }
    }
    let log = daemon.cli(&["audit"]).await;
    assert!(log.contains("browser_login") && !log.contains("opened"), "{log}");
    let signs_in = |asked: &&Value| asked["messages"].to_string().contains("\"name\":\"browser_login\"");
    assert_eq!(model.asked().iter().filter(signs_in).count(), 2, "the second run is still signed in");
    assert!(daemon.list("tabs").await.is_empty());
}

#[tokio::test]
async fn a_run_is_told_what_earlier_ones_left_also_after_a_restore() {
    let model = Model::start(|turn, last| match turn {
        0 if last.text.contains("its first run") => {
            Move::call("note", json!({"text": "newest invoice: 4711"}))
        }
        0 => Move::finish(&last.text),
        _ => Move::finish("Found one invoice"),
    });
    let mut daemon = model.await.daemon().await;
    add(&daemon, "1h", &[]).await;
    ended(&daemon, &start(&daemon).await).await;
    let archive = daemon.scratch().join("backup.tar").display().to_string();
    daemon.cli(&["backup", &archive]).await;
    daemon.end_with(Signal::TERM).await;
    assert!(daemon.files_holding("4711").is_empty() && daemon.files_holding("chores").is_empty());
    daemon.cli(&["restore", "--force", &archive]).await;
    daemon.serve().await;
    let told = ended(&daemon, &start(&daemon).await).await["summary"].to_string();
    assert!(told.contains("- newest invoice: 4711") && told.contains("done: Found one invoice"), "{told}");

    daemon.cli(&["schedules", "remove", "job"]).await;
    daemon.end_with(Signal::TERM).await;
    daemon.cli(&["restore", "--force", &archive]).await;
    daemon.serve().await;
    assert!(daemon.list("schedules").await.is_empty() && daemon.list("token").await.is_empty());
}

#[tokio::test]
async fn runs_do_not_overlap_and_one_that_a_crash_cuts_goes_on() {
    let (word, clock) = (Arc::new(Notify::new()), Model::start(|_, _| Move::finish("Tick")).await);
    let given = word.clone();
    let model = Model::start(move |_, _| Move::After(given.clone(), Move::finish("Done").into())).await;
    let mut daemon = model
        .daemon_with(&[("models.clock.model", "clock"), ("models.clock.base_url", &clock.base_url())])
        .await;
    add(&daemon, "1s", &[]).await;
    let run = until(&daemon, "it runs", |job| job["state"] == "running").await["run"].take();
    daemon.cli(&["schedules", "add", "clock", "Tick", "--every", "1s", "--model", "clock"]).await;
    eventually("two more times are due", async || clock.asked().len() >= 2).await;
    assert!(daemon.refused(&["schedules", "run", "job"]).await.contains("still under way"));
    eventually("the model is asked", async || !model.asked().is_empty()).await;
    assert_eq!(model.asked().len(), 1);

    daemon.crash().await;
    daemon.serve().await;
    eventually("the model is asked again", async || model.asked().len() == 2).await;
    assert_eq!(daemon.json(&["schedules", "pause", "job"]).await["run"], run);
    word.notify_waiters();
    // The request is on record a moment before its answer begins to wait.
    word.notify_one();
    assert_eq!(ended(&daemon, &run).await["status"], "done");
    assert_eq!(model.asked().len(), 2);
}

#[tokio::test]
async fn the_switch_holds_a_schedule_and_what_was_missed_is_made_up_once() {
    let model = Model::start(|_, _| Move::finish("Done")).await;
    let daemon = model.daemon_with(&[("browser.enabled", "false")]).await;
    add(&daemon, "1s", &[]).await;
    let (due, clock) = (job(&daemon).await["next"].take(), ["--every", "1s", "--can", "http", "--json"]);
    // A schedule that needs no browser shows that time has passed.
    daemon.cli(&["settings", "set", "tokens.allow_workspace", "true"]).await;
    daemon.cli(&[&["schedules", "add", "clock", "Tick"][..], &clock].concat()).await;
    eventually("three times are missed", async || model.asked().len() >= 3).await;
    daemon.cli(&["schedules", "remove", "clock"]).await;
    let held = job(&daemon).await;
    assert_eq!([&held["state"], &held["next"], &held["last"]], [&json!("held"), &due, &Value::Null]);
    assert!(daemon.refused(&["schedules", "run", "job"]).await.contains("browser.enabled is false"));

    daemon.cli(&["settings", "set", "browser.enabled", "true"]).await;
    let after = until(&daemon, "it runs", |job| job["last"]["status"] == "done").await;
    // Both are in UTC here, so they sort as text.
    assert!(
        after["next"].as_str().unwrap()[..19] >= after["last"]["started"].as_str().unwrap()[..19],
        "{after}"
    );
}

#[tokio::test]
async fn repeated_failures_pause_it_with_a_notice() {
    let requests = AtomicUsize::new(0);
    let model = Model::start(move |_, _| match requests.fetch_add(1, Ordering::Relaxed) {
        0 | 1 => Move::call("finish", json!({"success": false, "summary": "No such page"})),
        _ => Move::Hang,
    })
    .await;
    let daemon = model.daemon_with(&[("schedules.max_failures", "2")]).await;
    let told = daemon.scratch().join("told");
    daemon.cli(&["settings", "set", "approvals.notify_command", &json!(["tee", told]).to_string()]).await;
    add(&daemon, "1s", &[]).await;
    let paused = until(&daemon, "it pauses", |job| job["state"] == "paused").await;
    assert_eq!((&paused["next"], model.asked().len()), (&Value::Null, 2));
    let notice = || std::fs::read_to_string(&told).unwrap_or_default();
    eventually("the notice comes", async || notice().contains("No such page")).await;
    assert!(notice().contains("`tabherd schedules resume job`"), "{}", notice());
    assert_eq!(daemon.json(&["schedules", "resume", "job"]).await["failures"], 0);
    eventually("it goes on", async || model.asked().len() > 2).await;
}

#[tokio::test]
async fn bad_input_is_refused_with_its_place_and_stores_nothing() {
    let daemon = Model::start(|_, _| Move::Hang).await.daemon().await;
    let schema = daemon.scratch().join("schema.json");
    std::fs::write(&schema, r#"{"properties": {"sum": {"type": "money"}}}"#).unwrap();
    for (flags, expected) in [
        (&["--cron", "0 25 * * *"][..], "field 2 (hour) cannot be \"25\""),
        (&["--cron", "0 7 30 2 *"], "never comes"),
        (&["--cron", "0 7 * * *", "--timezone", "Europe/Atlantis"], "--timezone \"Europe/Atlantis\""),
        (&["--every", "daily"], "--every: \"daily\" is not a duration"),
        (&["--every", "1h", "--schema", schema.to_str().unwrap()], "/properties/sum/type"),
        (&["--every", "1h", "--model", "other"], "no [models.other]"),
        (&["--every", "1h", "--allow", "pay"], "always asks"),
        (&["--every", "1h", "--url", "/orders"], "not a whole address"),
        (&["--every", "1h", "--flow", "pay", "--no-model"], "flows/pay.toml"),
        (&[], "--every"),
    ] {
        let refusal = daemon.refused(&[&["schedules", "add", "job", "Pay"], flags].concat()).await;
        assert!(refusal.contains(expected), "{flags:?}: {refusal}");
    }
    assert!(daemon.list("schedules").await.is_empty() && daemon.list("token").await.is_empty());
    let cron = ["schedules", "add", "job", "Pay", "--cron", "30 7 * * *", "--timezone", "asia/kolkata"];
    let added = daemon.json(&cron).await;
    assert!(added["next"].as_str().unwrap().ends_with("T07:30:00+05:30"), "{added}");
    let agent = added["agent"].as_str().unwrap();
    assert!(daemon.refused(&["agents", "delete", agent]).await.contains("schedules remove job"));
    assert!(daemon.refused(&cron).await.contains("is called job already"));
}
