//! Findings as workflow commands, which GitHub Actions shows on the lines of a pull request.

use std::fmt::Write;

use crate::check::Report;
use crate::finding::Severity;
use crate::text::printable;

/// One line for each finding of at least the given severity.
pub fn report(report: &Report, least: Severity) -> String {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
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
        let _ = writeln!(out, "::{}", data(&(super::text::headline(finding) + &others.collect::<String>())));
    }
    out
}
