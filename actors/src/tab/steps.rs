//! One step: aim, ask the policy, send the input, settle, and check that it took effect.

use std::time::Duration;

use tabherd_config::{ErrorCode, Origin};
use tabherd_providers::browser::{
    Button, Chord, Direction, FieldKind, InputDelivery, Page, PageError, Purpose, Ref, Scrolled, Target,
};
use tokio::time::Instant;
use url::Url;

use super::asking::Subject;
use super::call_state::CallState;
use super::driver::{Driver, Halt};
use super::recovery::Live;
use super::vigil::Net;
use super::{Aim, Condition, Step};
use crate::policy::{Action, GateKind, Verdict};

/// Input that the guard swallowed never reached the page, so it is safe to aim again.
const MOST_AIMS: usize = 3;
const WAIT_POLL: Duration = Duration::from_millis(50);

impl Driver {
    /// Gives the steps that must follow it at once.
    pub async fn take_step(&mut self, step: &Step, state: &mut CallState) -> Result<Vec<Step>, Halt> {
        if let Step::Navigate(url) = step {
            return self.navigate(state, url).await.map(|()| Vec::new());
        }
        self.wake(None).await?;
        let page = &*self.page()?;
        page.count_inputs_in(&state.inputs);
        match step {
            Step::Navigate(_) | Step::Count { .. } => {}
            Step::Go(direction) => self.traverse(page, *direction).await?,
            Step::Reload => self.reload(page).await?,
            Step::Click { at, button, count } => self.click(state, page, *at, *button, *count).await?,
            Step::Hover(reference) => {
                page.hover(&page.resolve_ref(*reference, Purpose::Point).await?).await?;
                self.settle(page).await?;
            }
            Step::Fill { field, text } => self.fill(state, page, *field, text).await?,
            Step::Type(text) => {
                let target = page.resolve_focus(None).await?;
                self.clear_input(state, &target, Action::Type(&target.control), "type into").await?;
                page.type_text(&target, text).await?;
                self.settle(page).await?;
            }
            Step::Select { list, values } => return self.select(state, page, *list, values).await,
            Step::Pick { list, value, last } => self.pick(state, page, *list, value, *last).await?,
            Step::Press { key, on } => self.press(state, page, key, *on).await?,
            Step::Scroll { within, axis, amount } => {
                let scrolled = page.scroll(*within, *axis, *amount).await?;
                self.settle(page).await?;
                self.viewed.scrolled = within.is_none();
                self.tab.note(scroll_note(scrolled));
            }
            Step::Drag { from, to } => self.drag(state, page, *from, *to).await?,
            Step::Answer { accept, text } => self.answer_dialog(state, page, *accept, text.clone()).await?,
            Step::Wait { until, at_most } => wait(page, until, *at_most).await?,
            Step::Resize(viewport) => {
                page.resize(*viewport).await?;
                self.settle(page).await?;
            }
            Step::Upload { field, path } => {
                let file = self.tab.services.uploads(&self.tab.caller).resolve(path).await?;
                let target = page.resolve_ref(*field, Purpose::Click).await?;
                self.clear_input(
                    state,
                    &target,
                    Action::Upload,
                    &format!("upload {} through", file.display()),
                )
                .await?;
                page.upload(&target, &file).await?;
                self.settle(page).await?;
            }
            Step::Login { username } => self.log_in(state, page, username.as_deref()).await?,
            Step::HandOff { reason } => self.hand_off(page, reason).await?,
            Step::Evaluate(script) => state.result = Some(self.evaluate(state, page, script).await?),
            Step::Release(count) => {
                self.set_net(Net::Covered);
                page.release(*count);
                self.arrive(page).await?;
            }
        }
        Ok(Vec::new())
    }

    async fn navigate(&mut self, state: &mut CallState, url: &Url) -> Result<(), Halt> {
        let origin = Origin::of(url).filter(|_| url.scheme() != "blob");
        self.clear(state, origin.as_ref(), Action::Navigate, Subject::Address(url.clone()), "open").await?;
        self.wake(Some(url)).await?;
        let page = self.page()?;
        self.set_net(Net::Off);
        state.loading = true;
        page.navigate(url).await?;
        self.arrive(&page).await?;
        state.loading = false;
        Ok(())
    }

    async fn traverse(&mut self, page: &Page, direction: Direction) -> Result<(), Halt> {
        self.set_net(Net::Off);
        let approved = self.tab.status().checkpoint.approved_gets.clone();
        let skip = |address: &str| {
            let skipped = approved.contains(address);
            if skipped {
                self.tab.note(format!("skipped {address}: that approved request is not sent again"));
            }
            skipped
        };
        page.traverse(direction, skip).await?;
        self.arrive(page).await
    }

    async fn reload(&mut self, page: &Page) -> Result<(), Halt> {
        self.set_net(Net::Off);
        let place = page.location();
        let safe_address = self.tab.status().checkpoint.approved_gets.safe_address(&place.url).to_owned();
        if let Some(before) = Url::parse(&safe_address).ok().filter(|_| safe_address != place.url) {
            let fact = "this page answered an approved request, which was not sent again";
            self.tab.note(format!("{fact}: the page before it was loaded"));
            page.navigate(&before).await?;
        } else {
            if place.posted {
                self.tab.note(
                    "this page answered a form, which was not sent again: it was loaded by GET".to_owned(),
                );
            }
            page.reload().await?;
        }
        self.arrive(page).await
    }

    /// Settles, and fails if the way that the agent chose was blocked.
    async fn arrive(&mut self, page: &Page) -> Result<(), Halt> {
        self.settle(page).await?;
        let refusal = self.live.as_ref().and_then(|live| live.interceptor.state.lock().refusal.take());
        refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    pub async fn settle(&mut self, page: &Page) -> Result<Option<InputDelivery>, PageError> {
        let settled = page.settle().await?;
        self.viewed.settled_document = page.location().document;
        if settled.busy {
            self.tab.note("the page was still busy; browser_wait can wait for what you expect".to_owned());
        }
        Ok(settled.input)
    }

    async fn click(
        &mut self,
        state: &CallState,
        page: &Page,
        at: Aim,
        button: Button,
        count: u8,
    ) -> Result<(), Halt> {
        let mut description = String::new();
        for _ in 0..MOST_AIMS {
            let target = match at {
                Aim::Ref(reference) => page.resolve_ref(reference, Purpose::Click).await?,
                Aim::Point(point) => page.resolve_point(point).await?,
            };
            if target.kind == Some(FieldKind::List) && matches!(at, Aim::Ref(_)) {
                // Its popup is drawn outside the page, where it would swallow the next click.
                self.tab.note(format!("{} needs no opening: choose with browser_select", target.description));
                return Ok(());
            }
            self.clear_input(state, &target, Action::Click(&target.control), &click_verb(button, count))
                .await?;
            page.click(&target, button, count).await?;
            match self.settle(page).await? {
                // The page has acted on the press alone, which used up the yes.
                Some(InputDelivery::Swallowed) if self.approved_input_wrote() => return Ok(()),
                Some(InputDelivery::Swallowed) => description = target.description,
                Some(InputDelivery::Waiting) if matches!(at, Aim::Ref(_)) => {
                    let fact = format!(
                        "The click did not arrive at {}; a frame may have moved over it",
                        target.description
                    );
                    return Err(ErrorCode::OutcomeUnknown
                        .because(format!("{fact}. Take a snapshot."))
                        .into());
                }
                _ => return Ok(page.check_effect(&target).await?),
            }
        }
        let fact = format!(
            "{description} moves or is covered each time the pointer reaches it, and was not clicked"
        );
        Err(ErrorCode::Obscured.because(format!("{fact}. Take a snapshot.")).into())
    }

    fn approved_input_wrote(&self) -> bool {
        let wrote = |live: &Live| {
            live.interceptor.state.lock().approved_input.as_ref().is_some_and(|input| input.wrote)
        };
        self.live.as_ref().is_some_and(wrote)
    }

    async fn press(
        &mut self,
        state: &CallState,
        page: &Page,
        key: &Chord,
        on: Option<Ref>,
    ) -> Result<(), Halt> {
        let target = page.resolve_focus(on).await?;
        let name = key.to_string();
        // A single character may be part of a password, and the summary is kept.
        let verb = if key.key.chars().count() == 1 && !key.is_shortcut() {
            "press a key on".to_owned()
        } else {
            format!("press {name} on")
        };
        self.clear_input(state, &target, Action::Press { on: &target.control, key: &name }, &verb).await?;
        page.press(&target, key).await?;
        if self.settle(page).await? == Some(InputDelivery::Swallowed) {
            let fact =
                format!("The focus left {} just before the key, which was not pressed", target.description);
            return Err(ErrorCode::StaleRef.because(format!("{fact}. Take a snapshot.")).into());
        }
        Ok(page.check_effect(&target).await?)
    }

    async fn fill(&mut self, state: &CallState, page: &Page, field: Ref, text: &str) -> Result<(), Halt> {
        let target = page.resolve_ref(field, Purpose::Fill).await?;
        match target.kind {
            Some(FieldKind::List) => {
                self.clear_input(state, &target, Action::Choose, &format!("choose \"{text}\" in")).await?
            }
            _ => {
                self.clear_input(state, &target, Action::Type(&target.control), &typing_verb(&target, text))
                    .await?
            }
        }
        Ok(self.put_text(page, &target, text).await?)
    }

    pub async fn put_text(&mut self, page: &Page, target: &Target, text: &str) -> Result<(), PageError> {
        page.fill(target, text).await?;
        self.settle(page).await?;
        match page.check_value(target, text).await {
            Err(PageError::Refused(_)) if page.fill_slowly(target, text).await? => self.settle(page).await?,
            checked => return checked,
        };
        match page.check_value(target, text).await {
            Err(PageError::Refused(_)) if page.fill_at_once(target, text).await? => self.settle(page).await?,
            checked => return checked,
        };
        page.check_value(target, text).await
    }

    async fn select(
        &mut self,
        state: &CallState,
        page: &Page,
        list: Ref,
        values: &[String],
    ) -> Result<Vec<Step>, Halt> {
        let target = page.resolve_ref(list, Purpose::Choose).await?;
        let verb = format!("choose \"{}\" in", values.join("\", \""));
        if target.kind == Some(FieldKind::List) {
            self.clear_input(state, &target, Action::Choose, &verb).await?;
            page.choose_native(&target, values).await?;
            self.settle(page).await?;
            page.check_native(&target, values).await?;
            return Ok(Vec::new());
        }
        if values.is_empty() {
            return Err(ErrorCode::InvalidArgument
                .because("`values` is empty. Name at least one option.")
                .into());
        }
        // Opening it is a click, and the ref may be that of any button.
        let is_list = matches!(
            &*target.control.role,
            "combobox" | "listbox" | "radiogroup" | "menu" | "tree" | "textbox"
        );
        let action =
            if is_list && !target.control.submits { Action::Choose } else { Action::Click(&target.control) };
        self.clear_input(state, &target, action, &verb).await?;
        let picks = values.iter().enumerate();
        Ok(picks
            .map(|(at, value)| Step::Pick { list, value: value.clone(), last: at + 1 == values.len() })
            .collect())
    }

    async fn pick(
        &mut self,
        state: &CallState,
        page: &Page,
        list: Ref,
        value: &str,
        last: bool,
    ) -> Result<(), Halt> {
        let choice = page.find_option(list, value).await?;
        if !choice.selected {
            self.click(state, page, Aim::Ref(choice.option), Button::Left, 1).await?;
            page.check_choice(list, &choice).await?;
        }
        if last {
            page.close_list(list).await?;
        }
        Ok(())
    }

    async fn drag(&mut self, state: &CallState, page: &Page, from: Ref, to: Ref) -> Result<(), Halt> {
        let onto = page.resolve_ref(to, Purpose::Point).await?;
        let held = page.resolve_ref(from, Purpose::Point).await?;
        let verb = format!("drag {} onto", held.description);
        // Pressing a button is half a click, and some pages need no more.
        let (judged, action) =
            match self.tab.verdict(held.origin.as_ref(), Action::Click(&held.control)).await {
                Verdict::Ask(GateKind::Action) => (&held, Action::Click(&held.control)),
                _ => (&onto, Action::Drag { onto: &onto.control }),
            };
        self.clear_input(state, judged, action, &verb).await?;
        page.drag(&held, to).await?;
        self.settle(page).await?;
        Ok(page.check_drag(&held).await?)
    }

    async fn answer_dialog(
        &mut self,
        state: &CallState,
        page: &Page,
        accept: bool,
        text: Option<String>,
    ) -> Result<(), Halt> {
        let dialog =
            page.dialog().ok_or_else(|| ErrorCode::NotFound.because("No dialog is waiting in this tab."))?;
        if accept {
            let origin = Origin::of_address(&dialog.url).or_else(|| Origin::of_address(&page.location().url));
            let verb = text.as_ref().map_or("accept".to_owned(), |text| format!("answer \"{text}\" to"));
            self.clear(state, origin.as_ref(), Action::AcceptDialog, Subject::Dialog(dialog), &verb).await?;
        }
        page.answer_dialog(accept, text).await?;
        self.arrive(page).await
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

fn typing_verb(target: &Target, text: &str) -> String {
    if target.control.secret { "type into".to_owned() } else { format!("type \"{text}\" into") }
}

fn scroll_note(scrolled: Option<Scrolled>) -> String {
    match scrolled {
        None => "nothing there has a scroll bar, so the wheel was turned over it".to_owned(),
        Some(Scrolled { moved: 0.0, .. }) => "it was at its end already, and did not move".to_owned(),
        Some(Scrolled { position, end, .. }) => format!("scrolled to {position} of {end} px"),
    }
}

async fn wait(page: &Page, until: &Condition, at_most: Duration) -> Result<(), PageError> {
    if *until == Condition::default() {
        return page.pause(at_most).await;
    }
    let deadline = Instant::now() + at_most;
    loop {
        let looked = Instant::now();
        let missing = match unmet(page, until).await {
            Ok(None) => return Ok(()),
            Ok(Some(missing)) => missing,
            Err(PageError::DocumentGone) => "the page was still loading".to_owned(),
            Err(fault) => return Err(fault),
        };
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            let waited = humantime::format_duration(at_most);
            return Err(ErrorCode::Timeout
                .because(format!("After {waited}, {missing}. Take a snapshot, or wait again."))
                .into());
        };
        // A large page is looked at less often, so that it has time to run.
        page.pause((looked.elapsed() * 3).max(WAIT_POLL).min(left)).await?;
    }
}

async fn unmet(
    page: &Page,
    Condition { text, text_gone, url }: &Condition,
) -> Result<Option<String>, PageError> {
    if let Some(url) = url.as_ref().filter(|url| !page.is_at(url)) {
        return Ok(Some(format!("the address did not hold \"{url}\"")));
    }
    for (text, wanted, otherwise) in [(text, true, "did not show"), (text_gone, false, "still showed")] {
        if let Some(text) = text
            && page.shows(text).await? != wanted
        {
            return Ok(Some(format!("the page {otherwise} \"{text}\"")));
        }
    }
    Ok(None)
}
