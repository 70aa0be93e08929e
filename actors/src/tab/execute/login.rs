//! Saved logins, and an agent's scripts. A document gets scripts or a password, never both.

use std::time::SystemTime;

use secrecy::{ExposeSecret, SecretString};
use tabherd_config::{ErrorCode, Origin, ToolError};
use tabherd_policy::Action;
use tabherd_providers::browser::{Purpose, SignInFields};
use tabherd_providers::vault::Login;

use super::steps::{StepRunner, put_text};
use crate::tab::TabRef;
use crate::tab::approval::{Halt, Question, Subject};
use crate::tab::human::record_sign_in;
use crate::tab::lifecycle::Given;

pub(super) async fn evaluate(step: &mut StepRunner<'_>, script: &str) -> Result<String, Halt> {
    let (page, document) = (step.page, step.page.location().document);
    let subject = Subject::Login { username: String::new(), document };
    step.authorize(Action::RunScript, Question::new(page.origin(), subject, "")).await?;
    page.openers.give(Given::Script, document)?;
    let result = page.evaluate(script, document).await?;
    page.settle().await?;
    Ok(result)
}

pub(super) async fn log_in(step: &mut StepRunner<'_>, username: Option<&str>) -> Result<(), Halt> {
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
    let question = Question::new(Some(info.site.clone()), subject, "use the saved login of");
    step.authorize(Action::UseLogin { asks: info.asks }, question).await?;
    page.openers.give(Given::Password, document)?;
    record_sign_in(tab, Some(info.site.clone())).await?;
    if challenger.is_some() {
        page.offer_credentials(info.site, info.username, password);
        page.reload().await?;
        page.settle().await?;
        return Ok(());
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
    let mut typed = Vec::new();
    for (what, field, text) in
        entries.into_iter().filter_map(|(what, field, text)| Some((what, field?, text?)))
    {
        let target = page.resolve_ref(field, Purpose::Fill).await?;
        let goes_to = target.control.form.as_ref().and_then(|form| Origin::of_address(&form.action));
        if target.origin.as_ref() != Some(&info.site)
            || goes_to.is_some_and(|origin| !origin.same_site(&info.site))
        {
            return Err(ErrorCode::NotAllowed
                .because(format!("That form does not go to {}, so it gets no saved login.", info.site))
                .into());
        }
        put_text(page, &target, text.expose_secret()).await?;
        typed.push(what);
    }
    tab.note(format!("typed the saved {}; nothing was submitted", typed.join(" and ")));
    Ok(())
}

/// The first form that has a login, those with a password first: a page may also have a newsletter box.
async fn choose_login(
    tab: &TabRef,
    mut forms: Vec<SignInFields>,
    username: Option<&str>,
) -> Result<(SignInFields, Login), ToolError> {
    forms.sort_by_key(|fields| fields.password.is_none());
    let mut refusal = None;
    for fields in forms {
        let Some(origin) = &fields.origin else { continue };
        match tab.services.vault.find(origin, &tab.caller.agent, username).await {
            Ok(login) => return Ok((fields, login)),
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    Err(refusal.unwrap_or_else(|| {
        ErrorCode::NotFound.because("This page shows no sign-in field. Open its sign-in form first.")
    }))
}
