//! The filter lists.

use axum::Json;
use tabherd_actors::settings::LiveSettings;
use tabherd_providers::filters::{Filters, ListStatus};

use super::inject::{Inject, OperatorAudit};
use super::{Answer, Api};
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.post("/filters/update", update, "Download the current filter lists");
}

async fn update(
    settings: Inject<LiveSettings>,
    filters: Inject<Filters>,
    audit: OperatorAudit,
) -> Answer<Vec<ListStatus>> {
    let settings = settings.in_force();
    // The last valid settings may be the defaults, whose addresses the operator has turned down.
    if let Some(cause) = settings.broken {
        return Err(ApiError::invalid(format!("the settings do not say which lists to use: {cause}")));
    }
    audit.record_subject("update-filters", "");
    Ok(Json(filters.update(&settings.values).await))
}
