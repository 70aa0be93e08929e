//! Calls into the page script, and the few things about the DOM that only the protocol can tell it.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::dom::{BackendNodeId, GetFrameOwnerParams};
use chromiumoxide_cdp::cdp::browser_protocol::page::CreateIsolatedWorldParams;
use chromiumoxide_cdp::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, EvaluateParams, ReleaseObjectGroupParams,
};
use futures::future::join_all;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tabherd_config::{ErrorCode, ToolError};
use tokio::time::Instant;

use super::frames::{DocumentId, MAIN, World};
use super::input::target::unless_gone;
use super::{HANG_TIMEOUT, Point, Shared};
use crate::browser::cdp::{Session, read_stream, replace_lone_surrogates};
use crate::browser::script::{ISOLATED_SCRIPT, WORLD};
use crate::browser::{PageError, PageLoss, PageResult};

/// How long a cross-site frame has to answer. It can hang by itself, and must not take the page with it.
const FRAME_TIMEOUT: Duration = Duration::from_secs(3);
pub const OBJECTS: &str = "tabherd";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluated {
    result: RemoteObject,
    exception_details: Option<Exception>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RemoteObject {
    pub value: Value,
    pub object_id: Option<String>,
    pub description: Option<String>,
}

#[derive(Deserialize)]
struct Exception {
    #[serde(default)]
    exception: RemoteObject,
}

impl Evaluated {
    pub fn into_result(self) -> Result<RemoteObject, String> {
        match self.exception_details {
            Some(Exception { exception }) => {
                Err(exception.description.unwrap_or_else(|| exception.value.to_string()))
            }
            None => Ok(self.result),
        }
    }
}

/// What every call to the script answers with.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    #[serde(default)]
    value: Value,
    refusal: Option<ToolError>,
    next_ref: u64,
    cookies_changed: bool,
    title: String,
    scroll: Option<Point>,
    unsent_input: Option<bool>,
    sheets: Option<serde_json::Map<String, Value>>,
}

pub(super) fn script_failure(what: impl std::fmt::Display) -> PageError {
    ErrorCode::Unsupported.because(format!("Tabherd's script failed on this page: {what}")).into()
}

pub(super) fn evaluation(expression: String, world: &World) -> EvaluateParams {
    EvaluateParams {
        unique_context_id: Some(world.unique_id.clone()),
        await_promise: Some(true),
        object_group: Some(OBJECTS.to_owned()),
        silent: Some(true),
        ..EvaluateParams::new(expression)
    }
}

impl Shared {
    /// The document that is in a frame now.
    pub(super) async fn document(&self, frame: u32) -> PageResult<DocumentId> {
        self.until_checked().await?;
        let current = |state: &super::State| state.frames.numbered(frame).map(|frame| frame.document());
        let soon = Instant::now() + Duration::from_millis(50);
        if let Some(found) =
            self.until(soon, |state| current(state).map_or(Some(None), |found| found.map(Some))).await?
        {
            return found.ok_or(PageError::DocumentGone);
        }
        // A frame that no script has touched has no world yet.
        let found =
            self.state().frames.numbered(frame).map(|frame| (frame.id.clone(), frame.session.clone()));
        let (id, session) = found.ok_or(PageError::DocumentGone)?;
        let create = CreateIsolatedWorldParams {
            world_name: Some(WORLD.to_owned()),
            ..CreateIsolatedWorldParams::new(id)
        };
        let world = self.answer_from(frame, session.send(create)).await.map_err(gone_if_refused)?;
        let in_world = |source: &str| EvaluateParams {
            context_id: Some(world.execution_context_id),
            ..EvaluateParams::new(source)
        };
        // A busy renderer is only late with its world, and would be sent all of the script a second time.
        let has_script = session.send_for::<Evaluated, _>(in_world("Object.hasOwn(globalThis, 'tabherd')"));
        if self.answer_from(frame, has_script).await?.result.value != true {
            self.answer_from(frame, session.send_for::<IgnoredAny, _>(in_world(&ISOLATED_SCRIPT))).await?;
        }
        current(&self.state()).flatten().ok_or(PageError::DocumentGone)
    }

    pub(super) fn world_of(&self, document: DocumentId) -> PageResult<(Session, World)> {
        let state = self.state();
        let frame = state.frames.holding(document).ok_or(PageError::DocumentGone)?;
        Ok((frame.session.clone(), frame.world.clone().ok_or(PageError::DocumentGone)?))
    }

    /// That of a cross-site frame, which has a process of its own.
    fn own_session_of(&self, frame: u32) -> Option<Session> {
        let session = self.state().frames.numbered(frame)?.session.clone();
        (session.id != self.session.id).then_some(session)
    }

    /// A frame that is removed, or moves to another process, leaves its calls and its input unanswered.
    async fn until_frame_leaves(
        &self,
        frame: u32,
        session: &Session,
        timeout: Duration,
    ) -> PageResult<Option<()>> {
        let has_left = |state: &super::State| {
            state.frames.numbered(frame).is_none_or(|frame| frame.session.id != session.id).then_some(())
        };
        self.until(Instant::now() + timeout, has_left).await
    }

    /// Waits until the page has taken input. A document that has gone meanwhile has.
    pub(super) async fn until_input_taken<T>(
        &self,
        sent: impl Future<Output = PageResult<T>>,
    ) -> PageResult<()> {
        let frame = self.state().settle.acted_in.map_or(MAIN, |document| document.frame);
        let left =
            async { self.until_frame_leaves(frame, &self.own_session_of(frame)?, HANG_TIMEOUT).await.ok()? };
        tokio::select! {
            biased;
            taken = self.answer(sent) => unless_gone(taken.map(drop)),
            Some(()) = left => Ok(()),
        }
    }

    pub(super) async fn answer_from<T>(
        &self,
        frame: u32,
        answer: impl Future<Output = PageResult<T>>,
    ) -> PageResult<T> {
        let Some(session) = self.own_session_of(frame) else { return self.answer(answer).await };
        let left = self.until_frame_leaves(frame, &session, FRAME_TIMEOUT);
        tokio::select! {
            biased;
            answer = self.answer(answer) => match answer {
                Err(PageError::Lost(PageLoss::Crashed)) if self.loss().is_none() => Err(PageError::DocumentGone),
                answer => answer,
            },
            left = left => {
                if left?.is_some() {
                    return Err(PageError::DocumentGone);
                }
                self.state().frames.numbered_mut(frame).into_iter().for_each(|frame| frame.silent = true);
                Err(ErrorCode::Unresponsive.because("A frame of this page does not answer. Reload the page.").into())
            }
        }
    }

    /// Sends the call now, so that several can be in flight.
    fn send_call(
        &self,
        document: DocumentId,
        method: &str,
        request: &Value,
    ) -> PageResult<impl Future<Output = PageResult<Evaluated>> + use<>> {
        self.check()?;
        let (session, world) = self.world_of(document)?;
        let next_ref = self.state().frames.next_ref;
        let request = Value::String(request.to_string());
        Ok(session.send_for(evaluation(
            format!("tabherd.call('{method}',{next_ref},JSON.parse({request}))"),
            &world,
        )))
    }

    /// Calls one of the `METHODS` in `script/isolated/api.js`.
    pub(super) async fn call<R: DeserializeOwned>(
        &self,
        document: DocumentId,
        method: &str,
        request: Value,
    ) -> PageResult<R> {
        serde_json::from_value(self.call_untyped(document, method, request).await?).map_err(script_failure)
    }

    async fn call_untyped(&self, document: DocumentId, method: &str, request: Value) -> PageResult<Value> {
        let evaluated = self.answer_from(document.frame, self.send_call(document, method, &request)?).await?;
        let Value::String(json) = evaluated.into_result().map_err(script_failure)?.value else {
            return Err(PageError::DocumentGone);
        };
        let mut json = json.into_bytes();
        replace_lone_surrogates(&mut json);
        let envelope: Envelope = serde_json::from_slice(&json).map_err(script_failure)?;
        let mut state = self.state();
        state.frames.claim_refs(document, envelope.next_ref);
        if let Some((frame, unsent)) = state.frames.numbered_mut(document.frame).zip(envelope.unsent_input) {
            frame.unsent_input = unsent;
        }
        if let Some(sheets) = envelope.sheets
            && let Some(origin) = state.frames.holding(document).map(|frame| frame.origin.clone())
        {
            state.scanned_sheets.add(origin, sheets);
        }
        if envelope.cookies_changed {
            self.changes().mark_cookies();
        }
        if document.frame == MAIN && state.frames.holding(document).is_some() {
            state.location.title = envelope.title;
            state.location.scroll = envelope.scroll.unwrap_or(state.location.scroll);
        }
        envelope.refusal.map_or(Ok(envelope.value), |refusal| Err(refusal.into()))
    }

    /// Calls a method that answers nothing.
    pub(super) async fn run(&self, document: DocumentId, method: &str, request: Value) -> PageResult<()> {
        self.call_untyped(document, method, request).await.map(drop)
    }

    /// Calls one of the `NOTICES` in `script/isolated/api.js` without waiting.
    pub(super) fn notify(&self, document: DocumentId, notice: &str, request: Value) {
        if let Ok((session, world)) = self.world_of(document) {
            session.post(evaluation(format!("tabherd.notices.{notice}({request})"), &world));
        }
    }

    /// Reads the `Blob` that one of the script's functions gives, up to just over `limit` bytes. If it gives a text
    /// instead, that is the error.
    pub(super) async fn read_blob(
        &self,
        document: DocumentId,
        call: &str,
        limit: u64,
    ) -> PageResult<Result<Vec<u8>, String>> {
        #[derive(Deserialize)]
        struct Resolved {
            uuid: String,
        }
        let (session, world) = self.world_of(document)?;
        let given = session.send_for::<Evaluated, _>(evaluation(format!("tabherd.{call}"), &world));
        let given = self.answer_from(document.frame, given).await?.into_result().map_err(script_failure)?;
        let Some(blob) = given.object_id else {
            return Ok(Err(given.value.as_str().unwrap_or_default().to_owned()));
        };
        let read = async {
            let Resolved { uuid } =
                session.send_named("IO.resolveBlob", &json!({ "objectId": blob })).await?;
            read_stream(&session, &format!("blob:{uuid}"), limit).await
        };
        let bytes = self.answer(read).await;
        session.post(ReleaseObjectGroupParams::new(OBJECTS));
        bytes.map(Ok)
    }

    /// Hands a node to one of the script's `adopt` functions.
    pub(super) async fn adopt(
        &self,
        document: DocumentId,
        node: BackendNodeId,
        function: &str,
        number: u32,
    ) -> PageResult<()> {
        let (session, world) = self.world_of(document)?;
        let resolve =
            json!({ "backendNodeId": node, "executionContextId": world.id, "objectGroup": OBJECTS });
        #[derive(Deserialize)]
        struct Resolved {
            object: RemoteObject,
        }
        let resolved: Resolved =
            self.answer_from(document.frame, session.send_named("DOM.resolveNode", &resolve)).await?;
        let call = CallFunctionOnParams {
            object_id: resolved.object.object_id.map(Into::into),
            arguments: Some(vec![CallArgument::builder().value(number).build()]),
            ..CallFunctionOnParams::new(format!("function(number){{tabherd.{function}(this,number)}}"))
        };
        self.answer_from(document.frame, session.send_for::<IgnoredAny, _>(call)).await.map(drop)
    }

    /// Tells a document's script which frame each of its frame elements holds.
    pub(super) async fn adopt_frames(&self, document: DocumentId) -> PageResult<()> {
        let (session, _) = self.world_of(document)?;
        let children: Vec<(String, u32)> = {
            let state = self.state();
            let in_document = |frame: &&super::frames::Frame| {
                !frame.adopted
                    && state.frames.parent_of(frame).is_some_and(|parent| parent.number == document.frame)
            };
            state.frames.iter().filter(in_document).map(|frame| (frame.id.clone(), frame.number)).collect()
        };
        if children.is_empty() {
            return Ok(());
        }
        let session = &session;
        let adoptions = children.into_iter().map(|(id, number)| async move {
            let owner = self.answer_from(document.frame, session.send(GetFrameOwnerParams::new(id))).await?;
            self.adopt(document, owner.backend_node_id, "adoptFrame", number).await?;
            self.state().frames.numbered_mut(number).into_iter().for_each(|frame| frame.adopted = true);
            Ok::<(), PageError>(())
        });
        // A frame that has just gone is no reason to fail.
        join_all(adoptions).await;
        session.post(ReleaseObjectGroupParams::new(OBJECTS));
        self.check()
    }
}

fn gone_if_refused(error: PageError) -> PageError {
    if matches!(error, PageError::Refused(_)) { PageError::DocumentGone } else { error }
}
