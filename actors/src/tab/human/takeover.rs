//! A person's input, which passes the tab's queue like a call. No policy judges it.

use serde::{Deserialize, Serialize};
use tabherd_providers::browser::{Direction, Input, Motion, OpenList, Page, PageError};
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
    Copy,
    Input(Input),
}

/// What the person must be given besides the next frame.
#[derive(Debug, Default, Serialize)]
pub struct ManualResult {
    pub copied: Option<String>,
    pub list: Option<OpenList>,
}

impl ManualInput {
    /// Moving the pointer over a tab does not take it over.
    pub(crate) fn only_hovers(&self) -> bool {
        matches!(self, Self::Input(Input::Mouse(pointing)) if pointing.motion == Motion::Move)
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
    let acts = !input.only_hovers() && !matches!(input, ManualInput::Take);
    match input {
        ManualInput::Take => {}
        ManualInput::Open(url) => page.navigate(&url).await?,
        ManualInput::Back => page.traverse(Direction::Back, |_| false).await?,
        ManualInput::Forward => page.traverse(Direction::Forward, |_| false).await?,
        ManualInput::Reload => page.reload().await?,
        ManualInput::Answer { accept, text } => page.answer_dialog(accept, text).await?,
        ManualInput::Copy => result.copied = Some(page.selected_text().await),
        ManualInput::Input(input) => result.list = send_input(tab, page, credentials, &input).await?,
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
) -> Result<Option<OpenList>, PageError> {
    let (leaves_the_field, may_open_a_list) = match input {
        Input::Mouse(pointing) if matches!(pointing.motion, Motion::Move | Motion::Wheel) => {
            return page.dispatch_input(input).await.map(|()| None);
        }
        Input::Mouse(pointing) => (true, pointing.motion == Motion::Up),
        Input::Key(chord) => (chord.ends_with("Enter") || chord.ends_with("Tab"), true),
        Input::Text(_) | Input::Choose(_) => (false, false),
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
    Ok(if may_open_a_list { page.take_open_list().await } else { None })
}
