//! Reads an [`Engine`] from a config's settings.

use super::engine::{Engine, FP32, Offload, Open, Optimizer, Wrapper};
use super::workload::Workload;
use crate::error::{Error, Result};
use crate::libraries::accelerate::fill::{AUTO_STAGE, from_hidden_size};
use crate::libraries::deepspeed::batch::KnownNumbers;
use crate::libraries::deepspeed::{BatchState, Device, Dtype, Settings, keys};
use crate::schema::{KeyId, State};
use crate::value::Value;

const HALF: f64 = 2.0;
/// Stands for "any number": so many ranks that a shard is nothing.
const UNLIMITED_RANKS: i64 = i64::MAX;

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

impl Engine {
    /// What the settings decide. The workload supplies what a host would take from the model and the script.
    pub fn read(settings: &Settings, workload: &Workload) -> Result<Self> {
        DECISIVE.iter().try_for_each(|id| refuse_bad(settings, *id))?;
        refuse_model_parallelism(settings)?;
        if settings.is_on(keys::FP16_ENABLED) && settings.is_on(keys::BF16_ENABLED) {
            return Err(Error::config(settings.path(keys::BF16_ENABLED), "fp16 is enabled too; keep one"));
        }

        let stage = settings.stage().unwrap_or(AUTO_STAGE);
        let optimizer_device =
            if stage >= 1 { settings.device(keys::OPTIMIZER_DEVICE) } else { Some(Device::None) };
        let parameter_device =
            if stage == 3 { settings.device(keys::PARAM_DEVICE) } else { Some(Device::None) };
        let optimizer_offload = offload(settings, optimizer_device, keys::OFFLOAD_OPTIMIZER)?;
        let parameter_offload = offload(settings, parameter_device, keys::OFFLOAD_PARAM)?;
        let is_offloaded = optimizer_offload != Offload::None;

        let dtype = settings.model_dtype().unwrap_or(Dtype::Bf16);
        let accumulator = settings.accumulation_dtype().unwrap_or(dtype);
        let wrapper = match stage {
            0 | 1 if dtype == Dtype::Bf16 && accumulator == Dtype::Fp32 && !is_offloaded => Wrapper::Bf16,
            0 => Wrapper::Replicated,
            1 => Wrapper::Stage1,
            2 => Wrapper::Stage2,
            _ => Wrapper::Stage3,
        };
        let has_half_master = match dtype {
            Dtype::Fp16 => settings.is_on(keys::FP16_MASTER_WEIGHTS),
            Dtype::Bf16 => settings.is_on(keys::BF16_MASTER_WEIGHTS),
            _ => false,
        };
        let has_half_moments = has_half_master
            && (settings.is_on(keys::BF16_OPTIMIZER_STATES) || settings.is_off(keys::FP32_OPTIMIZER_STATES));

        // A key is read only where it counts, so that a sweep does not repeat this for axes without effect.
        let size =
            |applies: bool, id| if applies { size(settings, id, workload.hidden_size()) } else { Ok(0.0) };
        let is_stage_3 = stage == 3;
        let on_nvme = |name| match parameter_offload {
            Offload::Nvme { .. } => size_under(settings, keys::OFFLOAD_PARAM, name),
            _ => Ok(0.0),
        };
        let batch = batch(settings, workload)?;
        let ranks = settings.world_size().unwrap_or_else(|| most_ranks(batch)) as f64;
        let group = size(is_stage_3, keys::MICS_SHARD_SIZE)?;
        Ok(Self {
            open: Open {
                layout: settings.stage().and(optimizer_device).and(parameter_device).is_none(),
                precision: settings.model_dtype().is_none(),
                world_size: settings.world_size().is_none(),
                micro_batch: batch.micro_batch.is_none(),
                accumulation: batch.accumulation.is_none(),
            },
            wrapper,
            shards: if group >= 1.0 { group.min(ranks) } else { ranks },
            micro_batch: batch.micro_batch.unwrap_or(1) as u64,
            accumulates: batch.accumulation.is_some_and(|steps| steps > 1),
            weight: width(dtype),
            accumulator: width(accumulator),
            communication: width(settings.dtype(keys::COMMUNICATION_DTYPE).unwrap_or(dtype)),
            master: if has_half_master { HALF } else { FP32 },
            moment: if has_half_moments { HALF } else { FP32 },
            autocasts: dtype == Dtype::Fp32 && settings.is_on(keys::AUTOCAST_ENABLED),
            optimizer: optimizer(settings),
            optimizer_offload,
            offload_ratio: size(is_stage_3 && is_offloaded, keys::OFFLOAD_RATIO)?,
            parameter_offload,
            max_in_cpu: on_nvme("max_in_cpu")?,
            nvme_buffer: on_nvme("buffer_size")?,
            reduce_bucket: size(stage >= 1, keys::REDUCE_BUCKET)?,
            contiguous_gradients: settings.is_on(keys::CONTIGUOUS_GRADIENTS) || (is_offloaded && !is_stage_3),
            overlap_comm: settings.overlaps_communication() == Some(true),
            sub_group: size(is_stage_3, keys::SUB_GROUP_SIZE)?,
            prefetch_bucket: size(is_stage_3, keys::PREFETCH_BUCKET)?,
            persistence_threshold: size(is_stage_3, keys::PERSISTENCE_THRESHOLD)?,
            most_persistent: size(is_stage_3, keys::MODEL_PERSISTENCE_THRESHOLD)?,
            max_live: size(is_stage_3, keys::MAX_LIVE_PARAMETERS)?,
            max_reuse_distance: size(is_stage_3, keys::MAX_REUSE_DISTANCE)?,
            hpz: size(is_stage_3, keys::HPZ_SIZE)?,
            has_fp32_gradient_buffer: settings
                .since(crate::libraries::deepspeed::changes::FP32_GRADIENT_PARTITION),
            aliases_master: settings
                .since(crate::libraries::deepspeed::changes::STAGE_3_SHARES_MASTER_WEIGHTS),
        })
    }
}

fn width(dtype: Dtype) -> f64 {
    if dtype == Dtype::Fp32 { FP32 } else { HALF }
}

fn refuse_bad(settings: &Settings, id: KeyId) -> Result<()> {
    match settings.entry(id).map(|given| (given.key, settings.read(given))) {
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

/// A number of the config, with `"auto"` filled from the hidden size. Zero if the release has no such key.
fn size(settings: &Settings, id: KeyId, hidden: Option<u64>) -> Result<f64> {
    if let Some(value) = settings.get(id) {
        return Ok(value.as_number().unwrap_or(0.0));
    }
    refuse_bad(settings, id)?;
    let filled = hidden.and_then(|hidden| from_hidden_size(id, hidden.try_into().ok()?));
    Ok(filled.map(|size| size as f64).or(settings.schema.key(id).default.as_number()).unwrap_or(0.0))
}

fn size_under(settings: &Settings, section: KeyId, name: &str) -> Result<f64> {
    settings.schema.key(section).child(name).map_or(Ok(0.0), |(id, _)| size(settings, id, None))
}

fn offload(settings: &Settings, device: Option<Device>, section: KeyId) -> Result<Offload> {
    Ok(match device {
        None | Some(Device::None) => Offload::None,
        Some(Device::Cpu) => Offload::Cpu,
        Some(Device::Nvme) => Offload::Nvme { buffers: size_under(settings, section, "buffer_count")? },
    })
}

/// The batch numbers, as far as the config and the script's micro batch settle them.
fn batch(settings: &Settings, workload: &Workload) -> Result<KnownNumbers> {
    let mut given = match settings.batch() {
        BatchState::Solved(batch) => {
            let (micro_batch, accumulation) = (Some(batch.micro_batch), Some(batch.accumulation));
            return Ok(KnownNumbers { global_batch: Some(batch.global_batch), micro_batch, accumulation });
        }
        BatchState::Broken(given, ranks) if given.global_batch.or(given.micro_batch).is_some() => {
            return Err(Error::config(settings.path(keys::GLOBAL_BATCH), given.refusal(ranks)));
        }
        BatchState::Broken(given, _) | BatchState::Open(given) => given,
    };
    let quotient = |other: Option<i64>| {
        given
            .global_batch?
            .checked_div(settings.world_size()?)?
            .checked_div(other?)
            .map(|number| number.max(1))
    };
    let from_script = workload.micro_batch.map(|size| size as i64);
    let micro_batch = given.micro_batch.or_else(|| quotient(given.accumulation)).or(from_script);
    given.accumulation = given.accumulation.or(quotient(micro_batch));
    Ok(KnownNumbers { micro_batch, ..given })
}

/// The largest world that the batch numbers allow.
fn most_ranks(batch: KnownNumbers) -> i64 {
    let per = |number: Option<i64>| number.unwrap_or(1).max(1);
    let ranks = |global| global / per(batch.micro_batch) / per(batch.accumulation);
    batch.global_batch.map_or(UNLIMITED_RANKS, ranks).max(1)
}

fn optimizer(settings: &Settings) -> Optimizer {
    let adam = Optimizer { moments: 2.0, temporaries: 0.0, is_fused_adam: false, is_known: true };
    if settings.uses_client_optimizer() {
        return adam;
    }
    let name = settings.optimizer().and_then(|optimizer| optimizer.class).map(|class| class.name);
    let one_if = |id| f64::from(u8::from(settings.get(id).is_some_and(Value::is_truthy)));
    // torch's optimizers work on all their tensors at once on a GPU, through a copy of the denominators.
    let (moments, temporaries) = match name.unwrap_or_default() {
        "FusedAdam" => return Optimizer { is_fused_adam: true, ..adam },
        "DeepSpeedCPUAdam" | "FusedLamb" => (2.0, 0.0),
        "FusedLion" | "DeepSpeedCPULion" | "DeepSpeedCPUAdagrad" => (1.0, 0.0),
        "Adam" | "AdamW" => (2.0 + one_if(keys::AMSGRAD), 1.0),
        "Adadelta" | "Adamax" | "NAdam" | "RAdam" => (2.0, 1.0),
        "Adagrad" => (1.0, 1.0),
        "RMSprop" => (1.0 + one_if(keys::MOMENTUM), 1.0),
        "SGD" => (one_if(keys::MOMENTUM), 0.0),
        _ => return Optimizer { is_known: false, ..adam },
    };
    Optimizer { moments, temporaries, ..adam }
}
