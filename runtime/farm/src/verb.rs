//! The kinds of action, and how each is written in a scenario file.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
}

/// How a verb is written: `{ KEY = …, COMPANION = … }`.
pub struct Syntax {
    pub verb: Verb,
    pub key: &'static str,
    /// Whether the key's value is an element. Otherwise it is the first of the action's words.
    pub takes_element: bool,
    pub companion: Option<&'static str>,
}

/// The companion keys whose value is an element.
pub const ELEMENT_KEYS: [&str; 2] = ["on", "to"];

const fn syntax(
    verb: Verb,
    key: &'static str,
    takes_element: bool,
    companion: Option<&'static str>,
) -> Syntax {
    Syntax { verb, key, takes_element, companion }
}

pub const SYNTAX: [Syntax; 19] = [
    syntax(Verb::Open, "open", false, None),
    syntax(Verb::Go, "go", false, None),
    syntax(Verb::Click, "click", true, None),
    syntax(Verb::DoubleClick, "double_click", true, None),
    syntax(Verb::RightClick, "right_click", true, None),
    syntax(Verb::Hover, "hover", true, None),
    syntax(Verb::Fill, "fill", true, Some("with")),
    syntax(Verb::Select, "select", true, Some("option")),
    syntax(Verb::Check, "check", true, None),
    syntax(Verb::Uncheck, "uncheck", true, None),
    syntax(Verb::Press, "press", false, Some("on")),
    syntax(Verb::Upload, "upload", true, Some("file")),
    syntax(Verb::Drag, "drag", true, Some("to")),
    syntax(Verb::Scroll, "scroll", false, Some("on")),
    syntax(Verb::Dialog, "dialog", false, Some("with")),
    syntax(Verb::Login, "login", false, None),
    syntax(Verb::Tab, "tab", false, None),
    syntax(Verb::Resize, "resize", false, None),
    syntax(Verb::Pause, "pause", false, None),
];

impl Verb {
    pub fn syntax(self) -> &'static Syntax {
        SYNTAX.iter().find(|syntax| syntax.verb == self).expect("each verb has a syntax")
    }
}
