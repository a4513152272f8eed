//! Runs the rules and the steps of the run id for one shape of config, with a cache for each.

use super::Refusal;
use super::check::{Check, test_budget};
use super::point_settings::PointSettings;
use super::recent::RecentIds;
use crate::check::rules::deepspeed::release_defect;
use crate::error::Result;
use crate::identity::RunId;
use crate::identity::fingerprint::Digest;
use crate::libraries::deepspeed::batch::Batch;
use crate::libraries::deepspeed::effective;
use crate::schema::KeyId;
use crate::sweep::Sweep;
use crate::sweep::constraint::{PointValues, first_unmet};
use crate::sweep::cursor::{AxisSet, Cursor};
use crate::sweep::memo::Memo;
use crate::sweep::point::solved;

pub(super) struct ShapeEvaluator {
    pub point: PointSettings,
    /// The checks whose result depends on an axis.
    checks: Vec<(Memo<Refusal>, Check)>,
    /// The verdict of the checks that depend on no axis.
    constant: Refusal,
    /// How many of `checks` read the fastest axis. They are kept first, since usually no other axis has moved.
    fast_checks: usize,
    /// The verdict of all other checks.
    slow_verdict: Refusal,
    /// The constraints and the budget, which are tested only at points without errors.
    constraints: Memo<Refusal>,
    budget: Memo<Refusal>,
    /// The budget has admitted some point without being sure of it.
    pub is_budget_doubted: bool,
    moved_since_constraints: AxisSet,
    moved_since_budget: AxisSet,
    sizes: Memo<(Option<i64>, Option<Batch>)>,
    fixed: Digest,
    parts: [Memo<Digest>; 3],
    corrections: Memo<Option<Digest>>,
    /// The points at which the release's defects have been looked for.
    defects_tested: Memo<()>,
    moved_since_defects: AxisSet,
    /// The points at which the swept keys have been tested for an effect.
    effect_tested: Memo<()>,
    moved_since_id: AxisSet,
    recent: RecentIds,
    scratch: Vec<u8>,
}

impl ShapeEvaluator {
    pub fn new(sweep: &Sweep, mut point: PointSettings, cursor: &Cursor, most_results: u64) -> Self {
        let (mut checks, mut constant) = (Vec::new(), Refusal::NONE);
        for check in Check::all(&mut point, sweep, cursor) {
            match check.run(&mut point, sweep, cursor) {
                (refusal, 0) => constant = constant.min(refusal),
                _ => checks.push((Memo::new(most_results), check)),
            }
        }
        let mut scratch = Vec::with_capacity(1024);
        Self {
            fixed: point.for_id(cursor).fixed_digest(&mut scratch),
            parts: std::array::from_fn(|_| Memo::new(most_results)),
            corrections: Memo::new(most_results),
            defects_tested: Memo::new(most_results),
            moved_since_defects: AxisSet::MAX,
            effect_tested: Memo::new(most_results),
            point,
            checks,
            constant,
            fast_checks: 0,
            slow_verdict: constant,
            recent: RecentIds::default(),
            sizes: Memo::new(most_results),
            constraints: Memo::new(most_results),
            budget: Memo::new(most_results),
            is_budget_doubted: false,
            moved_since_constraints: AxisSet::MAX,
            moved_since_budget: AxisSet::MAX,
            moved_since_id: AxisSet::MAX,
            scratch,
        }
    }

    /// Why the point at the cursor is no run, or [`Refusal::NONE`].
    #[inline]
    pub fn refusal(&mut self, moved: AxisSet, cursor: &Cursor, sweep: &Sweep) -> Result<Refusal> {
        self.point.note_moved(moved);
        self.moved_since_constraints |= moved;
        self.moved_since_budget |= moved;
        self.moved_since_id |= moved;
        self.moved_since_defects |= moved;
        let refusal = self.first_error(moved, cursor, sweep);
        if refusal != Refusal::NONE {
            return Ok(refusal);
        }
        if !self.constraints.look_up(std::mem::take(&mut self.moved_since_constraints), cursor) {
            self.test_constraints(cursor, sweep)?;
        }
        if self.constraints.value != Refusal::NONE {
            return Ok(self.constraints.value);
        }
        if !self.budget.look_up(std::mem::take(&mut self.moved_since_budget), cursor) {
            let (refusal, reads) = test_budget(&mut self.point, sweep, cursor, &mut self.is_budget_doubted);
            self.budget.store(refusal, reads, cursor);
        }
        Ok(self.budget.value)
    }

    #[inline]
    fn first_error(&mut self, moved: AxisSet, cursor: &Cursor, sweep: &Sweep) -> Refusal {
        let fastest = cursor.fastest();
        let is_whole_pass = moved & !fastest != 0;
        let due = if is_whole_pass { self.checks.len() } else { self.fast_checks };
        if is_whole_pass {
            (self.fast_checks, self.slow_verdict) = (0, self.constant);
        }
        let mut refusal = self.slow_verdict;
        for at in 0..due {
            let (memo, check) = &mut self.checks[at];
            if !memo.look_up(moved, cursor) {
                let (refusal, reads) = check.run(&mut self.point, sweep, cursor);
                memo.store(refusal, reads, cursor);
            }
            refusal = refusal.min(memo.value);
            if is_whole_pass && memo.reads_any(fastest) {
                if at != self.fast_checks {
                    self.checks.swap(at, self.fast_checks);
                }
                self.fast_checks += 1;
            } else if is_whole_pass {
                self.slow_verdict = self.slow_verdict.min(memo.value);
            }
        }
        refusal
    }

    fn test_constraints(&mut self, cursor: &Cursor, sweep: &Sweep) -> Result<()> {
        let named = || sweep.constraints().iter().flat_map(|constraint| &constraint.reads);
        let reads = cursor
            .axes_where(sweep, |axis| axis.places.iter().any(|own| named().any(|place| place.overlaps(own))));
        if reads != 0 {
            let bound = &mut self.point.bound;
            (bound.params, bound.training_arguments) = sweep.hyperparameters_at(&cursor.positions())?;
        }
        self.point.for_rules(cursor);
        let refusal =
            match first_unmet(sweep.constraints(), &PointValues::new(&self.point.bound, self.point.launch()))
            {
                Ok(None) => Refusal::NONE,
                Ok(Some(_)) => Refusal::CONSTRAINT,
                Err(_) => Refusal::UNDECIDED,
            };
        self.constraints.store(refusal, reads | self.point.take_reads(), cursor);
        Ok(())
    }

    /// The world size and the batch numbers at the cursor.
    pub fn sizes(&mut self, moved: AxisSet, cursor: &Cursor) -> (Option<i64>, Option<Batch>) {
        self.point.note_moved(moved);
        if !self.sizes.look_up(moved, cursor) {
            let settings = self.point.for_rules(cursor);
            let sizes = (settings.world_size(), solved(settings));
            self.sizes.store(sizes, self.point.take_reads(), cursor);
        }
        self.sizes.value
    }

    /// The id of the point that [`ShapeEvaluator::refusal`] has just found valid.
    ///
    /// Also removes from `without_effect` the keys that have an effect at this point.
    #[inline]
    pub fn run_id(&mut self, cursor: &Cursor, params: Digest, without_effect: &mut Vec<KeyId>) -> RunId {
        let moved = std::mem::take(&mut self.moved_since_id);
        if !without_effect.is_empty() && !self.effect_tested.look_up(moved, cursor) {
            let settings = self.point.for_rules(cursor);
            without_effect.retain(|id| {
                !settings.has(*id) || effective::why_no_effect(settings, settings.schema.key(*id)).is_some()
            });
            self.effect_tested.store((), self.point.take_reads(), cursor);
        }
        let mut digests = [self.fixed, params, params, params, params];
        for (part, memo) in self.parts.iter_mut().enumerate() {
            if !memo.look_up(moved, cursor) {
                let settings = self.point.for_id(cursor);
                let digest = settings.part_digest(part, &mut self.scratch);
                memo.store(digest, settings.bound().take_marks_read(), cursor);
            }
            digests[1 + part] = memo.value;
        }
        if !self.corrections.look_up(moved, cursor) {
            let settings = self.point.for_id(cursor);
            self.corrections.store(settings.corrections(), settings.bound().take_marks_read(), cursor);
        }
        let id = self.recent.look_up(&digests, cursor).unwrap_or_else(|| {
            let settings = self.point.for_id(cursor);
            let id = settings.id_from(&digests, &mut self.scratch);
            self.recent.store(digests, id, settings.bound().take_marks_read(), cursor);
            id
        });
        id.corrected(self.corrections.value)
    }

    /// Adds to `found` the defects that the valid point at this index is the first to meet.
    #[inline]
    pub fn note_defects(&mut self, cursor: &Cursor, index: u64, found: &mut Vec<(&'static str, u64)>) {
        if self.defects_tested.look_up(std::mem::take(&mut self.moved_since_defects), cursor) {
            return;
        }
        self.point.for_rules(cursor);
        let is_new = |name: &str| found.iter().all(|(other, _)| *other != name);
        let met = release_defect::warned_of(self.point.launch(), &self.point.without_budget, is_new);
        found.extend(met.into_iter().map(|name| (name, index)));
        self.defects_tested.store((), self.point.take_reads(), cursor);
    }
}
