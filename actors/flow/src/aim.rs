//! Finds the element that an action is for: in the snapshot at hand if that tells, and else in the page's outline.

use itertools::Itertools;
use tabherd_protocol::snapshot::MAX_DEPTH;

use super::failure::Failure;
use super::locate;
use super::session::{Caller, Session};
use super::target::{FIELDS, FindError, Target, is_control, suited_roles};
use super::verb::Verb;

pub struct Found {
    pub reference: String,
    /// `None` if it is mixed.
    pub is_checked: Option<bool>,
}

impl Found {
    fn new(
        target: &Target,
        verb: Verb,
        role: &str,
        states: &[String],
        reference: String,
    ) -> Result<Self, Failure> {
        // To `uncheck`, it would look as if that were done.
        if matches!(verb, Verb::Check | Verb::Uncheck)
            && (!is_control(role) || role == "link" || FIELDS.contains(&role))
            || verb == Verb::Uncheck && matches!(role, "button" | "tab")
        {
            return Err(Failure::not_there(format!("{target} is nothing that can be checked.")));
        }
        let is = |state: &str| states.iter().any(|own| own == state);
        Ok(Self { reference, is_checked: (!is("checked=mixed")).then(|| is("checked")) })
    }
}

pub async fn find<C: Caller>(
    session: &mut Session<C>,
    target: &Target,
    verb: Verb,
) -> Result<Found, Failure> {
    let mut missing = None;
    if target.is_in_snapshots() {
        let nodes = session.nodes().await?;
        let is_too_deep = target.within.is_some() && nodes.iter().any(|node| node.depth >= MAX_DEPTH);
        match target.find(&nodes, Some(verb)) {
            Ok(node) if !is_too_deep || node.depth < MAX_DEPTH => {
                return Found::new(
                    target,
                    verb,
                    &node.role,
                    &node.states,
                    node.reference.clone().unwrap_or_default(),
                );
            }
            Err(FindError::None(fact)) if is_too_deep || target.may_lack_ref(verb) => {
                missing = Some(Failure::not_there(fact))
            }
            Err(FindError::None(fact) | FindError::Several(fact)) if !is_too_deep => {
                return Err(Failure::not_there(fact));
            }
            _ => {}
        }
    }
    let tree = session.outline_for(Some(target)).await?;
    let is_usable = |&at: &usize| is_control(tree.role(at)) || target.may_lack_ref(verb);
    if let Some(missing) =
        missing.filter(|_| !locate::all(&tree, target).is_ok_and(|all| all.iter().any(is_usable)))
    {
        return Err(missing);
    }
    let at = locate::one(&tree, target)?;
    // A test id or a cell is often the box around a field.
    let needs_field = matches!(verb, Verb::Fill | Verb::Check | Verb::Uncheck | Verb::Select);
    let fields = tree.part(at).filter(|&inner| needs_field && suited_roles(verb).contains(&tree.role(inner)));
    let node = &tree.nodes[fields.exactly_one().unwrap_or(at)];
    let reference = session.reference(node).await?;
    Found::new(target, verb, &node.role, &node.states, reference)
}
