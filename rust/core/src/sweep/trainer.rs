//! The Trainer's arguments in a sweep: which names are its own, and advice on those that miss it.

use super::axis::Place;
use super::{Axis, Run, Sweep, SweepOptions};
use crate::check::rules::deepspeed::trainer_argument_ignored;
use crate::check::rules::transformers::overridden_argument;
use crate::error::{Error, Result};
use crate::finding::{Finding, Label, Severity};
use crate::launch::FileKind;
use crate::libraries::deepspeed::Host;
use crate::libraries::transformers::fill::Fill;
use crate::libraries::transformers::{TRANSFORMERS, keys};
use crate::text::{brief, listing};
use crate::value::{Map, Text, Value};

/// The most values of an axis that are checked for warnings.
const PROBES: usize = 16;

/// Whether some release of Transformers has an argument of this name.
pub(super) fn is_argument(name: &str) -> bool {
    TRANSFORMERS.lifetime(name).is_some()
}

/// Makes arguments of those names of a W&B file that the Trainer has, unless the base or `params` sets them.
///
/// W&B passes every name as a flag, so a base that `has_program` takes the names that DeepSpeed lacks as well.
pub(super) fn take_bare_names(axes: &mut [Axis], base: &Map, params: &Map, has_program: bool) -> Result<()> {
    for axis in axes {
        for (column, name) in std::mem::take(&mut axis.bare_names).iter().enumerate() {
            let name = name.strip_prefix("trainer.").unwrap_or(name);
            let is_flag =
                has_program && matches!(axis.places[column], Place::Param(_)) && !name.starts_with("params.");
            let is_free = match axis.places[column] {
                Place::Config(_) => {
                    base.get(name).is_none_or(Value::is_auto)
                        && axis.column(column).all(|value| value.as_map().is_none())
                }
                _ => params.get(name).is_none(),
            };
            if is_free && (is_flag || is_argument(name)) && base.get("trainer").is_none() {
                axis.rename(column, &format!("trainer.{name}"))?;
            }
        }
    }
    Ok(())
}

/// The names that are given or swept as arguments of the Trainer, or else as `params`.
pub(super) fn names(axes: &[Axis], options: &SweepOptions, of_trainer: bool) -> Vec<Text> {
    let given =
        if of_trainer { options.check.launch.training_arguments.as_ref() } else { Some(&options.params) };
    let mut names: Vec<Text> = given.into_iter().flatten().map(|(name, _)| name.clone()).collect();
    for axis in axes {
        for (column, place) in axis.places.iter().enumerate() {
            let path = place.hyperparameter().filter(|_| matches!(place, Place::Trainer(_)) == of_trainer);
            match path.map(|path| path.steps()) {
                Some([first, ..]) => names.push(first.clone()),
                Some([]) => {
                    let maps = axis.column(column).filter_map(Value::as_map);
                    names.extend(maps.flatten().map(|(name, _)| name.clone()));
                }
                None => {}
            }
        }
    }
    names.sort();
    names.dedup();
    names
}

/// Both kinds count in an id under their bare names, so one name cannot be of both.
pub(super) fn refuse_shared_names(axes: &[Axis], options: &SweepOptions) -> Result<()> {
    let own = names(axes, options, false);
    match names(axes, options, true).into_iter().find(|name| own.binary_search(name).is_ok()) {
        Some(name) => Err(Error::config(
            format!("params.{name}"),
            format!("the name is also given to the Trainer, as trainer.{}; keep one", brief(&name)),
        )),
        None => Ok(()),
    }
}

impl Sweep {
    /// Warnings of names that the Trainer has but is not given, and of those that it is given but lacks.
    pub(super) fn trainer_advice(&self) -> Result<Vec<String>> {
        if self.host() != Host::Transformers && self.template().is_none() {
            return Ok(Vec::new());
        }
        let [own, given] = [false, true].map(|of_trainer| names(self.axes(), self.options(), of_trainer));
        let mut warnings = Vec::new();
        let missed: Vec<_> = own.iter().filter(|name| is_argument(name)).collect();
        if let Some(first) = missed.first() {
            let names = listing(missed.iter().map(|name| format!("params.{name}")), "and");
            warnings.push(format!(
                "nothing checks {names}; sweep the Trainer's arguments as trainer.{first} or give them as \
                 training_arguments, so that they reach the rules, the batch and the budget"
            ));
        }
        if self.has_trainer() && matches!(self.kind(), FileKind::DeepSpeed | FileKind::Launcher) {
            let unchecked = self.report(&self.point(0)?)?.unchecked;
            let is_unchecked = |name: &&Text| {
                unchecked.iter().any(|each| each.what.split([' ', ',']).any(|word| word == *name))
            };
            let strangers = given.iter().filter(|name| !is_argument(name)).filter(is_unchecked);
            warnings.extend(strangers.map(|name| {
                format!("trainer.{name} is not checked: TrainingArguments has no such argument, though a subclass may")
            }));
        }
        for axis in self.axes() {
            for (column, place) in axis.places.iter().enumerate() {
                let Some(fill) = self.key_of(place).and_then(|key| Fill::of(key.id)) else { continue };
                let argument = keys::NAMED[fill.arguments[0].index()];
                if given.iter().all(|name| name != argument) && !axis.column(column).all(Value::is_auto) {
                    warnings.push(format!(
                        "the Trainer refuses a run unless {} equals its {}; leave the key \"auto\" and sweep trainer.{argument}",
                        axis.keys()[column],
                        fill.words
                    ));
                }
            }
        }
        Ok(warnings)
    }

    /// What `check` says against a swept argument, or a key of a launch, at a run and at its neighbours on that axis.
    pub(super) fn argument_warning(&self, axis: usize, key: &str, run: Run) -> Result<Option<String>> {
        let name = key.rsplit('.').next().unwrap_or(key);
        let names_it =
            |label: &Label| label.origin.path.name().trim_start_matches('-').replace('-', "_") == name;
        let mut positions = self.positions(run.index)?;
        for position in 0..self.axes()[axis].size().min(PROBES) {
            positions[axis] = position;
            let point = self.point_at(0, &positions)?;
            let report = self.report(&point)?;
            // An argument that stands in no file has no label, so only the message tells which one is meant.
            let quoted = point.training_arguments.get(name).filter(|value| value.as_text().is_some());
            let speaks_of_it = |message: &str| {
                message
                    .split(' ')
                    .any(|word| word == name || quoted.is_some_and(|value| word == value.to_string()))
            };
            let verdict = |finding: &Finding| match finding.rule {
                rule if rule == trainer_argument_ignored::RULE.name => (finding.related.iter().any(names_it)
                    || speaks_of_it(&finding.message))
                .then_some("has no effect"),
                _ if !names_it(&finding.primary) => None,
                rule if rule == overridden_argument::RULE.name => Some("has no effect"),
                rule if rule.contains("unknown") => Some("may be misspelt"),
                _ => (finding.severity == Severity::Warning).then_some("has a doubtful value"),
            };
            let found = report.findings.iter().find_map(|finding| Some((finding, verdict(finding)?)));
            if let Some((finding, verdict)) = found.filter(|_| report.ok()) {
                return Ok(Some(format!(
                    "the axis {key} {verdict} in some or all runs: {}",
                    report.mask.text(&finding.message)
                )));
            }
        }
        Ok(None)
    }
}
