use serde_json::json;
use tabherd_tests::Tester;

use super::{find, read};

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

#[tokio::test]
async fn a_mask_may_respell_a_value_but_not_make_another_of_it() {
    let agent = Tester::start().await;
    let page =
        agent.goto("<input aria-label=Held id=held><input aria-label=Field oninput=value=held.value>").await;
    for (text, held, is_same) in [
        ("1250", "1.250,00 €", true),
        ("1250.5", "$1,250.50", true),
        ("12,5", "12,50", true),
        ("5551234567", "+1 (555) 123-4567", true),
        ("1/2/2027", "01/02/2027", true),
        ("", "DD/MM/YYYY", true),
        ("", "0,00 EUR", true),
        ("1250", "12,50 €", false),
        ("1,5", "15", false),
        ("12.5", "$125", false),
        ("5", "-5", false),
        ("100", "$1,000", false),
        ("01234", "1234", false),
        ("2027-01-02", "20/27/0102", false),
        ("", "OSLO", false),
        ("", "東京", false),
    ] {
        agent.fill(&page.ref_of("Held"), held).await.ok();
        agent.fill(&page.ref_of("Field"), held).await.ok();
        let reply = agent.fill(&page.ref_of("Field"), text).await;
        assert_eq!(reply.code().is_none(), is_same, "{text} as {held}: {}", reply.text);
    }
}

#[tokio::test]
async fn typed_text_that_a_field_filters_is_an_error() {
    let agent = Tester::start().await;
    let page = agent.goto(r"<input aria-label=Code oninput=value=value.replace(/\D/g,``)>").await;
    let typing = json!({ "ref": page.ref_of("Code"), "text": "AB12" });
    agent.call("browser_type", typing).await.refused("invalid_argument").shows("only a part");
}

#[tokio::test]
async fn fields_and_pictures_may_be_named_as_any_member_of_the_dom() {
    let agent = Tester::start().await;
    let html = "<div><h1>Book</h1><p>Seats</p><form id=booking onsubmit='report(`sent`); return false'
        style=position:relative;overflow:auto;height:60px><input aria-label=Count><p style=height:90px>Total $5</p>
        <button>Save</button></form><input></div><script>
        const [form, shelf] = [booking, document.body];
        const named = (tag, of) => { let all = ''; for (const name in of) all += `<${tag} hidden name=${name}>`; return all };
        const pictures = named('img', document);
        form.insertAdjacentHTML('beforeend', named('input', form));
        shelf.insertAdjacentHTML('beforeend', pictures)</script>";
    let page = agent.goto(html).await.shows("Total $5");
    agent.fill(&page.ref_of("Count"), "2").await.ok();
    read(&agent).await.shows("Total $5");
    find(&agent, "Total").await.shows("Total $5");
    for (tool, arguments) in [
        ("browser_screenshot", json!({ "full_page": true })),
        ("browser_scroll", json!({ "ref": page.ref_of("Count"), "direction": "down" })),
    ] {
        agent.call(tool, arguments).await.ok();
    }
    let drag = json!({ "ref": page.ref_of("Save"), "to": page.ref_of("Count") });
    agent.call("browser_drag", drag).await.shows("Nothing took");
    agent.click(&page.ref_of("Save")).await.ok();
    agent.site.expect(&["sent"]).await;
}
