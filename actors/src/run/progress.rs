//! Progress for a client whose call waits for a run. It asks beside the call, by a key that it gave the call, so
//! that this works across nodes too.

use serde::{Deserialize, Serialize};
use tabherd_config::{ThreadId, ToolError};
use tabherd_protocol::api::runs::{Follow, Progress};

use super::{Requester, RunRef, Runs, find};

/// Lets a run be found by a call's key, for as long as it is kept.
pub struct Published<'a>(&'a Runs, u64);

pub fn publish<'a>(runs: &'a Runs, key: u64, run: &RunRef) -> Published<'a> {
    runs.awaited.send_modify(|awaited| _ = awaited.insert(key, run.0.id));
    Published(runs, key)
}

impl Drop for Published<'_> {
    fn drop(&mut self) {
        self.0.awaited.send_modify(|awaited| _ = awaited.remove(&self.1));
    }
}

#[derive(Serialize, Deserialize)]
pub struct News {
    /// A line for each notification.
    pub lines: Vec<String>,
    /// What to ask with next. `None` once the run is over.
    pub known: Option<Follow>,
}

/// Waits for what the run has done since `known`. Without a status in that, gives where it stands now.
pub async fn news(runs: &Runs, thread: ThreadId, key: u64, known: Follow) -> Result<News, ToolError> {
    let mut awaited = runs.awaited.subscribe();
    let id =
        awaited.wait_for(|awaited| awaited.contains_key(&key)).await.expect("`runs` has the sender")[&key];
    let run = find(runs, id, Requester::Thread(thread))?;
    run.until(|progress| known.status.is_none() || known.is_behind(progress)).await;
    let Progress { run, actions } = &*run.0.progress.borrow();
    let first = if known.status.is_some() { known.seen } else { actions.len().saturating_sub(1) };
    let mut lines: Vec<_> = actions.iter().skip(first).map(|action| format!("{id}, step {action}")).collect();
    lines.extend((known.status != Some(run.status)).then(|| format!("{id} is {}", run.status)));
    let known = Follow { seen: actions.len(), status: Some(run.status) };
    Ok(News { lines, known: (!run.status.is_over()).then_some(known) })
}
