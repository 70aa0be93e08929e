//! A panic cannot be caused from outside the process, so it is tested here, with a real browser.

use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tabherd_config::{Grants, Scrubber};
use tabherd_protocol::api::threads::NewThread;
use tabherd_providers::browser::Reading;
use tabherd_providers::store::LocalStore;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;
use crate::framework::{Handle, Managed};
use crate::system::ActorSystem;
use crate::thread::{FindTab, Thread, Which};
use crate::{Call, Services};

const SETTINGS: &str = r#"
browser.args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
filters.lists = []"#;

struct Panic;

impl Message for Panic {
    type Result = ();
}

macro_rules! can_panic {
    ($($actor:ty),*) => {$(
        impl Handler<Panic> for $actor {
            type Result = ();

            fn handle(&mut self, _: Panic, _: &mut Context<Self>) {
                panic!("as ordered");
            }
        }
    )*};
}

can_panic!(
    Tab,
    Thread,
    crate::profile::Profile,
    crate::environment::Environment,
    crate::supervisor::Supervisor
);

async fn panic_in<A: Managed + Handler<Panic>>(actor: &Handle<A>) {
    actor.send(Panic).await.unwrap_err();
    while actor.restarts() == 0 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Sets a cookie on the first visit, and says on later ones whether it came back.
async fn site() -> url::Url {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(async move {
        let mut cookie = "set-cookie: visitor=1\r\n";
        while let Ok((mut client, _)) = listener.accept().await {
            let mut request = [0; 4096];
            if client.read(&mut request).await.is_ok_and(|length| length > 0) {
                let known = String::from_utf8_lossy(&request).contains("visitor=1");
                let head =
                    format!("HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n{}", std::mem::take(&mut cookie));
                drop(client.write_all(format!("{head}\r\n<h1>Known: {known}</h1>").as_bytes()).await);
            }
        }
    });
    url
}

async fn look(thread: Handle<Thread>, steps: impl IntoIterator<Item = Step>) -> (TabRef, String) {
    let tab = thread.send(FindTab(Which::CurrentOrFirst)).await.unwrap().unwrap();
    let (show, call) = (Show::Read(Reading::Tree(None)), Call::new("look", Default::default()));
    let outcome = tab
        .execute(TabRequest {
            steps: steps.into_iter().collect(),
            show,
            include_image: None,
            call,
            side_effects: Default::default(),
        })
        .await
        .unwrap();
    assert!(outcome.error.is_none(), "{outcome:?}");
    (tab, outcome.view.unwrap().text)
}

#[test]
fn the_tab_and_its_sign_in_outlast_a_panic_in_any_actor() {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("settings.toml"), SETTINGS).unwrap();
    // With a key in place, none goes into the system's key store.
    std::fs::write(home.path().join("seal.key"), "5e".repeat(32)).unwrap();
    actix::System::new().block_on(async {
        let store = Arc::new(LocalStore::open(&home.path().join("state")).unwrap());
        let services =
            Services::new(home.path().into(), ([127, 0, 0, 1], 0).into(), store, Scrubber::default());
        let herd = ActorSystem::start(services).await.unwrap();
        let grants = Grants { test_sites: vec!["local".parse().unwrap()], ..Grants::default() };
        let (caller, _) =
            herd.create_thread(NewThread { grants, ..NewThread::default() }, None).await.unwrap();
        let thread = || herd.services.thread_actors.get(caller.id);
        let (mut tab, page) = look(thread(), [Step::Navigate(site().await)]).await;
        assert!(page.contains("Known: false"), "{page}");

        for victim in ["tab", "profile", "thread", "environment", "supervisor"] {
            match victim {
                "tab" => panic_in(&tab.actor).await,
                "profile" => panic_in(&tab.profile.actor).await,
                "thread" => panic_in(&thread()).await,
                "environment" => panic_in(&tab.profile.environment).await,
                _ => {
                    panic_in(&herd.supervisor).await;
                    // Its answer comes after it has started the threads again.
                    herd.create_thread(NewThread::default(), None).await.unwrap();
                }
            }
            let (again, page) = look(thread(), []).await;
            assert!(
                again.id == tab.id && page.contains("Known: true"),
                "after a panic in the {victim}: {page}"
            );
            tab = again;
        }
        herd.root.stop().await;
    });
}
