//! One accessible object on the bus.
//!
//! Roles, states and interfaces are read as plain numbers and names: `atspi`'s typed calls fail on any
//! that are newer than it is, and toolkits keep adding them.

use std::time::Duration;

use atspi::zbus::zvariant::{DynamicType, OwnedObjectPath, OwnedValue, Type};
use atspi::zbus::{self, Connection};
use atspi::{Role, State};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::layout::Area;
use crate::desktop::{DesktopError, DesktopResult};

/// How long an app has to answer. It does so between two frames, so one that takes this long is stuck.
const CALL_TIMEOUT: Duration = Duration::from_secs(3);
const ROOT: &str = "/org/a11y/atspi/accessible/root";
/// GTK 4 lists all of a widget's own commands after these.
const MAX_ACTIONS: i32 = 6;

/// A bus name and a path.
pub(super) type Reference = (String, OwnedObjectPath);

#[derive(Clone)]
pub(super) struct Object {
    pub bus: Connection,
    pub owner: String,
    pub path: String,
}

#[derive(Clone, Copy)]
pub(super) struct States(u64);

impl States {
    pub fn has(self, state: State) -> bool {
        self.0 & state as u64 != 0
    }
}

pub(super) struct Interfaces(Vec<String>);

impl Interfaces {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|own| own.strip_prefix("org.a11y.atspi.") == Some(name))
    }
}

pub(super) async fn answer<T>(asking: impl Future<Output = zbus::Result<T>>) -> DesktopResult<T> {
    let silent = || DesktopError::Silent("The app does not answer".to_owned());
    tokio::time::timeout(CALL_TIMEOUT, asking).await.map_err(|_| silent())?.map_err(|error| match &error {
        zbus::Error::MethodError(name, ..) => match name.rsplit('.').next() {
            Some("ServiceUnknown" | "NameHasNoOwner" | "UnknownObject") => DesktopError::Gone,
            Some("NoReply") => silent(),
            _ => DesktopError::Unsupported(format!("The app refuses that ({name})")),
        },
        zbus::Error::InputOutput(_) => DesktopError::Silent("The accessibility bus has closed".to_owned()),
        _ => DesktopError::Unsupported(format!("The app's answer cannot be used ({error})")),
    })
}

/// Turns a failure into `None`, for what an object may lack, or lose while it is read.
pub(super) fn optional<T>(result: DesktopResult<T>) -> DesktopResult<Option<T>> {
    match result {
        Err(silent @ DesktopError::Silent(_)) => Err(silent),
        result => Ok(result.ok()),
    }
}

impl Object {
    pub fn root(bus: &Connection, owner: &str) -> Self {
        Self { bus: bus.clone(), owner: owner.to_owned(), path: ROOT.to_owned() }
    }

    /// An app can embed another's objects, so an id names its owner too.
    pub fn with_id(bus: &Connection, id: &str) -> DesktopResult<Self> {
        let (owner, path) = id.split_at(id.find('/').ok_or(DesktopError::Gone)?);
        Ok(Self { bus: bus.clone(), owner: owner.to_owned(), path: path.to_owned() })
    }

    pub fn id(&self) -> String {
        format!("{}{}", self.owner, self.path)
    }

    pub fn follow(&self, (owner, path): Reference) -> Option<Self> {
        let is_null = owner.is_empty() || path.ends_with("/null");
        (!is_null).then(|| Self { bus: self.bus.clone(), owner, path: path.to_string() })
    }

    pub async fn call<T>(
        &self,
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + DynamicType + Sync),
    ) -> DesktopResult<T>
    where
        T: DeserializeOwned + Type,
    {
        let interface = if interface.contains('.') {
            interface.to_owned()
        } else {
            format!("org.a11y.atspi.{interface}")
        };
        let asking =
            self.bus.call_method(Some(&*self.owner), &*self.path, Some(&*interface), method, arguments);
        answer(async { asking.await?.body().deserialize() }).await
    }

    pub async fn get<T: TryFrom<OwnedValue>>(&self, interface: &str, property: &str) -> DesktopResult<T> {
        let which = (format!("org.a11y.atspi.{interface}"), property);
        let value: OwnedValue = self.call("org.freedesktop.DBus.Properties", "Get", &which).await?;
        T::try_from(value)
            .map_err(|_| DesktopError::Unsupported(format!("The app's {property} cannot be used")))
    }

    /// One of `atspi`'s typed proxies for it.
    pub async fn proxy<P>(&self) -> DesktopResult<P>
    where
        P: From<zbus::Proxy<'static>> + zbus::proxy::Defaults,
    {
        answer(async {
            let builder = zbus::proxy::Builder::<P>::new(&self.bus).destination(self.owner.clone())?;
            builder.path(self.path.clone())?.cache_properties(zbus::proxy::CacheProperties::No).build().await
        })
        .await
    }

    pub async fn role(&self) -> DesktopResult<Role> {
        const SWITCH: u32 = 130;
        Ok(match self.call("Accessible", "GetRole", &()).await? {
            SWITCH => Role::ToggleButton,
            number => Role::try_from(number).unwrap_or(Role::Unknown),
        })
    }

    pub async fn states(&self) -> DesktopResult<States> {
        let words: Vec<u32> = self.call("Accessible", "GetState", &()).await?;
        Ok(States(words.iter().take(2).rev().fold(0, |bits, &word| bits << 32 | u64::from(word))))
    }

    pub async fn interfaces(&self) -> DesktopResult<Interfaces> {
        self.call("Accessible", "GetInterfaces", &()).await.map(Interfaces)
    }

    pub async fn words(&self, property: &str) -> DesktopResult<String> {
        Ok(optional(self.get("Accessible", property).await)?.unwrap_or_default())
    }

    /// `None` also for what is scrolled away, which GTK puts far out.
    pub async fn area(&self) -> DesktopResult<Option<Area>> {
        const IN_WINDOW: u32 = 1;
        let extents: Option<(i32, i32, i32, i32)> =
            optional(self.call("Component", "GetExtents", &IN_WINDOW).await)?;
        let extents = extents.filter(|&(left, ..)| left != i32::MIN).map(<[i32; 4]>::from);
        Ok(extents.map(|it| it.map(i64::from)).map(|[left, top, width, height]| Area {
            left,
            top,
            width,
            height,
        }))
    }

    pub async fn parent(&self) -> DesktopResult<Option<Self>> {
        Ok(self.follow(self.get("Accessible", "Parent").await?))
    }

    pub async fn child(&self, index: i32) -> DesktopResult<Option<Self>> {
        Ok(optional(self.call("Accessible", "GetChildAtIndex", &index).await)?.and_then(|it| self.follow(it)))
    }

    /// The first `limit`, and whether there are more. A spreadsheet has billions, and must not be asked for all.
    pub async fn children(&self, limit: i32) -> DesktopResult<(Vec<Self>, bool)> {
        let count: i32 = self.get("Accessible", "ChildCount").await?;
        let mut children = Vec::new();
        if count > limit {
            for index in 0..limit {
                children.extend(self.child(index).await?);
            }
        } else if count > 0 {
            let all: Vec<Reference> = self.call("Accessible", "GetChildren", &()).await?;
            children.extend(all.into_iter().filter_map(|child| self.follow(child)));
        }
        Ok((children, count > limit))
    }

    /// The untranslated names of its actions, in lower case and in order.
    pub async fn actions(&self) -> DesktopResult<Vec<String>> {
        let count: i32 = optional(self.get("Action", "NActions").await)?.unwrap_or(0);
        let mut names = Vec::new();
        for index in 0..count.min(MAX_ACTIONS) {
            let name: Option<String> = optional(self.call("Action", "GetName", &index).await)?;
            names.push(name.unwrap_or_default().to_lowercase());
        }
        Ok(names)
    }
}
