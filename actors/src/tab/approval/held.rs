//! Asks about what a page is waiting for: its held requests, and its downloads from a site that is not granted.

use tabherd_config::{Effect, GateId, Origin};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_providers::browser::{Request, RequestKind};

use super::{ApprovedStep, Question, Subject, values};
use crate::tab::intercept::{AllowedBy, InputKind, Permit, can_wait};
use crate::tab::lifecycle::LivePage;
use crate::tab::{Step, TabRef};

/// `None` if the page waits for nothing.
pub(super) fn question(tab: &TabRef, page: &LivePage) -> Option<Question> {
    if !page.holds_requests() {
        // A form that was sent to a new window goes on waiting in that tab.
        if page.interceptor.attribution().forget_waiting() && !page.has_popup_that_waits() {
            tab.note("the page left while a write of an earlier action was waiting, so that was not sent");
        }
        let downloads = page.unapproved_downloads.borrow();
        let download = downloads.front()?;
        let subject = Subject::Download(download.name.clone());
        return Some(
            Question::new(download.site().cloned(), subject, "download").of_kind(GateKind::Download),
        );
    }
    let mut requests = page.held();
    let first = requests.first()?.clone();
    let origin = Origin::of(&first.url);
    let attribution = page.interceptor.attribution();
    if first.kind == RequestKind::TypedNavigation
        && first.redirected
        && !tab.policy().is_granted(origin.as_ref())
    {
        let question = Question::new(origin, Subject::Requests(vec![first]), "follow a redirect to");
        return Some(question.of_kind(GateKind::Site));
    }
    let repeated = first.method == "GET"
        && tab.checkpoint.read(|checkpoint| checkpoint.approved_gets.contains(first.url.as_str()));
    if repeated {
        requests.truncate(1);
    }
    let deed = attribution.waiting_deed();
    let (input, mut writes) = (&deed.input, requests.iter().filter_map(|it| attribution.write_of(it)));
    let site = Origin::of_address(&first.source).filter(|_| first.kind != RequestKind::TypedNavigation);
    let first_write = writes.next();
    let mut change = input.change(site.or(origin.clone()), first_write.as_ref());
    change.effect = writes.filter_map(|write| write.suspected_effect).fold(change.effect, Ord::max);
    let may_be_a_retry = first_write.as_ref().is_some_and(|write| attribution.may_be_a_retry(write));
    let verb = match &input.target {
        _ if repeated => "send again what was allowed once already:".to_owned(),
        _ if may_be_a_retry => {
            "let the page send what may be its retry of a write that was refused:".to_owned()
        }
        _ if first.kind == RequestKind::TypedNavigation => {
            "open an address that carries a command:".to_owned()
        }
        Some(target) if !can_wait(tab, &first) && input.repeatable_step().is_some() => {
            format!("{} {} again, and this time let the page send", input.verb, target.description)
        }
        Some(target) if input.kind == InputKind::Typing => {
            format!(
                "after typing into {}, let the page save it, with its further autosaves:",
                target.description
            )
        }
        Some(target) => {
            format!("after {} {}, which was done, let the page send", input.verb, target.description)
        }
        None => "let the page send".to_owned(),
    };
    Some(Question {
        change: Some(change),
        cause: input.target.clone().filter(|_| !repeated && !may_be_a_retry),
        reads_only: first_write.filter(|write| write.may_only_read).map(|write| write.shape),
        ..Question::new(origin, Subject::Requests(requests), &verb).of_kind(GateKind::Request)
    })
}

/// Takes the requests that were refused off the list, and gives `input` back, to be made again.
pub(super) fn forget_blocked(tab: &TabRef, page: &LivePage, input: Option<Step>) -> Option<Step> {
    page.drop_held();
    page.interceptor.attribution().forget_waiting();
    if input.is_none() {
        tab.note("a request cannot wait in a person's browser, so that one was not sent; the page's next try will be");
    }
    input
}

/// Gives the deed whose requests were asked about its permit.
pub(super) fn permit_deed(tab: &TabRef, page: &LivePage, gate: GateId, question: &Question) {
    let permit = question.change.as_ref().map(|it| Permit::new(tab, AllowedBy::Gate(gate), it.effect));
    page.interceptor.attribution().waiting_deed().set_permit(permit);
}

/// Sends the autosave that was held while the person looked at an action, if that gate showed them its text.
/// The action may rely on it, or leave the page.
pub(super) async fn release_autosave(tab: &TabRef, page: &LivePage, yes: &ApprovedStep) {
    if !page.holds_requests() || yes.question.kind != GateKind::Action || tab.browser_kind.is_remote() {
        return;
    }
    let deed = page.interceptor.attribution().waiting_deed();
    let typed = page.interceptor.attribution().typed();
    let shown = values::changes(&yes.question, &typed, tab.scrubber());
    let was_shown =
        |text: &str| !text.trim().is_empty() && shown.iter().any(|change| change.new.contains(text.trim()));
    if deed.input.text().is_some_and(was_shown) {
        deed.set_permit(Some(Permit::new(tab, AllowedBy::Gate(yes.gate), Effect::Edit)));
        release(page, yes.gate, 0).await;
    }
}

/// Sends the first `count` held requests, which `gate` has allowed, and those behind them that it covers.
pub async fn release(page: &LivePage, gate: GateId, count: usize) {
    let deed = page.interceptor.attribution().waiting_deed();
    let held = page.held();
    let mut allowed: Vec<&Request> = Vec::new();
    for (place, request) in held.iter().enumerate() {
        let write = page.interceptor.pending_write(request);
        let is_covered = write.as_ref().is_some_and(|write| write.permitted_by(&deed).is_some());
        if place >= count && !is_covered {
            break;
        }
        if let Some(write) = write {
            write.record(&deed, AllowedBy::Gate(gate)).await;
        }
        allowed.push(request);
    }
    if allowed.len() == held.len() {
        page.interceptor.attribution().forget_waiting();
    }
    page.release(|place, request| allowed.get(place) == Some(&request)).await;
}
