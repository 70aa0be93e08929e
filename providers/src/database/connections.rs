//! A project's saved connections: `connections.json`, and their passwords in the vault.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Deserializer, Serialize};
use tabherd_config::{EnvironmentName, ErrorCode, ProjectName, SavedName, Scrubber, ToolError};
use tokio::time::Instant;

use super::address::Server;
use super::{Address, Database, file, invalid};
use crate::blocking;
use crate::project_files::{Document, ProjectFiles, find_named, no_name_twice, remove_named};
use crate::vault::Vault;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SavedConnections {
    #[serde(deserialize_with = "no_name_twice")]
    connections: BTreeMap<SavedName, Entry>,
}

impl Document for SavedConnections {
    const FILE: &'static str = "connections.json";
    const MAX_BYTES: usize = 256 << 10;
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// As it was written. Only a person's own edit can put a password in it.
    #[serde(deserialize_with = "an_address")]
    url: String,
    #[serde(default)]
    writable: bool,
    /// In a cluster, where it was added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    machine: Option<EnvironmentName>,
}

fn an_address<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text = String::deserialize(input)?;
    text.parse::<Address>().map(|_| text).map_err(serde::de::Error::custom)
}

impl Entry {
    fn address(&self) -> Address {
        self.url.parse().expect("it was checked when it was read")
    }
}

/// One machine's project file as a cluster needs it. One that is broken stays so, and says why when used.
pub(crate) fn for_a_cluster(file: &str, bytes: Vec<u8>, machine: &EnvironmentName) -> Vec<u8> {
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let saved = (file == SavedConnections::FILE)
        .then(|| serde_json::from_slice::<SavedConnections>(json).ok())
        .flatten();
    let Some(mut saved) = saved else { return bytes };
    saved.connections.values_mut().for_each(|entry| entry.machine = Some(machine.clone()));
    serde_json::to_vec_pretty(&saved).unwrap_or(bytes)
}

/// A connection without its password.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Connection")]
pub struct ConnectionInfo {
    pub name: SavedName,
    pub url: String,
    pub writable: bool,
}

/// What adding a connection would do. Making one touches no database.
pub struct Plan {
    pub connection: ConnectionInfo,
    /// The SQLite file is not there yet.
    pub creates: bool,
    pub replaces: bool,
    /// It names no password, and one is kept for that account.
    pub uses_kept_password: bool,
    address: Address,
}

pub struct Connections<'a> {
    pub project: &'a ProjectName,
    pub files: &'a ProjectFiles,
    pub vault: &'a Vault,
    pub scrubber: &'a Scrubber,
    /// The state folder.
    pub home: &'a Path,
    /// In a cluster, this machine's name.
    pub machine: Option<EnvironmentName>,
    /// For one call's statements.
    pub time_limit: Duration,
}

impl Connections<'_> {
    pub async fn list(&self) -> Result<Vec<ConnectionInfo>, ToolError> {
        let saved = self.files.read::<SavedConnections>(self.project).await?;
        let listed = saved.connections.iter().map(|(name, entry)| ConnectionInfo {
            name: name.clone(),
            url: entry.address().to_string(),
            writable: entry.writable,
        });
        Ok(listed.collect())
    }

    /// Opens a connection. A file is checked each time, since the list can be edited and a link can be moved.
    pub async fn open(&self, name: &str) -> Result<Database, ToolError> {
        let saved = self.files.read::<SavedConnections>(self.project).await?;
        let entry = find_named(&saved.connections, name, "connection")?;
        if let (Some(here), Some(there)) = (&self.machine, &entry.machine)
            && here != there
            && entry.address().is_local()
        {
            let fact = format!("That database is on the machine {there}, and this agent runs on {here}");
            let advice = format!("The operator can make its token with --environment {there}.");
            return Err(ErrorCode::Unsupported.because(format!("{fact}. {advice}")));
        }
        self.database(entry.address(), entry.writable).await
    }

    /// `password` takes the place of one in the address.
    pub async fn plan(
        &self,
        name: SavedName,
        url: &str,
        writable: bool,
        password: Option<SecretString>,
    ) -> Result<Plan, ToolError> {
        let mut address: Address =
            url.parse().map_err(|why| invalid(format!("That is not a usable address: {why}.")))?;
        let replaces =
            self.files.read::<SavedConnections>(self.project).await?.connections.contains_key(&name);
        let (mut creates, mut uses_kept_password) = (false, false);
        match &mut address {
            Address::File(_) if password.is_some() => return Err(invalid("A SQLite file has no password.")),
            Address::File(path) => {
                let found = self.find(path).await?;
                if !found.exists && !writable {
                    return Err(missing(path));
                }
                (*path, creates) = (found.path, !found.exists);
            }
            Address::Server(server) => {
                server.password = password.or(server.password.take());
                uses_kept_password =
                    server.password.is_none() && self.vault.secret(&self.secret_of(server)).await?.is_some();
            }
        }
        let connection = ConnectionInfo { name, url: address.to_string(), writable };
        Ok(Plan { connection, creates, replaces, uses_kept_password, address })
    }

    /// Saves the connection if the database answers on it.
    pub async fn add(&self, plan: &Plan) -> Result<(), ToolError> {
        let Plan { connection: ConnectionInfo { name, url, writable }, address, .. } = plan;
        if let Address::File(path) = address {
            let found = self.find(path).await?;
            if found.path != *path {
                return Err(
                    ErrorCode::StaleRef.because("That path has come to lead elsewhere. Nothing was saved.")
                );
            }
            if plan.creates && !found.exists {
                let create =
                    move || OpenOptions::new().write(true).create_new(true).mode(0o600).open(found.path);
                blocking(create)
                    .await
                    .map_err(|error| invalid(format!("The file cannot be made: {error}.")))?;
            }
        }
        let unsaved = |error: ToolError| error.code.because(format!("{} Nothing was saved.", error.message));
        self.with_password(address.clone(), *writable).await?.ping().await.map_err(unsaved)?;
        if let Address::Server(server) = address
            && let Some(password) = &server.password
        {
            self.vault.save_secret(&self.secret_of(server), password).await?;
        }
        let entry = Entry { url: url.clone(), writable: *writable, machine: self.machine.clone() };
        let insert = |saved: &mut SavedConnections| Ok(saved.connections.insert(name.clone(), entry.clone()));
        match self.files.extend(self.project, insert).await? {
            Some(replaced) => self.drop_unused_password(&replaced).await,
            None => Ok(()),
        }
    }

    /// The connection's address, if removing it would also delete the password that is kept for it.
    pub async fn last_user_of_password(&self, name: &str) -> Result<Option<String>, ToolError> {
        let saved = self.files.read::<SavedConnections>(self.project).await?;
        let entry = find_named(&saved.connections, name, "connection")?;
        let Some(secret) = self.secret_of_entry(entry) else { return Ok(None) };
        let is_lost = self.users_of(&saved, &secret) == 1 && self.vault.secret(&secret).await?.is_some();
        Ok(is_lost.then(|| entry.address().to_string()))
    }

    pub async fn remove(&self, name: &str) -> Result<(), ToolError> {
        let remove = |saved: &mut SavedConnections| remove_named(&mut saved.connections, name, "connection");
        let removed = self.files.change(self.project, remove).await?;
        self.drop_unused_password(&removed).await
    }

    async fn database(&self, mut address: Address, writable: bool) -> Result<Database, ToolError> {
        match &mut address {
            Address::File(path) => match self.find(path).await? {
                found if found.exists => *path = found.path,
                _ => return Err(missing(path)),
            },
            Address::Server(server) => {
                if let Some(written_by_hand) = &server.password {
                    self.vault.mask_secret(&self.secret_of(server), written_by_hand);
                }
            }
        }
        self.with_password(address, writable).await
    }

    async fn with_password(&self, mut address: Address, writable: bool) -> Result<Database, ToolError> {
        if let Address::Server(server) = &mut address
            && server.password.is_none()
        {
            server.password = self.vault.secret(&self.secret_of(server)).await?;
        }
        let (limit, scrubber) = (self.time_limit, self.scrubber.scoped([]));
        if let Address::Server(server) = &address {
            scrubber.include(crate::vault::recipient(&self.secret_of(server)));
        }
        Ok(Database { address, writable, limit, deadline: Instant::now() + limit, scrubber })
    }

    async fn find(&self, path: &Path) -> Result<file::Found, ToolError> {
        let (path, home) = (path.to_owned(), self.home.to_owned());
        blocking(move || file::find(&path, &home)).await
    }

    /// The name of a password in the vault. It goes by account, so a rename keeps it and an edited host gets none.
    fn secret_of(&self, server: &Server) -> String {
        format!("db/{}/{}", self.project, server.account())
    }

    fn secret_of_entry(&self, entry: &Entry) -> Option<String> {
        match entry.address() {
            Address::Server(server) => Some(self.secret_of(&server)),
            Address::File(_) => None,
        }
    }

    fn users_of(&self, saved: &SavedConnections, secret: &str) -> usize {
        saved
            .connections
            .values()
            .filter(|entry| self.secret_of_entry(entry).as_deref() == Some(secret))
            .count()
    }

    async fn drop_unused_password(&self, gone: &Entry) -> Result<(), ToolError> {
        let saved = self.files.read::<SavedConnections>(self.project).await?;
        match self.secret_of_entry(gone) {
            Some(name) if self.users_of(&saved, &name) == 0 => self.vault.drop_secrets(&name, None).await,
            _ => Ok(()),
        }
    }
}

fn missing(path: &Path) -> ToolError {
    invalid(format!("There is no file {}.", tabherd_config::text::excerpt(&path.to_string_lossy(), 300)))
}
