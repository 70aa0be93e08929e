//! A flow, and its file: the farm's steps, with those that check the page and read the result between them.

use std::time::Duration;

use itertools::Itertools;
use toml_edit::{Array, DocumentMut, InlineTable, Value, value};

use crate::action::{Action, Command};
use crate::file::entry::{self, Content, Entry, FileResult, advice};
use crate::file::steps;
use crate::reading::page::{TEST_ID, TEST_ID_AREA};
use crate::reading::place::{Place, Scope};
use crate::reading::template::VALUE;
use crate::reading::{Findings, Kind, List, Read, Source};
use crate::scenario::StepKind;
use crate::variables::names_in;
use crate::verb::Verb;

const HEADING: &str = "# Written by Tabherd: what this goal came to. Edit it as you like, or delete it to have the\n\
    # model work the goal out again.\n";
const TOP_KEYS: [&str; 6] = ["goal", "url", "reads_only", "summary_by_model", "timeout", "steps"];
const PLACE_KEYS: [&str; 12] =
    ["role", "text", "label", "column", "row", "row_column", "under", "area", "next", "level", "of", "nth"];
const MODES: [(&str, Mode); 2] = [("optional", Mode::Optional), ("by_model", Mode::ByModel)];
const KINDS: [(&str, Kind); 6] = [
    ("text", Kind::Text),
    ("lowercase", Kind::Lowercase),
    ("number", Kind::Number(None)),
    ("boolean", Kind::Boolean),
    ("true", Kind::Constant(true)),
    ("false", Kind::Constant(false)),
];
const MAX_COUNT: usize = 100_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Flow {
    /// With its variables' names. A flow without one is replayed for any goal.
    pub goal: Option<String>,
    /// Where it starts, unless the run says otherwise.
    pub url: Option<String>,
    /// It changes nothing, so a row that was cut short can be run again.
    pub reads_only: bool,
    /// It has no result, and what it is run for is the model's summary of the last page.
    pub summary_by_model: bool,
    /// How long a step waits for its element, and a read for its value.
    pub timeout: Option<Duration>,
    /// The last has no command.
    pub steps: Vec<Step>,
}

/// A command, and what is done on the page before it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Step {
    /// What the right page shows.
    pub shows: Vec<Place>,
    pub reads: Vec<Read>,
    pub command: Option<Command>,
    pub mode: Mode,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Required,
    /// It is left out if its element is not there.
    Optional,
    /// The model takes it each time, since it is a choice. The command is an example.
    ByModel,
}

impl Step {
    /// What the page lacks if it is not the right one, and what was read from it.
    pub fn observe(&self, scope: &Scope) -> (Option<String>, Findings) {
        let (missing, mut found) =
            (self.shows.iter().find(|place| !place.is_shown(scope)), Findings::default());
        match missing {
            Some(_) => found.skip(&self.reads),
            None => found.read(&self.reads, scope),
        }
        (
            missing
                .map(|place| format!("The page does not show {}.", scope.variables.show(&place.to_string()))),
            found,
        )
    }

    pub fn action(&self) -> Option<&Action> {
        if let Some(Command::Act(action)) = &self.command { Some(action) } else { None }
    }
}

impl Flow {
    /// Reads a flow's file.
    pub fn parse(text: &str) -> FileResult<Self> {
        let top = entry::parse(text)?;
        top.only("a flow", &TOP_KEYS)?;
        let words = |key| top.get(key).map(|entry| entry.words().map(str::to_owned)).transpose();

        let mut flow = Self {
            goal: words("goal")?,
            url: words("url")?,
            reads_only: flag(&top, "reads_only")?,
            summary_by_model: flag(&top, "summary_by_model")?,
            timeout: top.get("timeout").map(Entry::duration).transpose()?,
            steps: Vec::new(),
        };
        let listed = top.get("steps").ok_or_else(|| top.error("`steps` is missing"))?;
        let mut step = Step::default();
        for entry in listed.list() {
            if entry.get("read").is_some() {
                step.reads.push(parse_read(entry)?);
            } else if let Some(text) = entry.get("shows") {
                step.shows
                    .push(Place { text: Some(text.words()?.to_owned()), ..parse_place(entry, &["shows"])? });
            } else {
                let (commands, mode) = parse_commands(entry)?;
                for command in commands {
                    flow.steps.push(Step { command: Some(command), mode, ..std::mem::take(&mut step) });
                }
            }
        }
        flow.steps.push(step);
        Ok(flow)
    }

    /// Refuses a file whose steps use a variable that is neither `given` nor captured.
    pub fn check_variables(text: &str, given: &[&str]) -> FileResult<()> {
        let top = entry::parse(text)?;
        let all = top.walk();
        let captured =
            all.iter().filter(|entry| entry.key == "capture").filter_map(|entry| entry.text().ok());
        let known = captured.chain(given.iter().copied()).collect_vec();
        for entry in all.iter().filter(|entry| !["goal", "script"].contains(&&*entry.key)) {
            let text = entry.text().unwrap_or_default();
            let mut names = names_in(text).chain((entry.key == "var").then_some(text));
            if let Some(name) = names.find(|name| !known.contains(name)) {
                return Err(
                    entry.error(format!("the run has no variable `{name}`; pass it, or mend its name"))
                );
            }
        }
        Ok(())
    }

    /// Whether step `at` fills a field or a login, and the next only presses Enter. One call then does for both.
    pub fn is_submitted(&self, at: usize) -> bool {
        let enter =
            Step { command: Some(Command::Act(Action::plain(Verb::Press, "Enter"))), ..Step::default() };
        self.steps[at].action().is_some_and(|action| matches!(action.verb, Verb::Fill | Verb::Login))
            && self.steps[at + 1] == enter
    }

    /// What still costs a model's call in each replay, as the end of a sentence.
    pub fn left_to_model(&self) -> String {
        let choices = self.steps.iter().filter(|step| step.mode == Mode::ByModel).filter_map(Step::action);
        let values = self.steps.iter().flat_map(|step| &step.reads).filter(|read| !read.is_tied());
        let values = values.map(|read| format!("the value {}", read.pointer).trim_end().to_owned());
        let summary = self.summary_by_model.then(|| "the summary".to_owned());
        let all = choices.map(|action| format!("the step {action}")).chain(values).chain(summary).join(", ");
        if all.is_empty() { all } else { format!("; each replay needs the model for {all}") }
    }

    pub fn render(&self) -> String {
        let mut document = DocumentMut::new();
        document.extend(self.goal.iter().map(|goal| ("goal", value(goal))));
        document.extend(self.url.iter().map(|url| ("url", value(url))));
        let flags = [("reads_only", self.reads_only), ("summary_by_model", self.summary_by_model)];
        document.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| (key, value(true))));
        document.extend(self.timeout.map(|timeout| ("timeout", value(format!("{}ms", timeout.as_millis())))));
        let entries = self.steps.iter().flat_map(|step| {
            let shows = step.shows.iter().map(|place| {
                let text = ("shows", Value::from(place.text.as_deref().unwrap_or("*")));
                InlineTable::from_iter(
                    [text].into_iter().chain(write_place(&Place { text: None, ..place.clone() })),
                )
            });
            let command = step.command.as_ref().map(|command| {
                let mut table = steps::write(command);
                table
                    .extend(MODES.iter().filter(|(_, mode)| *mode == step.mode).map(|(key, _)| (*key, true)));
                table
            });
            shows.chain(step.reads.iter().map(|read| write_read(read, 1))).chain(command)
        });
        document.insert("steps", value(on_lines(entries, 1)));
        format!("{HEADING}\n{document}")
    }
}

fn flag(entry: &Entry, key: &str) -> FileResult<bool> {
    entry.get(key).map_or(Ok(false), Entry::parsed)
}

fn parse_commands(entry: &Entry) -> FileResult<(Vec<Command>, Mode)> {
    let (mut own, mut mode) = (entry.clone(), Mode::Required);
    for (key, named) in MODES {
        mode = if flag(entry, key)? { named } else { mode };
        if let Content::Table(fields) = &mut own.content {
            fields.retain(|field| field.key != key);
        }
    }
    let commands = steps::read(&own)?.into_iter().map(|step| match step {
        StepKind::Command(command) => Ok(command),
        _ => Err(entry.error("a flow's step cannot be a goal; give a step `by_model = true` instead")),
    });
    Ok((commands.try_collect()?, mode))
}

fn parse_place(entry: &Entry, other_keys: &[&str]) -> FileResult<Place> {
    entry.only("this step", &[&PLACE_KEYS[..], &[TEST_ID], other_keys].concat())?;
    let text = |key| entry.get(key).map(|part| part.text().map(str::to_owned)).transpose();
    let count = |key| entry.get(key).map(|part| part.number(MAX_COUNT)).transpose();
    let test_id = text(TEST_ID)?;
    Ok(Place {
        role: text("role")?.or(test_id.as_ref().map(|_| TEST_ID.to_owned())),
        area: text("area")?.or(test_id.as_ref().map(|_| TEST_ID_AREA.to_owned())),
        text: text("text")?,
        label: text("label")?.or(test_id),
        column: text("column")?,
        row: text("row")?,
        row_column: text("row_column")?,
        under: text("under")?,
        next: text("next")?,
        level: entry.get("level").map(Entry::parsed).transpose()?,
        of: count("of")?,
        nth: count("nth")?,
    })
}

fn write_place(place: &Place) -> impl Iterator<Item = (&'static str, Value)> + use<> {
    let Place { role, text, label, column, row, row_column, under, area, next, level, of, nth } = place;
    let test_id =
        label.as_ref().filter(|_| role.as_deref() == Some(TEST_ID)).map(|id| (TEST_ID, Value::from(id)));
    let [role, label, area] = [role, label, area].map(|part| if test_id.is_some() { &None } else { part });
    let texts = [role, text, label, column, row, row_column, under, area, next]
        .map(|it| it.as_ref().map(Value::from));
    let counts = [level, of, nth].map(|count| count.map(|count| Value::from(count as i64)));
    let parts = PLACE_KEYS.into_iter().zip(texts.into_iter().chain(counts));
    test_id.into_iter().chain(parts.filter_map(|(key, value)| Some((key, value?))))
}

fn parse_read(entry: &Entry) -> FileResult<Read> {
    let pointer = entry.get("read").ok_or_else(|| entry.error("`read` is missing"))?.text()?.to_owned();
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return Err(entry.error(format!("`read` is a JSON Pointer, such as \"/{pointer}\"")));
    }
    let source = if let Some(each) = entry.get("each") {
        entry.only("a list", &["read", "each", "lines", "until", "despite", "fields"])?;
        let fields = entry.get("fields").ok_or_else(|| entry.error("a list needs `fields`"))?;
        Source::List(Box::new(List {
            each: parse_place(each, &[])?,
            lines: entry.get("lines").map(|lines| lines.number(MAX_COUNT)).transpose()?,
            until: entry.get("until").map(|until| until.words().map(str::to_owned)).transpose()?,
            despite: entry.get("despite").map(Entry::all_words).transpose()?.unwrap_or_default(),
            fields: fields.list().iter().map(parse_read).try_collect()?,
        }))
    } else if let Some(name) = entry.get("var") {
        entry.only("a variable's read", &["read", "var"])?;
        Source::Variable(name.words()?.to_owned())
    } else if entry.fields().iter().all(|field| ["read", "by_model"].contains(&&*field.key)) {
        if flag(entry, "by_model")? { Source::Model } else { Source::Unknown }
    } else {
        let mut places = vec![parse_place(entry, &["read", "as", "decimal", "also"])?];
        for other in entry.get("also").map_or(&[][..], Entry::list) {
            places.push(parse_place(other, &[])?);
        }
        let kind = parse_kind(entry)?;
        let values = usize::from(!matches!(kind, Kind::Constant(_)));
        if places.iter().any(|place| place.text.as_deref().unwrap_or(VALUE).matches(VALUE).count() != values)
        {
            return Err(entry.error(format!(
                "`text` must have {VALUE} once, or not at all with `as = \"true\"` or \"false\""
            )));
        }
        Source::Text { kind, places }
    };
    Ok(Read { pointer, source })
}

fn parse_kind(entry: &Entry) -> FileResult<Kind> {
    let name = entry.get("as").map_or(Ok("text"), Entry::words)?;
    let known = KINDS.iter().find(|(known, _)| *known == name).map(|(_, kind)| *kind);
    let unknown =
        || entry.error(format!("`as` cannot be \"{name}\"; {}", advice(name, &KINDS.map(|(name, _)| name))));
    match (known.ok_or_else(unknown)?, entry.get("decimal").map(Entry::parsed).transpose()?) {
        (kind, None) => Ok(kind),
        (Kind::Number(_), mark @ Some('.' | ',')) => Ok(Kind::Number(mark)),
        _ => Err(entry.error("`decimal` is \".\" or \",\", and goes with `as = \"number\"`")),
    }
}

fn write_read(Read { pointer, source }: &Read, depth: usize) -> InlineTable {
    let mut table = InlineTable::from_iter([("read", pointer)]);
    match source {
        Source::Text { kind, places } => {
            let (kind, decimal) =
                if let Kind::Number(mark) = kind { (Kind::Number(None), *mark) } else { (*kind, None) };
            table
                .extend(KINDS[1..].iter().filter(|(_, known)| *known == kind).map(|(name, _)| ("as", *name)));
            table.extend(decimal.map(|mark| ("decimal", mark.to_string())));
            table.extend(write_place(&places[0]));
            let others = places[1..].iter().map(|place| InlineTable::from_iter(write_place(place)));
            table.extend((places.len() > 1).then(|| ("also", Array::from_iter(others))));
        }
        Source::List(list) => {
            table.insert("each", InlineTable::from_iter(write_place(&list.each)).into());
            table.extend(list.lines.map(|lines| ("lines", lines as i64)));
            table.extend(list.until.iter().map(|until| ("until", until)));
            table.extend((!list.despite.is_empty()).then(|| ("despite", Array::from_iter(&list.despite))));
            let fields = list.fields.iter().map(|field| write_read(field, depth + 1));
            table.insert("fields", on_lines(fields, depth + 1).into());
        }
        Source::Variable(name) => table.extend([("var", name)]),
        Source::Model => table.extend([("by_model", true)]),
        Source::Unknown => {}
    }
    table
}

/// An array with each entry on a line of its own.
pub(crate) fn on_lines(entries: impl Iterator<Item = InlineTable>, depth: usize) -> Array {
    let mut array: Array = entries.collect();
    array.iter_mut().for_each(|entry| entry.decor_mut().set_prefix(format!("\n{}", "  ".repeat(depth))));
    array.set_trailing_comma(true);
    array.set_trailing(format!("\n{}", "  ".repeat(depth - 1)));
    array
}
