//! Parses what a model sent into a tool's typed arguments.
//!
//! Where the meaning is plain, sloppy forms are taken: a refusal costs the model a whole turn.
//! Anything else is refused by the argument's name.

use std::time::Duration;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
pub(crate) use tabherd_config::invalid;
use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, ErrorDetail, SavedName, ToolError};

// The argument in which an agent may say why it makes a call that can ask. The gate reads it from the held
// call. A doc comment here would be repeated in each tool's schema.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Reason {
    #[serde(rename = "reason")]
    _text: Option<String>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct NoArguments {}

type Object = Map<String, Value>;

/// The arguments for which "" means absent. Models that must fill in every field send it.
const NEVER_EMPTY: [&str; 9] = ["tab", "ref", "cursor", "url", "select", "replace", "at", "to", "to_at"];

/// The arguments that may be, or list, any JSON, though their schemas say text.
const ANY_JSON: [&str; 3] = ["params", "body", "schema"];

/// The limit on a tool's wait. It ends before the call's deadline, so that the tool can give a reply of its own.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(45);

/// How long to wait, from an argument in milliseconds.
pub(crate) fn wait_time(millis: Option<u64>, default: Duration) -> Duration {
    millis.map_or(default, Duration::from_millis).min(MAX_WAIT)
}

/// The note for a wait that ran out, which names a slightly shorter one. Gemini CLI takes the fifth identical call
/// for a loop, and ends its turn.
pub(crate) fn next_wait(argument: &str, waited: Duration) -> String {
    let next = waited.as_millis().checked_sub(1).filter(|&millis| millis > 0).unwrap_or(MAX_WAIT.as_millis());
    format!("to wait on, pass {argument}={next}: some clients take identical calls for a loop")
}

/// Adds [`next_wait`] to the error of a wait that no one has answered.
pub(crate) fn with_next_wait(error: ToolError, waited: Duration) -> ToolError {
    match error.code {
        ErrorCode::ApprovalPending => error.with(ErrorDetail::Note(next_wait("timeout_ms", waited))),
        _ => error,
    }
}

/// An argument that only some of a tool's actions need.
pub(crate) fn needed(value: Option<String>, name: &str) -> Result<String, ToolError> {
    value.ok_or_else(|| invalid(format!("That action needs the argument `{name}`.")))
}

pub(crate) fn saved_name(value: Option<String>, name: &str) -> Result<SavedName, ToolError> {
    let parsed = needed(value, name)?.trim().parse();
    parsed.map_err(|error| invalid(format!("`{name}`: {error}.")))
}

pub(crate) fn parse<A: DeserializeOwned>(schema: &Object, given: &Object) -> Result<A, ToolError> {
    let typed = object(schema, given, "").and_then(|tidy| {
        serde_path_to_error::deserialize(Value::Object(tidy)).map_err(|error| {
            match error.path().iter().next() {
                Some(_) => format!("`{}`: {}", error.path(), excerpt(&error.inner().to_string(), 400)),
                None => excerpt(&error.inner().to_string(), 400),
            }
        })
    });
    typed.map_err(|fact| invalid(format!("{fact}.")))
}

/// `inside` is empty, or the path to this object with a closing dot.
fn object(schema: &Object, given: &Object, inside: &str) -> Result<Object, String> {
    let Some(properties) = schema.get("properties").and_then(Value::as_object) else {
        let Some(each) = schema.get("additionalProperties").and_then(Value::as_object) else {
            return Ok(given.clone());
        };
        let conformed =
            |name: &String, value| conform(each, value, &format!("{inside}{}", excerpt(name, 60)));
        return given.iter().map(|(name, value)| Ok((name.clone(), conformed(name, value)?))).collect();
    };
    let mut tidy = Object::new();
    for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
        let Some(property) = properties.get(name).and_then(Value::as_object) else {
            let known = match properties.keys().join(", ") {
                known if known.is_empty() => "This tool takes none".to_owned(),
                known => format!("The arguments are: {known}"),
            };
            return Err(format!("There is no argument `{inside}{}`. {known}", excerpt(name, 60)));
        };
        let free_text =
            property.get("type").is_some_and(|kind| kind == "string") && !property.contains_key("enum");
        let may_be_empty =
            (free_text && !NEVER_EMPTY.contains(&name.as_str())) || is_required_list(schema, name);
        if value != "" || may_be_empty {
            tidy.insert(name.clone(), conform(property, value, &format!("{inside}{name}"))?);
        }
    }
    match required(schema).find(|&name| !tidy.contains_key(name)) {
        Some(missing) => Err(format!("The argument `{inside}{missing}` is missing")),
        None => Ok(tidy),
    }
}

fn required(schema: &Object) -> impl Iterator<Item = &str> {
    schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// Whether an argument is a required list. There "" is one item, such as the value of a list's blank option.
fn is_required_list(schema: &Object, name: &str) -> bool {
    schema["properties"][name]["type"] == "array" && required(schema).any(|required| required == name)
}

fn conform(schema: &Object, value: &Value, path: &str) -> Result<Value, String> {
    // The value is not repeated: it may be a secret, which a cut would hide from the scrubber.
    let wrong = |expected: &str| format!("`{path}` must be {expected}");
    let decoded = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    match schema.get("type").and_then(Value::as_str) {
        Some("string") if ANY_JSON.contains(&path.split('[').next().unwrap_or_default()) => Ok(value.clone()),
        Some("string") => {
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Number(_) | Value::Bool(_) => value.to_string(),
                _ => return Err(wrong("a string")),
            };
            let Some(options) = schema.get("enum").and_then(Value::as_array) else { return Ok(text.into()) };
            let options = || options.iter().filter_map(Value::as_str);
            let chosen = options().find(|option| option.eq_ignore_ascii_case(text.trim()));
            chosen.map(Value::from).ok_or_else(|| wrong(&format!("one of: {}", options().join(", "))))
        }
        Some("boolean") => {
            let spelled = || value.as_str()?.trim().to_ascii_lowercase().parse().ok();
            value.as_bool().or_else(spelled).map(Value::from).ok_or_else(|| wrong("true or false"))
        }
        Some(kind @ ("integer" | "number")) => {
            let number = decoded.as_ref().unwrap_or(value);
            let amount = number.as_f64().ok_or_else(|| wrong("a number"))?;
            let bound = |name| schema.get(name).and_then(Value::as_f64);
            match (bound("minimum"), bound("maximum")) {
                (Some(least), _) if amount < least => Err(wrong(&format!("at least {least}"))),
                (_, Some(most)) if amount > most => Err(wrong(&format!("at most {most}"))),
                _ if kind == "number" || !number.is_f64() => Ok(number.clone()),
                _ if amount.fract() == 0.0 => Ok((amount as i64).into()),
                _ => Err(wrong("a whole number")),
            }
        }
        Some("array") => {
            let listed = decoded.as_ref().unwrap_or(value).as_array();
            let items = listed.map_or(std::slice::from_ref(value), Vec::as_slice);
            let Some(each) = schema.get("items").and_then(Value::as_object) else { return Ok(items.into()) };
            items.iter().enumerate().map(|(at, item)| conform(each, item, &format!("{path}[{at}]"))).collect()
        }
        Some("object") => {
            let given = decoded.as_ref().unwrap_or(value).as_object().ok_or_else(|| wrong("an object"))?;
            object(schema, given, &format!("{path}.")).map(Value::from)
        }
        _ => Ok(value.clone()),
    }
}

#[cfg(test)]
mod tests {
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use serde_json::json;

    use super::*;

    #[derive(Debug, Serialize, Deserialize, JsonSchema)]
    struct Arguments {
        text: String,
        tab: Option<String>,
        submit: Option<bool>,
        #[schemars(range(max = 9))]
        count: Option<u32>,
        values: Option<Vec<String>>,
        steps: Option<Vec<Step>>,
    }

    #[derive(Debug, Serialize, Deserialize, JsonSchema)]
    struct Step {
        action: Action,
    }

    #[derive(Debug, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Action {
        Click,
        Fill,
    }

    fn read(given: Value) -> Result<Value, String> {
        let parsed = parse::<Arguments>(&crate::schema::of::<Arguments>(), given.as_object().unwrap());
        parsed.map(|arguments| json!(arguments)).map_err(|error| error.message)
    }

    #[test]
    fn takes_sloppy_forms_whose_meaning_is_plain() {
        for (name, given, meant) in [
            ("text", json!(42), json!("42")),
            ("text", json!(""), json!("")),
            ("text", json!("[1]"), json!("[1]")),
            ("tab", json!(""), json!(null)),
            ("tab", json!(null), json!(null)),
            ("submit", json!("True"), json!(true)),
            ("count", json!("5"), json!(5)),
            ("count", json!(5.0), json!(5)),
            ("values", json!("Red"), json!(["Red"])),
            ("values", json!("1.50"), json!(["1.50"])),
            ("values", json!(r#"["a", 2]"#), json!(["a", "2"])),
            ("steps", json!({"action": "Click"}), json!([{"action": "click"}])),
        ] {
            let mut arguments = json!({"text": "x"});
            arguments[name] = given;
            assert_eq!(read(arguments).unwrap()[name], meant, "{name}");
        }
    }

    #[test]
    fn refuses_by_name() {
        for (given, refusal) in [
            (json!({"text": null}), "The argument `text` is missing."),
            (
                json!({"txet": "x"}),
                "There is no argument `txet`. The arguments are: text, tab, submit, count, values, steps.",
            ),
            (json!({"text": []}), "`text` must be a string."),
            (json!({"text": "x", "submit": "maybe"}), "`submit` must be true or false."),
            (json!({"text": "x", "count": 1.5}), "`count` must be a whole number."),
            (json!({"text": "x", "count": 10}), "`count` must be at most 9."),
            (json!({"text": "x", "count": -1}), "`count`: invalid value: integer `-1`, expected u32."),
            (
                json!({"text": "x", "steps": [{"action": "jump"}]}),
                "`steps[0].action` must be one of: click, fill.",
            ),
            (json!({"text": "x", "steps": [{}]}), "The argument `steps[0].action` is missing."),
        ] {
            assert_eq!(read(given), Err(refusal.to_owned()));
        }
    }
}
