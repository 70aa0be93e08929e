//! Holds the manual to the code. A reference page ends in a part that is generated here, and
//! `scripts/docs` writes those parts again.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, Args, Command};
use serde_json::Value;
use tabherd_config::{ErrorCode, Settings};

use super::grants::GrantFlags;
use super::{CommandLine, examples};

const MARK: &str = "<!-- Generated from the code by scripts/docs. -->\n";

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn hold(page: &str, generated: &str) {
    let path = root().join("docs").join(page);
    let text = fs::read_to_string(&path).unwrap();
    let (written, kept) = text.split_once(MARK).unwrap_or_else(|| panic!("docs/{page} lacks the mark"));
    if std::env::var_os("TABHERD_WRITE_DOCS").is_some() {
        return fs::write(path, format!("{written}{MARK}{generated}")).unwrap();
    }
    assert!(kept == generated, "docs/{page} is out of date: run scripts/docs");
}

/// Nothing at all if there are no rows.
fn table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let cell = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|");
    let rows: String = rows.into_iter().map(|row| format!("| {} |\n", row.map(cell).join(" | "))).collect();
    if rows.is_empty() { rows } else { format!("\n| {} |\n|{}\n{rows}", heads.join(" | "), "---|".repeat(N)) }
}

fn quoted<T: std::fmt::Display>(words: impl IntoIterator<Item = T>, between: &str) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(between)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn argument_rows(prefix: &str, schema: &Value) -> Vec<[String; 3]> {
    let mut rows = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if matches!(&**name, "tab" | "include_image") && property["description"].is_null() {
            continue;
        }
        let required =
            schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        let kind = match (property["enum"].as_array(), text(&property["items"]["type"])) {
            (Some(choices), _) => quoted(choices.iter().map(text), ", "),
            (None, "") => text(&property["type"]).to_owned(),
            (None, item) => format!("list of {item}s"),
        };
        let label = format!("`{prefix}{name}`{}", if required { "" } else { "?" });
        rows.push([label, kind, text(&property["description"]).to_owned()]);
        rows.extend(argument_rows(&format!("{name}[]."), &property["items"]));
    }
    rows
}

#[test]
fn the_reference_of_tools_is_current() {
    let mut page = String::new();
    for tool in tabherd_tools::registry().tools() {
        let needs = quoted(&tool.capabilities, " or ")
            + if tool.only_in_runs { ", and is only for a run" } else { "" };
        let arguments =
            table(["Argument", "Type", "Meaning"], argument_rows("", &(*tool.schema).clone().into()));
        write!(page, "\n## {}\n\n{} Needs {needs}.\n{arguments}", tool.name, tool.description).unwrap();
    }
    hold("tools.md", &page);
}

#[test]
fn the_reference_of_errors_is_current() {
    let codes = schemars::schema_for!(ErrorCode).to_value();
    let row = |code: &Value| [format!("`{}`", text(&code["const"])), text(&code["description"]).to_owned()];
    hold(
        "errors.md",
        &table(["Code", "What happened, and what to do"], codes["oneOf"].as_array().unwrap().iter().map(row)),
    );
}

fn spelled(argument: &Arg) -> String {
    let names = argument.get_value_names().filter(|_| argument.get_action().takes_values());
    let words = argument.get_long().map(|long| format!("--{long}")).into_iter();
    let words: Vec<String> = words.chain(names.into_iter().flatten().map(ToString::to_string)).collect();
    words.join(if argument.is_require_equals_set() { "=" } else { " " })
}

fn option_row(argument: &Arg) -> [String; 2] {
    let mut meaning = argument.get_help().map(|help| format!("{help}.")).unwrap_or_default();
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        if !choices.is_empty() {
            write!(meaning, " One of {}.", quoted(choices.iter().map(|choice| choice.get_name()), ", "))
                .unwrap();
        }
        for default in argument.get_default_values() {
            write!(meaning, " Default: `{}`.", default.display()).unwrap();
        }
    }
    [format!("`{}`", spelled(argument)), meaning]
}

fn describe(path: &str, command: &Command, page: &mut String) {
    let is_grant = |argument: &&Arg| argument.get_help_heading() == Some("Grants");
    let mut inners: Vec<&Command> = command.get_subcommands().collect();
    inners.sort_by_key(|inner| inner.get_display_order());
    for inner in inners.into_iter().filter(|inner| !inner.is_hide_set() && inner.get_name() != "help") {
        let path = format!("{path}{} ", inner.get_name());
        if inner.is_subcommand_required_set() {
            describe(&path, inner, page);
            continue;
        }
        let shown = inner.get_arguments().filter(|argument| !argument.is_hide_set() && !is_grant(argument));
        let (json, shown): (Vec<&Arg>, Vec<&Arg>) = shown
            .filter(|argument| argument.get_id() != "help")
            .partition(|argument| argument.get_id() == "json");
        let mut usage = vec![path.trim_end().to_owned()];
        for argument in shown.iter().filter(|argument| argument.is_positional() || argument.is_required_set())
        {
            usage.push(if argument.is_required_set() {
                spelled(argument)
            } else {
                format!("[{}]", spelled(argument))
            });
        }
        usage.extend(inner.get_arguments().find(is_grant).map(|_| "[GRANTS]".to_owned()));
        usage.extend(json.first().map(|_| "[--json]".to_owned()));
        let about =
            inner.get_long_about().or(inner.get_about()).unwrap().to_string().replacen("\n\n", ". ", 1);
        let explained =
            shown.into_iter().filter(|argument| argument.get_help().is_some() || !argument.is_positional());
        let options = table(["Argument", "Meaning"], explained.map(option_row));
        write!(page, "\n### `{}`\n\n{}.\n{options}", usage.join(" "), about.trim_end_matches('.')).unwrap();
        describe(&path, inner, page);
    }
}

#[test]
fn the_reference_of_commands_is_current() {
    let (mut tabherd, mut grants) =
        (CommandLine::described(), GrantFlags::augment_args(Command::new("grants")));
    tabherd.clone().debug_assert();
    tabherd.build();
    grants.build();
    let flags = grants.get_arguments().filter(|flag| flag.get_id() != "help").map(option_row);
    let mut page = format!("\n## Grants\n{}\n## Every command\n", table(["Flag", "Meaning"], flags));
    describe("", &tabherd, &mut page);
    hold("commands.md", &page);
}

/// In the template a key follows its comment, and is itself a comment if it has no default.
#[test]
fn the_reference_of_settings_is_current() {
    let mut page = String::new();
    for part in Settings::TEMPLATE.split("\n\n\n").skip(1) {
        let (mut rows, mut comment) = (Vec::new(), Vec::new());
        for line in part.lines().filter(|line| !line.is_empty()) {
            let bare = line.trim_start_matches("# ");
            let is_key = |key: &str| key.chars().all(|letter| letter.is_ascii_lowercase() || letter == '_');
            if bare.starts_with('[') && bare.ends_with(']') {
                let lead: String = comment.drain(..).map(|line| format!("{line}\n")).collect();
                write!(page, "\n## `{bare}`\n{}{lead}", if lead.is_empty() { "" } else { "\n" }).unwrap();
            } else if let Some((key, value)) = bare.split_once(" = ").filter(|(key, _)| is_key(key)) {
                assert!(!comment.is_empty(), "the template does not explain {key}");
                let value = if bare == line { format!("`{value}`") } else { format!("*`{value}`*") };
                rows.push([format!("`{key}`"), value, std::mem::take(&mut comment).join(" ")]);
            } else {
                comment.push(bare);
            }
        }
        page += &table(["Key", "Default, or *example*", "Meaning"], rows);
    }
    hold("settings.md", &page);
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    pages
        .chain([root().join("README.md")])
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks<'t>(page: &'t str, language: &str) -> Vec<&'t str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn every_command_that_the_docs_and_the_help_show_is_accepted() {
    let pages = pages();
    let shown = pages.iter().flat_map(|(_, page)| blocks(page, "sh")).flat_map(str::lines);
    let helped = examples::EXAMPLES.iter().flat_map(|(_, lines)| lines.lines());
    let (mut accepted, schema) = (0, tempfile::NamedTempFile::new().unwrap());
    fs::write(&schema, "{}").unwrap();
    for line in shown.chain(helped.map(|line| line.trim().split("  ").next().unwrap())) {
        let mut words = shlex::split(line).unwrap_or_else(|| panic!("no shell takes: {line}"));
        // That file is read as the command is parsed.
        if let Some(file) =
            words.iter_mut().skip_while(|word| *word != "--schema").nth(1).filter(|it| it.ends_with(".json"))
        {
            *file = schema.path().display().to_string();
        }
        // The last, since a client's own command may name the server first.
        let Some(start) = words.iter().rposition(|word| word == "tabherd") else { continue };
        let command =
            words[start..].iter().take_while(|word| !matches!(&***word, "|" | ">" | "&" | "&&" | ";"));
        if start == 0 || matches!(&*words[start - 1], "--" | "|" | "&&") {
            CommandLine::described()
                .try_get_matches_from(command)
                .unwrap_or_else(|error| panic!("{line}\n{error}"));
            accepted += 1;
        }
    }
    assert!(accepted > 50, "only {accepted} commands were found");
}

#[test]
fn every_example_of_a_file_in_the_docs_is_well_formed() {
    for (path, page) in pages() {
        for json in blocks(&page, "json") {
            let values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
            values.for_each(|value| drop(value.unwrap_or_else(|error| panic!("{path:?}: {error}\n{json}"))));
        }
        for toml in blocks(&page, "toml") {
            let refusal = match ["farm.md", "flows.md", "clients.md"].iter().any(|it| path.ends_with(it)) {
                true => toml.parse::<toml_edit::DocumentMut>().err().map(|error| error.to_string()),
                false => toml.parse::<Settings>().err().map(|error| error.to_string()),
            };
            assert_eq!(refusal, None, "{path:?}:\n{toml}");
        }
    }
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_part = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == part)
            };
            assert!(target.exists() && (part.is_empty() || has_part()), "{path:?} links to {link}");
        }
    }
}
