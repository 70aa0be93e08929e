//! Extractors that give a handler the parts of the daemon that it uses, so that its signature names them.

use std::convert::Infallible;
use std::ops::Deref;
use std::sync::Arc;

use aide::OperationInput;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use tabherd_actors::Services;
use tabherd_actors::caller::ThreadTable;
use tabherd_actors::gate::Gates;
use tabherd_actors::metrics::Metrics;
use tabherd_actors::run::Runs;
use tabherd_actors::services::cluster::Cluster;
use tabherd_actors::settings::LiveSettings;
use tabherd_actors::system::ActorSystem;
use tabherd_actors::trust::TrustTable;
use tabherd_providers::audit::{Audit, Entry};
use tabherd_providers::filters::Filters;
use tabherd_providers::outputs::Outputs;
use tabherd_providers::store::Records;
use tabherd_providers::vault::Vault;
use tokio_util::sync::CancellationToken;

use crate::auth::ConsoleTokens;
use crate::daemon::Daemon;

/// One part of the daemon. axum's `State` would need a `FromRef` that the orphan rule forbids.
pub struct Inject<T>(pub Arc<T>);

impl<T> Deref for Inject<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// The audit log, which records an action as the operator's.
pub struct OperatorAudit(pub Audit);

impl OperatorAudit {
    pub fn record(&self, what: &str, about: Entry) {
        self.0.record(Entry::by_operator(what, about));
    }

    /// Records an action with only what it was done to, which may be empty.
    pub fn record_subject(&self, what: &str, subject: impl ToString) {
        let subject = Some(subject.to_string()).filter(|subject| !subject.is_empty());
        self.record(what, Entry { subject, ..Entry::default() });
    }
}

macro_rules! extractors {
    ($($extractor:ty = $($field:ident).+;)*) => {$(
        #[allow(clippy::useless_conversion, reason = "only some parts are in an `Arc` already")]
        impl FromRequestParts<Arc<Daemon>> for $extractor {
            type Rejection = Infallible;

            async fn from_request_parts(_: &mut Parts, daemon: &Arc<Daemon>) -> Result<Self, Infallible> {
                Ok(Self(daemon.$($field).+.clone().into()))
            }
        }

        impl OperationInput for $extractor {}
    )*};
}

extractors! {
    Inject<Vault> = services.vault;
    Inject<Filters> = services.filters;
    Inject<LiveSettings> = services.settings;
    Inject<TrustTable> = services.trust;
    Inject<Outputs> = services.outputs;
    Inject<Runs> = services.runs;
    Inject<Gates> = services.gates;
    Inject<Records> = services.records;
    Inject<Metrics> = services.metrics;
    Inject<ThreadTable> = services.threads;
    Inject<Option<Arc<Cluster>>> = services.cluster;
    Inject<Services> = services;
    Inject<ActorSystem> = actors;
    Inject<ConsoleTokens> = console_tokens;
    Inject<CancellationToken> = stopping;
    OperatorAudit = services.audit;
}
