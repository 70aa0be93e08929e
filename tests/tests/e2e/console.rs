//! The console, used by a person in a real browser, and its door.

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tabherd_tests::{
    Agent, Daemon, LIVE_PAGE, LOCAL, MIDDLE, Model, Move, Person, Reply, eventually, http_client,
};

const GRANTED: &[&str] = &["--site", "local"];

async fn answer_to(agent: &Agent, pending: &Reply) -> Reply {
    agent.call("approval_wait", json!({"approval": pending.header("approval")})).await
}

async fn time_to_read() {
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
}

async fn api(daemon: &Daemon, method: Method, path: &str, bearer: &str, body: Value) -> (StatusCode, Value) {
    let request = http_client().request(method, format!("{}/api{path}", daemon.url())).bearer_auth(bearer);
    let response = request.json(&body).send().await.unwrap();
    (response.status(), response.json().await.unwrap())
}

#[tokio::test]
async fn a_person_watches_takes_over_types_and_resumes() {
    let daemon = Daemon::start().await;
    let (agent, person) = tokio::join!(daemon.agent("ada", GRANTED), Person::at(&daemon));
    agent
        .goto(&format!(
            "<title>&lt;img src=x onerror=alert(1)&gt;</title><body style='background: red'>
             <form onsubmit=\"report(confirm('Sure?') + ' ' + note.value); return false\">
             <input id=note aria-label=Note style='{MIDDLE}' oninput=\"document.body.style.background = 'blue'\">"
        ))
        .await;
    person.sees("Open 127.0.0.1").await;
    person.sees("<img src=x onerror=alert(1)>").await;
    person.sees_colour(0).await;
    person.finds_it_accessible().await;

    person.click("link \"Watch ada\"").await;
    person.sees(LIVE_PAGE).await;
    person.sees_colour(0).await;
    agent.snapshot().await.ok();
    person.clicks_the_page().await;
    person.sees("You have control").await;
    agent.snapshot().await.refused("human_control");
    person.types("Hi +x").await;
    person.sees_colour(2).await;
    person.browser.press("Backspace").await.ok();
    person.browser.press("Enter").await.ok();
    person.sees("Sure?").await;
    person.finds_it_accessible().await;
    person.click("button \"OK\"").await;
    agent.site.expect(&["true Hi +"]).await;

    person.click("button \"Resume").await;
    person.sees("button \"Take over\"").await;
    agent.snapshot().await.ok().shows("Hi +").shows("a person had this tab");
    person.click("button \"Stop\"").await;
    person.sees("Stopped").await;
    agent.snapshot().await.refused("human_control");
}

#[tokio::test]
async fn a_hand_off_ends_signed_in_and_the_password_stays_with_the_person() {
    const PASSWORD: &str = "tulip-42x";
    let daemon = Daemon::start().await;
    let (agent, person) = tokio::join!(daemon.agent("ada", GRANTED), Person::at(&daemon));
    daemon.site.page_at("/in", "<body><script>document.write('Welcome ' + location.search)</script>");
    let form = format!(
        "<form action=/in><input name=user value=ada><input type=password name=pw style='{MIDDLE}'><button>Go</button>"
    );
    agent.goto(&form).await;
    let pending = agent.call("browser_handoff", json!({"reason": "Please sign in"})).await;
    person.click("link \"Review ada\"").await;
    person.sees("Hand back").await.shows("Please sign in");
    person.clicks_the_page().await;
    person.types(PASSWORD).await;
    person.browser.press("Enter").await.ok();
    daemon.site.wait_for("/in").await;
    person.sees("Save this login?").await.lacks(PASSWORD);
    person.finds_it_accessible().await;
    person.click("button \"Save login\"").await;
    person.is_told("Saved for ada").await;
    person.fill("Note to the agent", "All yours").await;
    person.until("!document.querySelector('.beside .primary').disabled").await;
    person.browser.press("Control+Enter").await.ok();
    answer_to(&agent, &pending).await.ok().shows("All yours").shows("Welcome").lacks(PASSWORD);
    assert_eq!(daemon.files_holding(PASSWORD), [] as [std::path::PathBuf; 0]);

    // A sign-in with a mistyped password, which must not replace the saved one unasked.
    agent.goto(&form).await;
    let pending = agent.call("browser_handoff", json!({"reason": "Once more"})).await;
    person.sees("Once more").await;
    person.clicks_the_page().await;
    person.types("a typo").await;
    person.browser.press("Enter").await.ok();
    person.click("button \"Save login\"").await;
    person.sees("Replace the saved login of ada").await;
    person.click("button \"Cancel\"").await;
    person.click("button \"Decline\"").await;
    answer_to(&agent, &pending).await.refused("denied");

    person.open("logins").await;
    person.click("button \"Show password\"").await;
    person.fill("Code", "a guess").await;
    person.browser.press("Enter").await.ok();
    person.sees("That code is wrong").await.lacks(PASSWORD);
    person.fill("Code", daemon.cli(&["console", "--code"]).await.trim()).await;
    person.browser.press("Enter").await.ok();
    person.sees(PASSWORD).await;
}

#[tokio::test]
async fn a_person_goes_where_the_agent_may_not_and_signs_it_in() {
    let daemon = Daemon::start().await;
    let origin = daemon.site.origin();
    let (agent, person) = tokio::join!(daemon.agent("ada", GRANTED), Person::at(&daemon));
    let form = format!(
        "<input type=password style='{MIDDLE}' onkeydown=\"if (event.key == 'Enter') {{
           document.cookie = 'user=ada'; document.body.append('You typed ' + value); report('in') }}\">"
    );
    person.open("agents").await;
    person.click("button \"Sign in for ada\"").await;
    person.fill("Address", &daemon.site.page(&form)).await;
    person.click("button \"Open\"").await;
    person.sees("Opened by you").await;
    person.clicks_the_page().await;
    person.types("poppy77").await;
    person.browser.press("Enter").await.ok();
    daemon.site.expect(&["in"]).await;
    person.fill("Address", &daemon.url()).await;
    person.browser.press("Enter").await.ok();
    person.is_told("Tabherd's own address").await;
    person.click("button \"Close this tab\"").await;
    eventually("the visit ends", async || daemon.list("token").await.len() == 1).await;

    daemon.site.page_at("/me", "<body><script>document.write(document.cookie + ' poppy77')</script>");
    agent.navigate(&format!("{origin}/me")).await.ok().shows("user=ada").lacks("poppy77");
}

#[tokio::test]
async fn an_approval_shows_its_picture_and_values_and_takes_one_key() {
    let daemon = Daemon::start().await;
    let (agent, person) = tokio::join!(daemon.agent("ada", GRANTED), Person::at(&daemon));
    let page = agent.goto("<form onsubmit='report(\"paid\"); return false'><input aria-label=Amount value=40><button>Pay</button>").await;
    for (key, outcome) in [("d", Some("denied")), ("a", None)] {
        let pending = agent.click(&page.ref_of("button \"Pay\"")).await.refused("approval_pending");
        let screen = format!("approvals/{}", pending.header("approval"));
        let pending = pending.shows(&format!("{}/#/{screen}", daemon.url()));
        person.open(&screen).await;
        person.sees("The page when the agent asked").await.shows("Amount").shows("40");
        person.finds_it_accessible().await;
        // A key that comes right after the request appears does not count.
        eventually("the key answers", async || {
            time_to_read().await;
            person.browser.press(key).await.ok();
            daemon.list("approvals").await.is_empty()
        })
        .await;
        assert_eq!(answer_to(&agent, &pending).await.code(), outcome);
    }
    agent.site.expect(&["paid"]).await;
}

#[tokio::test]
async fn an_answer_that_was_meant_for_one_request_does_not_reach_the_next() {
    const ALLOW: &str = "document.querySelector('.approval .primary')";
    let daemon = Daemon::start().await;
    let (person, mut gates) = (Person::at(&daemon).await, Vec::new());
    for name in ["ada", "bob", "cy", "dan"] {
        let agent = daemon.agent(name, &[]).await;
        gates.push(
            agent
                .navigate(&agent.site.origin())
                .await
                .refused("approval_pending")
                .header("approval")
                .to_owned(),
        );
    }
    person.open("approvals").await;
    person.sees("ada asks first").await;
    // The person's hand is there as soon as the next request is, or comes down a second time.
    let hurry = format!(
        "new MutationObserver(() => {{
           if (document.querySelector('.approval h2').textContent.startsWith('ada') || window.hurried) return;
           window.hurried = true;
           {ALLOW}.click();
           dispatchEvent(new KeyboardEvent('keydown', {{key: 'a'}}));
         }}).observe(document.body, {{subtree: true, childList: true}})"
    );
    person.evaluate(&hurry).await;
    person.click("button \"Allow").await;
    person.sees("bob asks first").await;
    time_to_read().await;
    let again = format!(
        "{ALLOW}.dispatchEvent(new PointerEvent('pointerdown', {{bubbles: true}})),
         {ALLOW}.dispatchEvent(new MouseEvent('click', {{detail: 2}})),
         dispatchEvent(new KeyboardEvent('keydown', {{key: 'a', repeat: true}})), window.hurried"
    );
    person.evaluate(&again).await.shows("true");

    person.fill("Note to the agent", "Do not p").await;
    daemon.cli(&["approvals", "deny", &gates[1]]).await;
    person.sees("cy asks first").await;
    time_to_read().await;
    person.types("ay").await;
    person.sees("it was not sent").await.shows("Do not pay");
    person.finds_it_accessible().await;
    assert_eq!(daemon.list("approvals").await.len(), 2);
    person.click("button \"Deny").await;
    person.sees("dan asks first").await.lacks("Do not pay");
}

#[tokio::test]
async fn a_token_is_made_and_revoked_and_a_setting_changed() {
    let mut daemon = Daemon::start().await;
    let person = Person::at(&daemon).await;
    person.open("tokens").await;
    person.click("button \"New token\"").await;
    person.fill("Agent", "grace").await;
    person.finds_it_accessible().await;
    person.click("button \"Create token\"").await;
    let shown = person.sees("It is not shown again").await.text;
    let token = shown
        .split(|c: char| c.is_whitespace() || "\"\\".contains(c))
        .find(|word| word.starts_with("tabherd_"))
        .unwrap();
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    let status = async || {
        http_client()
            .post(format!("{}/mcp", daemon.url()))
            .bearer_auth(token)
            .json(&ping)
            .send()
            .await
            .unwrap()
            .status()
    };
    assert_ne!(status().await, StatusCode::UNAUTHORIZED);
    person.click("button \"Done\"").await;
    person.click("button \"Revoke th").await;
    person.click("button \"Revoke\"").await;
    person.sees("No tokens").await;
    assert_eq!(status().await, StatusCode::UNAUTHORIZED);

    person.open("settings").await;
    for (quality, outcome, in_force) in
        [("0", "Not saved: it takes a whole number", "75\n"), ("40", "Saved", "40\n")]
    {
        person.fill("Screenshot quality", quality).await;
        person.browser.press("Tab").await.ok();
        let shown = "[...document.querySelectorAll('.outcome')].map(it => it.textContent).join('')";
        person.until(&format!("{shown}.startsWith('{outcome}')")).await;
        assert_eq!(daemon.cli(&["settings", "get", "browser.screenshot_quality"]).await, in_force);
    }
    person.click("button \"Restore defaults\"").await;
    person.click("button \"Restore\"").await;
    eventually("the default is back", async || {
        daemon.cli(&["settings", "get", "browser.screenshot_quality"]).await == "75\n"
    })
    .await;

    daemon.crash().await;
    person.sees("may be out of date").await;
    daemon.serve().await;
    person.sees("Sign in from your terminal").await;
    person.finds_it_accessible().await;
}

#[tokio::test]
async fn a_site_is_shared_from_the_project_browser_and_taken_back() {
    let daemon = Daemon::start().await;
    let (agent, person) = tokio::join!(daemon.agent("ada", &[]), Person::at(&daemon));
    let url = daemon.site.page("<h1>The desk</h1>");
    let open = async || agent.call("browser_open", json!({"url": url, "shared_project": true})).await;
    person.open("browser").await;
    person.click("button \"Open a tab\"").await;
    person.fill("Address", &url).await;
    person.click("button \"Open\"").await;
    person.sees("Only you can use this site").await;
    open().await.refused("not_allowed");
    person.click("button \"Share with agent\"").await;
    person.sees("Shared with agents").await;
    person.finds_it_accessible().await;
    person.click("link \"Hide\"").await;
    open().await.ok().shows("The desk");
    person.click("button \"Stop sharing http").await;
    person.sees("Nothing. Open a site").await;
    agent.snapshot().await.refused("not_found");
}

#[tokio::test]
async fn stop_ends_a_delegated_run_and_its_parent_goes_on() {
    let model = Model::start(|_, _| Move::Hang).await;
    let daemon = model.daemon().await;
    let grants = [LOCAL, &["--can", "browser_use"]].concat();
    let (parent, person) = tokio::join!(daemon.agent("ada", &grants), Person::at(&daemon));
    let order = json!({"goal": "Find the lamp", "url": daemon.site.page("<h1>Lamps</h1>"), "wait_ms": 0});
    let task = json!({"task": parent.call("browser_use", order).await.ok().header("task"), "wait_ms": 45000});
    person.sees("of 24 steps").await.shows("Find the lamp");
    person.sees("1 agent working for it").await;
    person.sees("link \"Watch ada\"").await;
    person.sees("Open 127.0.0.1").await;
    person.finds_it_accessible().await;
    person.click("button \"Stop ada\"").await;
    assert_eq!(parent.call("task_status", task).await.header("status"), "cancelled");
    person.open("runs").await;
    person.click("link \"Find the lamp\"").await;
    person.sees("Sites visited").await.shows("Cancelled").shows("Open 127.0.0.1");
    person.finds_it_accessible().await;
}

#[tokio::test]
async fn the_demo_fills_every_screen_and_its_purchase_waits() {
    let daemon = Daemon::start().await;
    let _demo = daemon.command(&["demo"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    let person = Person::at(&daemon).await;
    person.click("link \"Review demo-buyer\"").await;
    person.sees("1 Example Street").await;
    person.click("button \"Allow").await;
    person.open("wall").await;
    person.sees("Thank you").await.shows("demo-scout").shows("demo-tester");
    for (screen, shown) in [
        ("browser", "Your tabs"),
        ("runs", "No runs"),
        ("outputs", "No files"),
        ("audit", "browser_navigate"),
        ("agents", "demo-buyer"),
        ("tokens", "demo-scout"),
        ("logins", "No saved logins"),
        ("sites", "No site is trusted"),
        ("flows", "No flows"),
        ("schedules", "No schedules"),
        ("history", "demo-buyer"),
        ("allowances", "Nothing is allowed"),
        ("databases", "No connections"),
        ("secrets", "No secrets"),
        ("settings", "Viewport"),
    ] {
        person.open(screen).await;
        person.sees(shown).await;
        person.finds_it_accessible().await;
        person.finds_it_legible().await;
    }
}

#[tokio::test]
async fn a_link_works_once_and_a_session_is_less_than_the_key() {
    let daemon = Daemon::start().await;
    let link = daemon.cli(&["console"]).await;
    let link = json!({"pass": link.trim().rsplit('/').next()});
    let (_, session) = api(&daemon, Method::POST, "/console/sessions", "", link.clone()).await;
    assert_eq!(api(&daemon, Method::POST, "/console/sessions", "", link).await.0, StatusCode::UNAUTHORIZED);
    let session = session["pass"].as_str().unwrap();
    for (method, path, expected) in [
        (Method::GET, "/tabs", StatusCode::OK),
        (Method::POST, "/console/links", StatusCode::FORBIDDEN),
        (Method::POST, "/console/codes", StatusCode::FORBIDDEN),
        (Method::GET, "/agents/ada/profile", StatusCode::FORBIDDEN),
        (Method::GET, "/outputs/th1/..%2F..%2Foperator.key", StatusCode::NOT_FOUND),
        (Method::DELETE, "/console/session", StatusCode::OK),
        (Method::GET, "/tabs", StatusCode::UNAUTHORIZED),
    ] {
        assert_eq!(api(&daemon, method, path, session, Value::Null).await.0, expected, "{path}");
    }
    let page = http_client().get(daemon.url()).send().await.unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"), "{policy}");
    assert!(!page.headers().contains_key("set-cookie"));
}

#[tokio::test]
async fn behind_a_proxy_it_goes_by_its_public_address() {
    let mut daemon = Daemon::not_started().await;
    assert!(daemon.refused(&["serve", "--listen", "0.0.0.0:0"]).await.contains("server.allow_plain_http"));
    daemon.serve().await;
    let agent = daemon.agent("ada", LOCAL).await;
    daemon.cli(&["settings", "set", "server.public_url", "https://herd.example"]).await;
    assert!(daemon.cli(&["console"]).await.starts_with("https://herd.example/#/enter/"));
    assert_eq!(daemon.token("grace", &[]).await.url, "https://herd.example/mcp");
    agent.navigate("https://herd.example/").await.refused("site_blocked");
    let by_name = async || {
        http_client().get(daemon.url()).header("host", "herd.example").send().await.unwrap().status()
    };
    assert_eq!(by_name().await, StatusCode::OK);
    daemon.cli(&["settings", "set", "server.public_url", ""]).await;
    assert_eq!(by_name().await, StatusCode::FORBIDDEN);
}
