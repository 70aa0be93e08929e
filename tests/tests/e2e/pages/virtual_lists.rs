use serde_json::{Value, json};
use tabherd_tests::{Agent, Reply, Tester};

use super::select;

/// A list of `names` that has ten elements, and gives each another row as it scrolls. `row` is a script's template
/// for the row `n`.
fn recycling_list(names: &str, row: &str) -> String {
    format!(
        "<div id=pane style=height:200px;overflow:auto><div id=rows style=position:relative></div></div><p>End</p>
        <script>const names = {names};
        rows.innerHTML = '<div style=position:absolute;height:25px><span></span><button>Drop</button></div>'.repeat(10);
        const draw = pane.onscroll = () => {{
          rows.style.height = names.length * 25 + 'px';
          const first = Math.min(pane.scrollTop / 25 | 0, names.length - 10);
          [...rows.children].forEach((box, k) => {{
            const n = first + k;
            box.style.top = n * 25 + 'px';
            box.firstChild.innerHTML = `{row}`;
            box.lastChild.onclick = () => {{ report(names.splice(n, 1) + '@' + n); draw() }};
          }});
        }};
        draw()</script>"
    )
}

fn crates(count: usize) -> String {
    recycling_list(&format!("Array.from({{length: {count}}}, (_, n) => `Crate ${{n}}.`)"), "${names[n]}")
}

/// A reply with the text of those that its cursors lead to. On a busy machine, a call covers fewer rows.
async fn call_whole(agent: &Agent, tool: &str, mut arguments: Value) -> Reply {
    let mut text = String::new();
    loop {
        let reply = agent.call(tool, arguments.clone()).await.ok();
        text += &format!("{}\n", reply.text);
        let Some(cursor) = reply.headers("more").first().map(ToString::to_string) else {
            return Reply { text, ..reply };
        };
        arguments["cursor"] = json!(cursor);
    }
}

pub async fn read(agent: &Agent) -> Reply {
    call_whole(agent, "browser_read", json!({})).await
}

async fn find(agent: &Agent, text: &str) -> Reply {
    call_whole(agent, "browser_find", json!({ "text": text })).await
}

fn numbers_after(text: &str, word: &str) -> Vec<usize> {
    text.split(word).skip(1).filter_map(|rest| rest.split('.').next()?.parse().ok()).collect()
}

#[tokio::test]
async fn a_search_goes_through_a_virtual_list_and_its_refs_keep_their_rows() {
    let agent = Tester::start().await;
    let page = agent.goto(&crates(10_000)).await.shows("[rows=~10000]");
    find(&agent, "Barrel").await.shows("searched all 10000 rows");
    assert_eq!(agent.snapshot().await.refs_of("Drop"), page.refs_of("Drop"));
    let found = find(&agent, "Crate 9876.").await;
    agent.click(&found.ref_of("Drop")).await.ok();
    agent.click(&page.refs_of("Drop")[2]).await.ok();
    agent.click(&page.refs_of("Drop")[2]).await.refused("stale_ref");
    agent.click(&page.refs_of("Drop")[5]).await.ok();
    agent.site.expect(&["Crate 9876.@9876", "Crate 2.@2", "Crate 5.@4"]).await;
}

#[tokio::test]
async fn rows_that_say_the_same_are_told_apart_by_their_place() {
    let agent = Tester::start().await;
    let page = agent.goto(&recycling_list("Array(500).fill('Untitled')", "${names[n]}")).await;
    let scroll = json!({ "ref": page.ref_of("scrollable"), "direction": "down", "amount": 5000 });
    agent.call("browser_scroll", scroll).await.ok();
    agent.click(&page.refs_of("Drop")[3]).await.ok();
    agent.site.expect(&["Untitled@3"]).await;
}

#[tokio::test]
async fn a_reading_has_every_row_once_and_what_follows() {
    let agent = Tester::start().await;
    agent.goto(&crates(2000)).await;
    let text = read(&agent).await.text;
    assert_eq!(numbers_after(&text, "Crate "), Vec::from_iter(0..2000));
    assert!(text.contains("all 2000 rows") && text.contains("End"), "{text}");
    agent.snapshot().await.shows("Crate 0.");
}

#[tokio::test]
async fn rows_that_are_fetched_as_they_come_into_view_are_waited_for() {
    let agent = Tester::start().await;
    let list = recycling_list("Array(60)", "${names[n] ?? (wanted.push(n), 'Loading…')}");
    let fetching = "const fetchRows = () => setTimeout(() => { for (const n of wanted.splice(0)) names[n] = `Crate ${n}.`; draw() }, 300);
        pane.addEventListener('scroll', fetchRows); fetchRows()";
    agent.goto(&format!("<script>const wanted = []</script>{list}<script>{fetching}</script>")).await;
    assert_eq!(numbers_after(&read(&agent).await.text, "Crate "), Vec::from_iter(0..60));
}

#[tokio::test]
async fn a_list_that_guesses_where_its_rows_are_loses_none() {
    let agent = Tester::start().await;
    // It takes each row to be 20 pixels high, and they are 30.
    agent
        .goto(
            "<div id=pane style=height:200px;overflow:auto><div id=rows style=height:4000px;box-sizing:border-box></div></div>
            <script>(pane.onscroll = () => { const first = pane.scrollTop / 20 | 0;
              rows.style.paddingTop = Math.min(first * 20, 3790) + 'px';
              rows.innerHTML = Array.from({length: 7}, (_, k) => `<div style=height:30px>Crate ${first + k}.</div>`).join('') })()
            </script>",
        )
        .await;
    assert_eq!(numbers_after(&read(&agent).await.text, "Crate "), Vec::from_iter(0..197));
}

#[tokio::test]
async fn a_grid_that_draws_only_its_visible_columns_has_whole_rows() {
    let agent = Tester::start().await;
    agent
        .goto(
            "<style>#rows div{position:absolute;height:25px;width:100px}</style>
            <div id=pane role=grid style=height:200px;width:300px;overflow:auto>
            <div id=rows style=position:relative;height:1500px;width:1200px></div></div>
            <script>const span = (first, count, end) => Array.from({length: count}, (_, k) => first + k).filter((n) => n < end);
            (pane.onscroll = () => rows.innerHTML = span(pane.scrollTop / 25 | 0, 9, 60).map((r) =>
              `<div role=row style=top:${r * 25}px>` + span(pane.scrollLeft / 100 | 0, 4, 12).map((c) =>
                `<div role=gridcell style=left:${c * 100}px onclick=report(textContent)>r${r}c${c};</div>`).join('') + '</div>').join(''))()
            </script>",
        )
        .await;
    let row = (0..12).map(|column| format!("r47c{column};")).collect::<Vec<_>>().join(" | ");
    read(&agent).await.shows(&format!("| {row} |")).shows("all 60 rows");
    let found = find(&agent, "r47c10;").await.shows(&row);
    agent.click(&found.ref_of(r#"gridcell "r47c10;""#)).await.ok();
    agent.site.expect(&["r47c10;"]).await;
}

#[tokio::test]
async fn a_blank_stretch_alone_makes_no_virtual_list() {
    let agent = Tester::start().await;
    agent.goto("<div style=height:9000px><p>One<p>Two<p>Three</div><h2>End</h2>").await.lacks("rows");
    read(&agent).await.shows("One\n\nTwo\n\nThree\n\n## End").lacks("note:");
}

#[tokio::test]
async fn a_far_option_of_a_virtual_list_is_chosen() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<div role=combobox id=box aria-label=Dock aria-controls=pane onclick=pane.hidden=false;draw()>None</div>
            <div id=pane role=listbox hidden style=height:200px;overflow:auto onscroll=draw()
              onclick=box.textContent=event.target.textContent;hidden=true><div id=rows style=height:25000px;position:relative></div></div>
            <script>const draw = () => { const first = Math.min(pane.scrollTop / 25 | 0, 990);
              rows.innerHTML = Array.from({length: 10}, (_, k) =>
                `<div role=option style=position:absolute;height:25px;top:${(first + k) * 25}px>Dock ${first + k}</div>`).join('') }</script>",
        )
        .await;
    let list = page.ref_of("Dock");
    select(&agent, &list, &["Dock 990"]).await.ok().shows(": Dock 990");
    select(&agent, &list, &["Pier 1"]).await.refused("invalid_argument").shows("searched all 1000 rows");
}

#[tokio::test]
async fn a_list_that_only_the_wheel_moves_is_gone_through() {
    let agent = Tester::start().await;
    agent
        .goto(
            "<div id=pane style=height:200px;overflow:hidden onscroll=scrollTop=0><div id=rows style=position:relative;height:7500px></div></div>
            <script>let shift = 0; const draw = () => { const first = Math.min(shift / 25 | 0, 291); rows.style.top = -shift + 'px';
              rows.innerHTML = Array.from({length: 9}, (_, k) => `<button onclick=report(textContent)
                style=position:absolute;height:25px;top:${(first + k) * 25}px>Crate ${first + k}.</button>`).join('') };
            pane.addEventListener('wheel', (event) => { shift = Math.max(0, Math.min(7300, Math.round(shift + event.deltaY * 0.4))); draw() });
            draw()</script>",
        )
        .await;
    assert_eq!(numbers_after(&read(&agent).await.text, "Crate "), Vec::from_iter(0..300));
    agent.click(&find(&agent, "Crate 250.").await.ref_of("Crate 250.")).await.ok();
    agent.site.expect(&["Crate 250."]).await;
}

#[tokio::test]
async fn a_scroll_bar_that_the_page_draws_does_not_end_a_reading_early() {
    let agent = Tester::start().await;
    // Each of the two follows the other, and skips the one event that it expects in return.
    let bar = "<div id=bar style=height:200px;width:20px;overflow:auto><div style=height:7500px></div></div>
        <script>let echo = false, last = 0;
        const follow = (from, to) => (echo = !echo) && (to.scrollTop = from.scrollTop);
        pane.addEventListener('scroll', () => last !== (last = pane.scrollTop) && follow(pane, bar));
        bar.onscroll = () => follow(bar, pane)</script>";
    agent.goto(&(crates(300) + bar)).await;
    assert_eq!(numbers_after(&read(&agent).await.text, "Crate "), Vec::from_iter(0..300));
    agent.snapshot().await.shows("Crate 0.");
}

#[tokio::test]
async fn a_row_whose_figures_tick_keeps_its_ref() {
    let agent = Tester::start().await;
    let names = "Array.from({length: 300}, (_, n) => `Crate ${n}.`)";
    agent.goto(&recycling_list(names, "${names[n]} <b>${(Math.random() * 9).toFixed(2)}</b>")).await;
    agent.click(&find(&agent, "Crate 250.").await.ref_of("Drop")).await.ok();
    agent.site.expect(&["Crate 250.@250"]).await;
}

#[tokio::test]
async fn rows_that_a_drag_scrolls_by_are_no_sign_of_a_drop() {
    let agent = Tester::start().await;
    let page = agent.goto(&crates(300)).await;
    let far = find(&agent, "Crate 250.").await.ref_of("Crate 250.");
    let drag = json!({ "ref": page.ref_of("Drop"), "to": far });
    agent.call("browser_drag", drag).await.refused("invalid_argument").shows("Nothing took");
}

#[tokio::test]
async fn rows_that_fade_in_as_they_are_drawn_are_read_and_found() {
    let agent = Tester::start().await;
    let style = "<style>@keyframes enter{from{opacity:0}} u{animation:enter .3s}</style>";
    let list = recycling_list("Array(200)", "<u>Crate ${n}.</u>");
    agent.goto(&format!("{style}{list}")).await;
    assert_eq!(numbers_after(&read(&agent).await.text, "Crate "), Vec::from_iter(0..200));
    find(&agent, "Crate 150.").await.ref_of("Crate 150.");
}

#[tokio::test]
async fn a_row_that_was_blank_below_the_view_is_searched() {
    let agent = Tester::start().await;
    agent
        .goto(
            &recycling_list("Array(100)", "${k < 8 || first == 90 ? `Crate ${n}.` : ''}").replace("Drop", ""),
        )
        .await;
    assert_eq!(numbers_after(&find(&agent, "Crate 9.").await.text, "Crate "), [9]);
}

#[tokio::test]
async fn scrolling_at_a_row_goes_on_after_the_row_has_gone() {
    let agent = Tester::start().await;
    let page = agent.goto(&crates(300)).await;
    let scroll = json!({ "ref": page.ref_of("Drop"), "direction": "down", "amount": 500 });
    for _ in 0..3 {
        agent.call("browser_scroll", scroll.clone()).await.ok();
    }
    agent.snapshot().await.shows("Crate 60.");
}

#[tokio::test]
async fn rows_that_are_styled_as_messages_are_no_missed_toasts() {
    let agent = Tester::start().await;
    let words = "${[...String(n)].map((digit) => 'abcdefghij'[digit]).join('')}";
    let list =
        recycling_list("Array(3000)", &format!("Note {words}")).replace("<span>", "<span class=message>");
    agent.goto(&list).await;
    let text = read(&agent).await.text;
    assert!(text.contains("all 3000 rows") && !text.contains("gone again"), "{text}");
    agent.snapshot().await.lacks("gone again");
}

#[tokio::test]
async fn sticky_headings_are_read_once_in_their_places_and_found() {
    let agent = Tester::start().await;
    agent
        .goto(
            "<style>#rows *{height:25px} [id^=shelf]{position:sticky;top:0}</style>
            <div id=pane style=height:200px;overflow:auto;overflow-anchor:none><div id=rows style=height:2500px;box-sizing:border-box></div></div>
            <script>(pane.onscroll = () => { const first = Math.min(pane.scrollTop / 25 | 0, 90);
              rows.style.paddingTop = first * 25 + 'px';
              rows.innerHTML = Array.from({length: 10}, (_, k) => first + k).map((n) =>
                n % 20 ? `<div>Crate ${n}.</div>` : `<div id=shelf${n}>Shelf from Crate ${n}.</div>`).join('') })()</script>",
        )
        .await;
    assert_eq!(numbers_after(&read(&agent).await.text, "Crate "), Vec::from_iter(0..100));
    assert_eq!(numbers_after(&find(&agent, "Shelf").await.text, "from Crate "), [0, 20, 40, 60, 80]);
}

#[tokio::test]
async fn a_detail_row_that_is_kept_apart_and_drawn_first_is_read_in_its_place() {
    let agent = Tester::start().await;
    let html = "<style>#pane > * > * {position:absolute;height:30px}</style>
        <div role=grid aria-rowcount=60><div id=pane style=height:200px;overflow:auto;position:relative>
        <div id=plain style=height:1800px></div><div id=wide></div></div></div><script>
        const row = (n, cell) => `<div role=row aria-rowindex=${n + 1} style=top:${n * 30}px><div role=gridcell>${cell}</div></div>`;
        const draw = () => {
          const near = [...Array(60).keys()].filter(n => n * 30 > pane.scrollTop - 60 && n * 30 < pane.scrollTop + 260);
          wide.innerHTML = near.filter(n => n % 5 == 4).map(n => row(n, `<table><tr><td>Part<td>${n}</table>`)).join('');
          requestAnimationFrame(() => plain.innerHTML = near.filter(n => n % 5 < 4).map(n => row(n, 'Order ' + n)).join(''));
        };
        pane.onscroll = draw; draw()</script>";
    agent.goto(html).await;
    let text = read(&agent).await.text;
    let row = |n| if n % 5 == 4 { format!("\n| Part | {n} |") } else { format!("| Order {n} |") };
    let places: Vec<_> = (0..60).map(|n| text.find(&row(n))).collect();
    assert!(places[0].is_some() && places.is_sorted(), "{text}");
}
