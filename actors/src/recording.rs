//! The recordings that threads are making. They are in memory, so a restart loses them.

use std::collections::HashMap;

use parking_lot::Mutex;
use tabherd_config::ThreadId;
use tabherd_providers::animation::Animation;

#[derive(Default)]
pub struct Recordings(Mutex<HashMap<ThreadId, Animation>>);

impl Recordings {
    /// False if the thread is recording already, which it goes on doing.
    pub fn start(&self, thread: ThreadId) -> bool {
        let mut animations = self.0.lock();
        let is_new = !animations.contains_key(&thread);
        animations.entry(thread).or_default();
        is_new
    }

    pub fn stop(&self, thread: ThreadId) -> Option<Animation> {
        self.0.lock().remove(&thread)
    }

    pub fn is_on(&self, thread: ThreadId) -> bool {
        self.0.lock().contains_key(&thread)
    }

    pub(crate) fn add(&self, thread: ThreadId, jpeg: Vec<u8>) {
        if let Some(animation) = self.0.lock().get_mut(&thread) {
            animation.add(jpeg);
        }
    }
}
