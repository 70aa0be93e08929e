//! The operator's HTTP API, for where the command line is too slow or would start a daemon.

use reqwest::{Client, Method, RequestBuilder};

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
