use tabherd_tests::Tester;

#[tokio::test]
async fn each_kind_of_field_takes_its_value() {
    let agent = Tester::start().await;
    let cases = [
        ("<input aria-label=Field value=old onkeydown=0>", "שלום 👩‍🚀 é", "שלום 👩‍🚀 é"),
        ("<input aria-label=Field type=date>", "2027-03-04", "2027-03-04"),
        ("<input aria-label=Field type=datetime-local>", "2027-03-04T14:30:00", "2027-03-04T14:30"),
        (
            "<p role=spinbutton aria-label=Field tabindex=0 aria-valuenow=1 onkeydown='event.key==`ArrowUp`&&ariaValueNow++'>#",
            "4",
            ": 4",
        ),
        (
            "<input aria-label=Field onkeyup='if(/^\\d\\d$/.test(value))value=`20${value}-01-01`'>",
            "2027-02-03",
            ": 2027-02-03",
        ),
        ("<input aria-label=Field type=range>", "35", ": 35"),
        ("<input aria-label=Field readonly onfocus=readOnly=false>", "abc", ": abc"),
        (
            "<input aria-label=Field oninput='value=value.replace(/(\\d{4})(?=\\d)/g,`$1 `)'>",
            "12345678",
            "1234 5678",
        ),
        ("<div contenteditable aria-label=Field><p>old<ul><li>list</ul></div>", "one\ntwo", ": one\\ntwo"),
        (
            "<input aria-label=Field onfocus='big.hidden=false;hidden=true;big.focus()'><input id=big hidden>",
            "abc",
            ": abc",
        ),
    ];
    for (html, text, shown) in cases {
        agent.fill(&agent.goto(html).await.ref_of("Field"), text).await.ok().shows(shown).lacks("old");
    }
}

#[tokio::test]
async fn a_value_that_is_dropped_or_cut_is_an_error() {
    let agent = Tester::start().await;
    let cases = [
        ("maxlength=4", "123456"),
        ("type=number", "many"),
        ("onkeydown='return event.key!=`x`'", "1x2"),
        ("type=time", "2pm"),
        ("type=range step=5", "7"),
        ("oninput=value=value.replace(`@`,``)", "ada@example.com"),
        ("oninput=value=value.replace(`.`,``)", "12.50"),
        ("oninput='setTimeout(()=>value=``,100)'", "late"),
    ];
    for (attributes, text) in cases {
        let page = agent.goto(&format!("<input aria-label=Field {attributes}>")).await;
        agent.fill(&page.ref_of("Field"), text).await.refused("invalid_argument");
    }
}

#[tokio::test]
async fn text_that_the_page_has_changed_is_an_error() {
    let agent = Tester::start().await;
    let cases = [
        ("textarea", "value=value.replaceAll(`\\n`,` `)", "one\ntwo"),
        ("textarea", "value=value.replace(/^ +/gm,``)", "a:\n  b: 1"),
        ("textarea", "value=value.replace(`\\n\\n`,`\\n`)", "one\n\ntwo"),
        ("input", "value=value.replace(/}*$/,`}}`)", "f(a, {b}"),
        ("input", "value=value.replaceAll(` `,``)", "Ada Lovelace"),
        ("div contenteditable", "textContent=textContent", "one\ntwo"),
    ];
    for (tag, script, text) in cases {
        let page = agent.goto(&format!("<{tag} aria-label=Field oninput='{script}'></textarea>")).await;
        agent.fill(&page.ref_of("Field"), text).await.refused("invalid_argument").shows("did not take");
    }
    let mask = r"value=value.replace(/\D/g,``).replace(/(...)(...)(....)/,`($1) $2-$3`)";
    let page = agent.goto(&format!("<input aria-label=Phone oninput='{mask}'>")).await;
    agent.fill(&page.ref_of("Phone"), "2025550143").await.ok().shows("(202) 555-0143");
}

#[tokio::test]
async fn a_slider_behind_its_thumb_sends_its_value() {
    let agent = Tester::start().await;
    for event in ["keyup", "pointerup", "change"] {
        let html = format!(
            "<div style='width:16px;height:16px;background:blue'><div style='position:absolute;clip:rect(0,0,0,0)'>
            <input type=range aria-label=Volume on{event}='report(value)'></div></div>"
        );
        agent.fill(&agent.goto(&html).await.ref_of("slider \"Volume\""), "70").await.ok();
    }
    agent.site.expect(&["70"; 3]).await;
}

#[tokio::test]
async fn text_that_the_page_takes_out_of_the_field_is_typed_once() {
    let agent = Tester::start().await;
    let boxes = "<input maxlength=1 aria-label=Digit oninput=this.nextSibling?.focus()>".repeat(4);
    let page = agent.goto(&format!("<div>{boxes}</div>")).await;
    let filled = agent.fill(&page.ref_of("Digit"), "7391").await.ok();
    assert_eq!(filled.ref_of(": 1"), page.refs_of("Digit")[3]);

    let tags = "<div><input aria-label=Tags onkeydown='if(event.key==`,`){this.before(value+` `);value=``;return false}'></div>";
    agent.fill(&agent.goto(tags).await.ref_of("Tags"), "red,blue,").await.ok().shows("text: red blue\n");

    let sender = "<input aria-label=Pin onkeyup='if(value.length==2){report(value);value=``}'>";
    agent.fill(&agent.goto(sender).await.ref_of("Pin"), "42").await.refused("invalid_argument");
    agent.site.expect(&["42"]).await;
}
