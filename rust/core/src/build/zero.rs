//! The `zero_optimization` section.

use super::draft::{ConfigDraft, refuse_owned};
use super::{BuildOptions, Device, Host, Task, without_effect};
use crate::error::{Error, Result};
use crate::map;
use crate::training::Training;
use crate::value::Map;

const GATHER: &str = "stage3_gather_16bit_weights_on_model_save";
const OWNED_KEYS: [(&str, &str); 7] = [
    ("stage", "stage"),
    ("offload_optimizer", "offload_optimizer"),
    ("offload_param", "offload_params"),
    (GATHER, "gather_on_save"),
    ("gather_16bit_weights_on_model_save", "gather_on_save"),
    ("zero_quantized_nontrainable_weights", "quantize_frozen_weights"),
    ("zero_hpz_partition_size", "hpz_partition_size"),
];

pub(super) fn write(
    options: &BuildOptions,
    training: &Training,
    host: Host,
    draft: &mut ConfigDraft,
) -> Result<()> {
    refuse_unfit_stage(options, host)?;
    let sharded = map! { "zero_optimization" => training.zero_section() };
    draft.copy(&sharded, [("stage", "zero_optimization.stage")])?;
    write_offload(options, &sharded, draft)?;
    let saves_shards = options.stage == 3 && options.task == Task::Train;
    if let Some(gather) = options.gather_on_save.or(saves_shards.then_some(true)) {
        draft.set("gather_on_save", &format!("zero_optimization.{GATHER}"), gather)?;
    }
    if options.quantize_frozen_weights {
        without_effect(
            [("quantize_frozen_weights", options.offload_params != Device::None)],
            "on offloaded parameters",
        )?;
        draft.set(
            "quantize_frozen_weights",
            "zero_optimization.zero_quantized_nontrainable_weights",
            true,
        )?;
    }
    if let Some(size) = options.hpz_partition_size {
        refuse_unfit_partition(size, options.world_size)?;
        draft.set("hpz_partition_size", "zero_optimization.zero_hpz_partition_size", size)?;
    }
    refuse_owned("zero", &options.zero, &OWNED_KEYS)?;
    draft.extend("zero", "zero_optimization", &options.zero)
}

fn refuse_unfit_stage(options: &BuildOptions, host: Host) -> Result<()> {
    let stage = options.stage;
    let refusal = match (stage, options.task, host) {
        (..=-1 | 4.., ..) => Some(format!("must be 0, 1, 2 or 3, not {stage}")),
        (0..=2, Task::Eval, Host::Transformers) => {
            Some("the Trainer evaluates without training only at stage 3".into())
        }
        (1 | 2, Task::Eval, _) => {
            Some(format!("{stage} shards an optimizer, and evaluation has none; use 0 or 3"))
        }
        _ => None,
    };
    refusal.map_or(Ok(()), |cause| Err(Error::config("stage", cause)))?;
    match (options.offload_optimizer, stage) {
        (Device::Nvme, 0..=2) => Err(Error::config("offload_optimizer", "\"nvme\" needs stage 3")),
        (Device::Cpu, 0) => {
            Err(Error::config("offload_optimizer", "has no effect at stage 0; it needs stage 1 or more"))
        }
        _ => Ok(()),
    }
}

fn write_offload(options: &BuildOptions, sharded: &Map, draft: &mut ConfigDraft) -> Result<()> {
    let devices = [options.offload_optimizer, options.offload_params];
    without_effect(
        [("pin_memory", options.pin_memory.is_some() && devices == [Device::None; 2])],
        "without offload",
    )?;
    let on_nvme = devices.contains(&Device::Nvme);
    without_effect([("nvme_path", options.nvme_path.is_some() && !on_nvme)], "without offload to \"nvme\"")?;

    let parts = [("offload_optimizer", "offload_optimizer"), ("offload_params", "offload_param")];
    for ((keyword, section), device) in
        parts.into_iter().zip(devices).filter(|(_, device)| *device != Device::None)
    {
        let key = |name| format!("zero_optimization.{section}.{name}");
        draft.copy(sharded, [(keyword, key("device").as_str())])?;
        // Always written, because DeepSpeed's default differs between releases.
        draft.set("pin_memory", &key("pin_memory"), options.pin_memory.unwrap_or(true))?;
        if device == Device::Nvme {
            let missing =
                || Error::config("nvme_path", format!("{keyword} is \"nvme\", which needs a folder"));
            draft.set("nvme_path", &key("nvme_path"), options.nvme_path.as_deref().ok_or_else(missing)?)?;
        }
    }
    Ok(())
}

fn refuse_unfit_partition(size: i64, world_size: Option<i64>) -> Result<()> {
    let cause = match world_size {
        _ if size < 2 => format!("must be the number of processes on one node, 2 or more, not {size}"),
        None => "needs world_size, which it must divide".to_owned(),
        Some(world) if world == size => "has no effect on a single node; leave it out".to_owned(),
        Some(world) if world % size != 0 => format!("{size} does not divide the world size of {world}"),
        Some(_) => return Ok(()),
    };
    Err(Error::config("hpz_partition_size", cause))
}
