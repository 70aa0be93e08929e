//! Limits on the database and HTTP tools.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, de};
use smart_default::SmartDefault;

use super::values::duration;

/// The highest timeout, which leaves a call time to clean up and reply within its own limit.
const MAX_TIMEOUT: Duration = Duration::from_secs(40);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct TimeLimit {
    #[serde(deserialize_with = "within_a_call", serialize_with = "duration::serialize")]
    #[default(Duration::from_secs(30))]
    pub timeout: Duration,
}

fn within_a_call<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let rule =
        || de::Error::custom("expected more than 0s and at most 40s, since every call ends within 50s");
    Some(duration::deserialize(input)?)
        .filter(|time| !time.is_zero() && *time <= MAX_TIMEOUT)
        .ok_or_else(rule)
}
