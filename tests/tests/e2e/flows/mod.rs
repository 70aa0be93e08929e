//! Flows: a goal that is worked out once, and then replayed.

mod doubts;
mod mending;
mod rows;

use std::fs;
use std::path::PathBuf;

use axum::http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tabherd_tests::{Daemon, GRANTED, LOCAL, Model, Move, Reply, Seen, Site, ThreadApi};

const LOOK_UP: &str = "Find the price of \"${part}\"";
const ORDER: &str = "Order \"${part}\"";
const SEARCH: &str = "<form action=/part><input type=search name=q aria-label=Part></form>";
const FORM: &str =
    "<form method=post action=/order><input name=q aria-label=Part><button>Order</button></form>";

fn sent(form: &str) -> String {
    url::form_urlencoded::parse(form.as_bytes())
        .next()
        .map(|(_, value)| value.into_owned())
        .unwrap_or_default()
}

fn orders(site: &Site) -> Vec<String> {
    site.hits("/order").iter().map(|seen| sent(&seen.body)).collect()
}

/// A part's price is the length of its name and a half. Parts that start with "lost" do not exist.
fn list_parts(site: &Site, label: &'static str) {
    site.route("/part", move |seen: Seen| async move {
        let name = sent(seen.uri.query().unwrap_or_default());
        let rows = format!("<tr><th>Weight<td>4.50<tr><th>{label}<td>{}.50 EUR", name.len());
        match name.starts_with("lost") {
            true => (StatusCode::OK, Site::html("<h1>Our pick</h1><table><tr><th>Price<td>1.00 EUR</table>")),
            false => (
                StatusCode::OK,
                Site::html(&format!("<h1>{}</h1><table>{rows}</table>", name.replace('&', "&amp;"))),
            ),
        }
    });
}

async fn shop() -> Site {
    let site = Site::start().await;
    site.page_at("/", SEARCH);
    site.page_at("/form", FORM);
    site.page_at("/order", "<h1>Thank you</h1>");
    list_parts(&site, "Price");
    site
}

fn finish(result: Value) -> Move {
    Move::call("finish", json!({"success": true, "summary": "Done", "result": result}))
}

fn give_up() -> Move {
    Move::call("finish", json!({"success": false, "summary": "There is no such part"}))
}

/// A model that does what the page before it calls for, so it can take a whole goal or one step.
async fn clerk() -> Model {
    let (part, page) =
        (Mutex::new(String::new()), Mutex::new(Reply { is_error: false, text: String::new(), image: None }));
    Model::start(move |turn, last| {
        if turn == 0 {
            *part.lock() = last.text.split('"').nth(1).unwrap().to_owned();
            *page.lock() = last.clone();
        }
        let (part, page) = (part.lock().clone(), page.lock().clone());
        let price = last.text.split(" EUR").next().and_then(|it| it.rsplit(' ').next()?.parse::<f64>().ok());
        let is_a_repair = page.text.contains("BROKEN");
        let control = |role: &str| page.ref_of(&format!("- {role} \""));
        match (turn, price) {
            _ if last.text.contains("heading \"Our pick\"") || last.is_error => give_up(),
            (_, Some(price)) => finish(json!({"price": price})),
            (0, _) if page.text.contains("- searchbox") => {
                Move::call("browser_fill", json!({"ref": control("searchbox"), "text": part, "submit": true}))
            }
            (0, _) if !is_a_repair => {
                Move::call("browser_fill", json!({"ref": control("textbox"), "text": part}))
            }
            (0 | 1, _) if turn == usize::from(!is_a_repair) => {
                Move::call("browser_click", json!({"ref": control("button")}))
            }
            _ => finish(Value::Null),
        }
    })
    .await
}

/// The arguments of a run of `goal` at the shop.
fn command(site: &Site, goal: &str, more: &[&str]) -> Vec<String> {
    let (flow, path) = if goal == ORDER { ("order", "/form") } else { ("price", "/") };
    let url = format!("{}{path}", site.origin());
    [&["run", goal, "--flow", flow, "--url", &url, "--json"], more]
        .concat()
        .into_iter()
        .map(String::from)
        .collect()
}

fn borrowed(arguments: &[String]) -> Vec<&str> {
    arguments.iter().map(String::as_str).collect()
}

async fn run(daemon: &Daemon, site: &Site, goal: &str, part: &str, more: &[&str]) -> Value {
    let arguments = command(site, goal, &[&["--var", &format!("part={part}")], more].concat());
    let finished = daemon.try_cli(&borrowed(&arguments), "").await;
    serde_json::from_str::<Value>(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"))["run"].take()
}

fn file_of(daemon: &Daemon, flow: &str) -> PathBuf {
    daemon.home().join(format!("projects/default/flows/{flow}.toml"))
}

/// Sets how long the flow waits for an element.
fn set_timeout(daemon: &Daemon, flow: &str, timeout: &str) {
    let file = file_of(daemon, flow);
    fs::write(&file, format!("timeout = '{timeout}'\n{}", fs::read_to_string(&file).unwrap())).unwrap();
}

fn write_flow(daemon: &Daemon, flow: &str, text: &str) {
    let file = file_of(daemon, flow);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

#[tokio::test]
async fn a_replay_reads_its_own_record_or_nothing() {
    let (site, model) = (shop().await, clerk().await);
    let daemon = model.daemon().await;
    let first = run(&daemon, &site, LOOK_UP, "bolt", GRANTED).await;
    assert_eq!(
        (&first["flow"]["status"], &first["result"]),
        (&json!("saved"), &json!({"price": 4.5})),
        "{first}"
    );
    let asked = model.asked().len();
    let replayed = run(&daemon, &site, LOOK_UP, "nut & *", GRANTED).await;
    assert_eq!(
        (&replayed["result"], &replayed["flow"]["acted"]),
        (&json!({"price": 7.5}), &json!(false)),
        "{replayed}"
    );
    let file = file_of(&daemon, "price");
    set_timeout(&daemon, "price", "1ms");
    let missing = run(&daemon, &site, LOOK_UP, "lost pin", &[GRANTED, &["--no-model"]].concat()).await;
    assert_eq!((&missing["status"], &missing["result"]), (&json!("failed"), &Value::Null));
    assert_eq!(model.asked().len(), asked);

    let before = fs::read_to_string(&file).unwrap();
    assert_eq!(run(&daemon, &site, LOOK_UP, "lost pin", GRANTED).await["summary"], "There is no such part");
    assert_eq!((model.asked().len(), fs::read_to_string(&file).unwrap()), (asked + 1, before));
}

#[tokio::test]
async fn a_replay_meets_the_gates_and_checks_its_outcome() {
    let (site, model) = (shop().await, clerk().await);
    let daemon = model.daemon().await;
    assert_eq!(run(&daemon, &site, ORDER, "bolt", LOCAL).await["flow"]["status"], "saved");
    assert_eq!(run(&daemon, &site, ORDER, "nut", GRANTED).await["ended_at_gate"], true);
    assert_eq!(run(&daemon, &site, ORDER, "pin", LOCAL).await["status"], "done");
    site.page_at("/order", "<h1>Out of stock</h1>");
    let refused = run(&daemon, &site, ORDER, "cog", &[LOCAL, &["--no-model"]].concat()).await;
    assert!(
        refused["status"] == "failed" && refused["summary"].as_str().unwrap().contains("Thank you"),
        "{refused}"
    );
    assert_eq!(orders(&site), ["bolt", "pin", "cog"]);
}

#[tokio::test]
async fn a_crash_during_a_replay_s_click_repeats_nothing() {
    let (site, model) = (shop().await, clerk().await);
    let mut daemon = model.daemon().await;
    run(&daemon, &site, ORDER, "bolt", LOCAL).await;
    site.hanging("/order");
    let arguments = command(&site, ORDER, &[&["--var", "part=nut"], LOCAL].concat());
    let replay = tokio::spawn(daemon.command(&borrowed(&arguments)).output());
    tabherd_tests::eventually("it has ordered", async || orders(&site).len() == 2).await;
    daemon.crash().await;
    daemon.serve().await;
    let report = String::from_utf8(replay.await.unwrap().unwrap().stdout).unwrap();
    assert!(report.contains("is not taken again"), "{report}");
    assert_eq!(orders(&site), ["bolt", "nut"]);
}

#[tokio::test]
async fn a_flow_keeps_no_password_and_no_value_that_was_respelt() {
    let site = Site::start().await;
    site.page_at("/", "<input type=password aria-label=Key><input aria-label=Part>");
    let model = Model::start(|turn, last| match turn {
        0 if last.text.contains("Sign in") => {
            Move::call("browser_fill", json!({"ref": last.ref_of("\"Key\""), "text": "tulip-42x"}))
        }
        0 => Move::call("browser_fill", json!({"ref": last.ref_of("\"Part\""), "text": "a dozen"})),
        _ => finish(Value::Null),
    })
    .await;
    let daemon = model.daemon().await;
    for (goal, why) in
        [("Sign in with tulip-42x", "secret"), ("Enter ${part}", "no step has the value of `part`")]
    {
        let flow = &run(&daemon, &site, goal, "twelve", LOCAL).await["flow"];
        assert!(flow["status"] == "not_saved" && flow["notes"][0].as_str().unwrap().contains(why), "{flow}");
    }
    assert!(!file_of(&daemon, "price").exists());
}

#[tokio::test]
async fn a_written_flow_needs_no_model_and_a_wrong_one_is_refused_with_its_line() {
    let (daemon, site) = (Daemon::start().await, Site::start().await);
    site.page_at("/part/a%2Fb%20c", "<p><span data-testid=maker>Acme</span> <span>Bolt</span>");
    let file = file_of(&daemon, "maker");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let arguments =
        [&["run", "Who makes ${part}?", "--flow", "maker", "--var", "part=a/b c"], LOCAL].concat();
    let write = |name: &str, key: &str| {
        let open = format!("{{ open = '{}/part/${{{name}}}' }}", site.origin());
        fs::write(&file, format!("steps = [\n{open},\n{{ read = '/maker', {key} = 'maker' }},\n]")).unwrap();
    };
    for (name, key, place) in
        [("prat", "test_id", "line 2: the run has no variable"), ("part", "testid", "line 3: ")]
    {
        write(name, key);
        let refusal = daemon.refused(&arguments).await;
        assert!(refusal.contains(&format!("flows/maker.toml, {place}")), "{refusal}");
    }
    assert!(site.requests().is_empty());
    write("part", "test_id");
    assert_eq!(daemon.json(&arguments).await["run"]["result"], json!({"maker": "Acme"}));

    let backup = daemon.scratch().join("backup.tar");
    daemon.cli(&["backup", backup.to_str().unwrap()]).await;
    let restored = Daemon::not_started().await;
    restored.cli(&["restore", backup.to_str().unwrap()]).await;
    assert_eq!(fs::read(file_of(&restored, "maker")).unwrap(), fs::read(&file).unwrap());
}

#[tokio::test]
async fn a_variable_with_a_secret_name_is_typed_and_not_reported() {
    let (daemon, site) = (Daemon::start().await, shop().await);
    write_flow(
        &daemon,
        "order",
        "steps = [{ fill = 'Part', with = '${password}' }, { click = 'button Order' }]",
    );
    let url = format!("{}/form", site.origin());
    let arguments =
        ["run", "Send ${password}", "--flow", "order", "--url", &url, "--var", "password=tulip-42x"];
    let report = daemon.json(&[&arguments[..], LOCAL].concat()).await;
    assert_eq!(report["run"]["vars"]["password"], "[secret]");
    assert!(!report.to_string().contains("tulip"), "{report}");
    assert_eq!(orders(&site), ["tulip-42x"]);
}

#[tokio::test]
async fn a_secret_variable_is_masked_during_its_run_and_in_all_that_it_leaves() {
    let (site, word) = (shop().await, std::sync::Arc::new(tokio::sync::Notify::new()));
    let given = word.clone();
    let model = Model::start(move |turn, last| match turn {
        0 => Move::Calls(vec![
            ("browser_fill", json!({"ref": last.ref_of("searchbox"), "text": "tulip-42x", "submit": true})),
            ("person_tell", json!({"message": "I have sent tulip-42x"})),
            ("note", json!({"text": "It is tulip-42x"})),
        ]),
        _ => Move::After(given.clone(), finish(json!({"sent": "tulip-42x"})).into()),
    })
    .await;
    let daemon = model.daemon().await;
    let token = daemon.token("boss", &[&["--can", "browser_use"], LOCAL].concat()).await;
    let api = ThreadApi::of(&daemon, &token.token);
    site.page_at("/for/tulip-42x", SEARCH);
    let url = format!("{}/for/${{password}}", site.origin());
    let new = json!({"goal": "Send ${password}", "url": url, "vars": {"password": "tulip-42x"}});
    api.json("POST /v1/runs", new).await;
    tabherd_tests::eventually("it has searched", async || model.asked().len() == 2).await;
    let during = api.json("GET /v1/runs/r1", "").await;
    assert_eq!(during["run"]["messages"], json!(["I have sent [secret]"]));
    let exported = daemon.cli(&["export", during["run"]["thread"].as_str().unwrap()]).await;
    word.notify_one();
    let after = api.json("GET /v1/runs/r1?wait_ms=45000", "").await;
    assert_eq!(after["run"]["result"], json!({"sent": "[secret]"}));
    let (kept, audit) = (daemon.cli(&["export", "r1"]).await, daemon.cli(&["audit", "--json"]).await);
    for text in [during.to_string(), exported, after.to_string(), kept, audit] {
        assert!(text.contains("secret") && !text.contains("tulip"), "{text}");
    }
}

#[tokio::test]
async fn a_schedule_learns_its_flow_once_and_then_replays_it() {
    let (site, model) = (shop().await, clerk().await);
    let daemon = model.daemon().await;
    let add = ["schedules", "add", "job", LOOK_UP, "--every", "1s", "--flow", "price", "--var", "part=bolt"];
    daemon.cli(&[&add[..], &["--url", &site.origin()], GRANTED].concat()).await;
    let last = async || daemon.json(&["schedules", "show", "job"]).await["last"].take();
    tabherd_tests::eventually("it is replayed", async || last().await["summary"] == "The flow was replayed.")
        .await;
    assert_eq!(model.asked().len(), 2);
}
