//! Allowing ahead: the grants `--allow` and `--read-only`, and a yes with `--for`.

use std::process::Stdio;

use serde_json::{Value, json};
use tabherd_tests::{Agent, Daemon, GRANTED, Model, Move, Nats, Person, Reply, Site, eventually};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

const WORKSPACE: &[(&str, &str)] = &[("tokens.allow_workspace", "true")];

/// A page whose buttons each send one write to `/w`, or to `/published`.
fn app(site: &Site) -> String {
    site.route("/w", async |_| "written");
    let button = |name, path, method| {
        format!("<button onclick=\"fetch('{path}', {{method: '{method}', body: 'note=x'}})\">{name}</button>")
    };
    let buttons = [
        button("Save", "/w", "POST"),
        button("Publish", "/published", "POST"),
        button("Delete", "/w", "DELETE"),
        button("Pay now", "/w", "POST"),
        button("Next", "/w", "POST"),
    ];
    site.page(&buttons.concat())
}

async fn start(daemon: &Daemon, grants: &[&str]) -> Agent {
    let ada = daemon.agent("ada", &[GRANTED, grants].concat()).await;
    ada.navigate(&app(&daemon.site)).await.ok();
    ada
}

async fn click(agent: &Agent, name: &str) -> Reply {
    agent.click(&agent.snapshot().await.ref_of(&format!("\"{name}\""))).await
}

/// Says yes with `--for`, and gives the allowance's id.
async fn allow_for(daemon: &Daemon, agent: &Agent, pending: Reply, term: &[&str]) -> String {
    let id = pending.clone().refused("approval_pending").header("approval").to_owned();
    daemon.cli(&[&["approvals", "allow", &id, "--for"], term].concat()).await;
    agent.wait_for_gate(&pending).await.ok();
    id
}

async fn standing(daemon: &Daemon) -> Vec<Value> {
    serde_json::from_value(daemon.json(&["approvals", "standing"]).await).unwrap()
}

async fn audited(daemon: &Daemon) -> Vec<String> {
    let log = daemon.cli(&["audit", "--what", "allowance", "--json"]).await;
    let verdict = |line| serde_json::from_str::<Value>(line).unwrap()["verdict"].as_str().unwrap().to_owned();
    log.lines().map(verdict).collect()
}

#[tokio::test]
async fn grants_that_cannot_hold_are_refused_with_the_way_out() {
    let daemon = Daemon::start().await;
    for (flags, said) in [
        (&["--allow", "edit,pay"][..], "`pay` always asks"),
        (&["--allow", "account"], "`account` always asks"),
        (&["--allow", "other"], "--for DUR"),
        (&["--allow", "edits"], "none of edit"),
        (&["--allow", "edit", "--read-only"], "only one of them"),
        (&["--allow-times", "3"], "caps --allow"),
    ] {
        let refusal = daemon.refused(&[&["token", "create", "ada"], flags].concat()).await;
        assert!(refusal.contains(said), "{refusal}");
    }
    assert!(daemon.list("token").await.is_empty());
}

#[tokio::test]
async fn a_grant_covers_its_effects_and_its_count_outlasts_a_crash() {
    let mut daemon = Daemon::start().await;
    let ada = start(&daemon, &["--allow", "edit", "--allow-times", "2"]).await;
    click(&ada, "Save").await.ok();
    for (name, effect) in [("Delete", "delete"), ("Pay now", "pay")] {
        let pending = click(&ada, name).await;
        assert_eq!(daemon.gate(&pending, "action").await["effect"], effect);
        daemon.deny(&ada, pending, "action").await;
    }
    daemon.crash().await;
    daemon.serve().await;
    click(&ada, "Save").await.ok();
    click(&ada, "Save").await.refused("approval_pending");
    assert_eq!(daemon.site.hits("/w").len(), 2);
    assert_eq!(audited(&daemon).await, ["spent_out"]);
}

#[tokio::test]
async fn parallel_children_spend_one_count_and_their_gates_name_their_task() {
    let site = Site::start().await;
    site.route("/w", async |_| "written");
    let url = format!("{}/w", site.origin());
    let model =
        Model::start(move |_, _| Move::call("http_send", json!({"url": url, "method": "DELETE"}))).await;
    let daemon = model.daemon_with(WORKSPACE).await;
    let grants = ["--can", "delegate,http", "--allow", "delete", "--allow-times", "7"];
    let boss = daemon.agent("boss", &[GRANTED, &grants].concat()).await;
    let delegate = || boss.call("delegate_task", json!({"task": "Tidy up", "wait_ms": 0}));
    futures::future::join_all([delegate(), delegate(), delegate()])
        .await
        .into_iter()
        .for_each(|it| drop(it.ok()));
    eventually("each child asks", async || daemon.list("approvals").await.len() == 3).await;
    assert_eq!(site.hits("/w").len(), 7);
    let gate = &daemon.list("approvals").await[0];
    assert_eq!((&gate["task"]["goal"], &gate["effect"]), (&json!("Tidy up"), &json!("delete")));
}

#[tokio::test]
async fn read_only_refuses_changes_and_still_asks_for_a_site() {
    let daemon = Daemon::with_settings(WORKSPACE).await;
    let ada = start(&daemon, &["--read-only", "--can", "browser,http"]).await;
    for name in ["Save", "Next"] {
        click(&ada, name).await.refused("not_allowed").shows("read-only");
    }
    let url = format!("{}/w", daemon.site.origin());
    ada.call("http_send", json!({"url": url, "method": "POST"})).await.refused("not_allowed");
    assert!(daemon.site.hits("/w").is_empty() && daemon.list("approvals").await.is_empty());
    ada.call("http_send", json!({"url": url})).await.ok();
    let bob = daemon.agent("bob", &["--read-only"]).await;
    daemon.allow(&bob, bob.navigate(&app(&daemon.site)).await, "site").await.ok();
    click(&bob, "Save").await.refused("not_allowed");
    let tester = start(&daemon, &["--read-only", "--test-site", "local"]).await;
    click(&tester, "Save").await.refused("not_allowed");
}

#[tokio::test]
async fn a_yes_for_a_while_covers_one_control_of_one_thread_through_a_crash() {
    let mut daemon = Daemon::start().await;
    let ada = start(&daemon, &[]).await;
    allow_for(&daemon, &ada, click(&ada, "Save").await, &["1h", "--times", "3"]).await;
    daemon.deny(&ada, click(&ada, "Publish").await, "action").await;
    let other = start(&daemon, &[]).await;
    daemon.deny(&other, click(&other, "Save").await, "action").await;
    click(&ada, "Save").await.ok();
    daemon.crash().await;
    daemon.serve().await;
    assert_eq!(standing(&daemon).await[0]["left"], 1);
    click(&ada, "Save").await.ok();
    click(&ada, "Save").await.refused("approval_pending");
    assert_eq!((daemon.site.hits("/w").len(), standing(&daemon).await.len()), (3, 0));
    assert_eq!(audited(&daemon).await.last().unwrap(), "spent_out");
}

#[tokio::test]
async fn a_standing_allowance_ends_by_revocation_time_a_switch_or_its_token() {
    let daemon = Daemon::start().await;
    let ada = start(&daemon, &[]).await;
    let id = allow_for(&daemon, &ada, click(&ada, "Next").await, &["1h"]).await;
    click(&ada, "Next").await.ok();
    daemon.cli(&["approvals", "revoke", &id]).await;
    assert!(daemon.refused(&["approvals", "revoke", &id]).await.contains("approvals standing"));
    allow_for(&daemon, &ada, click(&ada, "Next").await, &["1s"]).await;
    eventually("it expires", async || standing(&daemon).await.is_empty()).await;
    allow_for(&daemon, &ada, click(&ada, "Next").await, &["1h"]).await;
    daemon.cli(&["settings", "set", "browser.enabled", "false"]).await;
    eventually("the switch ends it", async || standing(&daemon).await.is_empty()).await;
    daemon.cli(&["settings", "set", "browser.enabled", "true"]).await;
    ada.navigate(&app(&daemon.site)).await.ok();
    allow_for(&daemon, &ada, click(&ada, "Next").await, &["1h"]).await;
    daemon.cli(&["token", "revoke", &ada.credential.as_ref().unwrap().id]).await;
    assert!(standing(&daemon).await.is_empty());
    let expected = ["made", "revoked", "made", "made", "revoked", "made", "revoked"];
    eventually("all is audited", async || audited(&daemon).await == expected).await;
}

#[tokio::test]
async fn a_term_that_cannot_hold_leaves_the_gate_open() {
    let daemon = Daemon::start().await;
    let ada = start(&daemon, &[]).await;
    for (name, flags, said) in [
        ("Pay now", &["--for", "1h"][..], "`pay` always asks"),
        ("Save", &["--times", "2"], "as in --for 1h"),
        ("Save", &["--for", "soon"], "such as 30s"),
    ] {
        let pending = click(&ada, name).await;
        let refusal =
            daemon.refused(&[&["approvals", "allow", pending.header("approval")], flags].concat()).await;
        assert!(refusal.contains(said), "{refusal}");
        daemon.deny(&ada, pending, "action").await;
    }
    assert!(daemon.site.hits("/w").is_empty());
}

#[tokio::test]
async fn a_statement_is_allowed_with_other_parameters_from_watch() {
    let daemon = Daemon::with_settings(WORKSPACE).await;
    let ada = daemon.agent("ada", &["--can", "database"]).await;
    let url = format!("sqlite://{}", daemon.scratch().join("shop.db").display());
    let add = json!({"action": "add", "name": "shop", "url": url, "writable": true});
    let pending = ada.call("database_manage_connections", add).await;
    let refusal = daemon.refused(&["approvals", "allow", pending.header("approval"), "--for", "1h"]).await;
    assert!(refusal.contains("still waits"), "{refusal}");
    daemon.allow(&ada, pending, "database").await.ok();
    let run = |sql: &str, params: Value| {
        ada.call("database_query", json!({"connection": "shop", "sql": sql, "params": params}))
    };
    daemon.allow(&ada, run("create table teas (name)", json!([])).await, "database").await.ok();

    let pending = run("insert into teas values (?)", json!(["Assam"])).await;
    let mut watch =
        daemon.command(&["approvals", "watch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut screen = BufReader::new(watch.stdout.take().unwrap()).lines();
    while !screen.next_line().await.unwrap().unwrap().starts_with("Allow?") {}
    crate::answering::read().await;
    watch.stdin.as_mut().unwrap().write_all(b"f 1h 2x\nf 1h 2 Only teas\n").await.unwrap();
    ada.wait_for_gate(&pending).await.ok().shows("Only teas");
    assert_eq!(daemon.gate(&run("delete from teas", json!([])).await, "database").await["effect"], "delete");
    run("insert into teas values (?)", json!(["Sencha"])).await.ok();
    run("insert into teas values (?)", json!(["Mate"])).await.refused("approval_pending");
}

#[tokio::test]
async fn a_restore_gives_back_no_use_and_no_allowance() {
    let mut daemon = Daemon::with_settings(WORKSPACE).await;
    let grants = ["--can", "http", "--allow", "delete", "--allow-times", "1"];
    let ada = daemon.agent("ada", &[GRANTED, &grants].concat()).await;
    let url = daemon.site.route("/w", async |_| "written");
    let send = |method: &str| ada.call("http_send", json!({"url": url, "method": method}));
    let id = allow_for(&daemon, &ada, send("POST").await, &["1h"]).await;
    let backup = daemon.scratch().join("backup.tar").display().to_string();
    daemon.cli(&["backup", &backup]).await;
    daemon.cli(&["approvals", "revoke", &id]).await;
    send("DELETE").await.ok();
    daemon.end_with(rustix::process::Signal::TERM).await;
    daemon.cli(&["restore", &backup, "--force"]).await;
    daemon.serve().await;
    for method in ["POST", "DELETE"] {
        send(method).await.refused("approval_pending");
    }
}

#[tokio::test]
async fn counts_and_allowances_hold_across_a_cluster_and_its_failover() {
    let nats = Nats::start().await;
    let [mut a, b] = nats.nodes(WORKSPACE).await;
    let grants = ["--can", "http", "--allow", "delete", "--allow-times", "2"];
    let ada = b.reach(&a.token("ada", &[GRANTED, &grants].concat()).await).await;
    let url = b.site.route("/w", async |_| "written");
    let send = |method: &str| ada.call("http_send", json!({"url": url, "method": method}));
    send("DELETE").await.ok();
    let id = allow_for(&b, &ada, send("POST").await, &["1h", "--times", "4"]).await;
    send("POST").await.ok();
    assert_eq!((b.host_of("ada").await.as_str(), &standing(&b).await[0]["left"]), ("n0", &json!(2)));
    a.crash().await;
    eventually("it is taken over", async || b.host_of("ada").await == "n1").await;
    send("POST").await.ok();
    send("DELETE").await.ok();
    assert_eq!(standing(&b).await[0]["left"], 1);
    b.cli(&["approvals", "revoke", &id]).await;
    for method in ["POST", "DELETE"] {
        send(method).await.refused("approval_pending");
    }
    assert_eq!(b.site.hits("/w").len(), 5);
}

#[tokio::test]
async fn the_person_reads_everything_and_allows_for_a_while_in_the_console() {
    let daemon = Daemon::start().await;
    let (ada, person) = tokio::join!(daemon.agent("ada", GRANTED), Person::at(&daemon));
    daemon.site.route("/w", async |_| axum::http::StatusCode::NO_CONTENT);
    let letter = |sum: u32| format!("Dear all,\n{}Wire {sum} to me.", "the kettle is on. ".repeat(200));
    let form = format!(
        "<form method=post action=/w><input name=shelf value=untouched><input name=title aria-label=Title value=Tea>
         <textarea name=body aria-label=Letter>{}</textarea><button>Save</button></form>",
        letter(90)
    );
    let page = ada.goto(&form).await;
    ada.fill(&page.ref_of("Title"), "Coffee").await.ok();
    ada.fill(&page.ref_of("Letter"), &letter(900)).await.ok();
    let save = json!({"ref": page.ref_of("Save"), "reason": "<b>Ada</b> asked for it"});
    let pending = ada.call("browser_click", save).await.refused("approval_pending");
    assert!(pending.text.len() < 500, "{}", pending.text);
    let shown = daemon.cli(&["approvals", "show", pending.header("approval")]).await;
    for text in [
        &json!(letter(900)).to_string(),
        "untouched",
        "the agent says: <b>Ada</b> asked for it",
        "effect:  edit",
    ] {
        assert!(shown.contains(text), "{text} is not in {shown}");
    }

    person.open("approvals").await;
    person.sees("<b>Ada</b> asked for it").await;
    person.finds_it_accessible().await;
    person.click("Allow for a while").await;
    person.click("button \"Allow\"").await;
    ada.wait_for_gate(&pending).await.ok();
    click(&ada, "Save").await.ok();
    person.open("allowances").await;
    person.sees("Allowed for a while").await;
    person.finds_it_accessible().await;
    person.click("button \"Revoke g").await;
    person.click("button \"Revoke\"").await;
    eventually("it is revoked", async || standing(&daemon).await.is_empty()).await;
    click(&ada, "Save").await.refused("approval_pending");
}
