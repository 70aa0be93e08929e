//! `devices`: those that `tabherd console --pair` has paired.

use anyhow::Result;
use tabherd_client::Operator;
use tabherd_client::output::{self, Format};

use crate::devices::Device;

#[derive(clap::Subcommand)]
pub enum Devices {
    /// List the paired devices
    List(Format),
    /// Sign a device out for good
    Revoke { id: String },
}

impl Devices {
    pub async fn run(self, operator: Operator) -> Result<()> {
        match self {
            Self::List(format) => format.print(operator.get("/devices").await?, |devices: Vec<Device>| {
                let rows = devices.into_iter().map(|Device { id, name, paired }| [id, name, paired]);
                output::table(["ID", "NAME", "PAIRED"], rows, "No device is paired.")
            }),
            Self::Revoke { id } => {
                operator.delete::<()>(&format!("/devices/{id}")).await?;
                output::say(format!("Revoked {id}."))
            }
        }
    }
}
