use std::collections::BTreeMap;
use std::sync::Arc;

use tabherd_tests::{Nats, eventually};
use tokio::sync::Notify;

use super::*;

fn each(daemon: &Daemon, site: &Site, goal: &str, rows: &str, jobs: &str) -> Vec<String> {
    let file = daemon.scratch().join("rows.csv");
    fs::write(&file, rows).unwrap();
    command(site, goal, &[&["--each", file.to_str().unwrap(), "--jobs", jobs], LOCAL].concat())
}

fn by_part(stdout: &str, field: &str) -> Value {
    let runs = stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["run"].take());
    json!(
        runs.map(|run| (run["vars"]["part"].as_str().unwrap().to_owned(), run[field].clone()))
            .collect::<BTreeMap<_, _>>()
    )
}

#[tokio::test]
async fn the_first_row_teaches_the_others_and_a_wrong_row_stops_all() {
    let (site, model) = (shop().await, clerk().await);
    let daemon = model.daemon().await;
    let wrong =
        daemon.refused(&borrowed(&each(&daemon, &site, LOOK_UP, "part,note\nbolt,a\nnut,b,c\n", "3"))).await;
    assert!(wrong.contains("rows.csv:3: ") && site.requests().is_empty(), "{wrong}");
    let rows = "\u{feff}Part;Note\r\nwasher;a\r\n\"nut; M4\";b\r\npin;\r\nrivet;c\r\n";
    let stdout = daemon.cli(&borrowed(&each(&daemon, &site, LOOK_UP, rows, "3"))).await;
    let prices = json!({"nut; M4": {"price": 7.5}, "pin": {"price": 3.5}, "rivet": {"price": 5.5}, "washer": {"price": 6.5}});
    assert_eq!((by_part(&stdout, "result"), model.asked().len()), (prices, 2));
    assert!(daemon.list("token").await.is_empty());
}

#[tokio::test]
async fn a_killed_batch_goes_on_without_repeating_a_row_that_acted() {
    let (site, model) = (shop().await, clerk().await);
    let (daemon, answer) = (model.daemon().await, Arc::new(Notify::new()));
    let held = answer.clone();
    site.route("/order", move |seen| {
        let held = held.clone();
        async move {
            if sent(&seen.body) == "pin" {
                held.notified().await;
            }
            Site::html("<h1>Thank you</h1>")
        }
    });
    let arguments = each(&daemon, &site, ORDER, "part\nbolt\nnut\npin\ncog\n", "1");
    let mut first =
        daemon.command(&borrowed(&arguments)).stdout(std::process::Stdio::null()).spawn().unwrap();
    eventually("the third row has ordered", async || orders(&site).len() == 3).await;
    first.kill().await.unwrap();
    for _ in 0..2 {
        let again = daemon.try_cli(&borrowed(&arguments), "").await;
        answer.notify_one();
        let statuses = json!({"bolt": "done", "cog": "done", "nut": "done", "pin": "cancelled"});
        assert_eq!((again.code, by_part(&again.stdout, "status")), (Some(1), statuses), "{again:?}");
        assert_eq!(orders(&site), ["bolt", "nut", "pin", "cog"]);
    }
}

#[tokio::test]
async fn allow_times_counts_the_changes_of_all_rows() {
    let (site, model) = (shop().await, clerk().await);
    let daemon = model.daemon().await;
    let file = daemon.scratch().join("rows.csv");
    fs::write(&file, "part\nbolt\nnut\npin\ncog\n").unwrap();
    site.page_at("/form", &FORM.replace("Order", "Save").replace("/order", "/notes"));
    site.page_at("/notes", "<h1>Noted</h1>");
    let flags = ["--each", file.to_str().unwrap(), "--allow", "edit", "--allow-times", "2"];
    let ended = daemon.try_cli(&borrowed(&command(&site, ORDER, &[&flags, GRANTED].concat())), "").await;
    assert_eq!((ended.code, site.hits("/notes").len()), (Some(1), 2), "{ended:?}");
    assert!(daemon.list("token").await.is_empty());
}

#[tokio::test]
async fn a_look_up_is_read_anew_for_another_schema() {
    let (site, model) = (shop().await, clerk().await);
    let daemon = model.daemon().await;
    // The second row never ends, so the batch is cut short however slow this test is.
    site.route("/part", async |seen: Seen| {
        if seen.uri.query() == Some("q=nut") {
            std::future::pending::<()>().await;
        }
        Site::html("<h1>bolt</h1><table><tr><th>Price<td>4.50 EUR</table>")
    });
    let mut arguments = each(&daemon, &site, LOOK_UP, "part\nbolt\nnut\nrivet\nwasher\n", "1");
    let mut first =
        daemon.command(&borrowed(&arguments)).stdout(std::process::Stdio::null()).spawn().unwrap();
    eventually("the first row has ended", async || site.hits("/part").len() > 1).await;
    first.kill().await.unwrap();
    list_parts(&site, "Price");
    let schema = daemon.scratch().join("schema.json");
    fs::write(&schema, r#"{"type": "object"}"#).unwrap();
    arguments.extend(["--schema", schema.to_str().unwrap()].map(String::from));
    let stdout = daemon.cli(&borrowed(&arguments)).await;
    assert_eq!(stdout.matches(r#""resumed":false"#).count(), 4, "{stdout}");
}

#[tokio::test]
async fn every_node_of_a_cluster_replays_what_one_has_learnt() {
    let (site, model, nats) = (shop().await, clerk().await, Nats::start().await);
    let url = model.base_url();
    let settings = [
        ("browser.max_live_tabs", "2"),
        ("models.default.model", "scripted"),
        ("models.default.base_url", &url),
    ];
    let [node, _other] = nats.nodes(&settings).await;
    let rows: String = (10..22).map(|number| format!("part{number}\n")).collect();
    let arguments = each(&node, &site, LOOK_UP, &format!("part\n{rows}"), "4");
    assert_eq!((node.cli(&borrowed(&arguments)).await.lines().count(), model.asked().len()), (12, 2));
    for name in ["n0", "n1"] {
        assert!(site.hits("/part").iter().any(|seen| seen.header("user-agent") == name), "{name}");
    }
}
