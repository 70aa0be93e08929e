//! The JSON Schema that a run's result must fit.

use itertools::Itertools;
use jsonschema::Validator;
use serde_json::{Map, Value};
use tabherd_config::text::excerpt;
use tabherd_config::{ToolError, invalid};
use tabherd_providers::blocking;

/// A schema is sent to the model with every request.
const MAX_SCHEMA_BYTES: usize = 64 << 10;
/// Leaves room for what a stored run wraps it in, since JSON is read to a depth of 128.
const MAX_DEPTH: usize = 100;
const MAX_MISFITS_TOLD: usize = 10;

/// A schema as it was given, in JSON or as JSON text, if it can be used.
pub(super) async fn parse(given: Value) -> Result<Value, ToolError> {
    let parsed = blocking(move || {
        let schema = match given {
            Value::String(text) => {
                serde_json::from_str(&text).map_err(|error| format!("is not JSON: {error}"))?
            }
            schema => schema,
        };
        if !schema.is_object() {
            return Err(r#"must be a JSON object, such as {"type": "number"}"#.to_owned());
        }
        if schema.to_string().len() > MAX_SCHEMA_BYTES || depth(&schema) > MAX_DEPTH {
            return Err(format!("is over {} KiB, or {MAX_DEPTH} levels deep", MAX_SCHEMA_BYTES >> 10));
        }
        compile(&schema).map(|_| schema)
    });
    parsed.await.map_err(|fact| invalid(format!("The schema {fact}. Nothing was started.")))
}

fn depth(value: &Value) -> usize {
    let inside =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
    inside.map(|inner| depth(inner) + 1).max().unwrap_or(0)
}

/// The error ends a sentence about the schema. No reference is ever fetched, from the network or a file.
fn compile(schema: &Value) -> Result<Validator, String> {
    jsonschema::options().offline().should_validate_formats(true).build(schema).map_err(|error| {
        let fact = excerpt(&error.to_string(), 300);
        match error.kind() {
            jsonschema::error::ValidationErrorKind::Referencing(_) => format!(
                "has a `$ref` or `$schema` that leads nowhere ({fact}). None is fetched: put what it names under `$defs`"
            ),
            _ => format!("is wrong at {}: {fact}", place(error.instance_path().as_str())),
        }
    })
}

fn place(pointer: &str) -> String {
    if pointer.is_empty() { "the top".to_owned() } else { excerpt(pointer, 200) }
}

/// The result if it fits, or else where it does not. Text that holds fitting JSON counts as that JSON, since
/// models often send it so.
pub(super) async fn fit(schema: &Value, result: Value) -> Result<Value, String> {
    let schema = schema.clone();
    blocking(move || {
        let validator = compile(&schema)?;
        if validator.is_valid(&result) {
            return Ok(result);
        }
        let result = result.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(result);
        // Masked, since a misfit may be the whole of a long result.
        let misfits = validator.iter_errors(&result).take(MAX_MISFITS_TOLD).map(|error| {
            format!(
                "at {}, {}",
                place(error.instance_path().as_str()),
                excerpt(&error.masked().to_string(), 200)
            )
        });
        let misfits = { misfits }.join("; ");
        if misfits.is_empty() {
            Ok(result)
        } else {
            Err(format!("The result does not fit its schema: {misfits}."))
        }
    })
    .await
}

/// Makes `schema` that of the property `name` of `outer`, with its references still leading where they did.
pub(super) fn embed(schema: &Value, outer: &mut Map<String, Value>, name: &str) {
    const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
    fn rebase(value: &mut Value, base: &str) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| rebase(item, base)),
            Value::Object(fields) => {
                if let Some(Value::String(target)) = fields.get_mut("$ref")
                    && (target == "#" || target.starts_with("#/"))
                    && !DEFINITIONS.contains(&target.split('/').nth(1).unwrap_or_default())
                {
                    target.insert_str(1, base);
                }
                fields.values_mut().for_each(|field| rebase(field, base));
            }
            _ => {}
        }
    }
    let mut schema = schema.clone();
    rebase(&mut schema, &format!("/properties/{name}"));
    if let Value::Object(fields) = &mut schema {
        fields.retain(|key, _| key != "$schema" && key != "$id");
        // Providers look for definitions only at the top.
        outer.extend(DEFINITIONS.iter().filter_map(|key| fields.shift_remove_entry(*key)));
    }
    outer["properties"][name] = schema;
}
