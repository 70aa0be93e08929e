//! The project browser: what a person shares of it, and with whom.

use serde_json::{Value, json};
use tabherd_tests::{Agent, Api, Daemon, Reply, Seen, Site, eventually};

async fn operator(daemon: &Daemon, path: &str, body: Value) -> Value {
    let request = Api::of(daemon).request(reqwest::Method::POST, path).json(&body);
    request.send().await.unwrap().error_for_status().unwrap().json().await.unwrap()
}

async fn open_shared(agent: &Agent, url: &str) -> Reply {
    agent.call("browser_open", json!({"url": url, "shared_project": true})).await
}

/// A person signs in to the site in project `shop`. Gives the address, and the id of their tab.
async fn signed_in(daemon: &Daemon) -> (String, String) {
    let url = daemon.site.route("/desk", async |seen: Seen| {
        let page = format!(
            "<h1>Sent: {}</h1><input aria-label=Draft><a href=//localhost:9>Away</a>",
            seen.header("cookie")
        );
        Site::html(&(page + "<script>document.cookie = 'who=person'; report('loaded')</script>"))
    });
    let tab = operator(daemon, "/agents/project_shop/sign-in", json!({"address": url})).await;
    daemon.site.expect(&["loaded"]).await;
    eventually("the tab is listed there", async || {
        daemon.list("tabs").await.iter().any(|tab| tab["url"] == url)
    })
    .await;
    (url, tab.as_str().unwrap().to_owned())
}

async fn share(daemon: &Daemon, sharing: Value) {
    operator(daemon, "/projects/shop/sharing", sharing).await;
}

#[tokio::test]
async fn a_thread_reaches_only_what_its_own_project_shares() {
    let daemon = Daemon::start().await;
    let (url, persons_tab) = signed_in(&daemon).await;
    let ada = daemon.agent("ada", &["--project", "shop"]).await;
    let bob = daemon.agent("bob", &["--project", "shop"]).await;
    open_shared(&ada, &url).await.refused("not_allowed");

    share(&daemon, json!({"origins": [daemon.site.origin()]})).await;
    open_shared(&daemon.agent("eve", &["--project", "blog"]).await, &url).await.refused("not_allowed");
    ada.call("browser_snapshot", json!({"tab": persons_tab})).await.refused("not_found");
    daemon.refused(&["token", "create", "project_shop"]).await;

    let lent = open_shared(&ada, &url).await.ok();
    ada.fill(&lent.ref_of("Draft"), "From Ada").await.ok();
    assert_eq!(daemon.site.hits("/desk").len(), 1, "the person's page is lent as it is");
    ada.call("browser_emulate", json!({"offline": true})).await.refused("unsupported");
    ada.call("browser_logs", json!({"requests": true})).await.ok().lacks("GET");
    ada.click(&lent.ref_of("Away")).await.shows("does not share");
    let own = open_shared(&bob, &url).await.ok().shows("Sent: who=person").lacks("From Ada");
    ada.call("browser_snapshot", json!({"tab": own.header("tab")})).await.refused("not_found");

    ada.call("browser_close", json!({})).await.ok();
    let is_back = async || {
        let page = open_shared(&ada, &url).await.ok();
        ada.call("browser_close", json!({})).await.ok();
        page.text.contains("From Ada")
    };
    eventually("the page goes back to the person, and can be lent again", is_back).await;

    share(&daemon, json!({})).await;
    bob.snapshot().await.refused("not_found");
    assert_eq!(daemon.list("tabs").await.len(), 1);
}

#[tokio::test]
async fn sharing_outlasts_a_restart_and_a_reset() {
    let mut daemon = Daemon::start().await;
    let (url, _) = signed_in(&daemon).await;
    share(&daemon, json!({"local": true})).await;
    let ada = daemon.stdio_agent(&["--project", "shop"]).await;
    let url = format!("{url}?own");
    open_shared(&ada, &url).await.ok().shows("Sent: who=person");

    daemon.end_with(rustix::process::Signal::TERM).await;
    daemon.serve().await;
    let page = ada.snapshot().await.ok().shows("Sent: who=person");

    operator(&daemon, "/projects/shop/reset", json!(null)).await;
    ada.fill(&page.ref_of("Draft"), "Too late").await.refused("not_found");
    open_shared(&ada, &url).await.ok().lacks("who=person");
}
