//! Decides whether each point is valid and gives it its run id, repeating only the work that a changed axis affects.
//!
//! Most axes set plain values, which are swapped inside settings that were bound once. Any other axis, such as one
//! that sets a whole section, is *structural*: it changes the *shape* of the config, and each shape is bound anew.

mod check;
mod hyperparameters;
mod launch;
mod point_settings;
mod recent;
mod refusal;
mod shape;

use foldhash::HashMap;

use self::hyperparameters::Hyperparameters;
use self::point_settings::PointSettings;
pub(super) use self::refusal::Refusal;
use self::shape::ShapeEvaluator;
use super::Sweep;
use super::axis::Place;
use super::cursor::{AxisSet, Cursor};
use super::memo::Memo;
use crate::error::Result;
use crate::identity::RunId;
use crate::identity::fingerprint::Digest;
use crate::libraries::deepspeed::batch::Batch;
use crate::schema::KeyId;

/// The most shapes that one thread keeps.
const MOST_SHAPES: u64 = 256;
/// The most results of one task that one thread caches, over all its shapes.
const MOST_RESULTS: u64 = 1 << 14;

pub(super) type Verdict = std::result::Result<RunId, Refusal>;

/// Evaluates points of one sweep. Each thread has its own.
pub(super) struct Evaluator {
    sweep: Sweep,
    is_of_launch: bool,
    cursor: Cursor,
    structural: AxisSet,
    shapes: Vec<ShapeEvaluator>,
    /// For each position of the structural axes, the index in `shapes`.
    shape_at: HashMap<u64, usize>,
    current: usize,
    /// The axes that have moved since the current shape was last evaluated.
    moved: AxisSet,
    params: Memo<Digest>,
    hyperparameters: Hyperparameters,
    /// The axes that have moved since the last valid point.
    moved_since_run: AxisSet,
    /// The same since the sizes were last asked for.
    moved_since_sizes: AxisSet,
    /// The swept keys that have had no effect in any run so far.
    without_effect: Vec<KeyId>,
    /// The advisories that valid points have met, each with the index of the first such point.
    pub defects: Vec<(&'static str, u64)>,
    /// The first valid point that the budget is not sure of.
    pub first_doubted: Option<u64>,
}

impl Evaluator {
    pub fn new(sweep: &Sweep) -> Self {
        let cursor = Cursor::new(sweep);
        let structural = cursor.axes_where(sweep, |axis| {
            axis.places.iter().enumerate().any(|(column, place)| {
                matches!(place, Place::Config(_) | Place::Trainer(_))
                    && (sweep.overlaps_another(place)
                        || axis.column(column).any(|value| value.as_map().is_some()))
            })
        });
        Self {
            sweep: sweep.clone(),
            is_of_launch: sweep.template().is_some(),
            hyperparameters: Hyperparameters::new(sweep, &cursor),
            cursor,
            structural,
            shapes: Vec::new(),
            shape_at: HashMap::default(),
            current: 0,
            moved: AxisSet::MAX,
            params: Memo::new(MOST_RESULTS),
            moved_since_run: AxisSet::MAX,
            moved_since_sizes: AxisSet::MAX,
            defects: Vec::new(),
            first_doubted: None,
            without_effect: sweep.places().filter_map(|place| Some(sweep.key_of(place)?.id)).collect(),
        }
    }

    /// The verdict on a point. Points that follow each other cost least.
    #[inline]
    pub fn verdict(&mut self, index: u64) -> Result<Verdict> {
        if self.is_of_launch {
            return self.verdict_on_launch(index);
        }
        self.go_to(index)?;
        let (shape, cursor) = (&mut self.shapes[self.current], &self.cursor);
        let refusal = shape.refusal(std::mem::take(&mut self.moved), cursor, &self.sweep)?;
        if refusal != Refusal::NONE {
            return Ok(Err(refusal));
        }
        if !self.params.look_up(std::mem::take(&mut self.moved_since_run), cursor) {
            let digest = self.hyperparameters.digest(&self.sweep, cursor)?;
            self.params.store(digest, self.hyperparameters.axes, cursor);
        }
        if shape.is_budget_doubted {
            self.first_doubted.get_or_insert(index);
        }
        shape.note_defects(cursor, index, &mut self.defects);
        Ok(Ok(shape.run_id(cursor, self.params.value, &mut self.without_effect)))
    }

    /// The world size and the batch numbers of a point.
    pub fn sizes(&mut self, index: u64) -> Result<(Option<i64>, Option<Batch>)> {
        if self.is_of_launch {
            return launch::sizes(&self.sweep, index);
        }
        self.go_to(index)?;
        Ok(self.shapes[self.current].sizes(std::mem::take(&mut self.moved_since_sizes), &self.cursor))
    }

    /// Whether a swept key was without effect in every run that this evaluator has seen.
    pub fn found_without_effect(&self, key: KeyId) -> bool {
        self.without_effect.contains(&key)
    }

    #[inline]
    fn go_to(&mut self, index: u64) -> Result<()> {
        let moved = self.cursor.go_to(self.sweep.grid_index(index));
        self.moved |= moved;
        self.moved_since_run |= moved;
        self.moved_since_sizes |= moved;
        if moved & self.structural != 0 || self.shapes.is_empty() {
            (self.moved, self.moved_since_sizes) = (AxisSet::MAX, AxisSet::MAX);
            self.bind(index).inspect_err(|_| self.forget())?;
        }
        Ok(())
    }

    fn bind(&mut self, index: u64) -> Result<()> {
        if let Some(place) = self.shape_at.get(&self.cursor.key(self.structural)) {
            self.current = *place;
            return Ok(());
        }
        let point = self.sweep.point_at(index, &self.cursor.positions())?;
        let (settings, unswappable) = PointSettings::new(&self.sweep, point, &self.cursor, self.structural)?;
        if unswappable != 0 || self.shapes.len() as u64 == MOST_SHAPES {
            self.structural |= unswappable;
            self.forget();
        }
        let most_results = MOST_RESULTS / self.cursor.combinations(self.structural).min(MOST_SHAPES);
        self.current = self.shapes.len();
        self.shapes.push(ShapeEvaluator::new(&self.sweep, settings, &self.cursor, most_results));
        self.shape_at.insert(self.cursor.key(self.structural), self.current);
        Ok(())
    }

    fn forget(&mut self) {
        self.shapes.clear();
        self.shape_at.clear();
    }
}
