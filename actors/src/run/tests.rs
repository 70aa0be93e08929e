use serde_json::{Value, json};
use tabherd_config::{Capability, ErrorCode, GateId, Grants};
use tabherd_protocol::api::runs::{Narrowing, Status};
use tabherd_protocol::{Image, Reply};
use tabherd_providers::models::{Message, ToolCall, Turn};

use super::child_grants::{Parent, narrow};
use super::machine::{Ending, Event, Machine, Move};
use super::transcript::Transcript;

fn machine(max_steps: u32) -> Machine {
    Machine::new(Transcript::new("Buy socks".to_owned(), None, 3000), max_steps)
}

fn turn(calls: &[(&str, Value)]) -> Event {
    let call = |(tool, arguments): &(&str, Value)| ToolCall {
        id: "c".to_owned(),
        tool: (*tool).to_owned(),
        arguments: arguments.clone(),
    };
    Event::Answered(Turn::of("", calls.iter().map(call).collect()))
}

fn reply(text: &str) -> Event {
    Reply::parse(text).into()
}

fn page(lines: &str) -> Event {
    reply(&format!("url: https://a.example/\nview: page\n<page>\n{lines}\n</page>"))
}

fn results(machine: &Machine) -> Vec<String> {
    let text =
        |message| if let Message::Result { text, .. } = message { Some(text.to_owned()) } else { None };
    machine.transcript.messages("").into_iter().filter_map(text).collect()
}

fn status(machine: &Machine) -> Option<Status> {
    if let Move::End(ending) = machine.next() { Some(ending.status) } else { None }
}

#[test]
fn a_journal_that_ends_anywhere_repeats_no_call() {
    let mut machine = machine(5);
    assert_eq!(machine.next(), Move::Ask);
    machine.apply(turn(&[("browser_click", json!({"ref": "e1"}))]));
    assert!(matches!(machine.next(), Move::Call(_)));
    machine.apply(Event::Begun);
    assert!(matches!(machine.next(), Move::Decline(ErrorCode::OutcomeUnknown, _)));
    machine.apply(Event::Held(GateId(3)));
    assert_eq!(machine.next(), Move::Await(GateId(3)));
    machine.apply(reply("Paid"));
    assert_eq!(machine.next(), Move::Ask);
}

#[test]
fn calls_after_a_failed_one_are_not_made_and_finish_is_among_them() {
    let mut machine = machine(5);
    let finish = ("finish", json!({"success": "true", "summary": "Paid"}));
    machine.apply(turn(&[("browser_click", json!({})), finish.clone()]));
    machine.apply(Reply::from(ErrorCode::Obscured.because("Covered.")).into());
    assert!(matches!(machine.next(), Move::Decline(..)));
    machine.apply(reply(""));
    machine.apply(turn(&[finish]));
    assert_eq!(machine.next(), Move::End(Ending::new(Status::Done, "Paid")));
}

#[test]
fn the_last_step_runs_and_the_run_can_go_on() {
    let mut machine = machine(1);
    machine.apply(turn(&[("browser_snapshot", json!({}))]));
    assert_eq!(status(&machine), None);
    machine.apply(page("- link \"Socks\" [ref=e1]: 4.00"));
    let summary = "It ran out of steps.\nThe last page began:\n- link \"Socks\": 4.00";
    assert_eq!(machine.next(), Move::End(Ending::new(Status::StepLimit, summary)));
    machine.apply(Event::Continued { words: "Go on".to_owned(), steps: 2 });
    assert_eq!((machine.next(), machine.max_steps), (Move::Ask, 3));
}

#[test]
fn going_round_in_a_circle_is_pointed_out_and_then_ended() {
    let mut machine = machine(100);
    while status(&machine).is_none() {
        machine.apply(turn(&[("browser_navigate", json!({"url": machine.steps % 2}))]));
        machine.apply(page(&format!("- link \"Other\" [ref=e{}]", machine.steps)));
    }
    assert_eq!((status(&machine), machine.steps), (Some(Status::Failed), 8));
    assert!(results(&machine)[4].ends_with("try another way, or call finish"));
}

#[test]
fn a_new_picture_is_news_and_the_journal_remembers_that() {
    let (mut live, mut recalled) = (machine(100), machine(100));
    while status(&live).is_none() {
        let image = Some(Image { base64: live.steps.min(9).to_string(), mime: "image/jpeg".into() });
        for event in
            [turn(&[("browser_action", json!({}))]), Reply { image, ..Reply::text("Clicked") }.into()]
        {
            recalled.apply(serde_json::from_value(json!(event)).unwrap());
            live.apply(event);
        }
        assert_eq!((recalled.next(), results(&recalled)), (live.next(), results(&live)));
    }
    assert_eq!((status(&live), live.steps), (Some(Status::Failed), 16));
}

#[test]
fn old_views_go_in_batches_so_that_most_prompts_extend_the_last() {
    let (mut machine, mut before, mut rewrites) = (machine(100), Vec::new(), 0);
    for step in 0..20 {
        machine.apply(turn(&[("browser_navigate", json!({"url": step}))]));
        machine.apply(page(&"x".repeat(500)));
        let now = results(&machine);
        rewrites += usize::from(!now.starts_with(&before));
        assert!(now[step].contains("<page>") && now.iter().filter(|it| it.contains("<page>")).count() <= 5);
        before = now;
    }
    assert_eq!(rewrites, 3);
    assert_eq!(before[0], "url: https://a.example/\nnote: this older view of the page was dropped");
}

#[test]
fn a_ref_is_told_by_its_role_name_and_row() {
    let mut machine = machine(5);
    machine.apply(turn(&[("browser_snapshot", json!({}))]));
    machine.apply(page(
        "- row: Socks\n  - text: 4.00\n  - button \"Add\" [pressed] [ref=e12]\n- textbox [ref=e1]",
    ));
    let found =
        machine.transcript.elements(&json!({"steps": [{"ref": "e12"}, {"ref": "e1"}, {"ref": "e9"}]}));
    let found: Vec<_> = found.iter().map(|it| (&*it.role, &*it.name, it.within.as_deref())).collect();
    assert_eq!(found, [("button", "Add", Some("- row: Socks")), ("textbox", "", None)]);
}

#[test]
fn a_child_gets_no_more_than_its_parent_has() {
    let grants = Grants {
        can: [Capability::BrowserUse, Capability::Delegate].into(),
        sites: vec!["*.shop.example".parse().unwrap()],
        test_sites: vec!["local".parse().unwrap()],
        ..Grants::default()
    };
    let trusted = "https://bank.example".parse().unwrap();
    let parent = Parent { grants: &grants, fences: &[], trusted: vec![&trusted], may_delegate: false };
    let allows = |asked: Value| narrow(&parent, &serde_json::from_value(asked).unwrap()).is_ok();
    assert_eq!(narrow(&parent, &Narrowing::default()).unwrap().0.can, [Capability::Browser].into());
    for site in ["eu.shop.example", "*.eu.shop.example", "localhost:3000", "local", "bank.example"] {
        assert!(allows(json!({"sites": [site]})), "{site}");
    }
    for site in ["*", "*.example", "*.bank.example", "http://shop.example", "10.0.0.1", "other.example"] {
        assert!(!allows(json!({"sites": [site]})), "{site}");
    }
    for capability in ["database", "script", "delegate"] {
        assert!(!allows(json!({"can": [capability]})), "{capability}");
    }
}
