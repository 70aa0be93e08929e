//! What a person types into sign-in fields. It is kept from the agent, and offered for saving.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tabherd_config::{AgentName, ErrorCode, Origin, ToolError};
use tabherd_providers::browser::{self, Page};
use tabherd_providers::vault::{LoginInfo, MIN_PASSWORD_CHARS, Saved, Vault};

use crate::tab::{Controller, TabRef};
use crate::trust::TrustScope;

pub struct Credentials {
    tab: TabRef,
    /// What the sign-in fields held after the person's last input, and in which document.
    fields: Vec<browser::Credentials>,
    document: u64,
    /// Many sites ask for it one page before the password.
    username: Option<(Origin, String)>,
}

impl Credentials {
    pub fn new(tab: TabRef) -> Self {
        Self { tab, fields: Vec::new(), document: 0, username: None }
    }

    pub(super) async fn read_fields(&mut self, page: &Page) -> Result<(), ToolError> {
        let (document, fields) = (page.location().document, page.credentials().await);
        if document != self.document {
            self.mask_typed().await?;
        }
        if !fields.is_empty() {
            (self.fields, self.document) = (fields, document);
        }
        Ok(())
    }

    /// As for a form, for what a person has answered an HTTP sign-in with.
    pub(super) async fn note_sign_in(
        &mut self,
        site: Origin,
        username: String,
        password: SecretString,
    ) -> Result<(), ToolError> {
        let (origin, username, secrets) = (Some(site), Some(username), vec![password.clone()]);
        self.fields.push(browser::Credentials { origin, username, password: Some(password), secrets });
        self.mask_typed().await
    }

    /// Masks what was typed once the page has moved on, or the agent has the tab again.
    pub async fn follow_page(&mut self, page: &Page) {
        if self.tab.controller() == Controller::Agent || page.location().document != self.document {
            self.finish().await;
        }
    }

    /// As [`Self::mask_typed`], where there is no one to tell of a failure.
    pub async fn finish(&mut self) {
        if let Err(error) = self.mask_typed().await {
            tracing::warn!(reason = error.message, "a sign-in could not be recorded");
        }
    }

    /// Masks the secrets that the fields held. Not after each key: every start of a password would be
    /// masked too, and tear up ordinary text.
    pub async fn mask_typed(&mut self) -> Result<(), ToolError> {
        let (mut signed_in, mut typed) = (Vec::new(), Vec::new());
        for browser::Credentials { origin, username, password, secrets } in std::mem::take(&mut self.fields) {
            let is_long =
                |secret: &&SecretString| secret.expose_secret().chars().count() >= MIN_PASSWORD_CHARS;
            for secret in secrets.iter().filter(is_long) {
                // A sandboxed frame has no origin, and its text reaches the agent through the site around it.
                match origin.clone().or_else(|| Origin::of_address(&self.tab.url())) {
                    Some(site) => typed.push((site, secret.clone())),
                    None => self.tab.services.scrubber.add(secret),
                }
            }
            let Some(site) = origin else { continue };
            if let Some(username) = username {
                self.username = Some((site.clone(), username));
            }
            if let Some(password) = password.filter(|_| !self.tab.caller.throwaway) {
                let known = self.username.clone().filter(|(typed_at, _)| typed_at.same_site(&site));
                let username = known.map(|(_, username)| username).unwrap_or_default();
                *self.tab.login_offer().0.lock() = Some(Offer { site: site.clone(), username, password });
            }
            signed_in.extend((!secrets.is_empty()).then_some(site));
        }
        // All at once, so that each is masked before anything is waited for.
        let masked = typed.iter().map(|(site, secret)| self.tab.services.vault.mask_typed(site, secret));
        for error in futures::future::join_all(masked).await.into_iter().filter_map(Result::err) {
            tracing::warn!(reason = error.message, "a typed secret is masked only until the daemon stops");
        }
        for site in signed_in {
            record_sign_in(&self.tab, Some(site)).await?;
        }
        Ok(())
    }
}

/// Records that the agent's profile is signed in at `origin`. From now on no page may lead it there unasked.
pub async fn record_sign_in(tab: &TabRef, origin: Option<Origin>) -> Result<(), ToolError> {
    let agent = TrustScope::agent(&tab.caller.agent);
    tab.services.trust.change(&agent, |trust| trust.signed_in.extend(origin)).await?;
    Ok(())
}

/// The last sign-in that a person has made in a thread's tabs, which they may want to save.
#[derive(Default)]
pub struct LoginOffer(Mutex<Option<Offer>>);

#[derive(Clone)]
struct Offer {
    site: Origin,
    username: String,
    password: SecretString,
}

impl LoginOffer {
    /// Its site and user name.
    pub(super) fn get(&self) -> Option<(Origin, String)> {
        self.0.lock().as_ref().map(|offer| (offer.site.clone(), offer.username.clone()))
    }

    /// Saves it for `agents`, beside the agents that have it already. The sign-in may have failed, so
    /// a saved password gives way only under `replace`.
    pub async fn save(
        &self,
        vault: &Vault,
        agents: BTreeSet<AgentName>,
        username: String,
        replace: bool,
    ) -> Result<(LoginInfo, Saved), ToolError> {
        let offer = self.0.lock().clone();
        let Offer { site, password, .. } =
            offer.ok_or_else(|| ErrorCode::NotFound.because("No one has signed in by hand in this tab."))?;
        let info = LoginInfo { site, username, agents, asks: true };
        vault.renew(info, password, replace).await.inspect(|_| self.discard())
    }

    pub fn discard(&self) {
        *self.0.lock() = None;
    }
}
