//! Language models, through `genai`: one request for one turn, paced and retried.

mod ollama;
mod quirks;
mod rate_limit;
mod request;
mod response;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use genai::adapter::AdapterKind;
use genai::chat::MessageContent;
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tabherd_config::settings::{ModelSettings, Provider};
use tabherd_config::{ErrorCode, Origin, Scrubber, ToolError};
use tabherd_protocol::api::runs::Usage;
use tokio::sync::OnceCell;
use url::Url;

use self::quirks::ProviderQuirks;
use self::rate_limit::{RateLimiter, RequestError};
use crate::{blocking, keys};

/// With the backoff, a provider gets about half a minute to recover.
const MAX_ATTEMPTS: u32 = 6;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// A longer Retry-After is a spent quota, which is better reported than waited for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(5 * 60);

/// A tool as a model is told of it.
#[derive(Debug, Clone)]
pub struct ToolSpec {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: Arc<Map<String, Value>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub tool: String,
    /// Whatever the model sent, which need not be an object.
    pub arguments: Value,
}

/// One turn of a model.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub tokens: u64,
    #[serde(default)]
    pub usage: Usage,
    /// As it came. Providers sign their reasoning, and want it back unchanged.
    content: MessageContent,
}

impl Turn {
    /// A turn that no provider will be shown.
    pub fn of(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self { text: text.into(), calls, ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Message<'a> {
    User(&'a str),
    Model(&'a Turn),
    Result { call: &'a ToolCall, text: &'a str },
    Picture { mime: &'a str, base64: &'a str },
}

pub struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: Vec<Message<'a>>,
    /// These are masked in the messages, and if there are any, pictures are left out.
    pub withheld: &'a Scrubber,
}

/// What all runs share for each server that they ask.
pub struct Models {
    scrubber: Scrubber,
    servers: Mutex<HashMap<ServerKey, Arc<Server>>>,
}

/// With no address, the provider's own.
type ServerKey = (Provider, Option<Url>);

#[derive(Default)]
struct Server {
    /// The second sends through the first.
    clients: OnceCell<(reqwest::Client, Client)>,
    limiter: RateLimiter,
}

impl Models {
    pub fn new(scrubber: Scrubber) -> Self {
        Self { scrubber, servers: Mutex::default() }
    }

    /// Looks up a model, and sends nothing. `name` is the model's table in the settings.
    pub fn model(&self, name: &str, settings: &ModelSettings) -> Result<Model, ToolError> {
        let adapter = match settings.provider {
            // OpenAI's newer models take tools only through Responses, which few other servers speak.
            Provider::OpenAi if settings.base_url.is_some() => AdapterKind::OpenAI,
            Provider::OpenAi | Provider::OpenAiResponses => AdapterKind::OpenAIResp,
            Provider::Anthropic => AdapterKind::Anthropic,
            Provider::Gemini => AdapterKind::Gemini,
            Provider::Ollama => AdapterKind::Ollama,
            Provider::OpenRouter => AdapterKind::OpenRouter,
            Provider::Groq => AdapterKind::Groq,
            Provider::DeepSeek => AdapterKind::DeepSeek,
            Provider::Mistral => AdapterKind::Mistral,
            Provider::Xai => AdapterKind::Xai,
            Provider::Acp | Provider::Command => {
                return Err(ErrorCode::Unsupported.because(format!("models.{name} is now a program.")));
            }
        };
        // The provider's usual key is for the provider, not for any server that speaks its protocol.
        let usual = adapter.default_key_env_name().filter(|_| settings.base_url.is_none());
        // The library's spelling is not OpenRouter's own.
        let is_misspelt = |name: &str| adapter == AdapterKind::OpenRouter && keys::get(name).is_none();
        let usual = usual.map(|name| if is_misspelt(name) { "OPENROUTER_API_KEY" } else { name });
        let key = settings.api_key_env.as_deref().or(usual).map(|it| Self::key(name, it)).transpose()?;
        let server = (settings.provider, settings.base_url.clone());
        Ok(Model {
            server: self.servers.lock().entry(server).or_default().clone(),
            quirks: ProviderQuirks::new(adapter, settings.images).into(),
            settings: settings.clone(),
            scrubber: self.scrubber.clone(),
            adapter,
            key,
        })
    }

    fn key(name: &str, variable: &str) -> Result<SecretString, ToolError> {
        let missing = || format!("models.{name} needs a key in {variable}. {}.", keys::advice(variable));
        keys::get(variable).ok_or_else(|| ErrorCode::Unsupported.because(missing()))
    }
}

pub struct Model {
    settings: ModelSettings,
    adapter: AdapterKind,
    key: Option<SecretString>,
    server: Arc<Server>,
    scrubber: Scrubber,
    quirks: Mutex<ProviderQuirks>,
}

impl Model {
    pub fn takes_images(&self) -> bool {
        self.quirks.lock().takes_images
    }

    /// Asks the model for its next turn. Dropping the future ends the request. The error is a sentence for the
    /// run's report.
    pub async fn ask(&self, prompt: &Prompt<'_>) -> Result<Turn, String> {
        let (http, client) = self.server.clients.get_or_try_init(|| self.connect()).await?;
        let mut attempts = 0;
        loop {
            self.server.limiter.acquire(self.settings.requests_per_minute).await;
            let failure = match self.attempt(http, client, prompt).await {
                Ok(turn) => return Ok(turn),
                Err(failure) => failure,
            };
            if self.quirks.lock().learn(&failure, prompt) {
                continue;
            }
            attempts += 1;
            let backoff = (FIRST_BACKOFF * (1 << (attempts - 1))).mul_f64(rand::random_range(0.75..1.25));
            let pause = failure.retry_after.unwrap_or(backoff);
            let fact = self.scrubber.excerpt(&failure.fact, 600);
            if !failure.is_transient || attempts >= MAX_ATTEMPTS || pause > MAX_RETRY_AFTER {
                let tries = if attempts > 1 { format!(" {attempts} times") } else { String::new() };
                return Err(format!("The model {} failed{tries}: {fact}", self.settings.model));
            }
            tracing::warn!(model = self.settings.model, fact, ?pause, "a model request will be retried");
            match failure.retry_after {
                Some(_) => self.server.limiter.hold(pause),
                None => tokio::time::sleep(pause).await,
            }
        }
    }

    async fn attempt(
        &self,
        http: &reqwest::Client,
        client: &Client,
        prompt: &Prompt<'_>,
    ) -> Result<Turn, RequestError> {
        let name = request::library_name(self.settings.model.trim());
        let mut target = client.resolve_service_target(ModelIden::new(self.adapter, name)).await?;
        target.auth = AuthData::from_single(self.key.as_ref().map_or("none", ExposeSecret::expose_secret));
        if let Some(mut url) = self.settings.base_url.clone() {
            // Without the closing slash its last segment would be replaced.
            url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
            target.endpoint = Endpoint::from_owned(url.to_string());
        }
        let (settings, quirks) = (&self.settings, *self.quirks.lock());
        let request = request::request(prompt, self.adapter, quirks);
        let answer = async {
            if self.adapter == AdapterKind::Ollama {
                return ollama::chat(http, &target.endpoint, self.key.as_ref(), settings, &request).await;
            }
            let options = request::options(prompt, settings, self.adapter, quirks);
            response::answer(client.exec_chat(target, request, Some(&options)).await)
        };
        let limit = settings.timeout;
        let late = |_| RequestError::transient(format!("no answer in {}", humantime::format_duration(limit)));
        tokio::time::timeout(limit, answer).await.map_err(late)??.into_turn(self.adapter)
    }

    async fn connect(&self) -> Result<(reqwest::Client, Client), String> {
        // A redirect would carry the key's header to another server.
        let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let origin = self.settings.base_url.as_ref().and_then(Origin::of);
        if origin.as_ref().map_or(self.adapter == AdapterKind::Ollama, Origin::is_loopback) {
            http = http.no_proxy();
        }
        if origin.is_some_and(|origin| !origin.is_https()) {
            http = http.tls_certs_only([]);
        }
        let failed = |error: &dyn std::fmt::Display| format!("No HTTP client could be set up: {error}");
        let http = blocking(|| http.build()).await.map_err(|error| failed(&error))?;
        let client = Client::builder().with_reqwest(http.clone()).build().map_err(|error| failed(&error))?;
        Ok((http, client))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openai_itself_gets_responses_with_a_cache_key_that_lasts() {
        keys::SAVED.lock().insert("MODELS_TEST_KEY".to_owned(), "any".into());
        let own = ModelSettings { api_key_env: Some("MODELS_TEST_KEY".to_owned()), ..Default::default() };
        let other = ModelSettings { base_url: "http://127.0.0.1:1/v1".parse().ok(), ..own.clone() };
        let sent = |settings: &ModelSettings, texts: &[&str]| {
            let model = Models::new(Scrubber::default()).model("default", settings).unwrap();
            let messages = texts.iter().copied().map(Message::User).collect();
            let prompt = Prompt { system: "Browse", tools: &[], messages, withheld: &Scrubber::default() };
            let options = request::options(&prompt, settings, model.adapter, *model.quirks.lock());
            (model.adapter, options.prompt_cache_key)
        };
        let first = sent(&own, &["Buy socks"]);
        assert!(first.0 == AdapterKind::OpenAIResp && first.1.is_some());
        assert_eq!(sent(&own, &["Buy socks", "Blue ones"]), first);
        assert_ne!(sent(&own, &["Buy a hat"]), first);
        assert_eq!(sent(&other, &["Buy socks"]), (AdapterKind::OpenAI, None));
    }
}
