//! The standing allowances, which a yes with `for` makes.

use axum::Json;
use axum::extract::Path;
use tabherd_config::GateId;
use tabherd_protocol::api::approvals::AllowanceView;

use super::{Answer, Api};
use crate::daemon::State;
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.get("/allowances", list, "List the standing allowances");
    api.delete("/allowances/{id}", revoke, "End a standing allowance");
}

async fn list(daemon: State) -> Answer<Vec<AllowanceView>> {
    let services = &daemon.services;
    if let Some(cluster) = &services.cluster {
        cluster.catch_up_with_store(services).await?;
    }
    let mut allowances = services.allowances.list();
    allowances.retain(|allowance| services.all_threads().get(allowance.thread).is_some());
    Ok(Json(allowances))
}

async fn revoke(daemon: State, Path(id): Path<GateId>) -> Answer<()> {
    if !daemon.services.allowances.revoke(id).await? {
        let fact = format!("{id} is not a standing allowance; `tabherd approvals standing` shows those");
        return Err(ApiError::not_found(fact));
    }
    Ok(Json(()))
}
