//! The values that Accelerate gives.

use super::changes;
use super::script::HostFacts;
use crate::libraries::deepspeed::{Host, Settings, keys};
use crate::libraries::filling::{Filled, count, product};
use crate::libraries::transformers;
use crate::schema::KeyId;
use crate::value::Value;

/// The value that Accelerate gives a key. It also fills what the Trainer leaves.
pub fn accelerate_value(id: KeyId, settings: &Settings, facts: &HostFacts) -> Filled {
    let known = |name: &str| facts.accelerate.get(name).filter(|value| !value.is_null()).cloned();
    let needed = |name: &str| known(name).ok_or_else(|| format!("accelerate_arguments.{name}"));
    let or = |name: &str, default: Value| Ok(known(name).unwrap_or(default));
    let world = || settings.world_size().ok_or_else(|| "world_size".to_owned());
    let hidden = || facts.hidden_size.ok_or_else(|| "hidden_size".to_owned());
    let since = |first| settings.script().accelerate_is_since(first);
    let splits = known("split_batches").is_some_and(|value| value.is_truthy());
    let standing = |id| match settings.written(id) {
        _ if id == keys::ACCUMULATION && replaces_accumulation(settings) => {
            accelerate_value(id, settings, facts)
        }
        Some(value) if !value.is_auto() => Ok(value.clone()),
        None if id == keys::ACCUMULATION => Ok(Value::Int(1)),
        None => Err(format!("{} in the config", settings.schema.key(id).path)),
        Some(_) => accelerate_value(id, settings, facts),
    };
    match id {
        keys::MICRO_BATCH => Ok(Value::Int(count(needed("batch_size"))? / if splits { world()? } else { 1 })),
        keys::ACCUMULATION => or("gradient_accumulation_steps", 1.into()),
        keys::GLOBAL_BATCH => {
            product(&[count(standing(keys::MICRO_BATCH))?, count(standing(keys::ACCUMULATION))?, world()?])
        }
        keys::CLIPPING => or("gradient_clipping", 1.0.into()),
        keys::FP16_ENABLED => Ok((needed("mixed_precision")?.as_text() == Some("fp16")).into()),
        keys::BF16_ENABLED => Ok(match needed("mixed_precision")?.as_text() {
            Some("fp8") => since(changes::FP8_RUNS_IN_BF16).into(),
            other => (other == Some("bf16")).into(),
        }),
        keys::LR | keys::WARMUP_MAX_LR => needed("lr"),
        keys::WEIGHT_DECAY => or("weight_decay", 0.into()),
        keys::WARMUP_MIN_LR => Ok(0.into()),
        keys::WARMUP_STEPS => {
            let least = since(changes::WARMUP_OF_AT_LEAST_ONE_STEP).into();
            Ok(count(or("warmup_num_steps", 0.into()))?.max(least).into())
        }
        keys::TOTAL_STEPS => {
            let (steps, ranks) = (count(needed("total_num_steps"))?, if splits { 1 } else { world()? });
            Ok((steps / ranks + i64::from(steps % ranks > 0)).into())
        }
        keys::PREFETCH_BUCKET if !fills_whole_prefetch_bucket(settings) => {
            Ok(prefetch_bucket(hidden()?).into())
        }
        keys::REDUCE_BUCKET | keys::PREFETCH_BUCKET | keys::PERSISTENCE_THRESHOLD => {
            from_hidden_size(id, hidden()?).map(Value::Int).ok_or_else(|| "a smaller hidden_size".to_owned())
        }
        keys::STAGE => or("zero_stage", AUTO_STAGE.into()),
        keys::OPTIMIZER_DEVICE => or("offload_optimizer_device", "none".into()),
        keys::PARAM_DEVICE => or("offload_param_device", "none".into()),
        keys::OPTIMIZER_NVME_PATH => or("offload_optimizer_nvme_path", "none".into()),
        keys::PARAM_NVME_PATH => or("offload_param_nvme_path", "none".into()),
        keys::GATHER_ON_SAVE => or("zero3_save_16bit_model", false.into()),
        _ => Err("a value in the config".to_owned()),
    }
}

/// Whether the `Accelerator`'s own accumulation replaces a number in the config. The Trainer's is equal to it anyway.
pub fn replaces_accumulation(settings: &Settings) -> bool {
    settings.host() == Host::Accelerate
        && settings.is_under_accelerate_before(changes::ACCUMULATION_LEFT_OPEN)
}

/// The Trainer fills this size only at stage 3, and else leaves it to Accelerate.
fn fills_whole_prefetch_bucket(settings: &Settings) -> bool {
    match (settings.host(), settings.stage()) {
        (Host::Transformers, Some(3)) => {
            settings.script().trainer_is_since(transformers::changes::WHOLE_PREFETCH_BUCKET)
        }
        _ => !settings.is_under_accelerate_before(changes::WHOLE_PREFETCH_BUCKET),
    }
}

fn prefetch_bucket(hidden: i64) -> f64 {
    0.9 * hidden as f64 * hidden as f64
}

/// The stage that Accelerate takes where nothing names one.
pub const AUTO_STAGE: i64 = 2;

/// What both hosts fill a bucket size with, for the keys that follow the model's hidden size.
pub fn from_hidden_size(id: KeyId, hidden: i64) -> Option<i64> {
    match id {
        keys::REDUCE_BUCKET => hidden.checked_mul(hidden),
        keys::PREFETCH_BUCKET => Some(prefetch_bucket(hidden) as i64),
        keys::PERSISTENCE_THRESHOLD => hidden.checked_mul(10),
        _ => None,
    }
}
