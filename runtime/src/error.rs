//! The error that every HTTP handler answers with.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use tabherd_actors::caller::ThreadError;
use tabherd_actors::framework::Undelivered;
use tabherd_config::{ErrorCode, ToolError};
use tabherd_protocol::api::Refusal;
use tabherd_providers::store::StoreError;

/// An HTTP status with a message. The operator reads the message, so it says what to do.
#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    message: String,
    /// What the console shows in its place.
    plain: Option<String>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), plain: None }
    }

    /// Gives the console other words than the command line and programs get.
    pub fn plainly(self, plain: Option<impl ToString>) -> Self {
        let plain = plain.map(|plain| plain.to_string()).filter(|plain| *plain != self.message);
        Self { plain, ..self }
    }

    /// Ends the message with what to do in a terminal, which the console leaves out.
    pub fn hint(self, hint: &str) -> Self {
        Self::new(self.status, format!("{}{hint}", self.message)).plainly(Some(self.message))
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn internal(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge =
            (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(Refusal { error: self.message, plain: self.plain })).into_response()
    }
}

/// Every operation has the same description of its errors.
impl aide::OperationOutput for ApiError {
    type Inner = Refusal;
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::DiskFull(_) => Self::new(StatusCode::INSUFFICIENT_STORAGE, error),
            _ => Self::internal(error),
        }
    }
}

impl From<Undelivered> for ApiError {
    fn from(error: Undelivered) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<ToolError> for ApiError {
    fn from(error: ToolError) -> Self {
        let status = match error.code {
            ErrorCode::InvalidArgument => StatusCode::BAD_REQUEST,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, error.fact()).plainly(Some(error.plain()))
    }
}

impl From<ThreadError> for ApiError {
    fn from(error: ThreadError) -> Self {
        match error {
            ThreadError::Refused(_) => Self::invalid(error),
            ThreadError::Unknown(_) => Self::not_found(error).hint("; `tabherd token list` shows them"),
            ThreadError::Store(error) => error.into(),
            ThreadError::Undelivered(error) => error.into(),
        }
    }
}
