//! What the usual ACP agents must be told beyond the protocol. Each ignores what is meant for the others, so
//! none has to be recognised behind `npx` or a script.
//!
//! An agent asks only for what it deems risky, which for Codex and OpenCode is not their shell. So without
//! `allow_own_tools` their own tools are switched off.

use std::path::Path;
use std::process::Command;

use agent_client_protocol::v1::schema::{Meta, SessionModeId, SessionModeState};
use serde_json::{Value, json};
use tabherd_config::settings::ModelSettings;

const CODEX_CONFIG: &str = "CODEX_CONFIG";
/// The modes in which an agent leaves decisions to its client: Claude Code's and Gemini CLI's, and Codex's.
const ASKING_MODES: [&str; 2] = ["default", "read-only"];

/// Sets the variables that an agent starts with.
pub(super) fn apply(
    command: &mut Command,
    settings: &ModelSettings,
    ours: &Path,
    folder: &Path,
) -> Result<(), String> {
    let is_withheld = command.get_envs().any(|(name, value)| name == CODEX_CONFIG && value.is_none());
    let mut codex =
        match std::env::var(CODEX_CONFIG).ok().filter(|given| !is_withheld && !given.trim().is_empty()) {
            Some(given) => serde_json::from_str(&given)
                .map_err(|flaw| format!("The daemon's {CODEX_CONFIG} is not JSON: {flaw}."))?,
            None => json!({}),
        };
    // Codex prefers a server of that name in its own settings to the session's, and that one has other grants.
    let server = json!({
        "command": ours.to_string_lossy(),
        "args": ["mcp"],
        "env_vars": ["TABHERD_TOKEN", "TABHERD_URL"],
        "enabled": true,
    });
    merge(&mut codex, json!({"mcp_servers": {"tabherd": server}}));
    if !settings.allow_own_tools {
        let off = ["shell_tool", "view_image", "apps", "multi_agent", "browser_use", "computer_use"]
            .map(|name| (name, false));
        merge(&mut codex, json!({"features": Value::from_iter(off), "web_search": "disabled"}));
        // The last rule that matches counts. A key that the user's own rules have, as `*`, would keep its early place.
        let rules = json!({"**": "deny", "tabherd_**": "allow", "doom_loop*": "allow"});
        command.env("OPENCODE_PERMISSION", rules.to_string());
    }
    command.env(CODEX_CONFIG, codex.to_string());
    if settings.folder.is_none() {
        // Gemini CLI starts MCP servers only in a trusted folder. There it also obeys the nearest `.env`, which
        // must not be one that another account has put in the shared temporary folder.
        std::fs::write(folder.join(".env"), "")
            .map_err(|error| format!("Its folder cannot be written: {error}."))?;
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    }
    Ok(())
}

/// The `_meta` of a new session, which Claude Code's adapter reads.
pub(super) fn session_meta(settings: &ModelSettings) -> Option<Meta> {
    let no_tools = ("claudeCode".to_owned(), json!({"options": {"tools": []}}));
    (!settings.allow_own_tools).then(|| Meta::from_iter([no_tools]))
}

/// The mode to switch to, if the agent has started in one where it does not ask.
pub(super) fn asking_mode(modes: SessionModeState) -> Option<SessionModeId> {
    let offered = |name: &str| modes.available_modes.iter().find(|mode| &*mode.id.0 == name);
    let mode = ASKING_MODES.into_iter().find_map(offered)?;
    (mode.id != modes.current_mode_id).then(|| mode.id.clone())
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}
