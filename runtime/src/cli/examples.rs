//! What `--help` shows below the options.

use clap::Command;

/// Each line is a command, then two spaces or more and what it is for. `""` is `tabherd` itself.
pub(super) const EXAMPLES: &[(&str, &str)] = &[
    (
        "",
        "tabherd demo                                 see it at work; needs no model
         tabherd mcp --agent ada --site example.com   what an MCP client starts
         tabherd console                              watch, take over and approve",
    ),
    (
        "mcp",
        "tabherd mcp --test-site local                 for an app on this machine; nothing asks there
         tabherd mcp --agent ada --site example.com    keeps its sign-ins; sending or buying asks",
    ),
    (
        "exec",
        "tabherd exec --test-site local -- claude      a coding agent, with Tabherd attached
         tabherd exec --site example.com -- bash       a shell in which `tabherd call` works",
    ),
    (
        "call",
        r#"tabherd call browser_navigate url=http://localhost:3000
           tabherd call browser_fill '{"ref": "e3", "text": "Ada"}'
           tabherd call browser_screenshot --image page.jpg"#,
    ),
    ("run", "tabherd run 'Find the price of blue socks' --url shop.example --site shop.example"),
    (
        "export",
        "tabherd export th3 > checkout.toml\ntabherd export r7 --format playwright > checkout.spec.ts",
    ),
    (
        "schedules",
        "tabherd schedules add prices 'Tell me if the lamp is cheaper' --every 6h --site shop.example
         tabherd schedules add bill 'Download the new bill' --cron '0 7 * * MON-FRI' --site bank.example
         tabherd schedules run bill",
    ),
    ("keys", "tabherd keys set OPENAI_API_KEY"),
    ("devices", "tabherd devices list\ntabherd devices revoke d3fa91c"),
    ("token", "tabherd token create ada --site example.com --expires 24h\ntabherd token revoke th3"),
    ("threads", "tabherd threads list\ntabherd threads stop th3\ntabherd threads resume th3"),
    ("tabs", "tabherd tabs list\ntabherd tabs take-over t7\ntabherd tabs resume t7"),
    ("agents", "tabherd agents import ada storage-state.json\ntabherd agents forget ada example.com"),
    ("approvals", "tabherd approvals watch\ntabherd approvals deny g7 --note 'Use the test card'"),
    ("logins", "tabherd logins add --site https://app.example.com --username ada --agent ada"),
    ("audit", "tabherd audit --agent ada --since 24h\ntabherd audit --verdict denied --json"),
    ("settings", "tabherd settings get browser\ntabherd settings set browser.max_tabs 5"),
    ("serve", "tabherd serve --listen 127.0.0.1:0 --log-format json"),
    (
        "completions",
        "tabherd completions bash > ~/.local/share/bash-completion/completions/tabherd
         tabherd completions zsh > ~/.zfunc/_tabherd
         tabherd completions fish > ~/.config/fish/completions/tabherd.fish",
    ),
];

pub(super) fn add_to(tabherd: Command) -> Command {
    EXAMPLES.iter().fold(tabherd, |tabherd, &(name, lines)| {
        let with_examples = |command: Command| {
            let lines: String = lines.lines().map(|line| format!("\n  {}", line.trim())).collect();
            let rest = command.get_after_help().map(|rest| format!("\n\n{rest}")).unwrap_or_default();
            command.after_help(format!("Examples:{lines}{rest}"))
        };
        if name.is_empty() { with_examples(tabherd) } else { tabherd.mut_subcommand(name, with_examples) }
    })
}
