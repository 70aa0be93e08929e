//! The patterns that grant sites. They match parsed origins, never text.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Host;

use crate::origin::{Origin, Resolved, is_well_formed, is_within};
use crate::text::excerpt;

/// A set of origins, as written after `--site` or `--test-site`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct SitePattern(Shape);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Shape {
    Origin(Origin),
    Host { host: Host, port: Option<u16> },
    Zone { name: String, port: Option<u16> },
    Loopback,
    Public,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SitePatternError {
    #[error(
        "\"{pattern}\" is not a site pattern: {reason}. Write an origin (https://app.example.com), a host \
         (example.com, web:3000), *.example.com, local or '*'"
    )]
    Malformed { pattern: String, reason: &'static str },
    #[error("\"{0}\" cannot be a test site: it covers sites of many owners, and nothing would ask there")]
    TooWideForTests(String),
}

impl SitePattern {
    pub fn matches(&self, origin: &Origin, resolved: Resolved) -> bool {
        let private = || resolved == Resolved::Private || origin.is_private();
        // Without a scheme, a pattern never opens a public host over plain http.
        let reaches = |port: Option<u16>| {
            if private() {
                port.is_none_or(|port| port == origin.port())
            } else {
                origin.is_https() && origin.port() == port.unwrap_or(443)
            }
        };
        match (&self.0, origin.host()) {
            (Shape::Origin(granted), _) => granted == origin,
            (Shape::Host { host, port }, actual) => {
                (host == actual || is_www(actual, host)) && reaches(*port)
            }
            (Shape::Zone { name, port }, Host::Domain(actual)) => is_within(actual, name) && reaches(*port),
            (Shape::Zone { .. }, _) => false,
            (Shape::Loopback, _) => origin.is_loopback(),
            (Shape::Public, _) => !private(),
        }
    }

    /// Whether it matches what `other` stands for, going by names alone.
    pub fn covers(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            _ if self == other => true,
            (Shape::Zone { .. } | Shape::Public, Shape::Zone { name, port }) => {
                self.covers(&Self(Shape::Host { host: Host::Domain(name.clone()), port: *port }))
            }
            _ => other.sample().is_some_and(|origin| self.matches(&origin, Resolved::Public)),
        }
    }

    /// The origin that it chiefly means. `None` if it names many hosts.
    pub fn sample(&self) -> Option<Origin> {
        match &self.0 {
            Shape::Origin(origin) => Some(origin.clone()),
            Shape::Host { .. } => Origin::of_address(&format!("https://{self}")),
            _ => None,
        }
    }

    pub fn is_loopback(&self) -> bool {
        match &self.0 {
            Shape::Zone { name, .. } => is_within(name, "localhost"),
            shape => *shape == Shape::Loopback || self.sample().is_some_and(|origin| origin.is_loopback()),
        }
    }

    /// Refuses a pattern that spans a public suffix, such as `*` or `*.com`.
    pub fn check_test_site(&self) -> Result<(), SitePatternError> {
        let too_wide = match &self.0 {
            Shape::Public => true,
            Shape::Zone { name, .. } => name != "home.arpa" && is_public_suffix(name),
            _ => false,
        };
        if too_wide { Err(SitePatternError::TooWideForTests(self.to_string())) } else { Ok(()) }
    }
}

/// Whether a name is the `www.` form of a host. A one-word host has none: anyone may own the domain `web`.
fn is_www(actual: &Host, granted: &Host) -> bool {
    matches!((actual, granted), (Host::Domain(actual), Host::Domain(granted))
        if granted.contains('.') && actual.strip_prefix("www.") == Some(granted))
}

/// Whether a zone is a public suffix. It asks about a subdomain, to find those listed only by a wildcard.
fn is_public_suffix(name: &str) -> bool {
    let child = format!("x.{}", name.trim_end_matches('.'));
    psl::suffix(child.as_bytes())
        .is_some_and(|found| found.is_known() && found.as_bytes().len() + 2 >= child.len())
}

fn parse(text: &str) -> Result<Shape, &'static str> {
    const STAR: &str = "a * stands alone or before the first dot, without a scheme";
    match text {
        "" => return Err("it is empty"),
        "*" => return Ok(Shape::Public),
        "local" => return Ok(Shape::Loopback),
        _ => {}
    }
    let (zone, rest) = text.strip_prefix("*.").map_or((false, text), |rest| (true, rest));
    if rest.contains('*') || zone && rest.contains("://") {
        return Err(STAR);
    }
    if rest.contains(|c: char| c.is_whitespace() || c == ',') {
        return Err("it holds a space or a comma; repeat the flag for each site");
    }
    if rest.contains("://") {
        return rest
            .parse()
            .map(Shape::Origin)
            .map_err(|_| "an origin is http or https, a host and a port only");
    }
    let rest = rest.strip_suffix('/').unwrap_or(rest);
    if rest.contains(['/', '?', '#', '@']) {
        return Err("a grant covers a whole site, so it has no path or user name");
    }
    let (host, port) = match rest.rsplit_once(':') {
        Some((host, port)) if !rest.ends_with(']') => {
            if host.contains(':') && !host.starts_with('[') {
                return Err("an IPv6 address goes in brackets");
            }
            let port = port.parse().ok().filter(|port| *port != 0);
            (host, Some(port.ok_or("the port is not a number from 1 to 65535")?))
        }
        _ => (rest, None),
    };
    match Host::parse(host).map_err(|_| "the host is not valid")? {
        Host::Domain(name) if !is_well_formed(&name) => Err("the host is not valid"),
        Host::Domain(name) if zone => Ok(Shape::Zone { name, port }),
        Host::Domain(name) if name == "local" && port.is_none() => Ok(Shape::Loopback),
        _ if zone => Err("an IP address has no subdomains"),
        host => Ok(Shape::Host { host, port }),
    }
}

impl FromStr for SitePattern {
    type Err = SitePatternError;

    fn from_str(text: &str) -> Result<Self, SitePatternError> {
        parse(text)
            .map(Self)
            .map_err(|reason| SitePatternError::Malformed { pattern: excerpt(text, 200), reason })
    }
}

crate::as_text!(SitePattern);

impl fmt::Display for SitePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = match &self.0 {
            Shape::Origin(origin) => return origin.fmt(f),
            Shape::Loopback => return f.write_str("local"),
            Shape::Public => return f.write_str("*"),
            Shape::Host { host, port } => write!(f, "{host}").map(|()| port)?,
            Shape::Zone { name, port } => write!(f, "*.{name}").map(|()| port)?,
        };
        port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn matches(pattern: &str, address: &str, resolved: Resolved) -> bool {
        let pattern: SitePattern = pattern.parse().unwrap();
        Origin::of_address(address).is_some_and(|origin| pattern.matches(&origin, resolved))
    }

    #[test]
    fn each_shape_matches_what_it_says() {
        for (pattern, inside, outside) in [
            ("https://a.example:8443", "https://a.example:8443/x", "https://a.example http://a.example:8443"),
            ("A.example", "https://a.example https://www.a.example", "http://a.example https://b.a.example"),
            ("a.example", "https://a.example:443", "https://a.example:444 https://a.example."),
            ("a.example:8443", "https://a.example:8443", "https://a.example http://a.example:8443"),
            ("web", "http://web https://web:3000", "https://www.web http://web.example"),
            ("web:3000", "http://web:3000 https://web:3000", "http://web"),
            ("[::1]:80", "http://[0::1]", "http://127.0.0.1"),
            ("10.0.0.5", "http://10.0.0.5:81", "http://10.0.0.50"),
            (
                "*.a.example",
                "https://a.example https://c.b.a.example",
                "https://ba.example http://b.a.example",
            ),
            ("local", "http://localhost:1 https://[::1] http://a.localhost", "http://10.0.0.1 http://local"),
            ("*", "https://a.example http://b.example:81", "http://localhost http://web https://10.0.0.1"),
            ("bücher.example", "https://xn--bcher-kva.example", "https://bucher.example"),
        ] {
            for (addresses, expected) in [(inside, true), (outside, false)] {
                for address in addresses.split(' ') {
                    assert_eq!(matches(pattern, address, Resolved::Public), expected, "{pattern} {address}");
                }
            }
        }
    }

    #[test]
    fn a_name_that_resolves_to_a_private_address_is_private() {
        assert!(!matches("*", "https://wiki.corp.example", Resolved::Private));
        assert!(!matches("local", "https://wiki.corp.example", Resolved::Private));
        assert!(matches("wiki.corp.example", "http://wiki.corp.example:8080", Resolved::Private));
    }

    #[test]
    fn a_bad_pattern_is_told_why() {
        for (pattern, reason) in [
            ("", "empty"),
            ("a.*.example", "a * stands"),
            ("https://*.example.com", "a * stands"),
            ("a.example,b.example", "repeat the flag"),
            ("example.com/admin", "no path"),
            ("https://example.com/admin", "a port only"),
            ("ftp://example.com", "http or https"),
            ("web:99999", "65535"),
            ("::1", "brackets"),
            (".example.com", "not valid"),
            ("*.10.0.0.1", "no subdomains"),
        ] {
            let error = pattern.parse::<SitePattern>().unwrap_err().to_string();
            assert!(error.contains(reason), "{pattern}: {error}");
        }
    }

    #[test]
    fn a_test_site_has_one_owner() {
        let usable = |pattern: &str| pattern.parse::<SitePattern>().unwrap().check_test_site().is_ok();
        for pattern in ["*", "*.com", "*.com.", "*.co.uk", "*.github.io"] {
            assert!(!usable(pattern), "{pattern}");
        }
        for pattern in ["local", "*.example.com", "*.test", "*.localhost", "ada.github.io"] {
            assert!(usable(pattern), "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_parses_reads_back_the_same(text in r"(https?://|\*\.)?[a-cA.:/@é0-9\[\]-]{0,12}|\PC{0,12}") {
            if let Ok(pattern) = text.parse::<SitePattern>() {
                prop_assert_eq!(pattern.to_string().parse(), Ok(pattern));
            }
        }

        #[test]
        fn lookalikes_never_match(host in "[a-v]{1,8}\\.example", other in "[a-v]{1,8}") {
            for pattern in [host.clone(), format!("*.{host}"), format!("https://{host}")] {
                prop_assert!(matches(&pattern, &format!("https://{host}/{other}"), Resolved::Public), "{}", pattern);
                for address in [
                    format!("https://{other}{host}"),
                    format!("https://{host}.{other}.test"),
                    format!("https://{host}@{other}.test"),
                    format!("https://{other}.test/{host}"),
                    format!("https://{other}.test\\@{host}"),
                    format!("https://{other}.test#.{host}"),
                ] {
                    prop_assert!(!matches(&pattern, &address, Resolved::Public), "{} {}", pattern, address);
                }
            }
        }

        #[test]
        fn a_star_never_covers_a_private_address(net in prop::sample::select(vec![10u8, 127]), rest: [u8; 3]) {
            let address = std::net::Ipv4Addr::new(net, rest[0], rest[1], rest[2]);
            for host in [address.to_string(), address.to_bits().to_string(), format!("[{}]", address.to_ipv6_mapped())] {
                prop_assert!(!matches("*", &format!("https://{host}"), Resolved::Public), "{}", host);
            }
        }
    }
}
