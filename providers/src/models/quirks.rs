//! A model server's quirks, which a run learns from the requests that it refuses.

use genai::adapter::AdapterKind;

use super::rate_limit::RequestError;
use super::{Message, Prompt};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct ProviderQuirks {
    pub takes_images: bool,
    /// Mistral's models want a turn of their own between a tool's result and a user's message.
    pub answers_results: bool,
    /// The model's first turns, this many, go back without their reasoning. Anthropic signs it
    /// together with all that came before, and refuses it once an old page view has been dropped.
    pub plain_turns: usize,
    /// The Responses API is asked for the reasoning, encrypted, so that the next request can carry it.
    /// It refuses that for a model that does not reason.
    pub encrypts_reasoning: bool,
}

impl ProviderQuirks {
    pub fn new(adapter: AdapterKind, takes_images: bool) -> Self {
        Self {
            takes_images,
            answers_results: adapter == AdapterKind::Mistral,
            plain_turns: 0,
            encrypts_reasoning: adapter == AdapterKind::OpenAIResp,
        }
    }

    /// Learns from a refusal. Says whether the request has changed, and so is worth sending again at once.
    pub fn learn(&mut self, failure: &RequestError, prompt: &Prompt<'_>) -> bool {
        let (before, fact) = (*self, failure.fact.to_lowercase());
        let count = |kind: fn(&Message) -> bool| prompt.messages.iter().filter(|it| kind(it)).count();
        let turns = count(|it| matches!(it, Message::Model(_)));
        if fact.contains("thinking") && (fact.contains("signature") || fact.contains("block")) {
            self.plain_turns = turns;
        } else if self.encrypts_reasoning
            && !failure.is_transient
            && (fact.contains("encrypted") || fact.contains("include"))
        {
            // It may be the reasoning so far that is refused, as after a change of key.
            self.encrypts_reasoning = self.plain_turns < turns;
            self.plain_turns = turns;
        } else if fact.contains("after role 'tool'") {
            self.answers_results = true;
        } else if failure.may_be_about_images() && count(|it| matches!(it, Message::Picture { .. })) > 0 {
            // Servers have no common way to say that their model is text-only.
            self.takes_images = false;
        }
        *self != before
    }
}
