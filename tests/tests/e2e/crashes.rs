//! What is never done twice, what is given up on, and what is left behind.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use tabherd_tests::{Chaos, Daemon, GRANTED, LOCAL, Process, Shop, Tester, eventually};

use crate::checkpoints::end_all;

#[tokio::test]
async fn a_page_that_answered_a_form_comes_back_by_get() {
    let ada = Tester::start().await;
    let shop = Shop::on(&ada.site);
    let page = shop.sign_in(&ada, "ada").await;
    ada.fill(&page.ref_of("Number"), "2").await.ok();
    ada.click(&page.ref_of("Place order")).await.shows("After order 2.");
    end_all(ada.daemon.renderers(), Signal::KILL).await;
    let page = ada.snapshot().await.shows("without sending its form again").shows("After order 2.");

    ada.fill(&page.ref_of("Number"), "4").await.ok();
    ada.click(&page.ref_of("Place order")).await.ok();
    ada.goto("<h1>Onward</h1>").await;
    for go in ["back", "reload"] {
        ada.call("browser_navigate", json!({"go": go})).await;
    }
    assert_eq!(shop.orders().into_values().collect::<Vec<_>>(), [1, 1]);
}

#[tokio::test]
async fn input_that_a_crash_follows_has_an_unknown_outcome_and_is_not_sent_again() {
    let ada = Tester::start().await;
    ada.site.hanging("/order");
    let page = ada.goto("<form method=post action=/order><button>Order</button></form>").await;
    let crash = async {
        ada.site.wait_for("/order").await;
        end_all(ada.daemon.browsers(), Signal::KILL).await;
    };
    let button = page.ref_of("Order");
    tokio::join!(ada.click(&button), crash).0.refused("outcome_unknown");
    assert_eq!(ada.snapshot().await.ok().header("url"), page.header("url"));
    assert_eq!(ada.site.hits("/order").len(), 1);
}

#[tokio::test]
async fn agents_come_back_to_smaller_browsers_so_that_a_second_crash_spares_some() {
    let (daemon, mut agents) = (Daemon::start().await, Vec::new());
    for number in 0..10 {
        let agent = daemon.agent(&format!("agent{number}"), LOCAL).await;
        agent.goto("<h1>Here</h1>").await;
        agents.push(agent);
    }
    let reopened_after_a_crash = async || {
        end_all(daemon.browsers()[..1].to_vec(), Signal::KILL).await;
        let mut reopened = 0;
        for agent in &agents {
            reopened += usize::from(agent.snapshot().await.shows("Here").text.contains("was reopened"));
        }
        reopened
    };
    assert_eq!(reopened_after_a_crash().await, 10);
    assert_eq!(daemon.browsers().len(), 2);
    assert!(matches!(reopened_after_a_crash().await, 2 | 8));
}

#[tokio::test]
async fn a_crash_withdraws_the_gate_of_its_page() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let pending = ada.click(&ada.goto("<button>Pay</button>").await.ref_of("Pay")).await;
    end_all(daemon.renderers(), Signal::KILL).await;
    ada.wait_for_gate(&pending).await.refused("denied");
}

#[tokio::test]
async fn a_page_that_crashes_each_time_is_given_up_on() {
    let ada = Tester::start().await;
    ada.goto("<h1>Fragile</h1><script src=/fuse></script>").await;
    let daemon = ada.daemon.pid();
    ada.site.route("/fuse", move |_| async move {
        let renderers = Process::below(daemon).into_iter().filter(Process::is_renderer);
        renderers.for_each(|renderer| _ = renderer.signal(Signal::KILL));
        std::future::pending::<()>().await;
    });
    end_all(ada.daemon.renderers(), Signal::KILL).await;
    for _ in 0..3 {
        ada.snapshot().await.refused("navigation_failed").shows("is not opened again");
    }
    assert_eq!(ada.site.hits("/fuse").len(), 4);
    ada.goto("<h1>Sturdy</h1>").await.shows("Sturdy");
}

#[tokio::test]
async fn a_hung_page_holds_up_nobody_else_and_is_given_up_on_if_it_hangs_again() {
    let ada = Tester::start().await;
    let bob = ada.daemon.agent("bob", LOCAL).await;
    let page = r#"<button onclick="localStorage.spin = 1; report('spinning'); for (;;);">Spin</button>
        <script>fetch('/spin').then(answer => { while (answer.ok); })</script>"#;
    let button = ada.goto(page).await.ref_of("Spin");
    let meanwhile = async {
        ada.site.expect(&["spinning"]).await;
        bob.goto("<h1>Served</h1>").await;
        ada.call("browser_tabs", json!({})).await.ok();
    };
    tokio::join!(ada.click(&button), meanwhile).0.refused("unresponsive");
    ada.site.route("/spin", async |_| "yes");
    ada.snapshot().await.refused("unresponsive");
    ada.snapshot().await.refused("navigation_failed").shows("is not opened again");
    ada.goto("<h1>Calm</h1>").await.shows("Calm");
    bob.snapshot().await.shows("Served").lacks("reopened");
}

#[tokio::test]
async fn a_hung_page_can_be_closed_and_its_renderer_ends() {
    let ada = Tester::start().await;
    let button =
        ada.goto(r#"<button onclick="report('spinning'); for (;;);">Spin</button>"#).await.ref_of("Spin");
    let renderers = ada.daemon.renderers();
    let close = async {
        ada.site.expect(&["spinning"]).await;
        ada.call("browser_close", json!({})).await.ok();
    };
    assert!(tokio::join!(ada.click(&button), close).0.is_error);
    eventually("the renderer ends", async || Process::left_of(&renderers).len() < renderers.len()).await;
}

#[tokio::test]
async fn no_exit_leaves_a_process_or_a_temporary_folder() {
    for signal in [Signal::TERM, Signal::INT, Signal::KILL] {
        let mut daemon = Daemon::start().await;
        daemon.agent("ada", LOCAL).await.goto("<h1>Open</h1>").await;
        let (processes, folder) = (daemon.processes(), daemon.temporary());
        let leftovers = || std::fs::read_dir(&folder).unwrap().count();
        assert!(!processes.is_empty() && leftovers() > 0);
        daemon.end_with(signal).await;
        eventually(&format!("{signal:?} leaves nothing"), async || {
            Process::left_of(&processes).is_empty() && leftovers() == 0
        })
        .await;
    }
}

#[tokio::test]
async fn a_browser_that_is_missing_or_does_not_start_is_explained() {
    let ada = Tester::start().await;
    let url = ada.site.page("<h1>At last</h1>");
    let settings = std::fs::read(ada.daemon.settings_file()).unwrap();
    let missing = ada.daemon.scratch().join("chrome");
    for (program, told) in
        [(missing.to_str().unwrap(), "Install Chromium"), ("/usr/bin/false", "/usr/bin/false")]
    {
        ada.daemon.cli(&["settings", "set", "browser.executable", program]).await;
        ada.navigate(&url).await.refused("unsupported").shows(told);
    }
    std::fs::write(ada.daemon.settings_file(), settings).unwrap();
    eventually("the browser is found", async || !ada.navigate(&url).await.is_error).await;
    assert_eq!(ada.daemon.tab_states().await, ["live"]);
}

#[tokio::test]
async fn orders_stay_right_through_random_kills() {
    let aftermath =
        Chaos { agents: 3, payers: 0, kills: 9, duration: Duration::from_secs(20), seed: 7 }.run().await;
    assert!(aftermath.faults.is_empty(), "{}", aftermath.faults.join("\n\n"));
    assert!(aftermath.acknowledged.len() >= 3 && !aftermath.recoveries.is_empty());
}

#[tokio::test]
async fn each_yes_sends_one_request_through_kills_take_overs_stops_and_parking() {
    let aftermath =
        Chaos { agents: 0, payers: 3, kills: 3, duration: Duration::from_secs(25), seed: 7 }.run().await;
    assert!(aftermath.faults.is_empty(), "{}", aftermath.faults.join("\n\n"));
    assert!(aftermath.payments.events.contains_key("payments that arrived"));
}
