//! `tabherd farm` with explicit steps.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use tabherd_tests::{Daemon, ExampleShop, Finished, LOCAL, Site, eventually};

pub const SECRET: &str = "s3cret & more";

/// Writes `text` to shop.toml, under a `url` that is the daemon's site, and runs it.
pub async fn farm(daemon: &Daemon, text: &str, flags: &[&str]) -> Finished {
    fs::write(daemon.scratch().join("shop.toml"), format!("url = '{}'\n{text}", daemon.site.origin()))
        .unwrap();
    let finished = run(daemon, &[&["shop.toml"], flags].concat()).await;
    if finished.code != Some(2) {
        crate::farm_schema::assert_fits(daemon, text).await;
    }
    finished
}

pub async fn run(daemon: &Daemon, arguments: &[&str]) -> Finished {
    let mut command = daemon.command(&[&["farm"], arguments].concat());
    let output = command.current_dir(daemon.scratch()).env("SHOP_SECRET", SECRET).output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn written(daemon: &Daemon, name: &str) -> String {
    fs::read_to_string(daemon.scratch().join(name)).unwrap()
}

#[track_caller]
pub fn ended(finished: &Finished, code: i32, says: &str) {
    let said = format!("{}{}", finished.stdout, finished.stderr);
    assert!(finished.code == Some(code) && said.contains(says), "{:?}: {said}", finished.code);
}

#[tokio::test]
async fn the_examples_pass_with_no_model() {
    let (daemon, shop) = (Daemon::start().await, ExampleShop::start().await);
    ended(
        &run(&daemon, &[ExampleShop::FOLDER, "--var", &format!("shop={}", shop.url)]).await,
        0,
        "\n5 passed in",
    );
    assert!(daemon.list("token").await.is_empty());
}

#[tokio::test]
async fn steps_wait_for_their_elements_and_reach_long_pages_dialogs_and_popups() {
    let daemon = Daemon::start().await;
    let rows: String = (1..=600)
        .map(|n| {
            format!("<tr><td>Invoice {n}<td><button onclick='confirm(`Sure?`) && report({n})'>Void</button>")
        })
        .collect();
    daemon.site.page_at("/long", &format!("<table>{rows}</table><a href=/popup target=_blank>Terms</a>"));
    daemon.site.page_at("/popup", "<title>Terms</title><button onclick='report(innerWidth)'>Agree</button>");
    daemon.site.page_at(
        "/",
        "<label><input type=checkbox checked onchange='report(checked)'>News</label><input placeholder=Code>
         <script>report(innerWidth); setTimeout(() => document.body.insertAdjacentHTML('beforeend', '<a href=/long>On</a>'), 1500)</script>",
    );
    let scenario = r#"viewport = "700x500"
        timeout = "50s"
        steps = [
          { check = "News" },
          { uncheck = "News" },
          { fill = "Code", with = 7 },
          { expect = [{ element = "Code", value = 7 }, { element = "News", state = "unchecked", no_element = "Off" }] },
          { click = "On" },
          { click = "Void", in = "Invoice 59" },
          { dialog = "accept" },
          { click = "Void", nth = 580 },
          { dialog = "accept" },
          { click = "Terms" },
          { tab = 2 },
          { click = "Agree" },
        ]
        expect = { title = "Terms", url = "/popup" }"#;
    ended(&farm(&daemon, scenario, &[]).await, 0, "1 passed");
    assert_eq!(daemon.site.reports(), ["700", "false", "59", "580", "700"]);
}

#[tokio::test]
async fn a_mistake_anywhere_stops_everything() {
    let daemon = Daemon::not_started().await;
    let text = "[[scenario]]\nname = 'a'\nexpect = 'a'\n[[scenario]]\nsteps = [\n{ clik = 'Save' }]";
    ended(&farm(&daemon, text, &[]).await, 2, "shop.toml:7: a step has no key `clik`; did you mean `click`?");
    ended(&farm(&daemon, "expect = 'a'", &["--tag", "none"]).await, 2, "matches the filters");
    assert!(daemon.site.requests().is_empty() && !daemon.scratch().join("farm-report.html").exists());
}

#[tokio::test]
async fn filters_and_shards_share_out_the_scenarios() {
    let daemon = Daemon::not_started().await;
    let text: String = (1..=5)
        .map(|n| format!("[[scenario]]\nname = 'S{n}'\ntags = 't{}'\nexpect = 'a'\n", n % 2))
        .collect();
    for (flags, expected) in [
        (&["--shard", "1/2"][..], "S1 S3 S5"),
        (&["--shard", "2/2"], "S2 S4"),
        (&["--tag", "t1", "--shard", "2/2"], "S3"),
        (&["--skip-tag", "t1", "--name", "s4", "--name", "s5"], "S4"),
    ] {
        let listed = farm(&daemon, &text, &[flags, &["--list", "--json"]].concat()).await;
        let listed: Vec<Value> = serde_json::from_str(&listed.stdout).unwrap();
        assert_eq!(
            listed.iter().map(|it| it["name"].as_str().unwrap()).collect::<Vec<_>>().join(" "),
            expected
        );
    }
}

#[tokio::test]
async fn failures_and_flakes_reach_the_exit_code_and_the_reports() {
    let (daemon, visits) = (Daemon::start().await, AtomicUsize::new(0));
    daemon.site.route("/flaky", move |_| {
        let first = visits.fetch_add(1, Ordering::Relaxed) == 0;
        async move { Site::html(if first { "Down" } else { "Up" }) }
    });
    daemon.site.page_at("/", "<button>Pay now</button><script>console.error('<b>boom</b>')</script>");
    let text = r#"timeout = "300ms"
        scenario = [
          { name = "Flakes", url = "/flaky", expect = "Up" },
          { name = "Pays <i>", steps = [{ click = "Pay" }, { press = "Tab" }] },
          { name = "Is quiet", expect.no_console_errors = true },
          { name = "Is forgiven", expect.no_console_errors = true, ignore_console = "boom" },
        ]"#;
    let finished = farm(&daemon, text, &["--retries", "1", "--junit", "out/junit.xml"]).await;
    ended(&finished, 1, "2 failed, 1 flaky, 1 passed");
    ended(
        &finished,
        1,
        "shop.toml:5: click \"Pay\"\n        The page has no \"Pay\". The nearest are: button \"Pay now\"",
    );
    let (html, junit) = (written(&daemon, "farm-report.html"), written(&daemon, "out/junit.xml"));
    assert!(html.contains("error: &lt;b&gt;boom") && !html.contains("<b>boom") && !html.contains("<i>"));
    assert_eq!(html.matches("src=\"data:image/jpeg;base64,").count(), 5);
    assert!(junit.contains(r#"tests="4""#) && junit.contains(r#"failures="2""#), "{junit}");
    assert_eq!(junit.matches("<flakyFailure").count(), 1, "{junit}");
}

#[tokio::test]
async fn a_gate_fails_at_once_and_names_the_grant_unless_someone_will_answer() {
    let daemon = Daemon::start().await;
    daemon.site.page_at("/", "<button onclick='report(`paid`)'>Pay now</button>");
    let text = "steps = [{ click = 'Pay now' }]";
    let finished = farm(&daemon, text, &["--site", "local", "--retries", "2"]).await;
    ended(&finished, 1, &format!("--test-site {}", daemon.site.origin()));
    assert!(daemon.site.reports().is_empty() && daemon.site.hits("/").len() == 1);

    let answering = async {
        eventually("only the new gate is open", async || {
            daemon.site.hits("/").len() == 2 && daemon.list("approvals").await.len() == 1
        })
        .await;
        daemon.cli(&["approvals", "allow", daemon.list("approvals").await[0]["id"].as_str().unwrap()]).await;
    };
    let (finished, ()) =
        tokio::join!(farm(&daemon, text, &["--site", "local", "--wait-for-approvals"]), answering);
    ended(&finished, 0, "1 passed");
    assert_eq!(daemon.site.reports(), ["paid"]);
}

#[tokio::test]
async fn a_profile_is_copied_and_scenarios_share_nothing() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", LOCAL).await;
    ada.goto("<script>document.cookie = 'user=ada; max-age=999'</script>").await;
    daemon.site.page_at(
        "/",
        "<script>document.write(`[${document.cookie}]`); document.cookie = 'user=eve'</script>",
    );
    let text = r#"scenario = [
          { name = "a", profile = "ada", expect = "[user=ada]" },
          { name = "b", expect = "[]" },
          { name = "c", agents = { x.profile = "ada", y = {} }, steps = [{ expect = "ada" }, { as = "y", expect = "[]" }] },
        ]"#;
    ended(&farm(&daemon, text, &["--jobs", "1"]).await, 0, "3 passed");
}

#[tokio::test]
async fn a_profile_lends_its_saved_logins_to_a_scenario_and_to_no_token() {
    let daemon = Daemon::start().await;
    let start = daemon
        .site
        .page_at("/", "<form><label>User <input></label><label>Key <input type=password></label></form>");
    let ada = daemon.agent("ada", LOCAL).await;
    ada.navigate(&start).await.ok();
    daemon.save_login(&daemon.site.origin(), "correct horse", &["--no-ask"]).await;
    let lines = r#"
        + profile = "ada", steps = [{ login = "ada@mail" }], expect = { element = "User", value = "ada@mail" }
        - steps = [{ login = "ada@mail" }] => No login is saved"#;
    crate::farm_checks::judge(&daemon, "", lines, &[]).await;
    let copy = daemon.stdio_agent(&[LOCAL, &["--profile-from", "ada"]].concat()).await;
    copy.navigate(&start).await.ok();
    copy.call("browser_login", serde_json::json!({})).await.refused("not_found");
}

#[tokio::test]
async fn a_secret_is_typed_and_reported_nowhere() {
    let daemon = Daemon::start().await;
    daemon
        .site
        .page_at("/", "<form><label>Key <input name=key oninput='console.error(value)'></label></form>");
    let text = r#"timeout = "300ms"
        vars.key.env = "SHOP_SECRET"
        steps = [{ fill = "Key", with = "${key}" }, { press = "Enter" }]
        expect.url = "/elsewhere""#;
    let finished = farm(&daemon, text, &["--junit", "junit.xml", "--json", "--screenshots", "steps"]).await;
    ended(&finished, 1, "/?key=[secret]");
    assert_eq!(daemon.site.hits("/")[1].uri.query(), Some("key=s3cret+%26+more"));
    let html = written(&daemon, "farm-report.html");
    assert!(html.contains("the page shows a secret") && html.matches("src=\"data:").count() == 1);
    assert!(
        [finished.stdout, html, written(&daemon, "junit.xml")].iter().all(|text| !text.contains("s3cret"))
    );
}

#[tokio::test]
async fn a_secret_that_a_field_cuts_short_is_still_one() {
    let daemon = Daemon::start().await;
    daemon.site.page_at("/", "<label>Key <input maxlength=9></label>");
    let text = "vars.key.env = 'SHOP_SECRET'\nsteps = [{ fill = 'Key', with = '${key}' }]";
    let finished = farm(&daemon, text, &[]).await;
    ended(&finished, 1, "it kept something else");
    let html = written(&daemon, "farm-report.html");
    assert!(!finished.stdout.contains("s3cret") && !html.contains("s3cret") && !html.contains("src=\"data:"));
}

#[tokio::test]
async fn a_dialog_over_a_backdrop_comes_first_and_what_was_typed_proves_nothing() {
    let daemon = Daemon::start().await;
    daemon.site.page_at(
        "/",
        "<label>Title <input></label><div style='position:fixed;inset:0;background:#0008'></div>
         <div role=dialog style='position:fixed;inset:20%;background:#fff'>
         <label>Title <input oninput=report(value)></label><p role=alert>Not saved</div>",
    );
    let text = "timeout = '300ms'\nsteps = [{ fill = 'Title', with = 'Mugs' }]\nexpect = 'Mugs'";
    let finished = farm(&daemon, text, &[]).await;
    ended(&finished, 1, "other than in a field");
    ended(&finished, 1, "and says \"Not saved\"");
    assert_eq!(daemon.site.reports(), ["Mugs"]);
}
