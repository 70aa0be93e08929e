//! The API's own description.

use axum::http::header;
use axum::routing::get;

use crate::daemon::Routes;

const DOCUMENT: &str = include_str!("openapi.json");

pub fn routes() -> Routes {
    Routes::new()
        .route("/openapi.json", get(async || ([(header::CONTENT_TYPE, "application/json")], DOCUMENT)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::*;

    const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];

    /// A router cannot list its routes, so they are read from the calls that add them.
    fn routes_in(source: &str) -> impl Iterator<Item = String> {
        let code = source.split("#[cfg(test)]").next().unwrap_or_default();
        code.split(".route(").skip(1).flat_map(|call| {
            let (path, mut depth) = (call.split('"').nth(1).unwrap(), 1);
            let end = call.find(|c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth == 0
            });
            let handlers = &call[..end.unwrap()];
            let used = METHODS.into_iter().filter(move |method| handlers.contains(&format!("{method}(")));
            used.map(move |method| format!("{method} {path}"))
        })
    }

    #[test]
    fn the_document_has_every_route_and_no_other() {
        let mut served = BTreeSet::new();
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/api")).unwrap() {
            let path = file.unwrap().path();
            // Those are not under /api.
            if !path.ends_with("monitoring.rs") {
                served.extend(routes_in(&std::fs::read_to_string(path).unwrap()));
            }
        }
        let document: Value = serde_json::from_str(DOCUMENT).unwrap();
        let described = document["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
            METHODS
                .into_iter()
                .filter(|method| item.get(method).is_some())
                .map(move |method| format!("{method} {path}"))
        });
        let differing: Vec<_> = served.symmetric_difference(&described.collect()).cloned().collect();
        assert!(differing.is_empty(), "openapi.json and the routes differ in {differing:?}");
        for reference in DOCUMENT.split("\"$ref\": \"#").skip(1).filter_map(|rest| rest.split('"').next()) {
            assert!(document.pointer(reference).is_some(), "nothing is at {reference}");
        }
    }
}
