//! Key names, as agents write them and as the browser wants them.

use std::fmt;
use std::str::FromStr;

use crate::{ToolError, invalid, text};

const ALT: i64 = 1;
const CONTROL: i64 = 2;
const META: i64 = 4;
const SHIFT: i64 = 8;
/// The modifier of Select all and Copy on this platform.
const COMMAND: i64 = if cfg!(target_os = "macos") { META } else { CONTROL };

/// Name, Windows key code, and other spellings.
const NAMED: &[(&str, i64, &[&str])] = &[
    ("Enter", 13, &["return", "numpadenter", "\n"]),
    ("Tab", 9, &["\t"]),
    ("Escape", 27, &["esc"]),
    ("Backspace", 8, &[]),
    ("Delete", 46, &["del"]),
    ("Insert", 45, &[]),
    ("Home", 36, &[]),
    ("End", 35, &[]),
    ("PageUp", 33, &["pgup"]),
    ("PageDown", 34, &["pgdn"]),
    ("ArrowLeft", 37, &["left"]),
    ("ArrowUp", 38, &["up"]),
    ("ArrowRight", 39, &["right"]),
    ("ArrowDown", 40, &["down"]),
    ("ContextMenu", 93, &[]),
    ("Shift", 16, &[]),
    ("Control", 17, &["ctrl"]),
    ("Alt", 18, &["option"]),
    ("Meta", 91, &["cmd", "command"]),
];

/// On a US keyboard: plain, with Shift, the key's name, its Windows key code.
const PUNCTUATION: &[(char, char, &str, i64)] = &[
    (' ', ' ', "Space", 32),
    (';', ':', "Semicolon", 186),
    ('=', '+', "Equal", 187),
    (',', '<', "Comma", 188),
    ('-', '_', "Minus", 189),
    ('.', '>', "Period", 190),
    ('/', '?', "Slash", 191),
    ('`', '~', "Backquote", 192),
    ('[', '{', "BracketLeft", 219),
    ('\\', '|', "Backslash", 220),
    (']', '}', "BracketRight", 221),
    ('\'', '"', "Quote", 222),
];
const SHIFTED_DIGITS: &str = ")!@#$%^&*(";

/// One key with the modifiers that are held for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chord {
    /// As `KeyboardEvent.key` has it: `Enter`, `a`, or a space.
    pub key: String,
    pub code: String,
    pub key_code: i64,
    pub modifiers: i64,
}

impl Chord {
    /// The key that types `character`.
    pub fn typing(character: char) -> Self {
        let upper = character.to_ascii_uppercase();
        let digit = SHIFTED_DIGITS.find(character).map(|at| char::from(b'0' + at as u8));
        let mark = PUNCTUATION.iter().find(|(plain, shifted, ..)| [*plain, *shifted].contains(&character));
        let (code, key_code, shifted) = match (digit, mark) {
            _ if upper.is_ascii_uppercase() => (format!("Key{upper}"), upper as i64, upper == character),
            _ if character.is_ascii_digit() => (format!("Digit{character}"), character as i64, false),
            (Some(digit), _) => (format!("Digit{digit}"), digit as i64, true),
            (_, Some(&(plain, _, code, key_code))) => (code.to_owned(), key_code, plain != character),
            _ => (String::new(), 0, false),
        };
        Self { key: character.to_string(), code, key_code, modifiers: if shifted { SHIFT } else { 0 } }
    }

    pub fn named(name: &str) -> Option<Self> {
        let lower = name.to_lowercase().replace(['_', '-', ' '], "");
        let known = NAMED
            .iter()
            .find(|(key, _, others)| key.eq_ignore_ascii_case(&lower) || others.contains(&&*lower));
        let function = lower.strip_prefix('f').and_then(|number| number.parse::<i64>().ok());
        let (key, key_code) = match (known, function) {
            (Some(&(key, key_code, _)), _) => (key.to_owned(), key_code),
            (None, Some(number @ 1..=12)) => (format!("F{number}"), 111 + number),
            _ if matches!(&*lower, "space" | "spacebar") => return Some(Self::typing(' ')),
            _ => {
                let single = name.strip_prefix("Key").or(name.strip_prefix("Digit")).map(str::to_lowercase);
                let character: char = single.as_deref().unwrap_or(name).parse().ok()?;
                return (!character.is_control()).then(|| Self::typing(character));
            }
        };
        Some(Self { code: key.clone(), key, key_code, modifiers: 0 })
    }

    pub fn enter() -> Self {
        Self { key: "Enter".to_owned(), code: "Enter".to_owned(), key_code: 13, modifiers: 0 }
    }

    pub fn select_all() -> Self {
        Self { modifiers: COMMAND, ..Self::typing('a') }
    }

    /// Whether Control, Alt or Meta is held.
    pub fn is_shortcut(&self) -> bool {
        self.modifiers & !SHIFT != 0
    }

    /// Whether it is a single character with Control alone, as in `Control+c`.
    pub fn is_control_character(&self) -> bool {
        self.modifiers == CONTROL && self.key.len() == 1
    }

    /// What it types, if anything.
    pub fn text(&self) -> Option<&str> {
        match &*self.key {
            _ if self.is_shortcut() => None,
            "Enter" => Some("\r"),
            key => key.parse::<char>().is_ok().then_some(key),
        }
    }

    /// The Mac's chord for an editing shortcut that agents write with Control, such as `Control+a`.
    pub fn on_macos(&self) -> Self {
        match (&*self.key.to_lowercase(), self.modifiers & !SHIFT) {
            ("a" | "c" | "v" | "x" | "z", CONTROL) => {
                Self { modifiers: self.modifiers & SHIFT | META, ..self.clone() }
            }
            ("y", CONTROL) => Self { modifiers: SHIFT | META, ..Self::typing('z') },
            _ => self.clone(),
        }
    }

    /// The editing command that it stands for.
    pub fn command(&self) -> Option<&'static str> {
        match (&*self.key.to_lowercase(), self.modifiers) {
            ("a", META) => Some("selectAll"),
            ("z", META) => Some("undo"),
            ("z", held) if held == SHIFT | META => Some("redo"),
            ("c" | "insert", CONTROL | META) => Some("copy"),
            ("x", CONTROL | META) | ("delete", SHIFT) => Some("cut"),
            ("insert", SHIFT) => Some("paste"),
            ("v", held) if held & (CONTROL | META) != 0 => Some("paste"),
            _ => None,
        }
    }
}

impl FromStr for Chord {
    type Err = ToolError;

    fn from_str(written: &str) -> Result<Self, ToolError> {
        let unknown = || {
            invalid(format!(
                "`key` \"{}\" is not a key. Write one such as Enter, Escape, ArrowDown, a or Control+a; \
                 browser_fill types text.",
                text::excerpt(written, 60)
            ))
        };
        let mut rest = if written.trim().is_empty() { written } else { written.trim() };
        let mut modifiers = 0;
        while let Some((held, key)) = rest.split_once('+').filter(|(held, _)| !held.is_empty()) {
            modifiers |= modifier_bit(held).ok_or_else(unknown)?;
            rest = key.trim();
        }
        let letter = rest.len() == 1 && modifiers != 0;
        let name = match modifiers & SHIFT {
            // "Control+A" means the A key, not Shift as well.
            0 if letter => rest.to_ascii_lowercase(),
            SHIFT if letter => rest.to_ascii_uppercase(),
            _ => rest.to_owned(),
        };
        let key = Self::named(&name).ok_or_else(unknown)?;
        Ok(Self { modifiers: key.modifiers | modifiers, ..key })
    }
}

impl fmt::Display for Chord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Modifiers(self.modifiers), if self.key == " " { "Space" } else { &self.key })
    }
}

fn modifier_bit(name: &str) -> Option<i64> {
    match &*name.trim().to_lowercase() {
        "alt" | "option" => Some(ALT),
        "control" | "ctrl" => Some(CONTROL),
        "meta" | "cmd" | "command" => Some(META),
        "controlormeta" => Some(COMMAND),
        "shift" => Some(SHIFT),
        _ => None,
    }
}

/// The keys that are held during a click, a hover or a drag, as the browser's bits. Written as `Control+Shift+`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modifiers(pub i64);

impl Modifiers {
    pub fn named(names: &[String]) -> Result<Self, ToolError> {
        let mut each = names.iter().flat_map(|name| name.split('+')).filter(|name| !name.trim().is_empty());
        each.try_fold(Self::default(), |held, name| {
            modifier_bit(name).map(|bit| Self(held.0 | bit)).ok_or_else(|| {
                invalid(format!(
                    "\"{}\" is no modifier. `modifiers` takes Control, Shift, Alt and Meta.",
                    text::excerpt(name, 60)
                ))
            })
        })
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Each key's bit and name.
    pub fn keys(self) -> impl Iterator<Item = (i64, &'static str)> {
        let all = [(CONTROL, "Control"), (ALT, "Alt"), (META, "Meta"), (SHIFT, "Shift")];
        all.into_iter().filter(move |(bit, _)| self.0 & bit != 0)
    }
}

impl fmt::Display for Modifiers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.keys().try_for_each(|(_, name)| write!(f, "{name}+"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_as_people_write_them() {
        for (written, meant) in [
            ("enter", "Enter"),
            ("Return", "Enter"),
            ("ctrl + A", "Control+a"),
            ("Control++", "Control+Shift++"),
            ("+", "Shift++"),
            (" ", "Space"),
            ("shift+a", "Shift+A"),
            ("Page_Down", "PageDown"),
            ("KeyQ", "q"),
            ("f5", "F5"),
            ("é", "é"),
            ("-", "-"),
        ] {
            assert_eq!(written.parse::<Chord>().unwrap().to_string(), meant, "{written}");
        }
    }

    #[test]
    fn editing_shortcuts_become_the_mac_s_own() {
        for (written, sent, command) in [
            ("Control+a", "Meta+a", Some("selectAll")),
            ("Control+Shift+z", "Meta+Shift+Z", Some("redo")),
            ("Control+y", "Meta+Shift+z", Some("redo")),
            ("Control+Enter", "Control+Enter", None),
        ] {
            let chord = written.parse::<Chord>().unwrap().on_macos();
            assert_eq!((&*chord.to_string(), chord.command()), (sent, command));
        }
    }

    #[test]
    fn what_is_no_key_is_refused() {
        for written in ["", "hello", "Hyper+a", "Control+", "F13", "\u{1b}"] {
            assert_eq!(
                written.parse::<Chord>().unwrap_err().code,
                crate::ErrorCode::InvalidArgument,
                "{written}"
            );
        }
    }
}
