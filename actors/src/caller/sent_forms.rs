//! The forms that a thread has sent with Enter, which a flow's repair may not send again by any button or key.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tabherd_config::{ToolError, invalid};
use tabherd_protocol::control::Form;

const MAX_FORMS: usize = 32;

#[derive(Default)]
pub(crate) struct SentForms(Mutex<State>);

#[derive(Default)]
struct State {
    /// The newest first.
    forms: VecDeque<Shape>,
    is_guarded: bool,
}

/// A form's address and the names of the fields that it shows. A page that confirms it shows other fields.
type Shape = (String, Vec<String>);

fn shape(form: &Form) -> Shape {
    let mut names: Vec<_> = form.fields.iter().filter(|it| !it.hidden).map(|it| it.name.clone()).collect();
    names.sort();
    (form.action.split(['?', '#']).next().unwrap_or_default().to_owned(), names)
}

/// While it is kept, [`SentForms::check`] refuses.
pub(crate) struct Guard<'a>(&'a SentForms);

impl SentForms {
    pub fn add(&self, form: &Form) {
        let forms = &mut self.0.lock().forms;
        forms.push_front(shape(form));
        forms.truncate(MAX_FORMS);
    }

    pub fn clear(&self) {
        self.0.lock().forms.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().forms.is_empty()
    }

    pub fn guard(&self) -> Guard<'_> {
        self.0.lock().is_guarded = true;
        Guard(self)
    }

    /// For an input that is about to send `form`.
    pub fn check(&self, form: &Form) -> Result<(), ToolError> {
        let state = self.0.lock();
        if state.is_guarded && state.forms.contains(&shape(form)) {
            let fact = "Not done: an earlier step has sent that form, and must not be repeated.";
            return Err(invalid(fact));
        }
        Ok(())
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.0.lock().is_guarded = false;
    }
}
