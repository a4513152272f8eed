//! Findings that the user has asked not to see: by rule, by file, or by a comment at their line.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use super::project::PerFileIgnores;
use super::{CheckOptions, rules};
use crate::finding::{Finding, Place};
use crate::source::Source;

/// The rules that the comments of a file silence.
#[derive(Default)]
struct Comments {
    /// By line, from 1.
    by_line: HashMap<usize, Arc<[&'static str]>>,
    anywhere: Vec<&'static str>,
}

pub(super) fn drop_silenced(findings: &mut Vec<Finding>, options: &CheckOptions) {
    // Without a file there is no comment and no pattern that could match.
    if options.ignore.is_empty() && findings.iter().all(|finding| finding.primary.source().is_none()) {
        return;
    }
    let mut files: HashMap<PathBuf, Comments> = HashMap::default();
    let mut has_comment = |place: Place, rule: &'static str| {
        let comments = files.entry(place.source.path.clone()).or_insert_with(|| Comments::of(&place.source));
        let is_whole_file = place.span == (0..0);
        let rules = match comments.by_line.is_empty() || is_whole_file {
            true => Some(&comments.anywhere[..]),
            false => comments.by_line.get(&place.line()).map(|rules| &rules[..]),
        };
        rules.is_some_and(|rules| rules.contains(&rule))
    };
    findings.retain(|finding| {
        let is_off_in_file = |(project, source): (&Arc<PerFileIgnores>, &Arc<Source>)| {
            project.rules_for(&source.path).iter().any(|rule| rule.name == finding.rule)
        };
        // A flag's value may be written far from the flag, and a comment at either counts.
        let places = [
            finding.primary.place(),
            finding.primary.origin.place(false).filter(|place| !place.span.is_empty()),
        ];
        !(options.ignore.iter().any(|rule| rule.name == finding.rule)
            || options.per_file_ignores.as_ref().zip(finding.primary.source()).is_some_and(is_off_in_file)
            || places.into_iter().flatten().any(|place| has_comment(place, finding.rule)))
    });
}

impl Comments {
    /// A comment counts for its own line. One that stands alone also counts for the next line that is no comment, and
    /// for the lines that continue that one, since a continued command can hold no comment.
    fn of(source: &Source) -> Self {
        let mut comments = Self::default();
        if !source.text.contains("trainconf:") {
            return comments;
        }
        let mut carried: Arc<[&'static str]> = Arc::default();
        for (number, line) in (1..).zip(source.text.lines().map(str::trim)) {
            let mut rules = Arc::clone(&carried);
            if let Some(names) = named_in(line) {
                let names: Vec<_> = names
                    .split(',')
                    .filter_map(|name| rules::all().find(|rule| rule.name == name.trim()))
                    .collect();
                let with = |earlier: &[&'static str]| {
                    let mut all: Vec<_> =
                        names.iter().map(|rule| rule.name).chain(earlier.iter().copied()).collect();
                    all.sort_unstable();
                    all.dedup();
                    all
                };
                (rules, comments.anywhere) = (with(&carried).into(), with(&comments.anywhere));
            }
            let goes_on = line.starts_with('#') || line.starts_with("//") || line.ends_with('\\');
            carried = if goes_on { Arc::clone(&rules) } else { Arc::default() };
            if !rules.is_empty() {
                comments.by_line.insert(number, rules);
            }
        }
        comments
    }
}

/// What stands between the brackets of `# trainconf: ignore[a, b]`.
fn named_in(line: &str) -> Option<&str> {
    let (before, after) = line.rsplit_once("trainconf:")?;
    let is_comment = ["#", "//", "/*"].iter().any(|mark| before.trim_end().ends_with(mark));
    Some(after.trim_start().strip_prefix("ignore[").filter(|_| is_comment)?.split_once(']')?.0)
}
