//! `/v1` with a thread's own token.

use tabherd_tests::Nats;

use super::*;

/// A model that uploads `order.txt` to a page that reports it, and downloads the bill.
async fn clerk() -> (Site, Model, String) {
    let site = Site::start().await;
    site.route("/bill", async |_| "sum,917");
    let url = site.page(
        "<input type=file aria-label=Order onchange='files[0].text().then(report)'><a href=/bill download='the bill.csv'>Bill</a>",
    );
    let model = Model::start(|turn, last| match turn {
        0 => Move::Calls(vec![
            ("browser_upload", json!({"ref": last.ref_of("Order"), "path": "order.txt"})),
            ("browser_click", json!({"ref": last.ref_of("Bill")})),
        ]),
        _ => finish_with(917.into()),
    })
    .await;
    (site, model, url)
}

/// Sends a file, follows a run's events to its end, and fetches its file. Gives the run's and the file's paths.
async fn order(api: &ThreadApi, url: &str) -> [String; 2] {
    api.json("PUT /v1/files/order.txt", "one kettle").await;
    api.json("PUT /v1/files/order.txt", "two kettles").await;
    let new = json!({"goal": "Order", "url": url, "files": ["order.txt"], "schema": {"type": "integer"}});
    let path = format!("/v1/runs/{}", api.json("POST /v1/runs", new).await["id"].as_str().unwrap());
    let (_, events) = api.send(&format!("GET {path}/events"), "").await;
    assert_eq!(
        [events.matches("event: action").count(), events.matches("event: end").count()],
        [3, 1],
        "{events}"
    );
    let again = api.request(&format!("GET {path}/events")).header("last-event-id", "2").send().await.unwrap();
    assert_eq!(again.text().await.unwrap().matches("event: action").count(), 1);
    let run = &api.json(&format!("GET {path}?wait_ms=45000"), "").await["run"];
    assert_eq!((&run["result"], run["files"].as_array().unwrap().len()), (&json!(917), 1), "{run}");
    let file = run["files"][0]["url"].as_str().unwrap().to_owned();
    assert_eq!(api.send(&format!("GET {file}"), "").await, (200, "sum,917".to_owned()));
    [path, file]
}

#[tokio::test]
async fn the_python_client_runs_a_goal_and_manages_a_project() {
    let (site, model, url) = clerk().await;
    let daemon = model.daemon().await;
    let key = daemon.token("backend", &[&["--project-key", "--can", "browser_use"], LOCAL].concat()).await;
    let mut shell = daemon.shell();
    shell.args(["-c", r#"PYTHONPATH=../packages/python python3 -B fixtures/python_client.py "$0""#, &url]);
    shell.env("TABHERD_URL", key.url).env("TABHERD_TOKEN", key.token);
    let ended = shell.output().await.unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    site.expect(&["two kettles"]).await;
}

#[tokio::test]
async fn a_token_reaches_its_own_runs_and_files_and_no_others() {
    let (site, model, url) = clerk().await;
    let daemon = model.daemon().await;
    let token = async |name, can| daemon.token(name, &[&["--can", can], LOCAL].concat()).await;
    let (own, other, plain) = (
        token("boss", "browser_use").await,
        token("boss", "browser_use").await,
        token("ada", "browser").await,
    );
    let [api, stranger, browser] = [&own, &other, &plain].map(|it| ThreadApi::of(&daemon, &it.token));
    let [run, file] = order(&api, &url).await;
    site.expect(&["two kettles"]).await;
    daemon
        .reach(&own)
        .await
        .call("task_status", json!({"task": "r1"}))
        .await
        .shows(&format!("/{}/the_bill.csv", own.id));

    let go = json!({"goal": "Go"});
    for line in [
        format!("GET {run}"),
        format!("GET {run}/events"),
        format!("DELETE {run}"),
        format!("POST {run}/resume"),
        format!("GET {file}"),
    ] {
        assert_eq!(stranger.send(&line, &go).await.0, 404, "{line}");
    }
    for (api, body, status) in [
        (&stranger, json!({"goal": "Go", "files": ["order.txt"]}), 404),
        (&stranger, json!({"goal": "Go", "files": [format!("../{}/order.txt", own.id)]}), 403),
        (&browser, go.clone(), 403),
        (&api, json!({"goal": "Go", "child": {"can": ["script"]}}), 403),
        (&api, json!({"gaol": "Go"}), 400),
        (&ThreadApi::of(&daemon, "wrong"), go.clone(), 401),
    ] {
        let (found, refusal) = api.send("POST /v1/runs", &body).await;
        assert!(found == status && refusal.starts_with("{\"error\""), "{body}: {found} {refusal}");
    }
    let follow_up = api.json(&format!("POST {run}/resume"), &go).await;
    let path = format!("GET /v1/runs/{}?wait_ms=45000", follow_up["id"].as_str().unwrap());
    assert_eq!(api.json(&path, "").await["run"]["status"], "done");
    assert_eq!(stranger.send("DELETE /v1/files/order.txt", "").await.0, 404);
    api.json("DELETE /v1/files/order.txt", "").await;
    assert_eq!(api.send("GET /v1/files/order.txt", "").await.0, 404);
    daemon.cli(&["threads", "stop", &own.id]).await;
    assert_eq!(api.send("POST /v1/runs", &go).await.0, 403);
}

#[tokio::test]
async fn the_command_line_gives_a_run_files_and_names_its_downloads() {
    let (site, model, url) = clerk().await;
    let daemon = model.daemon().await;
    let file = daemon.scratch().join("order.txt");
    std::fs::write(&file, "a teapot").unwrap();
    let ran = daemon
        .json(&[&["run", "Order", "--url", &url, "--file", file.to_str().unwrap()], LOCAL].concat())
        .await;
    site.expect(&["a teapot"]).await;
    let [bill] = &ran["run"]["files"].as_array().unwrap()[..] else { panic!("{ran}") };
    assert_eq!(std::fs::read_to_string(bill["path"].as_str().unwrap()).unwrap(), "sum,917");
}

#[tokio::test]
async fn any_node_serves_a_token_and_a_project_key() {
    let (nats, (site, model, url)) = (Nats::start().await, clerk().await);
    let settings = [("models.default.model", "scripted"), ("models.default.base_url", &model.base_url())];
    let [here, there] = nats.nodes(&settings).await;
    let key = here
        .token(
            "backend",
            &[&["--project-key", "--can", "browser_use", "--environment", "n1"], LOCAL].concat(),
        )
        .await;
    let key = ThreadApi::of(&here, &key.token);
    let made = key.json("POST /v1/tokens", json!({"agent": "ada"})).await;
    let [near, far] = [&here, &there].map(|node| ThreadApi::of(node, made["token"].as_str().unwrap()));
    let [_, file] = order(&near, &url).await;
    site.expect(&["two kettles"]).await;
    assert!(here.browsers().is_empty());
    assert_eq!(far.send(&format!("GET {file}"), "").await.0, 200);

    let boss = here.reach(&serde_json::from_value(made).unwrap()).await;
    delegated(&boss, "browser_use", json!({"goal": "Again", "resume": "r1"}), "done").await;
    boss.call("browser_use", json!({"goal": "Order", "url": url, "files": ["order.txt"]})).await.ok();
    assert!(boss.progress().iter().any(|line| line.contains("step 0. Open")), "{:?}", boss.progress());
    key.json("DELETE /v1/agents/ada", "").await;
    for api in [near, far] {
        assert_eq!(api.send(&format!("GET {file}"), "").await.0, 401);
    }
}
