//! MCP over HTTP and stdio, and what a wrong request gets.

use std::sync::Arc;

use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tabherd_tests::{Agent, Credential, Daemon, LOCAL, Revision, Site, eventually, http_client};
use tokio::sync::Semaphore;

const LIST: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;

fn post(credential: &Credential, body: impl Into<String>) -> RequestBuilder {
    http_client().post(&credential.url).bearer_auth(&credential.token).body(body.into())
}

/// What the endpoint says to a request for the tool list.
pub async fn status_for(credential: &Credential) -> StatusCode {
    post(credential, LIST).send().await.unwrap().status()
}

/// A new thread on each transport.
pub async fn on_both_transports(daemon: &Daemon, revision: Revision) -> [Agent; 2] {
    [
        Agent::over_http(daemon, daemon.token("ada", LOCAL).await, revision).await,
        Agent::over_stdio(daemon, daemon.command(&[&["mcp"], LOCAL].concat()), revision).await,
    ]
}

#[tokio::test]
async fn every_revision_is_spoken_on_both_transports() {
    let daemon = Daemon::start().await;
    for revision in Revision::ALL {
        let [http, stdio] = on_both_transports(&daemon, revision).await;
        assert_eq!(http.tool_names().await, stdio.tool_names().await);
        for agent in [http, stdio] {
            assert_eq!(agent.peer().peer_info().unwrap().protocol_version, revision.version());
            agent.call("no_such_tool", json!({})).await.refused("not_allowed").shows("`no_such_tool`");
        }
    }
}

#[tokio::test]
async fn only_a_token_from_our_own_address_gets_in() {
    let daemon = Daemon::start().await;
    let ada = daemon.token("ada", &[]).await;
    let operator_key = std::fs::read_to_string(daemon.home().join("operator.key")).unwrap();
    let api = || http_client().get(format!("{}/api/tokens", daemon.url()));
    for (request, expected) in [
        (post(&ada, LIST), 200),
        (http_client().post(&ada.url).body(LIST), 401),
        (post(&Credential { token: "unknown".to_owned(), ..ada.clone() }, LIST), 401),
        (post(&Credential { token: operator_key.clone(), ..ada.clone() }, LIST), 401),
        (post(&ada, LIST).header("origin", "http://other.example"), 403),
        (post(&ada, LIST).header("host", "other.example"), 403),
        (api().bearer_auth(&operator_key), 200),
        (api().bearer_auth(&ada.token), 401),
        (api().header("cookie", format!("key={operator_key}")), 401),
        (api().bearer_auth(&operator_key).header("origin", daemon.site.origin()), 403),
    ] {
        let described = format!("{request:?}");
        assert_eq!(request.send().await.unwrap().status(), expected, "{described}");
    }
}

#[tokio::test]
async fn a_proxy_is_told_not_to_buffer_an_event_stream() {
    let daemon = Daemon::start().await;
    let ada = daemon.token("ada", &[]).await;
    let stream = http_client().get(&ada.url).bearer_auth(&ada.token).send().await.unwrap();
    assert_eq!(stream.headers()["x-accel-buffering"], "no");
}

#[tokio::test]
async fn a_dropped_connection_cancels_a_call_only_where_there_is_no_session() {
    let daemon = Daemon::start().await;
    let metrics = async || {
        http_client().get(format!("{}/metrics", daemon.url())).send().await.unwrap().text().await.unwrap()
    };
    let release = Arc::new(Semaphore::new(0));
    // The second call's end shows that the daemon has seen the first one's connection drop too.
    for (path, session) in [("/kept", Some("session_1")), ("/dropped", None)] {
        let release = release.clone();
        let url = daemon.site.route(path, move |_| {
            let release = release.clone();
            async move {
                drop(release.acquire().await);
                Site::html("<h1>Late</h1>")
            }
        });
        let params = json!({"name": "browser_navigate", "arguments": {"url": url}});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let mut request = post(&daemon.token(&path[1..], LOCAL).await, call.to_string());
        if let Some(session) = session {
            request = request.header("mcp-session-id", session);
        }
        tokio::select! {
            answer = request.send() => panic!("{answer:?}"),
            () = daemon.site.wait_for(path) => {}
        }
    }
    for outcome in ["cancelled", "ok"] {
        let line = format!(r#"tabherd_calls_total{{tool="browser_navigate",outcome="{outcome}"}} 1"#);
        eventually(&line, async || metrics().await.contains(&line)).await;
        release.add_permits(2);
    }
}

fn oversized_call() -> String {
    let params = json!({"name": "browser_fill", "arguments": {"text": "a".repeat(4 << 20)}});
    json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}).to_string()
}

#[tokio::test]
async fn a_wrong_request_over_http_is_told_why() {
    let daemon = Daemon::start().await;
    let ada = daemon.token("ada", &[]).await;
    for (body, status, code, names) in [
        ("{\"jsonrpc\":".to_owned(), 400, -32700, "line 1 column 11"),
        (format!("[{LIST}]"), 400, -32600, "batches"),
        (LIST.replace("tools/list", "tools/call"), 400, -32602, "params.name"),
        (LIST.replace("tools/list", "tools/lsit"), 200, -32601, "tools/lsit"),
        (oversized_call(), 413, -32600, "4 MiB"),
    ] {
        let response = post(&ada, body).send().await.unwrap();
        assert_eq!(response.status(), status, "{names}");
        let answer = response.json::<Value>().await.unwrap();
        assert_ne!(answer.get("id"), Some(&Value::Null));
        let error = &answer["error"];
        assert!(error["code"] == code && error["message"].as_str().unwrap().contains(names), "{error}");
    }
}

#[tokio::test]
async fn a_wrong_line_over_stdio_is_told_why_and_the_next_is_served() {
    let daemon = Daemon::start().await;
    let input = format!("junk\n\n{}\n{{\"id\":8}}\n{LIST}\r\n", oversized_call());
    let finished = daemon.try_cli(&["mcp"], &input).await;
    let answers = finished.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let outcomes: Vec<Value> = answers.map(|answer| json!([answer["id"], answer["error"]["code"]])).collect();
    assert_eq!(outcomes, [json!([null, -32700]), json!([7, -32600]), json!([8, -32600]), json!([1, null])]);
}
