//! A tab's state as a pure state machine: whether it has a page, and who is in control of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct TabState {
    lifecycle: Lifecycle,
    control: Control,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lifecycle {
    /// It has no page. The next call opens one from the checkpoint.
    Parked,
    Live,
    /// It is live, and a job that closes its page is queued or running.
    Parking,
    /// Its page is in another thread's tab, and it opens no other.
    Lent,
    Closed {
        by_agent: bool,
    },
}

/// `touched` says that a person has given input since the agent last had the tab.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Control {
    Agent,
    /// The agent's, with a gate open, so the page must stay as it is.
    AwaitingApproval,
    /// With a person until the hand-off's gate closes.
    HandedOff {
        touched: bool,
    },
    TakenOver {
        touched: bool,
    },
    /// Its thread is stopped. A tab that is also `taken_over` stays with the person afterwards.
    Stopped {
        touched: bool,
        taken_over: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Event {
    PageOpened,
    PageClosed,
    Park,
    /// Its page takes too much memory.
    Evict,
    ParkAbandoned,
    Lend,
    LoanEnded,
    Close {
        by_agent: bool,
    },
    GateOpened {
        hand_off: bool,
    },
    GateClosed,
    TakeOver,
    GiveBack,
    PersonActed,
    Stop,
    Resume,
}

/// What the owner of the state must do after an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// Drop the running call and all that are queued.
    Interrupt,
    /// Tell the agent that a person has had the tab.
    NoteReturn,
    /// Have the driver withdraw a gate that is no longer awaited, and store the checkpoint.
    Review,
    QueuePark,
    QueueEviction,
}

/// Who is in control of a tab.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Controller {
    #[default]
    Agent,
    Person,
    /// Nobody, since its thread is stopped.
    Stopped,
}

/// A tab's state as lists show it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TabStatus {
    Live,
    Parked,
    Human,
    Stopped,
}

impl TabState {
    pub fn new(taken_over: bool, stopped: bool) -> Self {
        let control = match (stopped, taken_over) {
            (true, _) => Control::Stopped { touched: false, taken_over },
            (false, true) => Control::TakenOver { touched: false },
            (false, false) => Control::Agent,
        };
        Self { lifecycle: Lifecycle::Parked, control }
    }

    pub fn apply(&mut self, event: Event) -> Vec<Effect> {
        let before = *self;
        (self.lifecycle, self.control) = (before.next_lifecycle(event), before.next_control(event));
        let starts_parking = before.lifecycle != Lifecycle::Parking && self.lifecycle == Lifecycle::Parking;
        let by_operator = matches!(event, Event::TakeOver | Event::GiveBack | Event::Stop | Event::Resume);
        let effects = [
            (Effect::Interrupt, matches!(event, Event::TakeOver | Event::Stop)),
            (Effect::NoteReturn, event == Event::GiveBack && before.is_with_person()),
            (Effect::Review, by_operator || event == Event::PageClosed && before.control != self.control),
            (Effect::QueuePark, starts_parking && event == Event::Park),
            (Effect::QueueEviction, starts_parking && event == Event::Evict),
        ];
        effects.into_iter().filter_map(|(effect, follows)| follows.then_some(effect)).collect()
    }

    fn next_lifecycle(self, event: Event) -> Lifecycle {
        use Lifecycle::{Closed, Lent, Live, Parked, Parking};
        match (self.lifecycle, event) {
            (closed @ Closed { .. }, _) => closed,
            (_, Event::Close { by_agent }) => Closed { by_agent },
            (Parked | Lent, Event::PageOpened) | (Parking, Event::ParkAbandoned) => Live,
            (Live | Parking, Event::PageClosed) | (Lent, Event::LoanEnded) => Parked,
            (Live, Event::Park) if self.may_park() => Parking,
            (Live, Event::Evict) => Parking,
            (Parked, Event::Lend) => Lent,
            (unchanged, _) => unchanged,
        }
    }

    fn next_control(self, event: Event) -> Control {
        use Control::{Agent, AwaitingApproval, HandedOff, Stopped, TakenOver};
        let touched = self.is_operated_by_person() || event == Event::PersonActed;
        match (self.control, event) {
            (Stopped { .. }, Event::TakeOver) => Stopped { touched, taken_over: true },
            (Stopped { .. }, Event::GiveBack) => Stopped { touched, taken_over: false },
            (Stopped { taken_over: true, .. }, Event::Resume) => TakenOver { touched },
            (Stopped { taken_over: false, .. }, Event::Resume) => Agent,
            (Stopped { taken_over, .. }, _) => Stopped { touched, taken_over },
            (_, Event::Stop) => Stopped { touched, taken_over: self.is_taken_over() },
            (_, Event::TakeOver) | (TakenOver { .. }, Event::PersonActed) => TakenOver { touched },
            (HandedOff { .. }, Event::PersonActed) => HandedOff { touched },
            (HandedOff { .. } | TakenOver { .. }, Event::GiveBack) => Agent,
            (AwaitingApproval | HandedOff { .. }, Event::GateClosed | Event::PageClosed) => Agent,
            (Agent, Event::GateOpened { hand_off: false }) => AwaitingApproval,
            (Agent, Event::GateOpened { hand_off: true }) => HandedOff { touched },
            (unchanged, _) => unchanged,
        }
    }

    pub fn lifecycle(self) -> Lifecycle {
        self.lifecycle
    }

    pub fn is_closed(self) -> bool {
        matches!(self.lifecycle, Lifecycle::Closed { .. })
    }

    pub fn has_page(self) -> bool {
        matches!(self.lifecycle, Lifecycle::Live | Lifecycle::Parking)
    }

    pub fn controller(self) -> Controller {
        match self.control {
            Control::Agent | Control::AwaitingApproval => Controller::Agent,
            Control::HandedOff { .. } | Control::TakenOver { .. } => Controller::Person,
            Control::Stopped { .. } => Controller::Stopped,
        }
    }

    pub fn status(self) -> TabStatus {
        match self.controller() {
            Controller::Stopped => TabStatus::Stopped,
            Controller::Person => TabStatus::Human,
            Controller::Agent if self.has_page() => TabStatus::Live,
            Controller::Agent => TabStatus::Parked,
        }
    }

    /// Unlike a hand-off, a take-over is stored and outlasts a restart.
    pub fn is_taken_over(self) -> bool {
        matches!(self.control, Control::TakenOver { .. } | Control::Stopped { taken_over: true, .. })
    }

    fn is_with_person(self) -> bool {
        self.is_taken_over() || self.controller() == Controller::Person
    }

    /// Whether a person has given input, which frees the page from the policy. Having the tab is not
    /// enough: an agent can bring that about with a hand-off.
    pub fn is_operated_by_person(self) -> bool {
        use Control::{HandedOff, Stopped, TakenOver};
        matches!(
            self.control,
            HandedOff { touched: true } | TakenOver { touched: true } | Stopped { touched: true, .. }
        )
    }

    pub fn may_park(self) -> bool {
        self.control != Control::AwaitingApproval && !self.is_with_person()
    }

    /// Whether a gate that was opened is still to be answered. A hand-off's lasts while a person has the tab.
    pub fn awaits_gate(self, hand_off: bool) -> bool {
        if hand_off {
            self.controller() == Controller::Person
        } else {
            self.control == Control::AwaitingApproval
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::Event::*;
    use super::*;

    const EVENTS: [Event; 17] = [
        PageOpened,
        PageClosed,
        Park,
        Evict,
        ParkAbandoned,
        Lend,
        LoanEnded,
        Close { by_agent: true },
        Close { by_agent: false },
        GateOpened { hand_off: true },
        GateOpened { hand_off: false },
        GateClosed,
        TakeOver,
        GiveBack,
        PersonActed,
        Stop,
        Resume,
    ];

    /// Every state that any order of events reaches, with each event, the state after it and its effects.
    fn transitions() -> Vec<(TabState, Event, TabState, Vec<Effect>)> {
        let starts = [(false, false), (false, true), (true, false), (true, true)];
        let mut unvisited = starts.map(|(taken_over, stopped)| TabState::new(taken_over, stopped)).to_vec();
        let (mut seen, mut all) = (unvisited.iter().copied().collect::<HashSet<_>>(), Vec::new());
        while let Some(before) = unvisited.pop() {
            for event in EVENTS {
                let mut after = before;
                let effects = after.apply(event);
                all.push((before, event, after, effects));
                unvisited.extend(seen.insert(after).then_some(after));
            }
        }
        assert_eq!(seen.len(), 6 * 10, "every lifecycle is reached with every control");
        all
    }

    fn after(events: &[Event]) -> TabState {
        let mut state = TabState::new(false, false);
        events.iter().for_each(|&event| drop(state.apply(event)));
        state
    }

    #[test]
    fn only_the_operator_ends_a_stop_or_a_take_over() {
        for (before, event, after, _) in transitions() {
            let is_stopped = |state: TabState| state.controller() == Controller::Stopped;
            assert_eq!(
                is_stopped(after),
                event == Stop || is_stopped(before) && event != Resume,
                "{before:?} {event:?}"
            );
            let stays = before.is_taken_over() && event != GiveBack;
            assert_eq!(after.is_taken_over(), event == TakeOver || stays, "{before:?} {event:?}");
        }
    }

    #[test]
    fn calls_are_cut_whenever_the_agent_loses_the_tab_but_for_its_own_hand_off() {
        for (before, event, after, effects) in transitions() {
            let is_lost = before.controller() == Controller::Agent && after.controller() != Controller::Agent;
            let is_cut = effects.contains(&Effect::Interrupt);
            assert!(!is_lost || is_cut || event == GateOpened { hand_off: true }, "{before:?} {event:?}");
            assert!(!is_cut || after.controller() != Controller::Agent, "{before:?} {event:?}");
        }
    }

    #[test]
    fn a_gate_that_is_overtaken_is_reviewed_and_never_awaited_again() {
        for (before, event, after, effects) in transitions() {
            for hand_off in [false, true] {
                if before.awaits_gate(hand_off) && !after.awaits_gate(hand_off) && event != GateClosed {
                    assert!(effects.contains(&Effect::Review), "{before:?} {event:?}");
                }
            }
            let begins = !before.awaits_gate(false) && after.awaits_gate(false);
            assert!(!begins || event == GateOpened { hand_off: false }, "{before:?} {event:?}");
        }
    }

    #[test]
    fn only_a_person_s_input_frees_the_page_and_only_until_the_agent_is_back() {
        for (before, event, after, _) in transitions() {
            let is_freed = before.is_operated_by_person() || event == PersonActed;
            let expected = is_freed && after.controller() != Controller::Agent;
            assert_eq!(after.is_operated_by_person(), expected, "{before:?} {event:?}");
        }
    }

    #[test]
    fn parking_is_queued_once_and_never_under_a_gate_or_a_person() {
        for (before, event, after, effects) in transitions() {
            let is_queued = effects.contains(&Effect::QueuePark) || effects.contains(&Effect::QueueEviction);
            let begins = before.lifecycle == Lifecycle::Live && after.lifecycle == Lifecycle::Parking;
            assert_eq!(is_queued, begins, "{before:?} {event:?}");
            let is_in_use = before.awaits_gate(false) || before.is_with_person();
            assert!(!is_in_use || !effects.contains(&Effect::QueuePark), "{before:?}");
        }
    }

    #[test]
    fn a_closed_tab_stays_closed_as_it_was() {
        for (before, event, after, _) in transitions().into_iter().filter(|(before, ..)| before.is_closed()) {
            assert_eq!(after.lifecycle, before.lifecycle, "{event:?}");
        }
    }

    #[test]
    fn events_that_race_end_in_the_state_that_is_safe() {
        let gate = GateOpened { hand_off: false };
        assert!(!after(&[PageOpened, gate, TakeOver, GiveBack]).awaits_gate(false));
        assert!(!after(&[PageOpened, Stop, gate, Resume]).awaits_gate(false));
        assert!(!after(&[PageOpened, Park, gate]).may_park());
        assert_eq!(after(&[PageOpened, Park, PageClosed, PageOpened]).lifecycle, Lifecycle::Live);
        assert_eq!(after(&[GateOpened { hand_off: true }, TakeOver, GateClosed]).status(), TabStatus::Human);
        assert_eq!(after(&[TakeOver, Stop, Resume]).status(), TabStatus::Human);
    }
}
