//! Paired devices, such as a phone. One stays signed in to the console, and can only answer and stop.

use std::time::SystemTime;

use axum::http::Method;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tabherd_actors::caller::{TokenHash, new_secret};
use tabherd_config::text::excerpt;
use tabherd_providers::store::{Entries, Record, Records, StoreError};

pub const TOKEN_PREFIX: &str = "tabherd_device";
const MAX_NAME_BYTES: usize = 60;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub id: String,
    pub name: String,
    pub paired: String,
}

/// It is stored under its token's hash.
impl Record for Device {
    const KIND: &'static str = "device";
}

/// Gives the new device and its token.
pub async fn pair(records: &Records, name: &str) -> Result<(Device, SecretString), StoreError> {
    let token = new_secret(TOKEN_PREFIX);
    let device = Device {
        id: format!("d{:06x}", rand::random::<u32>() >> 8),
        name: excerpt(name, MAX_NAME_BYTES),
        paired: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
    };
    records.put(TokenHash::of(token.expose_secret()), &device).await?;
    Ok((device, token))
}

/// The store is asked each time, so a revocation holds at once on every node.
pub async fn find(records: &Records, token: &TokenHash) -> Result<Option<Device>, StoreError> {
    records.get(token).await
}

pub async fn list(records: &Records) -> Result<Vec<Device>, StoreError> {
    let mut devices: Vec<Device> = records.list("").await?.into_iter().map(|(_, device)| device).collect();
    devices.sort_by(|a, b| a.paired.cmp(&b.paired));
    Ok(devices)
}

pub async fn revoke(records: &Records, id: &str) -> Result<Option<Device>, StoreError> {
    let found = records.list::<Device>("").await?.into_iter().find(|(_, device)| device.id == id);
    let Some((token, device)) = found else { return Ok(None) };
    records.delete::<Device>(token).await.map(|()| Some(device))
}

/// Takes the devices out of a backup, which may be older than a revocation.
pub fn drop_from(backup: &mut Entries) {
    backup.retain(|key, _| key.split('/').next() != Some(Device::KIND));
}

/// Whether a device may use that route of the operator's API. It gets a tab only during a hand-off.
pub fn may_use(method: &Method, path: &str) -> bool {
    let segments: Vec<&str> = path.split('/').skip(1).collect();
    matches!(
        (method.as_str(), &segments[..]),
        ("GET", ["wall"] | ["approvals"] | ["approvals", _, "picture"] | ["tabs", _, "live"])
            | ("POST", ["approvals", _] | ["threads", _, "stop"] | ["tabs", _, "files"])
            | ("DELETE", ["console", "session"])
    )
}
