//! One agent of one attempt: an ordinary thread, used over MCP as any client would use it.

use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use reqwest::Upgraded;
use serde_json::{Value, json};
use tabherd_client::{Endpoint, HeldThread, REQUEST_TIMEOUT};
use tabherd_config::{ErrorCode, Grants, Scrubber};
use tabherd_flow::{Caller, Cause, Failure};
use tabherd_protocol::Reply;
use tabherd_protocol::api::approvals::GateView;
use tabherd_protocol::api::threads::NewThread;
use tabherd_protocol::mcp::{typed_reply, typed_request};
use tokio_util::codec::{Framed, LinesCodec};

use super::farm::Farm;

const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// Masking a shorter secret would garble the refs and numbers that a model works with.
const MIN_WITHHELD_CHARS: usize = 4;
/// Long names and addresses are cut before they are masked, so a long secret is also masked piece by piece.
const PIECE_CHARS: usize = 20;

pub type Session = tabherd_flow::Session<Connection>;

pub struct Connection {
    pub farm: Arc<Farm>,
    pub thread: HeldThread,
    pipe: Framed<Upgraded, LinesCodec>,
    secrets: Scrubber,
    /// How many of the secrets the daemon has been told.
    shared_secrets: usize,
}

impl Connection {
    pub async fn start(farm: Arc<Farm>, grants: Grants, secrets: Scrubber) -> Result<Self, Failure> {
        let borrows_logins = grants.profile_from.is_some();
        let new = NewThread { grants, queued: true, borrows_logins, ..NewThread::default() };
        let thread = HeldThread::start(&farm.home, new).await?;
        let pipe = thread.endpoint().open_pipe().await.map_err(anyhow::Error::new)?;
        let pipe = Framed::new(pipe, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
        Ok(Self { farm, thread, pipe, secrets, shared_secrets: 0 })
    }

    /// Has the daemon keep the attempt's secrets out of its records and away from a goal's model.
    pub async fn share_secrets(&mut self) -> Result<(), Failure> {
        let secrets = self.secrets.exposed();
        if secrets.len() > self.shared_secrets {
            let path = format!("/threads/{}/secrets", self.thread.credential.id);
            let texts: Vec<_> = secrets.iter().flat_map(|secret| texts_to_withhold(secret)).collect();
            self.farm.operator().await?.post::<()>(&path, &texts).await?;
            self.shared_secrets = secrets.len();
        }
        Ok(())
    }

    async fn exchange(&mut self, tool: &str, arguments: Value) -> Result<Reply, Failure> {
        let id = rand::random::<u32>();
        let request = typed_request(id, tool, arguments);
        let answered = async {
            self.pipe.send(request.to_string()).await.ok()?;
            loop {
                let answer: Value = serde_json::from_str(&self.pipe.next().await?.ok()?).ok()?;
                if answer["id"] == id {
                    return Some(answer);
                }
            }
        };
        let answer = tokio::time::timeout(REQUEST_TIMEOUT, answered).await.ok().flatten();
        typed_reply(answer.ok_or_else(|| Failure::new(Endpoint::lost_call().message))?).map_err(Failure::new)
    }
}

fn texts_to_withhold(secret: &str) -> Vec<String> {
    let chars: Vec<char> = secret.chars().collect();
    match chars.len() {
        ..MIN_WITHHELD_CHARS => Vec::new(),
        length if length < 2 * PIECE_CHARS => vec![secret.to_owned()],
        _ => chars.chunks_exact(PIECE_CHARS).chain([&*chars]).map(String::from_iter).collect(),
    }
}

impl Caller for Connection {
    async fn call(&mut self, tool: &str, arguments: Value) -> Result<Reply, Failure> {
        self.share_secrets().await?;
        let mut reply = self.exchange(tool, arguments).await?;
        while let Some(id) = reply.pending() {
            if !self.farm.options.wait_for_approvals {
                let open: Vec<GateView> = self.farm.operator().await?.get("/approvals").await?;
                // One that is no longer open has an answer to fetch.
                if let Some(gate) = open.iter().find(|gate| gate.id == id) {
                    let message = gate.unattended(&self.farm.grants);
                    return Err(Failure { message, cause: Cause::Refused(ErrorCode::ApprovalPending) });
                }
            }
            reply = self.exchange("approval_wait", json!({"approval": id})).await?;
        }
        Ok(reply)
    }
}
