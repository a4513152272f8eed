//! Fills `"auto"` as the Trainer and Accelerate do.

use super::{BatchState, Host, Reading, Settings, Target};
use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::schema::{KeyId, keys};
use crate::text::{closest, listing};
use crate::value::{Map, Value};
use crate::{batch, map};

/// What the hosts learn while the script runs, beyond the Trainer's arguments.
#[derive(Clone, Debug, Default)]
pub struct HostFacts {
    /// The model's hidden size.
    pub hidden_size: Option<i64>,
    /// The number of optimizer steps that the Trainer plans.
    pub total_steps: Option<i64>,
    /// What the script gives to Accelerate, under the names in [`HostFacts::ACCELERATE_ARGUMENTS`].
    pub accelerate: Map,
}

impl HostFacts {
    /// The arguments of `Accelerator`, `DeepSpeedPlugin`, the data loader, `DummyOptim` and `DummyScheduler`.
    pub const ACCELERATE_ARGUMENTS: [&str; 15] = [
        "mixed_precision",
        "split_batches",
        "gradient_accumulation_steps",
        "gradient_clipping",
        "zero_stage",
        "offload_optimizer_device",
        "offload_param_device",
        "offload_optimizer_nvme_path",
        "offload_param_nvme_path",
        "zero3_save_16bit_model",
        "batch_size",
        "lr",
        "weight_decay",
        "warmup_num_steps",
        "total_num_steps",
    ];

    /// The Trainer's arguments that reach a DeepSpeed config.
    pub const TRAINING_ARGUMENTS: [&str; 19] = [
        "per_device_train_batch_size",
        "gradient_accumulation_steps",
        "max_grad_norm",
        "learning_rate",
        "adam_beta1",
        "adam_beta2",
        "adam_epsilon",
        "weight_decay",
        "fp16",
        "fp16_full_eval",
        "bf16",
        "bf16_full_eval",
        "warmup_steps",
        "max_steps",
        "lr_scheduler_type",
        "optim",
        "auto_find_batch_size",
        "save_only_model",
        "load_best_model_at_end",
    ];
}

/// A value, or the name of what is needed to compute it.
type Filled = std::result::Result<Value, String>;

fn count(value: Filled) -> std::result::Result<i64, String> {
    let value = value?;
    value
        .as_whole()
        .filter(|number| *number >= 0)
        .ok_or_else(|| format!("a whole number in place of {value}"))
}

fn product(factors: &[i64]) -> Filled {
    let total = factors.iter().try_fold(1i64, |total, factor| total.checked_mul(*factor));
    total.map(Value::Int).ok_or_else(|| "numbers whose product fits in 64 bits".to_owned())
}

/// The value that the Trainer's arguments alone give a key. A literal in the config must equal it.
pub(crate) fn trainer_value(id: KeyId, target: &Target) -> Filled {
    trainer_value_with(id, target, None)
}

fn trainer_value_with(id: KeyId, target: &Target, total_steps: Option<i64>) -> Filled {
    let known =
        |name: &str| target.script.training_arguments.as_ref().and_then(|arguments| arguments.get(name));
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
            target.world_size.ok_or("world_size")?,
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

/// The value that Accelerate gives a key. It also fills what the Trainer leaves.
fn accelerate_value(id: KeyId, settings: &Settings, facts: &HostFacts) -> Filled {
    let known = |name: &str| facts.accelerate.get(name).filter(|value| !value.is_null()).cloned();
    let needed = |name: &str| known(name).ok_or_else(|| format!("accelerate_arguments.{name}"));
    let or = |name: &str, default: Value| Ok(known(name).unwrap_or(default));
    let world = || settings.world_size().ok_or_else(|| "world_size".to_owned());
    let hidden = || facts.hidden_size.ok_or_else(|| "hidden_size".to_owned());
    let splits = known("split_batches").is_some_and(|value| value.is_truthy());
    let standing = |id| match settings.written(id) {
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
        keys::BF16_ENABLED => Ok(matches!(needed("mixed_precision")?.as_text(), Some("bf16" | "fp8")).into()),
        keys::LR | keys::WARMUP_MAX_LR => needed("lr"),
        keys::WEIGHT_DECAY => or("weight_decay", 0.into()),
        keys::WARMUP_MIN_LR => Ok(0.into()),
        keys::WARMUP_STEPS => Ok(count(or("warmup_num_steps", 0.into()))?.max(1).into()),
        keys::TOTAL_STEPS => {
            let (steps, ranks) = (count(needed("total_num_steps"))?, if splits { 1 } else { world()? });
            Ok((steps / ranks + i64::from(steps % ranks > 0)).into())
        }
        keys::REDUCE_BUCKET => product(&[hidden()?, hidden()?]),
        keys::PREFETCH_BUCKET => Ok(Value::Int((0.9 * hidden()? as f64 * hidden()? as f64) as i64)),
        keys::PERSISTENCE_THRESHOLD => product(&[10, hidden()?]),
        keys::STAGE => or("zero_stage", 2.into()),
        keys::OPTIMIZER_DEVICE => or("offload_optimizer_device", "none".into()),
        keys::PARAM_DEVICE => or("offload_param_device", "none".into()),
        keys::OPTIMIZER_NVME_PATH => or("offload_optimizer_nvme_path", "none".into()),
        keys::PARAM_NVME_PATH => or("offload_param_nvme_path", "none".into()),
        keys::GATHER_ON_SAVE => or("zero3_save_16bit_model", false.into()),
        _ => Err("a value in the config".to_owned()),
    }
}

fn host_value(id: KeyId, settings: &Settings, facts: &HostFacts) -> Filled {
    match settings.host() {
        Host::Transformers => match trainer_value_with(id, settings.target(), facts.total_steps) {
            Err(needed) if needed.is_empty() => accelerate_value(id, settings, facts),
            filled => filled,
        },
        _ => accelerate_value(id, settings, facts),
    }
}

/// The config with every `"auto"` filled as the host would fill it, and all three batch numbers written out.
///
/// The error names every key that cannot be filled, and what it needs.
pub fn resolve(config: &Map, target: &Target, facts: &HostFacts) -> Result<Map> {
    validate(facts)?;
    let settings = Settings::new(config, target.clone());
    let mut resolved = config.clone();
    let mut unfilled: Vec<(KeyPath, String)> = Vec::new();
    for given in settings.all_given() {
        let (written, reading) = settings.open(given);
        let (key, path) = (given.key, settings.path(given.key.id));
        match reading {
            _ if !written.is_auto() || given.implied_by.is_some() => {}
            Reading::Dropped if key.knows_auto() => {}
            Reading::Dropped => resolved = resolved.remove(&path)?,
            _ if target.host.fills(key) && !given.hidden => match host_value(key.id, &settings, facts) {
                Ok(value) => resolved = resolved.set(&path, value)?,
                Err(needed) => unfilled.push((path, needed)),
            },
            Reading::Value(_) if key.knows_auto() => {}
            _ => {
                unfilled
                    .push((path, format!("a value in the config, since {} does not fill it", target.host)));
            }
        }
    }
    if let Some((first, _)) = unfilled.first() {
        let lines: Vec<String> =
            unfilled.iter().map(|(path, needed)| format!("\n  {path} needs {needed}")).collect();
        return Err(Error::config(first, format!("\"auto\" cannot be filled yet:{}", lines.concat())));
    }
    complete_batch(&with_added_precision(resolved, &settings, facts), target)
}

fn validate(facts: &HostFacts) -> Result<()> {
    facts.hidden_size.map(|size| batch::positive("hidden_size", size)).transpose()?;
    facts.total_steps.map(|steps| batch::positive("total_steps", steps)).transpose()?;
    let names = HostFacts::ACCELERATE_ARGUMENTS;
    if let Some((name, _)) = facts.accelerate.iter().find(|(name, _)| !names.contains(&name.as_str())) {
        let advice = closest(name, names).map_or_else(
            || format!("the names are {}", listing(names, "and")),
            |near| format!("did you mean {near}?"),
        );
        return Err(Error::config(
            format!("accelerate_arguments.{name}"),
            format!("unknown argument; {advice}"),
        ));
    }
    match facts.accelerate.get("mixed_precision") {
        Some(other)
            if !other.is_null() && !matches!(other.as_text(), Some("no" | "fp16" | "bf16" | "fp8")) =>
        {
            let cause = format!("must be \"no\", \"fp16\", \"bf16\" or \"fp8\", not {other}");
            Err(Error::config("accelerate_arguments.mixed_precision", cause))
        }
        _ => Ok(()),
    }
}

/// Accelerate adds the section of the requested precision if the config has none.
fn with_added_precision(mut config: Map, settings: &Settings, facts: &HostFacts) -> Map {
    let added = [
        ("fp16", keys::FP16_ENABLED, map! {"enabled" => true, "auto_cast" => true}),
        ("bf16", keys::BF16_ENABLED, map! {"enabled" => true}),
    ];
    for (name, flag, section) in added {
        let requested = match (settings.host(), &settings.target().script.training_arguments) {
            (Host::Transformers, Some(arguments)) => arguments.get(name).is_some_and(Value::is_truthy),
            (Host::Accelerate, _) => accelerate_value(flag, settings, facts).is_ok_and(|on| on.is_truthy()),
            _ => false,
        };
        if requested && config.get(name).is_none() {
            config = config.with(name, Some(section.into()));
        }
    }
    config
}

fn complete_batch(config: &Map, target: &Target) -> Result<Map> {
    let settings = Settings::new(config, target.clone());
    let ids = [keys::GLOBAL_BATCH, keys::MICRO_BATCH, keys::ACCUMULATION];
    let name = |id| settings.schema.key(id).path;
    match settings.batch() {
        BatchState::Solved(batch) => {
            let numbers = [batch.global_batch, batch.micro_batch, batch.accumulation];
            Ok(config.merge(&ids.into_iter().map(name).zip(numbers).collect()))
        }
        BatchState::Broken(given, ranks) => {
            Err(Error::config(name(keys::GLOBAL_BATCH), given.refusal(ranks)))
        }
        BatchState::Open(_) => Err(match ids.into_iter().find(|id| settings.get(*id).is_none()) {
            Some(bad) => {
                Error::config(name(bad), format!("must be {}", settings.schema.key(bad).expectation()))
            }
            None if target.world_size.is_none() => {
                Error::config("world_size", "it is needed to complete the batch numbers")
            }
            None => Error::config(name(keys::SEQUENCE_PARALLEL), "it must divide the world size"),
        }),
    }
}
