//! The tools that only a run's model has, and that the run answers itself.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use tabherd_protocol::api::runs::NewRun;
use tabherd_providers::models::ToolSpec;

use super::schema;

pub(super) const FINISH: &str = "finish";
pub(super) const NOTE: &str = "note";

fn all_required(properties: Value) -> Map<String, Value> {
    let names: Value = properties.as_object().into_iter().flat_map(Map::keys).cloned().collect();
    let parts = [("type", json!("object")), ("properties", properties), ("required", names)];
    parts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// `teaches` says that a flow is learnt from the run, which needs its [`Provenance`](tabherd_flow::lesson::Provenance).
pub(super) fn finish(order: &NewRun, teaches: bool) -> ToolSpec {
    let mut properties = json!({
        "success": {"type": "boolean", "description": "Whether the goal was reached."},
        "summary": {"type": "string", "description": "Your report, with every fact that was asked for."},
    });
    if teaches {
        let texts = |words: &str| json!({"type": "array", "items": {"type": "string"}, "description": words});
        properties["copied"] = texts(
            "JSON Pointers, such as /price, to the values of `result` that a program could copy from the same place \
             on another record's page. A whole list counts as one value, and \"\" is all of `result`. Leave out what \
             you calculated, counted or picked from several, even if the page happens to show the same.",
        );
        properties["chosen"] = texts(
            "The refs that you acted on, and the addresses and texts that you entered, where another record or day \
             could need another: a link that you picked from a list (the newest, the cheapest, the best match), or \
             a text that you worked out. Not the task's own values, nor menus and buttons that are always there.",
        );
    }
    let mut arguments = all_required(properties);
    let description = match &order.schema {
        Some(schema) => {
            schema::embed(schema, &mut arguments, "result");
            "End the task and report. Success needs `result`, with only what you found. Call it also when the \
             task cannot be done."
        }
        None => {
            arguments["properties"]["result"] = json!({"description": "Data that was asked for, as JSON."});
            "End the task and report. Call it also when the task cannot be done."
        }
    };
    ToolSpec { name: FINISH, description, schema: Arc::new(arguments) }
}

pub(super) fn note() -> ToolSpec {
    let description =
        "Keep facts that you will need after their page is dropped. Call it beside other tools.";
    ToolSpec { name: NOTE, description, schema: Arc::new(all_required(json!({"text": {"type": "string"}}))) }
}
