//! Ollama's own protocol. `genai` cannot set the size of the context, past which Ollama cuts a prompt without a word.

use genai::chat::{BinarySource, ChatMessage, ChatRequest, ContentPart, MessageContent, StopReason};
use genai::resolver::Endpoint;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tabherd_config::settings::ModelSettings;
use tabherd_protocol::api::runs::Usage;

use super::rate_limit::RequestError;
use super::response::{Answer, items, lenient_call};

/// Snapshots are denser than prose, which has about four.
const BYTES_PER_TOKEN: usize = 3;
/// Room beside the page views, for the instructions, the tools and the model's own turns.
const OVERHEAD_TOKENS: usize = 16 << 10;

pub(super) async fn chat(
    http: &reqwest::Client,
    endpoint: &Endpoint,
    key: Option<&SecretString>,
    settings: &ModelSettings,
    request: &ChatRequest,
) -> Result<Answer, RequestError> {
    let mut post = http.post(format!("{}api/chat", endpoint.base_url())).json(&body(settings, request));
    if let Some(key) = key {
        post = post.bearer_auth(key.expose_secret());
    }
    let response = post.send().await?;
    let (status, headers) = (response.status(), response.headers().clone());
    let text = response.text().await?;
    if !status.is_success() {
        return Err(RequestError::of_status(status.as_u16(), &text, &headers));
    }
    let body = serde_json::from_str(&text)
        .map_err(|_| RequestError::permanent("the answer is not JSON (check `base_url`)"))?;
    RequestError::within(&body).map_or(Ok(()), Err)?;
    answer(&body).ok_or_else(|| RequestError::transient("a call in the answer has no name"))
}

fn body(settings: &ModelSettings, request: &ChatRequest) -> Value {
    // The same in every request, since Ollama loads the model again for another size.
    let answer_tokens = settings.max_output_tokens.unwrap_or(0) as usize;
    let context_tokens = (settings.context_kib << 10) / BYTES_PER_TOKEN + OVERHEAD_TOKENS + answer_tokens;
    let mut options = json!({"num_ctx": context_tokens});
    if let Some(limit) = settings.max_output_tokens {
        options["num_predict"] = limit.into();
    }
    let tools = request.tools.iter().flatten().map(|tool| {
        let function =
            json!({"name": tool.name.as_str(), "description": tool.description, "parameters": tool.schema});
        json!({"type": "function", "function": function})
    });
    json!({
        "model": settings.model.trim(),
        "stream": false,
        // What does not fit even so is an error.
        "truncate": false,
        "shift": false,
        "options": options,
        "tools": tools.collect::<Value>(),
        "messages": request.messages.iter().map(message).collect::<Value>(),
    })
}

fn message(message: &ChatMessage) -> Value {
    let role = message.role.to_string().to_lowercase();
    let mut json = json!({"role": role, "content": message.content.texts().join("\n")});
    let mut calls = Vec::new();
    for part in message.content.iter() {
        match part {
            ContentPart::Binary(picture) => {
                if let BinarySource::Base64(data) = &picture.source {
                    json["images"] = json!([&**data]);
                }
            }
            ContentPart::ReasoningContent(thinking) => json["thinking"] = json!(thinking),
            ContentPart::ToolCall(call) => {
                calls.push(json!({"function": {"name": call.fn_name, "arguments": call.fn_arguments}}));
            }
            ContentPart::ToolResponse(result) => {
                json["content"] = json!(result.content);
                json["tool_name"] = json!(result.fn_name);
            }
            _ => {}
        }
    }
    if !calls.is_empty() {
        json["tool_calls"] = calls.into();
    }
    json
}

fn answer(body: &Value) -> Option<Answer> {
    let (message, mut content) = (&body["message"], MessageContent::default());
    content.extend(message["content"].as_str().map(ContentPart::from_text));
    for call in items(&message["tool_calls"]) {
        content.push(lenient_call(&call["id"], &call["function"])?);
    }
    let count = |name: &str| body[name].as_u64().unwrap_or(0);
    Some(Answer {
        content,
        reasoning: message["thinking"].as_str().map(str::to_owned),
        stop_reason: body["done_reason"].as_str().map(|reason| StopReason::from(reason.to_owned())),
        total_tokens: 0,
        usage: Usage {
            input_tokens: count("prompt_eval_count"),
            output_tokens: count("eval_count"),
            cached_tokens: count("prompt_eval_cached_count"),
        },
    })
}
