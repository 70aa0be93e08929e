//! Where a document lives: scheme, host and port, parsed once so that nothing compares address text.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::text::excerpt;

/// An http(s) origin. A trailing dot stays part of the host, as it does in browsers.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Origin {
    host: Host,
    port: u16,
    https: bool,
}

/// What a name look-up said about a host.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Resolved {
    /// Also a name that has no address, or that was not looked up.
    #[default]
    Public,
    /// One of its addresses is private or loopback, or the look-up timed out.
    Private,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("\"{0}\" is not an origin: write a scheme and a host, such as https://app.example.com")]
pub struct OriginError(String);

impl Origin {
    /// The origin of an http(s) address, or of a `blob:` address that such a page made.
    pub fn of(url: &Url) -> Option<Self> {
        match url.origin() {
            url::Origin::Tuple(scheme, host, port) if matches!(scheme.as_str(), "http" | "https") => {
                Some(Self { host, port, https: scheme == "https" })
            }
            _ => None,
        }
    }

    /// As [`Origin::of`], for an address that is still text.
    pub fn of_address(address: &str) -> Option<Self> {
        Self::of(&Url::parse(address).ok()?)
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn is_https(&self) -> bool {
        self.https
    }

    /// Whether the host, as written, is this machine.
    pub fn is_loopback(&self) -> bool {
        match &self.host {
            Host::Domain(name) => is_within(name.trim_end_matches('.'), "localhost"),
            Host::Ipv4(address) => is_loopback_address((*address).into()),
            Host::Ipv6(address) => is_loopback_address((*address).into()),
        }
    }

    /// Whether the host, as written, is off the public internet. Loopback counts.
    pub fn is_private(&self) -> bool {
        match &self.host {
            Host::Domain(name) => is_private_name(name),
            Host::Ipv4(address) => is_private_address((*address).into()),
            Host::Ipv6(address) => is_private_address((*address).into()),
        }
    }

    /// The host's name, when only a look-up can tell whether it is private.
    pub fn name_to_resolve(&self) -> Option<&str> {
        match &self.host {
            Host::Domain(name) if !is_private_name(name) => Some(name),
            _ => None,
        }
    }

    /// Refuses a host that no page has. An address may hold such a one, as in `https://*.example.com`.
    pub fn check_host(&self) -> Result<(), String> {
        match &self.host {
            Host::Domain(name) if !is_well_formed(name) => Err(format!(
                "No page can be at {self}. Name one site in full, such as https://app.example.com."
            )),
            _ => Ok(()),
        }
    }

    /// Whether the two can share cookies: one registrable domain, whatever the scheme and port.
    pub fn same_site(&self, other: &Self) -> bool {
        match (&self.host, &other.host) {
            (Host::Domain(ours), Host::Domain(theirs)) => registrable(ours) == registrable(theirs),
            (ours, theirs) => ours == theirs,
        }
    }

    /// The site as a browser has it: the scheme, and the registrable domain or the IP address.
    pub fn schemeful_site(&self) -> Self {
        let host = match &self.host {
            Host::Domain(name) => Host::Domain(registrable(name).to_owned()),
            address => address.clone(),
        };
        Self { host, port: if self.https { 443 } else { 80 }, https: self.https }
    }

    /// Names the site: the registrable domain or the IP address, and the port unless it is the usual one.
    pub(crate) fn site(&self) -> String {
        let host = match &self.host {
            Host::Domain(name) => registrable(name).to_owned(),
            address => address.to_string(),
        };
        if self.has_default_port() { host } else { format!("{host}:{}", self.port) }
    }

    pub(crate) fn has_default_port(&self) -> bool {
        self.port == if self.https { 443 } else { 80 }
    }
}

/// Whether an address is off the public internet: loopback, private, link-local, shared or reserved.
pub fn is_private_address(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            let [a, b, c, _] = address.octets();
            address.is_private()
                || address.is_loopback()
                || address.is_link_local()
                || matches!((a, b, c), (0 | 224.., _, _) | (100, 64..128, _) | (192, 0, 0) | (198, 18..20, _))
        }
        IpAddr::V6(address) => match embedded_v4(address) {
            Some(inner) => is_private_address(inner.into()),
            // Only 2000::/3 is handed out for the public internet.
            None => address.segments()[0] & 0xe000 != 0x2000,
        },
    }
}

/// Connecting to the unspecified address reaches this machine too.
fn is_loopback_address(address: IpAddr) -> bool {
    let address = address.to_canonical();
    address.is_loopback() || address.is_unspecified()
}

/// The IPv4 address behind a mapped, NAT64 or 6to4 address.
fn embedded_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low))),
        _ => None,
    }
}

pub(crate) fn is_well_formed(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    name.strip_suffix('.')
        .unwrap_or(name)
        .split('.')
        .all(|label| !label.is_empty() && label.bytes().all(is_plain))
}

fn is_private_name(name: &str) -> bool {
    let name = name.trim_end_matches('.');
    !name.contains('.')
        || ["localhost", "local", "internal", "home.arpa"].iter().any(|zone| is_within(name, zone))
}

/// Whether `name` is `zone` or one of its subdomains.
pub(crate) fn is_within(name: &str, zone: &str) -> bool {
    name.strip_suffix(zone).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn registrable(name: &str) -> &str {
    let name = name.trim_end_matches('.');
    psl::domain_str(name).unwrap_or(name)
}

impl FromStr for Origin {
    type Err = OriginError;

    /// Takes an origin alone: a path or a user name would promise a precision that it does not have.
    fn from_str(text: &str) -> Result<Self, OriginError> {
        Url::parse(text)
            .ok()
            .filter(|url| url.path() == "/" && url.query().is_none() && url.fragment().is_none())
            .filter(|url| url.username().is_empty() && url.password().is_none())
            .and_then(|url| Self::of(&url))
            .ok_or_else(|| OriginError(excerpt(text, 200)))
    }
}

crate::as_text!(Origin);

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.https { "https" } else { "http" }, self.host)?;
        if self.has_default_port() { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(host: &str) -> Origin {
        format!("http://{host}").parse().unwrap()
    }

    #[test]
    fn hosts_are_classed_in_every_spelling() {
        let loopback = "localhost LOCALHOST. a.b.localhost 127.0.0.1 127.9 0x7f000001 2130706433 0.0.0.0 [::1] [::] \
                        [::ffff:127.0.0.1]";
        let private = "web web. printer.local db.internal 10.0.0.1 172.31.0.1 192.168.1.1 169.254.0.9 100.64.0.1 \
                       [fd00::1] [fe80::1] [::ffff:10.0.0.1] [64:ff9b::a00:1] [2002:a00:1::1]";
        let public = "example.com example.com. localhost.example.com 127.0.0.1.example.com 172.32.0.1 100.128.0.1 \
                      203.0.113.7 [2001:db8::1] [::ffff:203.0.113.7]";
        for (hosts, expected) in
            [(loopback, (true, true)), (private, (false, true)), (public, (false, false))]
        {
            for host in hosts.split_whitespace() {
                assert_eq!((origin(host).is_loopback(), origin(host).is_private()), expected, "{host}");
            }
        }
    }

    #[test]
    fn sites_follow_the_public_suffix_list() {
        for (a, b, same) in [
            ("shop.example.co.uk", "api.example.co.uk:81", true),
            ("example.co.uk", "other.co.uk", false),
            ("ada.github.io", "bob.github.io", false),
            ("127.0.0.1:1", "127.0.0.1:2", true),
            ("10.0.0.1", "10.1.0.1", false),
            ("web", "db", false),
        ] {
            assert_eq!(origin(a).same_site(&origin(b)), same, "{a} {b}");
        }
    }

    #[test]
    fn an_address_gives_its_real_origin() {
        for (address, expected) in [
            ("HTTPS://Example.com:443/a?b#c", Some("https://example.com")),
            ("https://example.com@other.example:8443/", Some("https://other.example:8443")),
            ("blob:https://example.com/1234", Some("https://example.com")),
            ("ftp://example.com/", None),
            ("about:blank", None),
        ] {
            assert_eq!(Origin::of_address(address).map(String::from).as_deref(), expected, "{address}");
        }
    }
}
