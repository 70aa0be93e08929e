//! Making, listing and revoking threads.

use std::time::SystemTime;

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{delete, get};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};
use tabherd_actors::supervisor::{NewThread, ThreadError};
use tabherd_actors::thread::Caller;
use tabherd_config::{AgentName, Grants, ThreadId};

use super::{Answer, ApiError, Routes, State};

#[derive(Serialize, Deserialize)]
pub struct Credential {
    pub id: ThreadId,
    #[serde(serialize_with = "shown_once")]
    pub token: SecretString,
    /// The MCP address.
    pub url: String,
}

fn shown_once<S: Serializer>(token: &SecretString, output: S) -> Result<S::Ok, S::Error> {
    output.serialize_str(token.expose_secret())
}

#[derive(Serialize, Deserialize)]
pub struct TokenView {
    pub id: ThreadId,
    pub agent: AgentName,
    pub grants: Grants,
    pub created: String,
    pub expires: Option<String>,
    /// Whether it ends with a `tabherd mcp` or `tabherd exec` process.
    pub held: bool,
    /// For a delegated run's child.
    pub parent: Option<ThreadId>,
}

impl From<Caller> for TokenView {
    fn from(caller: Caller) -> Self {
        let time = |time: SystemTime| humantime::format_rfc3339_seconds(time).to_string();
        Self {
            id: caller.id,
            agent: caller.agent.clone(),
            grants: caller.grants.clone(),
            created: time(caller.created),
            expires: caller.expires.map(time),
            held: caller.holder.is_some(),
            parent: caller.parent,
        }
    }
}

pub fn routes() -> Routes {
    Routes::new().route("/tokens", get(list).post(create)).route("/tokens/{id}", delete(revoke))
}

async fn list(daemon: State) -> Json<Vec<TokenView>> {
    Json(daemon.services.all_threads().list().into_iter().map(TokenView::from).collect())
}

async fn create(daemon: State, Json(new): Json<NewThread>) -> Answer<Credential> {
    if let Some(agent) = new.agent.as_ref().filter(|agent| agent.project().is_some()) {
        return Err(ApiError::invalid(format!("{agent} is the name of a project's browser; choose another")));
    }
    // A thread that ends with a process is used on this machine.
    let base = if new.holder.is_some() { daemon.services.url() } else { daemon.services.public_url() };
    let (id, token) = match &daemon.services.cluster {
        Some(cluster) => crate::cluster::create_thread(daemon.clone(), cluster, new).await?,
        None => daemon.herd.create_thread(new).await.map(|(caller, token)| (caller.id, token))?,
    };
    Ok(Json(Credential { id, token, url: format!("{base}/mcp") }))
}

async fn revoke(daemon: State, Path(id): Path<ThreadId>) -> Answer<()> {
    Ok(Json(daemon.herd.revoke(id).await?))
}

impl From<ThreadError> for ApiError {
    fn from(error: ThreadError) -> Self {
        match error {
            ThreadError::Refused(_) => Self::invalid(error),
            ThreadError::Unknown(_) => Self::new(StatusCode::NOT_FOUND, error),
            ThreadError::Store(error) => error.into(),
            ThreadError::Undelivered(error) => error.into(),
        }
    }
}
