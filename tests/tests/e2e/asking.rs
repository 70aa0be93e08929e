//! What asks first, and what a yes or a no then does.

use serde_json::json;
use tabherd_tests::{Daemon, GRANTED, LOCAL, PUBLIC_NAMES};

const CHECKOUT: &str = r#"<form method=post action=/order>
<label>Amount <input name=amount value=10></label>
<label>Size <select name=size><option>Small<option>Large</select></label>
<button>Continue</button></form>
<button onclick="report('details')">Details</button>
<button onclick="report('deleted')">Delete</button>
<button onclick="report(confirm('Really?'))">Tidy</button>
<form action=/found><input type=search name=q aria-label=Search></form>
<a href=/found>Elsewhere</a>"#;

#[tokio::test]
async fn nothing_asks_on_a_test_site() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", LOCAL).await;
    let page = ada.goto(CHECKOUT).await;
    ada.click(&page.ref_of("Delete")).await.ok();
    ada.click(&page.ref_of("Tidy")).await.ok();
    ada.call("browser_dialog", json!({"accept": true})).await.ok();
    ada.click(&page.ref_of("Continue")).await.ok();
    assert_eq!(
        (daemon.site.reports(), daemon.site.hits("/order").len()),
        (vec!["deleted".into(), "true".into()], 1)
    );
}

#[tokio::test]
async fn on_a_granted_site_only_what_is_consequential_asks_and_does_so_each_time() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada.goto(CHECKOUT).await;
    ada.fill(&page.ref_of("Amount"), "25").await.ok();
    ada.call("browser_select", json!({"ref": page.ref_of("Size"), "values": ["Large"]})).await.ok();
    ada.click(&page.ref_of("Details")).await.ok();
    for _ in 0..2 {
        daemon.allow(&ada, ada.click(&page.ref_of("Delete")).await, "action").await.ok();
    }
    daemon.deny(&ada, ada.click(&page.ref_of("Delete")).await, "action").await;
    ada.click(&page.ref_of("Tidy")).await.ok();
    daemon.deny(&ada, ada.call("browser_dialog", json!({"accept": true})).await, "action").await;
    ada.call("browser_dialog", json!({"accept": false})).await.ok();
    daemon.site.expect(&["details", "deleted", "deleted", "false"]).await;

    for (tool, arguments) in [
        ("browser_click", json!({"ref": page.ref_of("Continue")})),
        ("browser_press", json!({"key": "Enter", "ref": page.ref_of("Amount")})),
        ("browser_press", json!({"key": "Space", "ref": page.ref_of("Continue")})),
        ("browser_fill", json!({"ref": page.ref_of("Amount"), "text": "25", "submit": true})),
    ] {
        let pending = ada.call(tool, arguments).await;
        let summary = daemon.gate(&pending, "action").await["summary"].to_string();
        assert!(
            summary.contains("25") && summary.contains("Large") && summary.contains("/order"),
            "{summary}"
        );
    }
    assert!(daemon.site.hits("/order").is_empty());
    ada.call("browser_fill", json!({"ref": page.ref_of("Search"), "text": "tea", "submit": true}))
        .await
        .shows("/found?q=tea");
}

#[tokio::test]
async fn a_click_by_coordinate_is_judged_by_what_is_there() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", &["--can", "vision", "--site", "local"]).await;
    let url = daemon
        .site
        .page(r#"<button style="position:fixed;inset:0;width:100%" onclick="report('paid')">Pay</button>"#);
    ada.call("browser_action", json!({"action": "launch", "url": url})).await.ok();
    let pending = ada.call("browser_action", json!({"action": "click", "coordinate": "100,100"})).await;
    assert!(daemon.site.reports().is_empty());
    daemon.allow(&ada, pending, "action").await.ok();
    daemon.site.expect(&["paid"]).await;
}

#[tokio::test]
async fn elsewhere_reading_is_free_and_a_yes_to_input_trusts_the_site_until_it_is_forgotten() {
    let mut daemon = Daemon::with_settings(&[PUBLIC_NAMES]).await;
    let (home, away) = (daemon.site.origin(), daemon.site.origin_named("shop.example.com"));
    daemon.site.page_at("/checkout", CHECKOUT);
    let ada = daemon.agent("ada", &["--site", &home]).await;
    let link = ada.goto(&format!("<a href={away}/checkout>Shop</a>")).await.ref_of("Shop");
    let page = ada.click(&link).await.ok();
    ada.call("browser_hover", json!({"ref": page.ref_of("Details")})).await.ok();
    ada.call("browser_scroll", json!({"direction": "down"})).await.ok();
    ada.call("browser_read", json!({})).await.ok();
    // A yes to one action says nothing about the site.
    daemon.allow(&ada, ada.click(&page.ref_of("Delete")).await, "action").await.ok();
    daemon.deny(&ada, ada.click(&page.ref_of("Details")).await, "site").await;
    daemon.deny(&ada, ada.navigate(&away).await, "site").await;
    daemon.allow(&ada, ada.fill(&page.ref_of("Amount"), "1").await, "site").await.ok();
    ada.click(&page.ref_of("Details")).await.ok();
    daemon.site.expect(&["deleted", "details"]).await;

    daemon.crash().await;
    daemon.serve().await;
    assert_eq!(daemon.list("agents").await[0]["trusted_sites"], json!([away]));
    daemon.agent("ada", &[]).await.navigate(&away).await.ok();
    daemon.gate(&daemon.agent("bob", &[]).await.navigate(&away).await, "site").await;
    daemon.cli(&["agents", "forget", "ada", &away]).await;
    daemon.gate(&ada.navigate(&away).await, "site").await;
}

#[tokio::test]
async fn ask_always_adds_typing_and_choosing() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", &["--site", "local", "--ask-always"]).await;
    let page = ada.goto(CHECKOUT).await;
    daemon.deny(&ada, ada.fill(&page.ref_of("Amount"), "77").await, "input").await;
    daemon
        .deny(
            &ada,
            ada.call("browser_press", json!({"key": "7", "ref": page.ref_of("Amount")})).await,
            "input",
        )
        .await;
    ada.snapshot().await.shows(": 10\n");
    let pending = ada.call("browser_select", json!({"ref": page.ref_of("Size"), "values": ["Large"]})).await;
    daemon.allow(&ada, pending, "input").await.shows("Large");
    ada.click(&page.ref_of("Details")).await.ok();
}

#[tokio::test]
async fn a_batch_waits_at_each_gate_and_repeats_no_step() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada.goto(CHECKOUT).await;
    let steps = ["Details", "Delete", "Details", "Delete", "Details"]
        .map(|name| json!({"action": "click", "ref": page.ref_of(name)}));
    let first = ada.call("browser_batch", json!({"steps": steps})).await.shows("step 2 of 5");
    let second = daemon.allow(&ada, first, "action").await.shows("step 4 of 5");
    daemon.deny(&ada, second, "action").await;
    daemon.site.expect(&["details", "deleted", "details"]).await;
}

#[tokio::test]
async fn a_yes_is_void_once_the_form_has_changed() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let changer = "<script>setInterval(async () => {
      if ((await fetch('/signal')).ok) document.forms[0].amount.value = 9999;
    }, 100)</script>";
    let page = ada.goto(&format!("{CHECKOUT}{changer}")).await;
    let pending = ada.click(&page.ref_of("Continue")).await;
    daemon.site.route("/signal", async |_| "now");
    ada.until_shown(ada.snapshot().await, ": 9999").await;
    daemon.allow(&ada, pending, "action").await.refused("stale_ref");
    assert!(daemon.site.hits("/order").is_empty());
}

#[tokio::test]
async fn a_gate_ends_with_another_action_or_with_silence_and_is_its_own_thread_s() {
    let daemon = Daemon::start().await;
    let (ada, bob) = (daemon.agent("ada", GRANTED).await, daemon.agent("bob", GRANTED).await);
    let page = ada.goto(CHECKOUT).await;
    let pending = ada.click(&page.ref_of("Delete")).await;
    let picture = daemon.gate(&pending, "action").await["picture"].as_str().unwrap().to_owned();
    assert!(std::fs::read(picture).unwrap().starts_with(b"\xff\xd8"));
    bob.wait_for_gate(&pending).await.refused("not_found");
    ada.click(&page.ref_of("Details")).await.ok();
    ada.wait_for_gate(&pending).await.refused("denied");
    daemon.refused(&["approvals", "allow", pending.header("approval")]).await;

    daemon.cli(&["settings", "set", "approvals.timeout", "1s"]).await;
    ada.wait_for_gate(&ada.click(&page.ref_of("Delete")).await).await.refused("denied");
    daemon.site.expect(&["details"]).await;
}

#[tokio::test]
async fn a_yes_is_void_once_the_price_has_changed() {
    const FORM: &str = "<form method=post action=/order><button>Place order</button>";
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let framed = daemon.site.page(FORM);
    for (html, is_void) in [
        (format!("{FORM}<p>Teapot: <b id=sum>30</b> EUR"), true),
        (format!("<aside><dl><dt>Total<dd>$<span id=sum>30</span></dl></aside>{FORM}"), true),
        (format!("<p>Summe: <span id=sum>30</span>,50<iframe src={framed}></iframe>"), true),
        (format!("<p>Also on sale: a tray for $<span id=sum>30</span>{FORM}"), false),
        (format!("{FORM}<p>Total: $30. Held for <span id=sum>30</span> more seconds"), false),
    ] {
        let (sign, orders) = (format!("/sign/{}", html.len()), daemon.site.hits("/order").len());
        let change = format!(
            "<script>const poll = setInterval(async () => {{
              if (!(await fetch('{sign}')).ok) return;
              clearInterval(poll); sum.textContent = 300; fetch('{sign}/seen');
            }}, 50)</script>"
        );
        let page = ada.with_frames(ada.goto(&(html.clone() + &change)), &["Place order"]).await;
        let pending = ada.click(&page.ref_of("Place order")).await;
        daemon.site.route(&sign, async |_| "now");
        daemon.site.wait_for(&format!("{sign}/seen")).await;
        let reply = daemon.allow(&ada, pending, "action").await;
        assert_eq!(reply.text.contains("price has changed"), is_void, "{html}\n{}", reply.text);
        assert_eq!(daemon.site.hits("/order").len() - orders, usize::from(!is_void), "{html}");
    }
}
