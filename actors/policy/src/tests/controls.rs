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
fn only_a_form_that_searches_or_shows_is_submitted_unasked() {
    for (method, fields, button, expected) in [
        ("get", &[("search", "")][..], "", false),
        ("get", &[("text", "Search"), ("hidden", "is_staff"), ("submit", "Search")], "Search", false),
        ("GET", &[("text", "City")], "Go", false),
        ("get", &[("search", "Products")], "Submit", false),
        ("get", &[("text", "Amount")], "Submit", true),
        ("get", &[("search", "User")], "Delete", true),
        ("get", &[("text", "Message")], "", true),
        ("get", &[("email", "Address")], "Go", true),
        ("get", &[("text", "From"), ("text", "To")], "Search", false),
        ("get", &[("text", "Street"), ("text", "City")], "Continue", true),
        ("get", &[("hidden", "action")], "Attach file", false),
        ("post", &[("search", "Search")], "Search", false),
        ("post", &[("textarea", "Text")], "Preview", false),
        ("post", &[("textarea", "Text")], "Preview and send", true),
        ("post", &[("hidden", "page")], ">", false),
        ("post", &[("text", "Name")], "Add", true),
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
        (control("textbox", "Message"), "Enter", true),
        (control("textbox", "Tags"), "Enter", false),
        (control("textbox", "Ask anything"), "a", false),
        (control("textbox", "Filter rows"), "Enter", false),
        (control("combobox", "Country"), "Enter", false),
        (area("", None), "Enter", false),
        (area("", None), "Shift+Enter", false),
        (area("", form("get", &[("textarea", "")], "Send")), "Enter", false),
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
        ("Log In", "/wiki?id=start&do=login&sectok=", false),
        ("Shop Hours", "/plugins?action=activate&plugin=hours&_nonce=709cf1", true),
        ("Delete", "/delete.php?id=7", true),
        ("Milk", "/todo/toggle/7", true),
        ("Trash", "/post.php?post=7&action=trash&_wpnonce=1f", true),
    ] {
        assert_eq!(asks(Action::Click(&link(name, path))), expected, "{path}");
    }
    for (path, expected) in
        [("/todo/7/toggle", true), ("/todo/7/edit", false), ("/questions/7/delete-branch", false)]
    {
        assert_eq!(
            asks(Action::Click(&Control { unguarded: true, ..link("Milk", path) })),
            expected,
            "{path}"
        );
    }
}

#[test]
fn yes_is_judged_by_its_question_and_what_only_opens_goes_ahead() {
    let under = |name, text: &str| Control { dialog: Some(text.into()), ..control("button", name) };
    for (button, expected) in [
        (under("Yes", "Delete for good?"), true),
        (under("Ja", "Wirklich löschen?"), true),
        (under("No", "Delete for good?"), false),
        (under("OK", "Your export is ready."), false),
        (Control { question: Some("Remove Flo?".into()), ..control("button", "Yes") }, true),
        (Control { opens: true, ..control("button", "Delete") }, false),
        (control("button", "Reply"), false),
        (control("button", "Edit “How to pay”"), false),
    ] {
        assert_eq!(asks(Action::Click(&button)), expected, "{button:?}");
    }
}

#[test]
fn a_terminal_asks_for_every_key_that_may_run_its_line() {
    let on = Control { terminal: true, multiline: true, ..control("textbox", "Terminal input") };
    for key in
        ["Enter", "Shift+Enter", "Control+o", "Control+j", "Control+m", "Control+d", "Control+v", "Alt+#"]
    {
        assert!(asks(Action::Press { on: &on, key }), "{key}");
    }
    for key in ["f", "Tab", "Backspace", "ArrowUp", "Control+u", "Control+r"] {
        assert!(!asks(Action::Press { on: &on, key }), "{key}");
    }
    assert!(asks(Action::TypeAndSubmit(&on)) && !asks(Action::Type(&on)));
}

#[test]
fn a_row_of_content_is_not_a_command() {
    let text = "Ada Lovelace, Tuesday: could you send me the notes from last week when you can";
    assert!(!asks(Action::Click(&control("row", text))));
    assert!(asks(Action::Click(&control("button", text))));
}
