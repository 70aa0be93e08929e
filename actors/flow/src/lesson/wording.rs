//! Tells the words of a page that another run would see too from those that are this run's own.

use itertools::Itertools;
use serde_json::Value;
use tabherd_config::text::spaced;

use super::Provenance;
use crate::number;
use crate::reading::template::{NUMBER, VALUE, bare};
use crate::reading::{shared_words, words_of};
use crate::text_search::stands_alone;
use crate::variables::{Variables, names_in};

/// A value this short, such as `1`, stands on many pages by chance.
const MAX_COMMON_CHARS: usize = 2;
/// The words that ask for one of several things, and those that ask for a calculation.
const CHOOSING: &str = "best biggest cheapest earliest highest largest latest least lowest max maximum min minimum \
    most newest oldest smallest";
const CALCULATING: &str = "average difference sum total";

/// What a run was asked, and what it answered.
pub struct Wording<'a> {
    /// The goal and the start address, with their variables' names.
    pub task: String,
    pub variables: &'a Variables,
    pub provenance: &'a Provenance,
    task_words: Vec<String>,
    /// The words of the result's names.
    key_words: Vec<String>,
    /// The texts of the result, the longest first.
    answers: Vec<String>,
}

pub fn is_common(value: &str) -> bool {
    value.chars().count() <= MAX_COMMON_CHARS
}

pub fn has_digits(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

pub fn has_variable(template: &str) -> bool {
    names_in(template).next().is_some()
}

/// A template without its variables and placeholders.
pub fn literal(template: &str) -> String {
    let text = names_in(template).fold(template.to_owned(), |text, name| text.replace(&mark(name), " "));
    text.replace(VALUE, " ").replace(NUMBER, " ")
}

pub fn mark(name: &str) -> String {
    format!("${{{name}}}")
}

fn strings_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![spaced(text)],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

fn key_words_in(value: &Value) -> Vec<String> {
    let fields = value.as_object().into_iter().flatten();
    fields.flat_map(|(key, value)| [words_of(key), key_words_in(value)]).flatten().collect()
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

impl<'a> Wording<'a> {
    pub fn new(
        task: String,
        variables: &'a Variables,
        result: Option<&Value>,
        provenance: &'a Provenance,
    ) -> Self {
        let mut answers: Vec<String> = result.into_iter().flat_map(strings_in).unique().collect();
        answers.retain(|answer| !is_common(answer));
        answers.sort_by_key(|answer| std::cmp::Reverse(answer.len()));
        let key_words = result.map(key_words_in).unwrap_or_default();
        Self { task_words: words_of(&literal(&task)), key_words, task, variables, provenance, answers }
    }

    /// Whether the task asks for the newest, the cheapest or the like.
    pub fn asks_for_a_choice(&self) -> bool {
        self.task_words.iter().any(|word| is_among(CHOOSING, word))
    }

    /// Whether a value is asked for as a total, the cheapest or the like, and the words `beside` it do not call it
    /// that. A word of the task is taken to be about any value, unless one has it in its name.
    pub fn is_misnamed(&self, key: &[String], beside: &str, in_list: bool) -> bool {
        let of_task = self.task_words.iter().filter(|word| !in_list && !self.key_words.contains(word));
        let mut judging =
            of_task.chain(key).filter(|word| is_among(CHOOSING, word) || is_among(CALCULATING, word));
        judging.any(|word| !words_of(beside).contains(word))
    }

    /// The task's variables, with their values.
    pub fn values(&self) -> impl Iterator<Item = (&str, String)> {
        names_in(&self.task).unique().map(|name| (name, self.variables.fill(&mark(name))))
    }

    pub fn unfill(&self, text: &str) -> String {
        self.variables.unfill(text, &self.task)
    }

    pub fn is_an_answer(&self, text: &str) -> bool {
        self.answers.iter().any(|answer| answer == text)
    }

    /// Whether the task has all the words and numbers of `text`.
    pub fn is_in_task(&self, text: &str) -> bool {
        let (words, task) = (words_of(text), literal(&self.task));
        let numbers = |text: &str| -> Vec<String> {
            text.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()).map(str::to_owned).collect()
        };
        let (own, known) = (numbers(text), numbers(&task));
        words.len() + own.len() > 0
            && shared_words(&words, &task) == words.len()
            && own.iter().all(|number| known.contains(number))
    }

    /// Whether the task has a word of `text`.
    pub fn is_mentioned(&self, text: &str) -> bool {
        shared_words(&self.task_words, text) > 0
    }

    /// A label or a column's title, as a template.
    pub fn label(&self, text: &str) -> String {
        self.unfill(bare(text))
    }

    /// A text with placeholders for its variables, its numbers and the result's values.
    pub fn template(&self, text: &str) -> String {
        let mut text = self.unfill(text);
        let is_in_a_mark = |text: &str, at: usize| text[..at].rfind("${") > text[..at].rfind('}');
        for answer in &self.answers {
            let found = text
                .find(answer)
                .filter(|&at| stands_alone(&text, at, answer.len()) && !is_in_a_mark(&text, at));
            found.into_iter().for_each(|at| text.replace_range(at..at + answer.len(), "*"));
        }
        for number in number::all_in(&text).into_iter().rev() {
            if !is_in_a_mark(&text, number.start) {
                text.replace_range(number, NUMBER);
            }
        }
        text
    }

    /// The template for a value between these texts. Words far from it may be anything.
    pub fn around(&self, before: &str, after: &str) -> String {
        let (mut before, mut after) = (self.template(before), self.template(after));
        if let Some((at, _)) = before.rmatch_indices(' ').nth(3).filter(|_| !has_variable(&before)) {
            before.replace_range(..at, "*");
        }
        let second_word = after.match_indices(' ').find(|&(at, _)| at > 0).map(|(at, _)| at + 1);
        if let Some(at) = second_word.filter(|&at| after[at..].contains(' ') && !has_variable(&after)) {
            after.replace_range(at.., "*");
        }
        format!("{before}{VALUE}{after}")
    }

    /// The template for a text that names the record by a variable, such as a heading. The words beside an id are
    /// likely to be the record's own. Those beside a name must stay, or "Mug" would be found in "Blue Mug".
    pub fn naming(&self, text: &str) -> Option<String> {
        let template = self.template(text);
        let name = names_in(&template).last()?;
        // A title that was asked for has the value in it only by chance.
        if self.is_an_answer(text) && template != mark(name) {
            return None;
        }
        if !has_digits(&self.variables.fill(&mark(name))) || names_in(&template).unique().count() > 1 {
            return Some(template);
        }
        let (before, after) = template.rsplit_once(&mark(name))?;
        let is_prose = |part: &str| words_of(&literal(part)).len() > 1 || part.contains('*');
        let before = match before.rfind(' ').filter(|_| is_prose(before) && !before.ends_with(": ")) {
            Some(at) => format!("*{}", &before[at..]),
            None => before.to_owned(),
        };
        let after = match after.find(' ') {
            Some(at) => format!("{}*", &after[..=at]),
            None => after.to_owned(),
        };
        Some(format!("{before}{}{after}", mark(name)))
    }
}
