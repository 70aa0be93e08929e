//! Keyboard input: key presses and typed text.

use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchKeyEventParams, DispatchKeyEventType as Key, InsertTextParams,
};
use futures::future::try_join_all;
use serde_json::json;
use tabherd_config::Chord;
use tabherd_protocol::control::Control;

use super::target::unless_gone;
use crate::browser::{Page, PageError, PageResult, Target};
use crate::platform;

/// A longer text is inserted, and not typed key by key.
pub(super) const MAX_TYPED_KEYS: usize = 64;

pub(super) fn key(name: &str) -> PageResult<Chord> {
    Ok(name.parse()?)
}

fn key_events(chord: &Chord) -> [DispatchKeyEventParams; 2] {
    let event = |kind| DispatchKeyEventParams {
        modifiers: Some(chord.modifiers),
        key: Some(chord.key.clone()),
        code: Some(chord.code.clone()),
        windows_virtual_key_code: Some(chord.key_code),
        ..DispatchKeyEventParams::new(kind)
    };
    let text = chord.text().map(str::to_owned);
    let commands = platform::editing_command(chord).map(|command| vec![command.to_owned()]);
    let down = event(if text.is_some() { Key::KeyDown } else { Key::RawKeyDown });
    [DispatchKeyEventParams { unmodified_text: text.clone(), text, commands, ..down }, event(Key::KeyUp)]
}

impl Page {
    pub(crate) async fn send_key(&self, chord: &Chord) -> PageResult<()> {
        self.0.check()?;
        self.0.before_input();
        self.0.state().input.sent.add();
        let sent = try_join_all(key_events(chord).map(|event| self.0.session.send(event)));
        self.0.until_input_taken(sent).await
    }

    /// Enters text in one go, as an input method does.
    pub(crate) async fn insert(&self, text: &str) -> PageResult<()> {
        self.0.check()?;
        self.0.state().input.sent.add();
        self.0.until_input_taken(self.0.session.send(InsertTextParams::new(text))).await
    }

    /// Presses a key for each character. Line breaks and tabs are inserted, since their keys would
    /// send the form or leave the field.
    pub(crate) async fn type_keys(&self, text: &str) -> PageResult<()> {
        for character in text.chars() {
            match character.is_control() || character.len_utf16() > 1 {
                true => self.insert(character.encode_utf8(&mut [0; 4])).await?,
                false => self.send_key(&Chord::typing(character)).await?,
            }
        }
        Ok(())
    }

    pub async fn press(&self, target: &Target, chord: &Chord) -> PageResult<()> {
        if chord.key == "Enter" && chord.modifiers != 0 {
            self.0.refuse_new_tab(target)?;
        }
        // A terminal takes Control as it is on every system.
        let chord = &if target.control.terminal { chord.clone() } else { platform::native_chord(chord) };
        match chord.command() {
            // In a terminal these keys interrupt and edit.
            Some("copy" | "cut") if target.control.terminal && chord.is_control_character() => {
                self.send_key(chord).await
            }
            Some(command @ ("copy" | "cut" | "paste")) => {
                self.press_clipboard_key(target, chord, command, None).await.map(drop)
            }
            _ => self.send_key(chord).await,
        }
    }

    /// Types at the caret, leaving what is there. What is no text field, such as a canvas, gets a key for each
    /// character.
    pub async fn type_text(&self, target: &Target, text: &str) -> PageResult<()> {
        self.0.run(target.document, "beginTyping", json!({ "text": text })).await?;
        match &target.control {
            Control { terminal: true, .. } => self.type_lines(text).await,
            Control { text_entry: false, .. } => self.type_keys(text).await,
            Control { multiline: true, .. } if self.write_in_editor(target, text, true).await? => Ok(()),
            _ => self.type_or_insert(text).await,
        }
    }

    /// Fails if the field refused what was typed or pasted. False if it is as it was, but the page has answered.
    pub async fn check_entered(&self, target: &Target, text: &str) -> PageResult<bool> {
        match self.0.call(target.document, "checkEntered", json!({ "text": text })).await {
            Err(PageError::DocumentGone) => Ok(true),
            checked => checked,
        }
    }

    /// Fails if several lines were typed into a field, and it does not hold them as they were.
    pub async fn check_typed(&self, target: &Target, text: &str) -> PageResult<()> {
        if !text.contains('\n') {
            return Ok(());
        }
        unless_gone(self.0.run(target.document, "checkTyped", json!({ "text": text })).await)
    }

    /// Has the page script put `text` in place of an editor's selection, since editors indent and complete what is
    /// typed. `is_part` says that other text stays around it. False if the text needs real input.
    pub(super) async fn write_in_editor(
        &self,
        target: &Target,
        text: &str,
        is_part: bool,
    ) -> PageResult<bool> {
        self.0.state().input.sent.add();
        let is_written =
            self.0.call(target.document, "writeInEditor", json!({ "text": text, "isPart": is_part })).await?;
        if is_written {
            // Some pages read an editor when a key comes up.
            self.send_key(&key("Shift")?).await?;
        }
        Ok(is_written)
    }

    /// Types into a terminal, with Enter for each line break.
    pub(crate) async fn type_lines(&self, text: &str) -> PageResult<()> {
        for (at, line) in text.split(['\n', '\r']).enumerate() {
            if at > 0 {
                self.send_key(&Chord::enter()).await?;
            }
            self.type_or_insert(line).await?;
        }
        Ok(())
    }

    /// Types a short text. A long one is inserted but for its last key, which the page's scripts wait for.
    pub(crate) async fn type_or_insert(&self, text: &str) -> PageResult<()> {
        if text.chars().count() <= MAX_TYPED_KEYS {
            return self.type_keys(text).await;
        }
        let (most, last) = text.split_at(text.floor_char_boundary(text.len() - 1));
        self.insert(most).await?;
        self.type_keys(last).await
    }
}
