//! A run with a flow: replayed if the project has it, and otherwise worked out by the model and saved.

mod calls;
mod consultation;
mod effects;
mod file;
mod replay;

use tabherd_config::{ProjectName, ToolError, invalid};
use tabherd_flow::lesson::{Lesson, Work};
use tabherd_flow::saved_flow::Flow;
use tabherd_protocol::api::runs::{FlowReport, FlowStatus, NewRun, Status};

use self::calls::{Calls, FlowSession, page};
use self::file::FlowFile;
pub(super) use self::file::Turns;
use self::replay::Replay;
use super::actor::RunContext;
use super::agent_loop::AgentLoop;
use super::brief;
use super::machine::Ending;
use crate::caller::Caller;
use crate::infra::Infra;

/// Refuses a flow that cannot be used, and says how the run will begin.
pub(crate) async fn check(
    infra: &Infra,
    project: &ProjectName,
    order: &NewRun,
) -> Result<Option<FlowReport>, ToolError> {
    let Some(mut file) = FlowFile::of(infra, project, order)? else { return Ok(None) };
    let status = match file.load().await? {
        Some(_) => FlowStatus::Replayed,
        None if order.no_model => {
            return Err(invalid(format!("{} No model may work it out.", file.absence())));
        }
        None => FlowStatus::Learning,
    };
    let (name, acted) = (order.flow.clone().unwrap_or_default(), status == FlowStatus::Learning);
    Ok(Some(FlowReport { name, status, acted, notes: Vec::new() }))
}

/// Does a run's work: by its flow if it has one, and otherwise by `agent`.
pub(super) async fn drive(
    context: &RunContext,
    worker: &Caller,
    agent: &mut AgentLoop<'_>,
) -> Result<Ending, ToolError> {
    let order = &context.run.terms.order;
    let Some(mut file) = FlowFile::of(&context.infra, &worker.grants.project, order)? else {
        return agent.drive().await;
    };
    let report = context.run.view_with(|run| run.flow.clone());
    if report.is_some_and(|report| report.status.is_replay() && report.acted) {
        return Ok(Ending::failed(
            "The replay was interrupted after it had begun to act, and is not taken again. Check whether it took effect.",
        ));
    }
    let mut turn = None;
    if !agent.has_begun() {
        let mut saved = file.load().await?;
        if saved.is_none() {
            turn = context.runs.flow_turns.wait(&file).await;
            saved = file.load().await?;
        }
        match saved {
            Some(flow) => {
                drop(turn);
                change(context, |report| (report.status, report.acted) = (FlowStatus::Replayed, false));
                return Replay::new(context, worker, file, flow).run().await;
            }
            None if order.no_model => return Ok(Ending::failed(file.absence())),
            None => change(context, |report| (report.status, report.acted) = (FlowStatus::Learning, true)),
        }
        context.save().await?;
        agent.exchanges = Some(Vec::new());
    }
    let ending = agent.drive().await?;
    if !ending.status.is_at_a_limit() {
        let saved = learn(context, worker, agent, &ending, &mut file).await;
        change(context, |report| {
            report.status = if saved.is_ok() { FlowStatus::Saved } else { FlowStatus::NotSaved };
            report.notes.push(context.scrub(&saved.unwrap_or_else(|why| format!("not saved: {why}"))));
        });
    }
    drop(turn);
    Ok(ending)
}

/// Saves what `agent` did as the flow, and says where. The error says why it is not saved.
async fn learn(
    context: &RunContext,
    worker: &Caller,
    agent: &mut AgentLoop<'_>,
    ending: &Ending,
    file: &mut FlowFile<'_>,
) -> Result<String, String> {
    let exchanges = agent.exchanges.take().ok_or("the daemon was restarted during the run")?;
    let mut session: FlowSession = Calls::session(context, worker);
    let tabs = session.tabs().await.map_err(|failure| failure.message)?;
    let reads_only = tabs.len() == 1 && effects::only_read(&mut session, None, &exchanges).await;
    change(context, |report| report.acted = !reads_only);
    if ending.status != Status::Done {
        return Err("the run did not reach its goal".to_owned());
    }
    let last = page(&mut session, ending.result.is_some()).await.map_err(|failure| failure.message)?;
    let (order, ending) = (context.run.terms.order.clone(), ending.clone());
    let flow: Flow = tabherd_providers::blocking(move || {
        let variables = brief::variables(&order).unwrap_or_default();
        let lesson = Lesson::new(&order, &variables, ending.result.as_ref(), &ending.provenance);
        lesson.flow(Work { exchanges: &exchanges, tabs }, last, &ending.summary, reads_only)
    })
    .await?;
    file.load().await.map_err(|error| error.message)?;
    file.store(&flow).await.map(|()| format!("saved as {file}{}", flow.left_to_model()))
}

/// Stores that a replay may have changed something, before it does. A restart then repeats nothing.
pub(super) async fn record_acting(context: &RunContext) -> Result<(), ToolError> {
    if context.run.view_with(|run| run.flow.as_ref().is_some_and(|report| !report.acted)) {
        change(context, |report| report.acted = true);
        context.save().await?;
    }
    Ok(())
}

fn change(context: &RunContext, change: impl FnOnce(&mut FlowReport)) {
    context.change(|progress| progress.run.flow.as_mut().map(change).unwrap_or_default());
}
