use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

#[tokio::test]
async fn both_protocols_carry_several_calls_and_a_picture_in_one_turn() {
    let site = Site::start().await;
    let url = site.page("<input aria-label=Name oninput='report(this.value)'>");
    let model = Model::start(|turn, last| match turn {
        0 => Move::Calls(vec![
            ("browser_fill", json!({"ref": last.ref_of("Name"), "text": "Ada"})),
            ("browser_screenshot", json!({})),
        ]),
        _ => Move::finish("Typed it"),
    })
    .await;
    let daemon = model.daemon().await;
    let boss = boss(&daemon, LOCAL).await;
    for provider in ["openai", "anthropic"] {
        daemon.cli(&["settings", "set", "models.default.provider", provider]).await;
        let report = delegated(&boss, "browser_use", json!({"goal": "Type", "url": url}), "done").await;
        assert_eq!(report.shows("Typed it").lacks("Ada").header("tokens"), "220");
    }
    assert_eq!(site.reports(), ["Ada", "Ada"]);
    let (openai, anthropic) = (&model.asked()[1], &model.asked()[3]);
    let roles: Vec<_> = openai["messages"].as_array().unwrap().iter().map(|it| &it["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "tool", "user"]);
    assert_eq!(openai["messages"][4]["tool_call_id"], "call0_1");
    assert_eq!(openai["messages"][5]["content"][0]["type"], "image_url");
    assert_eq!(anthropic["messages"][2]["content"][1]["tool_use_id"], "call0_1");
    assert_eq!(anthropic["messages"][3]["content"][0]["source"]["media_type"], "image/jpeg");
    for cached in [&anthropic["system"][0], &anthropic["messages"][3]["content"][0]] {
        assert_eq!(cached["cache_control"]["type"], "ephemeral");
    }
}

#[tokio::test]
async fn a_model_that_refuses_a_picture_gets_the_turn_without_it() {
    let requests = AtomicUsize::new(0);
    let model = Model::start(move |_, _| match requests.fetch_add(1, Ordering::Relaxed) {
        0 => Move::call("browser_screenshot", json!({})),
        1 => Move::Fail(400),
        _ => Move::finish("Read it"),
    })
    .await;
    let daemon = model.daemon().await;
    let goal = json!({"goal": "Look", "url": daemon.site.page("<h1>Hello</h1>")});
    delegated(&boss(&daemon, LOCAL).await, "browser_use", goal, "done").await;
    let has_picture: Vec<_> = model.asked().iter().map(|it| it.to_string().contains("image_url")).collect();
    assert_eq!(has_picture, [false, true, false]);
}

#[tokio::test]
async fn only_failures_that_may_pass_are_retried() {
    let model = Model::start(|_, last| Move::Fail(last.text.parse().unwrap())).await;
    let daemon = model.daemon().await;
    let boss = boss(&daemon, &[]).await;
    delegated(&boss, "browser_use", json!({"goal": "401"}), "failed").await.shows("check the key");
    assert_eq!(model.asked().len(), 1);
    let report = delegated(&boss, "browser_use", json!({"goal": "429"}), "failed").await;
    assert_eq!(report.shows("6 times: HTTP 429: the script says no").header("steps"), "0");
}

#[tokio::test]
async fn what_is_missing_is_named() {
    let daemon = Daemon::start().await;
    let boss = boss(&daemon, &[]).await;
    for (key, value, named) in [
        ("provider", "anthropic", "[models.default]"),
        ("model", "any", "models.default.model"),
        ("api_key_env", "NO_SUCH_KEY", ""),
    ] {
        if !named.is_empty() {
            boss.call("browser_use", json!({"goal": "Go"})).await.refused("unsupported").shows(named);
        }
        daemon.cli(&["settings", "set", &format!("models.default.{key}"), value]).await;
    }
    boss.call("browser_use", json!({"goal": "Go"})).await.shows("NO_SUCH_KEY").shows("daemon's environment");
    let refusal = daemon.refused(&["settings", "set", "models.default.api_key_env", "sk-pasted"]).await;
    assert!(refusal.contains("not the key") && !refusal.contains("sk-pasted"), "{refusal}");
}
