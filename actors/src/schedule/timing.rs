//! When a schedule is due: after each interval, or at the times of a cron expression in a time zone.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tabherd_config::text::{excerpt, quoted};
use tabherd_config::{ToolError, invalid, parse_duration};
use tabherd_protocol::api::schedules::When;

const MIN_INTERVAL: Duration = Duration::from_secs(1);
const FIELDS: [&str; 5] = ["minute", "hour", "day of the month", "month", "day of the week"];

pub(super) enum Timing {
    Every(Duration),
    Cron(Box<Cron>, TimeZone),
}

impl Timing {
    pub fn parse(when: &When) -> Result<Self, ToolError> {
        match when {
            When::Every { every } => match parse_duration(every) {
                Ok(interval) if interval >= MIN_INTERVAL => Ok(Self::Every(interval)),
                Ok(_) => Err(invalid("--every is at least 1s.")),
                Err(error) => Err(invalid(format!("--every: {error}."))),
            },
            When::Cron { cron, timezone } => {
                Ok(Self::Cron(parse_cron(cron)?.into(), time_zone(timezone.as_deref())?))
            }
        }
    }

    /// The first due time after `now`. An interval counts from `start`, so it does not drift.
    pub fn next(&self, start: Timestamp, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Every(interval) => {
                let (start, interval) = (start.as_millisecond(), interval.as_millis() as i64);
                let passed = (now.as_millisecond() - start).div_euclid(interval);
                Timestamp::from_millisecond(start + (passed + 1) * interval).ok()
            }
            Self::Cron(cron, zone) => {
                let now = Timestamp::from_second(now.as_second()).ok()?.to_zoned_datetime(zone.clone());
                Some(cron.find_next_occurrence(&now, false).ok()?.timestamp())
            }
        }
    }

    pub fn zone(&self) -> Option<&TimeZone> {
        if let Self::Cron(_, zone) = self { Some(zone) } else { None }
    }
}

/// Parses the five usual fields. A sixth is refused, since it is the second to some programs and the year to others.
fn parse_cron(text: &str) -> Result<Cron, ToolError> {
    // As in Vixie cron, `30 2,14 * * *` still runs once on the days on which the clocks change.
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true);
    let parser = parser.seconds(Seconds::Disallowed).year(Year::Disallowed).build();
    let (fields, shown): (Vec<_>, _) = (text.split_whitespace().collect(), quoted(&excerpt(text, 80)));
    parser.parse(text).map_err(|error| {
        // The library's error does not say where it is, so each field is tried alone.
        let is_wrong = |&at: &usize| {
            let mut alone = ["*"; FIELDS.len()];
            alone[at] = fields[at];
            parser.parse(&alone.join(" ")).is_err()
        };
        let fact = match (fields.len() == FIELDS.len()).then(|| (0..FIELDS.len()).find(is_wrong)).flatten() {
            Some(at) => {
                let (field, cause) = (quoted(&excerpt(fields[at], 40)), excerpt(&error.to_string(), 200));
                format!(
                    "field {} ({}) cannot be {field}. {}",
                    at + 1,
                    FIELDS[at],
                    cause.trim_end_matches('.')
                )
            }
            None => format!("it takes five fields ({}), or a name such as @daily", FIELDS.join(", ")),
        };
        invalid(format!("--cron {shown}: {fact}. For 7:30 on weekdays, write \"30 7 * * MON-FRI\"."))
    })
}

fn time_zone(name: Option<&str>) -> Result<TimeZone, ToolError> {
    let Some(name) = name else {
        // A machine without a zone keeps UTC.
        let own = TimeZone::try_system().unwrap_or(TimeZone::UTC);
        let unnamed =
            || invalid("This machine's time zone has no name. Give one, as in --timezone Europe/Berlin.");
        return Some(own).filter(|zone| zone.iana_name().is_some()).ok_or_else(unnamed);
    };
    TimeZone::get(name.trim()).map_err(|_| {
        let name = quoted(&excerpt(name, 80));
        invalid(format!(
            "--timezone {name} is not in this machine's tzdata. Give a name such as Europe/Berlin or UTC."
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(when: When, from: &str) -> Vec<String> {
        let (timing, start) = (Timing::parse(&when).unwrap(), from.parse().unwrap());
        let times = std::iter::successors(timing.next(start, start), |&now| timing.next(start, now));
        times.take(3).map(|time| time.to_string()).collect()
    }

    fn in_berlin(cron: &str) -> When {
        When::Cron { cron: cron.to_owned(), timezone: Some("Europe/Berlin".to_owned()) }
    }

    #[test]
    fn a_time_of_day_comes_once_on_the_days_that_the_clocks_change() {
        let spring = ["2027-03-27T01:30:00Z", "2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"];
        assert_eq!(times(in_berlin("30 2 * * *"), "2027-03-27T00:00:00.5Z"), spring);
        let autumn = ["2027-10-31T00:30:00Z", "2027-10-31T13:30:00Z", "2027-11-01T01:30:00Z"];
        assert_eq!(times(in_berlin("30 2,14 * * *"), "2027-10-31T00:00:00Z"), autumn);
        let hourly = ["2027-10-31T00:00:00Z", "2027-10-31T01:00:00Z", "2027-10-31T02:00:00Z"];
        assert_eq!(times(in_berlin("@hourly"), "2027-10-30T23:30:00Z"), hourly);
    }

    #[test]
    fn an_interval_keeps_its_beat_after_a_gap() {
        let timing = Timing::parse(&When::Every { every: "6h".to_owned() }).unwrap();
        let next =
            timing.next("2027-01-01T01:00:00Z".parse().unwrap(), "2027-01-09T08:15:00Z".parse().unwrap());
        assert_eq!(next.unwrap().to_string(), "2027-01-09T13:00:00Z");
    }

    #[test]
    fn a_refusal_names_the_field() {
        for (cron, expected) in [
            ("61 7 * * *", "field 1 (minute) cannot be \"61\""),
            ("0 24 * * *", "field 2 (hour) cannot be \"24\""),
            ("0 7 * FEV *", "field 4 (month) cannot be \"FEV\""),
            ("*/0 * * * *", "field 1 (minute)"),
            ("0 0 7 * * *", "it takes five fields"),
            ("", "it takes five fields"),
        ] {
            let refusal = Timing::parse(&in_berlin(cron)).err().unwrap().message;
            assert!(refusal.contains(expected), "{refusal}");
        }
    }
}
