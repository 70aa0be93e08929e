//! Letting a person into the console, and out again.

use axum::http::StatusCode;
use axum::routing::{delete, post};
use axum::{Extension, Json};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tabherd_actors::caller::TokenHash;

use super::Answer;
use crate::auth::Admitted;
use crate::daemon::{Routes, State};
use crate::error::ApiError;

#[derive(Serialize, Deserialize)]
pub struct Link {
    pub url: String,
}

#[derive(Serialize, Deserialize)]
pub struct Pass {
    pub pass: String,
}

pub fn routes() -> Routes {
    Routes::new()
        .route("/console/links", post(link))
        .route("/console/codes", post(code))
        .route("/console/session", delete(leave))
}

/// The one request that takes no bearer, since it is how a browser gets one.
pub fn open_routes() -> Routes {
    Routes::new().route("/console/sessions", post(enter))
}

async fn link(daemon: State, Extension(by): Extension<Admitted>) -> Answer<Link> {
    by.need_key()?;
    let pass = daemon.entrance.links.issue();
    // A fragment is sent to no server, so no proxy's log has it.
    Ok(Json(Link {
        url: format!("{}/#/enter/{}", daemon.services.address.public_url(), pass.expose_secret()),
    }))
}

async fn code(daemon: State, Extension(by): Extension<Admitted>) -> Answer<Pass> {
    by.need_key()?;
    Ok(Json(Pass { pass: daemon.entrance.codes.issue().expose_secret().to_owned() }))
}

async fn enter(daemon: State, Json(Pass { pass }): Json<Pass>) -> Answer<Pass> {
    if !daemon.entrance.links.spend(&TokenHash::of(&pass)) {
        let fact = "this link has been used or has expired; `tabherd console` makes another";
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, fact));
    }
    super::audit_deed(&daemon, "console-sign-in", "");
    Ok(Json(Pass { pass: daemon.entrance.sessions.issue().expose_secret().to_owned() }))
}

async fn leave(daemon: State, Extension(by): Extension<Admitted>) -> Json<()> {
    if let Admitted::Session(session) = by {
        daemon.entrance.sessions.spend(&session);
        super::audit_deed(&daemon, "console-sign-out", "");
    }
    Json(())
}
