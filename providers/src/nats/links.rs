//! Streams of bytes between two nodes, as sealed messages on plain NATS subjects.
//!
//! Nothing is stored or sent again. Frames are numbered, and each end speaks every second, so one
//! that is lost breaks the link instead of leaving a gap or a wait. A link that is opened late, as
//! out of a paused process's buffer, is turned down: its opener may have given up already.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_nats::{Message, StatusCode};
use futures::StreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{sleep, timeout};

use super::member::Renewals;
use super::{Nats, NatsStore, NodeId, failed};
use crate::store::StoreError;

const FRAME_BYTES: usize = 64 << 10;
/// Frames that may be on their way, or unread, in each direction.
const WINDOW: usize = 16;
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// Shorter than the silence after which the opener gives up.
const MAX_OPENING_AGE: Duration = Duration::from_secs(4);
const ACCEPT_BACKLOG: usize = 4096;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Kind {
    Data,
    /// Half a window has been read.
    Read,
    Pulse,
    End,
    /// The other end does not know the link.
    Unknown,
    /// Nothing of the link has been or will be read.
    Refused,
}

#[derive(Serialize, Deserialize)]
struct Head {
    from: NodeId,
    number: u64,
    kind: Kind,
    /// In a link's very first frame: the revision at which the opener knew the other's record.
    opens: Option<u64>,
}

type Frame = (Head, Vec<u8>);

/// Dropping `stream` ends it, once what was written has been sent.
pub struct Link {
    pub stream: DuplexStream,
    /// Set before the stream ends, if nothing of it reached the other node.
    pub refused: Arc<AtomicBool>,
}

pub struct Links {
    nats: Nats,
    me: NodeId,
    store: Arc<NatsStore>,
    renewals: Arc<Renewals>,
    open: Mutex<HashMap<u64, mpsc::Sender<Frame>>>,
    /// The links that were accepted lately, so that a replayed opening opens nothing.
    accepted: Mutex<HashMap<u64, Instant>>,
    arrivals: tokio::sync::Mutex<mpsc::Receiver<DuplexStream>>,
}

fn subject(node: NodeId, link: impl std::fmt::Display) -> String {
    format!("tabherd.link.{node}.{link}")
}

impl Links {
    pub(super) async fn open(
        nats: &Nats,
        me: NodeId,
        store: Arc<NatsStore>,
        renewals: Arc<Renewals>,
    ) -> Result<Arc<Self>, StoreError> {
        let mut messages = nats.client.subscribe(subject(me, "*")).await.map_err(failed)?;
        let (arrive, arrivals) = mpsc::channel(ACCEPT_BACKLOG);
        let (open, accepted, arrivals) = (Mutex::default(), Mutex::default(), arrivals.into());
        let links = Arc::new(Self { nats: nats.clone(), me, store, renewals, open, accepted, arrivals });
        let kept = links.clone();
        links.store.lease.spawn(async move {
            while let Some(message) = messages.next().await {
                if let Some((to, link, kind)) = kept.deliver(&message, &arrive) {
                    kept.publish(to, link, Head { from: me, number: 0, kind, opens: None }, &[]).await;
                }
            }
        });
        Ok(links)
    }

    /// Opens a link to a node. It costs no round trip: the first bytes open it.
    pub fn connect(self: &Arc<Self>, node: NodeId) -> Link {
        let known_at = self.store.mirror.revision_of(&node.key()).unwrap_or_default();
        self.start(node, rand::random(), Some(known_at))
    }

    /// The next link that another node has opened. `None` once the lease is lost.
    pub async fn accept(&self) -> Option<DuplexStream> {
        self.arrivals.lock().await.recv().await
    }

    /// Gives the answer to a frame that no link takes.
    fn deliver(
        self: &Arc<Self>,
        message: &Message,
        arrive: &mpsc::Sender<DuplexStream>,
    ) -> Option<(NodeId, u64, Kind)> {
        let link: u64 = message.subject.rsplit('.').next()?.parse().ok()?;
        let (head, data) = if message.status == Some(StatusCode::NO_RESPONDERS) {
            (Head { from: self.me, number: 0, kind: Kind::Refused, opens: None }, Vec::new())
        } else {
            let plain = self.nats.key.sealing.open(&message.subject, &message.payload).ok()?;
            let end = memchr::memchr(b'\n', &plain)?;
            (serde_json::from_slice::<Head>(&plain[..end]).ok()?, plain[end + 1..].to_vec())
        };
        if let Some(known_at) = head.opens {
            let mut accepted = self.accepted.lock();
            if accepted.len() == accepted.capacity() {
                accepted.retain(|_, when| when.elapsed() < IDLE_TIMEOUT);
            }
            if accepted.insert(link, Instant::now()).is_some() {
                return None;
            }
            match arrive.try_reserve() {
                Ok(permit) if self.renewals.is_recent(known_at, MAX_OPENING_AGE) => {
                    permit.send(self.start(head.from, link, None).stream);
                }
                _ => return Some((head.from, link, Kind::Refused)),
            }
        }
        let Some(inbox) = self.open.lock().get(&link).cloned() else {
            return (head.kind == Kind::Pulse).then_some((head.from, link, Kind::Unknown));
        };
        // One that does not fit leaves a gap in the numbers.
        drop(inbox.try_send((head, data)));
        None
    }

    async fn publish(&self, to: NodeId, link: u64, head: Head, data: &[u8]) {
        let (client, there) = (&self.nats.client, subject(to, link));
        let plain = [&serde_json::to_vec(&head).unwrap_or_default()[..], b"\n", data].concat();
        let sealed = self.nats.key.sealing.seal(&there, &plain).into();
        // A frame that is not sent is as one that is lost.
        drop(match head.opens {
            // NATS itself answers there if no one listens.
            Some(_) => client.publish_with_reply(there, subject(self.me, link), sealed).await,
            None => client.publish(there, sealed).await,
        });
    }

    fn start(self: &Arc<Self>, peer: NodeId, link: u64, opens: Option<u64>) -> Link {
        let ((stream, wire), (frames, inbox)) = (tokio::io::duplex(FRAME_BYTES), mpsc::channel(4 * WINDOW));
        self.open.lock().insert(link, frames);
        let (sent, refused) = (Default::default(), Arc::new(AtomicBool::new(false)));
        let end = End { links: self.clone(), peer, link, opens, sent, refused: refused.clone() };
        self.store.lease.spawn(async move {
            end.pump(wire, inbox).await;
            end.links.open.lock().remove(&link);
        });
        Link { stream, refused }
    }
}

/// This node's end of one link.
struct End {
    links: Arc<Links>,
    peer: NodeId,
    link: u64,
    opens: Option<u64>,
    /// How many frames it has sent. The lock keeps them in order.
    sent: tokio::sync::Mutex<u64>,
    refused: Arc<AtomicBool>,
}

impl End {
    async fn send(&self, kind: Kind, data: &[u8]) {
        let mut sent = self.sent.lock().await;
        let head =
            Head { from: self.links.me, number: *sent, kind, opens: self.opens.filter(|_| *sent == 0) };
        *sent += 1;
        self.links.publish(self.peer, self.link, head, data).await;
    }

    async fn pump(&self, wire: DuplexStream, mut inbox: mpsc::Receiver<Frame>) {
        let (mut reader, mut writer) = tokio::io::split(wire);
        let (room, (received, mut unread)) = (Semaphore::new(WINDOW), mpsc::channel::<Vec<u8>>(WINDOW));
        let sending = async {
            let mut data = Vec::with_capacity(FRAME_BYTES);
            while let Ok(1..) = reader.read_buf(&mut data).await {
                room.acquire().await.into_iter().for_each(|permit| permit.forget());
                self.send(Kind::Data, &data).await;
                data.clear();
            }
        };
        let pulsing = async {
            loop {
                sleep(HEARTBEAT_INTERVAL).await;
                self.send(Kind::Pulse, &[]).await;
            }
        };
        let receiving = async {
            let (received, mut expected) = (received, 0..);
            while let Ok(Some((head, data))) = timeout(IDLE_TIMEOUT, inbox.recv()).await {
                match head.kind {
                    _ if expected.next() != Some(head.number) => break,
                    Kind::Data if received.try_send(data).is_err() => break,
                    Kind::Data | Kind::Pulse => {}
                    Kind::Read => room.add_permits(WINDOW / 2),
                    Kind::End | Kind::Unknown => break,
                    Kind::Refused => return self.refused.store(true, Ordering::Relaxed),
                }
            }
        };
        let handing_on = async {
            let mut count = 0;
            while let Some(data) = unread.recv().await {
                // If the reader has gone, what it wrote is still to be sent.
                drop(writer.write_all(&data).await);
                count += 1;
                if count % (WINDOW / 2) == 0 {
                    self.send(Kind::Read, &[]).await;
                }
            }
        };
        tokio::select! {
            _ = futures::future::join(receiving, handing_on) => {}
            () = sending => {}
            () = pulsing => {}
        }
        drop((reader, writer));
        self.send(Kind::End, &[]).await;
    }
}
