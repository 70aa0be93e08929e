//! The docs' orchestrator in Python, on the official MCP package.

use tabherd_tests::ExampleShop;

use super::*;

/// The Python that `scripts/test` installs the package for.
const VENV: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../.venv/bin");

#[tokio::test]
async fn the_python_orchestrator_gets_typed_results_and_progress() {
    let model = Model::start(|_, last| {
        let name = last.text.lines().next().unwrap().rsplit(' ').next().unwrap();
        let price = last.text.split_once("starts here").unwrap().1.split_once(name).and_then(|(_, rest)| {
            rest.split_once('€')?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
        });
        match price {
            Some(price) => finish_with(json!({"name": name, "euros": price})),
            None => Move::call("finish", json!({"success": false, "summary": "It is not sold here"})),
        }
    })
    .await;
    let (daemon, shop) = (model.daemon().await, ExampleShop::start().await);
    let mut shell = daemon.shell();
    shell.args([
        "-c",
        r#"PATH="$0:$PATH" python3 orchestrator.py "$@""#,
        VENV,
        &shop.url,
        "Mug",
        "Teapot",
        "Kettle",
    ]);
    let ended = shell.current_dir(ExampleShop::FOLDER).output().await.unwrap();
    let (printed, progress) =
        (String::from_utf8_lossy(&ended.stdout), String::from_utf8_lossy(&ended.stderr));
    assert_eq!(printed, "Mug: 12.00 EUR\nTeapot: 30.00 EUR\nKettle: failed\n", "{progress}");
    assert_eq!(progress.matches("step 0. Open").count(), 3, "{progress}");
}
