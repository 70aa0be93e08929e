//! A half-filled form survives parking, and nothing is sent by putting it back.

use rustix::process::Signal;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, LOCAL, Reply, Tester};

async fn select(agent: &Agent, page: &Reply, list: &str, values: &[&str]) {
    agent.call("browser_select", json!({"ref": page.ref_of(list), "values": values})).await.ok();
}

/// The page's lines, without their refs.
fn fields(page: &Reply) -> Vec<String> {
    let lines = page.text.lines().filter(|line| line.contains("[ref="));
    let plain = |line: &str| {
        let (before, after) = line.split_once("[ref=").unwrap();
        format!("{before}{}", after.split_once(']').unwrap().1).replace(" [focused]", "")
    };
    lines.map(plain).collect()
}

#[tokio::test]
async fn every_ordinary_field_comes_back_also_after_a_restart() {
    let mut daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let frame = daemon.site.page("<input aria-label=Framed>").replace("127.0.0.1", "localhost");
    let html = format!(
        r#"<form method=post action=/send>
            <textarea name=letter aria-label=Letter></textarea><input aria-label=Title value=Old>
            <input type=date aria-label=Day><input readonly id=picked aria-label=Picked onclick="value = 'May 4'">
            <select aria-label=Size><option>S<option>L</select>
            <select multiple aria-label=Extras><option>Cap<option>Bag<option>Pin</select>
            <label><input type=radio name=speed value=slow checked>Slow</label>
            <label><input type=radio name=speed value=fast>Fast</label>
            <label><input type=checkbox checked>News</label>
            <label><input type=checkbox onchange="more.innerHTML = '<input aria-label=Greeting>'">Gift</label><p id=more></p>
            </form><div contenteditable aria-label=Comment></div><p id=host></p><iframe src={frame}></iframe>
            <script>host.attachShadow({{mode: 'closed'}}).innerHTML = '<input aria-label=Shadowed>'</script>"#
    );
    let page = ada.with_frames(ada.goto(&html), &["Framed"]).await;
    let texts = [("Letter", "Dear Bob,\n\nhello"), ("Title", ""), ("Day", "2027-03-04"), ("Comment", "Nice")];
    for (field, text) in texts.into_iter().chain([("Shadowed", "inside"), ("Framed", "beyond")]) {
        ada.fill(&page.ref_of(field), text).await.ok();
    }
    select(&ada, &page, "Size", &["L"]).await;
    select(&ada, &page, "Extras", &["Cap", "Pin"]).await;
    for control in ["Picked", "Fast", "News"] {
        ada.click(&page.ref_of(control)).await.ok();
    }
    ada.fill(&ada.click(&page.ref_of("Gift")).await.ref_of("Greeting"), "Happy day").await.ok();
    let filled = fields(&ada.snapshot().await.shows("May 4"));

    daemon.park().await;
    assert!(daemon.files_holding("Happy day").is_empty());
    assert_eq!(fields(&ada.snapshot().await.shows("is back in 13 fields").lacks("is gone")), filled);
    daemon.end_with(Signal::TERM).await;
    daemon.serve().await;
    assert_eq!(fields(&ada.snapshot().await), filled);
    assert!(daemon.site.hits("/send").is_empty());
}

#[tokio::test]
async fn secrets_are_not_kept_and_are_named() {
    let ada = Tester::start().await;
    let html = "<input aria-label=Name><input type=password aria-label=Password><input autocomplete=cc-number aria-label=Card>";
    let page = ada.goto(&format!("{html}<button onclick=\"report([...document.querySelectorAll('input')].map(it => it.value))\">Tell</button>")).await;
    for (field, text) in [("Name", "Ada"), ("Password", "tulip-42x"), ("Card", "4242424242424242")] {
        ada.fill(&page.ref_of(field), text).await.ok();
    }
    ada.daemon.park().await;
    let page = ada.snapshot().await.shows(r#"unsent input is gone from "Password", "Card""#);
    ada.click(&page.ref_of("Tell")).await.ok();
    ada.site.expect(&["Ada,,"]).await;
}

#[tokio::test]
async fn the_page_learns_of_its_fields_and_sends_nothing() {
    let daemon = Daemon::start().await;
    daemon.site.route("/find", async |_| axum::http::StatusCode::NO_CONTENT);
    let html = r#"<form action=/find><select name=size aria-label=Size onchange="form.submit()"><option>S<option>L</select></form>
        <input aria-label=Draft oninput="echo.textContent = `Knows ${value}`; fetch('/look?' + value);
            setTimeout(() => fetch('/save', {method: 'POST', body: value}), 200); navigator.sendBeacon('/beacon')"><p id=echo>"#;
    for grants in [LOCAL, GRANTED] {
        let ada = daemon.agent("ada", grants).await;
        let page = ada.goto(html).await;
        select(&ada, &page, "Size", &["L"]).await;
        let filled = ada.fill(&page.ref_of("Draft"), "letter").await;
        if grants == GRANTED {
            daemon.allow(&ada, filled, "request").await.ok();
        }
        daemon.site.wait_for("/save").await;
        daemon.park().await;
        let sent = || ["/find", "/look", "/save", "/beacon"].map(|path| daemon.site.hits(path).len());
        let before = sent();
        assert!(before.iter().all(|&count| count > 0));
        ada.snapshot().await.shows("Knows letter").shows(": L").shows("was blocked");
        assert_eq!(sent(), before);
    }
}

#[tokio::test]
async fn text_follows_its_row_and_never_lands_in_another() {
    let ada = Tester::start().await;
    let rows = |names: &[&str]| {
        let rows: String =
            names.iter().map(|name| format!("<tr><td>{name}<td><input name=note aria-label=Note>")).collect();
        ada.site.page_at("/rows", &format!("<table>{rows}</table>"))
    };
    let notes = ada.navigate(&rows(&["Ada", "Bob", "Cy"])).await.refs_of("Note");
    ada.fill(&notes[0], "for Ada").await.ok();
    ada.fill(&notes[1], "for Bob").await.ok();
    ada.daemon.park().await;
    rows(&["Dee", "Eve", "Bob"]);
    let page = ada.snapshot().await.shows("unsent input is gone").lacks("for Ada");
    assert!(page.text.find("Eve") < page.text.find("for Bob"), "{}", page.text);
}

#[tokio::test]
async fn a_tab_with_unsent_input_is_parked_last() {
    let daemon = Daemon::with_settings(&[("browser.max_live_tabs", "2")]).await;
    let ada = daemon.agent("ada", GRANTED).await;
    ada.fill(&ada.goto("<input aria-label=Note>").await.ref_of("Note"), "draft").await.ok();
    for name in ["bob", "cy"] {
        daemon.agent(name, GRANTED).await.goto("<input aria-label=Note>").await;
    }
    assert_eq!(daemon.tab_states().await, ["live", "parked", "live"]);
}

#[tokio::test]
async fn a_gate_shows_input_that_was_put_back_as_the_agent_s_change() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada
        .goto("<form method=post><label>Payee <input name=to value=Bo></label><button>Save</button></form>")
        .await;
    ada.fill(&page.ref_of("Payee"), "Cy").await.ok();
    daemon.park().await;
    let pending = ada.click(&ada.snapshot().await.ref_of("Save")).await;
    let changes = &daemon.gate(&pending, "action").await["changes"];
    assert_eq!(*changes, json!([{"name": "Payee", "old": "Bo", "new": "Cy"}]));
}
