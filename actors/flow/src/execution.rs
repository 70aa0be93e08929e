//! Executes one step, and retries until the page is ready for it or time is up.

use std::cell::OnceCell;
use std::time::Duration;

use serde_json::{Value, json};
use tabherd_config::{ErrorCode, parse_duration};
use tabherd_protocol::mock::MockedResponse;
use tokio::time::Instant;

use super::action::{Action, Body, Command, HttpRequest, Mock, address, clock_time};
use super::aim::{Found, find};
use super::check::{Check, request_line};
use super::failure::{Cause, Failure};
use super::session::{Caller, Session};
use super::variables::{TextKind, Variables};
use super::verb::Verb;
use super::{assertions, capture};

const MIN_RETRY_DELAY: Duration = Duration::from_millis(25);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(250);

/// Executes a step. `later` are the same agent's next steps: an action looks ahead at what will be checked.
pub async fn run<C: Caller>(
    session: &mut Session<C>,
    command: &Command,
    later: &[&Command],
    variables: &mut Variables,
) -> Result<(), Failure> {
    let mut retries = Retries::of(session);
    match filled(command, variables)? {
        Command::Act(action) => {
            begin(session, action.verb, later).await;
            let site = (action.verb == Verb::Clock).then(|| clock_site(session, later, variables)).flatten();
            while let Err(failure) = act(session, &action, site.as_deref()).await {
                retries.after(failure, session).await?;
            }
            end(session, action.verb, later).await
        }
        Command::Expect(check) => {
            while let Err(failure) = assertions::check(session, &check, retries.is_last).await {
                retries.after(failure, session).await?;
            }
            Ok(())
        }
        Command::Capture(capture) => loop {
            match capture::read(session, &capture).await {
                Ok(value) => {
                    capture::keep(session, &capture.name, value, variables);
                    break Ok(());
                }
                Err(failure) => retries.after(failure, session).await?,
            }
        },
        Command::Request(request) => send(session, &request).await,
        Command::Mock(Mock { method, url, status, body }) => {
            let is_json = matches!(body, Body::Json(_));
            session.mocks.push(MockedResponse { method, url, status, body: body.text(), is_json });
            set_up(session, "browser_mock", json!({"responses": session.mocks})).await?;
            if session.has_page { check_mocks_apply(session).await } else { Ok(()) }
        }
        Command::Emulate(parts) => {
            if parts.iter().any(|(key, _)| key == "device") {
                session.options.viewport = None;
            }
            set_up(session, "browser_emulate", parts.into_iter().collect()).await
        }
    }
}

/// Waits until the elements of a step are there, so that [`run`] can then act at once.
pub async fn get_ready<C: Caller>(
    session: &mut Session<C>,
    command: &Command,
    variables: &Variables,
) -> Result<(), Failure> {
    let Command::Act(Action { verb, targets, .. }) = filled(command, variables)? else { return Ok(()) };
    let mut retries = Retries::of(session);
    for target in &targets {
        while let Err(failure) = find(session, target, verb).await {
            retries.after(failure, session).await?;
        }
    }
    Ok(())
}

pub(crate) fn filled(command: &Command, variables: &Variables) -> Result<Command, Failure> {
    if let Some(name) = command.missing_variable(&variables.names()) {
        return Err(Failure::new(format!("The variable `{name}` has not been captured.")));
    }
    let emptied = OnceCell::new();
    let filled = command.rewrite(&|text, kind| {
        let filled = variables.fill_as(text, kind);
        if kind == TextKind::Name && filled.trim().is_empty() {
            emptied.get_or_init(|| format!("\"{text}\" is empty, and would match anything."));
        }
        filled
    });
    emptied.into_inner().map_or(Ok(filled), |fact| Err(Failure::new(fact)))
}

struct Retries {
    deadline: Instant,
    pause: Duration,
    /// The first try may rest on an earlier reply, so it is never the last.
    is_last: bool,
}

impl Retries {
    fn of<C>(session: &Session<C>) -> Self {
        Self { deadline: Instant::now() + session.options.timeout, pause: Duration::ZERO, is_last: false }
    }

    /// Waits for the next try, or gives the failure back.
    async fn after<C: Caller>(&mut self, failure: Failure, session: &mut Session<C>) -> Result<(), Failure> {
        if self.is_last || !failure.is_retryable() {
            return Err(failure);
        }
        session.forget_page();
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 2).clamp(MIN_RETRY_DELAY, MAX_RETRY_DELAY);
        self.is_last = Instant::now() >= self.deadline;
        Ok(())
    }
}

/// The checks that come before the next action.
fn next_checks<'c>(later: &[&'c Command]) -> impl Iterator<Item = &'c Check> {
    let acts = |command: &Command| matches!(command, Command::Act(action) if action.verb != Verb::Pause);
    let until_action = later.iter().copied().take_while(move |command| !acts(command));
    until_action.filter_map(|command| if let Command::Expect(check) = command { Some(check) } else { None })
}

async fn begin<C: Caller>(session: &mut Session<C>, verb: Verb, later: &[&Command]) {
    if verb == Verb::Pause {
        return;
    }
    if next_checks(later).any(|check| matches!(check, Check::Request { .. })) {
        session.mark_requests().await;
    }
    session.events.begin_action();
}

/// Fails if the action has led to an error page that nothing expects.
async fn end<C: Caller>(session: &mut Session<C>, verb: Verb, later: &[&Command]) -> Result<(), Failure> {
    if verb != Verb::Pause {
        session.events.hear_announcements(&session.recent);
    }
    // The log is short, and a page that chatters would push an early error out of it.
    if session.options.watches_console {
        drop(session.read_console().await);
    }
    if verb == Verb::Open && !session.mocks.is_empty() {
        check_mocks_apply(session).await?;
    }
    let signs_in =
        matches!(later.first(), Some(Command::Act(Action { verb: Verb::Login, .. }))).then_some(401);
    let checked =
        next_checks(later).find_map(|it| if let Check::Status(status) = it { Some(*status) } else { None });
    session.expected_status = checked.or(signs_in).or(session.expected_status);
    session.check_status(verb == Verb::Open)
}

/// Fails where the daemon would pass mocks over, which is where it runs no script either.
async fn check_mocks_apply<C: Caller>(session: &mut Session<C>) -> Result<(), Failure> {
    match session.evaluate("0").await {
        Err(refusal @ Failure { cause: Cause::Refused(ErrorCode::NotAllowed), .. }) => Err(Failure {
            message: "Mocks answer only on test sites. Grant this one with --test-site.".to_owned(),
            ..refusal
        }),
        _ => Ok(()),
    }
}

/// The address that a clock is for, if that is of a page which is yet to be opened.
fn clock_site<C>(session: &Session<C>, later: &[&Command], variables: &Variables) -> Option<String> {
    let base = session.options.base.as_deref();
    let opened = later.iter().take_while(|it| !it.needs_page()).find_map(|it| match filled(it, variables) {
        Ok(Command::Act(Action { verb: Verb::Open, words, .. })) => address(base, words.first()?).ok(),
        _ => None,
    });
    opened.map(String::from).or_else(|| base.filter(|_| !session.has_page).map(str::to_owned))
}

async fn act<C: Caller>(
    session: &mut Session<C>,
    Action { verb, targets, words }: &Action,
    clock_site: Option<&str>,
) -> Result<(), Failure> {
    let mut found = Vec::new();
    for target in targets {
        found.push(find(session, target, *verb).await?);
    }
    let reference = |at: usize| found.get(at).map(|it: &Found| &*it.reference);
    let (on, word) = (reference(0), words.first().map_or("", String::as_str));
    let (tool, arguments): (&str, Value) = match verb {
        Verb::Open => {
            let url = address(session.options.base.as_deref(), word).map_err(Failure::new)?;
            session.options.base.get_or_insert_with(|| url.to_string());
            match session.options.viewport.take() {
                Some(viewport) => ("browser_open", json!({"url": url, "viewport": viewport})),
                None => ("browser_navigate", json!({"url": url})),
            }
        }
        Verb::Go => ("browser_navigate", json!({"go": word})),
        Verb::Check | Verb::Uncheck if found[0].is_checked == Some(*verb == Verb::Check) => return Ok(()),
        Verb::Check | Verb::Uncheck if found[0].is_checked.is_none() => {
            session.call("browser_click", json!({"ref": on})).await?;
            // It is either of the two now, so the next try has at most one more click to make.
            return Err(Failure::not_there(format!("{} stays mixed.", targets[0])));
        }
        Verb::Click | Verb::Check | Verb::Uncheck => ("browser_click", json!({"ref": on})),
        Verb::DoubleClick => ("browser_click", json!({"ref": on, "count": 2})),
        Verb::RightClick => ("browser_click", json!({"ref": on, "button": "right"})),
        Verb::Hover => ("browser_hover", json!({"ref": on})),
        Verb::Fill => ("browser_fill", json!({"ref": on, "text": word})),
        Verb::Select => ("browser_select", json!({"ref": on, "values": words})),
        Verb::Press => ("browser_press", json!({"ref": on, "key": word})),
        Verb::Upload => {
            let path =
                |word: &String| session.options.folder.as_ref().map_or(word.into(), |it| it.join(word));
            ("browser_upload", json!({"ref": on, "paths": words.iter().map(path).collect::<Vec<_>>()}))
        }
        Verb::Drag => ("browser_drag", json!({"ref": on, "to": reference(1)})),
        Verb::Scroll => ("browser_scroll", json!({"ref": on, "direction": word})),
        Verb::Dialog => ("browser_dialog", json!({"accept": word == "accept", "text": words.get(1)})),
        Verb::Login => ("browser_login", json!({"username": word})),
        Verb::Resize => ("browser_resize", json!({"viewport": word})),
        Verb::Tab => return switch_tab(session, word).await,
        Verb::Script => return session.evaluate(word).await.map(drop),
        Verb::Clock => {
            return set_up(
                session,
                "browser_mock",
                json!({"clock": clock_time(word).map_err(Failure::new)?, "site": clock_site}),
            )
            .await;
        }
        Verb::Unmock => {
            let before = session.mocks.len();
            let is_meant =
                |it: &MockedResponse| it.url == word || request_line(it.method.as_deref(), &it.url) == word;
            session.mocks.retain(|mock| !is_meant(mock));
            if session.mocks.len() == before {
                return Err(Failure::new("No mock is written so."));
            }
            ("browser_mock", json!({"responses": session.mocks}))
        }
        Verb::Pause => {
            tokio::time::sleep(parse_duration(word).map_err(anyhow::Error::new)?).await;
            session.forget_page();
            return Ok(());
        }
    };
    let mut made = session.call(tool, arguments).await;
    if *verb == Verb::Fill && session.secrets.finds_any_in(word) {
        session.mask_value_of(on).await;
        if let Err(Failure { message, cause: Cause::OtherValueKept, .. }) = &mut made {
            *message = format!("{} did not take the text: it kept something else.", targets[0]);
        }
    }
    made.map(drop)
}

/// Makes a call that may come before the first page, and so be the one that opens the tab.
async fn set_up<C: Caller>(session: &mut Session<C>, tool: &str, arguments: Value) -> Result<(), Failure> {
    session.call(tool, arguments).await?;
    if let Some(viewport) = session.options.viewport.take() {
        session.call("browser_resize", json!({"viewport": viewport})).await?;
    }
    Ok(())
}

async fn switch_tab<C: Caller>(session: &mut Session<C>, number: &str) -> Result<(), Failure> {
    // Each tab has a log of its own. The one that is being left may have closed.
    drop(session.read_console().await);
    let listed = session.tabs().await?;
    let tab = number.parse::<usize>().ok().and_then(|number| listed.get(number.checked_sub(1)?));
    let tab = tab.ok_or_else(|| Failure::not_there(format!("Only {} tabs are open.", listed.len())))?;
    session.call("browser_tabs", json!({"select": tab})).await?;
    session.forget_page();
    let events = &mut session.events;
    (events.request_before_action, events.request_seen, events.request_seen_before_action) = (0, 0, 0);
    session.read_console().await
}

async fn send<C: Caller>(session: &mut Session<C>, request: &HttpRequest) -> Result<(), Failure> {
    let url = address(session.options.base.as_deref(), &request.url).map_err(Failure::new)?;
    let headers: Value = request.headers.iter().cloned().collect();
    let body = Some(request.body.text()).filter(|body| !body.is_empty());
    let arguments = json!({"method": request.method, "url": url, "headers": headers, "body": body});
    let reply = session.call("http_send", arguments).await?;
    let status = reply.status().unwrap_or_default();
    session.response = reply.view.unwrap_or_default().response_body().to_owned();
    if request.status.map_or(status < 400, |expected| expected == status) {
        return Ok(());
    }
    let body = session.quoted(&session.response);
    Err(Failure::new(format!("It was answered with status {status}: {body}")))
}
