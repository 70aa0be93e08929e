//! What `browser_inspect` tells a test: every element that a page draws, with its exact text, and the page's requests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ListedRequest;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    /// In the page's order, with each frame's nodes below its element.
    pub nodes: Vec<OutlineNode>,
    /// What the page may still be waiting for. It may also never come, as with a long poll.
    pub awaited: Vec<String>,
    /// The addresses, without their queries, of the requests whose answers the page needs.
    pub unanswered: Vec<String>,
    /// The box that the app draws into, such as its `main`, holds nothing.
    pub is_undrawn: bool,
    /// A timer of the load or the last action has yet to fire.
    pub has_timer: bool,
}

/// All the requests that a tab has kept, with their whole addresses.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct KeptRequests {
    pub requests: Vec<ListedRequest>,
    /// As in an [`Outline`].
    pub unanswered: Vec<String>,
    /// The highest number of a request that is no longer kept, and the same for those that are no `GET`.
    pub last_dropped: u64,
    pub last_dropped_write: u64,
}

/// An element, or a piece of text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OutlineNode {
    pub depth: usize,
    /// Its frame's number, and its place in that frame.
    pub id: [u32; 2],
    /// Empty for an element. It starts with the space or line break that parts it from the text before.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub role: String,
    /// Empty for an element that only its text names, unless it is a control.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// What a field holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Those of a snapshot, and `unchecked`, `focused`, `loading` and `repeated` (one of a run of like boxes).
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_id: Option<String>,
    /// Which of the CSS selectors that were asked about match it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub selectors: Vec<usize>,
    /// A cell's left and right edges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<[i32; 2]>,
    /// The number of the frame that it holds.
    #[serde(skip_serializing)]
    pub frame: Option<u32>,
}

impl OutlineNode {
    pub fn is(&self, state: &str) -> bool {
        self.states.iter().any(|own| own == state)
    }

    /// Every part that a page wrote.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let optional = self.value.iter_mut().chain(&mut self.test_id);
        [&mut self.text, &mut self.name].into_iter().chain(optional).chain(&mut self.states)
    }
}

/// One element of an outline.
#[derive(Debug, Serialize, Deserialize)]
pub struct ElementDetails {
    /// The number of its ref.
    pub reference: u64,
    pub attributes: BTreeMap<String, String>,
    /// The computed value of each property that was asked about. It is empty if there is no such property.
    pub style: BTreeMap<String, String>,
}
