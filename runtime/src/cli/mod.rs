//! The command line, a file for each family of commands.

mod agents;
mod approvals;
mod audit;
mod backup;
mod call;
mod cluster;
mod connections;
pub mod console;
mod doctor;
mod filters;
mod grants;
mod logins;
pub mod output;
mod run;
mod secrets;
mod settings;
mod skill;
mod status;
mod tabs;
mod thread;
mod token;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use tabherd_providers::browser::{pdf, watchdog};

use crate::home::Home;
use crate::{daemon, farm};

/// Supervised browsers for many AI agents, over MCP.
#[derive(Parser)]
#[command(name = "tabherd", version, max_term_width = 110)]
#[command(after_help = "State is kept in $TABHERD_HOME, by default a folder among your application data.")]
pub struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP over stdio for a new thread; starts the daemon if none runs
    Mcp(thread::Mcp),
    /// Run a command as a new thread; claude, codex, opencode and gemini get its tools
    Exec(thread::Exec),
    /// Call one tool as the thread in TABHERD_TOKEN
    Call(call::Call),
    /// Have a model reach one goal, and show its steps
    Run(run::Run),
    /// Open the web console, to watch agents, take over and approve
    Console(console::Console),
    /// Show Tabherd at work: a small shop, three scripted agents and the console
    Demo(crate::demo::Demo),
    /// Run test scenarios, many at once
    #[command(after_help = farm::EXAMPLE)]
    Farm {
        #[command(flatten)]
        options: farm::Options,
        #[command(flatten)]
        grants: grants::GrantFlags,
    },
    /// Teach coding agents to use Tabherd
    #[command(subcommand)]
    Skill(skill::Skill),
    /// Make, list and revoke tokens for outside clients
    #[command(subcommand)]
    Token(token::Token),
    /// List tabs, take one over, or stop an agent
    #[command(subcommand)]
    Tabs(tabs::Tabs),
    /// Manage browser profiles and trusted sites
    #[command(subcommand)]
    Agents(agents::Agents),
    /// Answer what agents ask
    #[command(subcommand)]
    Approvals(approvals::Approvals),
    /// Save passwords that agents can use and never see
    #[command(subcommand)]
    Logins(logins::Logins),
    /// Give agents databases, without their seeing the passwords
    Connections(connections::Connections),
    /// Save keys that agents can put in HTTP requests and never see
    Secrets(secrets::Secrets),
    /// Show the log of calls and decisions
    Audit(audit::Audit),
    /// Manage the lists that block ads, trackers and cookie banners
    #[command(subcommand)]
    Filters(filters::Filters),
    /// Read and change settings
    #[command(subcommand)]
    Settings(settings::Settings),
    /// Run the daemon in the foreground
    Serve(daemon::Options),
    /// Show the daemon and its actors
    Status(status::Status),
    /// Stop the daemon; tokens, tabs and sign-ins are kept
    Stop,
    /// List the nodes of the cluster
    Nodes(output::Format),
    /// Move this node's agents to other nodes, for an upgrade
    Drain(cluster::Drain),
    /// Copy this machine's state into an empty cluster
    Migrate,
    /// Check that this machine can run Tabherd
    Doctor(doctor::Doctor),
    /// Write the state to an archive
    Backup(backup::Backup),
    /// Bring back the state from an archive
    Restore(backup::Restore),
    #[command(name = pdf::COMMAND, hide = true)]
    PdfText,
    #[command(name = watchdog::COMMAND, hide = true)]
    Watchdog { group: i32 },
}

impl CommandLine {
    pub fn is_daemon(&self) -> bool {
        matches!(self.command, Command::Serve(_))
    }

    pub async fn run(self) -> Result<ExitCode> {
        let home = Home::locate()?;
        match self.command {
            Command::Exec(command) => return command.run(&home).await,
            Command::Run(command) => return command.run(&home).await,
            Command::Call(command) => return command.run(&home).await,
            Command::Doctor(command) => return command.run(&home).await,
            Command::Farm { options, grants } => return farm::run(&home, options, grants.into()).await,
            Command::Skill(command) => command.run()?,
            Command::Mcp(command) => command.run(&home).await?,
            Command::Console(command) => command.run(&home).await?,
            Command::Demo(command) => command.run(home).await?,
            Command::Token(command) => command.run(&home).await?,
            Command::Tabs(command) => command.run(&home).await?,
            Command::Agents(command) => command.run(&home).await?,
            Command::Watchdog { group } => watchdog::keep_watch(group),
            Command::PdfText => pdf::extract()?,
            Command::Approvals(command) => command.run(&home).await?,
            Command::Logins(command) => command.run(&home).await?,
            Command::Connections(command) => command.run(&home).await?,
            Command::Secrets(command) => command.run(&home).await?,
            Command::Audit(command) => command.run(&home).await?,
            Command::Filters(command) => command.run(&home).await?,
            Command::Settings(command) => command.run(&home).await?,
            Command::Serve(options) => daemon::serve(home, options).await?,
            Command::Status(command) => command.run(&home).await?,
            Command::Stop => status::stop(&home).await?,
            Command::Nodes(format) => cluster::nodes(&home, &format).await?,
            Command::Drain(command) => command.run(&home).await?,
            Command::Migrate => cluster::migrate(&home).await?,
            Command::Backup(command) => command.run(&home).await?,
            Command::Restore(command) => command.run(&home).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_reference_names_every_command_and_flag() {
        fn check(command: &clap::Command, reference: &str) {
            for flag in
                command.get_arguments().filter(|flag| !flag.is_hide_set()).filter_map(|flag| flag.get_long())
            {
                assert!(reference.contains(&format!("--{flag}")), "docs/commands.md lacks --{flag}");
            }
            for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
                assert!(reference.contains(inner.get_name()), "docs/commands.md lacks {}", inner.get_name());
                check(inner, reference);
            }
        }
        CommandLine::command().debug_assert();
        check(&CommandLine::command(), include_str!("../../../docs/commands.md"));
    }
}
