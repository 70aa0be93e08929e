//! What a person has allowed ahead of time.

use tabherd_config::{Effect, GateId, Origin};

use crate::caller::Caller;

/// A change that an agent is about to make, as far as an allowance cares.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub effect: Effect,
    pub origin: Option<Origin>,
    /// The role and name of the control that causes it.
    pub control: String,
    /// That of its request. `None` before the input.
    pub shape: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Allowance {
    Grant,
    /// It has the id of the gate that made it.
    Standing(GateId),
}

#[derive(Default)]
pub struct Allowances;

impl Allowances {
    pub async fn spend(&self, _: &Caller, _: &Change, _granted: bool) -> Option<Allowance> {
        None
    }

    pub fn covers(&self, _: &Caller, _: Allowance, _shape: &str) -> bool {
        false
    }

    pub async fn add_shape(&self, _: &Caller, _: GateId, _shape: &str) {}
}
