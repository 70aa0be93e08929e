//! Signing in to the console, and out of it.

use axum::http::StatusCode;
use axum::{Extension, Json};
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tabherd_actors::caller::TokenHash;

use super::{Api, ApiResult};
use crate::auth::{OperatorAuth, OperatorKey};
use crate::daemon::State;
use crate::error::ApiError;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub url: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Pass {
    pub pass: String,
}

pub fn routes(api: &mut Api) {
    api.post("/console/links", link, "Make a link to the console that works once");
    api.post("/console/codes", code, "Make a code that shows one saved password");
    api.delete("/console/session", leave, "End the session that this is sent with");
}

/// The one request that takes no bearer, since it is how a browser gets one.
pub fn open_routes(api: &mut Api) {
    api.post("/console/sessions", enter, "Trade the last part of a link for a session");
}

async fn link(daemon: State, _: OperatorKey) -> ApiResult<Link> {
    let pass = daemon.console_tokens.links.issue();
    // A fragment is sent to no server, so no proxy's log has it.
    Ok(Json(Link {
        url: format!("{}/#/enter/{}", daemon.services.address.public_url(), pass.expose_secret()),
    }))
}

async fn code(daemon: State, _: OperatorKey) -> ApiResult<Pass> {
    Ok(Json(Pass { pass: daemon.console_tokens.codes.issue().expose_secret().to_owned() }))
}

async fn enter(daemon: State, Json(Pass { pass }): Json<Pass>) -> ApiResult<Pass> {
    if !daemon.console_tokens.links.consume(&TokenHash::of(&pass)) {
        let fact = "this link has been used or has expired; `tabherd console` makes another";
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, fact));
    }
    daemon.record_subject("console-sign-in", "");
    Ok(Json(Pass { pass: daemon.console_tokens.sessions.issue().expose_secret().to_owned() }))
}

async fn leave(daemon: State, Extension(auth): Extension<OperatorAuth>) -> Json<()> {
    if let OperatorAuth::Session(session) = auth {
        daemon.console_tokens.sessions.consume(&session);
        daemon.record_subject("console-sign-out", "");
    }
    Json(())
}
