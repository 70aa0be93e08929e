//! The Supervisor, at the top of the tree.
//!
//! Owns the table from tokens to threads, and starts the Settings actor, the Environment, and every
//! Profile and Thread. Calls read the table and never pass through its mailbox.
//! Supervised by the root that `ActorSystem` holds; if it keeps failing, the daemon exits. A restart
//! rebuilds every actor below it; the table is kept outside it, so no token is lost.

mod threads;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use actix::prelude::*;
use tabherd_config::AgentName;
use tabherd_providers::store::Sequence;

pub use self::threads::Placed;
pub(crate) use self::threads::{Adopt, CreateThread, RevokedElsewhere, check_new_thread};
use crate::environment::Environment;
use crate::framework::{Handle, Managed};
use crate::infra::Infra;
use crate::profile::{FindProfile, LeaseCell, Profile, ProfileRef};
use crate::settings::SettingsActor;
use crate::thread;

pub struct Supervisor {
    me: Handle<Self>,
    infra: Arc<Infra>,
    thread_deps: Arc<thread::Deps>,
    thread_ids: Arc<Sequence>,
    settings: Handle<SettingsActor>,
    environment: Handle<Environment>,
    /// An agent has a Profile actor only while something refers to it.
    profiles: HashMap<AgentName, Weak<ProfileRef>>,
    sweep_planned: bool,
}

impl Supervisor {
    pub(crate) fn new(
        me: Handle<Self>,
        infra: Arc<Infra>,
        thread_deps: Arc<thread::Deps>,
        thread_ids: Arc<Sequence>,
    ) -> Self {
        let Infra { settings: live, scrubber, audit, .. } = Infra::clone(&infra);
        let settings =
            me.spawn("", move |_| SettingsActor::new(live.clone(), scrubber.clone(), audit.clone()));
        let live = infra.settings.clone();
        let environment = me.spawn("", move |me| Environment::new(me, live.clone()));
        let profiles = HashMap::new();
        Self { me, infra, thread_deps, thread_ids, settings, environment, profiles, sweep_planned: false }
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        for caller in self.thread_deps.threads.all() {
            self.start_thread(&caller);
        }
        self.sweep(ctx);
    }
}

impl Managed for Supervisor {
    const KIND: &'static str = "supervisor";
}

pub(crate) struct FindSettings;

impl Message for FindSettings {
    type Result = Handle<SettingsActor>;
}

impl Handler<FindSettings> for Supervisor {
    type Result = MessageResult<FindSettings>;

    fn handle(&mut self, _: FindSettings, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.settings.clone())
    }
}

impl Handler<FindProfile> for Supervisor {
    type Result = MessageResult<FindProfile>;

    fn handle(&mut self, FindProfile(agent): FindProfile, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.profile(&agent))
    }
}

impl Supervisor {
    fn profile(&mut self, agent: &AgentName) -> Arc<ProfileRef> {
        let known = self.profiles.get(agent).and_then(|profile| profile.upgrade());
        if let Some(profile) = known.filter(|profile| !profile.actor.has_ended()) {
            return profile;
        }
        if self.profiles.len() == self.profiles.capacity() {
            self.profiles.retain(|_, profile| profile.strong_count() > 0);
        }
        let (name, infra) = (agent.clone(), self.infra.clone());
        let lease = LeaseCell::default();
        let actor = self.me.spawn(agent, move |_| Profile::new(name.clone(), &infra, lease.clone()));
        let profile = Arc::new(ProfileRef { actor, environment: self.environment.clone() });
        self.profiles.insert(agent.clone(), Arc::downgrade(&profile));
        profile
    }
}
