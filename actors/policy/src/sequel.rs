//! Judges a write, or a second form, by the control that came before it.

use std::collections::HashSet;

use tabherd_config::Effect;
use tabherd_protocol::control::{Control, Form};
use url::{Position, Url, form_urlencoded};

use super::care::turns_a_page;
use super::control::{Labels, is_choice, is_search_box};
use super::request::{Request, Write, names_a_token, plainly_reads};
use super::words::Words;

/// A confirmation adds a flag and its button's name to the form that it repeats.
const MAX_CONFIRMING_FIELDS: usize = 2;

/// Whether input on `control` leaves nothing in the page that a later request could save.
pub fn changes_nothing(control: &Control) -> bool {
    only_shows(control)
        || !control.text_entry && (control.href.is_some() || control.opens || control.role == "tab")
}

/// Whether it is named like Send, Pay or Delete.
pub fn names_a_deed(control: &Control) -> bool {
    Labels::of(control).name_a_deed()
}

/// Whether it is named like Yes or OK.
pub fn affirms(control: &Control) -> bool {
    Labels::of(control).name.affirm()
}

/// Whether a write that is not known to read by itself is, after input on `control`.
/// `has_unsent_input` says that the page may be saving earlier input instead.
pub fn reads_after(control: &Control, request: &Request<'_>, write: &Write, has_unsent_input: bool) -> bool {
    let is_plain_post = request.method == "POST" && write.effect <= Some(Effect::Edit);
    let previews =
        |form: &Form| is_sent_to(&form.action, request.url) && is_for_a_showing_button(form, write);
    if is_plain_post && control.form.as_ref().is_some_and(previews) {
        return true;
    }
    // A form sends only its own fields, which the control's name speaks for.
    if write.may_follow_its_control && only_shows(control) {
        return request.resource_type == "Document" || !has_unsent_input;
    }
    is_plain_post && !has_unsent_input && !write.carries_typed && opens_an_editor(control, request.url)
}

/// Whether `control` is named like one that searches, shows or exports, and like no deed.
fn only_shows(control: &Control) -> bool {
    let labels = Labels::of(control);
    let is_named_so = match control.text_entry {
        true => is_search_box(control),
        false => labels.name.only_show() || turns_a_page(&control.name),
    };
    is_named_so && labels.effect().is_none() && !is_choice(control)
}

/// A server tells a form's buttons apart by the one name that is sent. That name and its label must both say
/// that it reads, as `<button name=preview>Preview</button>` does.
fn is_for_a_showing_button(form: &Form, write: &Write) -> bool {
    let mut pressed = form.buttons.iter().filter(|button| write.field_names.contains(&button.name));
    let (Some(button), None) = (pressed.next(), pressed.next()) else { return false };
    let label = Words::of_label(&button.label);
    let is_a_field = form.fields.iter().any(|field| field.name.split(' ').next() == Some(&button.name));
    plainly_reads(&button.name) && label.only_show() && !label.read_as_a_deed() && !is_a_field
}

/// A link named Edit, which a script follows by POST.
fn opens_an_editor(control: &Control, to: &Url) -> bool {
    control.href.as_ref().is_some_and(|href| is_sent_to(href, to))
        && Words::of_label(&control.name).open_an_editor()
}

/// Whether both name the same page, whatever their queries.
pub fn is_sent_to(address: &str, to: &Url) -> bool {
    Url::parse(address).is_ok_and(|address| address[..Position::AfterPath] == to[..Position::AfterPath])
}

/// Whether `again` sends what `first` did, to the same address, with no more than a flag such as `confirm=yes`.
pub fn repeats_form(first: &Form, again: &Form) -> bool {
    let fields = |form: &Form| -> HashSet<(String, String)> {
        let fields = form_urlencoded::parse(form.encoded.as_bytes()).into_owned();
        fields.filter(|(name, _)| !names_a_token(&name.to_lowercase())).collect()
    };
    let (sent, repeated) = (fields(first), fields(again));
    let is_flag = |(name, value): &(String, String)| {
        (value == "1" || !value.contains(char::is_numeric)) && !sent.iter().any(|(known, _)| known == name)
    };
    first.action.split('#').next() == again.action.split('#').next()
        && repeated.difference(&sent).count() <= MAX_CONFIRMING_FIELDS
        && repeated.difference(&sent).all(is_flag)
}
