//! One HTML file with everything in it. It loads nothing, so it opens anywhere.

use std::time::{Duration, SystemTime};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use tabherd_protocol::{Image, View};

use super::time;
use crate::outcome::{Attempt, Evidence, Outcome, Status, StepRecord, StepStatus, tally};
use crate::results::Results;

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

pub fn render(results: &Results) -> String {
    let (outcomes, nonce) = (&results.outcomes, format!("{:x}", rand::random::<u128>()));
    let mut sorted: Vec<&Outcome> = outcomes.iter().collect();
    sorted.sort_by_key(|outcome| outcome.status());
    let tally = tally(outcomes);
    let tokens: u64 = outcomes.iter().flat_map(|it| &it.attempts).map(|attempt| attempt.model_tokens).sum();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content={ (POLICY) "; script-src 'nonce-" (nonce) "'" };
                title { "Farm report" }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                header {
                    h1 { "Farm report" }
                    p.quiet {
                        (humantime::format_rfc3339_seconds(SystemTime::now())) " · " (time(results.took))
                        @if results.shard.of > 1 { " · shard " (results.shard) }
                        @if tokens > 0 { " · " (tokens) " model tokens" }
                    }
                    @if let Some(shortfall) = results.shortfall() { p.error { (shortfall) } }
                    div.bar aria-hidden="true" {
                        @for (status, count) in &tally { span class=(status) style={ "flex:" (count) } {} }
                    }
                    div.filters role="group" aria-label="Show" {
                        @for (status, count) in &tally {
                            label class=(status) {
                                input type="checkbox" id={ "show-" (status) } checked;
                                b { (count) } " " (status)
                            }
                        }
                        span #matches .quiet role="status" {}
                        input #search type="search" aria-label="Search" placeholder="Search names, steps and errors";
                    }
                }
                main { @for outcome in sorted { (scenario(outcome)) } }
                script type="module" nonce=(nonce) { (PreEscaped(include_str!("report.js"))) }
            }
        }
    };
    page.into_string()
}

fn scenario(outcome: &Outcome) -> Markup {
    let (Outcome { scenario, attempts }, status) = (outcome, outcome.status());
    html! {
        details class={ "scenario " (status) } open[matches!(status, Status::Failed | Status::Healed)] {
            summary {
                span.status { (status) }
                h2 { (scenario.name) }
                @for tag in &scenario.tags { span.tag { (tag) } }
                span.quiet.place { (scenario.place(scenario.line)) " · " (time(outcome.took())) }
            }
            @for (at, one) in attempts.iter().enumerate() {
                section {
                    @if attempts.len() > 1 { h3 { "Attempt " (at + 1) } }
                    (attempt(one))
                }
            }
        }
    }
}

fn attempt(attempt: &Attempt) -> Markup {
    let failed = attempt.failed_step();
    html! {
        div.columns.large[attempt.error.is_some()] {
            ol.steps {
                @for one in &attempt.steps {
                    (step(one, attempt.error.as_deref().filter(|_| failed.is_some_and(|it| std::ptr::eq(it, one)))))
                }
            }
            @if attempt.evidence.iter().any(|it| !it.images.is_empty()) {
                div.pictures {
                    @for evidence in &attempt.evidence {
                        @for (what, picture) in &evidence.images {
                            figure { (image(picture, what)) figcaption.quiet { (evidence.agent) " " (what) } }
                        }
                    }
                }
            }
        }
        @if let (Some(error), None) = (&attempt.error, failed) { p.error { (error) } }
        @for one in &attempt.evidence { (evidence(one)) }
    }
}

fn step(step: &StepRecord, error: Option<&str>) -> Markup {
    let (class, sign) = match step.mark {
        StepStatus::Done => ("passed", "✓"),
        StepStatus::Failed => ("failed", "✕"),
        StepStatus::Healed => ("healed", "↻"),
        StepStatus::NotRun => ("skipped", "–"),
    };
    html! {
        li.(class).inner[step.inner] {
            span.sign role="img" aria-label=(class) { (sign) }
            div {
                @if !step.agent.is_empty() { span.tag { (step.agent) } " " }
                code { (step.text) }
                @if let Some(error) = error { p.error { (error) } }
                @for note in &step.notes { p.quiet { (note) } }
                @if let Some(picture) = &step.picture { (image(picture, "the page after this step")) }
            }
            span.quiet {
                @if step.ms > 0 { (time(Duration::from_millis(step.ms))) }
                @if !step.inner { span.line { "line " (step.line) } }
            }
        }
    }
}

fn evidence(evidence: &Evidence) -> Markup {
    let whose = if evidence.agent.is_empty() { String::new() } else { format!(" of {}", evidence.agent) };
    html! {
        @for note in &evidence.notes { p.quiet { (note) } }
        @if !evidence.console.is_empty() {
            details open {
                summary { "Console errors" (whose) " (" (evidence.console.len()) ")" }
                pre { (evidence.console.join("\n")) }
            }
        }
        @if !evidence.requests.is_empty() {
            details open[evidence.requests.iter().any(|line| View::is_failed_request(line))] {
                summary { "Requests" (whose) " (" (evidence.requests.len()) ")" }
                pre { @for line in &evidence.requests { span.failed[View::is_failed_request(line)] { (line) "\n" } } }
            }
        }
        @if let Some(page) = &evidence.page {
            details.page { summary { "Roles and names on the last page" (whose) } pre { (page) } }
        }
    }
}

/// An image that fills the window while it has the focus.
fn image(picture: &Image, what: &str) -> Markup {
    html! { img tabindex="0" alt=(what) src={ "data:" (picture.mime) ";base64," (picture.base64) }; }
}
