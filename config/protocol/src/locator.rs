//! How Playwright would find an element. The page script works it out when the element is acted on.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Locator {
    /// Each narrows those before it.
    pub parts: Vec<Part>,
    /// The number of the element's ref, if it has one.
    pub r#ref: Option<u64>,
    pub is_file_field: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub by: By,
    #[serde(default)]
    pub role: String,
    #[serde(default)]
    pub text: String,
}

/// What a part's text is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    /// Words of the name of an element with the part's role. Any name does if it is empty.
    Name,
    ExactName,
    /// The whole name, but for signs at its ends, such as an icon's glyph.
    NameAmongSigns,
    Css,
    HasText,
    /// The whole text of an element inside it.
    HasExactText,
    /// A position among the matches, from 0.
    Nth,
    Last,
    /// Goes into the frame that has been found.
    Frame,
}
