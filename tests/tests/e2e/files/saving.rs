use std::fs;
use std::path::PathBuf;

use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED};

use super::{PASSWORD, downloads, on_both_browsers, read_file};

async fn save(agent: &Agent, format: &str) -> PathBuf {
    let reply = agent.call("browser_save", json!({"as": format})).await.ok();
    reply.header("note").strip_prefix("saved ").expect(&reply.text).into()
}

#[tokio::test]
async fn a_page_is_saved_without_its_secrets() {
    for daemon in on_both_browsers().await {
        daemon.save_login(&daemon.site.origin(), PASSWORD, &[]).await;
        let ada = daemon.agent("ada", GRANTED).await;
        ada.goto("<title>Order 1/2</title><h1>Plums</h1>").await;
        let pdf = save(&ada, "pdf").await;
        assert!(pdf.ends_with("Order_1_2.pdf"), "{pdf:?}");
        read_file(&ada, pdf).await.shows("Plums");
        assert!(fs::read(save(&ada, "png").await).unwrap().starts_with(b"\x89PNG"));

        ada.goto(&format!("<h1>Plums</h1><p>Yours is {PASSWORD}</p><input name=password value=gooseberry>"))
            .await;
        assert!(fs::read_to_string(save(&ada, "markdown").await).unwrap().contains("Yours is [secret]"));
        let pdf = save(&ada, "pdf").await;
        read_file(&ada, &pdf).await.shows("Plums").lacks("gooseberry");
        // Reading would redact it again, so the file itself is looked at.
        let mut parser = daemon.command(&["pdf-text"]);
        let text = parser.stdin(fs::File::open(pdf).unwrap()).output().await.unwrap().stdout;
        assert!(String::from_utf8_lossy(&text).contains("[secret]"));

        ada.goto("Yours is correct <b>hörse</b> 42").await;
        ada.call("browser_save", json!({"as": "pdf"})).await.refused("unsupported").shows("markdown");
    }
}

#[tokio::test]
async fn print_gives_what_the_page_showed_at_that_moment() {
    const PAGE: &str = r#"<style>@media print { .screen { display: none } }</style><p class=screen>Menu</p><p id=view></p>
      <button onclick="view.textContent = 'Receipt ' + 1; print(); view.textContent = ''">Print</button>
      <button onclick="const frame = document.body.appendChild(document.createElement('iframe'));
        frame.contentDocument.write('Receipt ' + 2); frame.contentDocument.close(); frame.contentWindow.print(); frame.remove()">Print</button>
      <button onclick="const popup = window.open(); popup.document.write('Receipt ' + 3); popup.document.close();
        popup.print(); popup.close()">Print</button>"#;
    for daemon in on_both_browsers().await {
        let ada = daemon.agent("ada", GRANTED).await;
        for (at, button) in ada.goto(PAGE).await.refs_of("Print").iter().enumerate() {
            let files = downloads(&ada, ada.click(button).await, 1).await;
            read_file(&ada, &files[0]).await.shows(&format!("Receipt {}", at + 1)).lacks("Menu");
        }
    }
}

#[tokio::test]
async fn a_password_that_has_left_its_field_is_not_printed() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    for shown in ["Yours is gooseberry", "<textarea>gooseberry</textarea>", "<input value=my-gooseberry>"] {
        let page = ada.goto(&format!("<h1>Plums</h1>{shown}<input type=password id=word value=gooseberry><button onclick=word.remove()>Hide</button>")).await;
        ada.click(&page.ref_of("Hide")).await.ok();
        read_file(&ada, save(&ada, "pdf").await).await.shows("Plums").lacks("gooseberry");
    }
}

#[tokio::test]
async fn a_page_that_prints_in_a_loop_gives_one_pdf() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada.goto("<button onclick=\"this.dataset.filler = 'x'.repeat(2e5); for (let n = 0; n < 5; n++) print()\">Print</button>").await;
    let reply = ada.click(&page.ref_of("Print")).await.shows("only that one is kept");
    read_file(&ada, &downloads(&ada, reply, 1).await[0]).await.shows("Print");
    assert_eq!(ada.snapshot().await.headers("note"), [] as [&str; 0]);
}
