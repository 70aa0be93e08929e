//! The pages that are measured on.

const TALLY: &str = r#"<p><button id=count onclick="tally.value = `Counted ${++clicks}.`">Count</button>
<output id=tally></output></p><script>let clicks = 0</script>"#;

/// A menu, a counter and a form that goes to `/booked`.
pub fn booking() -> String {
    let menu: String =
        (1..=24).map(|floor| format!("<li><a href=/floor/{floor}>Floor {floor}</a>")).collect();
    let form = "<form action=/booked><label>Guest <input id=guest name=guest></label><button id=next>Next</button></form>";
    format!(
        "<title>Rooms</title><nav><ul style=columns:6>{menu}</ul></nav><main><h1>Rooms</h1>{TALLY}{form}</main>"
    )
}

/// The counter above a long text, of five elements for each entry.
pub fn glossary(entries: usize) -> String {
    let entry = |number| {
        format!(
            "<article><h2>Term {number}</h2><p>Means <em>thing {number}</em>, unlike <a href=#t{number}>its twin</a>.</article>"
        )
    };
    format!(
        "<title>Glossary</title><h1>Glossary</h1>{TALLY}{}<p>The end",
        (0..entries).map(entry).collect::<String>()
    )
}

/// What the counter shows after the click of that round, the first being 0.
pub fn counted(round: usize) -> String {
    format!("Counted {}.", round + 1)
}
