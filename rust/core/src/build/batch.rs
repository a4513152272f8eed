//! The three batch keys.

use super::draft::ConfigDraft;
use super::{BuildOptions, Host, Setting, Task};
use crate::error::{Error, Result};
use crate::libraries::deepspeed::batch::{KnownNumbers, Topology, positive, solve};
use crate::training::{Batching, Training};

/// Each batch option with its key.
pub(super) const KEYS: [(&str, &str); 3] = [
    ("global_batch", "train_batch_size"),
    ("micro_batch", "train_micro_batch_size_per_gpu"),
    ("accumulation", "gradient_accumulation_steps"),
];

pub(super) fn write(training: &Training, host: Host, draft: &mut ConfigDraft) -> Result<()> {
    draft.copy(&training.batch_keys(host), KEYS)
}

/// The numbers that are given, and those that follow from them.
pub(super) fn numbers(options: &BuildOptions, host: Host) -> Result<Batching> {
    let numbers = [options.global_batch, options.micro_batch, options.accumulation];
    let [global_batch, micro_batch, mut accumulation] = numbers.map(|number| number.and_then(Setting::fixed));
    for ((keyword, _), number) in KEYS.iter().zip([global_batch, micro_batch, accumulation]) {
        number.map(|number| positive(keyword, number)).transpose()?;
    }
    options.world_size.map(|size| positive("world_size", size)).transpose()?;
    if host == Host::DeepSpeed {
        if global_batch.or(micro_batch).is_none() {
            return Err(Error::config(
                "micro_batch",
                "DeepSpeed needs it or global_batch; to leave the batch to the Trainer, set host to \"transformers\"",
            ));
        }
        if options.task == Task::Eval || accumulation.is_none() && global_batch.and(micro_batch).is_none() {
            accumulation = Some(1);
        }
    }

    let known = [global_batch, micro_batch, accumulation].iter().flatten().count();
    let left_to_host = numbers.contains(&Some(Setting::Auto));
    // Whether sequence parallelism divides the world depends on the release, so DeepSpeed is left to derive.
    let plain_data_parallel = options.overrides.get("sequence_parallel_size").is_none();
    if let Some(world_size) =
        options.world_size.filter(|_| known >= 2 && !left_to_host && plain_data_parallel)
    {
        return solve(Topology::of(world_size), KnownNumbers { global_batch, micro_batch, accumulation })
            .map(Batching::from);
    }
    Ok(Batching { processes: options.world_size, global_batch, micro_batch, accumulation })
}
