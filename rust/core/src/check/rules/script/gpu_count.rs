//! Processes and GPUs that do not match in number.

use super::certainly;
use crate::check::rules::prelude::*;
use crate::finding::Known;
use crate::launch::LauncherKind;
use crate::libraries::accelerate::keys;
use crate::libraries::recipes::Framework;
use crate::text::counted;

rule! {
    /// A node starts more processes than it has GPUs, or leaves GPUs that it has booked idle.
    ///
    /// Each process takes the GPU of its local rank. The GPUs are those of `CUDA_VISIBLE_DEVICES`, or else those that
    /// `#SBATCH` or `srun` asks for. Too few are an error, except in an `--exclusive` job, which may get more. Booked
    /// GPUs without a process are a warning.
    "gpu-count", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let invocation = launch.invocation.as_ref()?;
    let Known::Is(processes, origin) = invocation.start.local_processes.as_ref()? else { return None };
    // The launcher's own list replaces the variable, and has a rule of its own.
    let own_list = launch.accelerate.as_ref().and_then(|launcher| launcher.choice(keys::GPU_IDS));
    let visible = invocation.visible_gpus().filter(|_| own_list.is_none_or(|ids| ids == "all"));
    let placement = &invocation.placement;
    let origin = if origin.source().is_some() { origin.clone() } else { invocation.origin() };
    let finding = |but: String, gpus: Origin| {
        let message = format!("each node starts {}, but {but}", counted(processes, "process"));
        Finding::new(origin, message).also(gpus, "the GPUs are set here")
    };
    match (visible, invocation.allocated_gpus()) {
        (Some((gpus, at)), _) if gpus < *processes => out.add(certainly(invocation, true), || {
            finding(format!("CUDA_VISIBLE_DEVICES shows only {}", counted(gpus, "GPU")), at)
        }),
        (_, Some((gpus, at))) if gpus < *processes => {
            let may_get_more = placement.job.as_ref().is_some_and(|job| job.is_exclusive());
            out.add(certainly(invocation, !may_get_more), || {
                finding(format!("{at} gives the launcher only {}", counted(gpus, "GPU")), at)
            });
        }
        (None, Some((gpus, at))) if gpus > *processes && !placement.has_company => {
            let is_alone =
                placement.step.as_ref().is_none_or(|step| step.tasks.value() == step.nodes.value());
            // ms-swift spreads a model over the spare GPUs.
            if is_alone && invocation.launcher != LauncherKind::Framework(Framework::Swift) {
                out.warning(|| {
                    finding(format!("{at} books {}, so some may stay idle", counted(gpus, "GPU")), at)
                });
            }
        }
        _ => {}
    }
    Some(())
}
