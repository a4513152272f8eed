//! Process groups that do not tile the world.

use super::prelude::*;

rule! {
    /// A parallel size does not fit the number of processes.
    ///
    /// Tensor-parallel, expert, hpZ and MiCS groups must each divide the world size, and `data_parallel_size` x
    /// `sequence_parallel_size` must equal it. DeepSpeed cuts an hpZ size down to the world size, which is a warning,
    /// since hpZ then saves nothing.
    "parallel-size", DeepSpeed(check)
}

/// The keys that split the processes into groups, with their sizes above 1.
pub(super) fn group_sizes(s: &Settings) -> Vec<(KeyId, i64)> {
    let applies = |id| match id {
        keys::HPZ_SIZE | keys::MICS_SHARD_SIZE => s.stage() == Some(3),
        keys::EXPERT_SIZE => s.is_on(keys::EXPERTS_ENABLED),
        _ => true,
    };
    let ids = [keys::AUTOTP_SIZE, keys::EXPERT_SIZE, keys::HPZ_SIZE, keys::MICS_SHARD_SIZE];
    let written = ids.into_iter().filter(|id| s.has(*id) && !s.schema.key(*id).removed && applies(*id));
    written.filter_map(|id| Some((id, s.int(id).filter(|size| *size > 1)?))).collect()
}

/// Whether groups of this size suit the world size. DeepSpeed cuts an hpZ size that is too large down to it.
pub(super) fn tiles(id: KeyId, size: i64, world: i64) -> bool {
    world % size == 0 || id == keys::HPZ_SIZE && size > world
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    for (id, size) in group_sizes(s) {
        let world = s.world_size()?;
        if !tiles(id, size, world) {
            out.error(|| {
                s.about(id, |key| {
                    format!("{key} makes groups of {size}, which do not divide a world size of {world}")
                })
            });
        } else if size > world {
            out.warning(|| {
                s.about(id, |key| {
                    format!(
                        "{key} is {size}, more than the world size, so DeepSpeed \
                         uses {world} and hpZ saves nothing"
                    )
                })
            });
        }
    }
    if s.is_on(keys::HYBRID_ENGINE)
        && let Some(size) = s.int(keys::INFERENCE_TP_SIZE).filter(|size| *size > 1)
    {
        // Only a model that the hybrid engine has kernels for is split.
        let world = s.world_size()?;
        if world % size != 0 {
            out.warning(|| {
                s.about(keys::INFERENCE_TP_SIZE, |key| {
                    format!("{key} makes groups of {size}, which do not divide a world size of {world}")
                })
            });
        }
    }
    if !s.reads_parallel_sizes() {
        return None;
    }
    let (sequence, world) = (s.int(keys::SEQUENCE_PARALLEL)?, s.world_size()?);
    if s.has(keys::DATA_PARALLEL) {
        let data = s.int(keys::DATA_PARALLEL)?;
        if data.checked_mul(sequence) != Some(world) {
            out.error(|| {
                s.about(keys::DATA_PARALLEL, |key| {
                    format!(
                        "{key} {data} x sequence_parallel_size {sequence} is not the world size of {world}"
                    )
                })
            });
        }
    } else if world % s.sequence_parallel_size()? != 0 {
        // DeepSpeed divides in floats and accepts, say, 1.5 data-parallel ranks, so the batch equation may still hold.
        let holds = match s.batch() {
            BatchState::Open(known) => known.holds_in_floats(None, world as f64 / sequence as f64),
            _ => true,
        };
        let fails = !holds || s.uses_autosp();
        out.add(Severity::error_if(fails), || {
            s.about(keys::SEQUENCE_PARALLEL, |key| {
                format!("{key} makes groups of {sequence}, which do not divide a world size of {world}")
            })
        });
    }
    Some(())
}
