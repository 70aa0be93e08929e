//! The operator's API under `/api`, a file for each family. The command line and the console are its
//! clients, and `/api/openapi.json` describes it.

pub mod agents;
pub mod approvals;
pub mod audit;
pub mod backup;
pub mod console;
mod exports;
pub mod filters;
mod flows;
mod jpeg;
pub mod keys;
mod live;
pub mod logins;
pub mod monitoring;
pub mod nodes;
mod openapi;
pub mod outputs;
pub mod projects;
pub mod runs;
mod schedules;
pub mod settings;
pub mod socket;
pub mod status;
pub mod tabs;
mod tasks;
pub mod tokens;
pub mod wall;
pub mod workspace;

use axum::Json;
use serde_json::Value;

use self::openapi::Api;
use crate::daemon::Routes;
use crate::error::ApiError;

pub type ApiResult<T> = Result<Json<T>, ApiError>;

fn guarded() -> Api {
    Api::of(&[
        agents::routes,
        approvals::routes,
        audit::routes,
        console::routes,
        exports::routes,
        filters::routes,
        flows::routes,
        keys::routes,
        live::routes,
        nodes::routes,
        outputs::routes,
        logins::routes,
        runs::routes,
        projects::routes,
        schedules::routes,
        settings::routes,
        backup::routes,
        status::routes,
        tabs::routes,
        tasks::routes,
        tokens::routes,
        wall::routes,
        workspace::routes,
        |api| api.get("/openapi.json", describe, "Get this document"),
    ])
}

/// The routes that take no bearer.
pub fn open() -> Api {
    Api::of(&[console::open_routes])
}

async fn describe() -> Json<Value> {
    Json(tabherd_providers::blocking(|| openapi::document(guarded(), open())).await)
}

/// The routes that take a bearer.
pub fn routes() -> Routes {
    guarded().router.fallback(async || {
        let advice = "if Tabherd was upgraded while the daemon ran, `tabherd stop` lets the new one start";
        ApiError::not_found(format!("the daemon does not know this request; {advice}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_is_described_with_its_answer() {
        let document = openapi::document(guarded(), open());
        for (path, item) in document["paths"].as_object().unwrap() {
            for (method, operation) in
                item.as_object().unwrap().iter().filter(|(key, _)| *key != "parameters")
            {
                let responses = &operation["responses"];
                // A handler that returns a bare `Response` says nothing of it.
                assert!(
                    responses["200"]["content"].is_object() || responses["101"].is_object(),
                    "{method} {path}"
                );
                assert_eq!(operation["security"].is_array(), path == "/console/sessions", "{method} {path}");
            }
        }
        let text = document.to_string();
        for reference in text.split("\"$ref\":\"#").skip(1).filter_map(|rest| rest.split('"').next()) {
            assert!(document.pointer(reference).is_some(), "nothing is at {reference}");
            // The generator numbers the second type of a name.
            assert!(!reference.ends_with(char::is_numeric), "{reference} needs a name of its own");
        }
    }
}
