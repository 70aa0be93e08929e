//! What a click, a key or a drag on a live element would do, as far as its page shows.

use tabherd_protocol::control::{Control, Field, Form};
use url::Url;

use super::request::names_a_token;
use super::words::Words;

/// In order of how much care it takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Care {
    /// Looks around or follows a link.
    Look,
    /// Works a control.
    Operate,
    /// Types or chooses.
    Input,
    Consequential,
    /// Changes or copies a secret field.
    Secret,
}

/// Their names say what is chosen, not what is done: "Pay by card", "Send me news".
const CHOICES: [&str; 8] =
    ["checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio", "combobox", "listbox", "slider"];

/// Past this, a clickable row or card is showing content, which may mention anything.
const LONGEST_LABEL: usize = 10;

/// How much of content, or of a link's text, can still be a command.
const COMMAND_WORDS: usize = 3;

pub(super) fn of_click(control: &Control) -> Care {
    let role = control.role.as_str();
    match &control.href {
        _ if control.submits => of_submit(control),
        Some(href) if link_acts(control, href) => Care::Consequential,
        Some(_) => Care::Look,
        None if CHOICES.contains(&role) => Care::Input,
        None if control.text_entry || role == "tab" => Care::Operate,
        None if is_named_as_deed(control) => Care::Consequential,
        None if role == "option" => Care::Input,
        None => Care::Operate,
    }
}

pub(super) fn of_typing(control: &Control) -> Care {
    if control.secret { Care::Secret } else { Care::Input }
}

pub(super) fn of_drop(target: &Control) -> Care {
    let name = Words::of(&target.name);
    if target.secret {
        Care::Secret
    } else if is_named_as_deed(target) || name.count() <= COMMAND_WORDS && name.name_a_deed_icon() {
        Care::Consequential
    } else {
        Care::Operate
    }
}

/// `chord` is written as agents write it: `a`, `Enter`, `Control+Enter`.
pub(super) fn of_key(control: &Control, chord: &str) -> Care {
    let chord = chord.to_lowercase();
    let (modifiers, key) = chord.rsplit_once('+').unwrap_or(("", &chord));
    let held = |names: &[&str]| names.iter().any(|name| modifiers.contains(name));
    let command = held(&["control", "ctrl", "meta", "cmd", "command", "super"]);
    let key = if key == " " { "space" } else { key.trim() };
    match key {
        "tab" | "escape" | "esc" => Care::Look,
        // The usual shortcuts for send and save.
        _ if command && (is_enter(key) || key == "s") => Care::Consequential,
        _ if is_enter(key) && control.multiline && held(&["shift"]) => Care::Input,
        _ if is_enter(key) => of_enter(control),
        _ if control.secret => Care::Secret,
        // An access key clicks an element that we have not looked at.
        _ if held(&["alt", "option"]) && key.chars().count() == 1 => Care::Consequential,
        _ if control.text_entry => Care::Input,
        "space" | "spacebar" => of_click(control),
        "delete" | "del" | "backspace" => Care::Consequential,
        _ if CHOICES.contains(&control.role.as_str()) => Care::Input,
        "pageup" | "pagedown" | "home" | "end" => Care::Look,
        _ if key.starts_with("arrow") => Care::Look,
        _ => Care::Input,
    }
}

fn is_enter(key: &str) -> bool {
    matches!(key, "enter" | "numpadenter" | "return" | "\n" | "\r")
}

pub(super) fn of_enter(control: &Control) -> Care {
    if control.enter_submits {
        return of_submit(control).max(Care::Input);
    }
    if !control.text_entry {
        return of_click(control);
    }
    // A chat box sends over a socket, where no request can be held, so doubt has to ask here.
    let sends = match &control.form {
        _ if control.secret => true,
        _ if is_search_box(control) => false,
        _ if Words::of(&control.name).speak_of_a_message() => true,
        Some(form) if control.multiline => {
            typed_fields(form).count() <= 1 && Words::of(&form.submit_name).name_a_deed()
        }
        _ => control.role != "combobox",
    };
    if sends { Care::Consequential } else { Care::Input }
}

fn of_submit(control: &Control) -> Care {
    let Some(form) = &control.form else { return Care::Consequential };
    let button = Words::of(if control.submits { &control.name } else { &form.submit_name });
    let named = button.name_a_deed() || button.start_like_a_deed();
    let mut fields = typed_fields(form);
    let harmless = match (form.method.to_lowercase().as_str(), fields.next(), fields.next()) {
        // It only closes its dialog.
        ("dialog", ..) => !named && !is_named_as_deed(control),
        ("get" | "", Some(field), None)
            if !field.secret && matches!(field.kind.as_str(), "search" | "text") =>
        {
            let label = Words::of(&field.label);
            if field.kind == "search" || label.speak_of_search() {
                !named || button.are_a_default_label()
            } else {
                !named && !label.speak_of_a_message()
            }
        }
        _ => false,
    };
    if harmless { Care::Operate } else { Care::Consequential }
}

fn typed_fields(form: &Form) -> impl Iterator<Item = &Field> {
    let is_button = |field: &Field| matches!(field.kind.as_str(), "submit" | "button" | "reset" | "image");
    form.fields.iter().filter(move |field| !field.hidden && !is_button(field))
}

fn is_search_box(control: &Control) -> bool {
    control.role == "searchbox" || Words::of(&control.name).speak_of_search()
}

/// A link named "Delete" mostly leads to a form. One that carries a token, a command or a record's id acts.
fn link_acts(control: &Control, href: &str) -> bool {
    let acts = |key: &str| {
        matches!(key, "action" | "do" | "op" | "cmd" | "id" | "confirm" | "_method")
            || names_a_token(key)
            || ["delete", "remove"].iter().any(|part| key.contains(part))
    };
    let query =
        href.split('#').next().and_then(|address| address.split_once('?')).map_or("", |(_, query)| query);
    let carries = url::form_urlencoded::parse(query.as_bytes()).any(|(key, _)| acts(&key.to_lowercase()));
    let hands_off = Url::parse(href).is_ok_and(|url| !matches!(url.scheme(), "http" | "https"));
    (carries || hands_off) && Words::of(&control.name).count() <= COMMAND_WORDS && is_named_as_deed(control)
}

fn is_named_as_deed(control: &Control) -> bool {
    let label = |words: Words| {
        let content = control.role != "button" && words.count() > LONGEST_LABEL;
        if content { words.first(COMMAND_WORDS) } else { words }
    };
    let name = label(Words::of(&control.name));
    let wordless = !name.has_letters();
    // Class names are full of "post" and "order", so those count only when nothing else names it.
    let hinted =
        control.hints.iter().map(|hint| label(Words::of_identifier(hint))).any(|hint| {
            hint.name_a_deed() || wordless && (hint.name_a_deed_icon() || hint.start_like_a_deed())
        });
    hinted || name.name_a_deed() || name.start_like_a_deed() || wordless && name.name_a_deed_icon()
}
