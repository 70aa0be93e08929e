//! The desktop tools that list apps and read their windows.

use std::sync::Arc;

use futures::future::join_all;
use tabherd_actors::services::desktop::Session;
use tabherd_config::{ErrorCode, ToolError};
use tabherd_policy::desktop::{is_guarded, shows_the_console, titles_the_console};
use tabherd_protocol::desktop::{App, Node, Window};
use tabherd_protocol::{Header, Reply, View, ViewKind};

use super::{Arguments, DesktopCall, is_named};
use crate::arguments::invalid;

/// The room left for the lines that close the view, and for a person's note.
const SPARE_BYTES: usize = 1300;
const MAX_LISTED_WINDOWS: usize = 10;

/// The read of an app that a person approves.
#[derive(PartialEq)]
struct ApprovedRead {
    app: String,
    /// Whether they were told that it is a terminal or a password manager.
    is_guarded: bool,
}

/// The window that a person would be looking at. Of several dialogs, the last to open is on top.
pub(super) fn front(windows: &[Window]) -> Option<&Window> {
    let active = || windows.iter().find(|window| window.active);
    windows.iter().rfind(|window| window.modal).or_else(active).or(windows.first())
}

pub(super) fn console_error() -> ToolError {
    ErrorCode::NotAllowed.because("That window shows Tabherd's console, which no agent may read or work.")
}

impl DesktopCall {
    pub(super) async fn list(&self) -> Result<Reply, ToolError> {
        let desktop = &self.apps.desktop;
        let apps = desktop.apps().await.map_err(|fault| self.explain(fault))?;
        let (mut lines, mut count) = (String::new(), 0);
        let quoted = |text: &str| tabherd_protocol::snapshot::quoted_name(&self.clean(text));
        for (app, windows) in apps.iter().zip(join_all(apps.iter().map(|app| desktop.windows(&app.id))).await)
        {
            if windows.as_ref().is_ok_and(Vec::is_empty) {
                continue;
            }
            let held = self.apps.holder(app).map(|holder| holder == self.context.caller.id);
            let marks = [
                (held == Some(true), " [yours]"),
                (held == Some(false), " [held by another thread]"),
                (is_guarded(app), " [always asks]"),
                (windows.is_err(), " [not answering]"),
            ];
            let marks: String = marks.iter().filter_map(|(holds, mark)| holds.then_some(*mark)).collect();
            lines += &format!("- app {} [id={}]{marks}\n", quoted(&app.name), self.clean(&app.id));
            count += 1;
            // Their titles name commands and accounts.
            for window in windows.iter().flatten().filter(|_| !is_guarded(app)).take(MAX_LISTED_WINDOWS) {
                lines += &format!("  - window {}\n", quoted(&window.title));
            }
        }
        Ok(Reply::new([Header::field("apps", count)]).with_view(View::new(lines)))
    }

    async fn find_app(&self, name: Option<&str>) -> Result<App, ToolError> {
        let mut apps = self.apps.desktop.apps().await.map_err(|fault| self.explain(fault))?;
        let held = self.apps.held_by(&self.context.caller);
        let is_held = |app: &App| held.iter().any(|session| session.app.id == app.id);
        apps.retain(|app| name.map_or_else(|| is_held(app), |name| is_named(app, name)));
        if apps.iter().any(is_held) {
            apps.retain(is_held);
        }
        match (apps.pop(), name) {
            (Some(app), _) if apps.is_empty() => Ok(app),
            (_, None) => Err(invalid("Give `app`: a name or id from list_apps.")),
            (Some(_), _) => Err(invalid("Several apps have that name. Give its id.")),
            (None, _) => {
                Err(ErrorCode::NotFound.because("No such app is running. list_apps shows those that are."))
            }
        }
    }

    /// The window's tree, unless it shows the console.
    pub(super) async fn read(&self, app: &App, window: &Window) -> Result<Node, ToolError> {
        if titles_the_console(&window.title) {
            return Err(console_error());
        }
        let root =
            self.apps.desktop.inspect(&app.id, &window.id).await.map_err(|fault| self.explain(fault))?;
        if shows_the_console(&root, |origin| self.context.address().is_own(origin)) {
            return Err(console_error());
        }
        Ok(root)
    }

    /// Whether every call on this app needs approval. An editor counts as a terminal from the moment that it
    /// shows one.
    pub(super) fn guards(&self, session: &Session, root: &Node) -> bool {
        let mut snapshot = session.snapshot.lock();
        snapshot.has_terminal |= has_terminal(root);
        snapshot.has_terminal || is_guarded(&session.app)
    }

    pub(super) async fn inspect(&self, arguments: &Arguments) -> Result<Reply, ToolError> {
        let (caller, app) = (&self.context.caller, self.find_app(arguments.app.as_deref()).await?);
        let held = self.apps.session(caller, &app)?;
        if let Some(cursor) = &arguments.cursor {
            return self.next_page(held, cursor);
        }
        let _turn = match &held {
            Some(session) => Some(session.turn.lock().await),
            None => None,
        };
        let windows = self.apps.desktop.windows(&app.id).await.map_err(|fault| self.explain(fault))?;
        let window = pick(&windows, arguments.window.as_deref())?;
        let root = self.read(&app, window).await?;
        let is_guarded = match &held {
            Some(session) => self.guards(session, &root),
            None => is_guarded(&app) || has_terminal(&root),
        };
        if held.is_none() || is_guarded {
            let name = self.clean(&app.name);
            let subject = match is_guarded {
                true => format!("read all that \"{name}\" shows, which is a terminal or a password manager"),
                false => {
                    format!("use the app \"{name}\": read its windows, and fill, choose and press in them")
                }
            };
            let read = ApprovedRead { app: app.id.clone(), is_guarded };
            self.context.confirm(self.question(&app, subject, Vec::new()), read).await?;
        }
        let session = held.clone().map_or_else(|| self.apps.hold(caller, &app), Ok)?;
        self.guards(&session, &root);
        let mut snapshot = session.snapshot.lock();
        snapshot.keep_only(&windows);
        snapshot.show(&window.id, &root, &self.context.scrubber.unscoped());
        Ok(page(self.headers(&app, window, &windows), Some(ViewKind::Page), &snapshot.listing, 0))
    }

    fn next_page(&self, session: Option<Arc<Session>>, cursor: &str) -> Result<Reply, ToolError> {
        let reply = session.and_then(|session| {
            let (listing, start) = cursor.trim().strip_prefix('c')?.split_once('.')?;
            let snapshot = session.snapshot.lock();
            let start = start.parse().ok().filter(|_| listing.parse() == Ok(snapshot.listing.0))?;
            Some(page(vec![self.app_header(&session.app)], None, &snapshot.listing, start))
        });
        reply.ok_or_else(|| {
            ErrorCode::StaleRef.because("That cursor is not of the last reply. Inspect without it.")
        })
    }

    pub(super) fn app_header(&self, app: &App) -> Header {
        Header::field("app", self.clean(&app.name))
    }

    pub(super) fn headers(&self, app: &App, shown: &Window, all: &[Window]) -> Vec<Header> {
        let others = all.iter().filter(|other| other.id != shown.id).take(MAX_LISTED_WINDOWS);
        let notes = others
            .map(|other| Header::note(format!("it also has the window \"{}\"", self.clean(&other.title))));
        [self.app_header(app), Header::field("window", self.clean(&shown.title))]
            .into_iter()
            .chain(notes)
            .collect()
    }
}

fn has_terminal(root: &Node) -> bool {
    root.all().any(|node| node.role == "terminal")
}

fn pick<'w>(windows: &'w [Window], title: Option<&str>) -> Result<&'w Window, ToolError> {
    let Some(title) = title.map(|title| title.trim().to_lowercase()) else {
        return front(windows).ok_or_else(|| ErrorCode::NotFound.because("That app has no window open."));
    };
    let whole = windows.iter().find(|window| window.title.to_lowercase() == title);
    (whole.or_else(|| windows.iter().find(|window| window.title.to_lowercase().contains(&title)))).ok_or_else(
        || ErrorCode::NotFound.because("That app has no such window. list_apps shows its windows."),
    )
}

/// A reply with as many of the listing's lines from `start` on as fit.
pub(super) fn page(
    headers: Vec<Header>,
    kind: Option<ViewKind>,
    (listing, lines): &(u64, Vec<String>),
    start: usize,
) -> Reply {
    let rest = lines.iter().cloned().enumerate().skip(start);
    Reply::new(headers).paginate(kind, rest, SPARE_BYTES, |at| format!("c{listing}.{at}"))
}
