//! Finds the element that a step is about, so that a picture of its failure can mark that.

use super::action::{Capture, Command, Source};
use super::check::Check;
use super::execution::filled;
use super::locate;
use super::session::{Caller, Session};
use super::target::Target;
use super::variables::Variables;

/// The ref of the smallest element that holds all that the step names, or else of the place where it looked.
pub async fn subject_of<C: Caller>(
    session: &mut Session<C>,
    command: &Command,
    variables: &Variables,
) -> Option<String> {
    let target = match filled(command, variables).ok()? {
        Command::Act(action) => action.targets.into_iter().next()?,
        Command::Capture(Capture { from: Source::Element(target), .. })
        | Command::Expect(Check::Element { target, .. } | Check::NoElement(target)) => target,
        Command::Expect(Check::Text(text, within) | Check::NoText(text, within)) => {
            Target { name: Some(format!("*{}*", text.trim_matches('*'))), within, ..Target::default() }
        }
        _ => return None,
    };
    let tree = session.outline_for(Some(&target)).await.ok()?;
    let mut found = locate::all(&tree, &target).ok()?;
    if found.is_empty() {
        found.extend(locate::parts(&tree, Some(target.within.as_ref()?)).ok()?.into_iter().flatten());
    }
    let holds_all =
        |&at: &usize| tree.is_element(at) && found.iter().all(|inner| tree.part(at).contains(inner));
    let holder = tree.lineage(*found.first()?).find(holds_all)?;
    session.reference(&tree.nodes[holder]).await.ok()
}
