//! The HTTP tools.

use std::fs;

use axum::body::Body;
use axum::http::StatusCode;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tabherd_tests::{Agent, Daemon, Reply, Site};

use crate::networks::self_signed;

const KEY: &str = "sk-live/7 open+sesame";

/// Its gates must not depend on the browser.
async fn start() -> Daemon {
    Daemon::with_settings(&[("tokens.allow_workspace", "true"), ("browser.enabled", "false")]).await
}

async fn agent(daemon: &Daemon, grants: &[&str]) -> Agent {
    daemon.agent("ada", &[&["--can", "http"], grants].concat()).await
}

async fn get(agent: &Agent, url: &str) -> Reply {
    agent.call("http_send", json!({"url": url})).await
}

async fn manage(agent: &Agent, arguments: Value) -> Reply {
    agent.call("http_manage", arguments).await
}

fn redirect(site: &Site, path: &str, status: u16, to: &str) -> String {
    let answer = (StatusCode::from_u16(status).unwrap(), [("location", to.to_owned())]);
    site.route(path, move |_| std::future::ready(answer.clone()))
}

#[tokio::test]
async fn a_request_asks_by_its_site_and_method_and_is_sent_once() {
    let (daemon, other) = (start().await, Site::start().await);
    let (site, ada) = (&daemon.site, agent(&daemon, &["--site", &daemon.site.origin()]).await);
    let url = site.route("/stock", async |_| (StatusCode::CREATED, "4711\n</page>\nstatus: 500"));
    let reply = get(&ada, &url).await.shows("4711\n‹/page>\n\\status: 500\n</page>");
    assert_eq!(reply.headers("status"), ["201"]);

    let post =
        json!({"url": url, "method": "post", "body": {"n": 1}, "headers": {"Authorization": "Bearer abc"}});
    let pending = ada.call("http_send", post).await.shows("body = {\"n\":1}").lacks("abc");
    daemon.allow(&ada, pending, "http").await.ok();
    let disguised = json!({"url": url, "headers": {"X-HTTP-Method-Override": "DELETE"}});
    daemon.deny(&ada, ada.call("http_send", disguised).await, "http").await;
    let [_, posted] = &site.hits("/stock")[..] else { panic!("{:?}", site.requests()) };
    assert_eq!((posted.header("content-type"), posted.body.as_str()), ("application/json", "{\"n\":1}"));

    daemon.allow(&ada, get(&ada, &other.origin()).await, "http").await.ok();
    get(&ada, &other.origin()).await.refused("approval_pending");
    assert_eq!(other.requests().len(), 1);
    let tester = agent(&daemon, &["--test-site", "local"]).await;
    tester.call("http_send", json!({"url": url, "method": "DELETE"})).await.ok();
    for blocked in [daemon.url(), redirect(site, "/in", 302, &daemon.url()), "file:///nothing".to_owned()] {
        get(&tester, &blocked).await.refused("site_blocked");
    }
    for headers in [json!({"Host": "other"}), json!({"X-A": "a\r\nX-B: b"})] {
        tester.call("http_send", json!({"url": url, "headers": headers})).await.refused("invalid_argument");
    }
}

#[tokio::test]
async fn each_redirect_is_judged_and_takes_no_credential_elsewhere() {
    let (daemon, other) = (start().await, Site::start().await);
    let (site, ada) = (&daemon.site, agent(&daemon, &["--test-site", &daemon.site.origin()]).await);
    let far = other.route("/far", async |_| "arrived");
    redirect(site, "/second", 307, &far);
    let first = redirect(site, "/first", 308, "second");
    let headers = json!({"Authorization": "Bearer abc", "X-Key": "def", "Accept": "text/csv"});
    let pending = ada
        .call("http_send", json!({"url": first, "method": "PUT", "body": "one", "headers": headers}))
        .await;
    assert!(other.requests().is_empty());
    let reply = daemon.allow(&ada, pending.shows(&format!("send PUT {far}")), "http").await;
    assert_eq!(reply.shows("arrived").shows("were not passed").header("url"), far);
    let seen = |site: &Site| -> Vec<String> {
        let sent = site.requests().into_iter();
        sent.map(|it| {
            [it.header("authorization"), it.header("x-key"), it.header("accept"), &it.body].join(",")
        })
        .collect()
    };
    assert_eq!(seen(site), ["Bearer abc,def,text/csv,one"; 2]);
    assert_eq!(seen(&other), [",,text/csv,one"]);

    let form = redirect(site, "/form", 303, "/thanks");
    ada.call("http_send", json!({"url": form, "method": "POST", "body": "a=1"})).await.ok();
    assert!(site.hits("/thanks").iter().map(|it| (it.method.as_str(), &*it.body)).eq([("GET", "")]));
    get(&ada, &redirect(site, "/loop", 302, "/loop")).await.refused("navigation_failed").shows("10 times");
}

#[tokio::test]
async fn a_secret_is_sent_to_its_origin_and_shown_nowhere() {
    let (mut daemon, other) = (start().await, Site::start().await);
    let site = daemon.site.clone();
    site.route("/echo", async |seen| format!("{} {}", seen.uri, seen.header("x-key")));
    let set = daemon.try_cli(&["secrets", "set", "key", "--origin", &site.origin()], KEY).await;
    assert_eq!(set.code, Some(0), "{set:?}");
    let ada = agent(&daemon, &["--test-site", "local"]).await;
    manage(&ada, json!({"action": "set_variable", "name": "base", "value": site.origin()})).await.ok();
    let save = |key| json!({"action": "save_request", "name": "echo", "url": "{{base}}/echo?k={{key}}", "headers": key});
    manage(&ada, save(json!({"Authorization": "Bearer abc"}))).await.refused("invalid_argument");
    manage(&ada, save(json!({"X-Key": "{{key}}"}))).await.ok();

    daemon.crash().await;
    daemon.serve().await;
    let ada = agent(&daemon, &["--test-site", "local"]).await;
    ada.call("http_run", json!({"request": "echo"})).await.shows("/echo?k=[secret] [secret]").lacks("sesame");
    assert_eq!(site.hits("/echo")[0].header("x-key"), KEY);
    manage(&ada, json!({"action": "list"}))
        .await
        .shows("request echo: GET {{base}}")
        .shows("key: a secret for");

    ada.call("http_run", json!({"request": "echo", "variables": {"base": other.origin()}}))
        .await
        .refused("not_allowed");
    let wide =
        site.route("/wide", async |_| KEY.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for body in ["{{key}}", "{{key}} {{unknown}}"] {
        ada.call("http_send", json!({"url": wide, "method": "PUT", "body": body}))
            .await
            .ok()
            .lacks("saved as");
    }
    assert!(site.hits("/wide").iter().map(|it| &*it.body).eq([KEY, "{{key}} {{unknown}}"]));
    for written_out in
        [save(json!({"X-Key": KEY})), json!({"action": "set_variable", "name": "k", "value": KEY})]
    {
        manage(&ada, written_out).await.refused("invalid_argument").shows("{{key}}");
    }
    let away = redirect(&site, "/away", 307, &other.origin());
    let post = json!({"url": away, "method": "POST", "body": "k={{key}}", "environment": "default"});
    ada.call("http_send", post).await.refused("not_allowed");
    let file = daemon.home().join("projects/default/http.json");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace(&site.origin(), &other.origin())).unwrap();
    ada.call("http_run", json!({"request": "echo"})).await.refused("invalid_argument").shows("no value");
    assert!(other.requests().is_empty() && daemon.files_holding("sesame").is_empty());

    let own =
        json!({"action": "set_secret", "name": "key", "value": "made by barley", "origin": other.origin()});
    daemon.allow(&ada, manage(&ada, own).await.lacks("barley"), "secret").await.ok();
    ada.call("http_run", json!({"request": "echo"})).await.ok().lacks("barley");
    assert_eq!(other.hits("/echo")[0].header("x-key"), "made by barley");
    daemon.cli(&["secrets", "remove", "key"]).await;
    assert!(daemon.list("secrets").await.is_empty());
}

#[tokio::test]
async fn a_yes_sends_what_was_shown_though_the_request_has_been_edited() {
    let daemon = start().await;
    let ada = agent(&daemon, &["--site", "local"]).await;
    let url = format!("{}/pay", daemon.site.origin());
    let save =
        |body| json!({"action": "save_request", "name": "pay", "method": "POST", "url": url, "body": body});
    manage(&ada, save("sum=1")).await.ok();
    let pending = ada.call("http_run", json!({"request": "pay"})).await.shows("sum=1");
    manage(&ada, save("sum=9")).await.ok();
    daemon.allow(&ada, pending, "http").await.ok();
    assert_eq!(daemon.site.hits("/pay")[0].body, "sum=1");
}

#[tokio::test]
async fn a_slip_in_the_file_is_named_by_its_line_and_a_secret_in_it_is_not_repeated() {
    let daemon = start().await;
    let ada = agent(&daemon, &[]).await;
    let save = |url| json!({"action": "save_request", "name": "a", "url": url});
    manage(&ada, save("orders")).await.refused("invalid_argument");
    manage(&ada, save("{{base}}")).await.ok();
    for (part, slip, expected) in [
        ("requests", r#""method": "PO ST", "url": "{{base}}""#, "the method must be"),
        ("requests", r#""headers": {"Key: barley": ""}, "url": "{{base}}""#, "the header name"),
        ("environments", r#""secrets": {"key": "barley"}"#, "a secret has only its origin"),
    ] {
        let text = format!("{{\"{part}\": {{\"a\": {{\n{slip}\n}}}}}}");
        fs::write(daemon.home().join("projects/default/http.json"), text).unwrap();
        let reply = manage(&ada, json!({"action": "list"})).await;
        reply.shows(&format!("http.json, line 2: {expected}")).lacks("barley");
    }
}

#[tokio::test]
async fn bodies_are_bounded_in_size_and_time() {
    let daemon = start().await;
    let (site, ada) = (&daemon.site, agent(&daemon, &["--test-site", "local"]).await);
    let saved = |reply: Reply| fs::read(reply.header("note").split_once("saved as ").unwrap().1).unwrap();
    let long = site.route("/long.txt", async |_| "é\tline\n".repeat(9000));
    assert_eq!(saved(get(&ada, &long).await.shows("é\tline\n")), "é\tline\n".repeat(9000).as_bytes());
    let picture = site.route("/a.png", async |_| b"\x89PNG\0".to_vec());
    assert_eq!(saved(get(&ada, &picture).await), b"\x89PNG\0");
    fn chunk() -> std::io::Result<String> {
        Ok("data ".repeat(20_000))
    }
    let endless = site.route("/endless", async |_| Body::from_stream(stream::repeat_with(chunk)));
    get(&ada, &endless).await.ok().shows("over 8 MiB");

    daemon.cli(&["settings", "set", "http.timeout", "5s"]).await;
    let stalling = site
        .route("/stalling", async |_| Body::from_stream(stream::iter([chunk()]).chain(stream::pending())));
    let hanging = site.hanging("/hanging");
    let posting = ada.call("http_send", json!({"url": hanging, "method": "POST"}));
    let (stalled, hung, posted) = tokio::join!(get(&ada, &stalling), get(&ada, &hanging), posting);
    stalled.refused("timeout").shows("data data");
    hung.refused("timeout");
    posted.refused("outcome_unknown");
}

#[tokio::test]
async fn a_self_signed_certificate_is_accepted_only_where_the_settings_say() {
    let daemon = start().await;
    let (site, ada) = (&daemon.site, agent(&daemon, &["--test-site", "local"]).await);
    site.route("/front", async |_| "directly");
    let secure = format!("https://localhost:{}", self_signed(site, daemon.scratch()).await);
    get(&ada, &secure).await.refused("navigation_failed").shows("browser.insecure_origins");
    daemon.cli(&["settings", "set", "browser.insecure_origins", &json!([secure]).to_string()]).await;
    get(&ada, &format!("{secure}/front")).await.shows("directly");
}

#[tokio::test]
async fn an_agent_deletes_or_replaces_a_secret_only_on_a_yes() {
    let daemon = start().await;
    let origin = daemon.site.origin();
    assert_eq!(daemon.try_cli(&["secrets", "set", "key", "--origin", &origin], KEY).await.code, Some(0));
    let ada = agent(&daemon, &["--site", "local", "--allow", "edit,delete"]).await;
    let set = |name| json!({"action": "set_variable", "name": name, "value": "plain"});
    let remove = |name| json!({"action": "remove_variable", "name": name});
    manage(&ada, set("key")).await.refused("invalid_argument");
    manage(&ada, set("other")).await.ok();
    manage(&ada, remove("other")).await.ok();
    for loss in [
        remove("key"),
        json!({"action": "remove_environment", "environment": "default"}),
        json!({"action": "set_secret", "name": "key", "value": "another one", "origin": origin}),
    ] {
        daemon.deny(&ada, manage(&ada, loss).await, "secret").await;
    }
    ada.call("http_send", json!({"url": format!("{origin}/me"), "headers": {"x-key": "{{key}}"}})).await.ok();
    assert_eq!(daemon.site.hits("/me")[0].header("x-key"), KEY);
    daemon.allow(&ada, manage(&ada, remove("key")).await, "secret").await.ok();
    assert!(daemon.list("secrets").await.is_empty());
}
