//! `console`: the way into the web console.

use std::io::IsTerminal;
use std::process::Stdio;

use anyhow::Result;
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use tabherd_client::Operator;
use tabherd_client::output::{self, Format};
use tabherd_config::Origin;

use crate::api::console::{Link, Pass};

#[derive(clap::Args)]
pub struct Console {
    #[command(flatten)]
    open_flags: OpenFlags,
    /// Print a code that lets the console show one saved password, within two minutes
    #[arg(long)]
    code: bool,
    /// Print a link and a QR code for a device, which stays signed in and can only answer and stop
    #[arg(long, conflicts_with = "code")]
    pair: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct OpenFlags {
    /// Only print the console's link
    #[arg(long)]
    no_open: bool,
}

impl Console {
    pub async fn run(self, operator: Operator) -> Result<()> {
        if self.code {
            let code: Pass = operator.post("/console/codes", &()).await?;
            return self.format.print(code, |code| output::say(code.pass));
        }
        if self.pair {
            return self.format.print(operator.post("/console/pairings", &()).await?, show_pairing);
        }
        if self.format.json {
            return output::json(&link(&operator).await?);
        }
        let opened = self.open_flags.open(&operator).await?;
        let lead = if opened {
            "Opening the console. If no window appears, use this link"
        } else {
            "Open this link"
        };
        output::remark(format!("{lead}; it works once, within ten minutes:"));
        output::say(link(&operator).await?.url)
    }
}

impl OpenFlags {
    /// Says whether a browser was asked to show the console.
    pub async fn open(&self, operator: &Operator) -> Result<bool> {
        let is_wanted = !self.no_open && std::io::stdout().is_terminal();
        let Some(opener) = tabherd_providers::platform::url_opener().filter(|_| is_wanted) else {
            return Ok(false);
        };
        let mut opener = tokio::process::Command::from(opener);
        opener.arg(link(operator).await?.url);
        opener.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(opener.spawn().is_ok())
    }
}

fn show_pairing(Link { url }: Link) -> Result<()> {
    // Inverted, for light text on a dark terminal. Cameras read it either way.
    let code = QrCode::new(&url)?.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    output::remark(code);
    if Origin::of_address(&url).is_some_and(|origin| origin.is_loopback()) {
        output::remark("Only this machine reaches that address. For a phone, set server.public_url first.");
    }
    output::remark("Scan the code or open this link on the device; it works once, within ten minutes:");
    output::say(url)
}

pub async fn link(operator: &Operator) -> Result<Link> {
    operator.post("/console/links", &()).await
}
