//! Durations as people write them.

use std::time::Duration;

use crate::InvalidValue;

const SECONDS_PER_DAY: u64 = 24 * 60 * 60;
/// Ten years. Timers and clocks overflow on durations that mean "never" less modestly.
const MAX_DURATION: Duration = Duration::from_secs(3653 * SECONDS_PER_DAY);

/// Reads `500ms`, `30s`, `15m`, `24h` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration, InvalidValue> {
    // In its own case, `15M` would be months.
    humantime::parse_duration(&text.trim().to_lowercase())
        .ok()
        .filter(|duration| (Duration::from_millis(1)..=MAX_DURATION).contains(duration))
        .ok_or_else(|| InvalidValue::new(text, "a duration from 1ms to 10 years, such as 30s, 15m or 24h"))
}

/// Writes a duration with days as its largest unit, since a month is no whole number of them.
pub fn format_duration(duration: Duration) -> String {
    let days = duration.as_secs() / SECONDS_PER_DAY;
    let rest = duration - Duration::from_secs(days * SECONDS_PER_DAY);
    match (days, humantime::format_duration(rest)) {
        (0, rest) => rest.to_string(),
        _ if rest.is_zero() => format!("{days}d"),
        (_, rest) => format!("{days}d {rest}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_comes_back_as_it_was_written() {
        for text in ["500ms", "15m", "1h 30m", "90d", "400d 12h"] {
            assert_eq!(format_duration(parse_duration(text).unwrap()), text);
        }
    }
}
