use rustix::process::Signal;
use tabherd_tests::Revision;

use super::*;

async fn reconnect(daemon: &Daemon, boss: &Agent) -> Agent {
    Agent::over_http(daemon, boss.credential.clone().unwrap(), Revision::default()).await
}

#[tokio::test]
async fn a_crash_during_a_click_tells_the_model_and_never_clicks_again() {
    let (site, url) = shop().await;
    site.hanging("/order");
    let model = buyer(&url).await;
    let mut daemon = model.daemon().await;
    let boss = boss(&daemon, LOCAL).await;
    let task = start(&boss, "browser_use", json!({"goal": "Buy the striped socks"})).await;
    site.wait_for("/order").await;
    daemon.crash().await;
    assert_eq!(daemon.files_holding("striped socks"), Vec::<std::path::PathBuf>::new());
    daemon.serve().await;
    let report = until(&reconnect(&daemon, &boss).await, &task, "failed").await;
    assert_eq!(report.shows("error[outcome_unknown]").shows("1. Open").header("steps"), "3");
    assert_eq!(site.hits("/order").len(), 1);
}

#[tokio::test]
async fn a_run_at_its_limit_and_then_its_report_last_through_restarts() {
    let (site, url) = shop().await;
    let model = Model::start(move |turn, last| match turn {
        0 | 1 => buy(&url, turn, &last),
        _ => Move::call("finish", json!({"success": turn > 2, "summary": "Bought"})),
    })
    .await;
    let mut daemon = model.daemon().await;
    let boss = boss(&daemon, LOCAL).await;
    let task = start(&boss, "browser_use", json!({"goal": "Buy", "max_steps": 3})).await;
    until(&boss, &task, "step_limit").await;
    daemon.end_with(Signal::TERM).await;
    daemon.serve().await;
    let further = json!({"goal": "Finish", "resume": task["task"]});
    let report = delegated(&reconnect(&daemon, &boss).await, "browser_use", further, "done").await;
    daemon.crash().await;
    daemon.serve().await;
    assert_eq!(until(&reconnect(&daemon, &boss).await, &task, "done").await.text, report.text);
    assert_eq!(site.hits("/order").iter().filter(|hit| hit.method == "POST").count(), 1);
}
