//! Saved logins and other secrets. Each is sealed on disk, and known to the scrubber before anything
//! can use it.

mod keys;
mod named;
mod retired;
#[cfg(test)]
mod tests;
mod totp;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use data_encoding::BASE64;
use schemars::JsonSchema;
use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tabherd_config::text::{excerpt, one_line};
use tabherd_config::{AgentName, ErrorCode, Origin, Scrubber, ToolError, invalid};

pub use self::named::recipient;
pub use self::totp::Totp;
use crate::seal::{Seal, SealError, SealKey};
use crate::store::{Record, Records};

/// Masking anything shorter would tear up ordinary text, and so give it away.
pub const MIN_PASSWORD_CHARS: usize = 4;
const MAX_TEXT_BYTES: usize = 1024;

/// All of a login that is not secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LoginInfo {
    /// The one origin whose fields it may be typed into.
    pub site: Origin,
    pub username: String,
    pub agents: BTreeSet<AgentName>,
    /// Whether each use needs a person's yes.
    pub asks: bool,
}

#[derive(Debug, Clone)]
pub struct Login {
    pub info: LoginInfo,
    pub password: SecretString,
    pub totp: Option<Totp>,
}

/// What becomes of a login's seed for one-time codes.
pub enum Seed {
    Keep,
    Set(SecretString),
    Remove,
}

impl Seed {
    fn applied_to(self, old: Option<SecretString>) -> Option<SecretString> {
        match self {
            Self::Keep => old,
            Self::Set(new) => Some(new),
            Self::Remove => None,
        }
    }
}

/// What saving a login did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Saved {
    Added,
    Replaced,
    /// The very same login was there.
    Unchanged,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    info: LoginInfo,
    /// The password and the seed, sealed and in base64.
    sealed: String,
}

impl Record for Stored {
    const KIND: &'static str = "login";
}

#[derive(Clone)]
pub struct Vault {
    records: Records,
    seal: Seal,
    scrubber: Scrubber,
    scrubber_loaded: Arc<AtomicBool>,
}

impl Vault {
    pub fn new(records: Records, seal: Seal, scrubber: Scrubber) -> Self {
        Self { records, seal, scrubber, scrubber_loaded: Arc::default() }
    }

    /// Teaches the scrubber every saved secret. With none saved it does not need the key.
    pub async fn load_scrubber(&self) -> Result<(), ToolError> {
        if self.is_scrubber_loaded() {
            return Ok(());
        }
        for (id, stored) in self.records.list::<Stored>("").await? {
            if let Err(error) = self.open(&self.seal.key().await?, stored) {
                tracing::error!(login = id, %error, "a saved login cannot be read");
            }
        }
        self.load_named().await?;
        self.scrubber_loaded.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Loads the secrets into the scrubber again, when another node has saved one.
    pub async fn reload_scrubber(&self) -> Result<(), ToolError> {
        Self { scrubber_loaded: Arc::default(), ..self.clone() }.load_scrubber().await
    }

    /// False while the key has not been had.
    pub fn is_scrubber_loaded(&self) -> bool {
        self.scrubber_loaded.load(Ordering::Relaxed)
    }

    /// A different login with the same site and user name is changed only under `replace`. It then
    /// keeps its seed, unless another is given.
    pub async fn add(
        &self,
        info: LoginInfo,
        password: SecretString,
        totp_seed: Option<SecretString>,
        replace: bool,
    ) -> Result<Saved, ToolError> {
        self.save(info, password, totp_seed.map_or(Seed::Keep, Seed::Set), replace).await
    }

    /// Changes the login that `username` has at `info`'s site. Without a password, it keeps the one that it has.
    pub async fn edit(
        &self,
        username: &str,
        info: LoginInfo,
        password: Option<SecretString>,
        seed: Seed,
    ) -> Result<Saved, ToolError> {
        let site = info.site.clone();
        let stored = the_one(self.at(&site).await?, &site, Some(username))?;
        let (old_password, old_seed) = unseal(&self.seal.key().await?, &stored)?;
        let password = password.unwrap_or(old_password);
        if info.username == username {
            return self.save(info, password, seed, true).await;
        }
        self.save(info, password, seed.applied_to(old_seed).map_or(Seed::Remove, Seed::Set), false).await?;
        self.remove(&site, Some(username)).await.map(|_| Saved::Replaced)
    }

    async fn save(
        &self,
        info: LoginInfo,
        password: SecretString,
        seed: Seed,
        replace: bool,
    ) -> Result<Saved, ToolError> {
        check(&info, &password).map_err(invalid)?;
        let (id, key) = (id(&info.site, &info.username), self.seal.key().await?);
        let stored = self.records.get::<Stored>(&id).await?;
        let old = stored.as_ref().and_then(|stored| unseal(&key, stored).ok());
        let (old_password, old_seed) = old.unzip();
        let old_seed = old_seed.flatten();
        let totp_seed = seed.applied_to(old_seed.clone());
        let totp = totp_seed
            .as_ref()
            .map(Totp::parse)
            .transpose()
            .map_err(|reason| invalid(format!("The TOTP seed is not usable: {reason}.")))?;
        let seed = totp_seed.as_ref().map(ExposeSecret::expose_secret);
        let same_password =
            old_password.as_ref().is_some_and(|old| old.expose_secret() == password.expose_secret());
        let same_seed = old_seed.as_ref().map(ExposeSecret::expose_secret) == seed;
        let saved = match stored {
            None => Saved::Added,
            Some(stored) if stored.info == info && same_password && same_seed => return Ok(Saved::Unchanged),
            Some(_) if replace => Saved::Replaced,
            Some(_) => {
                return Err(ErrorCode::NotAllowed
                    .because(format!(
                        "A login for {} at {} is saved already, and stays as it is.",
                        info.username, info.site
                    ))
                    .hint(" Add --replace to change it."));
            }
        };
        let old_seed = old_seed.filter(|_| !same_seed).and_then(|seed| Totp::parse(&seed).ok());
        self.retire_login(&info.site, old_password.filter(|_| !same_password), old_seed).await;
        let plain = Zeroizing::new(serde_json::json!((password.expose_secret(), seed)).to_string());
        let sealed = BASE64.encode(&key.seal(&context(&info), plain.as_bytes()));
        self.mask(&info.site, &password, totp.as_ref());
        self.records.put(id, &Stored { info, sealed }).await?;
        Ok(saved)
    }

    /// As [`Vault::add`], but a login that is there keeps its agents and its terms, and only another
    /// password needs `replace`.
    pub async fn renew(
        &self,
        mut info: LoginInfo,
        password: SecretString,
        mut replace: bool,
    ) -> Result<(LoginInfo, Saved), ToolError> {
        if let Some(stored) = self.records.get::<Stored>(id(&info.site, &info.username)).await? {
            let old = self.open(&self.seal.key().await?, stored)?;
            info.agents.extend(old.info.agents);
            info.asks = old.info.asks;
            replace |= old.password.expose_secret() == password.expose_secret();
        }
        self.add(info.clone(), password, None, replace).await.map(|saved| (info, saved))
    }

    /// Decrypts a login for the operator to see.
    pub async fn reveal(&self, site: &Origin, username: &str) -> Result<SecretString, ToolError> {
        let stored = the_one(self.at(site).await?, site, Some(username))?;
        Ok(self.open(&self.seal.key().await?, stored)?.password)
    }

    pub async fn list(&self) -> Result<Vec<LoginInfo>, ToolError> {
        Ok(self.records.list::<Stored>("").await?.into_iter().map(|(_, stored)| stored.info).collect())
    }

    /// Each login with whether it has a seed, which is not known of one that cannot be decrypted.
    pub async fn list_with_seeds(&self) -> Result<Vec<(LoginInfo, Option<bool>)>, ToolError> {
        let all = self.records.list::<Stored>("").await?;
        let key = if all.is_empty() { None } else { self.seal.key().await.ok() };
        let described = all.into_iter().map(|(_, stored)| {
            let secrets = key.as_ref().and_then(|key| unseal(key, &stored).ok());
            (stored.info, secrets.map(|(_, seed)| seed.is_some()))
        });
        Ok(described.collect())
    }

    /// Without a user name, the site must have just one login.
    pub async fn remove(&self, site: &Origin, username: Option<&str>) -> Result<LoginInfo, ToolError> {
        let stored = the_one(self.at(site).await?, site, username)?;
        let info = stored.info.clone();
        // One that does not open must still be removable.
        if let Ok(key) = self.seal.key().await
            && let Ok(login) = self.open(&key, stored)
        {
            self.retire_login(site, Some(login.password), login.totp).await;
        }
        self.records.delete::<Stored>(id(site, &info.username)).await?;
        Ok(info)
    }

    /// The login that `agent` may use at exactly this origin. Another agent's is as good as absent.
    pub async fn find(
        &self,
        site: &Origin,
        agent: &AgentName,
        username: Option<&str>,
    ) -> Result<Login, ToolError> {
        self.load_scrubber().await?;
        let mut logins = self.at(site).await?;
        logins.retain(|stored| stored.info.agents.contains(agent));
        let stored = the_one(logins, site, username)?;
        Ok(self.open(&self.seal.key().await?, stored)?)
    }

    async fn at(&self, site: &Origin) -> Result<Vec<Stored>, ToolError> {
        let found = self.records.list::<Stored>(id(site, "")).await?;
        Ok(found.into_iter().map(|(_, stored)| stored).filter(|stored| stored.info.site == *site).collect())
    }

    fn open(&self, key: &SealKey, stored: Stored) -> Result<Login, SealError> {
        let ((password, seed), info) = (unseal(key, &stored)?, stored.info);
        let totp = seed.as_ref().map(Totp::parse).transpose().map_err(|_| SealError::Unreadable)?;
        self.mask(&info.site, &password, totp.as_ref());
        Ok(Login { info, password, totp })
    }

    fn mask(&self, site: &Origin, password: &SecretString, totp: Option<&Totp>) {
        self.scrubber.add_for(password, site);
        if let Some(totp) = totp {
            self.scrubber.add(&totp.seed);
        }
    }
}

/// The password, and the seed as it was given.
fn unseal(key: &SealKey, stored: &Stored) -> Result<(SecretString, Option<SecretString>), SealError> {
    let sealed = BASE64.decode(stored.sealed.as_bytes()).map_err(|_| SealError::Unreadable)?;
    let plain = Zeroizing::new(key.open(&context(&stored.info), &sealed)?);
    serde_json::from_slice(&plain).map_err(|_| SealError::Unreadable)
}

fn id(site: &Origin, username: &str) -> String {
    format!("{site} {username}")
}

/// Binds the secrets to their terms: a record edited to name another site or agent does not open.
fn context(info: &LoginInfo) -> String {
    serde_json::json!(["login", info.site, info.username, info.agents, info.asks]).to_string()
}

fn check(info: &LoginInfo, password: &SecretString) -> Result<(), String> {
    let (username, password) = (&info.username, password.expose_secret());
    if username.is_empty() || username.len() > MAX_TEXT_BYTES || one_line(username) != *username {
        Err(format!("The user name must be one line of 1 to {MAX_TEXT_BYTES} bytes."))
    } else if info.agents.is_empty() {
        Err("Name at least one agent that may use the login.".to_owned())
    } else if password.trim().chars().count() < MIN_PASSWORD_CHARS {
        Err(format!(
            "The password has under {MIN_PASSWORD_CHARS} characters, too few to keep out of replies."
        ))
    } else if password.len() > MAX_TEXT_BYTES || password.contains(char::is_control) {
        Err(format!("The password must be one line of at most {MAX_TEXT_BYTES} bytes."))
    } else {
        info.site.check_host()
    }
}

fn the_one(mut logins: Vec<Stored>, site: &Origin, username: Option<&str>) -> Result<Stored, ToolError> {
    let names = logins.iter().map(|stored| stored.info.username.as_str()).collect::<Vec<_>>().join(", ");
    logins.retain(|stored| username.is_none_or(|name| name == stored.info.username));
    match (logins.pop(), username) {
        (Some(stored), _) if logins.is_empty() => Ok(stored),
        (Some(_), _) => Err(invalid(format!("{site} has several logins. Give a username: {names}."))),
        (None, Some(name)) if !names.is_empty() => Err(ErrorCode::NotFound
            .because(format!("{site} has no login for \"{}\". It has: {names}.", excerpt(name, 80)))),
        (None, _) => Err(ErrorCode::NotFound.because(format!(
            "No login is saved for {site}. The operator adds one with `tabherd logins add`."
        ))),
    }
}
