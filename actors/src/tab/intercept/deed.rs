//! A deed is one input and all that it causes. It asks once, and its permit covers the rest.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tabherd_config::{Effect, GateId, Origin, ToolError};
use tabherd_policy::{Action, Write, affirms, changes_nothing, is_sent_to, repeats_form};
use tabherd_providers::browser::{Request, RequestKind, Target};
use tokio::sync::SetOnce;
use tokio::time::Instant;
use url::Url;

use crate::allowance::{Allowance, Change};
use crate::tab::{Step, TabRef};

/// What the agent did to a page.
#[derive(Clone, Default)]
pub struct Input {
    pub kind: InputKind,
    /// Such as `click`.
    pub verb: String,
    pub target: Option<Arc<Target>>,
    /// What its control, dialog or form suggests.
    pub effect: Option<Effect>,
    pub document: u64,
    /// For doing it again, where its request could not be held.
    pub step: Option<Step>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum InputKind {
    /// Text for a field or an editor.
    Typing,
    /// Ticking, choosing or dragging, which cannot simply be done again.
    Setting,
    /// A click or a key in a dialog that the last input opened, or OK in the browser's own.
    Confirming,
    #[default]
    Other,
}

impl InputKind {
    pub fn of(action: Action<'_>, target: &Target) -> Self {
        match action {
            Action::Type(_) => Self::Typing,
            Action::Press { on, .. } if !on.terminal && action.is_a_shortcut() => Self::Other,
            Action::Press { on, .. } if on.multiline && on.text_entry || on.terminal => Self::Typing,
            Action::Press { on, key } if on.text_entry && !key.ends_with("Enter") => Self::Typing,
            Action::Choose(_) | Action::Drag { .. } => Self::Setting,
            Action::Click(on) | Action::Press { on, .. } => match &*on.role {
                "checkbox" | "switch" | "radio" | "slider" | "menuitemcheckbox" => Self::Setting,
                _ if target.in_new_dialog || target.confirms_address => Self::Confirming,
                _ => Self::Other,
            },
            _ => Self::Other,
        }
    }
}

impl Input {
    /// Its control's role and name. Numbers are blanked, so that each row's button is the same control.
    pub fn control(&self) -> String {
        let Some(target) = &self.target else { return String::new() };
        let name: String = target.control.name.chars().filter(|it| !it.is_numeric()).collect();
        format!("{} \"{}\"", target.control.role, name.trim())
    }

    /// Whether `next` answers the confirmation page that this input's link or form has opened.
    fn leads_to(&self, next: &Self) -> bool {
        let (Some(own), Some(answer)) = (&self.target, &next.target) else { return false };
        let address = own.control.href.as_ref().or(own.control.form.as_ref().map(|form| &form.action));
        let both = address.zip(Url::parse(&answer.url).ok());
        answer.confirms_address && both.is_some_and(|(address, page)| is_sent_to(address, &page))
    }

    /// What it types, fills in or pastes.
    pub fn text(&self) -> Option<&str> {
        match self.step.as_ref()? {
            Step::Fill { text, .. } | Step::Type { text, .. } => Some(text),
            Step::Paste { clipboard, .. } => Some(clipboard.text()),
            _ => None,
        }
    }

    /// Whether both are typing into the same field.
    pub(super) fn types_on_from(&self, earlier: &Self) -> bool {
        let [own, other] = [self, earlier].map(|input| {
            let target = input.target.as_ref().filter(|_| input.kind == InputKind::Typing)?;
            Some((input.document, &target.description, &target.row))
        });
        own.is_some() && own == other
    }

    /// Whether `next` sends this input's form again.
    fn is_repeated_by(&self, next: &Self) -> bool {
        let [own, answer] = [self, next].map(|input| input.target.as_ref()?.control.form.as_ref());
        own.zip(answer).is_some_and(|(own, answer)| repeats_form(own, answer))
    }

    /// Whether it may leave something in the page that is saved later.
    pub(super) fn may_change_the_page(&self) -> bool {
        !self.target.as_ref().is_some_and(|target| {
            changes_nothing(&target.control) || target.control.text_entry && self.kind != InputKind::Typing
        })
    }

    /// Its step, unless taking that again would add the same text once more.
    pub fn repeatable_step(&self) -> Option<Step> {
        self.step
            .clone()
            .filter(|step| self.kind != InputKind::Typing || matches!(step, Step::Fill { replace: None, .. }))
    }

    pub fn is_in_terminal(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.control.terminal)
    }

    /// The change that it makes, by itself or through `write`.
    pub fn change(&self, origin: Option<Origin>, write: Option<&Write>) -> Change {
        let edits = matches!(self.kind, InputKind::Typing | InputKind::Setting) && !self.is_in_terminal();
        let effect = self.effect.max(write.and_then(|write| write.suspected_effect));
        Change {
            effect: effect.unwrap_or(if edits { Effect::Edit } else { Effect::Other }),
            origin,
            control: self.control(),
            shape: write.map(|write| write.shape.clone()),
        }
    }
}

/// Why a write may leave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AllowedBy {
    Gate(GateId),
    Allowance(Allowance),
    /// A login that was saved with `--no-ask`.
    Login,
    /// It is a key for a terminal, which runs nothing before Enter.
    Terminal,
    /// The page sent it before any input.
    Page,
    Person,
    TestSite,
}

/// What a deed may send.
#[derive(Clone)]
pub struct Permit {
    pub by: AllowedBy,
    pub effect: Effect,
    /// Only these, if the permit has passed on to further typing.
    shapes: Option<HashSet<String>>,
    expires: Instant,
    /// It is set by a take-over or a stop.
    interruption: Arc<SetOnce<ToolError>>,
}

impl Permit {
    pub fn new(tab: &TabRef, by: AllowedBy, effect: Effect) -> Self {
        let expires = Instant::now() + tab.services.settings.values().approvals.timeout;
        Self { by, effect, shapes: None, expires, interruption: tab.next_interruption() }
    }

    fn is_in_force(&self) -> bool {
        Instant::now() < self.expires && !self.interruption.initialized()
    }

    fn covers(&self, write: &Write, is_message: bool) -> bool {
        let within = |effect: Option<Effect>| effect.is_none_or(|effect| effect <= self.effect);
        let is_allowed = match self.by {
            AllowedBy::Terminal => is_message,
            // No person has seen this deed, so a suspicion is enough to ask.
            AllowedBy::Allowance(_) => within(write.suspected_effect),
            _ => within(write.effect),
        };
        is_allowed && self.shapes.as_ref().is_none_or(|shapes| shapes.contains(&write.shape))
    }
}

#[derive(Default)]
pub struct Deed {
    pub input: Input,
    progress: Mutex<Progress>,
    /// Held while an allowance is spent, so that two requests of one deed spend it once.
    pub(super) spending: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Progress {
    permit: Option<Permit>,
    /// The shapes that have left.
    sent: HashSet<String>,
    /// It has sent a form, or gone to an address that acts.
    has_submitted: bool,
    /// It has caused any other HTTP write.
    has_fetched: bool,
    /// The document that had the input has written, and not only one that it led to.
    wrote_from_its_page: bool,
    is_confirmed: bool,
}

impl Deed {
    pub fn new(input: Input, permit: Option<Permit>) -> Arc<Self> {
        let progress = Mutex::new(Progress { permit, ..Progress::default() });
        Arc::new(Self { input, progress, ..Self::default() })
    }

    pub fn permit(&self) -> Option<Permit> {
        self.progress.lock().permit.clone().filter(Permit::is_in_force)
    }

    pub fn set_permit(&self, permit: Option<Permit>) {
        self.progress.lock().permit = permit;
    }

    /// What allows `write`, if the deed's permit covers it.
    pub fn allowed_by(&self, write: &Write, is_message: bool) -> Option<AllowedBy> {
        self.permit().filter(|permit| permit.covers(write, is_message)).map(|permit| permit.by)
    }

    pub(super) fn wrote_from_its_page(&self) -> bool {
        self.progress.lock().wrote_from_its_page
    }

    pub(super) fn is_confirmed(&self) -> bool {
        self.progress.lock().is_confirmed
    }

    pub(super) fn has_written(&self) -> bool {
        !self.progress.lock().sent.is_empty()
    }

    /// Says whether this is the first of that shape.
    pub(super) fn note_sent(&self, write: &Write, request: &Request) -> bool {
        let mut progress = self.progress.lock();
        progress.wrote_from_its_page |= request.document == self.input.document;
        match &request.kind {
            RequestKind::Message { .. } => {}
            _ if write.may_only_open => {}
            kind if kind.is_document() => progress.has_submitted = true,
            _ => progress.has_fetched = true,
        }
        progress.sent.insert(write.shape.clone())
    }

    /// Whether `next` confirms this deed and so shares its permit, which one input at most may. Never for
    /// a payment, whose confirmation is checked as a deed of its own.
    pub fn confirm_with(&self, next: &Input) -> bool {
        let Some(permit) = self.permit() else { return false };
        let covers = permit.by != AllowedBy::Terminal
            && permit.effect != Effect::Pay
            && next.effect <= Some(permit.effect);
        // A file that has been chosen is often sent by a button of its own.
        let is_choice = |input: &Input| matches!(input.step, Some(Step::Upload { .. }));
        let sends_file = is_choice(&self.input)
            && !is_choice(next)
            && (next.effect == Some(Effect::Upload)
                || next.target.as_ref().is_some_and(|it| affirms(&it.control)));
        // A form may have done the deed already. Only a deletion does no more for being sent again.
        let may_be_sent_again = || permit.effect == Effect::Delete && self.input.is_repeated_by(next);
        let mut progress = self.progress.lock();
        covers
            && (next.kind == InputKind::Confirming || sends_file)
            && (next.document == self.input.document || self.input.leads_to(next))
            && !progress.has_fetched
            && (!progress.has_submitted || may_be_sent_again())
            && !std::mem::replace(&mut progress.is_confirmed, true)
    }

    /// The permit for the autosaves of `next`, if that is more typing into the same field.
    pub(super) fn permit_for_more_typing(&self, next: &Input) -> Option<Permit> {
        let permit = self.permit().filter(|_| next.types_on_from(&self.input))?;
        let shapes = permit.shapes.clone().unwrap_or_else(|| self.progress.lock().sent.clone());
        (permit.effect == Effect::Edit).then_some(Permit { shapes: Some(shapes), ..permit })
    }
}
