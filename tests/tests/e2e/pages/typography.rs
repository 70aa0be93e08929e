//! What a page says by its layout and its type, and not by its words.

use tabherd_tests::{Daemon, GRANTED, Tester};

use super::{find, outline, read};

#[tokio::test]
async fn cells_that_span_keep_every_value_under_its_heading() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<table><tr><th rowspan=2>Ship<th colspan=2>Crew<tr><th>Day<th>Night
            <tr><td rowspan=3><a href=/vega>Vega</a><td>1<td rowspan=2>2<tr hidden><td>9<tr><td>3
            <tr><td style=visibility:hidden>0<td>a|b<tr><td colspan=2>Total<td>6</table>",
        )
        .await;
    assert_eq!(page.refs_of("Vega").len(), 1);
    let text = read(&agent).await;
    for row in ["Ship | Crew | Crew", "Ship | Day | Night", " | 3 | 2", r" |  | a\|b", "Total |  | 6"] {
        assert!(page.text.contains(row) && text.text.contains(row), "{row}\n{}\n{}", page.text, text.text);
    }
    find(&agent, "a|b").await.shows("row: Vega |  | ");
}

#[tokio::test]
async fn raised_lowered_and_struck_text_does_not_run_into_the_rest() {
    let agent = Tester::start().await;
    let cases = [
        ("$12<sup>95</sup>", "$12.95"),
        ("1.450<sup><span>50</span></sup> €", "1.450,50 €"),
        ("<b style=font-size:30px>£8</b><b style=font-size:12px>25</b>", "8.25"),
        ("60 m<sup>2</sup> on the 3<sup>rd</sup>", "60 m^2 on the 3rd"),
        ("2<span style=vertical-align:super>10</span> of CO<sub>2</sub>", "2^10 of CO_2"),
        ("<span style=text-decoration:line-through>44 <span>kr</span></span> 33 kr", "~~44 kr~~ 33 kr"),
        ("Room 5<span style=margin-left:9px>7 left</span>", "Room 5 7 left"),
        ("<style>u::before {content:'›'}</style>Books<u>Ledger</u>", "Books Ledger"),
        ("un<wbr style=display:inline-block>broken", "unbroken"),
    ];
    let page = agent.goto(&cases.map(|(html, _)| format!("<p>{html}</p>")).concat()).await.text;
    let text = read(&agent).await.text.replace("**", "");
    for (_, shown) in cases {
        assert!(page.contains(shown) && text.contains(shown), "{shown}\n{page}\n{text}");
    }
    find(&agent, "60 m²").await.shows("60 m^2");
}

#[tokio::test]
async fn a_control_that_is_struck_out_says_so_and_keeps_its_ref() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<style>:checked + span {text-decoration:line-through}</style><label><input type=checkbox><span>Bread</span></label>
            <a href=/pot>Pot <s>$30</s> $25</a><table><tr><td><del><a href=/7>Bug 7</a></del></table>",
        )
        .await
        .shows(r#"link "Pot ~~$30~~ $25" [ref"#)
        .shows("row: ~~Bug 7~~");
    let bread = page.ref_of("Bread");
    agent.click(&bread).await.shows(&format!(r#""Bread" [checked] [struck] [ref={bread}]"#));
}

#[tokio::test]
async fn a_gate_quotes_prices_as_they_are_drawn_and_rests_on_the_one_that_holds() {
    let daemon = Daemon::start().await;
    let agent = daemon.agent("ada", GRANTED).await;
    let price = "<span style=text-decoration:line-through>$30</span> $19<sup>99</sup>";
    for place in ["<dialog open>Kettle @ #</dialog>", "<table><tr><td>Kettle<td>@<td>#</table>"] {
        let html = place.replace('@', price).replace('#', "<button>Buy for $19<sup>99</sup></button>");
        let pending = agent.click(&agent.goto(&html).await.ref_of("Buy")).await;
        let summary = daemon.gate(&pending, "action").await["summary"].to_string();
        assert!(summary.contains("~~$30~~") && summary.matches("$19.99").count() == 2, "{summary}");
    }
    let page = agent
        .goto(
            "<p>Total <s>$30</s> <b id=due>$19</b></p><button onclick=report(`paid`)>Pay</button>
            <script>setInterval(async () => (await fetch('/raised')).ok && report(due.textContent = '$91'), 600)</script>",
        )
        .await;
    let pending = agent.click(&page.ref_of("Pay")).await;
    agent.site.page_at("/raised", "");
    tabherd_tests::eventually("the price rises", async || !agent.site.reports().is_empty()).await;
    assert!(daemon.allow(&agent, pending, "action").await.is_error);
    assert!(!agent.site.reports().contains(&"paid".to_owned()));
}

#[tokio::test]
async fn code_keeps_its_indentation_and_its_line_numbers() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<style>pre {counter-reset:line 6} pre i::before {counter-increment:line;content:counter(line);margin-right:1em}
            td::before {content:attr(data-line)}</style>
            <pre><i></i>while a:\n<i></i>\tstep()</pre>
            <div style=white-space:pre><div>if b:</div><div><span>  </span><span>stop()</span></div></div>
            <div>else:<br>&nbsp; &nbsp;wait()</div>
            <table><tr><td data-line=40><td style=white-space:pre>   done()<tr><td data-line=41><td><pre>x:\n  y</pre></table>
            <ol start=4 type=a><li>Mix<li value=9>Bake<li>Eat</ol>",
        )
        .await;
    let text = read(&agent).await;
    for line in ["7 while a:", "8     step()", "  stop()", "   wait()", "40 |    done()", "d. Mix", "j. Eat"]
    {
        assert!(page.text.contains(line) && text.text.contains(line), "{line}\n{}\n{}", page.text, text.text);
    }
    page.shows(r"41 | x:\n  y");
    text.shows("\nif b:\n  stop()\n");
}

#[tokio::test]
async fn the_chosen_tab_the_sorted_column_and_each_option_can_be_told() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<ul><li class=active><a href=/a>Open</a><li><a href=/b>Closed</a></ul>
            <table><tr><th class='sorted descending'><a href=/f title=Flip style=padding:9px></a><a href=/s>Stock</a></table>
            <select aria-label=Right><option>Shop | view<option>None</select>",
        )
        .await;
    let expected = r#"- link "Open" [active] [ref]
- link "Closed" [ref]
- table
  - row: Stock
    - link "Flip" [ref]
    - link "Stock" [sorted=descending] [ref]
- combobox "Right" [ref]: Shop | view
  - options: "Shop | view" | None
"#;
    assert_eq!(outline(&page), expected);
}

#[tokio::test]
async fn a_line_that_is_drawn_over_text_strikes_it_out() {
    let agent = Tester::start().await;
    let over = "content:'';position:absolute;left:0;right:0";
    let html = format!(
        "<style>data,h4 {{position:relative}}
        .rule::after {{{over};top:50%;border-top:2px solid red;transform:rotate(-9deg)}}
        .bar::before,i {{{over};top:50%;height:1px;background:#000;translate:0 -50%}}
        .slash::before {{{over};top:0;bottom:0;background:linear-gradient(to top left,transparent 46%,red 50%,transparent 54%)}}
        .under::after {{{over};bottom:0;height:2px;background:red}}
        .waiting::after {{{over};top:50%;height:2px;background:red;transform:scaleX(0)}}</style>
        <p><data class=rule>$1</data> <data class=bar><span>$2</span></data> <data class=slash>$3</data> <data>$4<i></i></data>
        <p><span style='background:linear-gradient(red,red) 0 50%/100% 1px no-repeat'>$5</span> or
        <span style='background:linear-gradient(transparent calc(50% - 1px),red 0,red calc(50% + 1px),transparent 0)'>$6</span>
        <p><data><span>$70</span> <span>$80</span><i style=right:50%></i></data>
        <p><data class=under>$9</data> <data class=waiting>$10</data> <span style='background:linear-gradient(transparent 60%,gold 0)'>$11</span>
        <span style='background:linear-gradient(red,red) 0 100%/100% 1px no-repeat'>$12</span>
        <h4 class=bar><span style=position:relative;background:#fff>$13</span></h4>
        <p><data class=bar>Sold by weight</data> by the piece
        <p style=width:60px><span style='background:linear-gradient(red,red) 0 50%/100% 1px no-repeat'>Open every Sunday</span>"
    );
    for reply in [agent.goto(&html).await, read(&agent).await] {
        let reply = reply.shows("~~$1 $2 $3 $4~~").shows("~~$5~~ or ~~$6~~").shows("~~$70~~ $80");
        reply
            .shows("$9 $10 $11 $12")
            .lacks("~~$9")
            .lacks("~~$13")
            .shows("~~Sold by weight~~ by")
            .shows("~~Open every Sunday~~");
    }
}
