use std::fs;

use super::*;

const SERVE: &[&str] = &["serve", "--listen", "127.0.0.1:0"];

#[tokio::test]
async fn a_node_that_cannot_join_says_why() {
    let nats = Nats::start().await;
    let ([_first], node) = (nats.nodes(&[]).await, Daemon::not_started().await);
    let (other, short) = (node.scratch().join("other.key"), node.scratch().join("short.key"));
    fs::write(&other, [7; 32]).and_then(|()| fs::write(&short, "guess")).unwrap();
    for (key, value, says) in [
        ("cluster.key_file", other.to_str().unwrap(), "is not the key of the cluster"),
        ("cluster.key_file", short.to_str().unwrap(), "under 32 bytes"),
        ("cluster.key_file", "", "needs both nats_url and key_file"),
        ("cluster.nats_url", "http://nats", "is not an address"),
        ("cluster.replicas", "3", "cluster.replicas"),
    ] {
        nats.enrol(&node, &[(key, value)]).await;
        let refusal = node.refused(SERVE).await;
        assert!(refusal.contains(says), "{refusal}");
    }
    nats.enrol(&node, &[("cluster.replicas", ""), ("cluster.key_file", other.to_str().unwrap())]).await;
    assert!(node.try_cli(&["doctor"], "").await.stdout.contains("is not the key of the cluster"));
    fs::write(node.settings_file(), "").unwrap();
    assert!(node.refused(SERVE).await.contains("cannot start without its settings"));
}

#[tokio::test]
async fn a_node_shows_its_certificate_and_password_to_nats() {
    let mut nats = Nats::not_started();
    let key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
    let signed =
        "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for rest in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        &format!("-subj /CN=nats -keyout own.key -out own.pem {signed}"),
    ] {
        let mut openssl = tokio::process::Command::new("openssl");
        let made = openssl.args(format!("{key} {rest}").split(' ')).current_dir(nats.folder()).output().await;
        assert!(made.unwrap().status.success());
    }
    nats.serve(
        "tls { cert_file: own.pem, key_file: own.key, ca_file: ca.pem, verify: true }
         authorization { user: tabherd, password: \"c0rrect:horse\" }",
    )
    .await;
    fs::write(nats.folder().join("login"), "\u{feff}tabherd:c0rrect:horse\r\n").unwrap();
    let (mut node, file) =
        (Daemon::not_started().await, |name| nats.folder().join(name).display().to_string());
    nats.enrol(
        &node,
        &[("cluster.tls_cert_file", &file("own.pem")), ("cluster.tls_key_file", &file("own.key"))],
    )
    .await;
    for (advice, key, name) in [
        ("cluster.tls_", "cluster.tls_ca_file", "ca.pem"),
        ("cluster.credentials_file", "cluster.credentials_file", "login"),
    ] {
        let refusal = node.refused(SERVE).await;
        assert!(refusal.contains(advice), "{refusal}");
        node.cli(&["settings", "set", key, &file(name)]).await;
    }
    node.serve().await;
    node.token("ada", &[]).await;
}

#[tokio::test]
async fn one_machine_s_state_moves_into_an_empty_cluster() {
    let (nats, mut machine) = (Nats::start().await, Daemon::start().await);
    let (credential, shop) = (machine.token("ada", LOCAL).await, Shop::on(&machine.site));
    let before = shop.sign_in(&machine.reach(&credential).await, "ada").await;
    machine.save_login(&machine.site.origin(), "tulip-42x", &[]).await;
    post(&machine, "/projects/default/tasks", json!({"title": "Count the socks"})).await;
    let file = format!("sqlite://{}", machine.scratch().join("shop.db").display());
    machine.cli(&["connections", "add", "shop", &file, "--writable"]).await;
    nats.enrol(&machine, &[]).await;
    assert!(machine.refused(&["migrate"]).await.contains("already running"));
    machine.end_with(rustix::process::Signal::TERM).await;
    let [mut node] = nats.nodes(&[("tokens.allow_workspace", "true")]).await;
    assert!(machine.refused(&["migrate"]).await.contains("stop all of them first"));
    node.crash().await;

    machine.cli(&["migrate"]).await;
    assert!(machine.refused(&["migrate"]).await.contains("only an empty one"));
    node.serve().await;
    let ada = node.reach(&credential).await;
    assert_eq!(ada.snapshot().await.ok().shows(&Shop::welcome("ada")).header("tab"), before.header("tab"));
    ada.goto("<h1>tulip-42x</h1>").await.shows("[secret]");
    assert!(get(&node, "/projects/default/tasks").await.text().await.unwrap().contains("Count the socks"));
    let bob = node.agent("bob", &["--can", "database"]).await;
    bob.call("database_query", json!({"connection": "shop", "sql": "select 6 * 7"}))
        .await
        .ok()
        .shows("| 42 |");
    assert_ne!(bob.credential.unwrap().id, credential.id);
    assert!(machine.refused(&["backup", "state.tar"]).await.contains("is in NATS"));
}
