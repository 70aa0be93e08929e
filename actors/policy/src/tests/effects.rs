use tabherd_config::Effect::{self, *};

use super::*;

fn submit(name: &str, fields: &[(&str, &str)]) -> Control {
    Control { submits: true, form: form("post", fields, name), ..control("button", name) }
}

fn holding(mut button: Control, value: &str) -> Control {
    button.form.as_mut().unwrap().fields[0].value = value.into();
    button
}

#[test]
fn a_click_takes_the_strictest_effect_of_its_words_dialog_and_form() {
    let button = |name| control("button", name);
    let under = |name, text: &str| Control { dialog: Some(text.into()), ..button(name) };
    let table: &[(Control, Option<Effect>)] = &[
        (button("Save"), Some(Edit)),
        (button("Speichern"), Some(Edit)),
        (button("Approve and Reply"), Some(Send)),
        (button("Supprimer"), Some(Delete)),
        (button("Delete order"), Some(Delete)),
        (button("Delete account"), Some(Account)),
        (button("Add SSH key"), Some(Account)),
        (button("立即购买"), Some(Pay)),
        (button("Restart"), Some(Other)),
        (button("Tidy up"), None),
        (Control { hints: vec!["fa-trash".into()], ..button("") }, Some(Delete)),
        (under("Yes", "Delete this post?"), Some(Delete)),
        (under("Confirm", "Your card will be charged."), Some(Pay)),
        (under("Save", "Share your changes"), Some(Edit)),
        (control("checkbox", "Send me news"), Some(Edit)),
        (control("switch", "Administrator"), Some(Account)),
        (submit("Save", &[("text", "Title")]), Some(Edit)),
        (submit("Save", &[("select", "Role")]), Some(Account)),
        (submit("Save", &[("password", "Current")]), Some(Account)),
        (submit("Continue", &[("text", "Card number")]), Some(Pay)),
        (Control { near_total: true, ..submit("Save", &[]) }, Some(Pay)),
        (holding(submit("Update", &[("textarea", "Comment")]), "Hello"), Some(Send)),
        (holding(submit("Go", &[("textarea", "")]), "truncate table t"), Some(Delete)),
        (holding(submit("Go", &[("textarea", "")]), "select 1"), None),
    ];
    for (control, expected) in table {
        assert_eq!(Action::Click(control).suggested_effect(), *expected, "{control:?}");
    }
}

#[test]
fn other_inputs_have_effects_too() {
    let terminal = Control { terminal: true, ..control("textbox", "") };
    for (action, expected) in [
        (Action::AcceptDialog { message: "Really delete it?" }, Some(Delete)),
        (Action::AcceptDialog { message: "Are you sure?" }, None),
        (Action::Press { on: &terminal, key: "Enter" }, Some(Other)),
        (Action::Press { on: &control("textbox", "Message"), key: "Enter" }, Some(Send)),
        (Action::Press { on: &control("row", "Invoice"), key: "Delete" }, Some(Delete)),
        (Action::Choose(&control("combobox", "Role")), Some(Account)),
        (Action::Drag { onto: &control("listitem", "Done") }, Some(Edit)),
        (Action::Drag { onto: &control("listitem", "Trash") }, Some(Delete)),
    ] {
        assert_eq!(action.suggested_effect(), expected, "{action:?}");
    }
}

#[test]
fn a_saved_login_is_no_yes_to_what_a_password_confirms() {
    let password = [("password", "Password")];
    for (button, expected) in [
        (submit("Log in", &[("text", "User"), ("password", "Password")]), true),
        (submit("Continue", &password), true),
        (submit("Delete account", &password), false),
        (submit("Sign in and pay", &password), false),
        (submit("Subscribe", &[("email", "Email")]), false),
        (submit("Continue", &[("password", "Old"), ("password", "New")]), false),
        (Control { dialog: Some("Delete this project?".into()), ..submit("Continue", &password) }, false),
    ] {
        assert_eq!(only_signs_in(&button), expected, "{button:?}");
    }
}
