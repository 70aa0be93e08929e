//! Which scenarios `tabherd farm` runs again or leaves out, its merged reports, and the HTML report in a browser.

use std::fs;

use serde_json::{Value, json};
use tabherd_tests::{Daemon, LOCAL, eventually};

use crate::farm::{ended, farm, run, written};

const SUITE: &str = r#"timeout = "200ms"
    scenario = [
      { name = "Ant", url = "/ant", expect = "Up" },
      { name = "Bee", url = "/bee", expect = "Up" },
      { name = "Cat", url = "/cat", expect = "Up" },
    ]"#;

fn set_pages(daemon: &Daemon, texts: [&str; 3]) {
    ["/ant", "/bee", "/cat"].iter().zip(texts).for_each(|(path, text)| drop(daemon.site.page_at(path, text)));
}

#[tokio::test]
async fn a_run_stops_at_a_failure_and_the_next_takes_up_what_has_not_passed() {
    let daemon = Daemon::start().await;
    set_pages(&daemon, ["Up", "Down", "Up"]);
    ended(&farm(&daemon, SUITE, &["--last-failed"]).await, 2, "have not been run here");
    let stopped = farm(&daemon, SUITE, &["--fail-fast", "--jobs", "1"]).await;
    ended(&stopped, 1, "1 failed, 1 passed, 1 skipped");
    assert!(daemon.site.hits("/cat").is_empty());

    ended(&farm(&daemon, SUITE, &["--last-failed", "--name", "Cat"]).await, 0, "\n1 passed");
    ended(&farm(&daemon, SUITE, &["--last-failed"]).await, 1, "\n1 failed in");
    set_pages(&daemon, ["Up"; 3]);
    ended(&farm(&daemon, SUITE, &["--last-failed"]).await, 0, "passed  Bee");
    ended(&farm(&daemon, SUITE, &["--last-failed"]).await, 0, "No scenario failed");
    assert_eq!(["/ant", "/bee", "/cat"].map(|path| daemon.site.hits(path).len()), [1, 3, 1]);
}

#[tokio::test]
async fn shards_merge_into_a_pass_only_if_each_scenario_passed_once() {
    let daemon = Daemon::start().await;
    let shard = async |flags: &[&str], file: &str| {
        farm(&daemon, SUITE, &[flags, &["--results", file]].concat()).await
    };
    let merge =
        async |files: &[&str]| run(&daemon, &[&["--junit", "all.xml", "--merge"], files].concat()).await;
    set_pages(&daemon, ["Up", "Down", "Up"]);
    ended(&shard(&["--shard", "1/2"], "1.json").await, 0, "2 passed");
    ended(&shard(&["--shard", "2/2"], "2.json").await, 1, "1 failed");

    ended(&merge(&["2.json", "1.json"]).await, 1, "1 failed, 2 passed");
    assert!(written(&daemon, "all.xml").contains(r#"tests="3""#));
    assert_eq!(written(&daemon, "farm-report.html").matches("src=\"data:image/jpeg;base64,").count(), 1);
    let listed: Vec<Value> =
        serde_json::from_str(&merge(&["2.json", "1.json", "--json"]).await.stdout).unwrap();
    let statuses: Vec<_> = listed.iter().map(|it| json!([it["name"], it["status"]])).collect();
    assert_eq!(json!(statuses), json!([["Ant", "passed"], ["Bee", "failed"], ["Cat", "passed"]]));

    ended(&merge(&["1.json"]).await, 1, "no results of shard 2/2");
    assert!(written(&daemon, "all.xml").contains(r#"errors="1""#));
    assert!(written(&daemon, "farm-report.html").contains("1 of 3 scenarios did not run"));
    ended(&merge(&["1.json", "./1.json"]).await, 2, "are both shard 1/2");
    assert_eq!(written(&daemon, "all.xml"), "");
    ended(&merge(&["1.json", "--report", "1.json"]).await, 1, "is being merged");
    ended(&shard(&["--shard", "2/2", "--name", "Ant"], "other.json").await, 0, "no scenarios");
    ended(&merge(&["1.json", "other.json"]).await, 2, "not shards of one run");
    let (edited, flags) = (SUITE.replace("Up", "Down"), ["--shard", "2/2", "--results", "stale.json"]);
    farm(&daemon, &edited.replace("/bee", "/ant"), &flags).await;
    ended(&merge(&["1.json", "stale.json"]).await, 2, "different versions");
    fs::write(daemon.scratch().join("cut.json"), &written(&daemon, "2.json")[..200]).unwrap();
    ended(&merge(&["1.json", "cut.json"]).await, 2, "cut.json is not a whole file");

    set_pages(&daemon, ["Up"; 3]);
    ended(&shard(&["--shard", "2/2"], "2.json").await, 0, "1 passed");
    ended(&merge(&["1.json", "2.json"]).await, 0, "3 passed");
    fs::copy(daemon.scratch().join("2.json"), daemon.scratch().join("old.json")).unwrap();
    assert!(!shard(&["--shard", "2/2", "--name", "Dog"], "old.json").await.stderr.is_empty());
    ended(&merge(&["1.json", "old.json"]).await, 2, "old.json is not a whole file");

    daemon.site.hanging("/bee");
    let mut killed = daemon.command(&["farm", "shop.toml", "--shard", "2/2", "--results", "2.json"]);
    let mut killed = killed.current_dir(daemon.scratch()).spawn().unwrap();
    eventually("the shard is under way", async || daemon.site.hits("/bee").len() == 3).await;
    killed.kill().await.unwrap();
    ended(&merge(&["1.json", "2.json"]).await, 1, "1 of 3 scenarios did not run");
}

#[tokio::test]
async fn the_report_shows_a_failure_s_requests_and_can_be_searched() {
    let daemon = Daemon::start().await;
    set_pages(
        &daemon,
        [
            "Up",
            "<script>const x = new XMLHttpRequest(); x.open('GET', '/stock', false); x.send(); console.error('<\\/script><h1>Forged')</script>",
            "Up",
        ],
    );
    ended(&farm(&daemon, SUITE, &[]).await, 1, "1 failed");
    let reader = daemon.agent("reader", LOCAL).await;
    let report = reader.goto(&written(&daemon, "farm-report.html")).await;
    let report = report.shows("/stock 404 (xhr)").shows("</script><h1>Forged");
    let search = report.ref_of("searchbox");
    reader.fill(&search, "STOCK failed").await.ok();
    reader.snapshot().await.shows("1 of 3 match").shows("failed Bee").lacks("Ant");
    reader.fill(&search, "cat").await.ok();
    reader.snapshot().await.shows("Cat").lacks("Bee");
}

#[tokio::test]
async fn a_failure_s_picture_goes_to_its_element_and_marks_it() {
    let daemon = Daemon::start().await;
    daemon
        .site
        .page_at("/", "<p style=height:3000px>Top<p style='margin:40px'>Total: <b data-testid=sum>-5</b>");
    let text = "timeout = '200ms'\nexpect = { element = { test_id = 'sum' }, texts = '5' }";
    ended(&farm(&daemon, text, &[]).await, 1, "1 failed");
    let reader = daemon.agent("reader", &["--test-site", "local", "--can", "browser,script"]).await;
    reader.goto(&written(&daemon, "farm-report.html")).await.shows("element marked");
    let has_ring = "(async (picture) => {
        await picture.decode();
        const pen = new OffscreenCanvas(picture.naturalWidth, picture.naturalHeight).getContext('2d');
        pen.drawImage(picture, 0, 0);
        const pixels = pen.getImageData(0, 0, pen.canvas.width, pen.canvas.height).data;
        return pixels.filter((red, at) => at % 4 == 0 && red > 180 && pixels[at + 1] < 60).length > 100;
    })(document.images[0])";
    reader.call("browser_evaluate", json!({"script": has_ring})).await.shows("\ntrue\n");
}
