//! Offload with the script's own optimizer.

use super::prelude::*;

rule! {
    /// Optimizer offload meets an optimizer that the script builds.
    ///
    /// DeepSpeed refuses any but its own CPU optimizers there. The Trainer and Accelerate instead replace the script's
    /// optimizer with one of those, which takes over its parameter groups. `"zero_force_ds_cpu_optimizer": false`
    /// prevents both. This is an error if you say that the script passes a torch optimizer, and under a Trainer before
    /// 4.30, which passes one and replaces nothing.
    "offload-client-optimizer", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !(s.uses_client_optimizer() && s.offloads_optimizer()? && s.flag(keys::FORCE_CPU_OPTIMIZER)?) {
        return None;
    }
    let fix = || Fix::set(s.origin(keys::FORCE_CPU_OPTIMIZER), false, false);
    match (s.host(), s.script().client_optimizer) {
        (Host::DeepSpeed, Some(true)) => out.error(|| {
            s.about(keys::OPTIMIZER_DEVICE, |key| {
                format!("with {key} set, DeepSpeed refuses the torch optimizer that the script passes")
            })
            .with(fix())
        }),
        (Host::DeepSpeed, _) => out.note(|| {
            s.about(keys::OPTIMIZER_DEVICE, |key| {
                format!("with {key} set and no optimizer section, the script must pass a DeepSpeedCPUAdam")
            })
        }),
        (Host::Transformers, _) if !s.is_under_accelerate() => out.error(|| {
            s.about(keys::OPTIMIZER_DEVICE, |key| {
                format!(
                    "with {key} set, DeepSpeed refuses the torch optimizer that \
                     this release of the Trainer passes"
                )
            })
            .with(fix())
        }),
        (host, _) => out.note(|| {
            s.about(keys::OPTIMIZER_DEVICE, |key| {
                format!(
                    "with {key} set, {host} replaces the script's optimizer with \
                     one of DeepSpeed's CPU optimizers"
                )
            })
        }),
    }
    Some(())
}
