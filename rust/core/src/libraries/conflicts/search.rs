//! The smallest change of pins that leaves no conflict: the fewest pins, and then the shortest moves.

use foldhash::HashSet;

use super::{Change, Conflict, Pinned, Stack};
use crate::schema::Version;

/// The sets of releases that one search tries. It then gives the best that it has found, if any.
const MOST_TRIALS: usize = 300_000;

/// Another torch means other CUDA libraries and other builds of every extension, so a move of it counts so much more.
const WEIGHT_OF_TORCH: usize = 4;

/// One bit for each conflict.
type Bits = Vec<u64>;

/// A release of one package, with the conflicts that it does not rule out.
struct Choice {
    release: Version,
    cost: usize,
    leaves: Bits,
}

struct Variable {
    /// The present release first, then the others from the cheapest on.
    choices: Vec<Choice>,
    /// The conflicts that the package has a part in.
    touches: Bits,
}

struct Search<'a> {
    variables: &'a [Variable],
    chosen: Vec<usize>,
    /// The variables that this branch may still change.
    is_free: Vec<bool>,
    best: Option<(usize, Vec<usize>)>,
    trials: usize,
}

/// `moves` gives the releases that a pin may be set to, each with its cost.
pub(super) fn smallest_change(
    stack: &Stack,
    conflicts: &[&Conflict],
    moves: impl Fn(&Pinned) -> Vec<(usize, Version)>,
) -> Option<Vec<Change>> {
    let variables: Vec<_> = stack.pins.iter().map(|pin| Variable::new(pin, conflicts, moves(pin))).collect();
    let is_free: Vec<_> = variables.iter().map(|variable| variable.choices.len() > 1).collect();
    let most_changes = is_free.iter().filter(|is_free| **is_free).count();
    let mut search =
        Search { variables: &variables, chosen: vec![0; variables.len()], is_free, best: None, trials: 0 };
    let (_, chosen) = (0..=most_changes).find_map(|changes| {
        search.go_on(changes, 0);
        search.best.take()
    })?;
    let changed = stack.pins.iter().zip(&variables).zip(chosen).filter(|(_, choice)| *choice > 0);
    Some(
        changed
            .map(|((pin, each), choice)| Change { package: pin.package, to: each.choices[choice].release })
            .collect(),
    )
}

/// The releases with how far each is from the pin's, in releases.
pub(super) fn moves(pin: &Pinned, releases: impl Iterator<Item = Version>) -> Vec<(usize, Version)> {
    let place = |release| pin.package.releases().partition_point(|other| *other < release);
    let weight = if pin.package.name == "torch" { WEIGHT_OF_TORCH } else { 1 };
    releases.map(|release| (place(release).abs_diff(place(pin.release)).max(1) * weight, release)).collect()
}

fn bits(conflicts: &[&Conflict], is_set: impl Fn(&Conflict) -> bool) -> Bits {
    let word =
        |chunk: &[&Conflict]| chunk.iter().rev().fold(0, |word, each| word << 1 | u64::from(is_set(each)));
    conflicts.chunks(64).map(word).collect()
}

impl Variable {
    fn new(pin: &Pinned, conflicts: &[&Conflict], mut moves: Vec<(usize, Version)>) -> Self {
        let touches = bits(conflicts, |each| each.packages().any(|package| package == pin.package));
        moves.sort_by_key(|(cost, release)| (*cost, std::cmp::Reverse(*release)));
        moves.insert(0, (0, pin.release));
        let mut releases: Vec<_> = moves.iter().map(|(_, release)| *release).collect();
        releases.sort_unstable();
        releases.dedup();
        // The `leaves` of all releases, one after the other.
        let words = touches.len();
        let untouched: Bits =
            bits(conflicts, |_| true).iter().zip(&touches).map(|(all, own)| all & !own).collect();
        let mut table = untouched.repeat(releases.len());
        for (at, conflict) in conflicts.iter().enumerate() {
            let own = conflict.releases.iter().find(|side| side.package == pin.package);
            for places in own.iter().flat_map(|side| side.spans.places_in(&releases)) {
                places.for_each(|place| table[place * words + at / 64] |= 1 << (at % 64));
            }
        }
        // Of releases that have the same conflicts, only the cheapest is worth trying.
        let mut seen = HashSet::default();
        let choice = |(cost, release)| {
            let leaves = &table[releases.partition_point(|other| *other < release) * words..][..words];
            seen.insert(leaves).then(|| Choice { release, cost, leaves: leaves.to_vec() })
        };
        Self { choices: moves.into_iter().filter_map(choice).collect(), touches }
    }
}

impl Search<'_> {
    /// The free variables of the remaining conflict that has the fewest. None if no conflict remains.
    fn next_branches(&self) -> Option<u32> {
        let mut fewest: Option<u32> = None;
        for word in 0..self.variables.first()?.touches.len() {
            let chosen = self.variables.iter().zip(&self.chosen);
            let mut left =
                chosen.fold(u64::MAX, |left, (each, choice)| left & each.choices[*choice].leaves[word]);
            while left != 0 {
                let is_branch = |at: &usize| {
                    self.is_free[*at] && self.variables[*at].touches[word] >> left.trailing_zeros() & 1 == 1
                };
                let branches =
                    (0..self.variables.len()).filter(is_branch).fold(0_u32, |set, at| set | 1 << at);
                fewest = fewest.into_iter().chain([branches]).min_by_key(|set| set.count_ones());
                left &= left - 1;
            }
        }
        fewest
    }

    fn go_on(&mut self, changes_left: usize, cost: usize) {
        self.trials += 1;
        let Some(branches) = self.next_branches() else {
            self.best = Some((cost, self.chosen.clone()));
            return;
        };
        let (variables, was_free) = (self.variables, self.is_free.clone());
        for at in (0..variables.len()).filter(|at| changes_left > 0 && branches >> at & 1 == 1) {
            // Every cure that changes this package is tried here, so the later branches leave it as it is.
            self.is_free[at] = false;
            for (index, choice) in variables[at].choices.iter().enumerate().skip(1) {
                let is_dearer = self.best.as_ref().is_some_and(|(best, _)| cost + choice.cost >= *best);
                if is_dearer || self.trials > MOST_TRIALS {
                    break;
                }
                self.chosen[at] = index;
                self.go_on(changes_left - 1, cost + choice.cost);
            }
            self.chosen[at] = 0;
        }
        self.is_free = was_free;
    }
}
