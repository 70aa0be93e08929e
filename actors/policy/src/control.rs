//! Reads the facts about a live control: its labels, its keys, and the request that it would send.

use std::collections::BTreeMap;

use tabherd_config::Effect;
use tabherd_protocol::control::{Control, Field, Form};
use url::Url;

use super::words::Words;
use super::{Request, Write};

/// Their names say what is chosen, not what is done: "Pay by card", "Send me news".
const CHOICES: [&str; 8] =
    ["checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio", "combobox", "listbox", "slider"];

/// Past this, a clickable row or card is showing content, which may mention anything.
const MAX_LABEL_WORDS: usize = 10;

/// How much of content, or of a link's text, can still be a command.
pub(super) const COMMAND_WORDS: usize = 3;

/// What a control is called: its name, and its visible text, title or icon.
pub(super) struct Labels {
    pub name: Words,
    hints: Vec<Words>,
}

impl Labels {
    pub fn of(control: &Control) -> Self {
        let label = |words: Words| {
            let content = control.role != "button" && words.count() > MAX_LABEL_WORDS;
            if content { words.first(COMMAND_WORDS) } else { words }
        };
        let hint = |hint: &String| {
            if hint.contains('“') { Words::of_label(hint) } else { Words::of_identifier(hint) }
        };
        Self {
            name: label(Words::of_label(&control.name)),
            hints: control.hints.iter().map(hint).map(label).collect(),
        }
    }

    /// Those of the button that a click on `control`, or Enter in it, submits `form` with.
    pub fn of_submit(control: &Control, form: &Form) -> Self {
        match control.submits {
            true => Self::of(control),
            false => Self { name: Words::of_label(&form.submit_name), hints: Vec::new() },
        }
    }

    pub fn name_a_deed(&self) -> bool {
        // Class names are full of "post" and "order", so those count only when nothing else names it.
        let wordless = !self.name.has_letters();
        self.name.read_as_a_deed()
            || self.hints.iter().any(|hint| hint.name_a_deed() || wordless && hint.read_as_a_deed())
            || self.icon_effect().is_some()
    }

    pub fn effect(&self) -> Option<Effect> {
        let wordless = !self.name.has_letters();
        let hinted =
            self.hints.iter().filter(|hint| wordless || hint.name_a_deed()).filter_map(Words::effect);
        hinted.max().max(self.name.effect()).max(self.name.field_effect()).max(self.icon_effect())
    }

    fn icon_effect(&self) -> Option<Effect> {
        let icons = self.hints.iter().chain([&self.name]).filter(|_| !self.name.has_letters());
        icons.filter_map(Words::icon_effect).max()
    }
}

/// A key with its modifiers, in lower case.
pub(super) struct Key {
    pub name: String,
    /// Control or Meta is held.
    pub command: bool,
    pub alt: bool,
}

impl Key {
    /// `chord` is written as agents write it: `a`, `Enter`, `Control+Enter`.
    pub fn of(chord: &str) -> Self {
        let chord = chord.to_lowercase();
        let (modifiers, key) = chord.rsplit_once('+').unwrap_or(("", &chord));
        let held = |names: &[&str]| names.iter().any(|name| modifiers.contains(name));
        let name = match key {
            " " | "spacebar" => "space",
            "numpadenter" | "return" | "\n" | "\r" => "enter",
            "del" => "delete",
            "esc" => "escape",
            key => key.trim(),
        };
        Self {
            name: name.to_owned(),
            command: held(&["control", "ctrl", "meta", "cmd", "command", "super"]),
            alt: held(&["alt", "option"]),
        }
    }

    pub fn saves_or_sends(&self) -> bool {
        self.command && matches!(&*self.name, "enter" | "s")
    }
}

pub(super) fn is_choice(control: &Control) -> bool {
    CHOICES.contains(&control.role.as_str())
}

pub(super) fn is_search_box(control: &Control) -> bool {
    control.role == "searchbox" || Words::of(&control.name).speak_of_search()
}

/// The text that a control such as Yes answers.
pub(super) fn prompt_of(control: &Control) -> Option<Words> {
    control.dialog.as_deref().or(control.question.as_deref()).map(Words::of)
}

pub(super) fn visible_fields(form: &Form) -> impl Iterator<Item = &Field> {
    let is_button = |field: &Field| matches!(field.kind.as_str(), "submit" | "button" | "reset" | "image");
    form.fields.iter().filter(move |field| !field.hidden && !is_button(field))
}

/// The write that following a link would be.
pub(super) fn link_write(href: &str) -> Option<Write> {
    navigation("GET", &Url::parse(href).ok()?, "")
}

/// The write that the browser would send for a form, if no script steps in.
pub(super) fn form_write(form: &Form) -> Option<Write> {
    let mut url = Url::parse(&form.action).ok()?;
    if form.method.eq_ignore_ascii_case("post") {
        return navigation("POST", &url, &form.encoded);
    }
    url.set_query(Some(&form.encoded));
    navigation("GET", &url, "")
}

fn navigation(method: &str, url: &Url, body: &str) -> Option<Write> {
    let headers = BTreeMap::new();
    Request { method, url, headers: &headers, body: Some(body), resource_type: "Document" }.as_write(&[])
}
