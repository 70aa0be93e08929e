use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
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
            json(&html(&secret)),
            json(&form(&json(&secret))),
            html(&form(&html(&secret))),
            STANDARD.encode(&secret),
            form(&STANDARD.encode(&secret)),
            URL_SAFE.encode(&secret).replace('=', ""),
        ] {
            let text = format!("1%20\n«{encoded}» &amp;");
            prop_assert_eq!(scrubber.scrub(&text), "1%20\n«[secret]» &amp;", "{}", encoded);
        }
    }

    #[test]
    fn a_secret_that_looks_escaped_itself_is_masked(secret in r#"x(%41|%|&lt;|&|\\n|\\|\+| |"|é|z){3,8}yz"#) {
        let scrubber = knowing(&[&secret]);
        let encoders: [fn(&str) -> String; 4] = [str::to_owned, form, json, html];
        for encoded in encoders.iter().flat_map(|inner| encoders.map(|outer| outer(&inner(&secret)))) {
            let text = format!("«{encoded}»");
            prop_assert_eq!(scrubber.scrub(&text), "«[secret]»", "{}", encoded);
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

#[test]
fn a_short_secret_is_masked_only_in_text_from_its_site() {
    let (scrubber, site) = (Scrubber::default(), |address: &str| address.parse::<Origin>().unwrap());
    for secret in ["1234", "password", "hunter22"] {
        scrubber.add_for(&secret.into(), &site("https://login.bank.example"));
    }
    let text = "912345 password hunter22";
    for elsewhere in ["https://shop.example", "https://bank.example:8443"] {
        assert_eq!(scrubber.scoped([site(elsewhere)]).scrub(text), "912345 password [secret]");
    }
    assert_eq!(
        scrubber.scoped([site("https://www.bank.example")]).scrub(text),
        "9[secret]5 [secret] [secret]"
    );
    let flooded = scrubber.scoped((0..MAX_SCOPE).map(|number| site(&format!("https://{number}.example"))));
    flooded.include(&site("https://bank.example"));
    assert_eq!(flooded.scrub("1234"), MASK);
    assert_eq!(scrubber.unscoped().scrub("1234"), MASK);
}

#[test]
fn an_excerpt_shows_no_part_of_a_secret_wherever_it_stops_reading() {
    let scrubber = knowing(&["correct horse"]);
    for hidden in (16 << 10) + 380..(16 << 10) + 410 {
        let text = format!("{}correct%20horse{}", "\0".repeat(hidden), "\0".repeat(9999));
        assert!(["[secret]…", "…"].contains(&&*scrubber.excerpt(&text, 100)), "{hidden}");
    }
}

#[test]
fn every_secret_in_a_long_line_of_escapes_is_masked() {
    let text = r"%2541&amp;amp;\\\\+é correct%20horse ".repeat(20_000);
    assert!(knowing(&["correct horse"]).scrub(&text) == text.replace("correct%20horse", MASK));
}

#[test]
fn a_copy_masks_the_secrets_that_its_chunks_would_halve() {
    let scrubber = knowing(&["correct hörse"]);
    let text = "éé correct%20hörse".repeat(3 * file::CHUNK_BYTES / 20);
    for shift in ["", "a", "abcdefghi"] {
        let (text, mut copy) = (format!("{shift}{text}"), Vec::new());
        assert!(scrubber.copy(text.as_bytes(), &mut copy).unwrap());
        assert!(copy == text.replace("correct%20hörse", MASK).as_bytes());
    }
    assert_eq!(scrubber.copy(&b"\x89\0\0\0"[..], io::sink()).unwrap_err().kind(), io::ErrorKind::InvalidData);
}

#[test]
fn a_copy_in_another_encoding_changes_only_its_secrets() {
    let scrubber = knowing(&["correct hörse"]);
    let latin: fn(&str) -> Vec<u8> = |text| text.chars().map(|c| c as u8).collect();
    let little: fn(&str) -> Vec<u8> = |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: fn(&str) -> Vec<u8> = |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for (encode, start, word) in [(latin, "", "Zoë"), (little, "\u{feff}", "😀é"), (big, "", "😀")] {
        let text = start.to_owned() + &format!("{word};correct hörse\r\n").repeat(file::CHUNK_BYTES / 16);
        let mut copy = Vec::new();
        assert!(scrubber.copy(&encode(&text)[..], &mut copy).unwrap());
        assert!(copy == encode(&text.replace("correct hörse", MASK)), "{word}");
    }
}
