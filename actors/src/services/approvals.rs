//! The open gates of both kinds, as the operator lists and answers them. A call's gate is a Gate actor, and a
//! task's is part of its board's file. No gate is in both places, and their ids come from one sequence.

use tabherd_config::{ErrorCode, GateId, ToolError};
use tabherd_protocol::api::approvals::GateView;

use super::{Services, board};
use crate::gate::{self, Decider, Decision};
use crate::thread::ReachTab;

/// What waits for the operator: the gates of this node's calls, and those of every board.
#[derive(Default)]
pub struct Waiting {
    pub gates: Vec<GateView>,
    /// Why a board cannot be read. Its gates are then not listed.
    pub problems: Vec<String>,
}

pub async fn waiting(services: &Services) -> Waiting {
    let mut waiting = Waiting::default();
    for board in board::open_on_all_boards(services).await {
        match board {
            Ok((_, gates)) => waiting.gates.extend(gates),
            Err(error) => {
                waiting.problems.push(services.scrubber.scrub(error.fact().trim_end_matches('.')).into())
            }
        }
    }
    waiting.gates.extend(services.gates.list());
    waiting
}

/// Gives the operator's answer to a gate, and returns once that is stored.
pub async fn decide(services: &Services, id: GateId, decision: Decision) -> Result<(), ToolError> {
    // Its tab is no longer handed off, so the person has had to take it over, and the answer gives it back.
    if let Some((thread, tab)) = services.gates.parked_hand_off(id)
        && let Ok(Ok(tab)) = services.thread_actors.get(thread).send(ReachTab(tab)).await
    {
        tab.set_taken_over(false).await?;
    }
    let unknown = match gate::decide(&services.gates, id, decision.clone(), Decider::Operator).await {
        Err(unknown) if unknown.code == ErrorCode::NotFound => unknown,
        decided => return decided,
    };
    for (project, gates) in board::open_on_all_boards(services).await.into_iter().flatten() {
        if let Some(gate) = gates.iter().find(|gate| gate.id == id) {
            return board::decide(services.board(&project), gate, decision).await;
        }
    }
    Err(unknown)
}
