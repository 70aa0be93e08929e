//! Starts other programs without the secrets that are in this process's environment.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::process::Command;

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tabherd_config::{Scrubber, Settings};

/// Shorter keys are not masked: local servers take any word for one, and masking that would garble pages.
const MIN_KEY_BYTES: usize = 16;

/// Tabherd's own secret, and the usual keys of the model providers.
const USUAL_SECRETS: [&str; 13] = [
    "TABHERD_TOKEN",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OLLAMA_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "OPEN_ROUTER_API_KEY",
    "XAI_API_KEY",
];

/// The variables that settings have named as secrets. As the environment is the process's, so is this.
/// None is ever taken out: a key stays a secret after its model is gone.
static NAMED_SECRETS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Keeps the secrets that `settings` name from the programs that start from now on, and masks them.
pub fn protect_secrets(settings: &Settings, scrubber: &Scrubber) {
    let passed =
        settings.models.values().flat_map(|model| &model.pass_env).chain(&settings.approvals.pass_env);
    let passed = passed.chain(&settings.computer.pass_env).filter(|name| is_named_like_a_secret(name));
    let keys = settings.models.values().filter_map(|model| model.api_key_env.as_ref());
    let signing = settings.webhooks.values().filter_map(|webhook| webhook.secret_env.as_ref());
    NAMED_SECRETS.lock().extend(keys.chain(signing).chain(passed).cloned());
    for (_, value) in secrets().iter().filter(|(_, value)| value.expose_secret().len() >= MIN_KEY_BYTES) {
        scrubber.add(value);
    }
}

/// A program of the operator's. Of the secrets, it gets those that `pass_env` names, saved keys included.
pub fn configured(program: impl AsRef<OsStr>, pass_env: &[String]) -> Command {
    let (mut command, secrets) = (Command::new(program), secrets());
    for (name, value) in env::vars_os().filter(|(name, _)| !pass_env.iter().any(|passed| *name == **passed)) {
        let value = value.to_string_lossy();
        let holds = |key: &str| key.len() >= MIN_KEY_BYTES && value.contains(key);
        if secrets.iter().any(|(secret, key)| name == **secret || holds(key.expose_secret())) {
            command.env_remove(name);
        }
    }
    for (name, key) in pass_env.iter().filter_map(|name| Some((name, crate::keys::saved(name)?))) {
        command.env(name, key.expose_secret());
    }
    command
}

/// A program that needs no secret, such as the browser. It may outlive the settings, so it also goes
/// without whatever they could name later.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = configured(program, &[]);
    for (name, _) in env::vars_os().filter(|(name, _)| is_named_like_a_secret(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command
}

/// The name and the value of each secret that is set.
pub(crate) fn secrets() -> Vec<(String, SecretString)> {
    let named = NAMED_SECRETS.lock();
    let names = USUAL_SECRETS.into_iter().chain(named.iter().map(String::as_str));
    names
        .filter_map(|name| Some((name.to_owned(), env::var_os(name)?.to_string_lossy().trim().into())))
        .collect()
}

fn is_named_like_a_secret(name: &str) -> bool {
    const WORDS: [&str; 6] = ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASS"];
    name.split('_').any(|word| WORDS.iter().any(|secret| word.eq_ignore_ascii_case(secret)))
}
