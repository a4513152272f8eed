//! The rules and the steps of the run id, as remembered tasks over one set of live settings.

use super::Refusal;
use super::check::Check;
use super::live::Live;
use super::recent::Recent;
use crate::check::rules;
use crate::error::Result;
use crate::identity::RunId;
use crate::identity::fingerprint::Digest;
use crate::libraries::deepspeed::effective;
use crate::schema::KeyId;
use crate::sweep::Sweep;
use crate::sweep::constraint::{Facts, first_unmet};
use crate::sweep::cursor::{Cursor, Dials};
use crate::sweep::memo::Memo;

pub(super) struct Binding {
    pub live: Live,
    /// The checks that read a dial.
    checks: Vec<(Memo<Refusal>, Check)>,
    /// The verdict of those that read none.
    constant: Refusal,
    /// So many checks, which stand first, read the fastest dial. At most points no other has moved.
    fast_checks: usize,
    /// The verdict of all other checks.
    slow_verdict: Refusal,
    /// The constraints and the budget, which are asked only about a point without errors.
    constraints: Memo<Refusal>,
    budget: Memo<Refusal>,
    moved_since_constraints: Dials,
    moved_since_budget: Dials,
    fixed: Digest,
    parts: [Memo<Digest>; 3],
    /// The points at which the swept keys have been tested for an effect.
    effect_tested: Memo<()>,
    moved_since_id: Dials,
    recent: Recent,
    scratch: Vec<u8>,
}

impl Binding {
    pub fn new(sweep: &Sweep, mut live: Live, cursor: &Cursor, most_results: u64) -> Self {
        let settings = live.settings(cursor);
        let (mut checks, mut constant) = (Vec::new(), Refusal::NONE);
        for check in Check::all(settings) {
            match check.run(settings, sweep) {
                (refusal, 0) => constant = constant.min(refusal),
                _ => checks.push((Memo::new(most_results), check)),
            }
        }
        let mut scratch = Vec::with_capacity(1024);
        Self {
            fixed: live.id_settings(cursor).fixed_digest(&mut scratch),
            parts: std::array::from_fn(|_| Memo::new(most_results)),
            effect_tested: Memo::new(most_results),
            live,
            checks,
            constant,
            fast_checks: 0,
            slow_verdict: constant,
            recent: Recent::default(),
            constraints: Memo::new(most_results),
            budget: Memo::new(most_results),
            moved_since_constraints: Dials::MAX,
            moved_since_budget: Dials::MAX,
            moved_since_id: Dials::MAX,
            scratch,
        }
    }

    /// Why the point at the cursor is no run, or [`Refusal::NONE`].
    #[inline]
    pub fn refusal(
        &mut self,
        moved: Dials,
        cursor: &Cursor,
        sweep: &Sweep,
        params: Dials,
    ) -> Result<Refusal> {
        self.live.note_moved(moved);
        self.moved_since_constraints |= moved;
        self.moved_since_budget |= moved;
        self.moved_since_id |= moved;
        let refusal = self.first_error(moved, cursor, sweep);
        if refusal != Refusal::NONE {
            return Ok(refusal);
        }
        if !self.constraints.recall(std::mem::take(&mut self.moved_since_constraints), cursor) {
            self.ask_constraints(cursor, sweep, params)?;
        }
        if self.constraints.value != Refusal::NONE {
            return Ok(self.constraints.value);
        }
        if !self.budget.recall(std::mem::take(&mut self.moved_since_budget), cursor) {
            let settings = self.live.settings(cursor);
            let budget = sweep
                .options()
                .budget
                .as_ref()
                .filter(|_| !sweep.ignores(rules::launch::will_not_fit::RULE.name));
            let overflow = budget.and_then(|budget| budget.overflow(settings));
            let refusal = overflow.map_or(Refusal::NONE, |_| Refusal::WILL_NOT_FIT);
            self.budget.file(refusal, settings.take_marks_read(), cursor);
        }
        Ok(self.budget.value)
    }

    #[inline]
    fn first_error(&mut self, moved: Dials, cursor: &Cursor, sweep: &Sweep) -> Refusal {
        let fastest = cursor.fastest();
        let is_whole_pass = moved & !fastest != 0;
        let due = if is_whole_pass { self.checks.len() } else { self.fast_checks };
        if is_whole_pass {
            (self.fast_checks, self.slow_verdict) = (0, self.constant);
        }
        let mut refusal = self.slow_verdict;
        for at in 0..due {
            let (memo, check) = &mut self.checks[at];
            if !memo.recall(moved, cursor) {
                let (refusal, reads) = check.run(self.live.settings(cursor), sweep);
                memo.file(refusal, reads, cursor);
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

    fn ask_constraints(&mut self, cursor: &Cursor, sweep: &Sweep, param_dials: Dials) -> Result<()> {
        let (params, reads) = if sweep.constraints().iter().any(|constraint| constraint.reads_params) {
            (sweep.params_at(&cursor.positions())?, param_dials)
        } else {
            (sweep.options().params.clone(), 0)
        };
        let config = self.live.config.clone();
        let settings = self.live.settings(cursor);
        let refusal =
            match first_unmet(sweep.constraints(), &Facts { settings, config: &config, params: &params }) {
                Ok(None) => Refusal::NONE,
                Ok(Some(_)) => Refusal::CONSTRAINT,
                Err(_) => Refusal::UNDECIDED,
            };
        self.constraints.file(refusal, reads | settings.take_marks_read(), cursor);
        Ok(())
    }

    /// The id of the point that [`Binding::refusal`] has just passed. Strikes from `idle` what has an effect.
    #[inline]
    pub fn run_id(&mut self, cursor: &Cursor, params: Digest, idle: &mut Vec<KeyId>) -> RunId {
        let moved = std::mem::take(&mut self.moved_since_id);
        if !idle.is_empty() && !self.effect_tested.recall(moved, cursor) {
            let settings = self.live.settings(cursor);
            idle.retain(|id| {
                !settings.has(*id) || effective::idle(settings, settings.schema.key(*id)).is_some()
            });
            self.effect_tested.file((), settings.take_marks_read(), cursor);
        }
        let mut digests = [self.fixed, params, params, params, params];
        for (part, memo) in self.parts.iter_mut().enumerate() {
            if !memo.recall(moved, cursor) {
                let settings = self.live.id_settings(cursor);
                let digest = settings.part_digest(part, &mut self.scratch);
                memo.file(digest, settings.bound().take_marks_read(), cursor);
            }
            digests[1 + part] = memo.value;
        }
        self.recent.recall(&digests, cursor).unwrap_or_else(|| {
            let settings = self.live.id_settings(cursor);
            let id = settings.id_from(&digests, &mut self.scratch);
            self.recent.file(digests, id, settings.bound().take_marks_read(), cursor);
            id
        })
    }
}
