//! A picture as a handler's answer.

use aide::OperationOutput;
use aide::generate::GenContext;
use aide::openapi::{self, Operation, StatusCode};
use axum::http::header;
use axum::response::{IntoResponse, Response};

use super::openapi::Responses;

pub struct Jpeg(pub Vec<u8>);

impl IntoResponse for Jpeg {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "image/jpeg")], self.0).into_response()
    }
}

impl OperationOutput for Jpeg {
    type Inner = Self;

    fn inferred_responses(_: &mut GenContext, _: &mut Operation) -> Responses {
        let content = [("image/jpeg".to_owned(), Default::default())].into();
        vec![(Some(StatusCode::Code(200)), openapi::Response { content, ..Default::default() })]
    }
}
