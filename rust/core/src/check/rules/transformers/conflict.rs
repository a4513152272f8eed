//! Arguments that the Trainer refuses together.

use super::about_all;
use crate::check::rules::prelude::*;
use crate::libraries::transformers::{Arguments, changes};

/// Transformers scales two shares of the run by this before it asks whether one is a multiple of the other.
const SHARE_SCALE: f64 = 1_000_000.0;

rule! {
    /// The Trainer refuses these arguments together.
    ///
    /// Only one of `fp16` and `bf16` can be on. `load_best_model_at_end` needs saving and evaluation to follow the same
    /// strategy, and a checkpoint at an evaluation step. A strategy of `steps` needs a usable number of steps, a
    /// schedule that watches a metric needs evaluation, and prefetching needs workers. An argument that is not written
    /// counts with its default only where the program is fully known.
    "trainer-conflict", Trainer(check)
}

fn check(arguments: &Arguments, out: &mut Findings) -> Option<()> {
    let mut refuse = |names: &[&str], message: String| out.error(|| about_all(arguments, names, message));
    let text = |name| arguments.value(name).and_then(Value::as_text);
    let is_null = |name| arguments.value(name).is_some_and(Value::is_null);
    let strategy = arguments.eval_strategy_name();
    for pair @ [first, second] in [["fp16", "bf16"], ["fp16_full_eval", "bf16_full_eval"]] {
        if arguments.is_true(first) && arguments.is_true(second) {
            refuse(&pair, format!("the Trainer takes only one of {first} and {second}"));
        }
    }
    if arguments.is_true("bf16") && text("half_precision_backend") == Some("apex") {
        refuse(&["half_precision_backend", "bf16"], "the Trainer refuses bf16 with the backend apex".into());
    }
    if arguments.is_true("bf16") && arguments.is_true("sharded_ddp") {
        refuse(&["sharded_ddp", "bf16"], "the Trainer refuses bf16 with sharded_ddp".into());
    }
    if text("logging_strategy") == Some("steps") && number(arguments, "logging_steps") == Some(0.0) {
        refuse(&["logging_steps", "logging_strategy"], "logging by steps needs logging_steps above 0".into());
    } else if arguments.eval_strategy() == Some("steps")
        && eval_steps(arguments).is_some_and(|(steps, name)| steps <= 0.0 && name == "logging_steps")
    {
        refuse(
            &[strategy, "eval_steps", "logging_steps"],
            "evaluation by steps needs eval_steps or logging_steps above 0".into(),
        );
    }
    let mut counts = vec![("logging_strategy", "logging_steps"), ("save_strategy", "save_steps")];
    counts.extend(eval_steps(arguments).map(|(_, name)| (strategy, name)).filter(|(_, name)| {
        *name == "eval_steps" || text("logging_strategy").is_some_and(|by| by != "steps")
    }));
    for (strategy, steps) in counts {
        if text(strategy) == Some("steps")
            && number(arguments, steps).is_some_and(|steps| steps > 1.0 && steps.fract() != 0.0)
        {
            refuse(&[steps], format!("{steps} must be a whole number, or a share of the run below 1"));
        }
    }
    if let Some((names, message)) = best_model_conflict(arguments) {
        refuse(&names, message);
    }
    if let Some(schedule @ ("reduce_lr_on_plateau" | "greedy")) = text("lr_scheduler_type") {
        if arguments.eval_strategy() == Some("no") {
            refuse(
                &["lr_scheduler_type", strategy],
                format!("the schedule {schedule} watches a metric, and {strategy} is no"),
            );
        }
    } else if text("save_strategy") == Some("best")
        && is_null("metric_for_best_model")
        && arguments.value("load_best_model_at_end").is_some_and(|on| !on.is_truthy())
    {
        refuse(&["save_strategy"], "the save_strategy best needs metric_for_best_model".into());
    }
    if number(arguments, "dataloader_num_workers") == Some(0.0)
        && number(arguments, "dataloader_prefetch_factor").is_some()
    {
        refuse(
            &["dataloader_prefetch_factor", "dataloader_num_workers"],
            "dataloader_prefetch_factor needs dataloader_num_workers above 0".into(),
        );
    }
    Some(())
}

fn number(arguments: &Arguments, name: &str) -> Option<f64> {
    arguments.value(name)?.as_number()
}

/// The steps between evaluations, and the argument that gives them. Without its own, evaluation follows logging.
fn eval_steps(arguments: &Arguments) -> Option<(f64, &'static str)> {
    let name = if arguments.value("eval_steps")?.is_truthy() { "eval_steps" } else { "logging_steps" };
    Some((number(arguments, name)?, name))
}

fn best_model_conflict(arguments: &Arguments) -> Option<(Vec<&'static str>, String)> {
    const BEST: &str = "load_best_model_at_end";
    let strategy = arguments.eval_strategy_name();
    let (evaluation, saving) = (arguments.eval_strategy()?, arguments.value("save_strategy")?.as_text()?);
    if !arguments.is_true(BEST) || saving == "best" && arguments.since(changes::BEST_MODEL_WITH_ANY_STRATEGY)
    {
        return None;
    }
    if evaluation != saving {
        let message = format!(
            "{BEST} needs equal strategies, but {strategy} is {evaluation} and save_strategy is {saving}"
        );
        return Some((vec![BEST, strategy, "save_strategy"], message));
    }
    let ((every, name), saved) = (eval_steps(arguments)?, number(arguments, "save_steps")?);
    let cause = match (every < 1.0, saved < 1.0) {
        _ if evaluation != "steps" || every == 0.0 || saved % every == 0.0 => return None,
        (true, true) if (saved * SHARE_SCALE) % (every * SHARE_SCALE) == 0.0 => return None,
        (true, false) | (false, true) => "cannot be compared with",
        _ => "is no multiple of",
    };
    let message = format!(
        "{BEST} needs each checkpoint at an evaluation, but save_steps {saved} {cause} {name} {every}"
    );
    Some((vec!["save_steps", name, BEST], message))
}
