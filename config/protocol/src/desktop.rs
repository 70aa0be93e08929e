//! What a desktop reports of its apps, and the actions that it takes. These are also the messages of a
//! `computer.helper` program.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct App {
    /// Identifies this run of the app, and no later one.
    pub id: String,
    pub name: String,
    /// Its executable's name.
    #[serde(default)]
    pub program: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Window {
    pub id: String,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub active: bool,
    /// It must be answered before the app's other windows take input.
    #[serde(default)]
    pub modal: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Node {
    /// The same for as long as the control lasts.
    pub id: String,
    /// As ARIA names it, or `window`, `terminal`, `password` or `text`.
    pub role: String,
    pub name: String,
    /// Other words for what it does: a tooltip, an icon's name, the label beside it.
    pub hint: String,
    pub value: String,
    pub states: Vec<String>,
    pub can: Vec<Ability>,
    pub children: Vec<Node>,
    /// Some of its children were left out.
    pub cut: bool,
}

impl Node {
    pub fn is(&self, state: &str) -> bool {
        self.states.iter().any(|own| own == state)
    }

    /// Itself and all below it, in order.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        let mut next = vec![self];
        std::iter::from_fn(move || next.pop().inspect(|node| next.extend(node.children.iter().rev())))
    }

    /// A field that shows its password is known only by its label.
    pub fn is_secret(&self) -> bool {
        self.role == "password"
            || (matches!(&*self.role, "textbox" | "searchbox" | "combobox")
                && names_a_secret(if self.name.is_empty() { &self.hint } else { &self.name }))
    }
}

fn names_a_secret(label: &str) -> bool {
    const PARTS: &str = "password,passphrase,passcode,one-time code,verification code,security code,passwort,\
        kennwort,contraseña,mot de passe,wachtwoord,hasło,пароль,パスワード,密码,密碼";
    const WORDS: [&str; 7] = ["pin", "otp", "totp", "2fa", "mfa", "cvv", "senha"];
    let label = label.to_lowercase();
    let is_search = label.starts_with("search") || label.starts_with("filter");
    !is_search
        && (PARTS.split(',').any(|part| label.contains(part))
            || label.split(|c: char| !c.is_alphanumeric()).any(|word| WORDS.contains(&word)))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ability {
    Press,
    Fill,
    Select,
    Toggle,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Act {
    Press,
    /// Replaces the text, or sets the number.
    Fill {
        text: String,
    },
    /// Makes the node the chosen one of its list.
    Select,
    Toggle,
}
