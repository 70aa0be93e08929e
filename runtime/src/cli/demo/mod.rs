//! `demo`: a small shop, three scripted agents that use it over MCP, and the console to watch them in.

mod agents;
mod shop;

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use tabherd_client::home::Home;
use tabherd_client::{Operator, output};
use tokio::net::TcpListener;

use self::agents::{Agent, Role};
use super::console::{OpenFlags, link};
use crate::server;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Demo {
    #[command(flatten)]
    open_flags: OpenFlags,
    #[command(flatten, next_help_heading = "If no daemon is running")]
    serving: server::Options,
}

impl Demo {
    pub async fn run(self, home: Home) -> Result<()> {
        if let Some(operator) = Operator::find(&home).await? {
            return play(&home, operator, &self.open_flags).await;
        }
        let playing = async {
            loop {
                tokio::time::sleep(POLL_INTERVAL).await;
                if let Some(operator) = Operator::find(&home).await? {
                    return play(&home, operator, &self.open_flags).await;
                }
            }
        };
        // The daemon's end stops the agents, never the other way round, so that it always shuts down in order.
        let mut serving = std::pin::pin!(server::serve(home.clone(), self.serving.quietly()));
        tokio::select! {
            served = &mut serving => served,
            played = playing => {
                if let Err(error) = played {
                    output::remark(format!("The demo's agents have stopped: {error:#}"));
                }
                serving.await
            }
        }
    }
}

/// Lasts until the daemon stops. The agents' threads end with this process.
async fn play(home: &Home, operator: Operator, open_flags: &OpenFlags) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot open the shop")?;
    let shop = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, shop::routes()).into_future());
    let mut agents = Vec::new();
    for role in Role::ALL {
        agents.push(Agent::start(home, role, &shop).await?);
    }
    open_flags.open(&operator).await?;
    let program = tabherd_config::this_program()?;
    let attach =
        serde_json::json!({"mcpServers": {"tabherd": {"command": program, "args": ["mcp", "--site", shop]}}});
    output::say(format!(
        "Three scripted agents are at work in a small shop, and one needs your yes to a purchase.\n\n  \
         Console  {}\n           (works once; `tabherd console` makes another link)\n  \
         Shop     {shop}\n\n\
         To attach your own agent, give its MCP client this, and ask it to shop there:\n\n  {attach}\n\n\
         Ctrl-C ends the demo.",
        link(&operator).await?.url,
    ))?;
    let stopped = async {
        while home.daemon_info().is_some() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::select! {
        () = stopped => Ok(()),
        worked = try_join_all(agents.iter().map(Agent::work)) => {
            if home.daemon_info().is_some() { worked.map(drop) } else { Ok(()) }
        }
    }
}
