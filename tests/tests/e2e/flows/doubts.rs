//! What a replay must not take as read.

use tabherd_tests::eventually;
use tokio_util::sync::CancellationToken;

use super::*;

#[tokio::test]
async fn a_link_that_the_model_picked_is_left_to_it_whether_or_not_it_says_so() {
    let site = Site::start().await;
    site.page_at("/post", "<h1>Post</h1>");
    let model = Model::start(|turn, last| match turn {
        0 => {
            let link = last.ref_of("Spring sale");
            let said = last.text.contains("Say so").then(|| json!([link]));
            let finish = json!({"success": true, "summary": "Done", "chosen": said});
            Move::Calls(vec![("browser_click", json!({"ref": link})), ("finish", finish)])
        }
        _ => give_up(),
    })
    .await;
    let daemon = model.daemon().await;
    let bare = "<p><a href=/post>Spring sale</a><p><a href=/post>Winter news</a>";
    let dated =
        "<ul><li><a href=/post>Spring sale</a> in May<li><a href=/post>Winter news</a> in January</ul>";
    for (goal, html, is_a_choice) in [
        ("Go on", bare, false),
        ("Say so", bare, true),
        ("Go to the newest", bare, true),
        ("Go ahead", dated, true),
    ] {
        site.page_at("/", html);
        let taught = run(&daemon, &site, goal, "none", GRANTED).await;
        let replayed = run(&daemon, &site, goal, "none", &[GRANTED, &["--no-model"]].concat()).await;
        let is_left = replayed["summary"].as_str().unwrap().contains("It is a choice");
        assert_eq!(
            (is_left, replayed["status"] == "failed"),
            (is_a_choice, is_a_choice),
            "{taught} {replayed}"
        );
    }
    let finish = model.asked()[0]["tools"].as_array().unwrap().last().unwrap().clone();
    assert_eq!(
        finish["function"]["parameters"]["required"],
        json!(["success", "summary", "copied", "chosen"])
    );
}

#[tokio::test]
async fn a_table_without_rows_is_waited_for_and_never_taken_for_empty() {
    let (daemon, site, answer) = (Daemon::start().await, Site::start().await, CancellationToken::new());
    let held = answer.clone();
    site.route("/rows", move |_| {
        let held = held.clone();
        async move {
            held.cancelled().await;
            "<tr><td>Acme<td>4"
        }
    });
    let table = "<table><thead><tr><th>Seller<th>Days</thead><tbody id=rows></tbody></table>";
    let fill = "<script>fetch('/rows').then(it => it.text()).then(html => rows.innerHTML = html)</script>";
    site.page_at("/", &format!("{table}{fill}"));
    let list = "{ read = '', each = { role = 'row', column = 'Seller' }, fields = [{ read = '', column = 'Seller' }] }";
    write_flow(&daemon, "price", &format!("timeout = '1ms'\nsteps = [{list}]"));
    let flags = [GRANTED, &["--no-model"]].concat();
    let answering = async {
        let looks = async || daemon.cli(&["audit"]).await.matches("browser_inspect").count();
        eventually("it waits past its timeout", async || looks().await >= 2).await;
        answer.cancel();
    };
    let (slow, ()) = tokio::join!(run(&daemon, &site, LOOK_UP, "bolt", &flags), answering);
    assert_eq!(slow["result"], json!(["Acme"]), "{slow}");
    site.page_at("/", table);
    assert_eq!(run(&daemon, &site, LOOK_UP, "bolt", &flags).await["status"], "failed");
}

#[tokio::test]
async fn a_captured_value_leads_to_no_other_page() {
    let (daemon, site) = (Daemon::start().await, Site::start().await);
    site.page_at("/", "<p data-testid=id>..</p>");
    let steps = "{ capture = 'id', from = { test_id = 'id' } }, { open = '/parts/${id}/admin' }";
    write_flow(&daemon, "price", &format!("steps = [{steps}]"));
    let stopped = run(&daemon, &site, LOOK_UP, "bolt", LOCAL).await;
    assert!(stopped["summary"].as_str().unwrap().contains("would open another page"), "{stopped}");
    assert!(site.hits("/admin").is_empty());
}
