use serde_json::json;

use super::*;

fn refusal(text: &str) -> String {
    text.parse::<Settings>().unwrap_err().to_string()
}

#[test]
fn the_template_holds_the_defaults_and_names_every_key() {
    assert_eq!(Settings::TEMPLATE.parse(), Ok(Settings::default()));
    let all = serde_json::to_value(Settings::default()).unwrap();
    for table in all.as_object().unwrap().values() {
        for key in table.as_object().unwrap().keys() {
            assert!(Settings::TEMPLATE.contains(&format!("{key} = ")), "{key}");
        }
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let saved = format!("\u{feff}{}", Settings::TEMPLATE.replace('\n', "\r\n"));
    assert_eq!(saved.parse(), Ok(Settings::default()));
}

#[test]
fn letter_case_counts_only_in_names_and_free_text() {
    let typed = "Browser.Enabled = false\nBrowser.IDLE_CLOSE = '15M'\n\
                 [Models.Big]\nProvider = 'OpenAI'\nModel = 'GPT'\n[Models.Small]\nPROVIDER = 'Ollama'";
    let clean = "browser.enabled = false\nbrowser.idle_close = '15m'\n\
                 [models.Big]\nprovider = 'openai'\nmodel = 'GPT'\n[models.Small]\nprovider = 'ollama'";
    let settings: Settings = typed.parse().unwrap();
    assert_eq!(settings, clean.parse().unwrap());
    assert_eq!(settings.get("models.Big.model"), Ok(json!("GPT")));
    let edited = Settings::edit(typed, "browser.enabled", "true").unwrap();
    assert!(edited.parse::<Settings>().unwrap().browser.enabled);
}

#[test]
fn a_refusal_names_the_line_and_the_key() {
    for (text, start) in [
        ("", "the file is empty"),
        ("\n[browser\n", "line 2: "),
        ("[browser]\nenabeld = false", "line 2: browser.enabeld: unknown key `enabeld`"),
        (
            "[browser]\n\nmax_tabs = 0",
            "line 3: browser.max_tabs: invalid value: integer `0`, expected a whole",
        ),
        ("[browser]\nenabled = \"no\"", "line 2: browser.enabled: invalid type"),
        ("[browser]\nuser_agent = \"a\\nb\"", "line 2: browser.user_agent: expected one line"),
        ("[browser]\nviewport = \"huge\"", "line 2: browser.viewport: \"huge\" is not a viewport"),
        ("[browser]\nproxy = \"http://a:b@proxy\"", "line 2: browser.proxy: the browser takes no user name"),
        (
            "[approvals]\ntimeout = 5",
            "line 2: approvals.timeout: invalid type: integer `5`, expected a duration",
        ),
        ("[approvals]\ntimeout = \"0s\"", "line 2: approvals.timeout: \"0s\" is not a duration"),
    ] {
        assert!(refusal(text).starts_with(start), "{text:?}: {}", refusal(text));
    }
}

#[test]
fn a_refusal_points_out_pasted_characters() {
    assert!(refusal("[browser]\nenabled\u{a0}= true").contains("the line has U+00A0"));
    assert!(refusal("[browser]\nviewport = “small”").contains("the line has U+201C"));
}

#[test]
fn an_edit_keeps_comments_and_line_ends() {
    let before = "# mine\r\n[browser]\r\nenabled = true # why\r\n";
    let after = Settings::edit(before, "browser.enabled", "false");
    assert_eq!(after.unwrap(), "# mine\r\n[browser]\r\nenabled = false # why\r\n");
}

#[test]
fn an_edit_adds_tables_and_takes_strings_without_quotes() {
    let text = Settings::edit(Settings::TEMPLATE, "projects.shop.browser", "false").unwrap();
    let text = Settings::edit(&text, "browser.idle_close", "90s").unwrap();
    let text = Settings::edit(&text, "browser.args", r#"["--lang=de"]"#).unwrap();
    let settings: Settings = text.parse().unwrap();
    assert_eq!(settings.get("projects.shop.browser"), Ok(json!(false)));
    assert_eq!(settings.get("projects.other.browser"), Ok(json!(true)));
    assert_eq!(settings.get("browser.idle_close"), Ok(json!("1m 30s")));
    assert_eq!(settings.get("browser.args"), Ok(json!(["--lang=de"])));
}

#[test]
fn a_wrong_edit_is_refused_by_name() {
    for (key, value, start) in [
        ("browser.max_tabs", "0", "browser.max_tabs: invalid value"),
        ("browser.enabled", "yes", "browser.enabled: invalid type"),
        ("browser.nope", "1", "browser.nope: unknown key, expected one of enabled,"),
        ("browser", "1", "browser: this is a table"),
    ] {
        let refusal = Settings::edit(Settings::TEMPLATE, key, value).unwrap_err().to_string();
        assert!(refusal.starts_with(start), "{refusal}");
    }
}

#[test]
fn each_switch_governs_its_own_capabilities() {
    let settings: Settings = "[projects.shop]\nbrowser = false".parse().unwrap();
    let (shop, blog) = ("shop".parse().unwrap(), "blog".parse().unwrap());
    assert_eq!(settings.disabling_switch(Capability::Vision, &shop).unwrap(), "projects.shop.browser");
    assert_eq!(settings.disabling_switch(Capability::Browser, &blog), None);
    assert_eq!(settings.disabling_switch(Capability::Tasks, &shop), None);
    assert_eq!(settings.disabling_switch(Capability::Computer, &blog).unwrap(), "computer.enabled");
}

#[test]
fn a_name_without_an_answer_is_public_only_by_a_certificate_behind_a_proxy() {
    let direct = BrowserSettings {
        proxy_bypass: vec!["*.corp.example".to_owned(), ".lab.example:443".to_owned()],
        insecure_origins: vec!["https://nas.example".parse().unwrap()],
        ..BrowserSettings::default()
    };
    let proxied = BrowserSettings { proxy: Some("http://proxy:3128".to_owned()), ..direct.clone() };
    for (origin, is_public) in [
        ("https://news.example", true),
        ("http://news.example", false),
        ("https://wiki.corp.example", false),
        ("https://ci.lab.example", false),
        ("https://nas.example", false),
    ] {
        let origin = origin.parse().unwrap();
        assert_eq!(
            (proxied.presumes_public(&origin), direct.presumes_public(&origin)),
            (is_public, false),
            "{origin}"
        );
    }
}
