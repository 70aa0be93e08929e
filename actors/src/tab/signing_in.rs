//! Saved logins, hand-offs and an agent's scripts. A document gets scripts or a password, never both.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tabherd_config::{ErrorCode, Origin, ToolError};
use tabherd_providers::browser::{Page, Purpose, SignInFields};
use tabherd_providers::vault::Login;

use super::asking::{Question, Subject};
use super::call_state::CallState;
use super::driver::{Driver, Halt};
use crate::policy::{Action, GateKind};
use crate::profile::TrustScope;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Given {
    Script,
    Password,
}

/// A tab and its popups, whose scripts can reach into each other.
#[derive(Default)]
pub(crate) struct Family {
    pub(super) has_popups: AtomicBool,
    /// What was last given, and to which document.
    given: Mutex<Option<(Given, u64)>>,
}

impl Family {
    fn give(&self, what: Given, document: u64) -> Result<(), ToolError> {
        let mut given = self.given.lock();
        let shared = self.has_popups.load(Ordering::Relaxed);
        if given.is_some_and(|(before, to)| before != what && (to == document || shared)) {
            let fact = match what {
                Given::Script => "This page has been given a saved password, so no script may run in it",
                Given::Password => {
                    "A script of this agent has run in this page, so it gets no saved password"
                }
            };
            let way = if shared { "Open it in a new tab" } else { "Load it again" };
            return Err(ErrorCode::NotAllowed.because(format!("{fact}. {way} first.")));
        }
        *given = Some((what, document));
        Ok(())
    }
}

impl Driver {
    pub async fn evaluate(&mut self, state: &CallState, page: &Page, script: &str) -> Result<String, Halt> {
        let place = page.location();
        let subject = Subject::Login { username: String::new(), document: place.document };
        self.clear(state, page.origin().as_ref(), Action::RunScript, subject, "").await?;
        self.family.give(Given::Script, place.document)?;
        let result = page.evaluate(script, place.document).await?;
        self.settle(page).await?;
        Ok(result)
    }

    pub async fn log_in(
        &mut self,
        state: &CallState,
        page: &Page,
        username: Option<&str>,
    ) -> Result<(), Halt> {
        let document = page.location().document;
        let auth_origin = page.auth_origin();
        let forms = match auth_origin.clone() {
            Some(origin) => vec![SignInFields { origin: Some(origin), ..SignInFields::default() }],
            None => page.sign_in_fields().await?,
        };
        let (fields, login) = self.choose_login(forms, username).await?;
        let Login { info, password, totp } = login;
        let subject = Subject::Login { username: info.username.clone(), document };
        self.clear(
            state,
            Some(&info.site),
            Action::UseLogin { asks: info.asks },
            subject,
            "use the saved login of",
        )
        .await?;
        self.family.give(Given::Password, document)?;
        self.count_as_signed_in(Some(info.site.clone())).await?;
        if auth_origin.is_some() {
            page.offer_credentials(info.site, info.username, password);
            page.reload().await?;
            self.settle(page).await?;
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
            self.put_text(page, &target, text.expose_secret()).await?;
            typed.push(what);
        }
        self.tab.note(format!("typed the saved {}; nothing was submitted", typed.join(" and ")));
        Ok(())
    }

    /// The first form that has a login, those with a password first: a page may also have a newsletter box.
    async fn choose_login(
        &self,
        mut forms: Vec<SignInFields>,
        username: Option<&str>,
    ) -> Result<(SignInFields, Login), ToolError> {
        forms.sort_by_key(|fields| fields.password.is_none());
        let mut refusal = None;
        for fields in forms {
            let Some(origin) = &fields.origin else { continue };
            match self.tab.services.vault.find(origin, &self.tab.caller.agent, username).await {
                Ok(login) => return Ok((fields, login)),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        Err(refusal.unwrap_or_else(|| {
            ErrorCode::NotFound.because("This page shows no sign-in field. Open its sign-in form first.")
        }))
    }

    pub async fn hand_off(&mut self, page: &Page, reason: &str) -> Result<(), Halt> {
        let question = Question {
            kind: GateKind::Handoff,
            origin: page.origin(),
            subject: Subject::HandOff,
            verb: reason.to_owned(),
        };
        Err(Halt::Ask(Box::new(question)))
    }

    /// From now on no page may lead the agent there unasked.
    pub async fn count_as_signed_in(&self, origin: Option<Origin>) -> Result<(), ToolError> {
        let agent = TrustScope::agent(&self.tab.caller.agent);
        self.tab.services.trust.change(&agent, |trust| trust.signed_in.extend(origin)).await?;
        Ok(())
    }
}
