//! The distinct valid points of a sweep.

use std::sync::{Arc, OnceLock};

use foldhash::HashSet;

use super::draw::Stream;
use super::evaluator::Evaluator;
use super::results::RunIndex;
use super::{Dropped, PointOutcome, Sweep};
use crate::error::{Error, Result};
use crate::identity::RunId;

/// A valid point. [`Sweep::point`] gives its config.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// Without padding, ten million of them take 70 MB less.
#[repr(C, packed)]
pub struct Run {
    /// The id of its effective settings.
    pub id: RunId,
    /// Where it stands in the sweep.
    pub index: u64,
}

/// Runs in order, which can be looked up by id.
#[derive(Debug)]
struct List {
    runs: Vec<Run>,
    index: OnceLock<RunIndex>,
}

impl List {
    fn new(runs: Vec<Run>) -> Arc<Self> {
        Arc::new(Self { runs, index: OnceLock::new() })
    }

    fn find(&self, id: RunId) -> Option<Run> {
        let build = || {
            let mut index = RunIndex::default();
            (0..).zip(&self.runs).for_each(|(at, run)| _ = index.find_or_insert(run.id, at, &self.runs));
            index
        };
        self.index.get_or_init(build).find(id, &self.runs)
    }
}

/// The runs of a sweep, or a part of them, with an account of the points that were dropped. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Runs {
    sweep: Sweep,
    kept: Arc<List>,
    skipped: Arc<List>,
    dropped: Arc<[Dropped]>,
}

impl Runs {
    /// Makes runs again from their parts, as when they are unpickled.
    pub fn from_parts(sweep: Sweep, runs: Vec<Run>, skipped: Vec<Run>, dropped: Vec<Dropped>) -> Self {
        Self { sweep, kept: List::new(runs), skipped: List::new(skipped), dropped: dropped.into() }
    }

    /// The sweep.
    pub fn sweep(&self) -> &Sweep {
        &self.sweep
    }

    /// The runs, in order.
    pub fn list(&self) -> &[Run] {
        &self.kept.runs
    }

    /// The runs that were left out on request.
    pub fn skipped(&self) -> &[Run] {
        &self.skipped.runs
    }

    /// The points of the whole sweep that were dropped, by reason.
    pub fn dropped(&self) -> &[Dropped] {
        &self.dropped
    }

    /// The run with an id.
    pub fn find(&self, id: RunId) -> Option<Run> {
        self.kept.find(id)
    }

    /// The runs at these places. Places past the end are left out.
    pub fn select(&self, places: impl IntoIterator<Item = usize>) -> Self {
        let runs = places.into_iter().filter_map(|place| self.list().get(place).copied()).collect();
        Self { kept: List::new(runs), ..self.clone() }
    }

    /// Every `count`th run, from the one at `index`.
    pub fn shard(&self, index: i64, count: i64) -> Result<Self> {
        if !(0..count).contains(&index) {
            let cause = format!("the index must be at least 0 and below the count, not {index} of {count}");
            return Err(Error::config("shard", cause));
        }
        Ok(self.select((index as usize..self.list().len()).step_by(count as usize)))
    }

    /// What became of a point of the sweep.
    pub fn outcome(&self, index: u64) -> Result<PointOutcome> {
        self.sweep.positions(index)?;
        let id = match Evaluator::new(&self.sweep).verdict(index)? {
            Ok(id) => id,
            Err(refusal) => return self.sweep.refused(index, refusal),
        };
        // Runs from an old pickle have the ids of scheme 1.
        let former = self.sweep.former_id(Run { id, index }, |_| true)?;
        let find = |list: &List| list.find(id).or_else(|| list.find(former?));
        match (find(&self.kept), find(&self.skipped)) {
            (Some(first), _) => self.sweep.passed(index, first, false),
            (_, Some(first)) => self.sweep.passed(index, first, true),
            _ => Err(Error::config("index", format!("point {index} is run {id}, which is in another shard"))),
        }
    }

    /// The run that is not `taken` and is most like the point at these positions. The seed breaks ties.
    pub fn nearest(&self, positions: &[usize], taken: &HashSet<RunId>, seed: i64) -> Result<Option<Run>> {
        let axes = self.sweep.axes();
        if positions.len() != axes.len() || axes.iter().zip(positions).any(|(axis, at)| *at >= axis.size()) {
            return Err(Error::config("", "these positions are not on the sweep's axes"));
        }
        let point = self.sweep.point_at(0, positions)?;
        let same = self.sweep.id_of(&point).ok().and_then(|id| self.find(id));
        if let Some(run) = same.filter(|run| !taken.contains(&run.id)) {
            return Ok(Some(run));
        }
        let ties = Stream::new(seed, "nearest".into());
        let distance = |run: &&Run| {
            let (mut rest, mut changed, mut steps) = (self.sweep.grid_index(run.index), 0, 0);
            for (axis, wanted) in axes.iter().zip(positions).rev() {
                let apart = (rest % axis.size() as u64).abs_diff(*wanted as u64);
                rest /= axis.size() as u64;
                (changed, steps) = (changed + u32::from(apart > 0), steps + apart);
            }
            (changed, steps, ties.bits(run.index))
        };
        Ok(self.list().iter().filter(|run| !taken.contains(&run.id)).min_by_key(distance).copied())
    }
}
