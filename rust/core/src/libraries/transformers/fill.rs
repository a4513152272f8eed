//! The values that the Trainer gives to a DeepSpeed config.
//!
//! Upstream: `HfTrainerDeepSpeedConfig` in integrations/deepspeed.py.

use super::{changes, is_default, keys as trainer};
use crate::finding::Origin;
use crate::libraries::deepspeed::{Script, Settings, keys};
use crate::libraries::filling::{Filled, count, product};
use crate::schema::KeyId;
use crate::value::Value;

/// A DeepSpeed key that the Trainer fills. A literal value there must equal what it would fill.
pub struct Fill {
    pub key: KeyId,
    /// The arguments that the value follows from.
    pub arguments: &'static [KeyId],
    /// What it follows, as words to follow "the Trainer's".
    pub words: &'static str,
}

const fn fill(key: KeyId, arguments: &'static [KeyId], words: &'static str) -> Fill {
    Fill { key, arguments, words }
}

pub static FILLS: [Fill; 13] = [
    fill(keys::MICRO_BATCH, &[trainer::PER_DEVICE_TRAIN_BATCH_SIZE], "per_device_train_batch_size"),
    fill(keys::ACCUMULATION, &[trainer::GRADIENT_ACCUMULATION_STEPS], "gradient_accumulation_steps"),
    fill(
        keys::GLOBAL_BATCH,
        &[trainer::PER_DEVICE_TRAIN_BATCH_SIZE, trainer::GRADIENT_ACCUMULATION_STEPS],
        "batch size over all processes",
    ),
    fill(keys::CLIPPING, &[trainer::MAX_GRAD_NORM], "max_grad_norm"),
    fill(keys::LR, &[trainer::LEARNING_RATE], "learning_rate"),
    fill(keys::BETAS, &[trainer::ADAM_BETA1, trainer::ADAM_BETA2], "adam_beta1 and adam_beta2"),
    fill(keys::EPS, &[trainer::ADAM_EPSILON], "adam_epsilon"),
    fill(keys::WEIGHT_DECAY, &[trainer::WEIGHT_DECAY], "weight_decay"),
    fill(keys::WARMUP_MAX_LR, &[trainer::LEARNING_RATE], "learning_rate"),
    fill(keys::WARMUP_STEPS, &[trainer::WARMUP_STEPS, trainer::WARMUP_RATIO], "warmup_steps"),
    fill(keys::TOTAL_STEPS, &[trainer::MAX_STEPS], "number of steps"),
    fill(keys::FP16_ENABLED, &[trainer::FP16, trainer::FP16_FULL_EVAL], "fp16"),
    fill(keys::BF16_ENABLED, &[trainer::BF16, trainer::BF16_FULL_EVAL], "bf16"),
];

impl Fill {
    pub fn of(key: KeyId) -> Option<&'static Self> {
        FILLS.iter().find(|fill| fill.key == key)
    }

    /// Where the arguments behind the value are written.
    pub fn origins<'a>(&self, settings: &'a Settings) -> impl Iterator<Item = &'a Origin> {
        self.arguments.iter().filter_map(|id| settings.script().trainer_origin(*id))
    }

    /// The flag that a filled value comes from, if it comes from just one.
    pub fn flag_behind(&self, value: &Value, settings: &Settings) -> Option<Origin> {
        let known = self.arguments.iter().filter_map(|id| settings.script().trainer.as_ref()?.get(*id));
        let mut given = known.filter(|(_, origin)| !is_default(origin));
        let (written, origin) =
            given.next().filter(|_| given.next().is_none() && self.key != keys::GLOBAL_BATCH)?;
        origin
            .is_in_script()
            .then(|| if written == value { origin.clone() } else { origin.clone().derived() })
    }
}

/// The value that the Trainer's arguments alone give a key.
pub fn trainer_value(id: KeyId, settings: &Settings) -> Filled {
    trainer_value_with(id, settings, None)
}

/// An empty `Err` stands for a key that the Trainer leaves to Accelerate.
pub fn trainer_value_with(id: KeyId, settings: &Settings, total_steps: Option<i64>) -> Filled {
    let known = |id| settings.script().trainer_argument(id);
    let since = |first| settings.script().trainer_is_since(first);
    let argument = |id: KeyId| {
        known(id).cloned().ok_or_else(|| format!("training_arguments.{}", trainer::NAMED[id.index()]))
    };
    let precision = |other| {
        let arguments_of = |key| Fill::of(key).map_or(&[][..], |fill| fill.arguments);
        let is_on = |key| arguments_of(key).iter().any(|id| known(*id).is_some_and(Value::is_truthy));
        // The Trainer refuses both precisions at once, so one that is on settles the other.
        if is_on(id) || is_on(other) {
            Ok((is_on(id) && !(id == keys::FP16_ENABLED && asks_for_apex(settings.script()))).into())
        } else {
            argument(arguments_of(id)[0]).map(|_| false.into())
        }
    };
    let total = || {
        let planned =
            total_steps.or(known(trainer::MAX_STEPS).and_then(Value::as_whole).filter(|steps| *steps > 0));
        planned.ok_or_else(|| "total_steps".to_owned())
    };
    match id {
        keys::GLOBAL_BATCH => product(&[
            settings.world_size().ok_or("world_size")?,
            count(argument(trainer::PER_DEVICE_TRAIN_BATCH_SIZE))?,
            count(argument(trainer::GRADIENT_ACCUMULATION_STEPS))?,
        ]),
        keys::BETAS => Ok(vec![argument(trainer::ADAM_BETA1)?, argument(trainer::ADAM_BETA2)?].into()),
        keys::FP16_ENABLED => precision(keys::BF16_ENABLED),
        keys::BF16_ENABLED => precision(keys::FP16_ENABLED),
        keys::TOTAL_STEPS => total().map(Value::Int),
        keys::WARMUP_STEPS => {
            let ratio = known(trainer::WARMUP_RATIO).filter(|ratio| !ratio.is_null());
            let has_steps = known(trainer::WARMUP_STEPS).is_some_and(Value::is_truthy);
            let is_ratio = match since(changes::WARMUP_STEPS_MAY_BE_SHARE) {
                true => ratio.is_some(),
                // The ratio counts while the steps are 0. Of two unknowns, the steps are asked for.
                false => {
                    !has_steps
                        && (ratio.is_some_and(Value::is_truthy) || known(trainer::WARMUP_STEPS).is_some())
                }
            };
            let warmup = argument(if is_ratio { trainer::WARMUP_RATIO } else { trainer::WARMUP_STEPS })?
                .as_number()
                .ok_or("a number for training_arguments.warmup_steps")?;
            let is_share =
                warmup != 0.0 && (warmup < 1.0 || is_ratio && !since(changes::WARMUP_STEPS_MAY_BE_SHARE));
            let steps = if is_share { (total()? as f64 * warmup).ceil() } else { warmup };
            Ok(Value::Int((steps as i64).max(least_warmup_steps(settings))))
        }
        _ => argument(Fill::of(id).ok_or("")?.arguments[0]),
    }
}

/// The fewest steps of warm-up that the Trainer fills in.
pub fn least_warmup_steps(settings: &Settings) -> i64 {
    settings.script().trainer_is_since(changes::WARMUP_OF_AT_LEAST_ONE_STEP).into()
}

/// Whether only Accelerate fills a key, so that a Trainer which does without it leaves the `"auto"` standing.
pub fn is_left_to_accelerate(id: KeyId) -> bool {
    matches!(
        id,
        keys::STAGE
            | keys::OPTIMIZER_DEVICE
            | keys::PARAM_DEVICE
            | keys::OPTIMIZER_NVME_PATH
            | keys::PARAM_NVME_PATH
            | keys::GATHER_ON_SAVE
    )
}

/// The keys of the `amp` section that older releases fill, each with the argument behind it.
pub const APEX_KEYS: [(&str, KeyId); 2] =
    [("amp.enabled", trainer::FP16_BACKEND), ("amp.opt_level", trainer::FP16_OPT_LEVEL)];

/// Whether the Trainer fills an `"auto"` under this path, which later releases leave alone.
pub fn fills_apex_key(path: &str, script: &Script) -> bool {
    APEX_KEYS.iter().any(|(key, _)| *key == path) && !script.trainer_is_since(changes::APEX_DROPPED)
}

/// The value that one of the arguments of [`APEX_KEYS`] gives its key.
pub fn apex_value(argument: KeyId, script: &Script) -> Filled {
    let known = |id: KeyId| {
        script
            .trainer_argument(id)
            .ok_or_else(|| format!("training_arguments.{}", trainer::NAMED[id.index()]))
    };
    if argument == trainer::FP16_OPT_LEVEL {
        return known(argument).cloned();
    }
    let is_on = |id| known(id).is_ok_and(Value::is_truthy);
    match (known(argument), is_on(trainer::FP16) || is_on(trainer::FP16_FULL_EVAL)) {
        (Ok(_), _) if !asks_for_apex(script) => Ok(false.into()),
        (backend, true) => backend.map(|_| true.into()),
        (_, false) if is_on(trainer::BF16) => Ok(false.into()),
        (_, false) => known(trainer::FP16).map(|_| false.into()),
    }
}

/// With this backend the Trainer's `fp16` switches the `amp` section on, in place of the `fp16` section.
fn asks_for_apex(script: &Script) -> bool {
    script.trainer_argument(trainer::FP16_BACKEND).and_then(Value::as_text) == Some("apex")
}
