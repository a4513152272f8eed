//! The results of a scan so far. Every point counts as a run, as a repeat of one, or as refused.

use std::fmt::Display;
use std::ops::Range;

use foldhash::HashSet;
use hashbrown::hash_table::{Entry, HashTable};

use super::evaluator::{Evaluator, Refusal};
use super::{Dropped, Run, StoredIds, Sweep};
use crate::error::{Error, Result};
use crate::identity::RunId;

/// An evaluator checks for an interruption after this many points.
const POINTS_BETWEEN_POLLS: u64 = 256;

/// [`Scan::finish`](super::Scan::finish) stops here, at about 4 GB, before the machine runs out of memory.
pub(super) const MOST_HELD_RUNS: usize = 100_000_000;
/// A list of so many runs is never copied again.
pub(super) const MANY_RUNS: usize = 1 << 20;

/// The refusal of a sweep with more runs than `limit`, which is a number or a few words.
pub(super) fn too_many_runs(limit: impl Display) -> Error {
    let cure = "sample it, or use stream(unique=False), which keeps no runs";
    Error::config("", format!("the sweep has more runs than {limit}; {cure}"))
}

/// How many points were dropped for one reason, and the index of the first.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    count: u64,
    first: u64,
}

impl Tally {
    #[inline]
    fn add(&mut self, count: u64, first: u64) {
        if self.count == 0 {
            self.first = first;
        }
        self.count += count;
    }
}

/// The verdicts on a stretch of points.
pub(super) struct Page {
    pub end: u64,
    valid: Vec<Run>,
    /// By the number of the [`Refusal`].
    refused: Box<[Tally; 256]>,
}

impl Page {
    pub fn evaluate(
        evaluator: &mut Evaluator,
        points: Range<u64>,
        poll: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        let valid = Vec::with_capacity((points.end - points.start) as usize);
        let mut page = Self { end: points.end, valid, refused: Box::new([Tally::default(); 256]) };
        for index in points {
            if index % POINTS_BETWEEN_POLLS == 0 {
                poll()?;
            }
            match evaluator.verdict(index)? {
                Ok(id) => page.valid.push(Run { id, index }),
                Err(refusal) => page.refused[usize::from(refusal.0)].add(1, index),
            }
        }
        Ok(page)
    }
}

/// Finds a run by its id, at 9 bytes for each slot.
#[derive(Debug, Default)]
pub(super) struct RunIndex(HashTable<(u32, u32)>);

impl RunIndex {
    /// The run with this id. If there is none, the id is recorded as that of `runs[place]`.
    #[inline]
    pub fn find_or_insert(&mut self, id: RunId, place: u32, runs: &[Run]) -> Option<Run> {
        let tag = tag(id);
        // The tag is kept beside the place, so that the table can grow without visiting the runs.
        let is_it = |&(other, at): &(u32, u32)| other == tag && runs[at as usize].id == id;
        match self.0.entry(spread(tag), is_it, |(tag, _)| spread(*tag)) {
            Entry::Occupied(found) => Some(runs[found.get().1 as usize]),
            Entry::Vacant(vacant) => {
                vacant.insert((tag, place));
                None
            }
        }
    }

    pub fn find(&self, id: RunId, runs: &[Run]) -> Option<Run> {
        let found = self.0.find(spread(tag(id)), |(_, at)| runs[*at as usize].id == id);
        found.map(|(_, at)| runs[*at as usize])
    }
}

#[inline]
fn tag(id: RunId) -> u32 {
    u128::from_le_bytes(id.digest) as u32
}

/// The table takes a slot from the low bits and a filter from the high ones.
#[inline]
fn spread(tag: u32) -> u64 {
    u64::from(tag) << 32 | u64::from(tag)
}

pub(super) struct Results {
    /// The first point with each id, skipped or not.
    pub firsts: Vec<Run>,
    pub skip: HashSet<RunId>,
    /// The ids of scheme 1 among them that were stored without a config, and so may stand for a corrected run.
    unplaced: HashSet<RunId>,
    /// `None` if repeats are kept.
    index: Option<RunIndex>,
    /// By the number of the [`Refusal`].
    refused: Box<[Tally; 256]>,
    duplicates: (Tally, Option<Run>),
    skipped: (Tally, Option<Run>),
}

impl Results {
    pub fn new(skip: StoredIds, unique: bool) -> Self {
        Self {
            firsts: Vec::new(),
            unplaced: skip.bare.iter().filter(|id| id.scheme == 1).copied().collect(),
            skip: skip.bare.into_iter().chain(skip.present).collect(),
            index: unique.then(RunIndex::default),
            refused: Box::new([Tally::default(); 256]),
            duplicates: Default::default(),
            skipped: Default::default(),
        }
    }

    pub fn is_unique(&self) -> bool {
        self.index.is_some()
    }

    /// Adds the page that follows the last one.
    pub fn add_page(&mut self, page: Page, sweep: &Sweep) -> Result<()> {
        let undecided = page.refused[usize::from(Refusal::UNDECIDED.0)];
        if undecided.count > 0 {
            sweep.refused(undecided.first, Refusal::UNDECIDED)?;
        }
        if u32::try_from(self.firsts.len() + page.valid.len()).is_err() {
            return Err(Error::config(
                "",
                "the sweep has more than 2^32 runs, too many to tell repeats apart",
            ));
        }
        self.reserve(page.valid.len(), sweep.size() - page.end)
            .ok_or_else(|| too_many_runs("the memory at hand holds"))?;
        self.refused.iter_mut().zip(page.refused.iter()).for_each(|(all, new)| all.add(new.count, new.first));
        let note = |(tally, example): &mut (Tally, Option<Run>), index, run| {
            tally.add(1, index);
            example.get_or_insert(run);
        };
        for run in page.valid {
            let place = self.firsts.len() as u32;
            match self.index.as_mut().and_then(|index| index.find_or_insert(run.id, place, &self.firsts)) {
                Some(first) => note(&mut self.duplicates, run.index, first),
                None => {
                    self.firsts.push(run);
                    if run.id.scheme != 1
                        && !self.unplaced.is_empty()
                        && sweep.former_id(run, |id| self.unplaced.contains(&id))?.is_some()
                    {
                        self.skip.insert(run.id);
                    }
                    if self.skip.contains(&run.id) {
                        note(&mut self.skipped, run.index, run);
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes room for so many more runs, or gives `None` where growing as usual would end the process.
    fn reserve(&mut self, runs: usize, points_left: u64) -> Option<()> {
        if self.is_unique() && self.firsts.len() >= MANY_RUNS && self.firsts.spare_capacity_mut().len() < runs
        {
            // Growing a list holds it twice for a moment, while room that is never written costs nothing. Without
            // that much address space, it grows as usual.
            let _ = self.firsts.try_reserve_exact(runs + points_left.min(MOST_HELD_RUNS as u64) as usize);
        }
        self.firsts.try_reserve(runs).ok()?;
        self.index.as_mut().map_or(Ok(()), |index| index.0.try_reserve(runs, |(tag, _)| spread(*tag))).ok()
    }

    /// The points dropped so far, by reason, in the order that the reasons are tried.
    pub fn dropped(&self, sweep: &Sweep) -> Result<Vec<Dropped>> {
        let mut all = Vec::new();
        for (refusal, tally) in (0..=u8::MAX).zip(self.refused.iter()).filter(|(_, tally)| tally.count > 0) {
            all.push(Dropped { count: tally.count, example: sweep.refused(tally.first, Refusal(refusal))? });
        }
        for (tally, run) in [self.duplicates, self.skipped] {
            if let Some(run) = run {
                all.push(Dropped { count: tally.count, example: sweep.passed(tally.first, run, true)? });
            }
        }
        Ok(all)
    }
}
