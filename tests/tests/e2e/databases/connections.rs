//! Adding connections, their file, and their passwords.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;
use tabherd_tests::{Daemon, Database, Engine, eventually};

use super::{CAN, SETTINGS, Shop, add};

pub async fn a_password_is_kept_only_in_the_vault(shop: &mut Shop) {
    let wrong = shop.database.url().replace("sesame", "barley");
    shop.allow(add(&shop.agent, "bad", &wrong, false).await)
        .await
        .refused("invalid_argument")
        .shows("Nothing was saved");
    add(&shop.agent, "bad", &wrong.replace("%2F", "/"), false)
        .await
        .refused("invalid_argument")
        .lacks("barley");

    shop.daemon.crash().await;
    shop.daemon.serve().await;
    shop.agent = shop.daemon.agent("ada", CAN).await;
    shop.query("shop", "select ? as v", json!([Database::PASSWORD])).await.shows("| [secret] |");
    let list = shop.agent.call("database_manage_connections", json!({"action": "list"})).await;
    list.shows("shop (read-only)").shows("till (writable)").lacks("bad").lacks("sesame");
    for secret in ["sesame", "barley"] {
        assert_eq!(shop.daemon.files_holding(secret), [""; 0].map(std::path::PathBuf::from));
    }

    // Another project has no claim to it, and the operator can give it without a model in between.
    let bare = shop.database.url().replace(":open%2Fsesame%409", "");
    let add = ["connections", "add", "ours", &bare, "--project", "other"];
    assert!(shop.daemon.refused(&add).await.contains("Nothing was saved"));
    let added = shop.daemon.try_cli(&[&add[..], &["--ask-password"]].concat(), Database::PASSWORD).await;
    assert_eq!(added.code, Some(0), "{added:?}");
    let other = shop.daemon.agent("bob", &["--can", "database", "--project", "other"]).await;
    other.call("database_preview", json!({"connection": "ours", "table": "orders"})).await.shows("tea");
    other.call("database_describe", json!({"connection": "shop"})).await.refused("not_found");
    let removing =
        other.call("database_manage_connections", json!({"action": "remove", "name": "ours"})).await;
    shop.daemon.deny(&other, removing.shows("delete the password"), "database").await;
    shop.daemon.cli(&["connections", "remove", "ours", "--project", "other"]).await;
    shop.daemon.refused(&add).await;
}

pub async fn the_daemon_s_own_variables_are_not_lent(database: &Database) {
    let daemon = Daemon::not_started().await;
    let passwords = daemon.scratch().join(".pgpass");
    fs::write(&passwords, format!("*:*:*:*:{}", Database::PASSWORD)).unwrap();
    let mut serve = daemon.command(&["serve", "--listen", "127.0.0.1:0"]);
    serve
        .env("PGPASSWORD", Database::PASSWORD)
        .env("PGPASSFILE", passwords)
        .env("PGOPTIONS", "-c work_mem=77MB");
    let _serving = serve.stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually("the daemon answers", async || daemon.home().join("daemon.json").exists()).await;
    daemon.refused(&["connections", "add", "shop", &database.url().replace(":open%2Fsesame%409", "")]).await;
    daemon
        .cli(&["connections", "add", "shop", &format!("{}?options=-c%20lock_timeout=7s", database.url())])
        .await;
    let agent = daemon.stdio_agent(CAN).await;
    let sql = "select current_setting('work_mem'), current_setting('lock_timeout')";
    agent.call("database_query", json!({"connection": "shop", "sql": sql})).await.shows("| 4MB | 7s |");
}

#[tokio::test]
async fn the_state_folder_is_never_a_database() {
    let daemon = Daemon::with_settings(SETTINGS).await;
    let (agent, home, scratch) = (daemon.agent("ada", CAN).await, daemon.home(), daemon.scratch());
    fs::write(home.join("own.db"), "").unwrap();
    symlink(&home, scratch.join("folder")).unwrap();
    symlink(home.join("own.db"), scratch.join("soft.db")).unwrap();
    fs::hard_link(home.join("own.db"), scratch.join("hard.db")).unwrap();
    for path in ["home/own.db", "home/new.db", "tmp/../%68ome/own.db", "folder/new.db", "soft.db", "hard.db"]
    {
        for scheme in ["sqlite://", "file:"] {
            add(&agent, "own", &format!("{scheme}{}/{path}", scratch.display()), true)
                .await
                .refused("not_allowed");
        }
    }

    let later = scratch.join("later.db");
    add(&agent, "later", later.to_str().unwrap(), false).await.refused("invalid_argument");
    let pending = add(&agent, "later", later.to_str().unwrap(), true).await;
    assert!(daemon.gate(&pending, "database").await["summary"].as_str().unwrap().contains("made anew"));
    assert!(!later.exists());
    daemon.allow(&agent, pending, "database").await.ok();
    fs::remove_file(&later).unwrap();
    symlink(home.join("own.db"), &later).unwrap();
    agent.call("database_describe", json!({"connection": "later"})).await.refused("not_allowed");
}

#[tokio::test]
async fn the_file_can_be_edited_and_a_yes_does_not_follow_an_edit() {
    let shop = Shop::open(Engine::Sqlite).await;
    let file = shop.daemon.home().join("projects/default/connections.json");
    let saved = fs::read_to_string(&file).unwrap();
    let pending = shop.query("till", "delete from orders", json!([])).await;
    fs::copy(shop.database.folder().join("shop.db"), shop.database.folder().join("live.db")).unwrap();
    fs::write(&file, saved.replace("shop.db", "live.db").replace("\"shop\"", "\"store\"")).unwrap();
    shop.allow(pending).await.refused("stale_ref");
    shop.query("store", "select count(*) from orders", json!([])).await.shows("| 2 |");

    let twice = saved.replace("\"till\"", "\"shop\"");
    fs::write(&file, &twice).unwrap();
    let removing =
        shop.agent.call("database_manage_connections", json!({"action": "remove", "name": "shop"}));
    removing.await.shows("connections.json, line 7").shows("twice");
    assert_eq!(fs::read_to_string(&file).unwrap(), twice);
}

pub async fn an_address_is_taken_as_hosts_and_libraries_write_it(shop: &Shop) {
    shop.database
        .sql(r#"create schema "Old shop"; create table "Old shop".people as select 'Eve' as name"#)
        .await;
    let url = |options: &str| format!("{}?{options}", shop.database.url());
    let old = url("schema=Old%20shop&channel_binding=prefer&connection_limit=1");
    shop.allow(super::add(&shop.agent, "old", &old, false).await).await.ok();
    shop.query("old", "select name from people", json!([])).await.shows("| Eve |");
    // This server has no certificate that could stand in for the binding.
    let bound = super::add(&shop.agent, "bound", &url("channel_binding=require"), false).await;
    shop.allow(bound).await.refused("navigation_failed").shows("TLS");
}
