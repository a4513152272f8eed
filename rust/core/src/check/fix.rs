//! Applies the fixes that findings offer, until none is left.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;

use super::{CheckOptions, Report, check, check_file};
use crate::edit::{self, Edit};
use crate::error::Result;
use crate::finding::{Change, Finding, Fix};
use crate::path::KeyPath;
use crate::source::Source;
use crate::system::{InMemory, System, atomic};
use crate::value::Map;

/// One fix can uncover another, such as a misspelt key inside a misplaced section, and a round changes one file.
/// Real launches settle in a few rounds.
const ROUNDS: usize = 50;

/// If a round's edits fail together, this many are tried one by one.
const SINGLE_TRIES: usize = 200;

#[derive(Clone, Debug)]
pub struct Fixed<T> {
    pub result: T,
    /// The findings whose fixes were applied.
    pub applied: Vec<Finding>,
    /// The check of the result.
    pub report: Report,
}

#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub before: Arc<Source>,
    pub after: Arc<Source>,
}

impl Fixed<Vec<ChangedFile>> {
    /// Writes the changed files, each in one step.
    pub fn write(&self) -> Result<()> {
        self.result.iter().try_for_each(|file| atomic::write(&file.after.path, &file.after.to_bytes()))
    }
}

/// The config with the safe fixes applied, and with `risky` the others too. Files that it names are left alone.
pub fn fix(config: &Map, options: &CheckOptions, risky: bool) -> Result<Fixed<Map>> {
    let apply = |config: &Map, file: Option<&Path>, change: &Change| match (file, change) {
        (None, Change::Edits(edits)) => edit::apply(config, edits).ok(),
        _ => None,
    };
    settle(config.clone(), risky, |config| Ok(check(config, options)), apply)
}

/// As [`fix`], for a file and every file that it names. They keep their comments and layout. Nothing is written.
pub fn fix_file(path: &Path, options: &CheckOptions, risky: bool) -> Result<Fixed<Vec<ChangedFile>>> {
    let apply = |files: &InMemory, file: Option<&Path>, change: &Change| {
        let mut changed = files.clone();
        changed.put(change.applied_to(&*files.read(file?).ok()?)?);
        Some(changed)
    };
    let check = |files: &InMemory| {
        let mut options = options.clone();
        options.launch.system = Arc::new(files.clone());
        check_file(path, &options)
    };
    let unchanged = &options.launch.system;
    let Fixed { result, applied, report } =
        settle(InMemory::above(Arc::clone(unchanged)), risky, check, apply)?;
    let changed = |after: &Arc<Source>| {
        Ok(ChangedFile { before: unchanged.read(&after.path)?, after: Arc::clone(after) })
    };
    Ok(Fixed { result: result.files().into_iter().map(changed).collect::<Result<_>>()?, applied, report })
}

fn settle<T>(
    mut current: T,
    risky: bool,
    check: impl Fn(&T) -> Result<Report>,
    apply: impl Fn(&T, Option<&Path>, &Change) -> Option<T>,
) -> Result<Fixed<T>> {
    let mut applied = Vec::new();
    let mut report = check(&current)?;
    for _ in 0..ROUNDS {
        // Safe fixes go first, since they may leave nothing to choose.
        let grades = [true, false].into_iter().filter(|safe| *safe || risky);
        let mut batches = grades.flat_map(|safe| offers_by_file(&report, safe));
        let Some((next, done)) = batches.find_map(|(file, offers)| {
            round(&current, &offers, |current, change| apply(current, file, change))
        }) else {
            break;
        };
        drop(batches);
        applied.extend(done.into_iter().cloned());
        current = next;
        report = check(&current)?;
    }
    Ok(Fixed { result: current, applied, report })
}

type Offer<'a> = (&'a Finding, &'a Fix);

/// The fixes of one grade, by the file that they change.
fn offers_by_file(report: &Report, safe: bool) -> Vec<(Option<&Path>, Vec<Offer<'_>>)> {
    let mut groups: Vec<(Option<&Path>, Vec<Offer>)> = Vec::new();
    for finding in &report.findings {
        let Some(fix) = finding.fix.as_ref().filter(|fix| fix.safe == safe) else { continue };
        let file = fix.source.as_ref().map(|source| source.path.as_path());
        match groups.iter_mut().find(|(other, _)| *other == file) {
            Some((_, offers)) => offers.push((finding, fix)),
            None => groups.push((file, vec![(finding, fix)])),
        }
    }
    groups
}

/// Applies as many of one file's fixes as do not touch each other.
fn round<'a, T>(
    current: &T,
    offers: &[Offer<'a>],
    apply: impl Fn(&T, &Change) -> Option<T>,
) -> Option<(T, Vec<&'a Finding>)> {
    let mut whole_file =
        offers.iter().filter(|(_, fix)| !matches!(fix.change, Change::Edits(_) | Change::Text(_)));
    let alone = |(finding, fix): &Offer<'a>| Some((apply(current, &fix.change)?, vec![*finding]));
    if let Some(done) = whole_file.by_ref().take(SINGLE_TRIES).find_map(alone) {
        return Some(done);
    }
    stretches_of_text(current, offers, &apply).or_else(|| keys(current, offers, &apply))
}

fn stretches_of_text<'a, T>(
    current: &T,
    offers: &[Offer<'a>],
    apply: &impl Fn(&T, &Change) -> Option<T>,
) -> Option<(T, Vec<&'a Finding>)> {
    let mut texts: Vec<_> = (offers.iter())
        .filter_map(
            |(finding, fix)| {
                if let Change::Text(edits) = &fix.change { Some((*finding, edits)) } else { None }
            },
        )
        .collect();
    texts.sort_by_key(|(_, edits)| edits.iter().map(|edit| edit.span.start).min());
    let (mut together, mut done, mut free_from) = (Vec::new(), Vec::new(), 0);
    for (finding, edits) in texts {
        if edits.iter().all(|edit| edit.span.start >= free_from) {
            free_from = edits.iter().map(|edit| edit.span.end + 1).max().unwrap_or(free_from);
            together.extend(edits.iter().cloned());
            done.push(finding);
        }
    }
    Some((apply(current, &Change::Text(Some(together).filter(|all| !all.is_empty())?))?, done))
}

fn keys<'a, T>(
    current: &T,
    offers: &[Offer<'a>],
    apply: &impl Fn(&T, &Change) -> Option<T>,
) -> Option<(T, Vec<&'a Finding>)> {
    let mut claims = Claims::default();
    let independent: Vec<(&Finding, &[Edit])> = (offers.iter())
        .filter_map(|(finding, fix)| match &fix.change {
            Change::Edits(edits) if claims.take(edits) => Some((*finding, edits.as_slice())),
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
