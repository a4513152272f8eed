//! 16-bit master weights without what they need.

use super::prelude::*;

rule! {
    /// 16-bit master weights lack the ZeRO settings that they need.
    ///
    /// `fp16_master_weights_and_grads` needs ZeRO (stage 2 before 0.18.3) with the optimizer offloaded to DeepSpeed's
    /// CPU Adam, which ZenFlow replaces. `bf16_master_weights_and_grads` needs the same, but does without offload if
    /// `bf16_optimizer_states` is on, which in turn needs the master weights.
    "master-weights", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    let fp16 = s.is_on(keys::FP16_MASTER_WEIGHTS)
        && (s.since(changes::FP16_SECTION_ALWAYS_READ) || s.is_on(keys::FP16_ENABLED));
    let (bf16, states) = (s.is_on(keys::BF16_MASTER_WEIGHTS), s.is_on(keys::BF16_OPTIMIZER_STATES));
    if states && !s.flag(keys::BF16_MASTER_WEIGHTS)? {
        out.error(|| {
            s.about(keys::BF16_OPTIMIZER_STATES, |key| format!("{key} needs bf16_master_weights_and_grads"))
        });
    }
    let id = [(fp16, keys::FP16_MASTER_WEIGHTS), (bf16, keys::BF16_MASTER_WEIGHTS)]
        .into_iter()
        .find(|(on, _)| *on)?
        .1;
    let stage = s.stage()?;
    let need = if !s.since(changes::MASTER_WEIGHTS_AT_ANY_STAGE) && stage != 2 {
        "ZeRO stage 2"
    } else if stage == 0 {
        "ZeRO stage 1, 2 or 3"
    } else if !s.uses_zero_optimizer()? {
        return None;
    } else if fp16 && bf16 {
        "bf16_master_weights_and_grads to be off"
    } else if !(fp16 || !states || s.since(changes::BF16_STATES_NEED_CPU_ADAM) && s.offloads_optimizer()?) {
        return None;
    } else if !s.offloads_optimizer()? || s.builds_other_than_cpu_adam() {
        "offload_optimizer, with Adam or AdamW and without torch_adam"
    } else if s.has_section(keys::ZENFLOW) {
        "ZenFlow to be off"
    } else {
        return None;
    };
    out.error(|| s.about(id, |key| format!("{key} needs {need}")).choose(false));
    Some(())
}
