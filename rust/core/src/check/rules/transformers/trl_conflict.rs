//! Settings that TRL refuses as it starts.

use super::among;
use crate::check::rules::prelude::*;
use crate::libraries::trl::{self, changes};
use crate::schema::Version;

rule! {
    /// TRL refuses these settings together.
    ///
    /// GRPO and RLOO compare `num_generations` completions of each prompt, so that must be at least 2 and must divide
    /// the batch that is generated at once, and the batch of evaluation too. That batch is
    /// `per_device_train_batch_size` times the processes times the steps of accumulation, unless
    /// `generation_batch_size` or `steps_per_generation` sets it. A model cannot be loaded in both 4 and 8 bits.
    "trl-conflict", Launch(check)
}

/// The settings of a method that generates groups of completions.
struct Groups<'a> {
    launch: &'a Launch,
    trl: &'a trl::Arguments,
    release: Version,
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let trl = launch.trl.as_ref()?;
    let is_on = |name| trl.value(name).is_some_and(Value::is_truthy);
    let about = |names: &[&str], message: &str| {
        among(names.iter().filter_map(|name| trl.origin(name).cloned()), message)
    };
    if is_on("load_in_8bit") && is_on("load_in_4bit") {
        out.error(|| {
            about(&["load_in_8bit", "load_in_4bit"], "TRL takes only one of load_in_8bit and load_in_4bit")
        });
    }
    let grpo = trl.release_with("GRPOConfig");
    // RLOO was another algorithm until it got groups.
    let rloo = trl.release_with("RLOOConfig").filter(|_| trl.value("num_generations") != Some(&Value::Null));
    let release = grpo.or(rloo).filter(|release| *release >= changes::GROUPS_CHECKED)?;
    if grpo.is_some() && release >= changes::IDLE_OPTIONS_REFUSED {
        if is_on("sync_ref_model") && trl.value("beta").and_then(Value::as_number) == Some(0.0) {
            out.error(|| {
                about(
                    &["sync_ref_model", "beta"],
                    "with beta 0 there is no reference model for sync_ref_model to keep in step",
                )
            });
        }
        if is_on("log_completions_hub_repo") && trl.value("log_completions") == Some(&Value::Bool(false)) {
            out.error(|| {
                about(
                    &["log_completions_hub_repo"],
                    "TRL refuses log_completions_hub_repo without log_completions",
                )
            });
        }
    }
    let groups = Groups { launch, trl, release };
    if release >= changes::BATCH_SEARCH_REFUSED
        && launch.trainer.as_ref().is_some_and(|trainer| trainer.is_true("auto_find_batch_size"))
    {
        out.error(|| {
            groups.about(
                &["auto_find_batch_size"],
                "TRL refuses auto_find_batch_size, since a smaller batch would split the groups".into(),
            )
        });
    }
    for finding in [groups.of_training(), groups.of_evaluation()].into_iter().flatten() {
        out.error(|| finding);
    }
    Some(())
}

impl Groups<'_> {
    fn of_training(&self) -> Option<Finding> {
        const GENERATIONS: &str = "num_generations";
        const BATCH: &str = "generation_batch_size";
        const STEPS: &str = "steps_per_generation";
        const PER_DEVICE: &str = "per_device_train_batch_size";
        const ACCUMULATION: &str = "gradient_accumulation_steps";
        let own = |name| self.trl.value(name).and_then(Value::as_whole);
        let generations = own(GENERATIONS);
        if generations.is_some_and(|count| count < 2) {
            return Some(
                self.about(
                    &[GENERATIONS],
                    "num_generations must be at least 2, since TRL compares the completions of each prompt"
                        .into(),
                ),
            );
        }
        // A config object that has been built holds both, since TRL works out one from the other.
        let is_written = self.trl.origin(BATCH).is_some_and(|origin| origin.source().is_some());
        if own(BATCH).and(own(STEPS)).is_some() && is_written {
            return Some(self.about(&[BATCH, STEPS], format!("TRL takes only one of {BATCH} and {STEPS}")));
        }
        let one_pass = || self.count(PER_DEVICE)?.checked_mul(self.launch.world_size()?);
        let (batch, from) = match self.trl.value(BATCH)?.as_whole() {
            Some(batch) => {
                let unit = if self.release >= changes::GENERATION_BATCH_SPANS_PROCESSES {
                    one_pass()
                } else {
                    self.count(PER_DEVICE)
                };
                if let Some(unit) = unit.filter(|unit| batch % unit != 0) {
                    let message = format!("{BATCH} {batch} is no multiple of the {unit} samples of one pass");
                    return Some(self.about(&[BATCH, PER_DEVICE], message));
                }
                (batch, vec![BATCH])
            }
            None => match self.trl.value(STEPS)?.as_whole() {
                Some(steps) => (one_pass()?.checked_mul(steps)?, vec![PER_DEVICE, STEPS]),
                None if self.release < changes::GROUPS_SPAN_ACCUMULATION => (one_pass()?, vec![PER_DEVICE]),
                None => (one_pass()?.checked_mul(self.count(ACCUMULATION)?)?, vec![PER_DEVICE, ACCUMULATION]),
            },
        };
        let generations = generations.filter(|count| batch % count != 0)?;
        let times = if from == [BATCH] { "" } else { " times the processes" };
        let message = format!(
            "{batch} completions at once ({}{times}) cannot form groups of {GENERATIONS} {generations}",
            from.join(" times ")
        );
        Some(self.about(&[&[GENERATIONS], from.as_slice()].concat(), message))
    }

    fn of_evaluation(&self) -> Option<Finding> {
        const PER_DEVICE: &str = "per_device_eval_batch_size";
        let is_checked = !(changes::EVALUATION_GROUPS_UNCHECKED..changes::EVALUATION_GROUPS_CHECKED_AGAIN)
            .contains(&self.release);
        self.launch.trainer.as_ref()?.eval_strategy().filter(|strategy| *strategy != "no" && is_checked)?;
        let has_own = self.release >= changes::EVALUATION_HAS_OWN_GROUPS
            && self.trl.value("num_generations_eval")?.is_truthy();
        let name = if has_own { "num_generations_eval" } else { "num_generations" };
        let batch = self.count(PER_DEVICE)?.checked_mul(self.launch.world_size()?)?;
        let generations =
            self.trl.value(name)?.as_whole().filter(|count| *count > 0 && batch % count != 0)?;
        let message = format!(
            "{batch} completions in evaluation ({PER_DEVICE} times the processes) cannot form groups of {name} {generations}"
        );
        Some(self.about(&[PER_DEVICE, name], message))
    }

    /// A positive argument of the Trainer.
    fn count(&self, name: &str) -> Option<i64> {
        self.launch.trainer.as_ref()?.value(name)?.as_whole().filter(|count| *count > 0)
    }

    fn about(&self, names: &[&str], message: String) -> Finding {
        let of_trainer = |name| {
            self.launch
                .trainer
                .as_ref()
                .filter(|trainer| trainer.schema.find(name).is_some())
                .map(|trainer| trainer.origin_named(name))
        };
        let origins =
            names.iter().filter_map(|name| of_trainer(*name).or_else(|| self.trl.origin(name).cloned()));
        // Where all of them are defaults, only the command is left to point at.
        among(origins.chain(self.launch.processes.world_size.origin().cloned()), message)
    }
}
