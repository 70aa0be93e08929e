//! Converts a prompt to a `genai` request.

use data_encoding::HEXLOWER;
use genai::adapter::AdapterKind;
use genai::chat::{
    CacheControl, ChatMessage, ChatOptions, ChatRequest, ChatRole, ContentPart, MessageContent,
    ReasoningEffort, Tool, ToolCall, ToolResponse,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tabherd_config::settings::ModelSettings;

use super::quirks::ProviderQuirks;
use super::{Message, Prompt};

const NO_PICTURE: &str = "(A picture is left out, since this model is shown text only.)";

/// The name to give the library, which takes an ending such as `-max` for a reasoning effort, and cuts it off.
/// With that hyphen percent-encoded it does not, and the name means the same in an address, where Gemini has
/// it. The others have it in the body, where [`options`] puts the real one.
pub(super) fn library_name(name: &str) -> String {
    match name.rsplit_once('-') {
        Some((stem, end)) if ReasoningEffort::from_keyword(end).is_some() => format!("{stem}%2D{end}"),
        _ => name.to_owned(),
    }
}

pub(super) fn options(
    prompt: &Prompt<'_>,
    settings: &ModelSettings,
    adapter: AdapterKind,
    quirks: ProviderQuirks,
) -> ChatOptions {
    let name = settings.model.trim();
    let mut options = ChatOptions { max_tokens: settings.max_output_tokens, ..ChatOptions::default() };
    let mut body = if adapter == AdapterKind::Gemini { json!({}) } else { json!({ "model": name }) };
    if matches!(adapter, AdapterKind::OpenAI | AdapterKind::OpenAIResp) {
        // This value sends nothing. Without one, the library turns caching off from GPT-5.6 on.
        options.cache_control = Some(CacheControl::Ephemeral5m);
        options.prompt_cache_key = settings.base_url.is_none().then(|| cache_key(prompt));
    }
    if adapter == AdapterKind::OpenRouter && name.contains("anthropic/") {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    if quirks.encrypts_reasoning {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    options.with_extra_body(body).with_capture_raw_body(true)
}

/// What OpenAI routes a request to its cache by. It is the same for all of a run, across restarts and follow-ups.
fn cache_key(prompt: &Prompt<'_>) -> String {
    let goal = if let Some(Message::User(goal)) = prompt.messages.first() { *goal } else { "" };
    HEXLOWER.encode(&Sha256::new().chain_update(prompt.system).chain_update(goal).finalize()[..16])
}

pub(super) fn request(prompt: &Prompt<'_>, adapter: AdapterKind, quirks: ProviderQuirks) -> ChatRequest {
    let mut messages = vec![ChatMessage::system(prompt.system)];
    let mut turns = 0;
    for &message in &prompt.messages {
        let next = match message {
            Message::User(text) => ChatMessage::user(&*prompt.withheld.scrub(text)),
            Message::Model(turn) => {
                turns += 1;
                let is_plain = turns <= quirks.plain_turns;
                ChatMessage::assistant(if is_plain {
                    without_reasoning(&turn.content)
                } else {
                    turn.content.clone()
                })
            }
            Message::Picture { .. } if !quirks.takes_images || !prompt.withheld.is_empty() => {
                ChatMessage::user(NO_PICTURE)
            }
            Message::Picture { mime, base64 } => {
                ChatMessage::user(MessageContent::from(ContentPart::from_binary_base64(mime, base64, None)))
            }
            Message::Result { call, text } => {
                let result =
                    ToolResponse::new(&call.id, prompt.withheld.scrub(text)).with_fn_name(&call.tool);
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
        let follows_result = messages.last().is_some_and(|last| last.role == ChatRole::Tool);
        if quirks.answers_results && follows_result && next.role == ChatRole::User {
            messages.push(ChatMessage::assistant("Noted."));
        }
        messages.push(next);
    }
    // The others cache a repeated start by themselves, or are told to by `options`.
    if adapter == AdapterKind::Anthropic {
        for at in [0, messages.len() - 1] {
            messages[at].options = Some(CacheControl::Ephemeral.into());
        }
    }
    let tools = prompt.tools.iter().map(|tool| {
        let tool = Tool::new(tool.name)
            .with_description(tool.description)
            .with_schema(Value::Object((*tool.schema).clone()));
        // Left to itself that API is strict, which makes every optional argument a required one.
        if adapter == AdapterKind::OpenAIResp { tool.with_strict(false) } else { tool }
    });
    ChatRequest::new(messages).with_tools(tools)
}

fn without_reasoning(content: &MessageContent) -> MessageContent {
    let plain = content.iter().filter_map(|part| match part {
        ContentPart::Text(_) => Some(part.clone()),
        ContentPart::ToolCall(call) => Some(ToolCall { thought_signatures: None, ..call.clone() }.into()),
        _ => None,
    });
    plain.collect()
}
