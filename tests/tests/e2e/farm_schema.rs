//! The JSON Schema of scenario files. Every file that another test gives the farm is checked against it too.

use std::path::Path;

use jsonschema::Validator;
use serde_json::Value;
use tabherd_tests::{Daemon, ExampleShop};
use tokio::sync::OnceCell;

use crate::farm::farm;

static SCHEMA: OnceCell<(Value, Validator)> = OnceCell::const_new();

async fn schema(daemon: &Daemon) -> &'static (Value, Validator) {
    let load = async || {
        let schema = serde_json::from_str(&daemon.cli(&["farm", "--schema"]).await).unwrap();
        let validator = jsonschema::validator_for(&schema).unwrap();
        (schema, validator)
    };
    SCHEMA.get_or_init(load).await
}

/// As editors read TOML, for which a date is a text.
fn as_json(toml: &str) -> Value {
    fn without_dates(value: Value) -> Value {
        match value {
            Value::Object(table) if table.keys().any(|key| key.starts_with("$__toml")) => {
                table.into_values().next().unwrap()
            }
            Value::Object(table) => {
                table.into_iter().map(|(key, value)| (key, without_dates(value))).collect()
            }
            Value::Array(values) => values.into_iter().map(without_dates).collect(),
            other => other,
        }
    }
    without_dates(toml_edit::de::from_str(toml).unwrap())
}

pub async fn assert_fits(daemon: &Daemon, toml: &str) {
    if let Err(error) = schema(daemon).await.1.validate(&as_json(toml)) {
        panic!("the schema refuses this file: {error}\n{toml}");
    }
}

#[tokio::test]
async fn the_docs_files_fit_and_each_key_is_described() {
    let daemon = Daemon::not_started().await;
    let examples = Path::new(ExampleShop::FOLDER);
    let paths = std::fs::read_dir(examples).unwrap().map(|file| file.unwrap().path());
    let is_scenario = |name: &str| name.ends_with(".toml") && !name.ends_with(".saved.toml");
    let paths = paths.filter(|path| is_scenario(&path.to_string_lossy()));
    let mut files: Vec<String> = paths.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    files.push(crate::farm_todomvc::SUITE.to_owned());
    let blocks = include_str!("../../../docs/farm.md").split("```toml\n").skip(1);
    files.extend(blocks.map(|rest| rest.split("```").next().unwrap().to_owned()));
    assert!(files.len() > 8);
    for file in files {
        assert_fits(&daemon, &file).await;
    }
    let text = schema(&daemon).await.0.to_string();
    let bare: Vec<&str> =
        text.match_indices("\":{}").filter_map(|(at, _)| text[..at].rsplit('"').next()).collect();
    assert!(bare.is_empty(), "describe these keys in actors/flow/src/file/schema.rs: {bare:?}");
}

#[tokio::test]
async fn the_schema_and_the_farm_both_refuse_typical_mistakes() {
    let daemon = Daemon::not_started().await;
    for mistake in [
        "steps = [{ clik = 'Save' }]",
        "steps = ['click Save']",
        "steps = [{ fill = 'Name' }]",
        "steps = [{ fill = 'Name', with = { a = 'b' } }]",
        "steps = [{ click = 'Save', with = 'a' }]",
        "steps = [{ click = 'Save', hover = 'Help' }]",
        "steps = [{ with = 'a' }]",
        "steps = [{ go = 'home' }]",
        "steps = [{ click = { role = 'buton' } }]",
        "steps = [{ click = { testid = 'save' } }]",
        "steps = [{ click = 'Save', nth = 0 }]",
        "steps = [{ capture = 'total' }]",
        "expect = { count = 2 }",
        "expect = { element = 'Save', state = 'visible' }",
        "expect = { no_console_errors = 'yes' }",
        "expect = 'a'\ntimeout = 10",
        "expect = 'a'\nviewport = 'phone'",
        "expect = 'a'\ncriteria = 'b'",
        "expect = 'a'\nvars.key = { secret = true }",
        "name = 'a'\n[[scenario]]\nexpect = 'a'",
        "[[scenarios]]\nexpect = 'a'",
    ] {
        assert!(!schema(&daemon).await.1.is_valid(&as_json(mistake)), "{mistake}");
        assert_eq!(farm(&daemon, mistake, &["--list"]).await.code, Some(2), "{mistake}");
    }
}
