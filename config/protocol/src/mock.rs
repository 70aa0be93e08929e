//! An answer that a test gives in a server's place.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MockedResponse {
    /// Default: any.
    pub method: Option<String>,
    /// A path or an address, with * for anything.
    pub url: String,
    /// Without one, the request fails as if the server were down.
    pub status: Option<u16>,
    pub body: String,
    pub is_json: bool,
}
