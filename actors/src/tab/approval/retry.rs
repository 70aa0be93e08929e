//! Says how a held call could be made anew, for a gate that may outlast its page.

use tabherd_config::Scrubber;
use tabherd_protocol::api::approvals::FieldChange;

use super::{Question, Subject, summary};
use crate::Call;
use crate::gate::Retry;

/// The tools whose one input goes to their `ref`, whatever has the focus and wherever that lies.
const AIMED_BY_REF: [&str; 5] =
    ["browser_click", "browser_fill", "browser_select", "browser_press", "browser_upload"];

pub(super) fn of(
    question: &Question,
    call: &Call,
    (values, changes): (&[[String; 2]], &[FieldChange]),
    prices: &[String],
    scrubber: &Scrubber,
) -> Retry {
    let has = |name| call.arguments.get(name).is_some_and(|value| !value.is_null());
    let (is_safe, target) = match &question.subject {
        Subject::Element(target) => {
            (AIMED_BY_REF.contains(&&*call.tool) && has("ref") && !has("at"), Some(target))
        }
        Subject::Address(_) => (call.tool == "browser_navigate" && has("url"), None),
        Subject::Login { .. } => (call.tool == "browser_login", None),
        // The input that caused these has been made, or is the person's to make.
        Subject::Requests(_) | Subject::Download(_) | Subject::Dialog(_) | Subject::HandOff => (false, None),
    };
    // A page that is opened again does not know which of its values the agent had changed.
    let typed =
        changes.iter().map(|change| &change.new).filter(|new| !values.iter().any(|[_, it]| it == *new));
    let holds_work = !changes.is_empty() || target.is_some_and(|target| target.control.dialog.is_some());
    Retry {
        terms: [summary::of(question, &[], scrubber).to_string()]
            .iter()
            .chain(typed)
            .chain(prices)
            .cloned()
            .collect(),
        is_safe,
        element: target.map(|target| target.description.clone()),
        may_park: is_safe && !holds_work,
    }
}
