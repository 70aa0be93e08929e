//! Reads rows of named values, from CSV as spreadsheets and people save it, or from JSON.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::value::RawValue;
use tabherd_config::encoding;

use super::entry::{FileError, FileResult};

const DELIMITERS: [u8; 4] = *b",;\t|";
const TOTALS: [&str; 6] = ["total", "totals", "grand total", "sum", "summe", "gesamt"];
/// How many records show which delimiter a file has.
const SAMPLED_RECORDS: usize = 50;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    /// Where it starts in its file.
    pub line: usize,
    pub values: BTreeMap<String, String>,
}

/// Reads a table with a header, JSON Lines, or a JSON list of objects. A file with no rows is a mistake.
pub fn parse(file_name: &str, bytes: &[u8]) -> FileResult<Vec<Row>> {
    let encoding = encoding::sniff(bytes).filter(|_| !bytes.starts_with(b"PK\x03\x04"));
    let encoding = encoding.ok_or_else(|| error(1, "this is not text; save it as CSV"))?;
    let text = encoding.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    let ends = |endings: &[&str]| endings.iter().any(|ending| file_name.to_lowercase().ends_with(ending));
    let is_json = ends(&[".json", ".jsonl", ".ndjson"])
        || !ends(&[".csv", ".tsv"]) && text.trim_start().starts_with(['{', '[']);
    let rows = if is_json { json(&text) } else { table(text.trim_end_matches('\u{1a}')) }?;
    if rows.is_empty() {
        Err(error(1, "there are no rows; a table needs a header, and rows below it"))
    } else {
        Ok(rows)
    }
}

fn error(line: usize, message: impl Into<String>) -> FileError {
    FileError { line, message: message.into() }
}

/// Gives the line of the first word at or after an offset. Offsets must come in order.
fn line_counter(text: &str) -> impl FnMut(usize) -> usize {
    let (mut counted, mut line) = (0, 1);
    move |offset| {
        let start = text.len() - text[offset..].trim_start_matches('\n').len();
        line += text[std::mem::replace(&mut counted, start).min(start)..start].matches('\n').count();
        line
    }
}

fn json(text: &str) -> FileResult<Vec<Row>> {
    let not_json = |it: serde_json::Error| error(it.line(), format!("this is not JSON: {it}"));
    let objects: Vec<&RawValue> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text).map_err(not_json)?,
        false => serde_json::Deserializer::from_str(text).into_iter().try_collect().map_err(not_json)?,
    };
    // A number keeps its digits, as an id or a price must.
    let plain = |value: &RawValue| match serde_json::from_str::<Option<String>>(value.get()) {
        Ok(text) => text.unwrap_or_default(),
        Err(_) => value.get().to_owned(),
    };
    let mut line_at = line_counter(text);
    let row = |object: &RawValue| {
        let line = line_at(object.get().as_ptr().addr() - text.as_ptr().addr());
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(object.get())
            .map_err(|_| error(line, "a row must be an object, such as {\"name\": \"Ada\"}"))?;
        Ok(Row { line, values: fields.into_iter().map(|(name, value)| (name, plain(value))).collect() })
    };
    objects.into_iter().map(row).collect()
}

/// The records that are not blank, each after its line.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, Vec<String>)> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    let mut line_at = line_counter(text);
    let cell = |cell: &str| {
        // Spreadsheets are told to keep leading zeros by `="007"`, and a space may stand before a quote.
        let quoted =
            cell.strip_prefix('=').or(cell.strip_prefix(' ')).and_then(|it| it.trim().strip_prefix('"'));
        quoted.and_then(|it| it.strip_suffix('"')).unwrap_or(cell).trim().to_owned()
    };
    let numbered = reader.into_records().flatten().map(move |record| {
        (line_at(record.position().map_or(0, |it| it.byte() as usize)), record.iter().map(cell).collect_vec())
    });
    numbered.filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()))
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// The delimiter with which the most records are equally wide.
fn delimiter_of(text: &str) -> u8 {
    let regularity = |&delimiter: &u8| {
        let widths = records(text, delimiter).take(SAMPLED_RECORDS).map(|(_, cells)| cells.len());
        widths.filter(|&width| width > 1).counts().into_iter().map(|(width, count)| (count, width)).max()
    };
    DELIMITERS.into_iter().rev().max_by_key(regularity).unwrap_or(b',')
}

/// The line of a last row that sums the others up, or of a first that gives their units, and which it is.
fn stray_row(records: &[(usize, Vec<String>)]) -> Option<(usize, &'static str)> {
    let [(first_line, first), .., (last_line, last)] = records else { return None };
    let is_number = |cell: &String| cell.contains(|c: char| c.is_ascii_digit());
    let label = last.iter().find(|cell| !cell.is_empty())?.trim_end_matches(':').to_lowercase();
    if TOTALS.contains(&&*label) && last.iter().any(is_number) {
        return Some((*last_line, "totals"));
    }
    let is_unit = |(at, cell): (usize, &String)| {
        cell.is_empty()
            || !is_number(cell) && records[1..].iter().all(|(_, it)| it.get(at).is_some_and(is_number))
    };
    (first[0].is_empty() && first.iter().enumerate().all(is_unit)).then_some((*first_line, "units"))
}

fn table(text: &str) -> FileResult<Vec<Row>> {
    let is_remark =
        |(_, cells): &(usize, Vec<String>)| cells[0].starts_with("sep=") || cells[0].starts_with("# ");
    let all = records(text, delimiter_of(text)).skip_while(is_remark).collect_vec();
    // A title or a date above the table fills fewer cells than its header does.
    let widths =
        all.iter().take(SAMPLED_RECORDS).map(|(_, cells)| (cells.len(), filled(cells))).collect_vec();
    let usual =
        widths.iter().map(|(width, _)| width).counts().into_iter().max_by_key(|&(it, count)| (count, it));
    let (usual, most) =
        (usual.map_or(0, |(&width, _)| width), widths.iter().map(|it| it.1).max().unwrap_or(0));
    let start = widths.iter().position(|&(width, filled)| width >= usual && filled * 2 > most.min(usual));
    let [(header_line, header), records @ ..] = &all[start.unwrap_or(0)..] else { return Ok(Vec::new()) };
    if let Some(name) = header.iter().filter(|name| !name.is_empty()).duplicates().next() {
        return Err(error(*header_line, format!("two columns are named \"{name}\"; rename one")));
    }
    let is_unclosed = |(_, cells): &&(usize, Vec<String>)| {
        cells.last().is_some_and(|cell| cell.contains('\n')) && !text.trim_end().ends_with('"')
    };
    if let Some((line, _)) = all.last().filter(is_unclosed) {
        return Err(error(*line, "a quote is opened here and never closed"));
    }
    if let Some((line, what)) = stray_row(records) {
        return Err(error(line, format!("this looks like a row of {what}, and not of data; remove it")));
    }
    let needed = header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let row = |(line, cells): &(usize, Vec<String>)| {
        if cells.len() < needed || filled(&cells[needed..]) > 0 {
            let fact = format!(
                "this row has {} cells, and the header at line {header_line} has {needed}",
                cells.len()
            );
            return Err(error(
                *line,
                format!("{fact}; remove what is no row, and quote a value that holds the delimiter"),
            ));
        }
        let named = header.iter().zip(cells).filter(|(name, _)| !name.is_empty());
        Ok(Row { line: *line, values: named.map(|(name, cell)| (name.clone(), cell.clone())).collect() })
    };
    // An export may repeat its header on each page. In a single column that could as well be a value.
    records.iter().filter(|(_, cells)| needed < 2 || cells != header).map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &[u8]) -> Result<String, String> {
        let rows = parse("rows", text).map_err(|it| format!("{}: {}", it.line, it.message))?;
        Ok(rows.iter().map(|it| format!("{} {}|{}", it.line, it.values["name"], it.values["sum"])).join(" "))
    }

    #[test]
    fn a_table_is_read_as_it_was_meant() {
        for (text, expected) in [
            (&b"name,sum\nAda,1.10\n\n\"B, ob\",\n"[..], "2 Ada|1.10 4 B, ob|"),
            (b"\xef\xbb\xbfname;sum\r\nAda;1,10\r\n;\r\n", "2 Ada|1,10"),
            (b"sep=;\nname;sum\nZo\xeb;=\"007\"", "3 Zoë|007"),
            (b"Orders,\n,\nname, sum\nAda, 2\nname, sum\nBob, 3", "4 Ada|2 6 Bob|3"),
            (b"Orders of May\r\rname\tsum\rAda\t2", "4 Ada|2"),
            (b"{\"name\": \"Ada\", \"sum\": 1.10}\n\n{\"name\": null, \"sum\": true}", "1 Ada|1.10 3 |true"),
            (b"[\n{\"name\": \"Ada\", \"sum\": 2}]", "2 Ada|2"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_line() {
        for (text, start) in [
            (&b"name,sum\nAda,1\nB,ob,2\nEve,3"[..], "3: this row has 3 cells"),
            (b"name,sum\nAda,\"1\nBob,2", "2: a quote is opened"),
            (b"name,sum\nAda,1\nTotal,1", "3: this looks like a row of totals"),
            (b"name,sum\n,kg\nAda,1", "2: this looks like a row of units"),
            (b"name,name\nAda,1", "1: two columns"),
            (b"name,sum\n", "1: there are no rows"),
            (b"{\"name\": 1}\n{", "2: this is not JSON"),
        ] {
            let refusal = read(text).unwrap_err();
            assert!(refusal.starts_with(start), "{refusal}");
        }
    }
}
