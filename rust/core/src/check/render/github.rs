//! Findings as workflow commands, which GitHub Actions shows on the lines of a pull request.

use std::fmt::Write;
use std::path::Path;

use crate::check::Report;
use crate::finding::Severity;
use crate::launch::FileKind;
use crate::text::printable;

/// One line for each finding of at least the given severity.
pub fn report(report: &Report, least: Severity) -> String {
    let mut out = String::new();
    for finding in report.findings.iter().filter(|finding| finding.severity >= least) {
        let level = if finding.severity == Severity::Note { "notice" } else { finding.severity.name() };
        let _ = write!(out, "::{level} title=trainconf ({})", finding.rule);
        if let (Some(source), Some((line, column))) = (finding.primary.source(), finding.primary.position()) {
            let _ =
                write!(out, ",file={},line={line},col={column}", property(&source.path.to_string_lossy()));
        }
        let others = finding.related.iter().filter_map(|label| {
            Some(format!(" (see also {}:{})", label.source()?.path.display(), label.position()?.0))
        });
        let _ = writeln!(
            out,
            "::{}",
            data(&report.mask.text(&(finding.message.clone() + &others.collect::<String>())))
        );
    }
    out
}

/// What a report on a script or a recipe could not look at.
pub fn unchecked(report: &Report) -> String {
    let is_launch = matches!(report.kind, FileKind::Script | FileKind::Recipe(_));
    let lines: Vec<String> =
        report.unchecked.iter().map(|each| report.mask.text(&each.to_string()).into()).collect();
    report
        .file
        .as_ref()
        .filter(|_| is_launch && !lines.is_empty())
        .map(|file| not_checked(file, &lines))
        .unwrap_or_default()
}

/// One notice for all the lines, since GitHub shows only a few for each step.
pub(super) fn not_checked(file: &Path, lines: &[String]) -> String {
    let lines: Vec<_> = lines.iter().map(|line| data(line)).collect();
    format!(
        "::notice title=trainconf (not checked),file={}::{}\n",
        property(&file.to_string_lossy()),
        lines.join("%0A")
    )
}

fn data(text: &str) -> String {
    printable(text).replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
