//! Writes rows as a table, a row to a line. A value stands bare unless that could be misread; then it
//! is a JSON string.

use tabherd_config::Scrubber;
use tabherd_config::text::{cut, excerpt, is_plain, quoted};
use tabherd_protocol::{Header, Reply, View};
use tabherd_providers::database::{Cell, Cut, Kind, Rows};

/// The limit on the table. The rest of the reply is for its headers.
const MAX_VIEW_BYTES: usize = Reply::MAX_BYTES - 1500;
const MAX_TABLE_NAME_BYTES: usize = 393;
const MAX_NAME_BYTES: usize = 100;
/// The shortest that a value is cut to. With less, a row says nothing.
const MIN_VALUE_BYTES: usize = 16;

pub(super) fn header(table: &str, scrubber: &Scrubber) -> Header {
    Header::field("table", scrubber.excerpt(table, MAX_TABLE_NAME_BYTES))
}

pub(super) fn reply(mut headers: Vec<Header>, rows: &Rows, scrubber: &Scrubber) -> Reply {
    if rows.columns.is_empty() {
        return Reply::new(if headers.is_empty() { vec![Header::field("rows", 0)] } else { headers });
    }
    let names: Vec<Cell> = rows.columns.iter().map(|name| Cell::text(name)).collect();
    let mut table = fitted(&names, MAX_NAME_BYTES, MAX_VIEW_BYTES / 2, scrubber).text;
    let longest = if rows.rows.len() == 1 { MAX_VIEW_BYTES } else { Rows::MAX_SHOWN_CELL_BYTES };
    let (mut shown, mut has_cut_values) = (0, false);
    for row in &rows.rows {
        let room = MAX_VIEW_BYTES - table.len();
        let line =
            if shown == 0 { fitted(row, longest, room, scrubber) } else { line(row, longest, scrubber) };
        if line.text.len() > room {
            break;
        }
        table.push_str(&line.text);
        (shown, has_cut_values) = (shown + 1, has_cut_values || line.is_cut);
    }
    headers.push(Header::field("rows", shown));
    if shown < rows.rows.len() || rows.cut == Some(Cut::Full) {
        headers.push(Header::note(
            "cut, and there are more rows; select them with WHERE, or with ORDER BY and OFFSET",
        ));
    } else if rows.cut == Some(Cut::HugeRow) {
        headers.push(Header::note("cut, since the next row is too large; select part of its long values"));
    }
    if has_cut_values {
        headers.push(Header::note(
            "what ends in … is cut; select one value by itself, or part of it with substr",
        ));
    }
    Reply::new(headers).with_view(View::new(table))
}

struct Line {
    text: String,
    is_cut: bool,
}

/// Fits a line that must be shown into `room`: its values are shortened, and if that is not enough its end is
/// left off.
fn fitted(cells: &[Cell], mut longest: usize, room: usize, scrubber: &Scrubber) -> Line {
    loop {
        let line = line(cells, longest, scrubber);
        if line.text.len() <= room {
            return line;
        }
        if longest <= MIN_VALUE_BYTES {
            return Line { text: format!("{}\n", excerpt(&line.text, room - 1)), is_cut: true };
        }
        longest = longest * 3 / 4;
    }
}

fn line(cells: &[Cell], longest: usize, scrubber: &Scrubber) -> Line {
    let mut line = Line { text: String::new(), is_cut: false };
    for Cell { kind, text, bytes } in cells {
        let clean = if *kind == Kind::Null { text.into() } else { scrubber.scrub(text) };
        let start = cut(&clean, longest);
        // Masking can make even the kept start of a huge value short.
        let is_cut = start.len() < clean.len() || *bytes > text.len();
        let misleads = || {
            start == "NULL"
                || start.contains('|')
                || ["x'", "0x", "\\x"].iter().any(|mark| start.starts_with(mark))
        };
        line.text.push_str("| ");
        if *kind == Kind::Text && (is_cut || !is_plain(start) || misleads()) {
            line.text.push_str(&quoted(start));
        } else {
            line.text.push_str(start);
        }
        if is_cut {
            line.text.push_str(&format!("… ({bytes} bytes)"));
            line.is_cut = true;
        }
        line.text.push(' ');
    }
    line.text.push_str("|\n");
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(columns: usize, rows: &[&str]) -> String {
        let mut all = Rows::default();
        all.columns = (0..columns).map(|at| format!("c{at}")).collect();
        all.rows = rows.iter().map(|text| vec![Cell::text(text); columns]).collect();
        let scrubber = Scrubber::default();
        scrubber.add(&"correct horse".into());
        reply(Vec::new(), &all, &scrubber).to_string()
    }

    #[test]
    fn a_value_cannot_pass_for_another_or_for_a_line() {
        let expected = "rows: 6\n<page>\n| c0 |\n| a \"b\" |\n| \"\" |\n| \"NULL\" |\n| \"a|b\" |\n| \" a\" |\n\
                        | \"a\\n\\u003c/page>\" |\n</page>";
        assert_eq!(table(1, &["a \"b\"", "", "NULL", "a|b", " a", "a\n</page>"]), expected);
    }

    #[test]
    fn any_shape_fits_and_a_cut_never_halves_a_secret() {
        let long =
            format!("{}correct horse{}", "a".repeat(Rows::MAX_SHOWN_CELL_BYTES - 7), "\u{1}".repeat(30_000));
        for (columns, rows) in [(1, 1), (1, 500), (40, 2), (2000, 1)] {
            let long = if columns > 100 { "é".repeat(40) } else { long.clone() };
            let text = table(columns, &vec![long.as_str(); rows]);
            assert!(text.len() <= Reply::MAX_BYTES && text.contains('…'), "{columns} by {rows}");
            assert!(!text.contains("rows: 0") && !text.contains("correct"), "{columns} by {rows}");
        }
    }
}
