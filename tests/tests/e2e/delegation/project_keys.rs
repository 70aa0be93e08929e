//! A key that makes tokens and logins for its project, and deleting an agent.

use super::*;

#[tokio::test]
async fn a_key_s_tokens_get_round_no_gate_and_end_with_it() {
    let (site, url) = shop().await;
    let (daemon, origin) = (Daemon::start().await, site.origin());
    let credential = daemon
        .token("backend", &["--project-key", "--project", "shop", "--site", "local", "--expires", "1h"])
        .await;
    let key = ThreadApi::of(&daemon, &credential.token);
    for (asked, status) in [
        (json!({"agent": "a", "can": ["script"]}), 403),
        (json!({"agent": "a", "sites": ["*"]}), 403),
        (json!({"agent": "a", "test_sites": ["local"]}), 400),
        (json!({"agent": "a", "ask_in_client": true}), 400),
        (json!({"agent": "a", "project_key": true}), 400),
        (json!({"agent": "other--a"}), 400),
    ] {
        assert_eq!(key.send("POST /v1/tokens", &asked).await.0, status, "{asked}");
    }
    let made = key.json("POST /v1/tokens", json!({"agent": "ada", "sites": [origin], "expires": "9h"})).await;
    let listed = key.json("GET /v1/tokens", "").await;
    assert_eq!((&listed[0]["agent"], &listed[1]), (&json!("shop--ada"), &Value::Null));
    assert!(listed[0]["expires"].is_string());
    let token = ThreadApi::of(&daemon, made["token"].as_str().unwrap());
    assert_eq!(token.send("POST /v1/tokens", json!({"agent": "b"})).await.0, 403);

    let ada = daemon.reach(&serde_json::from_value(made).unwrap()).await;
    ada.navigate(&daemon.site.page("Outside its sites")).await.refused("approval_pending");
    let pending = ada.click(&ada.navigate(&url).await.ok().ref_of("Buy")).await.refused("approval_pending");
    assert_eq!(key.send(&format!("POST /api/approvals/{}", pending.header("approval")), "{}").await.0, 401);
    let other = daemon.token("shop--bob", &["--project", "shop"]).await;
    assert_eq!(key.send(&format!("DELETE /v1/tokens/{}", other.id), "").await.0, 404);
    daemon.cli(&["token", "revoke", &credential.id]).await;
    assert_eq!(token.send("GET /v1/files/any", "").await.0, 401);
    assert!(site.hits("/order").is_empty());
    for flags in [&["--ask-in-client"][..], &["--allow", "edit", "--allow-times", "1"]] {
        let refusal = daemon.refused(&[&["token", "create", "b", "--project-key"], flags].concat()).await;
        assert!(refusal.contains("a project key cannot"), "{refusal}");
    }
}

#[tokio::test]
async fn a_key_reaches_only_its_project_s_logins_and_agents() {
    let daemon = Daemon::start().await;
    let (origin, key) = (
        daemon.site.origin(),
        daemon.token("backend", &["--project-key", "--project", "shop", "--site", "local"]).await,
    );
    let key = ThreadApi::of(&daemon, &key.token);
    daemon.save_login(&origin, "the-operator-s", &[]).await;
    let theirs = daemon.list("logins").await.remove(0);
    let login = |site: &str, username: &Value| json!({"site": site, "username": username, "password": "tulip-42x", "agents": ["ada"], "replace": true});
    assert_eq!(key.send("POST /v1/logins", login(&origin, &theirs["username"])).await.0, 403);
    assert_eq!(key.send("POST /v1/logins", login("https://bank.example", &json!("me"))).await.0, 403);
    assert_eq!(
        key.send("POST /v1/logins/remove", json!({"site": origin, "username": theirs["username"]})).await.0,
        404
    );
    assert_eq!(key.send("DELETE /v1/agents/ada", "").await.0, 404);
    key.json("POST /v1/logins", login(&origin, &json!("me"))).await;
    let own = json!([{"site": origin, "username": "me", "agents": ["shop--ada"], "asks": true}]);
    assert_eq!(key.json("GET /v1/logins", "").await, own);
    key.json("DELETE /v1/agents/ada", "").await;
    assert_eq!(daemon.list("logins").await, [theirs]);

    let new =
        json!({"project_key": true, "grants": {"can": ["browser"], "sites": ["local"]}, "fence": [origin]});
    let made =
        tabherd_tests::Api::of(&daemon).request(reqwest::Method::POST, "/tokens").json(&new).send().await;
    let made: Value = made.unwrap().json().await.unwrap();
    let fenced = ThreadApi::of(&daemon, made["token"].as_str().unwrap_or_else(|| panic!("{made}")));
    for (site, status) in [(daemon.site.other_origin(), 403), (origin, 200)] {
        assert_eq!(fenced.send("POST /v1/logins", login(&site, &json!("me"))).await.0, status, "{site}");
    }
}

#[tokio::test]
async fn a_deleted_agent_leaves_nothing_to_the_next_of_its_name() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", &[]).await;
    daemon.allow(&ada, ada.navigate(&daemon.site.page("Hello")).await, "site").await.ok();
    ada.goto("<script>document.cookie = localStorage.who = 'who=ada'</script>").await.ok();
    daemon.save_login(&daemon.site.origin(), "tulip-42x", &["--agent", "bob"]).await;
    daemon.cli(&["agents", "delete", "ada"]).await;
    for family in ["agents", "token", "tabs"] {
        assert_eq!(daemon.list(family).await, Vec::<Value>::new());
    }
    assert_eq!(daemon.list("logins").await[0]["agents"], json!(["bob"]));
    assert!(daemon.refused(&["agents", "delete", "ada"]).await.contains("there is no agent ada"));
    let next = daemon.agent("ada", LOCAL).await;
    next.goto("<script>document.write(`Left: ${document.cookie.length + localStorage.length}`)</script>")
        .await
        .shows("Left: 0");
}
