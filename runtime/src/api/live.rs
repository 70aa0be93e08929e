//! The live view of a tab: screencast frames go out, and a person's input comes in.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::extract::Path;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::{NoContent, Response};
use axum::{Extension, Json};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::StreamExt;
use futures::stream::SplitStream;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_actors::tab::{Controller, ManualInput, ManualResult, Scene, TabRef};
use tabherd_actors::thread::{FindTab, Which};
use tabherd_config::{AgentName, Capability, Grants, TabId, ToolError};
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tabherd_protocol::api::threads::NewThread;
use tabherd_providers::audit::Entry;
use tabherd_providers::browser::{FrameSize, Screencast};
use tabherd_providers::vault::LoginInfo;
use tokio::sync::{Mutex, mpsc};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, sleep_until, timeout};

use super::jpeg::Jpeg;
use super::socket::{self, Outbox};
use super::{Api, ApiResult, tabs};
use crate::auth::OperatorAuth;
use crate::body::Body;
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

const SCENE_POLL_INTERVAL: Duration = Duration::from_millis(100);
const THUMBNAIL_TIMEOUT: Duration = Duration::from_secs(2);
/// After a thumbnail the next waits this many times as long as it took. A busy machine takes longer
/// over one, so the wall yields to the agents.
const THUMBNAIL_DELAY_FACTOR: u32 = 9;
const MIN_THUMBNAIL_DELAY: Duration = Duration::from_millis(200);
/// How long a tab that was opened to sign in stays open if it is forgotten.
const SIGN_IN_TIMEOUT: Duration = Duration::from_hours(1);

/// Room for 32 MiB of files, in base64.
const MAX_FILES_BYTES: usize = 44 << 20;

/// When the next thumbnail may be taken, for all consoles together.
static NEXT_THUMBNAIL: Mutex<Option<Instant>> = Mutex::const_new(None);

#[derive(Deserialize, JsonSchema)]
struct Address {
    address: String,
}

#[derive(Deserialize, JsonSchema)]
struct Username {
    username: String,
    /// Whether the password may take the place of a saved one.
    #[serde(default)]
    replace: bool,
    /// Who may use it. Without this, the tab's agent.
    agents: Option<BTreeSet<AgentName>>,
}

#[derive(Deserialize, JsonSchema)]
struct ChosenFile {
    name: String,
    base64: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum LiveMessage {
    /// The tab's state, or `None` once it has closed.
    Scene(Option<Box<Scene>>),
    /// An input's result. Each input gets `Done` or `Failed`, in order.
    Done(ManualResult),
    Failed(String),
}

const LIVE_DOCS: &str = r#"Watch and work a tab
Binary messages are JPEG frames. Text messages are {"scene": …} when its address, holder or dialog changes
(null once it has closed), and {"done": …} or {"failed": "reason"} for each input. An input takes control,
unless it moves the pointer or scrolls. It is "take", "back", "forward", "reload", "copy", {"answer":
{"accept", "text"}} for a dialog, {"sign_in": {"username", "password"}} for HTTP authentication, or {"input": …}
with one of {"key": "Control+a"}, {"text": "…"}, {"choose": index}, {"pick": "2030-01-31"} and {"mouse": {"motion":
"move" | "down" | "up" | "wheel", "x", "y", "button", "buttons", "clicks", "modifiers", "delta": [x, y]}}.
While it is open, a hand-off of the tab's thread does not time out."#;
const THUMBNAIL_DOCS: &str = "Get a small picture of a tab
Thumbnails are taken one at a time, with a rest between them. A tab that is parked or draws nothing gives
204.";
const SIGN_IN_DOCS: &str = "Open a tab in an agent's browser for a person, and give its id
The tab belongs to a thread that has no capability. Revoking that thread closes it.";

pub fn routes(api: &mut Api) {
    api.post(
        "/tabs/{id}/files",
        give_files,
        "Answer the file chooser that a person has opened; none cancels it",
    );
    api.body_limit(MAX_FILES_BYTES);
    api.get("/tabs/{id}/live", open, LIVE_DOCS);
    api.get("/tabs/{id}/thumbnail", thumbnail, THUMBNAIL_DOCS);
    api.post("/tabs/{id}/address", go, "Take a tab over and go to an address");
    api.post("/tabs/{id}/login", save_login, "Save the login that a person typed in a tab");
    api.delete("/tabs/{id}/login", discard_login, "Discard the login that a person typed in a tab");
    api.post("/agents/{name}/sign-in", sign_in, SIGN_IN_DOCS);
}

async fn open(
    daemon: State,
    Extension(auth): Extension<OperatorAuth>,
    Path(tab): Path<TabId>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, ApiError> {
    let tab = tabs::reach(&daemon.services, tab).await?;
    attend(&daemon, &auth, &tab)?;
    socket::accept(upgrade, daemon.0.clone(), auth.clone(), async move |socket| {
        let ((outbox, inbox), (results, to_send)) = (socket.split(), mpsc::channel(16));
        let attending = async {
            while attend(&daemon, &auth, &tab).is_ok() {
                sleep(SCENE_POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            ended = show(&tab, outbox, to_send) => ended,
            ended = listen(&daemon, &auth, &tab, inbox, results) => ended,
            () = attending => None,
        }
    })
}

/// Keeps the clock of the tab's hand-off stopped. A paired device is refused a tab that is not handed to a person.
fn attend(daemon: &Daemon, auth: &OperatorAuth, tab: &TabRef) -> Result<(), ApiError> {
    let is_handed_off = daemon.services.gates.attend_hand_offs(tab.thread());
    let is_of_tab = |gate: &GateView| gate.kind == GateKind::Handoff && gate.tab == Some(tab.id);
    let is_for_person = || match tab.controller() {
        Controller::Person => true,
        // A hand-off that waits unattended leaves the tab for the person to take over.
        Controller::Agent => daemon.services.gates.list().iter().any(is_of_tab),
        Controller::Stopped => false,
    };
    match auth.is_device() && !(is_handed_off && is_for_person()) {
        true => {
            Err(ApiError::new(StatusCode::FORBIDDEN, "a paired device gets a tab only during a hand-off"))
        }
        false => Ok(()),
    }
}

async fn show(tab: &TabRef, mut outbox: Outbox, mut results: mpsc::Receiver<LiveMessage>) -> Option<()> {
    let (mut screen, mut watching, mut shown) = (None, None::<Screencast>, None);
    let mut looks = interval(SCENE_POLL_INTERVAL);
    looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let message = tokio::select! {
            biased;
            _ = looks.tick() => {
                if screen != tab.screen() {
                    screen = tab.screen();
                    watching = screen.as_ref().and_then(|screen| screen.watch(FrameSize::Full));
                }
                let Some(scene) = Scene::of(tab) else {
                    return socket::send(&mut outbox, socket::json(&LiveMessage::Scene(None))).await;
                };
                if shown.replace(scene.clone()).as_ref() == Some(&scene) {
                    continue;
                }
                socket::json(&LiveMessage::Scene(Some(Box::new(scene))))
            }
            result = results.recv() => socket::json(&result?),
            Some(frame) = async { watching.as_mut()?.next().await } => Message::binary(STANDARD.decode(&*frame).ok()?),
        };
        socket::send(&mut outbox, message).await?;
    }
}

/// Runs the person's inputs one at a time, so the socket's own buffer is the bound on those that wait.
async fn listen(
    daemon: &Daemon,
    auth: &OperatorAuth,
    tab: &TabRef,
    mut inbox: SplitStream<WebSocket>,
    results: mpsc::Sender<LiveMessage>,
) -> Option<()> {
    loop {
        let Message::Text(text) = inbox.next().await?.ok()? else { continue };
        attend(daemon, auth, tab).ok()?;
        let result = match serde_json::from_str(&text) {
            Ok(manual) => operate(daemon, tab, manual)
                .await
                .map_or_else(|error| LiveMessage::Failed(error.plain().to_owned()), LiveMessage::Done),
            // The parser's own words would repeat what was typed.
            Err(_) => LiveMessage::Failed("That is not an input that a tab takes.".to_owned()),
        };
        results.send(result).await.ok()?;
    }
}

async fn operate(daemon: &Daemon, tab: &TabRef, manual: ManualInput) -> Result<ManualResult, ToolError> {
    let before = tab.controller();
    let echo = tab.operate(manual).await;
    if before == Controller::Agent && tab.controller() == Controller::Person {
        tabs::record(daemon, &tab.info(), Controller::Person);
    }
    echo
}

async fn thumbnail(daemon: State, Path(tab): Path<TabId>) -> Result<Result<Jpeg, NoContent>, ApiError> {
    let tab = tabs::reach(&daemon.services, tab).await?;
    let mut next = NEXT_THUMBNAIL.lock().await;
    if let Some(next) = *next {
        sleep_until(next).await;
    }
    let started = Instant::now();
    let drawn = timeout(THUMBNAIL_TIMEOUT, async { tab.screen()?.watch(FrameSize::Thumbnail)?.next().await });
    let jpeg = drawn.await.ok().flatten().and_then(|frame| STANDARD.decode(&*frame).ok());
    let delay = (started.elapsed() * THUMBNAIL_DELAY_FACTOR).clamp(MIN_THUMBNAIL_DELAY, THUMBNAIL_TIMEOUT);
    *next = Some(Instant::now() + delay);
    Ok(jpeg.map(Jpeg).ok_or(NoContent))
}

async fn go(
    daemon: State,
    Path(tab): Path<TabId>,
    Body(Address { address }): Body<Address>,
) -> ApiResult<()> {
    let (url, tab) = (tabherd_tools::address(&address)?, tabs::reach(&daemon.services, tab).await?);
    operate(&daemon, &tab, ManualInput::Open(url)).await?;
    Ok(Json(()))
}

async fn give_files(
    daemon: State,
    Extension(auth): Extension<OperatorAuth>,
    Path(tab): Path<TabId>,
    Body(files): Body<Vec<ChosenFile>>,
) -> ApiResult<()> {
    let decode = |ChosenFile { name, base64 }| STANDARD.decode(base64).map(|content| (name, content));
    let files =
        tabherd_providers::blocking(move || files.into_iter().map(decode).collect::<Result<_, _>>()).await;
    let files = files.map_err(|error| ApiError::invalid(format!("a file is not in base64: {error}")))?;
    let tab = tabs::reach(&daemon.services, tab).await?;
    attend(&daemon, &auth, &tab)?;
    operate(&daemon, &tab, ManualInput::Files(files)).await?;
    Ok(Json(()))
}

async fn save_login(
    daemon: State,
    Path(tab): Path<TabId>,
    Body(who): Body<Username>,
) -> ApiResult<LoginInfo> {
    let tab = tabs::reach(&daemon.services, tab).await?;
    let agents = who.agents.unwrap_or_else(|| BTreeSet::from([tab.info().agent]));
    if agents.iter().all(|agent| agent.project().is_some()) {
        return Err(ApiError::invalid("name the agents that may use this login"));
    }
    let (info, saved) =
        tab.login_offer().save(&daemon.services.vault, agents, who.username, who.replace).await?;
    super::logins::record_saving(&daemon, &info, saved);
    Ok(Json(info))
}

async fn discard_login(daemon: State, Path(tab): Path<TabId>) -> ApiResult<()> {
    tabs::reach(&daemon.services, tab).await?.login_offer().discard();
    Ok(Json(()))
}

/// Opens a tab for a person. Its thread can do nothing, and no one has its token.
async fn sign_in(
    daemon: State,
    Path(agent): Path<AgentName>,
    Body(Address { address }): Body<Address>,
) -> ApiResult<TabId> {
    let url = tabherd_tools::address(&address)?;
    // A tab of a project's browser stays until the person closes it.
    let expires_in = agent.project().is_none().then_some(SIGN_IN_TIMEOUT);
    let grants =
        Grants { can: Default::default(), project: agent.project().unwrap_or_default(), ..Grants::default() };
    daemon.services.settings.in_force().allows(Capability::Browser, &grants.project)?;
    let new = NewThread { agent: Some(agent), grants, expires_in, ..NewThread::default() };
    let (thread, _) = daemon.actors.create_thread(new, None).await?;
    daemon.record("sign-in", Entry { url: Some(url.to_string()), ..Entry::about(&thread.agent, thread.id) });
    let opened = async {
        let new_tab = FindTab(Which::New { include_image: None, viewport: None });
        let tab = daemon.services.thread_actors.get(thread.id).send(new_tab).await??;
        operate(&daemon, &tab, ManualInput::Open(url)).await?;
        Ok(Json(tab.id))
    };
    let opened = opened.await;
    if opened.is_err() {
        daemon.actors.revoke(thread.id).await?;
    }
    opened
}
