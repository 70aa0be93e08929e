//! Working in a person's own browser, which has tabs of its own.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tabherd_tests::{Agent, Daemon, Reply, Site, eventually, full_browser, http_client};
use tokio::process::{Child, Command};

/// A second Chromium, as a person would have running.
struct Theirs {
    process: Child,
    address: String,
}

impl Theirs {
    async fn start(daemon: &Daemon) -> Self {
        let profile = daemon.scratch().join("theirs");
        // Not a headless shell, which dismisses every dialog by itself.
        let mut command = Command::new(full_browser());
        command.args([
            "--headless",
            "--remote-debugging-port=0",
            "--disable-background-networking",
            "--no-first-run",
            "--disable-component-update",
            "--disable-sync",
        ]);
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost");
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", profile.display())).env("TMPDIR", daemon.scratch());
        let process = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let port = || {
            Some(
                std::fs::read_to_string(profile.join("DevToolsActivePort"))
                    .ok()?
                    .split_once('\n')?
                    .0
                    .to_owned(),
            )
        };
        eventually("their browser listens", async || port().is_some()).await;
        Self { process, address: format!("http://127.0.0.1:{}", port().unwrap()) }
    }

    async fn open(&self, url: &str) {
        http_client()
            .put(format!("{}/json/new?{url}", self.address))
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
        eventually("their tab loads", async || self.tabs().await.contains(&url.to_owned())).await;
    }

    async fn tabs(&self) -> Vec<String> {
        let all: Vec<Value> = http_client()
            .get(format!("{}/json/list", self.address))
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        let pages = all
            .iter()
            .filter(|target| target["type"] == "page")
            .map(|page| page["url"].as_str().unwrap().to_owned());
        let mut urls: Vec<String> = pages.filter(|url| url.starts_with("http")).collect();
        urls.sort();
        urls
    }
}

impl Drop for Theirs {
    fn drop(&mut self) {
        let group = Pid::from_raw(self.process.id().unwrap().cast_signed()).unwrap();
        kill_process_group(group, Signal::KILL).unwrap();
    }
}

async fn allowed(daemon: &Daemon, agent: &Agent, pending: Reply) -> Reply {
    let pending = pending.refused("approval_pending");
    daemon.cli(&["approvals", "allow", pending.header("approval")]).await;
    agent.call("approval_wait", json!({"approval": pending.header("approval")})).await
}

async fn connected(daemon: &Daemon, theirs: &Theirs) -> Agent {
    let agent = daemon.agent("ada", &["--site", &daemon.site.origin()]).await;
    allowed(daemon, &agent, agent.call("browser_connect", json!({"address": theirs.address})).await)
        .await
        .ok();
    agent
}

#[tokio::test]
async fn an_agent_works_beside_the_person_and_leaves_their_tabs_alone() {
    let daemon = Daemon::with_settings(&[("browser.allow_connect", "true")]).await;
    let (site, theirs) = (&daemon.site, Theirs::start(&daemon).await);
    let mail = site.page_at(
        "/a-mail",
        "<script>document.cookie = 'who=person'; report('mail'); onresize = () => report('resized')</script>",
    );
    theirs.open(&mail).await;
    site.expect(&["mail"]).await;
    let alerting = site.page_at(
        "/b-alert",
        "<script>report('alert'); setTimeout(() => { alert('Wait'); report('dismissed') }, 100)</script>",
    );
    theirs.open(&alerting).await;
    site.expect(&["mail", "alert"]).await;

    let agent = connected(&daemon, &theirs).await;
    let elsewhere = Site::start().await;
    let away = elsewhere.page("<h1>Elsewhere</h1>");
    let work = site.page_at(
        "/c-work",
        &format!(
            r#"<script>document.write(document.cookie)</script><button onclick="report('paid')">Pay now</button>
            <a href="{away}" target=_blank>Away</a>
            <button onclick="const a = document.createElement('a'); a.href = '{away}'; a.target = '_blank'; a.click()">Details</button>"#
        ),
    );
    let page = agent.navigate(&work).await.ok().shows("who=person");
    agent.click(&page.ref_of("Away")).await.shows("blocked").lacks("Elsewhere");
    agent.click(&page.ref_of("Details")).await.lacks("Elsewhere");
    allowed(&daemon, &agent, agent.click(&page.ref_of("Pay now")).await).await.ok();
    assert!(agent.call("browser_screenshot", json!({})).await.ok().image.is_some());
    agent.call("browser_tabs", json!({})).await.lacks("a-mail").lacks("b-alert");
    agent.navigate(&format!("{}/json/list", theirs.address)).await.refused("site_blocked");

    agent.call("browser_open", json!({"url": site.page_at("/d-brief", "<h1>Brief</h1>")})).await.ok();
    agent.call("browser_close", json!({})).await.ok();
    agent.call("browser_connect", json!({"disconnect": true})).await.ok();
    let left = [mail, alerting, work];
    eventually("only the closed tab has gone", async || theirs.tabs().await == left).await;
    assert_eq!(daemon.list("tabs").await, Vec::<Value>::new());
    assert_eq!(site.reports(), ["mail", "alert", "paid"]);
    assert!(elsewhere.requests().is_empty());
    agent.navigate(&left[2]).await.ok().lacks("who=person");
}

#[tokio::test]
async fn a_tab_is_borrowed_only_with_a_yes_and_outlasts_the_daemon() {
    let mut daemon = Daemon::with_settings(&[("browser.allow_connect", "true")]).await;
    let (site, theirs) = (daemon.site.clone(), Theirs::start(&daemon).await);
    let draft = site.page_at(
        "/draft",
        r#"<a href=/popup target=_blank>Help</a><input aria-label=Subject id=s><script>s.value = 'Half written'; report('open')</script>"#,
    );
    theirs.open(&draft).await;
    site.expect(&["open"]).await;
    let agent = connected(&daemon, &theirs).await;

    let nothing = agent.call("browser_connect", json!({"borrow": "bank"})).await;
    allowed(&daemon, &agent, nothing).await.refused("not_found");
    let asked = agent.call("browser_connect", json!({"borrow": "/dra"})).await.lacks("/draft");
    assert_eq!(daemon.list("approvals").await[0]["url"], draft);
    let page = allowed(&daemon, &agent, asked).await.ok().shows("Half written");
    agent.fill(&page.ref_of("Subject"), "Finished").await.ok().shows("Finished");
    agent.click(&page.ref_of("Help")).await.shows("a popup was closed");
    agent.call("browser_resize", json!({"viewport": "mobile"})).await.refused("unsupported");
    agent.call("browser_close", json!({})).await.ok();

    let own = site.page_at("/own", "<h1>Own</h1>");
    agent.navigate(&own).await.ok();
    agent.call("browser_emulate", json!({"device": "mobile", "color_scheme": "dark"})).await.ok();
    agent.call("browser_emulate", json!({"location": "1,2"})).await.refused("unsupported");
    agent.call("browser_logs", json!({"requests": true})).await.shows("/own 200").lacks("/draft");
    daemon.end_with(Signal::TERM).await;
    assert_eq!(theirs.tabs().await, [draft, own]);
    assert_eq!(site.reports(), ["open"]);
    assert!(site.hits("/popup").is_empty());
}

#[tokio::test]
async fn the_settings_decide_whether_there_is_a_connection() {
    let daemon = Daemon::start().await;
    let theirs = Theirs::start(&daemon).await;
    let agent = daemon.agent("ada", tabherd_tests::LOCAL).await;
    assert!(!agent.tool_names().await.contains(&"browser_connect".to_owned()));
    agent
        .call("browser_connect", json!({"address": theirs.address}))
        .await
        .refused("not_allowed")
        .shows("browser.allow_connect");

    daemon.cli(&["settings", "set", "browser.remote", &theirs.address]).await;
    let url = daemon.site.page("<h1>Hello</h1>");
    agent.navigate(&url).await.ok();
    assert_eq!(theirs.tabs().await, std::slice::from_ref(&url));

    let nobody = Site::start().await.origin();
    daemon.cli(&["settings", "set", "browser.remote", &nobody]).await;
    eventually("the tab is let go", async || daemon.list("tabs").await.is_empty()).await;
    agent.navigate(&url).await.refused("navigation_failed").shows("it answered 404 Not Found");
    assert_eq!(theirs.tabs().await, [url]);
}

#[tokio::test]
async fn no_write_waits_in_their_browser_to_be_sent_when_the_daemon_dies() {
    let mut daemon = Daemon::with_settings(&[("browser.allow_connect", "true")]).await;
    let theirs = Theirs::start(&daemon).await;
    let agent = connected(&daemon, &theirs).await;
    let write = "fetch('/write', {method: 'POST', body: 'a=1'})";
    let html = format!(
        "<button onclick=\"{write}\">Next</button><label><input type=checkbox onchange=\"{write}\">Done</label>"
    );
    let page = agent.goto(&html).await;
    allowed(&daemon, &agent, agent.click(&page.ref_of("Next")).await).await.ok();
    assert_eq!(daemon.site.hits("/write").len(), 1);
    daemon.allow(&agent, agent.click(&page.ref_of("Done")).await, "action").await.ok().shows("[checked]");
    assert_eq!(daemon.site.hits("/write").len(), 2);
    daemon.gate(&agent.click(&page.ref_of("Next")).await, "request").await;
    daemon.crash().await;
    tokio::time::sleep(crate::writes::TIME_TO_ESCAPE).await;
    assert_eq!(daemon.site.hits("/write").len(), 2);
}

#[tokio::test]
async fn the_agent_s_copies_and_passkeys_stay_out_of_their_browser_and_their_own_reach_it() {
    let daemon = Daemon::with_settings(&[("browser.allow_connect", "true")]).await;
    let (site, theirs) = (&daemon.site, Theirs::start(&daemon).await);
    // The browser itself finds this request incomplete, so the error tells who has answered it.
    let page = site.page_at(
        "/keys",
        "<button onclick=\"navigator.clipboard.writeText('invite'); signIn()\">Go</button><script>
        const signIn = () => navigator.credentials.get({publicKey: {}}).catch(error => report(error.name));
        fetch('/person').then(signIn)</script>",
    );
    let person = std::sync::Arc::new(tokio::sync::Notify::new());
    let acts = person.clone();
    site.route("/person", move |_| acts.clone().notified_owned());
    theirs.open(&page).await;
    site.wait_for("/person").await;
    let agent = connected(&daemon, &theirs).await;
    let page =
        allowed(&daemon, &agent, agent.call("browser_connect", json!({"borrow": "/keys"})).await).await;
    agent.click(&page.ref_of("Go")).await.shows("copied \"invite\"").shows("asked for a passkey");
    person.notify_one();
    site.expect(&["NotAllowedError", "TypeError"]).await;

    agent.call("browser_open", json!({"url": site.origin() + "/keys"})).await.ok();
    agent.call("browser_handoff", json!({"reason": "Use your passkey"})).await.refused("approval_pending");
    person.notify_one();
    site.expect(&["NotAllowedError", "TypeError", "TypeError"]).await;
}

/// Stands before `theirs` as a Chrome does that was opened through `chrome://inspect`, and gives its address.
async fn socket_only(theirs: &Theirs) -> String {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

    let version = http_client().get(format!("{}/json/version", theirs.address)).send().await.unwrap();
    let version: Value = version.json().await.unwrap();
    let socket = version["webSocketDebuggerUrl"].as_str().unwrap().trim_start_matches("ws://").to_owned();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        let (host, path) = socket.split_once('/').unwrap();
        loop {
            let (mut client, mut line) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
            client.read_line(&mut line).await.unwrap();
            if line.starts_with("GET /devtools/browser") {
                let mut browser = tokio::net::TcpStream::connect(host).await.unwrap();
                browser.write_all(format!("GET /{path} HTTP/1.1\r\n").as_bytes()).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut browser).await });
            } else {
                client
                    .write_all(b"HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
                    .await
                    .unwrap();
                tokio::spawn(async move { tokio::io::copy(&mut client, &mut tokio::io::sink()).await });
            }
        }
    });
    address
}

#[tokio::test]
async fn a_browser_that_serves_only_its_socket_is_connected_to() {
    let daemon = Daemon::with_settings(&[("browser.allow_connect", "true")]).await;
    let mut theirs = Theirs::start(&daemon).await;
    theirs.address = socket_only(&theirs).await;
    connected(&daemon, &theirs).await.goto("<h1>Their browser</h1>").await.shows("Their browser");
}
