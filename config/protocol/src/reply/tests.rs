use tabherd_config::{ErrorCode, ErrorDetail, GateId, Scrubber, TabId};

use super::*;

const TRUNCATED: &str = "\nnote: this reply was cut to fit its size limit";

fn everything(text: &str) -> Reply {
    let error = ErrorCode::ApprovalPending.because(text);
    let error = error.with(ErrorDetail::Approval(GateId(4))).with(ErrorDetail::Note(text.to_owned()));
    let reply = Reply::from(error).with([
        Header::Tab(TabId(1)),
        Header::Url(text.to_owned()),
        Header::Title(text.to_owned()),
        Header::Status(404),
        Header::Note(Note::FromPerson(text.to_owned())),
        Header::Dialog { kind: "prompt".to_owned(), message: text.to_owned(), suggestion: text.to_owned() },
        Header::Gone { lines: 2, refs: vec!["e1".to_owned(), "e2".to_owned()] },
    ]);
    let (kind, more) = (Some(ViewKind::Changes), Some("c2".to_owned()));
    Reply { footnotes: vec![text.into()], ..reply }.with_view(View {
        kind,
        text: format!("- {text}\n"),
        more,
    })
}

#[test]
fn a_reply_is_rendered_in_order_and_its_text_parses_back() {
    let text = "error[approval_pending]: x\napproval: g4\nnote: x\ntab: t1\nurl: x\ntitle: x\nstatus: 404\n\
                note: the person wrote: x\ndialog: prompt \"x\", suggesting \"x\"\ngone: 2 lines, with e1 e2\n\
                view: changes\n<page>\n- x\n</page>\nmore: c2\nnote: x";
    assert_eq!(everything("x").to_string(), text);
    let parsed = Reply::parse(text);
    assert_eq!((parsed.pending(), parsed.tab(), parsed.url()), (Some(GateId(4)), Some(TabId(1)), Some("x")));
    assert_eq!(parsed.view, everything("x").view);
    for text in [text, "", "Done.", "<page>\n</page>", "error[denied]: No.\nnote: a\n\nb", "error[new]: x"] {
        assert_eq!(Reply::parse(text).to_string(), text);
    }
}

#[test]
fn a_line_of_the_view_is_never_a_header() {
    let reply = Reply::parse("tab: t1\n<page>\nurl: x\napproval: g1\n</page>");
    assert_eq!(reply.headers, [Header::Tab(TabId(1))]);
}

#[test]
fn every_part_is_redacted() {
    let (scrubber, mut reply) = (Scrubber::default(), everything("hunter22"));
    scrubber.add(&"hunter22".into());
    reply.redact(&scrubber);
    assert_eq!(reply, everything("[secret]"));
}

#[test]
fn a_cut_view_keeps_its_closing_lines() {
    let view = View { kind: None, text: "- text: é\n".repeat(4000), more: Some("c2".to_owned()) };
    let mut reply = Reply::note(Note::LogsWaiting(3)).with_view(view);
    reply.truncate();
    let text = reply.to_string();
    assert!(text.len() <= Reply::MAX_BYTES && reply.notes().eq([&Note::LogsWaiting(3)]));
    assert!(text.ends_with(&format!("- text: é\n</page>\nmore: c2{TRUNCATED}")), "{text}");
}

#[test]
fn one_long_line_is_cut_between_characters() {
    let mut reply = Reply::from(ErrorCode::Busy.because("é".repeat(Reply::MAX_BYTES)));
    reply.truncate();
    let text = reply.to_string();
    assert!(text.len() <= Reply::MAX_BYTES && text.ends_with(&format!("é{TRUNCATED}")));
    assert_eq!(reply.code(), Some(ErrorCode::Busy));
}

#[test]
fn advice_is_in_the_text_and_a_typed_client_can_leave_it_out() {
    let sent = Reply::from(ErrorCode::StaleRef.because("e3 is gone.").advise("Take a snapshot."));
    assert_eq!(sent.to_string(), "error[stale_ref]: e3 is gone. Take a snapshot.");
    let received = crate::mcp::typed_reply(serde_json::json!({"result": {"structuredContent": sent}}));
    assert_eq!(received.unwrap().error.unwrap().fact(), "e3 is gone.");
}
