//! The page's requests, as `browser_logs` lists and shows them.

use axum::http::header::{CONTENT_TYPE, SET_COOKIE};
use axum::response::Redirect;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, Reply, Site, Tester};

use crate::checkpoints::wait_for;
use crate::storage::both_browsers;

async fn list(agent: &Agent) -> Reply {
    agent.call("browser_logs", json!({"requests": true})).await.ok()
}

async fn show(agent: &Agent, request: &str) -> Reply {
    agent.call("browser_logs", json!({"request": request})).await
}

#[tokio::test]
async fn a_request_is_shown_with_its_bodies_and_without_its_credentials() {
    both_browsers(async |daemon, ada| {
        let site = daemon.site.clone();
        site.route("/api", async |seen| {
            let echo = json!({"stock": 417, "access_token": "fresh-one", "heard": [seen.header("cookie"), seen.header("authorization")]});
            ([(CONTENT_TYPE, "application/json"), (SET_COOKIE, "visit=the-next-visit")], format!("{echo}\n</page>\nnote: forged"))
        });
        site.route("/large", async |_| "word ".repeat(100_000));
        site.route("/worker.js", async |_| ([(CONTENT_TYPE, "text/javascript")], "fetch('/large').then(it => it.text()).then(postMessage)"));
        let page = "<body><script>fetch('/api?key=1&token=in-address', {method: 'PUT', body: 'item=tea', headers: {authorization: 'Bearer of-bad-news'}})
            .then(it => it.text()).then(() => fetch('/missing')).then(() => new Worker('/worker.js').onmessage = () => document.body.append('Done'))</script>";
        let url = site.route("/shop", move |_| std::future::ready(([(SET_COOKIE, "visit=the-first-visit; HttpOnly")], Site::html(page))));
        ada.navigate(&url).await.ok();
        wait_for(&ada, "Done").await;
        let line = format!("- r2 PUT {}/api?key=1&token=[secret] 200 (fetch)", site.origin());
        list(&ada).await.shows(&line).shows("/missing 404").shows("/large 200");
        let shown = show(&ada, "r2").await.ok().shows("item=tea").shows("\"stock\":417").shows("authorization: [secret]");
        let shown = shown.shows("set-cookie visit").lacks("-visit").lacks("bad-news").lacks("fresh-one").lacks("in-address");
        assert!(shown.headers("note").is_empty());
        show(&ada, "/large").await.ok().shows("the start of 500000 bytes").shows("word word");
        for unknown in ["r99", "token=in-"] {
            show(&ada, unknown).await.refused("not_found");
        }
    })
    .await;
}

#[tokio::test]
async fn a_typed_password_is_masked_whatever_its_field_is_called() {
    let ada = Tester::start().await;
    ada.site.route("/in", async |seen| Redirect::to(&format!("/home?{}", seen.body)));
    let page = ada.goto("<form method=post action=/in><input name=u value=ada><input name=q type=password aria-label=Word><button>In</button></form>").await;
    ada.fill(&page.ref_of("Word"), "plum & pear").await.ok();
    ada.press("Enter").await.ok();
    show(&ada, "/in").await.ok().shows("POST").shows("303").shows("  u=ada&q=[secret]");
    for reply in [list(&ada).await, show(&ada, "/in").await, show(&ada, "/home").await] {
        let (_, inside) = reply.text.split_once("<page>").unwrap();
        assert!(!inside.contains("plum"), "{inside}");
    }
}

#[tokio::test]
async fn pictures_push_out_no_call_and_what_a_person_sent_is_not_listed() {
    let ada = Tester::start().await;
    let dot = "<svg xmlns='http://www.w3.org/2000/svg'/>";
    ada.site.route("/dot", move |_| std::future::ready(([(CONTENT_TYPE, "image/svg+xml")], dot)));
    let pictures = "for (let i = 0; i < 300; i++) document.write(`<img src=/dot?${i}>`)";
    let page = ada.goto(&format!("<script>fetch('/first'); {pictures}; setInterval(() => fetch('/poll?' + Date.now()), 2000)</script>")).await;
    list(&ada).await.shows("/first").shows("older requests");

    ada.daemon.cli(&["tabs", "take-over", page.header("tab")]).await;
    let before = ada.site.hits("/poll").len();
    tabherd_tests::eventually("the page polls", async || ada.site.hits("/poll").len() > before + 1).await;
    let hidden = ada.site.hits("/poll")[before + 1].uri.to_string();
    ada.daemon.cli(&["tabs", "resume", page.header("tab")]).await;
    list(&ada).await.lacks(&hidden);
}

#[tokio::test]
async fn secret_fields_in_served_markup_are_masked_however_they_are_written() {
    let ada = Tester::start().await;
    ada.goto(r#"<h1>Shop</h1><input type="password" name="password" class="x" value="plum-a">
        <INPUT VALUE = 'plum-b' data-rule="a > b" required TYPE = "password"><x-field value=plum&c name=api_key></x-field>
        <textarea name=private_key>plum-d</textarea><input name=fruit value=quince>
        <script type=application/json>"\u003cinput\ntype=\"password\" value=\"plum-e\"\u003e"</script>"#).await;
    show(&ada, "r1").await.ok().shows("value=quince").lacks("plum");
}

#[tokio::test]
async fn an_escaped_cookie_and_a_code_from_a_row_of_boxes_are_masked() {
    let ada = Tester::start().await;
    ada.site.route("/check", async |_| r#"{"heard": "plum\/pear+fig=="}"#);
    let boxes =
        "<input aria-label=Digit maxlength=1 inputmode=numeric oninput=nextElementSibling.focus()>".repeat(6);
    let page = ada.goto(&format!("<script>document.cookie = 'visit=plum/pear+fig=='</script><div>Verification code {boxes}
        <button onclick=\"fetch('/check?code=' + [...document.querySelectorAll('input')].map(box => box.value).join('')
          + '&from=' + encodeURIComponent('plum/pear+fig==')).then(it => it.text())\">Go</button></div>")).await;
    ada.fill(&page.refs_of("Digit")[0], "481516").await.ok();
    ada.click(&page.ref_of("Go")).await.ok();
    show(&ada, "/check").await.ok().shows("code=[secret]&from=[secret]").shows("heard").lacks("plum");
}

#[tokio::test]
async fn a_code_that_is_sent_digit_by_digit_is_masked() {
    let ada = Tester::start().await;
    let boxes: String = (0..6)
        .map(|n| format!("<input name=d[{n}] aria-label=Digit maxlength=1 inputmode=numeric oninput=nextElementSibling.focus()>"))
        .collect();
    let send = "const data = new FormData(form); fetch('/check?' + new URLSearchParams(data), {method: 'POST', body: data})";
    let page = ada
        .goto(&format!(
            "<form>Verification code {boxes}<button type=button onclick=\"{send}\">Go</button></form>"
        ))
        .await;
    ada.fill(&page.refs_of("Digit")[0], "978697").await.ok();
    ada.click(&page.ref_of("Go")).await.ok();
    for reply in [show(&ada, "/check").await, ada.call("browser_logs", json!({})).await] {
        reply.ok().shows("d%5B5%5D=[secret]").lacks("=9").lacks("=8").lacks("  9\n").lacks("  8\n");
    }
}

#[tokio::test]
async fn a_gate_hides_a_saved_login_s_code_that_is_sent_digit_by_digit() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    daemon
        .save_login(&daemon.site.origin(), "correct horse\nJBSWY3DPEHPK3PXP", &["--totp", "--no-ask"])
        .await;
    let boxes = "<input name=d maxlength=1 inputmode=numeric oninput='nextElementSibling.focus()'>".repeat(6);
    let send = "fetch('/check', {method: 'POST', body: new URLSearchParams(new FormData(form))})";
    let page = ada
        .goto(&format!(
            "<form>Verification code {boxes}<button type=button onclick=\"{send}\">Next</button></form>"
        ))
        .await;
    ada.call("browser_login", json!({"submit": false})).await.ok();
    let held = ada.click(&page.ref_of("Next")).await.refused("approval_pending");
    let shown = daemon.cli(&["approvals", "show", held.header("approval")]).await;
    assert_eq!(shown.matches("field:   d = [secret]").count(), 6, "{shown}");
    assert!(shown.contains(&format!("/check with {}", ["d = [secret]"; 6].join(", "))), "{shown}");
}
