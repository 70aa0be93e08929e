//! The console's screens: a click does what was meant, and what they say is so.

use reqwest::Method;
use serde_json::{Value, json};
use tabherd_tests::{Agent, Api, Daemon, GRANTED, LOCAL, MIDDLE, Model, Move, Person, eventually};

/// `line` is a method and a path after `/api`.
async fn api(daemon: &Daemon, line: &str, body: Value) -> Value {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Api::of(daemon).request(method.parse::<Method>().unwrap(), path);
    request.json(&body).send().await.unwrap().error_for_status().unwrap().json().await.unwrap()
}

async fn get(daemon: &Daemon, path: &str) -> Value {
    api(daemon, &format!("GET {path}"), Value::Null).await
}

async fn ask_for_a_site(daemon: &Daemon, name: &str) -> Agent {
    let agent = daemon.agent(name, &[]).await;
    agent.navigate(&daemon.site.origin()).await.refused("approval_pending");
    agent
}

#[tokio::test]
async fn a_click_acts_once_and_not_on_what_has_just_taken_its_place() {
    let daemon = Daemon::start().await;
    let person = Person::at(&daemon).await;
    for title in ["Paint", "Sand"] {
        api(&daemon, "POST /projects/default/tasks", json!({"title": title})).await;
    }
    let task = async || get(&daemon, "/projects/default/tasks/k1").await;
    person.open("tasks/default/k1").await;
    person.click("button \"Edit\"").await;
    person.click("checkbox \"k2 Sand\"").await;
    person.finds_it_accessible().await;
    person.click("button \"Save\"").await;
    eventually("it is saved", async || task().await["depends_on"] == json!(["k2"])).await;
    person.sees("Blocked").await;

    // A second tap, which comes as soon as the first has had its effect.
    let tap_again = "new MutationObserver((_, observer) => {
        const next = [...document.querySelectorAll('button')].find(it => it.textContent === 'Delete');
        if (next) observer.disconnect(), setTimeout(() => (next.click(), window.tapped = true));
      }).observe(document.body, {subtree: true, childList: true, characterData: true})";
    person.evaluate(tap_again).await;
    person.click("button \"Archive\"").await;
    person.is_told("Archived k1").await;
    person.until("window.tapped").await;
    person.browser.snapshot().await.lacks("Delete for good");
    person.finds_it_accessible().await;
    person.click("button \"Undo").await;
    eventually("it is back", async || task().await["archived"] == false).await;

    person.click_times("Switch between light and dark", 2).await;
    person.evaluate("localStorage.getItem('tabherd.theme') ?? 'switched once'").await.shows("switched once");
}

#[tokio::test]
async fn sharing_stops_and_a_tab_closes_one_at_a_time() {
    let daemon = Daemon::start().await;
    let person = Person::at(&daemon).await;
    let origins = ["https://a.example", "https://b.example", "https://c.example"];
    api(&daemon, "POST /projects/default/sharing", json!({"origins": origins})).await;
    let shared = async || get(&daemon, "/projects").await[0]["sharing"]["origins"].clone();
    person.open("browser").await;
    person.sees("Stop sharing https://c").await;
    person
        .evaluate("[...document.querySelectorAll('.rows button')].slice(0, 2).forEach(it => it.click())")
        .await;
    person.is_told("Stopped sharing a.example").await;
    person.is_told("Stopped sharing b.example").await;
    assert_eq!(shared().await, json!([origins[2]]));
    person.click("button \"Undo: Stopped sharing a").await;
    eventually("it is shared again", async || shared().await == json!([origins[0], origins[2]])).await;

    let link = format!("<title>Desk</title><a href=/help target=_blank style='{MIDDLE}'>Help</a>");
    daemon.site.page_at("/help", "<title>Help</title>");
    let desk =
        api(&daemon, "POST /agents/project_default/sign-in", json!({"address": daemon.site.page(&link)}))
            .await;
    person.open(&format!("tabs/{}", desk.as_str().unwrap())).await;
    person.clicks_the_page().await;
    person.is_at("/help").await;
    person.click("button \"Close this tab\"").await;
    person.click("button \"Close\"").await;
    eventually("one tab is left", async || daemon.list("tabs").await.len() == 1).await;
    assert_eq!(daemon.list("tabs").await[0]["id"], desk);

    let ada = daemon.agent("ada", &[]).await;
    api(&daemon, "PATCH /projects/default/sharing", json!({"origin": daemon.site.origin(), "shared": true}))
        .await;
    ada.call("browser_open", json!({"url": daemon.site.page("<h1>Mine</h1>"), "shared_project": true}))
        .await
        .ok();
    person.open("wall").await;
    person.sees("Uses your shared sign-in").await.lacks("project_default");
}

#[tokio::test]
async fn a_read_is_found_in_the_log_and_forgotten_without_its_site() {
    let daemon = Daemon::start().await;
    let (ada, person) = tokio::join!(daemon.agent("Ada", &[]), Person::at(&daemon));
    let page = "<button onclick=\"fetch('/rpc', {method: 'POST', body: '{}'})\">Figures</button>";
    let page = daemon.allow(&ada, ada.navigate(&ada.site.page(page)).await, "site").await.ok();
    let pending = ada.click(&page.ref_of("Figures")).await.refused("approval_pending");
    daemon.cli(&["approvals", "allow", pending.header("approval"), "--reads-only"]).await;
    ada.wait_for_gate(&pending).await.ok();

    person.open("audit").await;
    person.fill("Agent", "aD").await;
    person.fill("Outcome", "Allowed").await;
    person.browser.press("Enter").await.ok();
    person.sees("button \"Clear\"").await;
    person.browser.call("browser_navigate", json!({"go": "reload"})).await.ok();
    person.sees("allowed as a read").await.shows("aD").lacks("browser_click");
    person.open("audit?text=Browser+Click+figures&from=2020-01-01T00:00").await;
    person.sees("browser_click").await.lacks("browser_navigate");
    person.open("audit?until=2020-01-01T00:00").await;
    person.sees("Nothing matches").await;

    person.open("sites").await;
    person.click("button \"Forget site").await;
    person.sees("The 1 request there").await;
    person.click("button \"Cancel\"").await;
    person.click("button \"Forget request POST").await;
    person.click("button \"Forget request\"").await;
    eventually("it is forgotten", async || get(&daemon, "/agents").await[0]["reads_only"] == json!([])).await;
    assert_eq!(get(&daemon, "/agents").await[0]["trusted_sites"], json!([ada.site.origin()]));
}

#[tokio::test]
async fn those_that_wait_come_first_and_each_keeps_its_note() {
    let daemon = Daemon::with_settings(&[("tokens.allow_workspace", "true")]).await;
    let person = Person::at(&daemon).await;
    let idle = daemon.agent("idle", &["--test-site", "local", "--can", "http"]).await;
    let _waiting = [ask_for_a_site(&daemon, "ada").await, ask_for_a_site(&daemon, "bob").await];
    for control in ["Stop idle", "Review ada", "Review bob"] {
        person.sees(control).await;
    }
    let wall = person.sees("2 waiting for you").await.text;
    assert!(wall.find("Stop bob").unwrap() < wall.find("Stop idle").unwrap(), "{wall}");
    person.click("button \"Stop idle\"").await;
    person.sees("Stopped").await;
    idle.call("http_send", json!({"url": daemon.site.origin()})).await.refused("human_control");

    person.click("link \"2 waiting for you\"").await;
    person.fill("Note to the agent", "Only the prices").await;
    person.click("button \"bob").await;
    person.sees("bob asks first").await.lacks("Only the prices");
    person.open("wall").await;
    person.click("link \"Review ada\"").await;
    person.sees("ada asks first").await.shows("Only the prices");
}

#[tokio::test]
async fn a_history_has_each_write_under_its_step_and_outlasts_its_thread() {
    let daemon = Daemon::start().await;
    let grants = [GRANTED, &["--allow", "edit"]].concat();
    let (ada, person) = tokio::join!(daemon.agent("ada", &grants), Person::at(&daemon));
    let page = ada
        .goto(
            "<input aria-label=Title><button onclick=\"fetch('/kept', {method: 'PUT'})\">Save</button>
             <button onclick=\"fetch('/gone', {method: 'DELETE'})\">Delete</button>",
        )
        .await;
    ada.fill(&page.ref_of("Title"), "quince").await.ok();
    ada.call("browser_find", json!({"text": "quince"})).await;
    ada.click(&page.ref_of("Save")).await.ok();
    daemon.allow(&ada, ada.click(&page.ref_of("Delete")).await, "action").await.ok();
    ada.call("browser_save", json!({"as": "markdown"})).await.ok();
    daemon.cli(&["token", "revoke", &ada.credential.as_ref().unwrap().id]).await;
    assert!(!daemon.cli(&["audit", "--json"]).await.contains("quince"));

    person.open("outputs").await;
    person.sees(".md").await.shows("ada");
    person.open("history").await;
    person.sees("1 by its token").await.shows("1 by your yes");
    person.click("link \"ada").await;
    person.sees("2 writes").await.lacks("Type into");
    let steps = "[...document.querySelectorAll('.timeline > li')].map(it => it.textContent).join(' | ')";
    let steps = person.evaluate(steps).await.text;
    let step = |name| steps.split(" | ").find(|step| step.contains(name)).unwrap();
    assert!(step("Save").contains("/kept") && step("Save").contains("by its token"), "{steps}");
    assert!(step("Delete").contains("/gone") && step("Delete").contains("allowed by you"), "{steps}");
    person.click("button \"Every step\"").await;
    person.sees("Type into textbox").await;
    person.finds_it_accessible().await;
    person.finds_it_legible().await;
}

#[tokio::test]
async fn a_run_says_why_it_waits_and_shows_its_goal_result_and_usage() {
    let model = Model::start(|turn, last| match turn {
        0 => Move::call("browser_click", json!({"ref": last.ref_of("Pay")})),
        _ => Move::call(
            "finish",
            json!({"success": true, "summary": "Paid", "result": [{"item": "Lamp", "price": 39}]}),
        ),
    })
    .await;
    let daemon = model.daemon().await;
    let grants = [GRANTED, &["--can", "browser,browser_use"]].concat();
    let (ada, person) = tokio::join!(daemon.agent("ada", &grants), Person::at(&daemon));
    let goal = "Buy the lamp. ".repeat(30) + "Keep the receipt.";
    let url = daemon.site.page("<button>Pay</button>");
    let order = json!({"goal": goal, "url": url, "schema": r#"{"type": "array"}"#, "wait_ms": 0});
    let run = format!("runs/{}", ada.call("browser_use", order).await.ok().header("task"));
    person.open(&run).await;
    person.sees("It waits for your answer").await;
    person.evaluate("document.querySelector('.report').textContent").await.shows("Keep the receipt.");
    person.finds_it_accessible().await;
    person.click("link \"Review r").await;
    person.click("button \"Allow").await;
    person.open(&run).await;
    person.sees("Download JSON").await.shows("price").shows("39").shows("200 input tokens");
    person.finds_it_accessible().await;
    person.finds_it_legible().await;
}

#[tokio::test]
async fn forms_offer_what_is_taken_and_refuse_in_a_person_s_words() {
    let daemon = Daemon::start().await;
    let person = Person::at(&daemon).await;
    let enter = async |label, text| {
        person.fill(label, text).await;
        person.browser.press("Enter").await.ok();
    };
    person.open("settings").await;
    enter("Screenshot quality", "high").await;
    person.sees("It is still 75").await.lacks("invalid type");
    enter("Keep the audit log", "2160h").await;
    person.sees("90d").await;
    person.click("button \"Restore defaults\"").await;
    person.click("button \"Restore\"").await;
    person.is_told("has its default").await;
    person.browser.snapshot().await.lacks("high").lacks("90d");

    person.open("tokens").await;
    person.click("button \"New token\"").await;
    let database = person.sees("Query databases").await.ref_of("Query databases");
    person.browser.click(&database).await.refused("disabled");
    person.fill("Agent", "ada").await;
    let times = person.sees("At most this often").await.ref_of("At most this often");
    person.browser.fill(&times, "3").await.ok();
    person.click("button \"Create token\"").await;
    person.sees("“At most this often” caps").await.lacks("--allow");
    person.fill("Sites", "a*b.example").await;
    person.click("button \"Create token\"").await;
    person.sees("is not a site pattern").await.lacks("deserialize").lacks("grants.sites").lacks("at line");
    person.open("runs/r9").await;
    person.sees("There is no run r9").await;
    person.open("runs/nine").await;
    person.sees("There is nothing at this address").await;
    let refusal = Api::of(&daemon).request(Method::DELETE, "/tabs/t9").send().await.unwrap();
    let both =
        json!({"error": "there is no tab t9; `tabherd tabs list` shows them", "plain": "there is no tab t9"});
    assert_eq!(refusal.json::<Value>().await.unwrap(), both);
}

#[tokio::test]
async fn a_login_is_edited_and_a_connection_and_a_secret_are_kept() {
    let daemon = Daemon::start().await;
    let (ada, person) = tokio::join!(daemon.agent("ada", LOCAL), Person::at(&daemon));
    daemon.save_login(&ada.site.origin(), "tulip-42x\nJBSWY3DPEHPK3PXP\n", &["--totp"]).await;
    person.open("logins").await;
    person.sees("With one-time codes").await;
    person.finds_it_legible().await;
    person.click("button \"Edit").await;
    person.fill("User name", "ada@work").await;
    person.click("checkbox \"Ask me").await;
    person.click("button \"Save login\"").await;
    person.sees("Does not ask").await.shows("With one-time codes").lacks("ada@mail");
    ada.goto("<input aria-label=User><input type=password aria-label=Key oninput=report(value)>").await;
    ada.call("browser_login", json!({"username": "ada@work"})).await.ok();
    ada.site.expect(&["tulip-42x"]).await;
    person.click("button \"Edit").await;
    person.click("checkbox \"Remove its seed").await;
    person.click("button \"Save login\"").await;
    person.sees("No one-time codes").await;

    person.open("secrets").await;
    person.click("button \"Add a secret\"").await;
    person.fill("Name", "key").await;
    person.fill("Value", "poppy-7788").await;
    for (site, answer) in [
        ("*.example.com", "No page can be at"),
        ("localhost:3000", "Say whether the site is http"),
        ("api.example.com", "https://api.example.com"),
    ] {
        person.fill("Site", site).await;
        person.click("button \"Save secret\"").await;
        person.sees(answer).await;
    }
    person.is_told("Saved key").await;
    person.sees("button \"Replace key").await.lacks("poppy-7788");
    assert_eq!(daemon.list("secrets").await[0]["origin"], "https://api.example.com");
    let add = ["logins", "add", "--site", "https://*.example.com", "--username", "ada", "--agent", "ada"];
    assert!(daemon.try_cli(&add, "tulip-42x").await.stderr.contains("No page can be at"));

    person.open("databases").await;
    person.click("button \"Add a connection\"").await;
    person.fill("Name", "shop").await;
    person.fill("Address", daemon.scratch().join("shop.db").to_str().unwrap()).await;
    person.click("checkbox \"Agents may ask to write\"").await;
    person.finds_it_accessible().await;
    person.click("button \"Test and save\"").await;
    person.sees("Read, and ask to write").await;
    person.finds_it_legible().await;
    person.click("button \"Remove shop\"").await;
    person.click("button \"Remove\"").await;
    person.sees("No connections").await;
}

#[tokio::test]
async fn a_flow_is_read_scheduled_and_deleted() {
    let model = Model::start(|_, _| Move::Fail(400)).await;
    let daemon = model.daemon().await;
    let (person, folder) = (Person::at(&daemon).await, daemon.home().join("projects/shop/flows"));
    let url = daemon.site.page("<button onclick=report('watered')>Water</button>");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(
        folder.join("water.toml"),
        format!("url = '{url}'\nsteps = [{{ click = 'button \"Water\"' }}]"),
    )
    .unwrap();
    std::fs::write(folder.join("typo.toml"), "\nstep = []").unwrap();
    assert_eq!(get(&daemon, "/projects").await[1]["name"], "shop");
    person.open("flows/shop").await;
    person.sees("Broken").await.shows("Line 2");
    person.finds_it_accessible().await;
    person.finds_it_legible().await;

    person.open("schedules").await;
    person.click("button \"New schedule\"").await;
    for (label, text) in [
        ("Name", "plants"),
        ("Agent", "ada"),
        ("Goal", "Water them"),
        ("Every", "6h"),
        ("Flow", "water"),
        ("Test sites", "local"),
        ("Project", "shop"),
    ] {
        person.fill(label, text).await;
    }
    person.finds_it_accessible().await;
    person.click("button \"Add schedule\"").await;
    person.click("button \"Run now").await;
    daemon.site.expect(&["watered"]).await;
    person.sees("Done").await;
    person.finds_it_legible().await;

    person.open("runs/r1").await;
    person.click("link \"water\"").await;
    person.sees("Its file").await.shows("Click button");
    person.finds_it_accessible().await;
    person.click("button \"Delete\"").await;
    person.click("button \"Delete flow\"").await;
    person.is_told("Deleted water").await;
    assert!(!folder.join("water.toml").exists() && folder.join("typo.toml").exists());
}
