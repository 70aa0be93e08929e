//! Keeps the [`keys`](crate::keys) that stand in for variables of the daemon's environment.

use secrecy::{ExposeSecret, SecretString};
use tabherd_config::settings::is_variable_name;
use tabherd_config::{ErrorCode, ToolError, invalid};

use super::Vault;
use crate::keys::SAVED;

/// Starts the name of the secret that holds a key.
pub(super) const PREFIX: &str = "key/";

impl Vault {
    /// Replaces the key of that name, if there is one.
    pub async fn save_key(&self, name: &str, key: &SecretString) -> Result<(), ToolError> {
        // The wrong name is not repeated, since it may be the key.
        if !is_variable_name(name) {
            return Err(invalid("A key's name is that of its variable, such as OPENAI_API_KEY."));
        }
        let key = key.expose_secret().trim();
        if key.is_empty() || key.contains(char::is_control) {
            return Err(invalid("A key is one line of text."));
        }
        let key = SecretString::from(key);
        self.save_secret(&format!("{PREFIX}{name}"), &key).await?;
        SAVED.lock().insert(name.to_owned(), key);
        Ok(())
    }

    pub async fn remove_key(&self, name: &str) -> Result<(), ToolError> {
        let secret = format!("{PREFIX}{name}");
        if self.secret(&secret).await?.is_none() {
            return Err(ErrorCode::NotFound.because("No key has that name. `tabherd keys list` shows them."));
        }
        self.drop_secret(&secret).await?;
        SAVED.lock().remove(name);
        Ok(())
    }
}
