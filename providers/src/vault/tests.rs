use std::time::{Duration, UNIX_EPOCH};

use super::*;
use crate::seal::tests::FakeKeyStore;
use crate::store::LocalStore;

const PASSWORD: &str = "correct horse";
const SITE: &str = "https://app.example";

fn vault() -> (Vault, tempfile::TempDir) {
    let home = tempfile::tempdir().unwrap();
    let records = Records::new(Arc::new(LocalStore::open(&home.path().join("store")).unwrap()));
    (
        Vault::new(records, Seal::new(home.path(), Arc::new(FakeKeyStore::default())), Scrubber::default()),
        home,
    )
}

fn info(username: &str) -> LoginInfo {
    let agents = ["ada".parse().unwrap()].into();
    LoginInfo { site: SITE.parse().unwrap(), username: username.into(), agents, asks: true }
}

async fn find(vault: &Vault, site: &str, agent: &str, username: Option<&str>) -> Result<String, ErrorCode> {
    let login = vault.find(&site.parse().unwrap(), &agent.parse().unwrap(), username).await;
    login.map(|login| login.password.expose_secret().to_owned()).map_err(|error| error.code)
}

#[tokio::test]
async fn a_login_is_for_one_origin_and_its_agents() {
    let (vault, _home) = vault();
    vault.add(info("a@example.com"), PASSWORD.into(), None, false).await.unwrap();
    assert_eq!(find(&vault, SITE, "ada", None).await.unwrap(), PASSWORD);
    for site in
        ["http://app.example", "https://app.example:8443", "https://app.exampl", "https://www.app.example"]
    {
        assert_eq!(find(&vault, site, "ada", None).await, Err(ErrorCode::NotFound), "{site}");
    }
    assert_eq!(find(&vault, SITE, "bob", None).await, Err(ErrorCode::NotFound));

    vault.add(info("b@example.com"), "another one".into(), None, false).await.unwrap();
    assert_eq!(find(&vault, SITE, "ada", None).await, Err(ErrorCode::InvalidArgument));
    assert_eq!(find(&vault, SITE, "ada", Some("b@example.com")).await.unwrap(), "another one");
    vault.remove(&SITE.parse().unwrap(), Some("b@example.com")).await.unwrap();
    assert_eq!(vault.list().await.unwrap(), [info("a@example.com")]);
}

#[tokio::test]
async fn after_a_restart_the_scrubber_knows_every_secret() {
    let (vault, _home) = vault();
    vault.add(info("a"), PASSWORD.into(), Some("jbsw y3dp ehpk 3pxp".into()), false).await.unwrap();
    let restarted = Vault::new(vault.records, vault.seal, Scrubber::default());
    restarted.load_scrubber().await.unwrap();
    assert_eq!(restarted.scrubber.scrub("correct horse, JBSWY3DPEHPK3PXP"), "[secret], [secret]");
}

#[tokio::test]
async fn named_secrets_outlast_a_restart_and_open_only_under_their_name() {
    let (vault, _home) = vault();
    for (name, secret) in [("a/1", PASSWORD), ("a/2", "second one"), ("b/postgres", "postgres")] {
        vault.save_secret(name, &secret.into()).await.unwrap();
    }
    let vault = Vault::new(vault.records, vault.seal, Scrubber::default());
    vault.load_scrubber().await.unwrap();
    assert_eq!(vault.scrubber.scrub("correct horse, postgres"), "[secret], postgres");
    let store = vault.records.store();
    store.put("secret/c", store.get("secret/a/1").await.unwrap().unwrap()).await.unwrap();
    assert!(vault.secret("c").await.is_err());
    vault.drop_secrets("a/", Some("a/1")).await.unwrap();
    assert_eq!(vault.secret("a/1").await.unwrap().unwrap().expose_secret(), PASSWORD);
    assert!(vault.secret("a/2").await.unwrap().is_none());
}

#[tokio::test]
async fn a_record_edited_on_disk_does_not_open() {
    let (vault, _home) = vault();
    vault.add(info("a"), PASSWORD.into(), None, false).await.unwrap();
    let (id, mut stored) = vault.records.list::<Stored>("").await.unwrap().remove(0);
    stored.info.agents.insert("bob".parse().unwrap());
    vault.records.put(id, &stored).await.unwrap();
    assert_eq!(find(&vault, SITE, "bob", None).await, Err(ErrorCode::Unsupported));
}

#[tokio::test]
async fn a_bad_login_is_told_why_and_not_saved() {
    let (vault, _home) = vault();
    for (username, password, seed, reason) in [
        ("", PASSWORD, None, "user name"),
        ("a\nb", PASSWORD, None, "user name"),
        ("a", "abc", None, "under 4"),
        ("a", "two\nlines", None, "one line"),
        ("a", PASSWORD, Some("123456"), "base32"),
        ("a", PASSWORD, Some("otpauth://totp/x?secret=JBSWY3DPEHPK3PXP&period=0"), "period"),
    ] {
        let error =
            vault.add(info(username), password.into(), seed.map(Into::into), false).await.unwrap_err();
        assert!(error.message.contains(reason), "{error}");
    }
    assert_eq!(vault.list().await.unwrap(), []);
}

#[test]
fn codes_match_the_standard_s_examples() {
    let seed = |length| data_encoding::BASE32.encode(&b"1234567890".repeat(7)[..length]);
    let address =
        |length, hash| format!("otpauth://totp/x?digits=8&algorithm={hash}&secret={}", seed(length));
    for (text, seconds, code) in [
        (seed(20), 59, "287082"),
        (address(20, "SHA1"), 1_111_111_109, "07081804"),
        (address(32, "SHA256"), 59, "46119246"),
        (address(64, "SHA512"), 59, "90693936"),
    ] {
        let totp = Totp::parse(&text.into()).unwrap();
        assert_eq!(totp.code_at(UNIX_EPOCH + Duration::from_secs(seconds)).expose_secret(), code);
    }
}

#[tokio::test]
async fn a_login_is_changed_only_when_asked_and_keeps_its_seed_whole() {
    let (vault, _home) = vault();
    let seed = "otpauth://totp/x?secret=JBSWY3DPEHPK3PXP&digits=8";
    assert_eq!(vault.add(info("a"), PASSWORD.into(), Some(seed.into()), false).await, Ok(Saved::Added));
    assert_eq!(vault.add(info("a"), PASSWORD.into(), None, false).await, Ok(Saved::Unchanged));
    assert!(vault.add(info("a"), "a typo".into(), None, false).await.is_err());
    assert!(vault.renew(info("a"), "a typo".into(), false).await.is_err());
    assert_eq!(find(&vault, SITE, "ada", None).await.unwrap(), PASSWORD);
    vault.renew(info("a"), "the next".into(), true).await.unwrap();
    let login = vault.find(&SITE.parse().unwrap(), &"ada".parse().unwrap(), None).await.unwrap();
    assert_eq!(login.password.expose_secret(), "the next");
    assert_eq!(login.totp.unwrap().code_at(UNIX_EPOCH).expose_secret().len(), 8);
}

#[tokio::test]
async fn secrets_that_are_gone_stay_masked_at_their_recipients_after_a_restart() {
    let ((vault, _home), site) = (vault(), SITE.parse::<Origin>().unwrap());
    vault.add(info("a"), "1111".into(), None, false).await.unwrap();
    vault.add(info("a"), "2222".into(), None, true).await.unwrap();
    vault.remove(&site, None).await.unwrap();
    vault.mask_typed(&site, &"3333".into()).await.unwrap();
    for (name, secret) in
        [("http/key/https://app.example", "4444"), ("http/key/https://app.example", "5555"), ("db/a", "6666")]
    {
        vault.save_secret(name, &secret.into()).await.unwrap();
    }
    for prefix in ["http/", "db/"] {
        vault.drop_secrets(prefix, None).await.unwrap();
    }
    let vault = Vault::new(vault.records, vault.seal, Scrubber::default());
    vault.load_scrubber().await.unwrap();
    let (text, scoped) = ("1111 2222 3333 4444 5555 6666", vault.scrubber.scoped([site]));
    assert_eq!(vault.scrubber.scrub(text), text);
    assert_eq!(scoped.scrub(text), "[secret] ".repeat(5) + "6666");
    scoped.include(recipient("db/a"));
    assert_eq!(scoped.scrub("6666"), "[secret]");
}

#[tokio::test]
async fn a_removed_login_stays_masked_with_its_seed_however_many_secrets_follow() {
    let ((vault, _home), site) = (vault(), SITE.parse::<Origin>().unwrap());
    vault.add(info("a"), PASSWORD.into(), Some("JBSWY3DPEHPK3PXP".into()), false).await.unwrap();
    vault.remove(&site, None).await.unwrap();
    for turn in 0..210 {
        vault.save_secret("http/key", &format!("renewed-{turn:04}").into()).await.unwrap();
    }
    for turn in 0..40 {
        vault.save_secret("http/large", &format!("{turn:08000}").into()).await.unwrap();
    }
    let kept = vault.records.list::<named::Named>("retired/").await.unwrap();
    let large: Vec<_> = kept.into_iter().map(|(id, _)| id).filter(|id| id.ends_with("large")).collect();
    assert_eq!(large.len(), 24);
    let vault = Vault::new(vault.records, vault.seal, Scrubber::default());
    vault.load_scrubber().await.unwrap();
    assert_eq!(
        vault.scrubber.scrub("correct horse JBSWY3DPEHPK3PXP renewed-0000"),
        "[secret] [secret] [secret]"
    );
}
