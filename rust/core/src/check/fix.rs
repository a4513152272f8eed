//! Applies the fixes that findings offer, until none is left.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Change, CheckOptions, Finding, Report, check, check_source};
use crate::edit::{self, Edit};
use crate::error::Result;
use crate::path::KeyPath;
use crate::read::{Reader, parse};
use crate::source::{Encoding, Source};
use crate::value::Map;

/// One fix can uncover another, such as a misspelt key inside a misplaced section. Real files settle in a few rounds.
const ROUNDS: usize = 25;

/// If a round's edits fail together, this many are tried one by one.
const SINGLE_TRIES: usize = 200;

/// The outcome of fixing.
#[derive(Clone, Debug)]
pub struct Fixed<T> {
    /// The config or the file, fixed.
    pub result: T,
    /// The findings whose fixes were applied.
    pub applied: Vec<Finding>,
    /// The check of the result.
    pub report: Report,
}

/// The config with the safe fixes applied, and with `risky` the others too.
pub fn fix(config: &Map, options: &CheckOptions, risky: bool) -> Result<Fixed<Map>> {
    let apply = |config: &Map, change: &Change| match change {
        Change::Edits(edits) => edit::apply(config, edits).ok(),
        _ => None,
    };
    settle(config.clone(), risky, |config| Ok(check(config, options)), apply)
}

/// As [`fix`], for the text of a file, which keeps its comments and layout. Nothing is written.
pub fn fix_source(source: Arc<Source>, options: &CheckOptions, risky: bool) -> Result<Fixed<Arc<Source>>> {
    let apply = |source: &Arc<Source>, change: &Change| {
        let meant = source.meant_reader();
        let reader = if meant == Reader::MeantJson && parse(&source.text, meant).is_err() {
            Reader::Hjson
        } else {
            meant
        };
        let mut fixed = source.with_text(match change {
            Change::Edits(edits) => edit::rewrite(&source.text, reader, edits).ok()?,
            Change::StrictJson => edit::strict_json(&source.text).ok()?,
            Change::DropDuplicates => edit::drop_duplicates(&source.text, reader).ok()?,
            Change::Utf8 => source.text.clone(),
        });
        if *change == Change::Utf8 {
            fixed.encoding = Encoding::Utf8;
        }
        (fixed.text != source.text || fixed.encoding != source.encoding).then(|| Arc::new(fixed))
    };
    settle(source, risky, |source| check_source(source, options), apply)
}

fn settle<T>(
    mut current: T,
    risky: bool,
    check: impl Fn(&T) -> Result<Report>,
    apply: impl Fn(&T, &Change) -> Option<T>,
) -> Result<Fixed<T>> {
    let mut applied = Vec::new();
    let mut report = check(&current)?;
    for _ in 0..ROUNDS {
        let Some((next, done)) = round(&current, &report, risky, &apply) else { break };
        applied.extend(done.into_iter().cloned());
        current = next;
        report = check(&current)?;
    }
    Ok(Fixed { result: current, applied, report })
}

/// Applies one change to the whole text, or else as many edits as do not touch each other.
fn round<'a, T>(
    current: &T,
    report: &'a Report,
    risky: bool,
    apply: &impl Fn(&T, &Change) -> Option<T>,
) -> Option<(T, Vec<&'a Finding>)> {
    // A launcher's report also holds findings about the DeepSpeed file that it names.
    let is_here =
        |finding: &&Finding| finding.source.as_ref().map(|source| &source.path) == report.file.as_ref();
    let offers = |safe: bool| {
        let wanted = report.findings.iter().filter(is_here);
        wanted.filter_map(move |finding| {
            Some((finding, &finding.fix.as_ref().filter(|fix| fix.safe == safe)?.change))
        })
    };
    // Safe fixes go first, since they may leave nothing to choose.
    [true, false].into_iter().filter(|safe| *safe || risky).find_map(|safe| {
        let mut whole_text =
            offers(safe).filter(|(_, change)| !matches!(change, Change::Edits(_))).take(SINGLE_TRIES);
        if let Some(done) =
            whole_text.find_map(|(finding, change)| Some((apply(current, change)?, vec![finding])))
        {
            return Some(done);
        }
        let mut claims = Claims::default();
        let independent: Vec<(&Finding, &[Edit])> = offers(safe)
            .filter_map(|(finding, change)| match change {
                Change::Edits(edits) if claims.take(edits) => Some((finding, edits.as_slice())),
                _ => None,
            })
            .collect();
        let together: Vec<Edit> = independent.iter().flat_map(|(_, edits)| edits.iter().cloned()).collect();
        if let Some(next) =
            Some(together).filter(|all| !all.is_empty()).and_then(|all| apply(current, &Change::Edits(all)))
        {
            return Some((next, independent.into_iter().map(|(finding, _)| finding).collect()));
        }
        let (mut latest, mut done) = (None, Vec::new());
        for (finding, edits) in independent.into_iter().take(SINGLE_TRIES) {
            if let Some(next) = apply(latest.as_ref().unwrap_or(current), &Change::Edits(edits.to_vec())) {
                latest = Some(next);
                done.push(finding);
            }
        }
        latest.map(|latest| (latest, done))
    })
}

/// The paths that a round's edits touch, and the sections above them.
#[derive(Default)]
struct Claims {
    touched: HashSet<KeyPath>,
    above: HashSet<KeyPath>,
}

impl Claims {
    fn take(&mut self, edits: &[Edit]) -> bool {
        let paths = || {
            edits.iter().flat_map(|edit| match edit {
                Edit::Set(path, _) | Edit::Remove(path) => vec![path],
                Edit::Move(from, to) => vec![from, to],
            })
        };
        let upward = |path: &KeyPath| {
            (1..=path.steps().len())
                .map(|length| path.steps()[..length].iter().cloned().collect())
                .collect::<Vec<KeyPath>>()
        };
        if paths().any(|path| {
            self.above.contains(path) || upward(path).iter().any(|outer| self.touched.contains(outer))
        }) {
            return false;
        }
        self.touched.extend(paths().cloned());
        self.above.extend(paths().flat_map(upward));
        true
    }
}
