//! A project's saved requests and environments: `http.json`, and their secrets in the vault.

use std::collections::BTreeMap;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use tabherd_config::{ErrorCode, Origin, ProjectName, SavedName, ToolError, invalid};

use super::{Template, Variables};
use crate::project_files::{Document, ProjectFiles, find_named, no_name_twice, remove_named};
use crate::vault::Vault;

/// A secret is masked in every reply, where anything shorter would be an ordinary word.
const MIN_SECRET_CHARS: usize = 6;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SavedRequests {
    #[serde(deserialize_with = "no_name_twice")]
    pub requests: BTreeMap<SavedName, Template>,
    #[serde(deserialize_with = "no_name_twice")]
    pub environments: BTreeMap<SavedName, Environment>,
}

impl Document for SavedRequests {
    const FILE: &'static str = "http.json";
    const MAX_BYTES: usize = 4 << 20;
}

impl SavedRequests {
    pub fn request(&self, name: &str) -> Result<&Template, ToolError> {
        find_named(&self.requests, name, "request")
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    #[serde(deserialize_with = "no_name_twice")]
    pub variables: BTreeMap<SavedName, Value>,
    /// The origin that each may be sent to.
    #[serde(deserialize_with = "origins")]
    pub secrets: BTreeMap<SavedName, Origin>,
}

/// What stands there in place of an origin is likely the secret itself, so it is not repeated.
fn origins<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<SavedName, Origin>, D::Error> {
    #[derive(Deserialize)]
    #[serde(try_from = "Value")]
    struct Bound(Origin);

    impl TryFrom<Value> for Bound {
        type Error = &'static str;

        fn try_from(value: Value) -> Result<Self, Self::Error> {
            value.as_str().and_then(|text| text.parse().ok()).map(Self).ok_or(
                "a secret has only its origin here, such as https://api.example.com; `tabherd secrets set` \
                 keeps its value",
            )
        }
    }
    let all: BTreeMap<SavedName, Bound> = no_name_twice(input)?;
    Ok(all.into_iter().map(|(name, Bound(origin))| (name, origin)).collect())
}

impl Environment {
    /// The one that is used when none is named.
    pub const DEFAULT: &'static str = "default";
}

pub struct Collection<'a> {
    pub project: &'a ProjectName,
    pub files: &'a ProjectFiles,
    pub vault: &'a Vault,
}

impl Collection<'_> {
    pub async fn read(&self) -> Result<Arc<SavedRequests>, ToolError> {
        Ok(self.files.read(self.project).await?)
    }

    /// Only the default environment need not exist.
    pub async fn variables(&self, environment: &str) -> Result<Variables, ToolError> {
        let (saved, mut variables) = (self.read().await?, Variables::default());
        let environment = environment.trim();
        if environment == Environment::DEFAULT && !saved.environments.contains_key(environment) {
            return Ok(variables);
        }
        let found = find_named(&saved.environments, environment, "environment")?;
        for (name, value) in &found.variables {
            variables.set(name.clone(), value);
        }
        for (name, origin) in &found.secrets {
            let secret = self.vault.secret(&self.secret_name(environment, name, origin)).await?;
            variables.secret.insert(name.clone(), (origin.clone(), secret));
        }
        Ok(variables)
    }

    /// Says whether it took the place of another.
    pub async fn save_request(&self, name: SavedName, template: Template) -> Result<bool, ToolError> {
        template.check_for_saving()?;
        self.check_for_secrets(&serde_json::json!(template)).await?;
        let save =
            |saved: &mut SavedRequests| Ok(saved.requests.insert(name.clone(), template.clone()).is_some());
        self.files.extend(self.project, save).await
    }

    pub async fn remove_request(&self, name: &str) -> Result<(), ToolError> {
        let remove = |saved: &mut SavedRequests| remove_named(&mut saved.requests, name, "request").map(drop);
        self.files.change(self.project, remove).await
    }

    /// The environment is made if it is not there.
    pub async fn set_variable(
        &self,
        environment: &SavedName,
        name: &SavedName,
        value: &str,
    ) -> Result<(), ToolError> {
        self.check_for_secrets(&value.into()).await?;
        let set = |saved: &mut SavedRequests| {
            let environment = saved.environments.entry(environment.clone()).or_default();
            if environment.secrets.contains_key(name) {
                return Err(invalid(format!("`{name}` is a secret. Set it as one, or remove it first.")));
            }
            environment.variables.insert(name.clone(), value.into());
            Ok(())
        };
        self.files.extend(self.project, set).await
    }

    /// The environment's secrets, each with its origin.
    pub async fn secrets(&self, environment: &SavedName) -> Result<BTreeMap<SavedName, Origin>, ToolError> {
        Ok(self.read().await?.environments.get(environment).map(|it| it.secrets.clone()).unwrap_or_default())
    }

    pub async fn set_secret(
        &self,
        environment: &SavedName,
        name: &SavedName,
        origin: &Origin,
        secret: &SecretString,
    ) -> Result<(), ToolError> {
        check_secret(secret)?;
        origin.check_host().map_err(invalid)?;
        let kept_as = self.secret_name(environment.as_str(), name, origin);
        // The vault would not mask it.
        if kept_as.contains(secret.expose_secret().trim()) {
            return Err(invalid("That value is part of its own name or origin, and so is no secret."));
        }
        // A broken file must not cost the secret its old value.
        self.read().await?;
        self.vault.save_secret(&kept_as, secret).await?;
        let set = |saved: &mut SavedRequests| {
            let environment = saved.environments.entry(environment.clone()).or_default();
            environment.variables.remove(name);
            environment.secrets.insert(name.clone(), origin.clone());
            Ok(())
        };
        self.files.extend(self.project, set).await?;
        self.vault.drop_secrets(&self.prefix(&[environment.as_str(), name.as_str()]), Some(&kept_as)).await
    }

    /// Removes a variable, plain or secret.
    pub async fn remove_variable(&self, environment: &SavedName, name: &SavedName) -> Result<(), ToolError> {
        let remove = |saved: &mut SavedRequests| {
            let removed = saved.environments.get_mut(environment).map(|environment| {
                environment.variables.remove(name).is_some() | environment.secrets.remove(name).is_some()
            });
            let absent =
                || ErrorCode::NotFound.because(format!("The environment `{environment}` has no `{name}`."));
            removed.filter(|&removed| removed).map(drop).ok_or_else(absent)
        };
        self.files.change(self.project, remove).await?;
        self.vault.drop_secrets(&self.prefix(&[environment.as_str(), name.as_str()]), None).await
    }

    pub async fn remove_environment(&self, environment: &SavedName) -> Result<(), ToolError> {
        let name = environment.as_str();
        let remove =
            |saved: &mut SavedRequests| remove_named(&mut saved.environments, name, "environment").map(drop);
        self.files.change(self.project, remove).await?;
        self.vault.drop_secrets(&self.prefix(&[name]), None).await
    }

    /// Refuses text that spells out a secret, as an agent that has set one itself might write.
    async fn check_for_secrets(&self, plain: &Value) -> Result<(), ToolError> {
        let (saved, plain) = (self.read().await?, plain.to_string());
        for (environment, Environment { secrets, .. }) in &saved.environments {
            for (name, origin) in secrets {
                let secret = self.vault.secret(&self.secret_name(environment.as_str(), name, origin)).await?;
                let quoted = secret.map(|secret| Value::from(secret.expose_secret().trim()).to_string());
                if quoted.is_some_and(|quoted| plain.contains(&quoted[1..quoted.len() - 1])) {
                    return Err(invalid(format!(
                        "That holds a secret, which is not saved in a plain file. Write {{{{{name}}}}} in the request."
                    )));
                }
            }
        }
        Ok(())
    }

    /// A secret's name in the vault. It includes the origin, so editing the file cannot send a secret elsewhere.
    fn secret_name(&self, environment: &str, name: &SavedName, origin: &Origin) -> String {
        format!("{}{origin}", self.prefix(&[environment, name.as_str()]))
    }

    fn prefix(&self, names: &[&str]) -> String {
        format!("http/{}/{}/", self.project, names.join("/"))
    }
}

/// Whether it can be a secret variable.
pub fn check_secret(secret: &SecretString) -> Result<(), ToolError> {
    if secret.expose_secret().trim().chars().count() < MIN_SECRET_CHARS {
        return Err(invalid(format!(
            "A secret needs {MIN_SECRET_CHARS} characters, to be kept out of replies."
        )));
    }
    Ok(())
}
