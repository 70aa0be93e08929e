//! Durations as people write them.

use std::time::Duration;

use crate::InvalidValue;

/// Ten years. Timers and clocks overflow on durations that mean "never" less modestly.
const MAX_DURATION: Duration = Duration::from_secs(3653 * 24 * 60 * 60);

/// Reads `500ms`, `30s`, `15m`, `24h` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration, InvalidValue> {
    // In its own case, `15M` would be months.
    humantime::parse_duration(&text.trim().to_lowercase())
        .ok()
        .filter(|duration| (Duration::from_millis(1)..=MAX_DURATION).contains(duration))
        .ok_or_else(|| InvalidValue::new(text, "a duration from 1ms to 10 years, such as 30s, 15m or 24h"))
}
