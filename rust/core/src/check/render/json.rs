//! Reports as data. docs/formats.md lists the fields, which are only ever added to.

use std::borrow::Cow;

use foldhash::HashSet;

use crate::check::Report;
use crate::finding::{Finding, Label, Unchecked};
use crate::map;
use crate::secrets::Mask;
use crate::value::{Map, Value};

/// A finding with its places looked up and its secrets masked.
pub struct ShownFinding<'a> {
    pub rule: &'static str,
    pub severity: &'static str,
    /// The primary label, with the finding's message.
    pub label: ShownLabel<'a>,
    /// Its title, and whether it is safe.
    pub fix: Option<(Cow<'a, str>, bool)>,
    pub related: Vec<ShownLabel<'a>>,
}

pub struct ShownLabel<'a> {
    pub path: String,
    pub message: Cow<'a, str>,
    pub file: Option<String>,
    /// Line and column, from 1.
    pub position: Option<(usize, usize)>,
}

pub fn findings(report: &Report) -> impl ExactSizeIterator<Item = ShownFinding<'_>> {
    report.findings.iter().map(|finding| ShownFinding::of(finding, &report.mask))
}

/// A report as a map.
pub fn report(report: &Report) -> Map {
    let mut seen = HashSet::default();
    let first_of_each = report.releases.all().filter(|chosen| seen.insert(chosen.library().package));
    let versions = first_of_each.map(|chosen| (chosen.library().package, chosen.release.asked.to_string()));
    let unchecked = report.unchecked.iter().map(|each| unchecked(each, &report.mask).into());
    map! {
        "file" => report.file.as_ref().map(|file| report.mask.text(&file.to_string_lossy()).into_owned()),
        "kind" => report.kind.name(),
        "ok" => report.ok(),
        "host" => report.host.name(),
        "deepspeed" => report.releases.deepspeed.release.asked.to_string(),
        "checked_as" => report.releases.deepspeed.release.schema.version.to_string(),
        "versions" => versions.collect::<Map>(),
        "world_size" => report.world_size,
        "findings" => findings(report).map(|each| each.to_map().into()).collect::<Vec<Value>>(),
        "unchecked" => unchecked.collect::<Vec<Value>>(),
    }
}

impl<'a> ShownFinding<'a> {
    fn of(finding: &'a Finding, mask: &Mask) -> Self {
        Self {
            rule: finding.rule,
            severity: finding.severity.name(),
            label: ShownLabel::of(&finding.primary, &finding.message, mask),
            fix: finding.fix.as_ref().map(|fix| (mask.text(&fix.title), fix.safe)),
            related: finding.related.iter().map(|label| ShownLabel::of(label, &label.note, mask)).collect(),
        }
    }

    fn to_map(&self) -> Map {
        let fix = self.fix.as_ref().map(|(title, safe)| map! {"title" => &**title, "safe" => *safe});
        let related = self.related.iter().map(|label| Value::Map(label.fields().into_iter().collect()));
        let head = [("rule", self.rule.into()), ("severity", self.severity.into())];
        let tail = [("fix", fix.into()), ("related", related.collect::<Vec<_>>().into())];
        head.into_iter().chain(self.label.fields()).chain(tail).collect()
    }
}

impl<'a> ShownLabel<'a> {
    fn of(label: &Label, message: &'a str, mask: &Mask) -> Self {
        let masked = |text: String| match mask.text(&text) {
            Cow::Owned(masked) => masked,
            Cow::Borrowed(_) => text,
        };
        Self {
            path: masked(label.origin.path.steps().join(".")),
            message: mask.text(message),
            file: label.source().map(|source| masked(source.path.to_string_lossy().into_owned())),
            position: label.position(),
        }
    }

    fn fields(&self) -> [(&'static str, Value); 5] {
        [
            ("path", self.path.as_str().into()),
            ("message", (*self.message).into()),
            ("file", self.file.as_deref().into()),
            ("line", self.position.map(|(line, _)| line as i64).into()),
            ("column", self.position.map(|(_, column)| column as i64).into()),
        ]
    }
}

fn unchecked(unchecked: &Unchecked, mask: &Mask) -> Map {
    map! {
        "what" => &*mask.text(&unchecked.what),
        "message" => &*mask.text(&unchecked.to_string()),
        "flag" => unchecked.flag,
    }
}
