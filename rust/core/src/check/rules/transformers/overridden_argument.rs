//! Arguments that other arguments silence.

use super::about_all;
use crate::check::rules::prelude::*;
use crate::libraries::transformers::{Arguments, ArgumentsFrom, changes};

rule! {
    /// An argument of the Trainer has no effect, because of another one.
    ///
    /// Of two names for one setting, one wins. The schedule `constant` has no warm-up, and `fsdp_config` needs `fsdp`.
    /// Those are warnings. A number of steps under a strategy that counts none, and epochs beside `max_steps`, are often
    /// left in on purpose, and are notes.
    "trainer-overridden-argument", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let arguments = launch.trainer.as_ref()?;
    let mut lost = |severity, name: &str, winner: &str, cause: String| {
        if is_chosen(arguments, name) {
            out.add(severity, || {
                about_all(arguments, &[name, winner], format!("{name} has no effect, since {cause}")).on_key()
            });
        }
    };
    let (steps, ratio) = ("warmup_steps", "warmup_ratio");
    let mut pairs = vec![
        if arguments.since(changes::WARMUP_STEPS_MAY_BE_SHARE) { (steps, ratio) } else { (ratio, steps) },
        ("eval_strategy", "evaluation_strategy"),
        ("gradient_checkpointing", "activation_checkpointing"),
    ];
    pairs.retain(|(loser, winner)| {
        arguments.given(winner).is_some_and(|value| {
            Some(value) != arguments.given(loser) && (*winner != steps || value.is_truthy())
        })
    });
    for (loser, winner) in pairs {
        lost(Severity::Warning, loser, winner, format!("{winner} takes its place"));
    }
    let text = |name| arguments.value(name).and_then(Value::as_text);
    if arguments.is_true("adafactor") && text("optim") != Some("adafactor") {
        lost(Severity::Warning, "optim", "adafactor", "adafactor takes its place".into());
    }
    let has_own_schedule = launch.deepspeed_settings().map_or(arguments.is_true("deepspeed"), |config| {
        config.has(crate::libraries::deepspeed::keys::SCHEDULER)
    });
    if text("lr_scheduler_type") == Some("constant") && !has_own_schedule {
        for name in [steps, ratio].into_iter().filter(|name| arguments.is_true(name)) {
            lost(
                Severity::Warning,
                name,
                "lr_scheduler_type",
                "the schedule constant has no warm-up; constant_with_warmup has".into(),
            );
        }
    }
    if arguments.value("fsdp").is_some_and(|fsdp| !fsdp.is_truthy())
        && launch.accelerate.is_none()
        && arguments.source() != ArgumentsFrom::Caller
    {
        for name in ["fsdp_config", "fsdp_transformer_layer_cls_to_wrap", "fsdp_min_num_params"] {
            lost(Severity::Warning, name, "fsdp", "fsdp is not given".into());
        }
    }
    let strategies = [
        ("eval_steps", arguments.eval_strategy_name()),
        ("save_steps", "save_strategy"),
        ("logging_steps", "logging_strategy"),
    ];
    for (steps, strategy) in strategies {
        // Evaluation may borrow the steps of logging.
        let is_borrowed =
            steps == "logging_steps" && arguments.eval_strategy().is_none_or(|by| by == "steps");
        if let Some(by) = text(strategy).filter(|by| *by != "steps" && !is_borrowed) {
            // Steps without any strategy are a request that is not met.
            lost(
                Severity::warning_if(arguments.given(strategy).is_none()),
                steps,
                strategy,
                format!("{strategy} is {by}"),
            );
        }
    }
    if arguments.value("max_steps").and_then(Value::as_whole).is_some_and(|steps| steps > 0) {
        lost(Severity::Note, "num_train_epochs", "max_steps", "max_steps ends the run".into());
    }
    Some(())
}

/// Whether somebody asked for this value. A `TrainingArguments` object holds its defaults as if they were written.
fn is_chosen(arguments: &Arguments, name: &str) -> bool {
    arguments.given(name).zip(arguments.schema.find(name)).is_some_and(|(value, key)| *value != key.default)
}
