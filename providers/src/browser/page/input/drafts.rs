//! Input that has been typed into a page and not sent: reading it, and putting it back.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::browser::page::frames::DocumentId;
use crate::browser::{Interception, Page, PageResult};

const READ_TIMEOUT: Duration = Duration::from_secs(3);
/// One field may bring out another, which the next round fills.
const RESTORE_ROUNDS: usize = 2;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Drafts(Vec<FrameDrafts>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct FrameDrafts {
    url: String,
    fields: Vec<Draft>,
}

/// As `script/isolated/storage/drafts.js` describes it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Draft {
    key: String,
    among: Among,
    label: String,
    value: Option<String>,
    edited: bool,
    #[serde(default)]
    base: Option<i64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Among {
    row: String,
    index: usize,
    count: usize,
}

impl Drafts {
    /// How many fields there are.
    pub fn count(&self) -> usize {
        self.0.iter().map(|frame| frame.fields.len()).sum()
    }
}

impl Page {
    /// Whether the page had unsent input when it was last read.
    pub fn has_unsent_input(&self) -> bool {
        self.0.state().frames.iter().any(|frame| frame.unsent_input)
    }

    /// Reads the unsent input. Of a secret field, it keeps only the label.
    pub async fn drafts(&self) -> Drafts {
        let interceptor = self.0.interceptor();
        let frames = self.ask_each_frame_within::<Vec<Draft>>(READ_TIMEOUT, "readDrafts", json!({})).await;
        let frames = frames.into_iter().filter_map(|(document, mut fields)| {
            for field in &mut fields {
                field.value.take_if(|value| interceptor.scrubber().finds_any_in(value));
            }
            Some(FrameDrafts { url: self.0.state().frames.holding(document)?.url.clone(), fields })
        });
        Drafts(frames.collect())
    }

    /// Restores unsent input. The page gets input events, and the interceptor must block what it then sends.
    /// Gives the labels of the fields that are not back.
    pub async fn restore_drafts(&self, drafts: &Drafts) -> PageResult<Vec<String>> {
        self.0.intercept_at_least(Interception::All);
        let mut missing = Vec::new();
        for _ in 0..RESTORE_ROUNDS {
            self.begin().await?;
            self.visit_drafts(drafts, true).await?;
            self.settle().await?;
            missing = self.visit_drafts(drafts, false).await?;
            if missing.is_empty() {
                break;
            }
        }
        Ok(missing)
    }

    async fn visit_drafts(&self, drafts: &Drafts, write: bool) -> PageResult<Vec<String>> {
        let mut all = Vec::new();
        for FrameDrafts { url, fields } in &drafts.0 {
            let Some(document) = self.only_document_at(url) else {
                all.extend(fields.iter().map(|field| field.label.clone()));
                continue;
            };
            if write {
                self.0.state().settle.add_frame(document.frame);
                self.0.run(document, "begin", json!({})).await?;
            }
            let request = json!({ "drafts": fields, "write": write });
            let missing: Vec<String> = self.0.call(document, "restoreDrafts", request).await?;
            all.extend(missing);
        }
        Ok(all)
    }

    fn only_document_at(&self, url: &str) -> Option<DocumentId> {
        let state = self.0.state();
        let mut frames = state.frames.iter().filter(|frame| frame.url == url);
        frames.next().filter(|_| frames.next().is_none())?.document()
    }
}
