//! What belongs to one call in a tab. It is dropped with the call, however that ends.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use tabherd_config::ErrorCode;
use tabherd_providers::browser::{InputCount, Target};

use crate::tab::Step;
use crate::tab::approval::ApprovedStep;

#[derive(Default)]
pub struct CallState {
    /// Those that are still to be taken.
    pub steps: VecDeque<Step>,
    pub done: usize,
    pub batch: BatchProgress,
    pub inputs: InputCount,
    /// The yes that the running step has.
    pub approved: Option<ApprovedStep>,
    /// The elements that the running step has been aimed at.
    pub targets: Vec<Target>,
    /// An address that the agent gave is being loaded.
    pub loading: bool,
    /// The last step only put text into a field.
    pub typed: bool,
    /// The last step went to an address that the agent gave.
    pub navigated: bool,
    /// The whole page has been scrolled, perhaps to a part that has not been shown.
    pub scrolled: bool,
    /// The result of a script.
    pub result: Option<String>,
}

impl CallState {
    pub fn new(steps: VecDeque<Step>, inputs: InputCount) -> Self {
        Self { steps, inputs, ..Self::default() }
    }

    /// The step to take now. It stays first in line until [`Self::finish_step`].
    pub fn next_step(&mut self) -> Option<Step> {
        while let Some(&Step::Count { number, of }) = self.steps.front() {
            self.batch.0.set(Some((number, of)));
            self.steps.pop_front();
        }
        self.steps.front().cloned()
    }

    /// A yes is for one step, so it ends here.
    pub fn finish_step(&mut self, follow_up: Vec<Step>) {
        self.navigated = matches!(self.steps.front(), Some(Step::Navigate(_)));
        self.typed = matches!(self.steps.pop_front(), Some(Step::Fill { .. } | Step::Type { .. }));
        (self.approved, self.done) = (None, self.done + 1);
        follow_up.into_iter().rev().for_each(|step| self.steps.push_front(step));
    }

    /// Input has reached the page, so nothing may be tried again.
    pub fn acted(&self) -> bool {
        self.inputs.get() > 0
    }
}

/// Which step of a batch a call is at, and of how many. A clone still knows after the call has been cut.
#[derive(Clone, Default)]
pub struct BatchProgress(Rc<Cell<Option<(usize, usize)>>>);

impl BatchProgress {
    /// Says how far a batch got that ended with this error.
    pub fn note(&self, code: ErrorCode) -> Option<String> {
        let (number, of) = self.0.get()?;
        let rest =
            if code == ErrorCode::ApprovalPending { "follow once it is allowed" } else { "were not tried" };
        Some(format!(
            "the batch stopped at step {number} of {of}; the steps before it were done, and those after it {rest}"
        ))
    }
}
