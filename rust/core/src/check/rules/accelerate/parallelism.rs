//! The sizes of the device mesh.

use super::prelude::*;
use crate::libraries::deepspeed::changes::SEQUENCE_PARALLEL_UNDER_ACCELERATE;

rule! {
    /// The sizes in `parallelism_config` do not fit each other, the launch or the number of processes.
    ///
    /// Their product must equal `num_processes`. FSDP 1 takes none of them, and FSDP 2 needs a shard or a context size
    /// above 1. Context parallelism needs FSDP 2, sequence parallelism needs DeepSpeed, and each excludes the other.
    "launcher-parallelism", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let launcher = launch.accelerate.as_ref()?;
    if !launcher.holds(when::DEVICE_MESH) {
        return None;
    }
    let size = |id| launcher.int_or(id, 1);
    let [replicate, shard, tensor, context, sequence] = [
        size(keys::DP_REPLICATE_SIZE)?,
        size(keys::DP_SHARD_SIZE)?,
        size(keys::TP_SIZE)?,
        size(keys::CP_SIZE)?,
        size(keys::SP_SIZE)?,
    ];
    let total = [shard, tensor, context, sequence].into_iter().fold(replicate, i64::saturating_mul);
    let about = |id, fault: &str| {
        launcher.about(if launcher.has(id) { id } else { keys::PARALLELISM_CONFIG }, |key| {
            format!("{key} {fault}")
        })
    };
    if context > 1 && sequence > 1 {
        out.error(|| {
            about(keys::CP_SIZE, "asks for context parallelism, which excludes sequence parallelism")
        });
    } else if context > 1 && (launcher.holds(when::MULTI_DEVICE) || launcher.holds(when::FSDP_1)) {
        out.error(|| {
            about(
                keys::CP_SIZE,
                "asks for context parallelism, which needs distributed_type FSDP with fsdp_version 2",
            )
        });
    } else if context > 1 && replicate > 1 && shard == 1 {
        out.error(|| {
            about(
                keys::CP_SIZE,
                "asks for context parallelism, which with replicas also needs a shard size above 1",
            )
        });
    } else if total > 1 && launcher.holds(when::FSDP_1) {
        out.error(|| {
            about(
                keys::PARALLELISM_CONFIG,
                "has sizes above 1, which FSDP 1 does not take; they need fsdp_version 2",
            )
        });
    } else if total > 1 && launcher.holds(when::FSDP_2) && shard == 1 && context == 1 {
        out.error(|| {
            about(
                keys::DP_SHARD_SIZE,
                "gives FSDP 2 neither a shard size nor a context size above 1, and it needs one",
            )
        });
    } else if sequence > 1 && !launcher.holds(when::DEEPSPEED) {
        out.warning(|| {
            about(keys::SP_SIZE, "asks for sequence parallelism, which needs distributed_type DEEPSPEED")
        });
    } else if sequence > 1
        && launch.releases.deepspeed.release.schema.version < SEQUENCE_PARALLEL_UNDER_ACCELERATE
    {
        out.error(|| {
            about(
                keys::SP_SIZE,
                &format!(
                    "asks for sequence parallelism, which needs DeepSpeed \
                     {SEQUENCE_PARALLEL_UNDER_ACCELERATE} or later"
                ),
            )
        });
    }
    let world = launcher.world_size().filter(|world| total > 1 && total != *world)?;
    // With sequence parallelism Accelerate leaves the sizes to DeepSpeed.
    let fails = sequence == 1 || launcher.holds(when::DEEPSPEED) && world % sequence != 0;
    out.add(Severity::error_if(fails), || {
        about(
            keys::PARALLELISM_CONFIG,
            &format!("has sizes that multiply to {total}, but the number of processes is {world}"),
        )
    });
    Some(())
}
