use serde_json::json;
use tabherd_tests::Tester;

#[tokio::test]
async fn all_four_dialogs_are_reported_and_answered() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<button onclick='alert(`Hello`);report(confirm(`Sure?`));report(prompt(`Name?`))'>Ask</button>
            <a href=/away>Leave</a><script>onbeforeunload = event => event.preventDefault()</script>",
        )
        .await;
    let answer = async |accept: bool| agent.call("browser_dialog", json!({ "accept": accept })).await;
    let asked = agent.click(&page.ref_of("Ask")).await.shows(r#"note: alert "Hello""#);
    assert_eq!(asked.header("dialog"), r#"confirm "Sure?""#);
    agent.snapshot().await.refused("dialog_open");
    answer(false).await.shows(r#"dialog: prompt "Name?""#);
    agent.call("browser_dialog", json!({ "accept": true, "text": "Ada" })).await.ok();
    agent.site.expect(&["false", "Ada"]).await;

    agent.click(&page.ref_of("Leave")).await.shows("dialog: beforeunload");
    answer(false).await.lacks("/away");
    agent.click(&page.ref_of("Leave")).await.shows("dialog: beforeunload");
    answer(true).await.shows("/away");
}

#[tokio::test]
async fn a_popup_that_closes_itself_leaves_its_opener_in_front() {
    let agent = Tester::start().await;
    agent.site.page_at("/consent", "<button onclick=opener.postMessage(1);window.close()>Allow</button>");
    let opener = "<button onclick=window.open(`/consent`)>Connect</button>
        <script>onmessage = () => document.body.append('Connected')</script>";
    let opened = agent.click(&agent.goto(opener).await.ref_of("Connect")).await.shows("/consent");
    let tab = opened.header("note").split(' ').nth(2).unwrap();
    let popup = agent.call("browser_snapshot", json!({ "tab": tab })).await;
    agent.call("browser_click", json!({ "tab": tab, "ref": popup.ref_of("Allow") })).await.ok();
    agent.call("browser_wait", json!({ "text": "Connected" })).await.ok();
}
