//! Changes what a tab emulates, and keeps that in its checkpoint.

use tabherd_config::{ErrorCode, Viewport};
use tabherd_protocol::mock::MockedResponse;
use tabherd_providers::browser::{ColorScheme, Device, Emulation, PageError};
use url::Url;

use super::steps::StepRunner;
use crate::tab::intercept::Input;
use crate::tab::lifecycle::{Given, LivePage};
use crate::tab::{Step, TabRef};

/// `None` leaves a part as it is, and `Some(None)` ends its emulation.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct EmulationChange {
    pub device: Option<Option<Device>>,
    pub color_scheme: Option<Option<ColorScheme>>,
    pub locale: Option<Option<String>>,
    pub timezone: Option<Option<String>>,
    pub location: Option<Option<[f64; 2]>>,
    pub offline: Option<bool>,
    pub mocks: Option<Vec<MockedResponse>>,
    pub clock: Option<String>,
    /// An address on the test site that `clock` is for. The default is the page's.
    pub clock_site: Option<String>,
}

impl EmulationChange {
    fn applied_to(self, old: Emulation) -> Emulation {
        Emulation {
            device: self.device.unwrap_or(old.device),
            color_scheme: self.color_scheme.unwrap_or(old.color_scheme),
            locale: self.locale.unwrap_or(old.locale),
            timezone: self.timezone.unwrap_or(old.timezone),
            location: self.location.unwrap_or(old.location),
            offline: self.offline.unwrap_or(old.offline),
            mocks: self.mocks.unwrap_or(old.mocks),
            clock: self.clock.or(old.clock),
            clock_origin: old.clock_origin,
        }
    }
}

/// Returns the step that loads a page which failed for being offline.
pub(super) async fn change(
    runner: &mut StepRunner<'_>,
    change: &EmulationChange,
) -> Result<Vec<Step>, PageError> {
    let (tab, page) = (runner.tab, runner.page);
    let old = page.emulation();
    // A mock's answer may run in the page, as a script does.
    if change.mocks.is_some() {
        page.openers.give(Given::Script, page.location().document)?;
    }
    let mut new = page.check_emulation(change.clone().applied_to(old.clone())).await?;
    if change.clock.is_some() {
        let site = change.clock_site.clone().unwrap_or_else(|| page.location().url);
        let Some(url) = Url::parse(&site).ok().filter(|_| tab.policy().is_test_site(&site)) else {
            return Err(ErrorCode::NotAllowed.because("A clock is fixed only on test sites.").into());
        };
        new.clock_origin = url.origin().ascii_serialization();
    }
    let viewport = match change.device {
        Some(Some(Device::Mobile)) => Viewport::MOBILE,
        Some(Some(Device::Tablet)) => Viewport::TABLET,
        Some(None) if old.device.is_some() || page.viewport().touch => {
            Some(tab.services.settings.values().browser.viewport)
                .filter(|it| !it.touch)
                .unwrap_or(Viewport::LARGE)
        }
        _ => page.viewport(),
    };
    // It counts as input: a page may answer with a write, such as all that it queued while offline.
    runner.authorizer.withdraw_for_new_step(Some(page));
    let (document, step) = (page.location().document, Some(Step::Emulate(change.clone())));
    let input = Input { verb: "change the emulation of".to_owned(), document, step, ..Input::default() };
    page.interceptor.attribution().begin(input, None);
    apply(tab, page, viewport, new.clone()).await?;
    tab.note(describe(viewport, &new));
    if new.device != old.device || new.locale != old.locale || new.timezone != old.timezone {
        tab.note("what a page or its server decided at loading changes only with a reload");
    }
    let reloads = old.offline && !new.offline && page.load_failure().is_some();
    Ok(reloads.then_some(Step::Reload).into_iter().collect())
}

pub(super) async fn apply(
    tab: &TabRef,
    page: &LivePage,
    viewport: Viewport,
    emulation: Emulation,
) -> Result<(), PageError> {
    if tab.browser_kind.has_loan() {
        let refusal =
            "A person has lent this tab, so it keeps its size and emulates nothing. Open one of your own.";
        return Err(ErrorCode::Unsupported.because(refusal).into());
    }
    let applied = page.emulate(viewport, emulation).await;
    // Also after a failure, which may be that the page answered with a dialog.
    tab.checkpoint.update(|checkpoint| checkpoint.emulation = page.emulation());
    applied?;
    page.settle().await.map(drop)
}

fn describe(Viewport { width, height, .. }: Viewport, emulation: &Emulation) -> String {
    let Emulation { device, color_scheme, locale, timezone, location, offline, mocks, clock, .. } = emulation;
    let parts = [
        device.map(|it| format!("a {it:?} touch screen of {width}x{height}").to_lowercase()),
        color_scheme.map(|it| format!("{it:?} mode").to_lowercase()),
        locale.clone(),
        timezone.clone(),
        location.map(|[latitude, longitude]| format!("the place {latitude},{longitude}")),
        offline.then(|| "being offline".to_owned()),
        (!mocks.is_empty()).then(|| "a server's answers".to_owned()),
        clock.as_ref().map(|time| format!("the time {time}")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    format!("this tab emulates {}", if parts.is_empty() { "nothing".to_owned() } else { parts.join(", ") })
}
