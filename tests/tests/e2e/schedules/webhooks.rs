use std::collections::BTreeSet;

use axum::http::StatusCode;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::hmac;
use tabherd_tests::Seen;

use super::*;

const SIGNING_KEY: &[u8] = b"thirty-two bytes that sign hooks";

pub(super) async fn save_key(daemon: &Daemon, name: &str, key: &str) {
    let saved = daemon.try_cli(&["keys", "set", name], &format!("{key}\n")).await;
    assert_eq!(saved.code, Some(0), "{saved:?}");
}

pub(super) fn secret() -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(SIGNING_KEY))
}

pub(super) fn settings(url: &str) -> [(&str, &str); 2] {
    [("webhooks.ops.url", url), ("webhooks.ops.secret_env", "OPS_HOOK")]
}

/// The event in a request, whose signature must hold.
pub(super) fn verified(hit: &Seen) -> Value {
    let signed = format!("{}.{}.{}", hit.header("webhook-id"), hit.header("webhook-timestamp"), hit.body);
    let signature = BASE64_STANDARD.decode(hit.header("webhook-signature").strip_prefix("v1,").unwrap());
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, SIGNING_KEY), signed.as_bytes(), &signature.unwrap())
        .unwrap();
    serde_json::from_str(&hit.body).unwrap()
}

#[tokio::test]
async fn each_type_is_posted_signed_in_order_and_without_secrets() {
    let model = Model::start(|turn, _| match turn {
        0 => Move::call("person_tell", json!({"message": "The page shows correct-horse-battery"})),
        1 => Move::call("person_ask", json!({"question": "Go on?"})),
        _ => Move::call(
            "finish",
            json!({"success": true, "summary": "Done", "result": {"word": "correct-horse-battery"}}),
        ),
    });
    let inbox = Site::start().await;
    let daemon = model.await.daemon_with(&settings(&inbox.page_at("/hook", ""))).await;
    assert!(daemon.cli(&["status"]).await.contains("`tabherd keys set OPS_HOOK`"));
    save_key(&daemon, "OPS_HOOK", &secret()).await;
    daemon.save_login("https://app.example.com", "correct-horse-battery", &[]).await;
    add(&daemon, "1h", &[]).await;
    let run = start(&daemon).await;
    let gate = daemon.late_gate().await;
    daemon.cli(&["approvals", "answer", &gate, "Yes"]).await;
    eventually("four events come", async || inbox.hits("/hook").len() == 4).await;

    let events: Vec<_> = inbox.hits("/hook").iter().map(verified).collect();
    let types: Vec<_> = events.iter().map(|event| &event["type"]).collect();
    assert_eq!(types, ["run.message", "approval.opened", "approval.closed", "run.finished"]);
    let [told, opened, closed, finished] = [0, 1, 2, 3].map(|at| &events[at]["data"]);
    assert_eq!((&told["text"], &told["run"]), (&json!("The page shows [secret]"), &run));
    assert_eq!([&opened["id"], &opened["kind"], &opened["task"]["schedule"]], [&*gate, "question", "job"]);
    assert_eq!([&closed["id"], &closed["verdict"], &closed["note"]], [&*gate, "allowed", "Yes"]);
    assert_eq!(
        [&finished["status"], &finished["schedule"], &finished["result"]["word"]],
        ["done", "job", "[secret]"]
    );
}

#[tokio::test]
async fn an_event_is_tried_again_under_its_id_also_after_a_crash() {
    let inbox = Site::start().await;
    let url = inbox.route("/hook", async |_| StatusCode::SERVICE_UNAVAILABLE);
    let mut daemon =
        Model::start(|_, _| Move::finish("Found a lantern")).await.daemon_with(&settings(&url)).await;
    save_key(&daemon, "OPS_HOOK", &secret()).await;
    daemon.cli(&["run", "Look"]).await;
    eventually("it is tried twice", async || inbox.hits("/hook").len() >= 2).await;
    assert!(daemon.cli(&["status"]).await.contains("(events waiting: 1): its address answered 503"));
    daemon.crash().await;
    assert!(daemon.files_holding("lantern").is_empty() && daemon.files_holding(&secret()).is_empty());

    let failed = inbox.hits("/hook").len();
    inbox.page_at("/hook", "");
    daemon.serve().await;
    eventually("it arrives", async || inbox.hits("/hook").len() > failed).await;
    let hits = inbox.hits("/hook");
    assert_eq!(hits.iter().map(|hit| hit.header("webhook-id")).collect::<BTreeSet<_>>().len(), 1);
    assert_eq!(verified(&hits[failed])["data"]["summary"], "Found a lantern");
}

#[tokio::test]
async fn a_gate_that_a_crash_withdraws_is_announced_as_opened_and_closed() {
    let inbox = Site::start().await;
    let mut daemon = Daemon::with_settings(&settings(&inbox.page_at("/hook", ""))).await;
    save_key(&daemon, "OPS_HOOK", &secret()).await;
    let agent = daemon.agent("ada", &[]).await;
    let pending = agent.navigate(&daemon.site.page("Hello")).await.refused("approval_pending");
    daemon.crash().await;
    daemon.serve().await;
    let told = || {
        let events = inbox.hits("/hook").into_iter().map(|hit| verified(&hit));
        let own = events.filter(|event| event["data"]["id"] == pending.header("approval"));
        own.map(|event| json!([event["type"], event["data"]["verdict"]]).to_string()).collect::<BTreeSet<_>>()
    };
    eventually("both events come", async || told().len() == 2).await;
    assert_eq!(Vec::from_iter(told()), [r#"["approval.closed","withdrawn"]"#, r#"["approval.opened",null]"#]);
}

#[tokio::test]
async fn a_model_s_key_comes_from_the_vault() {
    let (server, key) = (Site::start().await, "sk-made-up-for-this-test");
    server.route("/v1/chat/completions", move |_| async move {
        (StatusCode::UNAUTHORIZED, format!("{key} is no good"))
    });
    let url = format!("{}/v1", server.origin());
    let model = [
        ("models.default.model", "any"),
        ("models.default.base_url", &*url),
        ("models.default.api_key_env", "SHOP_KEY"),
    ];
    let mut daemon = Daemon::with_settings(&model).await;
    assert!(daemon.refused(&["run", "Look"]).await.contains("`tabherd keys set SHOP_KEY`"));
    assert!(!daemon.refused(&["keys", "set", key]).await.contains(key));
    save_key(&daemon, "SHOP_KEY", key).await;
    daemon.crash().await;
    daemon.serve().await;

    let report = daemon.try_cli(&["run", "Look"], "").await.stdout;
    assert_eq!(server.requests()[0].header("authorization"), format!("Bearer {key}"));
    assert!(report.contains("[secret] is no good") && daemon.files_holding(key).is_empty(), "{report}");
    assert_eq!(daemon.list("keys").await, ["SHOP_KEY"]);
    daemon.cli(&["keys", "remove", "SHOP_KEY"]).await;
    assert!(daemon.refused(&["run", "Look"]).await.contains("needs a key"));
}
