//! What the live page says about an element that is about to get input. A page wrote all of it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Control {
    pub role: String,
    pub name: String,
    /// Other words that say what it does: visible text, value, title, icon name or class words, id.
    pub hints: Vec<String>,
    /// Where it leads, if it is a link that really navigates. `#` and `javascript:` do not.
    pub href: Option<String>,
    /// It is a link in a page that has no token against forged requests, so its site may well write by GET.
    pub unguarded: bool,
    pub text_entry: bool,
    pub multiline: bool,
    /// A password or one-time code field.
    pub secret: bool,
    /// A click, Enter or Space on it submits its form.
    pub submits: bool,
    /// A field in which Enter submits its form.
    pub enter_submits: bool,
    pub form: Option<Form>,
    /// The text of the dialog that it is in.
    pub dialog: Option<String>,
    /// It is a terminal, which sends each key as it is typed and acts only on a whole line.
    pub terminal: bool,
    /// Its terminal runs a program that acts on single keys instead.
    pub acts_on_keys: bool,
    /// The question that stands just before it, if it is in no dialog or row.
    pub question: Option<String>,
    /// It says that it opens a menu, a panel or a dialog.
    pub opens: bool,
    /// It is one shape in a drawing, so its words are the drawing's content.
    pub is_shape: bool,
    /// Its form or dialog shows a total sum of money.
    pub near_total: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Form {
    pub method: String,
    pub action: String,
    /// The name of its default button.
    pub submit_name: String,
    pub fields: Vec<Field>,
    /// Its submit buttons that have a `name` attribute.
    pub buttons: Vec<Button>,
    /// What it would send, as a query: without secrets, and with the starts of long values.
    pub encoded: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Field {
    pub label: String,
    /// Its `name` and `autocomplete` attributes.
    pub name: String,
    /// An input's type, `select` or `textarea`.
    pub kind: String,
    /// Empty for a secret.
    pub value: String,
    pub secret: bool,
    pub hidden: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    pub name: String,
}
