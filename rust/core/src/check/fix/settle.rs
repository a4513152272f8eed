//! Applies fixes and checks again, until none is left to apply.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::Fixed;
use super::round::{Offer, round};
use crate::check::Report;
use crate::edit::Edit;
use crate::error::Result;
use crate::finding::{Change, Finding, Fix, Severity};
use crate::path::KeyPath;

/// One fix can uncover another, such as a misspelt key inside a misplaced section, and a round changes one file.
/// Real launches settle in a few rounds.
const ROUNDS: usize = 50;

/// Finding out which unsafe fixes add an error takes further checks. The search ends once those have gone over this
/// many findings in all, so that a huge file is checked only a few more times. Fixes still in doubt are left out.
const SEARCHED_FINDINGS: usize = 1_000_000;

/// How to check and change a `T`: a config, or the files of a launch.
pub(super) struct Fixer<'a, T> {
    pub check: &'a dyn Fn(&T) -> Result<Report>,
    #[expect(clippy::type_complexity)]
    pub apply: &'a dyn Fn(&T, Option<&Path>, &Change) -> Option<T>,
}

impl<T> Fixer<'_, T> {
    /// Applies the safe fixes, and with `unsafe_too` each of the others that adds no error.
    pub fn settle(&self, start: T, unsafe_too: bool) -> Result<Fixed<T>> {
        // Safe fixes go first, since they may leave nothing to choose.
        let mut current = self.apply_all(start, Vec::new(), |_, fix| fix.safe)?;
        let mut budget = SEARCHED_FINDINGS;
        for _ in (0..ROUNDS).take_while(|_| unsafe_too) {
            let Some(mut next) = self.unsafe_round(&current, &mut budget)? else { break };
            current.applied.append(&mut next.applied);
            current = Fixed { applied: current.applied, ..next };
        }
        Ok(current)
    }

    /// Applies the wanted fixes, and those that they uncover. `applied` holds the fixes that led to `result`.
    fn apply_all(
        &self,
        mut result: T,
        mut applied: Vec<Finding>,
        is_wanted: impl Fn(&Finding, &Fix) -> bool,
    ) -> Result<Fixed<T>> {
        let mut report = (self.check)(&result)?;
        for _ in 0..ROUNDS {
            let by_grade = [true, false].map(|safe| {
                offers_by_file(&report, |finding, fix| fix.safe == safe && is_wanted(finding, fix))
            });
            let Some((next, done)) =
                by_grade.iter().flatten().find_map(|offers| self.apply_once(&result, offers))
            else {
                break;
            };
            applied.extend(done);
            result = next;
            report = (self.check)(&result)?;
        }
        Ok(Fixed { result, applied, report })
    }

    fn apply_once(&self, current: &T, offers: &[Offer]) -> Option<(T, Vec<Finding>)> {
        let file = file_of(offers.first()?.1);
        let (next, done) = round(current, offers, |current, change| (self.apply)(current, file, change))?;
        Some((next, done.into_iter().cloned().collect()))
    }

    /// Applies as many of one file's unsafe fixes as add no error. If together they add one, it tries smaller groups.
    fn unsafe_round(&self, current: &Fixed<T>, budget: &mut usize) -> Result<Option<Fixed<T>>> {
        let known_errors: HashSet<_> = errors(&current.report).map(identity).collect();
        for offers in offers_by_file(&current.report, |_, fix| !fix.safe) {
            let (mut groups, mut accepted, mut best) = (vec![offers], Vec::new(), None);
            while let Some(group) = groups.pop() {
                let tried = [accepted.as_slice(), &group].concat();
                if let Some(outcome) = self.without_new_errors(&current.result, &tried, &known_errors)? {
                    (accepted, best) = (tried, Some(outcome));
                } else if group.len() > 1 {
                    groups.extend(halves(group));
                }
                *budget = budget.saturating_sub(current.report.findings.len());
                if *budget == 0 {
                    break;
                }
            }
            if best.is_some() {
                return Ok(best);
            }
        }
        Ok(None)
    }

    /// The outcome of some fixes and of those that follow from them, unless it has an error that is not known yet.
    fn without_new_errors(
        &self,
        current: &T,
        offers: &[Offer],
        known_errors: &HashSet<Identity>,
    ) -> Result<Option<Fixed<T>>> {
        let Some((next, done)) = self.apply_once(current, offers) else { return Ok(None) };
        let is_new_error = |finding: &Finding| {
            finding.severity == Severity::Error && !known_errors.contains(&identity(finding))
        };
        // An error can hide others: an optimizer's parameters are checked only once its type is right.
        let cures_error = done.iter().any(|finding| finding.severity == Severity::Error);
        let outcome =
            self.apply_all(next, done, |finding, fix| fix.safe || cures_error && is_new_error(finding))?;
        Ok(Some(outcome).filter(|outcome| !outcome.report.findings.iter().any(is_new_error)))
    }
}

/// What stays the same about a finding while its file is edited: the rule, the file and the key.
type Identity = (&'static str, Option<PathBuf>, KeyPath);

fn identity(finding: &Finding) -> Identity {
    (finding.rule, finding.primary.source().map(|source| source.path.clone()), finding.path().clone())
}

fn errors(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| finding.severity == Severity::Error)
}

fn file_of(fix: &Fix) -> Option<&Path> {
    fix.source.as_ref().map(|source| source.path.as_path())
}

/// The wanted fixes, grouped by the file that they change.
fn offers_by_file(report: &Report, is_wanted: impl Fn(&Finding, &Fix) -> bool) -> Vec<Vec<Offer<'_>>> {
    let mut groups: Vec<Vec<Offer>> = Vec::new();
    for finding in &report.findings {
        let Some(fix) = finding.fix.as_ref().filter(|fix| is_wanted(finding, fix)) else { continue };
        match groups.iter_mut().find(|offers| file_of(offers[0].1) == file_of(fix)) {
            Some(offers) => offers.push((finding, fix)),
            None => groups.push(vec![(finding, fix)]),
        }
    }
    groups
}

/// Two smaller groups, of which the last is tried first. Removals are set apart before anything else, since a huge
/// file has little but those, and they rarely add an error.
fn halves(mut offers: Vec<Offer<'_>>) -> [Vec<Offer<'_>>; 2] {
    // A file lists its findings by line and a mapping by severity, and both must end alike.
    offers.sort_by_cached_key(|(finding, _)| {
        (finding.severity != Severity::Error, finding.rule, finding.path().to_string())
    });
    let removes = |(_, fix): &Offer| matches!(&fix.change, Change::Edits(edits) if matches!(edits[..], [Edit::Remove(_)]));
    let (removals, others): (Vec<_>, Vec<_>) = offers.iter().copied().partition(removes);
    if removals.is_empty() || others.is_empty() {
        let (first, second) = offers.split_at(offers.len() / 2);
        return [second.to_vec(), first.to_vec()];
    }
    [others, removals]
}
