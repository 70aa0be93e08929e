//! A server's answer as a turn, or as the reason why it is none.

use genai::ModelIden;
use genai::adapter::AdapterKind;
use genai::chat::{self, ChatResponse, ContentPart, MessageContent, StopReason};
use serde_json::{Value, json};
use tabherd_protocol::api::runs::Usage;

use super::rate_limit::RequestError;
use super::{ToolCall, Turn};

/// Many times what a model can write. A turn is journalled, and sent back with every later request.
const MAX_TURN_BYTES: usize = 16 << 20;
/// Parts of the stop reasons that mean a turn broke off. Servers have many words for a good end
/// too, so one that is merely unknown passes.
const BROKEN_OFF: [&str; 12] = [
    "error",
    "fail",
    "abort",
    "cancel",
    "malformed",
    "unexpected",
    "insufficient",
    "missing",
    "too_many",
    "other",
    "in_progress",
    "queued",
];

pub(super) struct Answer {
    pub content: MessageContent,
    pub reasoning: Option<String>,
    pub stop_reason: Option<StopReason>,
    /// The provider's own total, if it gave one.
    pub total_tokens: u64,
    pub usage: Usage,
}

pub(super) fn answer(outcome: genai::Result<ChatResponse>) -> Result<Answer, RequestError> {
    Ok(match outcome {
        Ok(response) => {
            response.captured_raw_body.as_ref().and_then(RequestError::within).map_or(Ok(()), Err)?;
            Answer::from(response)
        }
        Err(genai::Error::ChatResponseGeneration { model_iden, response_body, cause, .. }) => {
            RequestError::within(&response_body).map_or(Ok(()), Err)?;
            Answer::salvaged(&response_body, &model_iden)
                .ok_or_else(|| RequestError::transient(format!("the answer cannot be read ({cause})")))?
        }
        Err(error) => return Err(error.into()),
    })
}

impl From<ChatResponse> for Answer {
    fn from(ChatResponse { content, reasoning_content, usage, stop_reason, .. }: ChatResponse) -> Self {
        let count = |tokens: Option<i32>| tokens.map_or(0, |tokens| u64::try_from(tokens).unwrap_or(0));
        let total_tokens = count(usage.total_tokens);
        let usage = Usage {
            input_tokens: count(usage.prompt_tokens),
            output_tokens: count(usage.completion_tokens),
            cached_tokens: count(usage.prompt_tokens_details.and_then(|details| details.cached_tokens)),
        };
        Self { content, reasoning: reasoning_content, stop_reason, total_tokens, usage }
    }
}

impl Answer {
    /// Recovers an answer in either of OpenAI's protocols that the library rejected for one flawed call. Asking
    /// again would mostly bring the same, so the model has to be told.
    fn salvaged(body: &Value, model: &ModelIden) -> Option<Self> {
        let (choice, mut content) = (&body["choices"][0], MessageContent::default());
        let message = &choice["message"];
        for detail in items(&message["reasoning_details"]) {
            content.push(ContentPart::from_custom(detail.clone(), Some(model.clone())));
        }
        content.extend(message["content"].as_str().map(ContentPart::from_text));
        for call in items(&message["tool_calls"]) {
            content.push(lenient_call(&call["id"], &call["function"])?);
        }
        for item in items(&body["output"]) {
            if item["type"] == "function_call" {
                content.push(lenient_call(&item["call_id"], item)?);
            } else {
                content.extend(ContentPart::from_resp_output_item(item.clone()).ok()?);
            }
        }
        // Each count by its name in either protocol.
        let count =
            |names: &[&str]| names.iter().find_map(|it| body["usage"].pointer(it)?.as_u64()).unwrap_or(0);
        let stop_reason = choice["finish_reason"].as_str().or(body["status"].as_str());
        content.contains_tool_call().then(|| Self {
            content,
            reasoning: message["reasoning_content"].as_str().map(str::to_owned),
            stop_reason: stop_reason.map(|reason| reason.to_owned().into()),
            total_tokens: count(&["/total_tokens"]),
            usage: Usage {
                input_tokens: count(&["/prompt_tokens", "/input_tokens"]),
                output_tokens: count(&["/completion_tokens", "/output_tokens"]),
                cached_tokens: count(&[
                    "/prompt_tokens_details/cached_tokens",
                    "/input_tokens_details/cached_tokens",
                ]),
            },
        })
    }

    pub fn into_turn(self, adapter: AdapterKind) -> Result<Turn, RequestError> {
        // Some providers send an empty text beside their calls, and refuse it when it comes back.
        let said = |part: &ContentPart| part.as_text().is_none_or(|text| !text.trim().is_empty());
        let mut content: MessageContent = self.content.into_iter().filter(said).collect();
        let text = content.texts().join("\n").trim().to_owned();
        match self.stop_reason {
            Some(StopReason::ContentFilter(why)) => return Err(RequestError::refused(&why)),
            Some(StopReason::MaxTokens(_)) => {
                return Err(RequestError::permanent(
                    "its answer was cut off at the limit on tokens (see `max_output_tokens`)",
                ));
            }
            Some(StopReason::Other(why)) if BROKEN_OFF.iter().any(|it| why.to_lowercase().contains(it)) => {
                return Err(RequestError::transient(format!("its answer broke off ({why})")));
            }
            _ if !content.contains_tool_call() && text.is_empty() => {
                return Err(RequestError::transient("its answer is empty"));
            }
            _ if content.size() > MAX_TURN_BYTES => {
                return Err(RequestError::permanent("its answer is too large"));
            }
            _ => {}
        }
        let mut calls = Vec::new();
        for part in &mut content {
            let ContentPart::ToolCall(call) = part else { continue };
            let arguments = call.fn_arguments.clone();
            // Servers refuse a history with any other arguments, though their own model wrote them.
            if !arguments.is_object() {
                call.fn_arguments = json!({});
            }
            calls.push(ToolCall { id: call.call_id.clone(), tool: call.fn_name.clone(), arguments });
        }
        if matches!(adapter, AdapterKind::DeepSeek | AdapterKind::Ollama)
            && !content.contains_reasoning_content()
        {
            content.extend(self.reasoning.map(ContentPart::ReasoningContent));
        }
        let tokens = self.total_tokens.max(self.usage.input_tokens.saturating_add(self.usage.output_tokens));
        Ok(Turn { text, calls, tokens, usage: self.usage, content })
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Arguments that are not JSON stay text, which the run declines.
pub(super) fn lenient_call(id: &Value, function: &Value) -> Option<chat::ToolCall> {
    let fn_arguments = match &function["arguments"] {
        Value::String(text) if text.trim().is_empty() => json!({}),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()),
        other => other.clone(),
    };
    // Mistral takes no other length.
    let made_up = || rand::random_range(100_000_000..1_000_000_000_u32).to_string();
    let call_id = id.as_str().map_or_else(made_up, str::to_owned);
    let fn_name = function["name"].as_str()?.to_owned();
    Some(chat::ToolCall { call_id, fn_name, fn_arguments, thought_signatures: None })
}
