//! `logins`: passwords that agents can use and never see.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_config::{AgentName, Origin};
use tabherd_providers::vault::LoginInfo;

use crate::api::logins::{NewLogin, WhichLogin, WireSecret};

/// How much of stdin is read. It is over the vault's limit, so that the vault is the one to refuse.
const MAX_LINE_BYTES: u64 = 16 << 10;

#[derive(clap::Subcommand)]
pub enum Logins {
    /// Save a login; the password comes from a hidden prompt or stdin
    Add {
        /// The one origin at which it may be typed, such as https://app.example.com
        #[arg(long, value_name = "ORIGIN")]
        site: Origin,
        /// The name that it signs in with
        #[arg(long)]
        username: String,
        /// An agent that may use it (repeatable)
        #[arg(long, value_name = "NAME", required = true, num_args = 1.., value_delimiter = ',')]
        agent: Vec<AgentName>,
        /// Use it without asking
        #[arg(long)]
        no_ask: bool,
        /// Also read a seed for one-time codes, after the password
        #[arg(long)]
        totp: bool,
        /// Change the login if it is saved already; its seed stays unless --totp gives another
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        format: Format,
    },
    /// List the saved logins, without their secrets
    List(Format),
    /// Forget a login
    Remove {
        /// The origin that it was saved for
        #[arg(long, value_name = "ORIGIN")]
        site: Origin,
        /// Needed if the site has several
        #[arg(long)]
        username: Option<String>,
    },
}

impl Logins {
    pub async fn run(self, home: &Home) -> Result<()> {
        match self {
            Self::Add { site, username, agent, no_ask, totp, replace, format } => {
                let info = LoginInfo { site, username, agents: agent.into_iter().collect(), asks: !no_ask };
                let password = read_secret("password")?;
                let totp_seed = totp.then(|| read_secret("TOTP seed")).transpose()?;
                let new = NewLogin { info, password, totp_seed, replace };
                Operator::connect(home).await?.post::<()>("/logins", &new).await?;
                let LoginInfo { site, username, .. } = &new.info;
                warn_if_unencrypted(site, "password");
                format.print(&new.info, |_| output::say(format!("Saved {username} at {site}.")))
            }
            Self::List(format) => format.print(Operator::connect(home).await?.get("/logins").await?, list),
            Self::Remove { site, username } => {
                let which = WhichLogin { site, username };
                let gone: LoginInfo = Operator::connect(home).await?.post("/logins/remove", &which).await?;
                output::say(format!("Removed {} at {}.", gone.username, gone.site))
            }
        }
    }
}

pub(super) fn warn_if_unencrypted(site: &Origin, what: &str) {
    if !site.is_https() && !site.is_private() {
        output::remark(format!("{site} is not https, so the {what} will travel unencrypted."));
    }
}

/// Reads a secret from the terminal or stdin. Spaces are part of it, so only the line's end is removed.
pub(super) fn read_secret(what: &str) -> Result<WireSecret> {
    let read = || {
        if io::stdin().is_terminal() {
            return rpassword::prompt_password(format!("The {what} (not shown): "));
        }
        let mut line = String::new();
        io::stdin().lock().take(MAX_LINE_BYTES).read_line(&mut line)?;
        line.truncate(line.trim_end_matches(['\r', '\n']).len());
        Ok(line)
    };
    let secret = read().with_context(|| format!("cannot read the {what}"))?;
    ensure!(!secret.is_empty(), "no {what} was given; type it at the prompt, or pass it as a line on stdin");
    Ok(WireSecret(secret.into()))
}

fn list(logins: Vec<LoginInfo>) -> Result<()> {
    let rows = logins.into_iter().map(|LoginInfo { site, username, agents, asks }| {
        [site.to_string(), username, agents.iter().join(", "), if asks { "yes" } else { "no" }.to_owned()]
    });
    output::table(["SITE", "USERNAME", "AGENTS", "ASKS"], rows, "No logins are saved.")
}
