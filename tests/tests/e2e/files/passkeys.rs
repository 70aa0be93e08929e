use tabherd_tests::LOCAL;

use super::on_both_browsers;

#[tokio::test]
async fn a_passkey_request_is_refused_with_a_note_unless_it_is_for_autofill() {
    const PAGE: &str = r#"<script>const publicKey = {challenge: new Uint8Array(16), timeout: 600000};
      navigator.credentials.get({publicKey, mediation: 'conditional'}).catch(() => {})</script>
      <button onclick="navigator.credentials.get({publicKey}).catch(error => this.after(error.name))">Sign</button>"#;
    for daemon in on_both_browsers().await {
        let ada = daemon.agent("ada", LOCAL).await;
        daemon.site.page_at("/in", PAGE);
        let page = ada.navigate(&(daemon.site.other_origin() + "/in")).await.lacks("passkey");
        ada.click(&page.ref_of("Sign")).await.shows("asked for a passkey").shows("NotAllowedError");
    }
}
