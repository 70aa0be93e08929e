//! One agent's steps, in each product's own words.

use std::time::Duration;

use rmcp::model::CallToolRequestParams;
use serde_json::{Value, json};
use tabherd_tests::Agent;

use super::bare::Bare;
use super::servers::Product;
use crate::Outcome;

const STEP_TIMEOUT: Duration = Duration::from_secs(60);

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
    /// All the replies of a step.
    pub text: String,
    /// The size of the last of them.
    pub last_bytes: usize,
    pub has_picture: bool,
}

impl Answer {
    pub fn new(text: String, has_picture: bool) -> Self {
        Self { last_bytes: text.len(), text, has_picture }
    }

    pub fn ref_of(&self, label: &str) -> Outcome<&str> {
        self.first_ref(|line| line.contains(label)).ok_or_else(|| self.lacks(label))
    }

    pub fn link_named(&self, words: &str) -> Outcome<&str> {
        self.first_ref(|line| line.contains("link \"") && line.contains(words))
            .ok_or_else(|| self.lacks(words))
    }

    fn first_ref(&self, wanted: impl Fn(&str) -> bool) -> Option<&str> {
        let lines = self.text[self.text.len() - self.last_bytes..].lines().filter(|line| wanted(line));
        let mut marks = lines.filter_map(|line| line.split_once("ref=").or(line.split_once("uid=")));
        marks.next()?.1.split([']', ' ', ',']).next()
    }

    fn lacks(&self, label: &str) -> Box<dyn std::error::Error> {
        format!("no ref for {label} in: {}", self.text).into()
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
            while !seen {
                let page = self.send(Step::Look).await?.text;
                (seen, answer.last_bytes) = (page.contains(expected), page.len());
                answer.text += &page;
            }
            Ok(answer)
        };
        tokio::time::timeout(STEP_TIMEOUT, taking)
            .await
            .map_err(|_| format!("{step:?} never showed {expected}"))?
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
    Ok(Answer::new(text, result.content.iter().any(|block| block.as_image().is_some())))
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
