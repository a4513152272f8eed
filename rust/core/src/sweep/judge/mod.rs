//! Gives each point its verdict and its run id, repeating only the work that a moved axis concerns.
//!
//! Most axes set plain values, which are swapped inside one bound [`Settings`](crate::libraries::deepspeed::Settings). Any
//! other axis is *structural*: each of its positions has a binding of its own.

mod binding;
mod check;
mod live;
mod recent;

use foldhash::HashMap;

use self::binding::Binding;
use self::live::Live;
pub(super) use self::live::key_of;
use super::Sweep;
use super::axis::Place;
use super::cursor::{Cursor, Dials};
use super::grid::solved;
use super::memo::Memo;
use crate::error::Result;
use crate::identity::RunId;
use crate::identity::fingerprint::{Digest, digest_of};
use crate::libraries::deepspeed::batch::Batch;
use crate::schema::KeyId;

/// The most bindings that one thread keeps.
const MOST_BINDINGS: u64 = 256;
/// The most results that one thread keeps of one task, over all its bindings.
const MOST_RESULTS: u64 = 1 << 14;

/// Why a point is no run. Of several reasons, the least counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Refusal(pub u8);

impl Refusal {
    // Lower numbers are indices of `rules::deepspeed_scopes`.
    pub const CONSTRAINT: Self = Self(252);
    /// A constraint cannot be evaluated, which stops the sweep.
    pub const UNDECIDED: Self = Self(253);
    pub const WILL_NOT_FIT: Self = Self(254);
    const NONE: Self = Self(255);
}

impl Default for Refusal {
    fn default() -> Self {
        Self::NONE
    }
}

pub(super) type Verdict = std::result::Result<RunId, Refusal>;

/// One thread's state.
pub(super) struct Judge {
    sweep: Sweep,
    cursor: Cursor,
    structural: Dials,
    bindings: Vec<Binding>,
    /// Where the binding for each key of the structural dials stands.
    places: HashMap<u64, usize>,
    current: usize,
    /// What has moved since the current binding was last asked.
    moved: Dials,
    params: Memo<Digest>,
    param_dials: Dials,
    /// What has moved since the last valid point.
    moved_since_run: Dials,
    /// The swept keys that have had no effect in any run so far.
    idle: Vec<KeyId>,
}

impl Judge {
    pub fn new(sweep: &Sweep) -> Self {
        let cursor = Cursor::new(sweep);
        let is_entangled = |place: &Place| sweep.places().filter(|other| other.overlaps(place)).count() > 1;
        let structural = cursor.dials_where(sweep, |axis| {
            axis.places.iter().enumerate().any(|(column, place)| {
                matches!(place, Place::Config(_))
                    && (is_entangled(place) || axis.column(column).any(|value| value.as_map().is_some()))
            })
        });
        let param_dials = cursor
            .dials_where(sweep, |axis| axis.places.iter().any(|place| matches!(place, Place::Param(_))));
        Self {
            sweep: sweep.clone(),
            cursor,
            structural,
            bindings: Vec::new(),
            places: HashMap::default(),
            current: 0,
            moved: Dials::MAX,
            params: Memo::new(MOST_RESULTS),
            param_dials,
            moved_since_run: Dials::MAX,
            idle: sweep.places().filter_map(|place| Some(key_of(sweep, place)?.id)).collect(),
        }
    }

    /// The verdict on a point. Points that follow each other cost least.
    #[inline]
    pub fn verdict(&mut self, index: u64) -> Result<Verdict> {
        self.go_to(index)?;
        let (binding, cursor) = (&mut self.bindings[self.current], &self.cursor);
        let refusal =
            binding.refusal(std::mem::take(&mut self.moved), cursor, &self.sweep, self.param_dials)?;
        if refusal != Refusal::NONE {
            return Ok(Err(refusal));
        }
        if !self.params.recall(std::mem::take(&mut self.moved_since_run), cursor) {
            let params = self.sweep.params_at(&cursor.positions())?;
            self.params.file(digest_of(&params), self.param_dials, cursor);
        }
        Ok(Ok(binding.run_id(cursor, self.params.value, &mut self.idle)))
    }

    /// The world size and the batch numbers of a point.
    pub fn sizes(&mut self, index: u64) -> Result<(Option<i64>, Option<Batch>)> {
        self.go_to(index)?;
        let live = &mut self.bindings[self.current].live;
        live.note_moved(self.moved);
        let settings = live.settings(&self.cursor);
        let sizes = (settings.world_size(), solved(settings));
        settings.take_marks_read();
        Ok(sizes)
    }

    /// Whether a swept key was without effect in every run that this judge has seen.
    pub fn found_idle(&self, key: KeyId) -> bool {
        self.idle.contains(&key)
    }

    #[inline]
    fn go_to(&mut self, index: u64) -> Result<()> {
        let moved = self.cursor.go_to(self.sweep.grid_index(index));
        self.moved |= moved;
        self.moved_since_run |= moved;
        if moved & self.structural != 0 || self.bindings.is_empty() {
            self.moved = Dials::MAX;
            self.bind(index).inspect_err(|_| self.forget())?;
        }
        Ok(())
    }

    fn bind(&mut self, index: u64) -> Result<()> {
        if let Some(place) = self.places.get(&self.cursor.key(self.structural)) {
            self.current = *place;
            return Ok(());
        }
        let point = self.sweep.point_at(index, &self.cursor.positions())?;
        let (live, unfit) = Live::new(&self.sweep, point, &self.cursor, self.structural)?;
        if unfit != 0 || self.bindings.len() as u64 == MOST_BINDINGS {
            self.structural |= unfit;
            self.forget();
        }
        let most_results = MOST_RESULTS / self.cursor.combinations(self.structural).min(MOST_BINDINGS);
        self.current = self.bindings.len();
        self.bindings.push(Binding::new(&self.sweep, live, &self.cursor, most_results));
        self.places.insert(self.cursor.key(self.structural), self.current);
        Ok(())
    }

    fn forget(&mut self) {
        self.bindings.clear();
        self.places.clear();
    }
}
