//! A `Set-Cookie` header, for when the browser dies before its cookies have been read.

use std::time::SystemTime;

use tabherd_config::Origin;

use super::state::Cookie;

pub struct SetCookie {
    pub(crate) origin: Origin,
    pub(crate) header: String,
}

impl SetCookie {
    /// Updates or removes the cookie that it replaced. It adds none: only the browser knows which it takes.
    pub fn apply_to(&self, cookies: &mut Vec<Cookie>) {
        let mut pairs = self.header.split(';').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let Some((name, value)) = pairs.next() else { return };
        let attribute = |name: &str| {
            pairs.clone().rfind(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|it| it.1.trim())
        };
        let host = self.origin.host().to_string();
        let domain = attribute("domain").map_or(host.clone(), |it| it.trim_start_matches('.').to_lowercase());
        if host != domain && !host.ends_with(&format!(".{domain}")) {
            return;
        }
        let has_expired = match attribute("max-age").and_then(|age| age.parse::<i64>().ok()) {
            Some(age) => age <= 0,
            None => attribute("expires")
                .and_then(|date| httpdate::parse_http_date(&date.replace('-', " ")).ok())
                .is_some_and(|date| date < SystemTime::now()),
        };
        cookies.retain_mut(|cookie| {
            let is_replaced = cookie.name == name.trim()
                && cookie.domain.trim_start_matches('.') == domain
                && attribute("path").is_none_or(|path| path == cookie.path)
                && cookie.partition_key.is_some() == attribute("partitioned").is_some();
            if is_replaced {
                value.trim().clone_into(&mut cookie.value);
            }
            !(is_replaced && has_expired)
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_cookie_that_it_names_is_replaced() {
        for (origin, header, left) in [
            ("https://example.com", "user=bob; HttpOnly; Path=/", Some("bob")),
            ("https://id.example.com", "user=b=b; Domain=.Example.com", Some("b=b")),
            ("https://example.com", "user=; Max-Age=0", None),
            ("https://example.com", "user=ada; expires=Thu, 01-Jan-1970 00:00:01 GMT", None),
            ("https://example.com", "user=bob; Path=/admin", Some("ada")),
            ("https://example.com", "other=bob", Some("ada")),
            ("https://id.example.com", "user=bob", Some("ada")),
            ("https://notexample.com", "user=bob; Domain=example.com", Some("ada")),
        ] {
            let stored = json!([{"name": "user", "value": "ada", "domain": ".example.com"}]);
            let mut cookies: Vec<Cookie> = serde_json::from_value(stored).unwrap();
            SetCookie { origin: origin.parse().unwrap(), header: header.to_owned() }.apply_to(&mut cookies);
            assert_eq!(cookies.first().map(|cookie| &*cookie.value), left, "{header}");
        }
    }
}
