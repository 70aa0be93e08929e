//! The tools that act on a page. Each is an `Action`: arguments that turn into steps, so that a batch can use
//! them too.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tabherd_actors::tab::{Condition, Step};
use tabherd_config::{Capability, Chord, ToolError};

use super::pointer::{Click, Drag, Hover};
use super::{CommonArgs, optional_ref};
use crate::Tool;
use crate::arguments::{Reason, invalid, wait_time};

const DEFAULT_WAIT: Duration = Duration::from_secs(10);
const MAX_TEXT_BYTES: usize = 200_000;

pub(super) trait Action: DeserializeOwned + JsonSchema + Send + 'static {
    fn steps(self) -> Result<Vec<Step>, ToolError>;
}

#[derive(Deserialize, JsonSchema)]
struct ActionArgs<A> {
    #[serde(flatten)]
    action: A,
    #[serde(flatten)]
    common: CommonArgs,
    #[serde(flatten)]
    _reason: Reason,
}

pub(super) fn tool<A: Action>(name: &'static str, description: &'static str) -> Tool {
    Tool::new(
        name,
        Capability::Browser,
        description,
        |context, ActionArgs::<A> { action, common, .. }| async move {
            common.act(context, action.steps()?).await
        },
    )
}

pub(super) fn tools() -> [Tool; 10] {
    [
        tool::<Click>(
            "browser_click",
            "Click `ref`, or `at` x,y from its corner or the viewport's. `modifiers`: held keys.",
        ),
        tool::<Fill>(
            "browser_fill",
            "Set a field's text, or only its passage `replace`. ISO dates, sliders by number. `submit` adds Enter.",
        ),
        tool::<Type>("browser_type", "Type at the caret, also into a canvas or terminal."),
        tool::<Select>("browser_select", "Open a list or combobox and choose by label or value."),
        tool::<Press>("browser_press", "Press a key, such as Enter or Control+a."),
        tool::<Hover>("browser_hover", "Move the pointer to `ref` or `at`.").additive(),
        tool::<Scroll>(
            "browser_scroll",
            "Scroll the page or `ref`, to load more. Clicks scroll by themselves.",
        )
        .additive(),
        tool::<Drag>("browser_drag", "Drag `ref` onto the ref `to`. `at`, `to_at`: x,y from their corners."),
        tool::<Wait>(
            "browser_wait",
            "Wait until `text` shows, `text_gone` has gone, or the address holds `url`.",
        )
        .read_only(),
        tool::<Answer>("browser_dialog", "Answer a confirm or prompt dialog."),
    ]
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Fill {
    r#ref: String,
    text: String,
    replace: Option<String>,
    submit: Option<bool>,
}

pub(super) fn checked_text(text: String) -> Result<String, ToolError> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(invalid(format!("`text` is over {MAX_TEXT_BYTES} bytes.")));
    }
    Ok(text.replace("\r\n", "\n"))
}

impl Action for Fill {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        let replace = self.replace.map(|passage| passage.replace("\r\n", "\n"));
        let mut steps =
            vec![Step::Fill { field: self.r#ref.parse()?, text: checked_text(self.text)?, replace }];
        steps.extend((self.submit == Some(true)).then(|| Step::Press { key: Chord::enter(), on: None }));
        Ok(steps)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Type {
    text: String,
    r#ref: Option<String>,
}

impl Action for Type {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        if self.text.is_empty() {
            return Err(invalid("`text` is empty. To empty a field, use browser_fill."));
        }
        Ok(vec![Step::Type { text: checked_text(self.text)?, into: optional_ref(self.r#ref.as_deref())? }])
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Select {
    r#ref: String,
    values: Vec<String>,
}

impl Action for Select {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        Ok(vec![Step::Select { list: self.r#ref.parse()?, values: self.values }])
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Press {
    key: String,
    r#ref: Option<String>,
}

impl Action for Press {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        Ok(vec![Step::Press { key: self.key.parse()?, on: optional_ref(self.r#ref.as_deref())? }])
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Up,
    Down,
    Left,
    Right,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Scroll {
    direction: Direction,
    r#ref: Option<String>,
    /// Pixels. Default: one screen.
    amount: Option<u32>,
}

impl Action for Scroll {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        let axis = match self.direction {
            Direction::Up => (0, -1),
            Direction::Down => (0, 1),
            Direction::Left => (-1, 0),
            Direction::Right => (1, 0),
        };
        let amount = self.amount.filter(|&amount| amount > 0);
        Ok(vec![Step::Scroll { within: optional_ref(self.r#ref.as_deref())?, axis, amount }])
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Wait {
    text: Option<String>,
    text_gone: Option<String>,
    url: Option<String>,
    /// Default 10000.
    timeout_ms: Option<u64>,
}

impl Action for Wait {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let until =
            Condition { text: given(self.text), text_gone: given(self.text_gone), url: given(self.url) };
        if until == Condition::default() && self.timeout_ms.is_none() {
            return Err(invalid("Give `text`, `text_gone` or `url`, or `timeout_ms` alone to pause."));
        }
        Ok(vec![Step::Wait { until, at_most: wait_time(self.timeout_ms, DEFAULT_WAIT) }])
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Answer {
    accept: bool,
    /// For a prompt.
    text: Option<String>,
}

impl Action for Answer {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        Ok(vec![Step::Answer { accept: self.accept, text: self.text }])
    }
}
