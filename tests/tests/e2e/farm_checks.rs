//! The farm's checks: each passes on what is right, and on nothing else.

use axum::body::Body;
use futures::StreamExt;
use serde_json::Value;
use tabherd_tests::Daemon;

use crate::farm::{ended, farm};

/// Runs each line as a scenario. One that starts with `+` must pass. One that starts with `-` must fail, with a
/// message that holds what follows its `=>`. So must one that starts with `!`, but that may take its time.
pub async fn judge(daemon: &Daemon, shared: &str, lines: &str, flags: &[&str]) {
    let cases: Vec<(&str, Option<&str>, &str)> = lines
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(|line| match line.split_at(1) {
            ("+", body) => (body, None, "30s"),
            (sign, rest) => {
                let (body, says) = rest.rsplit_once(" => ").unwrap();
                (body, Some(says), if sign == "!" { "30s" } else { "200ms" })
            }
        })
        .collect();
    let scenario = |(at, (body, _, timeout)): (usize, &(&str, Option<&str>, &str))| {
        format!("{{ name = '{at}', timeout = '{timeout}', {body} }},\n")
    };
    let text =
        format!("scenario = [\n{}]\n{shared}", cases.iter().enumerate().map(scenario).collect::<String>());
    let finished = farm(daemon, &text, &[&["--json", "--screenshots", "never"], flags].concat()).await;
    let outcomes: Vec<Value> = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    assert_eq!(outcomes.len(), cases.len());
    let misjudged = cases.iter().zip(&outcomes).filter_map(|((body, says, _), outcome)| {
        let error = outcome["attempts"][0]["error"].as_str();
        let is_right = error.zip(*says).map_or(error == *says, |(error, says)| error.contains(says));
        (!is_right).then(|| format!("{body}\n    {}\n", error.unwrap_or("passed")))
    });
    let misjudged: String = misjudged.collect();
    assert!(misjudged.is_empty(), "{misjudged}");
}

#[tokio::test]
async fn a_text_is_not_found_in_what_means_something_else() {
    let daemon = Daemon::start().await;
    daemon.site.page_at(
        "/",
        "<p>Owed: <span>-</span><a href=/>$7.25</a><p>Stock 2&nbsp;400<p>Price $19<sup>99</sup><p>Draft not saved
         <p>Mug <s><b>$</b><b>60</b></s> $45<p><s>Buy 8 eggs</s><p>Card 4242 1234<p><b>70%</b><h2>Not paid</h2><p>Ida<h2>More</h2><p hidden>Secret<dl><dt>Seat<dd>12</dl><iframe srcdoc='<p>Framed'></iframe>
         <section><h2>Cart</h2><ul><li>Fig</ul></section><h2>Offers</h2><p>Plum<footer>Imprint</footer>",
    );
    let lines = r#"
        + expect.text = ["Owed: -$7.25", "2 400", "$19.99", "Seat 12", "Framed", "Draft * saved"], expect.no_text = "Secret"
        + expect = [{ text = "Fig", no_text = "Plum", in = "Cart" }, { text = "Plum", no_text = "Imprint", in = "Offers" }]
        - expect = "$7.25" => by itself
        + expect.text = ["~~$60~~", "$45", "Buy 8 eggs"]
        - expect = "$60" => struck out
        - expect.no_text = "Mug $60" => The page shows
        - expect = "400" => by itself
        - expect = "$1999" => does not show
        - expect = "Saved" => by itself
        - expect = "**** 1234" => does not show
        + expect = [{ element = "70%", no_element = "70" }, { element = "~~$60~~" }, { element.css = "s", nth = 1, texts = "~~$60~~" }]
        - expect.element = "70" => has no
        - expect.element = "$60" => has no
        - expect.no_element = "$60" => The page has
        - expect = { element.css = "s", nth = 1, texts = "$60" } => Number 1 is "~~$60~~"
        - expect = { element = 'paragraph "Mug*"', texts = "Mug $60 *" } => Number 1 is
        - expect = { text = "Ida", in = "Paid" } => No part of the page
        - steps = [{ script = "new Promise(done => document.readyState == 'complete' ? done() : onload = () => done())" }], expect.no_text = "Framed" => The page shows
        - expect = { text = "Plum", in = "Cart" } => It shows "Cart Fig"
        - expect = { no_text = "Plum", in = "Wishes" } => No part of the page
        - expect = { element = "listitem", text = "Plum" } => It shows "Fig"
        - rows = [{ wanted = "" }], expect = "${wanted}" => would match anything
        - rows = [{ wanted = "F*g" }], expect = "${wanted}" => does not show"#;
    judge(&daemon, "", lines, &[]).await;
}

#[tokio::test]
async fn elements_are_counted_listed_and_inspected() {
    let daemon = Daemon::start().await;
    daemon.site.page_at(
        "/",
        "<style>.sold { color: red }</style><div role=alert>No stock <button>Hide</button></div><p role=status></p>
         <ol aria-label=Fruit><li data-testid=fruit>Fig<li data-testid=fruit class='a sold'><b>Plu</b>m<li hidden>Pear</ol>
         <table><tr><th rowspan=2>Who<th colspan=2>Hours<tr><th>Mon<th hidden>Sun<th>Tue
         <tr><th>Ann<td>3<td hidden>0<td>-4<tr><th>Ann Lee<td>5<td hidden>0<td>6 <button onclick='report(6)'>Edit</button></table>
         <label><input type=checkbox id=all>All</label><label>Note <input autofocus></label><a href=/x>Help</a>
         <select aria-label=Role><option>Guest<option>Admin</select><span ondblclick='report(`twice`)'>Rename</span>
         <script>all.indeterminate = true</script>",
    );
    let lines = r#"
        + expect = [{ element.test_id = "fruit", texts = ["Fig", "Plum"] }, { element = "listitem", in = "Fruit", count = 2 }]
        + expect = { element = "listitem", nth = 2, class = "sold", no_class = "new", style.color = "rgb(255, 0, 0)" }
        + expect = [{ element.css = "li.sold", count = "<2" }, { element = "Help", attribute.href = "/x", no_attribute = "target" }]
        + expect = [{ element = { row = "Ann", column = "Tue" }, texts = "-4" }, { element.column = "Mon", texts = [3, 5] }]
        + expect = [{ element = "Note", state = ["focused", "editable"] }, { element = "All", state = "mixed" }]
        + expect.no_element = ["status", "dialog", 'listitem "Pear"', { row = "Bea", column = "Mon" }]
        + steps = [{ uncheck = "All" }, { double_click = "Rename" }, { click = "Edit", in = { row = "Ann Lee", column = "Tue" } }], expect = { element = "All", state = "unchecked" }
        + expect = { element = 'row "Ann Lee"', text = "5", no_text = "3" }
        - expect = { element = 'row "Ann Lee"', text = "3" } => That part does not show
        - expect = { element = "Help", no_text = "No stock" } => No stock
        - expect.no_element = "alert" => No stock
        - expect.no_element = 'alert "No stock"' => No stock
        - expect.no_element = 'row "Ann"' => The page has
        - expect.no_element = 'option "Admin"' => The page has
        - expect.no_element = { row = "Ann", column = "Wed" } => Its columns
        - expect.element = 'cell "4"' => has no cell
        - expect = { element = "listitem", texts = ["Plum", "Fig"] } => Number 1 is "Fig"
        - expect = { element = "listitem", texts = ["Fig"] } => The count is 2
        - expect = { element = "listitem", count = 2, class = "sold" } => Its classes are ""
        - expect = { element = "listitem", nth = 2, style.colour = "*" } => no CSS property colour
        - expect = { element = "All", state = "unchecked" } => It is mixed
        - expect = { element = "Help", state = "unchecked" } => neither
        - expect = { element = "Help", value = "" } => no field
        - expect = { element.css = "a[href^='/']" } => only as a whole
        - steps = [{ uncheck = "Help" }] => nothing that can be checked
        - steps = [{ click = "Plum" }] => has no "Plum""#;
    judge(&daemon, "", lines, &[]).await;
    assert_eq!(daemon.site.reports(), ["twice", "6"]);
}

#[tokio::test]
async fn nothing_is_absent_from_a_page_that_is_broken_or_not_drawn() {
    let daemon = Daemon::start().await;
    daemon.site.page_at("/blank", "<div id=root></div>");
    daemon.site.page_at("/popup", "<p>Terms");
    daemon.site.page_at("/busy", "<nav>Shop</nav><main><p>Loading orders…</main>");
    daemon.site.page_at(
        "/",
        "<a href=/popup target=_blank rel=opener>Terms</a><script>function fail() { console.error(`bang`) }</script>
         <a href=/missing>Old</a><button onclick='alert(`Card refused`)'>Pay</button><button>Next</button>
         <button onclick='confirm(`Sure?`)'>Drop</button><button onclick='console.error(`boom`)'>Break</button>
         <button onclick='say(`Out of stock`)'>Add</button><button onclick='say(`Saving…`)'>Save</button><p role=alert id=p></p>
         <script>function say(text) { p.textContent = text; setInterval(() => p.textContent = '', 2500) }</script>",
    );
    let lines = r#"
        + url = "/missing", expect.status = 404
        + ignore_console = "404", steps = [{ click = "Terms" }, { tab = 2 }, { expect.url = "/popup" }, { open = "/missing" }], expect = [{ status = 404 }, { no_console_errors = true }, { no_text = "Secret" }]
        + url = "/busy", expect = { no_text = "Error", in = "navigation" }
        + steps = [{ click = "Pay" }, { expect = "Card refused" }, { click = "Next" }], expect = { no_text = "refused", no_dialog = true }
        + steps = [{ click = "Drop" }, { expect.dialog = "Sure?" }, { dialog = "dismiss" }]
        + steps = [{ click = "Add" }, { expect = "Out of stock" }], expect.no_element = "alert"
        + steps = [{ click = "Save" }], expect.no_text = "Saving"
        - steps = [{ click = "Add" }, { pause = "3s" }], expect.no_text = "Out of stock" => The page announced
        - url = "/blank", expect.no_text = "Error" => The page is blank
        - url = "/busy", expect = { element = "row", count = 0 } => it is loading
        - url = "/missing", expect.url = "/missing" => status 404
        - steps = [{ click = "Old" }] => status 404
        - expect.status = 404 => status is 200
        - steps = [{ click = "Pay" }, { click = "Next" }], expect.no_text = "refused" => An alert said
        - steps = [{ click = "Pay" }, { click = "Next" }], expect = "Card refused" => does not show
        ! steps = [{ click = "Terms" }, { tab = 2 }, { expect.url = "/popup" }, { script = "opener.fail()" }], expect.no_console_errors = true => bang
        - agents = 2, steps = [{ click = "Break" }, { as = "2", click = "Next" }], expect.no_console_errors = true => boom"#;
    judge(&daemon, "", lines, &[]).await;
}

#[tokio::test]
async fn odd_names_deep_pages_and_virtual_lists_mislead_no_step() {
    let daemon = Daemon::start().await;
    let cards = ["Mug", "Jug"]
        .map(|it| format!("<section aria-label={it}><button onclick=report(`{it}`)>Take</button></section>"));
    daemon
        .site
        .page_at("/deep", &format!("{}{}", "<div role=group aria-label=Box>.".repeat(15), cards.concat()));
    daemon.site.page_at(
        "/",
        r#"<input aria-label="D:\" placeholder="Any folder"><div data-testid=terms><input type=checkbox checked></div>
           <div role=grid aria-rowcount=300><div id=list style="height: 200px; overflow: auto">
           <div id=rows style="height: 6000px; position: relative"></div></div></div><script>
           const row = n => `<div role=row aria-rowindex=${n + 1} style="position: absolute; top: ${n * 20}px; height: 20px"><span role=gridcell>Part ${n}</span></div>`;
           (list.onscroll = () => rows.innerHTML = [...Array(300).keys()].splice(list.scrollTop / 20, 12).map(row).join(''))()</script>"#,
    );
    let lines = r#"
        + url = "/deep", steps = [{ click = "Take", in = "Jug" }]
        + steps = [{ fill = 'D:\', with = "a" }, { check.test_id = "terms" }], expect = { element = "checkbox", state = "checked" }
        + expect = { no_text = "Part 300", element = "row", nth = 2, texts = "Part 1" }
        - expect.no_text = "Part 250" => The page shows
        - expect.no_element = 'row "Part 250"' => out of view
        - expect = { element = "row", count = "<50" } => cannot be counted
        - expect = { element = 'row "Part 2*"', count = 1 } => cannot be counted
        + expect.no_element = "dialog"
        - expect.no_element.test_id = "overdue" => may be out of view"#;
    judge(&daemon, "", lines, &[]).await;
    assert_eq!(daemon.site.reports(), ["Jug"]);
}

#[tokio::test]
async fn an_absence_waits_for_a_page_s_requests_and_timers() {
    let daemon = Daemon::start().await;
    daemon.site.route("/slow", async |_| {
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        tabherd_tests::Site::html("")
    });
    daemon
        .site
        .page_at("/", "<p id=p>Orders<script>fetch('/slow').then(() => alert('Out of order'))</script>");
    let text = "timeout = '60s'\nexpect.no_text = 'Out of order'";
    ended(&farm(&daemon, text, &[]).await, 1, "An alert said");
    daemon.site.page_at("/", "<h1>Orders</h1><script>setTimeout(() => alert('Out of order'), 2000)</script>");
    ended(&farm(&daemon, text, &[]).await, 1, "An alert said");
    daemon.site.page_at("/", "<h1>Orders</h1><script>setTimeout(() => location = '/gone', 2000)</script>");
    ended(&farm(&daemon, text, &[]).await, 1, "status 404");
}

#[tokio::test]
async fn requests_downloads_and_storage_are_checked() {
    let daemon = Daemon::start().await;
    daemon.site.page_at("/orders", "");
    daemon.site.page_at(
        "/",
        r#"<button onclick="fetch('/orders', {method: 'POST', body: 'qty=12'}); localStorage.cart = '[12]'">Order</button>
           <button onclick="fetch('/nowhere', {method: 'POST'})">Fail</button><button>Idle</button>
           <a download=list.csv href="data:text/csv,id,sum%0A7,1.50">Export</a>"#,
    );
    let lines = r#"
        + steps = [{ click = "Order" }, { expect.request = { to = "POST /orders", body = "qty=12", count = 1 } }, { click = "Idle" }], expect.no_request = "POST"
        + steps = [{ click = "Order" }], expect = { storage.cart = "[*]", no_session_storage = "cart", script = "localStorage.length === 1" }
        + steps = [{ click = "Export" }], expect.download = { name = "*.csv", text = "1.50" }
        - steps = [{ click = "Order" }, { click = "Idle" }], expect.request = "POST /orders" => sent: nothing
        - steps = [{ click = "Order" }, { click = "Idle" }], expect.no_request = "POST /orders" => has sent 1
        - steps = [{ click = "Order" }], expect.request = { to = "/orders", body = "qty=1" } => 0 match
        - steps = [{ click = "Fail" }], expect.request = "POST /nowhere" => did not succeed
        ! steps = [{ click = "Export" }], expect.download = { name = "list.csv", text = "2.50" } => does not have
        - expect.storage.cart = "*" => Nothing is stored
        - expect.script = "[]" => and not true"#;
    judge(&daemon, "", lines, &[]).await;

    let far = r#"- steps = [{ click = "Order" }, { click = "Idle" }, PAUSES], expect.request = "POST /orders" => sent: nothing"#;
    judge(&daemon, "", &far.replace("PAUSES", &["{ pause = '1ms' }"; 40].join(", ")), &[]).await;
}

#[tokio::test]
async fn markup_is_read_only_on_a_test_site_or_with_script() {
    let daemon = Daemon::start().await;
    daemon.site.page_at("/", "<p data-testid=who data-token=abc>Ada</p>");
    let lines = r#"
        + steps = [{ hover.test_id = "who" }], expect = { element.test_id = "who", texts = "Ada" }
        - expect = { element.test_id = "who", attribute.data-token = "abc" } => need a test site
        - expect = { element.test_id = "who", style.color = "*" } => need a test site
        - expect.element.css = "[data-token=abc]" => need a test site"#;
    judge(&daemon, "", lines, &["--site", "local"]).await;
    let line = r#"+ expect = { element.css = "p", attribute.data-token = "abc" }"#;
    judge(&daemon, "", line, &["--site", "local", "--can", "browser,script"]).await;
}

#[tokio::test]
async fn no_request_misses_none_that_is_old_long_or_late() {
    let daemon = Daemon::start().await;
    daemon.site.page_at(
        "/",
        "<button onclick='send(`/orders`); for (let n = 0; n < 250; n++) fetch(`/ping?${n}`)'>Flood</button>
         <button onclick='send(`/orders?${`x`.repeat(1200)}&drop=1`)'>Long</button>
         <button onclick='setTimeout(() => send(`/orders`), 2000)'>Late</button>
         <script>const send = (url) => fetch(url, {method: 'POST'})</script>",
    );
    for (button, request, says) in [
        ("Flood", "POST /orders", "cannot be told"),
        ("Long", "drop=1", "has sent 1"),
        ("Late", "POST /orders", "has sent 1"),
    ] {
        let text =
            format!("timeout = '60s'\nsteps = [{{ click = '{button}' }}]\nexpect.no_request = '{request}'");
        ended(&farm(&daemon, &text, &[]).await, 1, says);
    }
}

#[tokio::test]
async fn an_absence_fails_while_content_is_missing_but_not_for_a_long_poll_or_a_stream() {
    let daemon = Daemon::start().await;
    for path in ["/events", "/poll", "/chunk.js"] {
        daemon.site.hanging(path);
    }
    for (path, kind) in [("/half", "application/json"), ("/live", "text/event-stream")] {
        daemon.site.route(path, move |_| async move {
            let start = futures::stream::iter([std::io::Result::Ok("[")]);
            ([("content-type", kind)], Body::from_stream(start.chain(futures::stream::pending())))
        });
    }
    daemon.site.page_at("/bare", "<header>Shop</header><main><div></div></main>");
    daemon.site.page_at("/empty", "<header>Shop</header><main><ul></ul></main>");
    daemon.site.page_at("/", "<main><p>No orders</p></main>");
    daemon.site.route("/shared.js", async |_| ([("content-type", "text/javascript")], ""));
    daemon
        .site
        .page_at("/worker", "<main><p>No orders</p></main><script>new SharedWorker('/shared.js')</script>");
    // A step does not wait for a `keepalive` request.
    let lines = r#"
        + url = "/empty", expect.no_text = "Error"
        + url = "/worker", expect = { no_text = "Error", no_request = { to = "/*", status = 500 } }
        + ignore_requests = "/events", steps = [{ script = "void fetch('/events', {keepalive: true})" }], expect = { no_text = "Error", no_request = { to = "/*", status = 500 } }
        + steps = [{ script = "fetch('/live').then(it => void it.body.getReader().read())" }], expect.no_text = "Error"
        - url = "/bare", expect.no_text = "Error" => main part is blank
        - steps = [{ script = "void fetch('/poll', {keepalive: true})" }], expect = [{ no_text = "Error" }, "Next"] => does not show "Next"
        - steps = [{ script = "void fetch('/events', {keepalive: true})" }], expect.no_text = "Error" => /events. If that is a long poll
        - steps = [{ script = "void fetch('/events', {keepalive: true})" }], expect = { element = "paragraph", count = "<3" } => is waiting for
        - steps = [{ script = "void fetch('/events', {keepalive: true})" }], expect.no_storage = "error" => is waiting for
        - steps = [{ script = "fetch('/half').then(it => void it.json())" }], expect.no_element = "alert" => is waiting for
        - steps = [{ script = "void document.head.append(Object.assign(document.createElement('script'), {src: '/chunk.js'}))" }], expect.no_text = "Error" => is waiting for
        - steps = [{ script = "void fetch('/events', {method: 'POST', keepalive: true})" }], expect.no_request = { to = "/events", status = 500 } => no answer
        - steps = [{ mock = "/orders", abort = true }, { script = "fetch('/orders').catch(() => 0)" }], expect.no_request = { to = "/orders", status = 500 } => no answer"#;
    judge(&daemon, "", lines, &[]).await;
}
