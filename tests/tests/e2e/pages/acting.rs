use serde_json::json;
use tabherd_tests::Tester;

use super::{BUTTON, hover, outline, press_the_button};

#[tokio::test]
async fn whatever_answers_to_a_click_has_a_ref() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<div id=card>Card</div><p data-action=open>Action<ul><li data-id=1>Keyed</ul><span tabindex=0>Stop</span>
            <input type=checkbox id=c hidden><label for=c>Styled</label><p>Plain</p><script>
            card.addEventListener('click', () => {});
            document.addEventListener('click', ({ target }) => target.id == 'c' || report(target.textContent))</script>",
        )
        .await;
    let names = ["Card", "Action", "Keyed", "Stop", "Styled"];
    for name in names {
        agent.click(&page.ref_of(name)).await.ok();
    }
    agent.site.expect(&names).await;
    assert!(page.refs_of("Plain").is_empty());
}

#[tokio::test]
async fn a_click_that_cannot_work_is_an_error() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<fieldset disabled><button>Off</button></fieldset>
            <input type=checkbox aria-label=Locked onclick='this.className=`shaken`;return false'>
            <form><input required aria-label=Name><button>Send</button></form>
            <button style=position:fixed;bottom:0>Under</button>
            <div aria-label=Banner style='position:fixed;inset:auto 0 0;height:90px;background:#ccc'></div>",
        )
        .await;
    agent.click(&page.ref_of("Off")).await.refused("disabled");
    agent.click(&page.ref_of("Locked")).await.refused("disabled");
    agent.click(&page.ref_of("Send")).await.refused("invalid_argument").shows("Name");
    agent.click(&page.ref_of("Under")).await.refused("obscured").shows("Banner");
}

#[tokio::test]
async fn a_button_that_leaving_a_field_pushes_away_is_still_pressed() {
    let agent = Tester::start().await;
    let html = format!(
        "<input aria-label=Name onblur=hint.hidden=false><p id=hint hidden style=height:99px>Hint<p>{BUTTON}"
    );
    let page = agent.goto(&html).await;
    agent.fill(&page.ref_of("Name"), "Ada").await.ok();
    press_the_button(&agent, &page).await;
}

#[tokio::test]
async fn hovering_opens_menus_and_keeps_their_refs() {
    let agent = Tester::start().await;
    for style in [
        ".menu p{display:none} .menu:hover p{display:block}",
        ".menu{p{display:none} &:hover p{display:block}}",
        "p{display:none} p{&:is(:where(.menu):hover *){@media (hover:hover){display:block}}}",
    ] {
        let page = agent.goto(&format!("<style>{style}</style><div class=menu>Shop<p>{BUTTON}</div>")).await;
        let opened = hover(&agent, &page.ref_of(r#"hoverable "Shop""#)).await;
        assert_eq!(opened.ref_of("Shop"), page.ref_of("Shop"));
        press_the_button(&agent, &opened).await;
    }
    let style = "<style>p{display:none;height:99px} div:hover p{display:block}</style>";
    let page = agent.goto(&format!("{style}<div>Shop<p>Boots</div><div>Help<p>Contact</div>")).await;
    hover(&agent, &page.ref_of("Shop")).await.shows("Boots");
    hover(&agent, &page.ref_of("Help")).await.shows("Contact");
}

#[tokio::test]
async fn things_are_dragged_natively_and_by_the_pointer() {
    let agent = Tester::start().await;
    for html in [
        "<div draggable=true>Card</div><p style=height:2500px></p>
        <div ondragover='return false' ondrop=report(`dropped`)>Done</div>",
        "<div id=card style=cursor:grab>Card</div><section id=done><h2>Done</h2></section>
        <script>card.onmousedown = () => onmouseup = ({ target }) => done.contains(target) && (done.append(card), report('dropped'))</script>",
    ] {
        let page = agent.goto(html).await;
        agent.call("browser_drag", json!({ "ref": page.ref_of("Card"), "to": page.ref_of("Done") })).await.ok();
    }
    agent.site.expect(&["dropped", "dropped"]).await;
    let page = agent
        .goto("<div draggable=true ondragstart=className=`lifted`>Card</div><button>Done</button>")
        .await;
    let drag = json!({ "ref": page.ref_of("Card"), "to": page.ref_of("Done") });
    agent.call("browser_drag", drag).await.refused("invalid_argument");
}

#[tokio::test]
async fn a_key_says_where_the_focus_went() {
    let agent = Tester::start().await;
    let page = agent.goto("<input aria-label=From value=Oslo><input aria-label=To>").await;
    agent.call("browser_press", json!({ "key": "Control+a", "ref": page.ref_of("From") })).await.ok();
    agent.press("Control+c").await.ok();
    agent.press("Tab").await.shows(r#"textbox "To" [focused]"#);
    agent.press("Control+v").await.shows("Oslo").lacks("focused");
}

#[tokio::test]
async fn a_batch_stops_at_its_first_error() {
    let agent = Tester::start().await;
    let page =
        agent.goto(&format!("<input aria-label=Name><input aria-label=Code maxlength=2>{BUTTON}")).await;
    let steps = |code| {
        json!({ "steps": [
            { "action": "fill", "ref": page.ref_of("Name"), "text": "Ada" },
            { "action": "fill", "ref": page.ref_of("Code"), "text": code },
            { "action": "click", "ref": page.ref_of("Press") },
        ] })
    };
    agent
        .call("browser_batch", steps("123"))
        .await
        .refused("invalid_argument")
        .shows("Ada")
        .lacks("Pressed!");
    agent.call("browser_batch", steps("12")).await.ok().shows("Pressed!");
}

#[tokio::test]
async fn scrolling_and_resizing_show_what_they_bring_out() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<style>@media (min-width:500px){p{display:none}}</style><p>Narrow</p>
            <div role=log style=height:99px;overflow:auto onscroll='row.textContent=`At ${scrollTop}`'>
            <div style=height:9000px><div id=row style=position:sticky;top:0>Top</div></div></div>",
        )
        .await
        .lacks("Narrow");
    let scroll = json!({ "ref": page.ref_of("log"), "direction": "down", "amount": 700 });
    agent.call("browser_scroll", scroll).await.shows("At 700");
    agent.call("browser_resize", json!({ "viewport": "mobile" })).await.shows("Narrow");
}

#[tokio::test]
async fn a_new_order_and_a_chosen_class_are_changes() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<p>Intro</p><h2>Queue</h2><ul id=queue><li>Ada<li>Bob</ul>
            <button onclick='queue.prepend(queue.lastChild);className=`is-active`'>Sort</button>",
        )
        .await;
    let expected =
        "- heading \"Queue\" [level=2]\n- listitem: Bob\n- listitem: Ada\n- button \"Sort\" [active] [ref]\n";
    assert_eq!(outline(&agent.click(&page.ref_of("Sort")).await), expected);
}

#[tokio::test]
async fn a_button_is_reached_in_the_gap_between_two_bars() {
    let agent = Tester::start().await;
    let bar = |edges| format!("<div style='position:fixed;inset:{edges};background:#ccc'>Bar</div>");
    let html = format!("{}{}<p style=margin-block:1500px>{BUTTON}</p>End", bar("0 0 75%"), bar("40% 0 0"));
    press_the_button(&agent, &agent.goto(&html).await).await;
}
