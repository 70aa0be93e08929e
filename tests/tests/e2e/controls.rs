//! What the live element says before an input, and what a person then reads.

use serde_json::{Value, json};
use tabherd_tests::{Daemon, GRANTED};

/// Draws its line as xterm.js does, with a history, and reports each line that it runs.
const TERMINAL: &str = r#"<div class=xterm><textarea aria-label="Terminal input" style="opacity:0;width:9px"></textarea>
<div class=xterm-rows><div>$ ls</div><div id=row></div></div></div><script>
let line = '', last = 'rm -r old';
const draw = () => { row.innerHTML = '<span></span><span class=xterm-cursor> </span>'; row.firstChild.textContent = '$ ' + line };
onkeydown = e => {
  e.preventDefault();
  if (e.key == 'Enter' || e.ctrlKey && e.key == 'o') { report(line); line = '' }
  else if (e.ctrlKey) line = e.key == 'u' ? '' : line + '^' + e.key;
  else if (e.key == 'ArrowUp') line = last;
  else if (e.key.length == 1) line += e.key;
  draw();
};
draw()</script>"#;

fn summary(gate: &Value) -> &str {
    gate["summary"].as_str().unwrap()
}

#[tokio::test]
async fn a_terminal_asks_for_each_line_and_quotes_it() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let input = ada.goto(TERMINAL).await.ref_of("Terminal input");
    ada.fill(&input, "mistake").await.ok();
    ada.fill(&input, "touch a").await.ok();
    let pending = ada.press("Control+o").await;
    let gate = daemon.gate(&pending, "action").await;
    assert!(summary(&gate).starts_with("other:") && summary(&gate).ends_with("\"$ touch a\""), "{gate}");
    daemon.allow(&ada, pending, "action").await.ok();

    ada.press("ArrowUp").await.ok();
    let pending = ada.press("Enter").await;
    assert!(summary(&daemon.gate(&pending, "action").await).contains("\"$ rm -r old\""));
    daemon.deny(&ada, pending, "action").await;
    daemon.allow(&ada, ada.fill(&input, "date\n").await, "action").await.ok();
    daemon.site.expect(&["touch a", "date"]).await;

    let canvas = ada.goto(&TERMINAL.replace("class=xterm-rows", "hidden")).await.ref_of("Terminal input");
    let pending = ada.call("browser_fill", json!({"ref": canvas, "text": "reboot", "submit": true})).await;
    assert!(summary(&daemon.gate(&pending, "action").await).ends_with("after typing \"reboot\""));
}

#[tokio::test]
async fn a_paste_into_a_terminal_is_quoted_and_keeps_its_lines() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let copy = r#"<button onclick="navigator.clipboard.writeText('date\r\nls\n')">Copy</button>"#;
    let page = ada.goto(&format!("{copy}{TERMINAL}")).await;
    ada.click(&page.ref_of("Copy")).await.ok();
    let pending =
        ada.call("browser_press", json!({"ref": page.ref_of("Terminal input"), "key": "Control+v"})).await;
    assert!(summary(&daemon.gate(&pending, "action").await).contains("‹Enter›ls‹Enter›"));
    daemon.allow(&ada, pending, "action").await.ok();
    daemon.site.expect(&["date", "ls"]).await;
}

#[tokio::test]
async fn a_tooltip_or_a_ticking_time_voids_no_yes_but_another_record_does() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    for (number, (change, is_void)) in [
        ("t.textContent = '2 minutes ago'", false),
        ("b.dataset.originalTitle = b.title; b.title = ''", false),
        ("b.insertAdjacentHTML('beforeend', '<span role=tooltip>Delete</span>')", false),
        ("n.textContent = 'Invoice 13'", true),
        ("b.title = 'Delete all'", true),
    ]
    .into_iter()
    .enumerate()
    {
        let go = format!("/go{number}");
        let page = ada
            .goto(&format!(
                r#"<table><tr><td id=t>1 minute ago<td id=n>Invoice 12<td><button id=b title=Delete class=fa-trash></button></table>
                <script>(async () => {{
                  while (!(await (await fetch('{go}')).text()).includes('proceed')) await new Promise(go => setTimeout(go, 50));
                  {change}; fetch('{go}/done') }})()</script>"#
            ))
            .await;
        let pending = ada.click(&page.ref_of("Delete")).await;
        daemon.site.page_at(&go, "proceed");
        daemon.site.wait_for(&format!("{go}/done")).await;
        let reply = daemon.allow(&ada, pending, "action").await;
        assert_eq!(reply.code(), is_void.then_some("stale_ref"), "{change}: {}", reply.text);
    }
}

#[tokio::test]
async fn a_summary_gives_the_effect_and_the_changes_and_counts_the_rest() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let text = |price| {
        format!("{} The fee is {price} a month. {}", "Some words. ".repeat(60), "The end. ".repeat(60))
    };
    let page = ada
        .goto(&format!(
            r#"<form method=post action=/page><input aria-label=Title name=title value=Terms><input name=tag value=usual>
            <input type=hidden name=csrf value=s3cr3t><textarea aria-label=Body name=body>{}</textarea><button>Save</button></form>
            <ul><li class=label>bug<div><a href=#>Edit</a> | <a href=#>Delete</a></div>
            <li class=label>idea<div><a href=#>Edit</a> | <a href=#>Delete</a></div></ul>"#,
            text(9)
        ))
        .await;
    ada.fill(&page.ref_of("Title"), "Rules").await.ok();
    ada.fill(&page.ref_of("Body"), &text(90)).await.ok();
    let gate = daemon.gate(&ada.click(&page.ref_of("Save")).await, "action").await;
    let said = summary(&gate);
    assert!(said.starts_with(r#"edit: Title: "Terms" → "Rules", Body: "…"#), "{said}");
    assert!(said.contains("is 9 a") && said.contains("is 90 a") && said.len() < 400, "{said}");
    assert!(said.ends_with("with 2 untouched fields") && !gate.to_string().contains("s3cr3t"), "{gate}");
    assert_eq!(gate["changes"][1], json!({"name": "Body", "old": text(9), "new": text(90)}));
    assert_eq!(gate["values"][1], json!(["tag", "usual"]));

    let gate = daemon.gate(&ada.click(&page.refs_of("Delete")[1]).await, "action").await;
    assert!(summary(&gate).starts_with("delete, in the row \"idea"), "{gate}");
}

#[tokio::test]
async fn a_link_and_its_confirmation_page_ask_once() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    daemon.site.page_at("/invoice", "<p>Delete invoice 12?</p><form method=post><button>Yes</button></form>");
    let link = ada.goto("<a href='/invoice?id=12'>Delete</a>").await.ref_of("Delete");
    let page = daemon.allow(&ada, ada.click(&link).await, "action").await.ok();
    let page = ada.click(&page.ref_of("Yes")).await.ok();
    assert_eq!(daemon.site.hits("/invoice").len(), 2);
    let gate = daemon.gate(&ada.click(&page.ref_of("Yes")).await, "action").await;
    assert!(summary(&gate).starts_with("delete, under \"Delete invoice 12?\""), "{gate}");
}

#[tokio::test]
async fn a_saved_login_signs_in_under_one_ask_and_confirms_no_other_deed() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    daemon.save_login(&daemon.site.origin(), "correct horse", &[]).await;
    let form = |action, button| {
        format!(
            "<form method=post action={action}><input name=user><input type=password name=pass><button>{button}</button></form>"
        )
    };
    for (count, button) in [(1, "Sign in"), (2, "Go")] {
        ada.goto(&form("/session", button)).await.ok();
        daemon.allow(&ada, ada.call("browser_login", json!({"submit": true})).await, "login").await.ok();
        assert_eq!(daemon.site.hits("/session").len(), count);
    }
    ada.goto(&form("/goodbye", "Delete my data")).await.ok();
    let typed = daemon.allow(&ada, ada.call("browser_login", json!({"submit": true})).await, "login").await;
    daemon.deny(&ada, typed, "action").await;
    assert!(daemon.site.hits("/goodbye").is_empty());
}

#[tokio::test]
async fn a_code_known_by_its_label_or_its_boxes_needs_a_person_or_a_saved_login() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    daemon
        .save_login(&daemon.site.origin(), "correct horse\nJBSWY3DPEHPK3PXP", &["--totp", "--no-ask"])
        .await;
    let boxes = "<input name=d maxlength=1 inputmode=numeric oninput='nextElementSibling.focus()'>".repeat(6);
    for fields in ["<label>Verification code <input name=d></label>", &boxes] {
        let page =
            ada.goto(&format!("<form method=post action=/code>{fields}<button>Verify</button></form>")).await;
        ada.fill(&page.refs_of("textbox")[0], "481516").await.refused("needs_human");
        ada.call("browser_login", json!({"submit": true})).await.ok();
    }
    let digits = |body: &str| body.chars().filter(char::is_ascii_digit).count();
    assert_eq!(daemon.site.hits("/code").iter().map(|hit| digits(&hit.body)).collect::<Vec<_>>(), [6, 6]);
    let page = ada.goto("<label>Postal code <input name=code inputmode=numeric></label>").await;
    ada.fill(&page.ref_of("Postal"), "10115").await.ok();
}

#[tokio::test]
async fn several_files_are_uploaded_under_one_ask() {
    let (daemon, folder) = (Daemon::start().await, tempfile::tempdir().unwrap());
    let paths = ["a.txt", "b.txt"].map(|name| folder.path().join(name));
    paths.iter().for_each(|path| std::fs::write(path, "text").unwrap());
    let ada = daemon.agent("ada", &["--site", "local", "--folder", folder.path().to_str().unwrap()]).await;
    let page = ada
        .goto(
            r#"<input type=file aria-label=Many multiple><input type=file aria-label=One>
            <script>onchange = e => report([...e.target.files].map(file => file.name).join())</script>"#,
        )
        .await;
    let upload =
        async |name| ada.call("browser_upload", json!({"ref": page.ref_of(name), "paths": paths})).await;
    daemon.allow(&ada, upload("One").await, "upload").await.refused("invalid_argument");
    daemon.allow(&ada, upload("Many").await, "upload").await.ok();
    daemon.site.expect(&["a.txt,b.txt"]).await;
    ada.call("browser_upload", json!({"ref": page.ref_of("One")})).await.refused("invalid_argument");
}

#[tokio::test]
async fn a_summary_says_which_way_a_box_is_ticked_and_keeps_text_through_a_preview() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let form = |text| {
        format!(
            r#"<form method=post action=/page><textarea name=body aria-label=Body>{text}</textarea>
            <input type=submit id=post-submit value=Preview formaction=/preview><button>Save</button></form>
            <label><input type=checkbox onchange="fetch('/done', {{method: 'PUT', body: checked}})">Done</label>"#
        )
    };
    daemon.site.page_at("/preview", &form("Take the night train."));
    let page = ada.goto(&form("")).await;
    ada.fill(&page.ref_of("Body"), "Take the night train.").await.ok();
    let page = ada.click(&page.ref_of("Preview")).await.ok();
    let gate = daemon.gate(&ada.click(&page.ref_of("Save")).await, "action").await;
    assert!(summary(&gate).starts_with("edit: Body = \"Take the night train.\";"), "{gate}");
    for way in ["ticked", "unticked"] {
        let pending = ada.click(&page.ref_of("Done")).await;
        let gate = daemon.gate(&pending, "request").await;
        assert!(summary(&gate).starts_with(&format!("edit: Done: {way};")), "{gate}");
        daemon.allow(&ada, pending, "request").await.ok();
    }
}

#[tokio::test]
async fn a_button_is_known_by_its_icon_s_ligature() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada
        .goto("<button><i role=img aria-hidden=true style='font-family: Material Icons'>delete</i></button>")
        .await;
    let gate = daemon.gate(&ada.click(&page.ref_of("icon=delete")).await, "action").await;
    assert_eq!(gate["effect"], "delete");
}

#[tokio::test]
async fn a_summary_names_an_icon_and_what_was_moved_into_a_picker_s_list() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let html = "<form method=post><select multiple name=crew aria-label=Crew><option>Ada</select>
        <button type=button onclick=\"form.crew.add(new Option('Bo'))\">Choose</button>
        <button><i class='fa fa-check'></i></button></form>";
    let page = ada.goto(html).await;
    ada.click(&page.ref_of("Choose")).await.ok();
    let gate = daemon.gate(&ada.click(&page.ref_of("icon=check")).await, "action").await;
    assert!(summary(&gate).contains(r#"Crew: "Ada" → "Ada, Bo"; click button [icon=check]"#), "{gate}");
}

#[tokio::test]
async fn a_field_of_a_closed_dialog_voids_no_yes_but_one_on_show_does() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let html = |field| {
        format!(
            "<dialog><input id=zone></dialog><input id=amount aria-label=Amount><button>Delete selected</button><script>
            onload = () => onCue(() => report({field}.value = '{field}'))</script>"
        )
    };
    for (field, reports) in [("zone", &["zone"][..]), ("amount", &["zone", "amount"])] {
        let pending = ada.click(&ada.goto(&html(field)).await.ref_of("Delete")).await;
        daemon.site.cue();
        daemon.site.expect(reports).await;
        let reply = daemon.allow(&ada, pending, "action").await;
        if field == "zone" {
            reply.ok()
        } else {
            reply.refused("stale_ref")
        };
    }
}
