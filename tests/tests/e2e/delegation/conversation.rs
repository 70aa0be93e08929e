//! What a run's model is told and keeps, and a follow-up to a run that has ended.

use super::*;

#[tokio::test]
async fn the_model_has_the_date_its_budget_the_operator_s_words_and_its_notes() {
    let site = Site::start().await;
    let url = site.page(
        &(0..30).map(|n| format!("<p>Paragraph {n} is on the care of woollen socks")).collect::<String>(),
    );
    let model = Model::start(move |turn, last| {
        let note = last
            .text
            .contains("will soon be dropped")
            .then(|| ("note", json!({"text": format!("Fact {turn}")})));
        Move::Calls(
            note.into_iter().chain([("browser_navigate", json!({"url": format!("{url}?{turn}")}))]).collect(),
        )
    })
    .await;
    let daemon = model
        .daemon_with(&[("runs.instructions", "Give prices in euros."), ("models.default.context_kib", "1")])
        .await;
    let goal = json!({"goal": "Read", "max_steps": 4});
    delegated(&boss(&daemon, LOCAL).await, "browser_use", goal, "step_limit").await.shows("It noted: Fact 1");
    let (system, last) = (model.asked()[0]["messages"][0].to_string(), model.asked()[3].to_string());
    for told in ["Give prices in euros.", "Today is ", "with 4 steps"] {
        assert!(system.contains(told), "{system}");
    }
    assert!(
        last.contains("was dropped") && last.contains("Fact 1") && last.contains("the last step"),
        "{last}"
    );
}

#[tokio::test]
async fn a_follow_up_has_the_conversation_and_the_tabs_even_after_a_restart() {
    let site = Site::start().await;
    let url = site.page(
        "<button onclick='sessionStorage.cart = 3'>Add</button><h1></h1><script>
        document.querySelector('h1').textContent = 'Cart: ' + sessionStorage.cart</script>",
    );
    let model = Model::start(|turn, last| match turn {
        0 => Move::call("browser_click", json!({"ref": last.ref_of("Add")})),
        1 => Move::finish(&format!("Added in {}", last.header("tab"))),
        2 => Move::call("browser_snapshot", json!({})),
        3 => finish_with(json!([last.header("tab"), last.text.contains("Cart: 3")])),
        _ => Move::finish("Nothing more"),
    })
    .await;
    let mut daemon = model.daemon().await;
    let boss = boss(&daemon, LOCAL).await;
    let first = delegated(&boss, "browser_use", json!({"goal": "Add socks", "url": url}), "done")
        .await
        .shows("Added in t1");
    eventually("its tab closes", async || daemon.list("tabs").await.is_empty()).await;
    daemon.crash().await;
    daemon.serve().await;
    let boss = daemon.reach(boss.credential.as_ref().unwrap()).await;

    let question =
        json!({"goal": "How many?", "resume": first.header("task"), "schema": r#"{"type": "array"}"#});
    let second = delegated(&boss, "browser_use", question.clone(), "done").await.shows("[\"t1\",true]");
    assert_eq!([second.header("steps"), second.header("tokens")], ["2", "220"]);
    let asked = model.asked()[2].to_string();
    assert!(asked.contains("Add socks") && asked.contains("How many?"));
    boss.call("browser_use", question).await.refused("invalid_argument").shows("has had one");

    let further = |report: &Reply| json!({"goal": "More?", "resume": report.header("task")});
    let third = delegated(&boss, "browser_use", further(&second), "done").await;
    assert!(model.asked()[4]["messages"][1].to_string().contains("Add socks"));
    daemon.cli(&["agents", "sign-out", "boss"]).await;
    boss.call("browser_use", further(&third)).await.refused("invalid_argument");
}
