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

pub(super) fn finish(order: &NewRun) -> ToolSpec {
    let mut arguments = all_required(json!({
        "success": {"type": "boolean", "description": "Whether the goal was reached."},
        "summary": {"type": "string", "description": "Your report, with every fact that was asked for."},
    }));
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
