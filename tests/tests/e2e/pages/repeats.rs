//! What a reply says only once.

use serde_json::json;
use tabherd_tests::Tester;

#[tokio::test]
async fn a_menu_that_was_on_the_last_page_takes_one_line_and_its_refs_work() {
    let agent = Tester::start().await;
    let tides = agent.site.page("<h1>High water</h1>");
    let menu = format!(
        "<nav><a href=/a>Ships</a> <a href=/b>Docks</a> <a href=/c>Crew</a> <a href={tides}>Tides</a></nav>"
    );
    let second = agent.site.page(&format!("{menu}<h1>Second</h1>"));
    let first = format!("{menu}<a href={second}>Onward</a>");
    agent.goto(&first).await;
    let page = agent.goto(&first).await.lacks("same links");
    let next = agent.click(&page.ref_of("Onward")).await.shows("- same links: Ships [e");
    let whole = agent.call("browser_snapshot", json!({})).await.lacks("same links");
    let link = whole.ref_of(r#"link "Tides""#);
    next.shows(&format!("Tides [{link}]"));
    agent.click(&link).await.shows("High water");
}

#[tokio::test]
async fn a_toolbar_that_was_drawn_again_takes_one_line() {
    let agent = Tester::start().await;
    let html = "<div role=toolbar id=bar><button>Bold</button><button>Italic</button><button>Quote</button>
        <button>List</button></div><button onclick='bar.innerHTML += ``'>Redraw</button>";
    let page = agent.goto(html).await;
    agent.click(&page.ref_of("Redraw")).await.shows("- same buttons: Bold [e");
}

#[tokio::test]
async fn a_gap_in_a_menu_has_no_line() {
    let agent = Tester::start().await;
    let html = "<ul onclick=''><li>Ships</li><li class=menu-separator style=height:9px><div></div></li><li>Docks</li></ul>";
    agent.goto(html).await.shows(r#"listitem "Docks" [ref="#).lacks("separator");
}

#[tokio::test]
async fn options_names_and_headings_are_not_said_over_and_over() {
    let agent = Tester::start().await;
    let ports = ["Oslo", "Bergen", "Stavanger", "Trondheim", "Kristiansand", "Hammerfest"];
    let list = format!("<select><option>{}</select>", ports.join("<option>"));
    let icon = |alt| format!("<img alt='{alt}' width=16 height=16>");
    let card = |title| format!("<h2>{title}</h2><p><button>Edit</button><button>Copy</button></p>");
    let long = "Minutes of the meeting of the harbour board in the spring";
    let html = format!(
        "{list}{list}<a href=/a>{} Browse</a> <a href=/b>{} Unlocked door</a>{}{}",
        icon("Browse"),
        icon("Locked"),
        card("Ada"),
        card(long)
    );
    let page = agent.goto(&html).await;
    page.shows("- same options: as for [e1]")
        .shows(r#"link "Browse" ["#)
        .shows(r#"link "Locked Unlocked door""#)
        .shows(r#"button "Copy" [under=Ada]"#)
        .shows(&format!(r#"button "Edit" [under="{long}"]"#))
        .shows(r#"button "Copy" [ref="#);
    agent.call("browser_snapshot", json!({})).await.lacks("same options");
}

#[tokio::test]
async fn the_controls_that_each_row_has_again_take_one_line() {
    let agent = Tester::start().await;
    let row =
        |n| format!("<tr><td>Ship {n}<td><button>Edit</button><button onclick=report({n})>Moor</button>");
    let table = format!("<table>{}</table>", (1..=10).map(row).collect::<String>());
    agent.goto(&table).await.lacks("same buttons");
    let page = agent.goto(&format!("<a href={}>Fleet</a>", agent.site.page(&table))).await;
    let folded = agent.click(&page.ref_of("Fleet")).await;
    assert_eq!(folded.refs_of("Moor").len(), 1);
    let last = agent.snapshot().await.refs_of("Moor").remove(9);
    folded.shows("Ship 10\n    - same buttons: Edit [e").shows(&format!("Moor [{last}]\n</page>"));
    agent.click(&last).await.ok();
    agent.site.expect(&["10"]).await;
}
