//! What controls, icons and shapes are called, and that each is listed once.

use serde_json::json;
use tabherd_tests::Tester;

use super::{find, outline, read};

#[tokio::test]
async fn names_follow_the_accname_specification() {
    let agent = Tester::start().await;
    let labelled = |field| format!("<label><input type=checkbox> Keep {field} days</label>");
    let fields = [
        "<input value=7 aria-label=Days>",
        "<select><option>1<option selected>7</select>",
        "<textarea>7</textarea>",
        "<span role=slider aria-valuenow=0.7 aria-valuetext=7>x</span>",
        "<span role=listbox><b role=option>1</b><b role=option aria-selected=true>7</b></span>",
    ];
    let page = agent.goto(&fields.map(labelled).concat()).await;
    assert_eq!(page.refs_of(r#"checkbox "Keep 7 days""#).len(), fields.len(), "{}", page.text);
    let cases = [
        ("<button aria-labelledby='a b'>x</button><img id=a alt=Print><input id=b value=2>", "Print 2"),
        (
            "<button id=c aria-label=Drop aria-labelledby='c d'>x</button><p id=d hidden>the <b hidden>key</b>",
            "Drop the key",
        ),
        ("<button>Open <span aria-labelledby=e>x</span></button><p id=e>mail", "Open mail"),
        ("<style>#f::before {content:'*' / 'Starred'}</style><button id=f>note</button>", "Starred note"),
        (
            "<button>Send <i style=visibility:hidden>x <b style=visibility:visible>all</b></i></button>",
            "Send all",
        ),
        (
            "<button><i style=font-size:0>Do not</i> Erase <i style=color:transparent>later</i></button>",
            "Erase",
        ),
        ("<button>Keep <div hidden=until-found>nothing</div></button>", "Keep"),
        ("<button><i style=font-size:0>Close</i> <b style=font-size:0>all</b></button>", "Close all"),
        ("<button>Edit <i style=position:absolute;clip-path:inset(50%)>row 4</i></button>", "Edit row 4"),
    ];
    for (html, name) in cases {
        agent.goto(html).await.shows(&format!("button \"{name}\""));
    }
    let page =
        agent.goto("<label><input placeholder=Note><button title='Add a tag'>t</button></label>").await;
    page.shows(r#"textbox "Note""#).shows(r#"button "t" [title="Add a tag"]"#);
}

#[tokio::test]
async fn a_value_in_a_name_makes_no_ref_stale_and_is_never_a_secret() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<label><input type=checkbox> Retry <input aria-label=Count value=2> times</label>
            <label><input type=checkbox> Lock with <input type=password value=sesame></label>",
        )
        .await
        .lacks("sesame");
    agent.fill(&page.ref_of("Count"), "5").await.shows("Retry 5 times");
    agent.click(&page.ref_of("Retry 2 times")).await.ok().shows("[checked]");
}

#[tokio::test]
async fn a_control_inside_others_is_listed_once() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<div role=menuitem>Recent <span onclick=1>files <a href=/all>All</a></span></div>
            <div role=menuitem><button>Rename</button></div>
            <div role=option aria-label='Notes, a file'><span onclick=1>Notes</span> <span onclick=1>Close</span></div>
            <table><tr><th aria-sort=ascending><a href=/by>Size</a></table>",
        )
        .await;
    for control in [r#"link "All""#, "Rename", r#""Notes"#, r#"clickable "Close""#, "Size"] {
        assert_eq!(page.refs_of(control).len(), 1, "{control}\n{}", page.text);
    }
    page.shows(r#"link "Size" [sorted=ascending]"#);
}

#[tokio::test]
async fn ligatures_are_icons_and_a_tick_that_shows_is_a_state() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<style>i {display:inline-block;min-width:12px;height:12px} a i {opacity:0} a.on i {opacity:1}</style>
            <button><i class=material-icons aria-hidden=true><b>archive</b></i></button>
            <button><i class=material-icons aria-hidden=true>send</i> Reply</button>
            <p><i class=material-icons>lock</i> Private<ul><li><i class='fa fa-times'></i> Backups</ul>
            <a href=# onclick=\"className = 'on'; return false\"><i class='bi bi-check'></i>Urgent</a>",
        )
        .await;
    let expected = r#"- button [icon=archive] [ref]
- button "Reply" [ref]
- img "lock"
- text: Private
- listitem: Backups
  - img "times"
- link "Urgent" [ref]
"#;
    assert_eq!(outline(&page), expected);
    agent.click(&page.ref_of("Urgent")).await.shows(r#"link "Urgent" [icon=check]"#);
}

#[tokio::test]
async fn a_canvas_is_read_by_its_fallback_content() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<canvas><table><tr><td>March<td>52</table><p hidden>Unseen</canvas>
            <canvas>Your browser does not support the canvas element.</canvas><canvas hidden>Unseen</canvas>",
        )
        .await;
    for reply in [page, read(&agent).await] {
        reply.shows("March | 52").lacks("Unseen").lacks("support");
    }
}

#[tokio::test]
async fn shapes_can_be_clicked_and_a_crowd_of_them_is_folded() {
    let agent = Tester::start().await;
    let seats: String = (0..200)
        .map(|n| {
            format!(
                "<rect data-seat=s{n} x={} y={} width=8 height=8 onclick=report({n}) />",
                n % 20 * 9,
                n / 20 * 9
            )
        })
        .collect();
    let page = agent
        .goto(&format!(
            "<svg role=img aria-label=Route><line x2=90 y1=9 y2=9 stroke=red stroke-width=4 onclick=report(`edge`) />
            <path d='M20 30C290 30 20 140 290 120' fill=none stroke=blue stroke-width=3 onclick=report(`curve`) />
            <rect y=30 width=9 height=50 aria-label='May: 40' /></svg><svg>{seats}</svg><p>After"
        ))
        .await
        .shows("May: 40")
        .shows("After")
        .lacks("s150");
    agent.click(&page.ref_of("line red")).await.ok();
    agent.click(&page.ref_of("path blue")).await.ok();
    let all = agent.call("browser_snapshot", json!({ "ref": page.ref_of("197 more shapes") })).await;
    agent.click(&all.ref_of("s150")).await.ok().lacks("gone:");
    agent.click(&find(&agent, "s199").await.ref_of("s199")).await.ok();
    agent.site.expect(&["edge", "curve", "150", "199"]).await;
}

#[tokio::test]
async fn a_label_is_found_by_the_attribute_s_other_spelling() {
    let agent = Tester::start().await;
    agent.goto("<p id=what>Harbour</p><input aria-labeledby=what>").await.shows(r#"textbox "Harbour""#);
}
