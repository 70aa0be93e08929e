//! A web site on loopback that serves what a test gives it and records what it is asked.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::extract::ws::WebSocketUpgrade;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::{comes_true, eventually};

const REPORTS: &str = "/report";
const CUES: &str = "/cue";

/// A page's `report(text)` tells the test what really happened in it. It is a synchronous GET, so
/// it has arrived before the page goes on, and no gate takes it for a write.
///
/// Its `onCue(then)` runs `then` once the test calls [`Site::cue`]. It waits by loading a picture, which no reply
/// waits for once the page has loaded.
const PRELUDE: &str = "<!doctype html><meta charset=utf-8><link rel=icon href=data:,><script>
function report(text) {
  const request = new XMLHttpRequest();
  request.open('GET', '/report?' + new URLSearchParams({text}), false);
  request.send();
}
function onCue(then) {
  Object.assign(new Image(), {onerror: () => then(), src: '/cue?' + Date.now()});
}</script>";

/// One request that reached the site.
#[derive(Debug, Clone)]
pub struct Seen {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl Seen {
    /// Empty if it has none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

type Route = Arc<dyn Fn(Seen) -> BoxFuture<'static, Response> + Send + Sync>;

#[derive(Default)]
struct Shared {
    routes: Mutex<HashMap<String, Route>>,
    seen: Mutex<Vec<Seen>>,
    cue: Notify,
}

/// It is served until the test's runtime ends.
#[derive(Clone)]
pub struct Site {
    port: u16,
    shared: Arc<Shared>,
}

impl Site {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(serve).with_state(site.shared.clone()))
                .into_future(),
        );
        site
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The same pages, on what a browser takes for another site.
    pub fn other_origin(&self) -> String {
        format!("http://localhost:{}", self.port)
    }

    /// The same pages under a name that [`crate::PUBLIC_NAMES`] covers.
    pub fn origin_named(&self, host: &str) -> String {
        format!("http://{host}:{}", self.port)
    }

    /// A whole document with `html` in it, for a route to answer with.
    pub fn html(html: &str) -> Html<String> {
        Html(format!("{PRELUDE}{html}"))
    }

    /// Serves `html` under a new path, and gives its address.
    pub fn page(&self, html: &str) -> String {
        let path = format!("/page{}", self.shared.routes.lock().len() + 1);
        self.page_at(&path, html)
    }

    pub fn page_at(&self, path: &str, html: &str) -> String {
        let page = Self::html(html);
        self.route(path, move |_| std::future::ready(page.clone()))
    }

    /// Answers `path` in any way at all, and gives its address.
    pub fn route<F>(&self, path: &str, answer: impl Fn(Seen) -> F + Send + Sync + 'static) -> String
    where
        F: Future<Output: IntoResponse> + Send + 'static,
    {
        let route: Route = Arc::new(move |seen| answer(seen).map(IntoResponse::into_response).boxed());
        self.shared.routes.lock().insert(path.to_owned(), route);
        format!("{}{path}", self.origin())
    }

    /// Takes requests for `path` and never answers them.
    pub fn hanging(&self, path: &str) -> String {
        self.route(path, |_| std::future::pending::<()>())
    }

    /// Ends a page's `onCue`: the one that waits, or else the next.
    pub fn cue(&self) {
        self.shared.cue.notify_one();
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.shared.seen.lock().clone()
    }

    pub fn hits(&self, path: &str) -> Vec<Seen> {
        self.requests().into_iter().filter(|seen| seen.uri.path() == path).collect()
    }

    pub async fn wait_for(&self, path: &str) {
        eventually(&format!("a request for {path}"), async || !self.hits(path).is_empty()).await;
    }

    pub fn reports(&self) -> Vec<String> {
        let text = |seen: Seen| {
            url::form_urlencoded::parse(seen.uri.query().unwrap().as_bytes()).map(|(_, text)| text).collect()
        };
        self.hits(REPORTS).into_iter().map(text).collect()
    }

    /// Waits for that many reports, which must be these and no others.
    pub async fn expect(&self, reports: &[&str]) {
        comes_true(async || self.reports().len() >= reports.len()).await;
        assert_eq!(self.reports(), reports, "what the pages reported");
    }
}

/// Serves a WebSocket that hands each text to `on_message`, and gives its address.
pub async fn socket_server(on_message: impl Fn(&str) + Clone + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("ws://{}", listener.local_addr().unwrap());
    let upgrade = async move |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async move |mut socket| {
            while let Some(Ok(message)) = socket.recv().await {
                on_message(message.to_text().unwrap());
            }
        })
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(upgrade)).into_future());
    address
}

/// A file of one of the `devDependencies`, such as an editor.
fn package_file(path: &str) -> Response {
    let kind = if path.ends_with(".css") { "text/css" } else { "text/javascript; charset=utf-8" };
    match std::fs::read(format!("{}/..{path}", env!("CARGO_MANIFEST_DIR"))) {
        Ok(bytes) => ([("content-type", kind)], bytes).into_response(),
        Err(_) => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let seen = Seen { method, uri, headers, body: String::from_utf8_lossy(&body).into_owned() };
    shared.seen.lock().push(seen.clone());
    let route = shared.routes.lock().get(seen.uri.path()).cloned();
    match route {
        Some(route) => route(seen).await,
        None if seen.uri.path() == REPORTS => StatusCode::NO_CONTENT.into_response(),
        None if seen.uri.path() == CUES => {
            shared.cue.notified().await;
            StatusCode::NO_CONTENT.into_response()
        }
        None if seen.uri.path().starts_with("/node_modules/") => package_file(seen.uri.path()),
        None => (StatusCode::NOT_FOUND, Site::html("<h1>Not found</h1>")).into_response(),
    }
}
