//! The size of a tab's window.

use std::ops::RangeInclusive;
use std::str::FromStr;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::InvalidValue;

/// In CSS pixels. Written `1280x800`, or by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(try_from = "String", into = "String")]
#[display("{}", if *touch { "mobile".to_owned() } else { format!("{width}x{height}") })]
pub struct Viewport {
    pub width: u32,
    pub height: u32,
    /// It is a touch screen, which only `mobile` is.
    pub touch: bool,
}

impl Viewport {
    pub const LARGE: Self = Self { width: 1280, height: 800, touch: false };
    pub const SMALL: Self = Self { width: 900, height: 600, touch: false };
    pub const TABLET: Self = Self { width: 768, height: 1024, touch: false };
    pub const MOBILE: Self = Self { width: 360, height: 640, touch: true };

    /// Up to a 4K screen. Each pixel costs the renderer memory, so there has to be an end.
    const SIDE: RangeInclusive<u32> = 200..=3840;

    fn from_pixels(text: &str) -> Option<Self> {
        let side = |text: &str| text.trim().parse().ok().filter(|side| Self::SIDE.contains(side));
        let (width, height) = text.split_once(['x', '×'])?;
        Some(Self { width: side(width)?, height: side(height)?, touch: false })
    }
}

impl FromStr for Viewport {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text.trim().to_ascii_lowercase().as_str() {
            "large" => Ok(Self::LARGE),
            "small" => Ok(Self::SMALL),
            "tablet" => Ok(Self::TABLET),
            "mobile" => Ok(Self::MOBILE),
            pixels => Self::from_pixels(pixels).ok_or_else(|| {
                let (least, most) = Self::SIDE.into_inner();
                let sizes = "large, small, tablet, mobile, or WIDTHxHEIGHT";
                InvalidValue::new(
                    text,
                    format_args!("a viewport: use {sizes} with sides of {least} to {most}"),
                )
            }),
        }
    }
}

crate::as_text!(Viewport);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_names_and_pixels_within_bounds() {
        assert_eq!("Mobile".parse(), Ok(Viewport::MOBILE));
        assert_eq!(Viewport::MOBILE.to_string().parse(), Ok(Viewport::MOBILE));
        assert_eq!(" 1280 X 800".parse(), Ok(Viewport::LARGE));
        for wrong in ["", "huge", "1280", "199x800", "800x3841", "-1x800", "1x2x3"] {
            assert!(wrong.parse::<Viewport>().is_err(), "{wrong}");
        }
    }
}
