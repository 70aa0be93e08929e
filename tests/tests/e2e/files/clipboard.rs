use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, LOCAL, Reply, Tester};

use super::{PASSWORD, on_both_browsers};

const FIELD: &str = "<input aria-label=Scratch oninput=report(value)>";

async fn paste(agent: &Agent, field: &str) -> Reply {
    agent.call("browser_press", json!({"ref": field, "key": "Control+v"})).await
}

#[tokio::test]
async fn a_copy_button_fills_only_its_own_thread_s_clipboard() {
    const PAGE: &str = r#"<button onclick="navigator.clipboard.writeText('one')">Copy</button>
      <button onclick="navigator.clipboard.write([new ClipboardItem({'text/plain': Promise.resolve(new Blob(['two'], {type: 'text/plain'}))})])">Copy</button>
      <button onclick="const box = document.body.appendChild(document.createElement('textarea'));
        box.value = 'three'; box.select(); document.execCommand('copy'); box.remove()">Copy</button>
      <button onclick="document.oncopy = event => { event.clipboardData.setData('text/plain', 'four'); return false };
        document.execCommand('copy')">Copy</button>
      <button onclick="navigator.clipboard.readText().then(report, error => report(error.name))">Peek</button>"#;
    for daemon in on_both_browsers().await {
        let (ada, bob) = (daemon.agent("ada", GRANTED).await, daemon.agent("bob", GRANTED).await);
        let page = ada.goto(PAGE).await;
        for (button, text) in page.refs_of("Copy").iter().zip(["one", "two", "three", "four"]) {
            ada.click(button).await.shows(&format!("copied \"{text}\""));
        }
        ada.click(&page.ref_of("Peek")).await.ok();
        paste(&bob, &bob.goto(FIELD).await.ref_of("Scratch")).await.refused("unsupported");
        let other_tab = ada.call("browser_open", json!({"url": daemon.site.page(FIELD)})).await;
        paste(&ada, &other_tab.ref_of("Scratch")).await.shows("pasted \"four\"");
        daemon.site.expect(&["NotAllowedError", "four"]).await;
    }
}

#[tokio::test]
async fn a_page_that_handles_the_keys_itself_gets_its_own_formats_back() {
    let agent = Tester::start().await;
    let page = agent.goto(r#"<div tabindex=0 role=application aria-label=Sheet>Cells</div><input aria-label=Name value=Ada oninput="report('left ' + value)"><script>
      document.oncopy = event => { event.clipboardData.setData('application/x-cells', 'A1'); return false };
      document.onpaste = event => { report(event.clipboardData.getData('application/x-cells')); return false }</script>"#).await;
    let steps = ["Control+c", "Control+v"].map(|key| json!({"action": "press", "key": key}));
    agent.press("Tab").await.ok();
    agent.call("browser_batch", json!({"steps": steps})).await.ok();
    agent.call("browser_press", json!({"ref": page.ref_of("Name"), "key": "Control+a"})).await.ok();
    agent.press("Control+x").await.shows("copied \"Ada\"");
    agent.site.expect(&["A1", "left "]).await;
}

#[tokio::test]
async fn a_copied_secret_stays_redacted_and_no_paste_reaches_a_password_field() {
    let daemon = Daemon::start().await;
    daemon.save_login(&daemon.site.origin(), PASSWORD, &[]).await;
    let markup = format!(
        "<button onclick=\"navigator.clipboard.writeText('key {PASSWORD}')\">Copy</button>{FIELD}<input type=password aria-label=Word>"
    );
    for (name, grants) in [("ada", LOCAL), ("bob", GRANTED)] {
        let agent = daemon.agent(name, grants).await;
        let page = agent.goto(&markup).await;
        agent.click(&page.ref_of("Copy")).await.shows("key [secret]").shows("redacted");
        paste(&agent, &page.ref_of("Scratch")).await.ok();
        assert_eq!(
            paste(&agent, &page.ref_of("Word")).await.code(),
            (name == "bob").then_some("needs_human")
        );
    }
    daemon.site.expect(&["key [secret]"; 2]).await;
}

#[tokio::test]
async fn the_middle_button_pastes_no_other_agent_s_selection() {
    for daemon in on_both_browsers().await {
        let (ada, bob) = (daemon.agent("ada", GRANTED).await, daemon.agent("bob", GRANTED).await);
        let own = ada.goto("<input aria-label=Note value=private>").await.ref_of("Note");
        ada.call("browser_click", json!({"ref": own, "count": 3})).await.ok();
        for markup in [FIELD.to_owned(), format!("<iframe sandbox srcdoc='{FIELD}'></iframe>")] {
            let field = bob.goto(&markup).await.ref_of("Scratch");
            bob.call("browser_click", json!({"ref": field, "button": "middle"})).await.ok();
            bob.snapshot().await.shows("Scratch").lacks("private");
        }
    }
}
