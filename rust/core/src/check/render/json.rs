//! Reports as data. docs/formats.md lists the fields, which are only ever added to.

use foldhash::HashSet;

use crate::check::Report;
use crate::finding::{Finding, Label, Unchecked};
use crate::map;
use crate::value::{Map, Value};

/// A report as a map.
pub fn report(report: &Report) -> Map {
    let mut seen = HashSet::default();
    let first_of_each = report.releases.all().filter(|chosen| seen.insert(chosen.library().package));
    let versions = first_of_each.map(|chosen| (chosen.library().package, chosen.release.asked.to_string()));
    report.mask.map(&map! {
        "file" => report.file.as_ref().map(|file| file.to_string_lossy().into_owned()),
        "kind" => report.kind.name(),
        "ok" => report.ok(),
        "host" => report.host.name(),
        "deepspeed" => report.releases.deepspeed.release.asked.to_string(),
        "checked_as" => report.releases.deepspeed.release.schema.version.to_string(),
        "versions" => versions.collect::<Map>(),
        "world_size" => report.world_size,
        "findings" => report.findings.iter().map(|each| finding(each).into()).collect::<Vec<Value>>(),
        "unchecked" => report.unchecked.iter().map(|each| unchecked(each).into()).collect::<Vec<Value>>(),
    })
}

fn finding(finding: &Finding) -> Map {
    let related = |label: &Label| {
        Value::Map(
            map! {"path" => label.origin.to_string(), "message" => label.note.as_str()}.merge(&place(label)),
        )
    };
    let head = map! {
        "rule" => finding.rule,
        "severity" => finding.severity.name(),
        "path" => finding.path().to_string(),
        "message" => finding.message.as_str(),
    };
    head.merge(&place(&finding.primary)).merge(&map! {
        "fix" => finding.fix.as_ref().map(|fix| map! {"title" => fix.title.as_str(), "safe" => fix.safe}),
        "related" => finding.related.iter().map(related).collect::<Vec<Value>>(),
    })
}

fn place(label: &Label) -> Map {
    let position = label.position();
    map! {
        "file" => label.source().map(|source| source.path.to_string_lossy().into_owned()),
        "line" => position.map(|(line, _)| line as i64),
        "column" => position.map(|(_, column)| column as i64),
    }
}

fn unchecked(unchecked: &Unchecked) -> Map {
    map! {"what" => unchecked.what.as_str(), "message" => unchecked.to_string(), "flag" => unchecked.flag}
}
