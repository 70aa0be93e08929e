use std::fs::{self, File};

use tabherd_config::settings::AuditSettings;

use super::*;

fn call(agent: &str, what: &str) -> Entry {
    Entry { agent: agent.parse().ok(), what: what.into(), verdict: "ok".into(), ..Entry::default() }
}

async fn found(audit: &Audit, query: Query) -> Vec<String> {
    audit.find(query).await.unwrap().into_iter().map(|entry| entry.what).collect()
}

fn start(folder: &tempfile::TempDir) -> Audit {
    Audit::start(folder.path().to_owned(), Scrubber::default())
}

#[tokio::test]
async fn entries_are_found_by_every_condition_given() {
    let folder = tempfile::tempdir().unwrap();
    let audit = start(&folder);
    audit.record(call("ada", "one"));
    audit.record(Entry { url: Some("https://shop.example/".into()), ..call("bob", "two") });
    audit.record(Entry { verdict: "denied".into(), ..call("ada", "three") });
    let ada = Query { agent: "ada".parse().ok(), within_seconds: Some(u64::MAX), ..Query::default() };
    assert_eq!(found(&audit, ada.clone()).await, ["one", "three"]);
    assert_eq!(found(&audit, Query { verdict: Some("ok".into()), ..ada }).await, ["one"]);
    assert_eq!(found(&audit, Query { site: Some("shop".into()), ..Query::default() }).await, ["two"]);
    assert_eq!(found(&audit, Query { limit: Some(2), ..Query::default() }).await, ["two", "three"]);
}

#[tokio::test]
async fn neither_secrets_nor_typed_text_are_written() {
    let (folder, scrubber) = (tempfile::tempdir().unwrap(), Scrubber::default());
    scrubber.add(&"known pass".into());
    let audit = Audit::start(folder.path().to_owned(), scrubber);
    let url = Some("https://u:typed@a.example/known%20pass?q=typed#typed".to_owned());
    audit.record(Entry { url, note: Some("it is known pass\n".into()), ..call("ada", "browser_fill") });
    let entry = audit.find(Query::default()).await.unwrap().remove(0);
    assert_eq!(entry.url.unwrap(), "https://a.example/[secret]");
    assert_eq!(entry.note.unwrap(), "it is [secret] ");
}

#[tokio::test]
async fn half_a_line_from_a_crash_costs_no_other_record() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("00000001.jsonl"), "{\"what\":\"before\"}\n{\"wha").unwrap();
    let audit = start(&folder);
    audit.record(call("ada", "after"));
    assert_eq!(found(&audit, Query::default()).await, ["before", "after"]);
}

#[tokio::test]
async fn the_oldest_go_at_either_limit() {
    let folder = tempfile::tempdir().unwrap();
    let ancient = folder.path().join("00000001.jsonl");
    File::create(&ancient).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let audit = start(&folder);
    audit.configure(&Settings {
        audit: AuditSettings { max_mib: 1, ..Default::default() },
        ..Default::default()
    });
    audit.flush().await;
    assert!(!ancient.exists());

    for number in 0..3000 {
        audit.record(Entry { note: Some("n".repeat(400)), ..call("ada", &number.to_string()) });
    }
    let kept = found(&audit, Query::default()).await;
    assert_eq!(kept, (3000 - kept.len()..3000).map(|number| number.to_string()).collect::<Vec<_>>());
    let size: u64 =
        segments::numbered(folder.path()).iter().map(|(_, path)| path.metadata().unwrap().len()).sum();
    assert!((800 << 10..=1 << 20).contains(&size), "{size}");
}

#[tokio::test]
async fn records_that_could_not_be_written_leave_a_mark() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("audit");
    fs::write(&folder, "in the way").unwrap();
    let audit = Audit::start(folder.clone(), Scrubber::default());
    audit.record(call("ada", "lost"));
    audit.flush().await;
    fs::remove_file(folder).unwrap();
    audit.record(call("ada", "kept"));
    let events: Vec<_> =
        audit.find(Query::default()).await.unwrap().iter().map(|entry| entry.event).collect();
    assert_eq!(events, [Event::Gap, Event::Call]);
}

#[tokio::test]
async fn a_lower_limit_spares_earlier_records_until_they_are_pruned() {
    let folder = tempfile::tempdir().unwrap();
    let start_with = |days: u64| {
        let audit = Audit::start(folder.path().to_owned(), Scrubber::default());
        let limits = AuditSettings { keep_for: Duration::from_hours(24 * days), ..Default::default() };
        audit.configure(&Settings { audit: limits, ..Default::default() });
        audit
    };
    let audit = start_with(365);
    audit.record(call("ada", "old"));
    audit.flush().await;
    let age = || {
        let file = File::open(&segments::numbered(folder.path())[0].1).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_hours(24 * 100)).unwrap();
    };
    for _restart in 0..2 {
        let audit = start_with(30);
        audit.flush().await;
        age();
        let found = audit.find(Query::default()).await.unwrap();
        assert_eq!(found.iter().map(|entry| &*entry.what).collect::<Vec<_>>(), ["old", "set-setting"]);
        assert_eq!(found[1].subject.as_deref(), Some("audit.keep_for"));
    }
    let audit = start_with(30);
    audit.record(call("ada", "new"));
    audit.prune().await;
    assert_eq!(
        audit.find(Query::default()).await.unwrap().iter().map(|it| &*it.what).collect::<Vec<_>>(),
        ["new"]
    );
}
