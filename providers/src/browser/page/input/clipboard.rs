//! Copying and pasting with a clipboard of the agent's own.
//!
//! The browser's clipboard is shared by all agents, and in a window it is the person's. So its keys are
//! never really pressed: the page script acts them out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tabherd_config::{Chord, ErrorCode, Scrubber};

use crate::browser::{Page, PageError, PageResult, Target};
use crate::platform::native_chord;

const PLAIN_TEXT: &str = "text/plain";

/// What was copied, by media type.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clipboard(BTreeMap<String, String>);

impl Clipboard {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.0.values().map(String::len).sum()
    }

    pub fn text(&self) -> &str {
        self.0.get(PLAIN_TEXT).map_or("", String::as_str)
    }

    /// Says whether it held a secret. Then only its plain text is kept, since markup can split one up.
    pub fn redact(&mut self, scrubber: &Scrubber) -> bool {
        let has_secret = self.0.values().any(|content| scrubber.finds_any_in(content));
        if has_secret {
            self.0.retain(|kind, _| kind == PLAIN_TEXT);
            self.0.values_mut().for_each(|text| scrubber.scrub_in_place(text));
        }
        has_secret
    }
}

/// What became of a key that the script acted out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pasted {
    /// The page's own script took it.
    Handled,
    /// It went into the focused field.
    Inserted,
    Ignored,
}

impl Page {
    /// Presses the key for `command`, which is `copy`, `cut` or `paste`.
    pub(super) async fn press_clipboard_key(
        &self,
        target: &Target,
        chord: &Chord,
        command: &str,
        clipboard: Option<&Clipboard>,
    ) -> PageResult<Pasted> {
        let Chord { key, code, key_code, modifiers } = chord;
        let request = json!({
            "key": key, "code": code, "keyCode": key_code, "modifiers": modifiers, "command": command, "formats": clipboard,
        });
        self.0.check()?;
        self.0.before_input();
        self.0.state().input.sent.add();
        match self.0.call(target.document, "pressClipboardKey", request).await {
            Err(PageError::DocumentGone) => Ok(Pasted::Handled),
            outcome => outcome,
        }
    }

    pub async fn paste(&self, target: &Target, chord: &Chord, clipboard: &Clipboard) -> PageResult<Pasted> {
        let pasted = match target.control.terminal {
            // It would take the text twice: from the event, which it does not cancel, and from the field.
            true => Pasted::Inserted,
            false => self.press_clipboard_key(target, &native_chord(chord), "paste", Some(clipboard)).await?,
        };
        // A page may keep what was copied to itself, as file managers do.
        if clipboard.is_empty() && pasted != Pasted::Handled {
            let why = "Nothing has been copied, with Control+c or by a page. Use browser_fill.";
            return Err(ErrorCode::Unsupported.because(why).into());
        }
        if target.control.terminal {
            self.type_lines(&clipboard.text().replace("\r\n", "\n")).await?;
        } else if pasted == Pasted::Inserted {
            self.insert(clipboard.text()).await?;
        }
        Ok(pasted)
    }
}
