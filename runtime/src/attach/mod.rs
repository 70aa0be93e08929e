//! Starts the coding agents that we know with Tabherd among their MCP servers, for one run.
//!
//! Each is told to start `tabherd mcp`, which finds the thread in the environment. So the token is
//! on no command line and in no file, and the agent rides out a restart of the daemon.
//!
//! Where a flag can, it allows Tabherd's tools, which have gates of their own. An agent with no one to ask refuses them.

mod gemini;

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tabherd_client::home::Home;
use tokio::process::Command;

/// What `tabherd mcp` needs of the environment. Codex and Gemini CLI pass on only what is named.
const FORWARDED_ENV_VARS: [&str; 3] = ["TABHERD_TOKEN", "TABHERD_URL", "TABHERD_HOME"];
/// What a daemon that `tabherd mcp` starts again needs for the key store, notifications and windows.
const DESKTOP_ENV_VARS: [&str; 4] = ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"];
const OPENCODE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

pub struct Attached {
    pub command: Command,
    /// Must outlive the command's process.
    _overlay: Option<gemini::Overlay>,
}

/// The command for `program`, which is left as it is if it is no coding agent.
pub fn command(home: &Home, program: &OsString, arguments: &[OsString]) -> Result<Attached> {
    let bridge = || {
        let path = tabherd_config::this_program()?.into_os_string();
        path.into_string().ok().context("the path of the tabherd program is not UTF-8")
    };
    let (mut command, mut overlay) = (Command::new(program), None);
    command.env("TABHERD_HOME", home.path());
    match Path::new(program).file_stem().and_then(|name| name.to_str()) {
        Some("claude") => {
            let servers = json!({"mcpServers": {"tabherd": {"command": bridge()?, "args": ["mcp"]}}});
            // Without the `=`, this flag takes the words after it for further files.
            command.arg(format!("--mcp-config={servers}")).arg("--allowedTools=mcp__tabherd");
        }
        Some("codex") => {
            let values = [
                ("command", json!(bridge()?)),
                ("args", json!(["mcp"])),
                ("default_tools_approval_mode", json!("approve")),
                ("env_vars", json!([&FORWARDED_ENV_VARS[..], &DESKTOP_ENV_VARS].concat())),
            ];
            for (key, value) in values {
                command.arg("-c").arg(format!("mcp_servers.tabherd.{key}={value}"));
            }
        }
        Some("opencode") => {
            let given = std::env::var(OPENCODE_CONFIG).unwrap_or_default();
            command.env(OPENCODE_CONFIG, opencode_config(&given, &bridge()?)?.to_string());
        }
        Some("gemini") => {
            let made =
                gemini::Overlay::new(home, &bridge()?).context("cannot attach Tabherd to Gemini CLI")?;
            command.env(gemini::HOME, overlay.insert(made).path());
        }
        _ => {}
    }
    command.args(arguments);
    Ok(Attached { command, _overlay: overlay })
}

fn opencode_config(given: &str, bridge: &str) -> Result<Value> {
    let config = if given.trim().is_empty() { Some(json!({})) } else { serde_json::from_str(given).ok() };
    let mut config = config
        .filter(|config: &Value| config.is_object() && config.get("mcp").is_none_or(Value::is_object))
        .with_context(|| {
            format!("{OPENCODE_CONFIG} is not a plain JSON object, so Tabherd cannot add itself")
        })?;
    config["mcp"]["tabherd"] = json!({"type": "local", "command": [bridge, "mcp"], "enabled": true});
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_opencode_was_given_already_is_kept() {
        let config = opencode_config(r#"{"model": "m", "mcp": {"other": {}}}"#, "/bin/tabherd").unwrap();
        assert_eq!((&config["model"], &config["mcp"]["other"]), (&json!("m"), &json!({})));
        assert_eq!(config["mcp"]["tabherd"]["command"], json!(["/bin/tabherd", "mcp"]));
        assert!(["[]", "{", r#"{"mcp": 1}"#].iter().all(|wrong| opencode_config(wrong, "t").is_err()));
    }
}
