//! The Linux desktop, over AT-SPI: a D-Bus of its own, on which each app serves its widgets.

mod actions;
mod layout;
mod object;
mod roles;
mod tree;

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use atspi::zbus::Connection;
use atspi::{AccessibilityConnection, State};
use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use tabherd_protocol::desktop::{Act, App, Node, Window};
use tokio::time::timeout;

use self::object::{Object, optional};
use self::tree::Walk;
use super::{Desktop, DesktopError, DesktopResult};
use crate::blocking;

const REGISTRY: &str = "org.a11y.atspi.Registry";
/// The bus may have to be started first.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// One app that hangs must not hold up the use of the others.
const NAME_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_APPS: i32 = 500;
const MAX_WINDOWS: i32 = 100;

#[derive(Default)]
pub(super) struct AtSpi {
    connected: Mutex<Option<Connection>>,
    secrets: Mutex<HashSet<String>>,
}

/// A prefix that makes app ids unique to this bus, since names start again with each bus.
fn id_prefix(bus: &Connection) -> &str {
    bus.server_guid().get(..6).unwrap_or_default()
}

impl AtSpi {
    async fn connect(&self) -> DesktopResult<Connection> {
        let connecting = async {
            match std::env::var("AT_SPI_BUS_ADDRESS").ok().and_then(|address| address.parse().ok()) {
                Some(address) => AccessibilityConnection::from_address(address).await,
                None => AccessibilityConnection::new().await,
            }
        };
        let reason = match timeout(CONNECT_TIMEOUT, connecting).await {
            Ok(Ok(bus)) => return Ok(self.connected.lock().insert(bus.connection().clone()).clone()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it does not answer".to_owned(),
        };
        Err(DesktopError::Unsupported(format!(
            "There is no accessibility bus to reach the desktop by ({reason}). The operator must start the daemon \
             inside a desktop session that has at-spi2-core"
        )))
    }

    fn app(&self, id: &str) -> DesktopResult<Object> {
        let bus = self.connected.lock().clone().ok_or(DesktopError::Gone)?;
        Ok(Object::root(&bus, id.strip_prefix(id_prefix(&bus)).ok_or(DesktopError::Gone)?))
    }
}

async fn registered(bus: &Connection) -> DesktopResult<Vec<Object>> {
    Ok(Object::root(bus, REGISTRY).children(MAX_APPS).await?.0)
}

async fn app(root: Object) -> Option<App> {
    const BUS: &str = "org.freedesktop.DBus";
    let bus = Object { path: "/org/freedesktop/DBus".to_owned(), ..Object::root(&root.bus, BUS) };
    let pid: u32 = bus.call(BUS, "GetConnectionUnixProcessID", &root.owner).await.ok()?;
    let program = blocking(move || std::fs::read_to_string(format!("/proc/{pid}/comm"))).await;
    let program = program.unwrap_or_default().trim().to_owned();
    let name = timeout(NAME_TIMEOUT, root.words("Name")).await.ok().and_then(Result::ok);
    let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| program.clone());
    Some(App { id: format!("{}{}", id_prefix(&root.bus), root.owner), name, program })
}

async fn window(object: Object) -> DesktopResult<Option<Window>> {
    let Some((states, role)) = optional(tokio::try_join!(object.states(), object.role()))? else {
        return Ok(None);
    };
    let title = object.words("Name").await?;
    // Tooltips and the lists of combo boxes are windows without a title.
    let is_popup = title.is_empty() && matches!(role, atspi::Role::Window | atspi::Role::ToolTip);
    let (active, modal) = (states.has(State::Active), states.has(State::Modal));
    let is_open = states.has(State::Showing) || states.has(State::Visible);
    Ok((is_open && !is_popup).then(|| Window { id: object.id(), title, active, modal }))
}

#[async_trait]
impl Desktop for AtSpi {
    async fn apps(&self) -> DesktopResult<Vec<App>> {
        let known = self.connected.lock().clone();
        let roots = match known {
            Some(bus) => registered(&bus).await.ok(),
            None => None,
        };
        let roots = match roots {
            Some(roots) => roots,
            None => registered(&self.connect().await?).await?,
        };
        Ok(join_all(roots.into_iter().map(app)).await.into_iter().flatten().collect())
    }

    async fn windows(&self, app: &str) -> DesktopResult<Vec<Window>> {
        let (windows, _) = self.app(app)?.children(MAX_WINDOWS).await?;
        Ok(try_join_all(windows.into_iter().map(window)).await?.into_iter().flatten().collect())
    }

    async fn inspect(&self, app: &str, window: &str) -> DesktopResult<Node> {
        Walk::window(Object::with_id(&self.app(app)?.bus, window)?, &self.secrets).await
    }

    async fn act(&self, app: &str, node: &str, act: &Act) -> DesktopResult<()> {
        actions::act(Object::with_id(&self.app(app)?.bus, node)?, act).await
    }
}
