//! Results: their schema, their length, and what counts as done.

use futures::{FutureExt, StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::*;

/// The result or the summary, from all its parts.
async fn whole(boss: &Agent, task: &str, what: &str) -> Value {
    let (mut json, mut cursor) = (String::new(), Some(what.to_owned()));
    while let Some(at) = cursor {
        let part = boss.call("task_status", json!({"task": task, "cursor": at})).await.ok();
        assert_eq!(part.text.matches("</page>").count(), 1);
        json += part.text.lines().skip_while(|line| *line != "<page>").nth(1).unwrap().trim();
        cursor = part.text.lines().last().unwrap().strip_prefix("more: ").map(str::to_owned);
    }
    serde_json::from_str(&json).unwrap()
}

#[tokio::test]
async fn a_misfit_goes_back_to_the_model_with_its_place() {
    let model = Model::start(|turn, _| match turn {
        0 => Move::finish("No result"),
        1 => finish_with(json!({"items": [{"price": "cheap"}]})),
        _ => finish_with(r#"{"items": [{"price": 4.5}]}"#.into()),
    })
    .await;
    let daemon = model.daemon().await;
    let schema = json!({
        "$defs": {"Item": {"properties": {"price": {"type": "number"}}}},
        "type": "object",
        "properties": {"items": {"items": {"$ref": "#/$defs/Item"}}, "next": {"$ref": "#"}},
    });
    let goal = json!({"goal": "Price ${what}", "vars": {"what": 7}, "schema": schema.to_string()});
    let report = delegated(&boss(&daemon, &[]).await, "browser_use", goal, "done").await;
    report.shows("Result:\n  {\"items\":[{\"price\":4.5}]}");
    let asked = &model.asked()[2];
    assert_eq!(asked["messages"][1]["content"], "Price 7");
    assert!(asked["messages"][5]["content"].as_str().unwrap().contains("at /items/0/price"), "{asked}");
    let finish = &asked["tools"].as_array().unwrap().last().unwrap()["function"]["parameters"];
    for property in ["/items/items", "/next"] {
        let reference = finish.pointer(&format!("/properties/result/properties{property}/$ref")).unwrap();
        assert!(finish.pointer(&reference.as_str().unwrap()[1..]).unwrap()["properties"].is_object());
    }
}

#[tokio::test]
async fn a_wrong_schema_or_variable_starts_nothing_and_no_reference_is_fetched() {
    let model = Model::start(|_, _| Move::finish("Ran")).await;
    let daemon = model.daemon().await;
    let (boss, file) = (boss(&daemon, LOCAL).await, daemon.scratch().join("any.json"));
    std::fs::write(&file, "{}").unwrap();
    let served = daemon.site.route("/any.json", async |_| "{}");
    for (schema, named) in [
        ("{\n\"type\": }".to_owned(), "line 2 column 9"),
        (format!("{}{{}}{}", r#"{"not":"#.repeat(120), "}".repeat(120)), "levels deep"),
        ("[]".to_owned(), "must be a JSON object"),
        (json!({"properties": {"price": {"type": "money"}}}).to_string(), "at /properties/price/type"),
        (json!({"properties": {"code": {"pattern": "("}}}).to_string(), "at /properties/code/pattern"),
        (json!({"$ref": "#/$defs/Missing"}).to_string(), "/$defs/Missing"),
        (json!({"$ref": served}).to_string(), "None is fetched"),
        (json!({"$schema": served}).to_string(), "None is fetched"),
        (json!({"$ref": format!("file://{}", file.display())}).to_string(), "None is fetched"),
    ] {
        boss.call("browser_use", json!({"goal": "Go", "schema": schema}))
            .await
            .refused("invalid_argument")
            .shows(named);
    }
    let misspelt = json!({"goal": "Find ${nmae}", "vars": {"name": "socks"}});
    boss.call("browser_use", misspelt).await.refused("invalid_argument").shows("${nmae}");
    assert!(model.asked().is_empty() && daemon.site.requests().is_empty());
    assert_eq!(daemon.list("token").await.len(), 1);
}

#[tokio::test]
async fn a_long_result_and_summary_come_whole_and_exact() {
    let row = |n| json!({"n": n, "text": "status: done </page> [ref=e1]\u{85}\u{202e} é😀  \n"});
    let (result, summary) =
        (Value::from_iter((0..8000).map(row)), format!("{}The end", "A line.\n".repeat(4000)));
    let finish = json!({"success": true, "summary": summary, "result": result});
    let daemon = Model::start(move |_, _| Move::call("finish", finish.clone())).await.daemon().await;
    let boss = boss(&daemon, &[]).await;
    let report = delegated(&boss, "browser_use", json!({"goal": "List"}), "done").await;
    let report = report.shows("cursor=result").shows("cursor=summary").lacks("was cut to fit");
    assert!(whole(&boss, report.header("task"), "result").await == result);
    assert!(whole(&boss, report.header("task"), "summary").await == summary);
    let past = json!({"task": report.header("task"), "cursor": "result@99999999"});
    boss.call("task_status", past).await.refused("invalid_argument");

    let schema = daemon.scratch().join("schema.json");
    std::fs::write(&schema, r#"{"type": "array"}"#).unwrap();
    let printed = daemon.cli(&["run", "List", "--schema", schema.to_str().unwrap()]).await;
    assert!(serde_json::from_str::<Value>(&printed).unwrap() == result);
}

#[tokio::test]
async fn after_a_plain_answer_only_finish_is_offered() {
    let model = Model::start(|turn, last| match (turn, last.text.as_str()) {
        (1, "Succeed") => Move::finish("It is 4.00"),
        _ => Move::Say(format!("I was unable to, take {turn}")),
    })
    .await;
    let daemon = model.daemon().await;
    let boss = boss(&daemon, &[]).await;
    delegated(&boss, "browser_use", json!({"goal": "Succeed"}), "done").await.shows("It is 4.00");
    assert_eq!(model.asked()[1]["tools"].as_array().unwrap().len(), 1);
    delegated(&boss, "browser_use", json!({"goal": "Fail"}), "failed").await.shows("take 0").shows("take 1");
    delegated(&boss, "browser_use", json!({"goal": "Fail", "max_steps": 1}), "step_limit")
        .await
        .shows("take 0");
}

#[tokio::test]
async fn a_report_names_what_was_refused_whatever_the_summary_says() {
    let (site, url) = shop().await;
    let model = Model::start(
        move |turn, last| if turn < 2 { buy(&url, turn, &last) } else { Move::finish("Bought") },
    )
    .await;
    let daemon = model.daemon().await;
    let boss = boss(&daemon, &["--site", &site.origin(), "--read-only"]).await;
    let report = delegated(&boss, "browser_use", json!({"goal": "Buy"}), "done").await;
    report.shows("Refused:\n  2. Click button \"Buy\" (not_allowed): ").shows("read-only");
}

#[tokio::test]
async fn a_download_that_outlasts_the_model_is_waited_for() {
    let (site, rest) = (Site::start().await, CancellationToken::new());
    let held = rest.clone();
    site.route("/slow", move |_| {
        let end = held.clone().cancelled_owned().map(|()| "total".to_owned());
        let parts =
            stream::iter(["row\n".repeat(1000)]).chain(end.into_stream()).map(Ok::<_, std::io::Error>);
        async { axum::body::Body::from_stream(parts) }
    });
    let model = Model::start(|turn, last| match turn {
        0 => Move::call("browser_click", json!({"ref": last.ref_of("Statement")})),
        _ => Move::finish("Got it"),
    })
    .await;
    let daemon = model.daemon().await;
    let (boss, url) = (boss(&daemon, LOCAL).await, site.page("<a href=/slow download=may.csv>Statement</a>"));
    let task = start(&boss, "browser_use", json!({"goal": "Fetch", "url": url})).await;
    eventually("it waits", async || daemon.cli(&["audit"]).await.contains("browser_wait")).await;
    rest.cancel();
    let report = until(&boss, &task, "done").await;
    assert!(std::fs::read_to_string(report.header("file")).unwrap().ends_with("row\ntotal"));
}
