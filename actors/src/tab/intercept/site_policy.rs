//! Gathers what the policy needs to know of a tab, and asks it.

use std::collections::BTreeSet;

use tabherd_config::{Capability, ErrorCode, Origin, Resolved};
use tabherd_policy::{Action, Policy, Standing, Verdict};

use crate::allowance::{Allowance, Change};
use crate::tab::{BrowserKind, TabRef};

pub struct TabPolicy<'a>(pub &'a TabRef);

impl TabPolicy<'_> {
    fn with_policy<T>(&self, judge: impl FnOnce(Policy<'_>) -> T) -> T {
        self.0.services.policies.with(&self.0.caller, |policy| {
            // A person's browser is signed in to sites that we know nothing of.
            judge(Policy { follow_links: policy.follow_links && !self.0.browser_kind.is_remote(), ..policy })
        })
    }

    pub async fn verdict(&self, origin: Option<&Origin>, action: Action<'_>) -> Verdict {
        let name =
            origin.and_then(|origin| self.with_policy(|policy| policy.name_to_resolve(origin, action)));
        let resolved = match name.filter(|name| !self.0.services.settings.values().browser.maps_host(name)) {
            Some(name) => match self.0.services.dns.resolve(name).await {
                Some(resolved) => resolved,
                None if origin
                    .is_some_and(|it| self.0.services.settings.values().browser.presumes_public(it)) =>
                {
                    Resolved::Public
                }
                // Either guess could open something: a grant covers plain http and every port of a private host.
                None => match self.with_policy(|policy| policy.decide(origin, Resolved::Public, action)) {
                    Verdict::Allow => Resolved::Private,
                    _ => Resolved::Public,
                },
            },
            None => Resolved::Public,
        };
        let opens = matches!(action, Action::Navigate | Action::Arrive);
        let blocked = |fact: String| Verdict::Refuse(ErrorCode::SiteBlocked.because(fact));
        match (&self.0.browser_kind, origin) {
            (BrowserKind::Project { .. }, Some(origin))
                if self.0.services.trust.shares_with(&self.0.caller, origin) =>
            {
                // To share a site is to grant it.
                let shared = BTreeSet::from([origin.clone()]);
                self.with_policy(|policy| {
                    Policy { trusted: &shared, ..policy }.decide(Some(origin), resolved, action)
                })
            }
            (BrowserKind::Project { .. }, Some(origin)) if opens => blocked(format!(
                "The project's browser does not share {origin}. Open it without shared_project."
            )),
            (BrowserKind::Remote { remote, .. }, Some(origin)) if remote.address.is_at(origin) => {
                blocked(format!("{origin} is that browser's debugging address, which no grant opens."))
            }
            _ => self.with_policy(|policy| policy.decide(origin, resolved, action)),
        }
    }

    /// Whether the agent may read a document's attributes and styles, and try CSS selectors on it.
    pub fn may_read_markup(&self, origin: &str) -> bool {
        self.0.caller.grants.can.contains(&Capability::Script) || self.is_test_site(origin)
    }

    /// By its name alone. This settles nothing that asks: those verdicts look the name up.
    pub fn is_test_site(&self, address: &str) -> bool {
        let tested = |origin: Origin| {
            let standings = [Resolved::Public, Resolved::Private];
            self.with_policy(|policy| {
                standings.iter().any(|&resolved| policy.standing(&origin, resolved) == Standing::Test)
            })
        };
        Origin::of_address(address).is_some_and(tested)
    }

    /// Whether it is granted or trusted, by its name alone. A page that is open there has passed the look-up.
    pub fn is_granted(&self, origin: Option<&Origin>) -> bool {
        origin.is_some_and(|origin| {
            let resolved = if origin.is_private() { Resolved::Private } else { Resolved::Public };
            self.with_policy(|policy| policy.standing(origin, resolved) > Standing::Elsewhere)
        })
    }

    /// Spends what the person has allowed ahead, if that covers `change`.
    pub async fn spend_allowance(&self, change: &Change) -> Option<Allowance> {
        let granted = self.is_granted(change.origin.as_ref());
        self.0.services.allowances.spend(&self.0.caller, change, granted).await
    }

    /// Filter lists are for the public web, and would falsify a test.
    pub fn filters_apply(&self, page: &str) -> bool {
        Origin::of_address(page).is_some_and(|origin| !origin.is_private()) && !self.is_test_site(page)
    }
}
