//! What a reply says has changed.

use serde_json::json;
use tabherd_tests::Tester;

use super::{outline, select};

#[tokio::test]
async fn rows_that_changed_do_not_read_as_neighbours() {
    let agent = Tester::start().await;
    let table = "<table id=t><tr><td>b<tr><td>c<tr><td>d<tr><td>e</table>";
    for (script, rows) in [
        (
            "t.rows[0].cells[0].innerText = 'a'; t.rows[3].cells[0].innerText = 'z'",
            "row: a,unchanged: 2 rows,row: z",
        ),
        ("t.innerHTML = [...'edcb'].map(x => '<tr><td>' + x).join('')", "row: e,row: d,row: c,row: b"),
    ] {
        let page = agent.goto(&format!("<button onclick=\"{script}\">Sort</button>{table}")).await;
        let changes = outline(&agent.click(&page.ref_of("Sort")).await);
        assert_eq!(changes.trim().replace("\n  - ", ","), format!("- table,{rows}"));
    }
}

#[tokio::test]
async fn a_list_whose_options_changed_shows_them() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<select aria-label=Land onchange=\"town.add(new Option('Bergen'))\"><option>None<option>Norway</select>
            <select aria-label=Town id=town><option>Any</select>",
        )
        .await;
    select(&agent, &page.ref_of("Land"), &["Norway"]).await.shows("options: Any | Bergen").lacks("None");
}

#[tokio::test]
async fn a_move_to_a_fragment_gives_changes_unless_it_leads_to_something_unread() {
    let agent = Tester::start().await;
    let filler = "<p>Filler for a long page</p>".repeat(1500);
    let page = agent
        .goto(&format!(
            "<style>#tip:not(:target) {{display:none}}</style><a href=#tip>Help</a><a href=#end>Down</a>
            <p id=tip>Try this</p>{filler}<p id=end>The end"
        ))
        .await;
    agent.click(&page.ref_of("Help")).await.shows("view: changes").shows("Try this").lacks("Filler");
    agent.click(&page.ref_of("Down")).await.shows("view: page").shows("The end");

    let routed = "<a href=#/inbox>Inbox</a><main id=m><p>One<p>Two<p>Three</main>
        <script>onhashchange = () => m.innerHTML = '<h1>Mail</h1>'</script>";
    let page = agent.goto(routed).await;
    agent.click(&page.ref_of("Inbox")).await.shows("view: page").shows("Mail");
    let url = format!("{}#again", page.header("url"));
    agent.call("browser_navigate", json!({ "url": url })).await.shows("view: page");
}
