//! One prompt over the Agent Client Protocol, with Tabherd as the session's MCP server.

use std::collections::VecDeque;
use std::io;
use std::path::Path;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    ContentBlock, EnvVariable, HttpHeader, InitializeRequest, McpServer, McpServerHttp, McpServerStdio,
    NewSessionRequest, PermissionOptionKind, PromptRequest, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome, SessionNotification,
    SessionUpdate, SetSessionModeRequest, StopReason, TextContent, ToolCall, ToolKind,
};
use agent_client_protocol::{Agent, Client, Lines, on_receive_notification, on_receive_request};
use futures::{SinkExt, TryStreamExt};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tabherd_config::settings::ModelSettings;
use tokio::process::{ChildStdin, ChildStdout};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};

use super::{Assignment, Tail, presets};

const SERVER: &str = "tabherd";
/// An agent's updates can quote a screenshot.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_REMEMBERED_CALLS: usize = 64;

pub(super) struct Session<'a> {
    pub settings: &'a ModelSettings,
    pub assignment: &'a Assignment,
    pub folder: &'a Path,
    /// Tabherd's own program.
    pub ours: &'a Path,
    pub answer: &'a Tail,
}

impl Session<'_> {
    /// Runs the session to its end. The error is worded to follow the program's name in a sentence.
    pub async fn run(&self, stdin: ChildStdin, stdout: ChildStdout) -> Result<(), String> {
        let outgoing =
            SinkExt::<String>::sink_map_err(FramedWrite::new(stdin, LinesCodec::new()), io::Error::other);
        let incoming = FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
        // A request for permission may name a call by its id alone.
        let announced = Mutex::new(VecDeque::new());
        let stop = Client
            .v1()
            .on_receive_notification(
                async |notification: SessionNotification, _| {
                    self.take_update(notification.update, &mut announced.lock());
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async |request: RequestPermissionRequest, responder, _| {
                    let outcome = self.permission(&request, &announced.lock());
                    responder.respond(RequestPermissionResponse::new(outcome))
                },
                on_receive_request!(),
            )
            .connect_with(Lines::new(outgoing, incoming.map_err(io::Error::other)), async |agent| {
                self.converse(agent).await
            })
            .await;
        match stop {
            Ok(StopReason::EndTurn) if self.answer.is_blank() => Err("ended without an answer".to_owned()),
            Ok(StopReason::EndTurn) => Ok(()),
            Ok(reason) => Err(format!("stopped early ({reason:?})")),
            Err(error) => Err(format!("gave no answer over ACP ({})", error.message)),
        }
    }

    async fn converse(&self, agent: ConnectionTo<Agent>) -> agent_client_protocol::Result<StopReason> {
        let Assignment { url, token, .. } = self.assignment;
        let token = token.expose_secret();
        let hello = agent.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
        let server = if hello.agent_capabilities.mcp_capabilities.http {
            let bearer = HttpHeader::new("Authorization", format!("Bearer {token}"));
            McpServer::Http(McpServerHttp::new(SERVER, url).headers(vec![bearer]))
        } else {
            let thread = vec![EnvVariable::new("TABHERD_TOKEN", token), EnvVariable::new("TABHERD_URL", url)];
            McpServer::Stdio(McpServerStdio::new(SERVER, self.ours).args(vec!["mcp".to_owned()]).env(thread))
        };
        let session = NewSessionRequest::new(self.folder).mcp_servers(vec![server]);
        let opened =
            agent.send_request(session.meta(presets::session_meta(self.settings))).block_task().await?;
        let session = opened.session_id;
        if let Some(mode) =
            opened.modes.and_then(presets::asking_mode).filter(|_| !self.settings.allow_own_tools)
        {
            agent.send_request(SetSessionModeRequest::new(session.clone(), mode)).block_task().await?;
        }
        let prompt = TextContent::new(self.assignment.prompt("They are on the MCP server `tabherd`."));
        let prompt = PromptRequest::new(session, vec![ContentBlock::Text(prompt)]);
        Ok(agent.send_request(prompt).block_task().await?.stop_reason)
    }

    fn take_update(&self, update: SessionUpdate, announced: &mut VecDeque<ToolCall>) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if let ContentBlock::Text(said) = chunk.content {
                    self.answer.push(said.text.as_bytes());
                }
            }
            SessionUpdate::ToolCall(call) => {
                self.answer.push(b"\n");
                announced.push_front(ToolCall::new(call.tool_call_id, call.title).kind(call.kind));
                announced.truncate(MAX_REMEMBERED_CALLS);
            }
            _ => {}
        }
    }

    /// Answers a request for permission: yes for Tabherd's tools, which have gates of their own. No one is there to
    /// judge the agent's others.
    fn permission(
        &self,
        request: &RequestPermissionRequest,
        announced: &VecDeque<ToolCall>,
    ) -> RequestPermissionOutcome {
        let asked = &request.tool_call;
        let known = announced.iter().find(|call| call.tool_call_id == asked.tool_call_id);
        let kind = asked.fields.kind.or(known.map(|call| call.kind));
        let title = asked.fields.title.as_ref().or(known.map(|call| &call.title));
        let is_ours = title.is_some_and(|title| names_one_of(title, kind, &self.assignment.tools));
        let wanted = match is_ours || self.settings.allow_own_tools {
            true => PermissionOptionKind::AllowOnce,
            false => PermissionOptionKind::RejectOnce,
        };
        match request.options.iter().find(|option| option.kind == wanted) {
            Some(option) => {
                RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
            }
            None => RequestPermissionOutcome::Cancelled,
        }
    }
}

/// Whether a title names one of our tools, in any of the usual forms, since the protocol sets none. The whole title
/// must fit: a shell command's title is the command, which may mention a tool too.
fn names_one_of(title: &str, kind: Option<ToolKind>, tools: &[&str]) -> bool {
    if matches!(kind, Some(ToolKind::Edit | ToolKind::Delete | ToolKind::Move)) {
        return false;
    }
    // Gemini CLI writes `tool(arguments)`, which as a command could be followed by anything.
    let called = title.split_once('(').map(|(name, _)| name).filter(|_| kind == Some(ToolKind::Other));
    let after_server = [
        "mcp__tabherd__",
        "mcp.tabherd.",
        "tabherd__",
        "tabherd_",
        "tabherd.",
        "tabherd: ",
        "Tool: tabherd/",
    ];
    let named = after_server.iter().find_map(|server| title.strip_prefix(server));
    [named, called, title.strip_suffix(" (tabherd MCP Server)")]
        .iter()
        .flatten()
        .any(|name| tools.contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_title_names_a_tool() {
        let named = |title| names_one_of(title, Some(ToolKind::Execute), &["browser_click"]);
        assert!(names_one_of("browser_click(ref: e1)", Some(ToolKind::Other), &["browser_click"]));
        assert!(!named("browser_click(); ls"));
        assert!(named("mcp__tabherd__browser_click") && named("browser_click (tabherd MCP Server)"));
        assert!(named("tabherd: browser_click") && !named("other: browser_click"));
        assert!(!named("tabherd_browser_click; ls") && !named("mcp__other__browser_click") && !named("ls"));
    }
}
