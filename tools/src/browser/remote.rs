//! `browser_connect`: working in a person's own browser.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::Payload;
use tabherd_actors::gate::{ApprovalRequest, NewGate};
use tabherd_actors::tab::{Remote, Show};
use tabherd_actors::thread::{AskToConnect, BorrowTab, FindRemote, UseRemote};
use tabherd_config::{Capability, DebugAddress, ErrorCode, Origin, ToolError};
use tabherd_protocol::Reply;
use tabherd_protocol::api::approvals::GateKind;
use tabherd_providers::browser::UserTab;

use super::perform_in;
use crate::arguments::invalid;
use crate::{Context, Tool};

pub(super) fn tools() -> [Tool; 1] {
    let description = "Work in the person's own running browser: connect to its debugging `address`, `borrow` one \
                       of their tabs by address or title, or `disconnect`.";
    [Tool::new("browser_connect", Capability::Browser, description, connect)
        .only_if("browser.allow_connect", |settings| settings.browser.allow_connect)]
}

#[derive(Deserialize, JsonSchema)]
struct Connect {
    address: Option<String>,
    borrow: Option<String>,
    disconnect: Option<bool>,
}

async fn connect(
    context: Context,
    Connect { address, borrow, disconnect }: Connect,
) -> Result<Reply, ToolError> {
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    match (given(address), given(borrow), disconnect == Some(true)) {
        (Some(address), None, false) => {
            connect_to(context, address.parse().map_err(|error| invalid(format!("`address`: {error}.")))?)
                .await
        }
        (None, Some(wanted), false) => borrow_tab(context, &wanted).await,
        (None, None, true) => {
            context.thread().send(UseRemote(None)).await?;
            Ok(Reply::note("disconnected; that browser and its tabs stay open"))
        }
        _ => Err(invalid("Give one of `address`, `borrow` and `disconnect`.")),
    }
}

/// Opens a gate, which the thread keeps until it asks again or disconnects. `tab` comes back with the yes.
async fn ask(
    context: &Context,
    url: String,
    subject: String,
    tab: Option<UserTab>,
) -> Result<Reply, ToolError> {
    let (capability, kind) = (Capability::Browser, GateKind::Connect);
    let question = ApprovalRequest { capability, kind, url, subject, values: Vec::new(), change: None };
    let new = NewGate { detached: false, ..question.into_gate(context.call.clone(), Payload::new(tab)) };
    let gate = context.open_gate(new).await?;
    let pending = gate.pending();
    context.thread().send(AskToConnect(gate)).await?;
    Err(pending)
}

async fn connect_to(context: Context, address: DebugAddress) -> Result<Reply, ToolError> {
    if context.call.approval.is_none() {
        let summary = format!("connect to the browser at {address}, and work there with your sign-ins");
        return ask(&context, address.to_string(), summary, None).await;
    }
    let remote = Remote::new(address, false);
    let connected = remote.lease().await;
    // While the browser asks its user, the thread keeps the attempt for its next call.
    if connected.as_ref().err().is_none_or(|error| error.code == ErrorCode::Busy) {
        context.thread().send(UseRemote(Some(remote))).await?;
    }
    connected?;
    Ok(Reply::note("connected; browser_navigate and browser_open now open background tabs in that browser"))
}

async fn borrow_tab(context: Context, wanted: &str) -> Result<Reply, ToolError> {
    let thread = context.thread();
    let not_connected = || invalid("This thread is not connected to a browser. Give `address` first.");
    let remote = thread.send(FindRemote).await?.ok_or_else(not_connected)?;
    let gone = |_| ErrorCode::NavigationFailed.because("The browser does not answer. Connect again.");
    let mut tabs = remote.lease().await?.context().user_tabs().await.map_err(gone)?;
    // The console holds the operator's session.
    tabs.retain(|tab| Origin::of_address(&tab.url).is_some_and(|origin| !context.address().is_own(&origin)));
    let Some(offered) = context.allowed::<Option<UserTab>>() else {
        // It asks even if nothing matches, and only the person sees the address, so that an agent
        // cannot learn by guessing what they have open.
        let folded = wanted.trim().to_lowercase();
        tabs.retain(|tab| {
            tab.url.to_lowercase().contains(&folded) || tab.title.to_lowercase().contains(&folded)
        });
        let tab = tabs.into_iter().min_by_key(|tab| tab.url.len());
        let summary = format!("read and work in your tab that matches \"{wanted}\", if there is one");
        return ask(&context, tab.as_ref().map(|tab| tab.url.clone()).unwrap_or_default(), summary, tab)
            .await;
    };
    let offered = offered.as_ref().ok_or_else(|| {
        ErrorCode::NotFound.because("None of the person's tabs matches that. Ask them for its address.")
    })?;
    let tab = tabs.into_iter().find(|tab| tab.is_still(offered));
    let tab = tab.ok_or_else(|| {
        ErrorCode::StaleRef.because("That tab has closed or moved on since the person was asked. Ask again.")
    })?;
    let tab = thread.send(BorrowTab { remote, tab }).await??;
    perform_in(&tab, context.without_approval(), Vec::new(), Show::Result, None).await
}
