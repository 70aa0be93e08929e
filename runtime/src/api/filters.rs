//! The filter lists.

use axum::Json;
use tabherd_providers::filters::ListStatus;

use super::{Api, ApiResult};
use crate::daemon::State;
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.post("/filters/update", update, "Download the current filter lists");
}

async fn update(daemon: State) -> ApiResult<Vec<ListStatus>> {
    let settings = daemon.services.settings.in_force();
    // The last valid settings may be the defaults, whose addresses the operator has turned down.
    if let Some(cause) = settings.broken {
        return Err(ApiError::invalid(format!("the settings do not say which lists to use: {cause}")));
    }
    daemon.record_subject("update-filters", "");
    Ok(Json(daemon.services.filters.update(&settings.values).await))
}
