//! The sizes of the device mesh.

use super::prelude::*;
use crate::schema::Version;

const SEQUENCE_PARALLEL_SINCE: Version = Version(0, 18, 2);

rule! {
    /// The sizes in `parallelism_config` do not fit each other, the launch or the number of processes.
    ///
    /// Their product must equal `num_processes`. FSDP 1 takes none of them, and FSDP 2 needs a shard or a context size
    /// above 1. Context parallelism needs FSDP 2, sequence parallelism needs DeepSpeed, and each excludes the other.
    "launcher-parallelism", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    if !launch.reads(When::Parallel) {
        return None;
    }
    let name = |axis: &str| format!("parallelism_config_{axis}_size");
    let size = |axis| launch.int_or(&name(axis), 1);
    let [replicate, shard, tensor, context, sequence] =
        [size("dp_replicate")?, size("dp_shard")?, size("tp")?, size("cp")?, size("sp")?];
    let total = [shard, tensor, context, sequence].into_iter().fold(replicate, i64::saturating_mul);
    let about = |axis, message: &str| {
        let path = launch.entry(&name(axis)).map_or("parallelism_config".into(), |entry| entry.path.clone());
        Finding::new(path, message)
    };
    if context > 1 && sequence > 1 {
        out.error(|| about("cp", "context and sequence parallelism exclude each other"));
    } else if context > 1 && (launch.mode == Mode::MultiDevice || launch.reads(When::Fsdp1)) {
        out.error(|| about("cp", "context parallelism needs distributed_type FSDP with fsdp_version 2"));
    } else if context > 1 && replicate > 1 && shard == 1 {
        out.error(|| about("cp", "context parallelism with replicas also needs a shard size above 1"));
    } else if total > 1 && launch.reads(When::Fsdp1) {
        out.error(|| about("", "FSDP 1 takes no parallel sizes; they need fsdp_version 2"));
    } else if total > 1 && launch.reads(When::Fsdp2) && shard == 1 && context == 1 {
        out.error(|| about("dp_shard", "FSDP 2 needs a shard size or a context size above 1"));
    } else if sequence > 1 && launch.mode != Mode::DeepSpeed {
        out.warning(|| about("sp", "sequence parallelism needs distributed_type DEEPSPEED"));
    } else if sequence > 1 && launch.options.release().schema.version < SEQUENCE_PARALLEL_SINCE {
        out.error(|| {
            about("sp", &format!("sequence parallelism needs DeepSpeed {SEQUENCE_PARALLEL_SINCE} or later"))
        });
    }
    let world = launch.world_size().filter(|world| total > 1 && total != *world)?;
    // With sequence parallelism Accelerate leaves the sizes to DeepSpeed.
    let fails = sequence == 1 || launch.mode == Mode::DeepSpeed && world % sequence != 0;
    out.add(Severity::error_if(fails), || {
        about("", &format!("the sizes multiply to {total}, but the number of processes is {world}"))
    });
    Some(())
}
