//! A scripted user of an MCP client, who answers its elicitation prompts.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{ElicitRequestParams, ElicitResult};

#[derive(Clone)]
pub struct Prompted {
    answer: ElicitResult,
    prompts: Arc<Mutex<Vec<String>>>,
}

impl Prompted {
    /// Gives every prompt the same answer.
    pub fn answering(answer: ElicitResult) -> Self {
        Self { answer, prompts: Arc::default() }
    }

    /// What they have been shown, as JSON.
    pub fn prompts(&self) -> Vec<String> {
        self.prompts.lock().clone()
    }

    pub(crate) fn is_shown(&self, prompt: &ElicitRequestParams) -> ElicitResult {
        self.prompts.lock().push(serde_json::to_string(prompt).unwrap());
        self.answer.clone()
    }
}
