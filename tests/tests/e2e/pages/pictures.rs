use serde_json::json;
use tabherd_tests::{Daemon, Reply, Tester};

use super::BUTTON;

fn picture(reply: Reply, mime: &str) -> String {
    let image = reply.ok().image.expect("the reply has a picture");
    assert_eq!(image.mime_type, mime);
    image.data
}

#[tokio::test]
async fn pictures_come_when_asked_for() {
    let agent = Tester::start().await;
    let page = agent.goto(&format!("{BUTTON}{}", "<p>A line of a long page".repeat(60))).await;
    assert!(page.image.is_none());
    let size =
        async |arguments| picture(agent.call("browser_screenshot", arguments).await, "image/jpeg").len();
    let button = page.ref_of("Press");
    assert!(size(json!({ "ref": button })).await < size(json!({})).await);
    assert!(size(json!({})).await < size(json!({ "full_page": true })).await);
    picture(agent.call("browser_click", json!({ "ref": button, "include_image": true })).await, "image/jpeg");
}

#[tokio::test]
async fn a_page_is_worked_from_pictures_between_launch_and_close() {
    let daemon = Daemon::start().await;
    let agent = daemon.agent("ada", &["--test-site", "local", "--can", "browser,vision"]).await;
    let act = async |arguments| agent.call("browser_action", arguments).await;
    let url = agent.site.page(
        "<input style=width:300px;height:99px onchange=report(value)><p style=height:3000px>
        <script>console.log(innerWidth, innerHeight); onscroll = () => console.log('scrolled')</script>",
    );
    assert!(act(json!({ "action": "scroll_down" })).await.is_error);
    picture(act(json!({ "action": "launch", "url": url })).await.shows("900 600"), "image/webp");
    assert!(agent.snapshot().await.is_error);
    act(json!({ "action": "click", "coordinate": "50,50" })).await.ok().lacks("900 600");
    act(json!({ "action": "type", "text": "Zoë\n" })).await.ok();
    agent.site.expect(&["Zoë"]).await;
    act(json!({ "action": "scroll_down" })).await.shows("log: scrolled");
    act(json!({ "action": "close" })).await.ok();
    agent.navigate(&url).await.ok();
}

#[tokio::test]
async fn a_full_picture_takes_in_the_pane_that_scrolls_and_leaves_it_as_it_was() {
    let agent = Tester::start().await;
    let app = |height, end| {
        format!(
            "<div style='position:fixed;inset:0;display:grid;grid-template-rows:auto 1fr'>
            <button onclick='report([m.scrollTop, m.clientHeight < innerHeight])'>Where</button>
            <main id=m style=overflow:auto><div style=height:{height}px></div>{end}</main></div><script>m.scrollTop = 70</script>"
        )
    };
    let full = async || agent.call("browser_screenshot", json!({ "full_page": true })).await;
    agent.goto(&app(2000, "One end")).await;
    let first = picture(full().await.lacks("scroll for the rest"), "image/jpeg");
    let page = agent.goto(&app(2000, "Another")).await;
    assert_ne!(picture(full().await, "image/jpeg"), first);
    agent.click(&page.ref_of("Where")).await.ok();
    agent.site.expect(&["70,true"]).await;
    agent.goto(&app(9000, "")).await;
    full().await.shows("scroll for the rest");
}

#[tokio::test]
async fn a_full_picture_says_when_another_site_s_frame_scrolls() {
    let agent = Tester::start().await;
    let site = &agent.site;
    let full = async |height: u32| {
        let inner = site.page(&format!("<!doctype html><div style=height:{height}px>Terms</div>"));
        let inner = inner.replace(&site.origin(), &site.other_origin());
        let html = format!("<iframe width=900 height=500 src={inner}></iframe>");
        agent.with_frames(agent.goto(&html), &["Terms"]).await;
        agent.call("browser_screenshot", json!({ "full_page": true })).await
    };
    full(3000).await.shows("0 to 500 of a frame's");
    full(300).await.lacks("for the rest");
}

#[tokio::test]
async fn a_picture_waits_for_a_chart_or_says_that_it_still_moves() {
    let agent = Tester::start().await;
    let chart = |duration| {
        format!(
            "<svg width=600 height=90><rect id=bar height=90 /></svg><script>let drawn = 0; const end = performance.now() + {duration};
            (function grow() {{ bar.setAttribute('width', ++drawn * 7 % 599); if (performance.now() < end) requestAnimationFrame(grow) }})()</script>"
        )
    };
    let shot = async || agent.call("browser_screenshot", json!({})).await;
    agent.goto(&chart("750")).await;
    let first = picture(shot().await.lacks("moving"), "image/jpeg");
    assert_eq!(picture(shot().await, "image/jpeg"), first);
    agent.goto(&chart("Infinity")).await;
    shot().await.shows("still moving");
}
