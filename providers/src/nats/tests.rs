use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tabherd_config::settings::{AuditSettings, ClusterSettings};
use tabherd_config::{Scrubber, ThreadId};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::outputs::{Limits, Outputs};
use crate::store::Store;

/// A real `nats-server` on a free port of loopback.
pub(crate) struct Server {
    folder: TempDir,
    process: Child,
}

impl Server {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("key"), rand::random::<[u8; 32]>()).unwrap();
        let flags = "--jetstream --addr 127.0.0.1 --port -1 --store_dir . --ports_file_dir .";
        let started = Command::new("nats-server")
            .args(flags.split(' '))
            .current_dir(&folder)
            .stderr(Stdio::null())
            .spawn();
        Self { folder, process: started.expect("nats-server is installed") }
    }

    async fn connect(&self) -> Nats {
        let ports = self.folder.path().join(format!("nats-server_{}.ports", self.process.id()));
        for _ in 0..6000 {
            let read = std::fs::read(&ports).unwrap_or_default();
            if let Ok(ports) = serde_json::from_slice::<serde_json::Value>(&read) {
                let nats_url = ports["nats"][0].as_str().map(str::to_owned);
                let settings =
                    ClusterSettings { nats_url, key_file: Some("key".into()), ..Default::default() };
                return Nats::connect(&settings, self.folder.path(), &Scrubber::default()).await.unwrap();
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        panic!("nats-server never listened");
    }

    pub async fn member(&self) -> Arc<Member> {
        Member::join(&self.connect().await, b"about".into()).await.unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

#[tokio::test]
async fn a_late_write_cannot_undo_the_next_owner_s() {
    let server = Server::start();
    let (old, new) = (server.member().await, server.member().await);
    old.store.put("tab/th1/t1", b"first".into()).await.unwrap();
    let read_in_time = old.store.rest.slot("tab/th1/t1").await.unwrap();
    for next in [Some(b"second".to_vec()), None] {
        new.store.rest.set("tab/th1/t1", next.clone()).await.unwrap();
        assert_eq!(old.store.rest.replace("tab/th1/t1", &read_in_time, Some(b"late".into())).await, Ok(None));
        assert_eq!(new.store.get("tab/th1/t1").await, Ok(next));
    }
    old.lease.end();
    assert!(old.store.put("tab/th1/t1", b"later".into()).await.is_err());
    assert_eq!(new.store.get("tab/th1/t1").await, Ok(None));
}

#[tokio::test]
async fn a_member_that_was_given_up_loses_its_lease() {
    let server = Server::start();
    let (one, other) = (server.member().await, server.member().await);
    other.store.delete(&one.id.key()).await.unwrap();
    assert!(one.describe(b"changed".into()).await.is_err());
    one.lease.lost().await;
    assert_eq!(other.store.keys(NODES).await.unwrap(), [other.id.key()]);
}

#[tokio::test]
async fn a_large_value_that_is_replaced_leaves_nothing_behind() {
    let server = Server::start();
    let member = server.member().await;
    for byte in 0..3 {
        member.store.put("profile/ada/large", vec![byte; 200_000]).await.unwrap();
    }
    member.store.delete("profile/ada/large").await.unwrap();
    let (_, objects) = bucket::large_values(&member.nats).await.unwrap();
    let emptied = async {
        while objects.get_info().await.unwrap().state.messages > 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), emptied).await.unwrap();
}

#[tokio::test]
async fn the_second_sweep_removes_what_a_write_that_was_cut_short_left() {
    let server = Server::start();
    let member = server.member().await;
    let (store, objects) = (&member.store, &member.store.rest.objects.1);
    let stored = async || objects.get_info().await.unwrap().state.messages;
    store.put("profile/ada/large", vec![1; 200_000]).await.unwrap();
    let needed = stored().await;
    for key in ["profile/ada/large", "profile/bob/large"] {
        store.rest.stage(key, Some(vec![2; 200_000])).await.unwrap();
    }
    member.nats.jetstream.publish("$O.tabherd_large.C.lost", "chunk".into()).await.unwrap().await.unwrap();
    let orphans = store.sweep(Orphans::default()).await.unwrap();
    assert_eq!(stored().await, 3 * needed + 1);
    store.sweep(orphans).await.unwrap();
    assert_eq!(stored().await, needed);
    assert!(store.get("profile/ada/large").await == Ok(Some(vec![1; 200_000])));
}

#[tokio::test]
async fn only_pruning_lowers_a_limit_of_the_audit_log() {
    let server = Server::start();
    let nats = server.connect().await;
    let (one, other) = (AuditStream::open(&nats).await.unwrap(), AuditStream::open(&nats).await.unwrap());
    let limits_after = async |node: &AuditStream, hours, max_mib| {
        node.retain(AuditSettings { keep_for: Duration::from_hours(hours), max_mib });
        node.flush().await;
        let config = nats.jetstream.get_stream("tabherd_audit").await.unwrap().cached_info().config.clone();
        (config.max_age.as_secs() / 3600, config.max_bytes >> 20)
    };
    assert_eq!(limits_after(&one, 900, 4).await, (900, 4));
    assert_eq!(limits_after(&other, 30, 8).await, (900, 8));
    assert_eq!(limits_after(&other, 30, 2).await, (900, 8));
    other.prune();
    assert_eq!(limits_after(&other, 30, 2).await, (30, 2));
}

#[tokio::test]
async fn an_output_does_not_replace_one_from_another_node() {
    let server = Server::start();
    let shared = SharedOutputs::open(&server.connect().await, Limits::DEFAULT.total_bytes).await.unwrap();
    for node in ["a", "b"] {
        let outputs = Outputs::new(server.folder.path().join(node), Limits::DEFAULT, Scrubber::default());
        outputs.sharing(Some(shared.clone())).save(ThreadId(1), "bill.pdf", node.into()).await.unwrap();
    }
    for (name, node) in [("bill.pdf", "a"), ("bill-2.pdf", "b")] {
        assert_eq!(shared.get(ThreadId(1), name).await, Ok(Some(node.into())));
    }
}

#[tokio::test]
async fn a_link_carries_more_than_its_window_and_tells_when_no_one_is_there() {
    let server = Server::start();
    let (host, asker) = (server.member().await, server.member().await);
    let sent: Vec<u8> = (0..1_500_000u32).map(|at| (at % 251) as u8).collect();
    let mut link = asker.links.connect(host.id);
    let answering = async {
        let mut stream = host.links.accept().await.unwrap();
        assert_eq!(stream.read_u8().await.unwrap(), 7);
        stream.write_all(&sent).await.unwrap();
    };
    let asking = async {
        let mut got = Vec::new();
        link.stream.write_u8(7).await.unwrap();
        link.stream.read_to_end(&mut got).await.map(|_| got).unwrap()
    };
    assert!(tokio::join!(answering, asking).1 == sent && !link.refused.load(Ordering::Relaxed));

    let mut link = asker.links.connect("0".to_owned().try_into().unwrap());
    link.stream.write_u8(7).await.unwrap();
    assert!(link.stream.read_u8().await.is_err() && link.refused.load(Ordering::Relaxed));
}

#[tokio::test]
async fn a_file_that_was_replaced_on_another_node_is_fetched_again() {
    let server = Server::start();
    let shared = SharedOutputs::open(&server.connect().await, Limits::DEFAULT.total_bytes).await.unwrap();
    let [here, there] = ["here", "there"].map(|node| {
        Outputs::new(server.folder.path().join(node), Limits::DEFAULT, Scrubber::default())
            .sharing(Some(shared.clone()))
    });
    let old = here.put(ThreadId(1), "order.txt", "old").await.unwrap();
    std::fs::File::open(old).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    there.put(ThreadId(1), "order.txt", "new").await.unwrap();
    assert_eq!(std::fs::read(here.find(ThreadId(1), "order.txt").await.unwrap()).unwrap(), b"new");
}

#[tokio::test]
async fn a_lasting_thread_s_file_outlasts_a_full_bucket_until_it_is_removed() {
    let server = Server::start();
    let shared = SharedOutputs::open(&server.connect().await, 100_000).await.unwrap();
    let outputs = Outputs::new(server.folder.path().join("node"), Limits::DEFAULT, Scrubber::default())
        .sharing(Some(shared.clone()))
        .sparing(|thread| thread == ThreadId(1));
    let path = outputs.save(ThreadId(1), "bill.pdf", "due".into()).await.unwrap().path;
    for name in ["a", "b", "c"] {
        outputs.save(ThreadId(2), name, vec![0; 40_000]).await.unwrap();
    }
    assert_eq!(shared.get(ThreadId(1), "bill.pdf").await, Ok(Some("due".into())));
    outputs.remove(&path).await;
    assert_eq!(shared.get(ThreadId(1), "bill.pdf").await, Ok(None));
}
