//! SuperOffload without what it needs.

use super::prelude::*;

rule! {
    /// `super_offload` is on in a run that it cannot serve.
    ///
    /// At ZeRO stage 3 the key counts even if its section names no `device`. It needs that device, Adam or AdamW, and
    /// a `cpuadam_cores_perc` above 0. Before 0.18.4 it fails in `initialize` whatever else is set.
    "super-offload", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !s.is_on(keys::SUPER_OFFLOAD) || s.stage()? != 3 || !s.trains() {
        return None;
    }
    let first = changes::SUPER_OFFLOAD_STARTS;
    if !s.since(first) {
        out.error(|| {
            s.about(keys::SUPER_OFFLOAD, |key| {
                format!("{key} is on, but before {first}, DeepSpeed fails to build SuperOffload")
            })
            .choose(false)
        });
        return None;
    }
    if s.offloads_optimizer() == Some(false) {
        out.error(|| {
            s.about(keys::OPTIMIZER_DEVICE, |key| {
                format!("{key} offloads nothing, but super_offload needs the optimizer offloaded")
            })
            .choose("cpu")
        });
    }
    if s.number(keys::SUPER_OFFLOAD_CORES) == Some(0.0) {
        out.error(|| {
            s.about(keys::SUPER_OFFLOAD_CORES, |key| format!("super_offload needs {key} above 0"))
                .removable(false)
        });
    }
    let is_adam =
        |optimizer: Optimizer| matches!(optimizer.builtin, Some("adam" | "adamw" | "muadam" | "muadamw"));
    if s.optimizer().is_some_and(|optimizer| !is_adam(optimizer)) {
        out.error(|| {
            s.about(keys::OPTIMIZER_TYPE, |key| format!("{key} must be Adam or AdamW with super_offload"))
        });
    }
    Some(())
}
