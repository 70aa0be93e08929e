//! How a person gets into the console. The operator's key makes a link, the link is traded once for
//! a session, and the session is sent as a bearer. Only hashes are kept, and only in memory.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tabherd_actors::supervisor::{TokenHash, new_secret};

/// Of each kind. The oldest gives way.
const MOST: usize = 64;

/// Secrets that last for a while.
pub struct Passes {
    prefix: &'static str,
    lasts: Duration,
    /// By the wall clock, since timers stand still while the machine sleeps.
    valid: Mutex<VecDeque<(TokenHash, SystemTime)>>,
}

impl Passes {
    fn new(prefix: &'static str, lasts: Duration) -> Self {
        Self { prefix, lasts, valid: Mutex::default() }
    }

    pub fn issue(&self) -> SecretString {
        let (pass, mut valid) = (new_secret(self.prefix), self.valid.lock());
        valid.truncate(MOST - 1);
        valid.push_front((TokenHash::of(pass.expose_secret()), SystemTime::now() + self.lasts));
        pass
    }

    pub fn holds(&self, pass: &TokenHash) -> bool {
        self.valid.lock().iter().any(|(known, until)| known == pass && SystemTime::now() < *until)
    }

    /// Says whether it was valid. It no longer is.
    pub fn spend(&self, pass: &TokenHash) -> bool {
        let held = self.holds(pass);
        self.valid.lock().retain(|(known, _)| known != pass);
        held
    }
}

pub struct Entrance {
    pub links: Passes,
    pub sessions: Passes,
    /// Each shows one saved password. A session cannot make one, so an open console shows none.
    pub codes: Passes,
}

impl Default for Entrance {
    fn default() -> Self {
        Self {
            links: Passes::new("link", Duration::from_mins(10)),
            sessions: Passes::new("tabherd_console", Duration::from_hours(24)),
            codes: Passes::new("code", Duration::from_mins(2)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_ends_when_spent_expired_or_crowded_out() {
        let issue = |passes: &Passes| TokenHash::of(passes.issue().expose_secret());
        let passes = Passes::new("test", Duration::from_hours(1));
        let (spent, oldest) = (issue(&passes), issue(&passes));
        assert!(passes.spend(&spent) && !passes.spend(&spent) && passes.holds(&oldest));
        let newer: Vec<_> = (0..MOST).map(|_| issue(&passes)).collect();
        assert!(!passes.holds(&oldest) && newer.iter().all(|pass| passes.holds(pass)));
        let brief = Passes::new("test", Duration::ZERO);
        assert!(!brief.spend(&issue(&brief)));
    }
}
