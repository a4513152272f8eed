//! Optimizer offload at a stage that cannot do it.

use super::prelude::*;

rule! {
    /// The optimizer is offloaded in a way that its ZeRO stage does not support.
    ///
    /// At stage 0 DeepSpeed picks its CPU optimizer but leaves the parameters on the GPU, and the first step fails. At
    /// stages 1 and 2 `nvme` silently means host memory. A `ratio` below 1 needs stage 3 and DeepSpeed's CPU Adam.
    "offload-stage", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let partial =
        s.has(keys::OFFLOAD_RATIO) && s.number(keys::OFFLOAD_RATIO).is_some_and(|ratio| ratio < 1.0);
    if partial && s.stage()? != 3 {
        out.add(Severity::error_if(s.since(changes::PARTIAL_OFFLOAD_NEEDS_STAGE_3)), || {
            s.about(keys::OFFLOAD_RATIO, |key| format!("{key} is below 1, which needs ZeRO stage 3"))
                .removable(false)
        });
    }
    let device = s.device(keys::OPTIMIZER_DEVICE).filter(|device| *device != Device::None && s.trains())?;
    match s.stage()? {
        0 => {
            let picks_cpu_optimizer = s.builds_cpu_optimizer();
            out.add(Severity::error_if(picks_cpu_optimizer), || {
                let outcome = if picks_cpu_optimizer {
                    "a CPU optimizer is then handed parameters on the GPU"
                } else {
                    "nothing is offloaded"
                };
                s.about(keys::OPTIMIZER_DEVICE, |key| {
                    format!("{key} needs ZeRO stage 1 or more; at stage 0 {outcome}")
                })
                .with(
                    s.has(keys::OFFLOAD_OPTIMIZER)
                        .then(|| Fix::remove(s.origin(keys::OFFLOAD_OPTIMIZER), false)),
                )
            });
        }
        1 | 2 if device == Device::Nvme => {
            out.warning(|| {
                s.about(keys::OPTIMIZER_DEVICE, |key| {
                    format!(
                        "{key} is nvme, which needs ZeRO stage 3; below it the states stay in host memory"
                    )
                })
                .choose("cpu")
            });
        }
        3 if partial && s.builds_other_than_cpu_adam() => {
            out.error(|| {
                s.about(keys::OFFLOAD_RATIO, |key| {
                    format!("{key} is below 1, which needs Adam or AdamW without torch_adam")
                })
                .removable(false)
            });
        }
        3 if partial
            && s.since(changes::PARTIAL_OFFLOAD_NEEDS_BIAS_CORRECTION)
            && s.is_off(keys::BIAS_CORRECTION) =>
        {
            out.error(|| {
                s.about(keys::OFFLOAD_RATIO, |key| {
                    format!("{key} is below 1, which needs the optimizer's bias_correction")
                })
                .removable(false)
            });
        }
        _ => {}
    }
    Some(())
}
