use proptest::prelude::*;

use super::*;

#[test]
fn what_asks_first() {
    let (field, secret) = (control("textbox", "Name"), password());
    let (details, pay, next) = (control("button", "Details"), control("button", "Pay"), link("Next", "/2"));
    // On a test site, a granted one, one elsewhere, and in a frame without an origin.
    for (action, expected) in [
        (Action::Read, "no no no no"),
        (Action::Navigate, "no no site site_blocked"),
        (Action::Arrive, "no no no site_blocked"),
        (Action::Click(&next), "no no no no"),
        (Action::Click(&details), "no no site input"),
        (Action::Type(&field), "no no site input"),
        (Action::Choose(&field), "no no site input"),
        (Action::Drag { onto: &details }, "no no site input"),
        (Action::Click(&pay), "no action action action"),
        (Action::Drag { onto: &control("listitem", "Trash") }, "no action action action"),
        (Action::AcceptDialog { message: "Go on?" }, "no action action action"),
        (Action::Type(&secret), "no needs_human needs_human needs_human"),
        (Action::TypeAndSubmit(&secret), "no needs_human needs_human needs_human"),
        (Action::UseLogin { asks: true }, "login login login not_allowed"),
        (Action::UseLogin { asks: false }, "no no no not_allowed"),
        (Action::Upload, "no upload upload upload"),
        (Action::RunScript, "no not_allowed not_allowed not_allowed"),
    ] {
        let world = World::new();
        let row = [TEST, GRANTED, ELSEWHERE, "about:blank"].map(|address| world.asks(address, action));
        assert_eq!(row.join(" "), expected, "{action:?}");
        assert_eq!(world.asks(TRUSTED, action), row[1], "{action:?}");
    }
}

#[test]
fn pages_cannot_lead_where_the_agent_has_more_than_a_stranger() {
    let mut world = World::new();
    for address in ["http://localhost:3000", "http://10.0.0.1", "http://wiki", "https://www.bank.example"] {
        assert_eq!(world.asks(address, Action::Arrive), "site_blocked", "{address}");
        assert_eq!(world.asks(address, Action::Navigate), "site", "{address}");
    }
    world.follow_links = false;
    assert_eq!(world.asks(ELSEWHERE, Action::Arrive), "site_blocked");
    assert_eq!(world.asks(GRANTED, Action::Arrive), "no");
}

#[test]
fn no_grant_opens_the_daemon_or_a_link_local_address() {
    for address in
        ["http://127.0.0.1:7420", "http://a.localhost.:7420", "http://[::1]:7420", "http://169.254.0.9"]
    {
        let mut world = World::new();
        world.grants.test_sites.push(address.parse().unwrap());
        assert_eq!(world.asks(address, Action::Navigate), "site_blocked", "{address}");
    }
}

#[test]
fn ask_always_adds_typing_and_choosing_on_every_site() {
    let mut world = World::new();
    world.grants.ask_always = true;
    let (field, checkbox) = (control("textbox", "Name"), control("checkbox", "Paid"));
    for address in [TEST, GRANTED] {
        let key = Action::Press { on: &field, key: "a" };
        for action in [Action::Type(&field), Action::Choose(&field), Action::Click(&checkbox), key] {
            assert_eq!(world.asks(address, action), "input", "{action:?}");
        }
        assert_eq!(world.asks(address, Action::Click(&control("button", "Details"))), "no");
    }
}

#[test]
fn a_name_is_looked_up_only_when_that_can_matter() {
    let mut world = World::new();
    let needed = |world: &World, address: &str, action| {
        world.policy().name_to_resolve(&address.parse().unwrap(), action).is_some()
    };
    assert!(needed(&world, ELSEWHERE, Action::Arrive));
    assert!(!needed(&world, ELSEWHERE, Action::Navigate) && !needed(&world, GRANTED, Action::Arrive));
    world.grants.sites.push("*".parse().unwrap());
    assert!(needed(&world, ELSEWHERE, Action::Navigate) && !needed(&world, "http://web", Action::Navigate));
}

prop_compose! {
    fn any_control()(
        role in "button|link|textbox|checkbox|option|",
        name in "Pay|Details|Search|Message|\\PC{0,12}",
        flags: [bool; 7],
        method in "get|post|dialog",
    ) -> Control {
        let [text_entry, multiline, secret, submits, enter_submits, in_form, leads] = flags;
        let form = form(&method, &[("text", &name)], &name).filter(|_| in_form);
        let href = leads.then(|| format!("{GRANTED}/?{name}"));
        Control { role, hints: vec![], href, text_entry, multiline, secret, submits, enter_submits, form, name, ..Control::default() }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn less_standing_never_allows_more(on in any_control(), key in "(Control\\+|Shift\\+)?(Enter|Space|Tab|\\PC)") {
        let world = World::new();
        let press = Action::Press { on: &on, key: &key };
        for action in [Action::Click(&on), Action::TypeAndSubmit(&on), Action::Drag { onto: &on }, press] {
            let allowed = ["about:blank", ELSEWHERE, GRANTED, TEST].map(|site| world.asks(site, action) == "no");
            prop_assert!(allowed.is_sorted() && allowed[3], "{:?}", action);
        }
    }

    #[test]
    fn a_posted_form_asks_unless_its_button_only_shows(on in any_control(), key in "Enter|Space| ") {
        prop_assume!(on.name != "Search" && !on.name.starts_with(['<', '>']));
        let on = Control { submits: true, text_entry: false, form: form("POST", &[], &on.name), ..on };
        for action in [Action::Click(&on), Action::Press { on: &on, key: &key }] {
            prop_assert_ne!(World::new().asks(GRANTED, action), "no");
        }
    }

    #[test]
    fn no_character_reaches_a_secret_field(on in any_control(), key in "(Shift\\+|Control\\+)?[a-r0-9+ ]") {
        let on = Control { secret: true, ..on };
        prop_assert_eq!(World::new().asks(GRANTED, Action::Press { on: &on, key: &key }), "needs_human");
    }
}
