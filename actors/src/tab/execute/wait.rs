//! Waiting for a text or an address.

use std::time::Duration;

use tabherd_config::ErrorCode;
use tabherd_providers::browser::{Page, PageError};
use tokio::time::Instant;

use crate::tab::Condition;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) async fn wait(page: &Page, until: &Condition, at_most: Duration) -> Result<(), PageError> {
    if *until == Condition::default() {
        return page.pause(at_most).await;
    }
    let deadline = Instant::now() + at_most;
    loop {
        let looked = Instant::now();
        let missing = match unmet(page, until).await {
            Ok(None) => return Ok(()),
            Ok(Some(missing)) => missing,
            Err(PageError::DocumentGone) => "the page was still loading".to_owned(),
            Err(fault) => return Err(fault),
        };
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            let waited = humantime::format_duration(at_most);
            return Err(ErrorCode::Timeout
                .because(format!("After {waited}, {missing}."))
                .advise("Take a snapshot, or wait again.")
                .into());
        };
        // A large page is looked at less often, so that it has time to run.
        page.pause((looked.elapsed() * 3).max(POLL_INTERVAL).min(left)).await?;
    }
}

async fn unmet(
    page: &Page,
    Condition { text, text_gone, url }: &Condition,
) -> Result<Option<String>, PageError> {
    if let Some(url) = url.as_ref().filter(|url| !page.is_at(url)) {
        return Ok(Some(format!("the address did not hold \"{url}\"")));
    }
    for (text, wanted, otherwise) in [(text, true, "did not show"), (text_gone, false, "still showed")] {
        if let Some(text) = text
            && page.shows(text).await? != wanted
            && !(wanted && page.missed_toast_holds(text))
        {
            return Ok(Some(format!("the page {otherwise} \"{text}\"")));
        }
    }
    Ok(None)
}
