//! What a child may do, from what its parent may and what was asked for.

use std::collections::BTreeSet;

use tabherd_config::{Capability, ErrorCode, Grants, Origin, SitePattern, ToolError};
use tabherd_protocol::api::runs::Narrowing;

const DELEGATING: [Capability; 2] = [Capability::Delegate, Capability::BrowserUse];

/// The capabilities that a thread can hand on. `browser_use` counts as `browser`.
pub fn passable(parent: &Grants, may_delegate: bool) -> BTreeSet<Capability> {
    let browser = parent.can.contains(&Capability::BrowserUse).then_some(Capability::Browser);
    parent.can.iter().copied().chain(browser).filter(|it| may_delegate || !DELEGATING.contains(it)).collect()
}

pub(super) struct Parent<'a> {
    pub grants: &'a Grants,
    pub fences: &'a [Vec<SitePattern>],
    pub trusted: Vec<&'a Origin>,
    /// Whether the limit on depth leaves its child room for children.
    pub may_delegate: bool,
}

/// The child's grants and fences. It keeps the parent's sites and is fenced in to those asked for,
/// so no pattern, whatever its name resolves to, can reach further than the parent does.
pub(super) fn narrow(
    parent: &Parent<'_>,
    asked: &Narrowing,
) -> Result<(Grants, Vec<Vec<SitePattern>>), ToolError> {
    let refuse = |fact: String| Err(ErrorCode::NotAllowed.because(format!("{fact}. Nothing was started.")));
    let can = asked.can.clone().unwrap_or_else(|| passable(parent.grants, false));
    if let Some(more) = can.difference(&passable(parent.grants, true)).next() {
        return refuse(format!("This thread was not granted `{more}`, so its child cannot have it"));
    }
    if let Some(deeper) = can.difference(&passable(parent.grants, parent.may_delegate)).next() {
        return refuse(format!("The child cannot have `{deeper}`: its runs would pass runs.max_depth"));
    }
    for site in asked.sites.iter().flatten() {
        let covered = |patterns: &[SitePattern]| patterns.iter().any(|pattern| pattern.covers(site));
        let granted = covered(&parent.grants.sites) || covered(&parent.grants.test_sites);
        let trusted = site.sample().is_some_and(|origin| parent.trusted.contains(&&origin));
        if !(granted || trusted) || !parent.fences.iter().all(|fence| covered(fence)) {
            return refuse(format!("This thread was not granted {site}, so its child cannot have it"));
        }
    }
    let grants = Grants { can, profile_from: None, ask_in_client: false, ..parent.grants.clone() };
    Ok((grants, parent.fences.iter().cloned().chain(asked.sites.clone()).collect()))
}
