//! Selects an option. A native one is set at once; one that the page draws is opened, searched and clicked, as a
//! person would.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::target::unless_gone;
use crate::browser::{Button, Page, PageError, PageResult, Purpose, Ref, Target};

/// How long a list that draws only its visible options is gone through.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(35);

/// An option that is drawn and can be clicked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    pub option: Ref,
    pub label: String,
    /// It is chosen already in a list of several, where a click would undo that.
    pub selected: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Search {
    open: bool,
    #[serde(rename = "ref")]
    option: Option<Ref>,
    label: String,
    selected: bool,
    labels: Vec<String>,
    search_box: Option<Ref>,
    /// The list has more options, which another call goes on to.
    unfinished: bool,
}

impl Page {
    pub async fn choose_native(&self, target: &Target, values: &[String]) -> PageResult<()> {
        self.0.state().input.sent.add();
        unless_gone(self.0.run(target.document, "chooseNative", json!({ "values": values })).await)
    }

    pub async fn check_native(&self, target: &Target, values: &[String]) -> PageResult<()> {
        unless_gone(self.0.run(target.document, "checkNative", json!({ "values": values })).await)
    }

    /// Opens the list if need be, and finds the option. A list without it is left as it was found.
    pub async fn find_option(&self, list: Ref, value: &str) -> PageResult<Choice> {
        let document = self.document_of(list)?;
        let deadline = Instant::now() + SEARCH_TIMEOUT;
        let search = |opened: bool, resume: bool| {
            let request = json!({ "ref": list, "value": value, "opened": opened, "resume": resume });
            self.0.call::<Search>(document, "findOption", request)
        };
        let mut found = search(false, false).await?;
        if !found.open {
            self.click(&self.resolve_ref(list, Purpose::Click).await?, Button::Left, 1).await?;
            self.settle().await?;
            found = search(true, false).await?;
        }
        let offered = found.labels.clone();
        let mut typed_into = None;
        if let (None, Some(search_box)) = (found.option, found.search_box) {
            let field = self.resolve_ref(search_box, Purpose::Fill).await?;
            // The list was judged as a list; nothing may be typed through it into a password.
            if !field.control.secret {
                self.fill(&field, value).await?;
                self.settle().await?;
                found = search(true, false).await?;
                typed_into = Some((search_box, field.text));
            }
        }
        while found.unfinished && Instant::now() < deadline {
            found = search(true, true).await?;
        }
        if let Some(option) = found.option {
            return Ok(Choice { option, label: found.label, selected: found.selected });
        }
        // Emptying the box would also clear the choice that it showed.
        if let Some((search_box, text)) = typed_into {
            self.fill(&self.resolve_ref(search_box, Purpose::Fill).await?, &text).await?;
            self.settle().await?;
        }
        self.close_list(list).await?;
        let labels = if offered.is_empty() { found.labels } else { offered };
        self.0
            .call::<Search>(
                document,
                "noSuchOption",
                json!({ "ref": list, "value": value, "labels": labels }),
            )
            .await?;
        Err(PageError::DocumentGone)
    }

    /// A list of several choices stays open, over whatever the agent wants next.
    pub async fn close_list(&self, list: Ref) -> PageResult<()> {
        let Ok(document) = self.document_of(list) else { return self.0.check() };
        if self.0.call(document, "isListOpen", json!({ "ref": list })).await? {
            self.begin().await?;
            self.send_key(&"Escape".parse()?).await?;
            self.settle().await?;
        }
        Ok(())
    }

    pub async fn check_choice(&self, list: Ref, choice: &Choice) -> PageResult<()> {
        let Ok(document) = self.document_of(list) else { return self.0.check() };
        unless_gone(self.0.run(document, "checkChoice", json!({ "ref": list, "label": choice.label })).await)
    }
}
