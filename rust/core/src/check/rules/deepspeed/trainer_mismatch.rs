//! Values that differ from the Trainer's arguments.

use super::prelude::*;
use crate::libraries::accelerate;
use crate::libraries::transformers::fill::{
    APEX_KEYS, FILLS, Fill, apex_value, fills_apex_key, least_warmup_steps, trainer_value,
};
use crate::libraries::transformers::{changes, is_default, keys as trainer};

rule! {
    /// A value differs from the Trainer's argument for the same thing.
    ///
    /// The Trainer compares thirteen keys with its own arguments, and raises once the model has loaded. `"auto"` always
    /// matches. Some values can match no argument, such as `"true"` in quotes, a step count of 0, or a learning rate
    /// and a peak rate that differ; for the others, check the script, or give `check` the Trainer's arguments.
    ///
    /// Transformers 4 also compares the `amp` section. Before 5.18 it fills in 0 steps of warm-up, which DeepSpeed
    /// refuses from 0.19.3 on. Accelerate before 0.23 makes 1 of an accumulation that its launcher leaves open.
    "trainer-mismatch", DeepSpeed(check), DeepSpeed(check_filled_warmup), DeepSpeed(check_apex), Launch(check_open_accumulation)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.host() != Host::Transformers {
        return None;
    }
    let literal = |id| {
        s.entry(id)
            .filter(|entry| !entry.hidden)
            .and_then(|_| s.written(id))
            .filter(|value| !value.is_auto() && !value.is_null())
    };
    for fill @ &Fill { key: id, words: argument, .. } in &FILLS {
        // A value that DeepSpeed itself refuses has been reported.
        let Some((written, read)) = literal(id).and_then(|written| Some((written, s.get(id)?))) else {
            continue;
        };
        let expected = s.script().trainer.as_ref().and_then(|_| trainer_value(id, s).ok());
        let least = if id == keys::WARMUP_STEPS { least_warmup_steps(s) } else { 1 };
        if written.as_text().is_some() {
            out.error(|| {
                s.about(id, |key| {
                    format!(
                        "the Trainer compares the text {written} in {key} with its \
                         {argument}, and they never match"
                    )
                })
                .respell(read.clone())
            });
        } else if let Some(expected) = expected.filter(|expected| as_python(expected) != as_python(written)) {
            out.error(|| differs(s, fill, written, &expected));
        } else if id != keys::BETAS && written.as_list().is_some() {
            out.error(|| {
                s.about(id, |key| {
                    format!("the Trainer's {argument} is one number, and never matches the list in {key}")
                })
                .choose("auto")
            });
        } else if matches!(id, keys::WARMUP_STEPS | keys::TOTAL_STEPS)
            && written.as_whole().is_none_or(|steps| steps < least)
        {
            out.error(|| {
                s.about(id, |key| {
                    format!(
                        "the Trainer's {argument} gives a whole number of at least \
                         {least}, never the {written} of {key}"
                    )
                })
                .choose("auto")
            });
        } else if id == keys::WARMUP_MAX_LR && literal(keys::LR).is_some_and(|rate| rate != written) {
            out.error(|| {
                s.about(id, |key| {
                    format!(
                        "{key} differs from optimizer.params.lr, and both must \
                         equal the Trainer's learning_rate"
                    )
                })
                .choose("auto")
            });
        }
    }
    let on = |id| s.script().trainer_argument(id).is_some_and(Value::is_truthy);
    let with_flags = |finding: Finding, ids: &[KeyId]| {
        let flags = ids.iter().filter_map(|id| s.script().trainer_origin(*id));
        flags.fold(finding, |finding, flag| finding.also(flag.clone(), "this is switched on"))
    };
    let since = |first| s.script().trainer_is_since(first);
    if !since(changes::SHARDED_RUNS_CHECKED) {
        return Some(());
    }
    if on(trainer::AUTO_FIND_BATCH_SIZE) && !since(changes::BATCH_SEARCH_BELOW_STAGE_3) {
        out.error(|| {
            with_flags(
                Finding::new(
                    s.origin(keys::ROOT),
                    "with DeepSpeed, this release of the Trainer refuses auto_find_batch_size",
                ),
                &[trainer::AUTO_FIND_BATCH_SIZE],
            )
        });
    } else if on(trainer::AUTO_FIND_BATCH_SIZE) && s.stage() == Some(3) {
        out.error(|| {
            with_flags(
                s.about(keys::STAGE, |key| {
                    format!("{key} is 3, at which the Trainer refuses auto_find_batch_size")
                }),
                &[trainer::AUTO_FIND_BATCH_SIZE],
            )
        });
    }
    if on(trainer::SAVE_ONLY_MODEL) && on(trainer::LOAD_BEST_MODEL_AT_END) {
        out.error(|| {
            with_flags(Finding::new(s.origin(keys::ROOT),
                "with DeepSpeed, the Trainer refuses save_only_model together with load_best_model_at_end",
            ), &[trainer::SAVE_ONLY_MODEL, trainer::LOAD_BEST_MODEL_AT_END])
        });
    }
    Some(())
}

fn check_filled_warmup(s: &Settings, out: &mut Findings) -> Option<()> {
    let fills_zero = match s.host() {
        Host::DeepSpeed => false,
        Host::Transformers => least_warmup_steps(s) == 0,
        Host::Accelerate => s.is_under_accelerate_before(accelerate::changes::WARMUP_OF_AT_LEAST_ONE_STEP),
    };
    let warmup = s.schema.key(keys::WARMUP_STEPS);
    if !fills_zero || !s.written(warmup.id)?.is_auto() || warmup.read(&0.into()).is_ok() {
        return None;
    }
    match trainer_value(warmup.id, s) {
        Ok(steps) if warmup.read(&steps).is_ok() => {}
        Ok(steps) => out.add(Severity::error_if(s.refuses(warmup)), || {
            s.about(warmup.id, |key| {
                format!(
                    "this release of the Trainer fills {key} with {steps} steps, which \
                     DeepSpeed refuses; give it a warm-up"
                )
            })
        }),
        // A share of a run of unknown length is at least one step.
        Err(needed) if needed == "total_steps" => {}
        Err(_) => out.note(|| {
            s.about(warmup.id, |key| {
                format!(
                    "without a warm-up, this release of {} fills {key} with 0 \
                     steps, which DeepSpeed refuses",
                    s.host()
                )
            })
        }),
    }
    Some(())
}

fn check_apex(s: &Settings, out: &mut Findings) -> Option<()> {
    let section =
        s.written(s.schema.key(keys::AMP_ENABLED).parent).filter(|_| s.host() == Host::Transformers)?;
    for (path, argument) in APEX_KEYS.into_iter().filter(|(path, _)| fills_apex_key(path, s.script())) {
        let written = section
            .child(path.trim_start_matches("amp."))
            .filter(|value| !value.is_auto() && !value.is_null());
        if let Some((written, expected)) = written.zip(apex_value(argument, s.script()).ok())
            && as_python(written) != as_python(&expected)
        {
            out.error(|| {
                let name = trainer::NAMED[argument.index()];
                Finding::about(s.origin(keys::ROOT).at(path), |key| {
                    format!("{key} is {written}, but the Trainer's {name} gives {expected}")
                })
                .choose("auto")
            });
        }
    }
    Some(())
}

/// The config that such a release builds says 1 outright, so this is about a file.
fn check_open_accumulation(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (s, launcher) = (launch.deepspeed_settings()?, launch.accelerate.as_ref()?);
    let (id, first) =
        (accelerate::keys::GRADIENT_ACCUMULATION_STEPS, accelerate::changes::ACCUMULATION_LEFT_OPEN);
    let is_filled = s.script().config_comes_from_launcher && s.written(keys::ACCUMULATION)?.is_auto();
    let steps = s.script().trainer_argument(trainer::GRADIENT_ACCUMULATION_STEPS)?.as_whole()?;
    if is_filled
        && s.is_under_accelerate_before(first)
        && launcher.has_all_flags
        && launcher.lacks(id)
        && steps != 1
    {
        out.error(|| {
            Finding::about(s.origin_in_config(keys::ACCUMULATION), |key| {
                format!(
                    "before {first} Accelerate fills {key} with 1, but the Trainer's \
                     gradient_accumulation_steps gives {steps}"
                )
            })
            .choose(steps)
        });
    }
    Some(())
}

/// Python takes a flag for the number 0 or 1.
fn as_python(value: &Value) -> Value {
    value.as_bool().map_or_else(|| value.clone(), |flag| Value::Int(flag.into()))
}

fn differs(s: &Settings, fill: &Fill, written: &Value, expected: &Value) -> Finding {
    // A launcher's `mixed_precision: bf16` stands for a flag of DeepSpeed's, whose value the user never wrote.
    let stands =
        if s.origin(fill.key).is_derived { format!("sets {} to", s.path(fill.key)) } else { "is".to_owned() };
    let by_default = if fill.origins(s).all(is_default) { " by default" } else { "" };
    let finding = s.about(fill.key, |key| {
        format!("{key} {stands} {written}, but the Trainer's {} gives {expected}{by_default}", fill.words)
    });
    let flags = fill.origins(s);
    flags
        .fold(finding, |finding, flag| finding.also(flag.clone(), "this is what the Trainer is given"))
        .choose("auto")
}
