//! Between our prompts and turns and the library's.

use genai::adapter::AdapterKind;
use genai::chat::{
    CacheControl, ChatMessage, ChatRequest, ChatResponse, ChatRole, ContentPart, MessageContent, StopReason,
    Tool, ToolResponse,
};
use serde_json::Value;

use super::pacing::Setback;
use super::{Message, Prompt, ToolCall, Turn};

/// A turn is journalled and sent back with every later request.
const LARGEST_TURN: usize = 512 << 10;
const NO_PICTURE: &str = "(A picture is left out, since this model reads text only.)";

pub(super) fn request(prompt: &Prompt<'_>, adapter: AdapterKind, takes_images: bool) -> ChatRequest {
    let mut messages = vec![ChatMessage::system(prompt.system)];
    for &message in &prompt.messages {
        let next = match message {
            Message::User(text) => ChatMessage::user(text),
            Message::Model(turn) => ChatMessage::assistant(turn.content.clone()),
            Message::Picture { .. } if !takes_images => ChatMessage::user(NO_PICTURE),
            Message::Picture { mime, base64 } => {
                ChatMessage::user(MessageContent::from(ContentPart::from_binary_base64(mime, base64, None)))
            }
            Message::Result { call, text } => {
                let result = ToolResponse::new(&call.id, text).with_fn_name(&call.tool);
                // Gemini wants all results of a turn in one message. Ollama takes only one from each.
                match messages.last_mut() {
                    Some(last) if last.role == ChatRole::Tool && adapter != AdapterKind::Ollama => {
                        last.content.push(result);
                        continue;
                    }
                    _ => result.into(),
                }
            }
        };
        messages.push(next);
    }
    // The others cache a repeated start by themselves.
    if adapter == AdapterKind::Anthropic {
        for at in [0, messages.len() - 1] {
            messages[at].options = Some(CacheControl::Ephemeral.into());
        }
    }
    let tools = prompt.tools.iter().map(|tool| {
        Tool::new(tool.name)
            .with_description(tool.description)
            .with_schema(Value::Object((*tool.schema).clone()))
    });
    ChatRequest::new(messages).with_tools(tools)
}

pub(super) fn turn(response: ChatResponse, adapter: AdapterKind) -> Result<Turn, Setback> {
    let ChatResponse { content, reasoning_content, usage, stop_reason, .. } = response;
    // Some providers send an empty text beside their calls, and refuse it when it comes back.
    let said = |part: &ContentPart| part.as_text().is_none_or(|text| !text.trim().is_empty());
    let mut content: MessageContent = content.into_iter().filter(said).collect();
    let calls = content.tool_calls().into_iter().map(|call| ToolCall {
        id: call.call_id.clone(),
        tool: call.fn_name.clone(),
        arguments: call.fn_arguments.clone(),
    });
    let (calls, text): (Vec<_>, _) = (calls.collect(), content.texts().join("\n").trim().to_owned());
    match stop_reason {
        Some(StopReason::ContentFilter(why)) => return Err(Setback::lasting(format!("it refused ({why})"))),
        Some(StopReason::MaxTokens(_)) => {
            return Err(Setback::lasting("its answer was cut off at the server's limit on tokens"));
        }
        _ if calls.is_empty() && text.is_empty() => return Err(Setback::passing("its answer is empty")),
        _ if content.size() > LARGEST_TURN => return Err(Setback::lasting("its answer is too large")),
        _ => {}
    }
    if adapter == AdapterKind::DeepSeek && !content.contains_reasoning_content() {
        content.extend(reasoning_content.map(ContentPart::ReasoningContent));
    }
    let count = |tokens: Option<i32>| tokens.map_or(0, |tokens| u64::try_from(tokens).unwrap_or(0));
    let tokens = count(usage.total_tokens).max(count(usage.prompt_tokens) + count(usage.completion_tokens));
    Ok(Turn { text, calls, tokens, content })
}
