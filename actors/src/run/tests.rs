use serde_json::{Value, json};
use tabherd_config::{Capability, ErrorCode, GateId, Grants};
use tabherd_protocol::api::runs::{Narrowing, NewRun, Status};
use tabherd_protocol::{Image, Reply};
use tabherd_providers::models::{Message, ToolCall, Turn};

use super::brief;
use super::child_grants::{Parent, narrow};
use super::journal::RunRecord;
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
fn the_last_step_can_only_report_and_the_run_can_go_on() {
    let mut machine = machine(2);
    machine.apply(turn(&[("browser_snapshot", json!({}))]));
    machine.apply(page("- link \"Socks\" [ref=e1]: 4.00"));
    assert!(machine.is_to_finish());
    machine.apply(turn(&[("finish", json!({"success": false, "summary": "Not yet"}))]));
    let summary = "It ran out of steps.\nIt reported: Not yet\nThe last page began:\n- link \"Socks\": 4.00";
    assert_eq!(machine.next(), Move::End(Ending::new(Status::StepLimit, summary)));
    machine.apply(Event::Continued { words: "Go on".to_owned(), steps: 1 });
    assert_eq!((machine.next(), machine.max_steps, results(&machine).len()), (Move::Ask, 3, 2));
    machine.apply(turn(&[
        ("browser_click", json!({})),
        ("finish", json!({"success": true, "summary": "Paid"})),
    ]));
    while let Move::Decline(code, why) = machine.next() {
        machine.apply(Reply::from(code.because(why)).into());
    }
    assert_eq!(status(&machine), Some(Status::StepLimit));
}

#[test]
fn a_record_and_a_journal_of_an_earlier_release_open() {
    let order = json!({"goal": "Echo ${HOME}", "url": null, "model": null, "max_steps": 24, "record": false, "unattended": true, "child": null});
    let terms = json!({"order": order, "root": "r1", "depth": 1, "is_program": false, "context_bytes": 9, "starts_on_a_page": false});
    let run = json!({
        "id": "r1", "agent": "ada", "owner": "th1", "thread": "th2", "parent": null, "goal": "Echo", "model": "default",
        "status": "done", "steps": 1, "max_steps": 24, "tokens": 110, "summary": "Did", "url": null, "sites": [],
        "screenshot": null, "recording": null, "can_continue": false, "started": 1,
    });
    let action =
        json!({"step": 1, "words": "Open", "error": null, "tool": "", "arguments": {}, "elements": []});
    let record = json!({"terms": terms, "progress": {"run": run, "actions": [action]}});
    let record: RunRecord = serde_json::from_value(record).unwrap();
    assert_eq!((&*brief::goal(&record.terms.order), record.progress.run.tokens), ("Echo ${HOME}", 110));
    let mut event = json!(turn(&[]));
    event["Answered"].as_object_mut().unwrap().remove("usage").unwrap();
    assert!(matches!(serde_json::from_value(event).unwrap(), Event::Answered(_)));
}

#[test]
fn variables_stay_text_in_an_address() {
    let vars = [("base", "https://a.example/x"), ("q", "a&b /#${base}")]
        .map(|(name, value)| (name.into(), value.into()));
    let order = NewRun {
        goal: "Find ${q}".into(),
        url: Some("${base}?q=${q}".into()),
        vars: vars.into(),
        ..NewRun::default()
    };
    assert_eq!(brief::goal(&order), "Find a&b /#${base}");
    assert_eq!(brief::url(&order).unwrap(), "https://a.example/x?q=a%26b%20%2F%23%24%7Bbase%7D");
}

#[test]
fn a_value_too_short_for_a_secret_garbles_no_result() {
    let vars = [("cookies", "note"), ("max_tokens", "203"), ("pin", "1"), ("cvv", "737")]
        .map(|(name, it)| (name.into(), it.into()));
    let secrets = tabherd_config::Scrubber::default();
    brief::add_secrets(&NewRun { vars: vars.into(), ..NewRun::default() }, &secrets);
    assert_eq!(secrets.scrub("note 2031: 737"), "note 2031: [secret]");
}

#[test]
fn dots_are_no_segment_of_an_address() {
    let order = NewRun { vars: [("id".to_owned(), "..".to_owned())].into(), ..NewRun::default() };
    let variables = brief::variables(&order).unwrap();
    assert!(brief::address(&variables, "https://a.example/x/${id}/edit").is_err());
    assert!(brief::address(&variables, "../x/a${id}?q=/${id}").is_ok());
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
        if !now.starts_with(&before) {
            assert!(before.iter().any(|it| it.contains("will soon be dropped") && it.contains("<page>")));
            rewrites += 1;
        }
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
