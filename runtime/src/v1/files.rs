//! A thread's own files.

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, Path};
use axum::response::Response;
use axum::routing::get;
use tabherd_protocol::api::runs::RunFile;
use tokio_util::io::ReaderStream;

use super::{Thread, refusal};
use crate::api::ApiResult;
use crate::api::outputs::attachment;
use crate::daemon::{Routes, State};
use crate::error::ApiError;

pub fn routes() -> Routes {
    let limit = DefaultBodyLimit::max(RunFile::MAX_BYTES as usize);
    Routes::new().route("/v1/files/{name}", get(download).put(upload).delete(remove).layer(limit))
}

async fn upload(
    daemon: State,
    thread: Thread,
    Path(name): Path<String>,
    bytes: Result<Bytes, BytesRejection>,
) -> ApiResult<RunFile> {
    let limit = format!("the file did not arrive whole; it may have {} MiB", RunFile::MAX_BYTES >> 20);
    let bytes = bytes.map_err(|rejection| ApiError::new(rejection.status(), limit))?;
    let kept = daemon.services.outputs.put(thread.acting()?.id, &name, bytes).await;
    Ok(Json(RunFile::at(kept.map_err(refusal)?)))
}

async fn remove(daemon: State, thread: Thread, Path(name): Path<String>) -> ApiResult<()> {
    let outputs = &daemon.services.outputs;
    outputs.remove(&outputs.find(thread.acting()?.id, &name).await.map_err(refusal)?).await;
    Ok(Json(()))
}

async fn download(daemon: State, thread: Thread, Path(name): Path<String>) -> Result<Response, ApiError> {
    let path = daemon.services.outputs.find(thread.caller.id, &name).await.map_err(refusal)?;
    let file = tokio::fs::File::open(path).await.map_err(ApiError::not_found)?;
    Ok(attachment(Body::from_stream(ReaderStream::new(file))))
}
