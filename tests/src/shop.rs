//! A shop that keeps books: it knows who is signed in, and every order that reached it.

use std::collections::HashMap;

use axum::http::Method;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect};

use crate::{Agent, Reply, Seen, Site};

/// It shows a name only if the session cookie and local storage both hold it.
const COUNTER: &str = r#"<h1 id=who></h1><p>After order AFTER.</p>
<form method=post><label>Number <input name=number oninput="form.action = '/shop?after=' + value"></label>
<button>Place order</button></form>
<button onclick="tally.textContent = `Counted ${++count}.`">Count</button><p id=tally></p>
<script>
let count = 0;
who.textContent = localStorage.customer === 'CUSTOMER' ? 'Welcome, CUSTOMER.' : 'Signed out';
</script>"#;

#[derive(Clone)]
pub struct Shop(Site);

fn customer(seen: &Seen) -> &str {
    seen.header("cookie").strip_prefix("customer=").unwrap_or("nobody")
}

fn last_value(text: &str) -> &str {
    text.rsplit('=').next().unwrap_or_default()
}

impl Shop {
    pub fn on(site: &Site) -> Self {
        Self::with_script(site, "")
    }

    /// Its page keeps asking for a picture, which shows where it is open.
    pub fn with_pulse(site: &Site) -> Self {
        Self::with_script(
            site,
            "<script>setInterval(() => new Image().src = '/pulse?' + Math.random(), 700)</script>",
        )
    }

    fn with_script(site: &Site, script: &'static str) -> Self {
        site.route("/sign-in", async |seen| {
            let name = last_value(seen.uri.query().unwrap());
            let page = format!(
                "<script>localStorage.customer = '{name}'; location.replace('/shop?after=0')</script>"
            );
            ([(SET_COOKIE, format!("customer={name}; HttpOnly"))], Site::html(&page))
        });
        site.route("/shop", move |seen| async move {
            let after = last_value(seen.uri.query().unwrap_or("0"));
            // Every other order is answered by the page itself, which a reload would send again.
            if seen.method == Method::POST && after.ends_with(['1', '3', '5', '7', '9']) {
                return Redirect::to(&seen.uri.to_string()).into_response();
            }
            Site::html(&(COUNTER.replace("CUSTOMER", customer(&seen)).replace("AFTER", after) + script))
                .into_response()
        });
        Self(site.clone())
    }

    pub fn welcome(name: &str) -> String {
        format!("Welcome, {name}.")
    }

    pub async fn sign_in(&self, agent: &Agent, name: &str) -> Reply {
        agent
            .navigate(&format!("{}/sign-in?name={name}", self.0.origin()))
            .await
            .ok()
            .shows(&Self::welcome(name))
    }

    pub fn url(&self) -> String {
        format!("{}/shop", self.0.origin())
    }

    /// How often each customer's order of each number arrived.
    pub fn orders(&self) -> HashMap<(String, String), usize> {
        let mut orders = HashMap::new();
        for seen in self.0.hits("/shop").iter().filter(|seen| seen.method == Method::POST) {
            *orders.entry((customer(seen).to_owned(), last_value(&seen.body).to_owned())).or_default() += 1;
        }
        orders
    }
}
