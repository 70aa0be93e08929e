//! The effect that an input's control, dialog or form suggests. In doubt it is the stricter.

use tabherd_config::Effect;
use tabherd_protocol::control::{Control, Field};

use super::care::{self, Care};
use super::control::{Key, Labels, form_write, is_choice, link_write, prompt_of, visible_fields};
use super::words::Words;
use super::{Action, statement_effect};

/// A user name, a password and a code, with a server's or a database's name.
const MAX_SIGN_IN_FIELDS: usize = 4;

impl Action<'_> {
    /// Whether it is one of the usual keys for save and send.
    pub fn is_a_shortcut(&self) -> bool {
        matches!(self, Self::Press { key, .. } if Key::of(key).saves_or_sends())
    }

    /// The strictest effect that its control, dialog or form suggests. `None` if none is recognised.
    pub fn suggested_effect(&self) -> Option<Effect> {
        match *self {
            Self::Upload => Some(Effect::Upload),
            Self::UseLogin { .. } => Some(Effect::Account),
            Self::Type(on) | Self::TypeAndSubmit(on) | Self::Press { on, .. } if on.terminal => {
                Some(Effect::Other)
            }
            Self::Type(field) | Self::Choose(field) => of_changing(field),
            Self::TypeAndSubmit(field) => of_enter(field),
            Self::Click(control) => of_click(control),
            Self::Press { on, key } => of_key(on, &Key::of(key)),
            Self::Drag { onto } if care::of_drop(onto) == Care::Consequential => {
                let labels = Labels::of(onto);
                labels.effect().max(labels.name.icon_effect()).or(Some(Effect::Other))
            }
            Self::Drag { .. } => Some(Effect::Edit),
            Self::AcceptDialog { message } => of_prompt(&Words::of(message)).max(statement_effect(message)),
            _ => None,
        }
    }
}

/// Whether a click on `control`, or Enter in it, does no more than sign in. A password is also asked for
/// to confirm a deed, and a saved login is no yes to that.
pub fn only_signs_in(control: &Control) -> bool {
    let form = control.form.as_ref();
    let button = match form {
        Some(form) if control.text_entry => Labels::of_submit(control, form),
        _ if control.text_entry => Labels::of(&Control::default()),
        _ => Labels::of(control),
    };
    let is_graver = |effect: Option<Effect>| matches!(effect, Some(Effect::Delete | Effect::Pay));
    let is_secret_or_text = |field: &&Field| !matches!(&*field.kind, "checkbox" | "radio" | "select");
    let typed: Vec<&Field> = form.into_iter().flat_map(visible_fields).filter(is_secret_or_text).collect();
    let is_one_code = typed.iter().all(|field| field.secret && field.kind != "password");
    let asks_no_more = is_one_code
        || typed.len() <= MAX_SIGN_IN_FIELDS
            && typed.iter().filter(|field| field.kind == "password").count() < 2;
    let is_unspecific = (button.effect().is_none() || button.name.are_a_default_label())
        && !prompt_of(control).is_some_and(|prompt| prompt.name_more_than_signing_in())
        && !form.and_then(form_write).is_some_and(|write| is_graver(write.effect));
    let is_named_so = button.name.speak_of_signing_in() && !button.name.name_more_than_signing_in();
    asks_no_more && !control.near_total && (is_named_so || is_unspecific)
}

fn of_changing(field: &Control) -> Option<Effect> {
    let secret = field.secret.then_some(Effect::Account);
    Words::of(&field.name).field_effect().max(secret).or(Some(Effect::Edit))
}

fn of_click(control: &Control) -> Option<Effect> {
    match &control.href {
        _ if control.submits => of_deed(control, &Labels::of(control)),
        Some(href) => Labels::of(control).effect().max(link_write(href).and_then(|write| write.effect)),
        None if is_choice(control) => of_changing(control),
        None if control.text_entry => None,
        None => of_deed(control, &Labels::of(control)),
    }
}

fn of_key(control: &Control, key: &Key) -> Option<Effect> {
    match &*key.name {
        "s" if key.command => of_form(control).max(of_changing(control)),
        "enter" if control.multiline && !key.command => of_message(control),
        "enter" if control.text_entry || control.enter_submits => of_enter(control),
        _ if key.command || key.alt => None,
        _ if control.text_entry || is_choice(control) => of_changing(control),
        "enter" | "space" => of_click(control),
        "delete" | "backspace" => Some(Effect::Delete),
        _ => None,
    }
}

fn of_enter(field: &Control) -> Option<Effect> {
    let button = match &field.form {
        Some(form) => Labels::of_submit(field, form),
        None => Labels::of(&Control::default()),
    };
    let own = of_changing(field).filter(|effect| *effect > Effect::Edit);
    of_deed(field, &button).max(of_message(field)).max(own)
}

fn of_message(field: &Control) -> Option<Effect> {
    Words::of(&field.name).speak_of_a_message().then_some(Effect::Send)
}

/// `button` names what `control` sets off. A dialog's words count for less than the button's own: they can
/// make a deed stricter, but only explain a button that leaves that to them.
fn of_deed(control: &Control, button: &Labels) -> Option<Effect> {
    let own = button.effect();
    let answers = own.is_none() && (button.name.affirm() || button.name_a_deed());
    let asked = match answers {
        true => prompt_of(control).and_then(|prompt| of_prompt(&prompt)),
        false => control
            .dialog
            .as_deref()
            .and_then(|text| Words::of(text).effect())
            .filter(|it| *it > Effect::Other),
    };
    own.max(asked).max(of_form(control))
}

fn of_prompt(prompt: &Words) -> Option<Effect> {
    prompt.effect().max(prompt.field_effect())
}

fn of_form(control: &Control) -> Option<Effect> {
    let total = control.near_total.then_some(Effect::Pay);
    let Some(form) = &control.form else { return total };
    let of_field = |field: &Field| {
        let label = Words::of_identifier(&format!("{} {}", field.label, field.name));
        let is_message = field.kind == "textarea" && !field.value.is_empty() && label.speak_of_a_message();
        // A card's security code is often a secret field too.
        let named = label.field_effect().or(field.secret.then_some(Effect::Account));
        named.or(is_message.then_some(Effect::Send))
    };
    let statements = form.fields.iter().filter_map(|field| statement_effect(&field.value));
    let is_sent = control.submits || control.text_entry || control.enter_submits;
    let sent = is_sent.then(|| form_write(form)?.effect).flatten();
    visible_fields(form).filter_map(of_field).chain(statements).max().max(total).max(sent)
}
