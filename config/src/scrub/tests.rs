use proptest::prelude::*;

use super::*;
use crate::seeded;

fn knowing(secrets: &[&str]) -> Scrubber {
    let scrubber = Scrubber::default();
    for secret in secrets {
        scrubber.add(&(*secret).into());
    }
    scrubber
}

fn form(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn json(text: &str) -> String {
    let quoted = serde_json::to_string(text).unwrap();
    quoted[1..quoted.len() - 1].to_owned()
}

fn html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('\'', "&#39;")
}

#[test]
fn a_clone_learns_of_later_secrets() {
    let scrubber = knowing(&["first-secret"]);
    let clone = scrubber.clone();
    assert_eq!(clone.scrub("first-secret, second-secret"), "[secret], second-secret");
    scrubber.add(&"second-secret".into());
    assert_eq!(clone.scrub("first-secret, second-secret"), "[secret], [secret]");
}

#[test]
fn overlapping_secrets_leave_nothing_of_either() {
    assert_eq!(knowing(&["abcdef", "defghi"]).scrub("<abcdefghi>"), "<[secret]>");
}

#[test]
fn a_blank_secret_masks_nothing() {
    assert!(knowing(&["", "  "]).is_empty());
}

#[test]
fn what_a_page_does_to_spaces_and_case_does_not_hide_a_secret() {
    let scrubber = knowing(&[" correct  Horse\tstaple"]);
    assert_eq!(scrubber.scrub("<correct Horse staple> <CORRECT HORSE STAPLE>"), "<[secret]> <[secret]>");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_encoding_is_masked_whole(secret in "[a-z][ -~é密🔑]{6,20}[a-z]") {
        let scrubber = knowing(&[&secret]);
        for encoded in [
            secret.clone(),
            form(&secret),
            form(&secret).replace('+', "%20"),
            form(&form(&secret)),
            secret.bytes().map(|byte| format!("%{byte:02x}")).collect(),
            secret.bytes().map(|byte| format!("{byte:02X}")).collect(),
            secret.chars().map(|c| format!("&#x{:X};", u32::from(c))).collect(),
            secret.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect(),
            html(&secret),
            json(&secret),
            html(&json(&secret)),
            form(&json(&secret)),
            STANDARD.encode(&secret),
            form(&STANDARD.encode(&secret)),
            URL_SAFE.encode(&secret).replace('=', ""),
        ] {
            let text = format!("1%20\n«{encoded}» &amp;");
            prop_assert_eq!(scrubber.scrub(&text), "1%20\n«[secret]» &amp;", "{}", encoded);
        }
    }

    #[test]
    fn base64_is_masked_at_any_offset(user in "[a-z]{0,5}", secret in "[!-~]{8,20}", after in "[a-z]{0,3}") {
        let encoded = STANDARD.encode(format!("{user}:{secret}{after}"));
        let left = knowing(&[&secret]).scrub(&encoded).replace(MASK, "");
        prop_assert!(encoded.len() - left.len() >= secret.len() * 8 / 6 - 1, "{}", left);
    }

    #[test]
    fn other_text_is_left_alone(text in r"(%|%4|%41|&|&#|&#x110000;|&#xfffffffff;|;|\\|\\u|\\ud83d|\+|é|\n|a){0,16}") {
        prop_assert!(matches!(knowing(&["correct horse"]).scrub(&text), Cow::Borrowed(_)));
    }
}

#[test]
fn a_form_in_a_legacy_encoding_is_masked() {
    let scrubber = knowing(&["my wörd", "пароль"]);
    assert_eq!(scrubber.scrub("/?a=my+w%F6rd&b=%EF%E0%F0%EE%EB%FC"), "/?a=[secret]&b=[secret]");
    assert_eq!(scrubber.scrub("my w\u{fffd}rd, my wÃ¶rd"), "[secret], [secret]");
}
