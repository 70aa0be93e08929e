//! JUnit XML, with a suite for each file.

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite};

use crate::outcome::{Attempt, Outcome};
use crate::results::Results;

pub fn render(results: &Results) -> Result<String> {
    let mut report = Report::new("tabherd farm");
    report.set_time(results.took);
    for file in results.outcomes.chunk_by(|a, b| a.scenario.file == b.scenario.file) {
        let mut suite = TestSuite::new(file[0].scenario.file.display().to_string());
        suite.set_time(file.iter().map(Outcome::took).sum()).add_test_cases(file.iter().map(case));
        report.add_test_suite(suite);
    }
    // CI reads a file with only passed and skipped cases as a pass.
    if let Some(shortfall) = results.shortfall() {
        let (mut suite, mut status) =
            (TestSuite::new("tabherd farm"), TestCaseStatus::non_success(NonSuccessKind::Error));
        status.set_message(shortfall);
        suite.add_test_case(TestCase::new("Every scenario ran", status));
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

fn case(outcome: &Outcome) -> TestCase {
    let Outcome { scenario, attempts } = outcome;
    let Some((last, earlier)) = attempts.split_last() else {
        return TestCase::new(&*scenario.name, TestCaseStatus::skipped());
    };
    let mut status = TestCaseStatus::success();
    if let Some((error, failure_message)) = last.error.as_deref().zip(last.failure_message(scenario)) {
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(error).set_description(failure_message);
    }
    status.add_reruns(earlier.iter().map(|attempt: &Attempt| {
        let mut rerun = TestRerun::new(NonSuccessKind::Failure);
        rerun.set_message(attempt.error.clone().unwrap_or_default());
        rerun.set_description(attempt.failure_message(scenario).unwrap_or_default());
        rerun
    }));
    let mut case = TestCase::new(&*scenario.name, status);
    case.set_classname(scenario.file.display().to_string()).set_time(outcome.took());
    case.extra.insert("file".into(), scenario.file.display().to_string().into());
    case.extra.insert("line".into(), scenario.line.to_string().into());
    for step in last.healed() {
        case.add_property(("healed", &*format!("{}: {}", step.text, step.notes.join("; "))));
    }
    let console: Vec<&str> = last.evidence.iter().flat_map(|it| &it.console).map(String::as_str).collect();
    if !console.is_empty() {
        case.set_system_err(console.join("\n"));
    }
    case
}
