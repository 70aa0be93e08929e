//! The kinds of action, and how each is written in a scenario file.

use strum::{IntoStaticStr, VariantArray};

/// The companion keys whose value is an element.
pub const ELEMENT_KEYS: [&str; 2] = ["on", "to"];

/// It is written `{ KEY = …, COMPANION = … }`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Verb {
    Open,
    Go,
    Click,
    DoubleClick,
    RightClick,
    Hover,
    Fill,
    Select,
    Check,
    Uncheck,
    Press,
    Upload,
    Drag,
    Scroll,
    Dialog,
    Login,
    Tab,
    Resize,
    Pause,
    Script,
    Clock,
    Unmock,
}

impl Verb {
    pub fn key(self) -> &'static str {
        self.into()
    }

    /// Whether the key's value is an element. Otherwise it is the first of the action's words.
    pub fn takes_element(self) -> bool {
        use Verb::*;
        !matches!(
            self,
            Open | Go | Press | Scroll | Dialog | Login | Tab | Resize | Pause | Script | Clock | Unmock
        )
    }

    /// The only words that the key's value can be, if it is such a choice.
    pub fn choices(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Go => Some(&["back", "forward", "reload"]),
            Self::Scroll => Some(&["up", "down", "left", "right"]),
            Self::Dialog => Some(&["accept", "dismiss"]),
            _ => None,
        }
    }

    pub fn companion(self) -> Option<&'static str> {
        match self {
            Self::Fill | Self::Dialog => Some("with"),
            Self::Select => Some("option"),
            Self::Press | Self::Scroll => Some("on"),
            Self::Upload => Some("file"),
            Self::Drag => Some("to"),
            _ => None,
        }
    }
}
