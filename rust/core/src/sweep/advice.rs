//! Warnings of axes that do not do what was meant, and of runs that the release trains wrongly.

use super::axis::Place;
use super::evaluator::Evaluator;
use super::{Axis, Run, Sweep, trainer};
use crate::check::rules::launch::will_not_fit;
use crate::check::{Report, rules};
use crate::error::{Error, Result};
use crate::finding::Reason;
use crate::libraries::deepspeed::effective::{self, NoEffect};
use crate::libraries::deepspeed::{Host, Settings, keys};
use crate::path::KeyPath;
use crate::schema::{Key, ValueType};
use crate::text::{brief, closest};

/// The most values of an axis that are tried in search of one that repeats a run.
const PROBES: usize = 64;

impl Sweep {
    /// Warnings of swept keys that nothing reads or checks. They need no scan.
    pub fn misspelt_axes(&self) -> Result<Vec<String>> {
        Ok([self.unknown_keys()?, self.trainer_advice()?].concat())
    }

    fn unknown_keys(&self) -> Result<Vec<String>> {
        let unknown = self.places().filter(|place| self.key_of(place).is_none());
        let paths: Vec<_> = unknown
            .filter_map(|place| if let Place::Config(path) = place { Some(path) } else { None })
            .collect();
        if paths.is_empty() || self.template().is_some() {
            return Ok(Vec::new());
        }
        let point = self.point(0)?;
        let (launch, findings) = (self.launch(&point)?, self.report(&point)?.findings);
        let Some(settings) = launch.deepspeed_settings() else { return Ok(Vec::new()) };
        let warning = |path: &KeyPath| {
            let unknown = settings
                .unknown_keys()
                .iter()
                .find(|each| path.starts_with(&settings.origin_of(each).path))?;
            let start = settings.origin_of(unknown).path;
            let finding = findings.iter().find(|finding| *finding.path() == start)?;
            let name = path.to_string();
            if self.host() == Host::Transformers && trainer::is_argument(&name) {
                return Some(format!(
                    "the axis {name} is no key of DeepSpeed; sweep the Trainer's argument as trainer.{name}"
                ));
            }
            let advice = match closest(&name, ["world_size"]) {
                Some(_) => "; the number of processes is the axis world_size".to_owned(),
                None if unknown.section.id == keys::ROOT && finding.fix.is_none() => {
                    format!("; sweep a hyperparameter of your own as params.{}", brief(&name))
                }
                None => String::new(),
            };
            Some(format!("the axis {} may be misspelt: {}{advice}", brief(&name), finding.message))
        };
        Ok(paths.into_iter().filter_map(warning).collect())
    }
}

pub(super) fn world_size_missing(sweep: &Sweep) -> Error {
    let near = sweep.axes().iter().flat_map(Axis::keys).find(|key| closest(key, ["world_size"]).is_some());
    let launch = sweep.point(0).and_then(|point| sweep.launch(&point)).ok();
    let reason = launch
        .filter(|launch| launch.invocation.is_some())
        .and_then(|launch| launch.processes.world_size.reason().cloned());
    let advice = near.map(|key| format!("; is the axis {key} misspelt?"));
    let advice = advice.or(reason.map(|reason| format!(", since {reason}"))).unwrap_or_default();
    Error::config(
        "world_size",
        format!("runs need the number of processes, as an axis or as one number{advice}"),
    )
}

/// `firsts` holds the first point with each id, and the evaluators have seen every point between them.
pub(super) fn idle_axes(sweep: &Sweep, firsts: &[Run], evaluators: &[Evaluator]) -> Result<Vec<String>> {
    let Some(first) = firsts.first() else { return Ok(Vec::new()) };
    let launch = sweep.launch(&sweep.point(first.index)?)?;
    let mut warnings = Vec::new();
    for (number, axis) in sweep.axes().iter().enumerate().filter(|(_, axis)| axis.size() > 1) {
        let mut causes = Vec::new();
        for (column, (name, place)) in axis.keys().iter().zip(&axis.places).enumerate() {
            let varies = axis.column(column).any(|value| *value != axis.row(0)[column]);
            let is_of_launch = matches!(place, Place::Config(_)) && sweep.template().is_some();
            if varies && (is_of_launch || matches!(place, Place::Trainer(_))) {
                warnings.extend(sweep.argument_warning(number, name, *first)?);
            }
            let Some(key) = sweep.key_of(place).filter(|key| varies && key.kind != ValueType::Section) else {
                continue;
            };
            let cause = match evaluators.iter().all(|evaluator| evaluator.found_without_effect(key.id)) {
                true => launch.deepspeed_settings().and_then(|settings| idleness(settings, key)),
                false if key.id == keys::LR => overridden_rate(sweep, firsts)?,
                false => None,
            };
            causes.extend(cause.map(|cause| (name.to_string(), cause)));
        }
        if causes.is_empty() && only_repeats(sweep, number, firsts)? {
            causes.push((axis.name(), "its further values only repeat runs".to_owned()));
        }
        warnings.extend(
            causes.iter().map(|(name, cause)| format!("the axis {} has no effect: {cause}", brief(name))),
        );
    }
    Ok(warnings)
}

/// One warning for each defect that a run meets, in the words that `check` has for the first such point.
pub(super) fn defects(sweep: &Sweep, evaluators: &[Evaluator]) -> Result<Vec<String>> {
    let mut met: Vec<_> = evaluators.iter().flat_map(|evaluator| &evaluator.defects).collect();
    met.sort_unstable();
    met.dedup_by_key(|(name, _)| name);
    let mut warnings = Vec::new();
    for (name, index) in met {
        let (point, ending) = (sweep.point(*index)?, format!("(advisory {name})"));
        let report = sweep.report(&point)?;
        let finding = report.findings.iter().find(|finding| finding.message.ends_with(&ending));
        warnings
            .extend(finding.map(|finding| format!("at point {index} and any like it, {}", finding.message)));
    }
    Ok(warnings)
}

/// A warning if the budget has admitted a run without being sure of it.
pub(super) fn doubted_budget(sweep: &Sweep, evaluators: &[Evaluator]) -> Result<Option<String>> {
    let Some(index) = evaluators.iter().filter_map(|evaluator| evaluator.first_doubted).min() else {
        return Ok(None);
    };
    let report = sweep.report(&sweep.point(index)?)?;
    let warning =
        |reason| format!("point {index} and any like it are kept but may not fit the GPU, since {reason}");
    Ok(budget_doubt(sweep, &report).map(|reason| report.mask.text(&warning(reason)).into()))
}

/// Why a report does not say whether its launch fits the sweep's GPU.
pub(super) fn budget_doubt<'r>(sweep: &Sweep, report: &'r Report) -> Option<&'r Reason> {
    let doubt = report.unchecked.iter().find(|unchecked| unchecked.what == will_not_fit::QUESTION)?;
    (!sweep.ignores(will_not_fit::RULE.name)).then_some(&doubt.reason)
}

fn idleness(settings: &Settings, key: &Key) -> Option<String> {
    Some(match effective::why_no_effect(settings, key)? {
        NoEffect::Unused => "DeepSpeed accepts the key, but nothing reads it".to_owned(),
        NoEffect::Overwritten => format!("{} replaces its value", settings.host()),
        NoEffect::Stage(stage) => format!("no run reads it, the first because it is at ZeRO stage {stage}"),
        NoEffect::SwitchedOff(id) => {
            format!("no run reads it, the first because {} is off", settings.path(id))
        }
        NoEffect::NotNvme(id) => {
            format!("no run reads it, the first because {} is not nvme", settings.path(id))
        }
    })
}

/// A scheduler that sets the rate makes a sweep of the optimizer's rate useless, though the ids differ.
fn overridden_rate(sweep: &Sweep, firsts: &[Run]) -> Result<Option<String>> {
    let deciding = ["scheduler.type", "scheduler.params.warmup_max_lr"].map(|key| Place::Config(key.into()));
    if sweep.places().any(|place| deciding.iter().any(|key| key.overlaps(place))) {
        return Ok(None);
    }
    for run in [firsts[0], firsts[firsts.len() - 1]] {
        let findings = sweep.report(&sweep.point(run.index)?)?.findings;
        if findings.iter().any(|finding| finding.rule == rules::deepspeed::learning_rate_override::RULE.name)
        {
            let cause = "the scheduler sets the rate; sweep scheduler.params.warmup_max_lr together with it";
            return Ok(Some(cause.to_owned()));
        }
    }
    Ok(None)
}

/// Whether every run has the same value on an axis, though another value is valid.
fn only_repeats(sweep: &Sweep, axis: usize, firsts: &[Run]) -> Result<bool> {
    if !sweep.samples().is_empty() {
        return Ok(false);
    }
    let size = sweep.axes()[axis].size();
    let stride: u64 = sweep.axes()[axis + 1..].iter().map(|axis| axis.size() as u64).product();
    let mut positions = sweep.positions(firsts[0].index)?;
    let own = positions[axis];
    if firsts.iter().rev().any(|run| (run.index / stride % size as u64) as usize != own) {
        return Ok(false);
    }
    for other in (0..size).filter(|other| *other != own).take(PROBES) {
        positions[axis] = other;
        let point = sweep.point_at(0, &positions)?;
        if sweep.id_of(&point).is_ok_and(|id| id == firsts[0].id) {
            return Ok(true);
        }
    }
    Ok(false)
}
