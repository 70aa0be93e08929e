//! The models and coding agents that runs are given to, and the limits on runs.

use std::path::PathBuf;
use std::time::Duration;

use derive_more::Display;
use serde::{Deserialize, Deserializer, Serialize, de};
use smart_default::SmartDefault;
use url::Url;

use super::Settings;
use super::values::{duration, some_within, within};
use crate::text::excerpt;
use crate::{ErrorCode, ToolError, invalid};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum Provider {
    #[default]
    OpenAi,
    #[serde(rename = "openai_responses")]
    #[display("openai_responses")]
    OpenAiResponses,
    Anthropic,
    Gemini,
    Ollama,
    OpenRouter,
    Groq,
    DeepSeek,
    Mistral,
    Xai,
    /// A coding agent that speaks the Agent Client Protocol.
    Acp,
    /// A coding agent that reads its task from stdin.
    Command,
}

impl Provider {
    /// Whether it is a program that makes its own tool calls, and not a model's API.
    pub fn is_program(self) -> bool {
        matches!(self, Self::Acp | Self::Command)
    }
}

/// Every key has a default, so that `settings set` can fill the table one key at a time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ModelSettings {
    pub provider: Provider,
    pub model: String,
    #[serde(deserialize_with = "base_url")]
    pub base_url: Option<Url>,
    #[serde(deserialize_with = "variable")]
    pub api_key_env: Option<String>,
    #[default(true)]
    pub images: bool,
    /// For one request.
    #[serde(with = "duration")]
    #[default(Duration::from_mins(3))]
    pub timeout: Duration,
    #[serde(deserialize_with = "within::<_, _, 1, 10_000_000>")]
    #[default(600)]
    pub requests_per_minute: u32,
    /// How much of the pages that a run has seen stays in the model's context.
    #[serde(deserialize_with = "within::<_, _, 1, 4096>")]
    #[default(96)]
    pub context_kib: usize,
    /// For one answer, with its reasoning. Left out, the provider's own limit holds.
    #[serde(deserialize_with = "some_within::<_, _, 16, 10_000_000>")]
    pub max_output_tokens: Option<u32>,
    pub command: Vec<String>,
    /// The secret variables of the daemon's environment that the program gets.
    #[serde(deserialize_with = "variables")]
    pub pass_env: Vec<String>,
    /// Where the program works. Left out, an empty folder that goes with the run.
    pub folder: Option<PathBuf>,
    /// Says yes when an ACP agent asks to use a tool that is not Tabherd's, such as its shell.
    pub allow_own_tools: bool,
}

/// Parses `base_url`. Like `variable`, it never quotes a wrong value, since people put keys in both.
pub(super) fn base_url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Url>, D::Error> {
    let url = Url::parse(String::deserialize(input)?.trim()).ok();
    let usable = url.filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none());
    let expected = "expected an address such as http://127.0.0.1:8080/v1, without a password";
    usable.map(Some).ok_or_else(|| de::Error::custom(expected))
}

pub(super) fn variable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    variable_name(String::deserialize(input)?).map(Some)
}

pub(super) fn variables<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let expected =
        |_| de::Error::custom(r#"expected a list of variables' names, such as ["OPENAI_API_KEY"]"#);
    Vec::<String>::deserialize(input).map_err(expected)?.into_iter().map(variable_name).collect()
}

pub fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn variable_name<E: de::Error>(name: String) -> Result<String, E> {
    if !is_variable_name(&name) {
        return Err(de::Error::custom("expected a variable's name, such as OPENAI_API_KEY, not the key"));
    }
    Ok(name)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct RunSettings {
    /// Time at a gate or in the queue does not count.
    #[serde(with = "duration")]
    #[default(Duration::from_mins(15))]
    pub timeout: Duration,
    #[serde(deserialize_with = "within::<_, _, 1, 8>")]
    #[default(2)]
    pub max_depth: usize,
    /// Runs at once at each depth, so that parents who wait for their children cannot take every slot.
    #[serde(deserialize_with = "within::<_, _, 1, 1000>")]
    #[default(8)]
    pub max_running: usize,
    /// For a run, its continuations and all runs below it together.
    #[serde(deserialize_with = "within::<_, _, 1, 10_000>")]
    #[default(500)]
    pub max_total_steps: u32,
    #[serde(deserialize_with = "within::<_, _, 1, 10_000_000_000>")]
    #[default(5_000_000)]
    pub max_total_tokens: u64,
    /// The operator's own, for the model or coding agent of every run.
    pub instructions: String,
}

impl Settings {
    /// The model of that name, if it is set up in full. Without a name: `default`, or the only one.
    pub fn model(&self, name: Option<&str>) -> Result<(&str, &ModelSettings), ToolError> {
        let wanted = name.unwrap_or("default");
        let only = self.models.iter().next().filter(|_| name.is_none() && self.models.len() == 1);
        let Some((name, model)) = self.models.iter().find(|(known, _)| known.as_str() == wanted).or(only)
        else {
            if self.models.is_empty() {
                return Err(ErrorCode::Unsupported.because(
                    "No model is set up. The operator adds one under [models.default] in settings.toml.",
                ));
            }
            let known: Vec<&str> = self.models.keys().map(|name| name.as_str()).collect();
            let (wanted, known) = (excerpt(wanted, 80), known.join(", "));
            return Err(invalid(format!("The settings have no [models.{wanted}]. The models are: {known}.")));
        };
        let lacking = match model.provider.is_program() {
            true => model.command.is_empty().then_some("command"),
            false => model.model.trim().is_empty().then_some("model"),
        };
        match lacking {
            Some(key) => {
                Err(ToolError::for_the_operator(format!("The setting models.{name}.{key} is missing.")))
            }
            None => Ok((name.as_str(), model)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_is_shown_as_it_is_written() {
        for name in ["openai", "openai_responses", "openrouter", "acp"] {
            assert_eq!(serde_json::from_value::<Provider>(name.into()).unwrap().to_string(), name);
        }
    }
}
