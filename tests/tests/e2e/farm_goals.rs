//! `tabherd farm` with goals: learning, replaying and healing.

use serde_json::json;
use tabherd_tests::{Daemon, Model, Move, Reply};

use crate::farm::{SECRET, ended, farm, written};

const ORDER: &str = r#"timeout = "500ms"
    vars = { who = "Ada ${unique}", key.env = "SHOP_SECRET" }
    steps = [{ fill = "Key", with = "${key}" }]
    goal = "Order a tray for ${who}"
    criteria = ["The shop says thanks"]
    expect.text = "for ${who}""#;

fn shop(daemon: &Daemon, button: &str, thanks: &str) {
    let row = |what| {
        let order = format!("report(`{what}`); said.textContent = `{thanks}: {what} for ${{who.value}}`");
        format!("<tr><td>{what}<td><button onclick='{order}'>{button}</button>")
    };
    let fields = "<label>Key <input type=password></label><label>Name <input id=who></label>";
    daemon.site.page_at("/", &format!("{fields}<table>{}{}</table><p id=said>", row("Mug"), row("Tray")));
}

fn orders_a_tray(turn: usize, last: Reply) -> Move {
    if turn > 0 {
        return Move::finish("Ordered");
    }
    let button = last.text.split("- row: Tray").nth(1).unwrap().split(['=', ']']).nth(1).unwrap();
    let click = ("browser_click", json!({"ref": button}));
    if last.text.contains("BROKEN: click") {
        return Move::Calls(vec![click, ("browser_wait", json!({"text": "Tray for"}))]);
    }
    let who = last.text.split("Order a tray for ").nth(1).unwrap().lines().next().unwrap();
    let fill = json!({"action": "fill", "ref": last.ref_of("textbox \"Name\""), "text": who});
    Move::Calls(vec![
        ("browser_batch", json!({"steps": [fill]})),
        click,
        ("browser_wait", json!({"text": "Thanks"})),
    ])
}

#[tokio::test]
async fn a_goal_is_learnt_once_replayed_and_healed_but_its_checks_stay() {
    let model = Model::start(orders_a_tray).await;
    let daemon = model.daemon().await;
    shop(&daemon, "Buy", "Thanks");
    ended(&farm(&daemon, ORDER, &["--no-model"]).await, 1, "no saved steps");
    ended(&farm(&daemon, ORDER, &[]).await, 0, "1 passed");
    let (learnt, asked) = (written(&daemon, "shop.saved.toml"), model.asked().len());
    let steps = r#"steps = [
  { fill = 'textbox "Name"', with = "${who}" },
  { click = 'button "Buy"', in = "Tray" },
  { expect = { text = "Thanks" } },
]"#;
    assert!(learnt.contains(steps), "{learnt}");

    ended(&farm(&daemon, ORDER, &[]).await, 0, "1 passed");
    assert_eq!((model.asked().len(), daemon.site.reports()), (asked, vec!["Tray".to_owned(); 2]));

    shop(&daemon, "Buy", "Sorry");
    ended(&farm(&daemon, ORDER, &[]).await, 1, "does not show \"Thanks\"");
    assert_eq!(model.asked().len(), asked);

    shop(&daemon, "Order", "Sorry");
    ended(&farm(&daemon, ORDER, &[]).await, 1, "does not show \"Thanks\"");
    assert_eq!(written(&daemon, "shop.saved.toml"), learnt);

    shop(&daemon, "Order", "Thanks");
    ended(&farm(&daemon, ORDER, &["--no-model"]).await, 1, "has no button \"Buy\"");
    let healed = farm(&daemon, ORDER, &[]).await;
    ended(&healed, 0, "1 healed");
    ended(&healed, 0, "replaced by click button \"Order\" in \"Tray\"");
    assert_eq!(written(&daemon, "shop.saved.toml"), learnt.replace("\"Buy\"", "\"Order\""));
    assert!(!json!(model.asked()).to_string().contains(SECRET));
}

#[tokio::test]
async fn a_secret_that_a_page_shows_reaches_neither_the_model_nor_the_audit_log() {
    let model = Model::start(|turn, last| match turn {
        0 => Move::Calls(vec![
            ("browser_screenshot", json!({})),
            ("browser_click", json!({"ref": last.ref_of("Key [secret]")})),
            ("browser_wait", json!({"text": "Opened"})),
        ]),
        _ => Move::finish("Opened"),
    })
    .await;
    let daemon = model.daemon().await;
    let shown = "<button id=key onclick='this.after(`Opened`)'></button>
        <script>key.textContent = `Key ${new URLSearchParams(location.search).get('key')}`</script>";
    daemon.site.page_at("/", shown);
    let text = "vars.key.env = 'SHOP_SECRET'
        steps = [{ open = '/keys/${key}' }, { expect.status = 404 }, { open = '/?key=${key}' }]
        goal = 'Open the key'";
    ended(&farm(&daemon, text, &[]).await, 0, "1 passed");
    let (asked, audit) = (json!(model.asked()).to_string(), daemon.cli(&["audit", "--json"]).await);
    assert!(
        asked.contains("Key [secret]") && !asked.contains("s3cret") && !asked.contains("base64"),
        "{asked}"
    );
    assert!(audit.contains("/keys/[secret]") && !audit.contains("s3cret"), "{audit}");
    assert!(written(&daemon, "shop.saved.toml").contains("Key ${key}"));
    ended(&farm(&daemon, text, &["--no-model"]).await, 0, "1 passed");
}

#[tokio::test]
async fn the_models_word_passes_no_check_and_its_gates_hold() {
    let model = Model::start(|turn, last| match last.text.contains("Goal: Pay") {
        true if turn == 0 => Move::call("browser_click", json!({"ref": last.ref_of("Pay now")})),
        _ if turn == 0 && last.text.contains("Goal: Prove") => {
            Move::call("browser_wait", json!({"text": "Paid", "timeout_ms": 1}))
        }
        _ if turn == 0 && last.text.contains("Goal: Stall") => Move::Calls(vec![
            ("browser_press", json!({"key": "Tab"})),
            ("browser_wait", json!({"text": "Pay now"})),
        ]),
        _ => Move::finish("All is well"),
    })
    .await;
    let daemon = model.daemon().await;
    daemon.site.page_at("/", "<button onclick='report(`paid`)'>Pay now</button>");
    let boast = "timeout = '300ms'\ngoal = 'Boast'\nexpect = 'Paid'";
    ended(&farm(&daemon, boast, &[]).await, 1, "does not show \"Paid\"");
    ended(&farm(&daemon, "goal = 'Prove'\ncriteria = ['It is paid']", &[]).await, 1, "its proof failed");
    ended(&farm(&daemon, "goal = 'Boast'\nexpect.no_console_errors = true", &[]).await, 1, "proved nothing");
    ended(&farm(&daemon, "goal = 'Stall'", &[]).await, 1, "held before it began");
    ended(&farm(&daemon, "goal = 'Pay'", &["--site", "local"]).await, 1, "--test-site http://127.0.0.1");
    assert!(daemon.site.reports().is_empty() && !daemon.scratch().join("shop.saved.toml").exists());
}

#[tokio::test]
async fn a_recording_goes_into_the_report() {
    let daemon = Daemon::start().await;
    shop(&daemon, "Buy", "Thanks");
    ended(&farm(&daemon, "steps = [{ click = 'Buy', in = 'Mug' }]", &["--record"]).await, 0, "1 passed");
    assert!(written(&daemon, "farm-report.html").contains("src=\"data:image/gif;base64,R0lGOD"));
}
