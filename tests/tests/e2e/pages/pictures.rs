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
