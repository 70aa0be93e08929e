//! Finds the closed shadow roots that came from markup, which no script ever sees being made.

use chromiumoxide_cdp::cdp::browser_protocol::dom::BackendNodeId;
use chromiumoxide_cdp::cdp::js_protocol::runtime::{
    EvaluateParams, ReleaseObjectGroupParams, SerializationOptions, SerializationOptionsSerialization,
};
use futures::future::join_all;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::browser::page::frames::DocumentId;
use crate::browser::page::script_calls::{OBJECTS, evaluation};
use crate::browser::{Page, PageResult};

/// What the script knows of a document in which a reading has met elements that could hold such a root.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClosedRoots {
    Unknown,
    Declared,
}

impl Page {
    /// Tells the script of the roots on the elements that it has noted. Says whether there were any.
    pub(super) async fn adopt_closed_roots(
        &self,
        document: DocumentId,
        known: ClosedRoots,
    ) -> PageResult<bool> {
        let declared = match known {
            ClosedRoots::Declared => Some(true),
            ClosedRoots::Unknown => self.markup_declares_roots(document).await,
        };
        if declared == Some(false) {
            self.0.notify(document, "ruleOutClosedRoots", json!({}));
            return Ok(false);
        }
        let (session, world) = self.0.world_of(document)?;
        // The browser describes each element with its root, closed or not.
        let describe = EvaluateParams {
            serialization_options: Some(SerializationOptions {
                max_depth: Some(1),
                ..SerializationOptions::new(SerializationOptionsSerialization::Deep)
            }),
            ..evaluation(format!("tabherd.takeHostCandidates({})", declared.is_some()), &world)
        };
        let described: Value = self.0.answer_from(document.frame, session.send_for(describe)).await?;
        let hosts = described["result"]["deepSerializedValue"]["value"].as_array().into_iter().flatten();
        let roots =
            hosts.map(|host| &host["value"]["shadowRoot"]["value"]).filter(|root| root["mode"] == "closed");
        let nodes: Vec<i64> = roots.filter_map(|root| root["backendNodeId"].as_i64()).collect();
        let adoptions = nodes
            .into_iter()
            .map(|node| self.0.adopt(document, BackendNodeId::new(node), "adoptClosedRoot", 0));
        let found = join_all(adoptions).await.iter().any(Result::is_ok);
        session.post(ReleaseObjectGroupParams::new(OBJECTS));
        Ok(found)
    }

    /// `None` if the browser does not have the markup: it is large, or came with no request of its own.
    async fn markup_declares_roots(&self, document: DocumentId) -> Option<bool> {
        #[derive(Deserialize)]
        struct Matches {
            result: Vec<IgnoredAny>,
        }
        let (session, loader) = self
            .0
            .state()
            .frames
            .holding(document)
            .map(|frame| (frame.session.clone(), frame.loader.clone()))?;
        let query = json!({ "requestId": loader, "query": "shadowrootmode" });
        let search = session.send_named::<Matches>("Network.searchInResponseBody", &query);
        Some(!self.0.answer_from(document.frame, search).await.ok()?.result.is_empty())
    }
}
