use super::*;
use crate::scenario::Step;

fn beside(path: &Path) -> std::io::Result<Vec<u8>> {
    match path.to_str() {
        Some("people.csv") => Ok("Who;age\nAda;36\nBob;7".into()),
        Some("common.toml" | "other/common.toml") => Ok(COMMON.into()),
        Some("more.toml") => Ok("import = 'common.toml'".into()),
        Some("formal.toml") => Ok("vars.greeting = 'Dear'".into()),
        _ => Err(std::io::ErrorKind::NotFound.into()),
    }
}

const COMMON: &str = r#"vars.greeting = "Hi"
[define.greet]
params = ["name", { key = "Enter" }]
steps = [{ fill = "Say", with = "${greeting} ${name}" }, { press = "${key}" }]
[define.loop]
steps = [{ use = "loop" }]
"#;

fn scenarios(text: &str) -> Result<Vec<Scenario>, Vec<String>> {
    let given = BTreeMap::from([("size".to_owned(), "L".to_owned())]);
    let outside = ExternalValues {
        given: &given,
        environment: &|name| (name == "PASS").then(|| "hunter2".to_owned()),
        read_file: &beside,
    };
    let lines =
        |found: BTreeSet<FileError>| found.iter().map(|it| format!("{}: {}", it.line, it.message)).collect();
    read(Path::new("shop.toml"), text, &outside).map_err(lines)
}

const SHOP: &str = r#"url = "http://localhost:1/shop/"
tags = "all"
before = [{ fill = "Password", with = "${password}" }]
expect.no_console_errors = true

[vars]
password = { env = "PASS" }
size = "S"

[[scenario]]
name = "Buy"
url = "mugs"
viewports = ["mobile", "large"]
agents = ["buyer", "seller"]
expect = "Sold"

[[scenario.steps]]
select = "combobox 'Size'"
option = "${size}"

[[scenario.steps]]
as = "seller"
fill = "Price"
with = 1.10
"#;

#[test]
fn a_file_gives_its_scenarios_their_defaults() {
    for text in [SHOP.to_owned(), format!("\u{feff}{}", SHOP.replace('\n', "\r\n"))] {
        let [mobile, large] = &scenarios(&text).unwrap()[..] else { panic!() };
        assert_eq!([&mobile.name, &large.name], ["Buy (mobile)", "Buy (large)"]);
        assert_eq!((mobile.line, &mobile.tags), (10, &vec!["all".to_owned()]));
        assert_eq!(mobile.agents[1].url.as_deref(), Some("http://localhost:1/shop/mugs"));
        let shown = mobile.steps.iter().map(|Step { line, agent, what }| {
            let StepKind::Command(step) = what else { panic!() };
            format!("{line} {agent} {}", step.map(&|text| mobile.variables.show(text)))
        });
        let expected = [
            r#"3 0 fill "Password" with "[secret]""#,
            r#"17 0 select combobox "Size" option "L""#,
            r#"21 1 fill "Price" with "1.10""#,
            r#"15 1 expect text "Sold""#,
            "4 1 expect no console errors",
        ];
        assert_eq!(shown.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn every_mistake_is_reported_with_its_line() {
    let text = r#"url = "localhost:3000"
        vars = { password = { env = "PASS" }, key = { env = "UNSET" } }
        [[scenario]]
        tag = "a"
        viewport = "huge"
        steps = [
          { clik = "Save" },
          { click = 'buton "Save"' },
          { fill = "Name", value = "Ada" },
          { fill = "Name" },
          { click = "a", press = "Enter" },
          { as = "bob", press = "Entre" },
          { expect = { text = "${pasword}", state = "checked" } },
          { goal = "Sign in with ${password}" },
          "click Save",
        ]"#;
    let expected = [
        "1: this address must start with http://",
        "2: the environment variable UNSET is not set",
        "4: a scenario has no key `tag`; did you mean `tags`?",
        "5: `viewport`: \"huge\" is not a viewport",
        "7: a step has no key `clik`; did you mean `click`?",
        "8: there is no role `buton`; did you mean `button`?",
        "9: `fill` has no key `value`; did you mean `with`?",
        "10: `fill` needs `with`",
        "11: `click` and `press` must be steps of their own",
        "12: ",
        "12: name the scenario's agents first",
        "13: `state` needs an `element`",
        "13: there is no variable `pasword`; define it under [vars], or did you mean `password`?",
        "14: a goal is sent to the model, so it cannot hold a secret",
        "15: a step is a table",
    ];
    let found = scenarios(text).unwrap_err();
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    assert!(found.iter().zip(expected).all(|(found, start)| found.starts_with(start)), "{found:#?}");
}

#[test]
fn a_scenario_needs_a_page_something_to_do_and_a_name_of_its_own() {
    for (text, start) in [
        ("", "1: this scenario does nothing"),
        ("steps = [\n{ click = 'a' }]", "2: no page is open yet"),
        ("steps = [{ open = '/a' }]", "1: this address must start"),
        ("url = 'http://a'\nexpect = 'a'\n[[scenario]]\n[[scenario]]", "4: the scenario at line 3 is named"),
        ("url = 'http://a'\n\nexpect = “a”", "3: this is not TOML"),
    ] {
        let found = scenarios(text).unwrap_err();
        assert!(found.len() == 1 && found[0].starts_with(start), "{found:?}");
    }
}

#[test]
fn named_steps_are_imported_and_taken_for_each_row() {
    let text = r#"url = "http://a"
        import = "common.toml"
        name = "Greet ${who}"
        rows = "people.csv"
        steps = [{ use = "greet", with = { name = "${who} (${age})" } }]"#;
    let [ada, bob] = &scenarios(text).unwrap()[..] else { panic!() };
    assert_eq!([&ada.name, &bob.name], ["Greet Ada", "Greet Bob"]);
    let shown =
        bob.steps.iter().map(|it| format!("{} {}", it.line, it.command().unwrap().shown(&bob.variables)));
    assert_eq!(shown.collect::<Vec<_>>(), [r#"5 fill "Say" with "Hi Bob (7)""#, r#"5 press "Enter""#]);
    assert!(scenarios(COMMON).unwrap().is_empty());
}

#[test]
fn nothing_overrides_another_in_silence() {
    let read = |text: &str| scenarios(&format!("url = 'http://a'\nexpect = 'a'\n{text}"));
    for (text, says) in [
        ("import = ['common.toml', 'other/common.toml']", "is defined in an imported file too"),
        ("import = ['common.toml', 'formal.toml']", "`greeting` different values"),
        ("viewport = 'small'\nviewports = ['mobile', 'large']", "`viewports` stands here too"),
    ] {
        let found = read(text).unwrap_err();
        assert!(found.iter().all(|it| it.starts_with("3: ") && it.contains(says)), "{found:?}");
    }
    read("import = ['common.toml', 'more.toml']").unwrap();
    read("import = ['common.toml', 'formal.toml']\nvars.greeting = 'Hey'").unwrap();
}

#[test]
fn two_stars_in_an_address_are_one() {
    let read = scenarios("url = 'http://a'\nexpect.no_request = 'POST **/pay'").unwrap();
    assert_eq!(read[0].steps[0].command().unwrap().to_string(), r#"expect no request "POST */pay""#);
}

#[test]
fn what_could_never_fail_is_a_mistake() {
    for (step, says) in [
        ("expect.no_element = '.error'", "looks like a selector"),
        ("expect.no_element = 'div.toast'", "looks like a selector"),
        ("expect = { element = 'ul li', count = 0 }", "looks like a selector"),
        ("click = '[type=submit]'", "looks like a selector"),
        ("expect.no_element = 'modal'", "there is no role `modal`"),
        ("expect.no_element = 'Spinner'", "there is no role `Spinner`"),
        ("expect.no_element = 'Table'", "write `table` for the role"),
        ("expect = { element = 'Alert \"Oops\"', count = 0 }", "write `alert` for the role"),
        ("expect.text = '*'", "would match anything"),
        ("expect.no_dialog = false", "checks nothing"),
        ("expect.text = []", "`text` is empty"),
        ("expect = { element = 'row', count = '>=0' }", "no count that could fail"),
        ("expect = { url = '/a', in = 'Basket' }", "`in` needs an `element`"),
        ("together = [{ click = 'Buy' }], succeed = 1", "with an `expect`"),
        ("open = '/${id}' }, { capture = 'id', from = 'heading'", "before it is captured"),
        ("press = 'Enter', in = 'Basket'", "need an `on`"),
        ("use = 'greet'", "needs `with = { name"),
        ("use = 'loop'", "in common.toml:6: `loop` uses itself"),
    ] {
        let text = format!("url = 'http://a'\nimport = 'common.toml'\nagents = 2\nsteps = [{{ {step} }}]");
        let found = scenarios(&text).unwrap_err();
        assert!(found.len() == 1 && found[0].starts_with("4: ") && found[0].contains(says), "{found:?}");
    }
}
