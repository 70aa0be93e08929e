//! A person at the tab. What they do passes the tab's queue like an order, and takes control first.
//! No policy judges it, but what they type as a secret is kept from the agent.

use std::collections::BTreeSet;

use actix::prelude::*;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tabherd_config::{ErrorCode, Origin, ToolError};
use tabherd_providers::browser::{Credentials, Direction, Input, Motion, OpenList, Page, PageError};
use tabherd_providers::vault::{LoginInfo, MIN_PASSWORD_CHARS, Saved};
use tokio::sync::oneshot;
use url::Url;

use super::driver::Driver;
use super::vigil::Net;
use super::{Controller, Tab, TabRef};
use crate::framework::{Managed, Undelivered};
use crate::policy::{Action, Verdict};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Manual {
    /// Only takes control, and reopens the page if it was parked.
    Take,
    #[serde(skip)]
    Open(Url),
    Back,
    Forward,
    Reload,
    Answer {
        accept: bool,
        text: Option<String>,
    },
    Copy,
    Input(Input),
}

/// What the person must be given besides the next frame.
#[derive(Debug, Default, Serialize)]
pub struct Echo {
    pub copied: Option<String>,
    pub list: Option<OpenList>,
}

/// A sign-in that the person has made, which they may want to save.
#[derive(Clone)]
pub(super) struct Offer {
    pub site: Origin,
    pub username: String,
    password: SecretString,
}

/// What the sign-in fields held after the person's last input.
#[derive(Default)]
pub(super) struct Typed {
    fields: Vec<Credentials>,
    document: u64,
    /// Many sites ask for it one page before the password.
    username: Option<(Origin, String)>,
}

impl TabRef {
    pub async fn operate(&self, manual: Manual) -> Result<Echo, ToolError> {
        if self.controller() == Controller::Agent {
            if matches!(&manual, Manual::Input(Input::Mouse(pointing)) if pointing.motion == Motion::Move) {
                return Ok(Echo::default());
            }
            self.hand_to(Controller::Person).await?;
        }
        let (done, echo) = oneshot::channel();
        self.actor.tell(Operate { manual, done });
        echo.await.map_err(|_| Undelivered::Interrupted(Tab::KIND))?
    }

    /// Whether a person is working the tab. Holding it is not enough: an agent can bring that about
    /// with a hand-off, and its page would then be free to go anywhere.
    pub(super) fn is_in_hand(&self) -> bool {
        self.controller() != Controller::Agent && self.status().touched
    }

    /// Saves the login on offer for this agent, beside the agents that have it already. The sign-in
    /// may have failed, so a saved password gives way only under `replace`.
    pub async fn save_offer(&self, username: String, replace: bool) -> Result<(LoginInfo, Saved), ToolError> {
        let offer = self.status().offer.clone();
        let Offer { site, password, .. } =
            offer.ok_or_else(|| ErrorCode::NotFound.because("No one has signed in by hand in this tab."))?;
        let info =
            LoginInfo { site, username, agents: BTreeSet::from([self.caller.agent.clone()]), asks: true };
        let saved = self.services.vault.renew(info, password, replace).await?;
        self.discard_offer();
        Ok(saved)
    }

    pub fn discard_offer(&self) {
        self.status().offer = None;
    }
}

struct Operate {
    manual: Manual,
    done: oneshot::Sender<Result<Echo, ToolError>>,
}

impl Message for Operate {
    type Result = ();
}

impl Handler<Operate> for Tab {
    type Result = ();

    fn handle(&mut self, Operate { manual, done }: Operate, ctx: &mut Context<Self>) {
        self.enqueue(ctx, async move |driver| {
            let echo = match driver.operate(manual).await {
                Ok(echo) => Ok(echo),
                Err(PageError::Refused(error)) => Err(error),
                Err(PageError::Waiting | PageError::DocumentGone) => Ok(Echo::default()),
                Err(PageError::Lost(_)) => {
                    Err(ErrorCode::Unresponsive.because("The page has closed or crashed."))
                }
            };
            drop(done.send(echo));
        });
    }
}

impl Driver {
    async fn operate(&mut self, manual: Manual) -> Result<Echo, PageError> {
        // It was given back while this waited.
        if self.tab.controller() == Controller::Agent {
            return Ok(Echo::default());
        }
        self.tab.status().touched = true;
        self.review_gate();
        let elsewhere = if let Manual::Open(url) = &manual { Some(url) } else { None };
        if let Some(url) = elsewhere {
            let origin = Origin::of(url).filter(|_| url.scheme() != "blob");
            if let Verdict::Refuse(refusal) = self.tab.verdict(origin.as_ref(), Action::Navigate).await {
                return Err(refusal.into());
            }
        }
        self.wake(elsewhere).await?;
        let page = &*self.page()?;
        page.cancel_settle();
        self.set_net(Net::Off);
        let mut echo = Echo::default();
        match manual {
            Manual::Take => {}
            Manual::Open(url) => page.navigate(&url).await?,
            Manual::Back => page.traverse(Direction::Back, |_| false).await?,
            Manual::Forward => page.traverse(Direction::Forward, |_| false).await?,
            Manual::Reload => page.reload().await?,
            Manual::Answer { accept, text } => page.answer_dialog(accept, text).await?,
            Manual::Copy => echo.copied = Some(page.selected_text().await),
            Manual::Input(input) => echo.list = self.pass_on(page, &input).await?,
        }
        let refusal = self.live.as_ref().and_then(|live| live.interceptor.state.lock().refusal.take());
        refusal.map_or(Ok(echo), |refusal| Err(refusal.into()))
    }

    async fn pass_on(&mut self, page: &Page, input: &Input) -> Result<Option<OpenList>, PageError> {
        let (leaves_the_field, may_open_a_list) = match input {
            Input::Mouse(pointing) if matches!(pointing.motion, Motion::Move | Motion::Wheel) => {
                return page.dispatch_input(input).await.map(|()| None);
            }
            Input::Mouse(pointing) => (true, pointing.motion == Motion::Up),
            Input::Key(chord) => (chord.ends_with("Enter") || chord.ends_with("Tab"), true),
            Input::Text(_) | Input::Choose(_) => (false, false),
        };
        if leaves_the_field {
            self.guard_secrets().await?;
        }
        page.dispatch_input(input).await?;
        self.tab.stir();
        // After every key, since a page may send itself off at the last digit of a code.
        if !leaves_the_field {
            let (document, fields) = (page.location().document, page.credentials().await);
            if document != self.typed.document {
                self.guard_secrets().await?;
            }
            if !fields.is_empty() {
                (self.typed.fields, self.typed.document) = (fields, document);
            }
        }
        Ok(if may_open_a_list { page.take_open_list().await } else { None })
    }

    /// Sees to a page that has moved on while a person has the tab.
    pub async fn follow_person(&mut self) {
        let Some(page) = self.page().ok().filter(|_| self.tab.status().touched) else { return };
        let guarded = match self.tab.controller() {
            Controller::Agent => self.take_back().await,
            _ if page.location().document != self.typed.document => self.guard_secrets().await,
            _ => Ok(()),
        };
        if let Err(error) = guarded {
            tracing::warn!(reason = error.message, "a sign-in could not be recorded");
        }
    }

    /// The agent has the tab again, and is about to see it.
    pub async fn take_back(&mut self) -> Result<(), ToolError> {
        self.tab.status().touched = false;
        self.guard_secrets().await
    }

    /// Not after each key: every start of a password would be masked too, and tear up ordinary text.
    async fn guard_secrets(&mut self) -> Result<(), ToolError> {
        let (mut signed_in, mut typed) = (Vec::new(), Vec::new());
        for Credentials { origin, username, password, secrets } in std::mem::take(&mut self.typed.fields) {
            let is_long =
                |secret: &&SecretString| secret.expose_secret().chars().count() >= MIN_PASSWORD_CHARS;
            for secret in secrets.iter().filter(is_long) {
                match &origin {
                    Some(site) => typed.push((site.clone(), secret.clone())),
                    None => self.tab.services.scrubber.add(secret),
                }
            }
            let Some(site) = origin else { continue };
            if let Some(username) = username {
                self.typed.username = Some((site.clone(), username));
            }
            if let Some(password) = password.filter(|_| !self.tab.caller.throwaway) {
                let known = self.typed.username.clone().filter(|(typed_at, _)| typed_at.same_site(&site));
                let username = known.map(|(_, username)| username).unwrap_or_default();
                self.tab.status().offer = Some(Offer { site: site.clone(), username, password });
            }
            signed_in.extend((!secrets.is_empty()).then_some(site));
        }
        // All at once, so that each is masked before anything is waited for.
        let masked = typed.iter().map(|(site, secret)| self.tab.services.vault.mask_typed(site, secret));
        for error in futures::future::join_all(masked).await.into_iter().filter_map(Result::err) {
            tracing::warn!(reason = error.message, "a typed secret is masked only until the daemon stops");
        }
        for site in signed_in {
            self.count_as_signed_in(Some(site)).await?;
        }
        Ok(())
    }
}
