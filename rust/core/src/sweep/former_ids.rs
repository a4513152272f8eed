//! The ids of scheme 1 under which runs were stored before they got one of scheme 2.

use super::axis::Place;
use super::{Point, Run, Runs, Sweep};
use crate::error::Result;
use crate::identity::{CORRECTED_PATHS, IdSettings, RunId, first_run_id};
use crate::libraries::deepspeed::Target;
use crate::path::KeyPath;
use crate::value::Map;

/// The most points that are tried in search of another owner of an id.
const PROBES: usize = 1024;

impl Sweep {
    /// The id that a run has today, given the id and the config that were stored for it.
    pub fn present_id(&self, stored: RunId, config: &Map, world_size: Option<i64>) -> Result<RunId> {
        if stored.scheme != 1 || self.template().is_some() {
            return Ok(stored);
        }
        let target = Target::new(self.release(), self.host(), world_size);
        Ok(stored.corrected(IdSettings::new(config, &target)?.corrections()))
    }

    /// The id of scheme 1 of a point, corrected or not.
    pub(super) fn first_id_of(&self, point: &Point) -> Result<RunId> {
        first_run_id(&point.config, self.target(point), &point.hyperparameters())
    }

    /// A run's id of scheme 1, if that has been corrected and `is_stored` says that it matters.
    ///
    /// Other points may have shared that id. It stands for the one that still has it, or else for the first of them,
    /// which is the one that a sweep used to keep.
    pub(super) fn former_id(&self, run: Run, is_stored: impl Fn(RunId) -> bool) -> Result<Option<RunId>> {
        if run.id.scheme == 1 || self.template().is_some() {
            return Ok(None);
        }
        let former = self.first_id_of(&self.point(run.index)?)?;
        if !is_stored(former) {
            return Ok(None);
        }
        let corrected = CORRECTED_PATHS.map(|path| Place::Config(KeyPath::dotted(path)));
        let tells_apart = |place: &Place| corrected.iter().any(|other| other.overlaps(place));
        let axes = self.axes().iter().enumerate().filter(|(_, axis)| axis.places.iter().any(tells_apart));
        let count = axes.clone().fold(1, |count: usize, (_, axis)| count.saturating_mul(axis.size()));
        let (mut positions, mut first) = (self.positions(run.index)?, None);
        for mut rest in 0..count.min(PROBES) {
            for (number, axis) in axes.clone().rev() {
                (positions[number], rest) = (rest % axis.size(), rest / axis.size());
            }
            let point = self.point_at(0, &positions)?;
            if self.first_id_of(&point)? == former {
                let id = self.id_of(&point)?;
                if id == former {
                    return Ok(None);
                }
                first.get_or_insert(id);
            }
        }
        Ok((first == Some(run.id)).then_some(former))
    }
}

impl Runs {
    /// The ids that these runs have today. Those of an old pickle may have been corrected since.
    pub fn present_ids(&self) -> Result<Vec<RunId>> {
        let mut evaluator = super::evaluator::Evaluator::new(self.sweep());
        self.list().iter().map(|run| Ok(evaluator.verdict(run.index)?.unwrap_or(run.id))).collect()
    }
}
