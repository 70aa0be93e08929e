//! Allow, ask or refuse: one pure function of what is granted, where, and what is about to happen.

mod care;
mod control;
pub mod desktop;
mod effect;
mod request;
mod sequel;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use tabherd_config::settings::ServerSettings;
use tabherd_config::{ErrorCode, Grants, Origin, Resolved, SitePattern, ToolError};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_protocol::control::Control;
use url::Host;

use care::Care;
pub use effect::only_signs_in;
pub use request::{Request, Write, statement_effect};
pub use sequel::{affirms, changes_nothing, is_sent_to, names_a_deed, reads_after, repeats_form};

/// What holds for one thread at this moment.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub grants: &'a Grants,
    /// Origins that a person has said yes to for this agent.
    pub trusted: &'a BTreeSet<Origin>,
    /// Origins where a person or a saved login signed this profile in.
    pub signed_in: &'a BTreeSet<Origin>,
    /// Each [`Write::shape`] that a person has vouched for.
    pub reads_only: &'a BTreeSet<String>,
    /// For a child that was given only some of its parent's sites.
    pub fence: Option<Fence<'a>>,
    pub follow_links: bool,
    /// Where the daemon listens.
    pub daemon: SocketAddr,
    /// The other names that it goes by.
    pub server: &'a ServerSettings,
    /// Whether another node of its cluster answers there.
    pub is_a_node: &'a (dyn Fn(&Origin) -> bool + Sync),
}

#[derive(Debug, Clone, Copy)]
pub struct Fence<'a> {
    /// The grants count only where a pattern of each list matches.
    pub lists: &'a [Vec<SitePattern>],
    /// What the agent trusts, which likewise counts only there.
    pub inherited: &'a BTreeSet<Origin>,
}

#[derive(Debug, Clone, Copy)]
pub enum Action<'a> {
    /// Also scroll and hover.
    Read,
    /// Going to an address that the agent gave, or to one of its redirects.
    Navigate,
    /// Being taken there by a page: a link, a redirect, a frame or a popup.
    Arrive,
    Type(&'a Control),
    /// Typing, then Enter.
    TypeAndSubmit(&'a Control),
    Choose(&'a Control),
    Click(&'a Control),
    /// `key` is a chord such as `Control+Enter`; `on` has the focus.
    Press {
        on: &'a Control,
        key: &'a str,
    },
    Drag {
        onto: &'a Control,
    },
    /// A `confirm`, `prompt` or `beforeunload`. Dismissing one is a [`Action::Read`].
    AcceptDialog {
        message: &'a str,
    },
    /// `asks` is false for a login saved with `--no-ask`.
    UseLogin {
        asks: bool,
    },
    Upload,
    RunScript,
    /// A request or socket message that is not known to read. Its origin is that of the frame that sends it.
    Send {
        to: &'a Origin,
        write: &'a Write,
    },
    /// A request that the agent sends itself, or one of its redirects.
    Fetch {
        only_reads: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Ask(GateKind),
    Refuse(ToolError),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Elsewhere,
    /// Granted with `--site`, or trusted.
    Granted,
    Test,
}

impl Policy<'_> {
    /// `origin` is where a navigation leads, else that of the element's frame; `None` if it is opaque
    /// or not http(s).
    pub fn decide(&self, origin: Option<&Origin>, resolved: Resolved, action: Action<'_>) -> Verdict {
        if let Some(refusal) = origin.and_then(|origin| self.off_limits(origin)) {
            return refusal;
        }
        let standing = origin.map_or(Standing::Elsewhere, |origin| self.standing(origin, resolved));
        let care = match action {
            Action::Read => Care::Look,
            Action::Type(control) => care::of_typing(control),
            Action::TypeAndSubmit(control) => care::of_typing(control).max(care::of_enter(control)),
            Action::Choose(_) => Care::Input,
            Action::Click(control) => care::of_click(control),
            Action::Press { on, key } => care::of_key(on, key),
            Action::Drag { onto } => care::of_drop(onto),
            Action::AcceptDialog { .. } => Care::Consequential,
            Action::Navigate | Action::Arrive => {
                return match origin {
                    None => refuse(ErrorCode::SiteBlocked, "Only http and https addresses can be opened."),
                    Some(_) if standing > Standing::Elsewhere => Verdict::Allow,
                    Some(_) if matches!(action, Action::Navigate) => Verdict::Ask(GateKind::Site),
                    Some(origin) => self.arrival(origin, resolved),
                };
            }
            Action::UseLogin { .. } if origin.is_none() => {
                return refuse(
                    ErrorCode::NotAllowed,
                    "This page has no origin, so no saved login is for it.",
                );
            }
            Action::UseLogin { asks: true } => return Verdict::Ask(GateKind::Login),
            Action::UseLogin { asks: false } => return Verdict::Allow,
            Action::Upload | Action::RunScript if standing == Standing::Test => return Verdict::Allow,
            Action::Upload => return Verdict::Ask(GateKind::Upload),
            Action::RunScript => {
                return refuse(
                    ErrorCode::NotAllowed,
                    "Scripts run only on test sites. Use the other tools here.",
                );
            }
            Action::Fetch { only_reads } => {
                let needs = if only_reads { Standing::Granted } else { Standing::Test };
                return if standing >= needs { Verdict::Allow } else { Verdict::Ask(GateKind::Http) };
            }
            Action::Send { to, write } => return self.write(origin, resolved, to, write),
        };
        let typed = care == Care::Input || matches!(action, Action::Type(_) | Action::TypeAndSubmit(_));
        match (care, standing) {
            (Care::Look, _) => Verdict::Allow,
            (_, Standing::Test) if typed && self.grants.ask_always => Verdict::Ask(GateKind::Input),
            (_, Standing::Test) => Verdict::Allow,
            (Care::Secret, _) => refuse(
                ErrorCode::NeedsHuman,
                "This is a password or one-time code field. Use browser_login, or browser_handoff to ask a person.",
            ),
            (Care::Consequential, _) => Verdict::Ask(GateKind::Action),
            // There is no origin that a yes could trust.
            (_, Standing::Elsewhere) if origin.is_none() => Verdict::Ask(GateKind::Input),
            (_, Standing::Elsewhere) => Verdict::Ask(GateKind::Site),
            _ if typed && self.grants.ask_always => Verdict::Ask(GateKind::Input),
            _ => Verdict::Allow,
        }
    }

    pub fn standing(&self, origin: &Origin, resolved: Resolved) -> Standing {
        let among =
            |patterns: &[SitePattern]| patterns.iter().any(|pattern| pattern.matches(origin, resolved));
        let inside = self.fence.is_none_or(|fence| fence.lists.iter().all(|list| among(list)));
        let inherited = self.fence.is_some_and(|fence| fence.inherited.contains(origin));
        if inside && among(&self.grants.test_sites) {
            // Changes go unnoticed on a test site, so they could not be refused.
            if self.grants.read_only { Standing::Granted } else { Standing::Test }
        } else if self.trusted.contains(origin) || inside && (inherited || among(&self.grants.sites)) {
            Standing::Granted
        } else {
            Standing::Elsewhere
        }
    }

    /// The name to look up before deciding, if the answer can change the verdict.
    pub fn name_to_resolve<'o>(&self, origin: &'o Origin, action: Action<'_>) -> Option<&'o str> {
        let verdict = |resolved| self.decide(Some(origin), resolved, action);
        origin.name_to_resolve().filter(|_| verdict(Resolved::Public) != verdict(Resolved::Private))
    }

    /// Other names for the daemon need no rule: it refuses a `Host` that is not its own.
    fn off_limits(&self, origin: &Origin) -> Option<Verdict> {
        let reason = match address_of(origin) {
            // Cloud machines serve their own credentials there.
            Some(IpAddr::V4(address)) if address.is_link_local() => "a link-local address",
            _ if is_own_address(origin, self.daemon, self.server) || (self.is_a_node)(origin) => {
                "Tabherd's own address"
            }
            _ => return None,
        };
        Some(refuse(ErrorCode::SiteBlocked, format!("{origin} is {reason}, which no grant opens.")))
    }

    fn arrival(&self, origin: &Origin, resolved: Resolved) -> Verdict {
        let reason = if origin.is_private() {
            "it is a private address"
        } else if resolved == Resolved::Private {
            "it is a private address, or its look-up timed out"
        } else if self.signed_in.iter().any(|signed_in| signed_in.same_site(origin)) {
            "this profile is signed in there"
        } else if !self.follow_links {
            "links are not followed to such sites here"
        } else {
            return Verdict::Allow;
        };
        let message = format!("A page may not lead to {origin}: it is not granted and {reason}.");
        refuse(ErrorCode::SiteBlocked, message + " Navigate there to ask for it.")
    }

    fn write(&self, page: Option<&Origin>, resolved: Resolved, target: &Origin, write: &Write) -> Verdict {
        if let Some(refusal) = self.off_limits(target) {
            return refusal;
        }
        // Another host has not been looked up, so it gets the stricter of its two standings.
        let standings = match page {
            Some(page) if page.host() == target.host() => [resolved; 2],
            _ => [Resolved::Public, Resolved::Private],
        }
        .map(|resolved| self.standing(target, resolved));
        let watched = match page {
            _ if standings == [Standing::Test; 2] => false,
            _ if standings.contains(&Standing::Granted) => true,
            Some(page) if self.standing(page, resolved) == Standing::Test => false,
            // Another site may be the app's own backend, which it tells who is asking.
            Some(page) => page.same_site(target) || !write.is_anonymous,
            None => true,
        };
        let is_vouched_for = write.may_only_read && self.reads_only.contains(&write.shape);
        if watched && !is_vouched_for { Verdict::Ask(GateKind::Request) } else { Verdict::Allow }
    }
}

/// Refuses a name that leads where no grant opens. For requests whose addresses we choose ourselves.
/// `is_local` says whether an address is one of this machine's.
pub fn check_addresses(
    origin: &Origin,
    addresses: &[IpAddr],
    daemon: SocketAddr,
    is_local: impl Fn(IpAddr) -> bool,
) -> Result<(), ToolError> {
    let is_daemon = |address: IpAddr| {
        let is_ours = || daemon.ip().is_unspecified() && is_local(address);
        address.is_loopback() || address.is_unspecified() || address == daemon.ip() || is_ours()
    };
    for address in addresses.iter().map(IpAddr::to_canonical) {
        let reason = match address {
            IpAddr::V4(address) if address.is_link_local() => "a link-local address",
            _ if origin.port() == daemon.port() && is_daemon(address) => "Tabherd's own address",
            _ => continue,
        };
        return Err(
            ErrorCode::SiteBlocked.because(format!("{origin} leads to {reason}, which no grant opens."))
        );
    }
    Ok(())
}

fn address_of(origin: &Origin) -> Option<IpAddr> {
    match origin.host() {
        Host::Ipv4(address) => Some(IpAddr::from(*address)),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(_) => None,
    }
}

pub fn is_own_address(origin: &Origin, daemon: SocketAddr, server: &ServerSettings) -> bool {
    let is_our_host = origin.is_loopback()
        || address_of(origin) == Some(daemon.ip())
        || server.is_known_as(&origin.host().to_string());
    server.public_url.as_ref() == Some(origin) || origin.port() == daemon.port() && is_our_host
}

fn refuse(code: ErrorCode, message: impl Into<String>) -> Verdict {
    Verdict::Refuse(code.because(message))
}
