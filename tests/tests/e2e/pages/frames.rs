use tabherd_tests::Tester;

use super::{BUTTON, hover, press_the_button};

#[tokio::test]
async fn a_click_reaches_into_every_kind_of_frame() {
    let agent = Tester::start().await;
    let site = &agent.site;
    let elsewhere = |html: &str| site.page(html).replace(&site.origin(), &site.other_origin());
    let (near, far) = (elsewhere(BUTTON), site.page(&format!("<p style=height:900px></p>{BUTTON}")));
    let nested = elsewhere(&format!("<p style=height:900px></p><iframe width=200 src={far}></iframe>"));
    for html in [
        format!("<iframe src={near} style='transform:rotate(30deg) scale(.6);margin:99px'></iframe>"),
        format!("<p style=height:2000px></p><iframe src={nested}></iframe>"),
        format!("<iframe sandbox=allow-scripts src={near}></iframe>"),
        format!("<iframe sandbox=allow-scripts srcdoc='{BUTTON}'></iframe>"),
        format!("<iframe src='data:text/html,{BUTTON}'></iframe>"),
        format!("<div><template shadowrootmode=closed><iframe src={near}></iframe></template></div>"),
    ] {
        press_the_button(&agent, &agent.with_frames(agent.goto(&html), &["Press"]).await).await;
    }
}

#[tokio::test]
async fn a_sandboxed_frame_is_judged_as_the_site_that_served_it() {
    let tester = Tester::start().await;
    let site = &tester.site;
    let agent = tester.daemon.agent("bob", &["--test-site", &site.origin()]).await;
    let inner = site.page("<input aria-label=Note>").replace(&site.origin(), &site.other_origin());
    let both =
        tester.daemon.agent("cy", &["--site", &site.origin(), "--test-site", &site.other_origin()]).await;
    let buy = "<iframe sandbox=allow-scripts srcdoc='<button>Buy now</button>'></iframe>";
    agent.click(&agent.with_frames(agent.goto(buy), &["Buy"]).await.ref_of("Buy")).await.ok();
    let html = format!("<iframe sandbox src={inner}></iframe>{buy}");
    let page = both.with_frames(both.goto(&html), &["Note", "Buy"]).await;
    both.fill(&page.ref_of("Note"), "hello").await.ok();
    both.click(&page.ref_of("Buy")).await.refused("approval_pending");
}

#[tokio::test]
async fn a_frame_that_cannot_be_read_says_so() {
    let agent = Tester::start().await;
    let refusing = agent.site.route("/refusing", async |_| ([("x-frame-options", "deny")], "No"));
    agent.goto(&format!("<iframe src={refusing}></iframe>")).await.shows("could not be read");
    let lazy = agent.site.page(BUTTON);
    let page =
        agent.goto(&format!("<p style=height:20000px></p><iframe loading=lazy src={lazy}></iframe>")).await;
    hover(&agent, &page.ref_of("loads once in view")).await;
    agent.call("browser_wait", serde_json::json!({ "text": "Press" })).await.ok();
}

#[tokio::test]
async fn closed_shadow_roots_are_read_however_they_were_made() {
    let agent = Tester::start().await;
    let root = |html: &str| format!("<template shadowrootmode=closed>{html}</template>");
    for html in [
        format!("<div id=h></div><script>h.attachShadow({{mode:'closed'}}).innerHTML='{BUTTON}'</script>"),
        format!("<div style=height:60px>{}</div>", root(BUTTON)),
        format!(
            "{}<span>{}Slotted</span>",
            "<div>.</div>".repeat(40),
            root(&format!("<slot></slot>{BUTTON}"))
        ),
        format!("<iframe srcdoc='<h2>{}Slotted</h2>'></iframe>", root(&format!("<slot></slot>{BUTTON}"))),
        format!(
            "<div id=h></div><script>h.setHTMLUnsafe('<p>{}Slotted'.replace('@', 'root'))</script>",
            root(BUTTON).replace("root", "@")
        ),
        format!("<x-a style=display:contents>{}</x-a>", root(BUTTON)),
        format!("<div>{}Slotted</div>", root(&format!("{BUTTON}<slot></slot>"))),
        format!("<x-a>{}</x-a>", root("<hr>")).repeat(60) + &format!("<x-a>{}</x-a>", root(BUTTON)),
    ] {
        press_the_button(&agent, &agent.with_frames(agent.goto(&html), &["Press"]).await).await;
    }
}

#[tokio::test]
async fn a_frame_is_followed_from_one_site_to_another() {
    let agent = Tester::start().await;
    let site = &agent.site;
    let away = site
        .page(&format!("<a href={}>Return</a>", site.page(BUTTON)))
        .replace(&site.origin(), &site.other_origin());
    let html = format!("<iframe src={away}></iframe>");
    let link = agent.with_frames(agent.goto(&html), &["Return"]).await.ref_of("Return");
    agent.click(&link).await.ok();
    agent.call("browser_wait", serde_json::json!({ "text": "Press" })).await.ok();
    press_the_button(&agent, &agent.snapshot().await).await;
    agent.click(&link).await.refused("stale_ref");
}
