//! Where the pointer is sent: to an element, or to a point.

use serde_json::json;
use tabherd_config::ErrorCode;

use crate::browser::page::frames::{DocumentId, MAIN};
use crate::browser::{Page, PageError, PageResult, Point, Purpose, Ref, Target};

const MAX_MENU_DEPTH: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Aim {
    Ref(Ref),
    /// From the top left corner of an element, or else of the viewport.
    Offset(Option<Ref>, Point),
    /// A pixel of a screenshot. Its sender sees for itself what came of the input.
    Point(Point),
}

impl Aim {
    /// The element that it counts from, and how far.
    fn parts(self) -> (Option<Ref>, Option<Point>) {
        match self {
            Self::Ref(reference) => (Some(reference), None),
            Self::Offset(within, offset) => (within, Some(offset)),
            Self::Point(point) => (None, Some(point)),
        }
    }

    /// Whether scrolling would make it mean something else.
    pub fn is_in_viewport(self) -> bool {
        self.parts().0.is_none()
    }
}

impl Page {
    /// Brings the place into view, and resolves whatever is there, in whichever frame.
    pub async fn resolve(&self, aim: Aim, purpose: Purpose) -> PageResult<Target> {
        match aim {
            Aim::Ref(reference) => self.resolve_hovering(reference, purpose).await,
            Aim::Offset(..) | Aim::Point(_) => {
                let (within, at) = aim.parts();
                self.zoom_out().await?;
                let document = self.document_around(within).await?;
                let request = json!({ "ref": within, "at": at, "purpose": purpose });
                let point = self.0.call(document, "offsetPoint", request).await?;
                self.resolve_point(self.through_frames(document, point).await?, purpose).await
            }
        }
    }

    /// A control that shows only while the pointer is on its row or menu is brought out again.
    async fn resolve_hovering(&self, reference: Ref, purpose: Purpose) -> PageResult<Target> {
        for _ in 0..MAX_MENU_DEPTH {
            let stale = match self.resolve_ref(reference, purpose).await {
                Err(PageError::Refused(error)) if error.code == ErrorCode::StaleRef => error,
                resolved => return resolved,
            };
            let document = self.document_of(reference)?;
            let Ok(Some(point)) = self.0.call(document, "hoverHolder", json!({ "ref": reference })).await
            else {
                return Err(stale.into());
            };
            self.move_to(self.through_frames(document, point).await?, None).await?;
            self.settle().await?;
        }
        self.resolve_ref(reference, purpose).await
    }

    /// Where the place is on the screen, if it can be reached without scrolling.
    pub async fn point_in_view(&self, aim: Aim) -> PageResult<Option<Point>> {
        let (within, at) = aim.parts();
        let document = self.document_around(within).await?;
        match self.0.call(document, "pointInView", json!({ "ref": within, "at": at })).await? {
            Some(point) => self.through_frames(document, point).await.map(Some),
            None => Ok(None),
        }
    }

    /// The element's document, or else the page's.
    pub(crate) async fn document_around(&self, element: Option<Ref>) -> PageResult<DocumentId> {
        match element {
            Some(reference) => self.document_of(reference),
            None => self.0.document(MAIN).await,
        }
    }
}
