//! What became of a point, in words. Only examples are worded, and by the ordinary checker.

use super::constraint::{PointValues, first_unmet};
use super::evaluator::Refusal;
use super::{Point, Run, Sweep};
use crate::check::{Collected, check_settings, rules};
use crate::error::{Error, Result};
use crate::finding::{Finding, Severity};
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
    pub(super) fn findings(&self, point: &Point) -> Vec<Finding> {
        let mut out = Collected::worded();
        check_settings(&self.settings(point), &mut out);
        out.findings.into_iter().filter(|finding| !self.ignores(finding.rule)).collect()
    }

    /// Words a refusal. A constraint that cannot be evaluated is an `Err`.
    pub(super) fn refused(&self, index: u64, refusal: Refusal) -> Result<PointOutcome> {
        let point = self.point(index)?;
        let settings = self.settings(&point);
        let (reason, message) = match refusal {
            Refusal::CONSTRAINT | Refusal::UNDECIDED => {
                let facts = PointValues { settings: &settings, config: &point.config, params: &point.params };
                let unmet = first_unmet(self.constraints(), &facts).map_err(|mut error| {
                    if let Error::Config(fault) = &mut error {
                        fault.cause += &format!(", at point {index}");
                    }
                    error
                })?;
                ("constraint", unmet.map(|unmet| format!("`{}` does not hold", brief(&unmet.text))))
            }
            Refusal::WILL_NOT_FIT => {
                let overflow = self
                    .options()
                    .budget
                    .as_ref()
                    .and_then(|budget| rules::launch::will_not_fit::overflow(budget, &settings));
                (rules::launch::will_not_fit::RULE.name, overflow.map(|overflow| overflow.to_string()))
            }
            Refusal(rule) => {
                let rule = rules::deepspeed_scopes()[usize::from(rule)].0.name;
                let is_cause =
                    |finding: &Finding| finding.rule == rule && finding.severity == Severity::Error;
                let cause = self.findings(&point).into_iter().find(is_cause);
                (rule, cause.map(|finding| format!("{}: {}", finding.path(), finding.message)))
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
            (Some("duplicate"), format!("it repeats point {}, {how}", first.index))
        } else if is_skipped {
            (Some("skipped"), format!("run {} is among those to skip", first.id))
        } else {
            (None, format!("it is run {}", first.id))
        };
        Ok(PointOutcome { index, reason: reason.map(Into::into), message, run: Some(first) })
    }
}
