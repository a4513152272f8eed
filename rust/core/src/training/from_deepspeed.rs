//! Reads a [`Training`] from a DeepSpeed config.
//!
//! A key is read only where it counts, so that a sweep does not repeat this for axes without effect.

use super::{Batching, Device, Dtype, Offload, Open, Optimizer, Precision, Sharding, Training, Zero};
use crate::error::{Error, Result};
use crate::libraries::accelerate::fill::{AUTO_STAGE, from_hidden_size};
use crate::libraries::deepspeed::batch::Batch;
use crate::libraries::deepspeed::{BatchState, OptimizerWrapper, Settings, changes, keys};
use crate::libraries::transformers::keys as trainer_keys;
use crate::schema::{KeyId, State};
use crate::value::Value;

/// Keys whose accessors do not tell a bad value from an open one.
const DECISIVE: [KeyId; 17] = [
    keys::GLOBAL_BATCH,
    keys::MICRO_BATCH,
    keys::ACCUMULATION,
    keys::FP16,
    keys::FP16_ENABLED,
    keys::BF16,
    keys::BF16_ENABLED,
    keys::ACCUMULATION_DTYPE,
    keys::COMMUNICATION_DTYPE,
    keys::ZERO,
    keys::STAGE,
    keys::CONTIGUOUS_GRADIENTS,
    keys::OVERLAP_COMM,
    keys::OFFLOAD_OPTIMIZER,
    keys::OPTIMIZER_DEVICE,
    keys::OFFLOAD_PARAM,
    keys::PARAM_DEVICE,
];

/// What a host takes from the script and its model to fill a config's `"auto"`.
#[derive(Clone, Copy, Debug, Default)]
pub struct FromScript {
    pub hidden_size: Option<u64>,
    pub micro_batch: Option<u64>,
}

/// What a DeepSpeed config says that a [`Training`] has no place for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Undescribed {
    /// It has the section that tunes checkpointing, which switches nothing on.
    pub tunes_checkpointing: bool,
    pub quantizes_frozen_weights: bool,
    /// It has ZenFlow, Reflow, SuperOffload or DeepCompile.
    pub changes_schedule: bool,
}

impl Undescribed {
    pub fn of(settings: &Settings) -> Self {
        let schedules = [keys::ZENFLOW, keys::REFLOW, keys::SUPER_OFFLOAD, keys::DEEPCOMPILE];
        Self {
            tunes_checkpointing: settings.has(keys::CHECKPOINTING),
            quantizes_frozen_weights: settings.stage() == Some(3)
                && settings.is_on(keys::QUANTIZED_FROZEN_WEIGHTS),
            changes_schedule: schedules.iter().any(|id| settings.written(*id).is_some_and(Value::is_truthy)),
        }
    }
}

impl Training {
    /// Refuses a config that has a bad value, a batch that does not divide, or model parallelism.
    pub fn of_deepspeed(settings: &Settings, script: FromScript) -> Result<Self> {
        DECISIVE.iter().try_for_each(|id| refuse_bad(settings, *id))?;
        refuse_model_parallelism(settings)?;
        if settings.is_on(keys::FP16_ENABLED) && settings.is_on(keys::BF16_ENABLED) {
            return Err(Error::config(settings.path(keys::BF16_ENABLED), "fp16 is enabled too; keep one"));
        }

        let stage = settings.stage().unwrap_or(AUTO_STAGE);
        let device = |applies: bool, id| if applies { settings.device(id) } else { Some(Device::None) };
        let devices = [device(stage >= 1, keys::OPTIMIZER_DEVICE), device(stage == 3, keys::PARAM_DEVICE)];
        let open = Open {
            sharding: settings.stage().is_none() || devices.contains(&None),
            precision: settings.model_dtype().is_none(),
        };
        let [optimizer_device, parameter_device] = devices.map(Option::unwrap_or_default);
        let precision = precision(settings);
        let wrapper =
            OptimizerWrapper::of(stage, precision.weights, precision.accumulation, optimizer_device);
        // Only ZeRO's own optimizers offload.
        let optimizer_device =
            if wrapper == OptimizerWrapper::Zero { optimizer_device } else { Device::None };
        let offload = offload(settings, stage, optimizer_device, parameter_device)?;
        Ok(Self {
            batch: batch(settings, script.micro_batch)?,
            precision,
            sharding: Sharding::Zero(zero(settings, stage, wrapper, &offload, script.hidden_size)?),
            offload,
            optimizer: optimizer(settings),
            checkpointing: settings.script().trainer.as_ref().and_then(|trainer| trainer.checkpointing()),
            open,
            ..Self::default()
        })
    }
}

fn refuse_bad(settings: &Settings, id: KeyId) -> Result<()> {
    match settings.entry(id).map(|entry| (entry.key, settings.read(entry))) {
        Some((key, (written, State::Bad(_)))) => {
            Err(Error::config(settings.path(id), format!("must be {}, not {written}", key.expectation())))
        }
        _ => Ok(()),
    }
}

fn refuse_model_parallelism(settings: &Settings) -> Result<()> {
    let is_split = |id: &KeyId| settings.int(*id).is_some_and(|size| size > 1);
    let experts = settings.is_on(keys::EXPERTS_ENABLED).then_some(keys::EXPERT_SIZE);
    match [keys::SEQUENCE_PARALLEL, keys::AUTOTP_SIZE].into_iter().chain(experts).find(is_split) {
        Some(id) => {
            Err(Error::config(settings.path(id), "model parallelism is not covered by the memory estimate"))
        }
        None => Ok(()),
    }
}

fn precision(settings: &Settings) -> Precision {
    let weights = settings.model_dtype().unwrap_or(Dtype::Bf16);
    let has_half_master = match weights {
        Dtype::Fp16 => settings.is_on(keys::FP16_MASTER_WEIGHTS),
        Dtype::Bf16 => settings.is_on(keys::BF16_MASTER_WEIGHTS),
        _ => false,
    };
    let has_half_moments = has_half_master
        && (settings.is_on(keys::BF16_OPTIMIZER_STATES) || settings.is_off(keys::FP32_OPTIMIZER_STATES));
    let autocasts = weights == Dtype::Fp32 && settings.is_on(keys::AUTOCAST_ENABLED);
    Precision {
        weights,
        autocast: autocasts.then(|| settings.dtype(keys::AUTOCAST_DTYPE).unwrap_or(Dtype::Fp16)),
        accumulation: settings.accumulation_dtype().unwrap_or(weights),
        communication: settings.dtype(keys::COMMUNICATION_DTYPE).unwrap_or(weights),
        master_weights: if has_half_master { weights } else { Dtype::Fp32 },
        moments: if has_half_moments { weights } else { Dtype::Fp32 },
    }
}

fn zero(
    settings: &Settings,
    stage: i64,
    wrapper: OptimizerWrapper,
    offload: &Offload,
    hidden_size: Option<u64>,
) -> Result<Zero> {
    let from_stage = |lowest, id| if stage >= lowest { size(settings, id, hidden_size) } else { Ok(0.0) };
    Ok(Zero {
        stage,
        keeps_whole_fp32_gradients: wrapper == OptimizerWrapper::Bf16,
        shard_group: from_stage(3, keys::MICS_SHARD_SIZE)?,
        reduce_bucket: from_stage(1, keys::REDUCE_BUCKET)?,
        has_contiguous_bucket: settings.is_on(keys::CONTIGUOUS_GRADIENTS)
            || (offload.optimizer != Device::None && stage < 3),
        overlaps_communication: settings.overlaps_communication() == Some(true),
        sub_group: from_stage(3, keys::SUB_GROUP_SIZE)?,
        prefetch_bucket: from_stage(3, keys::PREFETCH_BUCKET)?,
        largest_persistent: from_stage(3, keys::PERSISTENCE_THRESHOLD)?,
        most_persistent: from_stage(3, keys::MODEL_PERSISTENCE_THRESHOLD)?,
        most_live: from_stage(3, keys::MAX_LIVE_PARAMETERS)?,
        reuse_distance: from_stage(3, keys::MAX_REUSE_DISTANCE)?,
        secondary_group: from_stage(3, keys::HPZ_SIZE)?,
        has_fp32_gradient_buffer: settings.since(changes::FP32_GRADIENT_PARTITION),
        shares_master_weights: settings.since(changes::STAGE_3_SHARES_MASTER_WEIGHTS),
        creates_optimizer: !settings.uses_client_optimizer(),
    })
}

fn offload(settings: &Settings, stage: i64, optimizer: Device, parameters: Device) -> Result<Offload> {
    let on_drive = |device, section, name| match device {
        Device::Nvme => {
            settings.schema.key(section).child(name).map_or(Ok(0.0), |(id, _)| size(settings, id, None))
        }
        _ => Ok(0.0),
    };
    Ok(Offload {
        optimizer,
        parameters,
        optimizer_buffers: on_drive(optimizer, keys::OFFLOAD_OPTIMIZER, "buffer_count")?,
        parameter_buffers: on_drive(parameters, keys::OFFLOAD_PARAM, "buffer_count")?,
        optimizer_share: match (optimizer, stage) {
            (Device::None, _) => 0.0,
            (_, 3) => size(settings, keys::OFFLOAD_RATIO, None)?,
            _ => 1.0,
        },
        parameters_on_host: on_drive(parameters, keys::OFFLOAD_PARAM, "max_in_cpu")?,
        parameter_buffer_size: on_drive(parameters, keys::OFFLOAD_PARAM, "buffer_size")?,
        has_buffers_on_gpu: parameters == Device::Nvme
            && settings.schema.key(keys::AIO).child("use_gds").is_some_and(|(id, _)| settings.is_on(id)),
        pins_optimizer: optimizer != Device::None && settings.is_on(keys::OPTIMIZER_PIN_MEMORY),
        pins_parameters: parameters != Device::None && settings.is_on(keys::PARAM_PIN_MEMORY),
        // The Trainer's own optimizer has a group for the weights without decay.
        further_groups: f64::from(
            optimizer == Device::Cpu
                && settings.script().trainer.is_some()
                && settings.uses_client_optimizer(),
        ),
    })
}

/// A number of the config, with `"auto"` filled from the hidden size. Zero if the release has no such key.
fn size(settings: &Settings, id: KeyId, hidden: Option<u64>) -> Result<f64> {
    if let Some(value) = settings.get(id) {
        return Ok(value.as_number().unwrap_or(0.0));
    }
    refuse_bad(settings, id)?;
    let filled = hidden.and_then(|hidden| from_hidden_size(id, hidden.try_into().ok()?));
    Ok(filled.map(|size| size as f64).or(settings.schema.key(id).default.as_number()).unwrap_or(0.0))
}

/// The batch numbers, as far as the config and the script's micro batch settle them.
fn batch(settings: &Settings, from_script: Option<u64>) -> Result<Batching> {
    let processes = settings.world_size();
    let given = match settings.trained_batch() {
        BatchState::Solved(batch) => return Ok(batch.into()),
        BatchState::Broken(given, ranks) if given.global_batch.or(given.micro_batch).is_some() => {
            return Err(Error::config(settings.path(keys::GLOBAL_BATCH), given.refusal(ranks)));
        }
        BatchState::Broken(given, _) | BatchState::Open(given) => given,
    };
    let quotient = |other: Option<i64>| {
        given.global_batch?.checked_div(processes?)?.checked_div(other?).map(|number| number.max(1))
    };
    let micro_batch =
        given.micro_batch.or_else(|| quotient(given.accumulation)).or(from_script.map(|size| size as i64));
    let accumulation = given.accumulation.or(quotient(micro_batch));
    Ok(Batching { processes, global_batch: given.global_batch, micro_batch, accumulation })
}

impl From<Batch> for Batching {
    fn from(batch: Batch) -> Self {
        Self {
            processes: Some(batch.data_parallel),
            global_batch: Some(batch.global_batch),
            micro_batch: Some(batch.micro_batch),
            accumulation: Some(batch.accumulation),
        }
    }
}

fn optimizer(settings: &Settings) -> Optimizer {
    if settings.uses_client_optimizer() {
        let trainer = settings.script().trainer.as_ref();
        let name = trainer.and_then(|trainer| trainer.get(trainer_keys::OPTIM)?.0.as_text());
        return name.map_or(Optimizer::ADAM, |name| Optimizer::named(name).unwrap_or(Optimizer::UNKNOWN));
    }
    let name = settings.optimizer().and_then(|optimizer| optimizer.class).map(|class| class.name);
    let one_if = |id| u8::from(settings.get(id).is_some_and(Value::is_truthy));
    // torch's optimizers work on all their tensors at once on a GPU, through a copy of the denominators.
    let (moments, temporaries) = match name.unwrap_or_default() {
        "FusedAdam" => return Optimizer { flattens_gradients: true, ..Optimizer::ADAM },
        "DeepSpeedCPUAdam" | "FusedLamb" => (2, 0),
        "FusedLion" | "DeepSpeedCPULion" | "DeepSpeedCPUAdagrad" => (1, 0),
        "Adam" | "AdamW" => (2 + one_if(keys::AMSGRAD), 1),
        "Adadelta" | "Adamax" | "NAdam" | "RAdam" => (2, 1),
        "Adagrad" => (1, 1),
        "RMSprop" => (1 + one_if(keys::MOMENTUM), 1),
        "SGD" => (one_if(keys::MOMENTUM), 0),
        _ => return Optimizer::UNKNOWN,
    };
    Optimizer { moments, temporaries, ..Optimizer::ADAM }
}
