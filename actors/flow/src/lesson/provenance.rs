//! What a model says of its own work: which values it copied, and which steps were its choice.
//!
//! One page cannot show that. A total may equal the price, and the newest link has a name like any other.

use serde::Deserialize;
use serde_json::Value;

/// The part of a `finish` call that a flow is learnt by. `None` is for a model that did not say.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Provenance {
    /// JSON Pointers into the result.
    copied: Option<Vec<String>>,
    /// Refs, addresses and typed texts.
    chosen: Option<Vec<String>>,
}

impl Provenance {
    pub fn of(finish: &Value) -> Self {
        Self::deserialize(finish).unwrap_or_default()
    }

    /// Whether the value at `pointer` was copied from a page, by itself or as a part of another.
    pub(super) fn is_copied(&self, pointer: &str) -> Option<bool> {
        let holds_it = |copied: &String| match copied.trim_matches('/') {
            "" => true,
            path => format!("{pointer}/").starts_with(&format!("/{path}/")),
        };
        Some(self.copied.as_ref()?.iter().any(holds_it))
    }

    pub(super) fn is_silent_on_values(&self) -> bool {
        self.copied.is_none()
    }

    /// Whether a step that has these refs and texts was a choice.
    pub(super) fn is_chosen<'p>(&self, mut parts: impl Iterator<Item = &'p String>) -> Option<bool> {
        let chosen = self.chosen.as_ref()?;
        Some(parts.any(|part| chosen.iter().any(|it| it.trim() == part.trim())))
    }
}
