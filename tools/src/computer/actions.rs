//! The desktop actions. Each reads the control again, checks the policy, asks if need be, acts once, and
//! shows what changed.

use std::sync::Arc;
use std::time::Duration;

use tabherd_actors::allowance::Change;
use tabherd_actors::gate::ApprovalRequest;
use tabherd_actors::services::desktop::{Session, targets_in};
use tabherd_config::text::exact;
use tabherd_config::{ErrorCode, ToolError};
use tabherd_policy::Verdict;
use tabherd_policy::desktop::{Target, addresses_the_console, judge};
use tabherd_protocol::desktop::{Ability, Act, Node, Window};
use tabherd_protocol::{Header, Reply, ViewKind};
use tabherd_providers::desktop::DesktopError;
use tokio::time::{Instant, sleep};

use super::inspection::{console_error, front, page};
use super::{Action, Arguments, DesktopCall};
use crate::arguments::invalid;

const MAX_TEXT_BYTES: usize = 100_000;
/// The limit on text that needs approval, since the person must be shown all of it.
const MAX_APPROVAL_TEXT_BYTES: usize = 10_000;
const MAX_SHOWN_FIELDS: usize = 20;
const MAX_LISTED_OPTIONS: usize = 30;
/// How often a window is read while it settles. Apps redraw, and open their dialogs, a few frames after an
/// action.
const SETTLE_INTERVAL: Duration = Duration::from_millis(120);
const SETTLE_TIMEOUT: Duration = Duration::from_millis(1500);

/// The action that a person approves. If any of it changes, the approval is void.
#[derive(PartialEq)]
struct ApprovedAction {
    target: Target,
    act: Act,
    /// What is typed, ticked and selected in the window.
    form: Vec<[String; 2]>,
}

fn stale() -> ToolError {
    ErrorCode::StaleRef.because("That control is gone, or is no longer what you saw. Inspect again.")
}

fn is_on(node: &Node) -> bool {
    ["checked", "pressed", "expanded"].iter().any(|state| node.is(state))
}

fn form(root: &Node) -> Vec<[String; 2]> {
    let field = |node: &Node| {
        let label = [&node.name, &node.hint, &node.role].into_iter().find(|words| !words.is_empty())?.clone();
        match &*node.role {
            _ if node.is_secret() || node.is("readonly") => None,
            "textbox" | "searchbox" | "combobox" | "spinbutton" if !node.value.is_empty() => {
                Some([label, node.value.clone()])
            }
            "checkbox" | "radio" | "switch" if node.is("checked") => Some([label, "checked".to_owned()]),
            "cell" | "listitem" | "treeitem" | "row" if node.is("selected") || node.is("checked") => {
                let words = node.all().flat_map(|inner| [&*inner.name, &*inner.value]);
                let words = words.filter(|words| !words.is_empty()).collect::<Vec<_>>().join(" ");
                Some(["selected".to_owned(), if words.is_empty() { node.id.clone() } else { words }])
            }
            _ => None,
        }
    };
    root.all().filter_map(field).collect()
}

impl DesktopCall {
    fn aim(&self, arguments: &Arguments) -> Result<(Arc<Session>, Target), ToolError> {
        let given =
            arguments.target.as_deref().ok_or_else(|| invalid("Give `ref`: inspect the window first."))?;
        let number = given.trim().strip_prefix('e').and_then(|digits| digits.parse().ok());
        let number = number.ok_or_else(|| invalid("`ref` must be one from inspect, such as e7."))?;
        let found = self.apps.held_by(&self.context.caller).into_iter().find_map(|session| {
            let target = session.snapshot.lock().target(number)?;
            Some((session.app.clone(), target))
        });
        let (app, target) = found.ok_or_else(stale)?;
        Ok((self.apps.session(&self.context.caller, &app)?.ok_or_else(stale)?, target))
    }

    pub(super) async fn act(&self, arguments: &Arguments) -> Result<Reply, ToolError> {
        let (session, aimed) = self.aim(arguments)?;
        let (app, _turn) = (&session.app, session.turn.lock().await);
        let windows = self.apps.desktop.windows(&app.id).await.map_err(|fault| self.explain(fault))?;
        let window = windows.iter().find(|window| window.id == aimed.window).ok_or_else(stale)?;
        if let Some(dialog) = front(&windows).filter(|front| front.modal && front.id != window.id) {
            let fact = format!("It is covered by the dialog \"{}\"", self.clean(&dialog.title));
            return Err(
                ErrorCode::Obscured.because(format!("{fact}. Inspect the app, and answer that first."))
            );
        }
        let root = self.read(app, window).await?;
        let is_guarded = self.guards(&session, &root);
        let targets = targets_in(&window.id, &root);
        let (_, node) = targets.iter().find(|(target, _)| *target == aimed).ok_or_else(stale)?;
        let (chosen, act) = self.resolve(arguments, node, &targets, is_guarded)?;
        let (target, node) =
            targets.iter().find(|(_, node)| std::ptr::eq(*node, chosen)).ok_or_else(stale)?;

        let verdict = judge(target, node, &act, self.context.caller.grants.ask_always);
        if let Verdict::Refuse(refusal) = verdict {
            return Err(refusal);
        }
        if verdict != Verdict::Allow || is_guarded || self.context.allowed::<ApprovedAction>().is_some() {
            let action = ApprovedAction { target: target.clone(), act: act.clone(), form: form(&root) };
            self.confirm(&session, window, node, action, is_guarded).await?;
        }
        if act != Act::Toggle || arguments.checked != Some(is_on(node)) {
            self.apps.desktop.act(&app.id, &node.id, &act).await.map_err(|fault| match fault {
                DesktopError::Silent(_) => ErrorCode::OutcomeUnknown.because(format!(
                    "{} It may have been done, so look before you repeat it.",
                    self.explain(fault).message
                )),
                fault => self.explain(fault),
            })?;
        }
        let (mut reply, after) = self.settle_and_read(&session, window, &windows, is_guarded).await;
        let now = after.iter().flat_map(Node::all).find(|now| now.id == node.id);
        if let (Act::Fill { text }, Some(now)) = (&act, now)
            && was_dropped(text, &node.value, &now.value)
        {
            reply.error =
                Some(invalid("The field dropped or cut that text. Inspect it to see what it holds."));
        }
        Ok(reply)
    }

    /// Chooses the node and what to do to it. Models say `press` for any click, so the plain meaning is taken.
    fn resolve<'n>(
        &self,
        arguments: &Arguments,
        node: &'n Node,
        targets: &[(Target, &'n Node)],
        is_guarded: bool,
    ) -> Result<(&'n Node, Act), ToolError> {
        let can = |ability| node.can.contains(&ability);
        let wanted = arguments.text.as_deref().filter(|text| !text.is_empty());
        let (chosen, act) = match arguments.action {
            Action::Fill => {
                let text = arguments.text.clone().ok_or_else(|| invalid("fill needs `text`."))?;
                if text.len() > MAX_TEXT_BYTES {
                    return Err(invalid(format!("`text` has at most {MAX_TEXT_BYTES} bytes.")));
                }
                if addresses_the_console(&text, |origin| self.context.address().is_own(origin)) {
                    return Err(console_error());
                }
                if node.is("readonly") {
                    return Err(ErrorCode::Disabled.because("That field is read-only."));
                }
                (node, (can(Ability::Fill) || node.is_secret()).then_some(Act::Fill { text }))
            }
            Action::Select if wanted.is_some() && !can(Ability::Select) && !node.children.is_empty() => {
                (self.option(node, targets, wanted.unwrap_or_default(), is_guarded)?, Some(Act::Select))
            }
            Action::Press if can(Ability::Press) => (node, Some(Act::Press)),
            Action::Press | Action::Toggle if can(Ability::Toggle) => (node, Some(Act::Toggle)),
            Action::Press | Action::Select if can(Ability::Select) => (node, Some(Act::Select)),
            Action::Select if can(Ability::Toggle) && node.role.ends_with("radio") => {
                (node, Some(Act::Toggle))
            }
            _ => (node, None),
        };
        if node.is("disabled") || chosen.is("disabled") {
            return Err(ErrorCode::Disabled.because("That control is disabled."));
        }
        let mut abilities: Vec<_> =
            node.can.iter().map(|ability| format!("{ability:?}").to_lowercase()).collect();
        abilities
            .extend((node.role == "combobox").then(|| "select, with an option's name as `text`".to_owned()));
        let unsupported = format!(
            "That would need the pointer or the keyboard, which Tabherd never uses. This control takes: {}.",
            if abilities.is_empty() { "nothing".to_owned() } else { abilities.join(", ") }
        );
        Ok((chosen, act.ok_or_else(|| ErrorCode::Unsupported.because(unsupported))?))
    }

    fn option<'n>(
        &self,
        list: &'n Node,
        targets: &[(Target, &'n Node)],
        wanted: &str,
        is_guarded: bool,
    ) -> Result<&'n Node, ToolError> {
        let inside: std::collections::HashSet<_> = list.all().map(|node| &node.id).collect();
        let is_option = |node: &Node| node.can.contains(&Ability::Select) && inside.contains(&node.id);
        let options = || targets.iter().filter(|(_, node)| is_option(node));
        let exact = options().find(|(target, _)| target.name == wanted);
        let loose =
            || options().find(|(target, _)| target.name.to_lowercase() == wanted.trim().to_lowercase());
        exact.or_else(loose).map(|(_, node)| *node).ok_or_else(|| match is_guarded {
            true => invalid("It has no such option."),
            false => {
                let names = options().take(MAX_LISTED_OPTIONS).map(|(target, _)| self.clean(&target.name));
                invalid(format!("It has no such option. It has: {}.", names.collect::<Vec<_>>().join(", ")))
            }
        })
    }

    async fn confirm(
        &self,
        session: &Session,
        window: &Window,
        node: &Node,
        action: ApprovedAction,
        is_guarded: bool,
    ) -> Result<(), ToolError> {
        let shown = |text: &str| self.context.scrubber.unscoped().excerpt(text, 500);
        let (Target { role, name, context, .. }, mut values) = (&action.target, Vec::new());
        let verb = match &action.act {
            Act::Press if role.ends_with("box") => "submit",
            Act::Press => "press",
            Act::Select => "select",
            Act::Toggle if is_on(node) => "switch off",
            Act::Toggle => "switch on",
            Act::Fill { text } if exact(text).len() > MAX_APPROVAL_TEXT_BYTES => {
                return Err(invalid(format!(
                    "A person must read this `text`: give at most {MAX_APPROVAL_TEXT_BYTES} bytes."
                )));
            }
            Act::Fill { text } => {
                values.push(["text".to_owned(), exact(text).into_owned()]);
                "fill"
            }
        };
        values.extend((!context.is_empty()).then(|| ["at".to_owned(), shown(context)]));
        // The agent reads the question too, and has no leave yet to read such an app again.
        if !is_guarded {
            values.push(["window".to_owned(), shown(&window.title)]);
            values.extend(
                action.form.iter().take(MAX_SHOWN_FIELDS).map(|pair| pair.each_ref().map(|it| shown(it))),
            );
            let more = action.form.len().saturating_sub(MAX_SHOWN_FIELDS);
            values.extend((more > 0).then(|| ["more fields".to_owned(), more.to_string()]));
        }
        let (name, app) = (self.clean(if name.is_empty() { &node.hint } else { name }), &session.app);
        let words = format!("{verb} {} \"{name}\" in \"{}\"", self.clean(role), self.clean(&app.name));
        let question =
            ApprovalRequest { change: Some(Change::unique()), ..self.question(app, words, values) };
        self.context.confirm(question, action).await
    }

    /// Waits for the app to settle, and gives the reply and the window's tree. The action was done, so
    /// nothing here is an error.
    async fn settle_and_read(
        &self,
        session: &Session,
        acted_in: &Window,
        before: &[Window],
        was_guarded: bool,
    ) -> (Reply, Option<Node>) {
        let app = &session.app;
        let unread = |why: &str| {
            (Reply::new([self.app_header(app), Header::note(format!("it was done. {why}"))]), None)
        };
        let (until, mut last) = (Instant::now() + SETTLE_TIMEOUT, None);
        let (windows, window, root) = loop {
            sleep(SETTLE_INTERVAL).await;
            let windows = match self.apps.desktop.windows(&app.id).await {
                Err(DesktopError::Gone) => return unread("The app has closed."),
                // An app that exits leaves the last question unanswered.
                Err(_) if Instant::now() < until => continue,
                Err(fault) => return unread(&self.explain(fault).message),
                Ok(windows) => windows,
            };
            let opened = windows.iter().rfind(|window| before.iter().all(|old| old.id != window.id));
            let same = || windows.iter().find(|window| window.id == acted_in.id);
            let Some(window) = opened.or_else(same).or_else(|| front(&windows)).cloned() else {
                return unread("The app has no window open.");
            };
            let seen = match self.read(app, &window).await {
                Err(gone) if gone.code == ErrorCode::StaleRef && Instant::now() < until => continue,
                Err(error) => return unread(&error.message),
                Ok(root) => (windows, window, root),
            };
            if last.as_ref() == Some(&seen) || Instant::now() > until {
                break seen;
            }
            last = Some(seen);
        };
        if self.guards(session, &root) && !was_guarded {
            return unread("The app now shows a terminal. Inspect it, which asks.");
        }
        let (mut headers, scrubber) =
            (self.headers(app, &window, &windows), &self.context.scrubber.unscoped());
        let mut snapshot = session.snapshot.lock();
        snapshot.keep_only(&windows);
        let kind = if window.id == acted_in.id {
            match snapshot.show_changes(&window.id, &root, scrubber) {
                0 if snapshot.listing.1.is_empty() => {
                    headers.push(Header::note("nothing in the window has changed"))
                }
                0 => {}
                lines => headers.push(Header::Gone { lines, refs: Vec::new() }),
            }
            ViewKind::Changes
        } else {
            snapshot.show(&window.id, &root, scrubber);
            ViewKind::Page
        };
        (page(headers, Some(kind), &snapshot.listing, 0), Some(root))
    }
}

/// Whether a field dropped or cut its text. Reformatting it does not count.
fn was_dropped(given: &str, before: &str, after: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let same_number = matches!((given.trim().parse::<f64>(), after.parse::<f64>()), (Ok(a), Ok(b)) if a == b);
    let (given, kept) = (plain(given), plain(after));
    !same_number && given != kept && (after == before || given.starts_with(&kept))
}
