//! Reading and changing one key, as `tabherd settings` does.

use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::parse::normalized;
use super::{Settings, SettingsError};

impl Settings {
    /// The value in force for a dotted key, or a whole table. `Null` for an optional key left out.
    pub fn get(&self, key: &str) -> Result<serde_json::Value, SettingsError> {
        let mut settings = self.clone();
        let name_under = |table| key.strip_prefix(table).and_then(|rest: &str| rest.split('.').next());
        if let Some(project) = name_under("projects.").and_then(|name| name.parse().ok()) {
            settings.projects.entry(project).or_default();
        }
        if let Some(model) = name_under("models.").and_then(|name| name.parse().ok()) {
            settings.models.entry(model).or_default();
        }
        if let Some(webhook) = name_under("webhooks.").and_then(|name| name.parse().ok()) {
            settings.webhooks.entry(webhook).or_default();
        }
        let all =
            serde_json::to_value(settings).map_err(|error| SettingsError::about(key, error.to_string()))?;
        let found = key.split('.').try_fold(&all, |table, part| {
            table.get(part).ok_or_else(|| {
                let known = table.as_object().into_iter().flat_map(|table| table.keys().map(String::as_str));
                let reason = match known.collect::<Vec<_>>().join(", ") {
                    known if known.is_empty() => "unknown key".to_owned(),
                    known => format!("unknown key, expected one of {known}"),
                };
                SettingsError::about(key, reason)
            })
        });
        found.cloned()
    }

    /// The text of a settings file with one key changed and its comments and layout kept.
    /// `value` is TOML, or a string without its quotes. The result is valid as a whole.
    pub fn edit(text: &str, key: &str, value: &str) -> Result<String, SettingsError> {
        let default = Self::default().get(key)?;
        if default.is_null() && value.is_empty() {
            return Self::with_value(text, key, None);
        }
        if default.is_object() {
            return Err(SettingsError::about(key, "this is a table; set one of its keys"));
        }
        let as_string = || Self::with_value(text, key, Some(Value::from(value)));
        match value.trim().parse::<Value>() {
            Ok(typed) => {
                // Of a number where text goes, the refusal as text says more than that it is none.
                let is_text = (default.is_string() || default.is_null()) && !typed.is_array();
                Self::with_value(text, key, Some(typed))
                    .or_else(|refusal| as_string().map_err(|as_text| if is_text { as_text } else { refusal }))
            }
            Err(_) => as_string(),
        }
    }

    fn with_value(text: &str, key: &str, value: Option<Value>) -> Result<String, SettingsError> {
        let text = &normalized(text);
        let mut document: DocumentMut = text
            .parse()
            .map_err(|error: toml_edit::TomlError| SettingsError::at(text, error.span(), error.message()))?;
        let (tables, name) = key.rsplit_once('.').unwrap_or(("", key));
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for part in tables.split_terminator('.') {
            let mut fresh = Table::new();
            fresh.set_implicit(true);
            table = (table.entry(part).or_insert(Item::Table(fresh)).as_table_like_mut())
                .ok_or_else(|| SettingsError::about(key, format!("`{part}` is not a table in the file")))?;
        }
        match (table.get_mut(name), value) {
            (_, None) => drop(table.remove(name)),
            (Some(Item::Value(old)), Some(mut value)) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            (_, Some(value)) => drop(table.insert(name, Item::Value(value))),
        }
        let mut edited = document.to_string();
        if text.contains("\r\n") {
            edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        match edited.parse::<Self>() {
            Ok(_) => Ok(edited),
            // The refused value was never written, so its line number would point at nothing.
            Err(error) if error.key.as_deref().is_some_and(|wrong| wrong.starts_with(key)) => {
                Err(SettingsError { line: None, ..error })
            }
            Err(error) => Err(error),
        }
    }
}
