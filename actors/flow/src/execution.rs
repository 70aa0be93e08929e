//! Executes one action or check, and retries until the page is ready for it or time is up.

use std::time::Duration;

use serde_json::{Value, json};

use tabherd_config::text::folded;
use tabherd_config::{ErrorCode, parse_duration};
use tabherd_protocol::SnapshotNode;
use tokio::time::Instant;
use url::{Position, Url};

use super::action::{Action, Check, Command};
use super::failure::{Cause, Failure};
use super::pattern::matches_pattern;
use super::scenario::Scenario;
use super::session::{Caller, Session};
use super::target::{FindError, Target};
use super::text_search::{TextMatch, alerts, find_text};
use super::verb::Verb;

const MIN_RETRY_DELAY: Duration = Duration::from_millis(25);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(400);

impl<C: Caller> Session<C> {
    /// Executes a step whose variables are filled in, and whose address or path is absolute. A text that a
    /// model saved is looked for as the model did.
    pub async fn take(&mut self, step: &Command, scenario: &Scenario, is_saved: bool) -> Result<(), Failure> {
        let deadline = Instant::now() + scenario.timeout;
        let mut pause = Duration::ZERO;
        loop {
            // The first try may rest on an earlier reply, so it is never the last.
            let is_last = !pause.is_zero() && Instant::now() >= deadline;
            let tried = match step {
                Command::Act(action) => self.act(action).await,
                Command::Expect(Check::Text(text))
                    if is_saved && self.wait("text", text, deadline).await? =>
                {
                    Ok(())
                }
                Command::Expect(check) => self.check(check, deadline, &scenario.ignore_console).await,
            };
            match tried {
                Err(failure) if failure.is_retryable() && !is_last => self.forget_page(),
                tried => return tried,
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).clamp(MIN_RETRY_DELAY, MAX_RETRY_DELAY);
        }
    }

    async fn find(&mut self, target: &Target, verb: Option<Verb>) -> Result<SnapshotNode, Failure> {
        let nodes = self.nodes().await?;
        target
            .find(&nodes, verb)
            .cloned()
            .map_err(|(FindError::None(fact) | FindError::Several(fact))| not_there(fact))
    }

    async fn act(&mut self, Action { verb, targets, words }: &Action) -> Result<(), Failure> {
        let mut nodes = Vec::new();
        for target in targets {
            nodes.push(self.find(target, Some(*verb)).await?);
        }
        let reference = |at: usize| nodes.get(at).and_then(|node: &SnapshotNode| node.reference.clone());
        let (on, word) = (reference(0), words.first().map_or("", String::as_str));
        let (tool, arguments): (&str, Value) = match verb {
            Verb::Open => ("browser_navigate", json!({"url": word})),
            Verb::Go => ("browser_navigate", json!({"go": word})),
            Verb::Check | Verb::Uncheck if nodes[0].is("checked") == (*verb == Verb::Check) => return Ok(()),
            Verb::Click | Verb::Check | Verb::Uncheck => ("browser_click", json!({"ref": on})),
            Verb::DoubleClick => ("browser_click", json!({"ref": on, "count": 2})),
            Verb::RightClick => ("browser_click", json!({"ref": on, "button": "right"})),
            Verb::Hover => ("browser_hover", json!({"ref": on})),
            Verb::Fill => ("browser_fill", json!({"ref": on, "text": word})),
            Verb::Select => ("browser_select", json!({"ref": on, "values": words})),
            Verb::Press => ("browser_press", json!({"ref": on, "key": word})),
            Verb::Upload => ("browser_upload", json!({"ref": on, "path": word})),
            Verb::Drag => ("browser_drag", json!({"ref": on, "to": reference(1)})),
            Verb::Scroll => ("browser_scroll", json!({"ref": on, "direction": word})),
            Verb::Dialog => ("browser_dialog", json!({"accept": word == "accept", "text": words.get(1)})),
            Verb::Login => ("browser_login", json!({"username": word})),
            Verb::Resize => ("browser_resize", json!({"viewport": word})),
            Verb::Tab => ("browser_tabs", json!({"select": self.tab_numbered(word).await?})),
            Verb::Pause => {
                tokio::time::sleep(parse_duration(word).map_err(anyhow::Error::new)?).await;
                self.forget_page();
                return Ok(());
            }
        };
        let mut made = self.call(tool, arguments).await;
        if *verb == Verb::Fill && self.secrets.finds_any_in(word) {
            self.mask_value_of(on.as_deref()).await;
            if let Err(Failure { message, cause: Cause::OtherValueKept }) = &mut made {
                *message = format!("{} did not take the text: it kept something else.", targets[0]);
            }
        }
        made?;
        if *verb == Verb::Tab {
            self.forget_page();
        }
        Ok(())
    }

    async fn tab_numbered(&mut self, number: &str) -> Result<String, Failure> {
        // Each tab has a log of its own. The one that is being left may have closed.
        drop(self.read_console().await);
        let listed = self.tabs().await?;
        let tab = number.parse::<usize>().ok().and_then(|number| listed.get(number.checked_sub(1)?));
        tab.cloned().ok_or_else(|| not_there(format!("Only {} tabs are open.", listed.len())))
    }

    async fn check(&mut self, check: &Check, deadline: Instant, ignored: &[String]) -> Result<(), Failure> {
        let holds = |holds: bool, otherwise: String| if holds { Ok(()) } else { Err(not_there(otherwise)) };
        match check {
            Check::Text(text) => self.check_text(text, deadline).await,
            Check::NoText(text) => {
                let is_gone = match text.contains('*') {
                    true => find_text(&self.nodes().await?, text) == TextMatch::None,
                    false => self.wait("text_gone", text, deadline).await?,
                };
                holds(is_gone, format!("The page shows \"{text}\"."))
            }
            Check::Url(pattern) => {
                let url = self.url().await?;
                holds(is_at(pattern, &url), format!("The address is {url}."))
            }
            Check::Title(pattern) => {
                let title = self.location().await?.title().unwrap_or_default();
                holds(matches_pattern(&folded(pattern), &folded(title)), format!("The title is \"{title}\"."))
            }
            Check::Element { target, value: None, state: None } => {
                match target.find(&self.nodes().await?, None) {
                    Err(FindError::None(fact)) => Err(not_there(fact)),
                    _ => Ok(()),
                }
            }
            Check::Element { target, value, state } => {
                let node = self.find(target, None).await?;
                let same = |value: &String| matches_pattern(&value.replace('\n', "\\n"), &node.value);
                holds(value.as_ref().is_none_or(same), format!("Its value is \"{}\".", node.value))?;
                let (state, wanted) = match state.as_deref() {
                    None => return Ok(()),
                    Some("unchecked") => ("checked", false),
                    Some("enabled") => ("disabled", false),
                    Some("collapsed") => ("expanded", false),
                    Some(state) => (state, true),
                };
                holds(node.is(state) == wanted, format!("It is {}{state}.", if wanted { "not " } else { "" }))
            }
            Check::NoElement(target) => {
                let nodes = self.nodes().await?;
                holds(
                    matches!(target.find(&nodes, None), Err(FindError::None(_))),
                    format!("The page has {target}."),
                )
            }
            Check::NoConsoleErrors => {
                self.read_console().await?;
                let counted = |line: &&String| !ignored.iter().any(|words| line.contains(words));
                match self.console.iter().find(counted) {
                    Some(first) => Err(Failure::new(format!("The console has: {first}"))),
                    None => Ok(()),
                }
            }
        }
    }

    async fn check_text(&mut self, text: &str, deadline: Instant) -> Result<(), Failure> {
        if find_text(&self.recent, text) == TextMatch::Plain {
            return Ok(());
        }
        let is_there = !text.contains('*') && self.wait("text", text, deadline).await?;
        self.forget_page();
        let nodes = self.nodes().await?;
        let why = match find_text(&nodes, text) {
            TextMatch::Plain => return Ok(()),
            // It runs over several elements.
            TextMatch::None if is_there => return Ok(()),
            TextMatch::None => "",
            TextMatch::InField => ", other than in a field",
            TextMatch::InWord => " as whole words; * stands for the rest of one",
        };
        let url = self.url().await?;
        Err(not_there(format!("The page does not show \"{text}\"{why}. It is at {url}{}.", alerts(&nodes))))
    }

    async fn wait(&mut self, key: &str, text: &str, deadline: Instant) -> Result<bool, Failure> {
        let left = deadline.saturating_duration_since(Instant::now()).as_millis() as u64;
        match self.call("browser_wait", json!({key: text, "timeout_ms": left.max(1)})).await {
            Err(Failure { cause: Cause::Refused(ErrorCode::Timeout), .. }) => Ok(false),
            waited => waited.map(|_| true),
        }
    }
}

fn not_there(fact: String) -> Failure {
    Failure { cause: Cause::NotThere, ..Failure::new(fact) }
}

/// Whether an address matches a pattern. A path or a whole address must match to its end, or `/orders` would
/// pass on `/login?next=/orders`. The query and the fragment count only if the pattern has them.
fn is_at(pattern: &str, address: &str) -> bool {
    let Ok(url) = Url::parse(address) else { return false };
    let start = match pattern {
        _ if pattern.starts_with('/') => Position::BeforePath,
        _ if pattern.starts_with("http://") || pattern.starts_with("https://") => Position::BeforeScheme,
        _ => return matches_pattern(&format!("*{pattern}*"), address),
    };
    let end = match pattern {
        _ if pattern.contains('#') => Position::AfterFragment,
        _ if pattern.contains('?') => Position::AfterQuery,
        _ => Position::AfterPath,
    };
    let part = &url[start..end];
    let decoded = percent_encoding::percent_decode_str(part).decode_utf8_lossy();
    [part, &decoded].iter().any(|part| {
        matches_pattern(pattern, part)
            || matches_pattern(pattern.trim_end_matches('/'), part.trim_end_matches('/'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_must_fit_to_its_end() {
        for (pattern, path, expected) in [
            ("/orders", "/orders/?page=2#top", true),
            ("/orders", "/login?next=/orders", false),
            ("/orders", "/orders/7", false),
            ("/orders/*", "/orders/7", true),
            ("/", "/orders", false),
            ("/?q=thé", "/?q=th%C3%A9", true),
            ("/#/done", "/#/all", false),
            ("http://shop.test", "/", true),
            ("page=2", "/orders?page=2", true),
        ] {
            assert_eq!(is_at(pattern, &format!("http://shop.test{path}")), expected, "{pattern} at {path}");
        }
    }
}
