//! The demo's agents. A script stands in for the model; each call is a real MCP request.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tabherd_client::home::Home;
use tabherd_client::{Endpoint, HeldThread, output};
use tabherd_config::Grants;
use tabherd_protocol::api::threads::NewThread;
use tabherd_protocol::mcp::CALL;
use tokio::time::sleep;

use super::shop::GOODS;

/// Slow enough for a person to follow.
const THINKING: Duration = Duration::from_millis(1500);
const AFTER_A_REFUSAL: Duration = Duration::from_secs(3);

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
enum Setback {
    /// The reply, such as after a person has taken the tab. The agent starts over.
    Refused(String),
    Broken(anyhow::Error),
}

pub struct Agent {
    role: Role,
    shop: String,
    endpoint: Endpoint,
    _thread: HeldThread,
}

impl Agent {
    pub async fn hire(home: &Home, role: Role, shop: &str) -> Result<Self> {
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
                Err(Setback::Refused(reply)) => {
                    let said = reply.lines().next().unwrap_or_default();
                    if said != complaint && !said.starts_with("error[human_control]") {
                        complaint = said.to_owned();
                        output::remark(format!("A demo agent starts over after {complaint}"));
                    }
                    sleep(AFTER_A_REFUSAL).await;
                }
                Err(Setback::Broken(error)) => {
                    output::remark(format!("A demo agent has stopped: {error:#}"));
                    return std::future::pending().await;
                }
            }
        }
    }

    /// Asks until a person has answered, whichever way.
    async fn buy(&self) -> Result<(), Setback> {
        let page = self.call("browser_navigate", json!({"url": self.shop})).await?;
        let page = self.click(&page, GOODS[0].name).await?;
        let page = self.click(&page, "link \"Buy now\"").await?;
        for (field, text) in [("Deliver to", "Front desk"), ("Street", "1 Example Street")] {
            self.call(
                "browser_fill",
                json!({"ref": ref_on(&page, &format!("textbox \"{field}"))?, "text": text}),
            )
            .await?;
        }
        let mut answer = self.click(&page, "button \"Place order\"").await;
        while let Err(Setback::Refused(reply)) = &answer {
            if reply.starts_with("error[denied]: The person said no") {
                return Ok(());
            }
            let Some(approval) = reply.lines().find_map(|line| line.strip_prefix("approval: ")) else {
                break;
            };
            answer = self.call("approval_wait", json!({"approval": approval})).await;
        }
        answer.map(drop)
    }

    async fn scout(&self) -> Result<(), Setback> {
        for good in GOODS.iter().rev() {
            let page = self.step("browser_navigate", json!({"url": self.shop})).await?;
            self.click(&page, good.name).await?;
            self.step("browser_read", json!({})).await?;
            sleep(THINKING).await;
        }
        Ok(())
    }

    async fn test(&self) -> Result<(), Setback> {
        let mut page = self.step("browser_navigate", json!({"url": self.shop})).await?;
        for words in ["stoneware", "oak", "linen"] {
            let field = ref_on(&page, "searchbox")?;
            self.step("browser_fill", json!({"ref": field, "text": words})).await?;
            page = self.step("browser_press", json!({"key": "Enter", "ref": field})).await?;
            self.step("browser_find", json!({"text": words})).await?;
        }
        Ok(())
    }

    async fn click(&self, page: &str, text: &str) -> Result<String, Setback> {
        self.call("browser_click", json!({"ref": ref_on(page, text)?})).await
    }

    async fn step(&self, tool: &str, arguments: Value) -> Result<String, Setback> {
        let reply = self.call(tool, arguments).await?;
        sleep(THINKING).await;
        Ok(reply)
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<String, Setback> {
        let params = json!({"name": tool, "arguments": arguments});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": CALL, "params": params});
        let result = &self.endpoint.post(&request).await.map_err(Setback::Broken)?["result"];
        let text = result["content"][0]["text"]
            .as_str()
            .context("the reply has no text")
            .map_err(Setback::Broken)?;
        if result["isError"] == true { Err(Setback::Refused(text.to_owned())) } else { Ok(text.to_owned()) }
    }
}

fn ref_on(page: &str, text: &str) -> Result<String, Setback> {
    let refs = page.lines().filter(|line| line.contains(text));
    let found = refs.filter_map(|line| line.split_once("[ref=")?.1.split_once(']')).next();
    found.map(|(found, _)| found.to_owned()).ok_or_else(|| Setback::Refused(format!("not finding {text}")))
}
