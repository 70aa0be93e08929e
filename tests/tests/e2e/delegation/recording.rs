use tabherd_tests::Tester;

use super::*;

/// Each frame's pixels, as indices into the palette.
fn frames(path: &str) -> Vec<Vec<u8>> {
    let decoder = gif::Decoder::new(std::fs::File::open(path).unwrap()).unwrap();
    decoder.into_iter().map(|frame| frame.unwrap().buffer.into_owned()).collect()
}

#[tokio::test]
async fn a_recording_shows_each_action_and_nothing_of_a_revealed_password() {
    let agent = Tester::start().await;
    let record = async |action| agent.call("browser_record", json!({"action": action})).await;
    record("stop").await.refused("invalid_argument");
    let mut films = Vec::new();
    for password in ["iiiiiiii", "WWWWWWWW"] {
        let html = format!(
            "<input id=p type=password value={password}>
             <div role=button onclick=\"p.type = 'text'; document.body.style.background = 'teal'\">Show</div>"
        );
        let page = agent.goto(&html).await;
        agent.call("browser_resize", json!({"viewport": "300x200"})).await.ok();
        record("start").await.ok();
        agent.click(&page.ref_of("Show")).await.ok();
        films.push(frames(record("stop").await.ok().header("recording")));
    }
    assert!(films[0].len() == 2 && films[0] == films[1]);
}

#[tokio::test]
async fn a_run_is_recorded_on_request() {
    let (_site, url) = shop().await;
    let daemon = buyer(&url).await.daemon_with(&[("browser.viewport", "300x200")]).await;
    let goal = json!({"goal": "Buy", "record": true});
    let report = delegated(&boss(&daemon, LOCAL).await, "browser_use", goal, "done").await;
    assert_eq!(frames(report.header("recording")).len(), 2);
}
