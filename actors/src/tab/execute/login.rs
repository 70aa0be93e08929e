//! Saved logins, and an agent's scripts. A document gets scripts or a password, never both.

use std::time::SystemTime;

use secrecy::{ExposeSecret, SecretString};
use tabherd_config::{Chord, ErrorCode, Origin, ToolError};
use tabherd_policy::{Action, only_signs_in};
use tabherd_providers::browser::{Aim, Button, InputDelivery, Purpose, Ref, SignInFields, Target};
use tabherd_providers::vault::Login;

use super::steps::StepRunner;
use super::typing::put_text;
use crate::tab::approval::{Halt, Question, Subject};
use crate::tab::human::record_sign_in;
use crate::tab::lifecycle::Given;
use crate::tab::{Step, TabRef};

pub(super) async fn evaluate(step: &mut StepRunner<'_>, script: &str) -> Result<String, Halt> {
    let (page, document) = (step.page, step.page.location().document);
    let subject = Subject::Login { username: String::new(), document };
    step.authorize(Action::RunScript, Question::new(page.origin(), subject, "")).await?;
    page.openers.give(Given::Script, document)?;
    let result = page.evaluate(script, document).await?;
    page.settle().await?;
    Ok(result)
}

/// Gives the step that must follow, if submitting needs a yes of its own.
pub(super) async fn log_in(
    step: &mut StepRunner<'_>,
    username: Option<&str>,
    submit: bool,
) -> Result<Vec<Step>, Halt> {
    let (tab, page) = (step.tab, step.page);
    let document = page.location().document;
    let challenger = page.auth_origin();
    let forms = match challenger.clone() {
        Some(origin) => vec![SignInFields { origin: Some(origin), ..SignInFields::default() }],
        None => page.sign_in_fields().await?,
    };
    let (fields, login) = choose_login(tab, forms, username).await?;
    let Login { info, password, totp } = login;
    let subject = Subject::Login { username: info.username.clone(), document };
    let verb = if submit { "sign in with the saved login of" } else { "use the saved login of" };
    let question = Question::new(Some(info.site.clone()), subject, verb);
    step.authorize(Action::UseLogin { asks: info.asks }, question).await?;
    if !page.emulation().mocks.is_empty() {
        let refusal = "This tab has mocked responses, so it gets no saved password. Sign in first.";
        return Err(ErrorCode::NotAllowed.because(refusal).into());
    }
    page.openers.give(Given::Password, document)?;
    record_sign_in(tab, Some(info.site.clone())).await?;
    if challenger.is_some() {
        page.offer_credentials(info.site, info.username, password);
        page.reload().await?;
        page.settle().await?;
        return Ok(Vec::new());
    }
    let code = totp.map(|totp| totp.code_at(SystemTime::now()));
    if fields.code.is_some() && code.is_none() && fields.password.is_none() {
        let fact = "The page asks for a one-time code, and the saved login has no seed for one";
        return Err(ErrorCode::NeedsHuman.because(format!("{fact}. Use browser_handoff.")).into());
    }
    let username = Some(SecretString::from(info.username));
    let entries = [
        ("user name", fields.username, username),
        ("password", fields.password, Some(password)),
        ("one-time code", fields.code, code),
    ];
    let (mut typed, mut last) = (Vec::new(), None);
    for (what, field, text) in
        entries.into_iter().filter_map(|(what, field, text)| Some((what, field?, text?)))
    {
        let target = page.resolve_ref(field, Purpose::Fill).await?;
        if !stays_on(&target, &info.site) {
            return Err(ErrorCode::NotAllowed
                .because(format!("That form does not go to {}, so it gets no saved login.", info.site))
                .into());
        }
        put_text(page, &target, text.expose_secret()).await?;
        step.call.targets.push(target);
        typed.push(what);
        last = Some(field);
    }
    let typed = typed.join(" and ");
    match last.filter(|_| submit) {
        Some(field) => {
            tab.note(format!("typed the saved {typed}"));
            // A page may send a finished code by itself.
            let has_left = page.location().document != document || page.holds_requests();
            if has_left { Ok(Vec::new()) } else { sign_in(step, field, &info.site).await }
        }
        None => {
            tab.note(format!("typed the saved {typed}; nothing was submitted"));
            Ok(Vec::new())
        }
    }
}

/// Presses the sign-in button, or else Enter in `field`, as part of the login's deed.
async fn sign_in(step: &StepRunner<'_>, field: Ref, site: &Origin) -> Result<Vec<Step>, Halt> {
    let page = step.page;
    // Typing may have brought out the button, or the page may have moved on to its next question.
    let holds_field = |it: &SignInFields| [it.username, it.password, it.code].contains(&Some(field));
    let Some(fields) = page.sign_in_fields().await?.into_iter().find(holds_field) else {
        return Ok(Vec::new());
    };
    let (target, own_step) = match fields.button {
        Some(button) => (page.resolve_ref(button, Purpose::Click).await?, Step::click(Aim::Ref(button))),
        None => {
            (page.resolve_focus(Some(field)).await?, Step::Press { key: Chord::enter(), on: Some(field) })
        }
    };
    if !stays_on(&target, site) || !only_signs_in(&target.control) {
        return Ok(vec![own_step]);
    }
    match fields.button {
        Some(_) => page.click(&target, Button::Left, 1).await?,
        None => page.press(&target, &Chord::enter()).await?,
    }
    if page.settle().await? == Some(InputDelivery::Swallowed) {
        return Ok(vec![own_step]);
    }
    page.check_effect(&target).await?;
    Ok(Vec::new())
}

/// Whether the target is on the login's site, and its form goes there too.
fn stays_on(target: &Target, site: &Origin) -> bool {
    let goes_to = target.control.form.as_ref().and_then(|form| Origin::of_address(&form.action));
    target.origin.as_ref() == Some(site) && goes_to.is_none_or(|origin| origin.same_site(site))
}

/// The first form that has a login, those with a password first: a page may also have a newsletter box.
async fn choose_login(
    tab: &TabRef,
    mut forms: Vec<SignInFields>,
    username: Option<&str>,
) -> Result<(SignInFields, Login), ToolError> {
    forms.sort_by_key(|fields| fields.password.is_none());
    let agent = tab.caller.logins_of.as_ref().unwrap_or(&tab.caller.agent);
    let mut refusal = None;
    for fields in forms {
        let Some(origin) = &fields.origin else { continue };
        match tab.services.vault.find(origin, agent, username).await {
            Ok(login) => return Ok((fields, login)),
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    Err(refusal.unwrap_or_else(|| {
        ErrorCode::NotFound.because("This page shows no sign-in field. Open its sign-in form first.")
    }))
}
