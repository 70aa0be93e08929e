//! The files that threads have made or downloaded.

use aide::UseApi;
use axum::Json;
use axum::body::Body;
use axum::extract::Path;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tabherd_config::ThreadId;
use tabherd_providers::outputs::Output;
use tokio_util::io::ReaderStream;

use super::{Api, ApiResult};
use crate::daemon::State;
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.get("/outputs", list, "List the threads' files, newest first");
    api.get("/outputs/{thread}/{name}", download, "Download a file");
}

async fn list(daemon: State) -> ApiResult<Vec<Output>> {
    Ok(Json(match &daemon.services.cluster {
        Some(cluster) => cluster.evidence.list(daemon.services.outputs.limits().files).await?,
        None => daemon.services.outputs.list().await,
    }))
}

async fn download(
    daemon: State,
    Path((thread, name)): Path<(ThreadId, String)>,
) -> Result<UseApi<Response, Vec<u8>>, ApiError> {
    let missing = || ApiError::not_found(format!("{thread} has no such output"));
    if name.starts_with('.') || name.contains(['/', '\\']) {
        return Err(missing());
    }
    let file = tokio::fs::File::open(daemon.services.outputs.folder(thread).join(&name)).await;
    let body = match (file, &daemon.services.cluster) {
        (Ok(file), _) => Body::from_stream(ReaderStream::new(file)),
        (Err(_), Some(cluster)) => cluster.evidence.get(thread, &name).await?.ok_or_else(missing)?.into(),
        (Err(_), None) => return Err(missing()),
    };
    Ok(attachment(body).into())
}

/// Sends a file as an attachment of plain bytes, since a page chose what is in it.
pub fn attachment(body: Body) -> Response {
    let headers =
        [(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_DISPOSITION, "attachment")];
    (headers, body).into_response()
}
