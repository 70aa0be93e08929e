//! A reply as the text that agents read: rendering it, keeping it within its size, and parsing it back.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tabherd_config::ErrorCode;
use tabherd_config::text::cut;

use super::{Header, Note, Reply, View, ViewKind};

const VIEW_START: &str = "<page>";
const VIEW_END: &str = "</page>";
const MAX_GONE_REFS: usize = 12;

impl Display for Reply {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        let mut write = |part: &dyn Display| write!(f, "{}{part}", std::mem::replace(&mut separator, "\n"));
        self.error.iter().try_for_each(|error| write(error))?;
        self.headers.iter().try_for_each(|header| write(header))?;
        self.view.iter().try_for_each(|view| write(view))?;
        self.footnotes.iter().try_for_each(|note| write(&Header::Note(note.clone())))
    }
}

impl Display for Header {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tab(tab) => write!(f, "tab: {tab}"),
            Self::Url(url) => write!(f, "url: {url}"),
            Self::Title(title) => write!(f, "title: {title}"),
            Self::Status(status) => write!(f, "status: {status}"),
            Self::Approval(gate) => write!(f, "approval: {gate}"),
            Self::Recording(path) => write!(f, "recording: {path}"),
            Self::Dialog { kind, message, suggestion } => {
                write!(f, "dialog: {kind} \"{message}\"")?;
                if suggestion.is_empty() { Ok(()) } else { write!(f, ", suggesting \"{suggestion}\"") }
            }
            Self::Gone { lines, refs } => {
                write!(f, "gone: {lines} line{}", if *lines == 1 { "" } else { "s" })?;
                let (shown, rest) = refs.split_at(refs.len().min(MAX_GONE_REFS));
                let more = if rest.is_empty() { "" } else { " …" };
                if shown.is_empty() { Ok(()) } else { write!(f, ", with {}{more}", shown.join(" ")) }
            }
            Self::Note(note) => write!(f, "note: {note}"),
            Self::Field(name, value) => write!(f, "{name}: {value}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl Display for Note {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::FromPerson(words) => write!(f, "the person wrote: {words}"),
            Self::LogsWaiting(count) => write!(f, "{count} more messages are waiting for the next call"),
            Self::RecordingStarted => f.write_str("recording; each action adds a frame"),
            // In quotes that a page cannot close, so that none of its words reads as the note's own.
            Self::Alert(words) => write!(f, "alert \"{}\"", words.replace('"', "'")),
            Self::MissedToast(words) => {
                write!(f, "the page showed a message that has gone again: \"{}\"", words.replace('"', "'"))
            }
            Self::Downloaded(path) => write!(f, "downloaded {path}"),
            Self::Downloading(name) => {
                write!(f, "\"{name}\" is still downloading; a later reply of this tab names its file")
            }
            Self::Truncated => f.write_str("this reply was cut to fit its size limit"),
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl Display for View {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(kind) = self.kind {
            f.write_str("view: ").and(kind.serialize(&mut *f)).and(f.write_str("\n"))?;
        }
        write!(f, "{VIEW_START}\n{}{VIEW_END}", self.text)?;
        self.more.iter().try_for_each(|cursor| write!(f, "\nmore: {cursor}"))
    }
}

impl Reply {
    /// Adds a view of as many of the numbered lines as fit beside `spare` bytes, with the cursor of the first
    /// that does not.
    pub fn paginate(
        self,
        kind: Option<ViewKind>,
        lines: impl Iterator<Item = (usize, String)>,
        spare: usize,
        cursor: impl Fn(usize) -> String,
    ) -> Self {
        let mut view = View { kind, ..View::default() };
        let used = self.clone().with_view(view.clone()).to_string().len() - VIEW_END.len() + spare;
        for (at, line) in lines {
            if used + view.text.len() + line.len() > Self::MAX_BYTES {
                view.more = Some(cursor(at));
                break;
            }
            view.text.extend([&line, "\n"]);
        }
        self.with_view(view)
    }

    /// Cuts it to [`Self::MAX_BYTES`], between lines where it can. Tools paginate their own output; this
    /// catches the rest, such as a reply that masking made longer.
    pub fn truncate(&mut self) {
        let text = self.to_string();
        if text.len() <= Self::MAX_BYTES {
            return;
        }
        let view_end = self.view.as_ref().and_then(|_| text.rfind(VIEW_END));
        let tail = view_end.map_or(VIEW_END, |at| &text[at..]);
        let ending = format!("\n{tail}\n{}", Header::Note(Note::Truncated));
        let head = cut(&text, Self::MAX_BYTES.saturating_sub(ending.len()));
        let kept =
            Self::parse(&head[..head.rfind('\n').filter(|&end| end > head.len() / 2).unwrap_or(head.len())]);
        match (&mut self.view, kept.view) {
            (Some(view), Some(kept)) => view.text = kept.text,
            (_, view) => (self.error, self.headers, self.view) = (kept.error, kept.headers, view),
        }
        self.footnotes.push(Note::Truncated);
    }

    /// Reads a reply that was stored as text. It renders as it was, but its notes are plain text.
    pub fn parse(text: &str) -> Self {
        let mut lines = text.split('\n').peekable();
        let error = lines.peek().and_then(|line| {
            let (code, message) = line.strip_prefix("error[")?.split_once("]: ")?;
            Some(variant::<ErrorCode>(code)?.because(message))
        });
        let mut reply = Self { error: error.inspect(|_| _ = lines.next()), ..Self::default() };
        let mut kind = None;
        while let Some(line) = lines.next() {
            match (&mut reply.view, line.split_once(": ")) {
                (None, _) if line == VIEW_START => {
                    let inside = lines.by_ref().take_while(|&line| line != VIEW_END);
                    reply.view = Some(View { kind, ..View::of_lines(inside.map(str::to_owned)) });
                }
                (None, Some(("view", name))) if lines.peek() == Some(&VIEW_START) => kind = variant(name),
                (None, named) => {
                    let header = named.and_then(|(name, value)| parse_header(name, value));
                    reply.headers.push(header.unwrap_or_else(|| Header::Text(line.to_owned())));
                }
                (Some(view), Some(("more", cursor))) => view.more = Some(cursor.to_owned()),
                (Some(_), _) => reply.footnotes.push(line.strip_prefix("note: ").unwrap_or(line).into()),
            }
        }
        reply
    }
}

fn parse_header(name: &str, value: &str) -> Option<Header> {
    Some(match name {
        "tab" => Header::Tab(value.parse().ok()?),
        "url" => Header::Url(value.to_owned()),
        "title" => Header::Title(value.to_owned()),
        "approval" => Header::Approval(value.parse().ok()?),
        "recording" => Header::Recording(value.to_owned()),
        "note" => Header::note(value),
        _ => Header::field(name, value),
    })
}

/// The variant of an enum that has this name.
fn variant<T: DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}
