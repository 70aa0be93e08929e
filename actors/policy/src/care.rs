//! Whether a click, a key or a drag must ask before it is sent. Every write is held as it leaves, so
//! only a control that plainly does a deed asks here.

use tabherd_protocol::control::{Control, Field};
use url::Url;

use super::control::{
    COMMAND_WORDS, Key, Labels, form_write, is_choice, is_search_box, link_write, prompt_of, visible_fields,
};
use super::request::{may_command_a_record, names_a_token, statement_effect};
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

/// With Control, these only edit, search or give up a shell's line. Others, such as o, j and m, may run it.
const LINE_EDITING_KEYS: [&str; 14] = ["a", "b", "c", "e", "f", "g", "h", "k", "l", "n", "p", "r", "u", "w"];

pub(super) fn of_click(control: &Control) -> Care {
    let role = control.role.as_str();
    match &control.href {
        _ if control.submits => of_submit(control),
        Some(href) if link_acts(control, href) => Care::Consequential,
        Some(_) => Care::Look,
        None if is_choice(control) => Care::Input,
        None if control.text_entry || control.opens || control.is_shape || role == "tab" => Care::Operate,
        None if does_a_deed(control, &Labels::of(control)) => Care::Consequential,
        None if role == "option" => Care::Input,
        None => Care::Operate,
    }
}

pub(super) fn of_typing(control: &Control) -> Care {
    match control {
        Control { secret: true, .. } => Care::Secret,
        Control { acts_on_keys: true, .. } => Care::Consequential,
        _ => Care::Input,
    }
}

pub(super) fn of_drop(target: &Control) -> Care {
    let labels = Labels::of(target);
    if target.secret {
        Care::Secret
    } else if labels.name_a_deed()
        || labels.name.count() <= COMMAND_WORDS && labels.name.icon_effect().is_some()
    {
        Care::Consequential
    } else {
        Care::Operate
    }
}

pub(super) fn of_key(control: &Control, chord: &str) -> Care {
    let key = Key::of(chord);
    match &*key.name {
        _ if control.terminal && may_run_a_line(&key) => Care::Consequential,
        "tab" | "escape" => Care::Look,
        name if control.acts_on_keys && !moves_around(name) => Care::Consequential,
        _ if key.saves_or_sends() => Care::Consequential,
        "enter" => of_enter(control),
        _ if control.secret => Care::Secret,
        // An access key clicks an element that we have not looked at.
        name if key.alt && name.chars().count() == 1 => Care::Consequential,
        _ if control.text_entry => Care::Input,
        "space" => of_click(control),
        "delete" | "backspace" => Care::Consequential,
        _ if is_choice(control) => Care::Input,
        name if moves_around(name) => Care::Look,
        _ => Care::Input,
    }
}

fn moves_around(key: &str) -> bool {
    matches!(key, "pageup" | "pagedown" | "home" | "end") || key.starts_with("arrow")
}

/// What is pasted may hold a line break.
fn may_run_a_line(Key { name, command, alt }: &Key) -> bool {
    let is_function_key = name.len() > 1 && name.starts_with('f');
    let edits = !command || name.starts_with("arrow") || LINE_EDITING_KEYS.contains(&&**name);
    matches!(&**name, "enter" | "insert") || is_function_key || *alt || !edits
}

pub(super) fn of_enter(control: &Control) -> Care {
    match control {
        Control { terminal: true, .. } => Care::Consequential,
        Control { enter_submits: true, .. } => of_submit(control).max(Care::Input),
        Control { text_entry: false, .. } => of_click(control),
        Control { secret: true, .. } => Care::Consequential,
        Control { multiline: false, .. }
            if !is_search_box(control) && Words::of(&control.name).speak_of_a_message() =>
        {
            Care::Consequential
        }
        _ => Care::Input,
    }
}

pub(super) fn turns_a_page(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| "<>‹›«» ".contains(c))
}

fn of_submit(control: &Control) -> Care {
    let Some(form) = &control.form else { return Care::Consequential };
    let button = Labels::of_submit(control, form);
    let fields: Vec<&Field> = visible_fields(form).collect();
    let searches = |field: &&Field| field.kind == "search" || Words::of(&field.label).speak_of_search();
    let is_private = |field: &&Field| field.secret || Words::of(&field.label).speak_of_a_message();
    let is_plain_search =
        matches!(fields[..], [field] if searches(&field)) && button.name.are_a_default_label();
    let shows = button.name.only_show() || turns_a_page(&form.submit_name);
    let harmless = match form.method.to_lowercase().as_str() {
        "get" | "" if is_plain_search => form_write(form).is_none(),
        // Its own words outweigh an id such as `search-submit`.
        "get" | "" if shows && !button.name.read_as_a_deed() => form_write(form).is_none(),
        _ if does_a_deed(control, &button) => false,
        // It only closes its dialog.
        "dialog" => true,
        "post" => {
            let has_statement = form.fields.iter().any(|field| statement_effect(&field.value).is_some());
            !has_statement && (shows || form_write(form).is_none())
        }
        _ if form_write(form).is_some() => false,
        _ if shows || fields.iter().any(searches) => true,
        // A script's form mostly has no method either, so several fields are no sign of a query.
        _ => match fields[..] {
            [] => true,
            [field] => matches!(&*field.kind, "text" | "select" | "number" | "date") && !is_private(&field),
            _ => false,
        },
    };
    if harmless { Care::Operate } else { Care::Consequential }
}

/// By its own words, or as the Yes to a question that names one.
fn does_a_deed(control: &Control, labels: &Labels) -> bool {
    let asks_about_one = |prompt: Words| prompt.read_as_a_deed();
    labels.name_a_deed() || labels.name.affirm() && prompt_of(control).is_some_and(asks_about_one)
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
    let labels = Labels::of(control);
    // No link signs in: it leads to the form.
    let is_named = labels.name.count() <= COMMAND_WORDS && !labels.name.speak_of_signing_in();
    let may_write_by_get = control.unguarded && Url::parse(href).is_ok_and(|url| may_command_a_record(&url));
    may_write_by_get
        || link_write(href).is_some()
        || (carries || hands_off) && is_named && does_a_deed(control, &labels)
}
