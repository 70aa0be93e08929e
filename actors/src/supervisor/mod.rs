//! The Supervisor, at the top of the tree.
//!
//! Owns the table from tokens to threads, and starts the Settings actor, the Environment, and every
//! Profile and Thread. Calls read the table and never pass through its mailbox.
//! Supervised by the root that [`ActorSystem`] holds; if it keeps failing, the daemon exits. A restart
//! rebuilds every actor below it; the table is in [`Services`], so no token is lost.

mod herd;
mod profiles;
mod projects;
mod table;
mod threads;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use actix::prelude::*;
use tabherd_config::AgentName;

pub use self::herd::ActorSystem;
pub(crate) use self::profiles::FindProfile;
pub use self::table::{ThreadTable, TokenHash, new_secret};
pub use self::threads::ThreadError;
pub(crate) use self::threads::check_new_thread;
pub(crate) use self::threads::{Adopt, NewChild, Revoke, RevokedElsewhere};
use crate::Services;
use crate::environment::Environment;
use crate::framework::{Handle, Managed};
use crate::profile::ProfileRef;
use crate::settings::SettingsActor;

pub struct Supervisor {
    me: Handle<Self>,
    services: Arc<Services>,
    settings: Handle<SettingsActor>,
    environment: Handle<Environment>,
    /// An agent has a Profile actor only while something refers to it.
    profiles: HashMap<AgentName, Weak<ProfileRef>>,
    sweep_planned: bool,
}

impl Supervisor {
    fn new(me: Handle<Self>, services: Arc<Services>) -> Self {
        let shared = services.clone();
        let settings = me.spawn("", move |_| SettingsActor::new(shared.clone()));
        let shared = services.clone();
        let environment = me.spawn("", move |me| Environment::new(me, shared.clone()));
        Self { me, services, settings, environment, profiles: HashMap::new(), sweep_planned: false }
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        for caller in self.services.threads.all() {
            self.start_thread(&caller);
        }
        self.sweep(ctx);
    }
}

impl Managed for Supervisor {
    const KIND: &'static str = "supervisor";
}

struct FindSettings;

impl Message for FindSettings {
    type Result = Handle<SettingsActor>;
}

impl Handler<FindSettings> for Supervisor {
    type Result = MessageResult<FindSettings>;

    fn handle(&mut self, _: FindSettings, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.settings.clone())
    }
}
