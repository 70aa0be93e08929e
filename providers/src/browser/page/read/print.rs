//! Prints a page as a PDF.
//!
//! A PDF cannot be redacted once it is made, and a page that calls `print()` often undoes its print view at once. So
//! the page script makes a copy of the document's markup, which is redacted and printed in a page of its own.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;
use tabherd_config::{ErrorCode, Origin, Scrubber};
use url::Url;

use crate::browser::cdp::read_stream;
use crate::browser::page::bindings::UnparsedPayload;
use crate::browser::page::frames::{DocumentId, MAIN};
use crate::browser::{
    InterceptDecision, Interception, Page, PageError, PageResult, Request, RequestInterceptor, RequestKind,
};

const PRINT_TIMEOUT: Duration = Duration::from_secs(30);
/// Lets a copy load what it takes to draw it, and do nothing else.
const COPY_POLICY: &str = "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; \
                           style-src * data: blob: 'unsafe-inline'; img-src * data: blob:; font-src * data: blob:\">";

/// A document as it was at one moment, as markup without scripts.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Printout {
    pub title: String,
    #[serde(skip)]
    pub origin: Option<Origin>,
    /// `None` if it is too large.
    html: Option<String>,
    /// The page script has masked a secret in it, such as what a password field holds.
    hides_secrets: bool,
    /// It has frames from other sites, whose content is not in it.
    lacks_frames: bool,
}

pub struct Printed {
    pub file: Vec<u8>,
    /// What its reader should know of how it differs from the page.
    pub notes: Vec<&'static str>,
}

/// A call of `print()` that waits for the tab.
pub struct PrintRequest {
    pub(crate) printout: UnparsedPayload,
    pub(crate) origin: Option<Origin>,
    /// How many later calls were dropped because this one was waiting.
    pub dropped: usize,
    pub for_person: bool,
}

impl PrintRequest {
    pub async fn printout(self) -> Option<Printout> {
        Some(Printout { origin: self.origin, ..self.printout.parse::<Printout>().await? })
    }
}

impl Printout {
    /// Says whether it had a secret.
    fn redact(&mut self, scrubber: &Scrubber) -> PageResult<bool> {
        let refused =
            |why: &str| Err(ErrorCode::Unsupported.because(format!("{why} Save it as markdown.")).into());
        let Some(html) = &mut self.html else { return refused("The page is too large to print.") };
        let has_secret = scrubber.finds_any_in(html);
        scrubber.scrub_in_place(html);
        // The script escapes every angle bracket that is not a tag's, and so also the tags of a frame's markup.
        let text =
            |html: &str| html.split('<').filter_map(|tag| Some(tag.split_once('>')?.1)).collect::<String>();
        let with_frames = html.replace("&#60;", "<").replace("&#62;", ">");
        if scrubber.finds_any_in(&text(html)) || scrubber.finds_any_in(&text(&with_frames)) {
            return refused("The page shows a secret that cannot be redacted in a PDF.");
        }
        Ok(has_secret || self.hides_secrets)
    }
}

/// Passes on a copy's requests for styles, pictures and fonts, and blocks what the tab would hold.
struct CopyInterceptor(Arc<dyn RequestInterceptor>);

impl RequestInterceptor for CopyInterceptor {
    fn decide(&self, request: &Request) -> BoxFuture<'static, InterceptDecision> {
        if !matches!(request.kind, RequestKind::Resource(_)) {
            return std::future::ready(InterceptDecision::Block).boxed();
        }
        let allowed =
            |decision| if decision == InterceptDecision::Allow { decision } else { InterceptDecision::Block };
        self.0.decide(request).map(allowed).boxed()
    }

    fn interception(&self, url: &Url) -> Interception {
        self.0.interception(url)
    }

    fn accepts_certificate(&self, url: &Url) -> bool {
        self.0.accepts_certificate(url)
    }

    fn scrubber(&self) -> &Scrubber {
        self.0.scrubber()
    }
}

impl Page {
    /// Prints the page as it is, or a redacted copy if any of its frames has a secret.
    pub async fn print(&self) -> PageResult<Printed> {
        let main = self.0.document(MAIN).await?;
        self.apply_cosmetic_filters(main).await?;
        let frames: Vec<DocumentId> = self
            .0
            .state()
            .frames
            .iter()
            .filter_map(|frame| frame.document())
            .filter(|it| *it != main)
            .collect();
        let (printout, mut has_secret) = self.redacted(self.printout(main).await?).await?;
        for frame in frames {
            // A frame that cannot be checked is not printed.
            has_secret = has_secret
                || !matches!(
                    async { self.redacted(self.printout(frame).await?).await }.await,
                    Ok((_, false))
                );
        }
        match has_secret {
            true => self.print_redacted(printout, true).await,
            false => Ok(Printed { file: self.pdf().await?, notes: Vec::new() }),
        }
    }

    /// Prints what a page asked to print.
    pub async fn print_copy(&self, printout: Printout) -> PageResult<Printed> {
        let (printout, has_secret) = self.redacted(printout).await?;
        self.print_redacted(printout, has_secret).await
    }

    async fn printout(&self, document: DocumentId) -> PageResult<Printout> {
        let json = self.0.read_blob(document, "printoutFile()", u64::MAX).await?.unwrap_or_default();
        let parsed = crate::blocking(move || serde_json::from_slice(&json)).await;
        parsed.map_err(|_| PageError::DocumentGone)
    }

    async fn redacted(&self, mut printout: Printout) -> PageResult<(Printout, bool)> {
        let scrubber = self.0.interceptor().scrubber().clone();
        crate::blocking(move || printout.redact(&scrubber).map(|has_secret| (printout, has_secret))).await
    }

    async fn print_redacted(&self, printout: Printout, has_secret: bool) -> PageResult<Printed> {
        let origin = printout.origin.or_else(|| self.origin()).ok_or_else(|| {
            ErrorCode::Unsupported.because("A page without an origin cannot be printed. Save it as png.")
        })?;
        let interceptor = Arc::new(CopyInterceptor(self.0.interceptor()));
        let printed = async {
            let helper = self.0.context.open(interceptor, self.viewport()).await?;
            let interception = self.0.state().network.interception;
            helper.0.intercept_at_least(interception);
            let entered =
                helper.enter(&origin, &(COPY_POLICY.to_owned() + &printout.html.unwrap_or_default())).await;
            let file = if entered.is_ok() { helper.pdf().await } else { entered.map(|_| Vec::new()) };
            helper.dismiss();
            file
        };
        // The loss of the helper is not that of this page.
        let file = printed.await.map_err(|error| match error {
            PageError::Refused(error) => error,
            _ => ErrorCode::Unresponsive.because("The browser failed to print the page. Try again."),
        })?;
        let notes = [
            has_secret.then_some("the page's secrets are redacted in it"),
            printout.lacks_frames.then_some("frames from other sites are empty in it"),
        ];
        Ok(Printed { file, notes: notes.into_iter().flatten().collect() })
    }

    async fn pdf(&self) -> PageResult<Vec<u8>> {
        #[derive(Deserialize)]
        struct Stream {
            stream: String,
        }
        self.0.check()?;
        let options =
            json!({ "printBackground": true, "preferCSSPageSize": true, "transferMode": "ReturnAsStream" });
        let limit = self.0.interceptor().download_limit().unwrap_or(u64::MAX);
        let printing = async {
            let Stream { stream } = self.0.session.send_named("Page.printToPDF", &options).await?;
            read_stream(&self.0.session, &stream, limit).await
        };
        // A long page keeps its renderer busy for longer than one that has hung is given.
        tokio::select! {
            file = printing => file,
            ended = self.pause(PRINT_TIMEOUT) => ended.and(Err(ErrorCode::Timeout
                .because(format!("The page was not printed in {PRINT_TIMEOUT:?}. Save it as markdown."))
                .into())),
        }
    }
}
