//! How the daemon is reached from beyond this machine.

use serde::{Deserialize, Deserializer, Serialize, de};
use url::Host;

use crate::Origin;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ServerSettings {
    /// The address that people and clients use, where it is not the one that the daemon listens on.
    pub public_url: Option<Origin>,
    #[serde(deserialize_with = "host_names")]
    pub allowed_hosts: Vec<String>,
    pub allow_plain_http: bool,
}

impl ServerSettings {
    /// Whether the operator has given the daemon that name.
    pub fn is_known_as(&self, host: &str) -> bool {
        let public = self.public_url.as_ref().map(|url| url.host().to_string());
        self.allowed_hosts.iter().chain(&public).any(|name| name.eq_ignore_ascii_case(host))
    }

    /// Whether the daemon may listen beyond loopback, where its plain HTTP would carry keys in the clear.
    pub fn allows_other_machines(&self) -> bool {
        self.allow_plain_http || self.public_url.as_ref().is_some_and(Origin::is_https)
    }
}

fn host_names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let name = |text: String| match Host::parse(&text) {
        Ok(host) if !text.contains('*') => Ok(host.to_string()),
        _ => Err(de::Error::custom(format!(
            "{text:?} is not a host's name: write one such as \"herd.example\", without a scheme or a port"
        ))),
    };
    Vec::<String>::deserialize(input)?.into_iter().map(name).collect()
}
