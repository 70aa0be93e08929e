//! The tools that change a tab's size, and what it emulates.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::tab::{EmulationChange, Show, Step};
use tabherd_actors::thread::Which;
use tabherd_config::{Capability, ToolError, Viewport};
use tabherd_protocol::Reply;
use tabherd_providers::browser::{ColorScheme, Device};

use super::{CommonArgs, perform};
use crate::arguments::invalid;
use crate::{Context, Tool};

const MAX_NAME_BYTES: usize = 64;

pub(super) fn tools() -> [Tool; 2] {
    [
        Tool::new("browser_resize", Capability::Browser, "Set the tab's size.", resize),
        Tool::new(
            "browser_emulate",
            Capability::Browser,
            "Emulate a device, dark mode and more, for this tab. `none` resets one.",
            emulate,
        ),
    ]
    .map(Tool::additive)
}

#[derive(Deserialize, JsonSchema)]
struct Resize {
    /// WxH, large, small, tablet or mobile.
    viewport: String,
    #[serde(flatten)]
    common: CommonArgs,
}

async fn resize(context: Context, Resize { viewport, common }: Resize) -> Result<Reply, ToolError> {
    common.act(context, [Step::Resize(size(&viewport)?)]).await
}

pub(super) fn size(written: &str) -> Result<Viewport, ToolError> {
    written.parse().map_err(|error| invalid(format!("`viewport`: {error}.")))
}

#[derive(Deserialize, JsonSchema)]
struct Emulate {
    /// mobile, tablet
    device: Option<String>,
    color_scheme: Option<String>,
    locale: Option<String>,
    timezone: Option<String>,
    /// lat,lon
    location: Option<String>,
    offline: Option<bool>,
    #[serde(flatten)]
    common: CommonArgs,
}

async fn emulate(context: Context, given: Emulate) -> Result<Reply, ToolError> {
    let device = |text: &str| match &*text.to_lowercase() {
        "mobile" | "phone" => Some(Some(Device::Mobile)),
        "tablet" => Some(Some(Device::Tablet)),
        "desktop" => Some(None),
        _ => None,
    };
    let scheme = |text: &str| match &*text.to_lowercase() {
        "light" => Some(ColorScheme::Light),
        "dark" => Some(ColorScheme::Dark),
        _ => None,
    };
    let name = |text: &str| (text.len() <= MAX_NAME_BYTES).then(|| text.to_owned());
    let change = EmulationChange {
        device: part(given.device, device, "`device` must be mobile, tablet or desktop")?
            .map(Option::flatten),
        color_scheme: part(given.color_scheme, scheme, "`color_scheme` must be light or dark")?,
        locale: part(given.locale, name, "`locale` must be a name such as de-DE")?,
        timezone: part(given.timezone, name, "`timezone` must be a name such as Asia/Tokyo")?,
        location: part(
            given.location,
            place,
            "`location` must be latitude,longitude in degrees, such as 48.86,2.35",
        )?,
        offline: given.offline,
        ..EmulationChange::default()
    };
    let which = given.common.which(Which::CurrentOrFirst)?;
    perform(context, which, vec![Step::Emulate(change)], Show::Result, given.common.include_image).await
}

/// One part of an [`EmulationChange`]. Models that must fill in every field send "" for one that stays.
fn part<T>(
    written: Option<String>,
    parse: impl Fn(&str) -> Option<T>,
    rule: &str,
) -> Result<Option<Option<T>>, ToolError> {
    match written.as_deref().unwrap_or_default().trim() {
        "" => Ok(None),
        text if text.eq_ignore_ascii_case("none") => Ok(Some(None)),
        text => parse(text).map(|it| Some(Some(it))).ok_or_else(|| invalid(format!("{rule}, or none."))),
    }
}

fn place(written: &str) -> Option<[f64; 2]> {
    let (latitude, longitude) = written.split_once(',')?;
    let degrees = |text: &str, most: f64| text.trim().parse().ok().filter(|it: &f64| it.abs() <= most);
    Some([degrees(latitude, 90.0)?, degrees(longitude, 180.0)?])
}
