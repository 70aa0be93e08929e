use serde_json::json;
use tabherd_tests::Tester;

use super::{find, outline, read};

#[tokio::test]
async fn a_snapshot_says_each_thing_once() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<div><div><h1>Orders</h1></div></div><p>Was <del>$9</del>, now <b>$5</b>
            <div id=age>Age</div><div role=combobox aria-labelledby=age tabindex=0>20</div>
            <label><span style=cursor:pointer><input type=checkbox checked><svg width=9 height=9></svg></span> Paid</label>
            <div role=tablist><div role=tab><a href=#one>One</a></div></div>
            <ul><li><a href=/a>Guide</a> (new) »<li><input type=checkbox aria-label=Done> Milk</ul>
            <table><tr><th><button>Who</button><th>Sum<tr><td>Ada<td>40.00<td><button>Delete</button></table>",
        )
        .await;
    let expected = r#"- heading "Orders" [level=1]
- text: Was ~~$9~~, now $5
- combobox "Age" [ref]: 20
- checkbox "Paid" [checked] [ref]
- tablist
  - tab "One" [ref]
- link "Guide" [ref]
  - text: (new) »
- listitem: Milk
  - checkbox "Done" [ref]
- table
  - row: Who | Sum
    - button "Who" [ref]
  - row: Ada | 40.00
    - button "Delete" [ref]
"#;
    assert_eq!(outline(&page), expected);
}

#[tokio::test]
async fn cursors_lose_and_repeat_nothing() {
    let agent = Tester::start().await;
    for (start, item) in
        [("", "<p>@ 日本語 text"), ("<table>", "<tr><td>@<td>filler"), ("<p>", "<b>@</b> some filler ")]
    {
        let items: String = (0..1500).map(|n| item.replace('@', &format!("#{n}#"))).collect();
        agent.goto(&format!("{start}{items}")).await;
        for tool in ["browser_snapshot", "browser_read"] {
            let (mut numbers, mut cursor, mut replies) = (Vec::new(), None, 0);
            while replies == 0 || cursor.is_some() {
                let reply = agent.call(tool, json!({ "cursor": cursor })).await.ok();
                numbers.extend(reply.text.split('#').filter_map(|part| part.parse::<u32>().ok()));
                cursor = reply.headers("more").first().map(ToString::to_string);
                replies += 1;
            }
            assert!(replies > 1 && numbers.into_iter().eq(0..1500), "{tool} of {item}");
        }
    }
}

#[tokio::test]
async fn whatever_is_found_can_be_clicked() {
    let agent = Tester::start().await;
    let filler = "<p>Filler for a long page".repeat(1500);
    let listener = "<script>onclick = event => report(event.target.textContent)</script>";
    let page = format!("{listener}{filler}<p>Plain words</p><table><tr><td>Ada<td>Lagos</table>");
    agent.goto(&page).await.lacks("Plain words");
    agent.click(&find(&agent, "plain WORDS").await.ref_of("Plain words")).await.ok();
    agent.click(&find(&agent, "Lagos").await.ref_of(r#"cell "Lagos""#)).await.ok();
    agent.site.expect(&["Plain words", "Lagos"]).await;
    find(&agent, "absent").await.shows("nothing that the page shows matches");
}

#[tokio::test]
async fn a_modal_comes_first_with_or_without_a_role() {
    let agent = Tester::start().await;
    let filler = "<p>Filler for a long page</p>".repeat(1500);
    for modal in [
        "<dialog id=d><button>Not now</button></dialog><script>d.showModal()</script>",
        "<div style='position:fixed;inset:0;background:#0008'><button>Not now</button></div>",
    ] {
        let page = agent.goto(&format!("{filler}{modal}")).await.shows("Not now");
        assert!(page.text.find("Not now") < page.text.find("Filler"));
    }
}

#[tokio::test]
async fn markdown_keeps_the_structure_and_a_subtree_only_its_own_lines() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<nav><a href=/home>Home</a></nav><h2>Steps</h2><ol start=3><li>Take 10<sup>2</sup> <a href=/g>grams</a></ol>
            <pre>a\n  b</pre><div role=log style='height:50px;overflow:auto'><p>One<p>Two<p>Three</div>",
        )
        .await;
    read(&agent).await.shows("## Steps\n\n3. Take 10^2 [grams](/g)\n\n```\na\n  b\n```").lacks("Home");
    agent.call("browser_snapshot", json!({ "ref": page.ref_of("log") })).await.shows("Three").lacks("Steps");
}

#[tokio::test]
async fn a_scroll_far_down_shows_the_page_from_there() {
    let agent = Tester::start().await;
    let entries: String =
        (0..3000).map(|n| format!("<div style=height:20px>Entry {n} of the list</div>")).collect();
    for start in ["", "<div style=position:fixed;inset:0;overflow:auto>"] {
        agent.goto(&format!("{start}{entries}")).await.lacks("Entry 2010 ");
        agent
            .call("browser_scroll", json!({ "direction": "down", "amount": 40_000 }))
            .await
            .shows("Entry 2010 ");
    }
}

#[tokio::test]
async fn an_icon_that_stands_for_a_value_is_named() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            r#"<style>i{display:inline-block;width:12px;height:12px;background:green}</style>
            <table><tr><th>Name<th>Active
            <tr><td><i class="fa fa-user"></i>Ada<td><i title="active: true"></i>
            <tr><td>Bo<td><i class="fa fa-times"></i><i class="fa fa-check" style=visibility:hidden></i>
            <tr><td>Cy<td><svg width=12 height=12><title>Paused</title><path d="M0 0h9v9"/></svg></table>
            <p>Server <i title=Offline></i> <i class="fa fa-star"></i>"#,
        )
        .await;
    let page = page.shows("row: Ada | active: true").shows("row: Bo | times").shows("row: Cy | Paused");
    page.shows("Offline").lacks("check").lacks("star");
    read(&agent).await.shows("| Ada | ![active: true] |").shows("| Bo | ![times] |");
}
