//! A person who works an agent's tab through the console.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, LIVE_PAGE, MIDDLE, Person, ReservedPort, Site};

/// A person who watches `page` in an agent's tab.
async fn watching(daemon: &Daemon, page: &str) -> (Agent, Person) {
    let (agent, person) = tokio::join!(daemon.agent("ada", GRANTED), Person::at(daemon));
    person.open(&format!("tabs/{}", agent.goto(page).await.header("tab"))).await;
    person.sees(LIVE_PAGE).await;
    (agent, person)
}

#[tokio::test]
async fn a_hand_off_outlasts_its_time_while_a_person_is_in_it_and_takes_every_key() {
    let daemon = Daemon::with_settings(&[("approvals.timeout", "3s")]).await;
    let slow = "for (const until = Date.now() + 40; Date.now() < until;);";
    let (agent, person) = watching(&daemon, &format!("<input style='{MIDDLE}' onkeydown='{slow}'>")).await;
    let pending = agent.call("browser_handoff", json!({"reason": "Fill this in"})).await;
    person.sees("Hand back").await;
    person.until("!document.querySelector('.beside .primary').disabled").await;
    tokio::time::sleep(Duration::from_secs(4)).await;
    agent.snapshot().await.refused("human_control");
    person.clicks_the_page().await;
    let hurry = "{ const press = init => document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {bubbles: true, ...init}));
        for (const key of 'the whole sentence') press({key});
        press({key: 'Enter', ctrlKey: true}); press({key: 'x'}) }";
    person.evaluate(hurry).await;
    agent.wait_for_gate(&pending).await.ok().shows("the whole sentence").lacks("sentencex");
    person.sees("button \"Take over\"").await;
    agent.snapshot().await.ok();

    let pending = agent.call("browser_handoff", json!({"reason": "No one comes"})).await;
    person.open("wall").await;
    agent.wait_for_gate(&pending).await.refused("denied");
}

#[tokio::test]
async fn scrolling_to_read_leaves_a_request_open() {
    let daemon = Daemon::start().await;
    let page = format!(
        "<body style='height: 9000px' onscroll=\"report('scrolled'); this.onscroll = null\">
        <button style='{MIDDLE}' onclick=\"report('paid')\">Pay</button>"
    );
    let (agent, person) = watching(&daemon, &page).await;
    person.sees_the_page().await;
    let pending = agent.click(&agent.snapshot().await.ref_of("Pay")).await;
    person.sees("Waiting for you").await;
    person.evaluate("document.querySelector('canvas').dispatchEvent(new WheelEvent('wheel', {deltaY: 400, clientX: 500, clientY: 400}))").await;
    daemon.site.expect(&["scrolled"]).await;
    daemon.allow(&agent, pending, "action").await.ok();
    daemon.site.expect(&["scrolled", "paid"]).await;
}

#[tokio::test]
async fn the_address_bar_keeps_what_is_being_typed_and_tells_of_a_site_that_is_down() {
    let daemon = Daemon::start().await;
    let (agent, person) = watching(&daemon, "<h1>First</h1>").await;
    person.fill("Address", "half.typed").await;
    agent.navigate(&daemon.site.page_at("/second", "<body style='background: red'>")).await.ok();
    person.sees_colour(0).await;
    person.sees("/second").await;
    person.sees("half.typed").await;
    person.browser.press("Tab").await.ok();
    person.is_at("/second").await;

    let closed = ReservedPort::pick();
    person.fill("Address", &format!("http://127.0.0.1:{closed}/")).await;
    person.browser.press("Enter").await.ok();
    person.sees("did not load").await.shows("connection was refused");
    person.finds_it_accessible().await;
}

#[tokio::test]
async fn a_person_answers_a_prompt_a_date_picker_and_a_file_chooser_and_keeps_their_printout() {
    let daemon = Daemon::start().await;
    let page = format!(
        "<button style='{MIDDLE}' onclick='steps.shift()()'>Go on</button>
        <input id=day type=date onchange='report(value)'>
        <input id=paper type=file onchange='files[0].text().then(text => report(files[0].name + text))'>
        <script>const steps = [() => report(prompt('Your town?', 'Oslo')), () => day.showPicker(), () => paper.click(), print]</script>"
    );
    let (agent, person) = watching(&daemon, &page).await;
    person.clicks_the_page().await;
    person.sees("Your town?").await;
    person.types("Cork").await;
    person.click("button \"OK\"").await;
    daemon.site.expect(&["Cork"]).await;

    person.clicks_the_page().await;
    let picker = person.sees("Fill in the page's field").await.ref_of("\"Value\"");
    person.browser.fill(&picker, "2030-01-31").await.ok();
    person.click("button \"Set\"").await;
    daemon.site.expect(&["Cork", "2030-01-31"]).await;

    person.clicks_the_page().await;
    person.sees("The page asks for a file").await;
    person.finds_it_accessible().await;
    let choose = "{ const field = document.querySelector('[type=file]'), chosen = new DataTransfer();
        chosen.items.add(new File([': signed'], 'Lease ü.txt')); field.files = chosen.files;
        field.dispatchEvent(new Event('change')) }";
    person.evaluate(choose).await;
    daemon.site.expect(&["Cork", "2030-01-31", "Lease ü.txt: signed"]).await;

    person.clicks_the_page().await;
    person.is_told("outputs/th0/page.pdf").await;
    person.click("button \"Resume").await;
    person.sees("button \"Take over\"").await;
    agent.snapshot().await.ok().shows("only the operator can read").lacks("page.pdf");
}

#[tokio::test]
async fn an_http_sign_in_by_hand_is_kept_from_the_agent_and_can_be_saved() {
    let daemon = Daemon::start().await;
    let (agent, person) = watching(&daemon, "<h1>First</h1>").await;
    let guarded = daemon.site.route("/guarded", async |seen| match seen.header("authorization") {
        "Basic YWRhOnR1bGlwLTQyeA==" => Site::html("Welcome, with tulip-42x").into_response(),
        _ => (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=x")], "Who?").into_response(),
    });
    agent.navigate(&guarded).await;
    person.sees("asks you to sign in").await;
    person.fill("User name", "ada").await;
    person.fill("Password", "tulip-42x").await;
    person.click("button \"Sign in\"").await;
    person.click("button \"Save login\"").await;
    person.is_told("Saved for ada").await;
    person.click("button \"Resume").await;
    person.sees("button \"Take over\"").await;
    agent.snapshot().await.ok().shows("Welcome").lacks("tulip-42x");
}

#[tokio::test]
async fn a_sign_in_in_a_popup_of_the_project_browser_is_saved_for_its_agents() {
    let daemon = Daemon::start().await;
    let (agent, person) = tokio::join!(daemon.agent("ada", GRANTED), Person::at(&daemon));
    // It is busy just after the last key.
    let busy = "value.length == 7 && setTimeout(() => { for (const until = Date.now() + 700; Date.now() < until;); })";
    let form = format!(
        "<form onsubmit='window.close()'><input name=user value=grace>
        <input type=password style='{MIDDLE}' onkeyup='{busy}'><button>Go</button>"
    );
    daemon.site.page_at("/popup", &form);
    person.open("browser").await;
    person.click("button \"Open a tab\"").await;
    person
        .fill(
            "Address",
            &daemon.site.page_at(
                "/desk",
                &format!("<button style='{MIDDLE}' onclick=\"window.open('/popup')\">Enter</button>"),
            ),
        )
        .await;
    person.click("button \"Open\"").await;
    person.clicks_the_page().await;
    person.is_at("/popup").await;
    person.clicks_the_page().await;
    person.types("poppy77").await;
    person.browser.press("Enter").await.ok();
    person.is_at("/desk").await;
    person.click("button \"Save login\"").await;
    person.is_told("Saved for ada").await;
    assert_eq!(daemon.list("logins").await[0]["agents"], json!(["ada"]));
    agent.goto("<p>It is poppy77.").await.shows("It is [secret].");
}
