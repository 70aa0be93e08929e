//! Writes the log to stderr from a thread of its own, so that a reader who stalls costs only lines.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

/// Lines that would take the queue past this are dropped. The log file has them all.
const MAX_QUEUED_BYTES: usize = 1 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct QueuedStderr {
    lines: Sender<Vec<u8>>,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    queued_bytes: AtomicUsize,
    dropped_lines: AtomicUsize,
}

impl QueuedStderr {
    pub fn start() -> io::Result<Self> {
        let ((lines, queue), counts) = (mpsc::channel(), Arc::<Counts>::default());
        let shared = counts.clone();
        std::thread::Builder::new().name("stderr".to_owned()).spawn(move || write_out(queue, &shared))?;
        Ok(Self { lines, counts })
    }

    /// Gives the last lines a moment to leave, and says whether they did.
    pub fn drain(&self) -> bool {
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        while self.counts.queued_bytes.load(Ordering::SeqCst) > 0 {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}

impl Write for QueuedStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.counts.queued_bytes.load(Ordering::SeqCst) > MAX_QUEUED_BYTES {
            self.counts.dropped_lines.fetch_add(1, Ordering::SeqCst);
        } else {
            self.counts.queued_bytes.fetch_add(line.len(), Ordering::SeqCst);
            self.lines.send(line.to_vec()).map_err(io::Error::other)?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_out(queue: Receiver<Vec<u8>>, counts: &Counts) {
    for line in queue {
        // A closed stderr is no reason to stop.
        let _ = io::stderr().write_all(&line);
        if counts.queued_bytes.fetch_sub(line.len(), Ordering::SeqCst) == line.len()
            && let lines @ 1.. = counts.dropped_lines.swap(0, Ordering::SeqCst)
        {
            tracing::warn!(lines, "stderr was not read for a while, and lacks lines that daemon.log has");
        }
    }
}
