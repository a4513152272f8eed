//! Reads a [`Training`] from a launch: through its DeepSpeed config, or else as plain torch or FSDP.

use super::{
    Batching, Device, Dtype, FromScript, Fsdp, Offload, Open, Optimizer, Precision, Sharding, Training,
    Wrapping,
};
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::libraries::accelerate::{Launcher, keys, when};
use crate::libraries::transformers::{TrainerValues, keys as trainer_keys};
use crate::schema::KeyId;
use crate::value::Value;

impl Training {
    /// Refuses a launch that has a bad or unreadable part, or that trains in a way which has no place here.
    pub fn of(launch: &Launch, script: FromScript) -> Result<Self> {
        launch.unusable_files.first().map_or(Ok(()), |file| Err(file.refusal()))?;
        let launcher = launch.accelerate.as_ref();
        launcher.map_or(Ok(()), refuse_other_parallelism)?;
        if let Some(settings) = launch.deepspeed_settings() {
            return Self::of_deepspeed(settings, script);
        }
        if launch.files.iter().any(|file| file.config.is_none()) {
            return Err(Error::config("", "a config of the launch cannot be read"));
        }
        let trainer = launch.trainer.as_ref().map(|arguments| arguments.values()).unwrap_or_default();
        let argument = |id| trainer.get(id).map(|(value, _)| value);
        let fsdp = launcher.filter(|launcher| launcher.holds(when::FSDP));
        for (id, name) in [(trainer_keys::DEEPSPEED, "deepspeed"), (trainer_keys::FSDP, "fsdp")] {
            if fsdp.is_none() && argument(id).is_some_and(Value::is_truthy) {
                return Err(Error::config(name, "what this argument of the Trainer sets up is not read"));
            }
        }
        launcher.map_or(Ok(()), refuse_other_kinds)?;

        let mixed = mixed_precision(launcher, &trainer)?;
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
            offload: Offload::default(),
            optimizer: optimizer(argument(trainer_keys::OPTIM)),
            checkpointing: trainer.checkpointing(),
            ..Self::default()
        };
        match fsdp {
            Some(launcher) => under_fsdp(plain, launcher),
            None => Ok(plain),
        }
    }
}

fn refusal(launcher: &Launcher, id: KeyId, cause: &str) -> Error {
    let origin = launcher.place_for(id);
    let error = Error::config(&origin, cause);
    match origin.place(true) {
        Some(place) => error.in_file(&place.source.path, Some(place.source.position(place.span.start))),
        None => error,
    }
}

/// The value of an argument that decides memory. One that is set must be usable.
fn decisive(launcher: &Launcher, id: KeyId) -> Result<Option<&Value>> {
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

/// The optimizer that the Trainer's `optim` names. By default that is the fused AdamW.
fn optimizer(name: Option<&Value>) -> Optimizer {
    name.and_then(Value::as_text)
        .map_or(Optimizer::ADAM, |name| Optimizer::named(name).unwrap_or(Optimizer::UNKNOWN))
}

fn under_fsdp(plain: Training, launcher: &Launcher) -> Result<Training> {
    let flag = |id| decisive(launcher, id).map(|value| value.map(Value::is_truthy));
    let version = decisive(launcher, keys::FSDP_VERSION)?.and_then(Value::as_whole).unwrap_or(1);
    let strategy = if version == 1 { decisive(launcher, keys::FSDP_SHARDING_STRATEGY)? } else { None };
    let (is_hybrid, reshards_after_forward) = match strategy.and_then(Value::as_text) {
        _ if version != 1 => (false, flag(keys::FSDP_RESHARD_AFTER_FORWARD)?.unwrap_or(true)),
        None | Some("FULL_SHARD") => (false, true),
        Some("SHARD_GRAD_OP") => (false, false),
        Some("HYBRID_SHARD") => (true, true),
        Some("HYBRID_SHARD_ZERO2") => (true, false),
        Some(_) => {
            return Err(refusal(
                launcher,
                keys::FSDP_SHARDING_STRATEGY,
                "this strategy is not covered by the memory estimate",
            ));
        }
    };
    if flag(keys::FSDP_ACTIVATION_CHECKPOINTING_OFFLOAD)? == Some(true) {
        let cause = "offloaded activations are not covered by the memory estimate";
        return Err(refusal(launcher, keys::FSDP_ACTIVATION_CHECKPOINTING_OFFLOAD, cause));
    }
    let device = if flag(keys::FSDP_OFFLOAD_PARAMS)? == Some(true) { Device::Cpu } else { Device::None };
    let wrapping = match decisive(launcher, keys::FSDP_AUTO_WRAP_POLICY)?.and_then(Value::as_text) {
        Some("TRANSFORMER_BASED_WRAP") => Wrapping::Layers,
        Some("SIZE_BASED_WRAP") => {
            let least = decisive(launcher, keys::FSDP_MIN_NUM_PARAMS)?.and_then(Value::as_whole);
            least.filter(|least| *least > 0).map_or(Wrapping::Whole, |least| Wrapping::Size(least as u64))
        }
        _ => Wrapping::Whole,
    };
    let mixed = plain.precision.autocast;
    Ok(Training {
        // Under mixed precision Accelerate casts the trained weights up to fp32. Otherwise they stay as loaded.
        precision: mixed.map_or(Precision::uniform(Dtype::Bf16), Precision::mixed),
        open: Open { precision: mixed.is_none(), ..plain.open },
        sharding: Sharding::Fsdp(Fsdp {
            version,
            reshards_after_forward,
            is_hybrid,
            shard_group: None,
            wrapping,
        }),
        offload: Offload { optimizer: device, parameters: device, ..Offload::default() },
        checkpointing: flag(keys::FSDP_ACTIVATION_CHECKPOINTING)?.filter(|on| *on).or(plain.checkpointing),
        ..plain
    })
}
