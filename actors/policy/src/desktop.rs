//! What asks on the desktop. No request can be held there, so doubt asks at the control.

use tabherd_config::{ErrorCode, Origin};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_protocol::control::Control;
use tabherd_protocol::desktop::{Act, App, Node};

use super::Verdict;
use super::care::{self, Care};
use super::control::is_search_box;
use super::words::Words;

/// Anywhere in the name of an app or its program.
const GUARDED_PARTS: &str = "terminal,console,konsole,alacritty,ghostty,tilix,terminator,terminology,ptyxis,guake,\
    yakuake,powershell,putty,blackbox,password,passwort,keepass,bitwarden,vaultwarden,lastpass,dashlane,enpass,\
    nordpass,qtpass,seahorse,keyring,keychain,kwallet,secrets,authenticator,pinentry,askpass,polkit,policykit,\
    prompter,kleopatra,roboform,pwsafe";
/// Only as whole words.
const GUARDED_WORDS: &str = "kgx,kitty,foot,footclient,st,rxvt,urxvt,sakura,tilda,tabby,hyper,warp,rio,cmd,wt,iterm2,pass,keeper,vault";

/// What a ref stood for when it was shown. It is stale once any of this is different.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub window: String,
    pub id: String,
    pub role: String,
    pub name: String,
    /// What else says what it acts on: its row's text, or its dialog's.
    pub context: String,
    pub in_dialog: bool,
}

/// Whether it is a terminal or a password manager, in which every call asks.
pub fn is_guarded(app: &App) -> bool {
    let names = format!("{} {}", app.name, app.program).to_lowercase();
    let is_guarded_word =
        |word: &str| word.ends_with("term") || GUARDED_WORDS.split(',').any(|it| it == word);
    GUARDED_PARTS.split(',').any(|part| names.contains(part))
        || names.split(|c: char| !c.is_alphanumeric()).any(is_guarded_word)
}

/// The console calls its pages `Wall · Tabherd` or `Tabherd`, and a browser adds its own name.
pub fn titles_the_console(title: &str) -> bool {
    let page = title.split(['-', '–', '—', '|']).next().unwrap_or_default().trim();
    title.contains("· Tabherd") || page == "Tabherd" || page.eq_ignore_ascii_case("Tabherd console")
}

/// Whether `text` is an address of the daemon's. Address bars leave the scheme out.
pub fn addresses_the_console(text: &str, is_own: impl Fn(&Origin) -> bool) -> bool {
    let text = text.trim();
    let forms = if text.contains("://") { &[""][..] } else { &["http://", "https://"] };
    !text.contains(char::is_whitespace)
        && forms
            .iter()
            .filter_map(|scheme| Origin::of_address(&format!("{scheme}{text}")))
            .any(|it| is_own(&it))
}

/// Also if the console is only on one of its tabs.
pub fn shows_the_console(root: &Node, is_own: impl Fn(&Origin) -> bool) -> bool {
    root.all().any(|node| match &*node.role {
        "window" | "dialog" | "document" | "tab" => titles_the_console(&node.name),
        "textbox" | "combobox" | "searchbox" => addresses_the_console(&node.value, &is_own),
        _ => false,
    })
}

/// For an app that the thread holds, and that is not guarded.
pub fn judge(target: &Target, node: &Node, act: &Act, ask_always: bool) -> Verdict {
    let name = Words::of(&target.name);
    let is_field = matches!(&*node.role, "textbox" | "searchbox");
    let control = Control {
        role: node.role.clone(),
        name: if is_field && target.name.is_empty() { node.hint.clone() } else { target.name.clone() },
        hints: vec![node.hint.clone()],
        text_entry: is_field,
        ..Control::default()
    };
    let is_command = matches!(&*node.role, "button" | "menuitem" | "link");
    let label = if name.has_letters() { name } else { Words::of(&format!("{} {}", target.name, node.hint)) };
    let effect = match act {
        _ if node.is_secret() => Care::Secret,
        Act::Fill { .. } | Act::Select => Care::Input,
        _ if is_command && label.start_with_the_clipboard() => {
            let fact = "That control uses the person's clipboard, which Tabherd never does";
            return Verdict::Refuse(
                ErrorCode::Unsupported.because(format!("{fact}. Read the text, and fill it in.")),
            );
        }
        Act::Press if is_field && is_search_box(&control) => Care::Input,
        Act::Press if is_field => Care::Consequential,
        Act::Toggle if node.role != "button" => Care::Input,
        // It opens or runs whatever the row stands for.
        Act::Press if !is_command => Care::Consequential,
        _ if target.in_dialog && label.decline() => Care::Operate,
        Act::Press if target.in_dialog || label.count() == 0 && target.name.is_empty() => Care::Consequential,
        _ if label.start_like_a_command() => Care::Consequential,
        _ => care::of_click(&control),
    };
    match effect {
        Care::Secret => Verdict::Refuse(
            ErrorCode::NeedsHuman
                .because("That is a password field. Ask your user to fill it in themselves."),
        ),
        Care::Consequential => Verdict::Ask(GateKind::Computer),
        Care::Input if ask_always => Verdict::Ask(GateKind::Computer),
        _ => Verdict::Allow,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_judged_by_their_words_and_place() {
        let fill = || Act::Fill { text: "x".into() };
        for (role, name, in_dialog, act, expected) in [
            ("button", "Next", false, Act::Press, "allow"),
            ("button", "7", false, Act::Press, "allow"),
            ("button", "=", false, Act::Press, "allow"),
            ("button", "Send", false, Act::Press, "ask"),
            ("button", "Löschen", false, Act::Toggle, "ask"),
            ("button", "", false, Act::Press, "ask"),
            ("menuitem", "Quit", false, Act::Press, "ask"),
            ("menuitem", "Save As…", false, Act::Press, "ask"),
            ("menuitem", "Paste", false, Act::Press, "unsupported"),
            ("button", "Continue", true, Act::Press, "ask"),
            ("button", "Cancel", true, Act::Press, "allow"),
            ("button", "Close without Saving", true, Act::Press, "ask"),
            ("cell", "setup.sh", false, Act::Press, "ask"),
            ("cell", "Delete me", false, Act::Select, "allow"),
            ("checkbox", "Send me news", true, Act::Toggle, "allow"),
            ("textbox", "Message", false, fill(), "allow"),
            ("textbox", "Message", false, Act::Press, "ask"),
            ("textbox", "Search", false, Act::Press, "allow"),
            ("textbox", "New password:", false, fill(), "needs_human"),
            ("password", "", false, fill(), "needs_human"),
        ] {
            let node = Node { role: role.into(), name: name.into(), ..Node::default() };
            let [window, id, context] = <[String; 3]>::default();
            let target = Target { window, id, role: role.into(), name: name.into(), context, in_dialog };
            let verdict = match judge(&target, &node, &act, false) {
                Verdict::Allow => "allow".to_owned(),
                Verdict::Ask(_) => "ask".to_owned(),
                Verdict::Refuse(error) => error.code.to_string(),
            };
            assert_eq!(verdict, expected, "{role} {name:?}");
        }
    }

    #[test]
    fn terminals_password_managers_and_the_console_are_known() {
        let guarded =
            |name: &str| is_guarded(&App { id: String::new(), name: name.into(), program: String::new() });
        assert!(
            ["gnome-terminal-server", "xterm", "org.gnome.World.Secrets", "KeePassXC", "foot"].map(guarded)
                == [true; 5]
        );
        assert!(["mousepad", "Football", "Compass"].map(guarded) == [false; 3]);
        assert!(
            ["(2) Approvals · Tabherd — Mozilla Firefox", "Tabherd - Chromium"].map(titles_the_console)
                == [true; 2]
        );
        assert!(["Tabherd notes.txt", "tabherd - Files"].map(titles_the_console) == [false; 2]);
        let own = |text| addresses_the_console(text, |origin| origin.is_loopback() && origin.port() == 7420);
        assert!(
            ["localhost:7420/#/wall", "http://127.0.0.1:7420", "localhost:3000", "7420"].map(own)
                == [true, true, false, false]
        );
    }
}
