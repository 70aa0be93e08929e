//! AT-SPI's roles and actions in the words of a snapshot.

use atspi::{Role, State};
use tabherd_protocol::desktop::Ability;

use super::object::States;

/// `None` for what is only decoration.
pub(super) fn name(role: Role) -> Option<&'static str> {
    use Role::*;
    Some(match role {
        ScrollBar | Separator | TearoffMenuItem | Arrow | ToolTip | RedundantObject => return None,
        Frame | Window => "window",
        Dialog | FileChooser | ColorChooser | FontChooser => "dialog",
        Alert => "alertdialog",
        Button | PushButtonMenu | ToggleButton => "button",
        CheckBox => "checkbox",
        RadioButton => "radio",
        Link => "link",
        Text | Entry | Editbar | DateEditor => "textbox",
        PasswordText => "password",
        Terminal => "terminal",
        ComboBox => "combobox",
        Slider | Dial => "slider",
        SpinButton => "spinbutton",
        ProgressBar | LevelBar => "progressbar",
        MenuBar => "menubar",
        Menu | PopupMenu => "menu",
        MenuItem => "menuitem",
        CheckMenuItem => "menuitemcheckbox",
        RadioMenuItem => "menuitemradio",
        PageTabList => "tablist",
        PageTab => "tab",
        List | ListBox | LayeredPane => "list",
        ListItem => "listitem",
        Tree => "tree",
        TreeItem => "treeitem",
        Table | TreeTable => "table",
        TableRow => "row",
        TableCell => "cell",
        TableColumnHeader | ColumnHeader => "columnheader",
        TableRowHeader | RowHeader => "rowheader",
        ToolBar => "toolbar",
        StatusBar | InfoBar | Notification => "status",
        Heading => "heading",
        Label | Static | Paragraph | Caption | AcceleratorLabel => "text",
        Icon | Image | Animation | DesktopIcon => "img",
        Canvas | DrawingArea => "canvas",
        DocumentFrame | DocumentWeb | DocumentText | DocumentEmail => "document",
        _ => "group",
    })
}

pub(super) fn states(role: Role, states: States) -> Vec<String> {
    let is_on = states.has(State::Checked) || states.has(State::Pressed);
    let words = [
        ("disabled", !states.has(State::Sensitive) && !states.has(State::Enabled)),
        ("checked", is_on && !matches!(role, Role::ToggleButton | Role::Button)),
        ("pressed", is_on && role == Role::ToggleButton),
        ("mixed", states.has(State::Indeterminate) && role == Role::CheckBox),
        ("selected", states.has(State::Selected)),
        ("expanded", states.has(State::Expanded)),
        ("collapsed", states.has(State::Expandable) && !states.has(State::Expanded)),
        ("multiline", states.has(State::MultiLine) && matches!(role, Role::Text | Role::Entry)),
    ];
    words.into_iter().filter(|(_, holds)| *holds).map(|(word, _)| word.to_owned()).collect()
}

/// Which of an object's actions does that. Menus and lists are read and worked while closed, since
/// opening one takes the pointer and the keyboard from the person.
pub(super) fn action(role: Role, states: States, ability: Ability, actions: &[String]) -> Option<usize> {
    use Role::*;
    const PRESSES: &[&str] = &["click", "press", "activate", "jump", "open", "dodefault"];
    const TOGGLES: &[&str] =
        &["toggle", "check", "uncheck", "expand or contract", "click", "press", "activate"];
    let switches = matches!(role, CheckBox | RadioButton | ToggleButton | CheckMenuItem | RadioMenuItem);
    let wanted = match (ability, role) {
        (_, Menu | PopupMenu | MenuBar | ComboBox | SpinButton | PasswordText | Frame | Window | Dialog) => {
            &[]
        }
        (Ability::Toggle, _) if switches => TOGGLES,
        // Every cell of a GTK table offers to expand.
        (Ability::Toggle, _) if states.has(State::Expandable) => &TOGGLES[..4],
        (Ability::Toggle, _) => &TOGGLES[..3],
        (Ability::Press, _) if !switches => PRESSES,
        _ => &[],
    };
    wanted.iter().find_map(|wanted| actions.iter().position(|action| action == wanted))
}
