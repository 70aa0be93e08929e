//! A phone that is paired with the console.

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tabherd_tests::{Daemon, GRANTED, MIDDLE, Model, Move, Person, http_client};

async fn pair(daemon: &Daemon) -> String {
    let link = daemon.cli(&["console", "--pair"]).await;
    let entrance = json!({"pass": link.trim().rsplit('/').next(), "name": "Pixel"});
    let enter =
        || http_client().post(format!("{}/api/console/sessions", daemon.url())).json(&entrance).send();
    let session: Value = enter().await.unwrap().json().await.unwrap();
    assert_eq!(enter().await.unwrap().status(), StatusCode::UNAUTHORIZED);
    session["pass"].as_str().unwrap().to_owned()
}

async fn status(daemon: &Daemon, token: &str, method: Method, path: &str) -> StatusCode {
    let request = http_client().request(method, format!("{}/api{path}", daemon.url()));
    request.bearer_auth(token).json(&json!({})).send().await.unwrap().status()
}

#[tokio::test]
async fn a_device_can_only_answer_and_stop_and_lasts_until_it_is_revoked() {
    let mut daemon = Daemon::start().await;
    let token = pair(&daemon).await;
    daemon.crash().await;
    daemon.serve().await;
    assert_eq!(status(&daemon, &token, Method::GET, "/approvals").await, StatusCode::OK);

    let api = tabherd_tests::Api::of(&daemon);
    let routes: Value = api.request(Method::GET, "/openapi.json").send().await.unwrap().json().await.unwrap();
    let mut open = Vec::new();
    for (path, item) in routes["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys().filter(|key| *key != "parameters") {
            let (method, filled) = (method.to_uppercase(), path.replace(['{', '}'], ""));
            let is_refused = path != "/console/session"
                && status(&daemon, &token, method.parse().unwrap(), &filled).await == StatusCode::FORBIDDEN;
            open.extend((!is_refused).then(|| format!("{method} {path}")));
        }
    }
    open.sort();
    let expected = "DELETE /console/session, GET /approvals, GET /approvals/{id}/picture, GET /tabs/{id}/live, GET /wall, \
        POST /approvals/watch, POST /approvals/{id}, POST /console/sessions, POST /tabs/{id}/files, POST /threads/{id}/stop";
    assert_eq!(open.join(", "), expected);
    let tab = daemon.agent("ada", GRANTED).await.goto("<h1>Private</h1>").await.header("tab").to_owned();
    let files = http_client().post(format!("{}/api/tabs/{tab}/files", daemon.url())).bearer_auth(&token);
    assert_eq!(files.json(&json!([])).send().await.unwrap().status(), StatusCode::FORBIDDEN);

    let ahead = http_client().post(format!("{}/api/approvals/g1", daemon.url())).bearer_auth(&token);
    let ahead = ahead.json(&json!({"answer": "allow", "for": "1h"})).send().await.unwrap();
    assert_eq!(ahead.status(), StatusCode::FORBIDDEN);

    let device = &daemon.list("devices").await[0];
    assert_eq!(device["name"], "Pixel");
    daemon.cli(&["devices", "revoke", device["id"].as_str().unwrap()]).await;
    assert_eq!(status(&daemon, &token, Method::GET, "/approvals").await, StatusCode::UNAUTHORIZED);
    assert_eq!(daemon.files_holding(&token), [] as [std::path::PathBuf; 0]);
}

#[tokio::test]
async fn from_a_phone_a_person_answers_signs_in_and_stops() {
    let model = Model::start(|_, _| Move::Hang).await;
    let daemon = model.daemon().await;
    let grants = [GRANTED, &["--can", "browser,browser_use"]].concat();
    let (agent, person) = tokio::join!(daemon.agent("ada", &grants), Person::on_a_phone(&daemon));
    let page = format!(
        "<button onclick=\"report('paid')\">Pay</button>
        <input aria-label=User style='{MIDDLE}' type=email onmousedown=\"if (value) {{ event.preventDefault(); other.focus() }}\">
        <input id=other aria-label=Other>"
    );
    let pending = agent.click(&agent.goto(&page).await.ref_of("Pay")).await;
    person.open(&format!("approvals/{}", pending.header("approval"))).await;
    person.click("button \"Allow").await;
    daemon.site.expect(&["paid"]).await;

    let pending = agent.call("browser_handoff", json!({"reason": "Please sign in"})).await;
    person.click("link \"Take over\"").await;
    person.sees_the_page().await;
    person.evaluate("document.querySelector('canvas').clientWidth > 900").await.shows("\ntrue\n");
    person.finds_it_accessible().await;
    let tap = "{ const canvas = document.querySelector('canvas'), box = canvas.getBoundingClientRect();
        const at = {pointerType: 'touch', isPrimary: true, clientX: box.x + box.width / 2, clientY: box.y + box.height / 2};
        for (const type of ['pointerdown', 'pointerup']) canvas.dispatchEvent(new PointerEvent(type, at)) }";
    person.evaluate(tap).await;
    person.until("document.activeElement.inputMode === 'email'").await;
    // A word that the keyboard is still composing, and then a tap that moves the focus.
    person.evaluate("document.activeElement.value = 'grace'").await;
    person.evaluate(tap).await;
    person.click("button \"Hand back").await;
    agent.wait_for_gate(&pending).await.ok();
    person.sees("Nothing is waiting for you").await;
    let user = agent.snapshot().await.text.lines().find(|line| line.contains("\"User\"")).unwrap().to_owned();
    assert!(user.ends_with("grace"), "{user}");

    let run = agent.call("browser_use", json!({"goal": "Find the lamp", "wait_ms": 0})).await.ok();
    let first_update = "new Promise(resolve => {
        const socket = new WebSocket(`ws://${location.host}/api/wall`, ['tabherd', localStorage['tabherd.session']]);
        socket.onmessage = ({data}) => data.includes('ada') && resolve(data) })";
    person.evaluate(first_update).await.shows(r#"tabs\":[]"#).lacks("lamp").lacks("deeds").lacks("grants");

    person.open("wall").await;
    person.sees("th1").await;
    person.click("button \"Stop ada\"").await;
    person.click("button \"Stop\"").await;
    let ended = agent.call("task_status", json!({"task": run.header("task"), "wait_ms": 45000})).await;
    assert_eq!(ended.header("status"), "cancelled");
    person.sees("Stopped").await;
    agent.snapshot().await.refused("human_control");
}
