//! The apps on a person's desktop, through their accessibility trees.
//!
//! A [`Desktop`] only reports and obeys: what may be seen and done is decided above it, the same for
//! every platform. Its types are also the protocol of a [`helper`] program.

mod helper;
#[cfg(target_os = "linux")]
mod linux;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tabherd_config::settings::ComputerSettings;
use tabherd_config::{ErrorCode, Scrubber, ToolError};

/// One platform's desktop. It must never move the pointer, send a key, use the clipboard or raise a window.
#[async_trait]
pub trait Desktop: Send + Sync {
    async fn apps(&self) -> Result<Vec<App>, DesktopError>;

    /// The app's open windows.
    async fn windows(&self, app: &str) -> Result<Vec<Window>, DesktopError>;

    /// What a person could see in the window. A password is not read.
    async fn inspect(&self, app: &str, window: &str) -> Result<Node, DesktopError>;

    async fn act(&self, app: &str, node: &str, act: &Act) -> Result<(), DesktopError>;
}

/// The helper if one is named, else this platform's own. Nothing is started before its first use.
pub fn open(settings: &ComputerSettings) -> Result<Arc<dyn Desktop>, DesktopError> {
    match &settings.helper {
        Some(program) => Ok(Arc::new(helper::Helper::new(program, &settings.pass_env))),
        #[cfg(target_os = "linux")]
        None => Ok(Arc::new(linux::AtSpi::default())),
        #[cfg(not(target_os = "linux"))]
        None => Err(DesktopError::Unsupported(
            "Tabherd itself works the desktop only on Linux. Here the operator must name a program in \
             computer.helper"
                .to_owned(),
        )),
    }
}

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

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DesktopError {
    /// The app, window or control is no longer there.
    Gone,
    /// It was not done, and cannot be.
    Unsupported(String),
    /// The control does not take that value.
    Invalid(String),
    /// No answer came, so an action may or may not have been done.
    Silent(String),
}

impl DesktopError {
    /// The error for the agent. An app or a helper may have written the reason.
    pub fn explain(self, scrubber: &Scrubber) -> ToolError {
        let (code, reason, next) = match self {
            Self::Gone => (ErrorCode::StaleRef, "That has closed or gone".to_owned(), " Inspect again."),
            Self::Unsupported(reason) => (ErrorCode::Unsupported, reason, ""),
            Self::Invalid(reason) => (ErrorCode::InvalidArgument, reason, ""),
            Self::Silent(reason) => (ErrorCode::Unresponsive, reason, " Inspect again in a moment."),
        };
        code.because(format!("{}.{next}", scrubber.excerpt(reason.trim_end_matches('.'), 1000)))
    }
}
