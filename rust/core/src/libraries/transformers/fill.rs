//! The values that the Transformers Trainer gives.

use crate::libraries::deepspeed::{Settings, keys};
use crate::libraries::filling::{Filled, count, product};
use crate::schema::KeyId;
use crate::value::Value;

/// The value that the Trainer's arguments alone give a key. A literal in the config must equal it.
pub(crate) fn trainer_value(id: KeyId, settings: &Settings) -> Filled {
    trainer_value_with(id, settings, None)
}

/// An empty `Err` stands for a key that the Trainer leaves to Accelerate.
pub fn trainer_value_with(id: KeyId, settings: &Settings, total_steps: Option<i64>) -> Filled {
    let known =
        |name: &str| settings.script().training_arguments.as_ref().and_then(|arguments| arguments.get(name));
    let argument = |name: &str| known(name).cloned().ok_or_else(|| format!("training_arguments.{name}"));
    let precision = |name: &str, other: &str| {
        let on = |name: &str| {
            known(name).is_some_and(Value::is_truthy)
                || known(&format!("{name}_full_eval")).is_some_and(Value::is_truthy)
        };
        // The Trainer refuses both precisions at once, so one that is on settles the other.
        if on(name) || on(other) { Ok(on(name).into()) } else { argument(name).map(|_| false.into()) }
    };
    let total = || {
        let planned = total_steps.or(known("max_steps").and_then(Value::as_whole).filter(|steps| *steps > 0));
        planned.ok_or_else(|| "total_steps".to_owned())
    };
    match id {
        keys::MICRO_BATCH => argument("per_device_train_batch_size"),
        keys::ACCUMULATION => argument("gradient_accumulation_steps"),
        keys::GLOBAL_BATCH => product(&[
            settings.world_size().ok_or("world_size")?,
            count(argument("per_device_train_batch_size"))?,
            count(argument("gradient_accumulation_steps"))?,
        ]),
        keys::CLIPPING => argument("max_grad_norm"),
        keys::LR | keys::WARMUP_MAX_LR => argument("learning_rate"),
        keys::BETAS => Ok(vec![argument("adam_beta1")?, argument("adam_beta2")?].into()),
        keys::EPS => argument("adam_epsilon"),
        keys::WEIGHT_DECAY => argument("weight_decay"),
        keys::FP16_ENABLED => precision("fp16", "bf16"),
        keys::BF16_ENABLED => precision("bf16", "fp16"),
        keys::TOTAL_STEPS => total().map(Value::Int),
        keys::WARMUP_STEPS => {
            let warmup = argument("warmup_steps")?
                .as_number()
                .ok_or("a number for training_arguments.warmup_steps")?;
            let steps =
                if warmup >= 1.0 || warmup == 0.0 { warmup } else { (total()? as f64 * warmup).ceil() };
            Ok(Value::Int((steps as i64).max(1)))
        }
        _ => Err(String::new()),
    }
}
