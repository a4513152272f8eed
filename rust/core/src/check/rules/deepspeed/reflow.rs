//! Reflow without what it needs.

use super::prelude::*;

rule! {
    /// `zero_optimization.reflow` is set up in a way that it refuses.
    ///
    /// The section is on as soon as it is present. It needs stage 3, the whole optimizer offloaded, and a 16-bit model
    /// whose gradients have the same dtype and whose master weights and states are fp32. Its optimizers are Adam,
    /// AdamW and Lion, and DeepSpeed must manage the accumulation.
    "reflow", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !s.has_section(keys::REFLOW) {
        return None;
    }
    let model = s.model_dtype();
    let low_precision_masters =
        [keys::FP16_MASTER_WEIGHTS, keys::BF16_MASTER_WEIGHTS, keys::BF16_OPTIMIZER_STATES];
    let needs = [
        (s.stage().is_some_and(|stage| stage != 3), "ZeRO stage 3"),
        (s.offloads_optimizer() == Some(false), "offload_optimizer"),
        (s.number(keys::OFFLOAD_RATIO).is_some_and(|ratio| ratio != 1.0), "an offload ratio of 1"),
        (s.has_section(keys::ZENFLOW) || s.is_on(keys::SUPER_OFFLOAD), "ZenFlow and super_offload to be off"),
        (s.is_on(keys::DEEPCOMPILE), "DeepCompile to be off"),
        (
            s.optimizer().is_some_and(|optimizer| {
                !matches!(optimizer.builtin, Some("adam" | "adamw" | "lion" | "muadam" | "muadamw"))
            }),
            "Adam, AdamW or Lion",
        ),
        (s.is_off(keys::MANAGED_ACCUMULATION), "managed_gradient_accumulation"),
        (
            model == Some(Dtype::Fp32) || s.is_on(keys::AUTOCAST_ENABLED),
            "fp16 or bf16, without torch_autocast",
        ),
        (
            model.zip(s.dtype(keys::ACCUMULATION_DTYPE)).is_some_and(|(model, gradients)| model != gradients),
            "gradients in the model's dtype",
        ),
        (
            low_precision_masters.into_iter().any(|id| s.is_on(id))
                || s.is_off(keys::FP32_OPTIMIZER_STATES)
                    && !s.is_on(keys::TORCH_ADAM)
                    && !s.uses_client_optimizer(),
            "master weights and optimizer states in fp32",
        ),
    ];
    for (_, need) in needs.into_iter().filter(|(lacking, _)| *lacking) {
        out.error(|| s.about(keys::REFLOW, |key| format!("{key} needs {need}")));
    }
    Some(())
}
