use serde_json::json;
use tabherd_tests::{Agent, Daemon, Reply, Tester};

use super::{find, hover};

async fn drag(agent: &Agent, page: &Reply, from: &str, to: &str) -> Reply {
    agent.call("browser_drag", json!({ "ref": page.ref_of(from), "to": page.ref_of(to) })).await
}

#[tokio::test]
async fn the_pointer_goes_to_a_point_with_keys_held() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<p style=height:2000px></p><canvas aria-label=Plan height=1500 id=plan></canvas>
            <script>let key = 'none'; onkeydown = (event) => key = event.key; onkeyup = () => key = 'none';
            plan.onmouseup = (event) => report([event.offsetX, event.offsetY, event.shiftKey, key]);
            plan.onmousemove = (event) => event.altKey && (plan.ariaDescription = document.title = 'at ' + event.offsetY)</script>",
        )
        .await;
    let plan = page.ref_of("Plan");
    agent.call("browser_click", json!({ "ref": plan, "at": "20,1400", "modifiers": ["Shift"] })).await.ok();
    agent.site.expect(&["20,1400,true,Shift"]).await;
    agent
        .call("browser_hover", json!({ "ref": plan, "at": "5,70", "modifiers": ["Alt"] }))
        .await
        .shows("at 70");
    let stroke = json!({ "ref": plan, "at": "10,10", "to": plan, "to_at": "90,60" });
    agent.call("browser_drag", stroke).await.ok();
    agent.site.expect(&["20,1400,true,Shift", "90,60,false,none"]).await;
    for (arguments, why) in [
        (json!({ "ref": plan, "at": "400,10" }), "300 by 1500 pixels"),
        (json!({ "at": "9000,10" }), "outside the viewport"),
        (json!({ "at": "left" }), "must be x,y"),
        (json!({ "ref": plan, "modifiers": ["Hyper"] }), "no modifier"),
        (json!({}), "`ref` is missing"),
    ] {
        agent.call("browser_click", arguments).await.refused("invalid_argument").shows(why);
    }
}

#[tokio::test]
async fn a_point_asks_like_the_ref_of_what_is_there() {
    let daemon = Daemon::start().await;
    let agent = daemon.agent("ada", &["--site", "local"]).await;
    let icon = "<svg width=60 height=60><rect width=60 height=60 /></svg>";
    for control in [
        format!("<button onclick=report(1)>{icon} Delete all</button>"),
        format!("<div style=width:200px onclick=report(1)>{icon} Delete all</div>"),
    ] {
        let frame = agent.site.page(&control).replace(&agent.site.origin(), &agent.site.other_origin());
        for html in [control, format!("<iframe src={frame}></iframe>")] {
            let page = agent.with_frames(agent.goto(&html), &["Delete all"]).await;
            let by_ref = daemon.gate(&agent.click(&page.ref_of("Delete all")).await, "action").await;
            let pending = agent.call("browser_click", json!({ "at": "45,45" })).await;
            assert_eq!(daemon.gate(&pending, "action").await["summary"], by_ref["summary"]);
            daemon.deny(&agent, pending, "action").await;
        }
    }
    assert!(agent.site.reports().is_empty());
}

#[tokio::test]
async fn a_point_of_an_element_is_not_clicked_through_a_banner() {
    let agent = Tester::start().await;
    let page =
        agent.goto("<canvas aria-label=Plan></canvas><div style=position:fixed;inset:0>Cookies</div>").await;
    agent
        .call("browser_click", json!({ "ref": page.ref_of("Plan"), "at": "50,50" }))
        .await
        .refused("obscured");
}

#[tokio::test]
async fn a_drag_waits_for_the_hold_that_the_page_wants() {
    let agent = Tester::start().await;
    for delay in [200, 800] {
        let page = agent
            .goto(&format!(
                "<ul style=cursor:grab;line-height:40px><li>Tea<li>Rice<li>Salt</ul><script>let timer, held;
                for (const item of document.querySelectorAll('li'))
                  item.onpointerdown = () => timer = setTimeout(() => held = item, {delay});
                onpointermove = () => clearTimeout(timer);
                onpointerup = (event) => held && event.target.after(held)</script>"
            ))
            .await;
        drag(&agent, &page, "Tea", "Salt").await.ok();
        super::read(&agent).await.shows("- Rice\n- Salt\n- Tea");
    }
}

#[tokio::test]
async fn a_drag_that_leaves_the_page_as_it_was_is_an_error() {
    let agent = Tester::start().await;
    for script in [
        "card.onmousedown = () => { const ghost = document.body.appendChild(card.cloneNode(true)); onmouseup = () => ghost.remove() }",
        "card.onmousedown = () => { card.className = 'selected'; onmousemove = (event) => card.style.translate = event.x + 'px';
          onmouseup = () => { onmousemove = null; card.style.translate = '' } }",
        "card.onmousedown = () => onmouseup = () => board.innerHTML += ''",
        "card.draggable = true; ondragover = ondrop = (event) => event.preventDefault()",
    ] {
        let board = "<div id=board><div id=card style=cursor:grab>Card</div></div><button>Done</button><iframe srcdoc=Advert></iframe>";
        let page = agent.goto(&format!("{board}<script>{script}</script>")).await;
        drag(&agent, &page, "Card", "Done").await.refused("invalid_argument").shows("Nothing took");
    }
}

#[tokio::test]
async fn a_drop_that_glides_into_place_is_waited_for() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<div role=button id=card style='transition:translate .6s' onmousedown='window.onmouseup = () => card.style.translate = `0 40px`'
            ontransitionend=this.after(`Landed`+`!`)>Card</div><p><button>Done</button>",
        )
        .await;
    drag(&agent, &page, "Card", "Done").await.ok().shows("Landed!");
}

#[tokio::test]
async fn what_our_own_pointer_changes_makes_no_ref_stale() {
    let agent = Tester::start().await;
    let pages = [
        "<style>i{opacity:0;transition:opacity .3s} a:hover i{opacity:1}</style><a href=# onclick=report(1)><i>2 kB </i>Notes</a>",
        "<button onmouseenter=textContent=`Open` onmouseleave=textContent=`Notes` onclick=report(1)>Notes</button>",
        "<p onmouseenter=innerHTML+=`` style=width:70px><button onclick=report(1)>Notes</button></p>",
        "<ul><li onmouseenter=prepend(`Grip`) onmouseleave=firstChild.remove()><b>Ada</b><button onclick=report(1)>Notes</button></ul>",
    ];
    for html in pages {
        let page = agent.goto(&format!("{html}<p style=margin:200px><button>Away</button>")).await;
        for _ in 0..2 {
            agent.click(&page.ref_of("Notes")).await.ok();
            hover(&agent, &page.ref_of("Away")).await;
        }
    }
    agent.site.expect(&["1"; 8]).await;
}

#[tokio::test]
async fn words_elsewhere_on_a_board_do_not_name_its_background() {
    let daemon = Daemon::start().await;
    let agent = daemon.agent("ada", &["--site", "local"]).await;
    let click = json!({ "at": "600,400" });
    for board in [
        "<svg width=900 height=700 onclick=report(1)><text y=20>Pay invoice</text></svg>",
        "<svg width=900 height=700 onclick=report(1)><g><text x=300 y=400>Pay invoice</text><circle cx=592 cy=392 r=20 /></g></svg>",
        "<div style=height:700px onclick=report(1)><span style=cursor:grab>Pay invoice</span></div>",
    ] {
        agent.goto(board).await;
        agent.call("browser_click", click.clone()).await.ok();
    }
    agent.goto("<div style=height:700px onclick=report(2)><span>Pay invoice</span></div>").await;
    daemon.deny(&agent, agent.call("browser_click", click).await, "action").await;
    agent.site.expect(&["1"; 3]).await;
}

#[tokio::test]
async fn a_row_that_lays_out_a_calendar_or_a_page_is_not_quoted_as_a_record() {
    let daemon = Daemon::start().await;
    let agent = daemon.agent("ada", &["--site", "local"]).await;
    for layout in ["<table><tr style=height:900px><td>Lunch<td>", "<article style=height:900px><p>Lunch<p>"] {
        let page = agent.goto(&format!("{layout}<button>Delete all</button>")).await;
        let pending = agent.click(&page.ref_of("Delete all")).await;
        let gate = daemon.gate(&pending, "action").await;
        assert!(!gate["summary"].to_string().contains("Lunch"), "{gate}");
        daemon.deny(&agent, pending, "action").await;
    }
}

#[tokio::test]
async fn a_control_that_shows_on_hover_is_brought_out_again() {
    let agent = Tester::start().await;
    for (head, row) in [
        (
            "<style>button{display:none} li:hover button{display:inline}</style>",
            "<li>NAME <button onclick=report(`NAME`)>Edit</button>",
        ),
        (
            "",
            "<li onmouseenter=\"innerHTML += '<button onclick=report(`NAME`)>Edit</button>'\" onmouseleave=lastChild.remove()>NAME ",
        ),
    ] {
        let rows = ["Ada", "Bob"].map(|name| row.replace("NAME", name)).concat();
        let page = agent.goto(&format!("{head}<ul>{rows}</ul>")).await;
        hover(&agent, &page.ref_of("Ada")).await;
        let edit = agent.snapshot().await.ref_of("Edit");
        hover(&agent, &page.ref_of("Bob")).await;
        agent.click(&edit).await.ok();
    }
    agent.site.expect(&["Ada", "Ada"]).await;
}

#[tokio::test]
async fn what_changes_without_a_drag_is_no_effect_of_it() {
    let agent = Tester::start().await;
    let ends = "<p onclick=0>Card</p><p onclick=0 id=tray>Tray</p>";
    for rest in [
        "<script>tray.onmouseenter = () => tray.innerHTML = 'Tray <button>Edit</button>';
          tray.onmouseleave = () => tray.innerHTML = 'Tray'</script>",
        "<p id=bar>Upload</p><script>let width = 99; setInterval(() => bar.style.width = width++ + 'px', 30)</script>",
        // As if the page had stalled until the press.
        "<p id=bar>Upload</p><script>let width = 0; onpointerdown = () => width = 99;
          setInterval(() => width && (bar.style.width = width++ + 'px'), 30)</script>",
    ] {
        agent.goto(&format!("{ends}{rest}")).await;
        let page = find(&agent, "r").await;
        drag(&agent, &page, "Card", "Tray").await.refused("invalid_argument").shows("Nothing took");
    }
}

#[tokio::test]
async fn a_point_of_an_element_that_is_cut_off_or_under_a_loading_mask_is_not_clicked() {
    let agent = Tester::start().await;
    for html in [
        "<div style=height:40px;overflow:clip><canvas aria-label=Plan></canvas></div><p style=height:200px onclick=report(1)>",
        "<canvas aria-label=Plan></canvas><div aria-busy=true style=position:absolute;inset:0 onclick=report(1)></div>",
    ] {
        let plan = agent.goto(html).await.ref_of("Plan");
        agent.call("browser_click", json!({ "ref": plan, "at": "50,100" })).await.refused("obscured");
    }
}
