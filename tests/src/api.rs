//! The HTTP APIs: the operator's, for where the command line is too slow or would start a daemon, and a thread's.

use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

use crate::{Daemon, http_client};

#[derive(Clone)]
pub struct Api {
    client: Client,
    url: String,
    key: String,
}

impl Api {
    pub fn of(daemon: &Daemon) -> Self {
        let key = std::fs::read_to_string(daemon.home().join("operator.key")).unwrap();
        Self { client: http_client(), url: daemon.url(), key: key.trim().to_owned() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}/api{path}", self.url)).bearer_auth(&self.key)
    }
}

/// A daemon's HTTP server, with a thread's token.
pub struct ThreadApi {
    url: String,
    token: String,
}

impl ThreadApi {
    pub fn of(daemon: &Daemon, token: &str) -> Self {
        Self { url: daemon.url(), token: token.to_owned() }
    }

    /// `line` is a method and a path, such as `GET /v1/runs/r1`.
    pub fn request(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        http_client().request(method.parse().unwrap(), format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    /// Gives the status and the body.
    pub async fn send(&self, line: &str, body: impl ToString) -> (u16, String) {
        let response = self.request(line).body(body.to_string()).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    pub async fn json(&self, line: &str, body: impl ToString) -> Value {
        let (status, answer) = self.send(line, body).await;
        assert_eq!(status, 200, "{line}: {answer}");
        serde_json::from_str(&answer).unwrap()
    }
}
