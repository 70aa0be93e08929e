//! One agent's steps, in each product's own words.

use std::time::Duration;

use rmcp::model::CallToolRequestParams;
use serde_json::{Value, json};
use tabherd_tests::Agent;

use super::Outcome;
use super::bare::Bare;
use super::servers::Product;

/// An agent whose reply came before the page had changed looks again, but not for ever.
const MAX_SNAPSHOTS: usize = 6;
const STEP_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    Open(&'a str),
    Look,
    Click(&'a str),
    Fill(&'a str, &'a str),
    Screenshot,
}

#[derive(Default)]
pub struct Answer {
    pub text: String,
    pub has_picture: bool,
}

impl Answer {
    pub fn ref_of(&self, label: &str) -> Outcome<&str> {
        let lines = self.text.lines().filter(|line| line.contains(label));
        let mut marks = lines.filter_map(|line| line.split_once("ref=").or(line.split_once("uid=")));
        let name = marks.next().and_then(|(_, rest)| rest.split([']', ' ', ',']).next());
        Ok(name.ok_or_else(|| format!("no ref for {label} in: {}", self.text))?)
    }
}

pub enum Client {
    /// `page` matters only to Chrome DevTools MCP, whose agents share one connection.
    Mcp {
        product: Product,
        agent: std::sync::Arc<Agent>,
        page: usize,
    },
    Bare(Box<tokio::sync::Mutex<Bare>>),
}

impl Client {
    /// Takes the step, and looks at the page until it shows `expected`.
    pub async fn take(&self, step: Step<'_>, expected: &str) -> Outcome<Answer> {
        let taking = async {
            let mut answer = self.send(step).await?;
            // Some products repeat what was typed, which is not yet a sight of the page.
            let mut seen = answer.text.contains(expected) && self.shows_page_after(step);
            for _ in 0..MAX_SNAPSHOTS {
                if seen {
                    return Ok(answer);
                }
                let page = self.send(Step::Look).await?.text;
                seen = page.contains(expected);
                answer.text += &page;
            }
            Err(format!("{step:?} never showed {expected}: {}", answer.text).into())
        };
        tokio::time::timeout(STEP_TIMEOUT, taking).await?
    }

    fn shows_page_after(&self, step: Step<'_>) -> bool {
        let Self::Mcp { product, .. } = self else { return true };
        matches!(
            (product, step),
            (Product::Tabherd, _)
                | (_, Step::Screenshot)
                | (Product::Devtools, Step::Click(_) | Step::Fill(..))
        )
    }

    async fn send(&self, step: Step<'_>) -> Outcome<Answer> {
        match self {
            Self::Bare(bare) => bare.lock().await.take(step).await,
            Self::Mcp { product, agent, page } => {
                let (tool, mut arguments) = wording(*product, step);
                if *product == Product::Devtools {
                    arguments["pageId"] = json!(page);
                }
                call(agent, tool, arguments).await
            }
        }
    }

    pub async fn tool_list_bytes(&self) -> Outcome<Option<usize>> {
        let Self::Mcp { agent, .. } = self else { return Ok(None) };
        Ok(Some(serde_json::to_vec(&agent.peer().list_all_tools().await?)?.len()))
    }
}

pub async fn call(agent: &Agent, tool: &'static str, arguments: Value) -> Outcome<Answer> {
    let request = CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments)?);
    let result = agent.peer().call_tool(request).await?;
    let text: String =
        result.content.iter().filter_map(|block| Some(block.as_text()?.text.clone() + "\n")).collect();
    if result.is_error == Some(true) {
        return Err(format!("{tool}: {text}").into());
    }
    Ok(Answer { text, has_picture: result.content.iter().any(|block| block.as_image().is_some()) })
}

fn wording(product: Product, step: Step<'_>) -> (&'static str, Value) {
    use Product::{AgentBrowser, Devtools, Playwright};
    match (product, step) {
        (Playwright, Step::Click(on)) => ("browser_click", json!({"target": on})),
        (Playwright, Step::Fill(on, text)) => ("browser_type", json!({"target": on, "text": text})),
        (Playwright, Step::Screenshot) => ("browser_take_screenshot", json!({})),

        (Devtools, Step::Open(url)) => ("navigate_page", json!({"url": url})),
        (Devtools, Step::Look) => ("take_snapshot", json!({})),
        (Devtools, Step::Click(on)) => ("click", json!({"uid": on, "includeSnapshot": true})),
        (Devtools, Step::Fill(on, text)) => {
            ("fill", json!({"uid": on, "value": text, "includeSnapshot": true}))
        }
        (Devtools, Step::Screenshot) => ("take_screenshot", json!({})),

        (AgentBrowser, Step::Open(url)) => ("agent_browser_open", json!({"url": url})),
        (AgentBrowser, Step::Look) => ("agent_browser_snapshot", json!({"interactive": false})),
        (AgentBrowser, Step::Click(on)) => ("agent_browser_click", json!({"selector": format!("@{on}")})),
        (AgentBrowser, Step::Fill(on, text)) => {
            ("agent_browser_fill", json!({"selector": format!("@{on}"), "text": text}))
        }
        (AgentBrowser, Step::Screenshot) => ("agent_browser_screenshot", json!({})),

        (_, Step::Open(url)) => ("browser_navigate", json!({"url": url})),
        (_, Step::Look) => ("browser_snapshot", json!({})),
        (_, Step::Click(on)) => ("browser_click", json!({"ref": on})),
        (_, Step::Fill(on, text)) => ("browser_fill", json!({"ref": on, "text": text})),
        (_, Step::Screenshot) => ("browser_screenshot", json!({})),
    }
}
