//! Several nodes on a real NATS server.

mod failures;
mod joining;

use std::collections::BTreeSet;

use rmcp::model::{ElicitResult, ElicitationAction};
use serde_json::{Value, json};
use tabherd_tests::{
    Agent, Api, Credential, Daemon, GRANTED, LOCAL, Nats, Person, Prompted, Revision, Shop, Site, eventually,
};

fn on<'a>(environment: &'a str, grants: &[&'a str]) -> Vec<&'a str> {
    [grants, &["--environment", environment]].concat()
}

async fn post(node: &Daemon, path: &str, body: Value) -> Value {
    let response = Api::of(node).request(reqwest::Method::POST, path).json(&body).send().await.unwrap();
    response.error_for_status().unwrap().json().await.unwrap()
}

async fn get(node: &Daemon, path: &str) -> reqwest::Response {
    Api::of(node).request(reqwest::Method::GET, path).send().await.unwrap().error_for_status().unwrap()
}

#[tokio::test]
async fn what_is_done_at_one_node_holds_at_the_other() {
    const PASSWORD: &str = "tulip-42x";
    let nats = Nats::start().await;
    let [here, there] = nats.nodes(&[]).await;
    let credential = here.token("ada", &on("n1", &["--ask-in-client"])).await;
    let (ada, shop) = (here.reach(&credential).await, Shop::on(&here.site));

    let pending = ada.navigate(&here.site.page("<h1>Hello</h1>")).await;
    here.allow(&ada, pending, "site").await.ok().shows("Hello");
    let tab = shop.sign_in(&ada, "ada").await.header("tab").to_owned();
    assert_eq!(here.site.hits("/shop")[0].header("user-agent"), "n1");
    assert!(here.browsers().is_empty() && ada.call("browser_screenshot", json!({})).await.image.is_some());
    for family in ["tabs", "token", "agents"] {
        let listed = here.list(family).await;
        assert!(listed.len() == 1 && listed == there.list(family).await, "{listed:?}");
    }
    assert_eq!(here.list("agents").await[0]["trusted_sites"], json!([here.site.origin()]));

    here.cli(&["tabs", "take-over", &tab]).await;
    ada.snapshot().await.refused("human_control");
    there.cli(&["tabs", "resume", &tab]).await;
    here.cli(&["threads", "stop", &credential.id]).await;
    ada.snapshot().await.refused("human_control");
    assert_eq!(here.list("threads").await[0]["stopped"], true);
    here.cli(&["threads", "resume", &credential.id]).await;
    here.save_login(&here.site.origin(), PASSWORD, &[]).await;
    ada.goto(&format!("<h1>It is {PASSWORD}</h1>")).await.shows("It is [secret]");

    let download = "<a href=/minutes download=minutes.txt>Minutes</a>";
    here.site.route("/minutes", async |_| "the minutes");
    here.cli(&["agents", "forget", "ada"]).await;
    let yes = ElicitResult::new(ElicitationAction::Accept).with_content(json!({"allow": true}));
    let person = Some(Prompted::answering(yes));
    let prompted = Agent::over_http_with(&here, credential.clone(), Revision::default(), person).await;
    prompted.wait_for_gate(&prompted.navigate(&shop.url()).await).await.ok();
    let tester = here.agent("tester", &on("n1", LOCAL)).await;
    tester.click(&tester.goto(download).await.ref_of("Minutes")).await.ok();
    eventually("the file is listed", async || {
        get(&here, "/outputs").await.text().await.unwrap().contains("minutes")
    })
    .await;
    let file = get(&here, &format!("/outputs/{}/minutes.txt", tester.credential.as_ref().unwrap().id)).await;
    assert_eq!(file.text().await.unwrap(), "the minutes");

    tester.navigate(&here.url()).await.refused("site_blocked");

    let exported = here.scratch().join("ada.json");
    here.cli(&["agents", "export", "ada", exported.to_str().unwrap()]).await;
    assert!(std::fs::read_to_string(exported).unwrap().contains("customer"));
    for secret in [PASSWORD, "customer", "127.0.0.1", "minutes", "browser_click"] {
        assert_eq!(nats.files_holding(secret), [] as [std::path::PathBuf; 0], "{secret}");
    }

    here.cli(&["settings", "set", "browser.enabled", "false"]).await;
    there.reach(&credential).await.snapshot().await.refused("not_allowed");
    assert_eq!(there.cli(&["settings", "get", "browser.enabled"]).await, "false\n");
    there.cli(&["settings", "set", "browser.enabled", "true"]).await;
    let slow = here.site.hanging("/slow");
    let revoking = async {
        here.site.wait_for("/slow").await;
        here.cli(&["token", "revoke", &credential.id]).await;
    };
    let at_its_node = there.reach(&credential).await;
    tokio::join!(at_its_node.navigate(&slow), revoking).0.refused("not_allowed");
    assert!(ada.try_call("browser_tabs", json!({})).await.is_err());

    // The records of the calls that were cut may arrive between the two readings.
    eventually("both nodes show one log", async || here.cli(&["audit"]).await == there.cli(&["audit"]).await)
        .await;
    let log = here.cli(&["audit"]).await;
    assert!(log.contains("take-over") && log.contains("by client"), "{log}");
}

#[tokio::test]
async fn one_console_shows_and_takes_over_a_tab_on_another_node() {
    let nats = Nats::start().await;
    let [here, _there] = nats.nodes(&[]).await;
    let grants = on("n1", GRANTED);
    let (ada, person) = tokio::join!(here.agent("ada", &grants), Person::at(&here));
    let field = "<input style='position: fixed; inset: 0; opacity: 0.01' oninput='report(value)'>";
    ada.goto(&format!("<body style='background: red'>{field}")).await;
    person.sees_colour(0).await;
    person.click("link \"Watch ada\"").await;
    person.sees("\"The live page\"").await;
    person.sees_colour(0).await;
    person.click("\"The live page\"").await;
    person.sees("You have control").await;
    ada.snapshot().await.refused("human_control");
    person.types("x").await;
    here.site.expect(&["x"]).await;
}

#[tokio::test]
async fn agents_spread_unless_their_grants_or_a_shared_browser_hold_them() {
    let nats = Nats::start().await;
    let [a, b] = nats.nodes(&[]).await;
    for name in ["ada", "bob"] {
        a.token(name, &[]).await;
    }
    assert_eq!([b.host_of("ada").await, b.host_of("bob").await], ["n0", "n1"]);
    let refusal = a.refused(&["token", "create", "ada", "--environment", "n1"]).await;
    assert!(refusal.contains("ada lives on n0"), "{refusal}");
    let refusal = a.refused(&["token", "create", "cy", "--environment", "mars"]).await;
    assert!(refusal.contains("No node of the environment mars"), "{refusal}");
    a.token("cy", LOCAL).await;
    assert!(a.list("token").await.iter().any(|token| token["grants"]["environment"].is_string()));

    let desk =
        a.site.page("<script>document.cookie = 'who=person'; document.write(document.cookie)</script>");
    post(&a, "/agents/project_shop/sign-in", json!({"address": desk})).await;
    post(&a, "/projects/shop/sharing", json!({"local": true})).await;
    let open =
        async |agent: Agent| agent.call("browser_open", json!({"url": desk, "shared_project": true})).await;
    for name in ["dan", "eve"] {
        open(b.agent(name, &["--project", "shop"]).await).await.ok().shows("who=person");
    }
    let elsewhere = if a.host_of("project_shop").await == "n0" { "n1" } else { "n0" };
    open(b.agent("fay", &on(elsewhere, &["--project", "shop"])).await).await.refused("unsupported");
}

#[tokio::test]
async fn a_farm_s_scenarios_are_taken_from_the_queue_by_every_node() {
    let nats = Nats::start().await;
    let [a, b] = nats.nodes(&[("browser.max_live_tabs", "2")]).await;
    // No scenario ends before each node has begun one, or a quick node could take them all.
    let site = a.site.clone();
    let all_have_come = move || {
        let hits = site.hits("/");
        ["n0", "n1"].iter().all(|node| hits.iter().any(|seen| seen.header("user-agent") == *node))
    };
    let open = tokio::sync::watch::Sender::new(false);
    a.site.route("/", move |_| {
        open.send_replace(all_have_come());
        let mut open = open.subscribe();
        async move { open.wait_for(|&it| it).await.map(|_| Site::html("<h1>Open</h1>")).unwrap() }
    });
    let scenario = |number| {
        format!("[[scenario]]\nname = 'Visit {number}'\nexpect.text = 'Open'\nsteps = [{{ open = '/' }}]\n")
    };
    let finished = crate::farm::farm(&a, &(0..6).map(scenario).collect::<String>(), &["--jobs", "6"]).await;
    crate::farm::ended(&finished, 0, "6 passed");
    for node in ["n0", "n1"] {
        assert!(a.site.hits("/").iter().any(|seen| seen.header("user-agent") == node), "{node}");
    }
    let is_empty = |node: &Value| node["agents"] == json!([]);
    eventually("nothing is left", async || b.json(&["nodes"]).await.as_array().unwrap().iter().all(is_empty))
        .await;
}

#[tokio::test]
async fn a_drain_moves_agents_signed_in_and_names_those_that_cannot_go() {
    let nats = Nats::start().await;
    let [a, b] = nats.nodes(&[]).await;
    let (ada, shop) = (a.stdio_agent(&[LOCAL, &["--agent", "ada"]].concat()).await, Shop::on(&a.site));
    let before = shop.sign_in(&ada, "ada").await;
    let bound: Credential = a.token("bob", &on("n0", &[])).await;
    let refusal = a.refused(&["drain"]).await;
    assert!(refusal.contains("can take bob"), "{refusal}");
    let after = ada.snapshot().await.ok().shows(&Shop::welcome("ada")).shows("this tab was reopened");
    assert_eq!((after.header("tab"), &*b.host_of("ada").await), (before.header("tab"), "n1"));

    b.cli(&["token", "revoke", &bound.id]).await;
    a.cli(&["drain"]).await;
    a.token("cy", &[]).await;
    assert_eq!(a.host_of("cy").await, "n1");
    a.cli(&["drain", "--undo"]).await;
    b.cli(&["stop"]).await;
    ada.snapshot().await.ok().shows(&Shop::welcome("ada"));
    ada.close().await;
    eventually("its thread ends with the bridge", async || a.list("token").await.len() == 1).await;
}

#[tokio::test]
async fn a_drain_keeps_a_shared_browser_s_guests_together() {
    let nats = Nats::start().await;
    let [a, b, _c] = nats.nodes(&[]).await;
    post(&a, "/agents/project_shop/sign-in", json!({"address": a.site.page("<h1>Desk</h1>")})).await;
    post(&a, "/projects/shop/sharing", json!({"local": true})).await;
    for name in ["dan", "eve"] {
        a.token(name, &["--project", "shop"]).await;
    }
    assert_eq!([b.host_of("dan").await, b.host_of("eve").await], ["n0", "n0"]);
    a.cli(&["drain"]).await;
    let host = b.host_of("project_shop").await;
    assert!(host != "n0" && b.host_of("dan").await == host && b.host_of("eve").await == host);
}

#[tokio::test]
async fn one_board_gives_each_task_to_one_thread_on_any_node() {
    let nats = Nats::start().await;
    let [a, b] = nats.nodes(&[("tokens.allow_workspace", "true")]).await;
    let mut team = Vec::new();
    for (name, node) in [("ada", "n0"), ("bob", "n1"), ("cy", "n0"), ("dan", "n1")] {
        team.push(a.agent(name, &on(node, &["--can", "tasks"])).await);
    }
    // Together they are larger than a value that is kept inline.
    let task = json!({"title": "Count", "description": "One, two. ".repeat(900)});
    let each = async |tool: &str, arguments: &Value| {
        let calls = team.iter().flat_map(|agent| [(); 2].map(|()| agent.call(tool, arguments.clone())));
        let replies = futures::future::join_all(calls).await;
        replies.into_iter().map(|reply| reply.ok().header("task").to_owned()).collect::<BTreeSet<_>>()
    };
    let made = each("tasks_create", &task).await;
    assert_eq!((made.len(), each("tasks_next", &json!({})).await), (8, made));

    let held = team[0].call("tasks_create", json!({"title": "Ship", "needs_approval": true})).await;
    let gate = b.late_gate().await;
    assert_eq!(a.list("approvals").await.len(), 1);
    b.cli(&["approvals", "allow", &gate]).await;
    team[0].call("tasks_wait", json!({"task": held.header("task")})).await.ok();
}

#[tokio::test]
async fn a_picture_from_another_node_keeps_its_type() {
    let nats = Nats::start().await;
    let [here, _there] = nats.nodes(&[]).await;
    let ada = here.agent("ada", &on("n1", &["--test-site", "local", "--can", "vision"])).await;
    let launch = json!({"action": "launch", "url": here.site.page("<h1>Hello</h1>")});
    let image = ada.call("browser_action", launch).await.ok().image.unwrap();
    // "RIFF" in base64.
    assert_eq!((&image.data[..5], &image.mime_type[..]), ("UklGR", "image/webp"));
}
