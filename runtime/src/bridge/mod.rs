//! `tabherd mcp`: joins stdin and stdout to one thread on the daemon.
//!
//! Lines pass through as they are. Before each request the bridge makes sure that the daemon is
//! alive, and connects again or starts it if not. A request is sent once: if the connection breaks
//! before its answer, the client is told that the outcome is unknown. Between requests it rejoins a
//! daemon that someone else has started, since a client that has no tools sends none.

mod link;
mod session;

use std::cell::RefCell;
use std::io::{self, BufRead, Read, Write};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use reqwest::Upgraded;
use tabherd_client::Endpoint;
use tabherd_config::ToolError;
use tokio::sync::{Notify, mpsc};

use self::link::Link;
use self::session::SessionState;
use crate::mcp::message::{self, Envelope};

/// The wait for open requests once stdin has closed. A script that pipes requests in wants their answers.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
/// How much of a line is read. It is over the daemon's limit, to find the id to refuse a request by.
const MAX_LINE_BYTES: u64 = 16 * message::MAX_BYTES as u64;
const QUEUE_CAPACITY: usize = 16;

#[derive(Default)]
struct Conversation {
    session: RefCell<SessionState>,
    answered: Notify,
}

impl Conversation {
    fn received(&self, line: &[u8]) {
        if let Some(line) = self.session.borrow_mut().received(line) {
            write_stdout(&line);
        }
        self.answered.notify_one();
    }

    fn disconnected(&self) {
        self.session.borrow_mut().disconnected(&Endpoint::lost_call()).into_iter().for_each(answer);
        self.answered.notify_one();
    }

    async fn settled(&self) {
        while !self.session.borrow().is_settled() {
            self.answered.notified().await;
        }
    }
}

struct Bridge {
    endpoint: Endpoint,
    conversation: Rc<Conversation>,
    link: Option<Link>,
}

/// Returns when stdin closes or the process is asked to end.
pub async fn run(endpoint: Endpoint) -> Result<()> {
    let asked_to_exit = tabherd_client::asked_to_exit()?;
    let mut bridge = Bridge { endpoint, conversation: Rc::default(), link: None };
    let conversation = async {
        bridge.connect().await.map_err(|error| anyhow!(error.message))?;
        let mut lines = read_stdin();
        loop {
            tokio::select! {
                line = lines.recv() => match line {
                    Some(line) => bridge.forward(&line).await,
                    None => break,
                },
                Some(pipe) = bridge.next_daemon() => bridge.join(pipe).await,
            }
        }
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, bridge.conversation.settled()).await;
        Ok(())
    };
    tokio::select! {
        ended = conversation => ended,
        () = asked_to_exit => Ok(()),
    }
}

impl Bridge {
    async fn connect(&mut self) -> Result<(), ToolError> {
        self.link = None;
        let pipe = self.endpoint.open_pipe().await?;
        self.join(pipe).await;
        Ok(())
    }

    async fn join(&mut self, pipe: Upgraded) {
        self.link = Some(Link::over(pipe, self.conversation.clone()).await);
    }

    /// Waits for the link to break and a new daemon to run. It starts none, or `tabherd stop` would not last.
    async fn next_daemon(&mut self) -> Option<Upgraded> {
        if let Some(link) = &mut self.link {
            link.broken().await;
        }
        self.link = None;
        self.endpoint.wait_for_pipe().await
    }

    async fn ensure_alive(&mut self) -> Result<(), ToolError> {
        if let Some(link) = &mut self.link
            && link.is_alive().await
        {
            return Ok(());
        }
        self.connect().await
    }

    async fn forward(&mut self, line: &[u8]) {
        let envelope = Envelope::of(line);
        let request =
            envelope.as_ref().and_then(|envelope| envelope.id.clone().zip(envelope.method.as_deref()));
        if line.len() > message::MAX_BYTES {
            return answer(message::too_large(request.map(|(id, _)| id)));
        }
        // Only a request is worth starting a daemon for, and only a request is answered.
        let Some(envelope) = &envelope else {
            return message::parse(line).err().into_iter().for_each(answer);
        };
        if let Some((id, method)) = request
            && let Err(error) = self.ensure_alive().await
        {
            return answer(session::failure(id, method, &error));
        }
        self.conversation.session.borrow_mut().sending(envelope, line);
        if let Some(link) = &mut self.link {
            link.send(line).await;
        }
    }
}

/// Reads stdin's lines that are not blank, with their line feed. It has a thread of its own because a read of
/// stdin cannot be cancelled, and the runtime would wait for it at exit.
fn read_stdin() -> mpsc::Receiver<Vec<u8>> {
    let (lines, receiver) = mpsc::channel(QUEUE_CAPACITY);
    std::thread::spawn(move || -> io::Result<()> {
        let mut stdin = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            if stdin.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            if !line.ends_with(b"\n") {
                stdin.skip_until(b'\n')?;
                line.push(b'\n');
            }
            if !line.trim_ascii().is_empty() && lines.blocking_send(line).is_err() {
                return Ok(());
            }
        }
    });
    receiver
}

fn answer(mut response: String) {
    response.push('\n');
    write_stdout(response.as_bytes());
}

/// Writes to stdout. It blocks while the client does not read, which holds the daemon's replies back in turn.
fn write_stdout(line: &[u8]) {
    let mut stdout = io::stdout().lock();
    // A client that has closed our stdout closes stdin too, and that ends the bridge.
    let _ = stdout.write_all(line).and_then(|()| stdout.flush());
}
