//! Replays a flow: takes its steps, reads its result, and turns to the model only where the page has changed.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;
use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, ToolError};
use tabherd_flow::action::{Action, Command, HttpRequest};
use tabherd_flow::check::Check;
use tabherd_flow::lesson::{Exchange, Lesson, Work};
use tabherd_flow::reading::page::Page;
use tabherd_flow::reading::place::Scope;
use tabherd_flow::reading::{Findings, Read};
use tabherd_flow::recorder::READ_ONLY_TOOLS;
use tabherd_flow::saved_flow::{Flow, Mode, Step};
use tabherd_flow::variables::Variables;
use tabherd_flow::verb::Verb;
use tabherd_flow::{Cause, Failure};
use tabherd_protocol::api::runs::{FlowStatus, NewRun, Status};
use tabherd_providers::blocking;
use tokio::time::Instant;

use super::calls::{Calls, FlowSession, page};
use super::consultation::Consultation;
use super::file::FlowFile;
use super::{change, effects, record_acting};
use crate::caller::Caller;
use crate::run::actor::RunContext;
use crate::run::machine::Ending;
use crate::run::{brief, schema};

/// Replies wait for a page to settle, so this is only for what comes later still.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a table without rows is waited for while its page has a request open, which may be a long poll.
const ROWS_TIMEOUT: Duration = Duration::from_secs(60);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// How much of the last page stands for the summary of a flow that has no result.
const MAX_QUOTED_BYTES: usize = 1500;

pub struct Replay<'a> {
    context: &'a RunContext,
    worker: &'a Caller,
    order: &'a NewRun,
    file: FlowFile<'a>,
    flow: Flow,
    session: FlowSession<'a>,
    variables: Variables,
    found: Findings,
    /// For each step that has been reached, the page before it, if that was read.
    pages: Vec<Option<Page>>,
    /// Whether `flow` is still fit to be saved.
    is_reusable: bool,
    /// The report says so sooner: from a model's first action until that has been judged.
    has_acted: bool,
    /// Keeps a draining node from moving the run, once it has acted.
    _stay: Option<Arc<dyn Any + Send + Sync>>,
}

/// What stops a step.
enum Trouble {
    /// Nothing was done, and the model may find a way.
    Changed(String),
    /// It was done, and the page is not the one that should follow.
    Astray(String),
    Fatal(String),
}

fn only_looks(exchange: &Exchange) -> bool {
    READ_ONLY_TOOLS.contains(&&*exchange.action.tool)
}

impl<'a> Replay<'a> {
    pub fn new(context: &'a RunContext, worker: &'a Caller, file: FlowFile<'a>, flow: Flow) -> Self {
        let (order, session) = (&context.run.terms.order, Calls::session(context, worker));
        let (variables, found, pages) =
            (brief::variables(order).unwrap_or_default(), Findings::default(), Vec::new());
        Self {
            context,
            worker,
            order,
            file,
            flow,
            session,
            variables,
            found,
            pages,
            is_reusable: true,
            has_acted: false,
            _stay: None,
        }
    }

    pub async fn run(mut self) -> Result<Ending, ToolError> {
        Ok(self.take_all().await.unwrap_or_else(|failure| Ending::failed(failure.message)))
    }

    async fn take_all(&mut self) -> Result<Ending, Failure> {
        self.worker.sent_forms().clear();
        let opened = self.flow.steps.iter().filter_map(Step::action).filter(|it| it.verb == Verb::Open);
        for url in opened.flat_map(|it| &it.words).chain(self.order.url.as_ref().or(self.flow.url.as_ref())) {
            brief::address(&self.variables, url)?;
        }
        let (mut astray, mut was_skipped) = (None, false);
        if let Some(url) = self.order.url.as_ref().or(self.flow.url.as_ref()) {
            let open =
                Step { command: Some(Command::Act(Action::plain(Verb::Open, url))), ..Step::default() };
            if let Err(Trouble::Changed(why) | Trouble::Astray(why) | Trouble::Fatal(why)) =
                self.take(&open).await
            {
                if self.has_action_from(0) || !self.is_at_an_error_page().await {
                    return Err(Failure::new(why));
                }
                astray = Some(why);
            }
        }
        while let Some(step) =
            self.flow.steps.get(self.pages.len()).filter(|it| it.command.is_some()).cloned()
        {
            let at = self.pages.len();
            self.session.caller.step = at as u32 + 1;
            self.session.caller.submits = self.flow.is_submitted(at);
            let missing = self.observe(at).await?;
            let is_a_key = step.action().is_some_and(|it| it.verb == Verb::Press && it.targets.is_empty());
            let taken = match missing {
                _ if std::mem::take(&mut was_skipped) && is_a_key => Ok(()),
                _ if step.mode == Mode::ByModel => {
                    Err(Trouble::Changed("It is a choice that the model makes.".into()))
                }
                Some(why) => Err(Trouble::Changed(why)),
                None => self.take(&step).await,
            };
            if self.session.caller.submits && matches!(taken, Ok(()) | Err(Trouble::Astray(_))) {
                self.pages.push(None);
            }
            let failure =
                |why| Failure::new(format!("The step {} failed. {why}", step.command.iter().format("")));
            match taken {
                Ok(()) => {}
                Err(Trouble::Changed(_)) if step.mode == Mode::Optional => was_skipped = true,
                Err(Trouble::Astray(why)) if !self.has_action_from(self.pages.len()) => astray = Some(why),
                Err(Trouble::Changed(why)) if !self.order.no_model => {
                    self.repair(at, &why).await.map_err(failure)?
                }
                Err(Trouble::Changed(why) | Trouble::Astray(why) | Trouble::Fatal(why)) => {
                    return Err(failure(why));
                }
            }
        }
        self.report(astray).await
    }

    fn has_action_from(&self, at: usize) -> bool {
        self.flow.steps[at..].iter().any(|step| step.action().is_some())
    }

    async fn is_at_an_error_page(&mut self) -> bool {
        self.session.location().await.is_ok_and(|here| here.status().is_some_and(|status| status >= 400))
    }

    async fn begin_to_act(&mut self) -> Result<(), ToolError> {
        if !self.has_acted {
            self.has_acted = true;
            self._stay = self.context.infra.node.delay_move(&self.worker.agent).await;
            record_acting(self.context).await?;
        }
        Ok(())
    }

    fn timeout(&self, step: &Step) -> Duration {
        if matches!(step.command, Some(Command::Expect(Check::Download { .. }))) {
            self.flow.timeout.unwrap_or(DOWNLOAD_TIMEOUT)
        } else if step.mode == Mode::Optional {
            Duration::ZERO
        } else {
            self.flow.timeout.unwrap_or(DEFAULT_TIMEOUT)
        }
    }

    async fn take(&mut self, step: &Step) -> Result<(), Trouble> {
        let (Some(mut command), verb) = (step.command.clone(), step.action().map(|it| it.verb)) else {
            return Ok(());
        };
        let url = match &mut command {
            Command::Act(Action { verb: Verb::Open, words, .. }) => words.first_mut(),
            Command::Request(HttpRequest { url, .. }) => Some(url),
            _ => None,
        };
        if let Some(url) = url {
            let (start, rest) =
                brief::address(&self.variables, url).map_err(|it| Trouble::Fatal(it.message))?;
            *url = format!("{start}{rest}");
        }
        self.session.options.timeout = self.timeout(step);
        let submits = self.session.caller.submits && verb == Some(Verb::Fill);
        // If no later step can be what the flow changes, it may be a field that saves itself.
        let may_write = matches!(verb, Some(Verb::Fill | Verb::Select))
            && effects::send_no_form(&self.flow.steps[self.pages.len()..]);
        let taking = async {
            if !self.flow.reads_only && (submits || may_write || !effects::can_repeat(&command)) {
                tabherd_flow::get_ready(&mut self.session, &command, &self.variables).await?;
                self.begin_to_act().await?;
            }
            tabherd_flow::run(&mut self.session, &command, &[], &mut self.variables).await
        };
        let Err(failure): Result<(), Failure> = taking.await else { return Ok(()) };
        let lacks_something =
            matches!(failure.cause, Cause::Refused(ErrorCode::InvalidArgument | ErrorCode::NotFound))
                && matches!(verb, Some(Verb::Select | Verb::Login | Verb::Dialog));
        let trouble = match verb {
            _ if failure.is_final() => Trouble::Fatal,
            None => Trouble::Astray,
            _ if failure.is_retryable() || lacks_something => Trouble::Changed,
            _ if failure.cause != Cause::Other || !self.is_at_an_error_page().await => Trouble::Fatal,
            Some(Verb::Open) if self.has_action_from(self.pages.len()) => Trouble::Changed,
            Some(_) => return Err(Trouble::Astray("The site answered with an error page.".to_owned())),
        };
        Err(trouble(failure.message))
    }

    /// Checks the page before step `at` and reads from it. Says what it lacks, if it is not the right one.
    async fn observe(&mut self, at: usize) -> Result<Option<String>, Failure> {
        let step = self.flow.steps[at].clone();
        let all_tied = self.flow.steps.iter().flat_map(|step| &step.reads).all(Read::is_tied);
        let is_last = step.command.is_none();
        if step.shows.is_empty() && step.reads.is_empty() && !is_last {
            // The model may need this page for a value that is not tied.
            let kept = if all_tied || at == 0 && self.flow.url.is_none() {
                None
            } else {
                page(&mut self.session, false).await.ok()
            };
            self.pages.push(kept);
            return Ok(None);
        }
        let (started, timeout) = (Instant::now(), self.timeout(&step));
        let mut is_loading = true;
        loop {
            let is_late = started.elapsed() >= timeout;
            let page = page(&mut self.session, step.reads.iter().any(Read::has_test_id)).await?;
            let (step, variables) = (step.clone(), self.variables.clone());
            let (page, missing, mut found) = blocking(move || {
                let (missing, found) = step.observe(&Scope::new(&page, &variables));
                (page, missing, found)
            })
            .await;
            let lacks_rows = found.doubt_empty_lists();
            let is_waiting = missing.is_some() || !found.has_all_tied(&self.flow.steps[at].reads);
            // The page is read once more after its last request has ended.
            let awaits_rows = lacks_rows && is_loading && started.elapsed() < ROWS_TIMEOUT;
            if is_late && awaits_rows {
                let outline = self.session.outline().await;
                is_loading = outline.is_ok_and(|it| !it.unanswered.is_empty() || !it.awaited.is_empty());
            }
            if !is_waiting || is_late && !awaits_rows || self.is_at_an_error_page().await {
                self.pages.push(Some(page));
                self.found.extend(found);
                return Ok(missing);
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
            self.session.forget_page();
        }
    }

    /// Takes over the file if another run has mended it meanwhile, from step `at` on.
    async fn adopt_mended(&mut self, at: usize) -> bool {
        let Ok(Some(newer)) = self.file.load().await else {
            self.is_reusable = false;
            return false;
        };
        let is_unchanged = newer == self.flow;
        let fits = !is_unchanged
            && self.is_reusable
            && newer.steps.len() > at
            && newer.steps[..at] == self.flow.steps[..at];
        self.is_reusable &= is_unchanged || fits;
        if fits {
            self.found.forget(&self.flow.steps[at].reads);
            self.pages.truncate(at);
            self.flow = newer;
        }
        fits
    }

    fn consultation(&self) -> Consultation<'_> {
        Consultation {
            context: self.context,
            worker: self.worker,
            flow: &self.flow,
            variables: &self.variables,
        }
    }

    fn note(&self, note: String) {
        change(self.context, |report| report.notes.push(excerpt(&self.context.scrub(&note), 600)));
    }

    /// Counts the run as having acted if the model did more than look.
    async fn judge(&mut self, exchanges: &[Exchange]) -> Result<(), ToolError> {
        // The session has not seen the model's calls, so it still has the address from before them.
        let from = self.session.url().await.ok();
        self.session.forget_page();
        if self.flow.reads_only
            && !exchanges.iter().all(only_looks)
            && !effects::only_read(&mut self.session, from.as_deref(), exchanges).await
        {
            self.flow.reads_only = false;
            self.begin_to_act().await?;
        }
        change(self.context, |report| report.acted = self.has_acted);
        Ok(())
    }

    /// Has the model redo step `at`, and puts what it did in that step's place.
    async fn repair(&mut self, at: usize, why: &str) -> Result<(), String> {
        let broken = self.flow.steps[at].clone();
        let is_a_choice = broken.mode == Mode::ByModel;
        let _turn = if is_a_choice { None } else { self.context.runs.flow_turns.wait(&self.file).await };
        if self.adopt_mended(at).await {
            return Ok(());
        }
        let (before, has_acted) = (page(&mut self.session, false).await.unwrap_or_default(), self.has_acted);
        let redoing = async {
            if !self.flow.reads_only {
                self.begin_to_act().await?;
            }
            let (ending, exchanges) = self.consultation().redo(at, why, &before, has_acted).await?;
            self.judge(&exchanges).await.map(|()| (ending, exchanges))
        };
        let (ending, exchanges) =
            redoing.await.map_err(|error: ToolError| format!("{why} {}", error.message))?;
        if ending.status != Status::Done {
            return Err(format!("{why} The model says: {}", ending.summary));
        }
        let tabs = self.session.tabs().await.map_err(|failure| failure.message)?;
        let lesson = Lesson::new(self.order, &self.variables, None, &ending.provenance);
        let repair = lesson.repair(&self.flow, at, before, Work { exchanges: &exchanges, tabs });
        let (old, new) = (broken.command.iter().join(""), repair.as_ref().ok().map(|it| it.to_string()));
        match repair {
            Ok(repair) if repair.is_reusable && self.is_reusable && !is_a_choice => {
                self.pages.resize(at + repair.steps.len(), None);
                self.flow.steps.splice(at..at + repair.replaced, repair.steps);
                self.note(format!("the model redid {old}, which is now {}", new.unwrap_or_default()));
                self.mend().await;
            }
            Err(doubt) if !self.flow.reads_only && !effects::can_repeat_all(&self.flow.steps[at + 1..]) => {
                return Err(format!(
                    "{why} The model may have taken later steps too ({doubt}), so they are left out. Check what took effect."
                ));
            }
            repair => {
                let replaced = repair.map_or(1, |repair| repair.replaced);
                self.flow.steps[at + 1..at + replaced].iter().for_each(|step| self.found.skip(&step.reads));
                self.pages.resize(at + replaced, None);
                self.note(format!("the model took the step {old}, for this run only"));
            }
        }
        Ok(())
    }

    async fn mend(&mut self) {
        match self.file.store(&self.flow).await {
            Ok(()) => change(self.context, |report| report.status = FlowStatus::Mended),
            Err(why) => {
                self.is_reusable = false;
                self.note(format!("the flow is left as it was: {why}"));
            }
        }
    }

    /// The result as it was read, or what is wrong with it.
    async fn result(&mut self, astray: Option<String>) -> Result<Result<Option<Value>, String>, Failure> {
        let at = self.flow.steps.len() - 1;
        self.pages.truncate(at);
        if self.session.caller.late_request().await? {
            self.session.forget_page();
        }
        if let Some(why) = astray.or(self.observe(at).await?) {
            return Ok(Err(why));
        }
        let mut found = self.found.clone();
        if let (Some(schema), Some(page)) = (&self.order.schema, &self.pages[at]) {
            found.miss_unread(schema, &Scope::new(page, &self.variables));
        }
        Ok(match (found.result(), &self.order.schema) {
            (Err(missing), _) => {
                let names = missing.iter().map(|it| if it.is_empty() { "the result" } else { it }).join(", ");
                Err(format!("The flow cannot read {names} from the page."))
            }
            (Ok(result), Some(schema)) => schema::fit(schema, result.unwrap_or_default()).await.map(Some),
            (Ok(result), None) => Ok(result),
        })
    }

    /// Ends the replay with what it has read, or else with what the model reads on the last page.
    async fn report(&mut self, astray: Option<String>) -> Result<Ending, Failure> {
        let at = self.flow.steps.len() - 1;
        let mut result = self.result(astray.clone()).await?;
        let may_mend = astray.is_none() && !self.order.no_model;
        let all_tied = self.flow.steps.iter().flat_map(|step| &step.reads).all(Read::is_tied);
        let mut _turn = None;
        if result.is_err() && may_mend {
            if all_tied {
                _turn = self.context.runs.flow_turns.wait(&self.file).await;
            }
            if self.adopt_mended(at).await {
                self.is_reusable &= self.flow.steps.len() == at + 1;
                self.flow.steps.drain(at..self.flow.steps.len() - 1);
                result = self.result(None).await?;
            }
        }
        let why = match result {
            Ok(result) if !self.flow.summary_by_model || self.order.no_model => {
                self.session.caller.late_request().await?;
                let quoted =
                    self.pages[at].as_ref().filter(|_| result.is_none()).map(|it| it.words(MAX_QUOTED_BYTES));
                let quoted = quoted.map(|words| format!(" The last page says:\n{words}")).unwrap_or_default();
                return Ok(Ending {
                    result,
                    ..Ending::new(Status::Done, format!("The flow was replayed.{quoted}"))
                });
            }
            Ok(_) => "The flow has no result to read.".to_owned(),
            Err(why) if self.order.no_model => return Err(Failure::new(why)),
            Err(why) => why,
        };
        self.note(format!("the model read the last page. {why}"));
        let asked = self.consultation().report(&self.pages[..at]).await;
        let (ending, exchanges) = asked.map_err(|error| Failure::new(format!("{why} {}", error.message)))?;
        let has_stayed = exchanges.iter().all(only_looks);
        self.judge(&exchanges).await?;
        if ending.status != Status::Done {
            return Err(Failure::new(ending.summary));
        }
        if may_mend && has_stayed && self.is_reusable && !self.flow.summary_by_model {
            self.mend_reads(ending.clone()).await?;
        }
        Ok(ending)
    }

    async fn mend_reads(&mut self, Ending { result, provenance, .. }: Ending) -> Result<(), Failure> {
        let mut pages = std::mem::take(&mut self.pages);
        pages.pop();
        pages.push(page(&mut self.session, true).await.ok());
        let (order, variables, flow) = (self.order.clone(), self.variables.clone(), self.flow.clone());
        let fits_schema = match (self.found.result(), &order.schema) {
            (Ok(read), Some(schema)) => schema::fit(schema, read.unwrap_or_default()).await.is_ok(),
            _ => true,
        };
        let mending = move || {
            Lesson::new(&order, &variables, result.as_ref(), &provenance).mend_reads(
                &flow,
                &pages,
                fits_schema,
            )
        };
        if let Some(mended) = blocking(mending).await.filter(|mended| *mended != self.flow) {
            self.flow = mended;
            self.mend().await;
        }
        Ok(())
    }
}
