//! Emulates a screen, a device, a locale, a place and a lost network, for one page and all its frames.

use std::sync::atomic::Ordering;

use chromiumoxide_cdp::cdp::browser_protocol::browser::GetVersionParams;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tabherd_config::{ErrorCode, Viewport};
use tabherd_protocol::mock::MockedResponse;

use super::frames::MAIN;
use super::{Ownership, Page, Shared};
use crate::browser::cdp::Session;
use crate::browser::script::clock_script;
use crate::browser::{Interception, PageError, PageResult};

/// Below any zoom that a page allows, to which the browser raises it.
const MIN_ZOOM: f64 = 0.1;

/// What a tab emulates besides its size. The default is nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Emulation {
    pub device: Option<Device>,
    pub color_scheme: Option<ColorScheme>,
    pub locale: Option<String>,
    pub timezone: Option<String>,
    /// Latitude and longitude.
    pub location: Option<[f64; 2]>,
    pub offline: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mocks: Vec<MockedResponse>,
    /// The time at which `Date` stands still.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock: Option<String>,
    /// The origin of the documents that have that clock.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub clock_origin: String,
}

/// A touch screen, with the user agent to match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    Mobile,
    Tablet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColorScheme {
    Light,
    Dark,
}

/// All that a page's sessions are told to emulate.
#[derive(Clone)]
pub(crate) struct Overrides {
    pub viewport: Viewport,
    pub emulation: Emulation,
    /// The device's. Empty for the browser's own.
    user_agent: String,
}

type Command = (&'static str, Value);

impl From<Viewport> for Overrides {
    fn from(viewport: Viewport) -> Self {
        Self { viewport, emulation: Emulation::default(), user_agent: String::new() }
    }
}

impl Overrides {
    pub fn has_touch(&self) -> bool {
        self.viewport.touch || self.emulation.device.is_some()
    }

    fn touch(&self) -> Command {
        ("Emulation.setTouchEmulationEnabled", json!({ "enabled": self.has_touch(), "maxTouchPoints": 5 }))
    }

    fn network(&self) -> Command {
        let offline = self.emulation.offline;
        let conditions =
            json!({ "offline": offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1 });
        ("Network.emulateNetworkConditions", conditions)
    }

    fn metrics(&self) -> Command {
        let Viewport { width, height, .. } = self.viewport;
        let mobile = self.emulation.device.is_some();
        let mut metrics =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": mobile });
        if self.has_touch() {
            (metrics["screenWidth"], metrics["screenHeight"]) = (width.into(), height.into());
        }
        ("Emulation.setDeviceMetricsOverride", metrics)
    }

    /// Without a place, the page is told that its position is not known.
    fn geolocation(&self) -> Command {
        let place = |[latitude, longitude]: [f64; 2]| json!({ "latitude": latitude, "longitude": longitude, "accuracy": 10 });
        ("Emulation.setGeolocationOverride", self.emulation.location.map_or(json!({}), place))
    }

    fn identity(&self) -> Command {
        let mut identity = json!({ "userAgent": self.user_agent });
        if let Some(locale) = &self.emulation.locale {
            let languages = locale.split_once('-').map(|(language, _)| format!("{locale},{language}"));
            identity["acceptLanguage"] = languages.as_deref().unwrap_or(locale).into();
        }
        if let Some(device) = self.emulation.device {
            identity["userAgentMetadata"] = json!({
                "platform": "Android", "platformVersion": "10", "architecture": "", "model": "", "mobile": device == Device::Mobile,
            });
        }
        ("Emulation.setUserAgentOverride", identity)
    }

    /// The commands that each frame in a process of its own needs too.
    fn for_frames(&self) -> Vec<Command> {
        let Emulation { color_scheme, locale, timezone, clock, clock_origin, .. } = &self.emulation;
        let scheme = color_scheme.map(|scheme| json!({ "name": "prefers-color-scheme", "value": scheme }));
        let clock = clock
            .as_deref()
            .map(|time| json!({ "source": clock_script(time, clock_origin), "runImmediately": true }));
        let commands = [
            (
                "Emulation.setTimezoneOverride",
                json!({ "timezoneId": timezone.as_deref().unwrap_or_default() }),
            ),
            ("Emulation.setLocaleOverride", json!({ "locale": locale.as_deref().unwrap_or_default() })),
            ("Emulation.setEmulatedMedia", json!({ "features": scheme.as_slice() })),
            self.identity(),
            self.touch(),
            self.network(),
        ];
        commands
            .into_iter()
            .chain(clock.map(|script| ("Page.addScriptToEvaluateOnNewDocument", script)))
            .collect()
    }

    fn for_page(&self) -> Vec<Command> {
        [self.for_frames(), vec![self.metrics(), self.geolocation()]].concat()
    }
}

fn changed(mut now: Vec<Command>, before: &[Command]) -> Vec<Command> {
    now.retain(|command| !before.contains(command));
    now
}

fn post(session: &Session, commands: impl IntoIterator<Item = Command>) {
    commands.into_iter().for_each(|(method, params)| session.post_named(method, &params));
}

/// The browser's own user agent, as on Android. Its name stays, so it still says that it is headless.
fn user_agent_on(device: Device, own: &str) -> String {
    let rest = own.strip_prefix("Mozilla/5.0 (X11").or(own.strip_prefix("Mozilla/5.0 (Macintosh"));
    let rest = rest.and_then(|rest| rest.split_once(')'));
    let android =
        rest.map_or(own.to_owned(), |(_, rest)| format!("Mozilla/5.0 (Linux; Android 10; K){rest}"));
    if device == Device::Mobile { android.replacen(" Safari/", " Mobile Safari/", 1) } else { android }
}

impl Shared {
    /// Tells a new session what the page emulates.
    pub(super) fn apply_overrides(&self, session: &Session) {
        if self.ownership == Ownership::Borrowed {
            return;
        }
        let overrides = self.state().overrides.clone();
        if session.id == self.session.id {
            post(session, [overrides.metrics()]);
            post(
                session,
                self.context.allows_geolocation.load(Ordering::Relaxed).then(|| overrides.geolocation()),
            );
        }
        post(session, changed(overrides.for_frames(), &Overrides::from(Viewport::LARGE).for_frames()));
    }

    /// Takes a service worker offline and online with the page.
    pub(super) fn share_network_conditions(&self, worker: &Session) {
        let mut state = self.state();
        post(worker, [state.overrides.network()]);
        state.network.service_workers.push(worker.clone());
    }

    /// A screenshot that reaches beyond the viewport gives the page its mouse back.
    pub(super) fn restore_touch(&self) {
        let state = self.state();
        if state.overrides.has_touch() {
            state.frames.sessions().iter().for_each(|session| post(session, [state.overrides.touch()]));
        }
    }

    /// Ending touch leaves a headless page with no pointer at all, and so without its hover menus. Only
    /// such a screenshot has the browser apply its flags again.
    async fn restore_mouse(&self) -> PageResult<()> {
        let clip = json!({ "x": 0, "y": 0, "width": 1, "height": 1, "scale": 1 });
        let capture = json!({ "captureBeyondViewport": true, "clip": clip });
        self.answer(self.session.send_named::<IgnoredAny>("Page.captureScreenshot", &capture)).await.map(drop)
    }

    /// The permission is the whole context's, so its other pages are first kept from the machine's real position.
    fn allow_geolocation(&self) {
        if self.context.allows_geolocation.swap(true, Ordering::Relaxed) {
            return;
        }
        for page in self.context.pages() {
            post(&page.session, [page.state().overrides.geolocation()]);
        }
        let grant = json!({ "permission": { "name": "geolocation" }, "setting": "granted", "browserContextId": self.context.id });
        self.context.browser.session.post_named("Browser.setPermission", &grant);
    }

    /// Changes all of it or nothing.
    async fn set_overrides(&self, new: Overrides) -> PageResult<()> {
        let old = self.state().overrides.clone();
        for (method, params) in changed(new.for_page(), &old.for_page()) {
            if let Err(error) = self.answer(self.session.send_named::<IgnoredAny>(method, &params)).await {
                post(&self.session, changed(old.for_page(), &new.for_page()));
                return Err(explain(error));
            }
        }
        let (frames, workers) = self.update(|state| {
            state.overrides = new.clone();
            (state.frames.sessions(), state.network.service_workers.clone())
        });
        for frame in frames.iter().filter(|frame| frame.id != self.session.id) {
            post(frame, changed(new.for_frames(), &old.for_frames()));
        }
        workers.iter().for_each(|worker| post(worker, [new.network()]));
        if new.emulation.offline && !old.emulation.offline {
            frames.iter().for_each(|frame| self.attach_to_children(frame));
        }
        if old.has_touch() && !new.has_touch() && self.ownership == Ownership::Own {
            self.restore_mouse().await?;
        }
        Ok(())
    }
}

fn explain(error: PageError) -> PageError {
    match error {
        PageError::Refused(error) if error.message.contains("already in effect") => ErrorCode::Unsupported
            .because(
                "This tab shares its locale and time zone with its opener or popup. Change them in that tab.",
            )
            .into(),
        error => error,
    }
}

impl Page {
    pub fn emulation(&self) -> Emulation {
        self.0.state().overrides.emulation.clone()
    }

    /// Zooms a device's page out as far as it goes, and gives the screen's pixels for one of the page's. A page that
    /// is zoomed in can be panned, and input then lands beside the point that the page script gave.
    pub(crate) async fn zoom_out(&self) -> PageResult<f64> {
        if self.0.state().overrides.emulation.device.is_none() {
            return Ok(1.0);
        }
        let send = |method, params: Value| async move {
            self.0.answer(self.0.session.send_named::<Value>(method, &params)).await
        };
        let scale = || async {
            let metrics = send("Page.getLayoutMetrics", json!({})).await?;
            PageResult::Ok(metrics["cssVisualViewport"]["scale"].as_f64().unwrap_or(1.0))
        };
        let before = scale().await?;
        send("Emulation.setPageScaleFactor", json!({ "pageScaleFactor": MIN_ZOOM })).await?;
        let now = scale().await?;
        if now < before {
            self.draw_frames(2).await?;
        }
        Ok(now)
    }

    /// Gives the locale and the time zone as the browser spells them, or an error if it does not know one.
    /// Left to itself, it would take an unknown one in silence.
    pub async fn check_emulation(&self, emulation: Emulation) -> PageResult<Emulation> {
        if emulation.locale.is_none() && emulation.timezone.is_none() {
            return Ok(emulation);
        }
        let names = json!({ "locale": emulation.locale, "timezone": emulation.timezone });
        let (locale, timezone) = self.0.call(self.0.document(MAIN).await?, "canonicalNames", names).await?;
        Ok(Emulation { locale, timezone, ..emulation })
    }

    pub async fn emulate(&self, viewport: Viewport, emulation: Emulation) -> PageResult<()> {
        let refusal = match self.0.ownership {
            Ownership::Borrowed => {
                Some("A person's own tab is never resized and emulates nothing. Open one of your own.")
            }
            Ownership::Guest if emulation.location.is_some() => Some(
                "A person's browser takes no `location`: allowing it would tell their own tabs where they are.",
            ),
            _ => None,
        };
        if let Some(refusal) = refusal {
            return Err(ErrorCode::Unsupported.because(refusal).into());
        }
        let mut user_agent = String::new();
        if let Some(device) = emulation.device {
            let browser = &self.0.context.browser;
            let version = browser.or_kill_if_frozen(browser.session.send(GetVersionParams {})).await?;
            user_agent = user_agent_on(device, &version.user_agent);
        }
        if emulation.location.is_some() {
            self.0.allow_geolocation();
        }
        if !emulation.mocks.is_empty() {
            self.0.intercept_at_least(Interception::Writes);
        }
        let is_shown = !self.is_blank();
        if is_shown {
            self.begin().await?;
        }
        self.0.set_overrides(Overrides { viewport, emulation, user_agent }).await?;
        if is_shown { self.draw_frames(2).await } else { Ok(()) }
    }
}
