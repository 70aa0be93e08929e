//! One connection to the daemon, with a task that passes what arrives on to stdout.

use std::rc::Rc;
use std::time::Duration;

use reqwest::Upgraded;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Conversation;

/// A daemon that cannot echo a line in this long is taken for lost.
const PING_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Link {
    writer: WriteHalf<Upgraded>,
    echoes: mpsc::Receiver<()>,
    reader: JoinHandle<()>,
    conversation: Rc<Conversation>,
}

impl Link {
    pub async fn over(pipe: Upgraded, conversation: Rc<Conversation>) -> Self {
        let (reader, writer) = tokio::io::split(pipe);
        let (echo, echoes) = mpsc::channel(1);
        let opening = conversation.session.borrow_mut().reconnected();
        let reader = actix::spawn(forward_to_stdout(reader, echo, conversation.clone()));
        let mut link = Self { writer, echoes, reader, conversation };
        link.send(&opening).await;
        link
    }

    /// Whether the daemon is alive now. A connection can look open for a moment after its death.
    pub async fn is_alive(&mut self) -> bool {
        self.send(b"\n").await;
        matches!(tokio::time::timeout(PING_TIMEOUT, self.echoes.recv()).await, Ok(Some(())))
    }

    pub async fn broken(&mut self) {
        while self.echoes.recv().await.is_some() {}
    }

    pub async fn send(&mut self, lines: &[u8]) {
        let written = tokio::time::timeout(PING_TIMEOUT, self.writer.write_all(lines)).await;
        if !matches!(written, Ok(Ok(()))) {
            // Replies that arrived before the break are still to be read, and then the reader ends.
            let _ = self.writer.shutdown().await;
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.reader.abort();
        self.conversation.disconnected();
    }
}

async fn forward_to_stdout(
    reader: ReadHalf<Upgraded>,
    echo: mpsc::Sender<()>,
    conversation: Rc<Conversation>,
) {
    let mut reader = BufReader::with_capacity(64 << 10, reader);
    let mut line = Vec::new();
    // A line without its end is what a dying daemon got out.
    while reader.read_until(b'\n', &mut line).await.is_ok() && line.ends_with(b"\n") {
        if line == b"\n" {
            let _ = echo.try_send(());
        } else {
            conversation.received(&line);
        }
        line.clear();
    }
    conversation.disconnected();
}
