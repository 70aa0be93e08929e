//! Filter lists, proxies and certificates.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use tabherd_tests::{Daemon, LOCAL, PUBLIC_NAMES, Site, eventually};
use tokio::net::{TcpListener, TcpStream};

#[tokio::test]
async fn lists_are_fetched_for_the_first_public_site_and_never_touch_a_test_site() {
    let daemon = Daemon::with_settings(&[PUBLIC_NAMES]).await;
    let site = &daemon.site;
    let list = site.route("/list.txt", async |_| "||ads.example.net^\n##.cookie-wall\n");
    let lists = json!([list, format!("{}/missing.txt", site.origin())]);
    daemon.cli(&["settings", "set", "filters.lists", &lists.to_string()]).await;
    let (news, ads) = (site.origin_named("news.example.com"), site.origin_named("ads.example.net"));
    site.page_at(
        "/story",
        &format!("<h1>Story</h1><p class=cookie-wall>We value you</p><script src={ads}/ad.js></script>"),
    );
    let story = format!("{news}/story");

    let tester = daemon.agent("tester", &["--test-site", &news]).await;
    tester.navigate(&story).await.shows("We value you");
    assert!(site.hits("/list.txt").is_empty());
    let reader = daemon.agent("reader", &["--site", &news]).await;
    reader.navigate(&story).await.shows("Story");
    eventually("one list is in use and one has failed", async || {
        let status = daemon.cli(&["status"]).await;
        status.contains("in use (rules: 2)") && status.contains("404")
    })
    .await;

    let ads_before = site.hits("/ad.js").len();
    reader.navigate(&story).await.shows("Story");
    eventually("the banner is hidden", async || !reader.snapshot().await.text.contains("We value you")).await;
    assert_eq!(site.hits("/ad.js").len(), ads_before);
    tester.navigate(&story).await.shows("We value you");
    assert_eq!(site.hits("/ad.js").len(), ads_before + 1);
}

#[tokio::test]
async fn a_proxy_carries_all_but_the_hosts_that_bypass_it() {
    let proxy = Site::start().await;
    proxy.page_at("/front", "<h1>By proxy</h1>");
    let settings =
        [PUBLIC_NAMES, ("browser.proxy", &proxy.origin()), ("browser.proxy_bypass", r#"["*.example.org"]"#)];
    let daemon = Daemon::with_settings(&settings).await;
    daemon.site.page_at("/front", "<h1>Directly</h1>");
    for (host, shown) in
        [("news.example.com", "By proxy"), ("wiki.example.org", "Directly"), ("localhost", "Directly")]
    {
        let origin = daemon.site.origin_named(host);
        daemon
            .agent("ada", &["--site", &origin])
            .await
            .navigate(&format!("{origin}/front"))
            .await
            .shows(shown);
    }
    assert_eq!(proxy.hits("/front")[0].uri.host(), Some("news.example.com"));
}

/// Serves `site` over TLS with a certificate that it signed itself, and gives the port.
pub async fn self_signed(site: &Site, folder: &Path) -> u16 {
    let mut openssl = tokio::process::Command::new("openssl");
    openssl.args(
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem".split(' '),
    );
    assert!(openssl.current_dir(folder).output().await.unwrap().status.success());
    let certificate = CertificateDer::from_pem_file(folder.join("cert.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("key.pem")).unwrap();
    #[expect(deprecated, reason = "it is the provider that the product is built with")]
    let config =
        rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, plain) = (listener.local_addr().unwrap().port(), site.origin().replace("http://", ""));
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (greeting, plain) = (acceptor.accept(client), TcpStream::connect(plain.clone()));
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut greeting.await?, &mut plain.await?).await
            });
        }
    });
    port
}

#[tokio::test]
async fn a_self_signed_certificate_is_accepted_for_the_named_origin_alone() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", LOCAL).await;
    daemon.site.page_at("/front", "<h1>Storage box</h1>");
    let (port, other_port) = (
        self_signed(&daemon.site, daemon.scratch()).await,
        self_signed(&daemon.site, daemon.scratch()).await,
    );
    let named = format!("https://localhost:{port}");
    let visit = async |origin: &str| ada.navigate(&format!("{origin}/front")).await;
    visit(&named).await.refused("navigation_failed").shows("browser.insecure_origins");
    daemon.cli(&["settings", "set", "browser.insecure_origins", &json!([named]).to_string()]).await;
    visit(&named).await.shows("Storage box");
    for other in [format!("https://127.0.0.1:{port}"), format!("https://localhost:{other_port}")] {
        visit(&other).await.refused("navigation_failed");
    }
    assert_eq!(daemon.site.hits("/front").len(), 1);
}
