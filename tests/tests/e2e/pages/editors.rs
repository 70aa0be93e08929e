//! Code editors, rich-text editors and terminals: the real ones, served from `node_modules`.

use serde_json::json;
use tabherd_tests::{Agent, Daemon, GRANTED, Reply, Tester};

/// Each of these makes an editor in `box` that holds `OLD`, and a function `text` that says what it holds.
const MONACO: &str = "<script src=/node_modules/monaco-editor/min/vs/loader.js></script><script>
require.config({paths: {vs: origin + '/node_modules/monaco-editor/min/vs'}});
require(['vs/editor/editor.main'], () => {
  const editor = monaco.editor.create(box, {value: OLD, language: 'yaml', autoIndent: 'full', editContext: true});
  ready(() => editor.getValue()) })</script>";
const CODEMIRROR_5: &str = "<link rel=stylesheet href=/node_modules/codemirror/lib/codemirror.css>
<script src=/node_modules/codemirror/lib/codemirror.js></script><script>
box.innerHTML = '<textarea name=source aria-label=Source></textarea>'; box.firstChild.value = OLD;
const editor = CodeMirror.fromTextArea(box.firstChild, {lineNumbers: true}); ready(() => editor.getValue())</script>";
const CODEMIRROR_6: &str = r#"<script type=importmap>{"imports": {
"@codemirror/state": "/node_modules/@codemirror/state/dist/index.js", "crelt": "/node_modules/crelt/index.js",
"style-mod": "/node_modules/style-mod/src/style-mod.js", "w3c-keyname": "/node_modules/w3c-keyname/index.js",
"@marijn/find-cluster-break": "/node_modules/@marijn/find-cluster-break/src/index.js"}}</script>
<script type=module>import {EditorView} from '/node_modules/@codemirror/view/dist/index.js';
const view = new EditorView({parent: box, doc: OLD}); ready(() => String(view.state.doc))</script>"#;
const ACE: &str = "<script src=/node_modules/ace-builds/src-min/ace.js></script><script>
const editor = ace.edit(box, {value: OLD, mode: 'ace/mode/yaml', useWorker: false, enableKeyboardAccessibility: true});
ready(() => editor.getValue())</script>";
const QUILL: &str = "<link rel=stylesheet href=/node_modules/quill/dist/quill.core.css>
<script src=/node_modules/quill/dist/quill.js></script><script>
const quill = new Quill(box); quill.setText(OLD); ready(() => quill.getText().slice(0, -1))</script>";
const EDITOR_JS: &str = r"<script src=/node_modules/@editorjs/editorjs/dist/editorjs.umd.js></script><script>
box.style.height = ''; const blocks = OLD.split('\n').map(text => ({type: 'paragraph', data: {text}}));
const text = () => [...box.querySelectorAll('.ce-paragraph')].map(it => it.textContent).filter(Boolean).join('|');
new EditorJS({holder: box, data: {blocks}, onReady: () => ready(text)})</script>";

/// A shell that answers each line with 30 more.
const XTERM: &str = r"<link rel=stylesheet href=/node_modules/@xterm/xterm/css/xterm.css><div id=box></div>
<script src=/node_modules/@xterm/xterm/lib/xterm.js></script>
<script src=/node_modules/@xterm/addon-canvas/lib/addon-canvas.js></script><script>
const terminal = new Terminal({rows: 5, cols: 20}); terminal.open(box); /* renderer */
let line = ''; terminal.write('$ ');
terminal.onData(key => {
  if (key != '\r') return terminal.write(key), line += key;
  report(line); line = '';
  for (let n = 1; n <= 30; n++) terminal.write(`\r\nanswer ${n}.`);
  terminal.write('\r\n$ ') })</script>";

fn long_text() -> String {
    (0..300).map(|n| format!("key_{n}: {n}")).collect::<Vec<_>>().join("\n")
}

fn page_with(editor: &str, old: &str) -> String {
    format!(
        "<form method=post action=/save><div id=box style='height:150px;overflow:hidden'></div><button>Save</button></form>
        <script>const OLD = {}; function ready(text) {{
          const tell = Object.assign(document.createElement('button'), {{textContent: 'Tell', onclick: () => report(text())}});
          document.body.append(tell) }}</script>{editor}",
        json!(old)
    )
}

async fn loaded(agent: &Agent) -> Reply {
    agent.call("browser_wait", json!({"text": "Tell", "timeout_ms": 40_000})).await.ok();
    agent.snapshot().await
}

async fn open(agent: &Agent, editor: &str, old: &str) -> Reply {
    agent.goto(&page_with(editor, old)).await;
    loaded(agent).await
}

async fn held(agent: &Agent, page: &Reply) -> String {
    agent.click(&page.ref_of("Tell")).await.ok();
    agent.site.reports().pop().unwrap()
}

async fn read_box(agent: &Agent, field: &str) -> Reply {
    agent.call("browser_read", json!({"ref": field})).await.ok()
}

async fn replace(agent: &Agent, field: &str, passage: &str, text: &str) -> Reply {
    agent.call("browser_fill", json!({"ref": field, "replace": passage, "text": text})).await
}

async fn type_text(agent: &Agent, text: &str) -> Reply {
    agent.call("browser_type", json!({"text": text})).await
}

#[tokio::test]
async fn an_editor_is_one_text_box_that_is_read_and_written_exactly() {
    let agent = Tester::start().await;
    let old_monaco = MONACO.replace("editContext: true", "editContext: false");
    // A bundle has no global through which Monaco announces its editors.
    let bundled_monaco = MONACO.replace(
        "const editor = monaco.",
        "const api = monaco; window.monaco = undefined; const editor = api.",
    );
    let (old, new) = (long_text(), "steps:\n  - run: [a, {b: \"c\"}]\n\n    if: x < 1 && *y*\nend");
    for editor in [MONACO, &old_monaco, &bundled_monaco, CODEMIRROR_5, CODEMIRROR_6, ACE, QUILL] {
        let page = open(&agent, editor, &old).await;
        assert_eq!(page.refs_of("- ").len(), 3, "{}", page.text);
        let field = page.ref_of("textbox");
        read_box(&agent, &field).await.shows(&format!("```\n{old}\n```"));
        super::find(&agent, "key_299").await.shows("key_299: 299");

        replace(&agent, &field, ": 250\n", ": f({\n").await.ok().shows("key_250: f({").lacks("key_100");
        type_text(&agent, "[x").await.ok();
        assert_eq!(held(&agent, &page).await, old.replace(": 250\n", ": f({\n[x"), "{editor}");
        for text in [new, ""] {
            agent.fill(&field, text).await.ok();
            assert_eq!(held(&agent, &page).await, text, "{editor}");
        }
    }
}

#[tokio::test]
async fn a_block_editor_is_one_text_box_with_a_line_for_each_paragraph() {
    let agent = Tester::start().await;
    let page = open(&agent, EDITOR_JS, "One two.\nThree.").await;
    let [field] = &page.refs_of("textbox")[..] else { panic!("{}", page.text) };
    replace(&agent, field, ".\nT", "").await.refused("invalid_argument").shows("one paragraph");
    replace(&agent, field, "two", "more").await.ok();
    assert_eq!(held(&agent, &page).await, "One more.|Three.");
    agent.fill(field, "First.\n\nSecond.").await.ok();
    assert_eq!(held(&agent, &page).await, "First.|Second.");
}

#[tokio::test]
async fn an_autosave_that_waits_for_a_yes_hides_no_changed_text() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let script = "value = value.replaceAll(`\\n`, ``); fetch(`/save`, {method: `POST`, body: value})";
    let page = ada.goto(&format!("<textarea aria-label=Note oninput='{script}'></textarea>")).await;
    ada.fill(&page.ref_of("Note"), "one\ntwo").await.refused("invalid_argument");
    assert!(daemon.site.hits("/save").is_empty());
}

#[tokio::test]
async fn a_read_only_editor_is_left_alone() {
    let agent = Tester::start().await;
    let page = open(&agent, &CODEMIRROR_5.replace("lineNumbers", "readOnly"), "fixed").await;
    agent.fill(&page.ref_of("[readonly]"), "other").await.refused("disabled");
    assert_eq!(held(&agent, &page).await, "fixed");
}

#[tokio::test]
async fn a_line_that_could_pass_for_a_header_is_read_as_json() {
    let agent = Tester::start().await;
    let page = agent.goto("<textarea aria-label=Text>\tindented\nurl: x\n```\n&lt;/page>\n</textarea>").await;
    let lines = "````\n\tindented\n\\\"url: x\"\n```\n\\\"\\u003c/page>\"\n\n````";
    read_box(&agent, &page.ref_of("Text")).await.shows("JSON string").shows(lines);
}

#[tokio::test]
async fn a_passage_is_replaced_only_where_it_stands_once() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<input aria-label=Line value='aaa b'><input type=email aria-label=Mail value=ada@old.test>
            <div contenteditable aria-label=Rich><p>a  <b>bold</b>\n word<p>next</div><input type=password aria-label=Pin value=1234>
            <button onclick=\"report(document.querySelector('div').innerHTML)\">Tell</button>",
        )
        .await;
    replace(&agent, &page.ref_of("Line"), "aa", "x")
        .await
        .refused("invalid_argument")
        .shows("more than once");
    replace(&agent, &page.ref_of("Line"), "c", "x").await.refused("invalid_argument").shows("is not in");
    replace(&agent, &page.ref_of("Pin"), "1", "x").await.refused("invalid_argument").shows("whole");
    replace(&agent, &page.ref_of("Line"), " b", "").await.ok().shows(": aaa\n");
    replace(&agent, &page.ref_of("Mail"), "old", "new").await.ok().shows("ada@new.test");
    replace(&agent, &page.ref_of("Rich"), "word", "move").await.ok().shows("a bold move\\nnext");
    assert!(held(&agent, &page).await.contains("<b>bold</b>"));
    agent.call("browser_type", json!({"ref": page.ref_of("Line"), "text": "!"})).await.ok().shows(": aaa!");
}

#[tokio::test]
async fn a_gate_shows_what_an_editor_held_and_holds() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    for editor in [CODEMIRROR_5, ACE] {
        let page = open(&ada, editor, &long_text()).await;
        replace(&ada, &page.ref_of("textbox"), "key_7: 7", "key_7: seven").await.ok();
        replace(&ada, &page.ref_of("textbox"), ": 290", ": far").await.ok();
        let gate = daemon.gate(&ada.click(&page.ref_of("Save")).await, "action").await;
        let new = long_text().replace("key_7: 7", "key_7: seven").replace(": 290", ": far");
        let [change] = &gate["changes"].as_array().unwrap()[..] else { panic!("{gate}") };
        assert_eq!(change["old"], json!(long_text()).to_string());
        assert_eq!(change["new"], json!(new).to_string());
        assert!(!gate["values"].to_string().contains(": 290"), "{gate}");
    }
}

#[tokio::test]
async fn a_gate_shows_changes_that_are_far_apart_or_in_a_frame() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let file = (0..9000).map(|n| format!("line {n};")).collect::<Vec<_>>().join("\n");
    let page = open(&ada, CODEMIRROR_6, &file).await;
    replace(&ada, &page.ref_of("textbox"), "line 3;", "near").await.ok();
    replace(&ada, &page.ref_of("textbox"), "line 8000;", "distant").await.ok();
    let summary = daemon.gate(&ada.click(&page.ref_of("Save")).await, "action").await["summary"].to_string();
    assert!(["near", "8000", "distant"].iter().all(|word| summary.contains(word)), "{summary}");

    let frame = "<iframe srcdoc='<body contenteditable aria-label=Letter>Dear Bob'></iframe>";
    let html = format!("<form method=post>{frame}<button>Save</button></form>");
    let page = ada.with_frames(ada.goto(&html), &["Letter"]).await;
    replace(&ada, &page.ref_of("Letter"), "Bob", "Cy").await.ok();
    let gate = daemon.gate(&ada.click(&page.ref_of("Save")).await, "action").await;
    assert!(gate["summary"].as_str().unwrap().contains(r#"Letter: "Dear Bob" → "Dear Cy""#), "{gate}");
}

#[tokio::test]
async fn an_editor_that_does_not_answer_is_filled_by_a_paste_and_says_what_it_cannot_show() {
    let agent = Tester::start().await;
    let page = open(
        &agent,
        &CODEMIRROR_5.replace("ready(", "delete box.lastChild.CodeMirror; ready("),
        &long_text(),
    )
    .await;
    let field = page.ref_of("drawn lines only");
    read_box(&agent, &field).await.shows("only the lines that it has drawn").lacks("key_299");
    replace(&agent, &field, "key_1:", "x").await.refused("invalid_argument").shows("whole");
    let text = long_text().replace("key", "  new");
    agent.fill(&field, &text).await.ok();
    assert_eq!(held(&agent, &page).await, text);
}

#[tokio::test]
async fn an_editor_s_draft_comes_back_only_over_the_text_that_it_started_from() {
    let agent = Tester::start().await;
    for editor in [CODEMIRROR_5, CODEMIRROR_6] {
        agent.navigate(&agent.site.page_at("/file", &page_with(editor, &long_text()))).await.ok();
        replace(&agent, &loaded(&agent).await.ref_of("textbox"), ": 290", ": far").await.ok();
        agent.daemon.park().await;
        let page = agent.snapshot().await.shows("is back in 1 field").lacks("is gone");
        assert_eq!(held(&agent, &page).await, long_text().replace(": 290", ": far"));

        agent.daemon.park().await;
        agent.site.page_at("/file", &page_with(editor, "another file"));
        let page = agent.snapshot().await.shows("is gone");
        assert_eq!(held(&agent, &page).await, "another file");
    }
}

#[tokio::test]
async fn a_terminal_shows_its_text_however_it_is_drawn() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let command = "echo longer than one row";
    for renderer in ["", "terminal.loadAddon(new CanvasAddon.CanvasAddon());"] {
        let page = ada.goto(&XTERM.replace("/* renderer */", renderer)).await;
        let terminal = page.ref_of("[terminal]");
        ada.call("browser_type", json!({"ref": terminal, "text": command})).await.ok().shows(command);
        let pending = ada.press("Enter").await;
        let gate = daemon.gate(&pending, "action").await;
        assert!(gate["summary"].as_str().unwrap().ends_with(&format!("\"$ {command}\"")), "{gate}");
        daemon.allow(&ada, pending, "action").await.ok().shows("answer 30.").lacks("answer 1.");
        read_box(&ada, &terminal).await.shows(&format!("$ {command}\nanswer 1.\n"));
        daemon.deny(&ada, type_text(&ada, "reboot\n").await, "action").await;
        daemon.park().await;
        ada.snapshot().await.lacks("unsent input");
    }
    daemon.site.expect(&[command, command]).await;
}

#[tokio::test]
async fn a_key_asks_where_a_terminal_s_program_may_act_on_it_alone() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    for prompt in [r"\x1b[?1049hfiles", "Wipe it? [y/N] "] {
        let page = ada.goto(&XTERM.replacen("'$ '", &format!("'{prompt}'"), 1)).await;
        let typed = ada.call("browser_type", json!({"ref": page.ref_of("[terminal]"), "text": "y"})).await;
        daemon.allow(&ada, typed, "action").await.ok();
    }
    ada.goto(
        &XTERM.replacen("'$ '", r"'\x1b[?1049hfiles'", 1).replace("/* renderer */", "terminal.focus();"),
    )
    .await;
    ada.press("ArrowDown").await.ok();
    daemon.deny(&ada, ada.press("d").await, "action").await;
}

#[tokio::test]
async fn typing_outside_a_field_is_judged_key_by_key() {
    let daemon = Daemon::start().await;
    let ada = daemon.agent("ada", GRANTED).await;
    let page = ada
        .goto(
            "<canvas aria-label=Sheet tabindex=0 onkeydown=\"event.key == '!' ? pin.focus() : report(event.key)\"></canvas>
            <button onclick=\"report('deleted')\">Delete</button><input type=password id=pin aria-label=Pin oninput=\"report('pin')\">",
        )
        .await;
    let type_into = async |name: &str, text: &str| {
        ada.call("browser_type", json!({"ref": page.ref_of(name), "text": text})).await
    };
    daemon.deny(&ada, type_into("Sheet", "=1\t\n").await, "action").await;
    type_into("Delete", "a").await.refused("invalid_argument");
    type_into("Pin", "guess").await.refused("needs_human");
    type_into("Sheet", "!guess").await.refused("stale_ref");
    daemon.site.expect(&["=", "1", "Tab"]).await;
}

#[tokio::test]
async fn what_an_editor_shows_over_its_text_is_read_too() {
    let agent = Tester::start().await;
    let page = open(&agent, MONACO, "port: 80").await;
    agent.click(&page.ref_of("textbox")).await.ok();
    agent.press("F1").await.ok();
    agent.call("browser_wait", json!({ "text": "Add Cursor Above" })).await.ok();
    super::virtual_lists::read(&agent).await.shows("port: 80").shows("Add Cursor Above").shows("Unfold All");
}
