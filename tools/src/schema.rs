//! Input schemas that every client takes and that cost a model few tokens: plain types, with no
//! unions, references, titles or formats.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

pub(crate) fn of<A: JsonSchema>() -> Object {
    let generator =
        SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = plain(generator.into_root_schema_for::<A>().as_value());
    // The struct's own comment is for programmers. Some model APIs refuse an object without properties.
    schema.shift_remove("description");
    schema.entry("properties").or_insert_with(|| json!({}));
    schema
}

fn plain(schema: &Value) -> Object {
    let mut out = match ["anyOf", "oneOf", "allOf"].iter().find_map(|union| schema[union].as_array()) {
        Some(choices) => merged(choices),
        None => Object::new(),
    };
    let kind = match &schema["type"] {
        Value::Array(kinds) => kinds.iter().find(|&kind| kind != "null"),
        Value::Null => None,
        kind => Some(kind),
    };
    out.extend(kind.map(|kind| ("type".to_owned(), kind.clone())));
    if let Some(options) = schema["enum"].as_array() {
        out.insert("enum".to_owned(), options.iter().filter(|option| !option.is_null()).cloned().collect());
    } else if let Some(only) = schema.get("const") {
        out.insert("enum".to_owned(), json!([only]));
    }
    if let Some(text) = schema["description"].as_str().filter(|text| !text.is_empty()) {
        out.insert("description".to_owned(), text.split_whitespace().collect::<Vec<_>>().join(" ").into());
    }
    // A minimum of 0 only says that the Rust type is unsigned, which parsing enforces.
    for bound in ["minimum", "maximum"] {
        out.extend(
            schema.get(bound).filter(|&value| value != 0).map(|value| (bound.to_owned(), value.clone())),
        );
    }
    for inner in ["items", "additionalProperties"] {
        out.extend(
            schema
                .get(inner)
                .filter(|inner| inner.is_object())
                .map(|of| (inner.to_owned(), plain(of).into())),
        );
    }
    if let Some(properties) = schema["properties"].as_object() {
        let each = properties.iter().map(|(name, property)| (name.clone(), Value::from(plain(property))));
        out.insert("properties".to_owned(), each.collect());
    }
    out.extend(schema.get("required").map(|names| ("required".to_owned(), names.clone())));
    out
}

/// The unions that schemars writes for an `Option`, and for an enum whose variants have comments.
fn merged(choices: &[Value]) -> Object {
    let mut choices = choices.iter().filter(|choice| choice["type"] != "null").map(plain);
    let mut merged = choices.next().unwrap_or_default();
    for choice in choices {
        let (Some(Value::Array(all)), Some(Value::Array(more))) =
            (merged.get_mut("enum"), choice.get("enum"))
        else {
            panic!("a tool's arguments may not hold a union");
        };
        all.extend_from_slice(more);
        merged.shift_remove("description");
    }
    merged
}

#[cfg(test)]
mod tests {
    use serde::Serialize;

    use super::*;

    /// For programmers.
    #[derive(Serialize, JsonSchema)]
    struct Arguments {
        /// Where to
        /// go.
        url: String,
        direction: Option<Direction>,
        #[schemars(range(min = 1, max = 3))]
        count: Option<u32>,
        steps: Vec<Step>,
    }

    #[derive(serde::Deserialize, Serialize, JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Direction {
        Up,
        /// Towards the end.
        Down,
    }

    #[derive(Serialize, JsonSchema)]
    struct Step {
        amount: Option<u64>,
    }

    #[test]
    fn a_schema_is_flat_and_plain() {
        let step = json!({"type": "object", "properties": {"amount": {"type": "integer"}}});
        let expected = json!({
            "type": "object",
            "properties": {
                "url": {"type": "string", "description": "Where to go."},
                "direction": {"type": "string", "enum": ["up", "down"]},
                "count": {"type": "integer", "minimum": 1, "maximum": 3},
                "steps": {"type": "array", "items": step},
            },
            "required": ["url", "steps"],
        });
        assert_eq!(Value::from(of::<Arguments>()), expected);
    }
}
