//! What became of a point, in words. Only examples are worded, and by the ordinary checker.

use super::constraint::{PointValues, first_unmet};
use super::evaluator::Refusal;
use super::{Run, Sweep};
use crate::error::{Error, Result};
use crate::text::{brief, listing};

/// What became of one point.
#[derive(Clone, Debug)]
pub struct PointOutcome {
    /// The point's index.
    pub index: u64,
    /// Why it was dropped: a rule's name, `constraint`, `will-not-fit`, `duplicate` or `skipped`. `None` for a run.
    pub reason: Option<String>,
    /// The same in words.
    pub message: String,
    /// The run that it is or repeats, if it is valid.
    pub run: Option<Run>,
}

/// The points that were dropped for one reason.
#[derive(Clone, Debug)]
pub struct Dropped {
    /// How many there are.
    pub count: u64,
    /// The first of them.
    pub example: PointOutcome,
}

impl Sweep {
    /// Words a refusal. A constraint that cannot be evaluated is an `Err`.
    pub(super) fn refused(&self, index: u64, refusal: Refusal) -> Result<PointOutcome> {
        let point = self.point(index)?;
        let (reason, message) = match refusal.rule() {
            None => {
                let launch = self.launch(&point)?;
                let unmet = first_unmet(self.constraints(), &PointValues::new(&point, &launch));
                let unmet = unmet.map_err(|mut error| {
                    if let Error::Config(fault) = &mut error {
                        fault.cause += &format!(", at point {index}");
                    }
                    error
                })?;
                ("constraint", unmet.map(|unmet| format!("`{}` does not hold", brief(&unmet.text))))
            }
            Some(rule) => {
                let report = self.report(&point)?;
                let cause = report.findings.iter().find(|finding| Refusal::for_finding(finding) == refusal);

                (rule.name, cause.map(|finding| report.mask.text(&finding.message).into()))
            }
        };
        Ok(PointOutcome {
            index,
            reason: Some(reason.into()),
            message: message.unwrap_or_default(),
            run: None,
        })
    }

    /// Words a valid point, given the first point with its id.
    pub(super) fn passed(&self, index: u64, first: Run, is_skipped: bool) -> Result<PointOutcome> {
        let (reason, message) = if first.index != index {
            let (here, there) = (self.point(index)?.values, self.point(first.index)?.values);
            let changed: Vec<_> =
                here.iter().zip(&there).filter(|(a, b)| a != b).map(|(a, _)| &a.0).collect();
            let how = match changed.as_slice() {
                [] => "which has the same values".to_owned(),
                keys => format!("though it differs in {}", listing(keys, "and")),
            };
            (Some("duplicate"), format!("this run repeats point {}, {how}", { first.index }))
        } else if is_skipped {
            (Some("skipped"), format!("run {} is among those to skip", first.id))
        } else {
            (None, format!("this point is run {}", first.id))
        };
        Ok(PointOutcome { index, reason: reason.map(Into::into), message, run: Some(first) })
    }
}
