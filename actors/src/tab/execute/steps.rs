//! One step of a call: aim, ask the policy, send the input, settle, and check that it took effect.

use tabherd_config::{Chord, ErrorCode, Modifiers, Origin, invalid};
use tabherd_policy::Action;
use tabherd_protocol::api::approvals::GateKind;
use tabherd_providers::browser::{Aim, Button, FieldKind, InputDelivery, Purpose, Ref, Scrolled, Target};

use super::drag::drag;
use super::paste::paste;
use super::save::save;
use super::upload::upload;
use super::wait::wait;
use super::{CallState, emulation, login, navigation, typing};
use crate::tab::approval::{Authorizer, Halt, Question, Subject, release};
use crate::tab::clipboard::receive_copy;
use crate::tab::lifecycle::LivePage;
use crate::tab::{Step, TabRef};

/// Input that the page script's guard swallowed never reached the page, so it is safe to aim again.
const MAX_AIMS: usize = 3;

pub struct StepRunner<'a> {
    pub tab: &'a TabRef,
    pub page: &'a LivePage,
    pub authorizer: &'a mut Authorizer,
    pub call: &'a mut CallState,
}

impl StepRunner<'_> {
    /// Takes one step, and returns any steps to put next in line, such as a select's picks.
    pub async fn run(mut self, step: &Step) -> Result<Vec<Step>, Halt> {
        let (tab, page) = (self.tab, self.page);
        if matches!(step, Step::Go(_) | Step::Reload) {
            self.authorizer.withdraw_for_new_step(Some(page));
            navigation::depart(tab, page, self.call);
        }
        match step {
            Step::Navigate(_) | Step::Count { .. } => {}
            Step::Go(direction) => navigation::traverse(tab, page, *direction).await?,
            Step::Reload => navigation::reload(tab, page).await?,
            Step::Click { at, button, count, modifiers } => {
                self.click(*at, *button, *count, *modifiers).await?
            }
            Step::Hover { at, modifiers } => {
                self.call.targets = vec![page.resolve(*at, Purpose::Point).await?];
                page.hover(&self.call.targets[0], *modifiers).await?;
                page.settle().await?;
            }
            Step::Fill { field, text, replace } => {
                typing::fill(&mut self, *field, text, replace.as_deref()).await?
            }
            Step::Type { text, into } => return typing::type_text(&mut self, text, *into).await,
            Step::Select { list, values } => return self.select(*list, values).await,
            Step::Pick { list, value, last } => self.pick(*list, value, *last).await?,
            Step::Press { key, on } if key.command() == Some("paste") => {
                receive_copy(tab, page).await;
                let clipboard = tab.caller.clipboard().clone();
                return Ok(vec![Step::Paste { key: key.clone(), on: *on, clipboard }]);
            }
            Step::Press { key, on } => self.press(key, *on).await?,
            Step::Paste { key, on, clipboard } => paste(&mut self, key, *on, clipboard).await?,
            Step::Scroll { within, axis, amount } => {
                let scrolled = page.scroll(*within, *axis, *amount).await?;
                page.settle().await?;
                self.call.scrolled = within.is_none();
                tab.note(scroll_note(scrolled));
            }
            Step::Drag { from, to, modifiers } => drag(&mut self, *from, *to, *modifiers).await?,
            Step::Answer { accept, text } => self.answer_dialog(*accept, text.clone()).await?,
            Step::Wait { until, at_most } => wait(page, until, *at_most).await?,
            Step::Resize(viewport) => emulation::apply(tab, page, *viewport, page.emulation()).await?,
            Step::Emulate(change) => return Ok(emulation::change(&mut self, change).await?),
            Step::Upload { field, paths } => upload(&mut self, *field, paths).await?,
            Step::Save(format) => save(tab, page, *format).await?,
            Step::Login { username, submit } => {
                return login::log_in(&mut self, username.as_deref(), *submit).await;
            }
            Step::HandOff { reason } => {
                return Err(Question::new(page.origin(), Subject::HandOff, reason)
                    .of_kind(GateKind::Handoff)
                    .into());
            }
            Step::Evaluate(script) => self.call.result = Some(login::evaluate(&mut self, script).await?),
            Step::KeepDownload => {
                let download = page.unapproved_downloads.borrow_mut().pop_front();
                if let Some(download) = download {
                    download.keep(tab).await;
                }
            }
            Step::Release { gate, count } => {
                release(page, *gate, *count).await;
                page.until_arrived().await?;
            }
        }
        Ok(Vec::new())
    }

    pub(super) async fn authorize(&mut self, action: Action<'_>, question: Question) -> Result<(), Halt> {
        self.authorizer.authorize(Some(self.page), self.call, action, question).await
    }

    pub(super) async fn authorize_input(
        &mut self,
        target: &Target,
        action: Action<'_>,
        verb: &str,
    ) -> Result<(), Halt> {
        self.tab.services.activity.aim(self.tab.caller.id, self.tab.id, &target.description);
        self.call.targets = vec![target.clone()];
        let (control, sent_forms) = (&target.control, self.tab.caller.sent_forms());
        let is_enter = matches!(action, Action::Press { key, .. } if key.ends_with("Enter"));
        let form = control.form.as_ref().filter(|_| control.submits || is_enter && control.enter_submits);
        form.map_or(Ok(()), |form| sent_forms.check(form))?;
        self.authorize(
            action,
            Question::new(target.origin.clone(), Subject::Element(Box::new(target.clone())), verb),
        )
        .await?;
        form.filter(|_| is_enter).into_iter().for_each(|form| sent_forms.add(form));
        Ok(())
    }

    async fn click(&mut self, at: Aim, button: Button, count: u8, modifiers: Modifiers) -> Result<(), Halt> {
        let (page, is_checked) = (self.page, !matches!(at, Aim::Point(_)));
        let mut description = String::new();
        for _ in 0..MAX_AIMS {
            let target = page.resolve(at, Purpose::Click).await?;
            if target.kind == Some(FieldKind::List) && is_checked {
                // Its popup is drawn outside the page, where it would swallow the next click.
                self.tab.note(format!("{} needs no opening: choose with browser_select", target.description));
                return Ok(());
            }
            let verb = format!("{modifiers}{}{}", click_verb(button, count), position(at, &target));
            self.authorize_input(&target, Action::Click(&target.control), &verb).await?;
            let _keys = page.hold(modifiers).await?;
            page.click(&target, button, count).await?;
            match page.settle().await? {
                // The page has acted on the press alone, which used up the yes.
                Some(InputDelivery::Swallowed) if page.interceptor.attribution().approved_input_wrote() => {
                    return Ok(());
                }
                Some(InputDelivery::Swallowed) => description = target.description,
                Some(InputDelivery::Waiting) if is_checked => {
                    let fact = format!(
                        "The click did not arrive at {}; a frame may have moved over it.",
                        target.description
                    );
                    return Err(ErrorCode::OutcomeUnknown.because(fact).advise("Take a snapshot.").into());
                }
                _ => return Ok(page.check_effect(&target).await?),
            }
        }
        let fact = format!(
            "{description} moves or is covered each time the pointer reaches it, and was not clicked"
        );
        Err(ErrorCode::Obscured.because(format!("{fact}.")).advise("Take a snapshot.").into())
    }

    async fn press(&mut self, key: &Chord, on: Option<Ref>) -> Result<(), Halt> {
        let page = self.page;
        let target = page.resolve_focus(on).await?;
        let name = key.to_string();
        // A single character may be part of a password, and the summary is kept.
        let verb = if key.key.chars().count() == 1 && !key.is_shortcut() {
            "press a key on".to_owned()
        } else {
            format!("press {name} on")
        };
        self.authorize_input(&target, Action::Press { on: &target.control, key: &name }, &verb).await?;
        page.press(&target, key).await?;
        if page.settle().await? == Some(InputDelivery::Swallowed) {
            let fact =
                format!("The focus left {} just before the key, which was not pressed", target.description);
            return Err(ErrorCode::StaleRef.because(format!("{fact}.")).advise("Take a snapshot.").into());
        }
        Ok(page.check_effect(&target).await?)
    }

    async fn select(&mut self, list: Ref, values: &[String]) -> Result<Vec<Step>, Halt> {
        let page = self.page;
        let target = page.resolve_ref(list, Purpose::Choose).await?;
        let verb = format!("choose \"{}\" in", values.join("\", \""));
        if target.kind == Some(FieldKind::List) {
            self.authorize_input(&target, Action::Choose(&target.control), &verb).await?;
            page.choose_native(&target, values).await?;
            page.settle().await?;
            page.check_native(&target, values).await?;
            return Ok(Vec::new());
        }
        if values.is_empty() {
            return Err(invalid("`values` is empty. Name at least one option.").into());
        }
        // Opening it is a click, and the ref may be that of any button.
        let is_list = matches!(
            &*target.control.role,
            "combobox" | "listbox" | "radiogroup" | "menu" | "tree" | "textbox"
        );
        let action = if is_list && !target.control.submits {
            Action::Choose(&target.control)
        } else {
            Action::Click(&target.control)
        };
        self.authorize_input(&target, action, &verb).await?;
        let picks = values.iter().enumerate();
        Ok(picks
            .map(|(at, value)| Step::Pick { list, value: value.clone(), last: at + 1 == values.len() })
            .collect())
    }

    async fn pick(&mut self, list: Ref, value: &str, last: bool) -> Result<(), Halt> {
        let page = self.page;
        let choice = page.find_option(list, value).await?;
        if !choice.selected {
            self.click(Aim::Ref(choice.option), Button::Left, 1, Modifiers::default()).await?;
            page.check_choice(list, &choice).await?;
        }
        if last {
            page.close_list(list).await?;
        }
        Ok(())
    }

    async fn answer_dialog(&mut self, accept: bool, text: Option<String>) -> Result<(), Halt> {
        let page = self.page;
        let dialog =
            page.dialog().ok_or_else(|| ErrorCode::NotFound.because("No dialog is waiting in this tab."))?;
        if accept {
            let origin = Origin::of_address(&dialog.url).or_else(|| Origin::of_address(&page.location().url));
            let verb = text.as_ref().map_or("accept".to_owned(), |text| format!("answer \"{text}\" to"));
            let question = Question::new(origin, Subject::Dialog(dialog.clone()), &verb);
            self.authorize(Action::AcceptDialog { message: &dialog.message }, question).await?;
        } else {
            self.authorizer.withdraw_for_new_step(Some(page));
        }
        page.answer_dialog(accept, text).await?;
        Ok(page.until_arrived().await?)
    }
}

/// A person must know if their yes is to more than one click.
fn click_verb(button: Button, count: u8) -> String {
    let verb = match button {
        Button::Left => "click",
        Button::Right => "right-click",
        Button::Middle => "middle-click",
    };
    if count > 1 { format!("{verb} {count} times") } else { verb.to_owned() }
}

/// Where in the target the pointer goes, if the target's own name does not say what that is.
pub(super) fn position(aim: Aim, target: &Target) -> String {
    match aim {
        Aim::Offset(_, at) if target.control.role == "canvas" || target.control.name.is_empty() => {
            format!(" the point {},{} on", at.x, at.y)
        }
        _ => String::new(),
    }
}

fn scroll_note(scrolled: Option<Scrolled>) -> String {
    match scrolled {
        None => "nothing there has a scroll bar, so the wheel was turned over it".to_owned(),
        Some(Scrolled { moved: 0.0, .. }) => "it was at its end already, and did not move".to_owned(),
        Some(Scrolled { position, end, .. }) => format!("scrolled to {position} of {end} px"),
    }
}
