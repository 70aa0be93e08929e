//! A router that can describe its routes in OpenAPI, from the types of their handlers.
//!
//! aide's own router builds the schemas as routes are added, which the daemon would pay for at every
//! start. This one keeps function pointers, and calls them when the description is asked for.

use std::mem::take;
use std::sync::Arc;

use aide::generate::{self, GenContext};
use aide::openapi::{Operation, Response, StatusCode};
use aide::operation::OperationHandler;
use aide::{OperationInput, OperationOutput};
use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use tabherd_protocol::api::Refusal;

use crate::daemon::{Daemon, Routes};

pub type Responses = Vec<(Option<StatusCode>, Response)>;

struct Endpoint {
    method: &'static str,
    path: &'static str,
    /// The summary, and on further lines the description.
    docs: &'static str,
    describe_input: fn(&mut GenContext, &mut Operation),
    describe_output: fn(&mut GenContext, &mut Operation) -> Responses,
}

#[derive(Default)]
pub struct Api {
    pub router: Routes,
    endpoints: Vec<Endpoint>,
}

macro_rules! methods {
    ($($method:ident)*) => {$(
        pub fn $method<T: 'static, I: OperationInput, O: OperationOutput>(
            &mut self,
            path: &'static str,
            handler: impl Handler<T, Arc<Daemon>> + OperationHandler<I, O>,
            docs: &'static str,
        ) {
            let (describe_input, describe_output) = (I::operation_input, O::inferred_responses);
            self.endpoints.push(Endpoint { method: stringify!($method), path, docs, describe_input, describe_output });
            self.router = take(&mut self.router).route(path, axum::routing::$method(handler));
        }
    )*};
}

impl Api {
    methods!(get post patch delete);

    /// Collects the routes that each function adds.
    pub fn of(families: &[fn(&mut Self)]) -> Self {
        let mut all = Self::default();
        for add_routes in families {
            let mut family = Self::default();
            add_routes(&mut family);
            all.endpoints.extend(family.endpoints);
            all.router = all.router.merge(family.router);
        }
        all
    }

    /// Sets the largest request body for the routes that this family has added so far.
    pub fn body_limit(&mut self, bytes: usize) {
        self.router = take(&mut self.router).layer(DefaultBodyLimit::max(bytes));
    }
}

/// Builds the OpenAPI document. The routes of `open` take no bearer.
pub fn document(guarded: Api, open: Api) -> Value {
    let endpoints: Vec<_> = guarded.endpoints.iter().chain(&open.endpoints).collect();
    let (mut paths, mut operations) = (json!({}), vec![Operation::default(); endpoints.len()]);
    let (refusal, schemas) = generate::in_context(|context| {
        // Some types go both ways, with other required fields, so only answers get named schemas.
        let settings =
            SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        context.schema = settings.clone().with(|it| it.inline_subschemas = true).into_generator();
        for (endpoint, operation) in endpoints.iter().zip(&mut operations) {
            (endpoint.describe_input)(context, operation);
        }
        context.schema = settings.for_serialize().into_generator();
        for (index, (endpoint, mut operation)) in endpoints.iter().zip(operations).enumerate() {
            let responses = (endpoint.describe_output)(context, &mut operation);
            let mut operation = endpoint.complete(operation, responses);
            if index >= guarded.endpoints.len() {
                operation["security"] = json!([]);
            }
            paths[endpoint.path]["parameters"] = path_parameters(endpoint.path);
            paths[endpoint.path][endpoint.method] = operation;
        }
        (context.schema.subschema_for::<Refusal>(), context.schema.take_definitions(true))
    });
    generate::reset_context();
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Tabherd's operator API",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "What the command line and the console use. A browser cannot set a header on a \
                WebSocket, so there it offers two protocols instead: `tabherd`, then the bearer.",
        },
        "servers": [{"url": "/api"}],
        "security": [{"operator": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"operator": {
                "type": "http",
                "scheme": "bearer",
                "description": "The contents of operator.key, or a console session. Never a thread's token.",
            }},
            "responses": {"Refused": {
                "description": "Why not. A request that cannot be parsed is answered in plain text.",
                "content": {"application/json": {"schema": refusal}, "text/plain": {}},
            }},
            "schemas": schemas,
        },
    })
}

fn path_parameters(path: &str) -> Value {
    let names = path.split('{').filter_map(|rest| Some(rest.split_once('}')?.0));
    names
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
        .collect()
}

impl Endpoint {
    /// Adds what the handler's types do not say.
    fn complete(&self, mut operation: Operation, responses: Responses) -> Value {
        let (summary, description) = self.docs.split_once('\n').unzip();
        operation.summary = Some(summary.unwrap_or(self.docs).to_owned());
        operation.description = description.map(str::to_owned).or(operation.description);
        // Only a WebSocket's extractor has named a response by now.
        let is_socket = operation.responses.take().is_some();
        let mut operation = json!(operation);
        if is_socket {
            operation["responses"]["101"] = json!({"description": "A WebSocket."});
        }
        for (status, mut response) in responses {
            if response.description.is_empty() {
                response.description = "The answer.".to_owned();
            }
            operation["responses"][status.map_or("default".to_owned(), |code| code.to_string())] =
                json!(response);
        }
        operation["responses"]["default"] = json!({"$ref": "#/components/responses/Refused"});
        operation
    }
}
