//! One input and all that it causes ask once, by whatever way and however late its writes leave.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, PUBLIC_NAMES, Reply, eventually};
use tokio::sync::Notify;

use crate::writes::{TIME_TO_ESCAPE, harmless};

fn written(daemon: &Daemon) -> usize {
    daemon.site.hits("/write").len()
}

/// Waits for a gate, which must come before the write, and allows it.
async fn allow_late(daemon: &Daemon) {
    let before = written(daemon);
    let gate = daemon.late_gate().await;
    assert_eq!(written(daemon), before);
    daemon.cli(&["approvals", "allow", &gate]).await;
    eventually("it is sent", async || written(daemon) == before + 1).await;
}

async fn open(html: &str) -> (Daemon, Agent, Reply) {
    let (daemon, ada, _) = harmless("").await;
    let page = ada.goto(html).await;
    (daemon, ada, page)
}

#[tokio::test]
async fn a_write_many_seconds_after_its_click_is_held() {
    let (daemon, ada, page) = harmless("setTimeout(write, 6500)").await;
    ada.click(&page.ref_of("Next")).await.ok();
    allow_late(&daemon).await;
}

#[tokio::test]
async fn the_next_action_waits_behind_a_write_that_the_agent_has_not_heard_of() {
    let (daemon, ada, page) = harmless("onCue(write)").await;
    ada.click(&page.ref_of("Next")).await.ok();
    daemon.site.cue();
    let gate = daemon.late_gate().await;
    let refused = ada.fill(&page.ref_of("Note"), "too early").await.refused("approval_pending");
    assert_eq!(refused.shows("was not done").header("approval"), gate);
    allow_late(&daemon).await;
    assert!(!ada.snapshot().await.text.contains("too early"));
}

#[tokio::test]
async fn a_call_that_fails_leaves_the_gate_open() {
    let (daemon, ada, page) = harmless("write()").await;
    let pending = ada.click(&page.ref_of("Next")).await;
    assert!(ada.click("e999").await.text.starts_with("error["));
    daemon.allow(&ada, pending, "request").await.ok();
    assert_eq!(written(&daemon), 1);
}

#[tokio::test]
async fn a_yes_covers_further_autosaves_of_that_field_alone() {
    let field = |name| {
        format!("<input aria-label={name} oninput=\"fetch('/write', {{method: 'PUT', body: value}})\">")
    };
    let (daemon, ada, page) = open(&(field("Title") + &field("Price"))).await;
    daemon.allow(&ada, ada.fill(&page.ref_of("Title"), "Tea").await, "request").await.ok();
    ada.fill(&page.ref_of("Title"), "Green tea").await.ok();
    let saved = written(&daemon);
    assert!(saved >= 2);
    daemon.deny(&ada, ada.fill(&page.ref_of("Price"), "0").await, "request").await;
    assert_eq!(written(&daemon), saved);
    daemon.allow(&ada, ada.fill(&page.ref_of("Price"), "12.50").await, "request").await.ok();
    ada.call("browser_navigate", json!({"url": format!("{}#next", page.header("url"))})).await.ok();
    ada.fill(&page.ref_of("Price"), "13.50").await.refused("approval_pending");
}

#[tokio::test]
async fn a_refused_write_that_comes_back_after_another_yes_asks_as_a_retry() {
    let (daemon, ada, page) = open(
        "<input aria-label=Title oninput='save()'><button onclick='save()'>Send report</button>
        <script>const save = () => fetch('/write', {method: 'PUT', body: 'title=x'})</script>",
    )
    .await;
    daemon.deny(&ada, ada.fill(&page.ref_of("Title"), "Tea").await, "request").await;
    let retry = daemon.allow(&ada, ada.click(&page.ref_of("Send")).await, "action").await;
    let summary = daemon.gate(&retry, "request").await["summary"].to_string();
    assert!(
        summary.contains("retry of a write that was refused") && !summary.contains("report"),
        "{summary}"
    );
    assert_eq!(written(&daemon), 0);
}

#[tokio::test]
async fn a_stricter_request_asks_again() {
    let (daemon, ada, page) = harmless("await write('a=1', 'PUT'); await write('', 'DELETE')").await;
    let second = daemon.allow(&ada, ada.click(&page.ref_of("Next")).await, "request").await;
    daemon.deny(&ada, second, "request").await;
    assert_eq!(
        daemon.site.hits("/write").iter().map(|hit| hit.method.to_string()).collect::<Vec<_>>(),
        ["PUT"]
    );
}

#[tokio::test]
async fn a_yes_covers_the_confirmation_that_its_click_opens() {
    let delete = "fetch('/write', {method: 'DELETE'})";
    let (daemon, ada, page) =
        open(&format!("<button onclick=\"confirm('Sure?') && {delete}\">Delete</button>")).await;
    daemon.allow(&ada, ada.click(&page.ref_of("Delete")).await, "action").await.ok();
    ada.call("browser_dialog", json!({"accept": true})).await.ok();
    daemon.site.wait_for("/write").await;

    let html = format!(
        "<button onclick=d.showModal()>Delete</button><dialog id=d>Delete it? <button onclick=\"{delete}\">Yes</button></dialog>"
    );
    let page = ada.goto(&html).await;
    let yes = daemon.allow(&ada, ada.click(&page.ref_of("Delete")).await, "action").await.ref_of("Yes");
    ada.click(&yes).await.ok();
    ada.click(&yes).await.refused("approval_pending");
    assert_eq!(written(&daemon), 2);
}

#[tokio::test]
async fn a_write_as_the_page_unloads_is_held() {
    let (daemon, ada, page) =
        harmless("addEventListener('pagehide', () => navigator.sendBeacon('/write', 'draft=1'))").await;
    ada.click(&page.ref_of("Next")).await.ok();
    ada.call("browser_navigate", json!({"url": daemon.site.page("<h1>Elsewhere</h1>")})).await;
    allow_late(&daemon).await;
}

#[tokio::test]
async fn a_write_as_the_tab_closes_is_not_sent() {
    let (daemon, ada, page) =
        harmless("addEventListener('pagehide', () => navigator.sendBeacon('/write', 'draft=1'))").await;
    ada.click(&page.ref_of("Next")).await.ok();
    ada.call("browser_close", json!({})).await.ok();
    tokio::time::sleep(TIME_TO_ESCAPE).await;
    assert_eq!(written(&daemon), 0);
}

#[tokio::test]
async fn an_address_with_a_command_and_a_nonce_asks_however_it_is_reached() {
    let address = "/write?action=activate&id=5&_nonce=709cf14885";
    let (daemon, ada, page) = harmless(&format!("location = '{address}'")).await;
    daemon.deny(&ada, ada.click(&page.ref_of("Next")).await, "request").await;
    let typed = ada.call("browser_navigate", json!({"url": daemon.site.origin() + address})).await;
    assert_eq!(written(&daemon), 0);
    daemon.allow(&ada, typed, "request").await.ok();
    ada.call("browser_navigate", json!({"go": "reload"})).await;
    assert_eq!(written(&daemon), 1);
}

#[tokio::test]
async fn a_get_that_is_a_command_asks_without_a_nonce() {
    for script in ["fetch('/write?op=toggle&id=5')", "location = '/write?delete=5'"] {
        let (daemon, ada, page) = harmless(script).await;
        let pending = ada.click(&page.ref_of("Next")).await;
        assert_eq!(written(&daemon), 0, "{script}");
        daemon.allow(&ada, pending, "request").await.ok();
        assert_eq!(written(&daemon), 1, "{script}");
    }
}

#[tokio::test]
async fn a_command_that_only_fetches_its_confirmation_asks_once() {
    let question = "Delete it for good? <form method=post><button>Yes</button></form>";
    let fetches =
        "fetch('/things/5/delete').then(r => r.text()).then(html => { d.innerHTML = html; d.showModal() })";
    let html = format!(
        "<a href=/delete/5>Delete one</a> <a href=/things/5/delete>Delete that</a> <button onclick=\"{fetches}\">Delete</button><dialog id=d></dialog>"
    );
    for control in ["link \"Delete one\"", "link \"Delete that\"", "button \"Delete\""] {
        let (daemon, ada, page) = open(&html).await;
        ["/delete/5", "/things/5/delete"]
            .into_iter()
            .for_each(|path| drop(daemon.site.page_at(path, question)));
        let yes = daemon.allow(&ada, ada.click(&page.ref_of(control)).await, "action").await.ref_of("Yes");
        ada.click(&yes).await.ok();
        assert_eq!(
            daemon.site.requests().iter().filter(|seen| seen.method == "POST").count(),
            1,
            "{control}"
        );
    }
}

#[tokio::test]
async fn a_link_to_a_confirmation_goes_ahead_where_the_site_guards_its_writes() {
    let (daemon, ada, page) =
        open("<input type=hidden name=csrf_token><a href=/things/5/delete>Delete</a>").await;
    daemon.site.page_at("/things/5/delete", "Are you sure?");
    ada.click(&page.ref_of("Delete")).await.ok().shows("Are you sure?");
}

#[tokio::test]
async fn a_service_worker_runs_and_its_own_writes_are_held() {
    let (daemon, ada, _) = harmless("").await;
    let html = "<button onclick=\"navigator.serviceWorker.controller.postMessage('go')\">Next</button>
        <script>navigator.serviceWorker.oncontrollerchange = () => report('controlled');
        navigator.serviceWorker.register('/worker.js')</script>";
    let page = ada.goto(html).await;
    daemon.site.expect(&["controlled"]).await;
    ada.click(&page.ref_of("Next")).await;
    allow_late(&daemon).await;
}

/// Gives its address, and the messages that it has had.
async fn socket_server() -> (String, Arc<Mutex<Vec<String>>>) {
    let messages = Arc::new(Mutex::new(Vec::new()));
    let kept = messages.clone();
    let address = tabherd_tests::socket_server(move |text| kept.lock().unwrap().push(text.to_owned())).await;
    (address, messages)
}

#[tokio::test]
async fn socket_messages_are_held_in_order_while_heartbeats_pass() {
    let (address, messages) = socket_server().await;
    let (daemon, ada, page) = open(&format!(
        "<button onclick=\"line.send('first'); line.send('second')\">Next</button>
        <script>const line = new WebSocket('{address}'); setInterval(() => line.readyState == 1 && line.send('ping'), 50)</script>"
    ))
    .await;
    let count = || messages.lock().unwrap().len();
    let others = || messages.lock().unwrap().iter().filter(|it| *it != "ping").cloned().collect::<Vec<_>>();
    eventually("it is connected", async || count() > 0).await;
    daemon.deny(&ada, ada.click(&page.ref_of("Next")).await, "request").await;
    let pending = ada.click(&page.ref_of("Next")).await;
    let beats = count();
    eventually("heartbeats go on", async || count() > beats + 2).await;
    assert!(others().is_empty());
    daemon.allow(&ada, pending, "request").await.ok();
    eventually("both arrive", async || others() == ["first", "second"]).await;
}

#[tokio::test]
async fn a_binary_message_passes_after_a_search_only_if_nothing_waits_to_be_saved() {
    let (address, messages) = socket_server().await;
    let (daemon, ada, page) = open(&format!(
        "<input aria-label='Display name' aria-expanded=false><button onclick=\"line.send(new Uint8Array([49, 50]))\">Search</button>
        <script>const line = new WebSocket('{address}'); line.onopen = () => report('open')</script>"
    ))
    .await;
    daemon.site.expect(&["open"]).await;
    ada.click(&page.ref_of("Search")).await.ok();
    eventually("it arrives", async || messages.lock().unwrap().len() == 1).await;
    ada.fill(&page.ref_of("Display name"), "Nobody").await.ok();
    daemon.deny(&ada, ada.click(&page.ref_of("Search")).await, "request").await;
    assert_eq!(messages.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn the_socket_of_any_kind_of_worker_is_held() {
    let (address, messages) = socket_server().await;
    let (daemon, ada, _) = harmless("").await;
    // It takes `send` in its first statement, so the gate has to be there before that.
    let worker = format!(
        "const {{send}} = WebSocket.prototype, streams = typeof WebSocketStream, kind = location.search.slice(1);
        new BroadcastChannel(kind).onmessage = () => {{
            const line = new WebSocket('{address}'); line.onopen = () => send.call(line, `${{kind}} ${{streams}}`) }};
        fetch('/started?' + kind)"
    );
    daemon.site.route("/socket.js", move |_| {
        std::future::ready(([("content-type", "text/javascript")], worker.clone()))
    });
    daemon.site.route("/parent.js", async |_| {
        ([("content-type", "text/javascript")], "self.child = new Worker('/socket.js?nested')")
    });
    daemon.site.route("/started", async |_| "");
    let kinds = [
        ("dedicated", "new Worker('/socket.js?dedicated')"),
        ("module", "new Worker('/socket.js?module', {type: 'module'})"),
        ("nested", "new Worker('/parent.js')"),
        ("shared", "new SharedWorker('/socket.js?shared')"),
        ("service", "navigator.serviceWorker.register('/socket.js?service')"),
    ];
    // A socket that closes leaves an empty message.
    let arrived = || messages.lock().unwrap().iter().filter(|it| !it.is_empty()).cloned().collect::<Vec<_>>();
    let mut allowed = Vec::<String>::new();
    for (before, (kind, start)) in kinds.into_iter().enumerate() {
        let html = format!(
            "<button onclick=\"new BroadcastChannel('{kind}').postMessage('go')\">Next</button>
            <script>const worker = {start}</script>"
        );
        let page = ada.goto(&html).await;
        eventually("it runs", async || daemon.site.hits("/started").len() > before).await;
        ada.click(&page.ref_of("Next")).await;
        let gate = daemon.late_gate().await;
        assert_eq!(arrived(), allowed, "{kind}");
        daemon.cli(&["approvals", "allow", &gate]).await;
        allowed.push(format!("{kind} undefined"));
        eventually("it arrives", async || arrived() == allowed).await;
    }
}

#[tokio::test]
async fn a_data_channel_s_message_is_held_and_streams_that_cannot_be_are_absent() {
    let daemon =
        Daemon::with_settings(&[("browser.args", r#"["--allow-loopback-in-peer-connection"]"#)]).await;
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada.goto(
        "<button onclick=\"near.send('stock 0')\">Next</button><script>
        const [a, b] = [new RTCPeerConnection(), new RTCPeerConnection()], near = a.createDataChannel('sync');
        for (const [from, to] of [[a, b], [b, a]]) from.onicecandidate = ({candidate}) => candidate &&
            to.addIceCandidate({...candidate.toJSON(), candidate: candidate.candidate.replace(/\\S+\\.local/, '127.0.0.1')});
        b.ondatachannel = ({channel}) => channel.onmessage = event => report(event.data);
        near.onopen = () => report([typeof WebTransport, typeof WebSocketStream]);
        a.setLocalDescription().then(() => b.setRemoteDescription(a.localDescription))
            .then(() => b.setLocalDescription()).then(() => a.setRemoteDescription(b.localDescription))</script>",
    )
    .await;
    daemon.site.expect(&["undefined,undefined"]).await;
    let pending = ada.click(&page.ref_of("Next")).await;
    assert_eq!(daemon.site.reports().len(), 1);
    daemon.allow(&ada, pending, "request").await.ok();
    daemon.site.expect(&["undefined,undefined", "stock 0"]).await;
}

#[tokio::test]
async fn a_write_that_a_linked_page_makes_by_itself_asks_on_each_such_page() {
    let (daemon, ada, _) = harmless("").await;
    let links = "<a href=/visit?n=1>First</a> <a href=/visit?n=2>Second</a>";
    daemon.site.page_at("/visit", &format!("{links}<script>fetch('/write', {{method: 'POST'}})</script>"));
    let page = ada.goto(links).await;
    daemon.allow(&ada, ada.click(&page.ref_of("First")).await, "request").await.ok();
    daemon.deny(&ada, ada.click(&ada.snapshot().await.ref_of("Second")).await, "request").await;
    assert_eq!(written(&daemon), 1);
}

#[tokio::test]
async fn a_heartbeat_that_a_linked_page_starts_passes_whatever_it_reports() {
    let (daemon, ada, _) = harmless("").await;
    let html = "<button onclick='beat(1)'>Next</button><button onclick='beat(`away`)'>Away</button><button onclick=\"fetch('/ping/hosts/4', {method: 'POST'})\">Other</button>
        <script>const beat = busy => fetch('/ping/pages/4', {method: 'POST', body: 'busy=' + busy}); beat(0)</script>";
    let page = ada.goto(&format!("<a href={}>Open</a>", daemon.site.page(html))).await;
    let page = ada.click(&page.ref_of("Open")).await.ok();
    ada.click(&page.ref_of("Next")).await.ok();
    assert_eq!(daemon.site.hits("/ping/pages/4").len(), 2);
    ada.click(&page.ref_of("Other")).await.refused("approval_pending");
    ada.click(&page.ref_of("Away")).await.refused("approval_pending");
}

#[tokio::test]
async fn text_that_is_pasted_or_typed_in_pieces_makes_a_heartbeat_an_autosave() {
    let html = "<button onclick=\"navigator.clipboard.writeText('Dear all')\">Copy</button><input aria-label=Letter
        oninput=\"value.length > 3 && fetch('/write', {method: 'POST', body: 'action=heartbeat&text=' + encodeURI(value)})\">";
    let (daemon, ada, page) = open(html).await;
    ada.click(&page.ref_of("Copy")).await.ok();
    let pasted = ada.call("browser_press", json!({"ref": page.ref_of("Letter"), "key": "Control+v"})).await;
    daemon.deny(&ada, pasted, "request").await;
    let letter = ada.goto(html).await.ref_of("Letter");
    ada.call("browser_type", json!({"ref": letter, "text": "Hu"})).await.ok();
    daemon.deny(&ada, ada.call("browser_type", json!({"ref": letter, "text": "go"})).await, "request").await;
    assert_eq!(written(&daemon), 0);
}

#[tokio::test]
async fn a_yes_to_an_action_sends_the_autosave_of_the_text_that_it_showed() {
    let (daemon, ada, _) = harmless("").await;
    let asked = Arc::new(Notify::new());
    let told = asked.clone();
    daemon.site.route("/asked", move |_| told.clone().notified_owned());
    let html = "<form method=post action=/done><input name=title aria-label=Title><button>Publish</button></form><script>
        fetch('/asked').then(() => { fetch('/write', {method: 'PUT', body: document.forms[0].title.value}); report('tried') })</script>";
    let page = ada.goto(html).await;
    ada.fill(&page.ref_of("Title"), "Harvest").await.ok();
    let pending = ada.click(&page.ref_of("Publish")).await;
    asked.notify_one();
    daemon.site.expect(&["tried"]).await;
    assert_eq!(written(&daemon), 0);
    daemon.allow(&ada, pending, "action").await.ok();
    daemon.site.wait_for("/write").await;
}

#[tokio::test]
async fn a_request_for_a_form_s_preview_button_reads() {
    let form = |extra| {
        format!(
            "<form method=post action=/write><textarea aria-label=Reply name=text
                oninput=\"fetch('/write', {{method: 'POST', body: 'preview=1&{extra}text=' + value}})\"></textarea>
            <button name=preview>Preview changes</button><button name=keep>Save</button></form>"
        )
    };
    let (daemon, ada, page) = open(&form("")).await;
    ada.fill(&page.ref_of("Reply"), "Agreed").await.ok();
    ada.click(&page.ref_of("Preview")).await.ok();
    let previews = written(&daemon);
    assert!(previews >= 2);
    for html in [
        form("keep=1&"),
        form("").replace("preview=1", "preview=false"),
        form("").replace("action=/write", "action=/elsewhere"),
        form("").replace("<button name=preview>", "<input type=checkbox name=preview><button>"),
    ] {
        let page = ada.goto(&html).await;
        daemon.deny(&ada, ada.fill(&page.ref_of("Reply"), "Agreed").await, "request").await;
    }
    assert_eq!(written(&daemon), previews);
}

#[tokio::test]
async fn an_edit_link_may_fetch_its_form_by_post_while_nothing_is_changed() {
    let (daemon, ada, page) = open(
        "<input type=checkbox aria-label=Paid> <a href=/write onclick=\"fetch(href, {method: 'POST', body: 'row=4'}); return false\">Edit</a>",
    )
    .await;
    ada.click(&page.ref_of("Edit")).await.ok();
    ada.click(&page.ref_of("Paid")).await.ok();
    daemon.deny(&ada, ada.click(&page.ref_of("Edit")).await, "request").await;
    assert_eq!(written(&daemon), 1);
}

#[tokio::test]
async fn a_deletion_s_form_and_the_page_that_sends_it_again_ask_once() {
    let (daemon, ada, _) = harmless("").await;
    let form = |row, button| {
        format!("<form method=post action=/rows><input type=hidden name=row value={row}>{button}</form>")
    };
    for (row, asks_again) in [(7, false), (8, true)] {
        daemon.site.page_at(
            "/rows",
            &format!("<p>Delete this row?</p>{}", form(row, "<button name=sure value=yes>Yes</button>")),
        );
        let page = ada.goto(&form(7, "<button>Delete</button>")).await;
        let page = daemon.allow(&ada, ada.click(&page.ref_of("Delete")).await, "action").await.ok();
        let confirmed = ada.click(&page.ref_of("Yes")).await;
        if asks_again {
            confirmed.refused("approval_pending")
        } else {
            confirmed.ok()
        };
    }
    assert_eq!(daemon.site.hits("/rows").len(), 3);
}

#[tokio::test]
async fn the_audit_log_has_each_write_with_its_shape_and_what_allowed_it() {
    let (daemon, ada, page) = harmless("write('title=Private+words')").await;
    let pending = ada.click(&page.ref_of("Next")).await;
    let gate = pending.header("approval").to_owned();
    daemon.allow(&ada, pending, "request").await.ok();
    let log = daemon.cli(&["audit", "--json", "--what", "POST"]).await;
    let entry: serde_json::Value = serde_json::from_str(log.trim()).unwrap();
    assert_eq!(entry["subject"], format!("POST {}/write (title)", daemon.site.origin()));
    assert_eq!([&entry["event"], &entry["by"], &entry["approval"]], ["write", "approval", &gate]);
    assert!(!log.contains("Private"));
}

#[tokio::test]
async fn a_download_asks_only_on_a_site_that_is_not_granted() {
    let html = "<a download=plan.csv href='data:text/csv,a,b'>Plan</a>";
    let daemon = Daemon::with_settings(&[PUBLIC_NAMES]).await;
    let ada = daemon.agent("ada", GRANTED).await;
    let clicked = ada.click(&ada.goto(html).await.ref_of("Plan")).await.ok();
    ada.until_shown(clicked, "downloaded").await;

    daemon.site.page_at("/files", html);
    let link = format!("<a href={}/files>Files</a>", daemon.site.origin_named("files.example.com"));
    let plan = ada.click(&ada.goto(&link).await.ref_of("Files")).await.ref_of("Plan");
    ada.click(&plan).await;
    let gate = daemon.late_gate().await;
    assert_eq!(daemon.list("approvals").await[0]["kind"], "download");
    daemon.cli(&["approvals", "allow", &gate]).await;
    ada.call("approval_wait", json!({"approval": gate})).await.ok().shows("downloaded");
}
