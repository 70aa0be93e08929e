use super::*;

/// A daemon whose schedule `job` makes the moves of `script` on a page with `html`, and then reports the last reply.
async fn shopper(html: &str, flags: &[&str], script: &'static [(&str, &str)]) -> (Daemon, Site, Model) {
    let site = Site::start().await;
    site.page_at("/order", "<h1>Receipt 4711</h1>");
    let url = site.page_at("/shop", html);
    let model = Model::start(move |turn, last| match script.get(turn) {
        Some(&("browser_click", name)) => Move::call("browser_click", json!({"ref": last.ref_of(name)})),
        Some(&(tool, arguments)) => Move::call(tool, serde_json::from_str(arguments).unwrap()),
        None => Move::finish(&last.text),
    });
    let model = model.await;
    let daemon = model.daemon().await;
    add(&daemon, "1h", &[&["--url", &url], GRANTED, flags].concat()).await;
    (daemon, site, model)
}

fn order_form(price: u32) -> String {
    format!("<form method=post action=/order><p>Total: ${price}.00</p><button>Buy</button></form>")
}

fn orders(site: &Site) -> usize {
    site.hits("/order").iter().filter(|hit| hit.method == "POST").count()
}

async fn gate(daemon: &Daemon) -> String {
    until(daemon, "it waits", |job| job["state"] == "waiting").await["approval"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_gate_outlasts_parking_and_restarts_and_its_yes_acts_once() {
    let (mut daemon, site, model) = shopper(&order_form(12), &[], &[("browser_click", "Buy")]).await;
    let (run, id) = (start(&daemon).await, gate(&daemon).await);
    let asked = daemon.list("approvals").await;
    daemon.park().await;
    for signal in [Signal::TERM, Signal::KILL] {
        daemon.end_with(signal).await;
        daemon.serve().await;
        assert_eq!(gate(&daemon).await, id);
    }
    assert_eq!((daemon.list("approvals").await, orders(&site)), (asked, 0));
    daemon.cli(&["approvals", "allow", &id]).await;
    let report = ended(&daemon, &run).await;
    assert!(report["summary"].as_str().unwrap().contains("Receipt 4711"), "{report}");
    assert_eq!((orders(&site), model.asked().len()), (1, 2));
}

#[tokio::test]
async fn a_yes_after_a_restart_is_void_if_the_price_has_changed() {
    let (mut daemon, site, _model) = shopper(&order_form(12), &[], &[("browser_click", "Buy")]).await;
    let (run, id) = (start(&daemon).await, gate(&daemon).await);
    daemon.end_with(Signal::TERM).await;
    site.page_at("/shop", &order_form(120));
    daemon.serve().await;
    assert_eq!(gate(&daemon).await, id);
    daemon.cli(&["approvals", "allow", &id]).await;
    let report = ended(&daemon, &run).await;
    assert!(report["summary"].as_str().unwrap().starts_with("error[stale_ref]"), "{report}");
    assert!(orders(&site) == 0 && daemon.list("approvals").await.is_empty());
}

#[tokio::test]
async fn a_held_request_is_left_to_the_model_to_redo_and_does_not_ask_twice() {
    let page = r#"<button onclick="fetch('/order', {method: 'POST', body: 'socks=2'})">Onward</button>"#;
    let script = &[("browser_click", "Onward"), ("browser_snapshot", "{}"), ("browser_click", "Onward")];
    let (mut daemon, site, _model) = shopper(page, &[], script).await;
    let (run, id) = (start(&daemon).await, gate(&daemon).await);
    assert_eq!(daemon.list("approvals").await[0]["kind"], "request");
    daemon.crash().await;
    daemon.serve().await;
    assert_eq!(gate(&daemon).await, id);
    daemon.cli(&["approvals", "allow", &id]).await;
    ended(&daemon, &run).await;
    assert_eq!(orders(&site), 1);
}

#[tokio::test]
async fn a_run_tells_and_asks_and_its_question_outlasts_a_crash() {
    let script = &[
        ("person_tell", r#"{"message": "Two sizes are left"}"#),
        ("person_ask", r#"{"question": "Which size?"}"#),
    ];
    let (mut daemon, _site, _model) = shopper("<h1>Socks</h1>", &[], script).await;
    let (run, id) = (start(&daemon).await, gate(&daemon).await);
    daemon.crash().await;
    daemon.serve().await;
    assert_eq!(gate(&daemon).await, id);
    assert!(daemon.cli(&["approvals", "list"]).await.contains("Which size?"));
    assert!(daemon.refused(&["approvals", "allow", &id]).await.contains("takes words"));
    daemon.cli(&["approvals", "answer", &id, "The large one"]).await;
    let report = ended(&daemon, &run).await;
    assert_eq!(report["summary"].as_str().unwrap().matches("The large one").count(), 1, "{report}");
    assert_eq!(report["messages"], json!(["Two sizes are left"]));

    let agent = daemon.agent("ada", LOCAL).await;
    agent.call("person_tell", json!({"message": "Hello"})).await.refused("not_allowed").shows("has no tool");
}

#[tokio::test]
async fn a_hand_off_outlasts_a_restart() {
    let (mut daemon, _site, _model) =
        shopper("<h1>Code</h1>", &[], &[("browser_handoff", r#"{"reason": "Enter the code"}"#)]).await;
    let (run, id) = (start(&daemon).await, gate(&daemon).await);
    daemon.end_with(Signal::TERM).await;
    daemon.serve().await;
    assert_eq!(gate(&daemon).await, id);
    let tab = daemon.list("approvals").await[0]["tab"].as_str().unwrap().to_owned();
    daemon.cli(&["tabs", "take-over", &tab]).await;
    daemon.cli(&["approvals", "allow", &id]).await;
    let report = ended(&daemon, &run).await;
    assert!(report["summary"].as_str().unwrap().starts_with("tab: "), "{report}");
}

#[tokio::test]
async fn a_yes_for_a_while_to_a_parked_gate_covers_later_runs() {
    let page = "<form method=post action=/order><button>Save</button></form>";
    let (daemon, site, _model) = shopper(page, &[], &[("browser_click", "Save")]).await;
    let (run, id) = (start(&daemon).await, gate(&daemon).await);
    daemon.park().await;
    daemon.cli(&["approvals", "allow", &id, "--for", "30d", "--times", "2"]).await;
    ended(&daemon, &run).await;
    assert!(daemon.cli(&["approvals", "standing"]).await.split_whitespace().any(|word| word == id));
    ended(&daemon, &start(&daemon).await).await;
    start(&daemon).await;
    gate(&daemon).await;
    assert_eq!(orders(&site), 2);
}

#[tokio::test]
async fn a_yes_for_a_while_to_a_parked_gate_can_be_revoked_before_its_call_is_made_again() {
    let page = "<form method=post action=/order><button>Save</button></form>";
    let (mut daemon, site, _model) = shopper(page, &[], &[("browser_click", "Save")]).await;
    let (run, id) = (start(&daemon).await, gate(&daemon).await);
    daemon.end_with(Signal::TERM).await;
    let revoked = tokio_util::sync::CancellationToken::new();
    let held = revoked.clone();
    site.route("/shop", move |_| {
        let held = held.clone();
        async move {
            held.cancelled().await;
            Site::html(page)
        }
    });
    daemon.serve().await;
    assert_eq!(gate(&daemon).await, id);
    daemon.cli(&["approvals", "allow", &id, "--for", "30d"]).await;
    daemon.cli(&["approvals", "revoke", &id]).await;
    revoked.cancel();
    ended(&daemon, &run).await;
    start(&daemon).await;
    gate(&daemon).await;
    assert_eq!(orders(&site), 1);
}

#[tokio::test]
async fn allow_times_counts_all_runs_and_no_request_outlasts_its_run() {
    let page = "<form method=post action=/order><button>Save</button></form>";
    let flags = ["--allow", "edit", "--allow-times", "1"];
    let (daemon, site, _model) = shopper(page, &flags, &[("browser_click", "Save")]).await;
    ended(&daemon, &start(&daemon).await).await;

    daemon.cli(&["settings", "set", "approvals.unattended_timeout", "1s"]).await;
    let report = ended(&daemon, &start(&daemon).await).await;
    assert!(report["summary"].as_str().unwrap().contains("No one answered in time"), "{report}");

    daemon.cli(&["settings", "set", "approvals.unattended_timeout", "3d"]).await;
    let (run, id) = (start(&daemon).await, gate(&daemon).await);
    assert!(daemon.refused(&["approvals", "answer", &id, "no"]).await.contains("is no question"));
    daemon.cli(&["settings", "set", "browser.enabled", "false"]).await;
    assert_eq!(ended(&daemon, &run).await["status"], "cancelled");
    assert!(orders(&site) == 1 && daemon.list("approvals").await.is_empty());
}
