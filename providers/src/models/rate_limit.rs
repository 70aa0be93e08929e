//! Rate-limits requests to a model server, and tells which failures are worth a retry.

use std::time::Duration;

use genai::webc;
use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use crate::http::root_cause;

/// Requests may run this far ahead of an even pace.
const BURST: Duration = Duration::from_secs(10);

/// One server's rate limit, which all runs share.
#[derive(Default)]
pub(super) struct RateLimiter {
    /// When the requests so far would be over at an even pace. Its lock is the queue.
    due: tokio::sync::Mutex<Option<Instant>>,
    held_until: Mutex<Option<Instant>>,
}

impl RateLimiter {
    pub async fn acquire(&self, per_minute: u32) {
        let mut due = self.due.lock().await;
        loop {
            let paced = due.and_then(|due| due.checked_sub(BURST));
            let earliest = paced.max(*self.held_until.lock());
            match earliest.filter(|&earliest| earliest > Instant::now()) {
                Some(earliest) => sleep_until(earliest).await,
                None => break,
            }
        }
        let now = Instant::now();
        *due = Some(due.map_or(now, |due| due.max(now)) + Duration::from_secs(60) / per_minute);
    }

    /// The server has asked for a pause, which holds for every run.
    pub fn hold(&self, pause: Duration) {
        let mut held_until = self.held_until.lock();
        *held_until = held_until.max(Some(Instant::now() + pause));
    }
}

pub(super) struct RequestError {
    pub fact: String,
    pub is_transient: bool,
    pub retry_after: Option<Duration>,
    status: Option<u16>,
}

impl RequestError {
    pub fn transient(fact: impl Into<String>) -> Self {
        Self { fact: fact.into(), is_transient: true, retry_after: None, status: None }
    }

    pub fn permanent(fact: impl Into<String>) -> Self {
        Self { is_transient: false, ..Self::transient(fact) }
    }

    pub fn refused(why: &str) -> Self {
        Self::permanent(format!("it refused ({why})"))
    }

    /// The failure that an answer reports although its status is 200. A gateway sends the status
    /// before it has heard from the model.
    pub fn within(body: &Value) -> Option<Self> {
        let choice = &body["choices"][0];
        if let Some(why) =
            words(&choice["message"]["refusal"]).or(words(&body["promptFeedback"]["blockReason"]))
        {
            return Some(Self::refused(why));
        }
        let (error, said) =
            [&body["error"], &choice["error"]].into_iter().find_map(|it| Some((it, error_message(it)?)))?;
        Some(match error["code"].as_u64().and_then(|code| u16::try_from(code).ok()) {
            Some(status @ 400..600) => Self::of_status(status, &said, &HeaderMap::new()),
            _ => Self::transient(said),
        })
    }

    pub fn may_be_about_images(&self) -> bool {
        matches!(self.status, Some(400 | 413 | 415 | 422)) || self.fact.to_lowercase().contains("image")
    }

    pub fn of_status(status: u16, body: &str, headers: &HeaderMap) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini's endpoint for OpenAI's protocol puts its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let said =
            error_message(&json["error"]).or_else(|| error_message(json)).unwrap_or_else(|| body.to_owned());
        // Groq's 400 for a call that its model wrote badly, which is no fault of the request.
        if json["error"]["code"] == "tool_use_failed" {
            return Self::transient(said);
        }
        let advice = match status {
            401 | 403 => " (check the key in the daemon's environment)",
            404 => " (check `model` and `base_url`)",
            _ => "",
        };
        let seconds = |name: &str, scale: f64| {
            let number: f64 = headers.get(name)?.to_str().ok()?.trim().parse().ok()?;
            Duration::try_from_secs_f64(number * scale).ok()
        };
        let date = || {
            let date = httpdate::parse_http_date(headers.get("retry-after")?.to_str().ok()?).ok()?;
            date.duration_since(std::time::SystemTime::now()).ok()
        };
        // Gemini has it in the body, as in "37.5s".
        let retry_delay = || {
            let delay =
                json["error"]["details"].as_array()?.iter().find_map(|it| it["retryDelay"].as_str())?;
            Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
        };
        Self {
            fact: format!("HTTP {status}{advice}: {said}"),
            is_transient: matches!(status, 408 | 409 | 429 | 500..),
            retry_after: seconds("retry-after-ms", 0.001)
                .or(seconds("retry-after", 1.0))
                .or_else(date)
                .or_else(retry_delay),
            status: Some(status),
        }
    }
}

fn words(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.trim().is_empty())
}

/// OpenRouter's own message says little, and the provider's is beside it.
fn error_message(error: &Value) -> Option<String> {
    let said = words(&error["message"]).or(words(error))?;
    Some(words(&error["metadata"]["raw"]).map_or_else(|| said.to_owned(), |raw| format!("{said}: {raw}")))
}

impl From<reqwest::Error> for RequestError {
    fn from(error: reqwest::Error) -> Self {
        let server = error.url().map(|url| url.origin().ascii_serialization());
        let (server, cause) = (server.unwrap_or_default(), root_cause(error));
        Self::transient(format!("the server {server} gave no answer ({cause})"))
    }
}

impl From<genai::Error> for RequestError {
    /// The library's own messages quote the whole request, pages included.
    fn from(error: genai::Error) -> Self {
        match error {
            genai::Error::WebModelCall { webc_error, .. } => match webc_error {
                webc::Error::ResponseFailedStatus { status, body, headers } => {
                    Self::of_status(status.as_u16(), &body, &headers)
                }
                webc::Error::Reqwest(error) => error.into(),
                webc::Error::ResponseFailedNotJson { content_type, .. } => {
                    Self::permanent(format!("the answer is {content_type}, not JSON (check `base_url`)"))
                }
                _ => Self::transient("the answer is not valid JSON"),
            },
            other => Self::permanent(other.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_passes_and_then_the_pace_and_pauses_hold() {
        let (limiter, start) = (RateLimiter::default(), Instant::now());
        let mut times = Vec::new();
        for turn in 0..6 {
            if turn == 5 {
                limiter.hold(Duration::from_secs(30));
            }
            limiter.acquire(12).await;
            times.push(start.elapsed().as_secs());
        }
        assert_eq!(times, [0, 0, 0, 5, 10, 40]);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let pause = |value: &str| {
            let headers = HeaderMap::from_iter([(reqwest::header::RETRY_AFTER, value.parse().unwrap())]);
            RequestError::of_status(429, "", &headers).retry_after
        };
        assert_eq!(pause("7"), Some(Duration::from_secs(7)));
        assert!(pause("Fri, 31 Dec 9999 23:59:59 GMT") > Some(Duration::from_secs(3600)));
        assert_eq!([pause("-1"), pause("soon")], [None, None]);
    }

    #[test]
    fn gemini_s_retry_delay_is_in_the_body() {
        let error =
            r#"{"error": {"message": "Quota", "details": [{"violations": []}, {"retryDelay": "37.5s"}]}}"#;
        for body in [error.to_owned(), format!("[{error}]")] {
            let failure = RequestError::of_status(429, &body, &HeaderMap::new());
            assert_eq!(
                (&*failure.fact, failure.retry_after),
                ("HTTP 429: Quota", Some(Duration::from_millis(37_500)))
            );
        }
    }
}
