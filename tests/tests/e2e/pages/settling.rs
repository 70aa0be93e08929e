use std::time::Duration;

use serde_json::json;
use tabherd_tests::{Daemon, Tester, eventually};

use super::{BUTTON, press_the_button};

#[tokio::test]
async fn a_reply_shows_the_end_of_what_the_action_started() {
    let agent = Tester::start().await;
    agent.site.route("/slow", async |_| tokio::time::sleep(Duration::from_millis(300)).await);
    agent.site.route("/events", async |_| ([("content-type", "text/event-stream")], "data: x\n\n"));
    agent.site.route("/module", async |_| ([("content-type", "text/javascript")], "done()"));
    for script in [
        "setTimeout(() => fetch('/slow').then(() => setTimeout(done, 200)), 300)",
        "const request = new XMLHttpRequest(); request.open('GET', '/slow'); request.onload = done; request.send()",
        "new EventSource('/events').onmessage = done",
        "import('/module')",
        "setTimeout('done()', 200)",
        "scheduler.postTask(done, { delay: 200 })",
        "let left = 3; const timer = setInterval(() => --left || (clearInterval(timer), done()), 60)",
        "out.style.opacity = 0; done(); out.animate({ opacity: [0, 0, 1] }, { duration: 400, fill: 'both' })",
    ] {
        let html = format!(
            "<button id=go>Go</button><p id=out></p>
            <script>const done = () => out.textContent = 'Finished'; go.onclick = () => {{ {script} }}</script>"
        );
        let reply = agent.click(&agent.goto(&html).await.ref_of("Go")).await;
        assert!(reply.text.contains("Finished"), "{script}\n{}", reply.text);
    }
}

#[tokio::test]
async fn work_that_was_already_going_on_is_not_waited_for() {
    let agent = Tester::start().await;
    agent.site.hanging("/poll");
    let restless = "<p id=clock></p><script>fetch('/poll');
        (function draw() { clock.textContent = performance.now(); requestAnimationFrame(draw) })()</script>";
    let page = agent.goto(&format!("{BUTTON}{restless}")).await;
    agent.click(&page.ref_of("Press")).await.shows("Pressed!").lacks("busy");
}

#[tokio::test]
async fn a_page_that_is_still_busy_says_so_and_can_be_waited_for() {
    let agent = Tester::start().await;
    agent.site.hanging("/never");
    let page = agent.goto(&format!("<button onclick=fetch(`/never`)>Load</button>{BUTTON}")).await;
    agent.click(&page.ref_of("Load")).await.shows("still busy");
    agent.call("browser_wait", json!({ "text": "Pressed!", "timeout_ms": 100 })).await.refused("timeout");
    press_the_button(&agent, &page).await;
    agent.call("browser_wait", json!({ "text": "Pressed!", "text_gone": "Absent" })).await.ok();
}

#[tokio::test]
async fn workers_run_and_their_writes_are_held() {
    let daemon = Daemon::start().await;
    let agent = daemon.agent("ada", &["--site", "local"]).await;
    let code = "postMessage('Working'); onmessage = () => fetch('/save', { method: 'POST' })";
    agent.site.route("/worker", move |_| async move { ([("content-type", "text/javascript")], code) });
    let page = agent
        .goto(
            "<button onclick=worker.postMessage(1)>Next</button>
            <script>const worker = new Worker('/worker'); worker.onmessage = ({ data }) => document.body.append(data)</script>",
        )
        .await
        .lacks("busy");
    agent.call("browser_wait", json!({ "text": "Working" })).await.ok();
    agent.click(&page.ref_of("Next")).await;
    eventually("the write asks", async || !daemon.list("approvals").await.is_empty()).await;
    assert!(agent.site.hits("/save").is_empty());
}

/// Markup with enough text to pass for a finished page or result.
fn parcels() -> String {
    (1..=30).map(|n| format!("<p>Parcel {n}</p>")).collect()
}

#[tokio::test]
async fn a_finished_page_s_timers_are_not_waited_for_and_what_they_bring_leads_the_next_reply() {
    let agent = Tester::start().await;
    // The frame cancels the timer unseen by the page's hook, so a reply that waits for it always ends as busy.
    let timer = "<iframe hidden></iframe><script>frames[0].clearTimeout.call(window, setTimeout(() => {}, 490))</script>";
    agent.goto(&format!("<p>Loading…</p>{timer}")).await.shows("still busy");

    let late =
        "<script>onload = () => onCue(() => { out.textContent = 'Two are late'; report('shown') })</script>";
    let page = agent.goto(&format!("<p id=out></p>{BUTTON}{}{timer}{late}", parcels())).await;
    let page = page.shows("Parcel 30").lacks("busy");
    agent.site.cue();
    agent.site.expect(&["shown"]).await;
    agent.click(&page.ref_of("Press")).await.shows("Two are late");
}

#[tokio::test]
async fn a_full_page_s_timer_is_waited_for_while_something_shows_that_it_is_at_work() {
    let agent = Tester::start().await;
    for sign in [
        "<p>Fetching rates…</p>",
        "<p aria-busy=true>Rates</p>",
        "<div class=spinner-border style=height:9px></div>",
        "<style>@keyframes turn {to {rotate: 1turn}}</style><div style='height:9px; animation:turn 1s infinite'></div>",
        "<main></main>",
    ] {
        let content = format!("{}<div id=out>{sign}</div>", parcels());
        let finish = "setTimeout(() => out.textContent = 'Rate ' + 12, 300)";
        agent.goto(&format!("{content}<script>{finish}</script>")).await.shows("Rate 12");
        let opens = format!(
            "<template id=more>{content}</template><button onclick=\"this.after(more.content); {finish}\">Open</button>"
        );
        agent.click(&agent.goto(&opens).await.ref_of("Open")).await.shows("Rate 12");
    }
}

#[tokio::test]
async fn a_debounced_result_is_waited_for_though_the_input_has_shown_much_at_once() {
    let agent = Tester::start().await;
    let html = format!(
        "<template id=stale>{}</template><p id=out></p><input aria-label=Search><input type=checkbox aria-label=Late><script>let n = 0;
        oninput = () => {{ out.after(stale.content.cloneNode(true)); setTimeout(() => out.textContent = 'Found ' + ++n, 300) }}</script>",
        parcels()
    );
    let page = agent.goto(&html).await;
    agent.fill(&page.ref_of("Search"), "7").await.shows("Found 1");
    agent.click(&page.ref_of("Late")).await.shows("Found 2");
}

#[tokio::test]
async fn an_interval_that_each_key_sets_anew_to_debounce_is_waited_for() {
    let agent = Tester::start().await;
    let html = "<input aria-label=Query id=query><p id=out></p><script>let timer;
        const search = () => (clearInterval(timer), out.textContent = 'Found ' + query.value);
        onkeyup = () => (clearInterval(timer), timer = setInterval(search, 300))</script>";
    let field = agent.goto(html).await.ref_of("Query");
    for text in ["ab", "cd"] {
        agent.fill(&field, text).await.shows(&format!("Found {text}"));
    }
}

#[tokio::test]
async fn a_worker_s_late_answer_leads_the_next_reply() {
    let agent = Tester::start().await;
    let code = "onmessage = ({ data }) => data == 'now' && postMessage('Sum ' + 12)";
    agent.site.route("/worker", move |_| async move { ([("content-type", "text/javascript")], code) });
    let page = agent
        .goto(&format!(
            "<p id=out></p>{BUTTON}<button onclick=\"worker.postMessage('ask'); onCue(() => worker.postMessage('now'))\">Add</button>
            <script>const worker = new Worker('/worker'); worker.onmessage = ({{ data }}) => report(out.textContent = data)</script>"
        ))
        .await;
    agent.click(&page.ref_of("Add")).await.ok().lacks("Sum 12");
    agent.site.cue();
    agent.site.expect(&["Sum 12"]).await;
    agent.click(&page.ref_of("Press")).await.shows("Sum 12");
}
