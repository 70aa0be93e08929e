//! Reads the outline of a page and its frames, as JSON with its secrets scrubbed.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::json;
use tabherd_config::{ErrorCode, Scrubber};
use tabherd_protocol::outline::{ElementDetails, Outline, OutlineNode};

use super::unanswered::{Awaited, has_moved_on, open_requests};
use crate::blocking_if_large;
use crate::browser::page::frames::MAIN;
use crate::browser::page::script_calls::script_failure;
use crate::browser::{Page, PageError, PageResult};

const MARKUP_REFUSAL: &str =
    "Attributes, styles and CSS selectors need a test site or the `script` capability.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FrameOutline {
    json: String,
    is_unfinished: bool,
    is_undrawn: bool,
    has_timer: bool,
    is_reading: bool,
}

impl Page {
    /// An [`Outline`], in which the elements that match `selectors` are marked. That is done only in frames of whose
    /// origin `may_read_markup` holds, as it must of the page's.
    pub async fn outline(
        &self,
        selectors: &[String],
        may_read_markup: impl Fn(&str) -> bool,
    ) -> PageResult<String> {
        let (open, sent_before) = {
            let state = self.0.state();
            (open_requests(&state), state.request_log.count)
        };
        let addresses = |wanted: Awaited| {
            open.iter().filter(move |(awaited, _)| *awaited == wanted).map(|(_, address)| address.clone())
        };
        let mut awaited: Vec<String> = addresses(Awaited::News).collect();
        let mut unanswered: Vec<String> = addresses(Awaited::Answer).collect();
        let mut frames = HashMap::new();
        let (mut queue, mut is_undrawn, mut has_timer) = (vec![MAIN], false, false);
        while let Some(frame) = queue.pop() {
            let read = match self.outline_of(frame, selectors, &may_read_markup).await {
                Err(PageError::DocumentGone | PageError::Refused(_)) if frame != MAIN => {
                    awaited.push("a frame".to_owned());
                    continue;
                }
                read => read?,
            };
            awaited.extend(read.is_unfinished.then(|| "its content".to_owned()));
            unanswered.extend(addresses(Awaited::Body).filter(|_| read.is_reading));
            is_undrawn |= frame == MAIN && read.is_undrawn;
            has_timer |= read.has_timer;
            let json = read.json;
            let nodes =
                blocking_if_large(json.len(), move || serde_json::from_str::<Vec<OutlineNode>>(&json));
            let nodes = nodes.await.map_err(script_failure)?;
            queue.extend(nodes.iter().filter_map(|node| node.frame));
            frames.insert(frame, nodes);
        }
        awaited.extend(
            has_moved_on(&self.0.state(), sent_before).then(|| "what it has just asked for".to_owned()),
        );
        let scrubber = self.0.interceptor().scrubber().clone();
        let rough_bytes = frames.values().map(Vec::len).sum::<usize>() * size_of::<OutlineNode>();
        blocking_if_large(rough_bytes, move || {
            let mut nodes = Vec::new();
            splice(&mut frames, MAIN, 0, &mut nodes);
            scrubbed(Outline { nodes, awaited, unanswered, is_undrawn, has_timer }, &scrubber)
        })
        .await
    }

    async fn outline_of(
        &self,
        frame: u32,
        selectors: &[String],
        may_read_markup: &impl Fn(&str) -> bool,
    ) -> PageResult<FrameOutline> {
        if self
            .0
            .state()
            .frames
            .numbered(frame)
            .is_none_or(|it| it.silent || frame != MAIN && it.is_fetching())
        {
            return Err(PageError::DocumentGone);
        }
        let document = self.0.document(frame).await?;
        if frame == MAIN {
            self.apply_cosmetic_filters(document).await?;
        }
        self.0.adopt_frames(document).await?;
        let is_refused = !selectors.is_empty() && !may_read_markup(&self.frame_origin(frame));
        if is_refused && frame == MAIN {
            return Err(ErrorCode::NotAllowed.because(MARKUP_REFUSAL).into());
        }
        let selectors: &[String] = if is_refused { &[] } else { selectors };
        self.0.call(document, "readOutline", json!({ "selectors": selectors })).await
    }

    fn frame_origin(&self, frame: u32) -> String {
        self.0.state().frames.numbered(frame).map(|it| it.origin.clone()).unwrap_or_default()
    }

    /// The [`ElementDetails`] of an element of the last outline. Without `properties`, it has only the ref.
    pub async fn inspect(
        &self,
        [frame, index]: [u32; 2],
        properties: Option<&[String]>,
        may_read_markup: impl Fn(&str) -> bool,
    ) -> PageResult<String> {
        let (document, request) =
            (self.0.document(frame).await?, json!({ "index": index, "properties": properties }));
        if properties.is_some() && !may_read_markup(&self.frame_origin(frame)) {
            return Err(ErrorCode::NotAllowed.because(MARKUP_REFUSAL).into());
        }
        let mut details: ElementDetails = self.0.call(document, "inspectOutlined", request).await?;
        let interceptor = self.0.interceptor();
        for text in details.attributes.values_mut().chain(details.style.values_mut()) {
            interceptor.scrubber().scrub_in_place(text);
        }
        serde_json::to_string(&details).map_err(script_failure)
    }
}

fn splice(frames: &mut HashMap<u32, Vec<OutlineNode>>, frame: u32, depth: usize, all: &mut Vec<OutlineNode>) {
    for (node, index) in frames.remove(&frame).into_iter().flatten().zip(0..) {
        let (inner, depth) = (node.frame, node.depth + depth);
        all.push(OutlineNode { depth, id: [frame, index], ..node });
        inner.into_iter().for_each(|inner| splice(frames, inner, depth + 1, all));
    }
}

fn scrubbed(mut outline: Outline, scrubber: &Scrubber) -> PageResult<String> {
    if !scrubber.is_empty() {
        let texts = outline.nodes.iter_mut().flat_map(OutlineNode::texts_mut);
        texts
            .chain(&mut outline.awaited)
            .chain(&mut outline.unanswered)
            .for_each(|text| scrubber.scrub_in_place(text));
        if scrubber.finds_any_in(&outline.nodes.iter().map(|node| &*node.text).collect::<String>()) {
            let refusal = "The page shows a saved secret across several elements, so it cannot be inspected.";
            return Err(ErrorCode::NotAllowed.because(refusal).into());
        }
    }
    serde_json::to_string(&outline).map_err(script_failure)
}
