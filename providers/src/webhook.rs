//! Posts an event to one address, signed as the Standard Webhooks specification says.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use data_encoding::{BASE64, BASE64_NOPAD};
use reqwest::Client;
use reqwest::header::CONTENT_TYPE;
use ring::hmac;
use secrecy::ExposeSecret;
use tabherd_config::Origin;
use tabherd_config::settings::WebhookSettings;
use tokio::sync::OnceCell;

use crate::http::{client_for, root_cause};
use crate::{blocking, keys};

/// The least that the specification recommends.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Webhook {
    settings: WebhookSettings,
    client: OnceCell<Client>,
}

impl Webhook {
    pub fn new(settings: WebhookSettings) -> Self {
        Self { settings, client: OnceCell::new() }
    }

    /// Succeeds if the receiver answers with a 2xx status. An error never has the address, which may hold a secret.
    pub async fn post(&self, id: &str, body: String) -> Result<(), String> {
        let (url, key) = check(&self.settings)?;
        let connect = async || {
            let client = client_for(Origin::of(url).as_ref(), None, &[])?.timeout(REQUEST_TIMEOUT);
            blocking(|| client.redirect(reqwest::redirect::Policy::none()).build()).await
        };
        let client = self.client.get_or_try_init(connect).await.map_err(root_cause)?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let request = (client.post(url.clone()).header(CONTENT_TYPE, "application/json"))
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signature(&key, id, now, &body));
        let status = request.body(body).send().await.map_err(root_cause)?.status();
        if status.is_success() { Ok(()) } else { Err(format!("its address answered {status}")) }
    }
}

/// The address and the signing key, or what the operator has to add.
pub fn check(settings: &WebhookSettings) -> Result<(&url::Url, hmac::Key), String> {
    let url = settings.url.as_ref().ok_or("it has no `url`")?;
    let name = settings.secret_env.as_ref().ok_or("it has no `secret_env`, and nothing is sent unsigned")?;
    let secret =
        keys::get(name).ok_or_else(|| format!("it needs a secret in {name}. {}", keys::advice(name)))?;
    let wrong =
        || format!("{name} is not `whsec_` followed by base64, such as `openssl rand -base64 32` prints");
    Ok((url, signing_key(secret.expose_secret()).ok_or_else(wrong)?))
}

fn signing_key(secret: &str) -> Option<hmac::Key> {
    let bytes = BASE64_NOPAD
        .decode(secret.strip_prefix("whsec_").unwrap_or(secret).trim_end_matches('=').as_bytes())
        .ok()?;
    (!bytes.is_empty()).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

fn signature(key: &hmac::Key, id: &str, timestamp: u64, body: &str) -> String {
    let signed = hmac::sign(key, format!("{id}.{timestamp}.{body}").as_bytes());
    format!("v1,{}", BASE64.encode(signed.as_ref()))
}
