//! The ways of single providers, against servers whose every byte is scripted.

use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::*;

const CHAT: &str = "/v1/chat/completions";

struct Server {
    site: Site,
    daemon: Daemon,
    boss: Agent,
}

impl Server {
    /// The script gets the request's number from 0 and its body, and gives a status and a body.
    async fn start(
        provider: &str,
        path: &str,
        script: impl Fn(usize, &Value) -> (u16, Value) + Send + Sync + 'static,
    ) -> Self {
        let (site, requests) = (Site::start().await, AtomicUsize::new(0));
        site.route(path, move |seen| {
            let asked = serde_json::from_str(&seen.body).unwrap();
            let (status, body) = script(requests.fetch_add(1, Ordering::Relaxed), &asked);
            async move { (StatusCode::from_u16(status).unwrap(), Json(body)).into_response() }
        });
        let daemon = Daemon::with_settings(&[
            ("models.default.provider", provider),
            ("models.default.model", "scripted"),
            ("models.default.base_url", &format!("{}/v1", site.origin())),
        ])
        .await;
        Self { boss: boss(&daemon, LOCAL).await, site, daemon }
    }

    async fn run(&self, goal: &str, status: &str) -> Reply {
        delegated(&self.boss, "browser_use", json!({"goal": goal}), status).await
    }

    fn asked(&self, number: usize) -> Value {
        serde_json::from_str(&self.site.requests()[number].body).unwrap()
    }
}

fn chat(message: Value, finish_reason: &str) -> (u16, Value) {
    let choice = json!({"message": message, "finish_reason": finish_reason});
    (200, json!({"choices": [choice], "usage": {"total_tokens": 10}}))
}

fn says(text: &str, finish_reason: &str) -> (u16, Value) {
    chat(json!({"content": text}), finish_reason)
}

fn calls(tool: &str, arguments: &str) -> (u16, Value) {
    let call = json!({"id": "c", "type": "function", "function": {"name": tool, "arguments": arguments}});
    chat(json!({"tool_calls": [call], "reasoning_content": "Hm"}), "tool_calls")
}

fn finishes(summary: &str, finish_reason: &str) -> (u16, Value) {
    let (status, mut body) = calls("finish", &json!({"success": true, "summary": summary}).to_string());
    body["choices"][0]["finish_reason"] = finish_reason.into();
    (status, body)
}

/// As Anthropic does, it signs each thought with all the results before it.
fn thinker(asked: &Value, url: &str) -> (u16, Value) {
    let (mut results, mut turns) = (String::new(), 0);
    let messages = asked["messages"].as_array().unwrap();
    for part in messages.iter().filter_map(|message| message["content"].as_array()).flatten() {
        match part["type"].as_str().unwrap() {
            "tool_result" => (results, turns) = (results + &part["content"].to_string(), turns + 1),
            "thinking" if part["signature"] != format!("s{}", results.len()) => {
                let message = "Invalid `signature` in `thinking` block: bound to a different conversation";
                return (400, json!({"error": {"message": message}}));
            }
            _ => {}
        }
    }
    let thought = json!({"type": "thinking", "thinking": "Hm", "signature": format!("s{}", results.len())});
    let (name, input) = match turns {
        0..3 => ("browser_navigate", json!({"url": format!("{url}?{turns}")})),
        3 => ("browser_screenshot", json!({})),
        4 => ("browser_tabs", json!({})),
        _ => ("finish", json!({"success": true, "summary": "Read"})),
    };
    let call = json!({"type": "tool_use", "id": format!("c{turns}"), "name": name, "input": input});
    (200, json!({"model": "scripted", "content": [thought, call], "usage": {}}))
}

#[tokio::test]
async fn signed_reasoning_is_left_out_once_what_came_before_it_is_dropped() {
    let site = Site::start().await;
    let url = site.page(
        &(0..120).map(|n| format!("<p>Paragraph {n} is on the care of woollen socks")).collect::<String>(),
    );
    let server = Server::start("anthropic", "/v1/messages", move |_, asked| thinker(asked, &url)).await;
    server.daemon.cli(&["settings", "set", "models.default.context_kib", "16"]).await;
    assert_eq!(server.run("Read", "done").await.header("steps"), "6");
    let requests = server.site.requests();
    assert!(requests.len() > 6, "nothing was refused");
    let last = &requests[requests.len() - 1].body;
    assert!(last.contains("was dropped") && last.contains("image/jpeg") && last.contains("signature"));
}

#[tokio::test]
async fn blank_arguments_are_none_and_the_model_is_told_of_broken_ones() {
    let server = Server::start("deepseek", CHAT, |number, _| match number {
        0 => calls("browser_tabs", ""),
        1 => calls("finish", r#"{"success": tru"#),
        2 => chat(json!({"tool_calls": [{"function": {"name": "browser_tabs"}}]}), "tool_calls"),
        _ => finishes("Over", "eos"),
    })
    .await;
    assert_eq!(server.run("Go", "done").await.header("tokens"), "40");
    let messages = &server.asked(3)["messages"];
    let results = [3, 5, 7].map(|at| messages[at]["content"].as_str().unwrap());
    assert_eq!(results.map(|it| it.starts_with("error[")), [false, true, false], "{results:?}");
    assert!(results[1].contains("valid JSON"));
    assert_eq!(messages[4]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_eq!(messages[4]["reasoning_content"], "Hm");
}

#[tokio::test]
async fn the_responses_api_keeps_arguments_optional_and_takes_broken_ones() {
    let server = Server::start("openai_responses", "/v1/responses", |number, _| {
        let arguments = ["{", r#"{"success": true, "summary": "Over"}"#][number];
        let call = json!({"type": "function_call", "call_id": "c", "name": "finish", "arguments": arguments});
        (200, json!({"id": "r", "model": "scripted", "status": "completed", "error": null, "output": [call]}))
    })
    .await;
    server.run("Go", "done").await.shows("Over");
    assert!(server.asked(0)["tools"].as_array().unwrap().iter().all(|tool| tool["strict"] == false));
    assert!(server.asked(1)["input"].to_string().contains("valid JSON"));
}

#[tokio::test]
async fn a_failure_under_status_200_is_no_result() {
    let server = Server::start("openai", CHAT, |number, _| match number {
        0 => says("I will now open the", "error"),
        1 => finishes("Whole", "stop"),
        2 => (400, json!({"error": {"code": "tool_use_failed", "message": "Failed to call a function"}})),
        3 => (200, json!({"error": {"code": 402, "message": "Insufficient credits"}})),
        _ => chat(json!({"refusal": "Not that"}), "stop"),
    })
    .await;
    server.run("Go", "done").await.shows("Whole").lacks("I will now");
    server.run("Go", "failed").await.shows("2 times: HTTP 402: Insufficient credits");
    server.run("Go", "failed").await.shows("it refused (Not that)");
}

#[tokio::test]
async fn a_call_that_gemini_could_not_finish_is_asked_for_again() {
    let server = Server::start("gemini", "/v1/models/scripted:generateContent", |number, _| {
        let finish =
            json!({"functionCall": {"name": "finish", "args": {"success": true, "summary": "Whole"}}});
        let (part, reason) =
            &[(json!({"text": "I will"}), "MALFORMED_FUNCTION_CALL"), (finish, "STOP")][number];
        (200, json!({"candidates": [{"content": {"parts": [part]}, "finishReason": reason}]}))
    })
    .await;
    server.run("Go", "done").await.shows("Whole");
}

#[tokio::test]
async fn mistral_gets_no_picture_straight_after_a_result_whoever_serves_it() {
    let server = Server::start("mistral", CHAT, |_, asked| {
        let roles: Vec<_> = asked["messages"].as_array().unwrap().iter().map(|it| &it["role"]).collect();
        if roles.windows(2).any(|pair| pair[0] == "tool" && pair[1] == "user") {
            (400, json!({"message": "Unexpected role 'user' after role 'tool'"}))
        } else if roles.len() == 2 {
            calls("browser_screenshot", "{}")
        } else {
            finishes(if asked.to_string().contains("image_url") { "Seen" } else { "Blind" }, "stop")
        }
    })
    .await;
    let goal = json!({"goal": "Look", "url": server.daemon.site.page("<h1>Hello</h1>")});
    for (provider, requests) in [("mistral", 2), ("openai", 5)] {
        server.daemon.cli(&["settings", "set", "models.default.provider", provider]).await;
        delegated(&server.boss, "browser_use", goal.clone(), "done").await.shows("Seen");
        assert_eq!(server.site.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_name_that_ends_like_a_reasoning_effort_is_sent_as_it_is() {
    let server = Server::start("openai", CHAT, |_, _| (401, json!({}))).await;
    server.daemon.cli(&["settings", "set", "models.default.model", "big-max"]).await;
    let providers = ["openai", "mistral", "deepseek", "openai_responses", "anthropic", "ollama", "gemini"];
    for (number, provider) in providers.into_iter().enumerate() {
        server.daemon.cli(&["settings", "set", "models.default.provider", provider]).await;
        server.run("Go", "failed").await;
        let (asked, path) =
            (server.asked(number), server.site.requests()[number].uri.path().replace("%2D", "-"));
        assert!(
            asked["model"] == "big-max" || path.ends_with("/big-max:generateContent"),
            "{provider}: {path}"
        );
        assert!(
            ["reasoning_effort", "reasoning", "thinking"].iter().all(|key| asked.get(key).is_none()),
            "{provider}"
        );
    }
}

#[tokio::test]
async fn usage_is_split_in_the_report_and_the_metrics() {
    let server = Server::start("anthropic", "/v1/messages", |_, _| {
        let call = json!({"type": "tool_use", "id": "c", "name": "finish", "input": {"success": true, "summary": ""}});
        let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 5, "output_tokens": 7});
        (200, json!({"model": "scripted", "content": [call], "usage": usage}))
    })
    .await;
    assert_eq!(server.run("Go", "done").await.header("usage"), "100 input (90 cached), 7 output");
    let metrics =
        tabherd_tests::http_client().get(format!("{}/metrics", server.daemon.url())).send().await.unwrap();
    assert!(metrics.text().await.unwrap().contains("tabherd_model_tokens_total{kind=\"cached\"} 90"));
}

#[tokio::test]
async fn encrypted_reasoning_goes_back_unless_the_model_has_none() {
    let server = Server::start("openai_responses", "/v1/responses", |number, asked| {
        if number == 2 {
            return (
                400,
                json!({"error": {"message": "Encrypted content is not supported with this model."}}),
            );
        }
        let (name, arguments) = if number == 0 {
            ("browser_tabs", "{}")
        } else {
            ("finish", r#"{"success": true, "summary": "Over"}"#)
        };
        let is_asked = asked["include"] == json!(["reasoning.encrypted_content"]);
        let thought = json!({"type": "reasoning", "encrypted_content": if is_asked { "sealed" } else { "" }});
        let call = json!({"type": "function_call", "call_id": "c", "name": name, "arguments": arguments});
        (200, json!({"id": "r", "model": "scripted", "status": "completed", "output": [thought, call]}))
    })
    .await;
    server.run("Go", "done").await;
    assert_eq!(server.asked(1)["input"][2]["encrypted_content"], "sealed");
    server.run("Go", "done").await;
    assert_eq!(server.asked(3).get("include"), None);
}

#[tokio::test]
async fn each_provider_gets_the_output_limit_and_may_cache() {
    let server = Server::start("openai", CHAT, |_, _| (401, json!({}))).await;
    server.daemon.cli(&["settings", "set", "models.default.max_output_tokens", "777"]).await;
    let cases = [
        ("openai", "gpt-5.6", "/max_completion_tokens"),
        ("openai_responses", "gpt-5.6", "/max_output_tokens"),
        ("openrouter", "anthropic/claude", "/max_tokens"),
        ("anthropic", "claude", "/max_tokens"),
        ("gemini", "gemini", "/generationConfig/maxOutputTokens"),
        ("ollama", "qwen", "/options/num_predict"),
    ];
    for (number, (provider, model, place)) in cases.into_iter().enumerate() {
        server.daemon.cli(&["settings", "set", "models.default.provider", provider]).await;
        server.daemon.cli(&["settings", "set", "models.default.model", model]).await;
        server.run("Go", "failed").await;
        let asked = server.asked(number);
        assert_eq!(asked.pointer(place), Some(&json!(777)), "{provider}");
        assert_eq!(
            asked.get("prompt_cache_options").or(asked.get("prompt_cache_retention")),
            None,
            "{provider}"
        );
        assert_eq!(asked["cache_control"]["type"] == "ephemeral", provider == "openrouter", "{provider}");
    }
}

#[tokio::test]
async fn ollama_gets_room_for_the_pages_and_its_key() {
    let server = Server::start("ollama", "/v1/api/chat", |number, _| {
        let (name, arguments) = match number {
            0 => ("browser_screenshot", json!({})),
            1 => ("finish", json!({"success": true, "summary": "Seen"})),
            _ => return (400, json!({"error": "the input length exceeds the context length"})),
        };
        let call = json!({"function": {"name": name, "arguments": arguments}});
        let message = json!({"content": "", "thinking": "Hm", "tool_calls": [call]});
        (200, json!({"message": message, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 1}))
    })
    .await;
    assert_eq!(
        server.daemon.try_cli(&["keys", "set", "LOCAL_KEY"], "a-key-for-ollama-alone\n").await.code,
        Some(0)
    );
    server.daemon.cli(&["settings", "set", "models.default.api_key_env", "LOCAL_KEY"]).await;
    let goal = json!({"goal": "Look", "url": server.daemon.site.page("<h1>Hello</h1>")});
    assert_eq!(delegated(&server.boss, "browser_use", goal, "done").await.header("tokens"), "20");
    assert_eq!(server.site.requests()[0].header("authorization"), "Bearer a-key-for-ollama-alone");
    let asked = server.asked(1);
    assert_eq!((&asked["options"], &asked["truncate"]), (&json!({"num_ctx": 49152}), &json!(false)));
    let [_, _, turn, result, picture] = &asked["messages"].as_array().unwrap()[..] else { panic!("{asked}") };
    assert_eq!([&turn["thinking"], &turn["tool_calls"][0]["function"]["name"]], ["Hm", "browser_screenshot"]);
    assert!(result["tool_name"] == "browser_screenshot" && picture["images"][0].is_string());
    server.run("Go", "failed").await.shows("exceeds the context length");
}
