//! Pasting from the thread's own clipboard, under the gates of a key.

use tabherd_config::Chord;
use tabherd_policy::Action;
use tabherd_providers::browser::{Clipboard, Pasted, Ref};

use super::StepRunner;
use super::typing::settle_entry;
use crate::tab::approval::Halt;
use crate::tab::clipboard::describe;

pub(super) async fn paste(
    runner: &mut StepRunner<'_>,
    key: &Chord,
    on: Option<Ref>,
    clipboard: &Clipboard,
) -> Result<(), Halt> {
    let (page, name) = (runner.page, key.to_string());
    let target = page.resolve_focus(on).await?;
    let verb = match clipboard.text() {
        "" => format!("press {name} on"),
        _ if target.control.secret => "paste into".to_owned(),
        text => format!("paste \"{}\" into", text.replace('\n', "‹Enter›")),
    };
    runner.authorize_input(&target, Action::Press { on: &target.control, key: &name }, &verb).await?;
    let pasted = page.paste(&target, key, clipboard).await?;
    let is_entered = settle_entry(runner, &target, clipboard.text()).await?;
    match pasted {
        Pasted::Ignored => runner.tab.note(format!(
            "the focus is on {}, which takes no text, and the page did not say that it took the paste",
            target.description
        )),
        _ if clipboard.is_empty() || !is_entered => {}
        _ => runner.tab.note(format!("pasted {}", describe(clipboard))),
    }
    Ok(())
}
