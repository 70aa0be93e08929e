//! MCP's requests, answered for one thread.

use std::pin::pin;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ProgressToken, ServerCapabilities, ServerConfig,
    SubscriptionFilter, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler};
use tabherd_actors::Call;
use tabherd_actors::caller::Caller;
use tabherd_protocol::Reply;
use tabherd_protocol::api::runs::Follow;
use tabherd_protocol::mcp::TYPED_REPLY;
use tabherd_tools::Impact;

use super::prompt::{self, Prompt};
use crate::cluster::calls;
use crate::daemon::Daemon;

#[derive(Clone)]
pub(super) struct Handler {
    pub daemon: Arc<Daemon>,
    pub caller: Caller,
}

impl Handler {
    /// Yields each time that the thread's tools change, until the thread or the daemon ends.
    pub fn tool_changes(&self) -> impl Stream<Item = ()> + Send + use<> {
        self.daemon
            .dispatcher
            .tool_changes(&self.caller)
            .take_until(self.daemon.stopping.clone().cancelled_owned())
    }

    /// Sends a notification for each action and each status of the run that the call with `key` waits for.
    async fn report_progress(&self, client: &Peer<RoleServer>, token: ProgressToken, key: u64) {
        let (mut known, mut count) = (Some(Follow::default()), 0.0);
        while let Some(asked) = known
            && let Some(news) = calls::progress(&self.daemon, &self.caller, key, asked).await
        {
            for line in news.lines {
                count += 1.0;
                // A client that has gone has cancelled the call too.
                drop(
                    client
                        .notify_progress(
                            ProgressNotificationParam::new(token.clone(), count).with_message(line),
                        )
                        .await,
                );
            }
            known = news.known;
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(Implementation::new("tabherd", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.daemon.dispatcher.instructions(&self.caller))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.daemon.dispatcher.tools(&self.caller).into_iter().map(listed).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        for (name, result) in request.input_responses.iter().flatten() {
            prompt::take_answer(self, name, result).await;
        }
        if context.protocol_version().is_some_and(|version| !version.has_initialize())
            && context.client_capabilities().is_some_and(|client| prompt::shows_forms(&client))
            && let Some(prompt) = Prompt::for_call(self, &request).await
        {
            return Ok(prompt.as_result().into());
        }
        let mut call = Call::new(request.name, request.arguments.unwrap_or_default());
        let wanted = context.meta.get_progress_token().filter(|_| tabherd_tools::waits_for_a_run(&call.tool));
        let progress = wanted.map(|token| (token, *call.progress_key.insert(rand::random())));
        let reporting = async {
            if let Some((token, key)) = progress {
                self.report_progress(&context.peer, token, key).await;
            }
            std::future::pending().await
        };
        let reply = tokio::select! {
            biased;
            reply = context.ct.run_until_cancelled(calls::call(&self.daemon, &self.caller, call)) => reply,
            never = reporting => never,
        };
        let reply = reply.ok_or_else(|| ErrorData::internal_error("cancelled", None))?;
        Ok(result_of(reply, context.meta.0.0.contains_key(TYPED_REPLY)).into())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.supported_by(&self.get_info().capabilities))
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let _listener =
            self.caller.admit_listener().map_err(|busy| ErrorData::internal_error(busy.to_string(), None))?;
        let mut changes = pin!(self.tool_changes().take_until(context.cancelled()));
        while changes.next().await.is_some() {
            if let Err(error) = context.sink().notify_tool_list_changed().await {
                tracing::debug!(%error, "a client is not told of its new tool list");
            }
        }
        Ok(())
    }
}

fn listed(tool: &tabherd_tools::Tool) -> Tool {
    let listed = Tool::new(tool.name, tool.description, tool.schema.clone());
    match tool.impact {
        Impact::ReadOnly => listed.with_annotations(ToolAnnotations::new().read_only(true)),
        Impact::Additive => listed.with_annotations(ToolAnnotations::new().destructive(false)),
        Impact::Destructive => listed,
    }
}

/// The reply as text and a picture, or in its typed form for a client that asks for that.
fn result_of(reply: Reply, is_typed: bool) -> CallToolResult {
    let result = if reply.error.is_some() { CallToolResult::error } else { CallToolResult::success };
    if is_typed {
        let mut result = result(Vec::new());
        result.structured_content = Some(serde_json::json!(reply));
        return result;
    }
    let text = ContentBlock::text(reply.to_string());
    let image = reply.image.map(|image| ContentBlock::image(image.base64, image.mime));
    result([text].into_iter().chain(image).collect())
}
