//! Counts the inputs that a page is sent on behalf of one call.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use crate::browser::page::Page;

/// Clones share the count. It goes up just before an input leaves, so it is right whenever it is read.
#[derive(Debug, Clone, Default)]
pub struct InputCount(Arc<AtomicU32>);

impl InputCount {
    pub fn get(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }
}

/// The page's end of an [`InputCount`]. It counts nothing once that has been dropped.
#[derive(Default)]
pub(crate) struct InputCounter(Weak<AtomicU32>);

impl InputCounter {
    pub fn add(&self) {
        if let Some(count) = self.0.upgrade() {
            count.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl Page {
    pub fn count_inputs_in(&self, count: &InputCount) {
        self.0.state().input.sent = InputCounter(Arc::downgrade(&count.0));
    }
}
