//! The command line, a file for each family of commands.

mod agents;
mod approvals;
mod audit;
mod backup;
mod call;
mod cluster;
mod connections;
mod console;
mod demo;
mod devices;
mod doctor;
mod each;
mod examples;
mod export;
mod filters;
mod grants;
mod keys;
mod logins;
#[cfg(test)]
mod manual;
mod run;
mod run_flags;
mod schedules;
mod secrets;
mod settings;
mod skill;
mod status;
mod tabs;
mod thread;
mod threads;
mod token;

use std::process::ExitCode;

use anyhow::Result;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tabherd_client::home::Home;
use tabherd_client::{Operator, launch, output};
use tabherd_providers::browser::{pdf, watchdog};

use crate::server;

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
    ///
    /// With TABHERD_TOKEN set it makes no thread, and serves that one from the daemon at TABHERD_URL.
    Mcp(thread::ThreadFlags),
    /// Run a command as a new thread; claude, codex, opencode and gemini get its tools
    Exec(thread::Exec),
    /// Call one tool as the thread in TABHERD_TOKEN
    ///
    /// It prints the reply, and exits with 1 if that is an error.
    Call(call::Call),
    /// Have a model reach one goal, and show its steps
    Run(run::Run),
    /// Have a model reach a goal again and again, in the background
    #[command(subcommand)]
    Schedules(schedules::Schedules),
    /// Open the web console, to watch agents, take over and approve
    ///
    /// It also prints a link to it that works once.
    Console(console::Console),
    /// List the devices that are paired with the console, or revoke one
    #[command(subcommand)]
    Devices(devices::Devices),
    /// Show Tabherd at work: a small shop, three scripted agents and the console
    ///
    /// It runs until Ctrl-C, with a daemon of its own if none runs.
    Demo(demo::Demo),
    /// Run test scenarios, many at once
    #[command(after_help = tabherd_farm::EXAMPLE)]
    Farm {
        #[command(flatten)]
        options: tabherd_farm::Options,
        #[command(flatten)]
        grants: grants::GrantFlags,
    },
    /// Print a thread's or a run's steps as a farm scenario or a Playwright test
    ///
    /// Secrets that were typed become environment variables.
    Export(export::Export),
    /// Teach coding agents to use Tabherd
    #[command(subcommand)]
    Skill(skill::Skill),
    /// Make, list and revoke tokens for outside clients
    #[command(subcommand)]
    Token(token::Token),
    /// Stop an agent, or let it go on
    #[command(subcommand)]
    Threads(threads::Threads),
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
    /// Save model keys and webhook secrets, for a daemon that lacks your shell's variables
    #[command(subcommand)]
    Keys(keys::Keys),
    /// Show the log of calls and decisions
    ///
    /// The oldest record comes first.
    Audit(audit::Audit),
    /// Manage the lists that block ads, trackers and cookie banners
    #[command(subcommand)]
    Filters(filters::Filters),
    /// Read and change settings
    #[command(subcommand)]
    Settings(settings::Settings),
    /// Run the daemon in the foreground
    Serve(server::Options),
    /// Show the daemon and its actors
    ///
    /// It fails if no daemon runs.
    Status(output::Format),
    /// Stop the daemon; tokens, tabs and sign-ins are kept
    Stop,
    /// List the nodes of the cluster
    Nodes(output::Format),
    /// Move this node's agents to other nodes, for an upgrade
    Drain(cluster::Drain),
    /// Copy this machine's state into an empty cluster
    Migrate,
    /// Check that this machine can run Tabherd
    ///
    /// It exits with 1 if it finds a fault.
    Doctor(output::Format),
    /// Write the state to an archive
    Backup(backup::Backup),
    /// Bring back the state from an archive
    Restore(backup::Restore),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = pdf::COMMAND, hide = true)]
    PdfText,
    #[command(name = watchdog::COMMAND, hide = true)]
    Watchdog { group: i32 },
    #[command(name = launch::COMMAND, hide = true)]
    Detach,
}

impl CommandLine {
    pub fn is_daemon(&self) -> bool {
        matches!(self.command, Command::Serve(_))
    }

    fn described() -> clap::Command {
        examples::add_to(Self::command())
    }

    /// Exits with help or a usage error where the arguments call for one.
    pub fn read() -> Self {
        Self::from_arg_matches(&Self::described().get_matches()).unwrap_or_else(|error| error.exit())
    }

    pub async fn run(self) -> Result<ExitCode> {
        let home = Home::locate()?;
        let connect = || Operator::connect(&home);
        match self.command {
            Command::Exec(command) => return command.run(&home).await,
            Command::Run(command) => return command.run(&home).await,
            Command::Call(command) => return command.run(&home).await,
            Command::Doctor(format) => return doctor::run(&home, &format).await,
            Command::Farm { options, grants } => {
                return tabherd_farm::run(&home, options, grants.into()).await;
            }
            Command::Skill(command) => command.run()?,
            Command::Mcp(flags) => thread::mcp(&home, flags.into()).await?,
            Command::Devices(command) => command.run(connect().await?).await?,
            Command::Console(command) => command.run(connect().await?).await?,
            Command::Demo(command) => command.run(home.clone()).await?,
            Command::Export(command) => command.run(connect().await?).await?,
            Command::Token(command) => command.run(connect().await?).await?,
            Command::Threads(command) => command.run(connect().await?).await?,
            Command::Tabs(command) => command.run(connect().await?).await?,
            Command::Agents(command) => command.run(connect().await?).await?,
            Command::Watchdog { group } => watchdog::run(group),
            Command::Completions { shell } => {
                // Through a buffer, since the generator panics if its reader leaves.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "tabherd", &mut script);
                output::say(String::from_utf8(script)?.trim_end())?
            }
            Command::Detach => launch::detach()?,
            Command::PdfText => pdf::extract()?,
            Command::Approvals(command) => command.run(&home).await?,
            Command::Logins(command) => command.run(&home).await?,
            Command::Connections(command) => command.run(&home).await?,
            Command::Secrets(command) => command.run(&home).await?,
            Command::Keys(command) => command.run(&home).await?,
            Command::Schedules(command) => command.run(&home).await?,
            Command::Audit(command) => command.run(&home).await?,
            Command::Filters(command) => command.run(connect().await?).await?,
            Command::Settings(command) => command.run(&home).await?,
            Command::Serve(options) => server::serve(home.clone(), options).await?,
            Command::Status(format) => status::run(&home, &format).await?,
            Command::Stop => status::stop(&home).await?,
            Command::Nodes(format) => {
                format.print(connect().await?.get("/nodes").await?, cluster::list_nodes)?
            }
            Command::Drain(command) => command.run(&home).await?,
            Command::Migrate => cluster::migrate(&home).await?,
            Command::Backup(command) => command.run(&home).await?,
            Command::Restore(command) => command.run(&home).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
