//! A scripted model, behind the OpenAI and the Anthropic protocols.
//!
//! ```text
//! let model = Model::start(|turn, last| match turn {
//!     0 => Move::call("browser_click", json!({"ref": last.ref_of("Buy")})),
//!     _ => Move::finish("Bought"),
//! }).await;
//! let daemon = model.daemon().await;
//! ```

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::{Daemon, Reply, Seen, Site};

pub enum Move {
    Calls(Vec<(&'static str, Value)>),
    Say(String),
    /// An HTTP status, with a Retry-After of no time.
    Fail(u16),
    /// No answer, ever.
    Hang,
    /// That move, once the test gives the word.
    After(Arc<Notify>, Box<Move>),
}

impl Move {
    pub fn call(tool: &'static str, arguments: Value) -> Self {
        Self::Calls(vec![(tool, arguments)])
    }

    pub fn finish(summary: &str) -> Self {
        Self::call("finish", json!({"success": true, "summary": summary}))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    OpenAi,
    Anthropic,
}

pub struct Model {
    site: Site,
}

impl Model {
    /// The script gets the turn's number from 0, and the last tool result; before there is one, the
    /// first message, which has the goal and the page that the run starts on.
    pub async fn start(script: impl Fn(usize, Reply) -> Move + Send + Sync + 'static) -> Self {
        let (site, script) = (Site::start().await, Arc::new(script));
        for (path, protocol) in
            [("/v1/chat/completions", Protocol::OpenAi), ("/v1/messages", Protocol::Anthropic)]
        {
            let script = script.clone();
            site.route(path, move |seen| {
                let (turn, last) = read(&seen);
                answer(protocol, turn, script(turn, last))
            });
        }
        Self { site }
    }

    pub fn base_url(&self) -> String {
        format!("{}/v1", self.site.origin())
    }

    /// A daemon whose default model this is.
    pub async fn daemon(&self) -> Daemon {
        self.daemon_with(&[]).await
    }

    pub async fn daemon_with(&self, settings: &[(&str, &str)]) -> Daemon {
        let url = self.base_url();
        let own = [("models.default.model", "scripted"), ("models.default.base_url", &url)];
        Daemon::with_settings(&[&own, settings].concat()).await
    }

    /// The body of each request so far.
    pub fn asked(&self) -> Vec<Value> {
        self.site.requests().iter().map(|seen| serde_json::from_str(&seen.body).unwrap()).collect()
    }
}

fn read(seen: &Seen) -> (usize, Reply) {
    let body: Value = serde_json::from_str(&seen.body).unwrap();
    let messages = body["messages"].as_array().unwrap();
    let result = messages.iter().rev().find_map(|message| match &message["content"] {
        Value::Array(parts) => parts.iter().rfind(|part| part["type"] == "tool_result")?["content"].as_str(),
        content => content.as_str().filter(|_| message["role"] == "tool"),
    });
    let first = &messages.iter().find(|message| message["role"] == "user").unwrap()["content"];
    let text = result.or(first.as_str()).or(first[0]["text"].as_str()).unwrap().to_owned();
    let turn = messages.iter().filter(|message| message["role"] == "assistant").count();
    (turn, Reply { is_error: text.starts_with("error["), text, image: None })
}

async fn answer(protocol: Protocol, turn: usize, next: Move) -> Response {
    let (text, calls) = match next {
        Move::Calls(calls) => (None, calls),
        Move::Say(text) => (Some(text), Vec::new()),
        Move::After(word, next) => {
            word.notified().await;
            return Box::pin(answer(protocol, turn, *next)).await;
        }
        Move::Hang => std::future::pending().await,
        Move::Fail(status) => {
            let refusal = Json(json!({"error": {"message": "the script says no"}}));
            return (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], refusal).into_response();
        }
    };
    let calls = calls.into_iter().enumerate().map(|(at, (name, input))| {
        let id = format!("call{turn}_{at}");
        match protocol {
            Protocol::OpenAi => {
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}})
            }
            Protocol::Anthropic => json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        }
    });
    let mut parts: Vec<Value> = calls.collect();
    Json(match protocol {
        Protocol::OpenAi => json!({
            "model": "scripted",
            "choices": [{"message": {"role": "assistant", "content": text, "tool_calls": parts}}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        }),
        Protocol::Anthropic => {
            parts.extend(text.map(|text| json!({"type": "text", "text": text})));
            json!({"model": "scripted", "content": parts, "usage": {"input_tokens": 100, "output_tokens": 10}})
        }
    })
    .into_response()
}
