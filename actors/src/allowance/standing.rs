//! A standing allowance: a yes with `--for`, which also allows more of the same.

use std::fmt;
use std::num::NonZeroU32;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tabherd_config::{GateId, Origin};
use tabherd_protocol::api::approvals::{AllowanceView, GateView};
use tabherd_providers::store::Record;

use super::Change;

/// One deed sends a few kinds of request. Any past this limit ask again.
const MAX_SHAPES: usize = 32;

/// How long and how often a yes counts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Term {
    pub duration: Duration,
    /// Includes the deed that was asked about.
    pub times: Option<NonZeroU32>,
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--for {}", tabherd_config::format_duration(self.duration))?;
        self.times.map_or(Ok(()), |times| write!(f, " --times {times}"))
    }
}

/// A standing allowance as it is stored. One with no uses left is kept until it expires, since its last
/// use may still have requests to send.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub(super) view: AllowanceView,
    /// Whether it is for a page, and so ends when the browser is switched off.
    pub(super) in_browser: bool,
    /// The gate that a parked gate's yes was carried over to, under whose id the deed runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) carried_to: Option<GateId>,
    origin: Option<Origin>,
    control: String,
    expires: SystemTime,
}

impl Record for Standing {
    const KIND: &'static str = "allowance";
}

impl Standing {
    pub(super) fn new(id: GateId, gate: &GateView, change: Change, term: Term) -> Self {
        let (Change { effect, origin, control, shape }, expires) =
            (change, SystemTime::now() + term.duration);
        let view = AllowanceView {
            id,
            agent: gate.agent.clone(),
            thread: gate.thread,
            effect,
            site: origin.as_ref().map_or_else(|| gate.url.clone(), Origin::to_string),
            subject: gate.subject.clone(),
            shapes: shape.into_iter().collect(),
            left: term.times.map(|times| times.get() - 1),
            expires: humantime::format_rfc3339_seconds(expires).to_string(),
        };
        let carried_to = (gate.id != id).then_some(gate.id);
        Self { view, in_browser: gate.tab.is_some(), carried_to, origin, control, expires }
    }

    pub(super) fn has_expired(&self) -> bool {
        SystemTime::now() >= self.expires
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.has_expired() && self.view.left != Some(0)
    }

    /// Whether it has a use left for that change.
    pub(super) fn allows(&self, change: &Change) -> bool {
        self.is_usable()
            && change.is_repeatable()
            && change.effect <= self.view.effect
            && change.origin == self.origin
            && change.control == self.control
            && change.shape.as_ref().is_none_or(|shape| self.covers(shape))
    }

    pub(super) fn covers(&self, shape: &str) -> bool {
        !self.has_expired() && self.view.shapes.iter().any(|known| known == shape)
    }

    pub(super) fn spent(mut self) -> Self {
        self.view.left = self.view.left.map(|left| left.saturating_sub(1));
        self
    }

    pub(super) fn with_shape(mut self, shape: &str) -> Self {
        if self.view.shapes.len() < MAX_SHAPES && !self.view.shapes.iter().any(|known| known == shape) {
            self.view.shapes.push(shape.to_owned());
        }
        self
    }
}
