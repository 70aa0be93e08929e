//! Evaluates an agent's JavaScript in the page.

use std::time::Duration;

use chromiumoxide_cdp::cdp::js_protocol::runtime::{
    CallFunctionOnParams, EvaluateParams, ReleaseObjectGroupParams,
};
use serde::de::IgnoredAny;
use serde_json::Value;
use tabherd_config::{ErrorCode, invalid};
use tokio::time::Instant;

use crate::browser::page::script_calls::{Evaluated, OBJECTS};
use crate::browser::{Page, PageError, PageResult, Shared};

impl Page {
    /// Runs an agent's script in the page's own world, and gives its result as JSON text.
    /// It runs only if the page still shows `document`, which is what the policy judged.
    pub async fn evaluate(&self, script: &str, document: u64) -> PageResult<String> {
        const SERIALIZE: &str = "async function() {
            let value = await (typeof this === 'function' ? this() : this);
            const plain = (_, part) => part instanceof Node ? part.outerHTML ?? part.textContent
                : part instanceof Map ? Object.fromEntries(part)
                : part instanceof Set || part instanceof NodeList || part instanceof HTMLCollection ? [...part]
                : part instanceof Error || typeof part === 'bigint' ? String(part) : part;
            return (JSON.stringify(value, plain) ?? 'undefined').slice(0, 1e6).toWellFormed();
        }";
        let thrown = |what: String| PageError::from(invalid(format!("The script failed: {what}")));
        self.begin().await?;
        let main_world = self.0.state().frames.main().and_then(|main| main.main_world.clone());
        let main_world =
            main_world.filter(|_| self.location().document == document).ok_or(PageError::DocumentGone)?;
        self.0.state().input.sent.add();
        let session = &self.0.session;
        let run = EvaluateParams {
            unique_context_id: Some(main_world),
            // Allows `await` at the top level, and declaring a name again in the next script.
            repl_mode: Some(true),
            object_group: Some(OBJECTS.to_owned()),
            user_gesture: Some(true),
            ..EvaluateParams::new(script)
        };
        let result =
            self.0.slow_answer(session.send_for::<Evaluated, _>(run)).await?.into_result().map_err(thrown)?;
        let Some(object) = result.object_id else {
            let text = Some(&result.value).filter(|value| !value.is_null()).map(Value::to_string);
            return Ok(result.description.or(text).unwrap_or_else(|| "null".to_owned()));
        };
        let show = CallFunctionOnParams {
            object_id: Some(object.into()),
            await_promise: Some(true),
            ..CallFunctionOnParams::new(SERIALIZE)
        };
        let shown = self.0.slow_answer(session.send_for::<Evaluated, _>(show)).await;
        session.post(ReleaseObjectGroupParams::new(OBJECTS));
        Ok(shown?.into_result().map_err(thrown)?.value.as_str().unwrap_or_default().to_owned())
    }
}

impl Shared {
    /// Awaits something that may rightly take long, asking the page now and then whether it lives.
    async fn slow_answer<T>(&self, answer: impl Future<Output = PageResult<T>>) -> PageResult<T> {
        const SCRIPT_TIMEOUT: Duration = Duration::from_secs(30);
        let heartbeat = async {
            let deadline = Instant::now() + SCRIPT_TIMEOUT;
            while Instant::now() < deadline {
                self.until(Instant::now() + Duration::from_secs(1), |_| None::<()>).await?;
                self.answer(self.session.send_for::<IgnoredAny, _>(EvaluateParams::new("0"))).await?;
            }
            Err(ErrorCode::Timeout
                .because(format!("The script was still running after {SCRIPT_TIMEOUT:?}."))
                .into())
        };
        tokio::select! { biased; answer = answer => answer, error = heartbeat => error }
    }
}
