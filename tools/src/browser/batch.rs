//! `browser_batch`: several actions in one call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tabherd_actors::tab::Step;
use tabherd_config::{Capability, ToolError};
use tabherd_protocol::Reply;

use super::CommonArgs;
use super::actions::{Action, Answer, Fill, Press, Scroll, Select, Type, Wait};
use super::pointer::{Click, Drag, Hover};
use crate::arguments::{Reason, invalid};
use crate::{Context, Tool, arguments, schema};

const MAX_STEPS: usize = 50;

pub(super) fn tools() -> [Tool; 1] {
    let description = "Do several actions in order, such as a whole form. Each step takes the arguments of its tool. \
                       Stops at the first error.";
    [Tool::new("browser_batch", Capability::Browser, description, batch)]
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Click,
    Fill,
    Type,
    Select,
    Press,
    Hover,
    Scroll,
    Drag,
    Wait,
    Dialog,
}

/// Every action's arguments together. Each step is then checked against its own action's.
#[derive(Serialize, Deserialize, JsonSchema)]
struct BatchStep {
    #[serde(skip_serializing)]
    action: Kind,
    r#ref: Option<String>,
    text: Option<String>,
    replace: Option<String>,
    submit: Option<bool>,
    values: Option<Vec<String>>,
    key: Option<String>,
    button: Option<String>,
    count: Option<u64>,
    direction: Option<String>,
    amount: Option<u64>,
    to: Option<String>,
    at: Option<String>,
    to_at: Option<String>,
    modifiers: Option<Vec<String>>,
    text_gone: Option<String>,
    url: Option<String>,
    timeout_ms: Option<u64>,
    accept: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Batch {
    steps: Vec<BatchStep>,
    #[serde(flatten)]
    common: CommonArgs,
    #[serde(flatten)]
    _reason: Reason,
}

fn steps_of<A: Action>(listed: &BatchStep) -> Result<Vec<Step>, ToolError> {
    let Ok(Value::Object(mut given)) = serde_json::to_value(listed) else { return Ok(Vec::new()) };
    let schema = schema::of::<A>();
    // Models that must fill in every field send these for the ones that do not apply.
    let is_filler = |value: &Value| {
        *value == "" || *value == false || *value == 0 || value.as_array().is_some_and(Vec::is_empty)
    };
    given.retain(|name, value| schema["properties"].get(name).is_some() || !is_filler(value));
    arguments::parse::<A>(&schema, &given)?.steps()
}

async fn batch(context: Context, Batch { steps, common, .. }: Batch) -> Result<Reply, ToolError> {
    if steps.is_empty() || steps.len() > MAX_STEPS {
        return Err(invalid(format!("`steps` must have 1 to {MAX_STEPS} steps.")));
    }
    let mut all = Vec::new();
    for (index, listed) in steps.iter().enumerate() {
        let parsed = match listed.action {
            Kind::Click => steps_of::<Click>(listed),
            Kind::Fill => steps_of::<Fill>(listed),
            Kind::Type => steps_of::<Type>(listed),
            Kind::Select => steps_of::<Select>(listed),
            Kind::Press => steps_of::<Press>(listed),
            Kind::Hover => steps_of::<Hover>(listed),
            Kind::Scroll => steps_of::<Scroll>(listed),
            Kind::Drag => steps_of::<Drag>(listed),
            Kind::Wait => steps_of::<Wait>(listed),
            Kind::Dialog => steps_of::<Answer>(listed),
        };
        let number = index + 1;
        all.push(Step::Count { number, of: steps.len() });
        all.extend(
            parsed.map_err(|error| invalid(format!("Step {number}: {} Nothing was done.", error.message)))?,
        );
    }
    common.act(context, all).await
}
