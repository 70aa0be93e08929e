//! Secrets that go by a name: a database's password, or a variable of a saved request.
//!
//! The name is sealed with the secret. So one that says where the secret may be sent binds it there.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tabherd_config::{Origin, Recipient, ToolError, invalid};

use super::retired::former_name;
use super::{MIN_PASSWORD_CHARS, Vault, keys};
use crate::seal::{SealError, SealKey};
use crate::store::Record;

/// Room for a signed token. The scrubber holds some twenty spellings of each secret.
const MAX_SECRET_BYTES: usize = 8192;
const SITE: &str = "site/";

#[derive(Serialize, Deserialize)]
pub(super) struct Named {
    /// In base64.
    pub sealed: String,
}

impl Record for Named {
    const KIND: &'static str = "secret";
}

impl Vault {
    /// Replaces the secret of that name, if there is one.
    pub async fn save_secret(&self, name: &str, secret: &SecretString) -> Result<(), ToolError> {
        if secret.expose_secret().len() > MAX_SECRET_BYTES {
            return Err(invalid(format!("A secret has at most {MAX_SECRET_BYTES} bytes.")));
        }
        self.retire_named(name, Some(secret)).await?;
        self.put_named(name, secret).await
    }

    /// Retires the secret of that name, if there is a readable one that differs from its `successor`.
    async fn retire_named(&self, name: &str, successor: Option<&SecretString>) -> Result<(), ToolError> {
        let Some(named) = self.records.get::<Named>(name).await? else { return Ok(()) };
        if let Ok(key) = self.seal.key().await
            && let Ok(old) = self.open_named(&key, name, &named)
            && successor.is_none_or(|new| new.expose_secret() != old.expose_secret())
        {
            self.retire(name, &old).await;
        }
        Ok(())
    }

    pub(super) async fn put_named(&self, name: &str, secret: &SecretString) -> Result<(), ToolError> {
        let sealed = self.seal.key().await?.seal(&context(name), secret.expose_secret().as_bytes());
        self.mask_secret(name, secret);
        Ok(self.records.put(name, &Named { sealed: BASE64.encode(&sealed) }).await?)
    }

    pub async fn secret(&self, name: &str) -> Result<Option<SecretString>, ToolError> {
        self.load_scrubber().await?;
        let Some(named) = self.records.get::<Named>(name).await? else { return Ok(None) };
        Ok(Some(self.open_named(&self.seal.key().await?, name, &named)?))
    }

    /// Removes every secret whose name starts with `prefix`, except the one named `spared`.
    pub async fn drop_secrets(&self, prefix: &str, spared: Option<&str>) -> Result<(), ToolError> {
        for (name, _) in self.records.list::<Named>(prefix).await? {
            if Some(name.as_str()) != spared {
                self.drop_secret(&name).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn drop_secret(&self, name: &str) -> Result<(), ToolError> {
        self.retire_named(name, None).await?;
        Ok(self.records.delete::<Named>(name).await?)
    }

    /// Teaches the scrubber a secret, unless masking would itself give it away and tear up every
    /// reply: one that is very short, or that its name spells out, as `postgres:postgres@` does.
    pub fn mask_secret(&self, name: &str, secret: &SecretString) {
        let (name, text) = (former_name(name), secret.expose_secret().trim());
        if text.chars().count() >= MIN_PASSWORD_CHARS && (name.starts_with(SITE) || !name.contains(text)) {
            self.scrubber.add_for(secret, recipient(name));
        }
    }

    pub(super) async fn load_named(&self) -> Result<(), ToolError> {
        let mut saved_keys = BTreeMap::new();
        for (name, named) in self.records.list::<Named>("").await? {
            match self.open_named(&self.seal.key().await?, &name, &named) {
                Ok(key) => saved_keys.extend(name.strip_prefix(keys::PREFIX).map(|it| (it.to_owned(), key))),
                Err(error) => tracing::error!(secret = name, %error, "a saved secret cannot be read"),
            }
        }
        *crate::keys::SAVED.lock() = saved_keys;
        Ok(())
    }

    fn open_named(&self, key: &SealKey, name: &str, named: &Named) -> Result<SecretString, SealError> {
        let sealed = BASE64.decode(named.sealed.as_bytes()).map_err(|_| SealError::Unreadable)?;
        let plain = Zeroizing::new(key.open(&context(name), &sealed)?);
        let secret = SecretString::from(str::from_utf8(&plain).map_err(|_| SealError::Unreadable)?);
        self.mask_secret(name, &secret);
        Ok(secret)
    }
}

/// The name of a secret that was typed at `site`.
pub(super) fn site_name(site: &Origin) -> String {
    format!("{SITE}{site}")
}

/// Who is given the secret of that name: the origin that the name ends in, or else what it names.
pub fn recipient(name: &str) -> Recipient {
    let origin = ["/https://", "/http://"].into_iter().find_map(|start| name.rfind(start));
    let origin = origin.and_then(|at| name[at + 1..].parse::<Origin>().ok());
    origin.map_or_else(|| Recipient::named(name), |origin| Recipient::from(&origin))
}

fn context(name: &str) -> String {
    format!("secret {name}")
}
