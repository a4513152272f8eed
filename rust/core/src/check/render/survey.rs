//! The reports of one command, in each format.

use std::fmt::Write;

use super::{github, json, text};
use crate::check::survey::Survey;
use crate::finding::Severity;
use crate::map;
use crate::text::{counted, printable};
use crate::value::Value;
use crate::write;

const JSON_VERSION: i64 = 1;
const SHOWN_PASSED_OVER: usize = 3;

/// Each report, the files that were passed over, and a total if there are several files.
pub fn text(survey: &Survey, notes: bool, colour: bool) -> String {
    let mut out: String = survey.reports.iter().map(|report| text::report(report, notes, colour)).collect();
    let shown = if notes { usize::MAX } else { SHOWN_PASSED_OVER };
    for (path, kind) in survey.passed_over.iter().take(shown) {
        let name = path.to_string_lossy();
        let _ = writeln!(out, "{}: not checked: this looks like {kind}", printable(&name));
    }
    if let rest @ 1.. = survey.passed_over.len().saturating_sub(shown) {
        let _ = writeln!(out, "and {} not checked; --notes lists them", counted(rest, "more file"));
    }
    if survey.reports.len() > 1 {
        let _ = writeln!(out, "\n{}", total(survey));
    }
    out
}

/// The findings and nothing else.
pub fn quiet_text(survey: &Survey, notes: bool, colour: bool) -> String {
    survey.reports.iter().map(|report| text::findings(report, notes, colour)).collect()
}

fn total(survey: &Survey) -> String {
    let checked = || survey.reports.iter().filter(|report| !report.is_refusal());
    let findings = || checked().flat_map(|report| &report.findings);
    let count = |severity| findings().filter(|finding| finding.severity == severity).count();
    let mut line = format!("{} checked: {}", counted(checked().count(), "file"), text::verdict(count));
    let left_out = survey.reports.len() - checked().count() + survey.passed_over.len() + survey.errors.len();
    if left_out > 0 {
        let _ = write!(line, "; {left_out} not checked");
    }
    line
}

pub fn json(survey: &Survey) -> String {
    let passed_over = survey.passed_over.iter().map(|(path, kind)| {
        Value::from(map! {"file" => path.to_string_lossy().into_owned(), "looks_like" => *kind})
    });
    let whole = map! {
        "version" => JSON_VERSION,
        "ok" => survey.exit_status() == 0,
        "reports" => survey.reports.iter().map(|report| json::report(report).into()).collect::<Vec<Value>>(),
        "not_checked" => passed_over.collect::<Vec<Value>>(),
    };
    write::json_in_ascii(&whole.into())
}

/// The findings and, unless `quiet`, a notice for each file of which something was not checked.
pub fn github(survey: &Survey, notes: bool, quiet: bool) -> String {
    let least = if notes { Severity::Note } else { Severity::Warning };
    let mut out: String = survey.reports.iter().map(|report| github::report(report, least)).collect();
    if !quiet {
        out.extend(survey.reports.iter().map(github::unchecked));
        for (path, kind) in &survey.passed_over {
            out += &github::not_checked(path, &[format!("this looks like {kind}")]);
        }
    }
    out
}
