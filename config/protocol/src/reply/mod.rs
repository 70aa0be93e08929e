//! The reply to a tool call. Tools build a [`Reply`], the dispatcher redacts and bounds it, and
//! everything else reads its fields. Only `text.rs` knows what it looks like as text.

mod header;
#[cfg(test)]
mod tests;
mod text;
mod view;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use tabherd_config::{ErrorCode, ErrorDetail, GateId, Scrubber, TabId, ToolError};

pub use self::header::{Header, Note};
pub use self::view::{ListedRequest, View, ViewKind};

/// Its parts are rendered in the order of the fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub error: Option<ToolError>,
    pub headers: Vec<Header>,
    pub view: Option<View>,
    /// Notes that follow the view.
    pub footnotes: Vec<Note>,
    pub image: Option<Image>,
    /// JSON for a program, which its maker has scrubbed. It is no part of the text, and is never cut.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub base64: String,
    pub mime: Cow<'static, str>,
}

impl Reply {
    /// The limit on its text. Clients cut longer replies at places of their own choosing.
    pub const MAX_BYTES: usize = 20_000;

    pub fn new(headers: impl IntoIterator<Item = Header>) -> Self {
        Self { headers: headers.into_iter().collect(), ..Self::default() }
    }

    /// A reply that is one sentence.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new([Header::Text(text.into())])
    }

    /// A reply that is one note.
    pub fn note(note: impl Into<Note>) -> Self {
        Self::new([Header::note(note)])
    }

    pub fn with(mut self, headers: impl IntoIterator<Item = Header>) -> Self {
        self.headers.extend(headers);
        self
    }

    pub fn with_view(self, view: View) -> Self {
        Self { view: Some(view), ..self }
    }

    pub fn code(&self) -> Option<ErrorCode> {
        self.error.as_ref().map(|error| error.code)
    }

    pub fn tab(&self) -> Option<TabId> {
        self.headers.iter().find_map(|header| if let Header::Tab(tab) = header { Some(*tab) } else { None })
    }

    pub fn url(&self) -> Option<&str> {
        self.headers.iter().find_map(|header| if let Header::Url(url) = header { Some(&**url) } else { None })
    }

    pub fn title(&self) -> Option<&str> {
        self.headers.iter().find_map(|it| if let Header::Title(title) = it { Some(&**title) } else { None })
    }

    /// An HTTP status. A page's is given only if it is no success.
    pub fn status(&self) -> Option<u16> {
        self.headers.iter().find_map(|it| if let Header::Status(status) = it { Some(*status) } else { None })
    }

    pub fn approval(&self) -> Option<GateId> {
        self.headers.iter().find_map(|it| if let Header::Approval(gate) = it { Some(*gate) } else { None })
    }

    /// The gate to wait for, if the call is held at one.
    pub fn pending(&self) -> Option<GateId> {
        self.approval().filter(|_| self.code() == Some(ErrorCode::ApprovalPending))
    }

    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        self.headers
            .iter()
            .filter_map(|header| if let Header::Note(note) = header { Some(note) } else { None })
    }

    /// Masks secrets in every part. Call it before [`Self::truncate`]: half a secret is not recognised.
    pub fn redact(&mut self, scrubber: &Scrubber) {
        let error = self.error.iter_mut().map(|error| &mut error.message);
        let headers = self.headers.iter_mut().flat_map(Header::texts_mut);
        let view = self.view.iter_mut().map(|view| &mut view.text);
        let footnotes = self.footnotes.iter_mut().filter_map(Note::text_mut);
        error.chain(headers).chain(view).chain(footnotes).for_each(|text| scrubber.scrub_in_place(text));
    }
}

impl From<ToolError> for Reply {
    /// The details that an agent is shown become headers.
    fn from(mut error: ToolError) -> Self {
        let mut headers = Vec::new();
        for detail in std::mem::take(&mut error.details) {
            match detail {
                ErrorDetail::Task(id) => headers.push(Header::field("task", id)),
                ErrorDetail::Approval(gate) => headers.push(Header::Approval(gate)),
                ErrorDetail::Note(note) => headers.push(Header::note(note)),
                _ => error.details.push(detail),
            }
        }
        Self { error: Some(error), headers, ..Self::default() }
    }
}
