//! A request's JSON body, whatever its declared type. A flaw in it is answered in JSON, with its place.

use std::error::Error;

use aide::OperationInput;
use aide::generate::GenContext;
use aide::openapi::Operation;
use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, Request};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::error::ApiError;

pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|it| ApiError::new(it.status(), it.body_text()))?;
        Json::from_bytes(&bytes)
            .map(|json| Self(json.0))
            .map_err(|it| ApiError::invalid(it.body_text()).plainly(reason(&it)))
    }
}

impl<T: JsonSchema> OperationInput for Body<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Json::<T>::operation_input(context, operation);
    }
}

/// Why a value was refused, without where the parser was.
fn reason(rejection: &JsonRejection) -> Option<String> {
    let mut causes = std::iter::successors(rejection.source(), |&cause| cause.source());
    let error =
        causes.find_map(|it| it.downcast_ref::<serde_path_to_error::Error<serde_json::Error>>())?.inner();
    let place = format!(" at line {} column {}", error.line(), error.column());
    Some(error.to_string().trim_end_matches(&place).to_owned())
}
