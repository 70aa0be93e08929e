//! Copying, clearing, exporting and importing an agent's sign-ins.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tabherd_tests::{LOCAL, Shop, Site, Tester, eventually};

use crate::checkpoints::{IN_PROFILE, MEMORY, remember, wait_for};

#[tokio::test]
async fn profile_from_gives_a_copy_that_is_private_and_goes_with_a_throwaway_thread() {
    let ada = Tester::start().await;
    let shop = Shop::on(&ada.site);
    shop.sign_in(&ada, "ada").await;
    let copy = ada.daemon.stdio_agent(&[LOCAL, &["--profile-from", "ada"]].concat()).await;
    copy.navigate(&shop.url()).await.shows("Welcome, ada.");
    shop.sign_in(&copy, "bob").await;
    ada.navigate(&shop.url()).await.shows("Welcome, ada.");
    copy.close().await;
    eventually("the copy is gone", async || ada.daemon.list("agents").await.len() == 1).await;
    let refusal = ada.daemon.refused(&["token", "create", "cy", "--profile-from", "adda"]).await;
    assert!(refusal.contains("no agent adda"), "{refusal}");
}

#[tokio::test]
async fn signing_out_clears_the_profile_under_a_live_tab_and_keeps_saved_logins() {
    let ada = Tester::start().await;
    ada.daemon.save_login(&ada.site.origin(), "open sesame", &[]).await;
    remember(&ada, &ada.site.page(MEMORY)).await;
    ada.daemon.cli(&["agents", "sign-out", "ada"]).await;
    ada.snapshot().await.shows("signed this agent out");
    wait_for(&ada, "Found: nothing").await;
    assert_eq!(ada.daemon.list("logins").await.len(), 1);
}

#[tokio::test]
async fn an_exported_profile_is_private_and_signs_another_agent_in() {
    let ada = Tester::start().await;
    let (url, file) = (ada.site.page(MEMORY), ada.daemon.scratch().join("ada state.json"));
    remember(&ada, &url).await;
    ada.daemon.cli(&["agents", "export", "ada", file.to_str().unwrap()]).await;
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let state: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let cookie = json!({"name": "script", "value": "plum", "domain": "127.0.0.1", "path": "/", "expires": -1.0,
        "httpOnly": false, "secure": false, "sameSite": "Lax"});
    assert_eq!(state["cookies"], json!([cookie]));
    assert_eq!(state["origins"][0]["localStorage"], json!([{"name": "word", "value": "pear"}]));

    // One has never run; the other has been to that page, which made its database.
    let (fresh, running) = (ada.daemon.agent("fresh", LOCAL).await, ada.daemon.agent("running", LOCAL).await);
    running.navigate(&url).await.ok();
    wait_for(&running, "Found: nothing").await;
    for (name, agent) in [("fresh", fresh), ("running", running)] {
        ada.daemon.cli(&["agents", "import", name, file.to_str().unwrap()]).await;
        agent.navigate(&url).await.ok();
        wait_for(&agent, &format!("{IN_PROFILE}.")).await;
    }
}

#[tokio::test]
async fn records_are_read_as_newer_playwrights_write_them() {
    let ada = Tester::start().await;
    let shared = json!(["m", "kinds", ["s", ["a", 1]]]);
    let value = json!(["o", "first", shared, "again", {"ref": 2}, "at", {"d": "1999-06-01T00:00:00.000Z"}]);
    let store = json!({"name": "words", "autoIncrement": false, "indexes": [], "records": [{"key": 1, "valueEncoded": value}]});
    let origin = json!({"origin": ada.site.origin(), "indexedDB": [{"name": "notes", "version": 1, "stores": [store]}]});
    let file = ada.daemon.scratch().join("state.json");
    fs::write(&file, format!("\u{feff}{}\r\n", json!({"origins": [origin]}))).unwrap();
    ada.daemon.cli(&["agents", "import", "ada", file.to_str().unwrap()]).await;
    let reader = "<script>indexedDB.open('notes').onsuccess = ({target}) => {
      target.result.transaction('words').objectStore('words').get(1).onsuccess = ({target: {result}}) =>
        report([result.first === result.again, JSON.stringify([...result.first.get('kinds')]), result.at.getFullYear()]);
    }</script>";
    ada.goto(reader).await;
    ada.site.expect(&["true,[[1]],1999"]).await;
}

#[tokio::test]
async fn a_faulty_file_is_refused_with_its_cause_and_imports_nothing() {
    let ada = Tester::start().await;
    let file = ada.daemon.scratch().join("state.json");
    let cookie = |domain| json!({"name": "a", "value": "b", "domain": domain});
    for (contents, cause) in [
        (r#"{"cookies": ["#.to_owned(), "line 1"),
        (json!({"cookie": []}).to_string(), "unknown field `cookie`"),
        (json!({"cookies": [cookie("example.com"), cookie("two words")]}).to_string(), "cookies[1]"),
    ] {
        fs::write(&file, contents).unwrap();
        let refusal = ada.daemon.refused(&["agents", "import", "ada", file.to_str().unwrap()]).await;
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(ada.daemon.list("agents").await[0]["has_profile"], false);
}

#[tokio::test]
async fn a_partitioned_cookie_goes_in_and_out_as_playwright_has_it() {
    let ada = Tester::start().await;
    let (widget, file) = (ada.site.origin_named("localhost"), ada.daemon.scratch().join("state.json"));
    ada.site.route("/widget", async |seen| Site::html(&format!("Sent: {}.", seen.header("cookie"))));
    let cookie = json!({
        "name": "user", "value": "ada", "domain": "localhost", "path": "/", "expires": -1.0, "httpOnly": true, "secure": true,
        "sameSite": "None", "partitionKey": "http://127.0.0.1", "_crHasCrossSiteAncestor": true,
    });
    fs::write(&file, json!({"cookies": [cookie]}).to_string()).unwrap();
    ada.daemon.cli(&["agents", "import", "ada", file.to_str().unwrap()]).await;
    ada.navigate(&format!("{widget}/widget")).await.shows("Sent: .");
    ada.site.page_at("/host", &format!("<iframe src={widget}/widget></iframe>"));
    ada.navigate(&(ada.site.origin_named("127.0.0.1") + "/host")).await.ok();
    wait_for(&ada, "Sent: user=ada.").await;
    fs::remove_file(&file).unwrap();
    ada.daemon.cli(&["agents", "export", "ada", file.to_str().unwrap()]).await;
    assert_eq!(
        serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap()["cookies"],
        json!([cookie])
    );
}
