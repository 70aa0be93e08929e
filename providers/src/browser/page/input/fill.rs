//! Replacing a field's value, and making sure that the field kept it.

use serde::Deserialize;
use serde_json::json;
use tabherd_config::{Chord, Origin, invalid};

use super::keyboard::{MAX_TYPED_KEYS, key};
use super::target::unless_gone;
use crate::browser::page::frames::MAIN;
use crate::browser::{Button, FieldKind, Page, PageError, PageResult, Ref, Target};

/// The most key presses for each size of a slider's step. Enough for any slider that a person could work by key.
const MAX_SLIDER_STEPS: usize = 400;

/// The sign-in fields of one frame.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct SignInFields {
    pub username: Option<Ref>,
    pub password: Option<Ref>,
    pub code: Option<Ref>,
    /// The button that signs in, if its name says so.
    pub button: Option<Ref>,
    #[serde(skip)]
    pub origin: Option<Origin>,
}

#[derive(Deserialize)]
struct Entered {
    empty: bool,
}

impl Page {
    /// Makes the next fill of `target` replace only `passage`, which must stand in it exactly once.
    pub async fn find_passage(&self, target: &mut Target, passage: &str) -> PageResult<()> {
        let places: Vec<String> =
            self.0.call(target.document, "findPassage", json!({ "passage": passage })).await?;
        // A part of a secret must not be found, or it could be guessed a letter at a time.
        let interceptor = self.0.interceptor();
        let is_shown = places.iter().any(|around| interceptor.scrubber().scrub(around).contains(passage));
        let (problem, advice) = match places.len() {
            _ if !is_shown => ("is not", "browser_read with its ref gives the exact text."),
            1 => {
                target.has_passage = true;
                return Ok(());
            }
            _ => ("stands more than once", "Add some of the text around it."),
        };
        let fact = format!("The `replace` text {problem} in {}, so nothing was changed.", target.description);
        Err(invalid(format!("{fact} {advice}")).into())
    }

    /// Puts `text` in place of the field's value. `check_value` tells, after settling, whether it stayed.
    pub async fn fill(&self, target: &Target, text: &str) -> PageResult<()> {
        let document = target.document;
        match target.kind.unwrap_or(FieldKind::Text) {
            _ if target.control.terminal => {
                self.0.run(document, "enterField", json!({})).await?;
                // Any shell clears its line on Control+u, along with an End that it did not understand.
                if !target.typed.is_empty() {
                    self.send_key(&key("End")?).await?;
                    self.send_key(&key("Control+u")?).await?;
                }
                self.type_lines(text).await
            }
            FieldKind::List => self.choose_native(target, &[text.to_owned()]).await,
            FieldKind::Picked => {
                self.0.state().input.sent.add();
                self.0.run(document, "pickValue", json!({ "text": text })).await
            }
            FieldKind::Stepped => self.step_to(target, text).await,
            FieldKind::Editor if !target.has_passage => {
                // Editors keep their own selection, and learn of it only through real input.
                self.click(target, Button::Left, 1).await?;
                self.0.run(document, "enterField", json!({})).await?;
                self.send_key(&Chord::select_all()).await?;
                self.draw_frames(1).await?;
                self.overwrite_selection(target, text).await
            }
            FieldKind::Editor | FieldKind::Structured => {
                self.0.run(document, "enterField", json!({})).await?;
                self.overwrite_selection(target, text).await
            }
            FieldKind::Text => {
                let Entered { empty } = self.0.call(document, "enterField", json!({ "text": text })).await?;
                match text {
                    "" if empty => Ok(()),
                    "" => self.send_key(&key("Backspace")?).await,
                    _ if target.watches_keys => self.type_or_insert(text).await,
                    _ => self.insert(text).await,
                }
            }
        }
    }

    async fn overwrite_selection(&self, target: &Target, text: &str) -> PageResult<()> {
        match text {
            _ if self.write_in_editor(target, text, target.has_passage).await? => Ok(()),
            "" => self.send_key(&key("Backspace")?).await,
            _ => self.insert(text).await,
        }
    }

    /// The second try, in the way that suits the field. False if there is none that could help.
    pub async fn fill_again(&self, target: &Target, text: &str) -> PageResult<bool> {
        match target.kind {
            Some(FieldKind::Text) if !target.has_passage && text.chars().count() <= MAX_TYPED_KEYS => {
                self.watch_again(target).await?;
                self.fill_slowly(target, text).await
            }
            Some(FieldKind::Editor | FieldKind::Structured) => {
                self.watch_again(target).await?;
                self.0.run(target.document, "pasteAgain", json!({ "text": text })).await?;
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    async fn watch_again(&self, target: &Target) -> PageResult<()> {
        self.begin_around(Some(target.document));
        self.0.run(target.document, "begin", json!({})).await
    }

    /// Fills a field key by key, with a frame between keys for masks that move the caret.
    async fn fill_slowly(&self, target: &Target, text: &str) -> PageResult<bool> {
        let Entered { empty } = self.0.call(target.document, "enterField", json!({})).await?;
        // The page has used up the keys, as when it sends a finished code: it must not get them twice.
        if empty && target.watches_keys {
            self.cancel_settle();
            return Ok(false);
        }
        if !empty {
            self.send_key(&key("Backspace")?).await?;
            // In a row of boxes that key moves the focus.
            self.0.run(target.document, "enterField", json!({})).await?;
        }
        for character in text.chars() {
            self.draw_frames(1).await?;
            self.type_keys(character.encode_utf8(&mut [0; 4])).await?;
        }
        Ok(true)
    }

    /// Pastes the whole text, as the last try, for a field that completes each half-typed value, as date pickers
    /// do. False if the field only dropped characters, which is its way of refusing them.
    pub async fn fill_at_once(&self, target: &Target, text: &str) -> PageResult<bool> {
        if target.kind != Some(FieldKind::Text) {
            return Ok(false);
        }
        let held: String = self.0.call(target.document, "fieldText", json!({})).await?;
        let mut typed = text.chars();
        if held.chars().filter(|held| held.is_alphanumeric()).all(|held| typed.any(|typed| typed == held)) {
            return Ok(false);
        }
        self.watch_again(target).await?;
        self.0.run(target.document, "enterField", json!({})).await?;
        self.insert(text).await?;
        // Such a script reads the field when a key comes up.
        self.send_key(&key("Shift")?).await?;
        Ok(true)
    }

    pub async fn check_value(&self, target: &Target, text: &str) -> PageResult<()> {
        match target.kind {
            _ if target.control.terminal => Ok(()),
            Some(FieldKind::List) => self.check_native(target, &[text.to_owned()]).await,
            _ => unless_gone(self.0.run(target.document, "checkValue", json!({ "text": text })).await),
        }
    }

    async fn step_to(&self, target: &Target, text: &str) -> PageResult<()> {
        let not_a_number = || invalid(format!("{} takes a number.", target.description));
        let wanted: f64 =
            text.trim().parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(not_a_number)?;
        self.0.run(target.document, "enterField", json!({})).await?;
        let current = || async {
            let text: String = self.0.call(target.document, "fieldText", json!({})).await?;
            text.parse::<f64>().map_err(|_| PageError::from(not_a_number()))
        };
        let mut value = current().await?;
        for (up, down) in [("PageUp", "PageDown"), ("ArrowRight", "ArrowLeft"), ("ArrowUp", "ArrowDown")] {
            let rising = value < wanted;
            for _ in 0..MAX_SLIDER_STEPS {
                if value == wanted || (value < wanted) != rising {
                    break;
                }
                self.send_key(&key(if rising { up } else { down })?).await?;
                let before = std::mem::replace(&mut value, current().await?);
                if value == before || (value > before) != rising {
                    break;
                }
            }
        }
        Ok(())
    }

    /// The sign-in fields of the page and of each frame that the agent can see.
    pub async fn sign_in_fields(&self) -> PageResult<Vec<SignInFields>> {
        let frames: Vec<u32> = {
            let state = self.0.state();
            state
                .frames
                .iter()
                .filter(|frame| frame.shown || frame.number == MAIN)
                .map(|frame| frame.number)
                .collect()
        };
        let mut found = Vec::new();
        for frame in frames {
            let document = self.0.document(frame).await?;
            let fields: SignInFields = self.0.call(document, "signInFields", json!({})).await?;
            if fields.username.or(fields.password).or(fields.code).is_some() {
                found.push(SignInFields { origin: self.origin_and_url(document).0, ..fields });
            }
        }
        Ok(found)
    }
}
