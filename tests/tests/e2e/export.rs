//! `tabherd export`: each exported test is run, by the farm and by Playwright Test, and must do what the agent did.

use std::fs;

use serde_json::json;
use tabherd_tests::{
    Agent, Daemon, LOCAL, Model, Move, NODE_MODULES, Person, Site, eventually, full_browser,
};
use tokio::process::Command;

use crate::farm::{ended, run};

const PASSWORD: &str = "tea & b1scuits";
const SECRETS: [(&str, &str); 2] = [("TEST_USER", "ada"), ("TEST_PASSWORD", PASSWORD)];

/// Exports the steps in both forms and runs each. The site must get the same reports each time. Gives the two files.
async fn replay(daemon: &Daemon, id: &str) -> [String; 2] {
    let (expected, folder) = (daemon.site.reports(), daemon.scratch());
    let scenario = daemon.cli(&["export", id]).await;
    fs::write(folder.join("steps.toml"), &scenario).unwrap();
    let mut farm = daemon.command(&["farm", "steps.toml", "--folder", &folder.to_string_lossy()]);
    let farm = farm.current_dir(folder).envs(SECRETS).output().await.unwrap();
    assert!(farm.status.success(), "{scenario}{farm:?}");
    assert_eq!(daemon.site.reports()[expected.len()..], expected, "{scenario}");

    let spec = daemon.cli(&["export", id, "--format", "playwright"]).await;
    fs::write(folder.join("steps.spec.ts"), &spec).unwrap();
    let launch = json!({"executablePath": full_browser(), "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]});
    let config = json!({
        "timeout": 120_000,
        "expect": {"timeout": 20_000},
        "use": {"launchOptions": launch, "actionTimeout": 20_000},
    });
    fs::write(folder.join("playwright.config.js"), format!("module.exports = {config};")).unwrap();
    let mut node = Command::new("node");
    node.arg(format!("{NODE_MODULES}/@playwright/test/cli.js"))
        .arg("test")
        .current_dir(folder)
        .kill_on_drop(true);
    node.env("NODE_PATH", NODE_MODULES).env("TMPDIR", daemon.temporary()).envs(SECRETS);
    let output = node.output().await.unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{spec}{said}");
    assert_eq!(daemon.site.reports()[2 * expected.len()..], expected, "{spec}");
    [scenario, spec]
}

async fn click(agent: &Agent, line: &str, nth: usize) {
    let page = agent.until_shown(agent.snapshot().await, line).await;
    agent.click(&page.refs_of(line)[nth]).await.ok();
}

#[tokio::test]
async fn a_thread_s_steps_pass_in_the_farm_and_in_playwright_after_it_has_ended() {
    let daemon = Daemon::start().await;
    let (site, file) = (&daemon.site, daemon.scratch().join("note.txt"));
    fs::write(&file, "hello").unwrap();
    let start = site.page_at(
        "/",
        r#"<form action=/orders/7 method=post onsubmit="report([user.value, key.value, size.value, news.checked])">
           <label>User <input id=user></label><label>Password <input id=key type=password></label>
           <label>Size <select id=size><option>S<option value=2>M</select></label>
           <label><input id=news type=checkbox style="position:absolute;clip:rect(0,0,0,0)"><b style=padding:20px>News</b></label>
           <button>Sign in</button></form>"#,
    );
    let row =
        |n| format!("<tr><td>Invoice {n}<td><button onclick='confirm(`Sure?`) && report({n})'>Void</button>");
    let (rows, frame) = ([5, 59, 590].map(row).concat(), site.other_origin());
    site.page_at("/frame", "<button onclick='report(`framed`)'>Save</button>");
    site.page_at("/terms", "<button onclick='report(`agreed`)'>Agree</button>");
    site.page_at(
        "/orders/7",
        &format!(
            r#"<style>.icon::before {{ content: "\e900" }}</style><table>{rows}</table>
            <button onclick="report('all')">Keep all</button><button class=icon onclick="report('one')">Keep</button>
            <button onclick="report(1)">Twin</button><button onclick="report(2)">Twin</button>
            <button onclick="report('odd')">"); process.exit(1); // ${{x}} `\ ]</button>
            <div style=cursor:pointer onclick="report('card')">Open card</div>
            <details ontoggle="report(open)"><summary>More</summary>Less</details>
            <div contenteditable aria-label=Notes onblur="report(innerText)"></div>
            <label>File <input type=file onchange="report(files[0].name)"></label>
            <iframe src={frame}/frame></iframe><a href=/terms target=_blank>Terms</a>"#
        ),
    );
    let agent =
        daemon.agent("ada", &[LOCAL, &["--folder", &daemon.scratch().to_string_lossy()]].concat()).await;
    let page = agent.navigate(&start).await;
    let steps = json!([
        {"action": "fill", "ref": page.ref_of("\"User\""), "text": "ada ${HOME}"},
        {"action": "fill", "ref": page.ref_of("\"Password\""), "text": PASSWORD},
        {"action": "select", "ref": page.ref_of("\"Size\""), "values": ["M"]},
        {"action": "click", "ref": page.ref_of("\"News\"")},
        {"action": "click", "ref": "e999"},
    ]);
    agent.call("browser_batch", json!({"steps": steps})).await.refused("stale_ref");
    click(&agent, "\"Sign in\"", 0).await;
    click(&agent, "\"Void\"", 1).await;
    agent.call("browser_dialog", json!({"accept": true})).await.ok();
    agent.fill(&agent.snapshot().await.ref_of("\"Notes\""), "Thanks").await.ok();
    for (line, nth) in
        [("\"Keep\"", 0), ("Twin", 1), ("process.exit", 0), ("Open card", 0), ("More", 0), ("\"Save\"", 0)]
    {
        click(&agent, line, nth).await;
    }
    agent.call("browser_wait", json!({"text": "Less"})).await.ok();
    agent
        .call("browser_upload", json!({"ref": agent.snapshot().await.ref_of("\"File\""), "path": file}))
        .await
        .ok();
    click(&agent, "Terms", 0).await;
    let list = async || agent.call("browser_tabs", json!({})).await.text;
    eventually("the popup is listed", async || list().await.contains("/terms")).await;
    let tabs = list().await;
    let popup = tabs.lines().find(|line| line.contains("/terms")).unwrap().split([' ', ':']).nth(1).unwrap();
    agent.call("browser_tabs", json!({"select": popup})).await.ok();
    click(&agent, "Agree", 0).await;
    let signed_in = format!("ada ${{HOME}},{PASSWORD},2,true");
    site.expect(&[
        &signed_in, "59", "Thanks", "one", "2", "odd", "card", "true", "framed", "note.txt", "agreed",
    ])
    .await;

    let id = daemon.json(&["export"]).await[0]["id"].as_str().unwrap().to_owned();
    daemon.cli(&["token", "revoke", &id]).await;
    let [scenario, spec] = replay(&daemon, &id).await;
    assert!(!scenario.contains("b1scuits") && !spec.contains("b1scuits"), "{scenario}{spec}");
    assert!(scenario.contains(r#"url = "/orders/*""#), "{scenario}");
    assert!(spec.contains(r#"page.getByRole("button", { name: "Sign in", exact: true }).click()"#), "{spec}");
}

#[tokio::test]
async fn a_run_is_exported_after_a_restart_and_from_the_console() {
    let site = Site::start().await;
    let url =
        site.page_at("/", "<label>API key <input></label><button onclick='report(`bought`)'>Buy</button>");
    let model = Model::start(|turn, page| match turn {
        0 => Move::call("browser_fill", json!({"ref": page.ref_of("API key"), "text": "k3y-1234"})),
        1 => Move::call("browser_click", json!({"ref": "e2"})),
        2 => Move::call("browser_click", json!({"ref": "e2", "modifiers": ["Shift"]})),
        _ => Move::finish("Bought"),
    });
    let model = model.await;
    let mut daemon = model.daemon().await;
    let finished = daemon.json(&[&["run", "Buy with k3y-1234", "--url", &url], LOCAL].concat()).await;
    let id = finished["run"]["id"].as_str().unwrap();
    daemon.crash().await;
    daemon.serve().await;

    let exported = daemon.try_cli(&["export", id], "").await;
    assert!(
        exported.stderr.contains("Left out: Click button \"Buy\"")
            && exported.stderr.contains("TEST_API_KEY"),
        "{exported:?}"
    );
    assert!(!exported.stdout.contains("k3y-1234"), "{exported:?}");
    fs::write(daemon.scratch().join("run.toml"), exported.stdout).unwrap();
    daemon.environment.push(("TEST_API_KEY", "another".to_owned()));
    ended(&run(&daemon, &["run.toml"]).await, 0, "1 passed");
    assert_eq!(site.reports(), ["bought"; 3]);
    assert!(daemon.refused(&["export", "th99"]).await.contains("no steps of th99"));

    let person = Person::at(&daemon).await;
    person.open(&format!("runs/{id}")).await;
    person.click("button \"Export as a test\"").await;
    person.click("button \"Playwright test\"").await;
    person.sees("secret(\"TEST_API_KEY\")").await;
    person.finds_it_accessible().await;
}

#[tokio::test]
async fn a_saved_login_becomes_fields_that_are_filled_from_variables() {
    let daemon = Daemon::start().await;
    let start = daemon.site.page_at(
        "/",
        "<form action=/home method=post onsubmit='report([user.value, key.value])'>
         <label>User <input id=user></label><label>Password <input id=key type=password></label><button>Sign in</button></form>",
    );
    daemon.site.page_at("/home", "Welcome");
    let login =
        ["logins", "add", "--site", &daemon.site.origin(), "--username", "ada", "--agent", "ada", "--no-ask"];
    assert_eq!(daemon.try_cli(&login, PASSWORD).await.code, Some(0));
    let agent = daemon.agent("ada", LOCAL).await;
    agent.navigate(&start).await.ok();
    agent.call("browser_login", json!({"submit": true})).await.shows("Welcome");
    daemon.site.expect(&[&format!("ada,{PASSWORD}")]).await;
    let [scenario, spec] = replay(&daemon, daemon.json(&["export"]).await[0]["id"].as_str().unwrap()).await;
    assert!(!scenario.contains("b1scuits") && !spec.contains("b1scuits"), "{scenario}{spec}");
}
