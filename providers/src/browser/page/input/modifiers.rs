//! Holds modifier keys down while the mouse is used. Some pages read them from the mouse's events, and others
//! follow the keys themselves.

use chromiumoxide_cdp::cdp::browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType as Key};
use tabherd_config::{Chord, Modifiers};

use crate::browser::{Page, PageResult};

/// Lets the keys go when it is dropped, however the step ends.
pub struct HeldKeys<'a>(&'a Page);

/// `held` is what is down once the event has happened.
fn modifier_event(kind: Key, name: &str, held: Modifiers) -> DispatchKeyEventParams {
    DispatchKeyEventParams {
        modifiers: Some(held.0),
        key: Some(name.to_owned()),
        code: Some(format!("{name}Left")),
        windows_virtual_key_code: Chord::named(name).map(|key| key.key_code),
        location: Some(1),
        ..DispatchKeyEventParams::new(kind)
    }
}

impl Page {
    pub async fn hold(&self, modifiers: Modifiers) -> PageResult<HeldKeys<'_>> {
        let keys = HeldKeys(self);
        let mut held = Modifiers::default();
        for (bit, name) in modifiers.keys() {
            self.0.check()?;
            held.0 |= bit;
            self.0.state().input.modifiers = held;
            self.0.answer(self.0.session.send(modifier_event(Key::RawKeyDown, name, held))).await?;
        }
        Ok(keys)
    }
}

impl Drop for HeldKeys<'_> {
    fn drop(&mut self) {
        let page = &self.0.0;
        let mut held = std::mem::take(&mut page.state().input.modifiers);
        for (bit, name) in held.keys() {
            held.0 &= !bit;
            page.session.post(modifier_event(Key::KeyUp, name, held));
        }
    }
}
