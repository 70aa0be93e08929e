//! Takeover: forwards a person's mouse and keyboard, and reads what the screencast cannot show.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType as Mouse, MouseButton,
};
use futures::future::join_all;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tabherd_config::Origin;
use tokio::time::{Instant, sleep};

use crate::browser::page::State;
use crate::browser::page::frames::DocumentId;
use crate::browser::{Page, PageError, PageResult};

/// How long a busy page has to answer. Without its answer, the end of a password would be neither masked nor saved.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);
/// How long a frame has once its next document is being fetched. The browser may then hold the call until that comes.
const LEAVING_TIMEOUT: Duration = Duration::from_millis(400);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Motion {
    Move,
    Down,
    Up,
    Wheel,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Mouse(MouseInput),
    /// A chord, such as `Control+a`.
    Key(String),
    /// What was pasted, or came from an input method.
    Text(String),
    /// The index of an option in the [`OpenList`].
    Choose(u32),
    /// The value for the [`OpenPicker`].
    Pick(String),
}

/// In pixels of the screen. The buttons are numbered as in the DOM's `MouseEvent`.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct MouseInput {
    pub motion: Motion,
    x: f64,
    y: f64,
    #[serde(default)]
    button: u8,
    #[serde(default)]
    buttons: u8,
    #[serde(default)]
    clicks: u8,
    /// The sum of Alt 1, Control 2, Meta 4 and Shift 8.
    #[serde(default)]
    modifiers: u8,
    #[serde(default)]
    delta: [f64; 2],
}

impl From<MouseInput> for DispatchMouseEventParams {
    fn from(MouseInput { motion, x, y, button, buttons, clicks, modifiers, delta }: MouseInput) -> Self {
        let (kind, button) = match (motion, button) {
            (Motion::Wheel, _) => (Mouse::MouseWheel, None),
            (Motion::Move, _) => (Mouse::MouseMoved, (buttons & 1 == 1).then_some(0)),
            (Motion::Down, button) => (Mouse::MousePressed, Some(button)),
            (Motion::Up, button) => (Mouse::MouseReleased, Some(button)),
        };
        let wheel = (motion == Motion::Wheel).then_some(delta);
        Self {
            button: Some(match button {
                Some(0) => MouseButton::Left,
                Some(1) => MouseButton::Middle,
                Some(2) => MouseButton::Right,
                _ => MouseButton::None,
            }),
            buttons: Some(buttons.into()),
            click_count: Some(clicks.into()),
            modifiers: Some(modifiers.into()),
            delta_x: wheel.map(|[x, _]| x),
            delta_y: wheel.map(|[_, y]| y),
            ..Self::new(kind, x, y)
        }
    }
}

/// What the sign-in fields of one frame hold.
#[derive(Deserialize)]
pub struct Credentials {
    #[serde(skip)]
    pub origin: Option<Origin>,
    pub username: Option<String>,
    pub password: Option<SecretString>,
    /// The values of all its secret fields, the password among them.
    pub secrets: Vec<SecretString>,
}

/// What the console must do for the field that has the focus. The browser draws its popup outside the page, so no frame
/// shows that.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FocusedField {
    pub list: Option<OpenList>,
    pub picker: Option<OpenPicker>,
    /// The `inputmode` for a phone's keyboard, if it takes text.
    pub keyboard: Option<String>,
}

/// The attributes of a date, time or colour field.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenPicker {
    pub r#type: String,
    pub value: String,
    pub min: String,
    pub max: String,
    pub step: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OpenList {
    pub options: Vec<ListOption>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListOption {
    pub label: String,
    pub selected: bool,
    pub disabled: bool,
}

impl Page {
    /// Sends a person's input to the page. It is no failure if that opens a dialog.
    pub async fn dispatch_input(&self, input: &Input) -> PageResult<()> {
        let sent = match input {
            Input::Mouse(pointing) => {
                let zoom = self.zoom_out().await.unwrap_or(1.0);
                let on_page = MouseInput { x: pointing.x / zoom, y: pointing.y / zoom, ..*pointing };
                let sent = self.0.session.send(DispatchMouseEventParams::from(on_page));
                self.0.until_input_taken(sent).await
            }
            Input::Key(chord) => self.send_key(&chord.parse()?).await,
            Input::Text(text) => self.insert(text).await,
            Input::Choose(index) => {
                self.ask_each_frame::<()>("chooseInFocusedList", json!({ "index": index })).await;
                Ok(())
            }
            Input::Pick(value) => {
                self.ask_each_frame::<()>("pickInFocusedField", json!({ "value": value })).await;
                Ok(())
            }
        };
        if sent == Err(PageError::Waiting) { Ok(()) } else { sent }
    }

    pub async fn credentials(&self) -> Vec<Credentials> {
        let held = self.ask_each_frame::<Credentials>("heldCredentials", json!({})).await.into_iter();
        held.map(|(document, held)| Credentials { origin: self.origin_and_url(document).0, ..held }).collect()
    }

    /// Reads the focused field, and closes its popup, which would swallow the next click.
    pub async fn take_focused_field(&self) -> FocusedField {
        let fields = self.ask_each_frame::<FocusedField>("takeFocusedField", json!({})).await.into_iter();
        fields
            .map(|(_, field)| field)
            .max_by_key(|field| field.list.is_some() || field.picker.is_some())
            .unwrap_or_default()
    }

    /// The selected text, which is empty in a secret field.
    pub async fn selected_text(&self) -> String {
        let selections = self.ask_each_frame::<String>("selectedText", json!({})).await;
        selections.into_iter().map(|(_, text)| text).find(|text| !text.is_empty()).unwrap_or_default()
    }

    /// Calls a script method in every frame, and gives the answers that are not null.
    async fn ask_each_frame<R: DeserializeOwned>(
        &self,
        method: &str,
        request: Value,
    ) -> Vec<(DocumentId, R)> {
        self.ask_each_frame_within(ANSWER_TIMEOUT, method, request).await
    }

    pub(crate) async fn ask_each_frame_within<R: DeserializeOwned>(
        &self,
        limit: Duration,
        method: &str,
        request: Value,
    ) -> Vec<(DocumentId, R)> {
        let asked = self.answering_documents().into_iter().map(|document| {
            let answer = self.0.call::<Option<R>>(document, method, request.clone());
            let is_leaving = move |state: &State| state.frames.holding(document)?.is_fetching().then_some(());
            let given_up = async move {
                if let Ok(Some(())) = self.0.until(Instant::now() + limit, is_leaving).await {
                    sleep(LEAVING_TIMEOUT).await;
                }
            };
            async move {
                tokio::select! {
                    biased;
                    answer = answer => Some((document, answer.ok()??)),
                    () = given_up => None,
                }
            }
        });
        join_all(asked).await.into_iter().flatten().collect()
    }
}
