use serde_json::json;
use tabherd_protocol::SnapshotNode;

use super::*;
use crate::variables::Variable;

fn page(snapshot: &str) -> Page {
    Page::new(SnapshotNode::parse_all(snapshot), "http://shop.test/", "Shop")
}

fn with_name(value: &str) -> Variables {
    let mut variables = Variables::default();
    variables.define("name", Variable::Given(value.to_owned()));
    variables
}

fn order() -> NewRun {
    NewRun {
        goal: "Look ${name} up".into(),
        url: Some("http://shop.test/${name}".into()),
        ..NewRun::default()
    }
}

/// The flow of a look-up of "Mug", as it is read back from its file.
fn taught(snapshot: &str, result: Value) -> Flow {
    taught_with(snapshot, result, json!({}))
}

/// As [`taught`], with what the model said of its values.
fn taught_with(snapshot: &str, result: Value, said: Value) -> Flow {
    let work = Work { exchanges: &[], tabs: Vec::new() };
    let flow = Lesson::new(&order(), &with_name("Mug"), Some(&result), &Provenance::of(&said))
        .flow(work, page(snapshot), "", true)
        .unwrap();
    assert_eq!(Flow::parse(&flow.render()).as_ref(), Ok(&flow), "{}", flow.render());
    assert_eq!(replayed(&flow, "Mug", snapshot).filter(|it| !is_same(it, &result)), None);
    flow
}

fn replayed(flow: &Flow, name: &str, snapshot: &str) -> Option<Value> {
    let (_, mut found) = flow.steps[0].observe(&Scope::new(&page(snapshot), &with_name(name)));
    found.doubt_empty_lists();
    found.result().ok().flatten()
}

fn assert_reads(flow: &Flow, cases: &[(&str, Option<Value>)]) {
    for (snapshot, expected) in cases {
        assert_eq!(&replayed(flow, "Tray", snapshot), expected, "{snapshot}\n{}", flow.render());
    }
}

#[test]
fn a_labelled_value_is_never_its_neighbour() {
    let table = |name: &str, rows: &str| {
        format!("- heading \"{name}\" [level=1]\n- table\n  - row: Weight | 300\n{rows}")
    };
    let flow = taught(&table("Mug", "  - row: Price | 300.00 EUR"), json!({"price": 300}));
    let related = "- heading \"Related\" [level=2]\n- table\n  - row: Price | 4.00 EUR";
    assert_reads(
        &flow,
        &[
            (
                &table("Tray", "  - row: Colour | Red\n  - row: Price | 1,204.50 EUR"),
                Some(json!({"price": 1204.5})),
            ),
            (&table("Tray", ""), None),
            (&table("Tray", related), None),
            (&table("Tray", "  - row: Price | 9.00 USD"), None),
            (&table("Tray XL", "  - row: Price | 9.00 EUR"), None),
        ],
    );
}

#[test]
fn values_that_were_equal_must_agree_until_the_model_tells_them_apart() {
    let sizes =
        |name: &str, a, b| format!("- heading \"{name}\" [level=1]\n- text: Breite: {a}\n- text: Höhe: {b}");
    let flow = taught(&sizes("Mug", 120, 120), json!({"height": 120}));
    assert_reads(
        &flow,
        &[(&sizes("Tray", 70, 70), Some(json!({"height": 70}))), (&sizes("Tray", 70, 15), None)],
    );
    let (result, pages) = (json!({"height": 150}), [Some(page(&sizes("Pot", 700, 150)))]);
    let mended = Lesson::new(&order(), &with_name("Pot"), Some(&result), &Provenance::default())
        .mend_reads(&flow, &pages, true)
        .unwrap();
    assert_reads(&mended, &[(&sizes("Tray", 70, 15), Some(json!({"height": 15})))]);
}

#[test]
fn a_cell_is_found_by_its_row_and_its_column() {
    let flow = taught(
        "- table\n  - row: Name | Kind | Stock\n  - row: Mug XL | Cup | 41\n  - row: Mug | Cup | 7",
        json!({"item": {"kind": "cup", "stock": 7}}),
    );
    assert_reads(
        &flow,
        &[
            (
                "- table\n  - row: Stock | Name | Kind\n  - row: 0 | Tray | Flat",
                Some(json!({"item": {"kind": "flat", "stock": 0}})),
            ),
            ("- table\n  - row: Name | Kind | Stock\n  - row: Tray XL | Flat | 3", None),
            ("- table\n  - row: Name | Kind | Stock\n  - row: Lid | Tray | 3", None),
        ],
    );
}

#[test]
fn what_the_model_chose_or_reworded_is_left_to_it() {
    let offers = "- heading \"Mug\" [level=1]\n- text: Due: 3 May 2026\n- table\n  - row: Seller | Price\n  - row: Acme | 14.50\n  - row: Bolt | 12.25";
    for result in [
        json!({"price": 12.25}),
        json!({"due": "2026-05-03"}),
        json!({"count": 2}),
        json!([{"seller": "Bolt"}]),
    ] {
        let flow = taught(offers, result);
        assert!(!flow.steps[0].reads[0].is_tied(), "{}", flow.render());
    }
}

#[test]
fn a_value_is_tied_only_if_it_was_copied() {
    let item = "- heading \"Mug\" [level=1]\n- text: Price: 14.50\n- text: Shipping: free";
    let offer = "- heading \"Mug\" [level=1]\n- listitem: Acme 14.50 EUR";
    for (snapshot, key, said, is_tied) in [
        (item, "due", json!({"copied": ["/other"]}), false),
        (item, "due", json!({"copied": ["due"]}), true),
        (item, "total", json!({"copied": [""]}), true),
        (item, "total_price", json!({}), false),
        (offer, "price", json!({}), false),
    ] {
        let flow = taught_with(snapshot, json!({key: 14.5}), said.clone());
        assert_eq!(flow.steps[0].reads[0].is_tied(), is_tied, "{said}\n{}", flow.render());
    }
}

#[test]
fn numbered_controls_do_not_excuse_a_pager() {
    let page = |name: &str, pager: &str| {
        let stars = "- button \"1\" [ref=e1]\n- button \"2\" [ref=e2]\n- button \"3\" [ref=e3]";
        format!(
            "- heading \"{name}\" [level=1]\n{stars}\n- table\n  - row: Seller | Price\n  - row: Acme | 14.50{pager}"
        )
    };
    let offers = json!([{"seller": "Acme", "price": 14.5}]);
    assert_reads(
        &taught(&page("Mug", ""), offers.clone()),
        &[
            (&page("Tray", ""), Some(offers)),
            (&page("Tray", "\n- link \"Next\" [ref=e4]"), None),
            (&page("Tray", "\n- text: 1\n- button \"2\" [ref=e4]"), None),
        ],
    );
}

#[test]
fn several_rows_are_a_doubt_where_there_was_one() {
    let table = |name: &str, rows: &str| {
        format!("- heading \"{name}\" [level=1]\n- table\n  - row: Seller | Price\n  - row: Acme | {rows}")
    };
    for key in ["price", "cost"] {
        let flow = taught(&table("Mug", "14.50"), json!({key: 14.5}));
        assert_reads(
            &flow,
            &[
                (&table("Tray", "3.25"), Some(json!({key: 3.25}))),
                (&table("Tray", "3.25\n  - row: Bolt | 2.75"), None),
            ],
        );
    }
}

#[test]
fn a_list_is_read_whole_or_not_at_all() {
    let table = |name: &str, rows: &str| {
        format!("- heading \"{name}\" [level=1]\n- table\n  - row: Seller | Price | New\n{rows}")
    };
    let offer = |seller: &str, price: f64, new: bool| json!({"seller": seller, "price": price, "new": new});
    let flow = taught(
        &table("Mug", "  - row: Acme | $14.50 | Yes\n  - row: Bolt | $12.25 | No"),
        json!([offer("Acme", 14.5, true), offer("Bolt", 12.25, false)]),
    );
    assert_reads(
        &flow,
        &[
            (&table("Tray", "  - row: Cask | $3.10 | No"), Some(json!([offer("Cask", 3.1, false)]))),
            (&table("Tray", ""), None),
            (&table("Tray", "  - row: No offers"), None),
            (&table("Tray", "- text: Loading…"), None),
            (&table("Tray", "  - row: Cask | $3.10 | No\n- text: 1\n- link \"2\" [ref=e1]"), None),
            (&table("Tray", "  - row: Cask | $3.10 | No\n- link \"Next ›\" [ref=e1]"), None),
        ],
    );
    let cards = |name: &str, cards: &str| format!("- heading \"{name}\" [level=1]\n{cards}");
    let flow = taught(
        &cards(
            "Mug",
            "- heading \"Acme\" [level=2]\n- text: 14 days\n- heading \"Bolt\" [level=2]\n- text: 3 days",
        ),
        json!([{"seller": "Acme", "days": 14}, {"seller": "Bolt", "days": 3}]),
    );
    let one = cards("Tray", "- heading \"Cask\" [level=2]\n- text: 9 days");
    assert_reads(&flow, &[(&one, Some(json!([{"seller": "Cask", "days": 9}])))]);
}

#[test]
fn a_missing_term_does_not_give_the_next_label() {
    let terms = |name: &str, lines: &[&str]| {
        format!("- heading \"{name}\" [level=1]\n- text: {}", lines.join("\n- text: "))
    };
    let flow = taught(
        &terms("Mug", &["Maker", "Acme", "Status", "In stock"]),
        json!({"maker": "Acme", "in_stock": true}),
    );
    assert_reads(
        &flow,
        &[
            (
                &terms("Tray", &["Maker", "Bolt", "Status", "In stock"]),
                Some(json!({"maker": "Bolt", "in_stock": true})),
            ),
            (&terms("Tray", &["Maker", "Status", "In stock"]), None),
            (&terms("Tray", &["Maker", "Bolt", "Status", "Not in stock"]), None),
        ],
    );
}

#[test]
fn a_heading_is_read_only_on_a_page_of_its_kind() {
    let flow = taught("- heading \"Blue cup\" [level=1]\n- button \"Buy\" [ref=e1]", json!("Blue cup"));
    assert_reads(
        &flow,
        &[
            ("- heading \"Oak board\" [level=1]\n- button \"Buy\" [ref=e1]", Some(json!("Oak board"))),
            ("- heading \"Hoppla\" [level=1]\n- text: Nichts da", None),
        ],
    );
}

#[test]
fn a_title_that_has_the_value_by_chance_is_no_landmark() {
    let ticket = |title: &str| format!("- heading \"{title}\" [level=1]\n- text: Owner: Ada");
    let flow = taught(&ticket("Mug is cracked"), json!({"title": "Mug is cracked", "owner": "Ada"}));
    assert_reads(&flow, &[(&ticket("Lid is lost"), Some(json!({"title": "Lid is lost", "owner": "Ada"})))]);
}

#[test]
fn a_mistake_in_a_file_has_its_line() {
    for (step, message) in [
        (r#"{ read = "price" }"#, "JSON Pointer"),
        (r#"{ read = "/a", lable = "A" }"#, "did you mean `label`"),
        (r#"{ read = "/a", text = "A" }"#, "<value> once"),
        (r#"{ clik = "A" }"#, "did you mean `click`"),
    ] {
        let error = Flow::parse(&format!("steps = [\n  {step},\n]")).unwrap_err();
        assert!(error.line == 2 && error.message.contains(message), "{error:?}");
    }
}
