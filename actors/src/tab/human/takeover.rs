//! A person's input, which passes the tab's queue like a call. No policy judges it.

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use tabherd_config::ErrorCode;
use tabherd_providers::browser::{Direction, FocusedField, Input, Motion, Page, PageError};
use url::Url;

use super::Credentials;
use crate::tab::TabRef;
use crate::tab::lifecycle::LivePage;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ManualInput {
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
    /// Answers the page's HTTP authentication.
    SignIn {
        username: String,
        password: SecretString,
    },
    /// Answers its file chooser, with each file's name and content. None cancels it.
    #[serde(skip)]
    Files(Vec<(String, Vec<u8>)>),
    Copy,
    Input(Input),
}

/// What the person must be given besides the next frame.
#[derive(Debug, Default, Serialize)]
pub struct ManualResult {
    pub copied: Option<String>,
    #[serde(flatten)]
    pub field: Option<FocusedField>,
}

impl ManualInput {
    /// Moving the pointer over a tab or scrolling it does not take it over.
    pub(crate) fn only_looks(&self) -> bool {
        matches!(self, Self::Input(Input::Mouse(pointing)) if matches!(pointing.motion, Motion::Move | Motion::Wheel))
    }

    pub(crate) fn only_scrolls(&self) -> bool {
        matches!(self, Self::Input(Input::Mouse(pointing)) if pointing.motion == Motion::Wheel)
    }
}

pub async fn perform(
    tab: &TabRef,
    page: &LivePage,
    credentials: &mut Credentials,
    input: ManualInput,
) -> Result<ManualResult, PageError> {
    page.cancel_settle();
    page.interceptor.attribution().depart(page.location().document, None, None);
    let mut result = ManualResult::default();
    let acts = !input.only_looks() && !matches!(input, ManualInput::Take);
    match input {
        ManualInput::Take => {}
        ManualInput::Open(url) => page.navigate(&url).await?,
        ManualInput::Back => page.traverse(Direction::Back, |_| false).await?,
        ManualInput::Forward => page.traverse(Direction::Forward, |_| false).await?,
        ManualInput::Reload => page.reload().await?,
        ManualInput::Answer { accept, text } => page.answer_dialog(accept, text).await?,
        ManualInput::SignIn { username, password } => {
            let not_asked = || ErrorCode::NotFound.because("The page no longer asks for a sign-in.");
            let site = page.auth_origin().ok_or_else(not_asked)?;
            credentials.note_sign_in(site.clone(), username.clone(), password.clone()).await?;
            page.offer_credentials(site, username, password);
            page.reload().await?;
        }
        ManualInput::Files(files) => page.answer_chooser(files).await?,
        ManualInput::Copy => result.copied = Some(page.selected_text().await),
        ManualInput::Input(input) => result.field = send_input(tab, page, credentials, &input).await?,
    }
    acts.then(|| page.note_person_acted());
    page.interceptor.check_navigation()?;
    Ok(result)
}

async fn send_input(
    tab: &TabRef,
    page: &Page,
    credentials: &mut Credentials,
    input: &Input,
) -> Result<Option<FocusedField>, PageError> {
    let (leaves_the_field, may_move_focus) = match input {
        Input::Mouse(pointing) if matches!(pointing.motion, Motion::Move | Motion::Wheel) => {
            return page.dispatch_input(input).await.map(|()| None);
        }
        Input::Mouse(pointing) => (true, pointing.motion == Motion::Up),
        Input::Key(chord) => (chord.ends_with("Enter") || chord.ends_with("Tab"), true),
        Input::Text(_) | Input::Choose(_) | Input::Pick(_) => (false, false),
    };
    if leaves_the_field {
        credentials.mask_typed().await?;
    }
    page.dispatch_input(input).await?;
    tab.notify_changed();
    // After every key, since a page may send itself off at the last digit of a code.
    if !leaves_the_field {
        credentials.read_fields(page).await?;
    }
    Ok(if may_move_focus { Some(page.take_focused_field().await) } else { None })
}
