use super::*;

#[tokio::test]
async fn run_shows_its_steps_and_gives_each_with_its_element() {
    let (_site, url) = shop().await;
    let daemon = buyer(&url).await.daemon().await;
    let finished = daemon.try_cli(&["run", "Buy", "--test-site", "local", "--json"], "").await;
    assert!(finished.code == Some(0) && finished.stderr.contains("2. Click button \"Buy\""), "{finished:?}");
    let result: Value = serde_json::from_str(&finished.stdout).unwrap();
    let (click, element) = (&result["actions"][1], &result["actions"][1]["elements"][0]);
    assert_eq!([&click["tool"], &element["role"], &element["name"]], ["browser_click", "button", "Buy"]);
    assert_eq!((&result["run"]["status"], &click["error"]), (&json!("done"), &Value::Null));
    assert!(daemon.list("token").await.is_empty());
}

#[tokio::test]
async fn without_a_terminal_a_gate_fails_the_run_and_names_the_grant() {
    let (site, url) = shop().await;
    let (daemon, origin) = (buyer(&url).await.daemon().await, site.origin());
    for (grants, remedy) in [(&[][..], "--site"), (&["--site", &origin], "--test-site")] {
        let finished = daemon.try_cli(&[&["run", "Buy"], grants].concat(), "").await;
        assert_eq!(finished.code, Some(1));
        assert!(finished.stdout.contains(&format!(" {remedy} {origin} would allow it")), "{finished:?}");
    }
    assert!(site.hits("/order").is_empty() && daemon.list("approvals").await.is_empty());
    let log = daemon.cli(&["audit"]).await;
    assert!(log.contains("withdrawn") && log.contains("failed") && !log.contains("denied by"), "{log}");
}
