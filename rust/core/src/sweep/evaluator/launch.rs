//! The verdict on a point of a launch, whose files are read and checked whole.

use super::{Evaluator, Refusal, Verdict};
use crate::check::CheckOptions;
use crate::check::rules::deepspeed::release_defect;
use crate::error::Result;
use crate::libraries::deepspeed::batch::Batch;
use crate::sweep::Sweep;
use crate::sweep::advice::{budget_doubt, world_size_missing};
use crate::sweep::constraint::{PointValues, first_unmet};
use crate::sweep::point::batch_of;

impl Evaluator {
    #[inline(never)]
    pub(super) fn verdict_on_launch(&mut self, index: u64) -> Result<Verdict> {
        let sweep = &self.sweep;
        let (point, reading) = sweep.point_with_reading(index, &sweep.positions(index)?)?;
        let reading = reading.expect("the base is a launch");
        let report = sweep.report_on(&reading);
        let by_rules = report.findings.iter().map(Refusal::for_finding).min().unwrap_or_default();
        if by_rules < Refusal::CONSTRAINT {
            return Ok(Err(by_rules));
        }
        match first_unmet(sweep.constraints(), &PointValues::new(&point, reading.launch())) {
            Ok(Some(_)) => return Ok(Err(Refusal::CONSTRAINT)),
            Err(_) => return Ok(Err(Refusal::UNDECIDED)),
            Ok(None) if by_rules != Refusal::NONE => return Ok(Err(by_rules)),
            Ok(None) if point.world_size.is_none() => return Err(world_size_missing(sweep)),
            Ok(None) => {}
        }
        self.first_doubted = self.first_doubted.or(budget_doubt(sweep, &report).map(|_| index));
        let options = CheckOptions { launch: reading.options.clone(), ..sweep.options().check.clone() };
        let is_new = |name: &str| self.defects.iter().all(|(other, _)| *other != name);
        let met = release_defect::warned_of(reading.launch(), &options, is_new);
        self.defects.extend(met.into_iter().map(|name| (name, index)));
        Ok(Ok(reading.id(&point)?))
    }
}

#[inline(never)]
pub(super) fn sizes(sweep: &Sweep, index: u64) -> Result<(Option<i64>, Option<Batch>)> {
    let (point, reading) = sweep.point_with_reading(index, &sweep.positions(index)?)?;
    Ok((point.world_size, reading.and_then(|reading| batch_of(reading.launch()))))
}
