//! The operator's API under `/api`, a file for each family. The command line and the console are its
//! clients, and `openapi.json` describes it.

pub mod agents;
pub mod approvals;
pub mod audit;
pub mod backup;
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
pub mod status;
pub mod tabs;
mod tasks;
mod threads;
pub mod tokens;
pub mod wall;
pub mod workspace;

use axum::http::StatusCode;
use axum::{Json, Router};
use tabherd_providers::audit::Entry;

use crate::daemon::{Daemon, Routes};
use crate::error::ApiError;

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
        .merge(backup::routes())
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
