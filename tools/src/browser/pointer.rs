//! The arguments of the tools that use the pointer: click, hover and drag.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::tab::Step;
use tabherd_config::{Modifiers, ToolError};
use tabherd_providers::browser::{Aim, Button, Point};

use super::actions::Action;
use super::optional_ref;
use crate::arguments::invalid;

/// Reads the argument `name` as `x,y`.
pub(super) fn point(written: &str, name: &str) -> Result<Point, ToolError> {
    let number = |text: &str| text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    let parts = written.trim_matches(|c: char| "()[] ".contains(c)).split_once(',');
    let point = parts.and_then(|(x, y)| Some(Point { x: number(x)?, y: number(y)? }));
    point.ok_or_else(|| invalid(format!("`{name}` must be x,y, such as 450,300.")))
}

/// `names` are those of the two arguments.
fn aim(reference: Option<&str>, at: Option<&str>, names: [&str; 2]) -> Result<Aim, ToolError> {
    let [ref_name, at_name] = names;
    match (optional_ref(reference)?, at) {
        (within, Some(at)) => Ok(Aim::Offset(within, point(at, at_name)?)),
        (Some(reference), None) => Ok(Aim::Ref(reference)),
        (None, None) => {
            Err(invalid(format!("The argument `{ref_name}` is missing. Give it, or a point as `{at_name}`.")))
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Pointer {
    r#ref: Option<String>,
    at: Option<String>,
    modifiers: Option<Vec<String>>,
}

impl Pointer {
    fn parse(self) -> Result<(Aim, Modifiers), ToolError> {
        let at = aim(self.r#ref.as_deref(), self.at.as_deref(), ["ref", "at"])?;
        Ok((at, Modifiers::named(&self.modifiers.unwrap_or_default())?))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Hover {
    #[serde(flatten)]
    pointer: Pointer,
}

impl Action for Hover {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        let (at, modifiers) = self.pointer.parse()?;
        Ok(vec![Step::Hover { at, modifiers }])
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Click {
    #[serde(flatten)]
    pointer: Pointer,
    button: Option<Button>,
    #[schemars(range(min = 1, max = 3))]
    count: Option<u8>,
}

impl Action for Click {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        let button = self.button.unwrap_or_default();
        let (at, modifiers) = self.pointer.parse()?;
        Ok(vec![Step::Click { at, button, count: self.count.unwrap_or(1), modifiers }])
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Drag {
    #[serde(flatten)]
    pointer: Pointer,
    to: Option<String>,
    to_at: Option<String>,
}

impl Action for Drag {
    fn steps(self) -> Result<Vec<Step>, ToolError> {
        let (from, modifiers) = self.pointer.parse()?;
        let to = aim(self.to.as_deref(), self.to_at.as_deref(), ["to", "to_at"])?;
        Ok(vec![Step::Drag { from, to, modifiers }])
    }
}
