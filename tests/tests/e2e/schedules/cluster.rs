use std::collections::{BTreeMap, BTreeSet};

use axum::http::StatusCode;
use tabherd_tests::Nats;

use super::webhooks::{save_key, secret, settings, verified};
use super::*;

#[tokio::test]
async fn a_schedule_its_question_and_its_events_move_on_when_their_node_dies() {
    let model = Model::start(|turn, last| match turn {
        0 if last.text.contains("its first run") => Move::call("person_ask", json!({"question": "Go on?"})),
        _ => Move::finish("Done"),
    });
    let (model, nats, inbox) = (model.await, Nats::start().await, Site::start().await);
    let (url, hook) = (model.base_url(), inbox.route("/hook", async |_| StatusCode::BAD_GATEWAY));
    let asking = [("models.default.model", "scripted"), ("models.default.base_url", &*url)];
    let [mut host, mut other] = nats.nodes(&[asking, settings(&hook)].concat()).await;
    save_key(&host, "OPS_HOOK", &secret()).await;
    add(&host, "1s", &["--agent", "ada"]).await;
    if host.host_of("ada").await != "n0" {
        std::mem::swap(&mut host, &mut other);
    }
    let waiting = until(&other, "it waits", |job| job["state"] == "waiting").await;
    inbox.wait_for("/hook").await;
    other.cli(&["schedules", "pause", "job"]).await;
    host.crash().await;
    let failed = inbox.hits("/hook").len();
    inbox.page_at("/hook", "");

    assert_eq!(waiting["approval"], other.late_gate().await);
    other.cli(&["approvals", "answer", waiting["approval"].as_str().unwrap(), "Yes"]).await;
    assert_eq!(ended(&other, &waiting["run"]).await["status"], "done");
    host.serve().await;
    host.cli(&["schedules", "resume", "job"]).await;
    let events = |kind: &str| {
        // An event may come twice, and nodes send theirs in any order. Ids sort by age.
        let hits = inbox.hits("/hook").split_off(failed);
        let by_id: BTreeMap<_, _> =
            hits.iter().map(|hit| (hit.header("webhook-id"), verified(hit))).collect();
        let all = by_id.into_values();
        all.filter(|event| event["type"] == kind).map(|event| event["data"].clone()).collect::<Vec<_>>()
    };
    eventually("the dead node's event comes", async || events("approval.opened").len() == 1).await;
    eventually("more runs end", async || events("run.finished").len() >= 3).await;
    let runs = events("run.finished");
    assert_eq!(runs.iter().map(|run| run["id"].to_string()).collect::<BTreeSet<_>>().len(), runs.len());
    assert!(
        runs.is_sorted_by(|before, after| before["ended"].as_u64() <= after["started"].as_u64()),
        "{runs:?}"
    );
}
