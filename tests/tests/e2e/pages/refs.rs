use serde_json::json;
use tabherd_tests::{Daemon, Tester};

#[tokio::test]
async fn a_ref_is_stale_once_it_means_something_else() {
    let daemon = Daemon::start().await;
    let agent = daemon.agent("ada", &["--test-site", "local", "--can", "browser,script"]).await;
    let button = "<button id=b onclick=report(`deleted`)>Delete</button>";
    for (html, script) in [
        (button.to_owned(), "b.textContent = 'Delete all'"),
        (format!("<table><tr><td id=who>Ada<td>{button}</table>"), "who.textContent = 'Bob'"),
        (format!("<div><b id=who>Ada</b>{button}</div>"), "who.textContent = 'Bob'"),
        (format!("<div><b id=who>Order 17</b>{button}</div>").repeat(2), "who[0].textContent = 'Order 27'"),
        (format!("<table><tr><td><input id=who value=Ada><td>{button}</table>"), "who.value = 'Bob'"),
    ] {
        let page = agent.goto(&html).await;
        agent.call("browser_evaluate", json!({ "script": script })).await.ok();
        agent.click(&page.ref_of("Delete")).await.refused("stale_ref");
    }
    assert!(agent.site.reports().is_empty());
}

#[tokio::test]
async fn a_ref_outlasts_the_agents_own_edits_but_not_its_page() {
    let agent = Tester::start().await;
    let html = "<ul><li>Milk <b id=n>1</b> <button onclick=n.textContent++>More</button></ul>
        <table><tr><td><input aria-label=Name value=Ada><td><button>Save</button></table>";
    let page = agent.goto(html).await;
    let steps = json!([
        { "action": "click", "ref": page.ref_of("More") },
        { "action": "click", "ref": page.ref_of("More") },
        { "action": "fill", "ref": page.ref_of("Name"), "text": "Bob" },
        { "action": "click", "ref": page.ref_of("Save") },
    ]);
    agent.call("browser_batch", json!({ "steps": steps })).await.ok().shows("Milk 3");
    assert_eq!(agent.snapshot().await.refs_of("button"), page.refs_of("button"));
    agent.goto(html).await;
    agent.click(&page.ref_of("More")).await.refused("stale_ref");
}
