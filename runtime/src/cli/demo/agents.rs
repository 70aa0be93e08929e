//! The demo's agents. A script stands in for the model; each call is a real MCP request.

use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use tabherd_client::home::Home;
use tabherd_client::{Endpoint, HeldThread, output};
use tabherd_config::{ErrorCode, ErrorDetail, Grants, ToolError};
use tabherd_protocol::api::threads::NewThread;
use tabherd_protocol::mcp::{typed_reply, typed_request};
use tabherd_protocol::{Reply, SnapshotNode, View};
use tokio::time::sleep;

use super::shop::GOODS;

/// The pause between steps, so that a person can follow.
const STEP_DELAY: Duration = Duration::from_millis(1500);
const RETRY_DELAY: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub enum Role {
    /// Orders a lamp, which takes a person's yes.
    Buyer,
    /// Reads every product's page.
    Scout,
    /// Tries the search, with the shop as a test site.
    Tester,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Buyer, Self::Scout, Self::Tester];
}

/// Why a round of the script ended early.
enum ScriptError {
    /// A call failed, such as after a person has taken the tab. The agent starts over.
    Refused(ToolError),
    Broken(anyhow::Error),
}

pub struct Agent {
    role: Role,
    shop: String,
    endpoint: Endpoint,
    _thread: HeldThread,
}

impl Agent {
    pub async fn start(home: &Home, role: Role, shop: &str) -> Result<Self> {
        let (site, plain) = (vec![shop.parse()?], Grants { project: "demo".parse()?, ..Grants::default() });
        let (name, grants) = match role {
            Role::Buyer => ("demo-buyer", Grants { sites: site, ..plain }),
            Role::Scout => ("demo-scout", Grants { sites: site, ..plain }),
            Role::Tester => ("demo-tester", Grants { test_sites: site, ..plain }),
        };
        let new = NewThread { agent: Some(name.parse()?), grants, ..NewThread::default() };
        let thread = HeldThread::start(home, new).await?;
        Ok(Self { role, shop: shop.to_owned(), endpoint: thread.endpoint(), _thread: thread })
    }

    /// Returns when its work is done, or its token is revoked.
    pub async fn work(&self) -> Result<()> {
        let mut complaint = String::new();
        loop {
            let round = match self.role {
                Role::Buyer => self.buy().await,
                Role::Scout => self.scout().await,
                Role::Tester => self.test().await,
            };
            match round {
                Ok(()) if matches!(self.role, Role::Buyer) => return std::future::pending().await,
                Ok(()) => {}
                Err(ScriptError::Refused(error)) => {
                    if error.to_string() != complaint && error.code != ErrorCode::HumanControl {
                        complaint = error.to_string();
                        output::remark(format!("A demo agent starts over after {complaint}"));
                    }
                    sleep(RETRY_DELAY).await;
                }
                Err(ScriptError::Broken(error)) => {
                    output::remark(format!("A demo agent has stopped: {error:#}"));
                    return std::future::pending().await;
                }
            }
        }
    }

    /// Asks until a person has answered, whichever way.
    async fn buy(&self) -> Result<(), ScriptError> {
        let page = self.call("browser_navigate", json!({"url": self.shop})).await?;
        let page = self.click(&page, GOODS[0].name).await?;
        let page = self.click(&page, "Buy now").await?;
        for (field, text) in [("Deliver to", "Front desk"), ("Street", "1 Example Street")] {
            let field = ref_on(&page, |node| node.role == "textbox" && node.name.starts_with(field))?;
            self.call("browser_fill", json!({"ref": field, "text": text})).await?;
        }
        match self.click(&page, "Place order").await {
            Err(ScriptError::Refused(error)) if error.details.contains(&ErrorDetail::PersonSaidNo) => Ok(()),
            answer => answer.map(drop),
        }
    }

    async fn scout(&self) -> Result<(), ScriptError> {
        for good in GOODS.iter().rev() {
            let page = self.step("browser_navigate", json!({"url": self.shop})).await?;
            self.click(&page, good.name).await?;
            self.step("browser_read", json!({})).await?;
            sleep(STEP_DELAY).await;
        }
        Ok(())
    }

    async fn test(&self) -> Result<(), ScriptError> {
        let mut page = self.step("browser_navigate", json!({"url": self.shop})).await?;
        for words in ["stoneware", "oak", "linen"] {
            let field = ref_on(&page, |node| node.role == "searchbox")?;
            self.step("browser_fill", json!({"ref": field, "text": words})).await?;
            page = self.step("browser_press", json!({"key": "Enter", "ref": field})).await?;
            self.step("browser_find", json!({"text": words})).await?;
        }
        Ok(())
    }

    async fn click(&self, page: &Reply, name: &str) -> Result<Reply, ScriptError> {
        self.call("browser_click", json!({"ref": ref_on(page, |node| node.name.contains(name))?})).await
    }

    async fn step(&self, tool: &str, arguments: Value) -> Result<Reply, ScriptError> {
        let reply = self.call(tool, arguments).await?;
        sleep(STEP_DELAY).await;
        Ok(reply)
    }

    /// Waits at each gate that the call meets.
    async fn call(&self, tool: &str, arguments: Value) -> Result<Reply, ScriptError> {
        let mut request = typed_request(1, tool, arguments);
        loop {
            let response = self.endpoint.post(&request).await.map_err(ScriptError::Broken)?;
            let mut reply = typed_reply(response).map_err(|why| ScriptError::Broken(anyhow!(why)))?;
            match reply.pending() {
                Some(gate) => request = typed_request(1, "approval_wait", json!({"approval": gate})),
                None => {
                    return reply.error.take().map_or(Ok(reply), |error| Err(ScriptError::Refused(error)));
                }
            }
        }
    }
}

fn ref_on(page: &Reply, is_wanted: impl Fn(&SnapshotNode) -> bool) -> Result<String, ScriptError> {
    let found = page.view.iter().flat_map(View::nodes).filter(is_wanted).find_map(|node| node.reference);
    found.ok_or_else(|| ScriptError::Refused(ErrorCode::NotFound.because("The page lacks the next element.")))
}
