//! Files that go to a page, and files that come from one.

use std::fs;
use std::path::Path;

use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, LOCAL, Reply, eventually};

const PICKER: &str = r#"<input type=file aria-label=Attachment onchange="files[0].text().then(text => report(`${files[0].name}: ${text}`))">"#;

async fn upload(agent: &Agent, field: &str, path: impl AsRef<Path>) -> Reply {
    agent.call("browser_upload", json!({"ref": field, "path": path.as_ref()})).await
}

#[tokio::test]
async fn an_upload_comes_from_inside_a_granted_folder_and_asks_outside_test_sites() {
    let daemon = Daemon::start().await;
    let (folder, outside) = (daemon.scratch().join("shared"), daemon.scratch().join("outside.txt"));
    fs::create_dir(&folder).unwrap();
    for file in [&folder.join("my cv.txt"), &folder.join(".env"), &outside] {
        fs::write(file, "hello").unwrap();
    }
    std::os::unix::fs::symlink(&outside, folder.join("link.txt")).unwrap();
    let granted = ["--folder", folder.to_str().unwrap()];

    let tester = daemon.agent("tester", &[LOCAL, &granted].concat()).await;
    let field = tester.goto(PICKER).await.ref_of("Attachment");
    for name in [".env", "link.txt", "../outside.txt"] {
        upload(&tester, &field, folder.join(name)).await.refused("not_allowed");
    }
    upload(&tester, &field, folder.join("my cv.txt")).await.ok();
    daemon.site.expect(&["my cv.txt: hello"]).await;

    let ada = daemon.agent("ada", &[GRANTED, &granted].concat()).await;
    let field = ada.goto(PICKER).await.ref_of("Attachment");
    daemon.deny(&ada, upload(&ada, &field, folder.join("my cv.txt")).await, "upload").await;
    daemon.allow(&ada, upload(&ada, &field, folder.join("my cv.txt")).await, "upload").await.ok();
    daemon.site.expect(&["my cv.txt: hello"; 2]).await;
}

/// Follows a link to an attachment, and gives the note about it.
async fn download(agent: &Agent, attributes: &str) -> String {
    let disposition = [("content-disposition", r#"attachment; filename="../../.report.csv""#)];
    agent.site.route("/export", move |_| std::future::ready((disposition, "a,b")));
    let link = agent.goto(&format!("<a href=/export {attributes}>Figures</a>")).await.ref_of("Figures");
    let mut reply = agent.click(&link).await.ok();
    let note = |reply: &Reply| {
        reply.headers("note").into_iter().find(|note| note.contains("download")).map(str::to_owned)
    };
    eventually("there is a note", async || {
        if note(&reply).is_none() {
            reply = agent.snapshot().await.shows("Figures");
        }
        note(&reply).is_some()
    })
    .await;
    note(&reply).unwrap()
}

#[tokio::test]
async fn a_test_site_s_download_goes_to_the_thread_s_outputs_and_only_it_may_upload_that() {
    let daemon = Daemon::start().await;
    let (ada, bob) = (daemon.agent("ada", LOCAL).await, daemon.agent("bob", LOCAL).await);
    for attributes in ["", "target=_blank"] {
        let note = download(&ada, attributes).await;
        let file = Path::new(note.strip_prefix("downloaded ").expect(&note));
        assert!(
            file.canonicalize().unwrap().starts_with(daemon.home().canonicalize().unwrap().join("outputs"))
        );
        assert_eq!(fs::read_to_string(file).unwrap(), "a,b");
        upload(&ada, &ada.goto(PICKER).await.ref_of("Attachment"), file).await.ok();
        upload(&bob, &bob.goto(PICKER).await.ref_of("Attachment"), file).await.refused("not_allowed");
    }
}

#[tokio::test]
async fn a_button_under_a_transparent_file_field_takes_an_upload() {
    let daemon = Daemon::start().await;
    let file = daemon.scratch().join("cv.txt");
    fs::write(&file, "hello").unwrap();
    let ada = daemon.agent("ada", &[LOCAL, &["--folder", daemon.scratch().to_str().unwrap()]].concat()).await;
    let page =
        "<div style=position:relative><button>Browse</button><input type=file onchange=report(files[0].name)
      style=position:absolute;inset:0;opacity:0;height:40px></div>";
    upload(&ada, &ada.goto(page).await.ref_of("Browse"), &file).await.ok();
    daemon.site.expect(&["cv.txt"]).await;
}
