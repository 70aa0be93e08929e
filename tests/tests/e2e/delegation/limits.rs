use super::*;

async fn wanderer() -> (Site, Model) {
    let site = Site::start().await;
    let url = site.page_at("/room", "<h1>Corridor</h1>");
    let script = move |turn, _| Move::call("browser_navigate", json!({"url": format!("{url}?n={turn}")}));
    (site, Model::start(script).await)
}

#[tokio::test]
async fn a_run_goes_on_from_its_limit_until_the_total_is_spent() {
    let (site, model) = wanderer().await;
    let daemon = model.daemon_with(&[("runs.max_total_steps", "5")]).await;
    let boss = boss(&daemon, LOCAL).await;
    let report =
        delegated(&boss, "browser_use", json!({"goal": "Wander", "max_steps": 2}), "step_limit").await;
    let further = json!({"goal": "Try the cellar", "resume": report.shows("Corridor").header("task")});
    let report = delegated(&boss, "browser_use", further.clone(), "step_limit").await;
    assert_eq!(report.shows("runs.max_total_steps").header("steps"), "5");
    // In its last step it could only have reported.
    let visited: Vec<_> = site.hits("/room").iter().map(|hit| hit.uri.query().unwrap().to_owned()).collect();
    assert_eq!(visited, ["n=0", "n=2", "n=3", "n=4"]);
    assert!(model.asked()[2].to_string().contains("Try the cellar"));
    boss.call("browser_use", further).await.refused("not_allowed");
}

#[tokio::test]
async fn tokens_and_time_have_limits() {
    let model = Model::start(|_, last| match last.text.as_str() {
        "Think" => Move::Hang,
        _ => Move::call("browser_tabs", json!({})),
    })
    .await;
    let daemon = model.daemon_with(&[("runs.max_total_tokens", "200")]).await;
    let boss = boss(&daemon, &[]).await;
    let report = delegated(&boss, "browser_use", json!({"goal": "List"}), "step_limit").await;
    assert_eq!(report.shows("runs.max_total_tokens").header("steps"), "2");
    daemon.cli(&["settings", "set", "runs.timeout", "100ms"]).await;
    delegated(&boss, "browser_use", json!({"goal": "Think"}), "timed_out").await.shows("resume=");
}

#[tokio::test]
async fn runs_past_the_limit_queue() {
    let model =
        Model::start(|_, last| if last.text == "Think" { Move::Hang } else { Move::finish("Yes") }).await;
    let daemon = model.daemon_with(&[("runs.max_running", "1")]).await;
    let boss = boss(&daemon, &[]).await;
    let first = start(&boss, "browser_use", json!({"goal": "Think"})).await;
    let second = start(&boss, "browser_use", json!({"goal": "Agree"})).await;
    eventually("the first asks", async || model.asked().len() == 1).await;
    until(&boss, &second, "queued").await;
    assert_eq!(boss.call("task_cancel", first).await.header("status"), "cancelled");
    until(&boss, &second, "done").await;
}

#[tokio::test]
async fn cancelling_revoking_and_switching_off_end_the_whole_subtree() {
    let model = Model::start(|turn, last| match (turn, last.text.as_str()) {
        (0, "Manage") => Move::call("delegate_task", json!({"task": "Deeper", "can": ["delegate"]})),
        (1, refusal) if refusal.contains("runs.max_depth") => {
            Move::call("delegate_task", json!({"task": "Think"}))
        }
        _ => Move::Hang,
    })
    .await;
    let daemon = model.daemon_with(&[("tokens.allow_workspace", "true")]).await;
    for (round, way) in ["cancel", "revoke", "switch off"].into_iter().enumerate() {
        let boss = daemon.agent("boss", &["--can", "delegate,browser"]).await;
        let others = daemon.list("token").await.len() - 1;
        let task =
            start(&boss, "delegate_task", json!({"task": "Manage", "can": ["delegate", "browser"]})).await;
        eventually("the grandchild asks", async || model.asked().len() == 3 * (round + 1)).await;
        assert_eq!(daemon.list("token").await.len(), others + 3);
        match way {
            "cancel" => drop(boss.call("task_cancel", task).await.ok()),
            "revoke" => drop(daemon.cli(&["token", "revoke", &boss.credential.as_ref().unwrap().id]).await),
            _ => {
                daemon.cli(&["settings", "set", "browser.enabled", "false"]).await;
                until(&boss, &task, "cancelled").await;
            }
        }
        assert!(daemon.list("token").await.iter().all(|token| token["parent"].is_null()), "{way}");
        eventually("no run is left", async || {
            !daemon.json(&["status"]).await.to_string().contains("\"run\"")
        })
        .await;
    }
}
