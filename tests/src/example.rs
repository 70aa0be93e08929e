//! The shop that the docs' examples use.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub struct ExampleShop {
    pub url: String,
    _server: Child,
}

impl ExampleShop {
    pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/examples");

    pub async fn start() -> Self {
        let mut python = Command::new("python3");
        python.args(["shop.py", "0"]).current_dir(Self::FOLDER).stdout(Stdio::piped()).kill_on_drop(true);
        let mut server = python.spawn().unwrap();
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        Self { url, _server: server }
    }
}
