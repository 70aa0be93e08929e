//! Going to an address, back, forward and reloading. None of them repeats an approved request.

use tabherd_providers::browser::{Direction, PageError};
use url::Url;

use super::CallState;
use crate::tab::TabRef;
use crate::tab::lifecycle::LivePage;

/// Says that the running step takes the tab elsewhere without an input.
pub(super) fn depart(tab: &TabRef, page: &LivePage, call: &CallState) {
    let permit = call.approved.as_ref().and_then(|yes| yes.permit(tab));
    page.interceptor.attribution().depart(page.location().document, call.steps.front().cloned(), permit);
}

pub async fn navigate(
    tab: &TabRef,
    page: &LivePage,
    call: &mut CallState,
    url: &Url,
) -> Result<(), PageError> {
    depart(tab, page, call);
    call.loading = true;
    page.navigate(url).await?;
    page.until_arrived().await?;
    call.loading = false;
    Ok(())
}

pub(super) async fn traverse(tab: &TabRef, page: &LivePage, direction: Direction) -> Result<(), PageError> {
    let skip = |address: &str| {
        let is_approved = tab.checkpoint.read(|checkpoint| checkpoint.approved_gets.contains(address));
        if is_approved {
            tab.note(format!("skipped {address}: that approved request is not sent again"));
        }
        is_approved
    };
    page.traverse(direction, skip).await?;
    page.until_arrived().await
}

pub(super) async fn reload(tab: &TabRef, page: &LivePage) -> Result<(), PageError> {
    let here = page.location();
    let safe_address =
        tab.checkpoint.read(|checkpoint| checkpoint.approved_gets.safe_address(&here.url).to_owned());
    if let Some(before) = Url::parse(&safe_address).ok().filter(|_| safe_address != here.url) {
        tab.note(
            "this page answered an approved request, which was not sent again: the page before it was loaded",
        );
        page.navigate(&before).await?;
    } else {
        if here.posted {
            tab.note("this page answered a form, which was not sent again: it was loaded by GET");
        }
        page.reload().await?;
    }
    page.until_arrived().await
}
