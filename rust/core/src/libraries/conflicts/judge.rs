//! Which conflicts a stack has, how sure each is, and what cures them.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::search::{moves, smallest_change};
use super::{Certainty, Change, Conflict, Kind, Pinned, Stack};
use crate::schema::Version;
use crate::text::listing;

/// A conflict that the releases have.
#[derive(Clone, Debug)]
pub struct Found {
    pub conflict: &'static Conflict,
    /// The pins that have a part in it, in the conflict's order.
    pub pins: Vec<Pinned>,
    /// Why it may not bite after all, as a clause.
    pub doubt: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub found: Vec<Found>,
    /// The smallest change that leaves none of these conflicts and brings no other. None if none was found.
    pub cure: Option<Vec<Change>>,
}

impl Found {
    pub fn message(&self) -> String {
        let spell = |package| self.pins.iter().find(|pin| pin.package == package).map(Pinned::in_words);
        let told = self.conflict.describe(|package| spell(package).unwrap_or_default());
        self.doubt.iter().fold(told, |told, doubt| format!("{told}; {doubt}"))
    }
}

impl Stack {
    /// `reach` says whether the training gets to a conflict, given its releases.
    pub fn judge(&self, reach: impl Fn(&Conflict) -> Certainty) -> Verdict {
        let real = || self.conflicts().filter(|conflict| conflict.kind != Kind::Load);
        let had: Vec<_> =
            self.had().filter(|each| each.kind != Kind::Load && reach(each) > Certainty::No).collect();
        if had.is_empty() {
            return Verdict { found: Vec::new(), cure: Some(Vec::new()) };
        }
        let (mut reached, mut sure) = (Vec::new(), Vec::new());
        for conflict in real() {
            let certainty = reach(conflict);
            reached.extend((certainty > Certainty::No).then_some(conflict));
            sure.extend((certainty == Certainty::Sure && conflict.depends_on.is_none()).then_some(conflict));
        }
        let mut found: Vec<_> = had.into_iter().map(|each| self.found(each, reach(each), &sure)).collect();
        found.sort_by_key(|each| (each.conflict.kind == Kind::Requirement, each.doubt.is_some()));
        // A pair of releases that fails in one way often fails in others, and the first says enough.
        let mut pairs = Vec::new();
        found.retain(|Found { conflict, .. }| {
            let pair = (conflict.subject(), conflict.object());
            let is_told =
                pairs.contains(&pair) && (conflict.kind != Kind::Reported || conflict.when.is_empty());
            pairs.push(pair);
            !is_told
        });
        Verdict { found, cure: self.cure(&reached) }
    }

    /// The launches of a repository share their pins, so the last few cures are kept.
    fn cure(&self, reached: &[&'static Conflict]) -> Option<Vec<Change>> {
        const KEPT: usize = 64;
        type Question = (Vec<(&'static str, Version, Vec<Version>)>, Vec<usize>);
        static ANSWERS: Mutex<VecDeque<(Question, Option<Vec<Change>>)>> = Mutex::new(VecDeque::new());

        let pins = self.pins.iter().map(|pin| (pin.package.name, pin.release, pin.allowed.clone()));
        let question =
            (pins.collect(), reached.iter().map(|each| std::ptr::from_ref(*each).addr()).collect());
        // Nobody waits for the lock, which a forked process could find taken for good.
        if let Ok(answers) = ANSWERS.try_lock()
            && let Some((_, cure)) = answers.iter().find(|(asked, _)| *asked == question)
        {
            return cure.clone();
        }
        // Narrowing a range is less of a change than leaving one.
        let cure = smallest_change(self, reached, |pin| moves(pin, pin.allowed.iter().copied()))
            .or_else(|| smallest_change(self, reached, |pin| moves(pin, pin.package.installable())));
        if let Ok(mut answers) = ANSWERS.try_lock() {
            answers.truncate(KEPT - 1);
            answers.push_front((question, cure.clone()));
        }
        cure
    }

    /// A conflict that these releases have. `sure` are all that the training is sure to get to.
    pub fn found(&self, conflict: &'static Conflict, reach: Certainty, sure: &[&Conflict]) -> Found {
        let pins: Vec<_> = conflict.packages().filter_map(|package| self.get(package).cloned()).collect();
        let unknown = pins.iter().find(|pin| !pin.is_known()).map(|pin| {
            let preview = if pin.is_preview { "a preview of " } else { "" };
            format!("trainconf does not know {preview}{pin}, which may differ")
        });
        let unsure = || match (&conflict.depends_on, reach) {
            (Some(further), _) => Some(format!("this fails if {further}")),
            (None, Certainty::Sure) => None,
            (None, _) => Some(match conflict.condition() {
                Some(condition) => {
                    format!("this fails if the job runs {} with {condition}", conflict.subject().name)
                }
                None => format!("this fails if the job imports {}", conflict.subject().name),
            }),
        };
        let doubt = unknown.or_else(unsure).or_else(|| self.way_out(conflict, &pins, sure));
        Found { conflict, pins, doubt }
    }

    /// Says which other releases within the same ranges work together, if any do.
    fn way_out(&self, conflict: &Conflict, pins: &[Pinned], sure: &[&Conflict]) -> Option<String> {
        let is_open = |package| pins.iter().any(|pin| pin.package == package && !pin.is_exact());
        let is_settled = |package| is_open(package) || self.get(package).is_some_and(Pinned::is_exact);
        let counts = |each: &&Conflict| each.packages().any(is_open) && each.packages().all(is_settled);
        let (declared, failing): (Vec<_>, Vec<_>) =
            sure.iter().copied().filter(counts).partition(|each| each.kind == Kind::Requirement);
        let within = |pin: &Pinned| moves(pin, pin.allowed.iter().copied().filter(|_| is_open(pin.package)));
        let search =
            |more: &[&Conflict]| smallest_change(self, &[&[conflict], &failing[..], more].concat(), within);
        let changes =
            pins.iter().any(|pin| !pin.is_exact()).then(|| search(&declared).or_else(|| search(&[])))??;
        Some(format!("the pins also allow {}, which works", listing(changes, "with")))
    }
}
