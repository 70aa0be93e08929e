use axum::http::StatusCode;
use axum::response::Redirect;
use serde_json::json;
use tabherd_tests::{Daemon, Tester};

use super::read;
use crate::files::small_pdf;

#[tokio::test]
async fn documents_of_other_types_are_read() {
    let agent = Tester::start().await;
    let pdf = small_pdf("Marmalade");
    for (kind, body) in [
        ("application/json", r#"{"jam": "Marmalade"}"#),
        ("text/plain", "Marmalade"),
        ("application/xml", "<jam>Marmalade</jam>"),
        ("application/xhtml+xml", "<html xmlns='http://www.w3.org/1999/xhtml'><body>Marmalade</body></html>"),
        ("image/svg+xml", "<svg xmlns='http://www.w3.org/2000/svg'><text y='20'>Marmalade</text></svg>"),
        ("application/pdf", &pdf),
    ] {
        let answer = ([("content-type", kind)], body.to_owned());
        let url = agent.site.route(&format!("/{kind}"), move |_| std::future::ready(answer.clone()));
        agent.navigate(&url).await.shows("Marmalade");
        read(&agent).await.shows("Marmalade");
    }
}

#[tokio::test]
async fn each_page_of_a_long_pdf_is_read() {
    let agent = Tester::start().await;
    let sheets: Vec<String> = (1..=130).map(|number| format!("Sheet {number}.")).collect();
    let answer = ([("content-type", "application/pdf")], tabherd_tests::pdf_of_pages(&sheets));
    let url = agent.site.route("/long.pdf", move |_| std::future::ready(answer.clone()));
    let (mut page, mut text) = (agent.navigate(&url).await, read(&agent).await);
    for (index, sheet) in sheets.iter().enumerate() {
        page = page.shows(&format!("\"Page {}\" [level=2]\n- text: {sheet}", index + 1));
        text = text.shows(sheet);
    }
}

#[tokio::test]
async fn statuses_redirects_and_history_are_reported() {
    let agent = Tester::start().await;
    let site = &agent.site;
    site.route("/empty", async |_| StatusCode::NOT_FOUND);
    site.route("/nothing", async |_| StatusCode::NO_CONTENT);
    let moved = site.route("/moved", async |_| Redirect::to("/empty"));
    assert_eq!(agent.navigate(&moved).await.shows("/empty").header("status"), "404");

    let page = agent
        .goto(
            "<a href=/nothing>Stay</a><button onclick='history.pushState(0,``,`/two`);view.textContent=`Second`'>Next</button>
            <p id=view>First</p><script>onpopstate = () => view.textContent = 'First'</script>",
        )
        .await;
    agent.click(&page.ref_of("Stay")).await.ok().lacks("/nothing");
    agent.click(&page.ref_of("Next")).await.shows("/two").shows("view: page").shows("Second");
    agent.call("browser_navigate", json!({ "go": "back" })).await.shows("First");
}

#[tokio::test]
async fn a_page_that_forbids_scripts_can_be_worked() {
    let agent = Tester::start().await;
    let policy = "default-src 'none'; require-trusted-types-for 'script'; sandbox allow-forms";
    let headers = [("content-type", "text/html"), ("content-security-policy", policy)];
    let url = agent
        .site
        .route("/strict", move |_| async move { (headers, "<form><input name=q aria-label=Query></form>") });
    let field = agent.navigate(&url).await.ref_of("Query");
    agent.call("browser_fill", json!({ "ref": field, "text": "jam", "submit": true })).await.shows("?q=jam");
}

#[tokio::test]
async fn scripts_give_results_and_logs_come_once() {
    let daemon = Daemon::start().await;
    let agent = daemon.agent("ada", &["--test-site", "local", "--can", "browser,script"]).await;
    agent.goto("<script>console.warn('%c%d items, 5% off', 'color:red', 3, {a: 1}); fetch('/gone'); null.x</script>").await;
    let logs = async || agent.call("browser_logs", json!({})).await;
    logs().await.shows("3 items, 5% off {a: 1}").shows("TypeError").shows("404 GET");
    logs().await.lacks("items");
    let evaluate = async |script: &str| agent.call("browser_evaluate", json!({ "script": script })).await;
    evaluate("Promise.resolve({ sum: [1 + 1] })").await.shows(r#"{"sum":[2]}"#);
    evaluate("missing.name").await.refused("invalid_argument").shows("ReferenceError");
}
