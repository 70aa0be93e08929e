//! Saved logins reach their site, and never the agent.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, Reply, Site, Tester};

const PASSWORD: &str = "c0rrect & horse";
const SIGN_IN: &str =
    "<form method=post action=/session><label>Email <input name=user autocomplete=username></label>
<label>Password <input name=password type=password></label><button>Sign in</button></form>";

async fn log_in(agent: &Agent) -> Reply {
    agent.call("browser_login", json!({})).await
}

#[tokio::test]
async fn a_login_asks_and_goes_only_to_its_own_origin_for_its_own_agent() {
    let daemon = Daemon::start().await;
    daemon.save_login(&daemon.site.origin(), PASSWORD, &[]).await;
    daemon.site.page_at("/sign-in", SIGN_IN);
    let (ada, bob) = (daemon.agent("ada", GRANTED).await, daemon.agent("bob", GRANTED).await);
    bob.goto(SIGN_IN).await;
    log_in(&bob).await.refused("not_found");
    ada.navigate(&format!("{}/sign-in", daemon.site.other_origin())).await.ok();
    log_in(&ada).await.refused("not_found");
    ada.goto(&SIGN_IN.replace("/session", &daemon.site.other_origin())).await;
    daemon.allow(&ada, log_in(&ada).await, "login").await.refused("not_allowed");

    let page = ada.goto(SIGN_IN).await;
    ada.fill(&page.ref_of("Password"), "a guess").await.refused("needs_human");
    ada.call("browser_press", json!({"key": "a", "ref": page.ref_of("Password")}))
        .await
        .refused("needs_human");
    daemon.allow(&ada, log_in(&ada).await, "login").await.ok().lacks("horse");
    let pending = ada.click(&page.ref_of("Sign in")).await.lacks("horse");
    assert!(daemon.site.hits("/session").is_empty());
    daemon.allow(&ada, pending, "action").await.ok();
    assert_eq!(daemon.site.hits("/session")[0].body, "user=ada%40mail&password=c0rrect+%26+horse");
    assert!(daemon.files_holding("horse").is_empty());
}

#[tokio::test]
async fn a_sign_in_over_three_pages_ends_with_a_one_time_code() {
    let ada = Tester::start().await;
    ada.daemon
        .save_login(&ada.site.origin(), &format!("{PASSWORD}\nJBSWY3DPEHPK3PXP\n"), &["--no-ask", "--totp"])
        .await;
    let step = |field: &str, next: &str| {
        format!("<form method=post action={next}><input {field}><button>Next</button></form>")
    };
    ada.site.page_at("/password", &step("name=password type=password", "/code"));
    ada.site.page_at("/code", &step("name=code autocomplete=one-time-code", "/done"));
    let mut page = ada.goto(&step("name=user type=email", "/password")).await;
    let mut told = String::new();
    for _ in 0..3 {
        told += &log_in(&ada).await.ok().text;
        page = ada.click(&page.ref_of("Next")).await.ok();
    }
    let [user, password, code] =
        ["/password", "/code", "/done"].map(|path| ada.site.hits(path)[0].body.clone());
    assert_eq!([user, password], ["user=ada%40mail", "password=c0rrect+%26+horse"]);
    let code = code.strip_prefix("code=").unwrap();
    assert!(code.len() == 6 && code.parse::<u32>().is_ok() && !told.contains(code), "{code} in {told}");
}

#[tokio::test]
async fn http_basic_is_answered_with_a_saved_login() {
    let daemon = Daemon::start().await;
    daemon.save_login(&daemon.site.origin(), PASSWORD, &[]).await;
    let url = daemon.site.route("/guarded", async |seen| match seen.header("authorization") {
        sent @ "Basic YWRhQG1haWw6YzBycmVjdCAmIGhvcnNl" => {
            Site::html(&format!("<h1>Inside</h1>{sent}")).into_response()
        }
        _ => (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=staff")], "Who?").into_response(),
    });
    let ada = daemon.agent("ada", GRANTED).await;
    ada.navigate(&url).await.shows("browser_login");
    daemon.allow(&ada, log_in(&ada).await, "login").await.shows("Inside").lacks("YzBycmVjdCAmIGhvcnNl");
}

#[tokio::test]
async fn a_document_gets_scripts_or_a_password_and_scripts_run_only_on_test_sites() {
    let daemon = Daemon::start().await;
    daemon.save_login(&daemon.site.origin(), PASSWORD, &["--no-ask"]).await;
    let grants = ["--can", "browser,script", "--test-site", &daemon.site.origin(), "--site", "local"];
    let ada = daemon.agent("ada", &grants).await;
    let evaluate = async || ada.call("browser_evaluate", json!({"script": "6 * 7"})).await;
    ada.goto(SIGN_IN).await;
    evaluate().await.shows("42");
    log_in(&ada).await.refused("not_allowed");
    ada.goto(SIGN_IN).await;
    log_in(&ada).await.ok();
    evaluate().await.refused("not_allowed");
    ada.navigate(&daemon.site.other_origin()).await.ok();
    evaluate().await.refused("not_allowed").shows("test sites");
}

#[tokio::test]
async fn a_page_that_repeats_the_password_gives_nothing_away() {
    let ada = Tester::start().await;
    ada.daemon.save_login(&ada.site.origin(), PASSWORD, &["--no-ask"]).await;
    let echo = "<p id=shown></p><a id=link>Link</a><script>document.forms[0].password.oninput = ({target: {value}}) => {
      shown.textContent = `Said ${value} or ${btoa(value)}`;
      document.title = value;
      link.href = '/?' + encodeURIComponent(value);
      history.replaceState(null, '', link.href);
      console.log('typed', value);
    }</script>";
    ada.goto(&format!("{SIGN_IN}{echo}")).await;
    let mut replies = vec![log_in(&ada).await];
    for tool in ["browser_snapshot", "browser_read", "browser_logs", "browser_tabs"] {
        replies.push(ada.call(tool, json!({})).await);
    }
    replies.push(ada.call("browser_find", json!({"text": "Said"})).await);
    for reply in replies {
        reply.ok().shows("[secret]").lacks("c0rrect").lacks("horse").lacks("YzBycmVjdCAmIGhvcnNl");
    }
    // A search that matched would let the agent guess it letter by letter.
    ada.call("browser_find", json!({"text": "Said c0r"})).await.shows("nothing that the page shows matches");
    for guess in [json!({"text": "Said c0r", "timeout_ms": 100}), json!({"url": "?c0r", "timeout_ms": 100})] {
        ada.call("browser_wait", guess).await.refused("timeout");
    }
    assert!(!ada.daemon.cli(&["tabs", "list"]).await.contains("horse"));
    assert!(ada.daemon.files_holding("horse").is_empty());
}

#[tokio::test]
async fn a_revealed_password_is_in_neither_the_tree_nor_a_screenshot() {
    let ada = Tester::start().await;
    let picture = async |kind: &str, value: &str| {
        let page = format!(
            r#"<input id=field type={kind} value={value} aria-label=Word><button onclick="field.type = 'text'">Show</button>"#
        );
        ada.click(&ada.goto(&page).await.ref_of("Show")).await.ok();
        assert_eq!(ada.snapshot().await.text.contains(value), kind == "text");
        ada.call("browser_screenshot", json!({})).await.image.unwrap().data
    };
    assert!(picture("text", "apples").await != picture("text", "quince").await);
    assert!(picture("password", "apples").await == picture("password", "quince").await);
}
