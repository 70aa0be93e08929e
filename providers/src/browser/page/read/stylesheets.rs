//! Carries what `script/isolated/dom/stylesheets.js` has found in linked style sheets to the next document of their
//! origin. Scanning an app's sheets takes a quarter of its first snapshot.

use std::collections::HashMap;

use serde_json::{Map, Value};

const MAX_SHEETS: usize = 64;

/// The script's findings by origin, and then by the sheet's address.
#[derive(Default)]
pub struct ScannedSheets(HashMap<String, Map<String, Value>>);

impl ScannedSheets {
    pub fn add(&mut self, origin: String, sheets: Map<String, Value>) {
        if self.0.values().map(Map::len).sum::<usize>() + sheets.len() > MAX_SHEETS {
            self.0.clear();
        }
        self.0.entry(origin).or_default().extend(sheets.into_iter().take(MAX_SHEETS));
    }

    pub fn of(&self, origin: &str) -> Option<Value> {
        self.0.get(origin).cloned().map(Value::Object)
    }
}
