//! The first steps of the manual, typed into a shell as they are written.

use std::process::Stdio;

use tabherd_tests::{Daemon, ExampleShop};
use tokio::io::AsyncWriteExt;

const PAGE: &str = include_str!("../../../docs/getting-started.md");

#[tokio::test]
async fn getting_started_goes_as_it_says() {
    let (daemon, shop) = (Daemon::start().await, ExampleShop::start().await);
    let walk = PAGE.split("\n## ").find(|section| section.starts_with("Be the agent")).unwrap();
    let (typed, shown): (Vec<&str>, Vec<&str>) =
        walk.split("```").skip(1).step_by(2).partition(|block| block.starts_with("sh\n"));
    // The shop is on a free port here.
    let lines = typed.iter().flat_map(|block| block.lines().skip(1)).filter(|line| !line.contains("shop.py"));
    let script: String = lines.map(|line| line.replace("http://127.0.0.1:8765", &shop.url) + "\n").collect();

    let mut shell = daemon.shell().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    shell.stdin.take().unwrap().write_all(script.as_bytes()).await.unwrap();
    let ended = shell.wait_with_output().await.unwrap();
    let printed = String::from_utf8(ended.stdout).unwrap();
    let mut rest = printed.lines();
    for line in shown.iter().flat_map(|block| block.trim().lines()) {
        assert!(rest.any(|printed| printed == line), "{line:?} is not in its place in:\n{printed}");
    }
    assert!(ended.status.success() && rest.any(|line| line.contains("allowed")), "{printed}");
}
