//! All that differs between Linux and macOS.
//!
//! The branches are ordinary `if`s, so that each system compiles and lints the other's too.

pub mod key_store;
pub mod memory;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use tabherd_config::Chord;

use crate::child;

const IS_MACOS: bool = cfg!(target_os = "macos");

/// On Linux the network service's own process has no sandbox to lose.
pub const ENABLED_BROWSER_FEATURES: &[&str] = if IS_MACOS { &[] } else { &["NetworkServiceInProcess2"] };
/// Chrome for macOS clones its app at each start, and leaves the clone when it is killed.
pub const DISABLED_BROWSER_FEATURES: &[&str] = if IS_MACOS { &["MacAppCodeSignClone"] } else { &[] };

/// Has a browser keep its temporary files in `folder`.
pub fn set_browser_temp_dir(browser: &mut Command, folder: &Path) {
    if IS_MACOS {
        browser.env("TMPDIR", folder).env("MAC_CHROMIUM_TMPDIR", folder);
    } else {
        // It binds a socket there, whose path may have only 107 bytes. This one is short, whatever the folder's is.
        browser.current_dir(folder).env("TMPDIR", "/proc/self/cwd");
    }
}

/// Where programs keep what they have downloaded.
pub fn cache_dir() -> Option<PathBuf> {
    if IS_MACOS {
        return Some(env::home_dir()?.join("Library/Caches"));
    }
    let chosen = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")))
}

/// The chord that does on this system what an agent means by `chord`.
pub fn native_chord(chord: &Chord) -> Chord {
    if IS_MACOS { chord.on_macos() } else { chord.clone() }
}

/// The editing command to send along with a key. On macOS it comes from the menu bar, which the protocol bypasses.
pub fn editing_command(chord: &Chord) -> Option<&'static str> {
    chord.command().filter(|_| IS_MACOS && !chord.is_control_character())
}

/// The command that opens an address in the person's browser. `None` without a desktop.
pub fn url_opener() -> Option<Command> {
    if IS_MACOS {
        return Some(child::command("open"));
    }
    ["DISPLAY", "WAYLAND_DISPLAY"].into_iter().find_map(env::var_os).map(|_| child::command("xdg-open"))
}

/// The command that shows a notification. `None` without a desktop.
pub fn notification(title: &str, body: &str) -> Option<Command> {
    if IS_MACOS {
        let mut command = child::command("osascript");
        let show = "display notification (item 2 of argv) with title (item 1 of argv)";
        command.args(["-e", "on run argv", "-e", show, "-e", "end run", "--", title, body]);
        return Some(command);
    }
    ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"].into_iter().find_map(env::var_os)?;
    let mut command = child::command("notify-send");
    command.args(["--app-name=Tabherd", "--", title, &without_markup(body)]);
    Some(command)
}

/// Notification servers render a little HTML, and `notify-send` undoes backslash escapes first.
fn without_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', "\\\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_s_words_make_no_markup() {
        assert_eq!(without_markup(r"<a href=x>&\074"), r"&lt;a href=x&gt;&amp;\\074");
    }
}
