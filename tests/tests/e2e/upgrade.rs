//! What Tabherd 0.1.0 stored opens whole. `fixtures/0.1.0/make.py` says what that is.

use std::fs;
use std::process::Command;
use std::time::UNIX_EPOCH;

use ring::hmac;
use serde_json::{Value, json};
use tabherd_tests::{Agent, Credential, Daemon, Revision};

use crate::protocol::status_for;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/0.1.0");
const SHOP: &str = "http://shop.example.com";
const ACCOUNT: &str = "<title>Shop</title><body>
<input type=password aria-label=Password oninput='report(value)'><script>
indexedDB.open('app').onsuccess = ({target}) => target.result.transaction('kv').objectStore('kv').get('state').onsuccess =
  ({target}) => document.body.append(`Has ${localStorage.theme}, ${sessionStorage.step}, ${target.result.basket}.`)
</script>";

fn known() -> Value {
    serde_json::from_slice(&fs::read(format!("{FIXTURES}/known.json")).unwrap()).unwrap()
}

fn credential(daemon: &Daemon, name: &str) -> Credential {
    Credential {
        url: format!("{}/mcp", daemon.url()),
        ..serde_json::from_value(known()[name].take()).unwrap()
    }
}

async fn with_old_home() -> Daemon {
    let daemon = Daemon::not_started().await;
    let mut tar = Command::new("tar");
    assert!(
        tar.args(["-xzf", &format!("{FIXTURES}/home.tar.gz"), "-C"])
            .arg(daemon.home())
            .status()
            .unwrap()
            .success()
    );
    daemon
}

/// Those of the seed JBSWY3DPEHPK3PXP in the last few minutes.
fn recent_codes() -> Vec<String> {
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, b"Hello!\xde\xad\xbe\xef");
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs() / 30;
    let code = |step: u64| {
        let tag = hmac::sign(&key, &step.to_be_bytes());
        let at = usize::from(tag.as_ref()[19] & 0xf);
        format!(
            "{:06}",
            (u32::from_be_bytes(*tag.as_ref()[at..].first_chunk().unwrap()) & 0x7fff_ffff) % 1_000_000
        )
    };
    (now - 4..=now + 1).map(code).collect()
}

async fn assert_is_whole(mut daemon: Daemon, late_works: bool) {
    let (known, site) = (known(), daemon.site.clone());
    let rules = format!("--host-resolver-rules=MAP *.example.com {}, MAP * ~NOTFOUND", &site.origin()[7..]);
    daemon.cli(&["settings", "set", "browser.args", &json!([rules]).to_string()]).await;
    site.page_at("/account", ACCOUNT);
    site.page_at(
        "/code",
        "<input autocomplete=one-time-code aria-label=Code onchange='report(value)' oninput='report(value)'>",
    );
    site.page_at("/today", "<h1>The news</h1>");
    // The second start reads what the first one wrote.
    daemon.serve().await;
    daemon.crash().await;
    daemon.serve().await;

    assert_eq!(daemon.cli(&["settings", "get", "browser.max_tabs"]).await, "7\n");
    assert_eq!(status_for(&credential(&daemon, "eve")).await, 401);
    assert_eq!(status_for(&credential(&daemon, "late")).await, if late_works { 200 } else { 401 });
    assert!(daemon.token("new", &[]).await.id[2..].parse::<u64>().unwrap() > 4);
    let login = json!({"site": SHOP, "username": "ada@mail", "agents": ["ada"], "asks": false});
    let logins = daemon.list("logins").await;
    assert!(
        logins.len() == 1 && login.as_object().unwrap().iter().all(|(key, value)| logins[0][key] == *value)
    );
    assert!(daemon.cli(&["secrets", "list"]).await.contains("API_KEY"));
    let mut tabs = daemon.list("tabs").await;
    tabs.sort_by_key(|tab| tab["agent"].to_string());
    assert_eq!(
        json!(tabs.iter().map(|tab| [&tab["id"], &tab["url"], &tab["state"]]).collect::<Vec<_>>()),
        json!([
            [known["ada_tab"], format!("{SHOP}/account"), "parked"],
            [known["bob_tab"], "http://news.example.com/today", "stopped"]
        ])
    );

    let ada = Agent::over_http(&daemon, credential(&daemon, "ada"), Revision::default()).await;
    ada.call("k3y-of-the-shop", json!({})).await.shows("[secret]");
    ada.call("browser_wait", json!({"text": "Has "})).await.ok();
    ada.snapshot().await.shows("Has plum, three, socks,2.");
    assert_eq!(site.hits("/account")[0].header("cookie"), "sid=s3ss10n");
    ada.call("browser_login", json!({})).await.ok();
    site.expect(&["c0rrect-horse"]).await;
    ada.navigate(&format!("{SHOP}/code")).await.ok();
    ada.call("browser_login", json!({})).await.ok();
    tabherd_tests::eventually("the code is typed", async || {
        site.reports().iter().any(|code| recent_codes().contains(code))
    })
    .await;
    let report = ada.call("task_status", json!({"task": known["run"]})).await.ok();
    assert_eq!(report.shows("The socks cost 7 euros").header("status"), "done");
    ada.call("tasks_get", json!({"task": known["task"]})).await.ok().shows("Order more socks");

    let bob = Agent::over_http(&daemon, credential(&daemon, "bob"), Revision::default()).await;
    bob.snapshot().await.refused("human_control");
    daemon.cli(&["tabs", "resume", known["bob_tab"].as_str().unwrap()]).await;
    // It was not granted, and is trusted since a yes.
    bob.navigate("http://news.example.com/today").await.ok().shows("The news");
    assert!(daemon.cli(&["agents", "list"]).await.contains("news.example.com"));
}

#[tokio::test]
async fn its_state_folder_opens_whole() {
    assert_is_whole(with_old_home().await, false).await;
}

#[tokio::test]
async fn its_backup_is_restored_whole() {
    let daemon = Daemon::not_started().await;
    daemon.cli(&["restore", &format!("{FIXTURES}/backup.tar")]).await;
    assert_is_whole(daemon, true).await;
}

#[tokio::test]
async fn a_token_that_it_revoked_after_its_backup_stays_revoked() {
    for is_migrated_and_lost in [false, true] {
        let mut daemon = with_old_home().await;
        if is_migrated_and_lost {
            daemon.serve().await;
            daemon.crash().await;
            fs::remove_dir_all(daemon.home().join("state")).unwrap();
        }
        daemon.cli(&["restore", "--force", &format!("{FIXTURES}/backup.tar")]).await;
        daemon.serve().await;
        assert_eq!(status_for(&credential(&daemon, "late")).await, 401);
        assert_eq!(status_for(&credential(&daemon, "ada")).await, 200);
    }
}

#[tokio::test]
async fn its_backup_is_checked_by_its_contents() {
    let daemon = with_old_home().await;
    let (good, path) =
        (fs::read(format!("{FIXTURES}/backup.tar")).unwrap(), daemon.scratch().join("bad.tar"));
    let key = fs::read_to_string(daemon.home().join("seal.key")).unwrap();
    for (landmark, offset) in [
        (&key[..], 3),
        ("\"fingerprint\"", 20),
        ("browser.max_tabs", 17),
        ("\"title\"", 0),
        ("\"profile/ada/cookies\"", 80),
        ("\"login/", 200),
        ("\"thread/th1\"", 10),
        ("\"trust/", 2),
    ] {
        let mut bad = good.clone();
        let at =
            good.windows(landmark.len()).position(|found| found == landmark.as_bytes()).unwrap() + offset;
        bad[at] = if bad[at] == b'0' { b'1' } else { b'0' };
        fs::write(&path, bad).unwrap();
        let refusal = daemon.refused(&["restore", "--force", path.to_str().unwrap()]).await;
        assert!(refusal.contains("damaged"), "{landmark}: {refusal}");
    }
    assert!(daemon.home().join("state/db").exists() && !daemon.home().join("replaced").exists());
}
