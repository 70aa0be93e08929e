use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

const LIST: &str = "! A comment\n||ads.example^$third-party\n@@||ads.example/needed.js\n/track$xmlhttprequest\n\
                    news.example###consent\n##.cookie-bar\nshop.example#@#.cookie-bar\nnews.example##a{color:red}\n";
const PAGE: &str = "https://news.example/";

/// Serves `body` on loopback, and hangs up on callers while it is `None`.
async fn serve(body: &'static str) -> (String, Arc<Mutex<Option<&'static str>>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}/list.txt", listener.local_addr().unwrap());
    let body = Arc::new(Mutex::new(Some(body)));
    let served = body.clone();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            assert_ne!(socket.read(&mut [0; 4096]).await.unwrap(), 0);
            let Some(body) = *served.lock() else { continue };
            let response = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            socket.write_all(response.as_bytes()).await.unwrap();
        }
    });
    (address, body)
}

fn using(lists: &[&str]) -> Settings {
    let mut settings = Settings::default();
    settings.filters.lists = lists.iter().map(|list| list.parse().unwrap()).collect();
    settings
}

async fn woken(folder: &tempfile::TempDir, settings: &Settings) -> Filters {
    let filters = Filters::new(folder.path().join("filters"));
    filters.wake(settings);
    filters.settled().await;
    filters
}

fn blocks_ads(filters: &Filters) -> bool {
    filters.blocks("https://ads.example/a.js", PAGE, "Script")
}

#[tokio::test]
async fn a_list_blocks_and_hides_only_while_woken_and_named() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine.txt");
    std::fs::write(&file, LIST).unwrap();
    let settings = using(&[file.to_str().unwrap()]);
    let asleep = Filters::new(folder.path().join("filters"));
    assert!(!blocks_ads(&asleep) && asleep.status(&settings)[0].state == ListState::Unused);

    let filters = woken(&folder, &settings).await;
    assert!(blocks_ads(&filters) && filters.blocks("https://news.example/track", PAGE, "Fetch"));
    assert!(!filters.blocks("https://ads.example/needed.js", PAGE, "Script"));
    assert!(!filters.blocks("https://news.example/track", PAGE, "Image"));
    assert_eq!(filters.hiding_css(PAGE), "#consent{display:none!important}\n");
    let classes = ["cookie-bar".to_owned(), "menu".to_owned()];
    assert_eq!(filters.hiding_css_for_names(PAGE, &classes, &[]), ".cookie-bar{display:none!important}\n");
    assert_eq!(filters.hiding_css_for_names("https://shop.example/", &classes, &[]), "");

    filters.wake(&using(&[]));
    assert!(!filters.is_active());
}

#[tokio::test]
async fn a_download_is_used_only_if_its_hash_matches_and_then_from_disk() {
    let (folder, (address, body)) = (tempfile::tempdir().unwrap(), serve("||other.example^").await);
    let settings = using(&[&format!("{address}#sha256={:x}", Sha256::digest(LIST))]);
    let filters = woken(&folder, &settings).await;
    let status = filters.status(&settings).remove(0);
    assert!(status.state == ListState::Failed && status.problem.unwrap().contains("SHA-256"));
    assert!(!filters.is_active());

    *body.lock() = Some(LIST);
    assert!(blocks_ads(&woken(&folder, &settings).await));
    *body.lock() = None;
    assert!(blocks_ads(&woken(&folder, &settings).await));
}

#[tokio::test]
async fn an_update_takes_the_current_list_or_keeps_the_last() {
    let (folder, (address, body)) = (tempfile::tempdir().unwrap(), serve("||other.example^").await);
    let settings = using(&[&address, folder.path().join("missing.txt").to_str().unwrap()]);
    let filters = woken(&folder, &settings).await;
    assert!(filters.is_active() && !blocks_ads(&filters));
    for (served, problem) in [(Some(LIST), false), (Some("<html>Sign in to the Wi-Fi"), true), (None, true)] {
        *body.lock() = served;
        let lists = filters.update(&settings).await;
        assert_eq!(
            (lists[0].state, lists[0].rules, lists[0].problem.is_some()),
            (ListState::Ready, 7, problem)
        );
        assert!(blocks_ads(&filters) && lists[1].state == ListState::Failed);
    }
}
