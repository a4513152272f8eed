//! Values that differ from the Trainer's arguments.

use super::prelude::*;
use crate::libraries::transformers::fill::trainer_value;

/// The keys whose value must equal the Trainer's, with the argument that each follows.
const COMPARED: [(KeyId, &str); 13] = [
    (keys::MICRO_BATCH, "per_device_train_batch_size"),
    (keys::ACCUMULATION, "gradient_accumulation_steps"),
    (keys::GLOBAL_BATCH, "batch size over all processes"),
    (keys::CLIPPING, "max_grad_norm"),
    (keys::LR, "learning_rate"),
    (keys::BETAS, "adam_beta1 and adam_beta2"),
    (keys::EPS, "adam_epsilon"),
    (keys::WEIGHT_DECAY, "weight_decay"),
    (keys::WARMUP_MAX_LR, "learning_rate"),
    (keys::WARMUP_STEPS, "warmup_steps"),
    (keys::TOTAL_STEPS, "number of steps"),
    (keys::FP16_ENABLED, "fp16"),
    (keys::BF16_ENABLED, "bf16"),
];

rule! {
    /// A value differs from the Trainer's argument for the same thing.
    ///
    /// The Trainer compares thirteen keys with its own arguments, and raises once the model has loaded. `"auto"` always
    /// matches. Some values can match no argument, such as `"true"` in quotes, a step count of 0, or a learning rate
    /// and a peak rate that differ; for the others, give `check` the Trainer's arguments.
    "trainer-mismatch", Config(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.host() != Host::Transformers {
        return None;
    }
    let literal = |id| {
        s.entry(id)
            .filter(|entry| !entry.hidden)
            .map(|entry| s.read(entry).0)
            .filter(|value| !value.is_auto() && !value.is_null())
    };
    for (id, argument) in COMPARED {
        // A value that DeepSpeed itself refuses has been reported.
        let Some((written, read)) = literal(id).zip(s.get(id)) else { continue };
        let expected = s.script().training_arguments.as_ref().and_then(|_| trainer_value(id, s).ok());
        let as_python =
            |value: &Value| value.as_bool().map_or_else(|| value.clone(), |flag| Value::Int(flag.into()));
        if written.as_text().is_some() {
            out.error(|| {
                s.about(
                    id,
                    format!(
                        "the Trainer compares the text {written} with its {argument}, and they never match"
                    ),
                )
                .respell(read.clone())
            });
        } else if let Some(expected) = expected.filter(|expected| as_python(expected) != as_python(written)) {
            out.error(|| {
                s.about(id, format!("it is {written}, but the Trainer's {argument} gives {expected}"))
                    .choose("auto")
            });
        } else if id != keys::BETAS && written.as_list().is_some() {
            out.error(|| {
                s.about(id, format!("the Trainer's {argument} is one number, and never matches a list"))
                    .choose("auto")
            });
        } else if matches!(id, keys::WARMUP_STEPS | keys::TOTAL_STEPS)
            && written.as_whole().is_none_or(|steps| steps < 1)
        {
            out.error(|| {
                s.about(
                    id,
                    format!("the Trainer's {argument} gives a whole number of at least 1, never {written}"),
                )
                .choose("auto")
            });
        } else if id == keys::WARMUP_MAX_LR && literal(keys::LR).is_some_and(|rate| rate != written) {
            out.error(|| {
                s.about(
                    id,
                    "it differs from optimizer.params.lr, and both must equal the Trainer's learning_rate",
                )
                .choose("auto")
            });
        }
    }
    let on = |name| {
        s.script()
            .training_arguments
            .as_ref()
            .and_then(|arguments| arguments.get(name))
            .is_some_and(Value::is_truthy)
    };
    if on("auto_find_batch_size") && s.stage() == Some(3) {
        out.error(|| s.about(keys::STAGE, "the Trainer refuses auto_find_batch_size at ZeRO stage 3"));
    }
    if on("save_only_model") && on("load_best_model_at_end") {
        out.error(|| {
            s.about(
                keys::ROOT,
                "with DeepSpeed, the Trainer refuses save_only_model together with load_best_model_at_end",
            )
        });
    }
    Some(())
}
