//! Reads a [`Training`] from a launch: through its DeepSpeed config, or else as plain torch or FSDP.

use super::read_fsdp::under_fsdp;
use super::{Batching, Dtype, FromScript, Optimizer, Precision, Sharding, Training};
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::libraries::accelerate::{Launcher, keys, when};
use crate::libraries::recipes::Framework;
use crate::libraries::transformers::{TrainerValues, keys as trainer_keys};
use crate::schema::KeyId;
use crate::value::Value;

impl Training {
    /// Refuses a launch that has a bad or unreadable part, or that trains in a way which has no place here.
    pub fn of(launch: &Launch, script: FromScript) -> Result<Self> {
        launch.unusable_files.first().map_or(Ok(()), |file| Err(file.refusal()))?;
        let launcher = launch.accelerate.as_deref();
        launcher.map_or(Ok(()), refuse_other_parallelism)?;
        if let Some(settings) = launch.deepspeed_settings() {
            return Ok(Self::of_deepspeed(settings, script)?.with_flags_of(launch).with_method_of(launch));
        }
        if launch.files.iter().any(|file| file.config.is_none()) {
            return Err(Error::config("", "a config of the launch cannot be read"));
        }
        let trainer = launch.trainer.as_deref().map(|arguments| arguments.values()).unwrap_or_default();
        let argument = |id| trainer.get(id).map(|(value, _)| value);
        if argument(trainer_keys::DEEPSPEED).is_some_and(Value::is_truthy) {
            return Err(Error::config("deepspeed", "what this argument of the Trainer sets up is not read"));
        }
        launcher.map_or(Ok(()), refuse_other_kinds)?;

        let mixed = mixed_precision(launcher, &trainer)?.or_else(|| left_to_framework(launch));
        let count = |id| argument(id).and_then(Value::as_whole).filter(|count| *count > 0);
        let plain = Self {
            batch: Batching {
                processes: launch.world_size(),
                global_batch: None,
                micro_batch: count(trainer_keys::PER_DEVICE_TRAIN_BATCH_SIZE)
                    .or(script.micro_batch.map(|size| size as i64)),
                accumulation: count(trainer_keys::GRADIENT_ACCUMULATION_STEPS),
            },
            precision: Precision { autocast: mixed, ..Precision::default() },
            sharding: if launch.world_size() == Some(1) { Sharding::OneProcess } else { Sharding::Replicas },
            optimizer: optimizer(argument(trainer_keys::OPTIM)),
            checkpointing: trainer.checkpointing(),
            ..Self::default()
        };
        Ok(under_fsdp(plain.with_flags_of(launch), launch)?.with_method_of(launch))
    }
}

pub(super) fn refusal(launcher: &Launcher, id: KeyId, cause: &str) -> Error {
    let origin = launcher.place_for(id);
    let error = Error::config(&origin, cause);
    match origin.place(true) {
        Some(place) => error.in_file(&place.source.path, Some(place.source.position(place.span.start))),
        None => error,
    }
}

/// The value of an argument that decides memory. One that is set must be usable.
pub(super) fn decisive(launcher: &Launcher, id: KeyId) -> Result<Option<&Value>> {
    match launcher.value(id) {
        None if !launcher.lacks(id) => Err(refusal(launcher, id, "its value is not known or not valid")),
        value => Ok(value),
    }
}

fn refuse_other_parallelism(launcher: &Launcher) -> Result<()> {
    if launcher.holds(when::DEVICE_MESH) {
        for id in [keys::TP_SIZE, keys::CP_SIZE, keys::SP_SIZE] {
            if decisive(launcher, id)?.and_then(Value::as_whole).is_some_and(|size| size > 1) {
                return Err(refusal(launcher, id, "model parallelism is not covered by the memory estimate"));
            }
        }
    }
    Ok(())
}

/// Refuses a launcher without a DeepSpeed config, unless it starts one process, replicas or FSDP on GPUs.
fn refuse_other_kinds(launcher: &Launcher) -> Result<()> {
    let kind = decisive(launcher, keys::DISTRIBUTED_TYPE)?.and_then(Value::as_text);
    let is_covered =
        [when::ONE_PROCESS, when::MULTI_DEVICE, when::FSDP].into_iter().any(|kind| launcher.holds(kind));
    let cause = if launcher.holds(when::DEEPSPEED) {
        "the launcher gives no usable DeepSpeed config"
    } else if kind == Some("MULTI_CPU")
        || launcher.holds(when::ONE_PROCESS) && launcher.is_set_on(keys::USE_CPU)
    {
        "the launch uses no GPU"
    } else if !is_covered || launcher.is_on_sagemaker() {
        "this kind of launch is not covered by the memory estimate"
    } else {
        return Ok(());
    };
    Err(refusal(launcher, keys::DISTRIBUTED_TYPE, cause))
}

/// The 16-bit dtype that the passes compute in, if any. The Trainer's choice wins over the launcher's.
fn mixed_precision(launcher: Option<&Launcher>, trainer: &TrainerValues) -> Result<Option<Dtype>> {
    let by_trainer = [(trainer_keys::BF16, Dtype::Bf16), (trainer_keys::FP16, Dtype::Fp16)]
        .into_iter()
        .find_map(|(id, dtype)| trainer.get(id)?.0.is_truthy().then_some(dtype));
    let Some(launcher) = launcher.filter(|_| by_trainer.is_none()) else { return Ok(by_trainer) };
    // YAML 1.1 reads a bare `no` as false, which the launcher takes for not set.
    if launcher.written(keys::MIXED_PRECISION) == Some(&Value::Bool(false)) {
        return Ok(None);
    }
    match decisive(launcher, keys::MIXED_PRECISION)?.and_then(Value::as_text) {
        Some("bf16") => Ok(Some(Dtype::Bf16)),
        Some("fp16") => Ok(Some(Dtype::Fp16)),
        Some("fp8") => {
            Err(refusal(launcher, keys::MIXED_PRECISION, "fp8 is not covered by the memory estimate"))
        }
        _ => Ok(None),
    }
}

/// Axolotl and ms-swift train in bf16 unless they are told otherwise, or the GPU has none.
fn left_to_framework(launch: &Launch) -> Option<Dtype> {
    let recipe = launch.recipe.as_deref()?;
    let is_open = |name| recipe.value(name).is_none_or(|value| value.is_null() || value.is_auto());
    let dtype = recipe.value("torch_dtype").and_then(Value::as_text).and_then(Dtype::of_weights);
    let chooses = matches!(recipe.framework, Framework::Axolotl | Framework::Swift) && is_open("bf16");
    chooses.then(|| dtype.unwrap_or(Dtype::Bf16)).filter(|dtype| *dtype != Dtype::Fp32)
}

/// The optimizer that the Trainer's `optim` names. By default that is the fused AdamW.
fn optimizer(name: Option<&Value>) -> Optimizer {
    name.and_then(Value::as_text)
        .map_or(Optimizer::ADAM, |name| Optimizer::named(name).unwrap_or(Optimizer::UNKNOWN))
}
