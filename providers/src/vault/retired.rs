//! Secrets that are kept only to be masked: those that were removed or replaced, and those that a
//! person typed into a page. A stored address, title or storage entry may still hold one, and its
//! site may still show it, so the scrubber must know it after a restart and on every node.
//!
//! Each is a named secret that no one can ask for, under `retired/KIND/TIME/ITS FORMER NAME`.

use std::time::{SystemTime, UNIX_EPOCH};

use secrecy::SecretString;
use tabherd_config::{Origin, ToolError};

use super::named::{Named, site_name};
use super::{Totp, Vault};

/// How much is kept for one site, account or variable, so that a token that a job renews all day neither
/// fills the scrubber nor pushes out another's secret. It holds some 3,000 passwords. The oldest go first.
const MAX_RETIRED_BYTES: usize = 256 << 10;

impl Vault {
    /// Masks what a person has typed into a secret field at `site`.
    pub async fn mask_typed(&self, site: &Origin, secret: &SecretString) -> Result<(), ToolError> {
        // A kind of its own, since a page can bring about any number of these.
        match self.scrubber.add_for(secret, site) {
            true => self.keep_retired("typed", &site_name(site), secret).await,
            false => Ok(()),
        }
    }

    /// Keeps the secret `name` for masking, before it is removed or replaced. It cannot fail, since a full disk
    /// must not keep the operator from taking a secret away.
    pub(super) async fn retire(&self, name: &str, secret: &SecretString) {
        if let Err(error) = self.keep_retired("removed", name, secret).await {
            tracing::warn!(reason = error.message, "a removed secret is masked only until the daemon stops");
        }
    }

    pub(super) async fn retire_login(
        &self,
        site: &Origin,
        password: Option<SecretString>,
        totp: Option<Totp>,
    ) {
        for secret in password.iter().chain(totp.as_ref().map(|totp| &totp.seed)) {
            self.retire(&site_name(site), secret).await;
        }
    }

    async fn keep_retired(&self, kind: &str, name: &str, secret: &SecretString) -> Result<(), ToolError> {
        let prefix = format!("retired/{kind}/");
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        self.put_named(&format!("{prefix}{time:020}/{name}"), secret).await?;
        let (all, mut bytes) = (self.records.list::<Named>(prefix).await?, 0);
        for (id, kept) in all.into_iter().rev().filter(|(id, _)| former_name(id) == name) {
            bytes += kept.sealed.len();
            if bytes > MAX_RETIRED_BYTES {
                self.records.delete::<Named>(id).await?;
            }
        }
        Ok(())
    }
}

/// The name that a secret had before it was retired, or else `name` itself.
pub(super) fn former_name(name: &str) -> &str {
    name.strip_prefix("retired/").and_then(|rest| rest.splitn(3, '/').nth(2)).unwrap_or(name)
}
