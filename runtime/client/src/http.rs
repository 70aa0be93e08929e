//! HTTP to a daemon, for its API and its MCP endpoint alike.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{Client, Response};
use tabherd_protocol::api::Refusal;

/// The wait for a response: longer than any call, and than anything else that the daemon waits for.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(55);

pub fn http_client(url: &str) -> Result<Client> {
    let builder =
        Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(Duration::from_secs(5));
    // Loading the system's root certificates takes longer than the rest of a start. And a proxy
    // from the environment would be sent the token in the clear.
    let builder = if url.starts_with("https:") { builder } else { builder.no_proxy().tls_certs_only([]) };
    builder.build().context("cannot set up an HTTP client")
}

pub async fn refusal(response: Response) -> String {
    let status = response.status();
    let text = response.text().await.unwrap_or_default();
    match serde_json::from_str::<Refusal>(&text) {
        Ok(refusal) => refusal.error,
        Err(_) => format!("HTTP {status}: {}", tabherd_config::text::excerpt(&text, 300)),
    }
}
