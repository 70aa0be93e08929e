use super::*;

fn asks(action: Action<'_>) -> bool {
    World::new().asks(GRANTED, action) != "no"
}

#[test]
fn no_labelled_consequential_control_is_missed_and_few_harmless_ones_ask() {
    let (mut missed, mut needless, mut harmless) = (Vec::new(), Vec::new(), 0);
    for line in include_str!("controls.tsv").lines().filter(|line| !line.starts_with('#')) {
        let row: Vec<_> = line.split('\t').collect();
        let mut control = if row[2] == "link" { link(row[3], "/page") } else { control(row[2], row[3]) };
        control.hints.extend(row.get(4).map(|hint| hint.to_string()));
        harmless += usize::from(row[1] == "harmless");
        match (row[1], asks(Action::Click(&control))) {
            ("consequential", false) => missed.push(line),
            ("harmless", true) => needless.push(line),
            _ => {}
        }
    }
    println!("{} of {harmless} harmless controls ask: {needless:#?}", needless.len());
    assert_eq!(missed, [""; 0]);
    assert!(needless.len() * 50 <= harmless, "over 2%");
}

#[test]
fn only_a_one_field_get_search_is_submitted_unasked() {
    for (method, fields, button, expected) in [
        ("get", &[("search", "")][..], "", false),
        ("get", &[("text", "Search"), ("hidden", "is_staff"), ("submit", "Search")], "Search", false),
        ("GET", &[("text", "City")], "Go", false),
        ("get", &[("search", "Products")], "Submit", false),
        ("get", &[("text", "Amount")], "Submit", true),
        ("get", &[("search", "User")], "Delete", true),
        ("get", &[("text", "Message")], "", true),
        ("get", &[("email", "Address")], "Go", true),
        ("get", &[("text", "From"), ("text", "To")], "Search", true),
        ("get", &[], "Next", true),
        ("post", &[("search", "Search")], "Search", true),
        ("dialog", &[], "Close", false),
        ("dialog", &[], "Delete", true),
    ] {
        let form = form(method, fields, button);
        let clicked = Control { submits: true, form: form.clone(), ..control("button", button) };
        let field = Control { enter_submits: true, form, ..control("textbox", "") };
        for action in [
            Action::Click(&clicked),
            Action::TypeAndSubmit(&field),
            Action::Press { on: &field, key: "Enter" },
        ] {
            assert_eq!(asks(action), expected, "{action:?}");
        }
    }
}

#[test]
fn keys_are_judged_by_what_has_the_focus() {
    let area = |name, form| Control { multiline: true, form, ..control("textbox", name) };
    let article = form("post", &[("text", "Title"), ("textarea", "Body")], "Save");
    for (on, key, expected) in [
        (control("textbox", "Ask anything"), "Enter", true),
        (control("textbox", "Ask anything"), "a", false),
        (control("textbox", "Filter rows"), "Enter", false),
        (control("combobox", "Country"), "Enter", false),
        (area("", None), "Enter", true),
        (area("", None), "Shift+Enter", false),
        (area("", form("get", &[("textarea", "")], "Send")), "Enter", true),
        (area("Body", article.clone()), "Enter", false),
        (area("Body", article.clone()), "Meta+Enter", true),
        (area("Body", article), "Backspace", false),
        (control("button", "Pay"), "Space", true),
        (control("button", "Pay"), "Tab", false),
        (control("row", "Invoice 12"), "Delete", true),
        (Control::default(), "Alt+d", true),
        (Control::default(), "PageDown", false),
        (password(), "Tab", false),
        (password(), "Enter", true),
    ] {
        assert_eq!(asks(Action::Press { on: &on, key }), expected, "{key} on {on:?}");
    }
}

#[test]
fn a_link_asks_only_if_its_address_acts() {
    for (name, path, expected) in [
        ("Delete", "/users/2/delete/?_changelist_filters=q%3Dada", false),
        ("Sign in", "/login?next=/", false),
        ("How to delete a branch", "/article?id=7", false),
        ("Delete", "/delete.php?id=7", true),
        ("Trash", "/post.php?post=7&action=trash&_wpnonce=1f", true),
    ] {
        assert_eq!(asks(Action::Click(&link(name, path))), expected, "{path}");
    }
}

#[test]
fn a_row_of_content_is_not_a_command() {
    let text = "Ada Lovelace, Tuesday: could you send me the notes from last week when you can";
    assert!(!asks(Action::Click(&control("row", text))));
    assert!(asks(Action::Click(&control("button", text))));
}
