//! The operator's API under `/api`, a file for each family. The command line and the console are its
//! clients, and `openapi.json` describes it.

pub mod agents;
pub mod approvals;
pub mod audit;
pub mod console;
pub mod filters;
mod live;
pub mod logins;
pub mod monitoring;
pub mod nodes;
mod openapi;
mod outputs;
pub mod projects;
pub mod remote;
pub mod runs;
pub mod settings;
pub mod socket;
pub mod state;
pub mod status;
pub mod tabs;
mod tasks;
mod threads;
pub mod tokens;
pub mod wall;
pub mod workspace;

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use tabherd_actors::framework::Undelivered;
use tabherd_config::{ErrorCode, ToolError};
use tabherd_protocol::api::Refusal;
use tabherd_providers::audit::Entry;
use tabherd_providers::store::StoreError;

use crate::daemon::Daemon;

pub type Routes = Router<Arc<Daemon>>;
pub type State = axum::extract::State<Arc<Daemon>>;
pub type Answer<T> = Result<Json<T>, ApiError>;

pub fn routes() -> Routes {
    Router::new()
        .merge(agents::routes())
        .merge(approvals::routes())
        .merge(audit::routes())
        .merge(console::routes())
        .merge(filters::routes())
        .merge(live::routes())
        .merge(nodes::routes())
        .merge(openapi::routes())
        .merge(outputs::routes())
        .merge(logins::routes())
        .merge(runs::routes())
        .merge(projects::routes())
        .merge(remote::routes())
        .merge(settings::routes())
        .merge(state::routes())
        .merge(status::routes())
        .merge(tabs::routes())
        .merge(tasks::routes())
        .merge(threads::routes())
        .merge(tokens::routes())
        .merge(wall::routes())
        .merge(workspace::routes())
        .fallback(async || {
            let advice =
                "if Tabherd was upgraded while the daemon ran, `tabherd stop` lets the new one start";
            ApiError::new(StatusCode::NOT_FOUND, format!("the daemon does not know this request; {advice}"))
        })
}

/// Audits a deed of the operator's. `subject` names what it was done to.
fn audit_deed(daemon: &Daemon, what: &str, subject: impl ToString) {
    let subject = Some(subject.to_string()).filter(|subject| !subject.is_empty());
    daemon.services.audit.record(Entry::by_operator(what, Entry { subject, ..Entry::default() }));
}

/// Its message is what the operator reads, so it says what to do.
#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge =
            (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(Refusal { error: self.message })).into_response()
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::DiskFull(_) => Self::new(StatusCode::INSUFFICIENT_STORAGE, error),
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}

impl From<Undelivered> for ApiError {
    fn from(error: Undelivered) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<ToolError> for ApiError {
    fn from(ToolError { code, message, .. }: ToolError) -> Self {
        let status = match code {
            ErrorCode::InvalidArgument => StatusCode::BAD_REQUEST,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            _ => StatusCode::CONFLICT,
        };
        // The operator is the one who reads it here.
        Self::new(status, message.trim_end_matches(" Tell the operator."))
    }
}
