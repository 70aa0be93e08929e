use std::fs;

use axum::http::StatusCode;
use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, LOCAL, Tester, eventually};

use super::{PASSWORD, download, downloads, on_both_browsers, read_file, small_pdf};

const WAYS: &str = r#"<script>
  const link = (href, download) => Object.assign(document.createElement('a'), {href, download}).click();
  const blob = () => URL.createObjectURL(new Blob(['a,b']));
  async function pick() {
    const stream = await (await showSaveFilePicker({suggestedName: 'picked.csv'})).createWritable();
    await stream.write('x,b and more');
    await stream.write({type: 'write', position: 0, data: new Blob(['a'])});
    await stream.truncate(3);
    await stream.close();
  }</script>
  <button onclick="link(blob(), 'blob.csv')">Way</button>
  <a href="data:text/csv,a,b" download=data.csv>Way</a>
  <button onclick="window.open('/sheet')">Way</button>
  <a href=/sheet target=_blank>Way</a>
  <button onclick="window.open('/starting')">Way</button>
  <a href=/sheet target=inner>Way</a><iframe name=inner hidden></iframe>
  <form action=/sheet target=_blank><button>Way</button></form>
  <button onclick="location = 'data:text/csv,a,b'">Way</button>
  <button onclick="const popup = window.open(); setTimeout(() => popup.location = '/sheet', 100)">Way</button>
  <button onclick="pick()">Way</button>
  <button onclick="for (let n = 0; n < 12; n++) link(blob(), n + '.csv')">All</button>"#;

#[tokio::test]
async fn every_way_of_making_a_download_gives_a_file_unasked_on_a_granted_site() {
    for daemon in on_both_browsers().await {
        let site = &daemon.site;
        site.route("/sheet", async |_| ([("content-disposition", "attachment; filename=sheet.csv")], "a,b"));
        site.page_at("/starting", "Starting<script>onload = () => location = '/sheet'</script>");
        let ada = daemon.agent("ada", GRANTED).await;
        let page = ada.goto(WAYS).await;
        let ways = page.refs_of("\"Way\"").into_iter().map(|way| (way, 1));
        for (way, count) in ways.chain([(page.ref_of("All"), 12)]) {
            for file in downloads(&ada, ada.click(&way).await.lacks("not a web page"), count).await {
                assert_eq!(fs::read_to_string(file).unwrap(), "a,b", "{way}");
            }
        }
        read_file(&ada, "picked.csv").await.shows("a,b");
    }
}

#[tokio::test]
async fn a_download_that_fails_is_told() {
    let agent = Tester::start().await;
    let link = agent.goto("<a href=/missing download=list.csv>Fetch</a>").await.ref_of("Fetch");
    agent.until_shown(agent.click(&link).await, "failed: the server refused it").await;
}

async fn saves_the_original(agent: &Agent) {
    let files = downloads(agent, agent.call("browser_save", json!({"as": "pdf"})).await, 1).await;
    assert_eq!(fs::read_to_string(&files[0]).unwrap(), small_pdf("Quince 88"));
}

#[tokio::test]
async fn a_form_s_download_in_a_new_window_comes_after_its_yes() {
    for daemon in on_both_browsers().await {
        daemon.site.route("/make", async |_| ([("content-disposition", "attachment")], "a,b"));
        let ada = daemon.agent("ada", GRANTED).await;
        let page = ada.goto("<form method=post action=/make target=_blank hidden></form><button onclick=document.forms[0].submit()>Next</button>").await;
        ada.click(&page.ref_of("Next")).await.shows("whose form is held").lacks("was not sent");
        let pending = ada.call("browser_snapshot", json!({"tab": "t2"})).await;
        let files = downloads(&ada, daemon.allow(&ada, pending, "request").await, 1).await;
        assert_eq!(fs::read_to_string(&files[0]).unwrap(), "a,b");
    }
}

#[tokio::test]
async fn a_pdf_is_read_and_saved_wherever_a_page_shows_it() {
    for daemon in on_both_browsers().await {
        daemon.site.route("/bill", async |_| ([("content-type", "application/pdf")], small_pdf("Quince 88")));
        let ada = daemon.agent("ada", GRANTED).await;
        let with_blob = |statement| {
            format!(
                "<button onclick=\"fetch('/bill').then(r => r.blob()).then(b => {{
                   const address = window.URL.createObjectURL(b); {statement} }})\">View</button><p id=out>"
            )
        };
        for markup in [
            "<embed src=/bill type=application/pdf>",
            "<object data=/bill type=application/pdf>No viewer</object>",
            "<embed src=/bill>",
        ] {
            ada.with_frames(ada.goto(markup), &["Quince 88"]).await;
            saves_the_original(&ada).await;
        }
        ada.navigate(&(daemon.site.origin() + "/bill")).await.shows("Quince 88");
        saves_the_original(&ada).await;
        for tag in ["iframe", "embed type=application/pdf"] {
            let page =
                ada.goto(&with_blob(format!("out.innerHTML = `<${{'{tag}'}} src=${{address}}>`"))).await;
            ada.with_frames(ada.click(&page.ref_of("View")), &["Quince 88"]).await;
            ada.call("browser_read", json!({})).await.shows("Quince 88");
            ada.call("browser_find", json!({"text": "quince"})).await.shows("Quince 88");
            saves_the_original(&ada).await;
        }
        let page = ada.goto(&with_blob("window.open(address)".to_owned())).await;
        let files = downloads(&ada, ada.click(&page.ref_of("View")).await, 1).await;
        read_file(&ada, &files[0]).await.shows("Quince 88");
    }
}

#[tokio::test]
async fn a_download_in_another_encoding_loses_its_secret_and_nothing_else() {
    let daemon = Daemon::start().await;
    daemon.save_login(&daemon.site.origin(), PASSWORD, &[]).await;
    let ada = daemon.agent("ada", LOCAL).await;
    let latin: fn(&str) -> Vec<u8> = |text| text.chars().map(|c| c as u8).collect();
    let wide: fn(&str) -> Vec<u8> =
        |text| [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for encode in [latin, wide] {
        let file = download(&ada, "users.csv", encode(&format!("Zoë\t{PASSWORD}\r\nRené\t7\r\n"))).await;
        assert_eq!(fs::read(&file).unwrap(), encode("Zoë\t[secret]\r\nRené\t7\r\n"));
        read_file(&ada, file).await.shows("<page>\nZoë\t[secret]\nRené\t7\n</page>");
    }
}

#[tokio::test]
async fn what_a_page_gives_a_person_reaches_the_agent_only_on_a_yes() {
    const PAGE: &str =
        "<p role=alert id=spot></p><a id=link download=codes.txt href=data:,plum-4711></a><script>
        onload = () => onCue(function give() {
          spot.textContent = 'Code plum-4711'; alert('plum-4711'); link.click();
          setTimeout(() => { spot.textContent = ''; setTimeout(report, 500, 'gone') }, 700);
          onCue(give);
        })</script>";
    let ada = Tester::start().await;
    let give = async |reports: &[&str], kept: &str| {
        ada.site.cue();
        ada.site.expect(reports).await;
        let kept = ada.daemon.home().join("outputs/th0").join(kept);
        eventually("the operator has the file", async || kept.exists()).await;
        kept
    };
    let page = ada.goto(PAGE).await;
    ada.daemon.cli(&["tabs", "take-over", page.header("tab")]).await;
    let kept = give(&["gone"], "codes.txt").await;
    ada.daemon.cli(&["tabs", "resume", page.header("tab")]).await;
    ada.snapshot().await.ok().lacks("plum").lacks("codes.txt");
    read_file(&ada, "codes.txt").await.refused("not_found");
    read_file(&ada, kept).await.refused("not_allowed");

    let hand_off = ada.call("browser_handoff", json!({"reason": "Fetch the file"})).await;
    give(&["gone", "gone"], "codes-2.txt").await;
    let asked = ada.daemon.allow(&ada, hand_off, "handoff").await.lacks("plum");
    let files = downloads(&ada, ada.daemon.allow(&ada, asked, "download").await.lacks("plum"), 1).await;
    read_file(&ada, &files[0]).await.shows("plum-4711");
}

#[tokio::test]
async fn what_a_person_asked_for_is_theirs_though_it_is_answered_after_the_hand_back() {
    const PAGE: &str = "<a id=link download href=/moved></a><a href=data:,mine download=own.txt>Own</a><script>
        const save = blob => Object.assign(document.createElement('a'), {href: URL.createObjectURL(blob), download: 'made.txt'}).click();
        const get = address => fetch(address).then(it => it.text());
        onload = () => onCue(() => {
          console.log('plum-said');
          Promise.all(['/missing?plum-sought', '/broken?plum-late'].map(get)).then(() => report('answered'));
          link.click(); fetch('/slow?made').then(it => it.blob()).then(save);
        })</script>";
    let ada = Tester::start().await;
    let (answer, answered) = tokio::sync::watch::channel(false);
    for (path, status, header) in [
        ("/slow", StatusCode::OK, ("content-disposition", "attachment; filename=codes.txt")),
        ("/moved", StatusCode::FOUND, ("location", "/slow")),
        ("/broken", StatusCode::FOUND, ("location", "/missing?plum-moved")),
    ] {
        let answered = answered.clone();
        ada.site.route(path, move |_| {
            let mut answered = answered.clone();
            async move {
                answered.wait_for(|is_so| *is_so).await.map(|_| (status, [header], "plum-4711")).unwrap()
            }
        });
    }
    let page = ada.goto(PAGE).await;
    ada.daemon.cli(&["tabs", "take-over", page.header("tab")]).await;
    ada.site.cue();
    for path in ["/missing", "/slow", "/moved", "/broken"] {
        ada.site.wait_for(path).await;
    }
    ada.daemon.cli(&["tabs", "resume", page.header("tab")]).await;
    ada.press("Shift").await.ok();
    answer.send_replace(true);
    ada.site.expect(&["answered"]).await;
    for name in ["codes.txt", "made.txt"] {
        eventually("the operator has the file", async || {
            ada.daemon.home().join("outputs/th0").join(name).exists()
        })
        .await;
        read_file(&ada, name).await.refused("not_found");
    }
    for arguments in [json!({}), json!({"requests": true})] {
        ada.call("browser_logs", arguments).await.ok().lacks("plum").lacks(".txt");
    }
    downloads(&ada, ada.click(&page.ref_of("Own")).await, 1).await;
}

#[tokio::test]
async fn a_popup_that_brings_only_a_download_leaves_no_tab() {
    for daemon in on_both_browsers().await {
        daemon.site.route("/sheet", async |_| ([("content-disposition", "attachment")], "a,b"));
        let ada = daemon.agent("ada", LOCAL).await;
        let late = "const popup = window.open(); setTimeout(() => popup.location = '/sheet', 1200)";
        let page = ada.goto(&format!("<button onclick=\"{late}\">Export</button>")).await;
        downloads(&ada, ada.click(&page.ref_of("Export")).await, 1).await;
        let has_closed = async || !ada.call("browser_tabs", json!({})).await.text.contains("about:blank");
        eventually("the popup has closed", has_closed).await;
    }
}
