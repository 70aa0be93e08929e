use std::fs;
use std::path::Path;

use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, LOCAL, Reply};

use super::{download, on_both_browsers};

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

#[tokio::test]
async fn a_download_goes_to_the_thread_s_outputs_and_only_it_may_upload_that() {
    let daemon = Daemon::start().await;
    let (ada, bob) = (daemon.agent("ada", LOCAL).await, daemon.agent("bob", LOCAL).await);
    let file = download(&ada, r#""../../.report.csv""#, "a,b".into()).await;
    assert!(file.canonicalize().unwrap().starts_with(daemon.home().canonicalize().unwrap().join("outputs")));
    for (at, path) in [&*file, file.file_name().unwrap().as_ref()].into_iter().enumerate() {
        upload(&ada, &ada.goto(PICKER).await.ref_of("Attachment"), path).await.ok();
        daemon.site.expect(&["report.csv: a,b"; 2][..=at]).await;
        assert!(upload(&bob, &bob.goto(PICKER).await.ref_of("Attachment"), path).await.is_error);
    }
    daemon.site.expect(&["report.csv: a,b"; 2]).await;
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

/// Grants a folder that holds `trip`, with two files, a dot file and a link, and `flat`, with two files.
async fn with_folders(daemon: &Daemon, grants: &[&str]) -> Agent {
    let shared = daemon.scratch().join("shared");
    for file in ["trip/a.txt", "trip/day/b.txt", "trip/day/.key", "flat/c.txt", "flat/d.txt"]
        .map(|it| shared.join(it))
    {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "x").unwrap();
    }
    std::os::unix::fs::symlink(daemon.settings_file(), shared.join("trip/link.txt")).unwrap();
    daemon.agent("ada", &[grants, &["--folder", shared.to_str().unwrap()]].concat()).await
}

#[tokio::test]
async fn a_folder_arrives_without_its_dot_files_and_links_or_not_at_all() {
    const PAGE: &str = r#"<script>const tell = field => report([...field.files].map(it => it.webkitRelativePath || it.name).sort());
      async function walk(folder) { const names = [];
        for await (const [name, entry] of folder) names.push(entry.kind == 'file' ? name + '=' + await (await entry.getFile()).text() : name + '/' + await walk(entry));
        return names.sort() }</script>
      <input type=file webkitdirectory aria-label=Album onchange=tell(this)><input type=file multiple aria-label=Photos onchange=tell(this)>
      <button onclick="showDirectoryPicker().then(walk).then(report)">Project</button>
      <button onclick="showOpenFilePicker({multiple: true}).then(all => report(all.map(it => it.name)))">Some</button>"#;
    for daemon in on_both_browsers().await {
        let ada = with_folders(&daemon, LOCAL).await;
        let page = ada.goto(PAGE).await;
        upload(&ada, &page.ref_of("Album"), "trip/a.txt")
            .await
            .refused("invalid_argument")
            .shows("one folder");
        upload(&ada, &page.ref_of("Photos"), "trip").await.refused("invalid_argument").shows("subfolders");
        let arrivals = ["trip/a.txt,trip/day/b.txt", "c.txt,d.txt", "c.txt,a.txt", "a.txt=x,day/b.txt=x"];
        upload(&ada, &page.ref_of("Album"), "trip").await.shows("left out: 2");
        daemon.site.expect(&arrivals[..1]).await;
        upload(&ada, &page.ref_of("Photos"), "flat").await.shows("loose files");
        daemon.site.expect(&arrivals[..2]).await;
        ada.call(
            "browser_upload",
            json!({"ref": page.ref_of("Some"), "paths": ["flat/c.txt", "trip/a.txt"]}),
        )
        .await
        .ok();
        daemon.site.expect(&arrivals[..3]).await;
        upload(&ada, &page.ref_of("Project"), "trip").await.ok();
        daemon.site.expect(&arrivals).await;
    }
}

#[tokio::test]
async fn a_drop_asks_like_any_upload_and_fails_if_nothing_takes_it() {
    const PAGE: &str = r#"<script>const names = entry => entry.isFile ? entry.fullPath
        : new Promise(done => entry.createReader().readEntries(done)).then(all => Promise.all(all.map(names))).then(all => all.sort());
      document.ondragover = document.ondrop = () => false</script>
      <p style=padding:40px;cursor:pointer onclick="report('clicked')" ondrop="Promise.all([...event.dataTransfer.items].map(it => names(it.webkitGetAsEntry()))).then(report)">Inbox</p>
      <p style=padding:40px>Imprint</p>"#;
    for daemon in on_both_browsers().await {
        let ada = with_folders(&daemon, GRANTED).await;
        ada.goto(PAGE).await;
        let give = async |text: &str| {
            let zone = ada.call("browser_find", json!({"text": text})).await.ref_of(text);
            ada.call("browser_upload", json!({"ref": zone, "paths": ["trip", "flat/c.txt"]})).await
        };
        daemon.deny(&ada, give("Inbox").await, "upload").await;
        daemon.allow(&ada, give("Imprint").await, "upload").await.refused("invalid_argument");
        let pending = give("Inbox").await;
        fs::write(daemon.scratch().join("shared/trip/late.txt"), "x").unwrap();
        daemon.allow(&ada, pending, "upload").await.refused("stale_ref");
        daemon.allow(&ada, give("Inbox").await, "upload").await.shows("took the drop");
        daemon.site.expect(&["/trip/a.txt,/trip/day/b.txt,/trip/late.txt,/c.txt"]).await;
    }
}
