//! Bindings: the functions by which the isolated script calls the daemon.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::blocking_if_large;
use crate::browser::cdp::{Event, Session};
use crate::browser::script::WORLD;

#[derive(Deserialize)]
struct Called {
    payload: String,
}

/// Defines `name` in the isolated world of each of the session's documents.
pub(super) fn add_binding(session: &Session, name: &str) {
    session.post_named("Runtime.addBinding", &json!({ "name": name, "executionContextName": WORLD }));
}

/// The argument of a binding's call, which is JSON.
pub(super) fn payload<T: DeserializeOwned>(called: Event<'_>) -> Option<T> {
    parse(called.json())
}

fn parse<T: DeserializeOwned>(called: &str) -> Option<T> {
    serde_json::from_str(&serde_json::from_str::<Called>(called).ok()?.payload).ok()
}

/// A binding's call as it came. It may have megabytes, which the event handler must not parse.
pub(crate) struct UnparsedPayload(String);

impl UnparsedPayload {
    pub(super) fn of(called: Event<'_>) -> Self {
        Self(called.json().to_owned())
    }

    pub(super) async fn parse<T: DeserializeOwned + Send + 'static>(self) -> Option<T> {
        blocking_if_large(self.0.len(), move || parse(&self.0)).await
    }
}
