//! Resolves the target of input: by ref, by point or by focus, across frames.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tabherd_config::{ErrorCode, Origin, ToolError, invalid, text};
use tabherd_protocol::control::Control;
use tabherd_protocol::locator::Locator;

use crate::browser::page::frames::{DocumentId, MAIN};
use crate::browser::{Page, PageError, PageResult};

/// An element that the agent has been shown, written `e7`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("e{_0}")]
pub struct Ref(pub u64);

impl FromStr for Ref {
    type Err = ToolError;

    /// Also accepts the forms that models write: as the snapshot shows it, or as another tool would have it.
    fn from_str(written: &str) -> Result<Self, ToolError> {
        let bare =
            written.trim().trim_start_matches(['[', '@']).trim_end_matches(']').trim_start_matches("ref=");
        bare.strip_prefix('e').and_then(|number| number.parse().ok()).map(Self).ok_or_else(|| {
            let written = text::excerpt(written, 60);
            invalid(format!("\"{written}\" is not a ref. Use one from a snapshot, such as e7."))
        })
    }
}

/// In CSS pixels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Click,
    /// Only the pointer goes there, so it may be disabled.
    Point,
    /// As `Point`, for the end of a drag, which may lie beyond the element that it is counted from.
    Drop,
    Fill,
    Choose,
}

/// How a field takes its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldKind {
    Text,
    /// Rich text, or whatever else takes real input and draws the text itself.
    Editor,
    /// A code or block editor, in which the page script makes the selection.
    Structured,
    /// A date, a colour or a range.
    Picked,
    /// A slider that is moved by arrow keys.
    Stepped,
    /// A native `select`.
    List,
}

/// An element that is ready for input, as it is at this moment.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    pub control: Control,
    /// Its role and name, as in `button "Pay"`.
    pub description: String,
    pub locator: Locator,
    /// The words of the row that it is in.
    pub row: String,
    /// It is in a dialog that has opened since the last click or key.
    pub in_new_dialog: bool,
    /// It answers the question of a confirmation page, and is the first input there.
    pub confirms_address: bool,
    /// What it holds, if it is a field that is no secret. Of a terminal, the line that it shows.
    pub text: String,
    /// What has been typed since a terminal's last line.
    pub typed: String,
    /// The changed fields of its form, or of its document if it has none. Of a tick box, what a click changes.
    pub changes: Vec<ChangedField>,
    /// Changes with any value of its form, and with what it, its row or its dialog says.
    digest: [i64; 2],
    pub kind: Option<FieldKind>,
    /// That of its frame, or of whoever wrote the frame if it is sandboxed.
    #[serde(skip)]
    pub origin: Option<Origin>,
    #[serde(skip)]
    pub url: String,
    #[serde(skip)]
    pub(crate) document: DocumentId,
    pub(crate) point: Point,
    pub(crate) watches_keys: bool,
    /// A fill replaces the passage that was found in it, and not all of its text.
    #[serde(skip)]
    pub(crate) has_passage: bool,
}

impl Target {
    /// Whether a person who approved `other` approved this.
    pub fn is_unchanged_from(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    /// The same target, which counts as changed once `other` has: a yes to a drag is about both of its ends.
    pub fn tied_to(&self, other: &Self) -> Self {
        let [values, words] = self.digest;
        Self { digest: [values, words ^ other.digest[1].rotate_left(32)], ..self.clone() }
    }

    /// Its words count through the digest, which no tooltip or ticking time changes.
    fn identity(&self) -> impl PartialEq {
        let Control { role, href, secret, submits, enter_submits, terminal, form, .. } = &self.control;
        let form = form.as_ref().map(|form| (&form.method, &form.action, &form.encoded));
        let control = (role, href, secret, submits, enter_submits, terminal, form);
        (self.document, control, &self.text, &self.typed, &self.changes, self.digest)
    }
}

/// A field whose value is not what it was before the agent's first input. A secret's values are empty.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct ChangedField {
    pub name: String,
    pub old: String,
    pub new: String,
    pub secret: bool,
    pub hidden: bool,
}

#[derive(Deserialize)]
struct ResolvedTarget {
    #[serde(flatten)]
    target: Target,
    /// The answer lies in this frame.
    frame: Option<i64>,
}

pub(crate) fn stale(reference: Ref) -> PageError {
    ErrorCode::StaleRef
        .because(format!("{reference} is not on the page that this tab shows now."))
        .advise("Take a new snapshot and use its refs.")
        .into()
}

impl Page {
    pub(crate) fn document_of(&self, reference: Ref) -> PageResult<DocumentId> {
        self.0.check()?;
        self.0.state().frames.document_of_ref(reference.0).ok_or_else(|| stale(reference))
    }

    /// Refs from `first` on are free. A tab that is reopened goes on from where it was.
    pub fn number_refs_from(&self, first: u64) {
        let frames = &mut self.0.state().frames;
        frames.next_ref = frames.next_ref.max(first);
    }

    pub fn next_ref(&self) -> u64 {
        self.0.state().frames.next_ref
    }

    /// Brings the element into view and finds where to click it. Starts the watch.
    pub async fn resolve_ref(&self, reference: Ref, purpose: Purpose) -> PageResult<Target> {
        let document = self.document_of(reference)?;
        self.zoom_out().await?;
        self.begin_around(Some(document));
        let resolving = async {
            let mut target: Target =
                self.0.call(document, "resolveRef", json!({ "ref": reference, "purpose": purpose })).await?;
            target.point = self.through_frames(document, target.point).await?;
            Ok(self.placed_in(document, target))
        };
        resolving
            .await
            .map_err(|error| if error == PageError::DocumentGone { stale(reference) } else { error })
    }

    pub(crate) fn parent_document(&self, document: DocumentId) -> Option<DocumentId> {
        let frames = &self.0.state().frames;
        frames.parent_of(frames.holding(document)?)?.document()
    }

    /// Where a point of a document is on the screen, with each frame around it scrolled into view.
    pub(crate) async fn through_frames(
        &self,
        mut document: DocumentId,
        mut point: Point,
    ) -> PageResult<Point> {
        while document.frame != MAIN {
            let parent = self.parent_document(document).ok_or(PageError::DocumentGone)?;
            point = self
                .0
                .call(parent, "pointThroughFrame", json!({ "frame": document.frame, "point": point }))
                .await?;
            document = parent;
        }
        Ok(point)
    }

    /// Resolves the element at a point of the viewport.
    pub async fn resolve_point(&self, point: Point, purpose: Purpose) -> PageResult<Target> {
        let mut target = self.descend("resolvePoint", json!({ "point": point, "purpose": purpose })).await?;
        target.point = point;
        Ok(target)
    }

    /// Resolves the focused element, after moving the focus to `reference`.
    pub async fn resolve_focus(&self, reference: Option<Ref>) -> PageResult<Target> {
        let Some(reference) = reference else { return self.descend("resolveFocus", json!({})).await };
        let document = self.document_of(reference)?;
        self.begin_around(Some(document));
        let resolved: ResolvedTarget =
            self.0.call(document, "resolveFocus", json!({ "ref": reference })).await?;
        if resolved.frame.is_some() {
            self.descend("resolveFocus", json!({})).await
        } else {
            Ok(self.placed_in(document, resolved.target))
        }
    }

    async fn descend(&self, method: &str, mut request: Value) -> PageResult<Target> {
        let mut frame = MAIN;
        loop {
            let document = self.0.document(frame).await?;
            self.0.adopt_frames(document).await?;
            let resolved: ResolvedTarget = self.0.call(document, method, request.clone()).await?;
            let Some(inner) = resolved.frame else {
                self.begin_around(Some(document));
                return Ok(self.placed_in(document, resolved.target));
            };
            frame = u32::try_from(inner).map_err(|_| PageError::DocumentGone)?;
            request["point"] = json!(resolved.target.point);
        }
    }

    fn placed_in(&self, document: DocumentId, target: Target) -> Target {
        let (origin, url) = self.origin_and_url(document);
        let origin = origin.or_else(|| self.author_of(document));
        Target { origin, url, document, ..target }
    }

    pub(crate) fn origin_and_url(&self, document: DocumentId) -> (Option<Origin>, String) {
        let state = self.0.state();
        let Some(frame) = state.frames.holding(document) else { return (None, String::new()) };
        (Origin::of_address(&frame.origin), frame.url.clone())
    }

    /// The origin that a sandboxed document counts as: that of the site that served it, or of the page whose markup
    /// holds it. Saved logins go by the real origin alone.
    fn author_of(&self, document: DocumentId) -> Option<Origin> {
        let state = self.0.state();
        let mut frame = state.frames.holding(document)?;
        while frame.url.starts_with("about:srcdoc") || frame.embedded.as_ref() == Some(&frame.url) {
            frame = state.frames.parent_of(frame)?;
        }
        Origin::of_address(&frame.url)
    }

    /// The prices around the target that was last resolved. A payment form is often a frame, with the total in the
    /// page that holds it.
    pub async fn prices_near_target(&self, target: &Target) -> PageResult<Vec<String>> {
        let mut prices: Vec<String> =
            self.0.call(target.document, "prices", json!({ "nearTarget": true })).await?;
        if target.document.frame != MAIN {
            let page = self.0.document(MAIN).await?;
            prices.extend(self.0.call::<Vec<String>>(page, "prices", json!({})).await?);
        }
        Ok(prices)
    }

    /// Fails if the click or key plainly came to nothing: a box that stayed as it was, a form that
    /// the browser would not send.
    pub async fn check_effect(&self, target: &Target) -> PageResult<()> {
        let control = &target.control;
        if !(control.submits
            || control.enter_submits
            || matches!(&*control.role, "checkbox" | "radio" | "switch"))
        {
            return Ok(());
        }
        unless_gone(self.0.run(target.document, "checkEffect", json!({})).await)
    }
}

/// Counts a document that has gone since the input was sent as a success: it has taken the input.
pub(crate) fn unless_gone(result: PageResult<()>) -> PageResult<()> {
    if result == Err(PageError::DocumentGone) { Ok(()) } else { result }
}
