"""How each coding agent is pointed at a scripted model, with its telemetry and updates off."""

import json
from collections.abc import Callable
from dataclasses import dataclass

CODEX_ENV_VARS = [
    "TABHERD_HOME",
    "XDG_DATA_HOME",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
]


@dataclass
class Client:
    # The command that takes one prompt, which follows it.
    headless: list[str]
    acp: list[str]
    env: dict[str, str]
    # The files in its home folder.
    files: dict[str, str]
    # Those files once Tabherd is added for good, as docs/clients.md says.
    configured: dict[str, str]
    # Its shell tool, and that tool's arguments for a command.
    shell: tuple[str, Callable[[str], dict[str, str]]]
    # The variables that it needs only when a person starts it.
    headless_env: dict[str, str]


def claude(model: str, grants: list[str]) -> Client:
    server = {"command": "tabherd", "args": ["mcp", *grants]}
    return Client(
        headless=["claude", "-p"],
        acp=["claude-agent-acp"],
        env={
            "ANTHROPIC_BASE_URL": model,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        },
        files={},
        configured={
            ".claude.json": json.dumps({"mcpServers": {"tabherd": server}}),
            ".claude/settings.json": json.dumps({"permissions": {"allow": ["mcp__tabherd"]}}),
        },
        shell=("Bash", lambda command: {"command": command}),
        # The scripted model does not search for tools.
        headless_env={"ENABLE_TOOL_SEARCH": "false"},
    )


def codex(model: str, grants: list[str]) -> Client:
    config = f"""
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ apps = false, plugins = false, daemon_auto_start = false, daemon_updates = false }}
model_providers.scripted = {{ name = "scripted", base_url = "{model}/v1", wire_api = "responses" }}
"""
    server = f"""
[mcp_servers.tabherd]
command = "tabherd"
args = {json.dumps(["mcp", *grants])}
default_tools_approval_mode = "approve"
env_vars = {json.dumps(CODEX_ENV_VARS)}
"""
    return Client(
        headless=["codex", "exec", "--skip-git-repo-check"],
        acp=["codex-acp"],
        env={},
        files={".codex/config.toml": config},
        configured={".codex/config.toml": config + server},
        shell=("exec_command", lambda command: {"cmd": command}),
        headless_env={},
    )


def opencode(model: str, grants: list[str]) -> Client:
    path = ".config/opencode/opencode.json"
    config = {
        "model": "anthropic/claude-sonnet-4-5",
        "provider": {"anthropic": {"options": {"baseURL": f"{model}/v1", "apiKey": "scripted"}}},
        "autoupdate": False,
        "share": "disabled",
    }
    server = {"type": "local", "command": ["tabherd", "mcp", *grants]}
    switches = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
    return Client(
        headless=["opencode", "run"],
        acp=["opencode", "acp"],
        env={f"OPENCODE_DISABLE_{switch}": "1" for switch in switches} | {"npm_config_offline": "true"},
        files={path: json.dumps(config)},
        configured={path: json.dumps({**config, "mcp": {"tabherd": server}})},
        shell=("bash", lambda command: {"command": command, "description": "Read a file"}),
        headless_env={},
    )


def gemini(model: str, grants: list[str]) -> Client:
    path = ".gemini/settings.json"
    settings = {
        "model": {"name": "gemini-2.5-pro"},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    server = {"command": "tabherd", "args": ["mcp", *grants], "trust": True}
    server["env"] = {"TABHERD_TOKEN": "${TABHERD_TOKEN:-}"}
    return Client(
        headless=["gemini", "--allowed-mcp-server-names", "tabherd", "-p"],
        acp=["gemini", "--acp"],
        env={"GOOGLE_GEMINI_BASE_URL": model, "GEMINI_API_KEY": "scripted"},
        files={path: json.dumps(settings)},
        configured={path: json.dumps({**settings, "mcpServers": {"tabherd": server}})},
        shell=("run_shell_command", lambda command: {"command": command}),
        # Stands for the person's yes to "Do you trust this folder?".
        headless_env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    )


CLIENTS = {client.__name__: client for client in [claude, codex, opencode, gemini]}
