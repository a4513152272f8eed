//! Reports as data. docs/formats.md lists the fields, which are only ever added to.

use crate::check::Report;
use crate::finding::Finding;
use crate::map;
use crate::value::{Map, Value};

/// A report as a map.
pub fn report(report: &Report) -> Map {
    map! {
        "file" => report.file.as_ref().map(|file| file.to_string_lossy().into_owned()),
        "kind" => report.kind.name(),
        "ok" => report.ok(),
        "host" => report.host.name(),
        "deepspeed" => report.release.asked.to_string(),
        "checked_as" => report.release.schema.version.to_string(),
        "world_size" => report.world_size,
        "findings" => report.findings.iter().map(|each| finding(each).into()).collect::<Vec<Value>>(),
    }
}

/// A finding as a map.
pub fn finding(finding: &Finding) -> Map {
    map! {
        "rule" => finding.rule,
        "severity" => finding.severity.name(),
        "path" => finding.path.to_string(),
        "message" => finding.message.as_str(),
        "file" => finding.source.as_ref().map(|source| source.path.to_string_lossy().into_owned()),
        "line" => finding.position.map(|(line, _)| line as i64),
        "column" => finding.position.map(|(_, column)| column as i64),
        "fix" => finding.fix.as_ref().map(|fix| map! {"title" => fix.title.as_str(), "safe" => fix.safe}),
    }
}
