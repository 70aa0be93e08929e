use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tabherd_config::{ErrorCode, ThreadId};

use super::*;

fn worker(thread: u64) -> Worker {
    Worker { agent: "ada".parse().unwrap(), thread: ThreadId(thread) }
}

fn board(tasks: Value) -> Board {
    serde_json::from_value(json!({ "tasks": tasks })).unwrap()
}

/// As the daemon does it: a refusal leaves the board as it was.
fn update(board: &mut Board, thread: u64, id: &str, edit: Value) -> Result<(), ErrorCode> {
    let (mut changed, edit) = (board.clone(), serde_json::from_value(edit).unwrap());
    changed
        .update(&Author::Thread(worker(thread)), &id.parse().unwrap(), &edit)
        .map_err(|error| error.code)?;
    *board = changed;
    Ok(())
}

fn claims(board: &mut Board) -> Vec<String> {
    std::iter::from_fn(|| board.claim(&worker(1)).unwrap()).map(|id| id.to_string()).collect()
}

#[test]
fn the_oldest_ready_task_of_the_highest_priority_is_next() {
    let mut board = board(json!([
        {"title": "low", "priority": 3},
        {"title": "plain"},
        {"title": "high", "priority": 0},
        {"title": "plain too"},
        {"title": "shelved", "archived": true},
        {"title": "after shelved", "depends_on": ["shelved"]},
        {"title": "after what is gone", "depends_on": ["gone"]},
        {"id": "shelved", "title": "shelved", "archived": true},
        {"id": "over", "title": "over", "archived": true, "status": " dOne "},
        {"id": 7, "title": "after over", "depends_on": ["Over "], "priority": "1"},
    ]));
    assert_eq!(claims(&mut board), ["k3", "7", "k2", "k4", "k1"]);
}

#[test]
fn a_claim_is_released_by_its_holder_or_by_its_end() {
    let mut board = board(json!([{"title": "a"}]));
    assert_eq!(claims(&mut board), ["k1"]);
    assert_eq!(update(&mut board, 2, "k1", json!({"status": "open"})), Err(ErrorCode::NotAllowed));
    update(&mut board, 1, "k1", json!({"status": "open"})).unwrap();
    assert_eq!(claims(&mut board), ["k1"]);
    board.release(&[worker(2)].into());
    assert!(claims(&mut board).is_empty());
    board.release(&[worker(1)].into());
    assert_eq!(claims(&mut board), ["k1"]);
}

#[test]
fn a_yes_is_for_the_task_as_it_read_and_for_one_time() {
    let allowed = json!([{"title": "Deploy", "needs_approval": true, "approval": {"state": "allowed"}}]);
    for (edits, is_asking) in [
        (vec![json!({"priority": 0, "comment": "soon", "title": "Deploy", "needs_approval": true})], false),
        (vec![json!({"status": "done"}), json!({"description": "it went well"})], false),
        (vec![json!({"description": "and drop the database"})], true),
        (vec![json!({"status": "done"}), json!({"status": "open"})], true),
    ] {
        let mut board = board(allowed.clone());
        edits.iter().for_each(|edit| update(&mut board, 1, "k1", edit.clone()).unwrap());
        assert_eq!(board.tasks[0].is_asking(), is_asking, "{edits:?}");
    }
    let both = json!({"title": "Something else", "status": "done"});
    assert_eq!(update(&mut board(allowed), 1, "k1", both), Err(ErrorCode::NotAllowed));
}

#[test]
fn a_deleted_task_frees_what_waited_and_its_id_is_not_given_again() {
    let mut board =
        board(json!([{"id": "k1", "title": "a", "depends_on": ["k2"]}, {"id": "k2", "title": "b"}]));
    let id = "k2".parse().unwrap();
    assert!(board.clone().delete(&id).is_err());
    update(&mut board, 1, "k2", json!({"archived": true})).unwrap();
    board.delete(&id).unwrap();
    assert!(board.task(&id).is_err());
    let mut board: Board = serde_json::from_str(&serde_json::to_string(&board).unwrap()).unwrap();
    board.create(&Author::Operator, &Edit { title: Some("c".into()), ..Edit::default() }).unwrap();
    assert_eq!(claims(&mut board), ["k1", "k3"]);
}

#[test]
fn keys_of_a_person_s_own_are_kept_and_slips_are_refused_with_their_line() {
    let kept = serde_json::to_value(board(json!([{"title": "a", "owner": {"name": "Bo"}}]))).unwrap();
    assert_eq!(kept["tasks"][0]["owner"], json!({"name": "Bo"}));
    for (task, expected) in [
        (r#"{"title": "b", "needs_aproval": true}"#, "write `needs_approval`"),
        (r#"{"title": "b", "dependsOn": []}"#, "write `depends_on`"),
        (r#"{"title": "b", "priority": 4}"#, "a priority is"),
        (r#"{"title": "b", "status": "doing"}"#, "expected `open` or `done`"),
        (r#"{"title": "b", "requires_approval": true}"#, "write `needs_approval`"),
        (r#"{"title": "b", "done": true}"#, "write `status`"),
        (r#"{"title": "b", "id": "K1"}"#, "two tasks have the id K1"),
        (r#"{"title": "b", "id": "k1"}"#, "two tasks have the id k1"),
        (r#"{"id": "k2"}"#, "missing field `title`"),
    ] {
        let text = format!("{{\"tasks\": [\n{{\"id\": \"k1\", \"title\": \"a\"}},\n{task}]}}");
        let error = serde_json::from_str::<Board>(&text).unwrap_err();
        assert!(error.to_string().contains(expected) && error.line() == 3, "{error}");
    }
}

fn edits() -> impl Strategy<Value = Vec<(String, Value)>> {
    let edit = prop_oneof![
        prop::collection::vec("k[1-5]", 0..3).prop_map(|ids| json!({"depends_on": ids})),
        prop::collection::vec("k[1-5]", 0..2).prop_map(|ids| json!({"depends_on": ids, "status": "done"})),
        "open|done".prop_map(|status| json!({"status": status})),
        any::<bool>().prop_map(|on| json!({"needs_approval": on})),
        Just(json!({"archived": true})),
        Just(json!({"title": "other"})),
    ];
    prop::collection::vec(("k[1-5]", edit), 0..30)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_edits_make_a_cycle_or_get_past_a_gate(edits in edits()) {
        let mut board = board(json!([
            {"id": "k1", "title": "gated", "needs_approval": true},
            {"id": "k2", "title": "behind it", "depends_on": ["k1"]},
            {"id": "k3", "title": "further behind", "depends_on": ["k2"]},
            {"title": "free"},
            {"title": "free too"},
        ]));
        for (id, edit) in edits {
            let _refused = update(&mut board, 1, &id, edit);
            for task in board.tasks() {
                prop_assert!(board.reach(&task.depends_on, |_| true).iter().all(|other| other.id != task.id));
            }
            for task in board.tasks().take(3) {
                prop_assert!(matches!(board.state(task), State::NeedsApproval | State::Blocked));
            }
        }
    }
}
