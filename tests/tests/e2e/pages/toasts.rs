//! Messages that come and go.

use std::time::Duration;

use serde_json::json;
use tabherd_tests::{Agent, Reply, Tester};

const TOLD: &str = r#"a message that has gone again: "Card declined""#;

/// A page whose button runs `script`. `flash(markup)` shows that for a second, and reports when it has gone.
async fn click_to_run(agent: &Agent, script: &str) -> Reply {
    let html = format!(
        "<button id=go>Go</button><div id=spot></div><script>
        const flash = html => {{ spot.innerHTML = html; setTimeout(() => {{ spot.innerHTML = ''; report('gone') }}, 1000) }};
        go.onclick = () => {{ {script} }}</script>"
    );
    agent.click(&agent.goto(&html).await.ref_of("Go")).await
}

#[tokio::test]
async fn a_toast_is_told_although_the_wait_or_a_navigation_outlasted_it() {
    let agent = Tester::start().await;
    // Each request is answered once its page's message has gone.
    for (path, reports) in [("/first", 1), ("/second", 2)] {
        let site = agent.site.clone();
        agent.site.route(path, move |_| {
            let site = site.clone();
            async move {
                while site.reports().len() < reports {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
            }
        });
    }
    click_to_run(&agent, "flash('<p role=alert>Card declined'); fetch('/first')").await.shows(TOLD);
    agent.snapshot().await.lacks("declined");
    let on_load = "<p role=status id=s>Card declined</p>
        <script>fetch('/second'); onload = () => setTimeout(() => report(s.remove()), 1000)</script>";
    agent.goto(on_load).await.shows(TOLD);
    let leave = "flash('<p class=toast>Card declined'); setTimeout(() => location.reload(), 300)";
    click_to_run(&agent, leave).await.shows(TOLD);
}

#[tokio::test]
async fn a_toast_between_two_calls_is_told_and_ends_a_wait_for_it() {
    let agent = Tester::start().await;
    click_to_run(&agent, "onCue(() => flash('<p style=position:fixed;top:0>Card declined'))").await;
    agent.site.cue();
    agent.site.expect(&["gone"]).await;
    agent.call("browser_wait", json!({ "text": "declined" })).await.ok().shows(TOLD);
}

#[tokio::test]
async fn what_was_shown_or_hidden_or_only_progress_is_not_told() {
    let agent = Tester::start().await;
    click_to_run(&agent, "flash('<p role=status>Stored')").await.shows("Stored");
    agent.site.expect(&["gone"]).await;
    agent.snapshot().await.lacks("Stored");
    let unseen = "<p role=alert style=opacity:0>Unseen</p><p role=alert style=color:#fff>Unseen</p><p role=status>Sending…";
    click_to_run(&agent, &format!("setTimeout(flash, 900, '{unseen}')")).await;
    agent.site.expect(&["gone", "gone"]).await;
    agent.snapshot().await.lacks("gone again");
}
